"""One linear model for all runs, with standard errors that allow for autocorrelated noise.

Estimates are ordinary least squares. Their variance is w'Σw for the weights w that make them, where Σ is an
autoregressive model of each voxel's noise. Residuals are less correlated than the noise, which is corrected as in
Worsley et al. (2002), and the degrees of freedom pay for estimating the correlations as in Worsley (2005).
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.fft import irfft, next_fast_len, rfft

from voxlight.estimate.cleaning import remove, slabs

Floats = NDArray[np.floating]

_MEMORY_PER_ORDER = 10
_BLOCK = 2048  # features whose noise is modelled together


def noise_order(tr: float) -> int:
    """Choose how many lags the noise model has: about 8 s of them."""
    return int(np.clip(round(8 / tr), 4, 12))


@dataclass(frozen=True, eq=False)
class Pooled:
    """A model of runs laid end to end. ``weights @ data`` gives the contrasts, if they are ``estimable``."""

    removed: Sequence[Floats]
    basis: Floats
    weights: Floats
    estimable: NDArray[np.bool_]

    @classmethod
    def of(cls, designs: Sequence[Floats], removed: Sequence[Floats], contrasts: Floats) -> "Pooled":
        """Fit regressors that all runs share, beside an orthonormal basis of each run's own nuisance."""
        shared = np.vstack([remove(design, basis) for design, basis in zip(designs, removed, strict=True)])
        left, sizes, right = np.linalg.svd(shared, full_matrices=False)
        rank = int((sizes > 1e-7 * max(np.linalg.norm(design) for design in designs)).sum())
        turned = contrasts @ right[:rank].T
        estimable = np.abs(turned @ right[:rank] - contrasts).max(axis=1) < 1e-6 * np.abs(contrasts).max(axis=1)
        return cls(removed, left[:, :rank], turned / sizes[:rank] @ left[:, :rank].T, estimable)

    @property
    def residual_dof(self) -> int:
        """The number of volumes less the number of regressors."""
        return sum(len(basis) - basis.shape[1] for basis in self.removed) - self.basis.shape[1]

    def split(self, values: Floats) -> list[Floats]:
        """Divide an array with a row for each volume into runs."""
        return np.split(values, np.cumsum([len(basis) for basis in self.removed])[:-1])

    def dof(self, order: int) -> Floats:
        """Give each contrast's effective degrees of freedom.

        The price of the correlations is twice Worsley's, with which one run of 8 blocks passed 5.5% of null voxels.
        """
        products = _lag_products(self.split(self.weights.T), order)
        return self.residual_dof / (1 + 4 * ((products[1:] / products[0]) ** 2).sum(axis=0))

    def expectations(self, order: int) -> Floats:
        """Make the matrix that turns the noise's autocovariances into the residuals' expected lag products.

        With R = I − QQ' and D the matrices of each lag, E[r'Dⱼr] = Σₖ tr(R Dⱼ R Dₖ) γₖ.
        """
        memory, n_shared = _MEMORY_PER_ORDER * order, self.basis.shape[1]
        traces = np.zeros((order + 1, memory + 1))
        shared = self.split(self.basis)
        for lag in range(order + 1):
            common = sum(own.T @ _neighbours(own, lag) for own in shared)
            # In a run's rows, the other runs' nuisance is 0.
            for run in map(np.column_stack, zip(shared, self.removed, strict=True)):
                moved = _neighbours(run, lag)
                inner = run.T @ moved
                inner[:n_shared, :n_shared] = common
                traces[lag] += _diagonal_sums(run @ inner / 2 - moved, run, memory)
                traces[lag, lag] += max(len(run) - lag, 0)
        return traces * _both_sides(memory) / _both_sides(order)[:, None]

    def fit(self, data: Sequence[Floats], columns: NDArray[np.intp], expectations: Floats) -> tuple[Floats, Floats]:
        """Give the contrasts and their standard errors in some columns of the runs."""
        order, memory = np.subtract(expectations.shape, 1)
        overlaps = _lag_products(self.split(self.weights.T), memory).T * _both_sides(memory)
        effects, errors = np.empty((2, len(self.weights), len(columns)))
        to_effects = self.weights @ self.basis
        for start in range(0, len(columns), _BLOCK):
            part = slice(start, start + _BLOCK)
            coefficients, products = self._regress([run.take(columns[part], axis=1) for run in data], order)
            variances = overlaps @ _autocovariances(products, expectations)
            effects[:, part] = to_effects @ coefficients
            errors[:, part] = np.sqrt(np.where(variances > 0, variances, np.nan))
        return effects, errors

    def _regress(self, runs: Sequence[Floats], order: int) -> tuple[Floats, Floats]:
        """Give the coefficients of the shared basis, and the lag products of the residuals."""
        shared, products = self.split(self.basis), np.zeros((order + 1, runs[0].shape[1]))
        coefficients = np.zeros((self.basis.shape[1], runs[0].shape[1]))
        for run, own in zip(runs, shared, strict=True):
            coefficients += own.T @ _from_first(run)
        for run, own, basis in zip(runs, shared, self.removed, strict=True):
            both = np.column_stack([own, basis])
            for part in slabs(*run.shape):
                values = _from_first(run[:, part])
                values -= both @ np.vstack([coefficients[:, part], basis.T @ values])
                products[:, part] += _lag_products([values], order)
        return coefficients, products


def _from_first(run: Floats) -> Floats:
    """Measure each column from its first value, which makes a constant exactly 0."""
    values = run.astype(np.float64)
    values -= values[0].copy()
    return values


def _diagonal_sums(left: Floats, right: Floats, count: int) -> Floats:
    """Sum the kth diagonals above and below that of left · right', for each k up to a count, without making it."""
    n = next_fast_len(len(left) + 2 * count, real=True)
    spectrum = np.einsum("fc,fc->f", rfft(left, n, axis=0).conj(), rfft(right, n, axis=0))
    return irfft(2 * spectrum.real, n)[: count + 1]


def _both_sides(order: int) -> Floats:
    return np.append(1.0, np.full(order, 2.0))


def _neighbours(values: Floats, lag: int) -> Floats:
    """Sum the rows that lie a lag before and after each row."""
    if not lag:
        return values
    out = np.zeros_like(values)
    out[lag:] += values[:-lag]
    out[:-lag] += values[lag:]
    return out


def _lag_products(runs: Sequence[Floats], order: int) -> Floats:
    """Sum x[t]·x[t + lag] within runs, for each lag up to an order and each column."""
    products = np.zeros((order + 1, runs[0].shape[1]))
    for run in runs:
        for lag in range(min(order + 1, len(run))):
            products[lag] += np.einsum("tv,tv->v", run[lag:], run[: len(run) - lag])
    return products


def _autocovariances(products: Floats, expectations: Floats) -> Floats:
    """Find the autoregression whose residuals would have these lag products."""
    n, memory = len(products), expectations.shape[1] - 1
    inverse, covariances = np.linalg.inv(expectations[:, :n]), np.zeros((memory + 1, products.shape[1]))
    # The long lags follow from the short ones, and a few rounds settle both.
    for _ in range(3):
        covariances = _extend(inverse @ (products - expectations[:, n:] @ covariances[n:]), memory)
    return covariances


def _extend(covariances: Floats, memory: int) -> Floats:
    """Continue autocovariances as those of the autoregression that they fit (Levinson and Durbin)."""
    order = len(covariances) - 1
    out = np.zeros((memory + 1, covariances.shape[1]))
    out[0] = error = np.where(covariances[0] > 0, covariances[0], np.nan)
    coefficients = np.zeros((0, covariances.shape[1]))
    for lag in range(1, memory + 1):
        out[lag] = np.einsum("kv,kv->v", coefficients, out[lag - len(coefficients) : lag][::-1])
        if lag <= order:
            # Bounding the partial correlation keeps the model stationary.
            partial = np.clip((covariances[lag] - out[lag]) / error, -0.99, 0.99)
            out[lag] += partial * error
            coefficients = np.vstack([coefficients - partial * coefficients[::-1], partial])
            error = error * (1 - partial**2)
    return out
