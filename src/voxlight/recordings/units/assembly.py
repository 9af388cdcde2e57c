"""From what the readers give to `Spikes`: spike times on a session's clock, or aligned to each trial."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from voxlight.data.errors import InputError, listing
from voxlight.data.notes import Note, warn
from voxlight.design.groups import crossed, firsts, members
from voxlight.design.sets import Sets
from voxlight.jit.vectors import Floats, Ints
from voxlight.recordings.units.records import Records, check_size
from voxlight.recordings.units.spikes import TOLERANCE_S, Spikes, Trains

UNIT_COLUMNS = ("unit", "session", "area", "penetration", "depth_mm")
_SURELY = 20  # spikes that a silence would have held, were it recorded
_OTHER_UNIT = 200  # between a recording that outlasts its trials, and milliseconds


def on_clock(
    units: pd.DataFrame,
    trials: pd.DataFrame,
    times_s: Sequence[Floats],
    observed_s: Sequence[Floats] | None = None,
    *,
    trusted: bool = False,
) -> Spikes:
    """Make one session's spikes, whose times and ``onset`` share a clock. ``trusted`` times are surely seconds."""
    onsets, session = trials["onset"].to_numpy(float), trials["session"].iloc[0]
    check_size(len(units) * (n := len(trials)))
    trains = [own if (own[1:] >= own[:-1]).all() else np.sort(own) for own in times_s]
    pooled = np.concatenate(trains)
    if not np.isfinite(pooled).all():
        raise InputError(f"In session {session!r} some spike times are not finite. Remove them.")
    whole = np.array([extent(np.sort(pooled))])
    notes = _check_clock(pooled, onsets, whole[0], session, trusted)
    limits = (
        [_limits(whole, onsets)] * len(units) if observed_s is None else [_limits(own, onsets) for own in observed_s]
    )
    stops = np.cumsum([len(own) for own in trains])
    first, stop = np.append(0, stops[:-1]).repeat(n), stops.repeat(n)
    rows = Sets.sized(np.full(len(units), n), np.tile(np.arange(n), len(units)))
    return Spikes(
        Records(tidy_units(units), trials, rows),
        Trains(pooled, first, stop, np.tile(onsets, len(units)), *np.hstack(limits)),
        tuple(notes),
    )


def extent(times: Floats) -> tuple[float, float]:
    """Guess when a recording began and ended: as far past its outer spikes as a silence could plausibly last."""
    if len(times) < _SURELY:
        return -np.inf, np.inf
    margin = max(_SURELY * np.ptp(times) / len(times), 2 * np.diff(times).max())
    return float(times[0] - margin), float(times[-1] + margin)


def _check_clock(times: Floats, onsets: Floats, whole: Floats, session: str, trusted: bool) -> list[Note]:
    if not len(times):
        return []
    scale = np.ptp(times) / np.ptp(onsets) if np.ptp(onsets) else 1
    inside = np.mean((onsets >= whole[0]) & (onsets <= whole[1]))
    too_long = not trusted and max(scale, np.abs(times).max() / max(np.abs(onsets).max(), 1)) > _OTHER_UNIT
    if too_long or inside < 0.2:
        fix = (
            "If the spike times are in milliseconds, call their column time_ms, or give time_unit='ms' (--time-unit)."
            if times.max() > onsets.max()
            else "If the onsets are in milliseconds, call their column onset_ms."
        )
        raise InputError(
            f"In session {session!r} the spikes run from {times.min():.6g} to {times.max():.6g} s, but the trials "
            f"begin from {onsets.min():.6g} to {onsets.max():.6g} s. They must share a clock. {fix}"
        )
    text = f"In session {session!r} the spikes span {scale:.0f} times as long as the trials. Check their unit of time."
    return [warn("Spikes", text)] if scale > _OTHER_UNIT / 10 and not trusted else []


def _limits(stretches: Floats, onsets: Floats) -> Floats:
    """Give the stretch of recording around each onset, in seconds from it. Stretches that touch are one."""
    if not len(stretches):
        stretches = np.array([[-np.inf, np.inf]])
    starts, stops = stretches[np.argsort(stretches[:, 0])].T
    stops = np.maximum.accumulate(stops)
    apart = starts[1:] > stops[:-1] + TOLERANCE_S
    starts, stops = starts[np.append(True, apart)], stops[np.append(apart, True)]
    own = np.maximum(starts.searchsorted(onsets + TOLERANCE_S) - 1, 0)
    return np.array([starts[own] - onsets, stops[own] - onsets])


def aligned(records: Records, spike_records: Ints, times_s: Floats, span_s: Floats | None) -> Spikes:
    """Make spikes whose times count from their trial's onset. ``span_s`` is (2,), or has a row for each record."""
    n = len(records.rows.indices)
    check_size(n)
    in_order = (np.diff(spike_records) > 0) | ((np.diff(spike_records) == 0) & (np.diff(times_s) >= 0))
    order = slice(None) if in_order.all() else np.lexsort((times_s, spike_records))
    edges = np.append(0, np.cumsum(np.bincount(spike_records, minlength=n)))
    limits = np.broadcast_to((-np.inf, np.inf) if span_s is None else span_s, (n, 2)).T.astype(float, order="C")
    trains = Trains(np.ascontiguousarray(times_s[order], float), edges[:-1], edges[1:], np.zeros(n), *limits)
    seen_s = extent(np.sort(times_s)) if span_s is None else (-np.inf, np.inf)
    return Spikes(Records(tidy_units(records.units), records.trials, records.rows), trains, (), seen_s)


def tidy_units(units: pd.DataFrame) -> pd.DataFrame:
    """Put the standard columns first, with missing values where the source has none."""
    names = [*UNIT_COLUMNS, *(name for name in units if name not in UNIT_COLUMNS)]
    return units.reset_index(drop=True).reindex(columns=names)


def share_trials(units: pd.DataFrame, owners: Ints, rows: pd.DataFrame) -> tuple[Records, Ints, list[Note]]:
    """From a row for each unit and trial, find which units were recorded together. Also gives each row's record.

    They are those of one session (or of none) whose trials of the same number have the same labels.
    """
    rows = rows.reset_index(drop=True)
    if "trial" not in rows:
        rows["trial"] = pd.Series(owners).groupby(owners).cumcount()
    numbers, names = pd.factorize(rows["trial"], use_na_sentinel=False)
    if len(again := np.flatnonzero(pd.Series(owners * len(names) + numbers).duplicated())):
        raise InputError(
            f"Unit {units['unit'].iloc[owners[again[0]]]!r} has trial {names[numbers[again[0]]]} more than once. "
            "Give each unit its own name, and each of its trials its own number."
        )
    labels = crossed(*(pd.factorize(rows[name])[0] for name in rows))
    groups, notes = _find_sessions(units, members(owners.astype(np.intp)), numbers, labels)
    trial_rows = crossed(pd.factorize(groups)[0][owners], numbers)
    order = np.lexsort((trial_rows, owners))
    trials = rows.iloc[firsts(trial_rows)].assign(session=groups[owners[firsts(trial_rows)]]).reset_index(drop=True)
    if "subject" in units and units["subject"].notna().all():
        trials["subject"] = units["subject"].to_numpy()[owners[firsts(trial_rows)]]
    if "session" in units and "penetration" not in units:
        units = units.assign(penetration=units["session"] if "depth_mm" in units else None)
    records = Records(units.assign(session=groups), trials, Sets.sized(np.bincount(owners), trial_rows[order]))
    return records, np.argsort(order), notes


def _find_sessions(
    units: pd.DataFrame, own_rows: Sequence[Ints], numbers: Ints, labels: Ints
) -> tuple[np.ndarray, list[Note]]:
    named = units["session"] if "session" in units else pd.Series([None] * len(units))
    known: dict[object, list[tuple[str, Ints]]] = {}
    groups = []
    for unit, session, rows in zip(units["unit"], named, own_rows, strict=True):
        others = known.setdefault(None if pd.isna(session) else session, [])
        for name, seen in others:  # noqa: B007
            there = seen[numbers[rows]]
            if (there >= 0).any() and ((there < 0) | (there == labels[rows])).all():
                break
        else:
            name = unit if pd.isna(session) else f"{session} ({len(others) + 1})" if others else session
            others.append((name, seen := np.full(numbers.max() + 1, -1)))
        seen[numbers[rows]] = labels[rows]
        groups.append(name)
    split = [session for session, others in known.items() if session is not None and len(others) > 1]
    text = (
        f"In session {listing(split, 4)} the units differ in their trials' columns, so they were taken as recorded "
        "one after another. If they were recorded together, remove the columns that differ between them."
    )
    return np.array(groups, object), [warn("Sessions", text)] if split else []
