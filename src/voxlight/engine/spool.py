"""Maps of every labeling on disk: written tile by tile, and read back as whole maps."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

import numpy as np

from voxlight.data.errors import InputError
from voxlight.jit.vectors import Floats

_HELD = 1 << 23  # values in memory at a time


class Spool:
    """A labelings × sets matrix of float32, stored in blocks of consecutive sets."""

    def __init__(self, file: IO[bytes], n_maps: int) -> None:
        self._file, self._n_maps = file, n_maps
        self._waiting: list[Floats] = []
        self._widths: list[int] = []

    def append(self, values: Floats) -> None:
        """Add the next sets, as sets × labelings."""
        self._waiting.append(values.astype(np.float32))
        if len(self._waiting) * values.size >= _HELD:
            self._flush()

    def maps(self) -> Iterator[Floats]:
        """Yield each labeling's whole map."""
        self._flush()
        together = max(_HELD // sum(self._widths), 1)
        for start in range(0, self._n_maps, together):
            count, done, parts = min(together, self._n_maps - start), 0, []
            for width in self._widths:
                self._file.seek(4 * (done * self._n_maps + start * width))
                parts.append(np.frombuffer(self._file.read(4 * count * width), np.float32).reshape(count, width))
                done += width
            yield from np.hstack(parts)

    def _flush(self) -> None:
        if self._waiting:
            block = np.vstack(self._waiting)
            self._file.write(block.T.tobytes())
            self._widths.append(len(block))
            self._waiting.clear()


@contextmanager
def open_spool(n_maps: int, n_sets: int) -> Iterator[Spool]:
    """Make a spool in a temporary file, which is gone afterwards, even if the process is killed."""
    folder, needed = tempfile.gettempdir(), 4 * n_maps * n_sets
    if needed > (free := shutil.disk_usage(folder).free):
        raise InputError(
            f"The permuted maps need {needed / 1e9:.1f} GB in {folder}, which has {free / 1e9:.1f} GB free. "
            "Set TMPDIR to a folder with room, or lower n_permutations."
        )
    with tempfile.TemporaryFile() as file:
        yield Spool(file, n_maps)
