"""Choosing the voxels or vertices to read: the user's mask, or one computed from the images."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from voxlight.data.errors import InputError
from voxlight.data.limits import check_memory
from voxlight.data.notes import Note, warn
from voxlight.data.space import Volume
from voxlight.data.surface import Space, Surface
from voxlight.design.sampling import DEPTHS, sampling_weights
from voxlight.io.images import ImageSource, Scan, grid_difference, open_image, read_mask
from voxlight.io.meshes import MeshSource, attach_meshes, load_mesh, whole_meshes
from voxlight.io.voxels import Chunks, map_scans

# The share of the brightest tissue's intensity below which a voxel of a raw image is background.
_BACKGROUND = 0.1
# A vertex is sampled if at least this share of its weight falls on voxels of the mask.
_LEAST_COVERED = 0.5
_BYTES_PER_VOXEL = 100  # of a few summaries

MaskSource: TypeAlias = ImageSource | Sequence[ImageSource] | None


class _Summary(NamedTuple):
    """The finite values of each voxel."""

    low: NDArray[np.floating]
    high: NDArray[np.floating]
    total: NDArray[np.floating]
    n: NDArray[np.integer]


def choose_space(
    scans: Sequence[Scan], mask: MaskSource, *, resample: bool = False, mesh: MeshSource = None
) -> tuple[Any, list[Note]]:
    """Read the mask, or compute one where it is None, and say which was done.

    Parameters
    ----------
    scans : list of Scan
    mask : image, or on a surface the files of one or both hemispheres, optional
    resample : bool
        Accept a volume mask on another grid.
    mesh : anything that `load_mesh` takes, optional
        The shape of surface data. Volumes are sampled onto it; their mask may then be of voxels or of vertices.

    Returns
    -------
    space : Volume or Surface
        Give it, and not its mask, to `read_each` or `read_stacked`.
    notes : list of Note
    """
    if resample and mask is None:
        raise InputError("resample_mask (--resample-mask) was given without a mask. Give mask= (--mask) too.")
    if mesh is not None and not scans[0].is_surface:
        return _sampled_space(scans, mask, resample, whole_meshes(load_mesh(mesh)))
    meshes = () if mesh is None else load_mesh(mesh)
    space, notes = _select(scans, mask, resample)
    if meshes and isinstance(space, Surface):
        space = attach_meshes(space, meshes, scans[0].name)
    return space, notes


def _select(scans: Sequence[Scan], mask: MaskSource, resample: bool) -> tuple[Any, list[Note]]:
    grid = scans[0].grid
    noun = "voxels" if isinstance(grid, Volume) else "grayordinates" if grid.form == "cifti" else "vertices"
    if mask is not None:
        selected = read_mask(mask, grid, resample=resample)
        notes = _resampling_notes(mask, grid) if resample else []
        rule = "lay within a mask"
    else:
        selected, rule = _compute_mask(scans, grid)
        text = (
            f"No mask was given, so one was computed: the {selected.sum():,} of {selected.size:,} {noun} "
            f"that {rule}. Give mask= (--mask) to choose the {noun}."
        )
        if noun == "vertices" and selected.all():
            text += " If the surface has a medial wall, it is included: a cortex label leaves it out."
        notes = [Note("choice", "mask", text)]
    space = replace(grid, mask=selected)
    text = f"Data were taken from the {selected.sum():,} {noun} ({_extent(space)}) that {rule}."
    return space, [Note("method", "mask", text), *notes]


def _extent(space: Space) -> str:
    if isinstance(space, Volume):
        return " × ".join(f"{length:.3g}" for length in space.voxel_size_mm) + " mm"
    counts = [(each.is_sheet, each.side, len(places)) for each, _, places in space.parts()]
    parts = [f"{n:,} in the {side or 'one'} hemisphere" for is_sheet, side, n in counts if is_sheet]
    n_voxels = sum(n for is_sheet, _, n in counts if not is_sheet)
    return ", ".join(parts + ([f"{n_voxels:,} subcortical voxels"] if n_voxels else []))


def _sampled_space(
    scans: Sequence[Scan], mask: MaskSource, resample: bool, whole: Surface
) -> tuple[Surface, list[Note]]:
    """Choose the vertices at which volumes are sampled, and the voxels that they draw on."""
    meshes = [each.mesh for each in whole.structures if each.mesh is not None]
    names, of_vertices = ", ".join(m.name for m in meshes), mask is not None and open_image(mask, "mask").is_surface
    if mask is not None and of_vertices:
        whole = whole.subset(read_mask(mask, whole, resample=resample))
    volume, notes = _select(scans, None if of_vertices else mask, resample)
    weights, covered = sampling_weights(whole, volume)
    kept = covered >= _LEAST_COVERED
    if not kept.any():
        raise InputError(
            f"No vertex of {names} lies within the {volume.n_features:,} voxels taken from {scans[0].name}. "
            "Give the meshes of this brain, in the same coordinates as the volumes."
        )
    space = replace(whole.subset(kept), volume=volume.subset(weights[kept].sum(axis=0) > 0))
    ribbon = all(mesh.depth_mm is not None for mesh in meshes)
    how = f", and averaged over {len(DEPTHS)} depths between the white and pial surfaces" if ribbon else ""
    text = f"They were interpolated trilinearly at {kept.sum():,} vertices ({_extent(space)}) of {names}{how}."
    advice = "The volumes were sampled onto the mesh, and are taken to be registered to it. Remove mesh= to use voxels."
    notes = [note for note in notes if note.kind == "method" or not of_vertices]
    notes += [Note("method", "mesh", text), Note("choice", "mesh", advice)]
    if kept.mean() < 0.9:
        text = (
            f"{np.count_nonzero(~kept):,} of {kept.size:,} vertices lie outside the data or its mask, and were left "
            "out. Unless the data cover only part of the brain, check that the mesh is registered to the volumes."
        )
        notes.append(warn("mesh", text))
    if shifted := next((mesh for mesh in meshes if np.linalg.norm(mesh.origin_mm) > 0.5), None):
        text = (
            f"{shifted.name} records a FreeSurfer offset of {np.round(shifted.origin_mm, 1).tolist()} mm, which was "
            "not added. HCP's and fMRIPrep's meshes have it already; otherwise use mris_convert --to-scanner."
        )
        notes.append(warn("mesh", text))
    return space, notes


def _resampling_notes(mask: ImageSource | Sequence[ImageSource], grid: Volume) -> list[Note]:
    scan = open_image(mask, "mask")
    if not grid_difference(scan, grid):
        return []
    text = f"The mask ({_extent(scan.grid)}) was resampled to the grid of the data, by nearest neighbour."
    return [Note("method", "mask", text)]


def _compute_mask(scans: Sequence[Scan], grid: Space) -> tuple[NDArray[np.bool_], str]:
    check_memory(_BYTES_PER_VOXEL * grid.mask.size, f"Computing a mask of {scans[0].name}", "Give mask= (--mask).")
    summary = reduce(_merge, map_scans(_summarise, scans, grid.mask))
    selected = summary.high > summary.low
    if not selected.any():
        raise InputError(
            f"No {'vertex' if scans[0].is_surface else 'voxel'} varies across the volumes of {scans[0].name}, "
            "so no mask can be computed. Check that these are the right images."
        )
    low, high, total, n = (values[selected] for values in summary)
    mean = total / n
    top = np.percentile(mean, 98)
    bright = mean >= top / 2
    # Raw intensities are hardly ever negative, and vary little beside their level. Estimates and
    # z-scores are not like that, and a threshold on their mean would select the active voxels.
    is_raw = top > 0 and np.percentile(low, 5) > -0.05 * top and np.median((high - low)[bright]) < top
    rule = "varied across the images"
    if is_raw and isinstance(grid, Volume):  # a surface has no background
        selected[selected] = mean > _BACKGROUND * top
        rule += f" and had a mean intensity above {_BACKGROUND:.0%} of the mean image's 98th percentile"
    return selected.reshape(grid.mask.shape), rule


def _summarise(scan: Scan, chunks: Chunks) -> _Summary:
    return reduce(_merge, map(_summarise_chunk, chunks))


def _summarise_chunk(values: NDArray[np.floating]) -> _Summary:
    finite = np.isfinite(values)
    return _Summary(
        values.min(axis=0, where=finite, initial=np.inf),
        values.max(axis=0, where=finite, initial=-np.inf),
        values.sum(axis=0, where=finite, dtype=np.float64),
        finite.sum(axis=0),
    )


def _merge(a: _Summary, b: _Summary) -> _Summary:
    return _Summary(np.minimum(a.low, b.low), np.maximum(a.high, b.high), a.total + b.total, a.n + b.n)
