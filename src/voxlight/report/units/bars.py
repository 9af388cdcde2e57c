"""Bars with the intervals of their nulls."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from voxlight.report.canvas import INK, SOFT, png
from voxlight.report.page import Figure, Section
from voxlight.report.units.drawing import colours, legend, name_ticks, panels, percent_axis
from voxlight.report.units.listing import ACCURACY, listed, names, two
from voxlight.report.wording import ALPHA, label, percent

MOST_BARS = 24
STAR = f"Lines: the middle 95% of the null. Stars: FWE < {ALPHA}."


def draw_bars(axes: Axes, table: pd.DataFrame, value: str, series: str | None = None) -> None:
    """Draw a bar for each region, and for each value of ``series``, with its null interval and a star."""
    regions = table["region"].unique().tolist()[:MOST_BARS]
    groups: Any = [*table.groupby(series, sort=False)] if series else [("", table)]
    width = 0.7 / len(groups)
    for number, ((name, own), colour) in enumerate(zip(groups, colours(len(groups)), strict=True)):
        own = own[own["region"].isin(regions)]
        places = own["region"].map(regions.index).to_numpy(float) + (number - (len(groups) - 1) / 2) * width
        axes.bar(
            places, own[value], 0.92 * width, color=colour, alpha=0.75, label=f" {label(name, 20)}" if name else "_"
        )
        axes.vlines(places, own["null_low"], own["null_high"], color=INK, linewidth=2)
        found = (own["p_fwe"] < ALPHA).to_numpy()
        for place, top in zip(places[found], np.fmax(own[value], own["null_high"])[found], strict=True):
            axes.text(place, top, "*", ha="center", va="baseline", fontsize=13)
    name_ticks(axes.xaxis, [""] if regions == ["all"] else regions, 40)
    axes.set_xlim(-0.6 - (len(regions) == 1), len(regions) - 0.4 + (len(regions) == 1))
    axes.margins(y=0.1)


def accuracy_section(table: pd.DataFrame, across: bool, title: str = "Accuracy") -> Section:
    """Show a panel for each factor, with bars for each region and ``source``."""
    factors = [*table.groupby("factor", sort=False)][:4]
    with panels(1, len(factors), 2.7, sharey=True) as (figure, grid):
        for axes, (name, own) in zip(grid.flat, factors, strict=True):
            draw_bars(axes, own, "accuracy", "source")
            axes.axhline(own["chance"].mean(), color=SOFT, linestyle="--", linewidth=1, label="Chance")
            axes.set_title(label(name, 40))
        grid[0, 0].set_ylabel("Balanced accuracy")
        percent_axis(grid[0, 0])
        legend(figure)
        drawn = Figure(png(figure), STAR)
    text = "Each factor was decoded in held-out trials"
    text += ", at each level of the other after training on the remaining levels." if across else "."
    columns = names("factor", "region", *["source"] * bool(table["source"].any()))
    return Section(
        title,
        text,
        [drawn, listed(table, columns | dict(ACCURACY) | {"power": ("Experiments that found it", percent)})],
    )


def codes_section(codes: pd.DataFrame) -> Section:
    """Show what was simulated."""
    columns = {name: (name.capitalize(), two) for name in ("clustering", "sparseness", "strength", "width", "mirror")}
    text = (
        "Clustering is the share of a neuron's drive that comes from a smooth map, sparseness the share of neurons "
        "that a level does not drive, and strength the share of the response that depends on the factor."
    )
    table = listed(codes, names("region", "factor", "levels") | columns | {"column_mm": ("Columns (mm)", two)})
    return Section("The simulated codes", text, [table])
