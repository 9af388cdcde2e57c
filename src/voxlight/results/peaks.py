"""The clusters and peaks that a searchlight's result lists."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from voxlight.data.surface import Space
from voxlight.design.neighborhoods import touching
from voxlight.jit.vectors import Floats, Ints
from voxlight.stats.clusters import label_clusters
from voxlight.stats.peaks import best_first, find_peaks

SEPARATION_MM, PER_CLUSTER, WITHOUT_CLUSTERS = 8, 3, 5


def clusters_of(space: Space, order: Ints) -> Ints:
    """Number the clusters of some features, which come best first, from 1 by their best."""
    return label_clusters(np.arange(len(order), 0.0, -1), touching(space, order))


def list_peaks(space: Space, score: Floats, margin: Floats, significant: NDArray[np.bool_]) -> tuple[Any, Any, Any]:
    """Give the peaks of the significant clusters, their clusters and those sizes; or else the best peaks, and NaN."""
    found = significant.any()
    order = best_first(np.where(significant | ~found, score, np.nan), margin)
    most = PER_CLUSTER if found else WITHOUT_CLUSTERS
    peaks = find_peaks(order, clusters_of(space, order), space, separation_mm=SEPARATION_MM, per_cluster=most)
    return peaks if found else (order[np.isin(order, peaks[0])][:most], np.nan, np.nan)
