"""Gaussian smoothing within a mask: in the volume, or along a cortical mesh."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from voxlight.data.errors import InputError, positive_number
from voxlight.data.space import Volume
from voxlight.data.surface import Space, Surface
from voxlight.estimate.diffusion import Diffusion

Floats = NDArray[np.floating]
Ints = NDArray[np.integer]
Blur = Callable[[Floats], Floats]

FWHM_PER_SD = float(np.sqrt(8 * np.log(2)))
MAX_MESH_FWHM_MM = 100.0
_CHUNK_VALUES = 1 << 20


def check_smoothing(fwhm_mm: object, space: object, name: str = "smooth_fwhm_mm") -> float:
    """Return the width of a kernel, if the space can be smoothed with it."""
    if not (isinstance(space, Volume) or (isinstance(space, Surface) and space.has_meshes)):
        raise InputError(
            f"{name} needs a voxel grid or a mesh, which these data lack. Load images, and for surface data "
            "give mesh= (--mesh)."
        )
    width = positive_number(name, fwhm_mm)
    if isinstance(space, Surface) and width > MAX_MESH_FWHM_MM:
        raise InputError(f"{name} is {width:g}, and the limit on a mesh is {MAX_MESH_FWHM_MM:g}. Give millimetres.")
    return width


def smooth(data: Floats, space: Space, fwhm_mm: float, rows: Ints, out: Floats) -> None:
    """Write some rows to ``out``, which may be ``data``, as Gaussian-weighted means over the mask.

    Weights are renormalised at the mask's edge. A feature that is not finite in all the rows stays NaN
    and has no weight. Nothing passes between hemispheres, or between subcortical structures.
    """
    usable = np.ones(data.shape[1], bool)
    for row in rows:
        usable &= np.isfinite(data[row])
    for columns, blur, size in _blurs(space, fwhm_mm, usable):
        step = max(1, _CHUNK_VALUES // size)
        for start in range(0, len(rows), step):
            some = rows[start : start + step]
            values, lost = data[some, columns], np.flatnonzero(~usable[columns])
            values[:, lost] = 0
            values = blur(values)
            values[:, lost] = np.nan
            out[some, columns] = values


def _blurs(space: Space, fwhm_mm: float, usable: NDArray[np.bool_]) -> list[tuple[slice, Blur, int]]:
    """List each stretch of features that is smoothed together, its blur, and the values held for each row."""
    if isinstance(space, Volume):
        return [(slice(None), *_voxel_blur(space.voxels, space.voxel_size_mm, fwhm_mm, usable))]
    blurs: list[tuple[slice, Blur, int]] = []
    for structure, columns, places in space.parts():
        if structure.mesh is not None:
            variance = (fwhm_mm / FWHM_PER_SD) ** 2
            blurs.append(
                (columns, Diffusion.on(structure.mesh, places, usable[columns], variance), len(places) // 4 + 1)
            )
        elif space.volume is not None:
            blurs.append((columns, *_voxel_blur(places, space.volume.voxel_size_mm, fwhm_mm, usable[columns])))
    return blurs


def _voxel_blur(voxels: Ints, size_mm: Floats, fwhm_mm: float, usable: NDArray[np.bool_]) -> tuple[Blur, int]:
    voxels = voxels - voxels.min(axis=0)
    shape = tuple(voxels.max(axis=0) + 1)
    sds = fwhm_mm / FWHM_PER_SD / size_mm
    distances = (np.subtract.outer(np.arange(n), np.arange(n)) / sd for n, sd in zip(shape, sds, strict=True))
    kernels = [np.exp(-0.5 * d**2) * (np.abs(d) < 6) for d in distances]
    places, size = np.ravel_multi_index(tuple(voxels.T), shape), int(np.prod(shape))

    def blur(values: NDArray[np.generic]) -> Floats:
        grid = np.zeros((len(values), size))
        grid[:, places] = values
        grid = kernels[1] @ (grid.reshape(-1, shape[2]) @ kernels[2]).reshape(-1, *shape[1:])
        return (kernels[0] @ grid.reshape(len(values), shape[0], -1)).reshape(len(values), -1)[:, places]

    total = np.where(usable, blur(usable[None]), np.nan)
    return lambda values: blur(values) / total, size
