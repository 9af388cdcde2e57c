"""Rates: the response of each unit on each of its trials."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from voxlight.data.errors import InputError, listing
from voxlight.data.limits import check_memory
from voxlight.data.notes import Note, warn
from voxlight.data.patterns import Patterns
from voxlight.jit.vectors import Floats, Ints
from voxlight.recordings.units.records import Records


@dataclass(frozen=True, eq=False, repr=False)
class Rates:
    """Firing rates, as `Spikes.rates` gives them. `decode` takes them as it takes patterns.

    Attributes
    ----------
    units, trials : DataFrame
        As in `Spikes`.
    table : DataFrame
        A row for each unit, trial and bin: ``unit``, the trial's columns, ``time_s`` if there are bins, and ``rate``.
    times_s : array or None
        The centres of the bins.
    notes : tuple of Note
    """

    records: Records
    values: Floats
    """Shape (n_records, n_bins)."""
    times_s: Floats | None
    notes: tuple[Note, ...] = ()

    units = property(lambda self: self.records.units)
    trials = property(lambda self: self.records.trials)

    @property
    def features(self) -> pd.DataFrame:
        """A row for each unit, or for each unit and bin with the bin varying fastest."""
        if self.times_s is None:
            return self.units
        each = self.units.iloc[np.repeat(np.arange(len(self.units)), len(self.times_s))]
        return each.assign(time_s=np.resize(self.times_s, len(each))).reset_index(drop=True)

    @property
    def table(self) -> pd.DataFrame:
        """A row for each unit, trial and bin."""
        n_bins = self.values.shape[1]
        n_bytes = 16 * self.values.size * (self.trials.shape[1] + 3)
        check_memory(n_bytes, f"A table of {self.values.size:,} rates", "Select fewer units or trials first.")
        table = self.trials.iloc[self.records.rows.indices.repeat(n_bins)].reset_index(drop=True)
        times = {} if self.times_s is None else {"time_s": np.resize(self.times_s, len(table))}
        names = self.units["unit"].to_numpy()[self.records.owners.repeat(n_bins)]
        return table.assign(unit=names, **times, rate=self.values.ravel())

    def select(self, trials: Any = None, *, units: Any = None) -> "Rates":
        """Keep some trials, some units, or both, as in `Spikes.select`."""
        flags, notes = self.records.choose(trials, units)
        return self.keep(flags, notes)

    def patterns(self, session: Any = None) -> Patterns:
        """Give the real trials of units that were recorded together: those of the only session, or of one named.

        Trials on which some unit was not recorded are left out.
        """
        rates = self if session is None else self.select({"session": session})
        if (sessions := rates.trials["session"].unique()).size > 1:
            raise InputError(
                f"The units come from {len(sessions)} sessions ({listing(sessions, 4)}), and share no trials. "
                "Name one session, or make a vx.Pseudopopulation."
            )
        rows = rates.records.rows.indices
        shared = np.bincount(rows) == len(rates.units)
        if not shared.any():
            raise InputError(
                "No trial has all the units. Select those recorded together, or make a vx.Pseudopopulation."
            )
        if not shared.all():
            text = f"Of {len(shared):,} trials, {(~shared).sum():,} were left out, as they lack some of the units."
            rates = rates.keep(shared[rows], [warn("Rates", text)])
        note = Note("method", "Rates", f"The {len(rates.units):,} units were recorded together, on the same trials.")
        data = rates.matrix(np.arange(len(rates.units)))
        return Patterns(data, rates.trials, rates.features, notes=(*rates.notes, note))

    def matrix(self, units: Ints) -> Floats:
        """Give trials × features for units that were recorded on the same trials."""
        starts = self.records.rows.indptr
        n_trials = starts[units[0] + 1] - starts[units[0]]
        return self.values[starts[units] + np.arange(n_trials)[:, None]].reshape(n_trials, -1)

    def as_percentage(self, baselines: Floats, window: Floats, by_trial: bool) -> "Rates":
        """Divide by the units' mean baselines, or by each record's own where it has one."""
        owners, span = self.records.owners, f"from {window[0]:g} up to {window[1]:g} s"
        means = np.bincount(owners, baselines) / self.records.rows.sizes
        if not means.any():
            raise InputError(f"No unit fired in the baseline, {span}. Give a longer baseline_s, or none.")
        whose = "that trial's rate" if by_trial else "the unit's mean rate over all its trials"
        notes = [Note("method", "Baseline", f"Rates were given as a percentage of {whose} {span}.")]
        if not means.all():
            text = (
                f"{(means == 0).sum():,} of {len(means):,} units ({listing(self.units['unit'][means == 0], 4)}) never "
                f"fired in the baseline, {span}, and were left out. To keep them, give a longer baseline_s, or none."
            )
            notes.append(warn("Baseline", text))
        kept, divisors = means[owners] > 0, means[owners]
        if by_trial and (empty := np.mean(baselines[kept] == 0)):
            text = f"The baseline was empty on {empty:.0%} of the trials, which got the unit's mean baseline."
            notes += [Note("method", "Baseline", text), warn("Baseline", f"{text} Baselines by trial add noise.")]
        rates = self.keep(kept, notes)
        divisors = np.where(by_trial & (baselines > 0), baselines, divisors)
        return replace(rates, values=100 * rates.values / divisors[kept, None])

    def keep(self, flags: Any, notes: Sequence[Note] = ()) -> "Rates":
        """Keep the flagged records."""
        if flags.all():
            return replace(self, notes=(*self.notes, *notes))
        return Rates(self.records.keep(flags), self.values[flags], self.times_s, (*self.notes, *notes))

    def __repr__(self) -> str:
        bins = "" if self.times_s is None else f"{len(self.times_s)} bins of "
        return f"Rates({bins}{self.records})"
