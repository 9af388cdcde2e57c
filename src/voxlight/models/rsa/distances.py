"""Dissimilarity matrices of many feature sets, as rows of their upper triangles."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, Protocol

import numpy as np
from scipy.sparse import csr_array

from voxlight.design.groups import Groups, tabulate
from voxlight.design.sets import Sets
from voxlight.jit.vectors import Floats, Ints
from voxlight.models.base import Data
from voxlight.models.rsa.products import Noise, product_seconds, products
from voxlight.models.wrappers.pca import principal_components

NoiseSource = Literal["none", "repeats", "all_repeats", "residuals"]
MIN_DOF = 2


class Distance(Protocol):
    """Turns samples × columns into the dissimilarity of each pair of conditions, for each set."""

    def __call__(self, data: Data, sets: Sets) -> Floats: ...

    def seconds(self, n_features: int) -> float:
        """Guess the time for one set."""


def averaging(groups: Groups, count: int) -> csr_array:
    """Give the groups × samples matrix that takes means. An empty group's is 0."""
    return csr_array((1 / np.bincount(groups)[groups], (groups, np.arange(len(groups)))), (count, len(groups)))


class MeanDistance:
    """Between the conditions' mean patterns: one less their correlation, or their squared distance per feature."""

    def __init__(self, codes: Groups, by_correlation: bool) -> None:
        self._k, self._by_correlation = int(codes.max()) + 1, by_correlation
        self._means = averaging(codes, self._k)

    def __call__(self, data: Data, sets: Sets) -> Floats:
        k, means, sizes = self._k, (self._means @ data).T, sets.sizes[:, None]
        i, j = np.triu_indices(k, 1)
        if not self._by_correlation:
            gram = products(means - means[:, :1], np.array([[0, k, 0, k]]), sets)[:, 0]
            return (gram[:, i, i] + gram[:, j, j] - 2 * gram[:, i, j]) / sizes
        gram = products(np.column_stack([means, np.ones(len(means))]), np.array([[0, k, 0, k + 1]]), sets)[:, 0]
        squares, sums = np.einsum("sii->si", gram[..., :k]), gram[..., k]
        spreads = squares - sums**2 / sizes
        spreads = np.sqrt(np.where(spreads > 1e-13 * squares, spreads, np.nan))
        return 1 - (gram[:, i, j] - sums[:, i] * sums[:, j] / sizes) / (spreads[:, i] * spreads[:, j])

    def seconds(self, n_features: int) -> float:
        return product_seconds(n_features, 0, 0, self._k**2) + 3e-8 * self._k**2


@dataclass(frozen=True, eq=False)
class _Repeats:
    """Some samples, and a basis of what is not noise in them."""

    rows: Ints
    basis: Floats
    fold: Floats
    """The Householder reflection that turns the basis onto the first samples, where the noise is then 0."""

    @classmethod
    def of(cls, rows: Ints, *factors: Groups) -> "_Repeats":
        design = np.hstack([np.eye(each.max() + 1)[each[rows]] for each in factors])
        components, squares = principal_components(design.T, len(rows))
        basis = components.T / np.sqrt(squares)
        left, sizes, right = np.linalg.svd(basis[: basis.shape[1]])
        return cls(rows, basis, left / (1 + sizes) @ right @ basis[len(sizes) :].T)

    @property
    def dof(self) -> int:
        return len(self.rows) - self.basis.shape[1]

    def noise(self, columns: Floats) -> Noise:
        own = columns.take(self.rows, axis=1)
        own -= own @ self.basis @ self.basis.T
        return Noise(own, self.dof, self.fold)


class CrossValidatedDistance:
    """The product of a pair's difference in one run with its mean in the others, per feature (Walther et al. 2016).

    A pair uses the runs that hold both conditions, so whatever a run adds to all its patterns cancels. Residuals
    are rows of the data after the samples. Repeats give the noise of the other runs only: a covariance that was
    fitted to the very products that it weighs makes distances positive in pure noise.
    """

    def __init__(
        self, codes: Groups, runs: Groups, noise: NoiseSource, dtype: type, n_residuals: int = 0, dof: float = 0
    ) -> None:
        k, n_runs = int(codes.max()) + 1, int(runs.max()) + 1
        self._k, self._dtype, self._n_residuals, self._dof = k, dtype, n_residuals, dof
        self._cells = averaging(runs * k + codes, n_runs * k)
        self._present = tabulate(runs, codes, (n_runs, k)) > 0
        kinds, self._kind_of_run = np.unique(self._present, axis=0, return_inverse=True)
        i, j = np.triu_indices(k, 1)
        has_pair, counts = self._present[:, i] & self._present[:, j], count_shared_runs(codes, runs)[i, j]
        self._weights = has_pair[:, None] * (kinds[:, i] & kinds[:, j]) / (counts * (counts - 1))
        self._repeats = [_Repeats.of(np.arange(len(codes)), codes)] if noise == "all_repeats" else []
        if noise == "repeats":
            self._repeats = [_Repeats.of(np.flatnonzero(runs != run), codes, runs) for run in range(n_runs)]

    @property
    def has_enough_repeats(self) -> bool:
        """Whether every estimate of the noise has some degrees of freedom."""
        return all(each.dof >= MIN_DOF for each in self._repeats)

    def __call__(self, data: Data, sets: Sets) -> Floats:
        (n_runs, n_kinds, _), k = self._weights.shape, self._k
        cells = (self._cells @ data[: self._cells.shape[1]]).reshape(n_runs, k, -1)
        cells -= (cells.sum(axis=1) / self._present.sum(axis=1)[:, None])[:, None] * self._present[..., None]
        is_kind = np.eye(n_kinds)[self._kind_of_run.ravel()]
        totals, (i, j), out = np.tensordot(is_kind.T, cells, 1), np.triu_indices(k, 1), 0
        for runs, noise in self._stages(data):
            # For each run: its own patterns, and then the other runs' sums, apart for each set of conditions.
            own = cells[runs, None]
            others = totals - is_kind[runs, :, None, None] * own
            patterns = np.concatenate([own, others], axis=1).reshape(-1, cells.shape[2]).T
            blocks = np.array([[at, k, at + k, n_kinds * k] for at in range(0, patterns.shape[1], (1 + n_kinds) * k)])
            gram = products(patterns, blocks, sets, noise, np.float64 if noise is None else self._dtype).reshape(
                len(sets), len(runs), k, n_kinds, k
            )
            gram = gram.swapaxes(2, 3)
            each = gram[..., i, i] + gram[..., j, j] - gram[..., i, j] - gram[..., j, i]
            out = out + np.einsum("srgp,rgp->sp", each, self._weights[runs])
        return out / sets.sizes[:, None]

    def seconds(self, n_features: int) -> float:
        n_runs, n_kinds, _ = self._weights.shape
        n_stages, n_noise = (
            max(len(self._repeats), 1),
            self._repeats[0].dof if self._repeats else self._n_residuals,
        )
        size = n_runs * (1 + n_kinds) * self._k // n_stages
        return n_stages * product_seconds(n_features, n_noise, size, size * self._k) + 2e-8 * self._weights.size

    def _stages(self, data: Data) -> Iterator[tuple[Ints, Noise | None]]:
        """Yield the runs that share an estimate of the noise, with that."""
        runs = np.arange(len(self._weights))
        if not self._repeats:
            yield runs, Noise(data[self._cells.shape[1] :].T, self._dof) if self._n_residuals else None
            return
        columns = np.subtract(data.T, data[0, :, None], dtype=float, order="C")  # a constant becomes exactly 0
        for own, repeats in zip(np.split(runs, len(self._repeats)), self._repeats, strict=True):
            yield own, repeats.noise(columns)


def count_shared_runs(codes: Groups, runs: Groups) -> Ints:
    """Count the runs that hold both of each two conditions."""
    present = (tabulate(runs, codes, (runs.max() + 1, codes.max() + 1)) > 0).astype(int)
    return present.T @ present
