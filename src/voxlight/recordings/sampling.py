"""Patterns that are read off the time series without a model: window means, volumes and lags."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from voxlight.data.errors import InputError, positive_number, whole_number
from voxlight.data.limits import check_memory
from voxlight.data.notes import Note, warn
from voxlight.design.blocks import find_blocks
from voxlight.estimate.hrf import HRF, SPM, choose_hrf, event_responses
from voxlight.estimate.sampling import TOLERANCE_S, interpolation_weights, window_weights, within
from voxlight.recordings.estimation import Estimates, measure_fit, weigh_volumes
from voxlight.recordings.run import Run
from voxlight.recordings.trials import Trials, seconds, set_aside

Floats = NDArray[np.floating]

SHIFT_S = 5.0


def window_means(runs: Sequence[Run], trials: Trials, window_s: Floats) -> Estimates:
    """Average each voxel over a window after each onset. See `Series.window_means`."""
    start, stop = window_s
    if stop - start < (tr := max(run.tr for run in runs)) - TOLERANCE_S:
        raise InputError(
            f"window_s is {start:g} to {stop:g} s, which is shorter than the repetition time ({tr:g} s) and so "
            "can miss every volume. Widen it, or interpolate with lags()."
        )

    def weights(run: Run, times_s: Floats, onsets_s: Floats) -> Floats:
        return window_weights(times_s, run.kept, onsets_s + start, onsets_s + stop)

    text = f"Each {trials.unit}'s pattern was the mean of the acquisitions from {start:g} up to {stop:g} s after onset."
    return _read(runs, trials, weights, 1, text, "their window is not all inside the run, or is all censored")


def lag_matrices(runs: Sequence[Run], trials: Trials, lags_s: Floats) -> Estimates:
    """Interpolate each voxel at some lags after each onset. See `Series.lags`."""

    # Two copies of the patterns, a row of the features' table, and the weights of a run.
    n_events, n_features = len(trials.wanted), runs[0].data.shape[1]
    most = max(len(trials.of_run(i)[0]) * len(run.data) for i, run in enumerate(runs))
    n_bytes = len(lags_s) * (n_features * (2 * runs[0].data.itemsize * n_events + 8 * len(runs) + 300) + 32 * most)
    what = f"{n_events:,} patterns of {n_features:,} features × {len(lags_s):,} lags"
    check_memory(n_bytes, what, "Give fewer lags, or select fewer features.")

    def weights(run: Run, times_s: Floats, onsets_s: Floats) -> Floats:
        return interpolation_weights(times_s, run.kept, np.add.outer(onsets_s, lags_s).ravel())

    timing = "its slice's" if any(run.slice_times_s is not None for run in runs) else "the volumes'"
    text = (
        f"For each {trials.unit}, each voxel was interpolated linearly between {timing} acquisition times at "
        f"{len(lags_s)} lags from {lags_s[0]:g} to {lags_s[-1]:g} s after onset."
    )
    return _read(runs, trials, weights, len(lags_s), text, "a lag falls outside the run or by a censored volume")


def _read(
    runs: Sequence[Run],
    trials: Trials,
    weights: Callable[[Run, Floats, Floats], Floats],
    n_lags: int,
    text: str,
    reason: str,
) -> Estimates:
    """Apply weights that have a row for each event and lag, to the events that every slice can serve."""
    lost, shared = np.zeros(len(trials.wanted), bool), False
    for i, run in enumerate(runs):
        onsets = trials.of_run(i)[0].onset.to_numpy()
        for _, times_s in run.slices():
            used = weights(run, times_s, onsets).reshape(len(onsets), n_lags, len(times_s)) > 0
            lost[trials.wanted.index == i] |= (used.sum(axis=2) == 0).any(axis=1)
            shared |= bool((used.any(axis=1).sum(axis=0) > 1).any())
    trials, notes = set_aside(trials, lost, runs, reason)
    rows, onsets_s = trials.wanted, {i: trials.of_run(i)[0].onset.to_numpy() for i in range(len(runs))}
    data = weigh_volumes(
        runs, rows.iloc[np.repeat(range(len(rows)), n_lags)], lambda i, t: weights(runs[i], t, onsets_s[i])
    )
    data = data.reshape(len(rows), n_lags, -1).transpose(0, 2, 1).reshape(len(rows), -1)
    if shared:
        text += " Neighbouring events shared volumes, so folds that divide a run need a gap between them."
    return Estimates(data, rows, measure_fit(runs, trials, SPM), [Note("method", "estimation", text), *notes])


@dataclass(frozen=True, eq=False)
class Labelling:
    """The checked options that say which volumes belong to an event. See `Series.volumes`."""

    shift_s: float
    threshold: float | None
    hrf: HRF
    trim: tuple[int, int]
    notes: tuple[Note, ...]

    @classmethod
    def of(cls, shift_s: float | None, threshold: float | None, hrf: Any, trim: Any) -> "Labelling":
        """Check the user's options."""
        if np.shape(trim) != (2,):
            raise InputError(
                f"trim is {trim!r}. Give the numbers of volumes to cut from each start and end, as (1, 1)."
            )
        ends = whole_number("trim", trim[0], 0), whole_number("trim", trim[1], 0)
        if threshold is not None:
            if shift_s is not None:
                raise InputError("Both shift_s and threshold are given, but the HRF already delays. Remove one.")
            if positive_number("threshold", threshold) >= 1:
                raise InputError(f"threshold is {threshold:g}. Give a share of the response's peak, below 1.")
            return cls(0, threshold, choose_hrf("spm" if hrf is None else hrf), ends, ())
        if hrf is not None:
            raise InputError("hrf labels volumes only with a threshold. Add threshold=, or remove hrf.")
        if shift_s is not None:
            return cls(seconds("shift_s", shift_s, 1)[0], None, SPM, ends, ())
        text = (
            f"Labels were delayed by {SHIFT_S:g} s for the haemodynamic lag. Change this with shift_s= or threshold=."
        )
        return cls(SHIFT_S, None, SPM, ends, (Note("choice", "estimation", text),))

    def members(self, run: Run, events: pd.DataFrame) -> NDArray[np.bool_]:
        """Mark each event's volumes, censored or not."""
        onsets, durations = events.onset.to_numpy(), events.duration.to_numpy()
        if self.threshold is None:
            starts = onsets + self.shift_s
            inside = within(run.middle_times_s, starts, starts + np.maximum(durations, run.tr))
        else:
            lags = np.arange(0, durations.max(initial=0) + self.hrf.length_s, 0.1)
            whole = event_responses(np.zeros(len(onsets)), durations, lags, self.hrf)
            peaks = whole[np.abs(whole).argmax(axis=0), range(len(onsets))]
            inside = self.threshold <= (event_responses(onsets, durations, run.middle_times_s, self.hrf) / peaks).T
        counted = inside.cumsum(axis=1)
        return inside & (counted > self.trim[0]) & (counted <= counted[:, -1:] - self.trim[1])

    def describe(self, unit: str) -> str:
        """Say which volumes an event gets."""
        rule = (
            f"those acquired during it, after a delay of {self.shift_s:g} s"
            if self.threshold is None
            else f"those at which it reached {self.threshold:g} of its peak when convolved with {self.hrf.name}"
        )
        cut = f", less the first {self.trim[0]} and the last {self.trim[1]}" if any(self.trim) else ""
        return f"The volumes of each {unit} were {rule}{cut}."


def single_volumes(runs: Sequence[Run], trials: Trials, labelling: Labelling, average: bool) -> Estimates:
    """Take the volumes that belong to one event each, or their mean for each event."""
    claims = [labelling.members(run, trials.of_run(i)[0]) for i, run in enumerate(runs)]
    members = [own & (own.sum(axis=0) == 1) & run.kept for own, run in zip(claims, runs, strict=True)]
    lost = np.concatenate([~own.any(axis=1) for own in members])
    trials, notes = set_aside(trials, lost, runs, "no volume is left that belongs to them alone")
    members = [own[own.any(axis=1)] for own in members]
    if contested := sum(int((own.sum(axis=0) > 1).sum()) for own in claims):
        text = f"{contested:,} volumes belonged to several events, and were left out. For rapid trials, use estimate()."
        notes.append(warn("events", text))
    if average:
        rows = trials.wanted
        data = weigh_volumes(runs, rows, lambda i, _: members[i] / members[i].sum(axis=1, keepdims=True))
    else:
        rows = _volume_rows(runs, trials.wanted, members)
        data = np.empty((len(rows), runs[0].data.shape[1]), np.result_type(*{run.data.dtype for run in runs}))
        for i, run in enumerate(runs):
            data[rows.index == i] = run.data[np.nonzero(members[i])[1]]
    text = f"{labelling.describe(trials.unit)} {'Their mean was its' if average else 'Each volume was one'} pattern."
    notes = [Note("method", "estimation", text), *labelling.notes, *notes]
    return Estimates(data, rows, measure_fit(runs, trials, labelling.hrf), notes)


def _volume_rows(runs: Sequence[Run], wanted: pd.DataFrame, members: Sequence[NDArray[np.bool_]]) -> pd.DataFrame:
    """Repeat each event's row for its volumes, with the number of the block that permutations move whole."""
    places = wanted.index.to_numpy()
    blocks = find_blocks(pd.factorize(wanted.condition)[0], places, np.arange(len(wanted)))
    if "block" in wanted:
        by_column = wanted.groupby([wanted.index, "block"], sort=False, observed=True)
        if wanted.block.notna().all() and (by_column.condition.nunique() == 1).all():
            blocks = by_column.ngroup().to_numpy()
        wanted = wanted.rename(columns={"block": "events_block"})
    volumes = [np.nonzero(own)[1] for own in members]
    events = np.repeat(range(len(wanted)), np.concatenate([own.sum(axis=1) for own in members]))
    rows = wanted.rename(columns={name: f"events_{name}" for name in ("onset", "duration", "volume")}).iloc[events]
    return rows.assign(
        block=blocks[events],
        volume=np.concatenate([own + run.n_dropped for own, run in zip(volumes, runs, strict=True)]),
        onset=np.concatenate([run.middle_times_s[own] for own, run in zip(volumes, runs, strict=True)]),
    )
