"""The thread executor."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from itertools import islice
from typing import TypeVar

from voxlight.data.threads import one_blas_thread
from voxlight.engine.progress import WORKER, Progress
from voxlight.engine.workers import Rehearsed, rehearse

T = TypeVar("T")


@contextmanager
def map_in_threads(
    tasks: Iterable[Callable[[], T]], n_tasks: int, workers: int, title: str, seconds: float
) -> Iterator[Iterator[T]]:
    """Give the tasks' results in order, with a few tasks for each worker in flight, and report progress.

    ``seconds`` is a guess at their time on one core.

    Even one worker is a thread, so that the caller's thread is free to take Ctrl-C. Leaving the block
    drops the tasks that have not begun, and does not wait for the others.
    """
    if rehearse(workers, seconds=seconds):
        raise Rehearsed
    pool = ThreadPoolExecutor(workers, thread_name_prefix=WORKER)
    progress = Progress(title, n_tasks, seconds / min(workers, n_tasks))
    try:
        with progress, one_blas_thread():
            yield in_order(map(pool.submit, tasks), lambda: 3 * workers, progress)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def in_order(submitting: Iterator[Future[T]], depth: Callable[[], int], progress: Progress) -> Iterator[T]:
    """Give the results of futures that are submitted as they are drawn, with at most so many in flight."""
    flight: deque[Future[T]] = deque(islice(submitting, depth()))
    while flight:
        while not wait([flight[0]], timeout=0.2).done:
            progress.show()
            flight.extend(islice(submitting, max(depth() - len(flight), 0)))
        first = flight.popleft()
        flight.extend(islice(submitting, max(depth() - len(flight), 0)))
        progress.advance()
        yield first.result()
