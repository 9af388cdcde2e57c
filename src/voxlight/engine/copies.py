"""Sets that are altered copies of some features: binned, filtered, or with a map removed."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from voxlight.design.sets import Sets
from voxlight.engine.decoding import Decoding
from voxlight.engine.sources import Source
from voxlight.engine.sweep import Schedule
from voxlight.jit.vectors import Floats

Copy = Callable[[], Floats]
"""Makes a set's data, with a row for each feature. It never sees labels."""

_TILE_VALUES = 1 << 20


@dataclass(frozen=True, eq=False)
class Copies(Source):
    """A source whose sets are made only when a tile needs them. Its ``columns`` give just the number of samples."""

    makers: Sequence[Copy]
    largest: int

    @classmethod
    def of(cls, makers: Sequence[Copy], sizes: Sequence[int], n_samples: int) -> "Copies":
        """Make a source of copies with so many features each. Copies of like size should follow each other."""

        def list_sets(start: int, stop: int) -> Sets:
            return Sets.sized(sizes[start:stop], np.arange(sum(sizes[start:stop])))

        return cls(np.empty((0, n_samples)), len(makers), max(int(np.mean(sizes)), 1), list_sets, makers, max(sizes))

    @property
    def columns_per_set(self) -> int:
        return self.typical_size

    def take(self, start: int, stop: int) -> tuple[Floats, Sets]:
        columns = np.concatenate([make() for make in self.makers[start:stop]], dtype=np.float64)
        return columns.T, self.list_sets(start, stop)


class CopyDecoding(Decoding):
    """Decoding in tiles that hold a bounded number of values, as copies share none."""

    def schedule(self, source: Source) -> Schedule:
        assert isinstance(source, Copies)
        schedule, most = super().schedule(source), _TILE_VALUES // (source.largest * source.columns.shape[1])
        return replace(schedule, tile_size=min(schedule.tile_size, max(most, 1)))
