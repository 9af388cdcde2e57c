"""The tables of the analyses of spatial scale."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from voxlight.report.page import Table
from voxlight.report.units.listing import Cell, text_table
from voxlight.report.wording import p_text


def _number(name: str, form: str) -> Cell:
    """Spell a column, with its interval if the columns ``name_low`` and ``name_high`` hold one."""

    def spell(row: Mapping[Any, Any]) -> str:
        value, low, high = (row.get(name + end) for end in ("", "_low", "_high"))
        interval = "" if pd.isna(low) else f" ({low:{form}} to {high:{form}})"
        return "n/a" if pd.isna(value) else f"{value:{form}}{interval}"

    return spell


def _probability(name: str) -> Cell:
    return lambda row: p_text(max(row[name], 1e-300))


_TESTED = {"p": _probability("p_value"), "FDR": _probability("p_fdr")}
_PLACE = {"Question": "question", "Region": "region"}


def curve_tables(fits: pd.DataFrame | None, tests: pd.DataFrame, of_bins: bool) -> list[Table]:
    """Show the tests of some curves, each beside its own threshold and that of its control."""
    columns: dict[str, Any] = _PLACE | {"Curve": "curve"}
    if fits is None:
        caption = (
            "p is one-sided, for a loss with stronger filtering. The usual p of Spearman's correlation treats the "
            "widths as independent, and is too small."
        )
        columns |= {"Spearman's ρ": _number("rho", ".2f"), **_TESTED, "Usual p": _probability("p_nominal")}
        return [text_table(tests, columns, caption)]
    spell = _number("threshold", ".1f" if of_bins else ".2f")
    found = {
        (row["question"], row["region"], row["curve"]): row["outcome"] if pd.isna(row["threshold"]) else spell(row)
        for row in fits.to_dict("records")
    }
    columns |= {
        "Threshold": lambda row: found[row["question"], row["region"], row["curve"]],
        "Against": "against",
        "Its threshold": lambda row: found[row["question"], row["region"], row["against"]],
    }
    caption = "p is one-sided, for a lower threshold than the other curve's. Slopes and F tests are in the saved fits."
    return [text_table(tests, columns | _TESTED, caption)]


def accuracy_table(table: pd.DataFrame, caption: str) -> Table:
    """Show each question's accuracy in each region."""
    scores = {"Features": _number("n_features", ".0f"), "Accuracy": _number("accuracy", ".1%")}
    return text_table(table, _PLACE | scores | {"Chance": _number("chance", ".1%")} | _TESTED, caption)


def comparison_table(table: pd.DataFrame) -> Table:
    """Show differences in accuracy between regions and between features."""
    columns: dict[str, Any] = {
        "Within": "within",
        "First": "first",
        "Second": "second",
        "Difference": _number("difference", "+.1%"),
    }
    return text_table(
        table, columns | _TESTED, "Two-sided tests of the first's accuracy above chance less the second's."
    )


def index_table(table: pd.DataFrame, heading: str, caption: str) -> Table:
    """Show indices or correlations, of one subject or of a group."""
    columns: dict[str, Any] = {"Map": "name", "Region": "region", heading: _number("index", ".2f")}
    if "n_subjects" in table:
        columns["Significant in"] = lambda row: f"{row['n_significant']} of {row['n_subjects']}"
    else:
        columns["Points"] = _number("n_points", ",")
    return text_table(table, columns | _TESTED, caption)


def evidence_table(evidence: pd.DataFrame, heading: str = "Feature") -> Table:
    """Show what the indices, the binning and the filters say of each feature."""
    columns: dict[str, Any] = {
        heading: "feature",
        "Accuracy": _number("accuracy", ".1%"),
        "Bias index": _number("index", ".2f"),
        "Indices significant": lambda row: f"{row['n_biased']} of {row['n_indices']}",
        "Random threshold over the map's": _number("bins_saved", ".1f"),
        "Binnings significant": lambda row: f"{row['n_binned']} of {row['n_binnings']}",
        "τ left by the widest low-pass": _number("low_pass_kept", ".0%"),
        "τ left by the narrowest high-pass": _number("high_pass_kept", ".0%"),
        "Coarse map": lambda row: "found" if row["coarse"] else "not found",
    }
    caption = (
        "Means over regions and pairs of orientations. The map is polar angle for orientation, and hemifield for the "
        "eye. It counts as found where most indices (in each subject, after the FDR) and at least half of the "
        "binnings (p < 0.05) are significant."
    )
    return text_table(evidence, columns, caption)
