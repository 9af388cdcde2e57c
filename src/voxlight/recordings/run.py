"""One run of a BOLD series."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from voxlight.data.errors import InputError

MIN_VOLUMES = 5
MAX_REGRESSORS, MAX_DESIGN_VALUES = 5000, 50_000_000
_MAX_SLICE_TIMES = 256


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
    censored : array of bool, or None before cleaning
        The volumes that cleaning left out. They hold the baseline, and no estimate uses them.
    n_dropped : int
        How many of the image's first volumes cleaning dropped.
    tsnr : array of shape (n_voxels,), or None before cleaning
        Each voxel's mean intensity over the standard deviation of what cleaning left.
    raw_mark : array of shape (n_voxels,), or None before cleaning
        The run's `mark`, kept from before cleaning.
    motion_mm : array of shape (n_volumes in the image,), or None
        The framewise displacement, if the confounds tell it.
    raw_mean : array of shape (n_voxels,), or None before cleaning
        Each voxel's mean intensity before cleaning.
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
    censored: NDArray[np.bool_] | None = None
    n_dropped: int = 0
    tsnr: NDArray[np.floating] | None = None
    raw_mark: NDArray[np.floating] | None = None
    motion_mm: NDArray[np.floating] | None = None
    raw_mean: NDArray[np.floating] | None = None

    @property
    def times_s(self) -> NDArray[np.floating]:
        """The time of each volume."""
        return self.start_s + self.tr * np.arange(len(self.data), dtype=np.float64)

    @property
    def middle_times_s(self) -> NDArray[np.floating]:
        """The mean time at which each volume's voxels were acquired."""
        return self.times_s + (0 if self.slice_times_s is None else self.slice_times_s.mean(dtype=np.float64))

    @property
    def kept(self) -> NDArray[np.bool_]:
        """The volumes that were not censored."""
        return np.ones(len(self.data), bool) if self.censored is None else ~self.censored

    @property
    def mark(self) -> NDArray[np.floating]:
        """A number for each voxel that identifies the recording, whatever its name, mask and cleaning."""
        if self.raw_mark is not None:
            return self.raw_mark
        last = self.data[-4:]
        return np.einsum("t,tv->v", np.sqrt([2, 3, 5, 7])[: len(last)], np.where(np.isfinite(last), last, 0))

    def slices(self) -> Iterator[tuple[slice | NDArray[np.intp], NDArray[np.floating]]]:
        """Yield each set of voxels that were acquired together, and the times of their acquisition."""
        offsets = self.slice_times_s
        if offsets is None:
            yield slice(None), self.times_s
            return
        if len(np.unique(offsets)) > _MAX_SLICE_TIMES:
            offsets = offsets.round(2)
        for offset in np.unique(offsets):
            yield np.flatnonzero(offsets == offset), self.times_s + offset

    def __repr__(self) -> str:
        return f"Run({dict(self.key)}: {len(self.data)} volumes, {len(self.events)} events)"


def check_design_size(run: Run, n_regressors: int, fix: str) -> None:
    """Refuse a model of one run that is past the limits."""
    if n_regressors > MAX_REGRESSORS or n_regressors * len(run.data) > MAX_DESIGN_VALUES:
        raise InputError(
            f"{run.name} would have {n_regressors:,} regressors of {len(run.data):,} volumes. The limits are "
            f"{MAX_REGRESSORS:,} regressors, and {MAX_DESIGN_VALUES:,} regressors × volumes. {fix}"
        )
