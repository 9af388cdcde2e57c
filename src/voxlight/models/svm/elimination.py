"""Recursive feature elimination (Guyon et al. 2002) on one Gram matrix, from which dropped features are subtracted.

Each SVM starts from the solution of the last, so a step costs little more than one pass over the remaining features.
"""

from dataclasses import dataclass
from functools import cached_property
from math import ceil

import numpy as np

from voxlight.design.folds import Fold
from voxlight.jit.compiler import kernel
from voxlight.jit.matrices import cross_products, mirror
from voxlight.jit.vectors import LANES, Floats, Ints, aligned, lane_sum, load, padded, splat
from voxlight.models.base import Targets, count_scores
from voxlight.models.gram import Grams
from voxlight.models.scaling import by_column, scale
from voxlight.models.svm.model import SVM
from voxlight.models.svm.problems import Problems, Solutions, pose, unsolved
from voxlight.models.svm.smo import solve_by_smo
from voxlight.models.svm.votes import vote

_TERMS = 256  # features gathered at a time
_REFRESH = 8  # the matrix is made anew when its trace has fallen this many times, before rounding can matter


def plan_sizes(n_features: int, share: float, singly_from: int) -> Ints:
    """List how many features each step has: a share is dropped down to ``singly_from``, and then one at a time.

    >>> plan_sizes(10, 0.25, 4).tolist()
    [10, 7, 5, 4, 3, 2, 1]
    """
    sizes = [n_features]
    while sizes[-1] > singly_from:
        sizes.append(max(sizes[-1] - ceil(share * sizes[-1]), singly_from))
    return np.array([*sizes, *range(sizes[-1] - 1, 0, -1)])


@dataclass(frozen=True, eq=False)
class Path:
    """One elimination. The first axis of ``decisions`` and ``support`` is the step."""

    decisions: Floats
    """Shape (n_steps, n_scores, n_tests)."""
    last_step: Ints
    """The last step at which each feature was used."""
    support: Floats
    """Each training sample's α, summed over the pairs of classes."""
    n_unconverged: int


class Eliminator:
    """Eliminates the features of some data, for any training set and labels."""

    def __init__(self, data: Floats, model: SVM, sizes: Ints) -> None:
        self._model, self._sizes, self._n = model, sizes, len(data)
        # An SVM with a bias ignores translation, so centring on all samples tells it nothing of the tests.
        everything = np.arange(len(data))
        self._x = scale(by_column(data), Fold(everything, everything[:0], everything), False)

    def trace(self, fold: Fold, labels: Targets, n_classes: int) -> Path:
        """Train on a fold at every size, and score its tests. ``labels`` are those of the training samples."""
        rows, n = np.concatenate([fold.train, fold.test]).astype(np.uint32), len(fold.train)
        factors, active = self.factors(fold.train), np.arange(len(self._x), dtype=np.uint32)
        gram = _Gram(self._x, factors, rows, n)
        if self._model.scaling == "none":
            gram.adopt(self._shared[np.ix_(rows[:n], rows)])
        else:
            gram.make(active)
        problems = pose(labels[None], n_classes, float(self._model.C))
        solutions, grams = unsolved(1, problems), Grams(gram.matrices, self._x, *_NO_SETS, n, len(fold.test))
        decisions = np.empty((len(self._sizes), 1, 1, count_scores(n_classes), len(fold.test)), np.float32)
        last_step, support = np.full(len(active), len(self._sizes) - 1, np.int16), np.empty((len(self._sizes), n))
        duals, squares, failures = aligned(len(problems.pairs), self._n), np.empty(len(active), np.float32), 0
        for step, size in enumerate([*self._sizes[1:].tolist(), 0]):
            solutions.bias[:] = np.nan
            failures += solve_by_smo(gram.matrices, problems, solutions)
            vote(grams, problems, solutions, _ONE_LABELING, False, decisions[step], 0)
            _weigh(self._x, factors, active, rows, problems, solutions, duals, support[step], squares)
            if size:
                is_dropped = _smallest(squares[: len(active)], len(active) - size)
                dropped, active = active[is_dropped], active[~is_dropped]
                last_step[dropped] = step
                gram.drop(dropped, active)
        return Path(decisions[:, 0, 0], last_step, support.astype(np.float32), failures)

    def factors(self, train: Ints) -> Floats:
        """Give what each feature is multiplied by: 1, or one over its deviation in the training samples."""
        factors = np.ones(len(self._x), np.float32)
        if self._model.scaling == "zscore":
            _standardize(self._x, train.astype(np.uint32), factors)
        return factors

    @cached_property
    def _shared(self) -> Floats:
        """The Gram matrix of all samples, which every fold starts from if none scales the features."""
        gram = _Gram(self._x, np.ones(len(self._x), np.float32), np.arange(self._n, dtype=np.uint32), self._n)
        gram.make(np.arange(len(self._x), dtype=np.uint32))
        return gram.matrices[0]


_NO_SETS = np.zeros(2, np.int64), np.zeros(0, np.int32)
_ONE_LABELING = np.arange(1)


def elimination_seconds(n_train: int, n_features: int, n_classes: int, n_steps: int) -> float:
    """Guess the time of one elimination."""
    n_pairs = n_classes * (n_classes - 1) // 2
    per_feature = 1.6e-11 * n_train**2 + 2e-9 * n_train * (1 + n_pairs / 4)
    return n_features * per_feature + n_steps * (1e-4 + 2e-8 * n_train**2)


def _smallest(values: Floats, count: int) -> Ints:
    """Flag some of the smallest values. Of equal ones, the first go."""
    level = np.partition(values, count - 1)[count - 1]
    flags = values < level
    flags[np.flatnonzero(values == level)[: count - np.count_nonzero(flags)]] = True
    return flags


class _Gram:
    """The products of the training samples with all samples of a fold, over the features that are left."""

    def __init__(self, x: Floats, factors: Floats, rows: Ints, n: int) -> None:
        self.matrices = aligned(1, padded(n), len(rows))
        self._n, self._operands = n, (x, factors, rows, n, aligned(_TERMS, len(rows)), self.matrices[0])

    def adopt(self, matrix: Floats) -> None:
        self.matrices[0, : len(matrix), : matrix.shape[1]] = matrix
        self._made = self._trace()

    def make(self, features: Ints) -> None:
        self.matrices[:] = 0
        _accumulate(features, 1, *self._operands)
        self._made = self._trace()

    def drop(self, dropped: Ints, left: Ints) -> None:
        if len(dropped) < len(left):
            _accumulate(dropped, -1, *self._operands)
        if len(dropped) >= len(left) or self._trace() * _REFRESH < self._made:
            self.make(left)

    def _trace(self) -> float:
        return float(self.matrices[0].diagonal()[: self._n].sum())


@kernel
def _accumulate(
    features: Ints, sign: int, x: Floats, factors: Floats, rows: Ints, n: int, chunk: Floats, gram: Floats
) -> None:
    for start in range(0, features.size, len(chunk)):
        count = min(len(chunk), features.size - start)
        for k in range(count):
            source, factor, target = x[features[start + k]], factors[features[start + k]], chunk[k]
            for i in range(rows.size):
                target[i] = source[rows[i]] * factor
        cross_products(gram, chunk, None, count, n, sign)
    mirror(gram, n)


@kernel
def _standardize(x: Floats, train: Ints, factors: Floats) -> None:
    for feature in range(len(x)):
        values = x[feature]
        total = squares = 0.0
        for i in train:
            shifted = np.float64(values[i]) - values[train[0]]  # exactly 0 for a constant
            total += shifted
            squares += shifted * shifted
        variance = squares / train.size - (total / train.size) ** 2
        factors[feature] = 1 / np.sqrt(variance) if variance > 0 else 0


@kernel
def _weigh(
    x: Floats,
    factors: Floats,
    active: Ints,
    rows: Ints,
    problems: Problems,
    solutions: Solutions,
    duals: Floats,
    support: Floats,
    squares: Floats,
) -> None:
    """Write each sample's α, and each active feature's squared weight, both summed over the pairs of classes."""
    for i in range(support.size):
        support[i] = 0.0
    for pair in range(len(duals)):
        a, b = problems.pairs[pair, 0], problems.pairs[pair, 1]
        for c, row in ((a, b - 1), (b, a)):
            for i in problems.order[0, problems.starts[0, c] : problems.starts[0, c + 1]]:
                duals[pair, rows[i]] = solutions.beta[0, 0, row, i]
                support[i] += abs(solutions.beta[0, 0, row, i])
    for k in range(active.size):
        feature, total = active[k], np.float32(0.0)
        for pair in range(len(duals)):
            weight = splat(0.0)
            for at in range(0, x.shape[1], LANES):
                weight += load(x, feature, at) * load(duals, pair, at)
            total += (lane_sum(weight) * factors[feature]) ** 2
        squares[k] = total
