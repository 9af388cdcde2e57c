"""Neighbourhoods of voxels: spheres, cubes, and the graph of touching voxels."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from voxlight.data.space import Volume
from voxlight.design.sets import Sets
from voxlight.jit.compiler import kernel
from voxlight.jit.vectors import Ints

_TOLERANCE = 1e-4  # of the radius; headers store voxel sizes in single precision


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
        margin = np.abs(offsets).max(axis=0)
        shape = space.mask.shape + 2 * margin
        strides = np.array([shape[1] * shape[2], shape[2], 1])
        places = space.voxels @ strides + margin @ strides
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


def compact_order(voxels: Ints) -> Ints:
    """Order voxels along a Z-shaped curve, so that consecutive ones share most of their neighbours."""
    axis = np.arange(voxels.max() + 1)
    spread = sum(((axis >> bit) & 1) << (3 * bit) for bit in range(16))
    return np.argsort(np.asarray(spread)[voxels] @ np.array([4, 2, 1]), kind="stable")


def touching(space: Volume, features: Ints) -> Sets:
    """Make the graph of some features, in the order given, that share a face, an edge or a corner."""
    offsets = box_offsets(1, (2, 2, 2))
    return Neighborhoods.on(space, offsets[offsets.any(axis=1)], features).around(features)
