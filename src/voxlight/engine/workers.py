"""Who does an analysis's work. It travels as ``workers``, and to code that only needs threads it is their number."""

from typing import Any, Self

from voxlight.data.errors import whole_number

MAX_WORKERS = 1024


class Workers(int):
    """A number of threads, with a Dask client to sweep on and a store of finished tiles, if there are any.

    In a ``rehearsal``, an analysis reads and checks all that it can, leaves a record of its design there, and raises
    `Rehearsed` where its work would begin.
    """

    client: Any
    store: Any
    rehearsal: dict[str, Any] | None

    def __new__(
        cls, count: int, client: Any = None, store: Any = None, rehearsal: dict[str, Any] | None = None
    ) -> Self:
        made = super().__new__(cls, count)
        made.client, made.store, made.rehearsal = client, store, rehearsal
        return made


class Rehearsed(Exception):
    """Ends a rehearsal."""


def count_workers(workers: Any) -> Workers:
    """Check the user's ``workers``: a number of threads, a Dask client, or None for the cores this process may use."""
    if isinstance(workers, Workers):
        return workers
    is_client = hasattr(workers, "get_executor") and hasattr(workers, "nthreads")
    if workers is None or is_client:
        from joblib import cpu_count

        return Workers(cpu_count(), workers)
    return Workers(whole_number("workers", workers, 1, MAX_WORKERS))


def rehearse(workers: int, **facts: Any) -> bool:
    """Record facts about the work ahead, if this is a rehearsal, and tell whether it is. The first of each stays."""
    record = getattr(workers, "rehearsal", None)
    if record is not None:
        record |= facts | record
    return record is not None
