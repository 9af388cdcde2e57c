"""Probability matrices under permuted labelings, against which two results' agreement is tested."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from voxlight.design.folds import Fold, Round, tested
from voxlight.design.sets import Sets
from voxlight.engine.decoding import Decoding
from voxlight.engine.sweep import Scores
from voxlight.jit.compiler import kernel
from voxlight.jit.vectors import Floats, Ints
from voxlight.models.base import Decisions, Model, Targets

MOST_SURROGATES = 1000
_FEWEST, _MOST_VALUES = 19, 1 << 22


@dataclass(frozen=True, eq=False)
class Surrogates:
    """Which labelings' matrices are kept, and the level of each sample."""

    labelings: Ints
    """Rising, with repeats."""
    levels: Ints
    n_classes: int

    @classmethod
    def plan(cls, nulls: Sequence[Ints], levels: Ints, n_classes: int, n_sets: int) -> "Surrogates | None":
        """Keep as many as fit in a few megabytes, evenly from all hypotheses, or none if those are too few."""
        null = np.concatenate(nulls)
        count = min(len(null), MOST_SURROGATES, _MOST_VALUES // (n_sets * (levels.max() + 1) * n_classes**2))
        return (
            cls(np.sort(null[np.arange(count) * len(null) // count]), levels, n_classes) if count >= _FEWEST else None
        )

    def sum(self, values: Floats, truth: Targets, tests: Ints) -> Floats:
        """Sum (n_sets, n_labelings, n_scores, n_tests) log-probabilities by level, true class and class."""
        k = self.n_classes
        sums = np.zeros((*values.shape[:2], self.levels.max() + 1, k, k), np.float32)
        _sum_probabilities(np.ascontiguousarray(values), truth, self.levels[tests], np.empty(k, np.float32), sums)
        return sums

    def pick(self, labelings: Ints, sums: Floats) -> tuple[Ints, Floats]:
        """Of the sums of some rising labelings, give those that are kept, and their places."""
        places = np.flatnonzero(np.isin(self.labelings, labelings))
        return places, sums[:, labelings.searchsorted(self.labelings[places])]

    def join(self, picked: Sequence[tuple[Ints, Floats]]) -> Floats:
        """Give (n_sets, n_surrogates, n_levels, n_classes, n_classes) mean probabilities."""
        shape = picked[0][1].shape
        sums = np.zeros((shape[0], len(self.labelings), *shape[2:]), np.float32)
        for places, own in picked:
            sums[:, places] += own
        with np.errstate(invalid="ignore"):  # a level that no fold tests has no matrix
            return sums / sums.sum(axis=-1, keepdims=True)


@dataclass(eq=False)
class _Summed(Decisions):
    sums: Any = None


class DecodingWithSurrogates(Decoding):
    """Decoding by a model of probabilities, whose details also hold ``surrogates``."""

    def __init__(self, model: Model, rounds: Sequence[Round], labelings: Targets, surrogates: Surrogates) -> None:
        super().__init__(model, rounds, labelings)
        self._surrogates = surrogates

    def _sum(
        self, data: Floats, sets: Sets, folds: Sequence[Fold], targets: Targets, weights: Floats
    ) -> tuple[Floats, Decisions]:
        sums, decisions = super()._sum(data, sets, folds, targets, weights)
        matrices = self._surrogates.sum(decisions.values, targets.take(tested(folds), axis=1), tested(folds))
        return sums, _Summed(**vars(decisions), sums=matrices)

    def finish(self, parts: Iterator[Any]) -> Scores:
        picked = []

        def picking(part: Any) -> Any:
            picked.append(self._surrogates.pick(part.labelings, part.true.sums))
            part.true.sums = None
            return part

        scores = super().finish(map(picking, parts))
        scores.details["surrogates"] = self._surrogates.join(picked)
        return scores


@kernel
def _sum_probabilities(values: Floats, truth: Ints, levels: Ints, odds: Floats, sums: Floats) -> None:
    n_sets, n_labelings, n_scores, n_tests = values.shape
    k = odds.size
    for s, labeling, t in np.ndindex(n_sets, n_labelings, n_tests):
        top, total = np.float32(-np.inf), np.float32(0)
        for c in range(k):  # two classes have one score: the second's, with 0 for the first
            odds[c] = values[s, labeling, c - k + n_scores, t] if c >= k - n_scores else 0
            top = max(top, odds[c])
        for c in range(k):
            odds[c] = np.exp(odds[c] - top)
            total += odds[c]
        for c in range(k):
            sums[s, labeling, levels[t], truth[labeling, t], c] += odds[c] / total
