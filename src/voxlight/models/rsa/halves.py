"""The correlations between the classes' mean patterns in two halves of the runs (Haxby et al. 2001)."""

import numpy as np

from voxlight.design.sets import Sets
from voxlight.jit.compiler import kernel
from voxlight.jit.vectors import Floats, Ints
from voxlight.models.base import Data, Targets, count_classes
from voxlight.models.scaling import by_column

_MOST = 1 - 1e-12  # of a correlation, whose Fisher z must be finite


def split_half_scores(data: Data, sets: Sets, halves: Ints, targets: Targets, center: bool) -> tuple[Floats, Floats]:
    """Give the mean Fisher z within classes less that between them, as sets × labelings, and the first's correlations.

    With ``center``, each half's mean over classes is first taken from each feature.
    """
    k, size = count_classes(targets), int(sets.sizes.max())
    scores, matrices = np.empty((len(sets), len(targets))), np.empty((len(sets), k, k))
    room = np.empty((len(data), size)), np.empty((2 * k, size)), np.empty((2, 2 * k))
    _correlate(by_column(data), sets.indptr, sets.indices, halves, targets, center, *room, scores, matrices)
    return scores, matrices


@kernel
def _correlate(
    columns: Floats,
    indptr: Ints,
    indices: Ints,
    halves: Ints,
    targets: Ints,
    center: bool,
    x: Floats,
    means: Floats,
    numbers: Floats,
    scores: Floats,
    matrices: Floats,
) -> None:
    k, counts, lengths = matrices.shape[1], numbers[0], numbers[1]
    for s in range(len(scores)):
        features = indices[indptr[s] : indptr[s + 1]]
        p, largest = features.size, 0.0
        for i in range(len(x)):
            mean = 0.0
            for f in range(p):
                x[i, f] = columns[features[f], i]
                mean, largest = mean + x[i, f] / p, max(largest, abs(x[i, f]))
            for f in range(p):
                x[i, f] -= mean
        for labeling in range(len(targets)):
            _average(x, p, halves, targets[labeling], center, means, counts)
            for cell in range(2 * k):
                squares = 0.0
                for f in range(p):
                    squares += means[cell, f] ** 2
                lengths[cell] = np.sqrt(squares) if squares > (1e-12 * largest) ** 2 else np.nan
            total = 0.0
            for a in range(k):
                for b in range(k):
                    first, second, r = means[a], means[k + b], 0.0
                    for f in range(p):
                        r += first[f] * second[f]
                    r /= lengths[a] * lengths[k + b]
                    if labeling == 0:
                        matrices[s, a, b] = r
                    r *= _MOST
                    total += np.log((1 + r) / (1 - r)) / 2 * (1 / k if a == b else -1 / (k * (k - 1)))
            scores[s, labeling] = total


@kernel
def _average(x: Floats, p: int, halves: Ints, labels: Ints, center: bool, means: Floats, counts: Floats) -> None:
    k = len(means) // 2
    for cell in range(2 * k):
        counts[cell] = 0
        for f in range(p):
            means[cell, f] = 0.0
    for i in range(len(x)):
        counts[halves[i] * k + labels[i]] += 1
    for i in range(len(x)):
        cell = halves[i] * k + labels[i]
        target, source, weight = means[cell], x[i], 1 / counts[cell]
        for f in range(p):
            target[f] += weight * source[f]
    for first in range(0, 2 * k * center, k):
        for f in range(p):
            mean = 0.0
            for cell in range(first, first + k):
                mean += means[cell, f]
            for cell in range(first, first + k):
                means[cell, f] -= mean / k
