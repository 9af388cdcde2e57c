"""The peaks of a map on a grid of voxels or on a surface."""

import numpy as np
from numpy.typing import NDArray

from voxlight.data.surface import Space
from voxlight.design.neighborhoods import touching

Indices = NDArray[np.intp]


def best_first(score: NDArray[np.floating], tie_break: NDArray[np.floating]) -> Indices:
    """Order the features that have a score, highest first. Full ties keep their order.

    >>> best_first(np.array([0.5, np.nan, 0.9, 0.9]), np.array([9.0, 0.0, 1.0, 2.0])).tolist()
    [3, 2, 0]
    """
    scored = np.flatnonzero(np.isfinite(score))
    return scored[np.lexsort((-tie_break[scored], -score[scored]))]


def find_peaks(
    order: Indices, clusters: NDArray[np.integer], space: Space, *, separation_mm: float, per_cluster: int
) -> tuple[Indices, Indices, Indices]:
    """Find the best local maxima in each cluster of some features.

    Voxels that share a face, an edge or a corner are neighbours, as are vertices that share an edge.

    Parameters
    ----------
    order : array of int
        The features to look among, best first.
    clusters : array of int
        Their clusters, numbered from 1 by their best feature.
    space : Volume or Surface
    separation_mm : float
        A peak is dropped if a better one in its cluster is this close.
    per_cluster : int
        The most peaks to keep in a cluster.

    Returns
    -------
    feature, cluster, cluster_size : arrays of shape (n_peaks,)
        Rows go by cluster, and then best first.
    """
    graph = touching(space, order)
    has_better = np.zeros(order.size, bool)
    places_in_order = np.repeat(np.arange(order.size), graph.sizes)
    has_better[places_in_order[graph.indices < places_in_order]] = True
    sizes, places = np.bincount(clusters), space.coordinates_mm
    kept: dict[int, list[int]] = {}
    for feature, label in zip(order[~has_better].tolist(), clusters[~has_better].tolist(), strict=True):
        peaks = kept.setdefault(label, [])
        if len(peaks) < per_cluster and all(np.linalg.norm(places[peaks] - places[feature], axis=1) > separation_mm):
            peaks.append(feature)
    rows = [(peak, label, sizes[label]) for label in kept for peak in kept[label]]
    features, labels, cluster_sizes = np.array(rows, dtype=np.intp).reshape(-1, 3).T
    return features, labels, cluster_sizes
