"""Gaussian smoothing within a mask."""

import numpy as np
from numpy.typing import NDArray

from voxlight.data.errors import InputError, positive_number
from voxlight.data.space import Volume

_FWHM_PER_SD = np.sqrt(8 * np.log(2))
_CHUNK_VALUES = 1 << 20


def check_smoothing(fwhm_mm: object, space: object) -> float:
    """Return the width of a kernel, if the space can be smoothed with it."""
    if not isinstance(space, Volume):
        raise InputError("smooth_fwhm_mm needs a voxel grid, which these data lack. Smooth them before loading.")
    return positive_number("smooth_fwhm_mm", fwhm_mm)


def smooth(
    data: NDArray[np.floating], space: Volume, fwhm_mm: float, rows: NDArray[np.intp], out: NDArray[np.floating]
) -> None:
    """Write some rows to ``out``, which may be ``data``, as Gaussian-weighted means over the mask.

    Weights are renormalised at the mask's edge. A voxel that is not finite in all the rows stays NaN
    and has no weight.
    """
    voxels = space.voxels - space.voxels.min(axis=0)
    shape = tuple(voxels.max(axis=0) + 1)
    sds = fwhm_mm / _FWHM_PER_SD / space.voxel_size_mm
    distances = (np.subtract.outer(np.arange(n), np.arange(n)) / sd for n, sd in zip(shape, sds, strict=True))
    kernels = [np.exp(-0.5 * d**2) * (np.abs(d) < 6) for d in distances]
    usable = np.ones(data.shape[1], bool)
    for row in rows:
        usable &= np.isfinite(data[row])
    places = np.ravel_multi_index(tuple(voxels.T), shape)

    def blur(values: NDArray[np.generic]) -> NDArray[np.floating]:
        grid = np.zeros((len(values), int(np.prod(shape))))
        grid[:, places] = np.where(usable, values, 0)
        grid = kernels[1] @ (grid.reshape(-1, shape[2]) @ kernels[2]).reshape(-1, *shape[1:])
        return (kernels[0] @ grid.reshape(len(values), shape[0], -1)).reshape(len(values), -1)[:, places]

    total, step = np.where(usable, blur(usable[None]), np.nan), max(1, _CHUNK_VALUES // int(np.prod(shape)))
    for start in range(0, len(rows), step):
        out[rows[start : start + step]] = blur(data[rows[start : start + step]]) / total
