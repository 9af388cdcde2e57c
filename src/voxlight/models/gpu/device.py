"""The device that does the arithmetic, and how much it is given at a time."""

from collections.abc import Iterator
from dataclasses import dataclass
from importlib.util import find_spec

import torch

_HOST_BYTES = 1 << 28
_MOST_BYTES = 1 << 33  # holds thousands of spheres, and leaves the rest of a large card to others


@dataclass(frozen=True)
class Device:
    """A PyTorch device."""

    name: str
    room: int
    """The bytes that one batch may take."""
    fused: bool
    """Whether the Triton kernels run on it."""
    shared_bytes: int = 0
    """The shared memory that a kernel may use."""

    def batches(self, count: int, bytes_each: int) -> Iterator[slice]:
        """Cut so many items into batches of like size that fit."""
        n_batches = -(-count // max(self.room // bytes_each, 1))
        for batch in range(n_batches):
            yield slice(batch * count // n_batches, (batch + 1) * count // n_batches)


def open_device(name: str, n_threads: int) -> Device:
    """Share a device's free memory among threads."""
    if name == "cpu":
        return Device(name, _HOST_BYTES, fused=False)
    torch.linalg.cholesky_ex(torch.ones(1, 1, device=name))  # PyTorch loads this lazily, and not safely in threads
    free = torch.cuda.mem_get_info()[0] + torch.cuda.memory_reserved() - torch.cuda.memory_allocated()
    fused = find_spec("triton") is not None and torch.cuda.get_device_capability() >= (8, 0)
    # A batch of sets holds its Gram matrices and scores while a solver takes as much again.
    shared_bytes = torch.cuda.get_device_properties(name).shared_memory_per_block_optin
    return Device(name, min(free // (3 * n_threads), _MOST_BYTES), fused, shared_bytes)
