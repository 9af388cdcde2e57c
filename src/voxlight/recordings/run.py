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
        The repetition time in seconds. Volume i was acquired at i × tr.
    events : DataFrame
        In time order, with the columns ``condition``, ``onset`` and ``duration``, and the user's others.
    key : mapping
        The run's number, and its subject and session where they are known.
    name : str
        The image's name, for messages.
    removed : array of shape (n_volumes, n_regressors), or None before cleaning
        An orthonormal basis of what cleaning took out, which estimation takes out of the design too.
    """

    data: NDArray[np.floating]
    tr: float
    events: pd.DataFrame
    key: Mapping[str, object]
    name: str
    removed: NDArray[np.floating] | None = None

    @property
    def times_s(self) -> NDArray[np.floating]:
        """The time of each volume."""
        return self.tr * np.arange(len(self.data), dtype=np.float64)

    def __repr__(self) -> str:
        return f"Run({dict(self.key)}: {len(self.data)} volumes, {len(self.events)} events)"
