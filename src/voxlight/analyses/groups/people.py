"""The participants table, matched to the subjects of a test."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from voxlight.data.errors import InputError, listing, unknown
from voxlight.data.notes import Note, warn
from voxlight.data.tables import as_numbers, as_regressors, as_text, column
from voxlight.io.participants import load_participants
from voxlight.jit.vectors import Floats

MAX_COVARIATES = 25_000
"""Of subjects × columns, which the bootstrap holds 2,000 times."""
_WHERE = "the participants"


def as_names(names: str | Iterable[str] | None) -> list[str]:
    """Take one column's name, several, or none."""
    return [names] if isinstance(names, str) else list(dict.fromkeys(names or ()))


def match(participants: Any, subjects: Iterable[str]) -> tuple[pd.DataFrame, list[Note]]:
    """Give each subject's row, indexed by identifier."""
    if participants is None:
        raise InputError("This test needs participants: a table with a participant_id column. Give one.")
    table, subjects = load_participants(participants), list(subjects)
    table = table.set_axis(table["subject"].tolist())
    extra = table.index[~table.index.isin(subjects)].tolist()
    if unmatched := [name for name in subjects if name not in table.index]:
        rest = f" Its rows {listing(extra)} have no result." if extra else ""
        raise InputError(f"Subjects {listing(unmatched)} have no row in {_WHERE}.{rest} Spell the identifiers alike.")
    notes = [warn("Subjects", f"Participants {listing(extra)} have no result, and are in no test.")] if extra else []
    return table.loc[subjects], notes


def complete_rows(
    table: pd.DataFrame, names: Sequence[str], test: str = "this test"
) -> tuple[pd.DataFrame, list[Note]]:
    """Drop the subjects that lack a value in any of some columns, and say so."""
    missing = pd.DataFrame({name: column(table, name, _WHERE).isna() for name in names}, table.index, dtype=bool)
    dropped = missing.any(axis="columns")
    if not dropped.any():
        return table, []
    lacking = listing(missing.columns[missing.any()])
    text = f"Subjects {listing(table.index[dropped], 50)} lack {lacking}, and were left out of {test}."
    return table[~dropped], [warn("Subjects", text)]


def numbers(table: pd.DataFrame, name: str) -> Floats:
    """Read a column of scores, which must vary."""
    cells = column(table, name, _WHERE)
    values = as_numbers(cells)
    if (bad := ~np.isfinite(values)).any():
        raise InputError(
            f"Column {name!r} is {listing(cells[bad], 4)} for subjects {listing(cells.index[bad], 4)}. "
            "Give a number, or n/a for a missing one."
        )
    if len(values) and not np.ptp(values):
        raise InputError(f"Column {name!r} is {values[0]:g} for every subject in the test. Give a score that varies.")
    return values


def covariate_matrix(table: pd.DataFrame, names: Sequence[str]) -> Floats:
    """Give centred covariates of unit size. A column of text gets an indicator for each value."""
    matrix = np.column_stack([np.empty((len(table), 0)), *(as_regressors(column(table, n, _WHERE)) for n in names)])
    matrix = matrix[:, np.ptp(matrix, axis=0) > 0]
    if matrix.size > MAX_COVARIATES:
        raise InputError(
            f"Covariates {listing(names)} make {matrix.shape[1]:,} columns × {len(matrix):,} subjects, and the limit "
            f"is {MAX_COVARIATES:,}. A column of text makes one for each value: give numbers, or fewer covariates."
        )
    return (matrix - matrix.mean(axis=0)) / matrix.std(axis=0)


def choose_groups(table: pd.DataFrame, by: str, groups: Sequence[Any] | None) -> tuple[pd.Series, list[str]]:
    """Give the group of each subject that is in one of two groups, and the two."""
    labels = column(table, by, _WHERE).map(as_text)
    present = sorted(set(labels))
    chosen = present if groups is None else [as_text(name) for name in np.atleast_1d(np.array(groups, object))]
    for name in chosen:
        if name not in present:
            raise unknown("group", name, present, f"column {by!r}")
    if len(set(chosen)) != 2 or len(chosen) != 2:
        raise InputError(f"Two groups are compared, but column {by!r} gives {listing(chosen)}. Name two with groups=.")
    return labels[labels.isin(chosen)], chosen
