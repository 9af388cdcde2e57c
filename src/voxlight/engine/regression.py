"""The prediction of a continuous target as a measure."""

from collections.abc import Sequence

import numpy as np

from voxlight.design.folds import Fold, Round, tested
from voxlight.design.groups import Groups, crossed
from voxlight.design.sets import Sets
from voxlight.engine.decoding import Decoding
from voxlight.jit.compiler import kernel
from voxlight.jit.vectors import Floats, Ints
from voxlight.models.base import Decisions, Targets
from voxlight.models.regression import RidgeRegression


class Regression(Decoding):
    """The correlation of predicted with true values in each held-out run, averaged by their degrees of freedom.

    That is 0 on average in noise. A correlation over all runs is not: holding a run out moves the training mean away
    from its own, drift can be shared from run to run, and predictions are smallest where they are most wrong.
    """

    def __init__(self, model: RidgeRegression, folds: Sequence[Fold], runs: Groups, labelings: Targets) -> None:
        self._model, self._rounds, self._labelings = model, [Round(folds, np.arange(len(labelings)))], labelings
        self._values, self._runs = model.values, runs
        self._n_tests = self._weights = np.full(len(labelings), len(tested(folds)))

    def _count_classes(self) -> int:
        return 2 if self._values.shape[1] == 1 else 3

    def _sum(
        self, data: Floats, sets: Sets, folds: Sequence[Fold], targets: Targets, weights: Floats
    ) -> tuple[Floats, Decisions]:
        decisions, cells = self._model.decide(data, sets, folds, targets), scored_together(folds, self._runs)
        order, starts = np.argsort(cells, kind="stable"), np.append(0, np.cumsum(np.bincount(cells)))
        true = np.ascontiguousarray(self._values[targets.take(tested(folds)[order], axis=1)].swapaxes(1, 2))
        sums = np.zeros((3, len(sets), len(targets)))
        _correlate(decisions.values, true, order, starts, sums)
        return sums, decisions

    def _conclude(self, sums: Floats) -> tuple[Floats, Floats]:
        return sums[0] / np.where(sums[2] > 0, sums[1], np.nan), np.zeros((sums.shape[1], 1))


def scored_together(folds: Sequence[Fold], runs: Groups) -> Groups:
    """Group the tests by fold and run."""
    return crossed(np.repeat(np.arange(len(folds)), [len(fold.test) for fold in folds]), runs[tested(folds)])


@kernel
def _correlate(predicted: Floats, true: Floats, order: Ints, starts: Ints, sums: Floats) -> None:
    """Sum the weighted correlations of the groups whose targets vary, their weights, and how many predictions vary."""
    for s, labeling, group in np.ndindex(len(predicted), len(true), starts.size - 1):
        first, n = starts[group], starts[group + 1] - starts[group]
        products = squares = true_squares = 0.0
        for output in range(true.shape[1]):
            ours, theirs = predicted[s, labeling, output], true[labeling, output]
            a = b = aa = ab = bb = 0.0
            for t in range(first + 1, first + n):  # measured from the first, so that a constant is exactly 0
                x, y = np.float64(ours[order[t]] - ours[order[first]]), theirs[t] - theirs[first]
                a, b, aa, ab, bb = a + x, b + y, aa + x * x, ab + x * y, bb + y * y
            products, squares, true_squares = (
                products + ab - a * b / n,
                squares + aa - a * a / n,
                true_squares + bb - b * b / n,
            )
        if true_squares > 0:
            sums[1, s, labeling] += n - 1
            if squares > 0:
                sums[0, s, labeling] += (n - 1) * products / np.sqrt(squares * true_squares)
                sums[2, s, labeling] += 1
