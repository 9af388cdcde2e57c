"""Smoothing along a mesh, by repeated steps whose variance is calibrated.

A step is a mean over a geodesic disc, weighted by area and a Gaussian of distance (Chung et al. 2005). Variances add
over steps, so each vertex's Gaussian is widened or narrowed until its weights have their share of the variance asked
for. That holds where the mesh is uneven, and for widths below the length of an edge.
"""

from dataclasses import dataclass
from functools import lru_cache
from math import ceil

import numpy as np
from numpy.typing import NDArray

from voxlight.data.surface import Mesh
from voxlight.design.geodesics import Geodesics
from voxlight.design.sets import Sets
from voxlight.jit.compiler import kernel
from voxlight.jit.vectors import LANES, Floats, Ints, aligned, load, store

_REACH, _WIDEST = 2.8, 1.15  # a disc's radius, and a step's standard deviation at most, in typical edges
_BLOCK = 4 * LANES  # maps smoothed together


@dataclass(frozen=True, eq=False)
class Diffusion:
    """The sparse weights of one step among some vertices, and the number of steps."""

    indptr: Ints
    indices: Ints
    weights: Floats
    n_steps: int

    @classmethod
    def on(cls, mesh: Mesh, vertices: Ints, usable: NDArray[np.bool_], variance_mm2: float) -> "Diffusion":
        """Plan a smoothing with so much variance along each axis. Only the usable vertices have any weight."""
        edge_mm, discs, squares, areas = _discs(mesh, vertices.astype(np.intp).tobytes())
        n_steps, weights = ceil(variance_mm2 / (_WIDEST * edge_mm) ** 2), np.empty(len(areas))
        _calibrate(discs.indptr, areas, squares * (n_steps / (2 * variance_mm2)), weights)
        numbers = np.full(len(mesh.vertices_mm), -1)
        numbers[vertices[usable]] = np.flatnonzero(usable)
        indptr, indices = discs.indptr.copy(), numbers[discs.indices]
        _restrict(indptr, indices, weights)
        return cls(indptr, indices[: indptr[-1]].astype(np.uint32), weights[: indptr[-1]].astype(np.float32), n_steps)

    def __call__(self, values: Floats) -> Floats:
        """Smooth each row. Its mean is set aside, so that single precision loses nothing to a baseline."""
        out, work = np.empty(values.shape), aligned(2, values.shape[1], _BLOCK)
        for start in range(0, len(values), _BLOCK):
            some = values[start : start + _BLOCK]
            means = some.mean(axis=1, dtype=np.float64, keepdims=True)
            work[0, :, : len(some)] = (some - means).astype(np.float32).T
            for step in range(self.n_steps):
                _step(self.indptr, self.indices, self.weights, work[step % 2], work[1 - step % 2])
            out[start : start + _BLOCK] = work[self.n_steps % 2, :, : len(some)].T
            out[start : start + _BLOCK] += means
        return out


@lru_cache(maxsize=4)
def _discs(mesh: Mesh, vertices: bytes) -> tuple[float, Sets, Floats, Floats]:
    """Give the typical edge, the disc around each vertex, and its members' squared distances and areas.

    They serve every width and run, and take longer to find than to use.
    """
    geodesics = Geodesics.on(mesh.vertices_mm, mesh.faces)
    edge_mm = float(np.median(geodesics.lengths))
    centers = np.frombuffer(vertices, np.intp).copy()
    discs, distances = geodesics.discs(centers, _REACH * edge_mm, np.arange(len(mesh.vertices_mm)))
    return edge_mm, discs, distances**2, np.maximum(mesh.areas_mm2, 1e-12)[discs.indices]


@kernel
def _calibrate(indptr: Ints, areas: Floats, squares: Floats, weights: Floats) -> None:
    """Write area·exp(-rate·square), with the rate for each disc at which the weighted mean square is 1."""
    for disc in range(indptr.size - 1):
        nearest = np.inf
        for i in range(indptr[disc], indptr[disc + 1]):
            nearest = min(nearest, squares[i]) if squares[i] > 0 else nearest
        rate = 1 / min(max(nearest, 1.0), 1e12)
        for _ in range(12):  # Newton's method on the logarithm of the mean
            total = first = second = 0.0
            for i in range(indptr[disc], indptr[disc + 1]):
                weights[i] = weight = areas[i] * np.exp(-rate * squares[i]) if rate * squares[i] < 30 else 0.0
                total, first, second = total + weight, first + weight * squares[i], second + weight * squares[i] ** 2
            mean = first / total
            if mean == 0 or abs(mean - 1) < 2e-3:
                break
            rate = min(max(rate + np.log(mean) * mean / max(second / total - mean**2, 1e-300), rate / 4), rate * 16)


@kernel
def _restrict(indptr: Ints, indices: Ints, weights: Floats) -> None:
    """Drop the members numbered -1, and scale what is left of each disc to a sum of 1."""
    start = kept = 0
    for disc in range(indptr.size - 1):
        first, total = kept, 0.0
        for i in range(start, indptr[disc + 1]):
            if indices[i] >= 0 and weights[i] > 0:
                indices[kept], weights[kept], total, kept = indices[i], weights[i], total + weights[i], kept + 1
        for i in range(first, kept):
            weights[i] /= total
        start, indptr[disc + 1] = indptr[disc + 1], kept


@kernel
def _step(indptr: Ints, indices: Ints, weights: Floats, values: Floats, out: Floats) -> None:
    for vertex in range(len(out)):
        a = b = c = d = load(values, vertex, 0) * 0.0
        for i in range(indptr[vertex], indptr[vertex + 1]):
            weight, row = weights[i], indices[i]
            a, b = a + load(values, row, 0) * weight, b + load(values, row, LANES) * weight
            c, d = c + load(values, row, 2 * LANES) * weight, d + load(values, row, 3 * LANES) * weight
        store(out, a, vertex, 0)
        store(out, b, vertex, LANES)
        store(out, c, vertex, 2 * LANES)
        store(out, d, vertex, 3 * LANES)
