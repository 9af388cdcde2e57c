"""Figures of subjects: bars with a dot for each, and scatter plots."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from voxlight.report.canvas import ACCENT, GREY, INK, PAGE_WIDTH_IN, SOFT, canvas, png
from voxlight.report.wording import label

Values = NDArray[np.floating]
COLORS = ("#3b6fb6", ACCENT, "#2a9170", "#9a5fb5", "#c28a12", "#00a2c7")


def subject_bars(
    names: Sequence[str],
    groups: Mapping[str, Values],
    axis: str,
    base: float,
    marks: Mapping[str, Values] | None = None,
) -> bytes:
    """Draw each group's mean in each region (columns) as a bar from a base, with its subjects and an optional mark."""
    width, places = 0.8 / len(groups), np.arange(len(names))
    with canvas(PAGE_WIDTH_IN, 3.2) as figure:
        axes = figure.add_subplot()
        for number, (name, values) in enumerate(groups.items()):
            x, color = places + width * (number + 0.5) - 0.4, COLORS[number % len(COLORS)]
            axes.bar(x, values.mean(axis=0) - base, 0.9 * width, base, color=color, alpha=0.25, label=label(name))
            spread = np.linspace(-0.25, 0.25, len(values))[:, None] * width
            axes.plot((x + spread).ravel(), values.ravel(), "o", color=color, markersize=3.2)
            if marks is not None:
                text = "From the region's mean alone" if number == 0 else ""
                axes.hlines(marks[name], x - 0.45 * width, x + 0.45 * width, color=INK, linewidth=1.6, label=text)
        axes.axhline(base, color=SOFT, linewidth=0.8)
        half = max(len(names), 4) / 2
        turn: dict[str, Any] = {"rotation": 30, "ha": "right"} if len(names) > 5 else {}
        axes.use_sticky_edges = False
        axes.set(ylabel=axis, xlim=(places.mean() - half, places.mean() + half))
        axes.set_xticks(places, [label(name) for name in names], **turn)
        if len(groups) > 1 or marks is not None:
            axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=4, borderaxespad=0.2)
        figure.set_layout_engine("constrained")
        return png(figure)


@dataclass(frozen=True)
class Scatter:
    """One panel: subjects' values against their scores."""

    title: str
    score_name: str
    scores: Values
    value_name: str
    values: Values
    significant: bool


def scatter_plots(panels: Sequence[Scatter], n_columns: int) -> bytes:
    """Draw panels in rows, each with its least-squares line, in colour where it is significant."""
    n_rows = -(-len(panels) // n_columns)
    with canvas(PAGE_WIDTH_IN, 2.5 * n_rows) as figure:
        grid: Any = figure.subplots(n_rows, max(n_columns, 3), squeeze=False)
        for axes in grid.flat:
            axes.set_visible(False)
        for axes, panel in zip(grid[:, :n_columns].flat, panels, strict=False):
            ends = np.array([panel.scores.min(), panel.scores.max()])
            line = np.polynomial.Polynomial.fit(panel.scores, panel.values, 1)
            axes.plot(ends, line(ends), color=ACCENT if panel.significant else GREY, linewidth=1.6)
            axes.plot(panel.scores, panel.values, "o", color=INK, markersize=3.8)
            axes.set(visible=True, xlabel=label(panel.score_name), ylabel=panel.value_name)
            axes.set_title(panel.title, size=9, loc="left")
            axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        figure.set_layout_engine("constrained")
        return png(figure)
