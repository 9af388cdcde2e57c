"""Patterns and maps with a known spatial scale."""

import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter

import voxlight as vx
from voxlight.data.space import Volume

QUICK = {"n_permutations": 0, "workers": 1}
_UP, _ACROSS = np.mgrid[:50, :50] - 24.5
ANNULUS = (np.hypot(_UP, _ACROSS) > 6) & (np.hypot(_UP, _ACROSS) < 25)


def sheet(kind="coarse", seed=0, shape=(8, 6), strength=0.25, n_runs=5, n_repeats=4, smoothing=0.6):
    """Make a slab of 3 mm voxels with polar angle along one axis, eccentricity along the other, and smooth noise.

    Their preference for class "a" is cos 2θ ("coarse"), independent from voxel to voxel ("fine"), or "none".
    """
    rng, (row, column) = np.random.default_rng([seed, 8]), np.indices(shape).reshape(2, -1)
    angle = (360 * (row + 0.5) / shape[0] + rng.normal(0, 4, row.size)) % 360
    features = {"angle_deg": angle, "eccentricity_deg": 1.5 + column + rng.normal(0, 0.1, row.size)}
    preference = {"coarse": 1.4 * np.cos(2 * np.radians(angle)), "fine": rng.normal(size=row.size), "none": 0 * angle}
    labels = np.concatenate([rng.permutation(["a", "b"] * n_repeats) for _ in range(n_runs)])
    noise = gaussian_filter(rng.normal(size=(len(labels), *shape)), (0, smoothing, smoothing), mode="wrap")
    data = 3 + strength * np.outer(np.where(labels == "a", 1, -1), preference[kind])
    data += noise.reshape(len(labels), -1) / noise.std()
    space = Volume(np.ones((*shape, 1), bool), np.diag([3.0, 3, 3, 1]))
    table = space.describe().assign(**features, r2=rng.uniform(0.3, 0.68, row.size))
    samples = pd.DataFrame({"condition": labels, "run": np.repeat(range(n_runs), 2 * n_repeats)})
    return vx.Patterns(data, samples, table, space=space)


def smooth_map(rng, sd_cells, valid=None, noise=0.0):
    """Draw a smooth random 50 × 50 map whose edges do not meet."""
    frequencies = np.fft.fftfreq(128)
    gain = np.exp(-2 * (np.pi * sd_cells) ** 2 * (frequencies[:, None] ** 2 + frequencies[:65] ** 2))
    field = np.fft.irfft2(np.fft.rfft2(rng.normal(size=(128, 128))) * gain)[:50, :50]
    field = field / np.sqrt(np.mean(gain**2)) + noise * rng.normal(size=field.shape)
    return field if valid is None else np.where(valid, field, np.nan)


def curve(result, name, column="accuracy", region=None):
    table = result.curves[(result.curves.curve == name) & (region is None or result.curves.region == region)]
    return table[column].to_numpy()
