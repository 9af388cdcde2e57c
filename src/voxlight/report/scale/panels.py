"""Grids of small plots, and tables of their numbers."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd

from voxlight.report.canvas import PAGE_WIDTH_IN, canvas
from voxlight.report.page import Table
from voxlight.report.wording import p_text, printable, shortened

COLORS = ("#c8401e", "#1c5fa8", "#d99a00", "#14856a", "#8a4fb0", "#5aa9d6", "#c2558b", "#7a6a3a")
MAX_ROWS, MAX_COLUMNS, MAX_TABLE_ROWS = 6, 5, 200

Panels = dict[tuple[Any, Any], Any]
Spelling = Callable[[Mapping[str, Any]], str]


def label(name: object, length: int = 34) -> str:
    """Make a user's name safe to draw: short, and with no dollar signs that would start mathematics."""
    return printable(shortened(str(name), length)).replace("$", r"\$")


@contextmanager
def panels(
    rows: Sequence[Any], columns: Sequence[Any], height_in: float, **sharing: Any
) -> Iterator[tuple[Any, Panels]]:
    """Give a figure with a titled plot for each of the first rows and columns. One column is laid out as a row."""
    rows, columns = list(rows)[:MAX_ROWS], list(columns)[:MAX_COLUMNS]
    keys = [(row, column) for row in rows for column in columns]
    shape = (1, len(rows)) if len(columns) == 1 and len(rows) <= MAX_COLUMNS else (len(rows), len(columns))
    with canvas(min(PAGE_WIDTH_IN, 2.4 + 3.2 * shape[1]), 0.8 + height_in * shape[0] + 0.7 * (shape[0] == 1)) as figure:
        figure.set_layout_engine("constrained")
        grid = dict(zip(keys, figure.subplots(*shape, squeeze=False, **sharing).ravel(), strict=True))
        for (row, column), axes in grid.items():
            axes.set_title(f"{label(column, 14)}: {label(row, 40 if shape[1] < 4 else 22)}", size=8.5, pad=3)
        yield figure, grid


def width_of(figure: Any) -> float:
    """Give the share of the page's width that a figure takes."""
    return float(figure.get_figwidth() / PAGE_WIDTH_IN)


def beyond(rows: Sequence[Any], columns: Sequence[Any]) -> str:
    """Say, for a caption, if `panels` leaves some out."""
    return " Only the first are drawn." if len(rows) > MAX_ROWS or len(columns) > MAX_COLUMNS else ""


def number(name: str, form: str) -> Spelling:
    """Spell a column, with its interval if the columns ``name_low`` and ``name_high`` hold one."""

    def spell(row: Mapping[str, Any]) -> str:
        value, low, high = (row.get(name + end, np.nan) for end in ("", "_low", "_high"))
        interval = "" if pd.isna(low) else f" ({low:{form}} to {high:{form}})"
        return "n/a" if pd.isna(value) else f"{value:{form}}{interval}"

    return spell


def probability(name: str) -> Spelling:
    """Spell a column of p-values."""
    return lambda row: p_text(max(row[name], 1e-300))


def text_table(table: pd.DataFrame, columns: Mapping[str, str | Spelling], caption: str) -> Table:
    """Show a table's first rows. Each heading leads to a column of text, or to what spells a row's cell."""
    shown = table.head(MAX_TABLE_ROWS).to_dict("records")
    rows = [[str(row[each]) if isinstance(each, str) else each(row) for each in columns.values()] for row in shown]
    more = f" These are the first {len(rows)} of {len(table):,} rows; the saved table has all." * (
        len(table) > len(rows)
    )
    return Table(list(columns), rows, caption + more)


TESTED = {"p": probability("p_value"), "FDR": probability("p_fdr")}
"""The last columns of a table of tests."""
