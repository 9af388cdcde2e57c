"""The scores of a tile: in memory, as bytes, and in a folder from which a killed run resumes."""

import io
import os
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from voxlight.data.errors import InputError
from voxlight.jit.vectors import Floats
from voxlight.stats.permutation import rank_scores

_DETAIL = "detail "
_SAMPLE = 2000


@dataclass(frozen=True, eq=False)
class Scores:
    """A measure's result for some sets. Column 0 is the true labeling."""

    values: Floats
    """Shape (n_sets, n_labelings), or a row for each of a set's several scores in turn. Equal accuracies are equal."""
    margins: Floats
    """From -1 to 1, in the same shape or as one column of zeros. They break ties between values.

    Under a permuted labeling only that of the best set counts, and the others may be given as -1.
    """
    details: dict[str, NDArray[Any]]
    """More about the true labeling, with a row for each set."""
    n_unconverged: int

    def pack(self) -> bytes:
        """Give bytes from which every test gives the same result. An accuracy takes one or two."""
        arrays: dict[str, Any] = {_DETAIL + name: values for name, values in self.details.items()}
        arrays |= {"n_unconverged": self.n_unconverged, "margins": self.margins[:, :1], "values": self.values}
        if self.margins.shape[1] > 1:
            best = rank_scores(self.values, self.margins).argmax(axis=0)
            arrays |= {"best": best, "best_margins": self.margins[best, np.arange(len(best))]}
        flat = self.values.ravel()
        if 4 * len(np.unique(flat[:_SAMPLE])) < min(flat.size, _SAMPLE):
            codes, arrays["levels"] = pd.factorize(flat, use_na_sentinel=False)
            arrays["values"] = codes.astype(np.min_scalar_type(len(arrays["levels"]))).reshape(self.values.shape)
        file = io.BytesIO()
        np.savez(file, **arrays)
        return file.getvalue()

    @classmethod
    def unpack(cls, content: bytes) -> "Scores":
        """Read what `pack` gave. Every member has a checksum, so damage raises an error."""
        with np.load(io.BytesIO(content), allow_pickle=False) as file:
            arrays = dict(file)
        values, margins = (
            arrays["levels"][arrays["values"]] if "levels" in arrays else arrays["values"],
            arrays["margins"],
        )
        if "best" in arrays:
            margins = np.full(values.shape, -1.0)
            margins[arrays["best"], np.arange(values.shape[1])] = arrays["best_margins"]
            margins[:, :1] = arrays["margins"]
        details = {name.removeprefix(_DETAIL): own for name, own in arrays.items() if name.startswith(_DETAIL)}
        return cls(values, margins, details, int(arrays["n_unconverged"]))


class TileStore:
    """The tiles of one analysis of given inputs and settings, whose sweeps come in a fixed order."""

    def __init__(self, folder: Path) -> None:
        self.folder, self._sweeps = folder, count()

    def open_sweep(self, places: list[slice]) -> list["TileFile"]:
        """Give a file for each tile of the next sweep."""
        number = next(self._sweeps)
        return [TileFile(self.folder / f"{number}-{place.start}-{place.stop}.npz") for place in places]


@dataclass(frozen=True)
class TileFile:
    """Where a tile is kept."""

    path: Path

    def read(self) -> Scores | None:
        """Give the tile, unless it is missing or damaged."""
        try:
            return Scores.unpack(self.path.read_bytes())
        except (BadZipFile, EOFError, KeyError, NotImplementedError, OSError, ValueError):
            return None

    def write(self, content: bytes) -> None:
        """Keep the tile. It needs no flush to the disk, as a damaged one is only done again."""
        draft = self.path.with_suffix(".part")
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            draft.write_bytes(content)
            os.replace(draft, self.path)
        except OSError as error:
            raise InputError(
                f"Cannot write to {str(self.path.parent)!r}: {error.strerror or error}. Make room there and run "
                "again: the finished tiles are kept."
            ) from error
