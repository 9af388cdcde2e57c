"""Comparisons: of two results' probabilities, and of a measure between regions and factors."""

from math import ceil

import numpy as np
import pandas as pd
from matplotlib.ticker import MaxNLocator, PercentFormatter

from voxlight.report.canvas import ACCENT, INK, SOFT, png
from voxlight.report.page import Figure, Section
from voxlight.report.units.drawing import MOST_PANELS, colours, legend, name_ticks, panels, percent_axis
from voxlight.report.units.listing import Spelling, listed, names, two
from voxlight.report.wording import label, p_text

_MOST_DOTS = 300
_SIGNIFICANT = "{:.3g}".format


def tiny_p(p: float) -> str:
    """Write a p that may have rounded to 0."""
    return p_text(p) if p > 1e-16 else "< 1e-16"


T_TESTS: Spelling = {
    "difference": ("Difference", _SIGNIFICANT),
    "t": ("t", two),
    "F": ("F", two),
    "df": ("df", _SIGNIFICANT),
    "df_residual": ("Residual df", "{:.4g}".format),
    "p_value": ("p", tiny_p),
    "p_fwe": ("p, FWE", tiny_p),
}


def agreement_section(table: pd.DataFrame, cells: pd.DataFrame) -> Section:
    """Show one result's probabilities against the other's."""
    parts = [*cells.groupby(["factor", "region"], sort=False)][:MOST_PANELS]
    n_columns, rhos = min(len(parts), 3), table[table["diagonal"]]["rho"]
    width = min(0.25 + 0.3 * n_columns, 1)
    with panels(ceil(len(parts) / n_columns), n_columns, 2.5, width=width) as (figure, grid):
        for axes, ((factor, region), own), rho in zip(grid.flat, parts, rhos, strict=False):
            right = own["true"] == own["predicted"]
            for flags, colour, name in (~right, SOFT, "Another class"), (right, ACCENT, "The true class"):
                axes.plot(own["first"][flags], own["second"][flags], ".", color=colour, markersize=4, label=name)
            place = label(factor, 15) + f", {label(region, 13)}" * (region != "all")
            axes.set(title=f"{place}: ρ = {rho:z.2f}", xlabel="First result", ylabel="Second result")
            axes.xaxis.set(
                major_locator=MaxNLocator(4, steps=[1, 2, 5, 10]), major_formatter=PercentFormatter(1, decimals=0)
            )
            percent_axis(axes)
        for axes in grid.flat[len(parts) :]:
            axes.set_visible(False)
        legend(figure)
        drawn = Figure(
            png(figure), "A dot is the mean probability of one class, for one true class and held-out level.", width
        )
    columns = names("factor", "region") | {
        "diagonal": ("Diagonals", lambda kept: "with" if kept else "without"),
        "rho": ("ρ", two),
    }
    columns |= {
        "p_pairs": ("p, pairs", p_text),
        "p_value": ("p", p_text),
        "p_fwe": ("p, FWE", p_text),
        "p_renamed": ("p, renamed", p_text),
    }
    caption = (
        "“p, pairs” is against pairs of surrogates. “p” also holds if only one result has information. “p, renamed” "
        "asks whether the classes match better than under any other naming."
    )
    text = "Any two good decoders agree on the diagonal. Without it, agreement means that they make the same errors."
    return Section("Agreement of the probabilities", text, [drawn, listed(table, columns, caption)])


def means_section(observations: pd.DataFrame, measure: str, noun: str) -> Section:
    """Show the observations and their means."""
    regions, factors = observations["region"].unique().tolist(), [*observations.groupby("factor", sort=False)]
    width = 0.7 / len(factors)
    with panels(1, 1, 2.7, width=0.7) as (figure, grid):
        axes = grid[0, 0]
        for number, ((name, own), colour) in enumerate(zip(factors, colours(len(factors)), strict=True)):
            shift, cells = (number - (len(factors) - 1) / 2) * width, own.groupby("region", sort=False)["value"]
            places = np.array([regions.index(region) for region, _ in cells]) + shift
            axes.bar(
                places,
                cells.mean(),
                0.92 * width,
                color=colour,
                alpha=0.6,
                label=f" {label(name, 31)}" if len(factors) > 1 else "_",
            )
            for place, (_, values) in zip(places, cells, strict=True):
                dots = values.iloc[:: len(values) // _MOST_DOTS + 1]
                axes.plot(place + np.linspace(-0.3, 0.3, len(dots)) * width, dots, ".", color=colour, markersize=2.5)
            axes.vlines(
                places, cells.mean() - cells.sem(), cells.mean() + cells.sem(), color=INK, linewidth=2, zorder=3
            )
        name_ticks(axes.xaxis, regions, 60)
        axes.set(ylabel=label(measure, 31))
        axes.set_xlim(-0.6 - (len(regions) == 1), len(regions) - 0.4 + (len(regions) == 1))
        legend(figure)
        drawn = Figure(png(figure), f"Dots are {noun}. Lines: one standard error of their mean, each way.", 0.7)
    return Section(measure, "By region and factor.", [drawn])


def tests_section(anova: pd.DataFrame, tukey: pd.DataFrame, paired: pd.DataFrame) -> Section:
    """List the tests."""
    how = {"paired": ("Test", lambda flag: "paired" if flag else "unpaired")}
    tables = (
        (anova, names("effect", "within"), "Analysis of variance."),
        (
            tukey,
            names("factor", "first", "second"),
            "Tukey's test of each pair of regions, corrected over those of one factor.",
        ),
        (paired, names("region", "first", "second") | how, "t tests between factors."),
    )
    blocks = [listed(table, columns | dict(T_TESTS), caption) for table, columns, caption in tables if len(table)]
    return Section("Tests", "Differences are the first less the second.", blocks)
