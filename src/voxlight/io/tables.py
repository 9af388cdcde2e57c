"""Reading tables as people save them: the header, the separator and the decimal mark are found here."""

import csv
import io
import os
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from voxlight.data.errors import InputError, listing
from voxlight.data.tables import MISSING, RUN_KEY, as_table
from voxlight.io.files import existing_file

TableSource: TypeAlias = str | os.PathLike[str] | pd.DataFrame | Mapping[str, Any]
Rows: TypeAlias = list[tuple[int, list[str]]]

STANDARD_COLUMNS = ("onset", "duration", "trial_type", "condition", "block", *RUN_KEY)
_SEPARATORS = "\t;,| "
_LINES_SEARCHED = 50
_NUMBER = {
    mark: re.compile(rf"[-+−]?(\d+[{mark}]?\d*|[{mark}]\d+)([eE][-+]?\d+)?", re.ASCII) for mark in ".,"
}
_THOUSANDS = re.compile(r"[-+−]?[1-9]\d{0,2}[.,]\d{3}")
_ZERO_PADDED = re.compile(r"0\d+")


def read_table(source: TableSource, name: str) -> pd.DataFrame:
    """Read a table from a text file, or copy one that is in memory.

    In a file, columns may be separated by tabs, semicolons, commas, bars or spaces. Titles above the
    header, empty rows and spaces around cells are dropped, decimal commas are understood, and the
    columns in `STANDARD_COLUMNS` are recognised in any letter case. Only ``n/a`` and empty cells are
    missing.

    Parameters
    ----------
    source : path, DataFrame or dict of columns
    name : str
        What the table is, for messages.

    Returns
    -------
    table : DataFrame
        Rows are counted from 0. A column is numeric if all its cells are unambiguous numbers.
    """
    if not isinstance(source, str | os.PathLike):
        return as_table(source, name)
    path = existing_file(source, name)
    header, body = _split(_read_text(path, name), path)
    cells = _columns(header, body, path)
    marks = {mark for values in cells.values() for mark in ".," if _shows_decimal_mark(values, mark)}
    names = standard_names(cells, STANDARD_COLUMNS)
    return as_table({names[key]: _parse(values, marks, names[key]) for key, values in cells.items()}, name)


def standard_names(columns: Iterable[str], wanted: Iterable[str]) -> dict[str, str]:
    """Map each column to the wanted name that it spells in another way, or else to itself.

    >>> standard_names(["Trial Type", "RT"], ["trial_type"])
    {'Trial Type': 'trial_type', 'RT': 'RT'}
    """
    names = {key: key for key in columns}
    for name in wanted:
        matches = [key for key in names if _fold(key) == _fold(name)]
        if len(matches) == 1:
            names[matches[0]] = name
    return names


def _fold(name: str) -> str:
    return re.sub(r"^#|[\s_.-]|[(\[](s|sec|seconds)[)\]]$", "", name.casefold())


def _read_text(path: Path, name: str) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(
            f"{path} ({name}) is not UTF-8 text: byte {error.start} is {error.object[error.start]:#04x}. "
            "Save it as TSV or CSV with the encoding UTF-8."
        ) from error
    except OSError as error:
        raise InputError(f"{path} ({name}) cannot be read: {error.strerror}. Check the file.") from error


def _split(text: str, path: Path) -> tuple[list[str], Rows]:
    """Find the separator and the header, and return the header's cells and the rows below it."""
    if "\0" in text:
        raise InputError(f"{path} is not UTF-8 text: it has zero bytes. Save it with the encoding UTF-8.")
    readings = {separator: _rows(text, separator) for separator in _SEPARATORS}
    separator = max(readings, key=lambda separator: _fit(readings[separator], separator))
    if _fit(readings[separator], separator) < (1, 0.5) and not _standard_count(readings[separator]) > 1:
        # One column, whose cells may hold spaces or commas.
        separator = "\t"
    try:
        rows = _rows(text, separator, strict=separator != " ")
    except csv.Error as error:
        raise InputError(f"{path} has a stray quotation mark ({error}). Close or remove it.") from error
    if len(rows) < 2:
        raise InputError(f"{path} has no rows below a header. Give column names, and then a row for each.")
    start = _header_row(rows)
    line, header = rows[start]
    if any(_NUMBER["."].fullmatch(cell) for cell in header) and not _standard_count([rows[start]]):
        raise InputError(
            f"{path} has no header: line {line} holds {listing(header)}. Add a first row of column names."
        )
    return header, [row for row in rows[start + 1 :] if row[1] != header]


def _rows(text: str, separator: str, *, strict: bool = False) -> Rows:
    """Split text into rows that are not empty, each with its line number."""
    if separator == " ":
        text = re.sub(r"(?m)^[ \t]+|[ \t]+$", "", text).replace("\t", " ")
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=strict)
    rows = []
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            if any(cells):
                rows.append((reader.line_num, cells))
    except csv.Error:
        if strict:
            raise
    return rows


def _standard_count(rows: Rows) -> int:
    """Count the standard column names in the row that has most of them."""
    standard = {_fold(name) for name in STANDARD_COLUMNS}
    return max((len(standard & set(map(_fold, cells))) for _, cells in rows[:_LINES_SEARCHED]), default=0)


def _fit(rows: Rows, separator: str) -> tuple[int, float]:
    """Score a separator: whether it splits the header, and the share of rows that it splits alike."""
    if not rows:
        return 0, 0.0
    start = _header_row(rows)
    width = len(rows[start][1])
    if width < 2:
        return 0, 0.0
    widths = Counter(len(cells) for _, cells in rows[start:])
    alike = (widths[width] + widths[width + 1]) / widths.total()
    # Names and labels may hold spaces, so these separate only where nothing else does.
    return max(1, _standard_count([rows[start]])), alike if separator != " " else 0.5 * (alike == 1)


def _header_row(rows: Rows) -> int:
    """Find the first row that is as wide as the table, preferring one with standard column names."""
    widths = Counter(max(i for i, cell in enumerate(cells, 1) if cell) for _, cells in rows)
    width = max(widths, key=lambda width: (widths[width], width))

    def score(i: int) -> tuple[int, bool]:
        filled = sum(map(bool, rows[i][1]))
        # The first column may be row numbers, without a name.
        wide = filled >= max(width - 1, min(width, 2))
        return _standard_count([rows[i]]) * wide, wide

    best = max(range(min(len(rows), _LINES_SEARCHED)), key=score)
    # A lone standard name further down is more likely a label ("run", "block") than the header.
    if score(best)[0] == 1 and sum(score(i)[0] for i in range(len(rows))) > 1:
        return max(range(best + 1), key=lambda i: score(i)[1])
    return best


def _columns(header: list[str], body: Rows, path: Path) -> dict[str, list[str]]:
    """Put cells under their column names."""
    if not body:
        raise InputError(f"{path} has a header ({listing(header)}) but no rows. Add them.")
    if _has_row_numbers(header, body):
        header = ["", *header]
    names = [name for name in header if name]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"{path} has more than one column called {listing(repeated)}. Rename or remove one.")
    for line, cells in body:
        if any(cells[len(header) :]):
            raise InputError(
                f"Line {line} of {path} has {len(cells)} cells ({listing(cells)}), but the header has "
                f"{len(header)} ({listing(header)}). Name every column, and put cells that hold the "
                "separator, such as numbers with decimal commas, in quotation marks."
            )
    return {
        name: [cells[i] if i < len(cells) else "" for _, cells in body]
        for i, name in enumerate(header)
        if name
    }


def _has_row_numbers(header: list[str], body: Rows) -> bool:
    """Recognise R's write.table, which numbers the rows and gives that column no header cell."""
    return all(
        len(cells) == len(header) + 1 and cells[-1] and cells[0] == str(i)
        for i, (_, cells) in enumerate(body, 1)
    )


def _are_numbers(values: list[str], mark: str) -> bool:
    return all(value in MISSING or _NUMBER[mark].fullmatch(value) for value in values)


def _shows_decimal_mark(values: list[str], mark: str) -> bool:
    """Tell whether a column of numbers has the mark where it cannot separate thousands."""
    return _are_numbers(values, mark) and any(mark in v and not _THOUSANDS.fullmatch(v) for v in values)


def _parse(values: list[str], marks: set[str], name: str) -> pd.Series:
    """Make a column numeric where that is safe. Codes such as 007, and a doubtful 1,200, stay text."""
    text = pd.Series(values)
    is_code = name not in ("onset", "duration", "run") and any(map(_ZERO_PADDED.fullmatch, values))
    for mark in ".,":
        certain = marks == {mark} or (mark == "." and not marks) or _shows_decimal_mark(values, mark)
        if not is_code and _are_numbers(values, mark) and (certain or not any(mark in v for v in values)):
            plain = text.mask(text.isin(MISSING)).str.replace(",", ".").str.replace("−", "-")
            return pd.to_numeric(plain)
    return text
