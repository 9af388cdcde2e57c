"""The loop that every analysis runs: a measure on all feature sets, tile by tile."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from functools import cache, partial
from itertools import islice
from threading import Lock
from typing import Any, Protocol

from voxlight.design.sets import Sets
from voxlight.engine.sources import Source
from voxlight.engine.threads import map_in_threads
from voxlight.engine.tiles import Scores
from voxlight.engine.workers import Rehearsed, rehearse
from voxlight.jit.vectors import Floats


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
    """Yield the tiles in order. Only a few are in memory at a time.

    `Workers` may bring a cluster to do them on, and a store, in which each is kept and from which it is taken.
    """
    schedule, store = measure.schedule(source), getattr(workers, "store", None)
    if rehearse(workers, seconds=schedule.seconds, n_sets=source.n_sets):
        raise Rehearsed
    starts = range(0, source.n_sets, schedule.tile_size)
    places = [slice(start, min(start + schedule.tile_size, source.n_sets)) for start in starts]
    files = [None] * len(places) if store is None else store.open_sweep(places)
    is_kept = [file is not None and file.read() is not None for file in files]
    left = [place for place, kept in zip(places, is_kept, strict=True) if not kept]
    work = measure, source, schedule.steps, left, schedule.seconds * len(left) / len(places), title
    with _execute(workers, work) if left else nullcontext(iter(())) as made:
        for place, file, kept in zip(places, files, is_kept, strict=True):
            scores = file.read() if file and kept else next(made)
            if file and not kept:
                file.write(scores if isinstance(scores, bytes) else scores.pack())
            yield Tile(place, Scores.unpack(scores) if isinstance(scores, bytes) else scores)


def _execute(workers: int, work: tuple[Any, ...]) -> AbstractContextManager[Iterator[Any]]:
    if (client := getattr(workers, "client", None)) is None:
        return _tiles_in_threads(workers, *work)
    from voxlight.engine.cluster import tiles_on_cluster

    return tiles_on_cluster(client, *work)


@contextmanager
def _tiles_in_threads(
    workers: int,
    measure: Measure,
    source: Source,
    steps: Sequence[Any],
    places: list[slice],
    seconds: float,
    title: str,
) -> Iterator[Iterator[Scores]]:
    def tasks() -> Iterator[Callable[[], Any]]:
        for place in places:
            take, lock = cache(partial(source.take, place.start, place.stop)), Lock()
            for step in steps:
                yield partial(_do_step, measure, take, lock, step)

    with map_in_threads(tasks(), len(places) * len(steps), workers, title, seconds) as parts:
        yield (measure.finish(islice(parts, len(steps))) for _ in places)


def _do_step(measure: Measure, take: Callable[[], tuple[Floats, Sets]], lock: Lock, step: Any) -> Any:
    with lock:  # the first step of a tile takes its data for all
        data, sets = take()
    return measure.step(data, sets, step)
