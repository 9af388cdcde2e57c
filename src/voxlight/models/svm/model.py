"""The SVM as a model: which solver gets which problems."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from voxlight.data.errors import positive_number
from voxlight.design.folds import Fold
from voxlight.design.sets import Sets
from voxlight.jit.vectors import LANES, Floats
from voxlight.models.base import Cost, Data, Decisions, Size, Targets, blank, count_classes
from voxlight.models.gram import Grams, stack_grams
from voxlight.models.scaling import by_column, scale
from voxlight.models.svm.panel import solve_in_panel
from voxlight.models.svm.lanes import solve_in_lanes
from voxlight.models.svm.problems import Problems, Solutions, pose, unsolved, vote
from voxlight.models.svm.smo import solve_by_smo
from voxlight.models.svm.twins import merge_twins

_ADMM_LABELINGS = 8
_LANE_SAMPLES = 256


@dataclass(frozen=True)
class SVM:
    """A linear support vector machine with balanced class weights, one against one for several classes."""

    C: float = 1.0

    def __post_init__(self) -> None:
        positive_number("C", self.C)

    def describe(self) -> str:
        return f"a linear support vector machine (C = {self.C:g}, balanced class weights)"

    def cost(self, size: Size) -> Cost:
        n, p, k = size.n_train, size.n_features, size.n_classes
        gram = 2e-6 + 1.5e-11 * n * (n + 2 * size.n_test) * p
        m = 2 * n / k
        hardness = min(1 + 2 * m / p, 6)
        if k == 2 and size.n_labelings >= _ADMM_LABELINGS:
            return Cost(gram + 1e-10 * n * min(n, 2 * p) ** 2, 4e-10 * hardness * n * (min(n, 2 * p) + 20))
        return Cost(
            gram,
            k * (k - 1) / 2 * 1.5e-9 * hardness * m * (m + 10),
            batch=LANES if size.n_labelings == 1 else 1,
        )

    def decide(self, data: Data, sets: Sets, folds: Sequence[Fold], targets: Targets) -> Decisions:
        decisions, places = blank(sets, folds, targets)
        columns, n_classes = by_column(data), count_classes(targets)
        for fold, place in zip(folds, places, strict=True):
            labels, twins = targets.take(fold.train, axis=1), np.arange(len(targets))
            if n_classes == 2:
                labels, twins = merge_twins(labels)
            problems = pose(labels, n_classes, self.C)
            for grams in stack_grams(
                scale(columns, fold, True), sets, len(fold.train), labels.size * 4 * (n_classes - 1)
            ):
                solutions, failures = self._solve(grams, labels, problems)
                vote(
                    grams.matrices,
                    len(fold.test),
                    problems,
                    solutions,
                    twins,
                    decisions.values[grams.place],
                    place.start,
                )
                decisions.n_unconverged += failures
        return decisions

    def _solve(self, grams: Grams, labels: Targets, problems: Problems) -> tuple[Solutions, int]:
        solutions = unsolved(len(grams.sets), problems)
        largest = int(np.sort(np.diff(problems.starts))[:, -2:].sum(axis=1).max())
        if len(problems.pairs) == 1 and len(labels) >= _ADMM_LABELINGS:
            STATS["admm"] += solve_in_panel(grams, labels, problems, float(self.C), solutions)
        elif largest <= _LANE_SAMPLES:
            STATS["lanes"] += LANES * solve_in_lanes(
                grams.matrices, problems, largest, float(self.C), solutions
            )
        STATS["n"] += solutions.bias.size
        STATS["left"] += (~np.isfinite(solutions.bias)).sum()
        if np.isfinite(solutions.bias).all():
            return solutions, 0
        return solutions, solve_by_smo(grams.matrices, problems, largest, solutions)


from collections import Counter

STATS = Counter()
