"""A result's table as text on the page."""

from collections.abc import Callable, Mapping
from typing import Any

import pandas as pd

from voxlight.report.page import Table
from voxlight.report.wording import p_text, percent

Spelling = Mapping[str, tuple[str, Callable[[Any], str]]]
"""For each column to show, its heading and how to write a value."""

_MOST_ROWS = 60
two, three, whole = "{:z.2f}".format, "{:z.3f}".format, "{:,.0f}".format
TESTS: Spelling = {"p_value": ("p, uncorrected", p_text), "p_fwe": ("p, FWE", p_text)}
ACCURACY: Spelling = {"accuracy": ("Accuracy", percent), "chance": ("Chance", percent), **TESTS}


def names(*columns: str) -> dict[str, tuple[str, Callable[[Any], str]]]:
    """Spell columns of names as they are."""
    return {name: (name.replace("_", " ").capitalize(), str) for name in columns}


def listed(table: pd.DataFrame, spelling: Spelling, caption: str = "") -> Table:
    """Show the first rows of those columns that the table has."""
    shown = {name: how for name, how in spelling.items() if name in table}
    rows = [
        ["n/a" if pd.isna(row[name]) else spell(row[name]) for name, (_, spell) in shown.items()]
        for row in table.head(_MOST_ROWS).to_dict("records")
    ]
    rest = f" The first {_MOST_ROWS} of {len(table):,} rows; the saved table has all." * (len(table) > _MOST_ROWS)
    return Table([heading for heading, _ in shown.values()], rows, (caption + rest).strip())
