"""What the engine asks of a model."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from voxlight.design.folds import Fold
from voxlight.design.sets import Sets

Data = NDArray[np.floating]
"""Shape (n_samples, n_columns). Fortran order saves a copy."""

Targets = NDArray[np.int16]
"""Shape (n_labelings, n_samples): class numbers. Every class occurs in every training fold."""


@dataclass(frozen=True)
class Size:
    """The size of the fits asked for."""

    n_train: int
    n_test: int
    n_features: int
    n_columns: int
    """For each set, of those that a tile needs: far fewer than its features where sets overlap."""
    n_classes: int
    n_labelings: int


@dataclass(frozen=True)
class Cost:
    """Rough seconds for one set and fold, by which work is cut into steps.

    ``shared`` is spent once for all labelings, and ``each`` for every one. ``batch`` is the number of
    sets that the model needs at a time to be efficient.
    """

    shared: float
    each: float
    batch: int = 1


@dataclass(eq=False)
class Decisions:
    """A model's scores for the test samples of all folds, one fold after another.

    ``values`` has shape (n_sets, n_labelings, n_scores, n_tests). The class with the highest score is
    predicted. Two classes have one score, which is positive for the second.
    """

    values: NDArray[np.float32]
    n_unconverged: int = 0
    graded: bool = True
    """False if the scores say no more than which class is predicted."""
    chosen: dict[str, NDArray[np.floating]] = field(default_factory=dict)
    """What was learned under the first labeling, such as a penalty: arrays of shape (n_sets, n_folds)."""


@runtime_checkable
class Model(Protocol):
    """A classifier that fits many feature sets, folds and labelings in one call."""

    def decide(self, data: Data, sets: Sets, folds: Sequence[Fold], targets: Targets) -> Decisions:
        """Train on each set, fold and labeling, and score the fold's test samples."""

    def cost(self, size: Size) -> Cost:
        """Guess the time of a fit. The guess depends on nothing but the size."""

    def describe(self) -> str:
        """Name the model for a methods paragraph, as in "classified with ..."."""


def count_classes(targets: Targets) -> int:
    """Count the classes."""
    return int(targets[0].max()) + 1


def count_scores(n_classes: int) -> int:
    """Count the scores that a test sample gets."""
    return 1 if n_classes == 2 else n_classes


def predict(scores: NDArray[np.floating]) -> NDArray[np.intp]:
    """Give the predicted classes, from scores of shape (..., n_scores, n_tests)."""
    return (scores[..., 0, :] > 0).astype(np.intp) if scores.shape[-2] == 1 else scores.argmax(axis=-2)


def blank(
    sets: Sets, folds: Sequence[Fold], targets: Targets, n_scores: int | None = None
) -> tuple[Decisions, list[slice]]:
    """Make room for decisions, and give the place of each fold's tests on the last axis."""
    ends = np.cumsum([len(fold.test) for fold in folds]).tolist()
    shape = (len(sets), len(targets), n_scores or count_scores(count_classes(targets)), ends[-1])
    places = [slice(end - len(fold.test), end) for fold, end in zip(folds, ends, strict=True)]
    return Decisions(np.empty(shape, np.float32)), places
