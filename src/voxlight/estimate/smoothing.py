"""Gaussian smoothing within a mask: in the volume, or along a cortical mesh."""

from collections.abc import Callable
from functools import lru_cache, partial
from math import ceil
from typing import Any

import numpy as np
from numpy.typing import NDArray

from voxlight.data.errors import InputError, positive_number
from voxlight.data.space import Volume
from voxlight.data.surface import Mesh, Space, Surface
from voxlight.design.geodesics import Geodesics

Floats = NDArray[np.floating]
Ints = NDArray[np.integer]
Blur = Callable[[Floats], Floats]

FWHM_PER_SD = float(np.sqrt(8 * np.log(2)))
MAX_MESH_FWHM_MM = 100.0
_CHUNK_VALUES = 1 << 20
_STEP_EDGES = 1.25  # the standard deviation of one step on a mesh, at most, in typical edges
_STEP_REACH = 3.0  # in standard deviations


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
            blurred = blur(np.where(usable[columns], data[some, columns], 0))
            out[some, columns] = np.where(usable[columns], blurred, np.nan)


def _blurs(space: Space, fwhm_mm: float, usable: NDArray[np.bool_]) -> list[tuple[slice, Blur, int]]:
    """List each stretch of features that is smoothed together, its blur, and the values held for each row."""
    if isinstance(space, Volume):
        return [(slice(None), *_voxel_blur(space.voxels, space.voxel_size_mm, fwhm_mm, usable))]
    blurs: list[tuple[slice, Blur, int]] = []
    for structure, columns, places in space.parts():
        if structure.mesh is not None:
            step = mesh_step(structure.mesh, places, usable[columns], fwhm_mm)
            blurs.append((columns, partial(_iterate, *step), len(places)))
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


def mesh_step(mesh: Mesh, vertices: Ints, usable: NDArray[np.bool_], fwhm_mm: float) -> tuple[Any, int]:
    """Give the sparse weights of one step of smoothing among some vertices, and the number of steps for a width.

    A step is a mean over a geodesic disc, weighted by area and a Gaussian of distance (Chung et al. 2005).
    Variances add over steps, so each vertex's Gaussian is calibrated until its weights have their share of the
    variance asked for. That holds where the mesh is uneven, and for widths below the length of an edge.
    """
    from scipy.sparse import csr_array

    geodesics, variance = _geodesics(mesh), (fwhm_mm / FWHM_PER_SD) ** 2
    longest = geodesics.longest[vertices]
    n_steps = ceil(variance / (_STEP_EDGES * np.median(geodesics.lengths)) ** 2)
    radius = max(_STEP_REACH * np.sqrt(variance / n_steps), float(np.quantile(longest, 0.9)))
    discs, distances = geodesics.discs(vertices, radius, np.arange(len(mesh.vertices_mm)))
    areas = np.maximum(mesh.areas_mm2, 1e-12)[discs.indices]
    weights = _calibrate(areas, distances**2 / (2 * variance / n_steps), discs.indptr)
    numbers = np.full(len(mesh.vertices_mm), -1)
    numbers[vertices[usable]] = np.flatnonzero(usable)
    columns = numbers[discs.indices]
    weights *= columns >= 0
    weights /= np.repeat(np.maximum(np.add.reduceat(weights, discs.indptr[:-1]), 1e-300), discs.sizes)
    step = csr_array((weights, np.maximum(columns, 0), discs.indptr), shape=(len(vertices),) * 2)
    step.eliminate_zeros()
    return step, n_steps


@lru_cache(maxsize=2)
def _geodesics(mesh: Mesh) -> Geodesics:
    return Geodesics.on(mesh.vertices_mm, mesh.faces)


def _calibrate(areas: Floats, squares: Floats, indptr: Ints) -> Floats:
    """Give weights area·exp(-k·square), with the k for each row at which the weighted mean square is 1."""
    sizes, rates = np.diff(indptr), np.ones(len(indptr) - 1)
    rates /= np.maximum(np.minimum.reduceat(np.where(squares > 0, squares, np.inf), indptr[:-1]).clip(max=1e9), 1)
    for _ in range(6):  # Newton's method on the logarithm of the mean
        weights = areas * np.exp(-np.repeat(rates, sizes) * squares)
        total, first, second = (np.add.reduceat(weights * squares**power, indptr[:-1]) for power in range(3))
        mean = np.maximum(first / total, 1e-300)
        change = np.log(mean) * mean / np.maximum(second / total - mean**2, 1e-300)
        rates = np.clip(rates + change, rates / 4, rates * 16)
    return areas * np.exp(-np.repeat(rates, sizes) * squares)


def _iterate(step: Any, n_steps: int, values: Floats) -> Floats:
    columns = np.ascontiguousarray(values.T, np.float64)
    for _ in range(n_steps):
        columns = step @ columns
    return columns.T
