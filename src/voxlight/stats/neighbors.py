"""The mean Fisher z of pairs of tuning curves, under shuffles.

``curves`` has shape (3, n_units, n_classes): from all trials, from the early half and from the late half, each with
mean 0 and length 1. ``parts`` says which of them each unit of each of the ``pairs`` gives.
"""

import numpy as np

from voxlight.jit.compiler import kernel
from voxlight.jit.vectors import Floats, Ints

WHOLE, EARLY, LATE = range(3)
LARGEST_R = 0.9999  # a few spikes can correlate perfectly, and z is then infinite
_HELD = 1 << 20


def fisher_z(curves: Floats, parts: Ints, pairs: Ints) -> Floats:
    """Give each pair's z."""
    return np.arctanh(curves[parts, pairs].prod(axis=1).sum(axis=1).clip(-LARGEST_R, LARGEST_R))


def shuffled_means(
    curves: Floats, parts: Ints, pairs: Ints, sessions: Ints, count: int, rng: np.random.Generator
) -> Floats:
    """Give (count, 2) mean z: with the classes shuffled, and with the units in each other's places.

    The units of a session share one shuffle for their late halves and one for the rest, which keeps the noise
    that they share.
    """
    (_, n_units, k), means = curves.shape, np.empty((count, 2))
    orders, places = np.tile(np.arange(k), (2 * (sessions.max() + 1), 1)), np.arange(n_units)
    rows, step = 2 * sessions[pairs] + (parts == LATE), max(_HELD // (orders.size + n_units + len(pairs)), 1)
    for start in range(0, count, step):
        own = means[start : start + step]
        _shuffle_pairs(curves, parts, pairs, rows, rng.random((len(own), orders.size + n_units)), orders, places, own)
    return means


@kernel
def _shuffle(values: Ints, uniform: Floats) -> None:
    for i in range(values.size - 1):
        j = i + int(uniform[i] * (values.size - i))
        values[i], values[j] = values[j], values[i]


@kernel
def _shuffle_pairs(
    curves: Floats, parts: Ints, pairs: Ints, rows: Ints, uniform: Floats, orders: Ints, places: Ints, means: Floats
) -> None:
    k = curves.shape[2]
    for n in range(len(means)):
        for row in range(len(orders)):
            _shuffle(orders[row], uniform[n, row * k :])
        _shuffle(places, uniform[n, orders.size :])
        relabeled = moved = 0.0
        for p in range(len(pairs)):
            a, b, r, other = pairs[p, 0], pairs[p, 1], 0.0, 0.0
            first, second = curves[parts[p, 0]], curves[parts[p, 1]]
            for c in range(k):
                r += first[a, orders[rows[p, 0], c]] * second[b, orders[rows[p, 1], c]]
                other += first[places[a], c] * second[places[b], c]
            r, other = min(max(r, -LARGEST_R), LARGEST_R), min(max(other, -LARGEST_R), LARGEST_R)
            relabeled, moved = relabeled + np.log((1 + r) / (1 - r)), moved + np.log((1 + other) / (1 - other))
        means[n, 0], means[n, 1] = relabeled / (2 * len(pairs)), moved / (2 * len(pairs))
