"""Accuracy drawn against its null distribution."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter
from numpy.typing import NDArray

from voxlight.report.canvas import ACCENT, GREY, PAGE_WIDTH_IN, SOFT, canvas, png
from voxlight.report.wording import percent

Scores = NDArray[np.floating]


def bin_edges(scores: Scores, most: int = 50) -> Scores:
    """Make bins that each hold the same number of the values an accuracy can take, to avoid false combs.

    >>> bin_edges(np.array([0.5, 0.25, 0.5])).tolist()
    [0.125, 0.375, 0.625]
    """
    levels = np.unique(np.round(np.unique(scores).astype(float), 6))
    step = np.diff(levels).min() if levels.size > 1 else 0.01
    span = levels[-1] - levels[0] + step
    width = step * np.ceil(span / step / most)
    return levels[0] - step / 2 + width * np.arange(np.ceil((span - step / 2) / width) + 1)


def null_histogram(null: Scores, observed: float, chance: float, *, of: str, width: float = 1.0) -> bytes:
    """Draw the scores of the permuted labelings, with lines at chance and at the true labeling's score."""
    with canvas(PAGE_WIDTH_IN * width, 2.8 if null.size else 1.3) as figure:
        axes = figure.add_subplot()
        if null.size:
            edges = bin_edges(null)
            axes.stairs(np.histogram(null, edges)[0], edges, fill=True, color=GREY)
            axes.set_ylabel("Permuted labelings")
            axes.yaxis.set_major_locator(MaxNLocator(5, integer=True))
        else:
            axes.set(xlim=(-0.01, 1.01), yticks=[])
            axes.spines["left"].set_visible(False)
        axes.axvline(chance, color=SOFT, linestyle="--", linewidth=1, label=f"Chance, {percent(chance)}")
        axes.axvline(observed, color=ACCENT, linewidth=2.2, label=f"True labels, {percent(observed)}")
        _finish(axes, of)
        return png(figure)


def map_histogram(accuracy: Scores, null_maps: Scores, *, width: float = 1.0) -> bytes:
    """Draw how accuracy is spread over the centres, for the true labels and for permuted ones."""
    null = null_maps[: max(1, 300_000 // accuracy.size)].ravel()
    null = null[np.isfinite(null)]
    edges = bin_edges(np.concatenate([accuracy, null]))
    with canvas(PAGE_WIDTH_IN * width, 2.8) as figure:
        axes = figure.add_subplot()
        if null.size:
            share = np.histogram(null, edges)[0] / null.size
            axes.stairs(share, edges, fill=True, color=GREY, label="Permuted labels")
        share = np.histogram(accuracy, edges)[0] / accuracy.size
        axes.stairs(share, edges, color=ACCENT, linewidth=1.6, label="True labels")
        axes.set_ylabel("Share of centres")
        axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        _finish(axes, "Balanced accuracy")
        return png(figure)


def _finish(axes: Axes, label: str) -> None:
    low, high = axes.get_xlim()
    middle, half = (low + high) / 2, max((high - low) / 2, 0.05)
    axes.set(xlim=(max(middle - half, -0.03), min(middle + half, 1.03)), xlabel=label)
    axes.xaxis.set_major_locator(MaxNLocator(8, steps=[1, 2, 5, 10]))
    axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=2, borderaxespad=0.2)
    axes.figure.set_layout_engine("constrained")  # type: ignore[union-attr]
