"""Reading tables as people save them: the header, the separator and the decimal mark are found here."""

import csv
import gzip
import io
import os
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from voxlight.data.errors import InputError, listing
from voxlight.data.notes import Note, warn
from voxlight.data.tables import BASELINE, MISSING, RUN_KEY, as_table, as_text
from voxlight.io.files import existing_file, is_path
from voxlight.io.workbooks import WORKBOOKS, read_sheets

TableSource: TypeAlias = str | os.PathLike[str] | pd.DataFrame | Mapping[str, Any]
Rows: TypeAlias = list[tuple[int, list[str]]]

_TIMES = ("onset", "duration")
STANDARD_COLUMNS = (*_TIMES, "trial_type", "condition", "block", "participant_id", *RUN_KEY)
_SEPARATORS = "\t;,| "
_LINES_SEARCHED = 50
_LETTERS_SEARCHED = 200_000
_NUMBER = {mark: re.compile(rf"[-+−]?(\d+[{mark}]?\d*|[{mark}]\d+)([eE][-+]?\d+)?", re.ASCII) for mark in ".,"}
_THOUSANDS = re.compile(r"[-+−]?[1-9]\d{0,2}[.,]\d{3}")
_ZERO_PADDED = re.compile(r"0\d+")


def read_table(source: TableSource, name: str) -> pd.DataFrame:
    """Read a table from a text file or an xlsx workbook, or copy one that is in memory.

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
    rows = _sheet_rows(path) if path.suffix.lower() in WORKBOOKS else _text_rows(read_text(path, name), path)
    header, body = _split(rows, path)
    cells = _columns(header, body, path)
    marks = {mark for values in cells.values() for mark in ".," if _shows_decimal_mark(values, mark)}
    names = standard_names(cells, STANDARD_COLUMNS)
    return as_table({names[key]: _parse(cells[key], marks, names[key], path) for key in cells}, name)


def read_samples(source: TableSource) -> pd.DataFrame:
    """Read a table with a row for each sample, and refuse a stray word that would become a run of its own."""
    table = read_table(source, "samples")
    table = table.rename(columns=standard_names(table, STANDARD_COLUMNS))
    runs = table.run.dropna().astype(str) if "run" in table else pd.Series(dtype=str)
    stray = runs[~np.isfinite(pd.to_numeric(runs, errors="coerce").astype(float))]
    if 0 < len(stray) < len(runs) and stray.value_counts().min() == 1:
        value, name = stray.value_counts().idxmin(), source if is_path(source) else "The table of samples"
        raise InputError(
            f"{name} has the run {value!r} in row {stray.index[stray == value][0] + 1}, among runs that are "
            "numbers. Give the number of that sample's run."
        )
    return table


def read_numbers(source: Any, name: str) -> pd.DataFrame:
    """Read a table that may be bare numbers, as FSL, AFNI and SPM write them, or an array in memory.

    Without a header, the columns are called "1", "2" and so on, and lines that start with # are comments.
    """
    if isinstance(source, pd.DataFrame | Mapping):
        return as_table(source, name)
    if not isinstance(source, str | os.PathLike):
        return _numbered(source, name)
    path = existing_file(source, name)
    if path.suffix.lower() in WORKBOOKS:
        rows = _sheet_rows(path)
    else:
        rows = _bare_rows(re.sub(r"(?m)^[ \t]*#.*$", "", read_text(path, name)), path)
    if not rows or not all(map(_is_value, rows[0][1])):
        return read_table(path, name)
    for line, cells in rows:
        if len(cells) != len(rows[0][1]):
            raise InputError(
                f"Line {line} of {path} has {len(cells)} values, but line {rows[0][0]} has {len(rows[0][1])}. "
                "Give the same number on every line."
            )
    _refuse_doubtful_commas(rows, path)
    return _numbered([_values(cells, line, path) for line, cells in rows], name)


def read_text(path: Path, name: str) -> str:
    """Read a UTF-8 text file, which may be gzipped."""
    try:
        with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8-sig") as file:
            return unicodedata.normalize("NFC", file.read())
    except UnicodeDecodeError as error:
        raise InputError(
            f"{path} ({name}) is not UTF-8 text: byte {error.start} is {error.object[error.start]:#04x}. "
            "Save it as xlsx, or as text with the encoding UTF-8."
        ) from error
    except (OSError, EOFError) as error:
        raise InputError(f"{path} ({name}) cannot be read ({error}). Check the file.") from error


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


def review_labels(labels: pd.Series) -> list[Note]:
    """Warn of labels that differ only in letter case or punctuation, or that look like missing values."""
    spellings = {BASELINE: BASELINE} | dict.fromkeys(("n/a", "#n/a", "nan"), "n/a")
    notes = []
    for label in labels.dropna().map(as_text).unique():
        plain = unicodedata.normalize("NFKC", label).casefold().strip().rstrip(".")
        if (first := spellings.setdefault(plain, label)) != label:
            text = f"The label {label!r} was kept apart from {first!r}. If they are the same, spell them alike."
            notes.append(warn("labels", text))
    return notes


@lru_cache(maxsize=1 << 14)
def _fold(name: str) -> str:
    return re.sub(r"^#|[\s_.-]|[(\[](s|sec|seconds)[)\]]$", "", name.casefold())


def _sheet_rows(path: Path) -> Rows:
    """Take the one sheet that holds anything, or else the one with standard column names."""
    sheets = read_sheets(path)
    tables = [title for title, rows in sheets.items() if _standard_count(rows[_header_row(rows)][1])]
    if len(sheets) > 1 and len(tables) != 1:
        raise InputError(
            f"{path} has several sheets that may hold the table ({listing(tables or sheets)}). "
            "Save the right one as a file of its own."
        )
    return sheets[tables[0]] if tables else next(iter(sheets.values()), [])


def _bare_rows(text: str, path: Path) -> Rows:
    """Split rows of numbers. A comma separates them only where nothing else does."""
    first = text.strip().partition("\n")[0].strip()
    spaced = re.search(r"[^,\s]\s+[^,\s]", first)
    separator = next((mark for mark in ";|" if mark in first), " " if spaced or "," not in first else ",")
    rows = _rows(text, separator)
    if separator == "," and all(re.fullmatch(r"[-+]?\d+,\d+", ",".join(cells)) for _, cells in rows):
        raise InputError(
            f"Line {rows[0][0]} of {path} is {first!r}, which may be one number or two. "
            "Use a decimal point, and tabs or spaces between numbers."
        )
    return rows


def _is_value(cell: str) -> bool:
    return _has_numbers([cell]) or cell.lower().lstrip("+-") in ("n/a", "nan", "inf")


def _refuse_doubtful_commas(rows: Rows, path: Path) -> None:
    """A comma in a number is its decimal mark only if the file has no points, and no thousands explain them all."""
    commas = [(line, cell) for line, cells in rows for cell in cells if "," in cell]
    if commas and (all(_THOUSANDS.fullmatch(cell) for _, cell in commas) or any("." in "".join(r) for _, r in rows)):
        raise InputError(
            f"Line {commas[0][0]} of {path} has {commas[0][1]!r}, where the comma may mark decimals or thousands. "
            "Use a decimal point throughout, and no thousands separator."
        )


def _values(cells: list[str], line: int, path: Path) -> np.ndarray:
    try:
        return np.array(
            ["nan" if cell in MISSING else cell.replace(",", ".").replace("−", "-") for cell in cells], float
        )
    except ValueError as error:
        raise InputError(f"Line {line} of {path} is not all numbers ({error}). Give plain numbers, or n/a.") from error


def _numbered(values: Any, name: str) -> pd.DataFrame:
    try:
        table = pd.DataFrame(np.asarray(values, dtype=float))
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} is not a table of numbers ({error}). Give a path, a table or an array.") from error
    return table.set_axis([str(i + 1) for i in range(table.shape[1])], axis="columns")


def _text_rows(text: str, path: Path) -> Rows:
    """Find the separator, and split the text at it."""
    if "\0" in text:
        raise InputError(f"{path} is not UTF-8 text: it has zero bytes. Save it with the encoding UTF-8.")
    text = re.sub(r"(?m)^```\w*$", "", text)
    head = text[: text.find("\n", _LETTERS_SEARCHED) + 1 or None]
    head = head if head.count("\n") > _LINES_SEARCHED else text
    separator = max(_SEPARATORS, key=lambda separator: _fit(_rows(head, separator), separator))
    try:
        return _rows(text, separator, strict=separator != " ")
    except csv.Error as error:
        raise InputError(f"{path} has a stray quotation mark ({error}). Close or remove it.") from error


def _split(rows: Rows, path: Path) -> tuple[list[str], Rows]:
    """Find the header, and return its cells and the rows below it."""
    if len(rows) < 2:
        raise InputError(f"{path} has no rows below a header. Give column names, and then a row for each.")
    start = _header_row(rows)
    line, header = rows[start]
    if _has_numbers(header) and not _standard_count(header):
        raise InputError(f"{path} has no header: line {line} holds {listing(header)}. Add a first row of column names.")
    return header, [row for row in rows[start + 1 :] if row[1] != header]


def _rows(text: str, separator: str, *, strict: bool = False) -> Rows:
    """Split text into rows that are not empty, each with its line number."""
    if separator == " ":
        text = re.sub(r"(?m)^[ \t]+|[ \t]+$", "", text).replace("\t", " ")
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=strict)
    rows = []
    try:
        for row in reader:
            cells = list(map(str.strip, row))
            if any(cells):
                rows.append((reader.line_num, cells))
    except csv.Error:
        if strict:
            raise
    return rows


def _has_numbers(cells: list[str]) -> bool:
    return any(pattern.fullmatch(cell) for cell in cells for pattern in _NUMBER.values())


def _standard_count(cells: list[str]) -> int:
    """Count the standard column names in a row. One alone, beside a number, is a label such as "run"."""
    count = len(set(map(_fold, STANDARD_COLUMNS)) & set(map(_fold, cells)))
    return 0 if count == 1 and _has_numbers(cells) else count


def _fit(rows: Rows, separator: str) -> tuple[int, float]:
    """Score a separator by the standard names it finds, then by the share of rows it splits alike."""
    if not rows:
        return 0, 0.0
    start = _header_row(rows)
    width, known = len(rows[start][1]), _standard_count(rows[start][1])
    if width == 1:
        return known, 0.0
    widths = Counter(len(cells) for _, cells in rows[start:])
    alike = (widths[width] + widths[width + 1]) / widths.total()
    if separator == " ":
        # Names and labels may hold spaces, so these separate only where nothing else does.
        alike = 0.5 * (alike == 1)
    return (known, alike) if alike >= 0.5 or known > 1 else (0, 0.0)


def _header_row(rows: Rows) -> int:
    """Find the first row that is as wide as the table, preferring one with standard column names."""
    widths = Counter(
        len(cells) if cells[-1] else max(i for i, cell in enumerate(cells, 1) if cell) for _, cells in rows
    )
    width = max(widths, key=lambda width: (widths[width], width))
    # The first column may be row numbers, without a name.
    least = max(width - 1, min(width, 2))
    wide = [i for i, (_, cells) in enumerate(rows[:_LINES_SEARCHED]) if sum(map(bool, cells)) >= least] or [0]
    counts = [_standard_count(rows[i][1]) for i in wide]
    # A standard name that stands alone in several rows is a label.
    return wide[0] if max(counts) == 1 < sum(counts) else wide[counts.index(max(counts))]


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
    return {name: [cells[i] if i < len(cells) else "" for _, cells in body] for i, name in enumerate(header) if name}


def _has_row_numbers(header: list[str], body: Rows) -> bool:
    """Recognise R's write.table, which numbers the rows and gives that column no header cell."""
    return all(
        len(cells) == len(header) + 1 and cells[-1] and cells[0] == str(i) for i, (_, cells) in enumerate(body, 1)
    )


def _are_numbers(values: list[str], mark: str) -> bool:
    return all(map(_NUMBER[mark].fullmatch, set(values).difference(MISSING)))


def _shows_decimal_mark(values: list[str], mark: str) -> bool:
    """Tell whether a column of numbers has the mark where it cannot separate thousands."""
    return any(mark in v and not _THOUSANDS.fullmatch(v) for v in set(values)) and _are_numbers(values, mark)


def _parse(values: list[str], marks: set[str], name: str, path: Path) -> pd.Series:
    """Make a column numeric where that is safe. Codes such as 007, and a doubtful 1,200, stay text.

    ``marks`` holds the decimal marks that the table as a whole is seen to use.
    """
    if name not in (*_TIMES, "run") and any(map(_ZERO_PADDED.fullmatch, set(values))):
        return pd.Series(values)
    for mark in ".,":
        if not _are_numbers(values, mark):
            continue
        row = next((i for i, value in enumerate(values) if mark in value), None)
        if row is None or (marks or {"."}) == {mark} or _shows_decimal_mark(values, mark):
            places, distinct = pd.factorize(np.array(values, object))
            plain = [None if value in MISSING else value.replace(",", ".").replace("−", "-") for value in distinct]
            return pd.Series(pd.to_numeric(np.array(plain, object))[places])
        if name in _TIMES:
            raise InputError(
                f"The {name} in row {row + 1} of {path} is {values[row]!r}, where {mark!r} may mark "
                "decimals or thousands. Use a decimal point throughout, and no thousands separator."
            )
    return pd.Series(values)
