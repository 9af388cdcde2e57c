"""Sources build feature sets, a tile at a time. They never see labels."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from voxlight.design.neighborhoods import Neighborhoods, SurfaceNeighborhoods
from voxlight.design.sets import Sets
from voxlight.jit.compiler import kernel
from voxlight.jit.vectors import Floats, Ints


@dataclass(frozen=True, eq=False)
class Source:
    """Feature sets, such as regions or spheres, that are listed only when a tile needs them."""

    columns: Floats
    """The data, with a row for each feature."""
    n_sets: int
    typical_size: int
    list_sets: Callable[[int, int], Sets]

    @property
    def columns_per_set(self) -> int:
        """Roughly how many columns a tile needs for each of its sets."""
        return min(self.typical_size, 2 * len(self.columns) // self.n_sets + 1)

    def take(self, start: int, stop: int) -> tuple[Floats, Sets]:
        """Give the columns that some sets need, as samples × columns, and those sets as indices into them."""
        sets = self.list_sets(start, stop)
        needed, indices = (
            np.empty(min(len(sets.indices), len(self.columns)), np.intp),
            np.empty_like(sets.indices),
        )
        count = _renumber(sets.indices, np.zeros(len(self.columns), np.int32), needed, indices)
        data = np.empty((count, self.columns.shape[1]))
        _copy_rows(self.columns, needed, data)
        return data.T, Sets(sets.indptr, indices)


def regions(columns: Floats, sets: Sets) -> Source:
    """Make a source of given sets."""
    return Source(columns, len(sets), int(sets.sizes.mean()), sets.part)


def spheres(columns: Floats, neighborhoods: Neighborhoods | SurfaceNeighborhoods, centers: Ints) -> Source:
    """Make a source of the neighbourhood around each centre."""
    sample = neighborhoods.around(centers[:: len(centers) // 64 + 1])
    size = int(sample.sizes.mean())
    return Source(columns, len(centers), size, lambda start, stop: neighborhoods.around(centers[start:stop]))


@kernel
def _renumber(old: Ints, seen: Ints, needed: Ints, new: Ints) -> int:
    count = 0
    for at in range(old.size):
        column = np.uint32(old[at])
        if seen[column] == 0:
            needed[count] = column
            count += 1
            seen[column] = count
        new[at] = seen[column] - 1
    return count


@kernel
def _copy_rows(source: Floats, rows: Ints, out: Floats) -> None:
    for i in range(len(out)):
        row = source[rows[i]]
        for j in range(row.size):
            out[i, j] = row[j]
