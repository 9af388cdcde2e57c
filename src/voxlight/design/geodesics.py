"""Discs on a mesh, by distances along its surface.

Paths along edges are about 10% too long. Here a front spreads in order of distance, as in Dijkstra's method,
but crosses triangles: the distances of two corners place the source in the triangle's plane, and give the third
corner's if the straight line to it passes between them (Novotni and Klein 2002). That is exact on a plane.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from voxlight.design.sets import Sets
from voxlight.jit.compiler import helper, kernel
from voxlight.jit.vectors import Floats, Ints

_GAIN = 1 - 1e-6  # a distance is replaced only by one that is shorter by more than rounding


@dataclass(frozen=True, eq=False)
class Geodesics:
    """The triangles around each vertex a: rows ``indptr[a]:indptr[a + 1]`` hold b and c, and ab, ac and bc."""

    indptr: Ints
    corners: Ints
    lengths: Floats
    longest: Floats
    """Each vertex's longest edge."""

    @classmethod
    def on(cls, vertices_mm: NDArray[np.floating], faces: Ints) -> "Geodesics":
        """Measure a mesh."""
        turns = np.concatenate([np.roll(faces, shift, axis=1) for shift in range(3)])
        a, b, c = turns[np.argsort(turns[:, 0], kind="stable")].T
        points, longest = vertices_mm.astype(np.float64), np.zeros(len(vertices_mm))
        lengths = np.column_stack([np.linalg.norm(points[i] - points[j], axis=1) for i, j in ((a, b), (a, c), (b, c))])
        np.maximum.at(longest, a, lengths[:, :2].max(axis=1))
        indptr = np.searchsorted(a, np.arange(len(points) + 1))
        return cls(indptr, np.column_stack([b, c]).astype(np.int32), lengths, longest)

    def discs(self, centers: Ints, radius_mm: float, numbers: Ints) -> tuple[Sets, Floats]:
        """List the vertices within the radius of each centre, and their distances.

        Vertex v is listed as ``numbers[v]``, or not at all where that is -1. Paths still cross such vertices.
        """
        n, centers = len(self.longest), np.ascontiguousarray(centers, np.int64)
        work = np.full(n, np.inf), np.empty(n, np.int32), np.empty(n, np.int32), np.full(n, -1, np.int32)
        sizes, parts, done = np.empty(len(centers), np.int64), [(np.empty(0, np.int32), np.empty(0))], 0
        mesh = self.indptr, self.corners, self.lengths, self.longest
        while done < len(centers):
            members, distances = np.empty(n + 2**16, np.int32), np.empty(n + 2**16)
            count, filled = _list_discs(
                mesh, work, centers[done:], radius_mm, numbers, sizes[done:], members, distances
            )
            parts.append((members[:filled].copy(), distances[:filled].copy()))
            done += count
        members, distances = map(np.concatenate, zip(*parts, strict=True))
        return Sets.sized(sizes, members), distances


@kernel
def _list_discs(
    mesh: tuple, work: tuple, centers: Ints, radius: float, numbers: Ints, sizes: Ints, members: Ints, out: Floats
) -> tuple[int, int]:
    """List discs until the next might not fit. Give how many were listed, and their total size."""
    distance, seen = work[0], work[1]
    filled = 0
    for number in range(centers.size):
        if filled + distance.size > members.size:
            return number, filled
        start = filled
        for vertex in seen[: _spread(mesh, work, centers[number], radius)]:
            if distance[vertex] <= radius and numbers[vertex] >= 0:
                members[filled], out[filled] = numbers[vertex], distance[vertex]
                filled += 1
            distance[vertex] = np.inf
        sizes[number] = filled - start
    return centers.size, filled


@helper
def _spread(mesh: tuple, work: tuple, center: int, radius: float) -> int:
    """Find the distances around a centre, and count the vertices seen. One that comes nearer is queued again."""
    indptr, corners, lengths, longest = mesh
    distance, seen, heap, slots = work
    distance[center], seen[0], heap[0], slots[center] = 0.0, center, center, 0
    n_seen = n_queued = 1
    while n_queued:
        a = _pop(heap, slots, distance, n_queued)
        n_queued -= 1
        # Beside an obtuse triangle, a vertex beyond the radius can lie on the way to one within it.
        if distance[a] > radius + longest[a]:
            continue
        for row in range(indptr[a], indptr[a + 1]):
            for turn in range(2):
                b, c = corners[row, turn], corners[row, 1 - turn]
                new = _across(distance[a], distance[b], lengths[row, turn], lengths[row, 1 - turn], lengths[row, 2])
                if new < _GAIN * distance[c]:
                    if distance[c] == np.inf:
                        seen[n_seen] = c
                        n_seen += 1
                    if slots[c] < 0:
                        slots[c] = n_queued
                        n_queued += 1
                    distance[c] = new
                    _lift(heap, slots, distance, c)
    return n_seen


@helper
def _across(to_a: float, to_b: float, ab: float, ac: float, bc: float) -> float:
    """Give the distance to c. In the triangle's plane, a is the origin, b is on the x axis, and c is above it."""
    if to_b < np.inf and ab > 0:
        source_x, c_x = (to_a**2 - to_b**2 + ab**2) / (2 * ab), (ac**2 - bc**2 + ab**2) / (2 * ab)
        below, above = to_a**2 - source_x**2, ac**2 - c_x**2
        if below >= 0 and above > 0:
            below, above = np.sqrt(below), np.sqrt(above)
            if 0 <= source_x * above + c_x * below <= ab * (above + below):
                return np.sqrt((c_x - source_x) ** 2 + (above + below) ** 2)
    return to_a + ac


@helper
def _lift(heap: Ints, slots: Ints, distance: Floats, vertex: int) -> None:
    slot = slots[vertex]
    while slot > 0 and distance[heap[(slot - 1) // 2]] > distance[vertex]:
        heap[slot] = heap[(slot - 1) // 2]
        slots[heap[slot]] = slot
        slot = (slot - 1) // 2
    heap[slot], slots[vertex] = vertex, slot


@helper
def _pop(heap: Ints, slots: Ints, distance: Floats, size: int) -> int:
    first, last, slot = heap[0], heap[size - 1], 0
    while 2 * slot + 1 < size - 1:
        child = 2 * slot + 1
        if child + 1 < size - 1 and distance[heap[child + 1]] < distance[heap[child]]:
            child += 1
        if distance[heap[child]] >= distance[last]:
            break
        heap[slot] = heap[child]
        slots[heap[slot]] = slot
        slot = child
    heap[slot], slots[last] = last, slot
    slots[first] = -1
    return first
