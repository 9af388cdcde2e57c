"""The table of participants."""

import os
import re
from pathlib import Path

import numpy as np
import pandas as pd

from voxlight.data.errors import InputError, listing
from voxlight.data.notes import warn
from voxlight.data.tables import as_numbers, as_text
from voxlight.io.files import is_path
from voxlight.io.layout import STANDARD_COLUMNS
from voxlight.io.tables import TableSource, read_table, review_labels, standard_names

_SUMMARY = re.compile(r"(?i)(total|sum|mean|average|median|sd|std)\W*")


def load_participants(source: TableSource) -> pd.DataFrame:
    """Read a table with a row for each participant.

    Parameters
    ----------
    source : path, DataFrame or dict of columns
        A BIDS folder, its ``participants.tsv``, or any table with a column ``participant_id`` or ``subject``.

    Returns
    -------
    participants : DataFrame
        Its first column, ``subject``, is text without "sub-", as in ``patterns.samples``.

    Examples
    --------
    >>> load_participants({"participant_id": ["sub-01", "sub-02"], "age": [31, 25]}).to_dict("list")
    {'subject': ['01', '02'], 'age': [31, 25]}
    """
    if isinstance(source, str | os.PathLike) and Path(source).expanduser().is_dir():
        source = Path(source) / "participants.tsv"
    name = str(source) if is_path(source) else "the table of participants"
    table = read_table(source, "participants")
    table = table.rename(columns=standard_names(table, STANDARD_COLUMNS))
    key = next((key for key in ("participant_id", "subject") if key in table), None)
    if key is None:
        raise InputError(f"{name} has the columns {listing(table)}. Call the participants' 'participant_id'.")
    subjects = table[key].map(lambda value: as_text(value).removeprefix("sub-"), na_action="ignore")
    summaries = np.array([bool(_SUMMARY.fullmatch(str(value))) for value in table[key].tolist()], bool)
    wrong = subjects.isna() | subjects.duplicated() | summaries
    if wrong.any():
        row = int(wrong.argmax())
        reason = "which sums other rows up" if summaries[row] else "as in an earlier row"
        fault = "missing" if pd.isna(subjects[row]) else f"{as_text(table[key][row])!r}, {reason}"
        raise InputError(f"The {key} in row {row + 1} of {name} is {fault}. Give one row for each participant.")
    others = table.drop(columns=key).rename(columns={"subject": "participants_subject"})
    for title, dtype in others.dtypes.items():
        if dtype.kind not in "biuf":
            _review(others[title], name)
    return pd.concat([subjects.rename("subject"), others], axis=1)


def _review(values: pd.Series, name: str) -> None:
    """Warn of what makes a column of numbers text, or splits one group into two."""
    counts = values.value_counts(sort=False)
    words = counts[np.isnan(as_numbers(counts.index.to_series()))]
    if 0 < words.sum() <= counts.sum() / 2:
        text = f"Column {values.name!r} of {name} was read as text, because it holds {listing(words.index, 3)}."
        warn("participants", f"{text} If it is a measure, give plain numbers, and n/a for a missing one.")
    else:
        review_labels(values)
