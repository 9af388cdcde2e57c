"""What is left of the time series after their responses are fitted."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import orth

from voxlight.estimate.cleaning import remove, slabs
from voxlight.estimate.hrf import HRF
from voxlight.recordings.estimation import make_design
from voxlight.recordings.run import Run
from voxlight.recordings.trials import Trials


@dataclass(frozen=True, eq=False)
class Residuals:
    """Volumes × features, without the censored volumes, and their degrees of freedom."""

    data: NDArray[np.floating]
    dof: float


def fit_residuals(runs: Sequence[Run], trials: Trials, hrf: HRF) -> Residuals:
    """Remove a regressor for each condition from each of the clean runs that has events."""
    used = trials.wanted.index.unique()
    out = np.empty((sum(runs[i].kept.sum() for i in used), runs[0].data.shape[1]), runs[0].data.dtype)
    start, dof = 0, 0
    for run, events in ((runs[i], trials.of_run(i)) for i in used):
        stop = start + run.kept.sum()
        for columns, times_s in run.slices():
            design = make_design(run, *events, times_s, hrf, by_condition=True)
            basis = orth(np.column_stack([design.removed, design.events, design.others])).astype(out.dtype)
            values, rows = run.data[:, columns], slice(None) if run.kept.all() else run.kept
            for part in slabs(*values.shape):
                place = part if isinstance(columns, slice) else columns[part]
                out[start:stop, place] = remove(values[:, part], basis)[rows]
        start, dof = stop, dof + len(basis) - basis.shape[1]
    return Residuals(out, dof)
