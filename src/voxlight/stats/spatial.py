"""Tests of the correlation between two maps whose neighbouring values are alike."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from voxlight.design.bins import bin_means, bin_order

Floats = NDArray[np.floating]

MIN_POINTS = 10
MAX_CELLS = 200
"""More points are averaged in this many compact cells, which keeps both coarse and fine agreement."""
_N_SCALES = 9
# The likelihood is the one expected with this share of white noise added. Otherwise a noiseless map's finest
# wrinkles decide its smoothness, and half of all unrelated pairs of very smooth maps were significant.
_BLUR = 0.15
_NOISE = np.geomspace(1e-3, 100, 16)  # the variance of white noise, over that of the smooth part
_MIN_OVERLAP = 3


@dataclass(frozen=True, eq=False)
class Surrogates:
    """Gaussian random maps over some points, of every smoothness, as the eigenvectors of their covariances.

    The covariances fall with distance as a Gaussian, an exponential or Cauchy's heavy tail, over scales from the
    points' spacing to their extent, and have white noise added.
    """

    order: NDArray[np.integer]
    vectors: Floats
    """Shape (n_covariances, n_cells, n_cells)."""
    variances: Floats
    """Shape (n_covariances, n_noises, n_cells)."""

    @classmethod
    def over(cls, geometries: Sequence[Floats]) -> "Surrogates":
        """Take the points' coordinates in each geometry in which maps may be smooth: cortex, or visual field."""
        scaled = [each / max(np.sqrt(each.var(axis=0).sum()), 1e-300) for each in geometries]
        order = bin_order(np.hstack(scaled), MAX_CELLS, np.arange(len(scaled[0])))
        covariances = []
        for points in scaled:
            cells = bin_means(points, order, MAX_CELLS)
            distances = np.linalg.norm(cells[:, None] - cells, axis=2)
            spacing = max(np.median(np.sort(distances)[:, 1]), 0.01)
            for scale in np.geomspace(spacing, 2.5, _N_SCALES):
                d = distances / scale
                covariances += [np.exp(-(d**2) / 2), np.exp(-d), (1 + d**2) ** -0.5]
        with threadpool_limits(1):  # on a busy machine, threads made these small problems 50 times slower
            values, vectors = np.linalg.eigh(covariances)
        return cls(order, vectors, np.maximum(values, 0)[:, None] + _NOISE[:, None])

    def p_value(self, values: Floats, fixed: Floats) -> float:
        """Give the share of surrogates for ``values`` whose slope on the fixed map is as steep, in either direction.

        Each smoothness gives surrogates in proportion to its restricted likelihood: how well it describes what the
        fixed map leaves unexplained. Their slopes then follow Student's t, so none has to be drawn.
        """
        from scipy.special import softmax, stdtr

        pair = bin_means(np.column_stack([fixed, values]), self.order, MAX_CELLS)
        if not (np.ptp(pair, axis=0) > 1e-12 * np.abs(pair).max(axis=0)).all():
            return np.nan
        pair, dof = (pair - pair.mean(axis=0)) / pair.std(axis=0), len(pair) - 2
        turned = self.vectors.transpose(0, 2, 1) @ np.column_stack([np.ones(len(pair)), pair])
        products = (turned[..., None] * turned[..., None, :]).reshape(*turned.shape[:2], 9)
        sums = ((1 / self.variances) @ products).reshape(len(turned), -1, 3, 3)
        sums[..., 2, 2] += _BLUR * (1 - (pair[:, 0] @ pair[:, 1] / len(pair)) ** 2) * (1 / self.variances).sum(axis=2)
        design = np.linalg.det(sums[..., :2, :2])
        left = np.maximum(np.linalg.det(sums) / design, 1e-12 * sums[..., 2, 2])
        weights = softmax(-(np.log(self.variances).sum(axis=2) + np.log(design) + dof * np.log(left)) / 2)
        spread = np.sqrt((self.variances @ turned[..., 1:2] ** 2)[..., 0] * left / dof)
        return float(min(2 * np.sum(weights * stdtr(dof, -abs(pair[:, 0] @ pair[:, 1]) / spread)), 1))


def torus_correlations(first: Floats, second: Floats) -> Floats:
    """Correlate two grids with the second rolled by every shift, over the cells where neither is NaN.

    Element [i, j] is for ``np.roll(second, (i, j), (0, 1))``. It is NaN where the overlap has no correlation.
    """
    spectra = []
    for grid in (first, second):
        valid = np.isfinite(grid)
        values = np.where(valid, (grid - grid[valid].mean()) / grid[valid].std(), 0)
        spectra.append(np.fft.rfft2(np.stack([valid, values, values**2])))

    def total(power_of_first: int, power_of_second: int) -> Floats:
        return np.fft.irfft2(spectra[0][power_of_first] * spectra[1][power_of_second].conj(), first.shape)

    n, a, b = np.maximum(total(0, 0).round(), 1), total(1, 0), total(0, 1)
    squares = total(2, 0) - a**2 / n, total(0, 2) - b**2 / n
    sound = (n >= _MIN_OVERLAP) & (np.minimum(*squares) > 1e-9)
    return (total(1, 1) - a * b / n) / np.sqrt(np.where(sound, squares[0] * squares[1], np.nan))


def torus_p(correlations: Floats) -> float:
    """Give the share of the shifts, the null shift among them, that correlate at least as well as it."""
    return float(np.mean(correlations[np.isfinite(correlations)] >= correlations[0, 0] - 1e-10))
