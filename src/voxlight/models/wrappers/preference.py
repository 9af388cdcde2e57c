"""Binning by a map of preferences, or removing it, where the map is learned on the training fold."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from voxlight.design.bins import bin_means, residuals
from voxlight.design.folds import Fold
from voxlight.design.sets import Sets
from voxlight.jit.vectors import Floats, Ints
from voxlight.models.base import Cost, Data, Decisions, Size, Targets
from voxlight.models.scaling import by_column
from voxlight.models.wrappers.chain import join


@dataclass(frozen=True, eq=False)
class ByPreference:
    """Give a model features that are binned by a t map of two classes, or without ``n_bins`` have it regressed out.

    A set holds the decoded features and then those of the map. The sparse ``weights`` have a row for each of the
    first and a column for each of the others, and carry the map over.
    """

    model: Any
    weights: Any
    n_bins: int | None

    def describe(self) -> str:
        step = "removing" if self.n_bins is None else "binning by"
        return f"{self.model.describe()}, after {step} a t map of each training fold"

    def cost(self, size: Size) -> Cost:
        kept = self.n_bins or self.weights.shape[0]
        inner = self.model.cost(replace(size, n_features=kept, n_columns=kept, n_labelings=1))
        return Cost(0, inner.shared + inner.each + 1e-4 + 1e-8 * size.n_features * size.n_train, batch=16)

    def decide(self, data: Data, sets: Sets, folds: Sequence[Fold], targets: Targets) -> Decisions:
        columns = by_column(data)
        return join([join([self._decide(columns, sets, fold, own) for own in targets], 1) for fold in folds], 3)

    def _decide(self, columns: Floats, sets: Sets, fold: Fold, labels: Ints) -> Decisions:
        n, copies = self.weights.shape[0], []
        for s in range(len(sets)):
            own = columns[sets[s][:n]]
            preference = self.weights @ _two_sample_t(columns[np.ix_(sets[s][n:], fold.train)], labels[fold.train])
            if self.n_bins is None:
                copies.append(residuals(own, preference[:, None]))
            else:
                copies.append(bin_means(own, np.argsort(preference, kind="stable"), self.n_bins))
        joined = np.concatenate(copies)
        altered = Sets.sized([len(each) for each in copies], np.arange(len(joined)))
        return self.model.decide(joined.T, altered, [fold], labels[None])


def _two_sample_t(columns: Floats, labels: Ints) -> Floats:
    """Give t up to a common factor, and 0 for a feature that is constant."""
    first, second = columns[:, labels == 0], columns[:, labels == 1]
    spread = np.sqrt(first.var(axis=1) * first.shape[1] + second.var(axis=1) * second.shape[1])
    difference = first.mean(axis=1) - second.mean(axis=1)
    return difference / np.maximum(spread, 1e-12 * np.abs(columns).max(axis=1) + 1e-300)
