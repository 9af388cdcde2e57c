"""The cells of an Excel workbook, as text."""

from pathlib import Path
from typing import Any
from zipfile import BadZipFile

from voxlight.data.errors import InputError
from voxlight.data.limits import check_memory
from voxlight.data.tables import as_text

WORKBOOKS = (".xlsx", ".xlsm")
_BYTES_PER_BYTE = 150  # a cell is about 6 bytes of the file, and twice 400 in openpyxl


def read_sheets(path: Path) -> dict[str, list[tuple[int, list[str]]]]:
    """Give the rows that are not empty, each with its number, of every visible sheet that has any."""
    from openpyxl import load_workbook

    check_memory(_BYTES_PER_BYTE * path.stat().st_size, f"Reading {path}", "Save the table as text.")
    try:
        values, formulas = (load_workbook(path, data_only=cached) for cached in (True, False))
    except (BadZipFile, KeyError, OSError, SyntaxError, ValueError) as error:
        raise InputError(f"{path} is not an xlsx workbook, or is damaged ({error}). Save it again.") from error
    visible = [sheet for sheet in values.worksheets if sheet.sheet_state == "visible"]
    sheets = {sheet.title: _rows(sheet, formulas[sheet.title], path) for sheet in visible}
    return {title: rows for title, rows in sheets.items() if rows}


def _rows(sheet: Any, formulas: Any, path: Path) -> list[tuple[int, list[str]]]:
    for area in list(sheet.merged_cells.ranges):
        # Cells merged down a column show one value for all their rows.
        sheet.unmerge_cells(area.coord)
        for row in range(area.min_row + 1, area.max_row + 1):
            sheet.cell(row, area.min_col).value = sheet.cell(area.min_row, area.min_col).value
    rows = []
    for number, cells in enumerate(sheet.iter_rows(min_col=sheet.min_column), 1):
        for cell in cells:
            # A formula that gave empty text is saved with the type "str".
            uncomputed = cell.value is None and cell.data_type == "n" and formulas[cell.coordinate].data_type == "f"
            if uncomputed or cell.data_type == "e":
                held = "a formula that was never computed" if uncomputed else f"the error {cell.value}"
                raise InputError(f"Cell {cell.coordinate} of {path} holds {held}. Give it a value, or n/a.")
        texts = ["" if cell.value is None else as_text(cell.value).strip() for cell in cells]
        if any(texts):
            rows.append((number, texts))
    return rows
