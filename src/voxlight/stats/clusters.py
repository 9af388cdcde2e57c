"""Clusters, their mass, and threshold-free cluster enhancement, on any graph.

A graph lists each node's neighbours. Only nodes with a height above 0 belong to clusters.
"""

import numpy as np
import pandas as pd

from voxlight.design.sets import Sets
from voxlight.jit.compiler import kernel
from voxlight.jit.vectors import Floats, Ints


def tfce(heights: Floats, graph: Sets, *, extent_power: float = 0.5, height_power: float = 2.0) -> Floats:
    """Give each node the integral of extent^E·h^H over heights h up to its own (Smith and Nichols 2009).

    The integral is exact, with no step size.

    >>> line = Sets.of([np.array([1]), np.array([0, 2]), np.array([1])])
    >>> tfce(np.array([3.0, 0.0, 6.0]), line).tolist()
    [9.0, 0.0, 72.0]
    """
    order, parents, sizes = _grow_tree(heights, graph)
    integrals = np.append(heights[order].astype(np.float64) ** (height_power + 1) / (height_power + 1), 0)
    values = sizes**extent_power * (integrals[:-1] - integrals[parents])
    _add_ancestors(parents, values)
    enhanced = np.zeros(len(heights))
    enhanced[order] = values
    return enhanced


def label_clusters(heights: Floats, graph: Sets) -> Ints:
    """Number the clusters from 1, by their highest node. Other nodes get 0.

    >>> line = Sets.of([np.array([1]), np.array([0, 2]), np.array([1])])
    >>> label_clusters(np.array([3.0, 0.0, 6.0]), line).tolist()
    [2, 0, 1]
    """
    order, parents, _ = _grow_tree(heights, graph)
    roots = np.where(parents < 0, np.arange(len(order)), 0.0)
    _add_ancestors(parents, roots)
    _, highest, clusters = np.unique(roots, return_index=True, return_inverse=True)
    labels = np.zeros(len(heights), np.intp)
    labels[order] = highest.argsort().argsort()[clusters] + 1
    return labels


def cluster_mass(heights: Floats, graph: Sets) -> Floats:
    """Give each node the sum of the heights in its cluster."""
    labels = label_clusters(heights, graph)
    return np.bincount(labels, np.where(labels, heights, 0)).astype(np.float64)[labels]


def tabulate_clusters(labels: Ints, masses: Floats, places_mm: Floats, p_fwe: Floats) -> pd.DataFrame:
    """Give each cluster's size, mass, peak, centre of mass and smallest p, from its members, best first."""
    peaks, mass = np.unique(labels, return_index=True)[1], np.bincount(labels, masses)[1:]
    columns: dict[str, np.ndarray] = {"cluster": labels[peaks], "size": np.bincount(labels)[1:], "mass": mass}
    columns |= {f"peak_{axis}_mm": places_mm[peaks, i] for i, axis in enumerate("xyz")}
    columns |= {
        f"center_{axis}_mm": np.bincount(labels, masses * places_mm[:, i])[1:] / mass for i, axis in enumerate("xyz")
    }
    return pd.DataFrame(columns | {"p_fwe": pd.Series(p_fwe).groupby(labels).min().to_numpy()})


def _grow_tree(heights: Floats, graph: Sets) -> tuple[Ints, Ints, Floats]:
    """Lower a threshold past one node at a time.

    Gives the nodes in that order and, for each place in it, the size of that node's cluster as it joins,
    and the place of the next node to join the cluster, or -1.
    """
    above = np.flatnonzero(heights > 0)
    order = above[np.argsort(-heights[above])]
    places = np.full(len(heights), len(heights), np.uint32)
    places[order] = np.arange(len(order))
    parents, sizes = np.full(len(order), -1), np.ones(len(order))
    _link(order, places, graph.indptr, graph.indices, np.arange(len(order), dtype=np.uint32), parents, sizes)
    return order, parents, sizes


@kernel
def _link(order: Ints, places: Ints, indptr: Ints, indices: Ints, roots: Ints, parents: Ints, sizes: Floats) -> None:
    for place in range(order.size):
        for neighbor in indices[indptr[order[place]] : indptr[order[place] + 1]]:
            root = other = places[np.uint32(neighbor)]
            if other < place:
                while roots[root] != root:
                    roots[root] = roots[roots[root]]
                    root = roots[root]
                if root != place:
                    roots[root], parents[root] = place, place
                    sizes[place] += sizes[root]
                roots[other] = place


@kernel
def _add_ancestors(parents: Ints, values: Floats) -> None:
    for place in range(parents.size - 1, -1, -1):
        if parents[place] >= 0:
            values[place] += values[parents[place]]
