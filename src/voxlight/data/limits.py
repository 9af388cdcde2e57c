"""The memory that data may take."""

import os
from contextlib import suppress
from math import inf

from voxlight.data.errors import InputError


def memory_bytes() -> float:
    """Give the machine's memory, or the process's limit if that is lower. It is infinite where neither is known."""
    with suppress(ImportError):  # Windows
        import resource

        allowed = resource.getrlimit(resource.RLIMIT_AS)[0]
        total = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
        return total if allowed == resource.RLIM_INFINITY else min(total, allowed)
    return inf


def check_memory(n_bytes: float, what: str, fix: str) -> None:
    """Refuse arrays that cannot fit, before they are made."""
    if n_bytes > (limit := memory_bytes()):
        raise InputError(
            f"{what} would take {n_bytes / 1e9:,.1f} GB, and the limit is the memory that this process may use, "
            f"{limit / 1e9:,.1f} GB. {fix}"
        )
