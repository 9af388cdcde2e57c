"""The sections of a report on a test across subjects."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from voxlight.report.group_answers import name_effect, spell_effect
from voxlight.report.group_figures import Scatter, scatter_plots, subject_bars
from voxlight.report.map_sections import draw_map
from voxlight.report.page import Figure, Section, Table
from voxlight.report.slices import DIVERGING, Overlay
from voxlight.report.wording import ALPHA, label, p_text, percent, position

Values = NDArray[np.floating]
_MOST_DRAWN, _MOST_LISTED = 12, 40


def regions_section(
    table: pd.DataFrame, values: Values, regressor: Values | None, settings: Mapping[str, Any]
) -> Section:
    """Show each subject in the best regions, and the regions' numbers."""
    best = np.argsort(table["p_value"].to_numpy(), kind="stable")
    drawn, listed = np.sort(best[:_MOST_DRAWN]), table.iloc[np.sort(best[:_MOST_LISTED])]
    names, shown = table.index[drawn], values[:, drawn] * (100 if settings["is_accuracy"] else 1)
    axis = (
        "Difference"
        if settings["test"] == "paired"
        else "Accuracy above chance"
        if settings["is_accuracy"]
        else "Value"
    )
    axis += " (points)" * settings["is_accuracy"]
    if regressor is not None and settings["test"] == "correlation":
        found = table["p_fwe"].to_numpy()[drawn] < ALPHA
        panels = [
            Scatter(label(name), settings["score"], regressor, axis, y, ok)
            for name, y, ok in zip(names, shown.T, found, strict=True)
        ]
        figure = scatter_plots(panels, min(len(panels), 3))
    elif regressor is not None:
        figure = subject_bars(
            names, dict(zip(settings["groups"], (shown[regressor == 1], shown[regressor == 0]), strict=True)), axis, 0
        )
    else:
        figure = subject_bars(names, {"": shown}, axis, 0)
    caption = "A dot for each subject" + ", before adjusting for covariates" * bool(settings.get("covariates")) + "."
    rest = f"The best of {len(table):,} regions; table.tsv has them all." if len(table) > _MOST_DRAWN else ""
    text = f"The effect is {name_effect(settings)}. Intervals and bounds are from a bootstrap, and uncorrected."
    return Section("Regions", text, [Figure(figure, caption), effects_table(listed, settings, rest)])


def effects_table(table: pd.DataFrame, settings: Mapping[str, Any], caption: str = "") -> Table:
    """List regions' effects and tests."""
    header, rows = ["Region", "Effect", "95% interval", "Upper bound", "p, uncorrected", "p, FWE"], []
    for row in table.itertuples():
        effect, low, high, bound = (
            spell_effect(value, settings) for value in (row.effect, row.low, row.high, row.bound)
        )
        rows.append([str(row.Index), effect, f"{low} to {high}", bound, p_text(row.p_value), p_text(row.p_fwe)])
        if "accuracy" in table:
            rows[-1].insert(1, percent(row.accuracy))
        if "prevalence" in table:
            rows[-1] += [p_text(row.p_global), "n/a" if np.isnan(row.prevalence) else percent(row.prevalence)]
    header[1:1] = ["Mean accuracy"] * ("accuracy" in table)
    return Table(header + ["p, FWE, of any subject", "Prevalence above"] * ("prevalence" in table), rows, caption)


def map_section(
    title: str,
    space: Any,
    effect: Values,
    significant: NDArray[np.bool_],
    clusters: Any,
    settings: Mapping[str, Any],
    brief: bool = False,
) -> Section:
    """Show the effect at the significant voxels with their clusters, and unless ``brief`` at all voxels."""
    scale = 100 if settings["is_accuracy"] and settings["test"] != "correlation" else 1
    name, limit, peaks = (
        label(name_effect(settings), 70),
        scale * float(np.abs(effect).max()) or 1,
        clusters["feature"].to_numpy()[:20],
    )
    blocks: list[Figure | Table] = []
    if significant.any():
        overlay = Overlay(
            np.where(significant, scale * effect, np.nan), name, (-limit, limit), DIVERGING, peaks.tolist()
        )
        blocks += [
            *draw_map(space, overlay, f"Where FWE < {ALPHA}. Numbers are rows of the table.", peaks),
            _clusters_table(clusters, settings),
        ]
    if not brief:
        overlay = Overlay(scale * effect, name, (-limit, limit), DIVERGING)
        blocks += draw_map(space, overlay, "With no threshold. Noise alone makes blobs in such a map.", peaks[:1])
    text = (
        f"{significant.sum():,} of {len(effect):,} voxels are significant at FWE < {ALPHA}, corrected within this map."
    )
    if settings["correction"] != "max" and significant.any():
        text += " Voxels were tested with their clusters, so each need not have an effect of its own."
    return Section(title, text, blocks)


def _clusters_table(clusters: pd.DataFrame, settings: Mapping[str, Any]) -> Table:
    rows = [
        [
            str(row.cluster),
            f"{row.size:,}",
            spell_effect(row.peak_effect, settings),
            position([row.peak_x_mm, row.peak_y_mm, row.peak_z_mm]),
            position([row.center_x_mm, row.center_y_mm, row.center_z_mm]),
            p_text(row.p_fwe),
        ]
        for row in clusters.head(20).itertuples()
    ]
    caption = "A peak's effect is inflated by having been selected. clusters.tsv lists every cluster."
    return Table(["Cluster", "Voxels", "Peak effect", "Peak", "Centre of mass", "Smallest p, FWE"], rows, caption)


def subjects_section(subjects: Sequence[str]) -> Section:
    """List who was in the test."""
    return Section("Subjects", f"In this test: {', '.join(subjects)}.")
