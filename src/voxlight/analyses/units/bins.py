"""Time-resolved data: features that are units or voxels × time bins, and a source with a set for each bin.

Such features have the column ``time_s`` (spikes) or ``lag_s`` (`Series.lags`). Every bin holds the same units or
voxels in the same order; whether the bin varies fastest or slowest does not matter.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from voxlight.data.errors import InputError
from voxlight.data.notes import Note
from voxlight.data.patterns import Patterns
from voxlight.data.tables import as_numbers
from voxlight.design.sets import Sets
from voxlight.engine.sources import Source, regions
from voxlight.jit.vectors import Floats, Ints

TIME_COLUMNS = ("time_s", "lag_s")
_NAMES = ("unit", "voxel", "feature")


@dataclass(frozen=True, eq=False)
class Bins:
    """``features[b, u]`` is the feature that holds unit or voxel u at ``times_s[b]``."""

    times_s: Floats
    features: Ints
    notes: tuple[Note, ...] = ()

    @property
    def sets(self) -> Sets:
        """A set for each bin, as places in ``features.ravel()``."""
        n_bins, size = self.features.shape
        return Sets.sized(np.full(n_bins, size), np.arange(n_bins * size))


def has_bins(features: pd.DataFrame) -> bool:
    """Tell whether features are spread over several times."""
    return any(name in features and features[name].nunique() > 1 for name in TIME_COLUMNS)


def find_bins(features: pd.DataFrame) -> Bins:
    """Arrange features by time.

    >>> find_bins(pd.DataFrame({"unit": ["a", "a", "b", "b"], "time_s": [0.0, 0.1, 0.0, 0.1]})).features.tolist()
    [[0, 2], [1, 3]]
    """
    if not has_bins(features):
        raise InputError(
            "The data have no time bins. Make them with spikes.rates(window_s, bin_s=...) (--bin-s) or "
            "series.lags(lags_s) (--lags-s), or give the features a column time_s."
        )
    name = next(name for name in TIME_COLUMNS if name in features)
    values = as_numbers(features[name])
    times_s, counts = np.unique(values, return_counts=True)
    order = np.argsort(values, kind="stable")
    owners = next((pd.factorize(features[key])[0][order] for key in _NAMES if key in features), order * 0)
    even = np.isfinite(times_s).all() and not np.ptp(counts)
    if not even or np.ptp(owners.reshape(len(times_s), -1), axis=0).any():
        raise InputError(
            f"The bins of column {name!r} do not all hold the same units or voxels in the same order. "
            "Give every feature a time, and select whole units or voxels."
        )
    return Bins(times_s, order.reshape(len(times_s), -1))


def time_source(patterns: Patterns, rows: Ints) -> tuple[Bins, Source]:
    """Give the engine a set for each time bin, over some rows of the patterns. No label is used.

    A voxel that is not finite at some time is left out at all times. One that is constant in a bin, as a silent
    unit is, stays: models give it no weight there.
    """
    bins = find_bins(patterns.features)
    data = patterns.data[rows]
    finite = np.isfinite(data).all(axis=0)[bins.features].all(axis=0)
    if not finite.any():
        raise InputError("Every unit or voxel has a missing value at some time. Leave out the samples that have them.")
    text = f"Of {len(finite):,} units or voxels, {(~finite).sum():,} were left out, as they are not finite throughout."
    bins = Bins(bins.times_s, bins.features[:, finite], () if finite.all() else (Note("method", "Features", text),))
    return bins, regions(np.ascontiguousarray(data.T[bins.features.ravel()]), bins.sets)
