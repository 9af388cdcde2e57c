"""Selection of features by a one-way ANOVA on the training fold."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from voxlight.data.errors import InputError, positive_number, whole_number
from voxlight.design.folds import Fold, count_by_class
from voxlight.design.groups import members
from voxlight.design.sets import Sets
from voxlight.jit.compiler import kernel
from voxlight.jit.vectors import Floats, Ints
from voxlight.models.base import Cost, Data, Decisions, Size, Targets, count_classes
from voxlight.models.scaling import by_column, scale
from voxlight.models.wrappers.chain import join

_VALUES = 1 << 21  # held at a time


@dataclass(frozen=True)
class SelectANOVA:
    """Give a model only the features that differ most between the classes in its training fold.

    Parameters
    ----------
    model : name, model object or scikit-learn classifier
    k : int, optional
        Keep this many, or all if a region or sphere has no more.
    p : float, optional
        Keep those whose F test has a p below this, or the best one if none has.
    """

    model: Any = "svm"
    k: int | None = None
    p: float | None = None

    def __post_init__(self) -> None:
        if (self.k is None) == (self.p is None):
            raise InputError(f"SelectANOVA has k={self.k} and p={self.p}. Give one of them.")
        if self.k is not None:
            whole_number("k", self.k, 1)
        elif positive_number("p", self.p) >= 1:
            raise InputError(f"p is {self.p!r}. Give a probability between 0 and 1.")

    def describe(self) -> str:
        which = f"the {self.k} features with the highest F" if self.k else f"the features with p < {self.p:g}"
        return f"{self.model.describe()}, on {which} in a one-way ANOVA of each training fold"

    def cost(self, size: Size) -> Cost:
        kept = min(self.k or int(2 * (self.p or 0) * size.n_features) + 1, size.n_features)
        inner = self.model.cost(replace(size, n_features=kept, n_columns=kept, n_labelings=1))
        own = (
            1.5e-8 * size.n_features
            + 3e-11 * size.n_columns * size.n_train * size.n_classes
            + 4e-9 * kept * size.n_train
        )
        return Cost(3e-9 * size.n_columns * size.n_train, inner.shared + inner.each + own, batch=16)

    def select(self, scaled: Floats, sets: Sets, labels: Targets) -> Sets:
        """Choose from each set under each labeling. The sets of one labeling follow each other."""
        n, k = labels.shape[1], count_classes(labels)
        member = (labels[:, None] == np.arange(k)[:, None]) / np.sqrt(n * count_by_class(labels, k))[..., None]
        sums = member.reshape(-1, n).astype(np.float32) @ scaled[:, :n].T
        # The share of variance between classes rises with F, and has a beta distribution.
        explained = np.square(sums, out=sums).reshape(len(labels), k, -1).sum(axis=1)
        filled = np.arange(sets.sizes.max()) < sets.sizes[:, None]
        table = np.zeros(filled.shape, np.int32)
        table[filled] = sets.indices
        shares = np.where(filled, explained[:, table], -1)
        if self.k is None:
            from scipy.special import betaincinv

            keep = shares > 1 - betaincinv((n - k) / 2, (k - 1) / 2, self.p)
            best = shares.argmax(axis=2)[..., None]
        else:
            keep, count = np.zeros(shares.shape, bool), min(self.k, shares.shape[2])
            best = np.argpartition(shares, -count, axis=2)[..., -count:]
        np.put_along_axis(keep, best, True, axis=2)
        keep &= filled
        return Sets.sized(keep.sum(axis=2).ravel(), np.broadcast_to(table, keep.shape)[keep])

    def decide(self, data: Data, sets: Sets, folds: Sequence[Fold], targets: Targets) -> Decisions:
        columns, by_fold = by_column(data), []
        together = max(_VALUES // (len(sets) * int(sets.sizes.max()) * count_classes(targets)), 1)
        for fold in folds:
            scaled = scale(columns, fold, True)
            parts = (targets[start : start + together] for start in range(0, len(targets), together))
            by_fold.append(join([self._decide(columns, scaled, sets, fold, part) for part in parts], 1))
        return join(by_fold, 3)

    def _decide(self, columns: Floats, scaled: Floats, sets: Sets, fold: Fold, targets: Targets) -> Decisions:
        """Each labeling has its own features. With its training samples sorted by group and class, most have
        the same labels, so the model can fit them all at once, as different sets under one labeling."""
        labels, n = targets[:, fold.train], len(fold.train)
        chosen = self.select(scaled, sets, labels)
        order = np.argsort(fold.groups * count_classes(targets) + labels, axis=1, kind="stable")
        rows = np.hstack([fold.train[order], np.tile(fold.test, (len(labels), 1))])
        ordered = np.take_along_axis(labels, order, axis=1)
        local = [Fold(np.arange(n), np.arange(n, rows.shape[1]), np.sort(fold.groups))]
        parts, done = [], []
        for alike in members(pd.factorize(np.array([row.tobytes() for row in ordered], object))[0]):
            jobs = (alike[:, None] * len(sets) + np.arange(len(sets))).ravel()
            one = np.append(ordered[alike[0]], np.zeros(len(fold.test), np.int16))[None]
            n_parts = min(int(chosen.sizes[jobs].sum()) * rows.shape[1] // _VALUES + 1, len(jobs))
            for some in np.array_split(jobs, n_parts):
                sizes = chosen.sizes[some]
                copies = np.empty((sizes.sum(), rows.shape[1]))
                _copy(columns, chosen.indptr, chosen.indices, some, rows, len(sets), copies)
                parts.append(self.model.decide(copies.T, Sets.sized(sizes, np.arange(len(copies))), local, one))
            done.append(jobs)
        joined, back = join(parts, 0), np.argsort(np.concatenate(done))
        joined.values = joined.values[back, 0].reshape(len(labels), len(sets), *joined.values.shape[2:]).swapaxes(0, 1)
        joined.chosen = {name: values[back[: len(sets)]] for name, values in joined.chosen.items()}
        joined.chosen.setdefault("n_features", chosen.sizes[: len(sets), None].astype(float))
        return joined


@kernel
def _copy(columns: Floats, indptr: Ints, indices: Ints, jobs: Ints, rows: Ints, n_sets: int, out: Floats) -> None:
    at = 0
    for job in jobs:
        order = rows[job // n_sets]
        for feature in indices[indptr[job] : indptr[job + 1]]:
            for i in range(order.size):
                out[at, i] = columns[np.uint32(feature), np.uint64(order[i])]
            at += 1
