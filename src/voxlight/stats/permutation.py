"""Permutation p-values for many feature sets, gathered tile by tile."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from voxlight.jit.compiler import kernel
from voxlight.jit.vectors import LANES, Floats, lane_max, larger, load, smaller

_TIE_BREAK = 1e-9  # far below the step between two scores, and far above rounding


def rank_scores(values: Floats, margins: Floats) -> Floats:
    """Combine scores with the margins that break their ties, into one number to compare."""
    return values + _TIE_BREAK * margins


def p_against(observed: Floats, null: Floats) -> Floats:
    """Give (b + 1)/(m + 1), where b of the m null values are at least as large as the observed one.

    >>> p_against(np.array([0.9, 0.5]), np.array([0.4, 0.5, 0.6])).tolist()
    [0.25, 0.75]
    """
    return (len(null) - np.searchsorted(np.sort(null), observed) + 1) / (len(null) + 1)


@kernel
def count_and_top(null: Floats, observed: Floats, two_sided: bool, counts: NDArray[np.int32], tops: Floats) -> None:
    """Count the rows of the null that reach each observed value, and write each row's largest, in one pass."""
    lanes = LANES * 4 // null.itemsize
    whole = null.shape[1] // lanes * lanes
    for row in range(len(null)):
        values, top = null[row], -np.inf
        for i in range(values.size):
            counts[i] += np.int32((abs(values[i]) if two_sided else values[i]) >= observed[i])
        if whole:
            high = low = load(values, 0)
            for i in range(0, whole, lanes):
                high, low = larger(high, load(values, i)), smaller(low, load(values, i))
            top = lane_max(larger(high, 0.0 - low) if two_sided else high)
        for value in values[whole:]:
            top = max(top, abs(value) if two_sided else value)
        tops[row] = top


class Tally:
    """What the tests need from a sets × labelings matrix of scores, in memory that grows with neither product.

    ``nulls`` lists the columns of each null hypothesis. With several, a set's p is the largest, and its null
    distribution is that of the same hypothesis. The first ``n_kept`` null scores of each set are kept.
    """

    def __init__(self, n_sets: int, nulls: Sequence[NDArray[np.integer]], n_kept: int, chance: float) -> None:
        self._nulls = [null for null in nulls if len(null)]
        self.observed, self.margin, self.p_value = np.full((3, n_sets), np.nan)
        self.chance = np.full(n_sets, chance)
        self.hypothesis = np.zeros(n_sets, np.intp)
        self.kept = np.empty((min(n_kept, *map(len, nulls)), n_sets), np.float32)
        self._highest = np.full(1 + max(null.max(initial=0) for null in nulls), -np.inf)
        self._highest_value = self._highest.copy()

    def add(self, place: slice, values: Floats, margins: Floats) -> None:
        """Take in the scores of some sets. Column 0 is the true labeling."""
        self.observed[place], self.margin[place] = values[:, 0], margins[:, 0]
        np.maximum(self._highest, rank_scores(values, margins).max(axis=0), out=self._highest)
        np.maximum(self._highest_value, values.max(axis=0), out=self._highest_value)
        for number, columns in enumerate(self._nulls):
            null = values.take(columns, axis=1)
            p = (np.count_nonzero(null >= values[:, :1], axis=1) + 1) / (len(columns) + 1)
            larger = ~(p <= self.p_value[place])
            self.p_value[place][larger], self.hypothesis[place][larger] = p[larger], number
            self.chance[place][larger] = null.mean(axis=1)[larger]
            self.kept[:, place][:, larger] = null[larger, : len(self.kept)].T

    def p_fwe(self) -> Floats:
        """Give p corrected over the sets, by each labeling's highest score with ties broken by the margin."""
        ranked = rank_scores(self.observed, self.margin)
        each = [p_against(ranked, self._highest[null]) for null in self._nulls]
        return np.max(each, axis=0) if each else np.full(len(ranked), np.nan)

    def null_max(self) -> Floats:
        """Give each labeling's highest score, under the hypothesis that is hardest to reject at the best set."""
        if not self._nulls:
            return np.empty(0)
        return self._highest_value[max(self._nulls, key=lambda null: np.mean(self._highest[null] >= self._highest[0]))]


def adjust_fdr(p: Floats) -> Floats:
    """Adjust p-values for the false discovery rate (Benjamini and Hochberg 1995). NaN is left out.

    >>> adjust_fdr(np.array([0.01, np.nan, 0.04, 0.03])).round(3).tolist()
    [0.03, nan, 0.04, 0.04]
    """
    falling = np.argsort(p)[: np.isfinite(p).sum()][::-1]
    adjusted = np.full(len(p), np.nan)
    adjusted[falling] = np.minimum.accumulate(p[falling] * len(falling) / np.arange(len(falling), 0, -1))
    return adjusted
