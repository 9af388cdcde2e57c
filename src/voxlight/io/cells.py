"""From the cells of a text file or a workbook to columns of numbers and text."""

import io
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from voxlight.data.errors import InputError, listing
from voxlight.data.limits import check_memory
from voxlight.data.tables import MISSING
from voxlight.io import layout
from voxlight.io.files import read_text
from voxlight.io.layout import TIMES, Rows
from voxlight.io.workbooks import WORKBOOKS

_ZERO_PADDED = re.compile(r"\x000\d+\0")
_CHUNK_BYTES = 1 << 16
_BYTES_PER_LETTER = 20  # of a table that is split into Python's strings


def read_columns(path: Path, name: str) -> pd.DataFrame:
    """Read a table with a header. A column is numeric if all its cells are unambiguous numbers."""
    if _is_workbook(path):
        return _from_rows(layout.sheet_rows(path), path)
    text = _text(path, name)
    head = layout.head_of(text)
    separator = layout.find_separator(head)
    if len(head) < len(text):
        # What is irregular is read again, row by row, which can mend it or name its line.
        with suppress(ValueError):
            return _from_regular_text(text, separator, layout.split_text(head, separator), path)
    return _from_rows(_rows(text, separator, path), path)


def read_bare(path: Path, name: str) -> np.ndarray | None:
    """Read rows of numbers, or give None if the file has a header. Lines that start with # are comments."""
    if _is_workbook(path):
        rows = layout.sheet_rows(path)
        return _bare_numbers(rows, path) if layout.are_bare(rows) else None
    text = _text(path, name)
    text = re.sub(r"(?m)^[ \t]*#.*$", "", text) if "#" in text else text
    if (separator := layout.find_bare_separator(text, path)) is None:
        return None
    with suppress(ValueError):
        return np.loadtxt(text.split("\n"), delimiter=separator.strip() or None, comments=None, ndmin=2)
    return _bare_numbers(_rows(text, separator, path), path)


def read_square(path: Path, name: str) -> pd.DataFrame:
    """Read a square matrix whose rows and columns are named."""
    if _is_workbook(path):
        rows = layout.sheet_rows(path)
    else:
        rows = _rows(text := _text(path, name), layout.find_separator(layout.head_of(text)), path)
    columns, labels, body = layout.split_square(rows, path)
    if any(any(cells[len(columns) :]) for cells in body):
        raise InputError(f"A row of {path} has more values than its {len(columns)} conditions. Give one for each.")
    cells = [cell for row in body for cell in [*row, *[""] * len(columns)][: len(columns)]]
    cells = ["" if cell.lower() in ("nan", "na", "-") else cell for cell in cells]
    values = _parse(cells, layout.shown_marks([cells]), "value", path)
    return pd.DataFrame(values.reshape(len(labels), -1), labels, columns)


def _is_workbook(path: Path) -> bool:
    return path.suffix.lower() in WORKBOOKS


def _text(path: Path, name: str) -> str:
    text = read_text(path, name)
    if "\0" in text:
        raise InputError(f"{path} is not UTF-8 text: it has zero bytes. Save it with the encoding UTF-8.")
    return re.sub(r"(?m)^```\w*$", "", text) if "`" in text else text


def _rows(text: str, separator: str, path: Path) -> Rows:
    fix = "Save it with one header, decimal points, n/a for missing values and the same number of cells on every line."
    check_memory(_BYTES_PER_LETTER * len(text), f"Reading {path} row by row", fix)
    return layout.split_text(text, separator, path)


def _from_rows(rows: Rows, path: Path) -> pd.DataFrame:
    header, body = layout.split_header(rows, path)
    columns = {name: cells for name, cells in zip(header, _columns(header, body, path), strict=True) if name}
    shown = layout.shown_marks(columns.values())
    return pd.DataFrame({name: _parse(cells, shown, name, path) for name, cells in columns.items()}, copy=False)


def _columns(header: list[str], body: Rows, path: Path) -> list[tuple[str, ...]]:
    """Give the cells below each of the header's."""
    for line, cells in body:
        if any(cells[len(header) :]):
            raise InputError(
                f"Line {line} of {path} has {len(cells)} cells ({listing(cells)}), but the header has "
                f"{len(header)} ({listing(header)}). Name every column, and put cells that hold the "
                "separator, such as numbers with decimal commas, in quotation marks."
            )
    blanks = [""] * len(header)
    return list(zip(*((cells + blanks)[: len(header)] for _, cells in body), strict=True))


def _from_regular_text(text: str, separator: str, head: Rows, path: Path) -> pd.DataFrame:
    """Let pandas read a long table in the layout of its head. Raise a ValueError if the rest is not like that."""
    header, body = layout.split_header(head, path)
    content = text.split("\n", max(line for line, _ in head if line < body[0][0]))[-1].encode()

    def read(**options: Any) -> pd.DataFrame:
        options |= {"sep": r"\s+" if separator == " " else separator, "header": None, "skipinitialspace": True}
        return pd.read_csv(io.BytesIO(content), keep_default_na=False, na_values=MISSING, low_memory=False, **options)

    table = read().copy()  # which joins the columns into blocks, and makes what follows quick
    if table.shape[1] != len(header) or (table[0].hasnans and table.isna().all(axis="columns").any()):
        raise ValueError("some rows are empty, or not as wide as the header")
    texts = {i: table[i] for i, dtype in enumerate(table.dtypes) if dtype.kind == "O"}
    if doubtful := _misread(table, texts, _may_have_codes(content, separator)):
        texts |= dict(read(usecols=doubtful, dtype=str).items())
    coded = {i: pd.factorize(own.to_numpy(object), use_na_sentinel=False) for i, own in texts.items()}
    cells = {i: [cell.strip() if isinstance(cell, str) else "" for cell in own] for i, (_, own) in coded.items()}
    shown = layout.shown_marks(cells.values())
    if "," in shown or any((header[i] and header[i] in own) or "\n" in "".join(own) for i, own in cells.items()):
        raise ValueError("there are decimal commas, repeated headers or stray quotation marks")
    for i, own in cells.items():
        table[i] = _parse(own, shown, header[i], path)[coded[i][0]]
    table.columns = pd.Index(header)
    return table.drop(columns="") if "" in header else table


def _misread(table: pd.DataFrame, texts: dict[int, pd.Series], codes: bool) -> list[int]:
    """List the columns in which pandas may have made truth values or numbers of words, or numbers of codes."""
    kinds = np.array([dtype.kind for dtype in table.dtypes])
    doubtful = (kinds == "b") | (codes & np.isin(kinds, ["i", "u"]))
    values = table.iloc[:, kinds == "f"].to_numpy(float)
    doubtful[kinds == "f"] = np.isinf(values).any(axis=0) | (codes and ~(values > np.floor(values)).any(axis=0))
    doubtful[[i for i, own in texts.items() if pd.api.types.infer_dtype(own) != "string"]] = True
    return np.flatnonzero(doubtful).tolist()


def _may_have_codes(content: bytes, separator: str) -> bool:
    """Tell whether any cell begins with 0 and another digit."""
    letters = np.frombuffer(b"\n" + content, np.uint8)
    for start in range(0, len(letters), _CHUNK_BYTES):
        some = letters[start : start + _CHUNK_BYTES + 2]
        opens = (some[:-2] <= ord('"')) | (some[:-2] == ord(separator))  # white space comes before the quotation mark
        if (opens & (some[1:-1] == ord("0")) & (some[2:] - ord("0") < 10)).any():
            return True
    return False


def _has_codes(cells: Sequence[str]) -> bool:
    return bool(_ZERO_PADDED.search("\0".join(["", *cells, ""])))


def _parse(cells: Sequence[str], shown: set[str], name: str, path: Path) -> Any:
    """Make a column numeric where that is safe. Codes such as 007, and a doubtful 1,200, stay text."""
    is_time = layout.fold(name) in TIMES
    if is_time or layout.fold(name) == "run" or not _has_codes(cells):
        for mark in (mark for mark in ".," if layout.are_numbers(cells, mark)):
            if layout.is_decimal(mark, cells, shown):
                return pd.to_numeric(np.array([cell or None for cell in _plain(cells)], object))
            if is_time:
                row = next(i for i, cell in enumerate(cells) if mark in cell)
                raise InputError(
                    f"The {name} in row {row + 1} of {path} is {cells[row]!r}, where {mark!r} may mark "
                    "decimals or thousands. Use a decimal point throughout, and no thousands separator."
                )
    return np.array([np.nan if cell in MISSING else cell for cell in cells], object)


def _plain(cells: Sequence[str]) -> list[str]:
    """Spell numbers as Python does, and leave missing ones empty."""
    return "\0".join(cells).replace(",", ".").replace("−", "-").replace("n/a", "").split("\0")


def _bare_numbers(rows: Rows, path: Path) -> np.ndarray:
    cells = [cell for _, own in rows for cell in own if not layout.NOT_FINITE.fullmatch(cell)]
    mark = "," if "," in layout.shown_marks([cells]) else "."
    for line, own in rows:
        if len(own) != len(rows[0][1]):
            raise InputError(
                f"Line {line} of {path} has {len(own)} values, but line {rows[0][0]} has {len(rows[0][1])}. "
                "Give the same number on every line."
            )
        if layout.are_numbers(own, mark):
            continue
        if odd := [cell for cell in own if not (layout.are_numbers([cell], mark) or layout.NOT_FINITE.fullmatch(cell))]:
            raise InputError(
                f"Line {line} of {path} has {odd[0]!r}. Give plain numbers, with a decimal point throughout and no "
                "thousands separator, or n/a."
            )
    return np.array([[cell or "nan" for cell in _plain(own)] for _, own in rows], float)
