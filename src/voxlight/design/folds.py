"""Cross-validation folds, and which labelings use them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Rows = NDArray[np.intp]


@dataclass(frozen=True, eq=False)
class Fold:
    """The rows to train on and to test. ``groups`` has a number for each training row, for inner folds."""

    train: Rows
    test: Rows
    groups: Rows


@dataclass(frozen=True, eq=False)
class Round:
    """Folds, and the labelings that use them. Folds that ignore the labels make a single round."""

    folds: Sequence[Fold]
    labelings: Rows


def tested(folds: Sequence[Fold]) -> Rows:
    """List the test rows of one fold after another."""
    return np.concatenate([fold.test for fold in folds])


def count_by_class(labels: NDArray[np.integer], n_classes: int) -> Rows:
    """Count each class under each labeling.

    >>> count_by_class(np.array([[0, 1, 1], [0, 0, 0]]), 2).tolist()
    [[1, 2], [3, 0]]
    """
    return np.stack([np.count_nonzero(labels == code, axis=1) for code in range(n_classes)], axis=1)
