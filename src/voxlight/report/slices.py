"""Maps drawn on slices, over the outline of their mask."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Colormap, ListedColormap, Normalize
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from voxlight.report.canvas import GREY, INK, PAGE_WIDTH_IN, SOFT, canvas, png
from voxlight.report.page import Figure
from voxlight.report.planes import Plane

HEAT = ListedColormap(colormaps["inferno"](np.linspace(0.88, 0.22, 256)))
DIVERGING = colormaps["RdBu_r"]
MASK_COLOR, OUTLINE_COLOR = (0.87, 0.885, 0.905, 1.0), "#00a2c7"
TITLE_IN, BAR_IN, _MOST_IN = 0.26, 0.62, 3.4
_BADGE = {"boxstyle": "round,pad=0.2", "facecolor": "white", "edgecolor": INK, "linewidth": 0.5}


@dataclass(frozen=True)
class Overlay:
    """A value for each feature (NaN shows the mask), features to number from 1, and a region to outline.

    With ``anatomy``, a value for each feature, slices show that in grey in place of the plain mask.
    """

    values: NDArray[np.floating]
    label: str
    limits: tuple[float, float]
    colors: Colormap = field(default_factory=lambda: HEAT)
    peaks: Sequence[int] = ()
    outline: NDArray[np.bool_] | None = None
    anatomy: NDArray[np.floating] | None = None


def draw_slices(planes: Sequence[Plane], overlay: Overlay, caption: str) -> Figure:
    """Draw planes in rows, all at one scale, above a colour bar."""
    n_rows = -(-len(planes) // 6)
    n_columns = -(-len(planes) // n_rows)
    width = PAGE_WIDTH_IN * (0.49 if n_columns == 1 else 1)
    box_mm = np.max([plane.size_mm for plane in planes], axis=0) * (1.1, 1.04)
    cell = min(width / n_columns * box_mm[1] / box_mm[0], _MOST_IN / n_rows)
    height = n_rows * (cell + TITLE_IN) + BAR_IN
    scale = ScalarMappable(Normalize(*overlay.limits), overlay.colors)
    inches_per_mm = min(width / n_columns / box_mm[0], cell / box_mm[1])
    with canvas(width, height) as figure:
        axes = add_sheet(figure)
        for number, plane in enumerate(planes):
            row, column = divmod(number, n_columns)
            middle = np.array([(column + 0.5) * width / n_columns, height - (row + 1) * (cell + TITLE_IN) + cell / 2])
            size, top = inches_per_mm * np.array(plane.size_mm), middle[1] + inches_per_mm * box_mm[1] / 2
            _draw_plane(axes, plane, middle - size / 2, size, overlay, scale)
            add_title(axes, plane.title, middle[0], top)
            # In a row of parallel planes, one's R beside the next one's L would be easy to misread.
            if column == 0 or plane.axis != planes[0].axis:
                for side, sign, align in zip(plane.sides, (-1, 1), ("left", "right"), strict=True):
                    axes.text(middle[0] + sign * size[0] / 2, top, side, ha=align, va="bottom", weight="bold")
        add_color_bar(figure, scale, overlay.label)
        return Figure(png(figure, overlay.values), caption, width / PAGE_WIDTH_IN)


def add_sheet(figure: Any) -> Axes:
    """Cover a figure with bare axes that count inches. Axes for each picture would take most of the time."""
    width, height = figure.get_size_inches()
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, width), ylim=(0, height))
    axes.set_axis_off()
    return axes


def add_picture(axes: Axes, pixels: NDArray[Any], corner: Any, size: Any) -> None:
    """Put colours from 0 to 1 on a sheet, with their first row at the bottom."""
    (left, bottom), (right, top) = corner, corner + size
    colors = np.rint(255 * pixels).astype(np.uint8)
    axes.imshow(colors, origin="lower", extent=(left, right, bottom, top), aspect="auto", interpolation="nearest")


def add_title(axes: Axes, title: str, middle: float, top: float) -> None:
    """Write above a picture."""
    axes.text(middle, top + 0.03, title, size=8.5, color=SOFT, ha="center")


def add_color_bar(figure: Any, scale: ScalarMappable, label: str) -> None:
    """Draw a colour bar in the figure's lowest `BAR_IN` inches."""
    width, height = figure.get_size_inches()
    place = figure.add_axes((0.5 - 1.5 / width, 0.42 / height, 3 / width, 0.09 / height))
    bar = figure.colorbar(scale, cax=place, orientation="horizontal", ticks=MaxNLocator(6))
    bar.set_label(label, labelpad=2)
    place.spines["outline"].set_visible(False)


def mark_peak(axes: Axes, number: int, place: Any) -> None:
    """Draw a dot with its number."""
    axes.plot(*place, "o", zorder=2.5, markersize=3.5, color="white", markeredgecolor=INK, markeredgewidth=0.8)
    axes.annotate(str(number), place, (6, 6), textcoords="offset points", size=7.5, bbox=_BADGE)


def _draw_plane(axes: Axes, plane: Plane, corner: Any, size: Any, overlay: Overlay, scale: ScalarMappable) -> None:
    inside, values = plane.features >= 0, overlay.values[plane.features]
    pixels = scale.to_rgba(values)
    pixels[np.isnan(values)] = MASK_COLOR
    if overlay.anatomy is not None:
        greys = ScalarMappable(Normalize(0, 1.15 * np.nanquantile(overlay.anatomy, 0.99)), "gray")
        pixels[np.isnan(values)] = greys.to_rgba(overlay.anatomy[plane.features])[np.isnan(values)]
    pixels[~inside] = 1.0
    add_picture(axes, pixels, corner, size)
    step = size / inside.shape[::-1]
    axes.plot(*(corner + step * _border(inside)).T, color=GREY, linewidth=0.5)
    if overlay.outline is not None:
        region = inside & overlay.outline[plane.features]
        axes.plot(*(corner + step * _border(region)).T, color=OUTLINE_COLOR, linewidth=1.3)
    for number, feature in enumerate(overlay.peaks, 1):
        for place in np.argwhere(plane.features == feature):
            mark_peak(axes, number, corner + step * (place[::-1] + 0.5))


def _border(region: NDArray[np.bool_]) -> NDArray[np.float64]:
    """Give the ends of each pixel edge between a region and the rest, with NaN between edges."""
    padded, gap = np.pad(region, 1), [np.nan, np.nan]
    upright = np.argwhere(np.diff(padded[1:-1], axis=1))[:, None, ::-1] + np.array([[0, 0], [0, 1], gap])
    level = np.argwhere(np.diff(padded[:, 1:-1], axis=0))[:, None, ::-1] + np.array([[0, 0], [1, 0], gap])
    return np.concatenate([upright, level]).reshape(-1, 2)
