"""How well each voxel follows the events. No label is used, so choosing voxels by it leaks none."""

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import orth

from voxlight.estimate.cleaning import remove, slabs
from voxlight.estimate.glm import Design

Floats = NDArray[np.floating]


@np.errstate(invalid="ignore")
def fit_sums(design: Design, data: Floats, *, each_event: bool) -> Floats:
    """Fit a run with a regressor for each event or one for all, and give sums that add over runs.

    The rows are the explained and the residual sum of squares, the residual degrees of freedom, and
    the peak of the common response as a numerator and a denominator.
    """
    nuisance = design.nuisance
    common = remove(design.events.sum(axis=1, keepdims=True), nuisance)
    model = orth(remove(design.events, nuisance) if each_event else common, 1e-8)
    basis, peak = np.column_stack([model, nuisance]), np.median(np.abs(design.events).max(axis=0))
    sums = np.empty((5, data.shape[1]))
    sums[2], sums[4] = len(data) - basis.shape[1], (common**2).sum()
    for columns in slabs(*data.shape):
        values = data[:, columns].astype(np.float64)
        values -= values[0].copy()
        parts = basis.T @ values
        sums[0, columns] = (parts[: model.shape[1]] ** 2).sum(axis=0)
        sums[1, columns] = np.einsum("tv,tv->v", values, values) - (parts**2).sum(axis=0)
        sums[3, columns] = peak * (common.T @ model) @ parts[: model.shape[1]]
    return sums


def fit_quality(sums: Floats) -> dict[str, Floats]:
    """Turn the `fit_sums` of all runs into R² and functional SNR. Constant voxels have neither."""
    explained, residual, dof, response, energy = sums
    residual = np.maximum(residual, 0)
    with np.errstate(divide="ignore", invalid="ignore"):
        return {"r2": explained / (explained + residual), "fsnr": np.abs(response / energy) / np.sqrt(residual / dof)}
