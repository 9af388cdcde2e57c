"""Grids of small plots. Their margins are fixed, as fitting them to the text takes longer than drawing."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from matplotlib.lines import Line2D

from voxlight.report.canvas import PAGE_WIDTH_IN, SOFT, canvas
from voxlight.report.wording import label

COLORS = ("#c8401e", "#1c5fa8", "#d99a00", "#14856a", "#8a4fb0", "#5aa9d6", "#c2558b", "#7a6a3a")
MAX_ROWS, MAX_COLUMNS = 6, 5
_LEFT_IN, _BOTTOM_IN, _TITLE_IN, _LEGEND_ROW_IN = 0.78, 0.52, 0.26, 0.2

Panels = dict[tuple[Any, Any], Any]


@contextmanager
def plots(
    shape: tuple[int, int],
    width_in: float,
    height_in: float,
    across: str = "",
    up: str = "",
    *,
    colors: Mapping[str, str] | None = None,
    gaps_in: tuple[float, float] = (0.18, 0.36),
    right_in: float = 0.2,
    **sharing: Any,
) -> Iterator[tuple[Any, Any]]:
    """Give a figure so wide, and its plots, each so high. They share their axes' names, and a legend of the colours."""
    names = [f" {label(name, 34)}" for name in colors or ()]
    n_lines = -(-len(names) // max(int(width_in / (0.6 + 0.062 * max(map(len, names), default=0))), 1))
    top_in, bottom_in = _TITLE_IN + _LEGEND_ROW_IN * n_lines + 0.08 * bool(names), _BOTTOM_IN
    whole_in = top_in + bottom_in + shape[0] * (height_in + gaps_in[1]) - gaps_in[1]
    each_in = (width_in - _LEFT_IN - right_in + gaps_in[0]) / shape[1] - gaps_in[0]
    box = {"left": _LEFT_IN / width_in, "right": 1 - right_in / width_in, "wspace": gaps_in[0] / each_in}
    box |= {"bottom": bottom_in / whole_in, "top": 1 - top_in / whole_in, "hspace": gaps_in[1] / height_in}
    with canvas(width_in, whole_in) as figure:
        grid = figure.subplots(*shape, squeeze=False, gridspec_kw=box, **sharing).ravel()
        for axes in grid:  # ticks take most of the time, so a shared axis has them only where they are named
            place = axes.get_subplotspec()
            axes.xaxis.set_visible(place.is_last_row() or not sharing.get("sharex"))
            axes.yaxis.set_visible(place.is_first_col() or not sharing.get("sharey"))
        figure.supxlabel(across, x=(box["left"] + box["right"]) / 2, y=0.06 / whole_in, size=9, color=SOFT)
        figure.supylabel(up, x=0.06 / width_in, y=(box["bottom"] + box["top"]) / 2, size=9, color=SOFT)
        if colors:
            handles = [Line2D([], [], color=color, linewidth=3) for color in colors.values()]
            figure.legend(handles, names, loc="upper center", ncols=-(-len(names) // n_lines), borderaxespad=0.1)
        yield figure, grid


@contextmanager
def panels(
    rows: Sequence[Any], columns: Sequence[Any], height_in: float, *names: str, **options: Any
) -> Iterator[tuple[Any, Panels]]:
    """Give `plots` with a title for each of the first rows and columns. One column is laid out as a row."""
    rows, columns = list(rows)[:MAX_ROWS], list(columns)[:MAX_COLUMNS]
    keys = [(row, column) for row in rows for column in columns]
    shape = (1, len(rows)) if len(columns) == 1 and len(rows) <= MAX_COLUMNS else (len(rows), len(columns))
    width_in, height_in = min(PAGE_WIDTH_IN, 2.4 + 3.2 * shape[1]), height_in + 0.7 * (shape[0] == 1)
    with plots(shape, width_in, height_in, *names, **options) as (figure, grid):
        for (row, column), axes in zip(keys, grid, strict=True):
            title = f"{label(column, 14)}: {label(row, 40)}"
            axes.set_title(label(title, int(15 * (width_in - 1) / shape[1])), size=8.5, pad=3)
        yield figure, dict(zip(keys, grid, strict=True))


def width_of(figure: Any) -> float:
    """Give the share of the page's width that a figure takes."""
    return float(figure.get_figwidth() / PAGE_WIDTH_IN)


def beyond(rows: Sequence[Any], columns: Sequence[Any]) -> str:
    """Say, for a caption, if `panels` leaves some out."""
    return " Only the first are drawn." if len(rows) > MAX_ROWS or len(columns) > MAX_COLUMNS else ""
