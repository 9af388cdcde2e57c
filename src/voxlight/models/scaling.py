"""Scaling of features by a fold's training samples."""

from collections.abc import Iterator
from typing import Literal

import numpy as np

from voxlight.data.errors import unknown
from voxlight.design.folds import Fold
from voxlight.design.sets import Sets
from voxlight.jit.compiler import kernel
from voxlight.jit.vectors import Floats, Ints, aligned
from voxlight.models.base import Data

Scaling = Literal["zscore", "none", "unit"]
_WORDS = {
    "zscore": "features z-scored on each training fold",
    "none": "features unscaled",
    "unit": "patterns scaled to unit length",
}
_COPIED = 1 << 20  # values at a time


def describe_scaling(scaling: Scaling) -> str:
    """Check a scaling, and put it in words."""
    if not isinstance(scaling, str) or scaling not in _WORDS:
        raise unknown("scaling", scaling, _WORDS)
    return _WORDS[scaling]


def split_for_scaling(data: Data, sets: Sets, scaling: Scaling) -> Iterator[tuple[slice, Floats, Sets]]:
    """Yield a range of the sets, `by_column` data for them, and the sets as indices into that.

    That is everything at once, except for unit length: it depends on the set, so each needs its own copy.
    """
    columns = by_column(data)
    if scaling != "unit":
        yield slice(None), columns, sets
        return
    together = max(_COPIED // (len(data) * int(sets.sizes.max())), 1)
    for start in range(0, len(sets), together):
        part = sets.part(start, start + together)
        copies = columns[part.indices]
        lengths = np.sqrt(np.add.reduceat(np.square(copies), part.indptr[:-1]))
        copies /= np.repeat(np.where(lengths > 0, lengths, 1), part.sizes, axis=0)
        yield slice(start, start + together), copies, Sets.sized(part.sizes, np.arange(len(copies)))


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
