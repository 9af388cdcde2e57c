"""What the figures of units share."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

from voxlight.report.canvas import PAGE_WIDTH_IN, canvas
from voxlight.report.wording import label

MOST_PANELS = 12
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#1c2430", "#8c6d31")


@contextmanager
def panels(n_rows: int, n_columns: int, height_in: float, *, width: float = 1.0, **options: Any) -> Iterator[Any]:
    """Give a figure and its grid of axes, each row so high."""
    with canvas(PAGE_WIDTH_IN * width, height_in * n_rows + 0.45) as figure:
        figure.set_layout_engine("constrained")
        yield figure, figure.subplots(n_rows, n_columns, squeeze=False, **options)


def colours(count: int) -> list[Any]:
    """Give colours that readers with any colour vision can tell apart, while there are few."""
    return (
        list(_COLOURS[:count]) if count <= len(_COLOURS) else list(colormaps["turbo"](np.linspace(0.05, 0.95, count)))
    )


def name_ticks(axis: Any, names: Sequence[object], room: int = 30) -> None:
    """Name the places 0, 1, 2, ..., or some of them. Names longer than the room, in letters, are turned."""
    places = range(0, len(names), len(names) // 15 + 1)
    text = [label(names[place], 13) for place in places]
    turned = axis.axis_name == "x" and len(text) * (max(map(len, text)) + 1) > room
    axis.set_ticks(list(places), text, fontsize=8, rotation=90 * turned)


def percent_axis(axes: Axes) -> None:
    """Show proportions as percentages."""
    axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))


def legend(figure: Any, title: str | None = None) -> None:
    """Put one legend of all the figure's labels above it."""
    found = {
        each.get_label(): each for axes in figure.axes for each in (*axes.lines, *axes.collections, *axes.containers)
    }
    found = {name: each for name, each in found.items() if name and not name.startswith("_")}
    if 0 < len(found) <= 16:
        figure.legend(
            found.values(), found, loc="outside upper center", ncols=min(len(found), 8), title=title, fontsize=8
        )
