"""Removing drift from one run, and putting its voxels on a common scale."""

from collections.abc import Iterator
from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

Scale: TypeAlias = Literal["percent", "zscore"] | None

_SLAB_VALUES = 1 << 17


def drift_basis(n_volumes: int, order: int) -> NDArray[np.float64]:
    """Make orthonormal columns that span the polynomials up to an order, the constant included."""
    return np.linalg.qr(np.polynomial.legendre.legvander(np.linspace(-1, 1, n_volumes), order))[0]


def remove(values: NDArray[np.floating], basis: NDArray[np.floating]) -> NDArray[np.floating]:
    """Take from each column its fit by an orthonormal basis."""
    return values - basis @ (basis.T @ values)


def clean_run(data: NDArray[np.floating], basis: NDArray[np.floating], scale: Scale) -> NDArray[np.floating]:
    """Remove an orthonormal basis that spans the constant from each voxel, and scale what is left.

    A constant voxel becomes exactly 0. One with a non-finite value becomes NaN throughout, as does one
    that has no percent change because its mean is not positive.

    Parameters
    ----------
    data : array of shape (n_volumes, n_voxels)
    basis : array of shape (n_volumes, n_regressors)
    scale : {"percent", "zscore", None}
    """
    out = np.empty_like(data)
    for columns, values in _slabs(data):
        usable = np.isfinite(values).all(axis=0)
        values[:, ~usable] = 0
        mean = values.mean(axis=0)
        # Subtracting a sample, unlike the rounded mean, leaves exact zeros in a constant voxel.
        values = remove(values - values[0], basis)
        if scale == "percent":
            usable &= mean > 0
            values *= 100 / np.where(usable, mean, 1)
        elif scale == "zscore":
            spread = values.std(axis=0)
            values /= np.where(spread > 0, spread, 1)
        values[:, ~usable] = np.nan
        out[:, columns] = values
    return out


def has_raw_intensities(data: NDArray[np.floating]) -> bool:
    """Tell whether voxel means are signal levels, which they are not in centred or z-scored data."""
    sample = data[:, :: max(1, data.shape[1] // 2000)].astype(np.float64)
    sample = sample[:, np.isfinite(sample).all(axis=0) & (sample != sample[0]).any(axis=0)]
    mean, spread = sample.mean(axis=0), sample.std(axis=0)
    # A generous mask is mostly background, so a minority of bright voxels is enough.
    return bool((mean > 3 * spread).sum() >= max(0.1 * mean.size, 10 * (mean < -3 * spread).sum()))


def _slabs(data: NDArray[np.floating]) -> Iterator[tuple[slice, NDArray[np.floating]]]:
    """Yield float64 copies of a few columns at a time."""
    step = max(1, _SLAB_VALUES // len(data))
    for start in range(0, data.shape[1], step):
        yield slice(start, start + step), data[:, start : start + step].astype(np.float64)
