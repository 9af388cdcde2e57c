"""Flattening a patch of a mesh, for display."""

import numpy as np
from numpy.typing import NDArray

from voxlight.data.surface import Mesh
from voxlight.design.geodesics import Geodesics

Floats = NDArray[np.floating]
Ints = NDArray[np.integer]

_MAX_RADIUS_MM = 70.0  # a wider patch of a hemisphere does not lie flat without cuts
_MARGIN_MM = 6.0
_N_LANDMARKS = 40


def flatten(mesh: Mesh, vertices: Ints) -> tuple[Ints, Floats, Ints]:
    """Flatten the patch around some vertices. Give its vertices, their places in mm, and its triangles among them.

    Geodesic distances from a few landmarks are scaled into a plane (de Silva and Tenenbaum 2004). The patch is
    turned so that up is dorsal, and is seen from outside. Where the vertices are far apart, it holds the densest part.
    """
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import dijkstra

    points, (rows, columns) = mesh.vertices_mm.astype(np.float64), mesh.edges.nonzero()
    graph = csr_array((np.linalg.norm(points[rows] - points[columns], axis=1), (rows, columns)), (len(points),) * 2)
    reach = dijkstra(graph, indices=_spread(vertices), limit=_MAX_RADIUS_MM)
    near = reach[np.minimum(reach[:, vertices], 2 * _MAX_RADIUS_MM).sum(axis=1).argmin()]
    inner = vertices[np.isfinite(near[vertices])]
    kept = np.flatnonzero(dijkstra(graph, indices=inner, min_only=True, limit=_MARGIN_MM) < np.inf)
    faces = np.searchsorted(kept, mesh.faces[np.isin(mesh.faces, kept).all(axis=1)])
    if len(kept) < 4:
        return kept, np.zeros((len(kept), 2)), faces[:0]
    landmarks = _spread(np.arange(len(kept)))
    numbers = np.full(len(points), -1)
    numbers[kept] = np.arange(len(kept))
    diameter = 2 * (_MAX_RADIUS_MM + _MARGIN_MM)
    discs, distances = Geodesics.on(points, mesh.faces).discs(kept[landmarks], diameter, numbers)
    squares = np.full((len(landmarks), len(kept)), diameter**2)
    squares[np.repeat(np.arange(len(landmarks)), discs.sizes), discs.indices] = distances**2
    among = squares[:, landmarks]
    values, vectors = np.linalg.eigh((among.mean(axis=0) + among.mean(axis=1)[:, None] - among.mean() - among) / 2)
    places = (among.mean(axis=1) - squares.T) @ (vectors[:, -2:] / np.sqrt(np.maximum(values[-2:], 1e-12))) / 2
    return kept, _upright(places, points[kept, 2], faces), faces


def _spread(items: Ints) -> Ints:
    return np.random.default_rng(0).choice(items, min(len(items), _N_LANDMARKS), replace=False)


def _upright(places: Floats, height_mm: Floats, faces: Ints) -> Floats:
    places = places - places.mean(axis=0)
    rise = np.linalg.lstsq(places, height_mm - height_mm.mean())[0]
    turn = np.arctan2(rise[0], rise[1])
    places = places @ np.array([[np.cos(turn), np.sin(turn)], [-np.sin(turn), np.cos(turn)]])
    a, b, c = places[faces.T]
    counterclockwise = np.linalg.det(np.stack([b - a, c - a], axis=1)).sum() >= 0
    return places * [1 if counterclockwise else -1, 1]
