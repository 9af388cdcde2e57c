"""The units and trials of an NWB file."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from voxlight.data.errors import InputError, listing, unknown
from voxlight.io.units.extras import require
from voxlight.jit.vectors import Floats

_NOT_A_PLACE = ("", "unknown", "n/a", "none")


@dataclass(frozen=True, eq=False)
class Session:
    """What a file holds. Times are in seconds, as NWB prescribes."""

    name: str
    subject: str | None
    units: pd.DataFrame
    sites: pd.DataFrame
    """What the electrodes say of each unit: ``area``, ``penetration`` and ``depth_mm``."""
    times_s: list[Floats]
    observed_s: list[Floats] | None
    """For each unit, the starts and stops of the stretches in which it was recorded."""
    trials: pd.DataFrame | None


def read_nwb(path: Path, intervals: str | None) -> Session:
    """Read the units, and unless ``intervals`` is None, the table of trials that it names."""
    pynwb = require("pynwb", path)
    try:
        with pynwb.NWBHDF5IO(str(path), "r") as file:
            return _session(file.read(), path, intervals)
    except InputError:
        raise
    except Exception as error:  # h5py and hdmf raise many kinds
        raise InputError(f"{path} is not an NWB 2 file, or is damaged ({error!r:.200}). Copy it again.") from error


def _session(content: Any, path: Path, intervals: str | None) -> Session:
    units = content.units
    if units is None or "spike_times" not in units.colnames or not len(units):
        raise InputError(f"{path} has no units with spike times. Give a file whose spikes are sorted.")
    name = content.session_id or content.identifier
    table = _plain_columns(units)
    return Session(
        name,
        getattr(content.subject, "subject_id", None) or None,
        table.assign(unit=table.pop("unit_name") if "unit_name" in table else units.id[:]),
        _sites(units, table, name),
        _ragged(units["spike_times"]),
        _ragged(units["obs_intervals"]) if "obs_intervals" in units.colnames else None,
        None if intervals is None else _trials(content, path, intervals),
    )


def _ragged(index: Any) -> list[Floats]:
    return np.split(np.asarray(index.target.data[:], float), np.asarray(index.data[:], np.intp)[:-1])


def _plain_columns(table: Any) -> pd.DataFrame:
    """Take the columns that have one number or word in each row."""
    columns: dict[str, list[Any]] = {}
    for name in table.colnames:
        own = table[name]
        if not hasattr(own, "target") and not hasattr(own, "table") and len(own.data.shape) == 1:
            values = [value.decode() if isinstance(value, bytes) else value for value in own.data[:]]
            columns |= {name: values} if all(map(np.isscalar, values)) else {}
    return pd.DataFrame(columns, index=range(len(table)))


def _trials(content: Any, path: Path, intervals: str) -> pd.DataFrame:
    if intervals in content.intervals:
        return _plain_columns(content.intervals[intervals])
    if intervals != "trials":
        raise unknown("table of intervals", intervals, content.intervals, str(path))
    others = f", or name one of {listing(content.intervals)} with intervals=" if content.intervals else ""
    raise InputError(f"{path} has no table of trials. Give one with trials= (--trials){others}.")


def _sites(units: Any, table: pd.DataFrame, session: str) -> pd.DataFrame:
    """Describe each unit by its first electrode, or else by its electrode group."""
    groups = list(units["electrode_group"].data[:]) if "electrode_group" in units.colnames else [None] * len(units)
    areas, depths = [getattr(group, "location", "") for group in groups], np.full(len(units), np.nan)
    if "electrodes" in units.colnames:
        electrodes = units["electrodes"].target.table
        plain, own_groups = _plain_columns(electrodes), electrodes["group"].data[:]
        for unit, rows in enumerate(_ragged(units["electrodes"])):
            if len(rows):
                first = plain.iloc[int(rows[0])]
                groups[unit], areas[unit] = own_groups[int(rows[0])], first.get("location", "")
                depths[unit] = first.get("rel_y", np.nan) / 1000  # NWB gives positions on a probe in micrometres
    areas = [
        own or other for own, other in zip(map(_place, table.get("location", areas)), map(_place, areas), strict=True)
    ]
    penetrations = [None if group is None else f"{session}/{group.name}" for group in groups]
    return pd.DataFrame({"area": areas, "penetration": penetrations, "depth_mm": depths})


def _place(name: object) -> str | None:
    return None if str(name).strip().casefold() in _NOT_A_PLACE else str(name)
