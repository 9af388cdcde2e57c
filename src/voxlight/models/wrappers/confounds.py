"""Regression of confounds out of the features, learned on the training fold."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from voxlight.data.errors import InputError
from voxlight.data.tables import as_regressors, column
from voxlight.design.folds import Fold
from voxlight.design.sets import Sets
from voxlight.models.base import Cost, Data, Decisions, Size, Targets
from voxlight.models.wrappers.chain import join


@dataclass(frozen=True, eq=False)
class RegressConfounds:
    """Give a model what is left of each feature after regression on columns of the samples.

    The regression is fitted on the training fold, and applied to the test samples too.

    Parameters
    ----------
    model : name, model object or scikit-learn classifier
    columns : str or list of str
        Numbers are covariates. A column of text gets an indicator for each value.
    """

    model: Any = "svm"
    columns: str | Sequence[str] = field(kw_only=True)
    _values: Any = field(default=None, repr=False, kw_only=True)

    @property
    def names(self) -> list[str]:
        """The columns, as a list."""
        return [self.columns] if isinstance(self.columns, str) else list(self.columns)

    def bind(self, samples: pd.DataFrame) -> "RegressConfounds":
        """Look the confounds up in the decoded samples."""
        if not self.names:
            raise InputError("RegressConfounds has no columns. Name at least one.")
        return replace(self, _values=np.column_stack([as_regressors(column(samples, name)) for name in self.names]))

    def describe(self) -> str:
        names = ", ".join(self.names)
        return f"{self.model.describe()}, after regressing {names} out of each feature (fitted on the training fold)"

    def cost(self, size: Size) -> Cost:
        inner = self.model.cost(size)
        return replace(inner, shared=inner.shared + 5e-9 * size.n_train * size.n_columns * bool(inner.shared))

    def remove(self, data: Data, fold: Fold) -> Data:
        """Subtract the confounds' part. Each feature keeps its mean."""
        confounds = self._values - self._values[fold.train].mean(axis=0)
        spread = confounds[fold.train].std(axis=0)
        varies = spread > 1e-12 * np.abs(self._values).max(axis=0)
        confounds, train = confounds[:, varies] / spread[varies], data[fold.train]
        mean = train.mean(axis=0)
        left = data - ((train - mean).T @ np.linalg.pinv(confounds[fold.train], rtol=1e-10).T @ confounds.T).T
        # A feature that the confounds explain in full leaves only rounding, which scaling would blow up.
        spent = left[fold.train].std(axis=0) <= 1e-6 * train.std(axis=0)
        left[:, spent] = mean[spent]
        return left

    def decide(self, data: Data, sets: Sets, folds: Sequence[Fold], targets: Targets) -> Decisions:
        return join([self.model.decide(self.remove(data, fold), sets, [fold], targets) for fold in folds], 3)
