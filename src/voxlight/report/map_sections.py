"""The sections that show maps and their peaks."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from voxlight.data.space import Volume
from voxlight.data.surface import Space, Surface
from voxlight.report.page import Figure, Section, Table
from voxlight.report.planes import Upright, upright
from voxlight.report.slices import DIVERGING, Overlay, draw_slices
from voxlight.report.surfaces import SurfaceViews
from voxlight.report.wording import ALPHA, millimetres, p_text, percent, position

Scores = NDArray[np.floating]
Flags = NDArray[np.bool_]
_MOST_PEAKS, _MOST_MARKED = 20, 8
_SYSTEMS = {1: "scanner space", 3: "Talairach space", 4: "MNI space"}


def maps_section(
    space: Space,
    accuracy: Scores,
    chance: Scores,
    significant: Flags,
    peaks: NDArray[np.intp],
    *,
    outline: Flags | None = None,
    by_maximum: bool = True,
) -> Section:
    """Show accuracy at the significant centres, if there are any, and then without a threshold."""
    view, figures = _view(space), []
    if significant.any():
        shown = np.where(significant, 100 * accuracy, np.nan)
        figures += _thresholded(view, shown, 100 * float(np.nanmean(chance)), peaks, outline)
        around = "neighbourhood" if isinstance(space, Surface) else "sphere"
        text = f"A significant centre shows that its {around} holds information, not that it does itself."
        text = text if by_maximum else "Centres were tested with their clusters, so not each need hold information."
    else:
        text = f"No centre is shown to be significant at FWE < {ALPHA}, so there is no thresholded map."
    excess = 100 * (accuracy - chance)
    limit = max(np.nanmax(np.abs(excess)), 1)
    overlay = Overlay(excess, "Accuracy minus chance (percentage points)", (-limit, limit), DIVERGING, (), outline)
    caption = "Every centre, with no threshold. Noise alone makes smooth blobs in such a map."
    figures += draw_map(space, overlay, caption, peaks[:1])
    return Section("Maps", f"{text} {orientation(space)}", figures)


def draw_map(
    space: Space, overlay: Overlay, caption: str, through: NDArray[np.intp], most: int = 12, over: Flags | None = None
) -> list[Figure]:
    """Draw a map on the surface, or on slices that pass through some features and spread ``over`` others."""
    view = _view(space)
    if isinstance(view, SurfaceViews):
        return view.draw(overlay, caption)
    planes = view.montage(np.isfinite(overlay.values) if over is None else over, through, most)
    return [draw_slices(planes, overlay, caption)]


def can_draw(space: Space | None) -> bool:
    """Tell whether features have places to be drawn at."""
    return space is not None and (not isinstance(space, Surface) or space.has_meshes)


def orientation(space: Space) -> str:
    """Say how to read the figures of a space."""
    view = _view(space)
    if isinstance(view, SurfaceViews):
        return view.legend
    sides = (
        "Left, right, anterior and posterior follow the image's header."
        if view.has_sides
        else "The image's header gives no orientation, so left and right are unknown."
    )
    oblique = f" The slices are the image's own, tilted by {view.tilt_deg:.0f}°; titles give their middles."
    return f"Grey is the mask. {sides}{oblique if view.tilt_deg >= 1 else ''}"


def _view(space: Space) -> Upright | SurfaceViews:
    return upright(space) if isinstance(space, Volume) else SurfaceViews.of(space)


def _thresholded(
    view: Upright | SurfaceViews, values: Scores, chance: float, peaks: NDArray[np.intp], outline: Flags | None
) -> list[Figure]:
    high = float(np.nanmax(values))
    limits = (min(float(np.nanmin(values)), chance, high - 5), high)
    overlay = Overlay(values, "Balanced accuracy (%)", limits, peaks=peaks[:_MOST_MARKED].tolist(), outline=outline)
    subject = f"Centres with FWE < {ALPHA}"
    caption = f"{subject}. Numbers are the first rows of the table of peaks."
    if isinstance(view, SurfaceViews):
        return view.draw(overlay, caption)
    montage = draw_slices(view.montage(np.isfinite(values), peaks), overlay, caption)
    if view.is_slab:
        return [montage]
    return [draw_slices(view.through(peaks[0]), overlay, f"{subject}, cut through the best one."), montage]


def weights_section(
    space: Space, weights: Scores, activation: Scores, deviation: Scores | None, classes: Sequence[str]
) -> Section:
    """Show the activation pattern beside the weights: signed for two classes, or else their size over classes.

    In the data's units the noisiest voxels would stand out, so it is divided by each feature's deviation if known.
    """
    signed, unit = weights.ndim == 1, "data units" if deviation is None else "SDs"
    activation = activation if deviation is None else activation / deviation
    if not signed:
        weights, activation = (np.sqrt(np.square(values).mean(axis=0)) for values in (weights, activation))
    figures, strongest = [], np.nanargmax(np.abs(activation), keepdims=True)
    for values, label, caption in (
        (
            activation,
            f"Activation ({unit} per unit of score)",
            "Activation pattern: how each feature varies with the decoder's score.",
        ),
        (weights, "Weight", "Weights: what the decoder uses, which includes features that only cancel noise."),
    ):
        limit = float(np.nanquantile(np.abs(values), 0.995)) or 1.0
        overlay = Overlay(values, label, (-limit, limit), DIVERGING) if signed else Overlay(values, label, (0, limit))
        figures += draw_map(space, overlay, caption, strongest, 6)
    meaning = (
        f"Red favours {classes[1]}, and blue {classes[0]}." if signed else "Shown is the root mean square over classes."
    )
    text = f"The model fitted to all samples. {meaning} Neither map is tested. {orientation(space)}"
    return Section("What the decoder uses", text, figures)


def clusters_section(clusters: pd.DataFrame, settings: Mapping[str, Any]) -> Section:
    """Show the first clusters of significant centres."""
    header = ["Cluster", "Centres", "Peak accuracy", "Peak", "Centre of mass", "Smallest p, FWE"]
    rows = [
        [
            str(row.cluster),
            f"{row.size:,}",
            percent(row.peak_accuracy),
            position([row.peak_x_mm, row.peak_y_mm, row.peak_z_mm]),
            position([row.center_x_mm, row.center_y_mm, row.center_z_mm]),
            p_text(row.p_fwe),
        ]
        for row in clusters.head(_MOST_PEAKS).itertuples()
    ]
    if "structure" in clusters:
        header[1:1] = ["Structure", "Area (mm²)"]
        for row, name, area in zip(rows, clusters["structure"], clusters["area_mm2"], strict=False):
            row[1:1] = [_spoken(name), f"{area:,.0f}" if np.isfinite(area) else ""]
    text = {
        "cluster": "Each cluster was tested as a whole: it holds information somewhere, not at every centre.",
        "tfce": "Touching significant centres. TFCE lets a centre draw support from its neighbours.",
    }.get(
        settings.get("correction", ""),
        "Touching significant centres. Each centre was tested, and cluster sizes were not.",
    )
    rest = f"All {len(clusters):,} clusters are in clusters.tsv." if len(clusters) > len(rows) else ""
    return Section("Clusters", text, [Table(header, rows, rest)])


def _spoken(structure: str) -> str:
    return structure.replace("_", " ")


def peaks_section(peaks: pd.DataFrame, space: Space) -> Section:
    """Show the first rows of a table of peaks."""
    clustered = bool(peaks["significant"].any())
    formats: dict[str, tuple[str, Callable[[Any], str]]] = {
        "cluster": ("Cluster", str),
        "cluster_size": ("Centres in cluster", "{:,}".format),
        "structure": ("Structure", _spoken),
        "vertex": ("Vertex", lambda number: str(number) if number >= 0 else ""),
        **{f"{axis}_mm": (axis, millimetres) for axis in "xyz"},
        "accuracy": ("Accuracy", percent),
        "chance": ("Chance", percent),
        "p_value": ("p, uncorrected", p_text),
        "p_fwe": ("p, FWE", p_text),
        "size": ("Voxels in sphere" if isinstance(space, Volume) else "Size", "{:,.0f}".format),
    }
    if isinstance(space, Surface):
        del formats["cluster_size"]  # the table of clusters has it, and this one has no room
    shown = peaks.head(_MOST_PEAKS)[[name for name in formats if name in peaks]].dropna(axis="columns", how="all")
    cells = zip(*(map(formats[name][1], shown[name].tolist()) for name in shown), strict=True)
    rows = [[str(number), *row] for number, row in enumerate(cells, 1)]
    text = (
        "The best local maxima in each cluster of significant centres."
        if clustered
        else "The highest local maxima. None is shown to be significant, so do not report them as findings."
    )
    if isinstance(space, Volume):
        system = _SYSTEMS.get(space.code, "the data's own space")
        caption = f"Coordinates are millimetres in {system}, as the image's header gives them."
    else:
        caption = "Coordinates are the mesh's, in millimetres. Vertices count from 0. Size counts the features decoded."
    caption += " A peak's accuracy is inflated by having been selected."
    if len(peaks) > len(shown):
        caption += f" All {len(peaks):,} peaks are in peaks.tsv."
    return Section("Peaks", text, [Table(["Peak", *(formats[name][0] for name in shown)], rows, caption)])
