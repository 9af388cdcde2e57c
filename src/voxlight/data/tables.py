"""Tables in memory: their columns, missing values and runs."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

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
        frame = pd.DataFrame(table, copy=True)
    except ValueError as error:
        raise InputError(f"{name} is not a table ({error}). Give columns of one length.") from error
    frame.index, frame.columns = pd.RangeIndex(len(frame)), pd.Index([*map(str, frame.columns.tolist())], dtype=str)
    if frame.columns.has_duplicates:
        repeated = listing(frame.columns[frame.columns.duplicated()])
        raise InputError(f"{name} has more than one column called {repeated}. Rename or remove one.")
    for key in frame.columns[[dtype.kind not in "biufmM" for dtype in frame.dtypes]]:
        if (missing := frame[key].isin(MISSING)).any():
            frame[key] = frame[key].mask(missing)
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


def as_numbers(values: pd.Series) -> NDArray[np.float64]:
    """Give a column as numbers, with NaN for what is missing or is not one."""
    numbers = values if values.dtype.kind in "biuf" else pd.to_numeric(values.astype(object), errors="coerce")
    return numbers.to_numpy(float, na_value=np.nan)


def text_codes(values: pd.Series) -> tuple[NDArray[np.intp], list[str]]:
    """Number the labels as `as_text` spells them, by first appearance, and list them. A missing one is -1.

    >>> codes, labels = text_codes(pd.Series(["1", None, 1.0, "a"]))
    >>> codes.tolist(), labels
    ([0, -1, 0, 1], ['1', 'a'])
    """
    codes, distinct = pd.factorize(values)
    labels: dict[str, int] = {}
    merged = [labels.setdefault(as_text(value), len(labels)) for value in distinct]
    return codes if len(labels) == len(merged) else np.array([*merged, -1])[codes], list(labels)


def group_numbers(samples: pd.DataFrame, by: str = "run") -> NDArray[np.intp]:
    """Number the values of a column that has one in every row. Runs of different subjects or sessions differ."""
    numbers = text_codes(complete(samples, by))[0]
    for key in RUN_KEY[:-1] if by.casefold() == "run" else ():
        if key in samples:
            numbers = pd.factorize(numbers * (len(samples) + 1) + text_codes(samples[key])[0] + 1)[0]
    return numbers


def is_task(table: pd.DataFrame) -> NDArray[np.bool_]:
    """Mark the rows whose ``condition``, if there is such a column, is neither missing nor the baseline."""
    if "condition" not in table:
        return np.ones(len(table), bool)
    labels = table["condition"].to_numpy(object, na_value=BASELINE)
    return np.asarray(labels != BASELINE)


def as_regressors(values: pd.Series) -> np.ndarray:
    """Give a column of numbers as it is, and one of text as an indicator for each value."""
    numbers = as_numbers(values)
    if isinstance(values.dtype, pd.CategoricalDtype) or np.isnan(numbers).all():
        numbers = np.where(values.isna(), np.nan, 1)[:, None] * pd.get_dummies(values).to_numpy(float)
    bad = ~np.isfinite(numbers.reshape(len(values), -1)).all(axis=1) | values.isna().to_numpy()
    if bad.any():
        raise InputError(
            f"Column {values.name!r} is {listing(values[bad], 4)} in rows {listing(values.index[bad], 4)}. "
            "Give it a number in every row that is used, or text in every one."
        )
    return numbers
