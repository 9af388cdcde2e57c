"""A result's table as text on the page."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import pandas as pd

from voxlight.report.page import Table
from voxlight.report.wording import p_text, percent

Spelling = Mapping[str, tuple[str, Callable[[Any], str]]]
"""For each column to show, its heading and how to write a value."""
Cell = Callable[[Mapping[Any, Any]], str]
"""From a row to the text of one of its cells."""

_MOST_ROWS = 60
two, three, whole = "{:z.2f}".format, "{:z.3f}".format, "{:,.0f}".format
TESTS: Spelling = {"p_value": ("p, uncorrected", p_text), "p_fwe": ("p, FWE", p_text)}
ACCURACY: Spelling = {"accuracy": ("Accuracy", percent), "chance": ("Chance", percent), **TESTS}


def names(*columns: str) -> dict[str, tuple[str, Callable[[Any], str]]]:
    """Spell columns of names as they are."""
    return {name: (name.replace("_", " ").capitalize(), str) for name in columns}


def listed(table: pd.DataFrame, spelling: Spelling, caption: str = "") -> Table:
    """Show the first rows of those columns that the table has."""
    cells = {heading: partial(_cell, name, spell) for name, (heading, spell) in spelling.items() if name in table}
    return text_table(table, cells, caption, _MOST_ROWS)


def _cell(name: str, spell: Callable[[Any], str], row: Mapping[Any, Any]) -> str:
    return "n/a" if pd.isna(row[name]) else spell(row[name])


def text_table(table: pd.DataFrame, columns: Mapping[str, str | Cell], caption: str, most: int = 200) -> Table:
    """Show a table's first rows. Each heading leads to a column of text, or to what spells a row's cell."""
    shown = table.head(most).to_dict("records")
    rows = [[str(row[each]) if isinstance(each, str) else each(row) for each in columns.values()] for row in shown]
    rest = f" The first {most} of {len(table):,} rows; the saved table has all." * (len(table) > most)
    return Table(list(columns), rows, (caption + rest).strip())
