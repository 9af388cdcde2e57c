"""Bins that hold equal numbers of features, and copies of data with a map's part removed."""

import numpy as np

from voxlight.jit.compiler import kernel
from voxlight.jit.vectors import Floats, Ints


def bin_edges(n_features: int, n_bins: int) -> Ints:
    """Cut sorted features into bins whose sizes differ by at most one. No bin is empty.

    >>> bin_edges(10, 4).tolist(), bin_edges(3, 8).tolist()
    ([0, 2, 5, 7, 10], [0, 1, 2, 3])
    """
    count = min(n_bins, n_features)
    return np.arange(count + 1) * n_features // count


def bin_order(values: Floats, n_bins: int, ties: Ints) -> Ints:
    """Sort features so that `bin_edges` makes bins of like values. Equal values keep the order of ``ties``.

    ``values`` has a column for each coordinate. With several, the bins are halved again and again, each time
    along the coordinate that varies most, which makes them compact.

    >>> bin_order(np.array([[0.0, 9], [1, 0], [1, 9], [0, 0]]), 2, np.arange(4)).tolist()
    [1, 3, 0, 2]
    """
    order, edges = ties.copy(), bin_edges(len(ties), n_bins)
    waiting = [(0, len(edges) - 1)]
    while waiting:
        first, last = waiting.pop()
        own = order[edges[first] : edges[last]]
        own[:] = own[np.argsort(values[own, values[own].var(axis=0).argmax()], kind="stable")]
        if values.shape[1] > 1:
            middle = (first + last) // 2
            waiting += [(a, b) for a, b in ((first, middle), (middle, last)) if b - a > 1]
    return order


def bin_means(columns: Floats, order: Ints, n_bins: int) -> Floats:
    """Average the rows of each bin.

    >>> bin_means(np.array([[1.0], [10], [3], [20]]), np.array([0, 2, 1, 3]), 2).tolist()
    [[2.0], [15.0]]
    """
    means = np.zeros((min(n_bins, len(order)), columns.shape[1]))
    _average(np.ascontiguousarray(columns, np.float64), np.ascontiguousarray(order, np.int32), means)
    return means


@kernel
def _average(columns: Floats, order: Ints, means: Floats) -> None:
    """Add up the bins of `bin_edges`, and divide."""
    for number in range(len(means)):
        start, stop, mean = number * order.size // len(means), (number + 1) * order.size // len(means), means[number]
        for feature in order[start:stop]:
            row = columns[feature]
            for i in range(mean.size):
                mean[i] += row[i]
        for i in range(mean.size):
            mean[i] /= stop - start


def residuals(columns: Floats, maps: Floats) -> Floats:
    """Regress maps and a constant out of each sample, across the features (rows). Rounding left over becomes 0.

    >>> residuals(np.array([[1.0], [4], [1]]), np.array([[0.0], [1], [2]])).round(6).ravel().tolist()
    [-1.0, 2.0, -1.0]
    """
    centred = maps - maps.mean(axis=0)
    basis, sizes, _ = np.linalg.svd(centred, full_matrices=False)
    basis = basis[:, sizes > 1e-10 * np.abs(maps).max()]
    left = columns - columns.mean(axis=0)
    left -= basis @ (basis.T @ left)
    return left * (np.abs(left).max() > 1e-12 * np.abs(columns).max())
