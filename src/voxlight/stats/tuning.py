"""Cross-validated tuning and mutual information, for many features under many labelings."""

from typing import NamedTuple

import numpy as np

from voxlight.jit.compiler import kernel
from voxlight.jit.vectors import Floats, Ints

_TIE = 1e-9  # of responses in standard deviations
_BITS = 1 << 28  # entropies are summed as whole numbers of this part of a bit, so that equal tables tie exactly


class Tuning(NamedTuple):
    """Each array has a row for each labeling. Classes that tie for the highest mean share the preference."""

    preference: Floats
    """(n_classes, n_features): the share of training folds in which each class was preferred."""
    selectivity: Floats
    """(n_features,): the held-out response to the preferred class, less the mean of those to the others."""
    sums: Floats
    """(preferred, tested): held-out mean responses, summed over folds and features."""
    weights: Floats
    """What to divide those by."""


class _Work(NamedTuple):
    sums: Floats  # (n_folds + 1, n_classes, n_features); the last is over all folds
    counts: Ints  # (n_folds + 1, n_classes)
    seen: Ints  # (n_classes,)
    means: Floats  # (n_classes, n_features)
    top: Floats  # (2, n_features): the highest training mean, and how many classes reach it
    held: Floats  # (4, n_features): the sum and weight of the preferred class, and of the others


def cross_validate(values: Floats, labelings: Ints, n_classes: int, folds: Ints | int) -> Tuning:
    """Choose each feature's class on the other folds, and measure its responses in each fold.

    ``folds`` numbers each trial's, or is how many consecutive parts each class's trials are cut into.
    """
    n_folds, (n, size), k = folds if isinstance(folds, int) else int(folds.max()) + 1, values.shape, n_classes
    shapes = (k, size), (size,), (k, k), (k, k)
    found = Tuning(*(np.zeros((len(labelings), *shape)) for shape in shapes))
    counts, seen = np.zeros((n_folds + 1, k), np.intp), np.zeros(k, np.intp)
    work = _Work(
        np.zeros((n_folds + 1, k, size)), counts, seen, np.zeros((k, size)), np.zeros((2, size)), np.zeros((4, size))
    )
    own = np.full(n, -1) if isinstance(folds, int) else folds.astype(np.intp)
    _cross_validate(np.ascontiguousarray(values), np.ascontiguousarray(labelings), own, work, found)
    return found


@kernel
def _sum_by_fold(values: Floats, labels: Ints, folds: Ints, work: _Work) -> None:
    sums, counts, seen, n_folds = work.sums, work.counts, work.seen, len(work.counts) - 1
    sums.fill(0.0)
    counts.fill(0)
    seen.fill(0)
    for c in labels:
        counts[n_folds, c] += 1
    for i in range(labels.size):
        c = labels[i]
        fold = folds[i] if folds[i] >= 0 else seen[c] * n_folds // counts[n_folds, c]
        seen[c] += 1
        counts[fold, c] += 1
        for v in range(values.shape[1]):
            sums[fold, c, v] += values[i, v]
    for fold, c in np.ndindex(n_folds, seen.size):
        for v in range(values.shape[1]):
            sums[n_folds, c, v] += sums[fold, c, v]


@kernel
def _prefer(fold: int, work: _Work) -> None:
    """Turn ``means`` into each class's share of the preference, by the other folds."""
    sums, counts, means, top, (k, size) = work.sums, work.counts, work.means, work.top, work.means.shape
    top[0].fill(-np.inf)
    top[1].fill(0.0)
    for c in range(k):
        n = counts[-1, c] - counts[fold, c]
        scale, absent = 1 / max(n, 1), 0.0 if n else -1e30
        for v in range(size):
            means[c, v] = (sums[len(sums) - 1, c, v] - sums[fold, c, v]) * scale + absent
            top[0, v] = max(top[0, v], means[c, v])
    for c in range(k):
        for v in range(size):
            means[c, v] = 1.0 if means[c, v] > top[0, v] - _TIE else 0.0
            top[1, v] += means[c, v]
    for c in range(k):
        for v in range(size):
            means[c, v] /= top[1, v]


@kernel
def _cross_validate(values: Floats, labelings: Ints, folds: Ints, work: _Work, found: Tuning) -> None:
    shares, held, n_folds, (k, size) = work.means, work.held, len(work.counts) - 1, work.means.shape
    for row in range(len(labelings)):
        _sum_by_fold(values, labelings[row], folds, work)
        held.fill(0.0)
        for fold in range(n_folds):
            _prefer(fold, work)
            for c in range(k):
                weight, sums = 0.0, work.sums[fold]
                scale, tested = 1 / max(work.counts[fold, c], 1), min(work.counts[fold, c], 1)
                for v in range(size):
                    share, mean = shares[c, v], sums[c, v] * scale
                    found.preference[row, c, v] += share / n_folds
                    weight += share
                    held[0, v], held[1, v] = held[0, v] + share * mean, held[1, v] + share * tested
                    held[2, v], held[3, v] = held[2, v] + (1 - share) * mean, held[3, v] + (1 - share) * tested
                for other in range(k):
                    total = 0.0
                    for v in range(size):
                        total += shares[c, v] * sums[other, v]
                    found.sums[row, c, other] += total / max(work.counts[fold, other], 1)
                    found.weights[row, c, other] += weight * min(work.counts[fold, other], 1)
        for v in range(size):
            if held[1, v] > 0 and held[3, v] > 0:
                found.selectivity[row, v] = held[0, v] / held[1, v] - held[2, v] / held[3, v]


def tuning_factor(curves: Floats) -> Floats:
    """From curves (..., preferred, tested), give each z-scored curve's preferred class less the mean of the others.

    >>> tuning_factor(np.array([[2.0, 1, 0], [0, 1, 0], [1, 1, 1]])).round(3).tolist()
    [1.5, 1.732, 0.0]
    """
    k, spread = curves.shape[-1], curves.std(axis=-1, ddof=1)
    above = np.diagonal(curves, axis1=-2, axis2=-1) - curves.mean(axis=-1)
    return above * k / (k - 1) / np.where(spread > _TIE, spread, np.inf)


def information(bins: Ints, n_bins: int, labelings: Ints, n_classes: int) -> Floats:
    """Give the mutual information, in bits, of each labeling (rows) with each feature's binned responses.

    >>> information(np.array([[0], [0], [1], [1]]), 2, np.array([[0, 0, 1, 1], [0, 1, 0, 1]]), 2).tolist()
    [[1.0], [0.0]]
    """
    n, size = bins.shape
    marks = (bins[:, None] == np.arange(n_bins)[:, None]).astype(np.int32).reshape(n, -1)
    counts = np.arange(n + 1)
    terms = np.round(_BITS * counts * np.log2(np.maximum(counts, 1))).astype(np.int64)
    sums = np.zeros((len(labelings), size), np.int64)
    tables, totals = np.zeros((n_classes, n_bins * size), np.int32), np.zeros(n_classes, np.intp)
    _sum_terms(marks, np.ascontiguousarray(labelings), terms, tables, totals, sums)
    return np.maximum(sums + terms[n] - terms[marks.sum(axis=0)].reshape(n_bins, -1).sum(axis=0), 0) / (_BITS * n)


@kernel
def _sum_terms(marks: Ints, labelings: Ints, terms: Ints, tables: Ints, totals: Ints, sums: Ints) -> None:
    """Sum n·log n over each table of classes × bins, less the same over its classes."""
    size = sums.shape[1]
    for row in range(len(labelings)):
        tables.fill(0)
        totals.fill(0)
        for i in range(len(marks)):
            c = labelings[row, i]
            totals[c] += 1
            table, own = tables[c], marks[i]
            for j in range(own.size):
                table[j] += own[j]
        for c in range(totals.size):
            for v in range(size):
                sums[row, v] -= terms[totals[c]]
            for start in range(0, tables.shape[1], size):
                for v in range(size):
                    sums[row, v] += terms[np.uint32(tables[c, np.uint64(start + v)])]
