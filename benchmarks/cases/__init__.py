"""The cases of paths.py. Each is a function of a size and a scratch folder, which gives a `Work`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

CASES = {}


@dataclass(frozen=True)
class Work:
    """One job, as voxlight does it, as its command does, and as the obvious script without voxlight does."""

    shape: str
    ours: Callable
    peer: Callable | None = None
    peer_share: float = 1.0
    """The share of the job that the peer does, such as 3 of 1,001 labelings. Its time is divided by this."""
    command: Sequence = ()
    """The words after `voxlight`. It runs in the scratch folder."""


def case(target, growth=10):
    """List a case that must be so many times as fast as its peer, and whose job grows so much with ten times the size.

    The size is 1 for what users usually bring, 0.1 for a small input, and 10 for a large one.
    """

    def register(make):
        CASES[f"{make.__module__.rpartition('.')[2]}.{make.__name__}"] = make, target, growth
        return make

    return register


analysis, step = case(2), case(1)
