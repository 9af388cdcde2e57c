"""Ridge regression of a continuous target, with a penalty chosen inside the training samples.

M takes targets to residuals, for any labels. Leaving out a group S needs no other fit: its errors are
(M_SS)⁻¹ times its residuals.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from voxlight.design.folds import Fold
from voxlight.design.groups import crossed
from voxlight.design.sets import Sets
from voxlight.jit.compiler import helper, kernel
from voxlight.jit.matrices import ROWS, eliminate, multiply
from voxlight.jit.vectors import LANES, Floats, Ints, aligned, lane_sum, load, padded, store, whole_vectors
from voxlight.models.base import Cost, Data, Decisions, Size, Targets, blank
from voxlight.models.folding import Fit
from voxlight.models.gram import Grams, gram_seconds, stack_grams
from voxlight.models.residuals import Residuals, apply, build, make_room, rank_of
from voxlight.models.scaling import by_column, scale

PENALTIES = (100.0, 10.0, 1.0, 0.1, 0.01)
"""Times the number of features. Of equals, the first is chosen."""
_CHUNK = 48  # rows of targets at a time, which stay in cache


class _Work(NamedTuple):
    starts: Ints  # of each inner group among the training samples
    system: Floats
    inverses: Floats  # for each group, from its residuals to its held-out errors less their mean
    residuals: Floats
    errors: Floats
    tests: Floats  # from residuals, or with few features from their products with W, to predictions
    solved: Floats
    predicted: Floats
    sums: Floats
    losses: Floats
    least: Floats  # for each labeling, the lowest loss so far


@dataclass(frozen=True, eq=False)
class RidgeRegression:
    """A model whose labels number the rows of ``values``, which has a column for each output."""

    values: Floats
    penalty: float | None = None

    def describe(self) -> str:
        grid = f"from {PENALTIES[-1]:g} to {PENALTIES[0]:g} times the number of features"
        inner = f"the penalty chosen {grid}, by the squared error within each held-out run of the training samples"
        penalty = inner if self.penalty is None else f"penalty = {self.penalty:g}"
        return f"ridge regression (features z-scored on each training fold; {penalty})"

    def cost(self, size: Size) -> Cost:
        n, side = size.n_train, min(size.n_train, 2 * size.n_features)
        count = 1 if self.penalty else len(PENALTIES)
        shared = gram_seconds(n, size.n_test, size.n_features) + count * 6e-11 * n * side**2
        return Cost(shared, count * self.values.shape[1] * 2.6e-11 * n * (side + 3 * size.n_test + 20))

    def decide(self, data: Data, sets: Sets, folds: Sequence[Fold], targets: Targets) -> Decisions:
        decisions, places = blank(sets, folds, targets, self.values.shape[1])
        columns, chosen = by_column(data), np.empty((len(sets), len(folds)))
        for number, (fold, place) in enumerate(zip(folds, places, strict=True)):
            groups = crossed(fold.groups)
            fold = replace(fold, train=fold.train[np.argsort(groups, kind="stable")])
            labels = targets.take(fold.train, axis=1)
            fit = Fit(scale(columns, fold, True), sets, labels, 0, len(fold.test), decisions.values, place.start)
            self._learn(fit, np.append(0, np.cumsum(np.bincount(groups))), chosen[:, number])
        decisions.chosen = {} if self.penalty else {"penalty": chosen}
        return decisions

    def _learn(self, fit: Fit, starts: Ints, chosen: Floats) -> None:
        n, values = fit.n_train, self.values.T[:, fit.labels].swapaxes(0, 1)
        means, y = values.mean(axis=2), aligned(values.shape[0] * values.shape[1] + ROWS, n)
        y[:-ROWS, :n] = (values - means[..., None]).reshape(-1, n)
        size = 1 if self.penalty else int(np.diff(starts).max())
        work = _Work(
            starts,
            aligned(size + ROWS, 2 * padded(size), dtype=np.float64),
            aligned(len(starts), size + ROWS, size),
            residuals=aligned(_CHUNK, n),
            errors=aligned(_CHUNK, size),
            tests=aligned(n, fit.n_test),
            solved=np.empty((n // 2, fit.n_test)),
            predicted=aligned(_CHUNK, fit.n_test),
            sums=aligned(_CHUNK, LANES),
            losses=np.empty(_CHUNK),
            least=np.empty(len(values)),
        )
        penalties, done = np.array([self.penalty] if self.penalty else PENALTIES, float), 0
        for grams, out in stack_grams(fit):
            _regress(grams, penalties, y, means, make_room(grams, _CHUNK), work, chosen[done:], out, fit.at)
            done += len(out)


@kernel
def _regress(
    grams: Grams,
    penalties: Floats,
    y: Floats,
    means: Floats,
    room: Residuals,
    work: _Work,
    chosen: Floats,
    out: Floats,
    at: int,
) -> None:
    (n_labelings, n_outputs), n, nested = means.shape, grams.n, penalties.size > 1
    together = _CHUNK // n_outputs
    for s in range(len(out)):
        rank = rank_of(grams, s)
        for number, penalty in enumerate(penalties):
            rho = penalty * (grams.indptr[s + 1] - grams.indptr[s]) if nested else penalty
            build(grams, s, rho, room)
            _prepare_tests(grams, s, rho, room, work)
            for group in range((work.starts.size - 1) * nested):
                _invert(room, rank, group, work)
            for first in range(0, n_labelings, together):
                count = min(together, n_labelings - first)
                apply(room, rank, n, y[first * n_outputs :], count * n_outputs, work.residuals)
                rows, n_terms = (room.thin, rank - 1) if rank else (work.residuals, n)
                multiply(
                    work.predicted, rows.T, work.tests, None, n_terms, (0, count * n_outputs), (0, grams.n_test), 0
                )
                _hold_out(count, n_outputs, nested, work)
                for row in range(count):
                    labeling, loss = first + row, work.losses[row]
                    if number == 0 or loss < work.least[labeling]:
                        work.least[labeling] = loss
                        if labeling == 0:
                            chosen[s] = rho
                        for output in range(n_outputs):
                            source, target = work.predicted[row * n_outputs + output], out[s, labeling, output, at:]
                            for t in range(grams.n_test):
                                target[t] = source[t] + means[labeling, output]


@kernel
def _prepare_tests(grams: Grams, s: int, rho: float, room: Residuals, work: _Work) -> None:
    """With few features, K/ρ would magnify the rounding of the residuals, so the tests are solved as W was."""
    n, rank, solved = grams.n, rank_of(grams, s), work.solved
    for i in range(rank - 1 if rank else n):
        if not rank:
            for t in range(grams.n_test):
                work.tests[i, t] = grams.matrices[s, i, n + t] / rho
            continue
        row, feature = solved[i], grams.scaled[grams.indices[grams.indptr[s] + i], n:]
        for t in range(row.size):
            row[t] = feature[t]
        for k in range(i):
            for t in range(row.size):
                row[t] -= room.system[k, i] * solved[k, t]
        for t in range(row.size):
            row[t] /= room.system[i, i]
            work.tests[i, t] = row[t]


@kernel
def _invert(room: Residuals, rank: int, group: int, work: _Work) -> None:
    first, system, inverse = work.starts[group], work.system, work.inverses[group]
    size = work.starts[group + 1] - first
    right = whole_vectors(size)
    for i in range(size):
        for j in range(size):
            system[i, right + j], entry = i == j, np.float32(0.0)
            for k in range(rank * (j >= i)):
                entry += room.first[first + i, k] * room.first[first + j, k]
            system[i, j] = (i == j) - entry if rank else room.first[first + i, first + j]
    eliminate(system, size, right + size)
    factor = system[:, right:]
    for i in range(size):
        row = system[i]  # the factor's own columns are no longer needed
        for j in range(size):
            row[j] = 0.0
        for k in range(i, size):
            for j in range(size):
                row[j] += factor[k, i] * factor[k, j]
        mean = 0.0
        for j in range(size):
            mean += row[j] / size
        for j in range(inverse.shape[1]):
            inverse[i, j] = row[j] - mean if j < size else 0.0


@helper
def _hold_out(count: int, n_outputs: int, nested: bool, work: _Work) -> None:
    """Sum each labeling's squared held-out errors over the groups."""
    n_rows, sums = count * n_outputs, work.sums
    for row in range(n_rows):
        store(sums, 0.0, row, 0)
    for group in range((work.starts.size - 1) * nested):
        first = work.starts[group]
        size = work.starts[group + 1] - first
        multiply(work.errors, work.residuals.T[first:], work.inverses[group], None, size, (0, n_rows), (0, size), 0)
        for row in range(n_rows):
            total = load(sums, row, 0)
            for at in range(0, size, LANES):
                total += load(work.errors, row, at) * load(work.errors, row, at)
            store(sums, total, row, 0)
    for row in range(count):
        work.losses[row] = 0.0
        for output in range(n_outputs):
            work.losses[row] += lane_sum(load(sums, row * n_outputs + output, 0))
