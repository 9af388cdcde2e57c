"""The SVM as a model: which solver gets which problems."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from voxlight.data.errors import positive_number
from voxlight.design.folds import Fold
from voxlight.design.sets import Sets
from voxlight.jit.vectors import LANES
from voxlight.models.base import Cost, Data, Decisions, Size, Targets, count_classes
from voxlight.models.folding import Fit, decide_by_fold
from voxlight.models.gram import gram_seconds, stack_grams
from voxlight.models.scaling import Scaling, describe_scaling
from voxlight.models.svm.lanes import solve_in_lanes
from voxlight.models.svm.panel import solve_in_panel
from voxlight.models.svm.problems import pose, unsolved
from voxlight.models.svm.smo import solve_by_smo
from voxlight.models.svm.twins import merge_twins
from voxlight.models.svm.votes import vote

_PANEL_LABELINGS = 8  # fewer do not repay the inverse


@dataclass(frozen=True)
class SVM:
    """A linear support vector machine with balanced class weights, one against one for several classes.

    It is scikit-learn's ``SVC(kernel="linear", C=C, class_weight="balanced", break_ties=True)``.

    Parameters
    ----------
    C : float
        The cost of a margin violation.
    scaling : {"zscore", "none", "unit"}
        Standardise each feature on the training fold, leave the data alone, or give each sample unit length.
    """

    C: float = 1.0
    scaling: Scaling = "zscore"
    _by_pair: bool = field(default=False, repr=False, kw_only=True)

    TUNES: ClassVar = "C", (1e-4, 1e-3, 1e-2, 0.1, 1.0, 10.0)

    def __post_init__(self) -> None:
        positive_number("C", self.C)
        describe_scaling(self.scaling)

    def describe(self) -> str:
        options = f"C = {self.C:g}, balanced class weights, {describe_scaling(self.scaling)}"
        return f"a linear support vector machine ({options})"

    def cost(self, size: Size) -> Cost:
        n, p, k = size.n_train, size.n_features, size.n_classes
        gram, m = gram_seconds(n, size.n_test, p), 2 * n / k
        iterations = 12 + min(25 * m / p, 120)
        if k == 2 and size.n_labelings >= _PANEL_LABELINGS:
            rank = min(n, 2 * p)
            return Cost(gram + 1e-10 * n * rank**2, 2.6e-11 * iterations * n * (rank + 25))
        pair = 5e-11 * m * (m + 12) * (1.3 * iterations + m / 3)
        return Cost(gram, k * (k - 1) / 2 * pair, batch=LANES if size.n_labelings == 1 else 1)

    def decide(self, data: Data, sets: Sets, folds: Sequence[Fold], targets: Targets) -> Decisions:
        k = count_classes(targets)
        n_scores = k * (k - 1) // 2 if self._by_pair else None
        return decide_by_fold(self._learn, self.scaling, data, sets, folds, targets, n_scores)

    def _learn(self, fit: Fit) -> int:
        C, failures = float(self.C), 0
        labels, twins = merge_twins(fit.labels) if fit.n_classes == 2 else (fit.labels, np.arange(len(fit.labels)))
        problems = pose(labels, fit.n_classes, C)
        for grams, out in stack_grams(fit, 4 * labels.size * (fit.n_classes - 1)):
            solutions = unsolved(len(out), problems)
            if fit.n_classes == 2 and len(labels) >= _PANEL_LABELINGS:
                solve_in_panel(grams, labels, problems, C, solutions)
            else:
                solve_in_lanes(grams, problems, C, solutions)
            if not np.isfinite(solutions.bias).all():
                failures += solve_by_smo(grams.matrices, problems, solutions)
            vote(grams, problems, solutions, twins, self._by_pair, out, fit.at)
        return failures
