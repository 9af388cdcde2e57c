"""Keeping BLAS to one thread."""

import sys
from functools import lru_cache
from typing import Any

from threadpoolctl import ThreadpoolController


def one_blas_thread() -> Any:
    """Limit the libraries' own threads, to the end of a ``with`` block if this opens one."""
    return _controller(len(sys.modules)).limit(limits=1)


@lru_cache(maxsize=1)
def _controller(n_modules: int) -> ThreadpoolController:
    """Finding the libraries takes milliseconds, and only an import can bring another."""
    return ThreadpoolController()
