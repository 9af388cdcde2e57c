"""The correlation classifier."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from voxlight.design.folds import Fold
from voxlight.design.sets import Sets
from voxlight.jit.compiler import kernel
from voxlight.jit.matrices import multiply
from voxlight.jit.vectors import LANES, Floats, Ints, aligned, load, padded, store
from voxlight.models.base import Cost, Data, Decisions, Size, Targets, blank, count_classes
from voxlight.models.scaling import Scaling, describe_scaling, scale, split_for_scaling

_MEANS = 1 << 21  # class means × features held at a time


@dataclass(frozen=True)
class Correlation:
    """Predicts the class whose training mean correlates best with the test pattern, across features.

    Parameters
    ----------
    scaling : {"zscore", "none", "unit"}
        With "none", features are not centred either, as in Haxby et al. (2001).
    """

    scaling: Scaling = "zscore"

    def __post_init__(self) -> None:
        describe_scaling(self.scaling)

    def describe(self) -> str:
        return f"a correlation classifier (the best-correlated class mean, {describe_scaling(self.scaling)})"

    def cost(self, size: Size) -> Cost:
        each = 7e-11 * size.n_classes * (size.n_train * size.n_columns + size.n_features * (size.n_test + 8))
        return Cost(0.0, each + 3e-9 * size.n_features * size.n_test / size.n_labelings, batch=256)

    def decide(self, data: Data, sets: Sets, folds: Sequence[Fold], targets: Targets) -> Decisions:
        decisions, places = blank(sets, folds, targets)
        k = count_classes(targets)
        for part, columns, own in split_for_scaling(data, sets, self.scaling):
            together = max(_MEANS // (k * len(columns)), 1)
            for fold, place in zip(folds, places, strict=True):
                n, n_test = len(fold.train), len(fold.test)
                rows = np.concatenate([fold.train, fold.test])
                x = scale(columns, fold, True).astype(float) if self.scaling == "zscore" else columns.take(rows, axis=1)
                tests = aligned(len(x), n_test, dtype=np.float64)
                tests[:, :n_test] = x[:, n : n + n_test]
                for start in range(0, len(targets), together):
                    labels = targets[start : start + together, fold.train]
                    # A correlation ignores scale, so class sums serve as means.
                    member = aligned(n, len(labels) * k, dtype=np.float64)
                    member[np.arange(n), k * np.arange(len(labels))[:, None] + labels] = 1
                    work = aligned(padded(n_test) + 2, max(member.shape[1], tests.shape[1]), dtype=np.float64)
                    out = decisions.values[part, start : start + together, :, place]
                    _correlate(
                        x[:, :n] @ member,
                        tests,
                        own.indptr,
                        own.indices,
                        k,
                        work,
                        np.empty((2, tests.shape[1])),
                        out,
                    )
        return decisions


@kernel
def _correlate(
    means: Floats, tests: Floats, indptr: Ints, indices: Ints, k: int, work: Floats, own: Floats, out: Floats
) -> None:
    n_sets, n_labelings, _, n_test = out.shape
    moments = work[len(work) - 2 :]
    for s in range(n_sets):
        features = indices[indptr[s] : indptr[s + 1]]
        multiply(work, tests, means, features, features.size, (0, n_test), (0, n_labelings * k), 0)
        for values, sums in (means, moments), (tests, own):
            for j in range(0, values.shape[1], LANES // 2):
                total = squares = load(values, features[0], j) * 0.0
                for feature in features:
                    value = load(values, feature, j)
                    total, squares = total + value, squares + value * value
                store(sums, total, 0, j)
                store(sums, squares, 1, j)
            for j in range(values.shape[1]):
                spread = sums[1, j] - sums[0, j] ** 2 / features.size
                sums[1, j] = 1 / np.sqrt(spread) if spread > 1e-14 * sums[1, j] else 0.0
        for labeling in range(n_labelings):
            for c in range(k):
                j = labeling * k + c
                for t in range(n_test):
                    r = (work[t, j] - own[0, t] * moments[0, j] / features.size) * own[1, t] * moments[1, j]
                    if k == 2 and c == 1:
                        out[s, labeling, 0, t] = r - out[s, labeling, 0, t]
                    else:
                        out[s, labeling, c, t] = r
