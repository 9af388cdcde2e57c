"""Class probabilities by Platt scaling and pairwise coupling."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from voxlight.design.folds import Fold, tested
from voxlight.design.sets import Sets
from voxlight.jit.compiler import helper, kernel
from voxlight.jit.vectors import Floats, Ints
from voxlight.models.base import Cost, Data, Decisions, Size, Targets, count_classes
from voxlight.models.svm.model import SVM
from voxlight.models.wrappers.chain import by_pair, core, inner_folds, join

_FLOOR = 1e-7  # of a pair's probability, as in LIBSVM
_SYSTEM_VALUES = 1 << 17


@dataclass(frozen=True)
class Platt:
    """Turn a model's scores into probabilities, and predict the most probable class.

    For each pair of classes a sigmoid is fitted, with equal priors, to scores from inner folds of whole runs
    (Platt 1999; Lin, Lin and Weng 2007). The pairs are coupled by the second method of Wu, Lin and Weng (2004).

    Parameters
    ----------
    model : name, model object or scikit-learn classifier
    """

    model: Any = "svm"

    PROBABILISTIC: ClassVar = True

    def describe(self) -> str:
        return f"{self.model.describe()}, with Platt scaling and pairwise coupling within each training fold"

    def cost(self, size: Size) -> Cost:
        inner, fits = self.model.cost(size), max(size.n_train // size.n_test, 2) + 1
        own = 1.5e-7 * size.n_train * (size.n_classes - 1) + 3e-6 * size.n_test * (size.n_classes > 2)
        return Cost(fits * inner.shared, fits * inner.each + own, inner.batch)

    def decide(self, data: Data, sets: Sets, folds: Sequence[Fold], targets: Targets) -> Decisions:
        return join([self._decide(data, sets, fold, targets) for fold in folds], 3)

    def _decide(self, data: Data, sets: Sets, fold: Fold, targets: Targets) -> Decisions:
        k, inner = count_classes(targets), inner_folds(fold, targets, "Platt")
        first, second = np.triu_indices(k, 1)
        decisions = by_pair(self.model, True).decide(data, sets, [*inner, fold], targets)
        scores = decisions.values
        if k > 2 and not isinstance(core(self.model), SVM):
            scores = scores[:, :, second] - scores[:, :, first]
        odds = np.empty((*scores.shape[:3], len(fold.test)))
        truth = targets.take(tested(inner), axis=1)
        _calibrate(
            np.ascontiguousarray(scores),
            truth,
            first.copy(),
            second.copy(),
            np.empty((3, truth.shape[1])),
            odds,
        )
        values = odds if k == 2 else np.concatenate([np.log(couple(each, k)) for each in _in_parts(odds, k)])
        chosen = {name: each[:, -1:] for name, each in decisions.chosen.items()}
        return replace(decisions, values=values.astype(np.float32), graded=True, chosen=chosen)


def _in_parts(odds: Floats, k: int) -> list[Floats]:
    """Cut the sets into parts whose k × k systems take a few megabytes."""
    together = max(_SYSTEM_VALUES // (odds.shape[1] * odds.shape[3] * k * k), 1)
    return np.split(odds, range(together, len(odds), together))


def couple(odds: Floats, k: int) -> Floats:
    """From log-odds (..., n_pairs, n_tests) of each pair's second class, give probabilities (..., k, n_tests)."""
    first, second = np.triu_indices(k, 1)
    wins = np.zeros((*odds.shape[:-2], odds.shape[-1], k, k))  # [i, j]: the probability of i, given i or j
    wins[..., second, first] = np.clip(0.5 + 0.5 * np.tanh(odds / 2), _FLOOR, 1 - _FLOOR).swapaxes(-1, -2)
    wins[..., first, second] = 1 - wins[..., second, first]
    # Minimise pᵀQp with Σp = 1. Adding 1 to every element leaves the minimum, and makes Q invertible.
    system = 1 - wins * wins.swapaxes(-1, -2) + np.eye(k) * np.square(wins).sum(axis=-2)[..., None]
    solution = np.maximum(np.linalg.solve(system, np.ones(k)), 1e-30)
    return (solution / solution.sum(axis=-1, keepdims=True)).swapaxes(-1, -2)


@kernel
def _calibrate(scores: Floats, truth: Ints, first: Ints, second: Ints, work: Floats, out: Floats) -> None:
    """Fit each sigmoid on the inner folds' scores, which come first, and write the log-odds of the rest."""
    n = truth.shape[1]
    for s, labeling, pair in np.ndindex(out.shape[:3]):
        values, labels, low, high, spread = scores[s, labeling, pair], truth[labeling], 0, 0, 0.0
        for i in range(n):
            low, high = low + (labels[i] == first[pair]), high + (labels[i] == second[pair])
            spread += abs(values[i]) / n
        m, spread = 0, spread if spread > 0 else 1.0
        for i in range(n):
            if labels[i] == first[pair] or labels[i] == second[pair]:
                # Platt's softened targets, for classes that are weighted to the same size.
                positive, softening = labels[i] == second[pair], 1 / ((low + high) / 2 + 2)
                work[0, m], work[1, m] = values[i] / spread, 1 - softening if positive else softening
                work[2, m] = 1 / (high if positive else low)
                m += 1
        slope, intercept = _fit_sigmoid(work, m)
        for t in range(out.shape[3]):
            out[s, labeling, pair, t] = slope * values[n + t] / spread + intercept


@helper
def _fit_sigmoid(work: Floats, m: int) -> tuple[float, float]:
    """Newton's method, halving any step that passes the minimum along its line."""
    a = b = step_a = step_b = 0.0
    for _ in range(100):
        slope_a = slope_b = ab = 0.0
        aa = bb = 1e-12
        for i in range(m):
            x, p = work[0, i], 1 / (1 + np.exp(-(a * work[0, i] + b)))
            error, curvature = work[2, i] * (p - work[1, i]), work[2, i] * p * (1 - p)
            slope_a, slope_b = slope_a + error * x, slope_b + error
            aa, ab, bb = aa + curvature * x * x, ab + curvature * x, bb + curvature
        if max(abs(slope_a), abs(slope_b)) < 1e-6:
            break
        if slope_a * step_a + slope_b * step_b > 0 and max(abs(step_a), abs(step_b)) > 0.1:
            step_a, step_b = step_a / 2, step_b / 2
            a, b = a - step_a, b - step_b
            continue
        determinant = aa * bb - ab * ab
        step_a, step_b = (
            (ab * slope_b - bb * slope_a) / determinant,
            (ab * slope_a - aa * slope_b) / determinant,
        )
        a, b = a + step_a, b + step_b
    return a, b
