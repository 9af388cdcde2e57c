"""Read spikes from NWB files, raster files or tables."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from voxlight.data.errors import InputError, listing, unknown
from voxlight.data.notes import Note, warn
from voxlight.data.tables import as_table, as_text
from voxlight.io.arrays import read_numpy
from voxlight.io.files import as_list, existing_file, is_path, natural_order, refuse_repeats
from voxlight.io.tables import read_table, review_labels
from voxlight.io.units.columns import SECONDS, Named, Roles, in_millimetres, name_columns
from voxlight.io.units.nwb import read_nwb
from voxlight.io.units.rasters import R_SUFFIXES, Raster, from_table, is_raster, read_raster
from voxlight.recordings.trials import seconds
from voxlight.recordings.units.assembly import aligned, on_clock, share_trials
from voxlight.recordings.units.spikes import Spikes
from voxlight.recordings.units.tables import (
    SPIKE_ROLES,
    TRIAL_ROLES,
    UNIT_ROLES,
    Tables,
    from_tables,
    timed,
    with_onsets,
)

_IN_A_FOLDER = (".nwb", ".mat", *R_SUFFIXES, ".csv")  # of files with one name, the first kind is read
_SITE_ROLES = ("subject", "session", "area", "penetration", "depth")
_COARSE_S = 0.005


def load_spikes(
    spikes: Any,
    trials: Any = None,
    *,
    units: Any = None,
    columns: Mapping[str, str] | None = None,
    time_unit: str | None = None,
    span_s: tuple[float, float] | None = None,
    intervals: str | None = None,
) -> Spikes:
    """Read the spikes of sorted units, with their trials.

    Parameters
    ----------
    spikes : path, table, list of them, or folder
        NWB files, each a session; raster files (.mat, .rda, .csv), each a unit; or tables with a row for each spike
        and the columns ``unit`` and ``time_s`` or ``time_ms``. With a column ``trial``, times may count from onsets.
    trials : table, or one for each source of spikes, optional
        The labels, with ``onset`` on the spikes' clock, or ``trial``. For NWB it replaces the file's own trials.
    units : table, optional
        A row for each ``unit``, with any of ``session``, ``area``, ``penetration`` and ``depth_mm`` or ``depth_um``.
    columns : dict, optional
        The names of columns that are not recognised, as in ``{"onset": "stim_on_time", "area": "ecephys_structure"}``.
    time_unit : {"s", "ms", "us"}, optional
        Of the spike times, where their column's name does not say. Tables and NWB are in seconds, and rasters in ms.
    span_s : two floats, optional
        For tables whose times count from each onset, the stretch that was recorded.
    intervals : str, optional
        In NWB files, the table to use in place of ``trials``.

    Returns
    -------
    spikes : Spikes

    Examples
    --------
    >>> times = {"unit": ["a", "a", "b"], "time_ms": [1100, 2150, 2400]}
    >>> spikes = load_spikes(times, {"onset": [1.0, 2.0], "condition": ["face", "house"]})
    >>> spikes.rates((0, 0.5)).patterns().data.tolist()
    [[2.0, 0.0], [2.0, 2.0]]
    """
    roles, (sources, notes) = Roles(columns), _list_sources(spikes)
    if time_unit is not None and time_unit not in SECONDS:
        raise unknown("time_unit", time_unit, SECONDS)
    read = [each if _suffix(each) in (".nwb", ".mat", *R_SUFFIXES) else _table(each, "spikes") for each in sources]
    kinds = {
        "NWB files" if _suffix(own) == ".nwb" else "rasters" if is_path(own) or is_raster(own) else "tables"
        for own in read
    }
    kind = _check_options(kinds, trials=trials, time_unit=time_unit, span_s=span_s, intervals=intervals)
    listed = None if units is None else name_columns(_table(units, "units"), _title(units, "units"), UNIT_ROLES, roles)
    given: list[Any] = [None] * len(read) if trials is None else _pair(trials, len(read), roles)
    if kind == "rasters":
        made = _describe(_from_rasters(sources, read, roles, SECONDS[time_unit or "ms"]), listed)
    elif kind == "NWB files":
        parts = [_from_nwb(path, own, roles, intervals, time_unit) for path, own in zip(read, given, strict=True)]
        made = _describe(Spikes.join(parts), listed)
    else:
        span, parts = None if span_s is None else seconds("span_s", span_s, 2), []
        for number, (source, table, own) in enumerate(zip(sources, read, given, strict=True), 1):
            named = name_columns(table, _title(source, "spikes"), SPIKE_ROLES, roles)
            parts.append(
                from_tables(Tables(named, own, listed if len(read) == 1 else None, str(number), time_unit, span))
            )
        made = _describe(Spikes.join(parts), listed if len(read) > 1 else None)
    roles.check_seen()
    text = (
        f"Spikes of {len(made.units):,} units in {made.trials['session'].nunique():,} sessions were read from {kind}."
    )
    return replace(made, notes=(Note("method", "input", text), *notes, *made.notes, *review_labels(made.units["area"])))


def _suffix(source: Any) -> str:
    return source.suffix.lower() if isinstance(source, Path) else ""


def _title(source: Any, name: str) -> str:
    return str(source) if is_path(source) else f"the table of {name}"


def _list_sources(spikes: Any) -> tuple[list[Any], list[Note]]:
    sources, notes = [], []
    for source in as_list(spikes, "spikes"):
        if not (is_path(source) and (folder := Path(source).expanduser()).is_dir()):
            sources.append(existing_file(source, "spikes") if is_path(source) else source)
            continue
        files = [file for suffix in _IN_A_FOLDER for file in folder.glob("[!.]*") if _suffix(file) == suffix]
        distinct = [*{file.stem: file for file in reversed(files)}.values()]
        if not files:
            raise InputError(f"{folder} holds no files that end in {listing(_IN_A_FOLDER)}. Give the files.")
        if len(distinct) < len(files):
            text = f"Of files with one name, only the first of {listing(_IN_A_FOLDER)} was read."
            notes.append(Note("choice", "input", text))
        sources += [distinct[i] for i in natural_order(distinct)]
    refuse_repeats(sources, "spikes")
    return sources, notes


def _table(source: Any, name: str) -> pd.DataFrame:
    if is_path(source) and Path(source).suffix.lower() == ".npz":
        return as_table(read_numpy(existing_file(source, name)), str(source))
    return read_table(source, name)


def _check_options(kinds: set[str], **options: Any) -> str:
    if len(kinds) > 1:
        raise InputError(f"The spikes mix {' and '.join(sorted(kinds))}. Load each kind, and use Spikes.join.")
    (kind,) = kinds
    takes = {
        "tables": ("trials", "time_unit", "span_s"),
        "rasters": ("time_unit",),
        "NWB files": ("trials", "intervals", "time_unit"),
    }
    if needless := [name for name, value in options.items() if value is not None and name not in takes[kind]]:
        raise InputError(f"{needless[0]} does not apply to {kind}. Remove it.")
    if options["trials"] is not None and options["intervals"] is not None:
        raise InputError("Both trials and intervals are given. Give one of them.")
    if kind == "tables" and options["trials"] is None:
        raise InputError("A table of spike times needs a table of trials. Give it with trials= (--trials).")
    return kind


def _pair(trials: Any, count: int, roles: Roles) -> list[Any]:
    tables = as_list(trials, "trials")
    if len(tables) != count:
        raise InputError(
            f"There are {count} sources of spikes, and {len(tables)} of trials. Give one for each, in order."
        )
    return [_name_trials(_table(table, "trials"), _title(table, "trials"), roles) for table in tables]


def _name_trials(table: pd.DataFrame, title: str, roles: Roles) -> Named:
    """Only where each row names a unit do columns such as ``depth`` describe units. Elsewhere they are labels."""
    if table.empty:
        raise InputError(f"{title} has no rows. Add the trials.")
    named = name_columns(table, title, TRIAL_ROLES, roles)
    of_units = "site" in named.table or "unit" in named.table
    return name_columns(table, title, tuple(dict.fromkeys(TRIAL_ROLES + UNIT_ROLES)), roles) if of_units else named


def _from_nwb(path: Path, trials: Named | None, roles: Roles, intervals: str | None, time_unit: str | None) -> Spikes:
    session = read_nwb(path, None if trials else intervals or "trials")
    if trials is None:
        trials = name_columns(
            as_table(session.trials, str(path)), f"the trials of {path}", ("onset", "condition", "run"), roles
        )
    trials, untimed = timed(trials)
    if trials.table.empty:
        raise InputError(f"{path} has no trials. Give a table of them with trials= (--trials).")
    named = name_columns(as_table(session.units, str(path)), f"the units of {path}", _SITE_ROLES[2:], roles)
    units, notes = in_millimetres(named)
    keys = {"session": session.name} | ({"subject": session.subject} if session.subject else {})
    units = units.combine_first(session.sites).assign(unit=named.text("unit"), **keys)
    times_s = [own * SECONDS[time_unit or "s"] for own in session.times_s]
    made = on_clock(units, with_onsets(trials).assign(**keys), times_s, session.observed_s, trusted=time_unit == "s")
    return replace(made, notes=(*notes, *untimed, *made.notes))


def _from_rasters(sources: list[Any], read: list[Any], roles: Roles, scale: float) -> Spikes:
    names = [
        Path(each.name.removesuffix(".gz")).stem.removesuffix("_raster_data") if is_path(each) else str(number)
        for number, each in enumerate(sources, 1)
    ]
    if len(set(names)) < len(names):
        again = pd.Series(names)[pd.Series(names).duplicated()].unique()
        raise InputError(
            f"Several raster files are of unit {listing(again, 4)}. Give each unit once, under its own name."
        )
    rasters: list[Raster] = [
        read_raster(own) if is_path(own) else from_table(own, _title(source, "spikes"))
        for source, own in zip(sources, read, strict=True)
    ]
    sites = name_columns(pd.DataFrame([each.site for each in rasters]), "the rasters' site_info", _SITE_ROLES, roles)
    units, notes = in_millimetres(sites)
    units = units.rename(columns={"unit": "own_unit"}).assign(unit=names)
    if "session" in units:
        units["session"] = units["session"].map(as_text, na_action="ignore")
    sizes = [len(each.labels) for each in rasters]
    labels = as_table(pd.concat([each.labels for each in rasters]), "the rasters' labels")
    labels = name_columns(labels, "the rasters' labels", ("trial", "condition", "run"), roles).table
    owners = np.repeat(np.arange(len(rasters)), sizes)
    records, places, split = share_trials(units, owners, labels)
    rows = np.concatenate([each.spike_trials + at for each, at in zip(rasters, np.cumsum([0, *sizes]), strict=False)])
    times = np.concatenate([each.edges[each.spike_bins] for each in rasters])
    spans = np.array([each.edges[[0, -1]] for each in rasters])[owners]
    made = aligned(records, places[rows], times * scale, spans * scale)
    return replace(made, notes=(*notes, *split, *_raster_notes(rasters, scale)))


def _raster_notes(rasters: list[Raster], scale: float) -> list[Note]:
    notes = []
    if not all(each.aligned for each in rasters):
        text = "Some rasters have no alignment_event_time, so their times count from the first bin, not the stimulus."
        notes.append(warn("Rasters", text))
    if (widest := scale * max(np.diff(each.edges).max() for each in rasters)) > _COARSE_S:
        text = f"The rasters have bins of up to {widest:g} s. Windows that do not follow their edges give wrong rates."
        notes.append(warn("Rasters", text))
    return notes


def _describe(spikes: Spikes, listed: Named | None) -> Spikes:
    """Add a table's columns to the units, by their names."""
    if listed is None:
        return spikes
    if "unit" not in listed.table:
        raise InputError(f"{listed.name} has no column 'unit', only {listing(listed.table)}. Add it.")
    table, notes = in_millimetres(listed)
    names, wanted = listed.text("unit"), spikes.units["unit"]
    if "session" in table and not wanted.isin(names).all():
        names = listed.text("session") + "/" + names
    if names.duplicated().any() or not wanted.isin(names).all():
        odd = [*names[names.duplicated()], *wanted[~wanted.isin(names)]]
        raise InputError(
            f"{listed.name} must have one row for each unit, but has not for {listing(odd, 4)}. Correct it."
        )
    added = table.set_axis(names).loc[wanted].drop(columns=["unit", "session"], errors="ignore")
    units = spikes.units.assign(**{name: values.to_numpy() for name, values in added.items()})
    return replace(spikes, records=replace(spikes.records, units=units), notes=(*spikes.notes, *notes))
