"""Figures of maps: in the visual field, on flattened cortex, and one against another."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.ticker import MaxNLocator

from voxlight.data.space import Volume
from voxlight.design.flattening import flatten
from voxlight.jit.vectors import Floats, Ints
from voxlight.report.canvas import GREY, INK, PAGE_WIDTH_IN, SOFT, canvas, png
from voxlight.report.page import Figure
from voxlight.report.planes import upright
from voxlight.report.scale.panels import COLORS, MAX_ROWS, beyond, panels, width_of
from voxlight.report.slices import DIVERGING, MASK_COLOR, Overlay, draw_slices
from voxlight.report.wording import label

_MAX_DOTS, _PIXELS = 4000, 450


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
    sides = "Degrees right of fixation", "Degrees above fixation"
    with panels(names, regions, 1.9, *sides, right_in=1.0, sharex=True, sharey=True) as (figure, grid):
        for key, own in points.groupby(["name", "region"], sort=False):
            if axes := grid.get(key):
                if background is not None:
                    extent = background[1] * np.array([-1, 1, -1, 1])
                    axes.imshow(background[0], scale.cmap, scale.norm, origin="lower", extent=extent)
                    axes.set_title("")
                dots, edge = _thinned(own), {"edgecolors": INK, "linewidths": 0.4 * (len(own) < 60)}
                size = np.clip(5000 / len(dots), 5, 36)
                axes.scatter(
                    dots["x_deg"], dots["y_deg"], size, scale.to_rgba(dots["value"].to_numpy()), zorder=2, **edge
                )
                axes.axhline(0, color=GREY, linewidth=0.5, zorder=1)
                axes.axvline(0, color=GREY, linewidth=0.5, zorder=1)
                axes.set(xlim=(-reach, reach), ylim=(-reach, reach), aspect="equal", facecolor="#f0f2f5")
        width, height = figure.get_size_inches()
        bar = figure.add_axes((1 - 0.85 / width, 0.5 - 0.9 / height, 0.11 / width, 2 / height))
        figure.colorbar(scale, cax=bar, ticks=MaxNLocator(5), label=label(unit, 34))
        return Figure(png(figure), caption + beyond(names, regions), width_of(figure))


def draw_pairs(points: pd.DataFrame, caption: str) -> Figure:
    """Draw each map against the one that it was compared with, and their least-squares line."""
    names, regions = points["name"].unique(), points["region"].unique()
    with panels(names, regions, 1.2, gaps_in=(0.75, 0.55)) as (figure, grid):
        groups = dict(list(points.groupby(["name", "region"], sort=False)))
        for (name, region), axes in grid.items():
            axes.set_title("")
            if (own := groups.get((name, region))) is None:
                axes.set_axis_off()
                continue
            dots, ends = _thinned(own), own["reference"].agg(["min", "max"]).to_numpy()
            axes.scatter(dots["reference"], dots["value"], 5, COLORS[1], alpha=0.45, linewidths=0)
            axes.plot(ends, np.polyval(np.polyfit(own["reference"], own["value"], 1), ends), color=INK, linewidth=1)
            axes.set(xlabel=label(name, 34), ylabel=label(region, 20))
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
            patches += [_Patch.of(structure.side, numbers[kept], places, faces)] if len(faces) else []
    text = f"{caption} The cortex around them is flattened for display; grey has no value, and up is dorsal."
    return [_draw_flat(patches, overlays[:MAX_ROWS], regions, text)] if patches else []


@dataclass(frozen=True, eq=False)
class _Patch:
    """Flattened cortex as an image, which takes no longer to draw for a fine mesh."""

    side: str
    features: Ints
    """Each vertex's, or -1."""
    places: Floats
    nearest: Ints
    """Each pixel's vertex, or -1."""
    extent: Floats

    @classmethod
    def of(cls, side: str, features: Ints, places: Floats, faces: Ints) -> "_Patch":
        from scipy.spatial import KDTree

        reach = np.zeros(len(places) + 1)  # no point of a triangle is further from a corner than this
        np.maximum.at(reach, faces, np.linalg.norm(places[faces] - places[faces[:, [1, 2, 0]]], axis=2).max(1)[:, None])
        reach, step = reach / 3**0.5, np.ptp(places, axis=0).max() / _PIXELS
        x, y = (np.arange(own.min() - np.median(reach), own.max() + np.median(reach), step) for own in places.T)
        distances, nearest = KDTree(places).query(np.dstack(np.meshgrid(x, y)), distance_upper_bound=reach.max())
        nearest[distances > reach[nearest]] = -1
        return cls(side, features, places, nearest, np.array([x[0], x[-1], y[0], y[-1]]))

    def draw(self, axes: Any, values: Floats, scale: ScalarMappable) -> None:
        own = np.where(self.features >= 0, values[self.features], np.nan)
        colors = np.vstack([np.where(np.isnan(own)[:, None], MASK_COLOR, scale.to_rgba(own)), np.ones(4)])
        pixels = (255 * colors).astype(np.uint8)[self.nearest]
        axes.imshow(pixels, origin="lower", extent=self.extent, interpolation="nearest")
        axes.set_axis_off()
        axes.set_title(self.side.capitalize(), size=8.5, color=SOFT, pad=2)


def _draw_flat(patches: list[_Patch], overlays: Sequence[Overlay], regions: Mapping[str, Any], caption: str) -> Figure:
    n_columns = min(len(overlays), 3)
    n_rows = -(-len(overlays) // n_columns)
    with canvas(min(PAGE_WIDTH_IN, 4.4 * n_columns), 3.6 * n_rows) as figure:
        parts = figure.subfigures(n_rows, n_columns, squeeze=False).ravel()
        for part, overlay in zip(parts, overlays, strict=False):
            scale = ScalarMappable(Normalize(*overlay.limits), overlay.colors)
            grid = part.subplots(1, len(patches), squeeze=False).ravel()
            part.subplots_adjust(0.03, 0.2, 0.97, 0.93, 0.04)
            for axes, patch in zip(grid, patches, strict=True):
                patch.draw(axes, overlay.values, scale)
                for name, own in regions.items() if len(regions) > 1 else ():
                    _name_region(axes, name, patch.places[np.isin(patch.features, own)])
            bar = part.colorbar(scale, cax=part.add_axes((0.15, 0.14, 0.7, 0.025)), orientation="horizontal")
            bar.set_ticks(MaxNLocator(5))
            bar.set_label(label(overlay.label, 44))
        return Figure(png(figure), caption, width_of(figure))


def _name_region(axes: Any, name: str, places: Floats) -> None:
    if len(places):  # at one of its own vertices, as the middle of a region in two parts lies outside it
        place = places[np.linalg.norm(places - np.quantile(places, (0.5, 0.8), axis=0).diagonal(), axis=1).argmin()]
        box = {"boxstyle": "round,pad=0.15", "facecolor": "white", "alpha": 0.8, "linewidth": 0}
        axes.text(*place, label(name, 10), size=7, ha="center", va="center", bbox=box)
