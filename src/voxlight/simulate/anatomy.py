"""The shape of a simulated brain, and of the region planted in it."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

# The centre and radii of each ellipsoid, on a grid that runs from -1 to 1 (right, front, up).
_LOBES = (
    ((0.27, 0.0, 0.18), (0.58, 0.93, 0.68)),  # hemisphere
    ((0.52, -0.02, -0.33), (0.36, 0.55, 0.34)),  # temporal lobe
    ((0.2, -0.5, -0.55), (0.42, 0.34, 0.32)),  # cerebellum
)
_PLANTED_CENTER = (0.45, -0.3, -0.2)
_PLANTED_SHARE = 0.016


def brain_mask(shape: Sequence[int]) -> NDArray[np.bool_]:
    """Make a mask of two mirrored hemispheres, with temporal lobes and a cerebellum."""
    places = _places(shape)
    places[..., 0] = np.abs(places[..., 0])
    return np.any([(((places - center) / radii) ** 2).sum(axis=-1) <= 1 for center, radii in _LOBES], axis=0)


def planted_region(brain: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Choose a ball of brain voxels, low at the back of the right hemisphere."""
    distances = np.linalg.norm((_places(brain.shape) - _PLANTED_CENTER) * brain.shape, axis=-1)
    size = min(max(7, round(_PLANTED_SHARE * brain.sum())), brain.sum())
    return brain & (distances <= np.sort(distances[brain])[size - 1])


def ball(brain: NDArray[np.bool_], place: Sequence[float], radius_voxels: float) -> NDArray[np.bool_]:
    """Choose the brain's voxels around a place, given as a share of the grid along each axis."""
    middle = np.round(np.array(place) * (np.array(brain.shape) - 1))
    return brain & (np.linalg.norm(np.moveaxis(np.indices(brain.shape), 0, -1) - middle, axis=-1) <= radius_voxels)


def _places(shape: Sequence[int]) -> NDArray[np.float64]:
    axes = [(2 * np.arange(size) + 1) / size - 1 for size in shape]
    return np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1)
