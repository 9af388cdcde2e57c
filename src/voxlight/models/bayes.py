"""Gaussian naive Bayes: each feature's log-likelihoods once, and then their sum over each set."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from voxlight.design.folds import Fold, tested
from voxlight.design.sets import Sets
from voxlight.jit.compiler import helper, kernel
from voxlight.jit.vectors import LANES, Floats, Ints, aligned, load, splat, store, where_less
from voxlight.models.base import Cost, Data, Decisions, Size, Targets, blank, count_classes
from voxlight.models.scaling import Scaling, describe_scaling, split_for_scaling

_SMOOTHING = 1e-9  # of the feature's variance, added to each class's, as in scikit-learn
_WIDTH = 2 * LANES  # features at a time
_MEAN, _SQUARES, _PRECISION, _LOG = range(4)


@dataclass(frozen=True)
class GNB:
    """Gaussian naive Bayes with equal priors: scikit-learn's ``GaussianNB`` on standardised features.

    Parameters
    ----------
    pooled : bool
        Give each feature one variance for all classes, which suits few samples and spike counts.
    scaling : {"zscore", "none", "unit"}
        The first two give the same result.
    """

    pooled: bool = False
    scaling: Scaling = "zscore"

    PROBABILISTIC: ClassVar = True

    def __post_init__(self) -> None:
        describe_scaling(self.scaling)

    def describe(self) -> str:
        variances = "variances pooled over classes" if self.pooled else "a variance for each class"
        return f"Gaussian naive Bayes ({variances}, equal priors, {describe_scaling(self.scaling)})"

    def cost(self, size: Size) -> Cost:
        per_feature = 1e-10 * size.n_train + 3e-9 * size.n_classes * (2 + size.n_test / 4)
        sums = 5e-11 * size.n_features * size.n_test * (size.n_classes - 1)
        return Cost(0.0, per_feature * size.n_columns + sums, batch=2048)

    def decide(self, data: Data, sets: Sets, folds: Sequence[Fold], targets: Targets) -> Decisions:
        decisions, places = blank(sets, folds, targets)
        k, (n_scores, n_tests) = count_classes(targets), decisions.values.shape[2:]
        plan = _Folds(
            np.concatenate([fold.train for fold in folds]),
            np.cumsum([0, *(len(fold.train) for fold in folds)]),
            tested(folds),
            np.array([0, *(place.stop for place in places)]),
        )
        for part, columns, own in split_for_scaling(data, sets, self.scaling):
            blocks = aligned(-(-len(columns) // _WIDTH), len(data), _WIDTH)
            _interleave(columns, folds[0].train, blocks)
            work = _Work(
                order=np.zeros(len(plan.train), np.uint32),
                starts=np.zeros((len(folds), k + 1), np.int64),
                moments=aligned(4, k, _WIDTH),
                block=aligned(n_scores * n_tests, _WIDTH),
                terms=aligned(len(blocks) * _WIDTH, n_scores * n_tests),
                sums=aligned(n_scores * n_tests + 4 * LANES),
            )
            out = decisions.values[part].reshape(len(own), len(targets), -1)
            _solve(blocks, own.indptr, own.indices, plan, targets, bool(self.pooled), work, out)
        return decisions


class _Folds(NamedTuple):
    train: Ints  # of one fold after another
    train_starts: Ints
    test: Ints
    test_starts: Ints


class _Work(NamedTuple):
    order: Ints  # each fold's training samples, sorted by class
    starts: Ints  # (n_folds, k + 1)
    moments: Floats  # (4, k, _WIDTH)
    block: Floats  # (scores × tests, _WIDTH): log-likelihoods
    terms: Floats  # the same for all features, with a row for each
    sums: Floats


@kernel
def _interleave(columns: Floats, rows: Ints, blocks: Floats) -> None:
    """Bring each feature near 0 ± 1 for float32, which changes no score, and put features side by side."""
    for column in range(len(columns)):
        values, mean, spread = columns[column], 0.0, 0.0
        for row in rows:
            mean += values[np.uint64(row)]
        mean /= rows.size
        for i in range(values.size):
            spread += abs(values[i] - mean)
        factor, block, lane = (
            values.size / spread if spread else 0.0,
            blocks[column // _WIDTH],
            np.uint64(column % _WIDTH),
        )
        for i in range(values.size):
            block[i, lane] = (values[i] - mean) * factor


@kernel
def _solve(
    blocks: Floats,
    indptr: Ints,
    indices: Ints,
    folds: _Folds,
    targets: Ints,
    pooled: bool,
    work: _Work,
    out: Floats,
) -> None:
    terms, width = work.terms, out.shape[2]
    for labeling in range(len(targets)):
        _sort_by_class(folds, targets[labeling], work)
        for b in range(len(blocks)):
            for fold in range(len(work.starts)):
                _fit(blocks[b], work.order, work.starts[fold], pooled, work.moments)
                _score(blocks[b], folds, fold, work.moments, work.block)
            for lane in range(_WIDTH):
                row = terms[b * _WIDTH + lane]
                for t in range(width):
                    row[t] = work.block[t, lane]
        for s in range(len(out)):
            features = indices[indptr[s] : indptr[s + 1]]
            for t in range(0, width, 4 * LANES):
                a0 = a1 = a2 = a3 = splat(0.0)
                for f in features:
                    a0, a1 = a0 + load(terms, f, t), a1 + load(terms, f, t + LANES)
                    a2, a3 = a2 + load(terms, f, t + 2 * LANES), a3 + load(terms, f, t + 3 * LANES)
                store(work.sums, a0, t)
                store(work.sums, a1, t + LANES)
                store(work.sums, a2, t + 2 * LANES)
                store(work.sums, a3, t + 3 * LANES)
            for t in range(width):
                out[s, labeling, t] = work.sums[t]


@helper
def _sort_by_class(folds: _Folds, labels: Ints, work: _Work) -> None:
    count = 0
    for fold in range(len(work.starts)):
        for c in range(work.starts.shape[1] - 1):
            work.starts[fold, c] = count
            for row in folds.train[folds.train_starts[fold] : folds.train_starts[fold + 1]]:
                if labels[row] == c:
                    work.order[count] = row
                    count += 1
        work.starts[fold, -1] = count


@helper
def _fit(block: Floats, order: Ints, starts: Ints, pooled: bool, moments: Floats) -> None:
    """Find each class's mean, half its precision, and half the log of that, less the first class's."""
    k, n = starts.size - 1, starts[-1] - starts[0]
    for c in range(k):
        rows = order[starts[c] : starts[c + 1]]
        # Measured from the class's first sample, one pass loses no precision.
        origin0, origin1 = load(block, rows[0], 0), load(block, rows[0], LANES)
        sum0 = sum1 = squares0 = squares1 = splat(0.0)
        for row in rows:
            d0, d1 = load(block, row, 0) - origin0, load(block, row, LANES) - origin1
            sum0, sum1, squares0, squares1 = sum0 + d0, sum1 + d1, squares0 + d0 * d0, squares1 + d1 * d1
        for at, origin, total, squares in (
            (0, origin0, sum0, squares0),
            (np.intp(LANES), origin1, sum1, squares1),
        ):
            store(moments, origin + total * (1 / rows.size), _MEAN, c, at)
            store(moments, squares - total * total * (1 / rows.size), _SQUARES, c, at)
    for at in range(0, _WIDTH, LANES):
        within = shift = between = splat(0.0)
        for c in range(k):
            away, share = (
                load(moments, _MEAN, c, at) - load(moments, _MEAN, 0, at),
                (starts[c + 1] - starts[c]) / n,
            )
            within += load(moments, _SQUARES, c, at) * (1 / n)
            shift, between = shift + away * share, between + away * away * share
        floor = _SMOOTHING * (within + between - shift * shift)
        for c in range(k):
            variance = within if pooled else load(moments, _SQUARES, c, at) * (1 / (starts[c + 1] - starts[c]))
            store(moments, where_less(1e-30, floor, 0.5 / (variance + floor), 0.0), _PRECISION, c, at)
    for c in range(1, 1 if pooled else k):
        for lane in range(_WIDTH):
            first = moments[_PRECISION, 0, lane]
            moments[_LOG, c, lane] = np.log(moments[_PRECISION, c, lane] / first) / 2 if first > 0 else 0


@helper
def _score(block: Floats, folds: _Folds, fold: int, moments: Floats, out: Floats) -> None:
    """Write each class's log-likelihood of the fold's tests or, for two classes, the difference."""
    k, n_tests = moments.shape[1], folds.test.size
    for at in range(0, _WIDTH, LANES):
        for c in range(k):
            mean, precision, log = (
                load(moments, _MEAN, c, at),
                load(moments, _PRECISION, c, at),
                load(moments, _LOG, c, at),
            )
            for t in range(folds.test_starts[fold], folds.test_starts[fold + 1]):
                away = load(block, folds.test[t], at) - mean
                value = log - away * away * precision
                if k == 2 and c == 1:
                    store(out, value - load(out, t, at), t, at)
                else:
                    store(out, value, c * n_tests + t, at)
