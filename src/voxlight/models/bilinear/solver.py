"""Bilinear logistic regression with a Laplace prior, by alternating proximal Newton steps.

A sample is a matrix X of features × lags, and its score is b + Σᵣ uᵣᵀ X vᵣ. With sample weights c that sum to 1,

    minimise Σ c·log(1 + exp(∓score)) + λ Σᵣ ‖uᵣ‖₁‖vᵣ‖₂.

That is a Laplace prior on the spatial filters, for temporal filters of unit length, and does not depend on how scale
is split between the two. With v fixed, u solves a lasso; with u fixed, v takes a ridge step that majorises its norm.
A fit is done when no optimality condition is missed by more than a share of λ, and no empty term could lower the
objective. (An L1 norm on v too keeps one of several alike lags, where their mean has less noise.)
"""

from typing import NamedTuple

import numpy as np

from voxlight.jit.compiler import helper, kernel
from voxlight.jit.vectors import LANES, Floats, Ints, aligned, lane_max, lane_sum, larger, load, splat, store

TOLERANCE = 1e-3
MAX_ROUNDS = 5000
_FLOOR = 2e-6  # of the tolerance: the rounding of a gradient in float32
_POWER_ITERATIONS = 10
_LONGEST = 1.5  # a Newton step that moves no score further than this lowers the loss, so needs no line search
_RESIDUAL, _CURVATURE, _CHANGE = range(3)
_GRADIENT, _DIAGONAL, _PROPOSED = range(3)


class Fits(NamedTuple):
    """Some models, and their scores of the samples. The first axis counts them."""

    spatial: Floats  # (count, rank, n_features)
    temporal: Floats  # (count, rank, n_lags)
    bias: Floats
    scores: Floats

    @classmethod
    def empty(cls, count: int, rank: int, x: Floats) -> "Fits":
        """Make models with no weights, for data of shape (n_features, n_lags, n_samples)."""
        factors = (np.zeros((count, rank, size)) for size in x.shape[:2])
        return cls(*factors, np.zeros(count), aligned(count, x.shape[2]))  # type: ignore[call-arg]

    def weights(self) -> Floats:
        """Give each model's space-time filter W."""
        return self.spatial.swapaxes(1, 2) @ self.temporal

    def take(self, numbers: Ints) -> "Fits":
        """Copy some of the models."""
        return Fits(*(part[numbers] for part in self))


class Work(NamedTuple):
    """Room for one fit at a time."""

    design: Floats
    rows: Floats  # for each sample: its weighted residual and curvature, and the change in its score
    moved: Ints  # the coordinates in a step
    state: Floats  # for each of those: its gradient, its curvature and its proposed value
    terms: Ints  # the other factor's coordinates that are not 0
    factors: Floats  # and their values
    pull: Floats  # the loss's slope against each entry of W

    @classmethod
    def of(cls, x: Floats) -> "Work":
        """Make room for data of shape (n_features, n_lags, n_samples)."""
        size, n = max(x.shape[:2]), x.shape[2]
        (moved, terms), state = np.zeros((2, size), np.int64), np.zeros((3, size))
        return cls(aligned(size, n), aligned(3, n), moved, state, terms, aligned(size), np.zeros(x.shape[:2]))


@kernel
def solve(x: Floats, y: Floats, c: Floats, penalty: float, tolerance: float, fits: Fits, k: int, work: Work) -> int:
    """Take model k from where it stands to a solution, for labels y of 0 and 1. Return 1 if it did not get there."""
    limit, everything = max(tolerance * penalty, _FLOOR), True
    for round_ in range(MAX_ROUNDS):
        worst = 0.0
        for r in range(fits.spatial.shape[1]):
            u, v = fits.spatial[k, r], fits.temporal[k, r]
            for side in range(2):
                mine, other = (u, v) if side == 0 else (v, u)
                _residuals(y, c, fits.scores[k], work.rows)
                if side == 0 and everything and _sum_norm(u) == 0:
                    _seed(x, penalty, v, work)
                count = _list_design(x, side, mine, other, everything or side == 1, work)
                lasso, ridge = (penalty, 0.0) if side == 0 else (0.0, penalty / _length(v))
                worst = max(worst, _step(mine, count, lasso, ridge, limit, fits, k, work))
        if worst <= limit and everything:
            return 0
        # Zero weights mostly stay zero, so they are looked at now and then, and always at the end.
        everything = worst <= limit or round_ % 4 == 0
    return 1


@kernel
def first_penalty(x: Floats, y: Floats, c: Floats, v: Floats, work: Work) -> float:
    """Give the penalty below which weights enter along the main time course of the classes' difference, v."""
    for i in range(y.size):
        work.rows[_RESIDUAL, i] = c[i] * (y[i] - 0.5)
    return _seed(x, 0.0, v, work)


@helper
def _sum_norm(values: Floats) -> float:
    total = 0.0
    for value in values:
        total += abs(value)
    return total


@helper
def _inner(a: Floats, b: Floats) -> float:
    total = 0.0
    for m in range(len(a)):
        total += a[m] * b[m]
    return total


@helper
def _length(values: Floats) -> float:
    return np.sqrt(_inner(values, values))


@helper
def _dot(a: Floats, b: Floats) -> float:
    total = splat(0.0)
    for at in range(0, a.size, LANES):
        total += load(a, at) * load(b, at)
    return lane_sum(total)


@helper
def _weighted_dot(a: Floats, b: Floats, weights: Floats) -> float:
    total = splat(0.0)
    for at in range(0, a.size, LANES):
        total += load(a, at) * load(b, at) * load(weights, at)
    return lane_sum(total)


@helper
def _add(target: Floats, factor: float, source: Floats) -> None:
    for at in range(0, target.size, LANES):
        store(target, load(target, at) + load(source, at) * factor, at)


@helper
def _residuals(y: Floats, c: Floats, scores: Floats, rows: Floats) -> None:
    for i in range(y.size):
        p = np.float32(1) / (np.float32(1) + np.exp(-scores[i])) if c[i] > 0 else np.float32(0)
        rows[_RESIDUAL, i] = c[i] * (y[i] - p)
        rows[_CURVATURE, i] = c[i] * max(p * (np.float32(1) - p), np.float32(1e-6))


@kernel
def _seed(x: Floats, penalty: float, v: Floats, work: Work) -> float:
    """Start an empty term's temporal filter, and return the strongest pull on a feature along it.

    It is the gradient's first singular vector, which draws on all features, or if no weight would enter along that,
    the best feature's own time course.
    """
    pull, along, best = work.pull, work.state[_GRADIENT], 0
    for j in range(len(pull)):
        for lag in range(v.size):
            pull[j, lag] = _dot(x[j, lag], work.rows[_RESIDUAL])
        best = j if _length(pull[j]) > _length(pull[best]) else best
    strongest = 0.0
    for n_iterations in (_POWER_ITERATIONS, 0):
        for lag in range(v.size):
            v[lag] = pull[best, lag]
        for iteration in range(n_iterations + 1):
            length, strongest = max(_length(v), 1e-300), 0.0
            for j in range(len(pull)):
                along[j] = _inner(pull[j], v) / length
                strongest = max(strongest, abs(along[j]))
            for lag in range(v.size * (iteration < n_iterations)):
                v[lag] = _inner(pull[:, lag], along)
        if strongest > penalty:
            break
    return strongest


@helper
def _list_design(x: Floats, side: int, mine: Floats, other: Floats, everything: bool, work: Work) -> int:
    """Move all scale to one factor, and list its coordinates with their columns of the design."""
    norm, count = _length(other) if side == 0 else _sum_norm(other), 0
    for j in range(mine.size):
        mine[j] *= norm
    if norm == 0:
        return 0
    n_terms = 0
    for m in range(other.size):
        other[m] /= norm
        work.terms[n_terms], work.factors[n_terms] = m, other[m]
        n_terms += other[m] != 0
    for j in range(mine.size):
        if everything or mine[j] != 0:
            _contract(x[j] if side == 0 else x[:, j], n_terms, work, work.design[count])
            work.moved[count] = j
            count += 1
    return count


@helper
def _contract(rows: Floats, n_terms: int, work: Work, out: Floats) -> None:
    """Sum some rows times their factors, four vectors at a time. It overruns into the next row of the design."""
    for at in range(0, out.size, 4 * LANES):
        a = b = c = d = splat(0.0)
        for term in range(n_terms):
            m, factor = work.terms[term], work.factors[term]
            a, b = a + load(rows, m, at) * factor, b + load(rows, m, at + LANES) * factor
            c, d = c + load(rows, m, at + 2 * LANES) * factor, d + load(rows, m, at + 3 * LANES) * factor
        store(out, a, at)
        store(out, b, at + LANES)
        store(out, c, at + 2 * LANES)
        store(out, d, at + 3 * LANES)


@helper
def _step(mine: Floats, count: int, lasso: float, ridge: float, limit: float, fits: Fits, k: int, work: Work) -> float:
    """Return by how much a factor's optimality conditions are missed, and take a step if that is too much."""
    rows, state = work.rows, work.state
    slope = curvature = 0.0
    for i in range(rows.shape[1]):
        slope, curvature, rows[_CHANGE, i] = slope + rows[_RESIDUAL, i], curvature + rows[_CURVATURE, i], 0.0
    worst = abs(slope)
    for at in range(count):
        value, column = mine[work.moved[at]], work.design[at]
        gradient = _dot(column, rows[_RESIDUAL])
        miss = abs(gradient) - lasso if value == 0 else abs(gradient - np.sign(value) * lasso - ridge * value)
        worst = max(worst, miss)
        state[_GRADIENT, at], state[_PROPOSED, at] = gradient, value
        state[_DIAGONAL, at] = _weighted_dot(column, column, rows[_CURVATURE]) if value != 0 or miss > 0 else 0.0
    if worst <= limit:
        return worst
    shift = _descend(count, lasso, ridge, slope, curvature, 0.2 * worst, work)
    longest = splat(0.0)
    for at in range(0, rows.shape[1], LANES):
        change = load(rows, _CHANGE, at)
        longest = larger(longest, larger(change, 0.0 - change))
    length = min(1.0, _LONGEST / lane_max(longest))
    for at in range(count):
        j = work.moved[at]
        mine[j] = (1 - length) * mine[j] + length * state[_PROPOSED, at]
    fits.bias[k] += length * shift
    _add(fits.scores[k], length, rows[_CHANGE])
    return worst


@helper
def _descend(
    count: int, lasso: float, ridge: float, slope: float, curvature: float, enough: float, work: Work
) -> float:
    """Minimise the quadratic model by coordinate descent, and return the change in the bias."""
    change, weights, state, shift = work.rows[_CHANGE], work.rows[_CURVATURE], work.state, 0.0
    for _ in range(30):
        move = (slope - _dot(weights, change)) / curvature
        shift, largest = shift + move, abs(move) * curvature
        for at in range(0, change.size, LANES):
            store(change, load(change, at) + move, at)
        for at in range(count):
            diagonal = state[_DIAGONAL, at]
            if diagonal > 0:
                pull = state[_PROPOSED, at] * diagonal + state[_GRADIENT, at]
                pull -= _weighted_dot(work.design[at], change, weights)
                value = np.sign(pull) * max(abs(pull) - lasso, 0.0) / (diagonal + ridge)
                if value != state[_PROPOSED, at]:
                    _add(change, value - state[_PROPOSED, at], work.design[at])
                    largest = max(largest, abs(value - state[_PROPOSED, at]) * (diagonal + ridge))
                    state[_PROPOSED, at] = value
        if largest < enough:
            break
    return shift
