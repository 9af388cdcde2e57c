"""The sections of a report on markers and symptoms."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.colors import to_rgb
from matplotlib.patches import Patch
from numpy.typing import NDArray

from voxlight.data.space import Volume
from voxlight.report.canvas import PAGE_WIDTH_IN, canvas, png
from voxlight.report.group_figures import COLORS, Scatter, scatter_plots, subject_bars
from voxlight.report.page import Figure, Section, Table
from voxlight.report.planes import upright
from voxlight.report.slices import TITLE_IN, add_picture, add_sheet, add_title
from voxlight.report.wording import ALPHA, label, p_text, percent

_MOST_REGIONS, _MOST_ROWS = 6, 40


def _with_p(value: float, p: float) -> str:
    return "n/a" if np.isnan(value) else f"{value:.2f} ({p_text(p)})"


def table_section(table: pd.DataFrame, measures: pd.DataFrame, scores: pd.DataFrame) -> Section:
    """Show accuracy and the univariate measure against the scores."""
    header = ["Region", "Score", "n", "Accuracy: r (p)", "p, FWE", "Univariate: r (p)", "p, FWE", "Difference: t (p)"]
    rows = [
        [
            row.region,
            row.score,
            str(row.n),
            _with_p(row.accuracy_r, row.accuracy_p),
            p_text(row.accuracy_p_fwe),
            _with_p(row.univariate_r, row.univariate_p),
            p_text(row.univariate_p_fwe),
            _with_p(row.williams_t, row.williams_p),
        ]
        for row in table.nsmallest(_MOST_ROWS, "accuracy_p").sort_index().itertuples()
    ]
    first = table[table["score"] == scores.columns[0]].nsmallest(4, "accuracy_p").sort_index()
    score, panels = scores.iloc[:, 0].dropna(), []
    for name, axis, scale in ("accuracy", "Balanced accuracy (%)", 100), ("univariate", "Univariate difference", 1):
        for row in first.to_dict("records"):
            values = measures[measures["region"] == row["region"]].set_index("subject").loc[score.index, name]
            title = f"{label(row['region'], 20)}, r = {row[f'{name}_r']:.2f}"
            panels.append(
                Scatter(
                    title,
                    score.name,
                    score.to_numpy(float),
                    axis,
                    scale * values.to_numpy(),
                    row[f"{name}_p_fwe"] < ALPHA,
                )
            )
    text = "Pearson's r across subjects. The FWE is controlled over both measures, all regions and all scores."
    caption = f"A dot for each subject. Lines are red where FWE < {ALPHA}."
    blocks = [
        Figure(scatter_plots(panels, len(first)), caption),
        Table(header, rows, "The difference is tested by Williams's t. This is table.tsv."),
    ]
    return Section("Markers against symptoms", text, blocks)  # type: ignore[arg-type]


def checks_section(correlations: pd.DataFrame, reliability: pd.DataFrame | None) -> Section:
    """Show whether the correlations survive outliers, nuisances and cross-validation, and what lies behind them."""
    is_score, measure = correlations["role"] == "score", correlations["measure"]
    robust = {"spearman": "Spearman", "winsorized": "Winsorized", "partial": "Partial r", "skill": "Left-out skill"}
    plain = {"pearson": "Pearson", "spearman": "Spearman"}
    parts = [
        (
            is_score & (measure == "accuracy"),
            robust,
            "Skill is the share of squared error saved in predicting a left-out subject's score.",
        ),
        (~is_score & (measure == "accuracy"), plain, "Accuracy against the nuisance variables."),
        (
            is_score & ~measure.isin(["accuracy", "univariate"]),
            plain,
            "Pattern correlations with the other runs' class means.",
        ),
    ]
    blocks = [
        _correlation_table(correlations[rows], columns, caption) for rows, columns, caption in parts if rows.any()
    ]
    if reliability is not None:
        rows = [
            [str(r.Index), str(r.n), f"{r.split_half_r:.2f}", f"{r.spearman_brown:.2f}"]
            for r in reliability.head(_MOST_ROWS).itertuples()
        ]
        caption = "The reliability of accuracy, from odd and even runs. Its square root limits any true correlation."
        blocks.append(Table(["Region", "n", "Split-half r", "Spearman-Brown"], rows, caption))
    return Section(
        "Checks", "Each p in brackets is from permutations, and uncorrected. correlations.tsv has every row.", blocks
    )


def _correlation_table(table: pd.DataFrame, columns: Mapping[str, str], caption: str) -> Table:
    shown = {key: name for key, name in columns.items() if key in table}
    kind = "partial" if "partial" in shown else "pearson"
    table, corrected = table.nsmallest(_MOST_ROWS, "pearson_p").sort_index(), f"{kind}_p_fwe"
    caption += f" The corrected p is of {'the partial' if kind == 'partial' else 'the Pearson'} r."
    rows = [
        [row["region"], row["measure"], row["score"], *(_with_p(row[key], row[f"{key}_p"]) for key in shown)]
        for row in table.to_dict("records")
    ]
    header = ["Region", "Measure", "Against", *(f"{name} (p)" for name in shown.values()), "p, FWE"]
    return Table(header, [[*row, p_text(p)] for row, p in zip(rows, table[corrected], strict=True)], caption)


def groups_section(measures: pd.DataFrame, above_chance: pd.DataFrame, between: pd.DataFrame | None) -> Section:
    """Show each group's accuracy, with every subject and the accuracy of the mean alone."""
    names = list(above_chance.index[: 2 * _MOST_REGIONS])
    wide = {name: own.set_index(["subject", "region"]).unstack("region") for name, own in measures.groupby("group")}
    values = {name: 100 * own["accuracy"][names].to_numpy(float) for name, own in wide.items()}
    marks = {name: 100 * own["mean only"][names].to_numpy(float).mean(axis=0) for name, own in wide.items()}
    figure = Figure(
        subject_bars(names, values, "Balanced accuracy (%)", 50, marks), "Bars are group means, and dots are subjects."
    )
    means = measures.groupby("region")[["accuracy", "mean only"]].mean()
    rows = [
        [
            name,
            *map(percent, means.loc[name]),
            *(p_text(test.loc[name, "p_fwe"]) for test in (above_chance, between) if test is not None),
        ]
        for name in above_chance.index[:_MOST_ROWS]
    ]
    header = [
        "Region",
        "Accuracy",
        "Mean alone",
        "Above chance: p, FWE",
        *["Between groups: p, FWE"] * (between is not None),
    ]
    text = "Accuracy beyond that of the region's mean alone comes from its pattern."
    return Section("Groups", text, [figure, Table(header, rows)])


def anatomy_section(
    space: Volume, regions: Mapping[str, NDArray[np.bool_]], anatomy: NDArray[np.floating] | None
) -> Section:
    """Cut through the middle of each region, over the anatomy or else the mask."""
    view, places = upright(space), space.coordinates_mm
    shown = dict([(name, flags) for name, flags in regions.items() if flags.any()][:_MOST_REGIONS])
    text = f"Where at least half of the subjects have each region, on the {'mask' if anatomy is None else 'anatomy'}."
    if not shown:
        return Section("Regions", f"{text} No voxel is in as many.")
    grey = np.full(len(places), 0.87) if anatomy is None else np.clip(anatomy / (np.quantile(anatomy, 0.99) or 1), 0, 1)
    cell, height = np.array([PAGE_WIDTH_IN / 6, 1.9]), 1.9 * -(-len(shown) // 2) + 0.5
    with canvas(PAGE_WIDTH_IN, height) as figure:
        axes = add_sheet(figure)
        for number, (flags, color) in enumerate(zip(shown.values(), COLORS, strict=False)):
            inside = np.flatnonzero(flags)
            middle = inside[np.linalg.norm(places[inside] - places[inside].mean(axis=0), axis=1).argmin()]
            colors = np.where(flags[:, None], to_rgb(color), grey[:, None])
            for column, plane in enumerate(view.through(middle), 3 * (number % 2)):
                pixels = np.where(plane.features[..., None] >= 0, colors[plane.features], float(anatomy is None))
                size = np.multiply(plane.size_mm, ((cell - (0.1, TITLE_IN)) / plane.size_mm).min())
                x, y = (column + 0.5) * cell[0], height - (number // 2 + 0.55) * cell[1]
                add_picture(axes, pixels, (x, y) - size / 2, size)
                add_title(axes, f"{plane.sides[0]}    {plane.title}    {plane.sides[1]}", x, y + size[1] / 2)
        handles = [Patch(color=color) for color in COLORS[: len(shown)]]
        figure.legend(handles, [label(name) for name in shown], loc="lower center", ncols=min(len(shown), 4))
        numbers = np.select(list(shown.values()), np.arange(1.0, len(shown) + 1), np.nan)
        return Section(
            "Regions",
            text,
            [Figure(png(figure, numbers), f"The first {_MOST_REGIONS}." * (len(regions) > _MOST_REGIONS))],
        )
