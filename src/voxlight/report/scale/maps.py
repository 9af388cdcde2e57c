"""Figures of maps: in the visual field, on flattened cortex, and one against another."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize

from voxlight.data.space import Volume
from voxlight.design.flattening import flatten
from voxlight.jit.vectors import Floats
from voxlight.report.canvas import GREY, INK, PAGE_WIDTH_IN, SOFT, canvas, png
from voxlight.report.page import Figure
from voxlight.report.planes import upright
from voxlight.report.scale.panels import COLORS, MAX_ROWS, beyond, label, panels, width_of
from voxlight.report.slices import DIVERGING, MASK_COLOR, Overlay, draw_slices

_MAX_DOTS = 4000


def symmetric(values: Any) -> tuple[float, float]:
    """Give limits around 0 that all but the most extreme values lie within."""
    known = np.abs(np.asarray(values, float))
    limit = float(np.quantile(known[np.isfinite(known)], 0.98)) if np.isfinite(known).any() else 0.0
    return -(limit or 1.0), limit or 1.0


def _thinned(points: pd.DataFrame) -> pd.DataFrame:
    return points.sample(min(len(points), _MAX_DOTS), random_state=0)


def draw_field(points: pd.DataFrame, unit: str, caption: str, background: Any = None) -> Figure:
    """Draw each point's value at its place in the visual field, with a plot for each name and region.

    ``background`` is a grid of values, and the eccentricity of its edge, to draw behind them.
    """
    names, regions = points["name"].unique(), points["region"].unique()
    scale = ScalarMappable(Normalize(*symmetric(points["value"])), DIVERGING)
    reach = 1.12 * np.quantile(np.hypot(points["x_deg"], points["y_deg"]), 0.98)
    with panels(names, regions, 2.2, sharex=True, sharey=True) as (figure, grid):
        for key, own in points.groupby(["name", "region"], sort=False):
            if axes := grid.get(key):
                if background is not None:
                    extent = background[1] * np.array([-1, 1, -1, 1])
                    axes.imshow(background[0], scale.cmap, scale.norm, origin="lower", extent=extent)
                    axes.set_title("")
                dots, edge = (
                    _thinned(own),
                    {"edgecolors": INK, "linewidths": 0.4} if len(own) < 60 else {"linewidths": 0},
                )
                size = np.clip(5000 / len(dots), 5, 36)
                axes.scatter(
                    dots["x_deg"], dots["y_deg"], size, scale.to_rgba(dots["value"].to_numpy()), zorder=2, **edge
                )
                axes.axhline(0, color=GREY, linewidth=0.5, zorder=1)
                axes.axvline(0, color=GREY, linewidth=0.5, zorder=1)
                axes.set(xlim=(-reach, reach), ylim=(-reach, reach), aspect="equal", facecolor="#f0f2f5")
        figure.colorbar(scale, ax=list(grid.values()), shrink=min(2.2 / figure.get_figheight(), 0.8), label=label(unit))
        figure.supxlabel("Degrees right of fixation", size=9, color=SOFT)
        figure.supylabel("Degrees above fixation", size=9, color=SOFT)
        return Figure(png(figure), caption + beyond(names, regions), width_of(figure))


def draw_pairs(points: pd.DataFrame, caption: str) -> Figure:
    """Draw each map against the one that it was compared with, and their least-squares line."""
    names, regions = points["name"].unique(), points["region"].unique()
    with panels(names, regions, 1.7) as (figure, grid):
        groups = dict(list(points.groupby(["name", "region"], sort=False)))
        for (name, region), axes in grid.items():
            axes.set_title("")
            if (own := groups.get((name, region))) is None:
                axes.set_axis_off()
                continue
            dots, ends = _thinned(own), own["reference"].agg(["min", "max"]).to_numpy()
            axes.scatter(dots["reference"], dots["value"], 5, COLORS[1], alpha=0.45, linewidths=0)
            axes.plot(ends, np.polyval(np.polyfit(own["reference"], own["value"], 1), ends), color=INK, linewidth=1)
            axes.set(xlabel=label(name), ylabel=label(region, 20))
        return Figure(png(figure), caption + beyond(names, regions), width_of(figure))


def draw_on_brain(space: Any, overlays: Sequence[Overlay], regions: Mapping[str, Any], caption: str) -> list[Figure]:
    """Draw maps on flattened patches of each hemisphere, or else on slices. ``regions`` lists features to name."""
    shown = np.any([np.isfinite(each.values) for each in overlays], axis=0)
    if space is None or not shown.any():
        return []
    if isinstance(space, Volume):
        planes = upright(space).montage(shown, np.empty(0, np.intp), 6)
        return [draw_slices(planes, each, f"{caption} {each.label}.") for each in overlays[:MAX_ROWS]]
    patches = []
    for structure, features, vertices in space.parts():
        if structure.mesh is not None and shown[features].any():
            numbers = np.full(structure.n_vertices, -1)
            numbers[vertices] = np.arange(features.start, features.stop)
            kept, places, faces = flatten(structure.mesh, vertices[shown[features]])
            patches += [(structure.side, numbers[kept], places, faces)] if len(faces) else []
    text = f"{caption} The cortex around them is flattened for display; grey has no value, and up is dorsal."
    return [_draw_flat(patches, overlays[:MAX_ROWS], regions, text)] if patches else []


def _draw_flat(patches: list[Any], overlays: Sequence[Overlay], regions: Mapping[str, Any], caption: str) -> Figure:
    n_columns = min(len(overlays), 3)
    n_rows = -(-len(overlays) // n_columns)
    with canvas(min(PAGE_WIDTH_IN, 4.4 * n_columns), 3.6 * n_rows) as figure:
        parts = figure.subfigures(n_rows, n_columns, squeeze=False).ravel()
        for part, overlay in zip(parts, overlays, strict=False):
            scale = ScalarMappable(Normalize(*overlay.limits), overlay.colors)
            grid = part.subplots(1, len(patches), squeeze=False).ravel()
            part.subplots_adjust(0.03, 0.2, 0.97, 0.93, 0.04)
            for axes, (side, features, places, faces) in zip(grid, patches, strict=True):
                _draw_patch(axes, features, places, faces, overlay.values, scale)
                axes.set_title(side.capitalize(), size=8.5, color=SOFT, pad=2)
                for name, own in regions.items() if len(regions) > 1 else ():
                    _name_region(axes, name, places[np.isin(features, own)])
            bar = part.colorbar(scale, cax=part.add_axes((0.15, 0.14, 0.7, 0.025)), orientation="horizontal")
            bar.set_label(label(overlay.label, 44))
        return Figure(png(figure), caption, width_of(figure))


def _draw_patch(axes: Any, features: Any, places: Floats, faces: Any, values: Floats, scale: ScalarMappable) -> None:
    """Give each vertex's colour to the third of each triangle that is nearest to it."""
    from matplotlib.collections import PolyCollection

    own = np.where(features >= 0, values[features], np.nan)
    colors = np.where(np.isnan(own)[:, None], MASK_COLOR, scale.to_rgba(own))
    turns = np.concatenate([np.roll(faces, shift, axis=1) for shift in range(3)])
    a, b, c = places[turns.T]
    quads: Any = np.stack([a, (a + b) / 2, (a + b + c) / 3, (a + c) / 2], axis=1)
    axes.add_collection(PolyCollection(quads, facecolors=colors[turns[:, 0]], antialiased=False, linewidths=0))
    axes.autoscale_view()
    axes.set_aspect("equal")
    axes.set_axis_off()


def _name_region(axes: Any, name: str, places: Floats) -> None:
    if len(places):  # at one of its own vertices, as the middle of a region in two parts lies outside it
        place = places[np.linalg.norm(places - np.quantile(places, (0.5, 0.8), axis=0).diagonal(), axis=1).argmin()]
        box = {"boxstyle": "round,pad=0.15", "facecolor": "white", "alpha": 0.8, "linewidth": 0}
        axes.text(*place, label(name, 10), size=7, ha="center", va="center", bbox=box)
