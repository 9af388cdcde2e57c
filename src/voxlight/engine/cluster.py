"""Tiles on a Dask cluster. A task carries its own columns, so the workers need no shared disk."""

import ctypes
import platform
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from itertools import chain, islice
from math import ceil
from time import monotonic
from typing import Any

import cloudpickle

import voxlight
from voxlight.data.errors import InputError
from voxlight.data.threads import one_blas_thread
from voxlight.engine.progress import Progress
from voxlight.engine.sources import Source
from voxlight.engine.threads import in_order
from voxlight.engine.tiles import Scores

_TASK_S = 1.5  # long against the cost of a task, and short against the whole
_TASKS_PER_THREAD = 2
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # from glibc's malloc.h


@contextmanager
def tiles_on_cluster(
    client: Any, measure: Any, source: Source, steps: Sequence[Any], places: list[slice], seconds: float, title: str
) -> Iterator[Iterator[Scores | bytes]]:
    """Give each tile's scores in order, or their bytes. ``seconds`` is a guess at the time of all on one core.

    A task is several short tiles, or some steps of a long one. What the tasks share is itself the result of a task,
    so that the scheduler can make it again if the worker that held it dies.
    """
    n_threads = _counter(client)
    shared = client.submit(_open, voxlight.__version__, cloudpickle.dumps((measure, steps)), pure=False)
    pool, share = client.get_executor(pure=False), seconds / len(places) / _TASK_S
    together = max(min(int(1 / share), ceil(len(places) / (4 * n_threads()))), 1)
    n_parts = min(max(round(share), 1), len(steps))
    cuts = [len(steps) * part // n_parts for part in range(n_parts + 1)]

    def tasks() -> Iterator[Any]:
        for start in range(0, len(places), together):
            taken = cloudpickle.dumps([source.take(own.start, own.stop) for own in places[start : start + together]])
            if n_parts == 1:
                yield pool.submit(_do_tiles, shared, taken)
                continue
            held = client.submit(bytes, taken, pure=False)
            yield from (pool.submit(_do_steps, shared, held, *cuts[part : part + 2]) for part in range(n_parts))

    title = f"{title.rpartition(' on ')[0] or title} on a cluster"
    progress = Progress(title, ceil(len(places) / together) * n_parts, seconds / n_threads())
    try:
        with progress:
            done = chain.from_iterable(in_order(tasks(), lambda: _TASKS_PER_THREAD * n_threads() + 1, progress))
            yield done if n_parts == 1 else (measure.finish(islice(done, len(steps))) for _ in places)
    finally:
        pool.shutdown(wait=False)


def _counter(client: Any) -> Callable[[], int]:
    """Make a function that counts the cluster's threads, which may come and go, and asks at most once a second."""

    @cache
    def count(second: int) -> int:
        return max(sum(client.nthreads().values()), 1)

    return lambda: count(int(monotonic()))


def _open(version: str, content: bytes) -> "_Shared":
    if version != voxlight.__version__:
        raise InputError(f"A worker has voxlight {voxlight.__version__}, and the client {version}. Install the same.")
    return _Shared(content)


class _Shared:
    """The measure and its steps. It moves between workers as the client's bytes, whatever the measure has cached."""

    def __init__(self, content: bytes) -> None:
        self._content, (self.measure, self.steps) = content, cloudpickle.loads(content)

    def __reduce__(self) -> tuple[Any, ...]:
        return _Shared, (self._content,)


@cache
def _tune_worker() -> None:
    """Keep BLAS to one thread, and let the allocator reuse a step's arrays.

    Dask has glibc give back all freed memory above 64 kB, and the page faults then take a fifth of the time. These
    are the thresholds that glibc would reach by itself.
    """
    one_blas_thread()
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        ctypes.CDLL(None).mallopt(_M_TRIM_THRESHOLD, 64 << 20)


def _unpickle(taken: bytes) -> list[Any]:
    _tune_worker()
    return cloudpickle.loads(taken)


def _do_tiles(shared: _Shared, taken: bytes) -> list[bytes]:
    measure, each = shared.measure, _unpickle(taken)
    return [measure.finish(measure.step(data, sets, step) for step in shared.steps).pack() for data, sets in each]


def _do_steps(shared: _Shared, taken: bytes, start: int, stop: int) -> list[Any]:
    ((data, sets),) = _unpickle(taken)
    return [shared.measure.step(data, sets, step) for step in shared.steps[start:stop]]
