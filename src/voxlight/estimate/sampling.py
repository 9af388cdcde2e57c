"""Weights over a run's volumes that read it at given times: window means, interpolation and FIR bins.

``kept`` marks the volumes that were not censored. A row of weights is all 0 where the run lacks the data.
"""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating]
Bools = NDArray[np.bool_]

TOLERANCE_S = 1e-4  # headers store the repetition time in single precision


def within(times_s: Floats, starts_s: Floats, stops_s: Floats) -> Bools:
    """Mark the volumes in each interval [start, stop), with a row for each interval."""
    return (times_s + TOLERANCE_S >= starts_s[:, None]) & (times_s + TOLERANCE_S < stops_s[:, None])


def window_weights(times_s: Floats, kept: Bools, starts_s: Floats, stops_s: Floats) -> Floats:
    """Average the kept volumes in each interval [start, stop) that the run covers.

    >>> window_weights(np.arange(4.0), np.ones(4, bool), np.array([1, 3]), np.array([3, 5])).tolist()
    [[0.0, 0.5, 0.5, 0.0], [0.0, 0.0, 0.0, 0.0]]
    """
    tr = times_s[1] - times_s[0]
    covered = (starts_s > times_s[0] - tr + TOLERANCE_S) & (stops_s <= times_s[-1] + tr + TOLERANCE_S)
    inside = within(times_s, starts_s, stops_s) & kept & covered[:, None]
    return inside / np.maximum(inside.sum(axis=1, keepdims=True), 1)


def interpolation_weights(times_s: Floats, kept: Bools, wanted_s: Floats) -> Floats:
    """Interpolate linearly between the two volumes around each wanted time, if both were kept.

    >>> interpolation_weights(np.array([0, 2, 4.0]), np.ones(3, bool), np.array([0.5, 5])).tolist()
    [[0.75, 0.25, 0.0], [0.0, 0.0, 0.0]]
    """
    tr = times_s[1] - times_s[0]
    closeness = tr - np.abs(wanted_s[:, None] - times_s)
    weights = np.where((closeness > TOLERANCE_S) & kept, closeness, 0)
    total = weights.sum(axis=1, keepdims=True)
    return weights / np.where(total >= tr - 2 * TOLERANCE_S, total, np.inf)


def lag_bins(times_s: Floats, onsets_s: Floats, edges_s: Floats) -> tuple[Floats, Floats]:
    """Count, for each volume, the events whose lag falls between each two edges, and sum those lags."""
    lags = np.subtract.outer(times_s, onsets_s)
    bins = np.searchsorted(edges_s, lags + TOLERANCE_S, side="right") - 1
    inside = (bins >= 0) & (bins < len(edges_s) - 1)
    cells = np.nonzero(inside)[0], bins[inside]
    counts, sums = np.zeros((2, len(times_s), len(edges_s) - 1))
    np.add.at(counts, cells, 1)
    np.add.at(sums, cells, lags[inside])
    return counts, sums
