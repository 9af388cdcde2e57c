"""Questions that results ask of their tables."""

from typing import Any

import pandas as pd

from voxlight.data.errors import InputError, listing, unknown
from voxlight.data.tables import as_text
from voxlight.report.wording import ALPHA, p_text, quoted


def best_row(table: pd.DataFrame, by: str = "accuracy") -> dict[Any, Any]:
    """Give the row with the smallest corrected p, and among those the highest value."""
    return table.sort_values(["p_fwe", by], ascending=[True, False], kind="stable").to_dict("records")[0]


def count_found(table: pd.DataFrame) -> int | None:
    """Count the significant rows, or give None without a test."""
    return int((table["p_fwe"] < ALPHA).sum()) if table["p_fwe"].notna().any() else None


def p_clause(p: float) -> str:
    """Give a p to put in brackets."""
    return "not tested" if pd.isna(p) else f"p = {p_text(p)}"


def of_region(table: pd.DataFrame, region: object) -> pd.DataFrame:
    """Give the rows of a region, which need not be named if it is the only one."""
    names = table["region"].unique().tolist()
    if region is None and len(names) > 1:
        raise InputError(f"There are several regions ({listing(names)}). Name one with region=.")
    if region is not None and as_text(region) not in names:
        raise unknown("region", region, names)
    return table if region is None else table[table["region"] == as_text(region)]


def where(table: pd.DataFrame, flags: Any) -> str:
    """Name the flagged regions, to follow a finding; or nothing, if the data were not divided.

    >>> where(pd.DataFrame({"region": ["AL", "AM"]}), [True, True]), where(pd.DataFrame({"region": ["all"]}), [True])
    (' in “AL” and “AM”', '')
    """
    if (table["region"] == "all").all():
        return ""
    *others, last = [quoted(name) for name in table["region"][flags]] or ["no region"]
    return (
        f" in {len(others) + 1} regions"
        if len(others) > 3
        else f" in {', '.join(others)}{' and ' * bool(others)}{last}"
    )
