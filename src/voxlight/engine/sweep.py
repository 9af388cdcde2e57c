"""The loop that every analysis runs: a measure on all feature sets, tile by tile."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import islice
from threading import Lock
from typing import Any, Protocol

from numpy.typing import NDArray

from voxlight.design.sets import Sets
from voxlight.engine.sources import Source
from voxlight.engine.threads import map_in_threads
from voxlight.jit.vectors import Floats


@dataclass(frozen=True, eq=False)
class Scores:
    """A measure's result for some sets. Column 0 is the true labeling."""

    values: Floats
    """Shape (n_sets, n_labelings), or a row for each of a set's several scores in turn. Equal accuracies are equal."""
    margins: Floats
    """From -1 to 1, in the same shape or as one column of zeros. They break ties between values."""
    details: dict[str, NDArray[Any]]
    """More about the true labeling, with a row for each set."""
    n_unconverged: int


@dataclass(frozen=True)
class Schedule:
    """How work is cut up. It depends on the problem alone, so that workers cannot change a result."""

    tile_size: int
    steps: Sequence[Any]
    """The parts of every tile's work, each short enough to show progress and to stop on Ctrl-C."""
    seconds: float
    """A guess at the whole time on one core."""


class Measure(Protocol):
    """Turns feature sets into a score for each labeling."""

    def schedule(self, source: Source) -> Schedule:
        """Cut up the work."""

    def step(self, data: Floats, sets: Sets, step: Any) -> Any:
        """Do one step of a tile."""

    def finish(self, parts: Iterator[Any]) -> Scores:
        """Combine what a tile's steps gave, in their order."""


@dataclass(frozen=True, eq=False)
class Tile:
    """The scores of consecutive sets."""

    place: slice
    scores: Scores


def sweep(measure: Measure, source: Source, *, workers: int, title: str) -> Iterator[Tile]:
    """Yield the tiles in order. Only a few are in memory at a time."""
    schedule = measure.schedule(source)
    starts = range(0, source.n_sets, schedule.tile_size)
    places = [slice(start, min(start + schedule.tile_size, source.n_sets)) for start in starts]

    def tasks() -> Iterator[Callable[[], Any]]:
        for place in places:
            take, lock = cache(partial(source.take, place.start, place.stop)), Lock()
            for step in schedule.steps:
                yield partial(_do_step, measure, take, lock, step)

    with map_in_threads(tasks(), len(places) * len(schedule.steps), workers, title, schedule.seconds) as parts:
        for place in places:
            yield Tile(place, measure.finish(islice(parts, len(schedule.steps))))


def _do_step(measure: Measure, take: Callable[[], tuple[Floats, Sets]], lock: Lock, step: Any) -> Any:
    with lock:  # the first step of a tile takes its data for all
        data, sets = take()
    return measure.step(data, sets, step)
