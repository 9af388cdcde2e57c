"""The features that an analysis can use."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from voxlight.data.errors import InputError, listing
from voxlight.data.notes import Note, warn
from voxlight.data.patterns import Patterns
from voxlight.jit.compiler import kernel
from voxlight.jit.vectors import Floats, Ints


@dataclass(frozen=True, eq=False)
class Usable:
    """The features that are finite and not constant over the decoded samples."""

    features: Ints
    columns: Floats
    """Their data, with a row for each."""
    n_excluded: int
    notes: tuple[Note, ...]

    def spread(self, values: NDArray[Any], patterns: Patterns, fill: float = np.nan) -> NDArray[Any]:
        """Widen a last axis over the usable features to one over all of the patterns' features."""
        out = np.full((*values.shape[:-1], patterns.data.shape[1]), fill, values.dtype)
        out[..., self.features] = values
        return out


def find_usable(data: Floats, rows: Ints, features: Ints) -> Usable:
    """Leave out and count those of the given features that cannot be used."""
    columns = np.empty((len(features), len(rows)), data.dtype)
    _transpose(data, rows, features, columns)
    low, high = columns.min(axis=1), columns.max(axis=1)
    finite = np.isfinite(low) & np.isfinite(high)
    usable = finite & (low < high)
    if usable.all():
        return Usable(features, columns, 0, ())
    n_bad, n_constant = int((~finite).sum()), int((finite & ~usable).sum())
    faults = (~np.isfinite(columns[~finite])).sum(axis=0)
    culprits = rows[faults > faults.min() + len(features) / 4]
    blame = f" Most missing values are in samples {listing(culprits)}: leave those out." if len(culprits) else ""
    counts = f"{n_bad:,} are not finite in every sample and {n_constant:,} are constant"
    if not usable.any():
        raise InputError(f"None of the {len(features):,} features can be used: {counts}.{blame or ' Check the mask.'}")
    text = f"Of {len(features):,} features, {n_bad + n_constant:,} were left out: {counts}."
    notes = (
        Note("method", "Features", text),
        warn("Features", text + blame) if blame else Note("choice", "Features", text),
    )
    return Usable(features[usable], columns[usable], n_bad + n_constant, notes)


@kernel
def _transpose(data: Floats, rows: Ints, features: Ints, out: Floats) -> None:
    for start in range(0, features.size, 32):
        for i in range(rows.size):
            for j in range(start, min(start + 32, features.size)):
                out[j, i] = data[rows[i], features[j]]
