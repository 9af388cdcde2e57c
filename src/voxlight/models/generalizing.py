"""Training at one time and testing at others, as a model that wraps a model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from voxlight.design.folds import Fold
from voxlight.design.sets import Sets
from voxlight.jit.vectors import Floats, Ints
from voxlight.models.base import Cost, Data, Decisions, Model, Size, Targets, blank


@dataclass(frozen=True)
class Generalizing:
    """Each set lists the columns to train on, and then as many to test on.

    Consecutive sets that train on the same columns share one fit, and there are about ``sets_together`` such.
    """

    model: Model
    sets_together: int

    def describe(self) -> str:
        return self.model.describe()

    def cost(self, size: Size) -> Cost:
        n = self.sets_together
        half = max(size.n_features // 2, 1)
        cost = self.model.cost(replace(size, n_test=n * size.n_test, n_features=half, n_columns=half))
        return Cost(cost.shared / n, cost.each / n + 2e-9 * size.n_test * size.n_classes, n)

    def decide(self, data: Data, sets: Sets, folds: Sequence[Fold], targets: Targets) -> Decisions:
        decisions, members = blank(sets, folds, targets)[0], sets.indices.reshape(len(sets), 2, -1)
        starts = np.flatnonzero(np.diff(members[:, 0, 0], prepend=-1))
        lengths = np.diff(starts, append=len(sets))
        for length in np.unique(lengths).tolist():
            which = starts[lengths == length, None] + np.arange(length)
            columns = np.concatenate([members[which[:, :1], 0], members[which, 1]], axis=1)
            own, values = self._decide(data, columns, folds, targets)
            decisions.values[which] = values
            decisions.n_unconverged += own.n_unconverged
            decisions.graded &= own.graded
        return decisions

    def _decide(self, data: Data, columns: Ints, folds: Sequence[Fold], targets: Targets) -> tuple[Decisions, Floats]:
        """Stack the samples at each test time under those at the training time, and test them all."""
        (n_fits, n_blocks, size), n = columns.shape, len(data)
        stacked = data.T[columns.transpose(0, 2, 1)].reshape(n_fits * size, n_blocks * n).T
        later = n * np.arange(1, n_blocks)[:, None]
        wide = [replace(fold, test=(fold.test + later).ravel()) for fold in folds]
        sets = Sets.sized([size] * n_fits, np.arange(n_fits * size))
        decisions = self.model.decide(stacked, sets, wide, np.tile(targets, n_blocks))
        ends = np.cumsum([len(fold.test) for fold in wide])
        order = np.hstack([each.reshape(n_blocks - 1, -1) for each in np.split(np.arange(ends[-1]), ends[:-1])])
        return decisions, np.moveaxis(decisions.values[..., order], 3, 1)
