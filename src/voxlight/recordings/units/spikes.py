"""Spikes: the spike times of sorted units, with their trials."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from voxlight.data.errors import InputError, listing, positive_number
from voxlight.data.notes import Note, warn
from voxlight.jit.compiler import kernel
from voxlight.jit.vectors import Floats, Ints
from voxlight.recordings.trials import seconds
from voxlight.recordings.units.rates import Rates
from voxlight.recordings.units.records import Records, check_size

MAX_RATES = 200_000_000
"""Of units × trials × bins."""
TOLERANCE_S = 1e-6  # far below a sampling interval, and above the rounding of a clock's times
_LONG_S, _MANY_TRIALS = 10, 20


class Trains(NamedTuple):
    """Each record's spikes are ``times_s[first:stop]``, which rise, on a clock that reads ``onsets_s`` at its onset.

    It was recorded from ``from_s`` to ``to_s`` after the onset.
    """

    times_s: Floats
    first: Ints
    stop: Ints
    onsets_s: Floats
    from_s: Floats
    to_s: Floats

    def keep(self, flags: Any) -> "Trains":
        """Keep some records."""
        return Trains(self.times_s, *(values[flags] for values in self[1:]))


@dataclass(frozen=True, eq=False, repr=False)
class Spikes:
    """The spike times of some units, from one session or many, as `load_spikes` gives them.

    Attributes
    ----------
    units : DataFrame
        A row for each: ``unit``, ``session``, ``area``, ``penetration``, ``depth_mm``, and the source's others.
    trials : DataFrame
        A row for each trial of each ``session``, with its labels. The units of a session were recorded together.
    notes : tuple of Note
    """

    records: Records
    trains: Trains
    notes: tuple[Note, ...] = ()
    seen_s: tuple[float, float] = (-np.inf, np.inf)
    """Where aligned spikes come without a span, the stretch around the onset that seems to have been recorded."""

    units = property(lambda self: self.records.units)
    trials = property(lambda self: self.records.trials)

    def select(self, trials: Any = None, *, units: Any = None) -> "Spikes":
        """Keep some trials, some units, or both, each given as in `Patterns.select`: ``units={"area": "AM"}``."""
        flags, notes = self.records.choose(trials, units)
        return self._keep(flags, notes)

    def rates(
        self,
        window_s: tuple[float, float],
        *,
        bin_s: float | None = None,
        step_s: float | None = None,
        baseline_s: tuple[float, float] | None = None,
        baseline_by_trial: bool = False,
    ) -> Rates:
        """Give each unit's firing rate on each trial, in a window or in sliding bins.

        Parameters
        ----------
        window_s : two floats
            Spikes count from the start up to, but not at, the stop, in seconds from the onset.
        bin_s, step_s : float, optional
            Cut the window into bins of this width, one every step. The step is the width unless given.
        baseline_s : two floats, optional
            Give rates as a percentage of the unit's mean rate in this window, over all its trials. A unit with
            no spike there has no such percentage, and is left out with a warning.
        baseline_by_trial : bool
            Use each trial's own baseline, as Dubois et al. (2015) did, and the unit's mean where that is empty.

        Returns
        -------
        rates : Rates
            In spikes a second, or in percent. Trials on which a window was not all recorded are left out.
        """
        window = seconds("window_s", window_s, 2)
        base = None if baseline_s is None else seconds("baseline_s", baseline_s, 2)
        if baseline_by_trial and base is None:
            raise InputError("baseline_by_trial needs baseline_s. Add it, or remove baseline_by_trial.")
        bins, text = _cut(window, bin_s, step_s, len(self.trains.first))
        spikes = self.covering("window_s", window)
        spikes = spikes if base is None else spikes.covering("baseline_s", base)
        values = spikes.count(bins, 1 / np.ptp(window) if bin_s is None else 1 / bin_s)
        if not (values[:1000].any() or values.any()):
            raise InputError(f"No unit fired from {window[0]:g} to {window[1]:g} s after onset. Check window_s.")
        notes = (*spikes.notes, Note("method", "Rates", text))
        rates = Rates(spikes.records, values, None if bin_s is None else bins.mean(axis=1).round(9), notes)
        if base is None:
            return rates
        return rates.as_percentage(spikes.count(base[None])[:, 0] / np.ptp(base), base, baseline_by_trial)

    def covering(self, name: str, window: Floats) -> "Spikes":
        """Keep the records that cover a window, and refuse a window that cannot be meant."""
        trains, span = self.trains, f"{name} is {window[0]:g} to {window[1]:g} s"
        gaps = np.diff(trains.onsets_s)
        spacing = np.median(gaps[gaps > 0]) if (gaps > 0).any() else np.inf
        if np.abs(window).max() > max(_LONG_S, _MANY_TRIALS * spacing):
            raise InputError(f"{span}, but trials begin about every {spacing:.3g} s. Give it in seconds, not ms.")
        covered = (trains.from_s <= window[0] + TOLERANCE_S) & (trains.to_s >= window[1] - TOLERANCE_S)
        low, high = max(trains.from_s.min(), self.seen_s[0]), min(trains.to_s.max(), self.seen_s[1])
        if not covered.any() or (name == "window_s" and (window[0] > high or window[1] < low)):
            raise InputError(
                f"{span}, but spikes were recorded only from {low:.4g} to {high:.4g} s after onset. "
                "Give a window within that, in seconds."
            )
        notes = []
        told = any(note.kind == "warning" and note.text.startswith(span) for note in self.notes)
        if not told and (window[0] < low - TOLERANCE_S or window[1] > high + TOLERANCE_S):
            text = (
                f"{span}, but all spikes lie from about {low:.3g} to {high:.3g} s. If no more was recorded, the "
                "rates are too low: narrow the window. If more was, say so with span_s= when loading."
            )
            notes.append(warn("Rates", text))
        if not covered.all():
            names = self.units["unit"].iloc[np.unique(self.records.owners[~covered])]
            text = (
                f"{span}, which was not all recorded on {(~covered).sum():,} of {len(covered):,} trials of single "
                f"units ({listing(names, 4)}). Those were left out."
            )
            notes.append(warn("Rates", text))
        return self._keep(covered, notes)

    def count(self, bins: Floats, weight: float = 1.0) -> Floats:
        """Count each record's spikes, each with a weight, in bins that are rows of a start and a stop."""
        counts = np.zeros((len(self.trains.first), len(bins)))
        _count(self.trains, np.ascontiguousarray(bins - TOLERANCE_S), float(weight), counts)
        return counts

    def aligned(self, unit: int, window: Floats) -> tuple[Ints, Floats]:
        """List one unit's spikes in a window: their rows of ``trials``, and their times from the onset."""
        rows, found = self.records.rows, []
        for first, stop, onset in zip(
            *(each[slice(*rows.indptr[unit : unit + 2])] for each in self.trains[1:4]), strict=True
        ):
            own = self.trains.times_s[first:stop]
            found.append(own[slice(*own.searchsorted(onset + window - TOLERANCE_S))] - onset)
        return rows[unit].repeat([len(own) for own in found]), np.concatenate(found)

    @staticmethod
    def join(parts: Sequence["Spikes"]) -> "Spikes":
        """Put the spikes of different sessions together. Units whose names clash are named after their session."""
        if not isinstance(parts, Sequence) or not parts or not all(isinstance(part, Spikes) for part in parts):
            raise InputError(f"parts is {parts!r}. Give a list of Spikes.")
        if len(parts) == 1 and parts[0].units["unit"].is_unique:
            return parts[0]
        check_size(sum(len(part.trains.first) for part in parts))
        sessions = pd.Series([name for part in parts for name in part.trials["session"].unique()])
        if sessions.duplicated().any():
            raise InputError(
                f"Session {listing(sessions[sessions.duplicated()].unique())} is in more than one source. Give each "
                "session once, with all its units, and give different sessions different names."
            )
        units, trials = (
            pd.concat([getattr(p, name) for p in parts], ignore_index=True) for name in ("units", "trials")
        )
        if units["unit"].duplicated().any():
            units["unit"] = units["session"] + "/" + units["unit"]
        rows, trains, n_trials, n_spikes = [], [], 0, 0
        for part in parts:
            rows.append(part.records.rows.indices + n_trials)
            trains.append(part.trains._replace(first=part.trains.first + n_spikes, stop=part.trains.stop + n_spikes))
            n_trials, n_spikes = n_trials + len(part.trials), n_spikes + len(part.trains.times_s)
        sets = parts[0].records.rows.sized(np.concatenate([p.records.rows.sizes for p in parts]), np.concatenate(rows))
        notes = dict.fromkeys(note for part in parts for note in part.notes)
        seen_s = min(part.seen_s[0] for part in parts), max(part.seen_s[1] for part in parts)
        joined = Trains(*map(np.concatenate, zip(*trains, strict=True)))
        return Spikes(Records(units, trials, sets), joined, tuple(notes), seen_s)

    def _keep(self, flags: Any, notes: Sequence[Note]) -> "Spikes":
        kept: Any = {} if flags.all() else {"records": self.records.keep(flags), "trains": self.trains.keep(flags)}
        return replace(self, notes=(*self.notes, *notes), **kept)

    def __repr__(self) -> str:
        return f"Spikes({self.records})"


def _cut(window: Floats, bin_s: float | None, step_s: float | None, n_records: int) -> tuple[Floats, str]:
    """Give the start and stop of each bin, and a sentence for the methods."""
    span = f"from {window[0]:g} up to {window[1]:g} s after onset"
    if bin_s is None:
        if step_s is not None:
            raise InputError("step_s needs bin_s, the width of the bins. Add it, or remove step_s.")
        return window[None], f"Each unit's response was its firing rate {span}."
    width = positive_number("bin_s", bin_s)
    step = width if step_s is None else positive_number("step_s", step_s)
    n_bins = int((np.ptp(window) - width + TOLERANCE_S) // step) + 1
    if n_bins < 2:
        raise InputError(
            f"Fewer than 2 bins of {width:g} s, {step:g} s apart, fit {span}. Give shorter ones, in seconds."
        )
    if n_bins * n_records > MAX_RATES:
        raise InputError(
            f"{n_bins:,} bins on {n_records:,} trials of single units are over the limit of {MAX_RATES:,} rates. "
            "Raise step_s, or narrow the window."
        )
    starts = window[0] + step * np.arange(n_bins)
    text = f"Firing rates were taken {span} in {n_bins} bins of {width:g} s, {step:g} s apart, named by their centres."
    return np.column_stack([starts, starts + width]), text


@kernel
def _count(trains: Trains, bins: Floats, weight: float, counts: Floats) -> None:
    """Add each spike to its bins, whose starts rise, and so do their stops.

    A spike's first bin is guessed as if they were evenly spaced, and the first spike is sought from the previous
    record's. Both spare the processor branches that it cannot predict.
    """
    times, last, low = trains.times_s, len(bins) - 1, 0
    start, end = bins[0, 0], bins[last, 1]
    per_second = last / (end - bins[0, 1]) if end > bins[0, 1] else 0.0
    for record in range(len(counts)):
        first, stop, onset = trains.first[record], trains.stop[record], trains.onsets_s[record]
        low = low if first < low <= stop and times[low - 1] - onset < start else first
        span = 32
        while low + span < stop and times[low + span] - onset < start:
            low, span = low + span, 2 * span
        span = min(span, stop - low)
        while span > 0:
            half = (span + 1) // 2
            early = times[low + half - 1] - onset < start
            low, span = low + half * early, span - half if early else half - 1
        for at in range(low, stop):
            lag = times[at] - onset
            if lag >= end:
                break
            b = min(max(int((lag - bins[0, 1]) * per_second + 1), 0), last)
            while b > 0 and bins[b - 1, 1] > lag:
                b -= 1
            while bins[b, 1] <= lag:
                b += 1
            while b <= last and bins[b, 0] <= lag:
                counts[record, b] += weight
                b += 1
