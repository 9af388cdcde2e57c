"""The thread executor."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from itertools import islice
from typing import TypeVar

from threadpoolctl import threadpool_limits

from voxlight.data.errors import whole_number
from voxlight.engine.progress import WORKER, Progress

T = TypeVar("T")
MAX_WORKERS = 1024


def count_workers(workers: int | None) -> int:
    """Check the number of workers. None means the cores that this process may use."""
    if workers is None:
        from joblib import cpu_count

        return int(cpu_count())
    return whole_number("workers", workers, 1, MAX_WORKERS)


@contextmanager
def map_in_threads(
    tasks: Iterable[Callable[[], T]], n_tasks: int, workers: int, title: str, seconds: float
) -> Iterator[Iterator[T]]:
    """Give the tasks' results in order, with a few tasks for each worker in flight, and report progress.

    ``seconds`` is a guess at their time on one core.

    Even one worker is a thread, so that the caller's thread is free to take Ctrl-C. Leaving the block
    drops the tasks that have not begun, and does not wait for the others.
    """
    pool = ThreadPoolExecutor(workers, thread_name_prefix=WORKER)
    submitted, progress = map(pool.submit, tasks), Progress(title, n_tasks, seconds / min(workers, n_tasks))

    def results() -> Iterator[T]:
        flight: deque[Future[T]] = deque(islice(submitted, 3 * workers))
        while flight:
            while not wait([flight[0]], timeout=0.2).done:
                progress.show()
            flight.extend(islice(submitted, 1))
            progress.advance()
            yield flight.popleft().result()

    try:
        with progress, threadpool_limits(limits=1):
            yield results()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
