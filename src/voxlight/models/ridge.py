"""Ridge classification and shrinkage LDA."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from voxlight.data.errors import InputError, positive_number
from voxlight.design.folds import Fold
from voxlight.design.sets import Sets
from voxlight.models.base import Cost, Data, Decisions, Size, Targets
from voxlight.models.folding import decide_by_fold
from voxlight.models.gram import gram_seconds
from voxlight.models.means import AUTOMATIC, fit_means
from voxlight.models.scaling import Scaling, describe_scaling


@dataclass(frozen=True)
class Ridge:
    """Ridge regression on class indicators, in which classes have equal say whatever their sizes.

    With balanced classes it is scikit-learn's ``RidgeClassifier(alpha=penalty)``.

    Parameters
    ----------
    penalty : float, optional
        By default the number of features in the region or sphere, or 1 with unit-length samples.
    scaling : {"zscore", "none", "unit"}
    """

    penalty: float | None = None
    scaling: Scaling = "zscore"

    TUNES: ClassVar = "penalty", (1e4, 1e3, 100.0, 10.0, 1.0, 0.1, 0.01)

    def __post_init__(self) -> None:
        if self.penalty is not None:
            positive_number("penalty", self.penalty)
        describe_scaling(self.scaling)

    def describe(self) -> str:
        penalty = "the number of features" if self.fixed_penalty() == AUTOMATIC else f"{self.fixed_penalty():g}"
        return f"a ridge classifier (penalty = {penalty}, {describe_scaling(self.scaling)})"

    def cost(self, size: Size) -> Cost:
        return _cost(size, size.n_test)

    def decide(self, data: Data, sets: Sets, folds: Sequence[Fold], targets: Targets) -> Decisions:
        return decide_by_fold(
            lambda fit: fit_means(fit, False, self.fixed_penalty()), self.scaling, data, sets, folds, targets
        )

    def fixed_penalty(self) -> float:
        """Give the penalty, or `AUTOMATIC` where it is each set's number of features."""
        return float(self.penalty or (1 if self.scaling == "unit" else AUTOMATIC))


@dataclass(frozen=True)
class LDA:
    """Linear discriminant analysis with equal priors, and the pooled covariance shrunk towards a sphere.

    Parameters
    ----------
    shrinkage : float, optional
        Above 0 and at most 1. By default the Ledoit-Wolf weight of the training data, taken without labels.
    scaling : {"zscore", "none", "unit"}
    """

    shrinkage: float | None = None
    scaling: Scaling = "zscore"

    PROBABILISTIC: ClassVar = True

    def __post_init__(self) -> None:
        if self.shrinkage is not None and positive_number("shrinkage", self.shrinkage) > 1:
            raise InputError(f"shrinkage is {self.shrinkage!r}. Give a weight above 0 and at most 1.")
        describe_scaling(self.scaling)

    def describe(self) -> str:
        weight = "Ledoit-Wolf shrinkage" if self.shrinkage is None else f"shrinkage = {self.shrinkage:g}"
        return f"linear discriminant analysis ({weight}, equal priors, {describe_scaling(self.scaling)})"

    def cost(self, size: Size) -> Cost:
        return _cost(size, size.n_test + size.n_train)

    def decide(self, data: Data, sets: Sets, folds: Sequence[Fold], targets: Targets) -> Decisions:
        weight = float(self.shrinkage or AUTOMATIC)
        return decide_by_fold(lambda fit: fit_means(fit, True, weight), self.scaling, data, sets, folds, targets)


def _cost(size: Size, width: int) -> Cost:
    n, side = size.n_train, min(size.n_train, size.n_features)
    probes = min(size.n_labelings * (size.n_classes - 1), n)
    shared = gram_seconds(side, size.n_test, max(n, size.n_features)) + 5e-11 * side**2 * (side / 3 + 2 * probes + 30)
    return Cost(shared, (size.n_classes - 1) * (3e-8 + 3e-11 * n * width))
