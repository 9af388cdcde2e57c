"""Neighbourhoods of features: spheres, cubes, discs on a surface, and the graph of touching features."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from voxlight.data.errors import InputError
from voxlight.data.space import Volume
from voxlight.data.surface import Space, Surface
from voxlight.design.geodesics import Geodesics
from voxlight.design.sets import Sets
from voxlight.jit.compiler import kernel
from voxlight.jit.vectors import Ints

_TOLERANCE = 1e-4  # of the radius; headers store voxel sizes in single precision
_TOUCHING = np.delete(np.indices((3, 3, 3)).reshape(3, -1).T - 1, 13, axis=0)


def sphere_offsets(axes: NDArray[np.float64], radius: float, shape: tuple[int, ...]) -> Ints:
    """List the steps on a grid that go no farther than the radius. ``axes`` maps a step to a displacement.

    >>> len(sphere_offsets(np.eye(3) * np.float32(2.4), 7.2, (50, 50, 50)))
    123
    """
    limit = radius * (1 + _TOLERANCE)
    steps = box_offsets(np.minimum(limit * np.linalg.norm(np.linalg.inv(axes), axis=1), max(shape)), shape)
    return steps[np.linalg.norm(steps @ axes.T, axis=1) <= limit]


def box_offsets(reach: NDArray[np.floating] | int, shape: tuple[int, ...]) -> Ints:
    """List the steps of at most ``reach`` along each axis that can stay within a grid."""
    half = np.minimum(reach, np.array(shape) - 1).astype(int)
    return np.indices(2 * half + 1).reshape(3, -1).T - half


@dataclass(frozen=True, eq=False)
class Neighborhoods:
    """Finds the features at given offsets from any feature."""

    lookup: Ints
    """The flattened, padded grid: a number for each voxel that may be a member, else -1."""
    places: Ints
    """Each feature's place in it."""
    steps: Ints

    @classmethod
    def on(cls, space: Volume, offsets: Ints, members: Ints) -> "Neighborhoods":
        """Let the given features be members, numbered from 0 in the order given."""
        return cls.among(space.voxels, offsets, members)

    @classmethod
    def among(cls, voxels: Ints, offsets: Ints, members: Ints) -> "Neighborhoods":
        """Do the same for features with these grid indices, in any order."""
        margin, voxels = np.abs(offsets).max(axis=0), voxels - voxels.min(axis=0)
        shape = voxels.max(axis=0) + 1 + 2 * margin
        strides = np.array([shape[1] * shape[2], shape[2], 1])
        places = voxels @ strides + margin @ strides
        lookup = np.full(shape.prod(), -1, np.int32)
        lookup[places[members]] = np.arange(len(members))
        return cls(lookup, places, offsets @ strides)

    def around(self, centers: Ints) -> Sets:
        """List the members around each centre."""
        indptr = np.zeros(len(centers) + 1, np.int64)
        indices = np.empty(len(centers) * len(self.steps) + 1, np.int32)
        _list_members(self.lookup, self.places[centers], self.steps, indptr, indices)
        return Sets(indptr, indices[: indptr[-1]])

    def reached(self, centers: Ints) -> Ints:
        """List the members around any of the centres."""
        hit = np.zeros(len(self.places) + 1, np.bool_)
        _mark_members(self.lookup, self.places[centers], self.steps, hit)
        return np.flatnonzero(hit[1:])


@kernel
def _mark_members(lookup: Ints, places: Ints, steps: Ints, hit: Ints) -> None:
    for place in places:
        for step in steps:
            hit[np.uint32(lookup[np.uint64(place + step)] + 1)] = True


@kernel
def _list_members(lookup: Ints, places: Ints, steps: Ints, indptr: Ints, indices: Ints) -> None:
    count = np.uint64(0)
    for center in range(places.size):
        for step in steps:
            indices[count] = member = lookup[np.uint64(places[center] + step)]
            count += np.uint64(member >= 0)
        indptr[center + 1] = count


@dataclass(frozen=True, eq=False)
class SurfaceNeighborhoods:
    """Finds the features around any feature of a surface. No neighbourhood leaves its structure."""

    starts: Ints
    """The first feature of each structure."""
    finders: Sequence[Callable[[Ints], Sets]]
    """For each structure, from centres counted within it to their members."""

    @classmethod
    def discs(cls, space: Surface, radius_mm: float, members: Ints) -> "SurfaceNeighborhoods":
        """Find geodesic discs around vertices, and spheres around voxels. Members are numbered in the order given."""

        def on_mesh(mesh: Any) -> Callable[[Ints, Ints], Sets]:
            geodesics = Geodesics.on(mesh.vertices_mm, mesh.faces)
            return lambda vertices, numbers: geodesics.discs(vertices, radius_mm * (1 + _TOLERANCE), numbers)[0]

        def offsets(volume: Volume) -> Ints:
            return sphere_offsets(volume.affine[:3, :3], radius_mm, volume.mask.shape)

        return cls._build(space, members, on_mesh, offsets)

    @classmethod
    def adjacent(cls, space: Surface, members: Ints) -> "SurfaceNeighborhoods":
        """Find the vertices that share an edge with a vertex, and the voxels that touch a voxel."""
        return cls._build(space, members, lambda mesh: partial(_share_an_edge, mesh.edges), lambda _: _TOUCHING)

    @classmethod
    def _build(
        cls,
        space: Surface,
        members: Ints,
        on_mesh: Callable[[Any], Callable[[Ints, Ints], Sets]],
        offsets: Callable[[Volume], Ints],
    ) -> "SurfaceNeighborhoods":
        numbers = np.full(space.n_features, -1, np.int32)
        numbers[members] = np.arange(len(members))
        starts, finders = [], []
        for structure, features, places in space.parts():
            starts.append(features.start)
            if structure.mesh is not None:
                by_vertex = np.full(structure.n_vertices, -1, np.int32)
                by_vertex[places] = numbers[features]
                finders.append(partial(_around_vertices, on_mesh(structure.mesh), places, by_vertex))
            elif structure.is_sheet or space.volume is None:
                raise InputError(
                    f"The data's {structure.name} has no mesh, so its vertices have no neighbours. Load the data "
                    "with mesh= (--mesh): the midthickness surface of each hemisphere, or its white and pial ones."
                )
            else:
                own = np.flatnonzero(numbers[features] >= 0)
                grid = Neighborhoods.among(places, offsets(space.volume), own)
                finders.append(partial(_around_voxels, grid, numbers[features][own]))
        return cls(np.array(starts), finders)

    def around(self, centers: Ints) -> Sets:
        """List the members around each centre."""
        owners = np.searchsorted(self.starts, centers, side="right") - 1
        sizes, found = np.zeros(len(centers), np.int64), {}
        for owner in np.unique(owners):
            found[owner] = self.finders[owner](centers[owners == owner] - self.starts[owner])
            sizes[owners == owner] = found[owner].sizes
        indices, sources = np.empty(sizes.sum(), np.int32), np.repeat(owners, sizes)
        for owner, sets in found.items():
            indices[sources == owner] = sets.indices
        return Sets.sized(sizes, indices)

    def reached(self, centers: Ints) -> Ints:
        """List the members around any of the centres."""
        batches = np.array_split(centers, len(centers) // 4096 + 1)
        return np.unique(np.concatenate([np.unique(self.around(batch).indices) for batch in batches])).astype(np.intp)


def _around_vertices(find: Callable[[Ints, Ints], Sets], vertices: Ints, numbers: Ints, centers: Ints) -> Sets:
    return find(vertices[centers], numbers)


def _around_voxels(grid: Neighborhoods, numbers: Ints, centers: Ints) -> Sets:
    sets = grid.around(centers)
    return Sets.sized(sets.sizes, numbers[sets.indices])


def _share_an_edge(edges: Any, vertices: Ints, numbers: Ints) -> Sets:
    rows = edges[vertices]
    found = numbers[rows.indices]
    return Sets(np.append(0, np.cumsum(found >= 0))[rows.indptr], found[found >= 0])


def compact_order(voxels: Ints) -> Ints:
    """Order voxels along a Z-shaped curve, so that consecutive ones share most of their neighbours."""
    axis = np.arange(voxels.max() + 1)
    spread = sum(((axis >> bit) & 1) << (3 * bit) for bit in range(16))
    return np.argsort(np.asarray(spread)[voxels] @ np.array([4, 2, 1]), kind="stable")


def nearby_first(space: Space, features: Ints) -> Ints:
    """Reorder features so that consecutive ones share most of their neighbours."""
    if isinstance(space, Volume):
        return features[compact_order(space.voxels[features])]
    places = space.coordinates_mm[features]
    places -= places.min(axis=0)
    return features[compact_order((places * 255 / (places.max() or 1)).astype(np.intp))]


def touching(space: Space, features: Ints) -> Sets:
    """Make the graph of some features, in the order given.

    Voxels touch at a face, an edge or a corner, and vertices along an edge of their mesh.
    """
    if isinstance(space, Surface):
        return SurfaceNeighborhoods.adjacent(space, features).around(features)
    return Neighborhoods.on(space, _TOUCHING, features).around(features)
