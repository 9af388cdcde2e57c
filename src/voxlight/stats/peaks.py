"""The peaks of a map on a grid of voxels."""

import numpy as np
from numpy.typing import NDArray

from voxlight.data.space import Volume

Indices = NDArray[np.intp]


def best_first(score: NDArray[np.floating], tie_break: NDArray[np.floating]) -> Indices:
    """Order the features that have a score, highest first. Full ties keep their order.

    >>> best_first(np.array([0.5, np.nan, 0.9, 0.9]), np.array([9.0, 0.0, 1.0, 2.0])).tolist()
    [3, 2, 0]
    """
    scored = np.flatnonzero(np.isfinite(score))
    return scored[np.lexsort((-tie_break[scored], -score[scored]))]


def find_peaks(
    order: Indices, space: Volume, *, separation_mm: float, per_cluster: int
) -> tuple[Indices, Indices, Indices]:
    """Find the best local maxima in each cluster of some voxels.

    Voxels that share a face, an edge or a corner are neighbours.

    Parameters
    ----------
    order : array of int
        The features to look among, best first.
    space : Volume
    separation_mm : float
        A peak is dropped if a better one in its cluster is this close.
    per_cluster : int
        The most peaks to keep in a cluster.

    Returns
    -------
    feature, cluster, cluster_size : arrays of shape (n_peaks,)
        Clusters are numbered from 1 by their best peak. Rows go by cluster, and then best first.
    """
    from scipy import ndimage

    where = tuple(space.voxels[order].T)
    height = np.zeros(space.mask.shape, dtype=np.int32)
    height[where] = np.arange(order.size, 0, -1)
    is_peak = (ndimage.maximum_filter(height, size=3, mode="constant") == height)[where]
    labels = ndimage.label(height > 0, structure=np.ones((3, 3, 3)))[0][where]
    sizes, places = np.bincount(labels), space.coordinates_mm
    kept: dict[int, list[int]] = {}
    for feature, label in zip(order[is_peak].tolist(), labels[is_peak].tolist(), strict=True):
        peaks = kept.setdefault(label, [])
        if len(peaks) < per_cluster and all(
            np.linalg.norm(places[peaks] - places[feature], axis=1) > separation_mm
        ):
            peaks.append(feature)
    rows = [(peak, number, sizes[label]) for number, label in enumerate(kept, 1) for peak in kept[label]]
    features, clusters, cluster_sizes = np.array(rows, dtype=np.intp).reshape(-1, 3).T
    return features, clusters, cluster_sizes
