"""Threads for steps that take no ``workers``, and keeping BLAS to one."""

import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

from threadpoolctl import ThreadpoolController

_MAX_THREADS = 8  # more would wait for the disk or the memory


@contextmanager
def few_threads() -> Iterator[ThreadPoolExecutor]:
    """Give a pool for work on each of some files or runs. Leaving the block drops what has not begun."""
    from joblib import cpu_count

    pool = ThreadPoolExecutor(min(cpu_count(), _MAX_THREADS))
    with one_blas_thread():
        try:
            yield pool
        finally:
            pool.shutdown(cancel_futures=True)


def one_blas_thread() -> Any:
    """Limit the libraries' own threads, to the end of a ``with`` block if this opens one."""
    return _controller(len(sys.modules)).limit(limits=1)


@lru_cache(maxsize=1)
def _controller(n_modules: int) -> ThreadpoolController:
    """Finding the libraries takes milliseconds, and only an import can bring another."""
    return ThreadpoolController()
