"""Tables in memory: their columns, missing values and runs."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from voxlight.data.errors import InputError, listing, unknown

MISSING = ("n/a", "")
BASELINE = "rest"
RUN_KEY = ("subject", "session", "run")


def as_table(table: pd.DataFrame | Mapping[str, Any], name: str) -> pd.DataFrame:
    """Copy a DataFrame or a dict of columns, with rows counted from 0 and `MISSING` cells as NaN."""
    if not isinstance(table, pd.DataFrame | Mapping):
        raise InputError(f"{name} is a {type(table).__name__}. Give a DataFrame or a dict of columns.")
    if isinstance(table, Mapping):
        # pandas would align Series on their indices, and so reorder rows.
        table = {key: item.array if isinstance(item, pd.Series) else item for key, item in table.items()}
    try:
        frame = pd.DataFrame(table).reset_index(drop=True).rename(columns=str)
    except ValueError as error:
        raise InputError(f"{name} is not a table ({error}). Give columns of one length.") from error
    if frame.columns.has_duplicates:
        repeated = listing(frame.columns[frame.columns.duplicated()])
        raise InputError(f"{name} has more than one column called {repeated}. Rename or remove one.")
    frame = frame.copy()
    for key in frame.select_dtypes(exclude=["number", "bool"]):
        frame[key] = frame[key].mask(frame[key].isin(MISSING))
    return frame


def column(table: pd.DataFrame, name: str, where: str = "the samples") -> pd.Series:
    """Look a column up by name, or else by the one name that differs from it only in letter case."""
    alike = [own for own in table.columns if isinstance(name, str) and own.casefold() == name.casefold()]
    if name not in alike and len(alike) != 1:
        raise unknown("column", name, table.columns, where)
    return table[name if name in alike else alike[0]]


def complete(table: pd.DataFrame, name: str) -> pd.Series:
    """Look up a column that must have a value in every row."""
    values = column(table, name)
    if values.isna().any():
        raise InputError(
            f"Column {name!r} is empty for samples {listing(values.index[values.isna()])} (counted from 0). "
            "Give it a value in each."
        )
    return values


def as_text(value: object) -> str:
    """Spell a label so that 1, 1.0 and "1" are the same.

    >>> as_text(1.0), as_text("1"), as_text(22.5)
    ('1', '1', '22.5')
    """
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return str(value)


def as_regressors(values: pd.Series) -> np.ndarray:
    """Give a column of numbers as it is, and one of text as an indicator for each value."""
    numbers = pd.to_numeric(values.astype(object), errors="coerce").to_numpy(float, na_value=np.nan)
    if isinstance(values.dtype, pd.CategoricalDtype) or np.isnan(numbers).all():
        numbers = np.where(values.isna(), np.nan, 1)[:, None] * pd.get_dummies(values).to_numpy(float)
    bad = ~np.isfinite(numbers.reshape(len(values), -1)).all(axis=1) | values.isna().to_numpy()
    if bad.any():
        raise InputError(
            f"Column {values.name!r} is {listing(values[bad], 4)} in rows {listing(values.index[bad], 4)}. "
            "Give it a number in every row that is used, or text in every one."
        )
    return numbers
