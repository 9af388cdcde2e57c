"""Accuracy over time, over training and test times, and over the number of units."""

from math import ceil

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import NullFormatter, PercentFormatter, ScalarFormatter

from voxlight.report.canvas import GREY, INK, SOFT, png
from voxlight.report.page import Figure, Section, Table
from voxlight.report.units.drawing import MOST_PANELS, colours, legend, panels, percent_axis
from voxlight.report.units.listing import ACCURACY, listed, names, whole
from voxlight.report.wording import ALPHA, label

_BAND = "Grey: the middle 95% of the null at each point, uncorrected."


def _draw_curves(axes: Axes, table: pd.DataFrame, x: str) -> None:
    regions = [*table.groupby("region", sort=False)][:MOST_PANELS]
    for (name, own), colour in zip(regions, colours(len(regions)), strict=True):
        found = own[own["p_fwe"] < ALPHA]
        axes.fill_between(own[x], own["null_low"], own["null_high"], color=GREY, alpha=0.8 / len(regions), linewidth=0)
        title = f" {label(name, 20)}" if len(regions) > 1 else "Accuracy"
        axes.plot(own[x], own["accuracy"], color=colour, label=title)
        axes.plot(found[x], found["accuracy"], "o", color=colour, markersize=4)
    axes.axhline(table["chance"].mean(), color=SOFT, linestyle="--", linewidth=1, label="Chance")
    if table["null_low"].notna().any():
        axes.fill_between([], [], color=GREY, alpha=0.8, linewidth=0, label="Null, 95%")
    if (table["p_fwe"] < ALPHA).any():
        axes.plot([], [], "o", color=INK if len(regions) > 1 else colour, markersize=4, label=f"FWE < {ALPHA}")
    axes.set_ylabel("Balanced accuracy")
    percent_axis(axes)


def time_section(table: pd.DataFrame, periods: pd.DataFrame, correction: str) -> Section:
    """Show the time course of accuracy, and when it is significant."""
    with panels(1, 1, 2.9) as (figure, grid):
        _draw_curves(grid[0, 0], table, "time_s")
        if table["time_s"].min() < 0 < table["time_s"].max():
            grid[0, 0].axvline(0, color=SOFT, linewidth=0.6)
        grid[0, 0].set_xlabel("Time from onset (s)")
        legend(figure)
        blocks: list[Figure | Table] = [Figure(png(figure), _BAND)]
    if len(periods):
        seconds = {"first_s": ("First bin (s)", "{:g}".format), "last_s": ("Last bin (s)", "{:g}".format)}
        blocks.append(listed(periods, names("region") | seconds, "The stretches of significant bins."))
    claim = "each marked bin" if correction == "max" else "each marked stretch, somewhere; its edges are not tested"
    text = f"Each bin is decoded apart, and drawn at its centre. The correction over time shows information in {claim}."
    return Section("Time course", text, blocks)


def generalization_section(table: pd.DataFrame) -> Section:
    """Show each region's train-time × test-time matrix."""
    regions = [*table.groupby("region", sort=False)][:MOST_PANELS]
    n_columns, chance = min(len(regions), 3), table["chance"].mean()
    reach, width = max((table["accuracy"] - chance).abs().max(), 0.01), min(0.3 + 0.3 * n_columns, 1)
    with panels(ceil(len(regions) / n_columns), n_columns, (9 * width - 1.3) / n_columns - 0.6, width=width) as (
        figure,
        grid,
    ):
        for axes, (name, own) in zip(grid.flat, regions, strict=False):
            matrix, found = own.pivot(index="train_s", columns="test_s", values="accuracy"), own[own["p_fwe"] < ALPHA]
            dots = {"markersize": min(90 / len(matrix) / n_columns**0.5, 4), "markeredgewidth": 0.3}
            mesh = axes.pcolormesh(
                matrix.columns, matrix.index, matrix, cmap="RdBu_r", vmin=chance - reach, vmax=chance + reach
            )
            axes.plot(found["test_s"], found["train_s"], "o", color=INK, markerfacecolor="white", **dots)
            axes.set(
                xlabel="Test time (s)", ylabel="Training time (s)", title=label(name, 20) * (len(regions) > 1), aspect=1
            )
        for axes in grid.flat[len(regions) :]:
            axes.set_visible(False)
        bar = figure.colorbar(
            mesh, ax=grid, format=PercentFormatter(1, decimals=0), shrink=0.8, label="Balanced accuracy"
        )
        bar.ax.set_ylim(max(chance - reach, 0), min(chance + reach, 1))
        drawn = Figure(png(figure), f"White is chance. Dots: FWE < {ALPHA}, over the whole matrix.", width)
    text = "A square of high accuracy means one lasting code. A narrow diagonal means a code that keeps changing."
    return Section("Training time × test time", text, [drawn])


def size_section(table: pd.DataFrame) -> Section:
    """Show accuracy against the number of units."""
    with panels(1, 1, 2.9) as (figure, grid):
        axes, sizes = grid[0, 0], np.unique(table["n_units"])
        _draw_curves(axes, table, "n_units")
        if sizes[-1] > 10 * sizes[0]:
            axes.set_xscale("log", base=2)
            axes.xaxis.set(major_formatter=ScalarFormatter(), minor_formatter=NullFormatter())
        if len(sizes) <= 12 and (np.diff(sizes) > 0.12 * sizes[:-1]).all():
            axes.set_xticks(sizes)
        axes.set_xlabel("Units")
        legend(figure)
        drawn = Figure(png(figure), _BAND)
    text = "The mean over draws, each of which took its own units. Compare regions at the same number of units."
    return Section(
        "Accuracy and the number of units",
        text,
        [drawn, listed(table, names("region") | {"n_units": ("Units", whole)} | dict(ACCURACY))],
    )
