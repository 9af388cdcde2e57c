"""The sections of a report on bilinear logistic regression."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from voxlight.data.surface import Space
from voxlight.data.tables import as_text
from voxlight.report.canvas import ACCENT, GREY, INK, PAGE_WIDTH_IN, SOFT, canvas, png
from voxlight.report.map_sections import draw_map
from voxlight.report.page import Figure, Section
from voxlight.report.slices import DIVERGING, Overlay
from voxlight.report.wording import ALPHA, p_text, quoted

Values = NDArray[np.floating]
_MOST_FILTERS, _MOST_DOTS = 3, 40


def time_section(course: pd.DataFrame, finding: str) -> Section:
    """Show the temporal filter beside the temporal pattern."""
    text = (
        "The filter is what the decoder uses. It can be negative where the response is not, to cancel noise and the "
        f"responses to earlier events, so a dip is tested on the pattern. {finding}"
    )
    return Section("Time", text, [time_figure(course)])


def time_figure(course: pd.DataFrame, lead: str = "") -> Figure:
    """Draw the temporal filter and pattern, with their bands and significant lags."""
    titles = {
        "filter": ("Temporal filter", "Weight at the strongest feature"),
        "pattern": ("Activation pattern", "Class difference (data units)"),
    }
    with canvas(PAGE_WIDTH_IN, 2.9) as figure:
        for axes, (name, (title, axis)) in zip(figure.subplots(1, 2), titles.items(), strict=True):
            lags, values, reach = course["lag_s"], course[name], 1.96 * course[f"{name}_se"]
            found = course[f"{name}_p_fwe"] < ALPHA
            axes.axhline(0, color=SOFT, linewidth=0.8)
            axes.fill_between(lags, values - reach, values + reach, color=GREY, alpha=0.6, linewidth=0)
            few = len(lags) <= _MOST_DOTS
            axes.plot(
                lags, values, "o-" if few else "-", color=INK, markerfacecolor="white", markersize=4.5, linewidth=1.3
            )
            axes.plot(lags[found], values[found], "o", color=ACCENT, markersize=6 if few else 3)
            axes.set(title=title, xlabel="Time after onset (s)", ylabel=axis)
        figure.set_layout_engine("constrained")
        caption = (
            f"{lead}Bands are 1.96 jackknife standard errors. Red lags have a corrected, two-sided p below {ALPHA}."
        )
        return Figure(png(figure), caption)


def roc_section(predictions: pd.DataFrame, positive: str, tests: Mapping[str, tuple[float, float]]) -> Section:
    """Show the ROC curve of the held-out scores, and that of the spatial-only model if there is one."""
    lines = {"score": ("Bilinear", ACCENT), "spatial_score": ("Spatial only", SOFT)}
    is_positive = predictions["true"].map(as_text) == positive
    with canvas(0.49 * PAGE_WIDTH_IN, 3.9) as figure:
        axes = figure.add_subplot(
            aspect=1, xlim=(-0.01, 1), ylim=(0, 1.01), xlabel="False positives", ylabel="True positives"
        )
        axes.plot([0, 1], [0, 1], color=GREY, linestyle="--", linewidth=1)
        for column in (column for column in lines if column in predictions):
            (name, color), (auc, p) = lines[column], tests[column]
            test = "" if np.isnan(p) else f", p = {p_text(p)}"
            axes.plot(*_roc_curve(is_positive, predictions[column]), color=color, label=f"{name}: {auc:.3f}{test}")
        axes.legend(loc="lower right", title="AUC")
        figure.set_layout_engine("constrained")
        drawn = Figure(png(figure), f"Held-out trials of all folds. Positive is {quoted(positive)}.", 0.49)
    text = (
        "The spatial-only model has the same prior and folds, and one canonical-HRF estimate for each trial and voxel."
    )
    rest = f" {text} The difference between the two is not tested." * ("spatial_score" in predictions)
    return Section("ROC curve", f"How the trials' scores separate the classes.{rest}", [drawn])


def _roc_curve(is_positive: pd.Series, scores: pd.Series) -> Values:
    """Give the shares of false and true positives. Importing scikit-learn for this would take a second.

    >>> _roc_curve(pd.Series([True, False, True]), pd.Series([3, 1, 1])).tolist()
    [[0.0, 0.0, 1.0], [0.0, 0.5, 1.0]]
    """
    counts = pd.DataFrame({False: ~is_positive, True: is_positive}).groupby(-scores).sum().to_numpy()
    return np.vstack([[0, 0], counts.cumsum(axis=0) / counts.sum(axis=0)]).T


def matrix_section(
    weights: Values, p_fwe: Values, activation: Values, lags_s: Values, classes: Sequence[str]
) -> Section:
    """Show W and the activation pattern as features × lags."""
    with canvas(PAGE_WIDTH_IN, 3.6) as figure:
        figure.set_layout_engine("constrained")
        panels = figure.subplots(1, 2, sharey=True)
        for axes, values, title in zip(panels, (weights, activation), ("Filter W", "Activation pattern"), strict=True):
            limit, edges = np.abs(values).max(), _edges(lags_s)
            mesh = axes.pcolormesh(
                edges, np.arange(len(values) + 1) - 0.5, values, cmap=DIVERGING, vmin=-limit, vmax=limit
            )
            figure.colorbar(mesh, ax=axes).outline.set_visible(False)
            axes.set(title=title, xlabel="Time after onset (s)")
        features, lags = np.nonzero(p_fwe < ALPHA)
        panels[0].plot(
            lags_s[lags], features, "o", color="white", markeredgecolor=INK, markersize=3, markeredgewidth=0.7
        )
        panels[0].set_ylabel("Feature, in the order of entries.tsv")
        panels[0].yaxis.set_major_locator(MaxNLocator(integer=True))
        tested = f"Dots mark the {len(lags):,} weights with FWE < {ALPHA}." if np.isfinite(p_fwe).any() else ""
        drawn = Figure(png(figure), f"{_colors(classes)} {tested}")
    text = "The model of all trials. The prior keeps only some informative features, and the pattern shows the rest."
    return Section("Space and time", text, [drawn])


def region_section(
    space: Space, mean_image: Values, filters: Values, pattern: Values, classes: Sequence[str]
) -> Section:
    """Show the spatial filters and the pattern at its peak, in their region on the mean image."""
    region, figures = np.isfinite(pattern), []
    maps: list[tuple[Any, str, str]] = [
        (
            own,
            "Weight",
            f"Spatial filter{f' {number}' * (len(filters) > 1)}. Voxels with no weight show the mean image.",
        )
        for number, own in enumerate(filters[:_MOST_FILTERS], 1)
        if own[region].any()
    ]
    for values, axis, caption in (
        *maps,
        (pattern, "Activation (data units per unit of score)", "The pattern at its strongest lag."),
    ):
        limit = float(np.nanmax(np.abs(values)))
        overlay = Overlay(
            np.where(values == 0, np.nan, values), axis, (-limit, limit), DIVERGING, (), region, mean_image
        )
        figures += draw_map(space, overlay, caption, np.nanargmax(np.abs(pattern), keepdims=True), 6, region)
    return Section("Space", f"The region is outlined. {_colors(classes)}", figures)


def _colors(classes: Sequence[str]) -> str:
    return f"Red favours {quoted(classes[1])}, and blue {quoted(classes[0])}."


def _edges(lags_s: Values) -> Values:
    halves = np.diff(lags_s) / 2 if len(lags_s) > 1 else np.full(1, 0.5)
    return np.concatenate([lags_s[:1] - halves[0], lags_s + np.append(halves, halves[-1])[: len(lags_s)]])
