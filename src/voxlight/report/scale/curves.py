"""Figures of curves, thresholds, accuracies and time courses."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.ticker import FuncFormatter, NullLocator, PercentFormatter

from voxlight.report.canvas import GREY, INK, PAGE_WIDTH_IN, png
from voxlight.report.page import Figure
from voxlight.report.scale.panels import COLORS, beyond, panels, plots, width_of
from voxlight.report.wording import label
from voxlight.stats.curves import FITTED, logistic_curve

_MAX_GROUPS = 12
_PLAIN = FuncFormatter(lambda value, _: f"{value:g}")


def curve_colors(names: Any, controls: Any) -> dict[str, str]:
    """Colour the variables, and make their controls grey."""
    own = [name for name in names if name not in controls]
    greys = {name: ("#66707f", "#9aa3b0", "#c6ccd6")[place % 3] for place, name in enumerate(sorted(controls, key=len))}
    return {name: greys.get(name) or COLORS[own.index(name) % len(COLORS)] for name in names}


def draw_curves(
    curves: pd.DataFrame,
    unaltered: pd.DataFrame,
    fits: pd.DataFrame | None,
    colors: Mapping[str, str],
    axis: str,
    logarithmic: bool,
    caption: str,
) -> Figure:
    """Draw τ against the level, with a plot for each question and region. A curve without a fit is joined up."""
    questions, regions = curves["question"].unique(), curves["region"].unique()
    found = {} if fits is None else {(f["question"], f["region"], f["curve"]): f for f in fits.to_dict("records")}
    with panels(questions, regions, 1.3, axis, "Klecka's τ", colors=colors, sharex=True, sharey=True) as (figure, grid):
        for question, region, tau in unaltered[["question", "region", "tau"]].to_numpy():
            if axes := grid.get((question, region)):
                axes.axhline(tau, color=INK, linewidth=0.6, linestyle=":")
                axes.axhline(0, color=GREY, linewidth=0.6)
        for key, own in curves.groupby(["question", "region", "curve"], sort=False):
            if axes := grid.get(key[:2]):
                _draw_curve(axes, own, found.get(key), colors[key[2]], logarithmic, len(colors) > 3)
        if logarithmic:
            _log_axis(next(iter(grid.values())), "x")
        return Figure(png(figure), caption + beyond(questions, regions), width_of(figure))


def _draw_curve(axes: Any, own: pd.DataFrame, fit: Any, color: str, logarithmic: bool, crowded: bool) -> None:
    level, fitted = own["level"].to_numpy(), fit is not None and fit["outcome"] == FITTED
    if crowded:  # many bands would hide each other
        axes.vlines(level, own["tau_low"], own["tau_high"], color=color, alpha=0.35, linewidth=0.7)
    else:
        axes.fill_between(level, own["tau_low"], own["tau_high"], color=color, alpha=0.12, linewidth=0)
    line = "" if fitted else "-" if fit is None else "--"
    axes.plot(level, own["tau"], f"o{line}", color=color, markersize=2.5, linewidth=1.2 if fit is None else 0.7)
    if fitted:
        scale = np.log2 if logarithmic else np.asarray
        x = (np.geomspace if logarithmic else np.linspace)(level[0], level[-1], 120)
        y = logistic_curve(scale(x), fit["tau_max"], float(scale(fit["threshold"])), fit["slope"])
        axes.plot(x, y, color=color, linewidth=1.2)


def _log_axis(axes: Any, name: str) -> None:
    getattr(axes, f"set_{name}scale")("log", base=2)
    axis = getattr(axes, f"{name}axis")
    axis.set_major_formatter(_PLAIN)
    axis.set_minor_locator(NullLocator())


def draw_bars(table: pd.DataFrame, keys: tuple[str, str], value: str, axis: str, caption: str, **style: Any) -> Figure:
    """Draw a bar for each row, grouped by the first key and coloured by the second, with its interval if it has one.

    ``style`` may hold ``colors``, ``percent``, ``logarithmic``, ``chance``, and ``split``, a column with a plot for
    each of its values.
    """
    groups, series = table[keys[0]].unique()[:_MAX_GROUPS].tolist(), table[keys[1]].unique().tolist()
    colors = style.get("colors") or curve_colors(series, ())
    style["most"] = table.groupby([keys[0], style.get("split", keys[0])]).size().max()
    parts = [*table.groupby(style["split"], sort=False)][:6] if "split" in style else [("", table)]
    shape = (-(-len(parts) // 2), min(len(parts), 2))
    width = np.clip(2 + 0.45 * len(groups) * len(series), 5.6 if len(parts) == 1 else PAGE_WIDTH_IN, PAGE_WIDTH_IN)
    height = 1.2 if shape[0] > 1 else 1.9
    with plots(shape, width, height, "", axis, colors=colors, gaps_in=(0.18, 0.55), sharey=True) as (figure, grid):
        for axes, (title, part) in zip(grid, parts, strict=False):
            for place, (_, own) in enumerate(part.groupby(keys[0], sort=False)):
                if place < len(groups):
                    _draw_group(axes, groups.index(own[keys[0]].iloc[0]), own, value, own[keys[1]].map(colors), style)
            axes.set_xticks(range(len(groups)), [label(name, 14) for name in groups])
            axes.set_xlim(-0.55, len(groups) - 0.45)
            axes.set_title(label(title, 50), size=8.5, pad=3)
        for axes in grid[len(parts) :]:
            axes.set_axis_off()
        if style.get("logarithmic"):
            _log_axis(grid[0], "y")
            grid[0].set_ylim(bottom=1)
        if style.get("percent"):
            grid[0].yaxis.set_major_formatter(PercentFormatter(1, 0))
        return Figure(png(figure), caption, width_of(figure))


def _draw_group(axes: Any, middle: int, own: pd.DataFrame, value: str, colors: Any, style: Mapping[str, Any]) -> None:
    step = 0.8 / max(style["most"], 2)
    x = middle + step * (np.arange(len(own)) - (len(own) - 1) / 2)
    axes.bar(x, own[value], 0.9 * step, color=list(colors))
    if f"{value}_low" in own:
        axes.vlines(x, own[f"{value}_low"], own[f"{value}_high"], color=INK, linewidth=0.8)
    if "chance" in style:
        axes.hlines(own[style["chance"]], x - step / 2, x + step / 2, color=INK, linewidth=0.8, linestyle=":")
    missing = x[own[value].isna().to_numpy()]
    axes.scatter(
        missing, [0.04] * len(missing), 14, colors[own[value].isna()], marker="x", transform=axes.get_xaxis_transform()
    )


def draw_responses(responses: pd.DataFrame, caption: str) -> Figure:
    """Draw each region's time course, with its standard error."""
    colors = curve_colors(responses["region"].unique()[: len(COLORS)], ())
    with plots((1, 1), 5.6, 1.9, "Time from onset (s)", "Response", colors=colors) as (figure, (axes,)):
        axes.axhline(0, color=GREY, linewidth=0.6)
        for region, color in colors.items():
            lag, mean, error = (
                responses.loc[responses["region"] == region, ["lag_s", "estimate", "standard_error"]].to_numpy().T
            )
            axes.fill_between(lag, mean - error, mean + error, color=color, alpha=0.2, linewidth=0)
            axes.plot(lag, mean, "o-", color=color, markersize=2.5, linewidth=1.2)
        return Figure(png(figure), caption, width_of(figure))
