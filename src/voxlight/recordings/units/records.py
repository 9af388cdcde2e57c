"""Which units were recorded on which trials. A record is one unit on one trial."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from voxlight.data.errors import InputError
from voxlight.data.notes import Note
from voxlight.data.subsets import choose_rows
from voxlight.design.groups import Groups, members
from voxlight.design.sets import Sets
from voxlight.jit.vectors import Ints

MAX_RECORDS = 20_000_000


@dataclass(frozen=True, eq=False)
class Records:
    """The units, the trials of all sessions, and for each unit its rows of ``trials`` in rising order."""

    units: pd.DataFrame
    trials: pd.DataFrame
    rows: Sets

    @property
    def owners(self) -> Ints:
        """Each record's unit."""
        return np.repeat(np.arange(len(self.units)), self.rows.sizes)

    @property
    def ensembles(self) -> list[Groups]:
        """The groups of units that were recorded on just the same trials."""
        seen: dict[bytes, int] = {}
        return members(np.array([seen.setdefault(self.rows[u].tobytes(), len(seen)) for u in range(len(self.rows))]))

    def keep(self, flags: Any) -> "Records":
        """Keep the flagged records, and the units and trials that have any."""
        sizes = np.bincount(self.owners[flags], minlength=len(self.units))
        used = np.bincount(self.rows.indices[flags], minlength=len(self.trials)) > 0
        rows = Sets.sized(sizes[sizes > 0], (np.cumsum(used) - 1)[self.rows.indices[flags]])
        return Records(self.units[sizes > 0].reset_index(drop=True), self.trials[used].reset_index(drop=True), rows)

    def choose(self, trials: Any, units: Any) -> tuple[Any, list[Note]]:
        """Flag the records of some trials and some units, as `Patterns.select` names them."""
        flags, notes = np.ones(len(self.rows.indices), bool), []
        for chosen, table, own, noun in (
            (trials, self.trials, self.rows.indices, "trial"),
            (units, self.units, self.owners, "unit"),
        ):
            rows = choose_rows(chosen, table, noun)
            if len(rows) < len(table):
                flags &= np.isin(own, rows)
                notes.append(Note("method", "Selection", f"Of {len(table):,} {noun}s, {len(rows):,} were kept."))
        if not flags.any():
            raise InputError("None of the chosen units was recorded on the chosen trials. Widen either choice.")
        return flags, notes

    def __str__(self) -> str:
        counts = {"unit": len(self.units), "session": self.trials["session"].nunique(), "trial": len(self.trials)}
        sizes = ", ".join(f"{count:,} {noun}{'s' * (count != 1)}" for noun, count in counts.items())
        return f"{sizes}; columns: {', '.join(self.trials)}"


def check_size(n_records: int) -> None:
    """Refuse more units × trials than the limit."""
    if n_records > MAX_RECORDS:
        raise InputError(f"Units × trials is {n_records:,}, and the limit is {MAX_RECORDS:,}. Load fewer at a time.")
