"""Reading tables from files or memory, and checking their names and labels."""

import os
import unicodedata
from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from voxlight.data.errors import InputError
from voxlight.data.notes import Note, warn
from voxlight.data.tables import BASELINE, as_numbers, as_table, as_text
from voxlight.io.cells import read_bare, read_columns
from voxlight.io.files import existing_file, is_path
from voxlight.io.layout import STANDARD_COLUMNS, fold

TableSource: TypeAlias = str | os.PathLike[str] | pd.DataFrame | Mapping[str, Any]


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
    table = read_columns(existing_file(source, name), name)
    table.columns = pd.Index(standard_names(table.columns.tolist(), STANDARD_COLUMNS).values())
    return table


def read_samples(source: TableSource) -> pd.DataFrame:
    """Read a table with a row for each sample, and refuse a stray word that would become a run of its own."""
    table = read_table(source, "samples")
    table = table.rename(columns=standard_names(table, STANDARD_COLUMNS))
    if "run" not in table or table["run"].dtype.kind in "iu":
        return table
    runs = table["run"].dropna().astype(str)
    stray = runs[~np.isfinite(as_numbers(runs))]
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
    values = read_bare(existing_file(source, name), name) if is_path(source) else source
    if values is None and is_path(source):
        return read_table(source, name)
    try:
        table = pd.DataFrame(np.asarray(values, dtype=float))
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} is not a table of numbers ({error}). Give a path, a table or an array.") from error
    return table.set_axis([str(i + 1) for i in range(table.shape[1])], axis="columns")


def standard_names(columns: Iterable[str], wanted: Iterable[str]) -> dict[str, str]:
    """Map each column to the wanted name that it spells in another way, or else to itself.

    >>> standard_names(["Trial Type", "RT"], ["trial_type"])
    {'Trial Type': 'trial_type', 'RT': 'RT'}
    """
    names = {key: key for key in columns}
    folded = {key: fold(key) for key in names}
    for name in wanted:
        spelt = fold(name)
        matches = [key for key, own in folded.items() if own == spelt]
        if len(matches) == 1:
            names[matches[0]] = name
    return names


def review_labels(labels: pd.Series) -> list[Note]:
    """Warn of labels that differ only in letter case or punctuation, or that look like missing values."""
    spellings = {BASELINE: BASELINE} | dict.fromkeys(("n/a", "#n/a", "nan"), "n/a")
    notes = []
    for label in dict.fromkeys(map(as_text, labels.dropna().unique())):
        plain = unicodedata.normalize("NFKC", label).casefold().strip().rstrip(".")
        if (first := spellings.setdefault(plain, label)) != label:
            text = f"The label {label!r} was kept apart from {first!r}. If they are the same, spell them alike."
            notes.append(warn("labels", text))
    return notes
