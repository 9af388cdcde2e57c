"""Predicted against true values."""

import numpy as np
import pandas as pd

from voxlight.report.canvas import ACCENT, GREY, png
from voxlight.report.page import Figure, Section
from voxlight.report.units.drawing import label, panels


def predictions_section(
    table: pd.DataFrame, target: str, period: float | None, error: float, is_picked: bool
) -> Section:
    """Draw the held-out predictions. For a target on a line, also draw them less each run's means."""
    values = table[["true", "predicted"]]
    views = {"As predicted": values}
    if not period:
        views["Less each run's means"] = values - values.groupby([table["fold"], table["run"]]).transform("mean")
    with panels(1, len(views), 3.4, width=len(views) / 2) as (figure, grid):
        for axes, (title, own) in zip(grid.flat, views.items(), strict=True):
            axes.axline((own["true"].mean(),) * 2, slope=1, color=GREY, linestyle="--", linewidth=1)
            axes.plot(
                own["true"],
                own["predicted"],
                "o",
                color=ACCENT,
                markersize=3.5,
                alpha=min(12 / len(own) ** 0.5, 0.7),
                mew=0,
            )
            axes.set(title=title * (len(views) > 1), xlabel=f"True {label(target)}", ylabel="Predicted")
            if period:
                ticks, limits = np.linspace(0, period, 5), (-0.03 * period, 1.03 * period)
                axes.set(xticks=ticks, yticks=ticks, xlim=limits, ylim=limits, aspect=1)
        guess = f", where guessing gives {period / 4:.3g}. Both axes wrap around" if period else ""
        drawn = Figure(png(figure), f"The mean absolute error is {error:.3g}{guess}.", len(views) / 2)
    text = "In the place with the best score, so they are optimistic. " * is_picked
    return Section(
        "Predictions", text + "Ridge regression shrinks predictions towards the mean." * (not period), [drawn]
    )
