"""Logistic regression, by ADMM with the label-free M.

The training scores f = Kβ + b are split from their copy z, which bears the loss. An iteration is

    z → argmin loss(z) + |z - v|²/2ρ  (one Newton step);  u = 2z - v;  f = u - Mu;  v += 1.75 (f - z),

and β = Mu/ρ, b = mean(u). Two classes are the multinomial model at half the C.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from voxlight.data.errors import positive_number
from voxlight.design.folds import Fold, count_by_class
from voxlight.design.sets import Sets
from voxlight.jit.compiler import helper, kernel
from voxlight.jit.matrices import multiply
from voxlight.jit.vectors import (
    LANES,
    Floats,
    Ints,
    Vector,
    aligned,
    lane_max,
    larger,
    load,
    padded,
    splat,
    store,
    where_less,
)
from voxlight.models import residuals
from voxlight.models.base import Cost, Data, Decisions, Size, Targets
from voxlight.models.folding import Fit, decide_by_fold
from voxlight.models.gram import Grams, gram_seconds, stack_grams
from voxlight.models.residuals import Residuals
from voxlight.models.scaling import Scaling, describe_scaling

TOLERANCE = 5e-4
"""On the training log-odds."""
MAX_ITERATIONS = 2000
_RHO, _RELAXATION = 0.35, 1.75
_PATIENCE, _RISE = 32, 4.0  # after so many iterations, ρ rises by so much
_Y, _WEIGHT, _V, _Z, _U, _MU, _P, _STEP = range(8)


@dataclass(frozen=True)
class Logistic:
    """Multinomial logistic regression with an L2 penalty and balanced class weights.

    It is scikit-learn's ``LogisticRegression(C=C, class_weight="balanced")``.

    Parameters
    ----------
    C : float
        The inverse of the penalty.
    scaling : {"zscore", "none", "unit"}
    """

    C: float = 1.0
    scaling: Scaling = "zscore"

    PROBABILISTIC: ClassVar = True
    TUNES: ClassVar = "C", (1e-4, 1e-3, 1e-2, 0.1, 1.0, 10.0, 100.0)

    def __post_init__(self) -> None:
        positive_number("C", self.C)
        describe_scaling(self.scaling)

    def describe(self) -> str:
        return f"logistic regression (L2, C = {self.C:g}, balanced class weights, {describe_scaling(self.scaling)})"

    def cost(self, size: Size) -> Cost:
        n, rank = size.n_train, min(size.n_train, 2 * size.n_features)
        shared = gram_seconds(n, size.n_test, size.n_features) + 1e-10 * n * rank**2
        return Cost(shared, 8e-10 * size.n_classes * n * (rank + 80))

    def decide(self, data: Data, sets: Sets, folds: Sequence[Fold], targets: Targets) -> Decisions:
        return decide_by_fold(self._learn, self.scaling, data, sets, folds, targets)

    def _learn(self, fit: Fit) -> int:
        k = fit.n_classes
        C, n_rows = self.C / (2 if k == 2 else 1), padded(max(8 // k, 1) * k)
        weights = C * fit.n_train / k / count_by_class(fit.labels, k)
        state, scores = aligned(8, n_rows, fit.n_train), aligned(n_rows, fit.scaled.shape[1] + LANES)
        return sum(
            _solve(grams, fit.labels, weights, C, residuals.make_room(grams, n_rows), state, scores, out, fit.at)
            for grams, out in stack_grams(fit)
        )


@kernel
def _solve(
    grams: Grams,
    labels: Ints,
    weights: Floats,
    C: float,
    room: Residuals,
    state: Floats,
    scores: Floats,
    out: Floats,
    at: int,
) -> int:
    n, k, failures = grams.n, weights.shape[1], 0
    together = state.shape[1] // k
    for s in range(len(out)):
        first_rho, built = _RHO * k * residuals.mean_pivot(grams, s, C, room), 0.0
        for start in range(0, len(labels), together):
            count, rho, done = min(together, len(labels) - start), first_rho, False
            for row in range(count * k):
                own = labels[start + row // k]
                for i in range(0, n, LANES):
                    store(state, 0.0, _V, row, i)
                    store(state, 0.0, _Z, row, i)
                for i in range(n):
                    state[_Y, row, i], state[_WEIGHT, row, i] = (
                        own[i] == row % k,
                        rho * weights[start + row // k, own[i]],
                    )
            # A strong signal flattens the loss, which calls for a higher ρ. Only the true labels have one.
            for limit in (_PATIENCE if start == 0 else MAX_ITERATIONS), np.intp(MAX_ITERATIONS):
                if rho != built:
                    residuals.build(grams, s, rho, room)
                built, done = rho, _iterate(room, residuals.rank_of(grams, s), n, k, count * k, limit, state)
                if done or limit == MAX_ITERATIONS:
                    break
                rho *= _RISE
                for row in range(count * k):
                    for i in range(0, n, LANES):
                        z = load(state, _Z, row, i)
                        store(state, z + (load(state, _V, row, i) - z) * _RISE, _V, row, i)
                        store(state, load(state, _WEIGHT, row, i) * _RISE, _WEIGHT, row, i)
            failures += count * (not done)
            multiply(scores, state[_MU].T, grams.matrices[s], None, n, (0, count * k), (n, n + grams.n_test), 0)
            for row in range(count * k):
                bias, c = 0.0, row % k
                for i in range(n):
                    bias += state[_U, row, i]
                # The two scores of two classes are opposite, so their difference is twice the second.
                target, times = out[s, start + row // k, c if k > 2 else 0], 1 if k > 2 else 2
                for t in range(grams.n_test):
                    target[at + t] = times * (scores[row, n + t] / rho + bias / n)
    return failures


@helper
def _iterate(room: Residuals, rank: int, n: int, k: int, n_rows: int, limit: int, state: Floats) -> bool:
    for _ in range(limit):
        error = splat(0.0)
        for first in range(0, n_rows, k):
            for i in range(0, n, LANES):
                error = larger(error, _newton_step(state, first, k, i))
        residuals.apply(room, rank, n, state[_U], n_rows, state[_MU])
        for row in range(n_rows):
            for i in range(0, n, LANES):
                gap = load(state, _U, row, i) - load(state, _MU, row, i) - load(state, _Z, row, i)
                store(state, load(state, _V, row, i) + _RELAXATION * gap, _V, row, i)
                error = larger(error, larger(gap, 0.0 - gap))
        if not lane_max(error) >= TOLERANCE:
            return lane_max(error) < TOLERANCE
    return False


@helper
def _newton_step(state: Floats, first: int, k: int, i: int) -> Vector:
    """Move z by at most 1 towards z + c(softmax(z) - y) = v, set u, and return the size of the full step."""
    top, total, others, c = splat(-np.inf), splat(0.0), splat(0.0), load(state, _WEIGHT, first, i)
    for row in range(first, first + k):
        top = larger(top, load(state, _Z, row, i))
    for row in range(first, first + k):
        odds = _exp(load(state, _Z, row, i) - top)
        store(state, odds, _P, row, i)
        total, others = total + odds, others + odds * (1.0 - load(state, _Y, row, i))
    # The Hessian is I + c(diag p - ppᵀ), whose inverse is diagonal plus rank one.
    share = 1.0 / total
    above = below = size = splat(0.0)
    for row in range(first, first + k):
        p = load(state, _P, row, i) * share
        damping = 1.0 / (1.0 + c * p)
        error = where_less(0.0, load(state, _Y, row, i), 0.0 - others * share, p)  # p - 1 would round to 0
        step = (load(state, _V, row, i) - load(state, _Z, row, i) - c * error) * damping
        store(state, step, _STEP, row, i)
        store(state, p * damping, _P, row, i)
        above, below = above + p * step, below + p * damping
    lift = c * above / below
    for row in range(first, first + k):
        step = load(state, _STEP, row, i) + load(state, _P, row, i) * lift
        store(state, step, _STEP, row, i)
        size = larger(size, larger(step, 0.0 - step))
    for row in range(first, first + k):
        z = load(state, _Z, row, i) + load(state, _STEP, row, i) * (1.0 / larger(size, 1.0))
        store(state, z, _Z, row, i)
        store(state, 2.0 * z - load(state, _V, row, i), _U, row, i)
    return size


@helper
def _exp(x: Vector) -> Vector:
    """Give exp(x) for x ≤ 0, as the 32nd power of a Taylor polynomial. Below -30 it stays at exp(-30)."""
    t = larger(x, -30.0) * (1 / 32)
    value = 1 + t * (1 + t * (1 / 2 + t * (1 / 6 + t * (1 / 24 + t * (1 / 120 + t * (1 / 720 + t * (1 / 5040)))))))
    for _ in range(5):
        value *= value
    return value
