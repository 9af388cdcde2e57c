"""Removing drift, confounds and spikes from one run, and putting its voxels on a common scale."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import orth

Scale: TypeAlias = Literal["percent", "mean100", "zscore"] | None
Floats = NDArray[np.floating]
Bools = NDArray[np.bool_]

PERCENT_SCALES = ("percent", "mean100")
SPIKE_SD, SPIKE_LIMIT_SD = 2.5, 4.0
_SLAB_VALUES = 1 << 17


@dataclass(frozen=True, eq=False)
class Nuisance:
    """What to take out of a run.

    ``basis`` is orthonormal over the ``kept`` volumes, spans the constant there, and is 0 elsewhere.
    Voxels are scaled against the ``reference`` volumes.
    """

    basis: Floats
    kept: Bools
    reference: Bools

    @property
    def removed(self) -> Floats:
        """An orthonormal basis of all that is taken out, with a column for each censored volume."""
        return np.column_stack([self.basis, np.arange(len(self.kept))[:, None] == np.flatnonzero(~self.kept)])


def drift_basis(n_volumes: int, order: int) -> NDArray[np.float64]:
    """Make orthonormal columns that span the polynomials up to an order, the constant included.

    Chebyshev's and Legendre's polynomials of one order span the same space, and so remove the same drift.
    """
    return np.linalg.qr(np.polynomial.legendre.legvander(np.linspace(-1, 1, n_volumes), order))[0]


def cosines(n_volumes: int, cycles_per_volume: float) -> NDArray[np.float64]:
    """Make the discrete cosines up to a frequency, without the constant."""
    orders = np.arange(1, int(2 * n_volumes * cycles_per_volume + 1e-9) + 1)
    return np.cos(np.pi / n_volumes * np.outer(np.arange(n_volumes) + 0.5, orders))


def joint_basis(regressors: Floats, kept: Bools) -> Floats:
    """Make orthonormal columns that span the constant and some regressors over the kept volumes.

    Regressors may be in any units, and may repeat each other.
    """
    own = regressors[kept]
    centred = own - own.mean(axis=0)
    lengths = np.linalg.norm(centred, axis=0)
    varies = lengths > 1e-10 * np.linalg.norm(own, axis=0)
    spanned = orth(np.column_stack([np.full(len(own), len(own) ** -0.5), centred[:, varies] / lengths[varies]]), 1e-9)
    basis = np.zeros((len(kept), spanned.shape[1]))
    basis[kept] = spanned
    return basis


def remove(values: Floats, basis: Floats) -> Floats:
    """Take from each column its fit by an orthonormal basis."""
    return values - basis @ (basis.T @ values)


@np.errstate(invalid="ignore")
def clean_run(data: Floats, nuisance: Nuisance, scale: Scale, out: Floats) -> Floats:
    """Write each voxel to ``out``, which may be ``data``, less its nuisance and scaled. Give its temporal SNR.

    A constant voxel becomes exactly constant, and censored volumes become the baseline. A voxel with a
    non-finite value becomes NaN throughout, as does one that has no percent change because its mean is
    not positive.
    """
    kept, basis = nuisance.kept, nuisance.basis[nuisance.kept]
    rows: slice | Bools = slice(None) if kept.all() else kept
    reference = None if (nuisance.reference == kept).all() else nuisance.reference[kept]
    fitting, tsnr = np.vstack([basis.T, np.full(len(basis), 1 / len(basis))]), np.empty(data.shape[1])
    for columns in slabs(*data.shape):
        values: Floats = data[rows, columns].astype(np.float64)
        # Subtracting a sample, unlike the rounded mean, leaves exact zeros in a constant voxel.
        values -= (first := values[0].copy())
        parts = fitting @ values
        values -= basis @ parts[:-1]
        mean, squares = first + parts[-1], np.einsum("tv,tv->v", values, values)
        tsnr[columns] = mean / np.sqrt(np.where(squares > 0, squares, np.nan) / (len(basis) - basis.shape[1]))
        spread = np.sqrt(squares / len(values))
        if reference is not None:
            level, spread = values[reference].mean(axis=0), values[reference].std(axis=0)
            values, mean = values - level, mean + level
        divisor = np.where(spread > 0, spread, 1) if scale == "zscore" else mean / 100 if scale else np.ones(1)
        usable = np.isfinite(mean) & (divisor > 0)
        values *= 1 / np.where(usable, divisor, np.nan)
        out[rows, columns] = np.minimum(values + 100, 200) if scale == "mean100" else values
        out[~kept, columns] = np.where(usable, 100 * (scale == "mean100"), np.nan)
    return tsnr


def despike(data: Floats, kept: Bools) -> Floats:
    """Copy a run, with values beyond 2.5 robust SDs of a smooth curve squashed to lie within 4."""
    n = len(data)
    basis = joint_basis(np.column_stack([drift_basis(n, 2), cosines(n, 1 / 30)]), kept)[kept]
    out, room = data.copy(), SPIKE_LIMIT_SD - SPIKE_SD
    rows = np.flatnonzero(kept)
    for columns in slabs(*data.shape):
        # With a row for each voxel, medians come from sorting in vectors.
        values = data[rows, columns].T.astype(np.float64, order="C")
        values[~np.isfinite(values).all(axis=1)] = 0
        values -= (first := values[:, :1].copy())
        residuals = values - values @ basis @ basis.T
        # Refitting to clipped values keeps the spikes from pulling the curve.
        for _ in range(3):
            limit = SPIKE_SD * _robust_sd(residuals)
            residuals -= np.minimum(np.maximum(residuals, -limit), limit) @ basis @ basis.T
        spread = _robust_sd(residuals)
        spikes = voxels, times = np.nonzero(np.abs(residuals) > SPIKE_SD * np.where(spread > 0, spread, np.inf))
        sizes, sds = residuals[spikes], spread[voxels, 0]
        squashed = np.sign(sizes) * sds * (SPIKE_SD + room * np.tanh((np.abs(sizes) / sds - SPIKE_SD) / room))
        out[rows[times], columns.start + voxels] = first[voxels, 0] + values[spikes] - sizes + squashed
    return out


def _robust_sd(residuals: Floats) -> Floats:
    sizes, n = np.abs(residuals), residuals.shape[1]
    sizes.sort()
    return 1.4826 * (sizes[:, (n - 1) // 2, None] + sizes[:, n // 2, None]) / 2


@np.errstate(invalid="ignore")
def has_raw_intensities(data: Floats, kept: Bools) -> bool:
    """Tell whether voxel means are signal levels, which they are not in centred or z-scored data."""
    sample = data[:, :: max(1, data.shape[1] // 2000)].astype(np.float64, order="C")[
        slice(None) if kept.all() else kept
    ]
    sample -= (first := sample[0].copy())
    mean = sample.mean(axis=0)
    variance = np.einsum("tv,tv->v", sample, sample) / len(sample) - mean**2
    mean, spread = (first + mean)[variance > 0], np.sqrt(variance[variance > 0])
    # A generous mask is mostly background, so a minority of bright voxels is enough.
    return bool((mean > 3 * spread).sum() >= max(0.1 * mean.size, 10 * (mean < -3 * spread).sum()))


def slabs(n_rows: int, n_columns: int) -> Iterator[slice]:
    """Divide an array's columns into parts that fit the processor's cache."""
    step = max(64, _SLAB_VALUES // n_rows)
    return (slice(start, start + step) for start in range(0, n_columns, step))
