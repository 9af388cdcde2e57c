"""The weights that sample a volume at the vertices of meshes."""

from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from voxlight.data.space import Volume
from voxlight.data.surface import Surface

# The middles of five equal layers between the white and pial surfaces, as shares of the depth from midway.
DEPTHS = np.linspace(-0.4, 0.4, 5)


def sampling_weights(space: Surface, volume: Volume) -> tuple[Any, NDArray[np.float64]]:
    """Weigh a volume's features at each vertex: trilinearly, and averaged through the cortex if its depth is known.

    Returns
    -------
    weights : sparse array of shape (space.n_features, volume.n_features)
        Voxels outside the volume's mask have no say: each row that has any weight sums to 1.
    covered : array of shape (space.n_features,)
        The share of each vertex's weight that fell within the mask.
    """
    from scipy.sparse import vstack

    rows = []
    for structure, _, vertices in space.parts():
        mesh = structure.mesh
        assert mesh is not None
        points = mesh.vertices_mm[vertices].astype(np.float64)
        layers = [points] if mesh.depth_mm is None else [points + at * mesh.depth_mm[vertices] for at in DEPTHS]
        rows.append(sum(_trilinear(layer, volume) for layer in layers) / len(layers))
    weights: Any = vstack(rows, format="csr")
    covered = weights.sum(axis=1)
    weights.data /= np.repeat(covered, np.diff(weights.indptr))
    return weights, covered


def _trilinear(points_mm: NDArray[np.float64], volume: Volume) -> Any:
    from scipy.sparse import csr_array

    features = np.full(volume.mask.shape, -1)
    features[volume.mask] = np.arange(volume.n_features)
    places = np.linalg.solve(volume.affine[:3, :3], (points_mm - volume.affine[:3, 3]).T).T
    corners = np.floor(places).astype(np.intp)[:, None] + np.array(list(product((0, 1), repeat=3)))
    weights = (1 - np.abs(corners - places[:, None])).prod(axis=2)
    inside = ((corners >= 0) & (corners < features.shape)).all(axis=2) & (weights > 0)
    columns = np.full(inside.shape, -1)
    columns[inside] = features[tuple(corners[inside].T)]
    kept = columns >= 0
    return csr_array((weights[kept], (np.nonzero(kept)[0], columns[kept])), shape=(len(places), volume.n_features))
