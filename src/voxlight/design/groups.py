"""Groupings of samples: a number for each sample, counted from 0 by first appearance."""

from collections.abc import Iterable
from functools import reduce

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Groups = NDArray[np.intp]


def crossed(*groupings: NDArray[np.integer] | NDArray[np.bool_]) -> Groups:
    """Group the samples that are together in every one of the groupings.

    >>> crossed(np.array([5, 5, 2, 2]), np.array([0, 1, 1, 1])).tolist()
    [0, 1, 2, 2]
    """
    each = (pd.factorize(grouping)[0] for grouping in groupings)
    return reduce(lambda groups, own: pd.factorize(groups * len(groups) + own)[0], each)


def is_nested(inner: NDArray[np.integer], outer: NDArray[np.integer]) -> bool:
    """Tell whether each group of ``inner`` lies within one group of ``outer``."""
    return bool(crossed(inner, outer).max() == crossed(inner).max())


def firsts(groups: Groups) -> NDArray[np.intp]:
    """Give the first sample of each group."""
    return np.unique(groups, return_index=True)[1]


def members(groups: Groups) -> list[NDArray[np.intp]]:
    """List the samples of each group."""
    return np.split(np.argsort(groups, kind="stable"), np.cumsum(np.bincount(groups))[:-1])


def tabulate(rows: NDArray[np.integer], columns: NDArray[np.integer], shape: tuple[int, int]) -> Groups:
    """Count the samples in each cell of two groupings."""
    return np.bincount(rows.astype(np.intp) * shape[1] + columns, minlength=shape[0] * shape[1]).reshape(shape)


def distinct(rows: Iterable[NDArray[np.generic]]) -> tuple[Groups, Groups]:
    """List the first of each distinct row, and give every row's place in that list.

    >>> [each.tolist() for each in distinct(np.array([[2, 1], [0, 1], [2, 1]]))]
    [[0, 1], [0, 1, 0]]
    """
    seen: dict[bytes, int] = {}
    numbers = np.array([seen.setdefault(row.tobytes(), len(seen)) for row in rows])
    return np.unique(numbers, return_index=True)[1], numbers
