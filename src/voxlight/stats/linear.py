"""One regressor of a linear model across subjects, tested by permutation and bootstrapped.

Values have a row for each subject. The nuisance includes the intercept, unless that is the regressor.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating]
Ints = NDArray[np.integer]
_LEVELS = np.array([0.025, 0.05, 0.95, 0.975])
N_BOOTSTRAPS = 2000
_COLUMNS = 64  # bootstrapped at a time, which stay in cache


def _precision(values: Floats) -> type:
    return np.float32 if values.shape[1] > 1000 else np.float64


def _basis(matrix: Floats) -> Floats:
    """Give orthonormal columns that span a matrix, or each of a stack, padded with zeros."""
    vectors, sizes, _ = np.linalg.svd(matrix, full_matrices=False)
    return vectors * (sizes > 1e-9 * sizes[..., :1])[..., None, :]


def _unit(columns: Floats, before: Floats) -> Floats:
    """Scale residuals to unit length. What is only rounding becomes 0."""
    lengths = np.linalg.norm(columns, axis=0)
    return columns / np.where(lengths > 1e-9 * np.linalg.norm(before, axis=0), lengths, np.inf)


@dataclass(frozen=True, eq=False)
class LinearTest:
    """The partial correlation of each column with a regressor, which rises with its t."""

    regressor: Floats
    """Less the nuisance, and of unit length."""
    nuisance: Floats
    """Orthonormal columns."""
    residuals: Floats
    """Of the values on the nuisance, each of unit length."""
    df: int
    first: Floats | None = None
    """1 for the subjects of the first of two groups that each have their own variance, and else 0."""

    @classmethod
    def fit(cls, values: Floats, regressor: Floats, nuisance: Floats) -> "LinearTest":
        """Take the nuisance out of the values and the regressor."""
        basis = _basis(nuisance)
        basis = basis[:, basis.any(axis=0)]
        x, y = (_unit(each - basis @ (basis.T @ each), each) for each in (regressor[:, None], values))
        return cls(x[:, 0], basis, y.astype(_precision(y)), len(y) - basis.shape[1] - 1)

    def correlations(self, orders: Ints | None = None, signs: Floats | None = None) -> Floats:
        """Give a row for each reordering or sign flip of the residuals (Freedman and Lane 1983), or the true row."""
        n, dtype = len(self.regressor), self.residuals.dtype
        design = np.column_stack([self.regressor, self.nuisance])[np.arange(n)[None] if orders is None else orders]
        design = (design if signs is None else design * signs[..., None]).astype(dtype)
        if self.first is not None:
            return self._welch(design, self.first[np.arange(n)[None] if orders is None else orders].astype(dtype))
        r = design[..., 0] @ self.residuals
        if signs is not None or np.ptp(self.nuisance, axis=0).max(initial=0) > 1e-9:  # an intercept never moves
            left = np.ones_like(r)
            for column in range(1, design.shape[2]):
                left -= np.square(design[..., column] @ self.residuals)
            r /= np.sqrt(np.maximum(left, 1e-6))
        return r

    def _welch(self, design: Floats, first: Floats) -> Floats:
        """Give the correlation that stands for Welch's t or, with covariates, Aspin and Welch's v."""
        effect, (one, other), _, _ = self._by_group(design, first)
        return effect / np.sqrt(np.maximum(self.df * (one + other), 1e-6) + np.square(effect))

    def tempered(self) -> Floats:
        """Give the true row, lowered wherever unequal variances leave Welch's t fewer degrees of freedom."""
        from scipy.special import stdtr, stdtrit

        assert self.first is not None
        design, t = np.column_stack([self.regressor, self.nuisance])[None], self.to_t(self.correlations()[0])
        _, (one, other), weight, df = self._by_group(design, self.first[None].astype(float))
        shares = np.clip(one[0] / np.maximum(one[0] + other[0], 1e-12), 0, 1), weight
        own, usual = (1 / (share**2 / df + (1 - share) ** 2 / (self.df - df)) for share in shares)
        t = np.sign(t) * np.minimum(np.abs(t), -stdtrit(usual, np.maximum(stdtr(own, -np.abs(t)), 1e-300)))
        return (t / np.sqrt(self.df + t * t)).astype(self.residuals.dtype)

    def _by_group(self, design: Floats, first: Floats) -> tuple[Floats, tuple[Floats, Floats], Any, Any]:
        """Give the effect, each group's part of its variance, and the first's weight and degrees of freedom."""
        columns, y = range(design.shape[2]), self.residuals
        fits, own = [design[..., c] @ y for c in columns], design * first[..., None]
        overlaps = np.einsum("bic,bid->bcd", own, design)[..., None]
        squares = first @ np.square(y) + np.zeros_like(fits[0])  # sign flips share one row of first
        for c in columns:
            squares += fits[c] * (sum(overlaps[:, c, d] * fits[d] for d in columns) - 2 * (own[..., c] @ y))
        rest = np.square(y).sum(axis=0) - sum(np.square(fit) for fit in fits) - squares
        weight, df = overlaps[0, 0, 0], first[0].sum() - np.square(own[0]).sum()
        return fits[0], (weight * squares / df, (1 - weight) * rest / (self.df - df)), weight, df

    def to_t(self, r: Floats) -> Floats:
        """Turn partial correlations into t values. A perfect one stays finite."""
        return r * np.sqrt(self.df / np.maximum(1 - r * r, 1e-6))


def estimator(regressor: Floats, nuisance: Floats, weights: Floats, as_correlation: bool) -> Callable[[Floats], Floats]:
    """Make a function from values to the regressor's coefficient or partial correlation.

    It gives a row for each column of values, and a column for each row of weights on the subjects.
    """
    roots = np.sqrt(weights)
    basis = _basis(roots[..., None] * nuisance)
    x = roots * regressor
    x = x - np.einsum("bij,bj->bi", basis, np.einsum("bij,bi->bj", basis, x))
    x *= roots / np.square(x).sum(axis=1, keepdims=True) ** (0.5 if as_correlation else 1)
    matrices = np.ascontiguousarray([x.T, weights.T, *(basis * roots[..., None]).T])
    single = matrices.astype(np.float32)

    def estimate(values: Floats) -> Floats:
        own = single if values.dtype == np.float32 else matrices
        products = values.T @ own[0]
        if as_correlation:
            left = np.square(values.T) @ own[1]
            for matrix in own[2:]:
                fit = values.T @ matrix
                left -= np.square(fit, out=fit)
            products /= np.sqrt(np.maximum(left, np.square(products) + np.finfo(left.dtype).tiny, out=left), out=left)
        return products

    return estimate


def bootstrap(
    values: Floats, regressor: Floats, nuisance: Floats, strata: Ints, as_correlation: bool, rng: np.random.Generator
) -> Floats:
    """Resample subjects within strata, and give the 2.5, 5, 95 and 97.5% limits of the `estimator`.

    Plain percentiles are too narrow in small groups (Hesterberg 2015). They are widened by Student's t, with the
    degrees of freedom of the smallest stratum, as that may hold all the variance.
    """
    from scipy.special import ndtr, ndtri, stdtrit

    n, design = len(values), np.column_stack([regressor, nuisance])
    weights = np.zeros((N_BOOTSTRAPS, n))
    for stratum in np.unique(strata):
        size = int(np.sum(strata == stratum))
        weights[:, strata == stratum] = rng.multinomial(size, np.full(size, 1 / size), N_BOOTSTRAPS)
    rank = np.linalg.matrix_rank(design)
    weights = weights[np.linalg.matrix_rank(np.sqrt(weights)[..., None] * design) == rank]
    fewest = int(np.unique(strata, return_counts=True)[1].min())
    widened = np.sqrt(max(n / (n - rank), fewest / (fewest - 1))) * stdtrit(min(n - rank, fewest - 1), _LEVELS)
    # Few subjects' resampled means have short tails, so they are stretched. Correlations must stay within ±1.
    levels, stretch = (ndtr(widened), 1) if as_correlation else (_LEVELS, widened / ndtri(_LEVELS))
    places, estimate = (
        np.round(levels * (len(weights) - 1)).astype(int),
        estimator(regressor, nuisance, weights, as_correlation),
    )
    if np.ptp(regressor):  # the nuisance has the intercept, so centring changes nothing, and spares float32
        values = values - values.mean(axis=0)
    sizes = np.abs(values).max(axis=0) + 1e-300
    values, limits = (values / sizes).astype(_precision(values)), []
    for start in range(0, values.shape[1], _COLUMNS):
        draws = estimate(values[:, start : start + _COLUMNS])
        draws.sort()
        middle = draws.mean(axis=1, keepdims=True)
        limits.append(middle + stretch * (draws[:, places] - middle))
    return np.vstack(limits).T * (np.ones(1) if as_correlation else sizes)
