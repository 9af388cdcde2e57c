"""The figures of dissimilarities: matrices, their scaling, and models against the noise ceiling."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from voxlight.data.rdms import RDMs
from voxlight.report.canvas import ACCENT, GREY, INK, SOFT, png
from voxlight.report.page import Figure, Section, Table
from voxlight.report.units.drawing import MOST_PANELS, colours, label, name_ticks, panels
from voxlight.report.wording import ALPHA, capital, p_text, percent, quoted
from voxlight.stats.similarity import as_squares, scale_classically

Values = NDArray[np.floating]
_MOST_LABELLED, _MOST_ROWS = 30, 60
_DISTANCES = {"crossnobis": "Cross-validated distance", "correlation": "1 − r", "euclidean": "Squared distance"}


def geometry_section(rdms: RDMs, number: int, models: RDMs | None, is_map: bool, lead: str = "") -> Section:
    """Show one matrix beside its scaling, and the models."""
    square, conditions = as_squares(rdms.values[number]), rdms.conditions
    points, share = scale_classically(rdms.values[number]) if len(conditions) > 2 else (None, 1.0)
    with panels(1, 2, 3.5) as (figure, grid):
        _draw_matrix(grid[0, 0], square, conditions, _DISTANCES.get(rdms.distance or "", "Dissimilarity"))
        grid[0, 1].set_axis_off()
        if points is not None:
            _draw_points(grid[0, 1], points, conditions)
        caption = f"Right: classical multidimensional scaling, whose plane shows {percent(share)} of the spread."
        figures = [Figure(png(figure), caption * (points is not None))]
    if models is not None:
        count = min(len(models), MOST_PANELS)
        n_columns = min(count, 3)
        with panels(-(-count // n_columns), n_columns, 2.3, width=n_columns / 3) as (figure, grid):
            for axes, name, values in zip(grid.flat, models.names, models.values, strict=False):
                _draw_matrix(axes, as_squares(values), conditions, "")
                axes.set_title(label(name), size=9)
            for axes in grid.flat[count:]:
                axes.set_visible(False)
            figures.append(Figure(png(figure), "The models, in the same order.", n_columns / 3))
    where = "At the best centre" if is_map else f"In {quoted(rdms.names[number])}"
    picked = f"{where}. It was picked for its score, so it looks more like the model than it is."
    text = lead or (picked if models else f"{where}.") * (is_map or len(rdms) > 1)
    negative = " A cross-validated distance is 0 on average for alike patterns, so it can be negative."
    return Section("Dissimilarities", (text + negative * (rdms.distance == "crossnobis")).strip(), figures)


def halves_section(correlations: Values, classes: Sequence[str], identification: float, is_picked: bool) -> Section:
    """Show the correlations between the halves."""
    with panels(1, 1, 3.2, width=0.55) as (figure, grid):
        limit = np.abs(correlations).max()
        _draw_matrix(grid[0, 0], correlations, classes, "r", cmap="RdBu_r", vmin=-limit, vmax=limit)
        grid[0, 0].set(xlabel="Second half", ylabel="First half")
        caption = f"The correlation within a class was the higher in {percent(identification)} of pairwise comparisons."
        drawn = Figure(png(figure), caption, 0.55)
    return Section("Correlations", "In the place with the best score, so they are optimistic." * is_picked, [drawn])


def _draw_matrix(axes: Any, square: Values, names: Sequence[str], axis: str, **colors: Any) -> None:
    shown = square if colors else np.where(np.eye(len(square)), np.nan, square)
    bar = axes.figure.colorbar(axes.imshow(shown, interpolation="nearest", **colors), ax=axes, label=axis, shrink=0.8)
    bar.outline.set_visible(False)
    for side in axes.xaxis, axes.yaxis:
        name_ticks(side, names, 30)
    axes.spines[:].set_visible(False)


def _draw_points(axes: Any, points: Values, names: Sequence[str]) -> None:
    axes.plot(*points.T, "o", color=ACCENT, markersize=5)
    for name, point in zip(names if len(names) <= _MOST_LABELLED else (), points, strict=False):
        axes.annotate(label(name, 15), point, (4, 3), textcoords="offset points", size=8)
    axes.margins(0.2)
    axes.set_aspect(1, "datalim")


def models_section(table: pd.DataFrame, scores: pd.DataFrame, pairs: pd.DataFrame | None, score: str) -> Section:
    """Show each model's mean score beside the noise ceiling, in the first regions, and list the tests."""
    regions = table.groupby("region", sort=False)["score"].max().nlargest(6).index
    n_columns, names = min(len(regions), 3), table["model"].unique()
    width = 0.6 if n_columns == 1 else 1
    with panels(-(-len(regions) // n_columns), n_columns, 2.8, width=width, sharey=True) as (figure, grid):
        for axes, region in zip(grid.flat, regions, strict=False):
            own, x = table[table["region"] == region], np.arange(len(names))
            axes.axhspan(*own[["ceiling_low", "ceiling_high"]].fillna(0).iloc[0], color=GREY, alpha=0.7, linewidth=0)
            axes.bar(x, own["score"], 0.7, color=colours(len(names)), alpha=0.55)
            each = scores[scores["region"] == region].pivot(index="subject", columns="model", values="score")[names]
            axes.plot(
                (x + np.linspace(-0.2, 0.2, len(each))[:, None]).ravel(), each.to_numpy().ravel(), ".", color=INK, ms=4
            )
            axes.axhline(0, color=SOFT, linewidth=0.8)
            name_ticks(axes.xaxis, list(names), int(100 * width / n_columns))
            axes.set_title(label(region, 30) * (table["region"].nunique() > 1), size=9)
        for axes in grid.flat[len(regions) :]:
            axes.set_visible(False)
        grid[0, 0].set_ylabel(capital(score))
        ceiling = " Grey is the noise ceiling, in which the true model would lie." * bool(
            table["ceiling_low"].notna().any()
        )
        blocks: list[Figure | Table] = [Figure(png(figure), f"Bars are means, and dots are subjects.{ceiling}", width)]
    blocks.append(_tests(table, ["model"], "Above chance", "One-sided, corrected over regions and models."))
    if pairs is not None:
        blocks.append(
            _tests(pairs, ["first", "second"], "First less second", "Two-sided, corrected over regions and pairs.")
        )
    text = f"Signs of subjects were flipped. Two models differ only if their own row has FWE < {ALPHA}."
    return Section("Models", text, blocks)


def _tests(table: pd.DataFrame, keys: list[str], effect: str, caption: str) -> Table:
    shown = table if len(table) <= _MOST_ROWS else table.nsmallest(_MOST_ROWS, "p_fwe")
    scores = ["score"] * ("score" in table)
    rows = [
        [
            *(str(row[key]) for key in ("region", *keys)),
            *(f"{row[key]:.3f}" for key in scores),
            "{effect:.3f} ({low:.3f} to {high:.3f})".format_map(row),
            p_text(row["p_fwe"]),
        ]
        for row in shown.to_dict("records")
    ]
    return Table(["Region", *map(str.capitalize, keys + scores), f"{effect} (95% interval)", "p, FWE"], rows, caption)
