"""The columns of spike, trial and unit tables, under the names and in the units that labs give them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from voxlight.data.errors import InputError, listing, unknown
from voxlight.data.notes import Note
from voxlight.data.tables import as_numbers, text_codes
from voxlight.jit.vectors import Floats, Ints

# The first that a table has is taken. Letter case, spaces and punctuation are ignored.
ALIASES = {
    "time": ("time", "spiketime", "spiketimes", "times", "timestamp", "timestamps", "t"),
    "onset": ("onset", "stimulusonset", "stimonset", "stimon", "onsettime", "starttime", "start"),
    "trial": ("trial", "trialid", "trialnumber", "trialindex"),
    "trial_row": ("trialrow",),
    "subject": ("subject", "subjectid", "monkey", "animal"),
    "session": ("session", "sessionid"),
    "site": ("site", "siteid"),
    "channel": ("channel", "recordingchannel"),
    "unit": ("unit", "unitid", "cluster", "clusterid", "neuron", "neuronid", "cell", "cellid"),
    "area": ("area", "brainarea", "region", "brainregion"),
    "penetration": ("penetration", "penetrationid", "track"),
    "depth": ("depth",),
    "condition": ("condition", "trialtype"),
    "run": ("run",),
}
UNIT_KEYS = ("site", "channel", "unit")
SECONDS = {"s": 1.0, "ms": 1e-3, "us": 1e-6}
_MILLIMETRES = {"mm": 1.0, "um": 1e-3}
_SUFFIX = re.compile(r"(.+?)[\s_.(\[]+(s|secs?|seconds|ms|msec|us|mm|um)[)\]]?")
_DEEPEST_MM = 100


@dataclass(frozen=True, eq=False)
class Named:
    """A table whose known columns have their standard names, and the measuring units that their own names gave."""

    table: pd.DataFrame
    measured_in: dict[str, str]
    name: str

    def numbers(self, role: str) -> Floats:
        """Give a column that must hold a finite number in every row."""
        if role not in self.table:
            raise InputError(
                f"{self.name} has no column {role!r}, only {listing(self.table)}. Rename one, or name it as in "
                f"columns={{{role!r}: 'its name'}} (--columns {role}=NAME)."
            )
        values = as_numbers(self.table[role])
        if len(bad := np.flatnonzero(~np.isfinite(values))):
            cell = self.table[role].iloc[bad[0]]
            raise InputError(
                f"In {self.name}, the {role} of row {bad[0] + 1} is {'empty' if pd.isna(cell) else repr(str(cell))}. "
                "Give a number in every row, with a decimal point and no thousands separator, or remove the row."
            )
        return values

    def known(self, role: str) -> Any:
        """Flag the rows that have a value in a column of numbers. MATLAB writes a missing one as NaN."""
        return (self.table[role].notna() & ~self.table[role].isin(["NaN", "nan", "NA"])).to_numpy()

    def text(self, role: str) -> pd.Series:
        """Spell a column that must have a value in every row."""
        numbers, distinct = self.codes(role)
        return pd.Series(np.array(distinct, object)[numbers])

    def codes(self, role: str) -> tuple[Ints, list[str]]:
        """Number the values of such a column by first appearance, and spell each once."""
        numbers, distinct = text_codes(self.table[role])
        if (numbers < 0).any():
            raise InputError(f"In {self.name}, row {numbers.argmin() + 1} has no {role}. Give it one, or remove it.")
        return numbers, distinct


class Roles:
    """The user's names for columns, and which of them some table has had so far."""

    def __init__(self, columns: Mapping[str, str] | None = None) -> None:
        if columns is not None and not isinstance(columns, Mapping):
            raise InputError(f"columns is {columns!r}. Give a dict, such as {{'onset': 'stim_on_time'}}.")
        self.names, self.seen = dict(columns or {}), dict[str, None]()
        for role in self.names:
            if role not in ALIASES:
                raise unknown("kind of column", role, ALIASES)

    def check_seen(self) -> None:
        """Refuse a name that no table had."""
        for name in self.names.values():
            if name not in self.seen:
                raise unknown("column", name, self.seen, "the tables")


def name_columns(table: pd.DataFrame, name: str, roles: tuple[str, ...], given: Roles) -> Named:
    """Give the columns that play some roles their standard names.

    >>> found = name_columns(pd.DataFrame({"Cluster ID": [1], "Time (ms)": [4]}), "spikes", ("unit", "time"), Roles())
    >>> list(found.table), found.measured_in
    (['unit', 'time'], {'time': 'ms'})
    """
    columns, parsed = given.names, {own: _parse(own) for own in table}
    given.seen |= dict.fromkeys(table)
    free = {own: stem for own, (stem, _) in parsed.items() if own not in columns.values()}
    names, measured_in = dict[str, str](), dict[str, str]()
    for role in roles:
        guesses = (own for alias in ALIASES[role] for own in sorted(free, key=role.__ne__) if free[own] == alias)
        own = columns[role] if columns.get(role) in table else next(guesses, None)
        if own is not None:
            names[own] = role
            measured_in |= {role: parsed[own][1]} if parsed[own][1] else {}
    displaced = {role: f"own_{role}" for role in names.values() if role in table and role not in names}
    return Named(table.rename(columns=names | displaced), measured_in, name)


def _parse(name: str) -> tuple[str, str]:
    plain = name.strip().casefold().replace("μ", "u")
    match = _SUFFIX.fullmatch(plain)
    stem, unit = match.groups() if match else (plain, "")
    return re.sub(r"[\W_]", "", stem), "s" if unit.startswith("s") else unit[:2]


def in_millimetres(units: Named) -> tuple[pd.DataFrame, list[Note]]:
    """Turn the column ``depth`` into ``depth_mm``. It may be missing for some units."""
    if "depth" not in units.table:
        return units.table, []
    known = units.known("depth")
    depths = np.full(len(known), np.nan)
    depths[known] = Named(units.table[known], {}, units.name).numbers("depth")
    unit, notes = units.measured_in.get("depth"), []
    if unit not in _MILLIMETRES:
        unit = "um" if np.abs(depths[known]).max(initial=0) > _DEEPEST_MM else "mm"
        text = f"By their size, depths were taken to be in {unit}. To say so, call the column depth_mm or depth_um."
        notes = [Note("choice", "Units", text)] if known.any() else []
    return units.table.drop(columns="depth").assign(depth_mm=depths * _MILLIMETRES[unit]), notes
