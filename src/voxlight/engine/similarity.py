"""Representational similarity, and the split-half correlation, as measures."""

from collections.abc import Iterator
from math import ceil

import numpy as np

from voxlight.design.sets import Sets
from voxlight.engine.sources import Source
from voxlight.engine.sweep import Schedule, Scores
from voxlight.jit.vectors import Floats, Ints
from voxlight.models.base import Targets, count_classes
from voxlight.models.rsa.distances import Distance
from voxlight.models.rsa.halves import split_half_scores
from voxlight.stats.similarity import Comparison

_STEP_S = 0.15
_TILE_VALUES = 1 << 20


def _tile_size(source: Source, seconds: float, n_values: int) -> int:
    """Fill a short step with sets that each take so long, and need so many values in memory."""
    n_values = max(n_values, source.columns_per_set * source.columns.shape[1] // 4, source.typical_size)
    return max(min(int(_STEP_S / seconds), _TILE_VALUES // n_values, source.n_sets), 1)


class Similarity:
    """Each model's fit to a set's dissimilarities, with a row of scores for each; without models, their mean."""

    def __init__(self, distance: Distance, comparison: Comparison | None, n_pairs: int, coefficients: bool) -> None:
        self._distance, self._comparison, self._n_pairs, self._coefficients = (
            distance,
            comparison,
            n_pairs,
            coefficients,
        )

    def schedule(self, source: Source) -> Schedule:
        seconds, n_scores = self._distance.seconds(source.typical_size), 1
        if self._comparison is not None:
            seconds, n_scores = seconds + self._comparison.seconds(), int(np.prod(self._comparison.shape[:2]))
        return Schedule(_tile_size(source, seconds, max(n_scores, 8 * self._n_pairs)), [None], source.n_sets * seconds)

    def step(self, data: Floats, sets: Sets, step: None) -> Scores:
        rdms, comparison = self._distance(data, sets), self._comparison
        values = rdms.mean(axis=1, keepdims=True) if comparison is None else comparison.scores(rdms)
        details = {"rdm": rdms} | ({} if comparison is None else {"chance": comparison.chance(rdms)})
        if comparison is not None and self._coefficients:
            details["coefficient"] = comparison.coefficients(rdms)
        values = values.reshape(-1, values.shape[-1])
        return Scores(values, np.zeros((len(values), 1)), details | {"size": sets.sizes}, 0)

    def finish(self, parts: Iterator[Scores]) -> Scores:
        return next(parts)


class SplitHalf:
    """How much more a class's pattern correlates with its own in the other half of the runs than with the others'."""

    def __init__(self, halves: Ints, labelings: Targets, center: bool) -> None:
        self._halves, self._labelings, self._center = halves, labelings, center

    def schedule(self, source: Source) -> Schedule:
        (n_labelings, n), k = self._labelings.shape, count_classes(self._labelings)
        seconds = n_labelings * (2e-10 * source.typical_size * (n + k * (k + 8)) + 2e-8 * k * k)
        steps = np.array_split(np.arange(n_labelings), min(ceil(seconds / _STEP_S), n_labelings))
        return Schedule(_tile_size(source, seconds, max(n_labelings, k * k)), steps, source.n_sets * seconds)

    def step(self, data: Floats, sets: Sets, step: Ints) -> tuple[Floats, Floats, Ints]:
        return *split_half_scores(data, sets, self._halves, self._labelings[step], self._center), sets.sizes

    def finish(self, parts: Iterator[tuple[Floats, Floats, Ints]]) -> Scores:
        scores, matrices, sizes = zip(*parts, strict=True)
        r, k = matrices[0], matrices[0].shape[1]
        within = np.einsum("sii->si", r)
        # Each class is compared with each other, from either half; a tie is half a hit.
        leads = np.sign(within[:, :, None] - r) + np.sign(within[:, None, :] - r)
        details = {"correlations": r, "identification": 0.5 + leads.sum(axis=(1, 2)) / (4 * k * (k - 1))}
        return Scores(np.hstack(scores), np.zeros((len(r), 1)), details | {"size": sizes[0]}, 0)
