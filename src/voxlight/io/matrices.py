"""A square matrix whose rows and columns are named, from a text file or a workbook."""

import os
from pathlib import Path

import pandas as pd

from voxlight.data.errors import InputError
from voxlight.io.files import existing_file
from voxlight.io.tables import _parse, _sheet_rows, _shows_decimal_mark, _text_rows, read_text
from voxlight.io.workbooks import WORKBOOKS


def read_matrix(source: str | os.PathLike[str], name: str) -> pd.DataFrame:
    """Read a header of names, and below it a row for each, which may begin with its name.

    The corner cell may be empty or absent, and a title may stand above. Empty cells are NaN.
    """
    path = existing_file(source, name)
    numbered = _sheet_rows(path) if path.suffix.lower() in WORKBOOKS else _text_rows(read_text(path, name), path)
    rows = [cells for _, cells in numbered]
    for at, header in enumerate(rows[:-2]):
        body, names = rows[at + 1 :], [cell for cell in header if cell]
        labels = [cells[0] for cells in body]
        if len(names) > len(body) and not names[0].strip("0.,e+"):
            break  # a diagonal's first 0, so there is no header
        if set(labels) <= set(names) and len(set(labels)) == len(labels) and len(names) - len(body) in (0, 1):
            return _table([cells[1:] for cells in body], labels, names[-len(body) :], path)
        if len(names) == len(body) == len(set(names)) and all(header[: len(names)]) and not _is_wider(names, body):
            return _table(body, names, names, path)
    raise InputError(
        f"{path} is not a square matrix that names its conditions, and they are never matched by order. Give it a "
        "header of their names, and a row for each that begins with its name."
    )


def _is_wider(names: list[str], body: list[list[str]]) -> bool:
    """Tell whether some row has more cells than there are names."""
    return any(any(cells[len(names) :]) for cells in body)


def _table(body: list[list[str]], rows: list[str], columns: list[str], path: Path) -> pd.DataFrame:
    if any(any(cells[len(columns) :]) for cells in body):
        raise InputError(f"A row of {path} has more values than its {len(columns)} conditions. Give one for each.")
    cells = [cell for row in body for cell in [*row, *[""] * len(columns)][: len(columns)]]
    cells = ["" if cell.lower() in ("nan", "na", "-") else cell for cell in cells]
    values = _parse(cells, {mark for mark in ".," if _shows_decimal_mark(cells, mark)}, "value", path)
    return pd.DataFrame(values.to_numpy().reshape(len(rows), -1), rows, columns)
