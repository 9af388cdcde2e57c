"""A model of the noise in some patterns, from which more of it can be drawn.

The covariance over samples is a sum of given kernels, whose weights are fitted by restricted maximum likelihood, so
the classes' means play no part. The covariance over features is that of the data themselves.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import null_space, solve_triangular
from scipy.optimize import nnls

from voxlight.jit.vectors import Floats

_ITERATIONS = 6
_FLOOR = 1e-4  # of white noise, as a share of the whole, which keeps the covariance invertible
_EVIDENCE_Z = 3.0
_HIDDEN = 0.02
_KNOTS = np.array([0, 1 / 64, 1 / 32, 1 / 16, 1 / 8, 1 / 4, 3 / 8, 1 / 2])  # cycles per sample


def spectral_bands(longest: int) -> Floats:
    """Give the autocovariance, at each lag below ``longest``, of noise in each band of frequencies.

    The bands are overlapping triangles that add up to white noise, so their sums describe any smooth spectrum.

    >>> spectral_bands(3).sum(axis=0).round(6).tolist() == [1, 0, 0]
    True
    """
    knots, count = _KNOTS[(_KNOTS == 0) | (_KNOTS * longest >= 1) | (_KNOTS == 0.5)], 4 * longest + 64
    frequencies = np.linspace(0, 0.5, count + 1)
    return np.fft.irfft([np.interp(frequencies, knots, own) for own in np.eye(len(knots))])[:, :longest]


@dataclass(frozen=True, eq=False)
class Noise:
    """Noise like that of some data."""

    root: Floats
    """Times its transpose, the covariance over samples, in units of each feature's variance."""
    rows: Floats
    """The residuals with that covariance taken out. They are uncorrelated, and no more than the features."""
    sd: Floats
    found: tuple[str, ...]
    """The optional kernels that the data show."""
    hidden: tuple[str, ...]
    """Those that the design absorbs, so that the data cannot show them."""

    @classmethod
    def fit(cls, data: Floats, design: Floats, kernels: Sequence[Floats], optional: Mapping[str, Floats]) -> "Noise":
        """Fit what a design leaves of samples × features. An optional kernel enters only on a score test's evidence."""
        left = null_space(design.T)
        residuals = left.T @ data
        sd = np.sqrt(np.square(residuals).mean(axis=0))
        residuals /= np.where(sd > 0, sd, np.inf)
        gram = residuals @ residuals.T / np.count_nonzero(sd)
        covariance = _fit_covariance(gram, left, kernels, np.eye(len(data)))
        shown = {name: np.sum(left * (own @ left)) > _HIDDEN * _spread(own) for name, own in optional.items()}
        scores = _score_tests(gram, left, covariance, {name: optional[name] for name in optional if shown[name]})
        if found := tuple(name for name, z in scores.items() if z > _EVIDENCE_Z):
            covariance = _fit_covariance(gram, left, [*kernels, *map(optional.__getitem__, found)], covariance)
        rows = _whitener(left, covariance) @ left @ residuals / np.sqrt(len(gram))
        rows = np.linalg.qr(rows, "r") if len(rows) > rows.shape[1] else rows
        hidden = tuple(name for name in optional if not shown[name])
        return cls(np.linalg.cholesky(covariance), rows * sd, sd, found, hidden)

    def draw(self, rng: np.random.Generator) -> Floats:
        """Rotate the rows at random into as many as there are samples, and give those the fitted covariance."""
        n = len(self.root)
        rotation, triangle = np.linalg.qr(rng.standard_normal((n, len(self.rows))))
        return self.root @ (rotation * np.sign(np.diag(triangle)) * np.sqrt(n)) @ self.rows


def _spread(kernel: Floats) -> float:
    """Give the variance that a kernel adds, beyond that of the grand mean."""
    return float(np.trace(kernel) - kernel.mean() * len(kernel))


def _whitener(left: Floats, covariance: Floats) -> Floats:
    return solve_triangular(np.linalg.cholesky(left.T @ covariance @ left), left.T, lower=True)


def _fit_covariance(gram: Floats, left: Floats, kernels: Sequence[Floats], covariance: Floats) -> Floats:
    """Fisher scoring, with no weight below 0. Each step is a least-squares fit to the whitened Gram matrix."""
    for _ in range(_ITERATIONS):
        whitener = _whitener(left, covariance)
        turned = whitener @ left
        parts = np.empty((len(kernels), gram.size))
        for part, kernel in zip(parts, kernels, strict=True):
            part[:] = (whitener @ kernel @ whitener.T).ravel()
        sizes = np.linalg.norm(parts, axis=1) + 1e-9
        root = np.linalg.cholesky(parts @ parts.T / np.outer(sizes, sizes) + 1e-8 * np.eye(len(parts)))
        target = solve_triangular(root, parts @ (turned @ gram @ turned.T).ravel() / sizes, lower=True)
        weights = nnls(root.T, target)[0] / sizes
        covariance = sum((w * own for w, own in zip(weights, kernels, strict=True)), _FLOOR * np.eye(len(left)))
    return covariance


def _score_tests(gram: Floats, left: Floats, covariance: Floats, kernels: Mapping[str, Floats]) -> dict[str, float]:
    """Give a z for the variance of each kernel beyond the covariance.

    Features are correlated, so the Gram matrix's standard error is taken from its own scatter about the fit.
    """
    whitener = _whitener(left, covariance)
    turned, n = whitener @ left, len(gram)
    misfit = turned @ gram @ turned.T - np.eye(n)
    error = np.sqrt(2 * np.square(misfit).sum() / (n * (n + 1))) + 1e-12
    parts = ((name, whitener @ own @ whitener.T) for name, own in kernels.items())
    return {name: float(np.vdot(misfit, part) / np.linalg.norm(part) / error) for name, part in parts}
