"""Reading and checking the events of one run."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from voxlight.data.errors import InputError, unknown
from voxlight.data.notes import Note, warn
from voxlight.data.tables import as_numbers, as_text, column, is_task
from voxlight.estimate.hrf import HRF_LENGTH_S
from voxlight.io.layout import STANDARD_COLUMNS
from voxlight.io.tables import TableSource, read_table, review_labels, standard_names

MAX_OUTSIDE_S = 3600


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
    names = standard_names(table, STANDARD_COLUMNS)
    table.attrs, table.columns = {}, pd.Index(names.values())
    starts, lengths = (column(table, key, name) for key in ("onset", "duration"))
    onsets, durations = _seconds(starts, name), _seconds(lengths, name)
    _refuse_first(starts, np.isnan(onsets), name, "Give every event an onset, or remove the row.")
    _refuse_first(lengths, durations < 0, name, "Give a duration of 0 or more.")
    key = {new: old for old, new in standard_names(table, [str(label)]).items()}.get(label)
    if key is None:
        error = unknown("column", label, table.columns, name)
        raise InputError(f"{error} Name the column of labels with label= (--label).")
    columns = {"condition": table[key].astype(object).infer_objects(), "onset": onsets, "duration": durations}
    for own in (own for own in table if own not in (key, starts.name, lengths.name)):
        columns["events_condition" if own == "condition" else own] = table[own]
    events = pd.DataFrame(columns)
    if len(set(onsets)) < len(onsets):
        twice = events.duplicated(["condition", "onset"]).to_numpy() & is_task(events)
        _refuse_first(starts, twice, name, "An earlier row has the same onset and label. Remove one of them.")
    order = np.lexsort((durations, onsets))
    return events if (np.diff(order) > 0).all() else events.take(order).reset_index(drop=True)


def check_events_fit(events: pd.DataFrame, name: str, image: str, n_volumes: int, tr: float) -> None:
    """Refuse events that lie past the end of their run."""
    end = n_volumes * tr
    run = f"{image} ends at {end:g} s ({n_volumes} volumes of {tr:g} s)"
    onsets, durations = events["onset"].to_numpy(), events["duration"].to_numpy()
    ends = onsets + np.nan_to_num(durations)
    if (last := onsets.max(initial=0)) > end:
        fix = "Check the repetition time, and that the events belong to this run and count from its start."
        if 5 * end < last <= 1000 * end:
            fix = "The onsets may be in milliseconds. Give them in seconds."
        raise InputError(f"{name} has an onset of {last:.10g} s, but {run}. {fix}")
    if (overrun := is_task(events) & (ends > end + HRF_LENGTH_S)).any():
        raise InputError(
            f"{name} has a duration of {durations[overrun][0]:.10g} s at onset "
            f"{onsets[overrun][0]:g} s, but {run}. Give durations in seconds, not milliseconds."
        )
    if (far := (onsets < -MAX_OUTSIDE_S) | (ends > end + MAX_OUTSIDE_S)).any():
        raise InputError(
            f"{name} has an event from {onsets[far][0]:.10g} to {ends[far][0]:.10g} s, but {run}. The limit is "
            f"{MAX_OUTSIDE_S:,} s outside the run. Give seconds from its start."
        )


def fill_durations(tables: list[pd.DataFrame]) -> tuple[list[pd.DataFrame], list[Note]]:
    """Give events without a duration the median duration of their label over all runs, or else 0."""
    if not (n_missing := sum(np.isnan(table["duration"].to_numpy()).sum() for table in tables)):
        return tables, []
    events = pd.concat(tables)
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


def _seconds(cells: pd.Series, name: str) -> NDArray[np.float64]:
    seconds = cells.dt.total_seconds().to_numpy() if cells.dtype.kind == "m" else as_numbers(cells)
    fix = "Give seconds as plain numbers, with one kind of decimal mark and no thousands separator, or n/a."
    _refuse_first(cells, pd.notna(cells.array) & ~np.isfinite(seconds), name, fix)
    return seconds


def _refuse_first(cells: pd.Series, wrong: NDArray[np.bool_], name: str, fix: str) -> None:
    if wrong.any():
        row = int(wrong.argmax())
        value = "missing" if pd.isna(cells.iloc[row]) else repr(as_text(cells.iloc[row]))
        raise InputError(f"The {cells.name} in row {row + 1} of {name} is {value}. {fix}")
