"""The difference between two classes at each lag, freed from the responses to neighbouring events."""

from dataclasses import dataclass

import numpy as np

from voxlight.jit.vectors import Floats, Ints
from voxlight.stats.permutation import p_against

_KNOTS_S = np.arange(2.0, 26.0, 2.0)
_MIN_DOF, _MIN_LEFT = 8, 0.02


@dataclass(frozen=True, eq=False)
class TimeCourse:
    """The second class less the first, at each lag. It is NaN where the design cannot tell it from its neighbours."""

    difference: Floats
    standard_error: Floats
    """By the leave-one-trial-out jackknife."""
    correlations: Floats
    """Shape (n_labelings, n_lags): the partial correlation with each labeling, the true one first."""

    def p_fwe(self, lags: Ints | slice = slice(None), *, negative: bool = False) -> Floats:
        """Test some lags for a difference, or for a negative one, corrected over them."""
        own = self.correlations[:, lags]
        sizes = -own if negative else np.abs(own)
        if len(own) < 2 or np.isnan(own[0]).all():
            return np.full(own.shape[1], np.nan)
        return np.where(np.isnan(own[0]), np.nan, p_against(sizes[0] - 1e-9, np.nanmax(sizes[1:], axis=1)))


def neighbour_responses(onsets_s: Floats, runs: Ints, signs: Floats, lag_s: float) -> Floats:
    """Give regressors for what other events of a run add at a lag, common to the classes and differing between them.

    The response is piecewise linear over 26 s, and no shape is assumed.
    """
    columns = np.zeros((len(runs), 2, len(_KNOTS_S)))
    for own in (np.flatnonzero(runs == run) for run in np.unique(runs)):
        since = onsets_s[own, None] + lag_s - onsets_s[own]
        np.fill_diagonal(since, 0)
        event, other = np.nonzero((since > 0) & (since < _KNOTS_S[-1] + 2))
        tents = np.maximum(1 - np.abs(since[event, other, None] - _KNOTS_S) / 2, 0)
        np.add.at(columns, own[event], np.stack([tents, tents * signs[own[other], None]], axis=1))
    return columns.reshape(len(runs), -1)


def time_course(values: Floats, labelings: Ints, nuisances: list[Floats]) -> TimeCourse:
    """Regress each column of samples × lags on the labels, 0 and 1, beside that lag's nuisance regressors."""
    difference, error = np.full((2, values.shape[1]), np.nan)
    correlations, n = np.full((len(labelings), values.shape[1]), np.nan), len(values)
    for lag, nuisance in enumerate(nuisances):
        axes, sizes, _ = np.linalg.svd(nuisance, full_matrices=False)
        basis = axes[:, sizes > 1e-8 * sizes[0]]
        labels, signal = labelings - labelings @ basis @ basis.T, values[:, lag] - basis @ (basis.T @ values[:, lag])
        squares = np.einsum("ij,ij->i", labels, labels)
        if n - basis.shape[1] <= _MIN_DOF or squares[0] < _MIN_LEFT * n * labelings[0].var() or not signal.any():
            continue
        correlations[:, lag] = labels @ signal / np.sqrt(np.maximum(squares, 1e-12) * (signal @ signal))
        difference[lag] = labels[0] @ signal / squares[0]
        leverages = np.square(basis).sum(axis=1) + labels[0] ** 2 / squares[0]
        shifts = labels[0] / squares[0] * (signal - difference[lag] * labels[0]) / np.maximum(1 - leverages, 1e-9)
        error[lag] = np.sqrt((n - 1) * shifts.var())
    return TimeCourse(difference, error, correlations)
