"""Scaling of features by a fold's training samples."""

import numpy as np

from voxlight.design.folds import Fold
from voxlight.jit.compiler import kernel
from voxlight.jit.vectors import Floats, Ints, aligned
from voxlight.models.base import Data


def by_column(data: Data) -> Floats:
    """Give the data as float64, with a contiguous row for each column."""
    return np.ascontiguousarray(data.T, dtype=np.float64)


def scale(columns: Floats, fold: Fold, standardize: bool) -> Floats:
    """Centre each feature on its training mean and, if asked, divide it by its training deviation.

    Takes `by_column` data. Returns float32 with a row for each feature: the training samples, then the
    test samples, then zeros. A feature that is constant in training is all zeros.
    """
    rows = np.concatenate([fold.train, fold.test]).astype(np.uint32)
    out = aligned(len(columns), len(rows))
    _scale(columns, rows, len(fold.train), standardize, np.empty(len(rows)), out)
    return out


@kernel
def _scale(columns: Floats, rows: Ints, n: int, standardize: bool, values: Floats, out: Floats) -> None:
    for column in range(len(columns)):
        for i in range(rows.size):
            values[i] = columns[column, rows[i]]
        mean = 0.0
        for i in range(n):
            mean += values[i]
        mean /= n
        variance = 0.0
        for i in range(n):
            variance += (values[i] - mean) ** 2
        deviation = np.sqrt(variance / n)
        if deviation > n * 2.3e-16 * abs(mean):  # more than the rounding of a constant
            factor = 1 / deviation if standardize else 1.0
            for i in range(rows.size):
                out[column, i] = (values[i] - mean) * factor
