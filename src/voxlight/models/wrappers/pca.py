"""Principal components of the training fold."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from voxlight.data.errors import positive_number, whole_number
from voxlight.design.folds import Fold
from voxlight.design.sets import Sets
from voxlight.jit.vectors import Floats
from voxlight.models.base import Cost, Data, Decisions, Size, Targets
from voxlight.models.scaling import Scaling, scale, split_for_scaling
from voxlight.models.wrappers.chain import core, join, with_core


@dataclass(frozen=True)
class PCA:
    """Give a model the leading principal components of its training fold.

    The model's scaling comes before the PCA, and the components are not scaled again.

    Parameters
    ----------
    model : name, model object or scikit-learn classifier
    n_components : int or float
        Their number (fewer where the data have no more), or below 1 the share of variance to keep.
    """

    model: Any = "svm"
    n_components: float = field(kw_only=True)

    def __post_init__(self) -> None:
        if positive_number("n_components", self.n_components) >= 1:
            whole_number("n_components", self.n_components, 1)

    @property
    def scaling(self) -> Scaling:
        """What is done before the PCA."""
        return getattr(core(self.model), "scaling", "zscore")

    def describe(self) -> str:
        count = self.n_components
        which = (
            f"first {count} principal components"
            if count >= 1
            else f"principal components with {100 * count:g}% of the variance"
        )
        return f"{self.model.describe()}, on the {which} of each training fold"

    def cost(self, size: Size) -> Cost:
        side = min(size.n_train, size.n_features)
        kept = min(int(self.n_components if self.n_components >= 1 else side * self.n_components), side) or 1
        inner = self.model.cost(replace(size, n_features=kept, n_columns=kept))
        own = 5e-5 + 1e-7 * side**2 + 4e-10 * side**3 + 5e-11 * side * size.n_train * size.n_features
        return Cost(inner.shared + own, inner.each)

    def decide(self, data: Data, sets: Sets, folds: Sequence[Fold], targets: Targets) -> Decisions:
        model = with_core(self.model, scaling="none") if hasattr(core(self.model), "scaling") else self.model
        by_part = []
        for _, columns, own in split_for_scaling(data, sets, self.scaling):
            by_fold = []
            for fold in folds:
                scaled, rows = (
                    scale(columns, fold, self.scaling == "zscore"),
                    np.append(fold.train, fold.test),
                )
                each = [self._project(scaled[own[s], : len(rows)], len(fold.train)) for s in range(len(own))]
                sizes = np.array([len(part) for part in each])
                components = np.zeros((sizes.sum(), len(data)))
                components[:, rows] = np.vstack(each)
                by_fold.append(
                    model.decide(components.T, Sets.sized(sizes, np.arange(len(components))), [fold], targets)
                )
                by_fold[-1].chosen["n_components"] = sizes[:, None].astype(float)
            by_part.append(join(by_fold, 3))
        return join(by_part, 0)

    def _project(self, scaled: Floats, n: int) -> Floats:
        components, variances = principal_components(scaled.astype(np.float64), n)
        count = self.n_components
        if count < 1:
            count = np.searchsorted(np.cumsum(variances), count * variances.sum(), side="right") + 1
        return components[: int(count)] if len(components) else np.zeros((1, scaled.shape[1]))


def principal_components(x: Floats, n: int) -> tuple[Floats, Floats]:
    """Turn features × samples onto the axes that span the first n samples, and give their falling sums of squares."""
    wide = n < len(x)
    products = x.T @ x if wide else x[:, :n] @ x[:, :n].T
    squares, vectors = np.linalg.eigh(products[:n, :n])
    kept = np.flatnonzero(squares > 1e-11 * squares[-1])[::-1]
    axes = vectors[:, kept].T
    return (axes / np.sqrt(squares[kept, None]) @ products[:n] if wide else axes @ x), squares[kept]
