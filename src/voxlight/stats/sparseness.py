"""How unevenly a response is spread over units."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating]


def gini(values: Floats) -> Floats:
    """Give the Gini index of each column, which must have a sum above 0 (Hurley and Rickard 2009).

    >>> gini(np.array([[1.0, 0], [1, 0], [1, 0], [1, 8]])).tolist()
    [0.0, 0.75]
    """
    n = len(values)
    return 1 - 2 * ((n - np.arange(n) - 0.5) / n) @ np.sort(values, axis=0) / values.sum(axis=0)


def gini_parts(values: Floats) -> Floats:
    """Give each unit's part in the index: the index plus the unit's influence on it, as a jackknife would.

    Their mean is the index, and their spread gives its standard error.
    """
    n, order = len(values), np.argsort(values, axis=0)
    rising = np.take_along_axis(values, order, axis=0)
    distances = (rising * (2 * np.arange(1, n + 1)[:, None] - n) + rising.sum(axis=0) - 2 * rising.cumsum(axis=0)) / n
    return np.take_along_axis(distances - gini(values) * rising, order.argsort(axis=0), axis=0) / values.mean(axis=0)


def lorenz(values: Floats, shares: Floats) -> Floats:
    """Give the share of each column's sum that the weakest shares of the units make."""
    sums = np.vstack([np.zeros(values.shape[1]), np.sort(values, axis=0).cumsum(axis=0)])
    return np.array([np.interp(shares, np.linspace(0, 1, len(sums)), own / own[-1]) for own in sums.T]).T
