"""Noise like a scanner's: smooth in space, autocorrelated in time, and drifting."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter

_SMOOTHNESS_VOXELS = 0.6
# The lag-one autocorrelation is exp(-tr / this): 0.37 at a TR of 2 s.
_MEMORY_S = 2.0


def bold_noise(shape: Sequence[int], n_volumes: int, tr: float, rng: np.random.Generator) -> NDArray[np.float32]:
    """Draw AR(1) noise of unit variance, and add a linear and a quadratic drift of about that size.

    Returns
    -------
    noise : array of shape (n_volumes, *shape)
    """
    fields = smooth_fields(n_volumes + 2, shape, rng)
    noise, (slope, curvature) = fields[2:], fields[:2]
    memory = float(np.exp(-tr / _MEMORY_S))
    for t in range(1, n_volumes):
        noise[t] = memory * noise[t - 1] + (1 - memory**2) ** 0.5 * noise[t]
    time = np.linspace(-1, 1, n_volumes, dtype=np.float32).reshape(-1, *[1] * len(shape))
    return noise + time * slope + time**2 * curvature


def smooth_fields(n: int, shape: Sequence[int], rng: np.random.Generator) -> NDArray[np.float32]:
    """Draw n volumes of smooth noise, of unit variance."""
    white = rng.standard_normal((n, *shape), dtype=np.float32)
    fields = gaussian_filter(white, (0, *[_SMOOTHNESS_VOXELS] * len(shape)), mode="wrap")
    return fields / fields.std()
