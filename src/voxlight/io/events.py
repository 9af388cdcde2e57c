"""Reading and checking the events of one run."""

import numpy as np
import pandas as pd

from voxlight.data.errors import InputError, unknown
from voxlight.data.notes import Note, warn
from voxlight.data.tables import BASELINE, as_text, column
from voxlight.estimate.hrf import HRF_LENGTH_S
from voxlight.io.layout import STANDARD_COLUMNS
from voxlight.io.tables import TableSource, read_table, review_labels, standard_names


def read_events(source: TableSource, name: str, label: str) -> pd.DataFrame:
    """Read a table of events, with the label column renamed to ``condition`` and rows in time order.

    Parameters
    ----------
    source : path, DataFrame or dict of columns
    name : str
        The table's name in messages.
    label : str
        The column that holds the labels.
    """
    table = read_table(source, "events")
    table.attrs = {}
    table = table.rename(columns=standard_names(table, STANDARD_COLUMNS))
    onsets, durations = (_seconds(table, key, name) for key in ("onset", "duration"))
    _refuse_first(table.onset, onsets.isna(), name, "Give every event an onset, or remove the row.")
    _refuse_first(table.duration, durations < 0, name, "Give a duration of 0 or more.")
    key = {new: old for old, new in standard_names(table, [str(label)]).items()}.get(label)
    if key is None:
        error = unknown("column", label, table.columns, name)
        raise InputError(f"{error} Name the column of labels with label= (--label).")
    labels = table[key].astype(object).infer_objects()
    others = table.drop(columns=[key, "onset", "duration"]).rename(columns={"condition": "events_condition"})
    events = pd.concat([pd.DataFrame({"condition": labels, "onset": onsets, "duration": durations}), others], axis=1)
    twice = events.duplicated(["condition", "onset"]) & _is_task(events)
    _refuse_first(table.onset, twice, name, "An earlier row has the same onset and label. Remove one of them.")
    return events.sort_values(["onset", "duration"], kind="stable", ignore_index=True)


def check_events_fit(events: pd.DataFrame, name: str, image: str, n_volumes: int, tr: float) -> None:
    """Refuse events that lie past the end of their run."""
    end = n_volumes * tr
    run = f"{image} ends at {end:g} s ({n_volumes} volumes of {tr:g} s)"
    if (last := events.onset.max()) > end:
        fix = "Check the repetition time, and that the events belong to this run and count from its start."
        if 5 * end < last <= 1000 * end:
            fix = "The onsets may be in milliseconds. Give them in seconds."
        raise InputError(f"{name} has an onset of {last:.10g} s, but {run}. {fix}")
    overrun = events[_is_task(events) & (events.onset + events.duration > end + HRF_LENGTH_S)]
    if len(overrun):
        raise InputError(
            f"{name} has a duration of {overrun.duration.iloc[0]:.10g} s at onset "
            f"{overrun.onset.iloc[0]:g} s, but {run}. Give durations in seconds, not milliseconds."
        )


def fill_durations(tables: list[pd.DataFrame]) -> tuple[list[pd.DataFrame], list[Note]]:
    """Give events without a duration the median duration of their label over all runs, or else 0."""
    events = pd.concat(tables)
    if not (n_missing := events.duration.isna().sum()):
        return tables, []
    typical = events.duration.groupby(events.condition.map(as_text).to_numpy()).median()
    filled = [
        table.assign(duration=table.duration.fillna(table.condition.map(as_text).map(typical)).fillna(0.0))
        for table in tables
    ]
    text = (
        f"{n_missing} events had no duration, and were given the median duration of their label, or 0 where "
        "it had none. Fill in the column 'duration' to override this."
    )
    return filled, [Note("choice", "durations", text)]


def review_events(tables: list[pd.DataFrame], lengths_s: list[float]) -> list[Note]:
    """Warn of what is allowed, but is more often a slip."""
    notes = []
    shares = [(table.onset + table.duration).max() / end for table, end in zip(tables, lengths_s, strict=True)]
    if np.median(shares) < 0.5 and max(len(table) for table in tables) > 2:
        text = (
            f"The events end {np.median(shares):.0%} of the way through a typical run. Check that the onsets "
            "are in seconds, not volumes or minutes, and that the repetition time is right."
        )
        notes.append(warn("events", text))
    return [*notes, *review_labels(pd.concat([table.condition for table in tables]))]


def _is_task(events: pd.DataFrame) -> pd.Series:
    return events.condition.notna() & (events.condition != BASELINE)


def _seconds(table: pd.DataFrame, key: str, name: str) -> pd.Series:
    cells = column(table, key, name)
    values = cells.dt.total_seconds() if cells.dtype.kind == "m" else pd.to_numeric(cells, errors="coerce")
    seconds = values.astype(float)
    fix = "Give seconds as plain numbers, with one kind of decimal mark and no thousands separator, or n/a."
    _refuse_first(cells, cells.notna() & ~np.isfinite(seconds), name, fix)
    return seconds


def _refuse_first(cells: pd.Series, wrong: pd.Series, name: str, fix: str) -> None:
    if wrong.any():
        row = int(wrong.to_numpy().argmax())
        value = "missing" if pd.isna(cells.iloc[row]) else repr(as_text(cells.iloc[row]))
        raise InputError(f"The {cells.name} in row {row + 1} of {name} is {value}. {fix}")
