"""The layout of a table as people save it. Its separator, header and decimal mark are found here, and only here."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import TypeAlias

from voxlight.data.errors import InputError, listing
from voxlight.data.tables import MISSING, RUN_KEY
from voxlight.io.workbooks import read_sheets

Rows: TypeAlias = list[tuple[int, list[str]]]
"""The cells of each row that is not empty, with its line number."""

TIMES = ("onset", "duration")
STANDARD_COLUMNS = (*TIMES, "trial_type", "condition", "block", "participant_id", *RUN_KEY)
_SEPARATORS = "\t;,| "
_LINES_SEARCHED, _LETTERS_SEARCHED = 50, 10_000
_NUMBER = {mark: rf"[-+−]?+(?:\d++[{mark}]?+\d*+|[{mark}]\d++)(?:[eE][-+]?+\d++)?+" for mark in ".,"}
_ANY_NUMBER = re.compile("|".join(_NUMBER.values()), re.ASCII)
_NUMBERS = {mark: re.compile(rf"(?:{number}\0)*+", re.ASCII) for mark, number in _NUMBER.items()}
_THOUSANDS = re.compile(r"[-+−]?[1-9]\d{0,2}[.,]\d{3}")
NOT_FINITE = re.compile(r"(?i)[-+]?(nan|inf|infinity)")


@lru_cache(maxsize=1 << 14)
def fold(name: str) -> str:
    """Spell a column's name without letter case, punctuation or a unit of seconds."""
    return re.sub(r"^#|[\s_.-]|[(\[](s|sec|seconds)[)\]]$", "", name.casefold())


_FOLDED = frozenset(map(fold, STANDARD_COLUMNS))


def head_of(text: str) -> str:
    """Give the first lines, which show the layout: fewer if they are long, but more than a title can have."""
    count = min(2 * text.count("\n", 0, _LETTERS_SEARCHED) + 4, 2 * _LINES_SEARCHED + 4)
    last = next(islice(re.finditer("\n", text), count - 1, None), None)
    return text if last is None else text[: last.end()]


def find_separator(head: str) -> str:
    """Choose among tabs, semicolons, commas, bars and spaces, for the head of a table with a header."""
    present = [separator for separator in _SEPARATORS if separator == "\t" or separator in head]
    return max(present, key=lambda each: _fit(split_text(head, each), each)) if len(present) > 1 else "\t"


def find_bare_separator(text: str, path: Path) -> str | None:
    """Choose the separator of rows of numbers, or give None if the first row is a header.

    A comma separates numbers only where nothing else does.
    """
    text = text.lstrip()
    first = text[: text.find("\n") + 1 or None].strip()
    spaced = re.search(r"[^,\s]\s+[^,\s]", first)
    separator = next((mark for mark in ";|" if mark in first), " " if spaced or "," not in first else ",")
    if not are_bare(split_text(first, separator)):
        return None
    if separator == "," and re.fullmatch(r"(?:[-+]?\d++ *+, *+\d++\s*+)++", text):
        raise InputError(
            f"The first row of {path} is {first!r}, which may be one number or two. "
            "Use a decimal point, and tabs or spaces between numbers."
        )
    return separator


def are_bare(rows: Rows) -> bool:
    """Tell whether rows begin with numbers, and so have no header."""
    return bool(rows) and all(_ANY_NUMBER.fullmatch(c) or NOT_FINITE.fullmatch(c) or c == "n/a" for c in rows[0][1])


def split_text(text: str, separator: str, path: Path | None = None) -> Rows:
    """Split text into rows. With the file's ``path`` a stray quotation mark is refused, and without, it ends them."""
    if separator == " ":
        text = "\n".join(line.strip(" ") for line in text.replace("\t", " ").split("\n"))
    strict = path is not None and separator != " "
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=strict)
    rows = []
    try:
        for row in reader:
            if any(cells := list(map(str.strip, row))):
                rows.append((reader.line_num, cells))
    except csv.Error as error:
        if path is not None:
            raise InputError(f"{path} has a stray quotation mark ({error}). Close or remove it.") from error
    return rows


def sheet_rows(path: Path) -> Rows:
    """Take the one sheet that holds anything, or else the one with standard column names."""
    sheets = read_sheets(path)
    tables = [title for title, rows in sheets.items() if _standard_count(rows[_header_row(rows)][1])]
    if len(sheets) > 1 and len(tables) != 1:
        raise InputError(
            f"{path} has several sheets that may hold the table ({listing(tables or sheets)}). "
            "Save the right one as a file of its own."
        )
    return sheets[tables[0]] if tables else next(iter(sheets.values()), [])


def split_header(rows: Rows, path: Path) -> tuple[list[str], Rows]:
    """Find the header, and give its cells and the rows below it."""
    if len(rows) < 2:
        raise InputError(f"{path} has no rows below a header. Give column names, and then a row for each.")
    start = _header_row(rows)
    line, header = rows[start]
    if _has_numbers(header) and not _standard_count(header):
        raise InputError(f"{path} has no header: line {line} holds {listing(header)}. Add a first row of column names.")
    body = [row for row in rows[start + 1 :] if row[1] != header]
    if not body:
        raise InputError(f"{path} has a header ({listing(header)}) but no rows. Add them.")
    if repeated := [name for name, count in Counter(header).items() if name and count > 1]:
        raise InputError(f"{path} has more than one column called {listing(repeated)}. Rename or remove one.")
    return ["", *header] if _has_row_numbers(header, body) else header, body


def split_square(rows: Rows, path: Path) -> tuple[list[str], list[str], list[list[str]]]:
    """Find the header of a square matrix, and give the names of its columns, those of its rows, and its cells."""
    lines = [cells for _, cells in rows]
    for at, header in enumerate(lines[:-2]):
        body, names = lines[at + 1 :], [cell for cell in header if cell]
        labels = [cells[0] for cells in body]
        if len(names) > len(body) and not names[0].strip("0.,e+"):
            break  # a diagonal's first 0, so there is no header
        if set(labels) <= set(names) and len(set(labels)) == len(labels) and len(names) - len(body) in (0, 1):
            return names[-len(body) :], labels, [cells[1:] for cells in body]
        named = len(names) == len(body) == len(set(names)) and all(header[: len(names)])
        if named and not any(any(cells[len(names) :]) for cells in body):
            return names, names, body
    raise InputError(
        f"{path} is not a square matrix that names its conditions, and they are never matched by order. Give it a "
        "header of their names, and a row for each that begins with its name."
    )


def are_numbers(cells: Iterable[str], mark: str) -> bool:
    """Tell whether all the cells that are not missing are numbers with this decimal mark."""
    return bool(_NUMBERS[mark].fullmatch("\0".join([*set(cells).difference(MISSING), ""])))


def shown_marks(columns: Iterable[Sequence[str]]) -> set[str]:
    """Give the decimal marks that columns of numbers have where they cannot separate thousands."""
    found = set[str]()
    for cells in columns:
        found |= {mark for mark in {".", ","} - found if _shows(cells, mark)}
    return found


def is_decimal(mark: str, cells: Sequence[str], shown: set[str]) -> bool:
    """Tell whether a mark in a column of numbers is surely the decimal one, given the table's `shown_marks`."""
    return (shown or {"."}) == {mark} or mark not in "".join(cells) or _shows(cells, mark)


def _shows(cells: Sequence[str], mark: str) -> bool:
    return any(mark in cell and not _THOUSANDS.fullmatch(cell) for cell in cells) and are_numbers(cells, mark)


def _has_numbers(cells: list[str]) -> bool:
    return any(map(_ANY_NUMBER.fullmatch, cells))


def _standard_count(cells: list[str]) -> int:
    """Count the standard column names in a row. One alone, beside a number, is a label such as "run"."""
    count = len(_FOLDED & {fold(cell) for cell in cells if not cell[-1:].isdigit()})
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


def _has_row_numbers(header: list[str], body: Rows) -> bool:
    """Recognise R's write.table, which numbers the rows and gives that column no header cell."""
    return all(
        len(cells) == len(header) + 1 and cells[-1] and cells[0] == str(i) for i, (_, cells) in enumerate(body, 1)
    )
