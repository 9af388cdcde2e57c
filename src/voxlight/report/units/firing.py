"""Rasters, PSTHs, and ranked responses over a long presentation."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes

from voxlight.report.canvas import GREY, SOFT, png
from voxlight.report.page import Figure, Section
from voxlight.report.units.comparisons import T_TESTS
from voxlight.report.units.drawing import colours, legend, panels
from voxlight.report.units.listing import listed, names
from voxlight.report.wording import label

_ABREAST, _MOST_SPIKES = 3, 100_000
_AXES = {"xlabel": "Time from onset (s)", "ylabel": "Spikes a second"}


def _draw_rates(axes: Axes, table: pd.DataFrame, by: str, palette: Mapping[Any, Any], prefix: str = " ") -> None:
    for name, colour in palette.items():
        own = table[table[by] == name]
        axes.fill_between(
            own["time_s"], own["rate"] - own["sem"], own["rate"] + own["sem"], color=colour, alpha=0.15, linewidth=0
        )
        axes.plot(own["time_s"], own["rate"], color=colour, linewidth=1.2, label=prefix + label(name, 20))
    axes.set(**_AXES)
    axes.set_ylim(bottom=0)
    if table["time_s"].min() < 0 < table["time_s"].max():
        axes.axvline(0, color=SOFT, linewidth=0.6)


def _palette(settings: Mapping[str, Any]) -> dict[str, Any]:
    return dict(zip(settings["classes"], colours(len(settings["classes"])), strict=True))


def rasters_section(table: pd.DataFrame, raster: pd.DataFrame, settings: Mapping[str, Any]) -> Section:
    """Show some units' spikes above their mean rates."""
    palette, figures = _palette(settings), []
    for start in range(0, len(settings["shown"]), _ABREAST):
        units = settings["shown"][start : start + _ABREAST]
        width = min(0.4 + 0.3 * len(units), 1)
        with panels(2, len(units), 2.1, width=width, sharex=True, height_ratios=[3, 2]) as (figure, grid):
            for (top, bottom), unit in zip(grid.T, units, strict=True):
                own, rates = raster[raster["unit"] == unit].head(_MOST_SPIKES), table[table["unit"] == unit]
                n_lines = rates.groupby("class")["n_trials"].first().sum()
                for name, spikes in own.groupby("class"):
                    top.plot(
                        spikes["time_s"],
                        spikes["line"] + 1,
                        "|",
                        color=palette[str(name)],
                        markersize=max(130 / n_lines, 1.4),
                        markeredgewidth=0.6,
                    )
                top.set(title=label(unit, 31), ylabel="Trial", ylim=(n_lines + 0.5, 0.5), xlim=settings["window_s"])
                _draw_rates(bottom, rates, "class", palette)
            legend(figure)
            figures.append(
                Figure(png(figure), "Trials are sorted by class. Bands: one standard error over trials.", width)
            )
    return Section("Single units", "Each mark is a spike, and each line of marks a trial.", figures)


def population_section(table: pd.DataFrame, settings: Mapping[str, Any]) -> Section:
    """Show the mean over all units."""
    means = table.groupby(["class", "time_s"])["rate"].agg(rate="mean", sem="sem").reset_index()
    with panels(1, 1, 2.5) as (figure, grid):
        _draw_rates(grid[0, 0], means, "class", _palette(settings))
        legend(figure)
        drawn = Figure(png(figure), "Bands: one standard error over units.")
    return Section("All units", "Classes can differ in their patterns and have the same mean.", [drawn])


def adaptation_section(course: pd.DataFrame, tests: pd.DataFrame, settings: Mapping[str, Any]) -> Section:
    """Show the responses to the classes in their early order."""
    ranks = course["rank"].unique()
    with panels(1, 1, 2.7) as (figure, grid):
        for window in settings["early_s"], settings["late_s"]:
            grid[0, 0].axvspan(*window, color=GREY, alpha=0.35, linewidth=0)
        _draw_rates(
            grid[0, 0],
            course,
            "rank",
            dict(zip(ranks, colormaps["plasma"](np.linspace(0, 0.85, len(ranks))), strict=True)),
            "Rank ",
        )
        legend(figure)
        drawn = Figure(png(figure), "Grey: the early and late windows. Bands: one standard error over units.")
    shown = tests.assign(**{side: tests[side].str.replace("_", ", ") for side in ("first", "second")})
    caption = f"Paired t tests over {settings['observations']}, in spikes a second."
    text = "Each unit's classes are ranked by its early response. If the top line stays on top, tuning lasts."
    return Section("Responses by rank", text, [drawn, listed(shown, names("first", "second") | dict(T_TESTS), caption)])
