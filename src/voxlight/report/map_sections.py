"""The sections that show maps and their peaks."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from voxlight.data.space import Volume
from voxlight.report.page import Figure, Section, Table
from voxlight.report.planes import Upright, upright
from voxlight.report.slices import DIVERGING, Overlay, draw_slices
from voxlight.report.wording import ALPHA, millimetres, p_text, percent

Scores = NDArray[np.floating]
Flags = NDArray[np.bool_]
_MOST_PEAKS = 20
_SYSTEMS = {1: "scanner space", 3: "Talairach space", 4: "MNI space"}


def maps_section(
    space: Volume,
    accuracy: Scores,
    chance: Scores,
    significant: Flags,
    peaks: NDArray[np.intp],
    *,
    outline: Flags | None = None,
) -> Section:
    """Show accuracy at the significant centres, if there are any, and then without a threshold."""
    view, figures = upright(space), []
    if significant.any():
        figures += _thresholded(view, np.where(significant, 100 * accuracy, np.nan), peaks, outline)
        text = "A significant centre shows that its sphere holds information, not that the voxel itself does."
    else:
        text = f"No centre is shown to be significant at FWE < {ALPHA}, so there is no thresholded map."
    excess = 100 * (accuracy - chance)
    limit = max(np.nanmax(np.abs(excess)), 1)
    overlay = Overlay(
        excess, "Accuracy minus chance (percentage points)", (-limit, limit), DIVERGING, (), outline
    )
    caption = "Every centre, with no threshold. Noise alone makes smooth blobs in such a map."
    figures.append(draw_slices(view.montage(np.isfinite(excess), peaks[:1]), overlay, caption))
    return Section("Maps", f"{text} {_orientation(view)}", figures)


def _thresholded(
    view: Upright, values: Scores, peaks: NDArray[np.intp], outline: Flags | None
) -> list[Figure]:
    high = float(np.nanmax(values))
    limits = (min(float(np.nanmin(values)), high - 5), high)
    overlay = Overlay(
        values, "Balanced accuracy (%)", limits, peaks=peaks[:_MOST_PEAKS].tolist(), outline=outline
    )
    subject = f"Centres with FWE < {ALPHA}"
    caption = f"{subject}. Numbers are rows of the table of peaks."
    montage = draw_slices(view.montage(np.isfinite(values), peaks), overlay, caption)
    if view.is_slab:
        return [montage]
    return [draw_slices(view.through(peaks[0]), overlay, f"{subject}, cut through the best one."), montage]


def _orientation(view: Upright) -> str:
    sides = (
        "Left, right, anterior and posterior follow the image's header."
        if view.has_sides
        else "The image's header gives no orientation, so left and right are unknown."
    )
    oblique = f" The slices are the image's own, tilted by {view.tilt_deg:.0f}°; titles give their middles."
    return f"Grey is the mask. {sides}{oblique if view.tilt_deg >= 1 else ''}"


def peaks_section(peaks: pd.DataFrame, space: Volume) -> Section:
    """Show the first rows of a table of peaks."""
    clustered = bool(peaks["significant"].any())
    formats: dict[str, tuple[str, Callable[[Any], str]]] = {
        "cluster": ("Cluster", str),
        "cluster_size": ("Centres in cluster", "{:,}".format),
        **{f"{axis}_mm": (axis, millimetres) for axis in "xyz"},
        "accuracy": ("Accuracy", percent),
        "chance": ("Chance", percent),
        "p_value": ("p, uncorrected", p_text),
        "p_fwe": ("p, FWE", p_text),
        "size": ("Voxels in sphere", "{:,.0f}".format),
    }
    shown = peaks.head(_MOST_PEAKS)[list(formats)].dropna(axis="columns", how="all")
    cells = zip(*(map(formats[name][1], shown[name].tolist()) for name in shown), strict=True)
    rows = [[str(number), *row] for number, row in enumerate(cells, 1)]
    text = (
        "The best local maxima in each cluster of significant centres. Cluster sizes are not tested."
        if clustered
        else "The highest local maxima. None is shown to be significant, so do not report them as findings."
    )
    system = _SYSTEMS.get(space.code, "the data's own space")
    caption = (
        f"Coordinates are millimetres in {system}, as the image's header gives them. "
        "A peak's accuracy is inflated by having been selected."
    )
    if len(peaks) > len(shown):
        caption += f" All {len(peaks):,} peaks are in peaks.tsv."
    return Section("Peaks", text, [Table(["Peak", *(formats[name][0] for name in shown)], rows, caption)])
