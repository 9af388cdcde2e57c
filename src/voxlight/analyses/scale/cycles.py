"""A sinusoid fitted to the whole cycles of runs in which a stimulus went round, forwards and in reverse."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from voxlight.data.errors import InputError, whole_number
from voxlight.estimate.cleaning import cosines, drift_basis, has_raw_intensities, slabs
from voxlight.estimate.phase import Complex, combine_directions, estimate_delay_s, sinusoid_fitter
from voxlight.jit.vectors import Floats, Ints
from voxlight.recordings.run import Run

_EXPECTED_DELAY_S = 5.5
_MIN_CYCLES, _MIN_VOLUMES_PER_CYCLE = 2, 4


@dataclass(frozen=True)
class Window:
    """The whole cycles that are fitted in every run."""

    period_s: float
    start_s: float
    n_cycles: int
    tr: float

    @property
    def n_volumes(self) -> int:
        """Their length."""
        return round(self.n_cycles * self.period_s / self.tr)

    def first(self, run: Run, lag_s: float) -> int:
        """Give a run's first volume of the cycles of the response, which lag those of the stimulus."""
        return int(np.clip(round((self.start_s + lag_s - run.start_s) / run.tr), 0, len(run.data) - self.n_volumes))


def plan_window(runs: list[Run], period_s: float, start_s: float, n_cycles: int | None) -> Window:
    """Check that every run holds the cycles."""
    tr, shortest = runs[0].tr, min(runs, key=lambda run: len(run.data) + run.n_dropped)
    if other := next((run for run in runs if abs(run.tr - tr) > 1e-4), None):
        raise InputError(
            f"{other.name} has a repetition time of {other.tr:g} s, and others {tr:g} s. Give runs of one."
        )
    if period_s < _MIN_VOLUMES_PER_CYCLE * tr:
        raise InputError(f"period_s is {period_s:g}, under {_MIN_VOLUMES_PER_CYCLE} volumes of {tr:g} s. Give seconds.")
    length_s = (len(shortest.data) + shortest.n_dropped) * tr
    most = int((length_s - start_s) / period_s + 1e-6)
    count = most if n_cycles is None else whole_number("n_cycles", n_cycles, _MIN_CYCLES)
    if not _MIN_CYCLES <= count <= most:
        raise InputError(
            f"{shortest.name} lasts {length_s:g} s, which does not hold {max(count, _MIN_CYCLES)} cycles of "
            f"{period_s:g} s from {start_s:g} s. Check period_s, start_s, n_cycles and the repetition time."
        )
    fitted = min(count, int(min(len(run.data) for run in runs) * tr / period_s + 1e-6))
    return Window(period_s, start_s, fitted, tr)


def fit_stimuli(
    pairs: Sequence[Sequence[Sequence[Run]]], window: Window, delay_s: float | None
) -> tuple[float, list[tuple[Floats, ...]]]:
    """Give the haemodynamic delay, measured unless given, and each stimulus's amplitude, phase in cycles and coherence.

    Each pair has the runs of a stimulus's forward direction, and those of the reverse.
    """
    every, volumes = [run for pair in pairs for runs in pair for run in runs], np.arange(window.n_volumes)
    raw = {run: run.removed is None and has_raw_intensities(run.data, _counted(run)) for run in every}

    def mean(runs: Sequence[Run]) -> Complex:
        return np.mean([_fit(run, raw[run], window, window.first(run, _EXPECTED_DELAY_S), volumes) for run in runs], 0)

    if delay_s is None:
        delay_s = estimate_delay_s([(mean(a), mean(b)) for a, b in pairs], window.period_s, _EXPECTED_DELAY_S)
    return delay_s, [_fit_directions(forward, reverse, raw, window, delay_s) for forward, reverse in pairs]


def _fit_directions(
    forward: Sequence[Run], reverse: Sequence[Run], raw: dict[Run, bool], window: Window, delay_s: float
) -> tuple[Floats, ...]:
    """The sinusoids are shifted by the delay exactly, and the residuals to the nearest volume."""
    n, zero_s = window.n_volumes, window.start_s + delay_s
    origin_s = forward[0].times_s[window.first(forward[0], delay_s)] - zero_s
    residuals, means = np.zeros((n, forward[0].data.shape[1]), np.float32), []
    for runs, sign in (forward, 1), (reverse, -1):
        total: Any = 0
        for run in runs:
            first = window.first(run, delay_s)
            order = (round((zero_s + sign * origin_s - run.times_s[first]) / run.tr) + sign * np.arange(n)) % n
            total += _fit(run, raw[run], window, first, order, residuals, 1 / len(runs))
        means.append(total)
    left = np.einsum("tv,tv->v", residuals, residuals) / (4 * n)
    return combine_directions(means[0], means[1], left, delay_s / window.period_s)


def _counted(run: Run) -> Any:
    """Flag the volumes that are not censored, or that cleaning would not censor."""
    return run.kept if run.removed is not None or run.outliers is None else ~run.outliers


def _fit(
    run: Run, is_raw: bool, window: Window, first: int, order: Ints, residuals: Any = None, weight: float = 1
) -> Complex:
    """Give each voxel's weighted coefficient, in percent if the run is raw. Add what is left, in the order given."""
    rows, n_features = slice(first, first + len(order)), run.data.shape[1]
    nuisance, kept, fitted = _nuisance(run, rows, window), _counted(run)[rows], np.empty((n_features, 2))
    # A volume that does not count is read as one that does, which is 0 once that is subtracted.
    volumes, reference = first + np.where(kept[order], order, kept.argmax()), run.data[first + kept.argmax()]
    for columns, times_s in run.slices():
        weights, basis = sinusoid_fitter(times_s[rows] - window.start_s, window.period_s, nuisance, kept)
        weights, basis = weights[:, order].astype(run.data.dtype), basis[order].astype(run.data.dtype)
        parts = slabs(len(order), n_features if isinstance(columns, slice) else len(columns))
        for part in parts if isinstance(columns, slice) else (columns[each] for each in parts):
            data = run.data[:, part][volumes]
            data -= reference[part]
            sums = weights @ data
            means = sums[2] + reference[part]
            factors = 100 * weight / np.where(means > 0, means, np.nan) if is_raw else weight
            fitted[part] = (sums[:2] * factors).T
            if residuals is not None:
                data -= basis @ (basis.T @ data)
                data *= factors
                residuals[:, part] += data
    return fitted.view(complex)[:, 0]


def _nuisance(run: Run, rows: slice, window: Window) -> Floats:
    """Give what is fitted beside the sinusoid. Drift is all below half of its frequency."""
    n = window.n_volumes
    drift = [drift_basis(n, 1), cosines(n, window.tr / window.period_s / 2)]
    if run.removed is not None:
        return np.column_stack([*drift, run.removed[rows]])
    confounds = [] if run.confounds is None else [run.confounds.to_numpy(float)[rows]]
    return np.column_stack([*drift, *confounds])
