"""One run of a BOLD series."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray


@dataclass(frozen=True, eq=False, repr=False)
class Run:
    """The volumes and events of one run.

    Attributes
    ----------
    data : array of shape (n_volumes, n_voxels)
    tr : float
        The repetition time in seconds. Volume i stands for the time start_s + i × tr, on the events' clock.
    events : DataFrame
        In time order, with the columns ``condition``, ``onset`` and ``duration``, and the user's others.
    key : mapping
        The run's number, and its subject and session where they are known.
    name : str
        The image's name, for messages.
    confounds : DataFrame or None
        The finite regressors that cleaning removes, with a row for each volume.
    outliers : array of bool, or None
        The volumes that the preprocessing marked as not in steady state or to be scrubbed.
    slice_times_s : array of shape (n_voxels,), or None
        When each voxel was acquired within its volume, if known and not already corrected for.
    removed : array of shape (n_volumes, n_regressors), or None before cleaning
        An orthonormal basis of what cleaning took out, which estimation takes out of the design too.
    """

    data: NDArray[np.floating]
    tr: float
    events: pd.DataFrame
    key: Mapping[str, object]
    name: str
    confounds: pd.DataFrame | None = None
    outliers: NDArray[np.bool_] | None = None
    slice_times_s: NDArray[np.floating] | None = None
    start_s: float = 0.0
    removed: NDArray[np.floating] | None = None

    @property
    def times_s(self) -> NDArray[np.floating]:
        """The time of each volume."""
        return self.start_s + self.tr * np.arange(len(self.data), dtype=np.float64)

    def __repr__(self) -> str:
        return f"Run({dict(self.key)}: {len(self.data)} volumes, {len(self.events)} events)"
