"""Spikes from plain tables: one of spike times, one of trials, and perhaps one of units."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from voxlight.data.errors import InputError, listing
from voxlight.data.notes import Note, warn
from voxlight.design.groups import Groups, crossed, members
from voxlight.design.sets import Sets
from voxlight.io.units.columns import SECONDS, UNIT_KEYS, Named, in_millimetres
from voxlight.jit.vectors import Floats, Ints
from voxlight.recordings.units.assembly import aligned, on_clock, share_trials
from voxlight.recordings.units.records import Records, check_size
from voxlight.recordings.units.spikes import Spikes

UNIT_ROLES = ("subject", "session", *UNIT_KEYS, "area", "penetration", "depth")
SPIKE_ROLES = (*UNIT_ROLES, "time", "trial", "trial_row")
TRIAL_ROLES = ("subject", "session", "site", "unit", "onset", "trial", "condition", "run")
_LONGEST_TRIAL_S = 100


@dataclass(frozen=True, eq=False)
class Tables:
    """The tables of one source, and the options for reading them. ``session`` names it if they do not."""

    spikes: Named
    trials: Named
    units: Named | None
    session: str
    time_unit: str | None
    span_s: Floats | None


def from_tables(tables: Tables) -> Spikes:
    """Work out how the tables refer to each other, and make the spikes."""
    spikes, trials = tables.spikes, tables.trials
    if spikes.table.empty:
        raise InputError(f"{spikes.name} has no rows. Give a row for each spike.")
    declared = spikes.measured_in.get("time")
    if tables.time_unit and declared not in (None, tables.time_unit):
        raise InputError(f"time_unit is {tables.time_unit!r}, but {spikes.name} says {declared!r}. Remove one.")
    times_s = spikes.numbers("time") * SECONDS.get(tables.time_unit or declared or "s", 1)
    if "trial_row" in spikes.table or any(key in trials.table for key in ("site", "unit")):
        return _by_unit_and_trial(tables, times_s)
    units, owners, notes = _list_units(spikes, _keys(spikes), tables.units)
    numbered = "trial" in spikes.table and "trial" in trials.table and spikes.table["trial"].notna().all()
    by_trial = numbered or ("trial" in spikes.table and "onset" not in trials.table)
    trials, untimed = (trials, []) if by_trial else timed(trials)
    units, table = _match_sessions(units, with_onsets(trials), tables)
    if len(idle := table["session"][~table["session"].isin(units["session"])].unique()):
        notes.append(warn("Sessions", f"Session {listing(idle, 4)} has trials but no spikes, and was left out."))
    table = table[~table["session"].isin(idle)].reset_index(drop=True)
    made = (_by_trial if by_trial else _by_session)(tables, units, table, owners, times_s)
    return replace(made, notes=(*notes, *untimed, *made.notes))


def timed(trials: Named) -> tuple[Named, list[Note]]:
    """Keep the trials that have an onset, which aborted ones often lack."""
    known = trials.known("onset") if "onset" in trials.table else None
    if known is None or known.all() or not known.any():
        trials.numbers("onset")
        return trials, []
    text = f"{(~known).sum():,} of the {len(known):,} rows of {trials.name} have no onset, and were left out."
    return replace(trials, table=trials.table[known].reset_index(drop=True)), [warn("Trials", text)]


def with_onsets(trials: Named) -> pd.DataFrame:
    """Give the trials with their onsets, if they have any, in seconds, and their sessions as text."""
    table = trials.table.copy()
    if "onset" in table:
        table["onset"] = trials.numbers("onset") * SECONDS.get(trials.measured_in.get("onset", "s"), 1)
    return table.assign(session=trials.text("session")) if "session" in table else table


def _keys(table: Named) -> list[str]:
    if not any(key in table.table for key in UNIT_KEYS):
        raise InputError(
            f"{table.name} has no column that names the unit, only {listing(table.table)}. Call one 'unit', or "
            "name it as in columns={'unit': 'its name'} (--columns unit=NAME)."
        )
    return [key for key in ("session", *UNIT_KEYS) if key in table.table]


def _match(wanted: pd.DataFrame, known: pd.DataFrame, name: str, where: str) -> Groups:
    """Find each row of ``wanted`` among the rows of ``known``."""
    both = crossed(*(pd.factorize(pd.concat([known[key], wanted[key]]))[0] for key in known))
    if (again := both[: len(known)] != np.arange(len(known))).any():
        raise InputError(f"{where} has {_spell(known, again.argmax())} more than once. Give each one row.")
    if (lost := both[len(known) :] >= len(known)).any():
        raise InputError(f"{name} has {_spell(wanted, lost.argmax())}, which is not in {where}. Add it, or remove it.")
    return both[len(known) :]


def _spell(table: pd.DataFrame, row: int | np.integer) -> str:
    return ", ".join(f"{key} {value!r}" for key, value in table.iloc[row].items())


def _texts(table: Named, keys: list[str]) -> pd.DataFrame:
    return pd.DataFrame({key: table.text(key) for key in keys})


def _distinct(table: Named, keys: list[str], *more: Ints) -> tuple[pd.DataFrame, Groups, Ints]:
    """Group rows by some columns, and give each group's text, each row's group, and each group's first row."""
    codes = [*(table.codes(key)[0] for key in keys), *more]
    groups = crossed(*codes) if len(codes) > 1 else np.asarray(codes[0], np.intp)
    # Groups are numbered as they appear, so the highest so far rises at the first row of each.
    first = np.maximum.accumulate(groups).searchsorted(np.arange(groups.max() + 1))
    return _texts(replace(table, table=table.table.iloc[first]), keys), groups, first


def _list_units(rows: Named, keys: list[str], listed: Named | None) -> tuple[pd.DataFrame, Ints, list[Note]]:
    """Give the units, and each row's unit. A table of units may add silent ones."""
    names, owners, first = _distinct(rows, keys)
    own = [name for name in UNIT_ROLES if name in rows.table]
    units = replace(rows, table=rows.table[own].iloc[first].reset_index(drop=True))
    if listed is not None:
        shared = [key for key in keys if key in _keys(listed)] or _keys(listed)
        places = _match(names.reindex(columns=shared), _texts(listed, shared), rows.name, listed.name)
        if len(np.unique(places)) < len(places):
            raise InputError(f"{listed.name} does not tell the units apart. Give it the columns {listing(keys)}.")
        others = units.table.set_axis(places).drop(columns=list(listed.table), errors="ignore")
        units = Named(listed.table.join(others), units.measured_in | listed.measured_in, listed.name)
        names, owners = _texts(units, _keys(units)), places[owners]
    table, notes = in_millimetres(units)
    sessions = {"session": names["session"].to_numpy()} if "session" in names else {}
    return table.assign(**sessions, unit=_name_units(names).to_numpy()), owners, notes


def _name_units(names: pd.DataFrame) -> pd.Series:
    """Name the units by one column if that tells them apart, and else by all."""
    alone = (names[key] for key in ("unit", "site", "channel") if key in names and names[key].is_unique)
    return named if (named := next(alone, None)) is not None else names.agg("/".join, axis="columns")


def _match_sessions(units: pd.DataFrame, trials: pd.DataFrame, tables: Tables) -> tuple[pd.DataFrame, pd.DataFrame]:
    named = [own["session"].unique() for own in (units, trials) if "session" in own]
    if len(named) == 1 and len(named[0]) > 1:
        lacking = tables.trials if "session" in units else tables.spikes
        raise InputError(
            f"There are sessions {listing(named[0], 4)}, but {lacking.name} has no column 'session'. Add it."
        )
    if len(named) < 2:
        name = named[0][0] if named else tables.session
        units, trials = units.assign(session=name), trials.assign(session=name)
    _match(units[["session"]], trials[["session"]].drop_duplicates(), tables.spikes.name, tables.trials.name)
    if "subject" in units and "subject" not in trials:
        trials["subject"] = trials["session"].map(dict(zip(units["session"], units["subject"], strict=True)))
    return units, trials


def _by_session(tables: Tables, units: pd.DataFrame, trials: pd.DataFrame, owners: Ints, times_s: Floats) -> Spikes:
    """Spike times and onsets share each session's clock."""
    if tables.span_s is not None:
        raise InputError("span_s is for spike times that count from each trial's onset, and these do not. Remove it.")
    order = np.argsort(owners.astype(np.min_scalar_type(len(units))), kind="stable")  # short numbers sort by radix
    trains = np.split(times_s[order], np.cumsum(np.bincount(owners, minlength=len(units))))
    check_size(units["session"].map(trials["session"].value_counts()).sum())
    parts = []
    for own in members(pd.factorize(units["session"])[0]):
        rows = trials[trials["session"] == units["session"].iloc[own[0]]].reset_index(drop=True)
        parts.append(on_clock(units.iloc[own], rows, [trains[u] for u in own], trusted=tables.time_unit == "s"))
    return Spikes.join(parts)


def _by_trial(tables: Tables, units: pd.DataFrame, trials: pd.DataFrame, owners: Ints, times_s: Floats) -> Spikes:
    """Each spike names its trial, and every unit was recorded on all the trials of its session."""
    if "trial" not in trials:
        raise InputError(f"The spikes name their trial, but {tables.trials.name} has no column 'trial'. Add it.")
    wanted, groups, first = _distinct(tables.spikes, ["trial"], pd.factorize(units["session"])[0][owners])
    wanted.insert(0, "session", units["session"].to_numpy()[owners[first]])
    known = pd.DataFrame({"session": trials["session"], "trial": tables.trials.text("trial")})
    rows = _match(wanted, known, tables.spikes.name, tables.trials.name)[groups]
    by_session = trials.groupby("session").indices
    check_size(sum(len(by_session[session]) for session in units["session"]))
    sets = Sets.of([by_session[session] for session in units["session"]])
    places = sets.indptr[owners] + trials.groupby("session").cumcount().to_numpy()[rows]
    times_s, notes = _from_onset(tables, times_s, trials, rows)
    made = aligned(Records(units, trials, sets), places, times_s, tables.span_s)
    return replace(made, notes=tuple(notes))


def _by_unit_and_trial(tables: Tables, times_s: Floats) -> Spikes:
    """The trials have a row for each unit and trial."""
    spikes, trials = tables.spikes, tables.trials
    keys = _keys(trials)
    units, owners, notes = _list_units(trials, keys, tables.units)
    if "trial_row" in spikes.table:
        numbers = spikes.numbers("trial_row")
        rows = numbers.clip(0, len(owners) - 1).astype(np.intp)
        if len(bad := numbers[rows != numbers]):
            raise InputError(
                f"{spikes.name} has the trial_row {bad[0]:g}. Count the {len(owners):,} rows of {trials.name} from 0."
            )
    elif "trial" in spikes.table and "trial" in trials.table:
        shared = [key for key in _keys(spikes) if key in keys] + ["trial"]
        wanted, groups, _ = _distinct(spikes, shared)
        rows = _match(wanted, _texts(trials, shared), spikes.name, trials.name)[groups]
    else:
        raise InputError(
            f"{trials.name} has a row for each unit and trial, so both tables need a column 'trial'. Add it."
        )
    table = with_onsets(trials).drop(columns=list(UNIT_ROLES), errors="ignore")
    times_s, more = _from_onset(tables, times_s, table, rows)
    present, owners = np.unique(owners, return_inverse=True)
    records, places, split = share_trials(units.iloc[present], owners, table)
    return replace(aligned(records, places[rows], times_s, tables.span_s), notes=(*notes, *more, *split))


def _from_onset(tables: Tables, times_s: Floats, trials: pd.DataFrame, rows: Ints) -> tuple[Floats, list[Note]]:
    """Give times from the trial's onset, which they may be already, and refuse ones that cannot be seconds."""
    notes = []
    if "onset" in trials and len(rows):
        shifted = times_s - trials["onset"].to_numpy()[rows]
        near, far = np.median(np.abs(shifted)), np.median(np.abs(times_s))
        plain = max(near, far) > 3 * min(near, far) or not trials["onset"].any()
        on_a_clock = near < far if plain else times_s.min() >= 0
        how = "lie on the same clock as the onsets" if on_a_clock else "count from their trial's onset already"
        text = f"By their values, the spike times were taken to {how}."
        doubt = f"{text} If that is wrong, subtract the onsets yourself where needed, and rename their column."
        notes.append(Note("choice", "Spikes", text) if plain else warn("Spikes", doubt))
        times_s = shifted if on_a_clock else times_s
    stated = tables.time_unit or tables.spikes.measured_in.get("time", "s") != "s"
    furthest, whole = np.abs(times_s).max(initial=0), len(times_s) > 20 and (times_s == times_s.round()).all()
    if (furthest > _LONGEST_TRIAL_S or whole) and not stated:
        raise InputError(
            f"The spikes of {tables.spikes.name} lie up to {furthest:g} s from their trial's onset"
            f"{', all at whole seconds' * bool(whole)}. If their times are in milliseconds, call the column time_ms, "
            "or give time_unit='ms' (--time-unit); if in seconds, time_unit='s'."
        )
    if furthest > 10 * _LONGEST_TRIAL_S:
        raise InputError(
            f"The spikes of {tables.spikes.name} lie up to {furthest:g} s from their trial's onset. Give times from "
            "the onset, or give the trials a column onset (or onset_ms) on the spikes' clock."
        )
    return times_s, notes
