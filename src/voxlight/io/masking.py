"""Choosing the voxels to read: the user's mask, or one computed from the images."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from voxlight.data.errors import InputError
from voxlight.data.notes import Note
from voxlight.data.space import Volume
from voxlight.io.images import ImageSource, Scan, grid_difference, open_image, read_mask
from voxlight.io.voxels import Chunks, map_scans

# The share of the brightest tissue's intensity below which a voxel of a raw image is background.
_BACKGROUND = 0.1


class _Summary(NamedTuple):
    """The finite values of each voxel."""

    low: NDArray[np.floating]
    high: NDArray[np.floating]
    total: NDArray[np.floating]
    n: NDArray[np.integer]


def choose_space(
    scans: Sequence[Scan], mask: ImageSource | None, *, resample: bool = False
) -> tuple[Volume, list[Note]]:
    """Read the mask, or compute one where it is None, and say which was done."""
    grid = scans[0].grid
    if resample and mask is None:
        raise InputError("resample_mask (--resample-mask) was given without a mask. Give mask= (--mask) too.")
    if mask is not None:
        selected = read_mask(mask, grid, resample=resample)
        notes = _resampling_notes(mask, grid) if resample else []
        rule = "lay within a mask"
    else:
        selected, rule = _compute_mask(scans, grid)
        text = (
            f"No mask was given, so one was computed: the {selected.sum():,} of {selected.size:,} voxels "
            f"that {rule}. Give mask= (--mask) to choose the voxels."
        )
        notes = [Note("choice", "mask", text)]
    size = " × ".join(f"{length:.3g}" for length in grid.voxel_size_mm)
    method = Note("method", "mask", f"Data were taken from the {selected.sum():,} voxels ({size} mm) that {rule}.")
    return replace(grid, mask=selected), [method, *notes]


def _resampling_notes(mask: ImageSource, grid: Volume) -> list[Note]:
    scan = open_image(mask, "mask")
    if not grid_difference(scan, grid):
        return []
    size = " × ".join(f"{length:.3g}" for length in scan.grid.voxel_size_mm)
    text = f"The mask ({size} mm) was resampled to the grid of the data, by nearest neighbour."
    return [Note("method", "mask", text)]


def _compute_mask(scans: Sequence[Scan], grid: Volume) -> tuple[NDArray[np.bool_], str]:
    summary = reduce(_merge, map_scans(_summarise, scans, grid.mask))
    selected = summary.high > summary.low
    if not selected.any():
        raise InputError(
            f"No voxel varies across the volumes of {scans[0].name}, so no mask can be computed. "
            "Check that these are the right images."
        )
    low, high, total, n = (values[selected] for values in summary)
    mean = total / n
    top = np.percentile(mean, 98)
    bright = mean >= top / 2
    # Raw intensities are hardly ever negative, and vary little beside their level. Estimates and
    # z-scores are not like that, and a threshold on their mean would select the active voxels.
    is_raw = top > 0 and np.percentile(low, 5) > -0.05 * top and np.median((high - low)[bright]) < top
    rule = "varied across the images"
    if is_raw:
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
