"""How well model matrices fit dissimilarity matrices. Both are rows of upper triangles."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.linalg import orth

from voxlight.jit.compiler import kernel
from voxlight.jit.vectors import Floats, Ints

COMPARISONS = {
    "spearman": "Spearman's ρ",
    "pearson": "Pearson's r",
    "kendall": "Kendall's τa",
    "whitened_cosine": "whitened cosine",
    "regression": "partial correlation",
}
_NOISE_FLOOR = 0.001
_LEAST_SHARE = 0.2  # with half of this, 5.3% of false models passed beside a weak true one, in biased distances


def count_conditions(n_pairs: int) -> int:
    """Count the conditions that have so many pairs."""
    return int(np.sqrt(2 * n_pairs)) + 1


def as_squares(rdms: Floats) -> Floats:
    """Unfold the last axis into symmetric matrices.

    >>> as_squares(np.array([1.0, 2, 3])).tolist()
    [[0.0, 1.0, 2.0], [1.0, 0.0, 3.0], [2.0, 3.0, 0.0]]
    """
    k = count_conditions(rdms.shape[-1])
    squares, (i, j) = np.zeros((*rdms.shape[:-1], k, k)), np.triu_indices(k, 1)
    squares[..., i, j] = squares[..., j, i] = rdms
    return squares


def reorder(rdms: Floats, order: Ints) -> Floats:
    """Put the conditions in another order, or take some of them."""
    i, j = np.triu_indices(len(order), 1)
    return as_squares(rdms)[..., order[i], order[j]]


def ranks(values: Floats) -> Floats:
    """Rank each row from 0, with the mean rank for ties. A row with a NaN is all NaN.

    >>> ranks(np.array([[5.0, 1, 5, 9]])).tolist()
    [[1.5, 0.0, 1.5, 3.0]]
    """
    out = np.empty(values.shape)
    _rank(values, values.argsort(axis=1), out)
    return np.where(np.isnan(values).any(axis=1, keepdims=True), np.nan, out)


def embed(kind: str, rdms: Floats) -> Floats:
    """Give unit vectors whose products are the comparison. A matrix with nothing to compare becomes NaN.

    Whitening by the covariance of distances in independent noise (Diedrichsen et al. 2021) is double centring.
    """
    if kind != "whitened_cosine":
        values = rdms if kind == "pearson" else ranks(rdms)
        return _unit(values - values.mean(axis=1, keepdims=True), values)
    k = count_conditions(rdms.shape[1])
    i, j = np.triu_indices(k, 1)
    means = as_squares(rdms).mean(axis=2)
    means -= means.mean(axis=1, keepdims=True) / 2
    return _unit(np.hstack([np.sqrt(2) * (rdms - means[:, i] - means[:, j]), -2 * means]), rdms)


def _unit(rows: Floats, before: Floats) -> Floats:
    squares = np.einsum("ij,ij->i", rows, rows)
    return rows / np.sqrt(np.where(squares > 1e-20 * np.einsum("ij,ij->i", before, before), squares, np.nan))[:, None]


class Comparison:
    """Some models, each under some orders of its conditions, of which the first is the true one.

    In a regression the score is each model's partial correlation, and what is reordered is the part of it that the
    others leave (Dekker et al. 2007). Its null is widened for the noise that the others bring, as far as they fit.
    """

    def __init__(self, kind: str, models: Floats, orders: Ints) -> None:
        self._kind, self._models = kind, models
        self._others = [other_models(models, m) for m in range(len(models))] if kind == "regression" else []
        own = np.array([_without(*pair) for pair in zip(models, self._others, strict=True)]) if self._others else models
        own = ranks(own) if kind in ("spearman", "kendall") else own
        own = embed("pearson", own) if kind in ("spearman", "pearson") else own  # which no order changes
        each = (_in_orders(square, orders) for square in as_squares(own))
        if kind == "kendall":
            self._moved: list[Any] = [np.rint(2 * moved).astype(np.int32) for moved in each]
        elif kind == "regression":
            pairs = zip(each, self._others, strict=True)
            self._moved = [np.nan_to_num(_unit(_without(moved, others), moved)) for moved, others in pairs]
            self._widenings = [_Widening.of(moved, models, m) for m, moved in enumerate(self._moved)]
        else:
            self._moved = [embed(kind, moved) if kind == "whitened_cosine" else moved for moved in each]

    @property
    def shape(self) -> tuple[int, int, int]:
        """The numbers of models, orders and pairs."""
        return len(self._models), len(self._moved[0]), self._models.shape[1]

    def seconds(self) -> float:
        """Guess the time for one matrix."""
        n_models, n_orders, n_pairs = self.shape
        return n_pairs * (6e-8 + n_models * n_orders * (1e-8 if self._kind == "kendall" else 1e-10))

    def scores(self, rdms: Floats) -> Floats:
        """Give (n_rdms, n_models, n_orders). A constant matrix, or one with a NaN, has NaN."""
        out = np.empty((len(rdms), *self.shape[:2]))
        data = rdms if self._others else embed(self._kind, rdms)
        for m, moved in enumerate(self._moved):
            if self._kind == "kendall":
                _kendall(data, data.argsort(axis=1), moved, np.empty(2 * moved.shape[1], np.int32), out[:, m])
            elif self._others:
                out[:, m] = _unit(_without(rdms, self._others[m]), rdms) @ moved.T * self._widenings[m](rdms)
            else:
                out[:, m] = data @ moved.T
        return out

    def chance(self, rdms: Floats) -> Floats:
        """Give the mean score over all orders, as (n_rdms, n_models). It is 0 for a correlation."""
        if self._kind != "whitened_cosine":
            return np.zeros((len(rdms), len(self._models)))
        flat = embed(self._kind, np.ones_like(rdms[:1]))[0]
        return np.outer(embed(self._kind, rdms) @ flat, embed(self._kind, self._models) @ flat)

    def coefficients(self, rdms: Floats) -> Floats:
        """Give the standardised coefficients of the regression on all models, as (n_rdms, n_models)."""
        return embed("pearson", rdms) @ np.linalg.pinv(embed("pearson", self._models))


def _in_orders(square: Floats, orders: Ints) -> Floats:
    """Give a matrix's upper triangle under each order."""
    out = np.empty((len(orders), len(square) * (len(square) - 1) // 2))
    _gather(square, orders, out)
    return out


@kernel
def _gather(square: Floats, orders: Ints, out: Floats) -> None:
    for number in range(len(orders)):
        order, at = orders[number], 0
        for i in range(order.size):
            for other in order[i + 1 :]:
                out[number, at] = square[order[i], other]
                at += 1


def other_models(models: Floats, m: int) -> Floats:
    """Give an orthonormal basis of the constant and all models but one."""
    return orth(np.vstack([np.ones(models.shape[1]), np.delete(embed("pearson", models), m, axis=0)]).T)


@dataclass(frozen=True, eq=False)
class _Widening:
    """How much noisier one model's contrast of distances is than each of its reorderings, as a ratio of their SDs.

    Patterns with the second moment G give a contrast with the Laplacian L a variance in proportion to tr(L G L), plus
    a part that noise alone gives. So a model that resembles a true one is noisier than its reorderings. A matrix
    shows how large a share of G the other models are, to which a standard error is added, and the worst of them is
    taken to be all of that share.
    """

    variances: Floats
    """Shape (1 + n_others, n_orders): where G has no structure, and where it is each other model."""
    basis: Floats
    """Of the constant and all models."""
    weights: Floats
    """Shape (n_pairs, n_others). They give each other model's part of a matrix's mean distance."""

    @classmethod
    def of(cls, contrasts: Floats, models: Floats, m: int) -> "_Widening":
        k, others = count_conditions(contrasts.shape[1]), np.arange(len(models)) != m
        centring, models = np.eye(k) - 1 / k, embed("pearson", models)
        moments = [centring]
        for moment in centring @ as_squares(models[others]) @ centring / -2:
            sizes = np.linalg.eigvalsh(moment)  # their mean is 0, so the constant's is not the least
            moments.append(moment + (_NOISE_FLOOR * np.ptp(sizes) - sizes[0]) * centring)
        means = 2 * np.trace(moments, axis1=1, axis2=2) / (k - 1)
        flat, variances = np.reshape(moments, (len(means), -1)) / means[:, None], np.empty((len(means), len(contrasts)))
        for order, square in enumerate(map(as_squares, contrasts)):
            laplacian = np.diag(square.sum(axis=0)) - square
            variances[:, order] = flat @ (laplacian @ laplacian).ravel()
        basis = orth(np.vstack([np.ones(models.shape[1]), models]).T)
        return cls(variances, basis, np.linalg.pinv(models)[:, others] * means[1:])

    def __call__(self, rdms: Floats) -> Floats:
        """Give (n_rdms, n_orders) ratios, none below 1."""
        dof = max(len(self.basis) - self.basis.shape[1], 1)
        scatter = np.sqrt(np.square(_without(rdms, self.basis)).sum(axis=1, keepdims=True) / dof)
        parts = np.maximum(rdms @ self.weights + scatter * np.linalg.norm(self.weights, axis=0), 0)
        theirs = parts.sum(axis=1, keepdims=True)
        # The rest of the mean counts half, as it must where it is the bias of distances without cross-validation.
        share = 2 * theirs / (theirs + np.maximum(rdms.mean(axis=1, keepdims=True), theirs) + 1e-300)
        share = _LEAST_SHARE + (1 - _LEAST_SHARE) * share
        ratios = np.ones((len(rdms), self.variances.shape[1]))
        for own in self.variances[1:]:
            mixed = share * own + (1 - share) * self.variances[0]
            np.fmax(ratios, np.divide(mixed[:, :1], mixed, out=np.ones_like(mixed), where=mixed > 0), out=ratios)
        return np.sqrt(ratios)


def _without(rows: Floats, basis: Floats) -> Floats:
    return rows - rows @ basis @ basis.T


def noise_ceiling(kind: str, rdms: Floats) -> tuple[float, float]:
    """Give how well subjects' matrices are fitted by the pool of the other subjects, and by that of all.

    The true model's mean score is expected to lie between the two (Nili et al. 2014).
    """
    units = embed(kind, rdms)
    bounds = []
    for pools in units.sum(axis=0) - units, np.broadcast_to(units.sum(axis=0), units.shape):
        if kind in ("spearman", "kendall"):
            true = np.arange(count_conditions(rdms.shape[1]))[None]
            pools = pools.round(12)  # equal sums of ranks stay ties
            fits = [Comparison(kind, pool[None], true).scores(own[None]) for pool, own in zip(pools, rdms, strict=True)]
        else:
            fits = list(np.einsum("ij,ij->i", units, _unit(pools, units)))
        bounds.append(float(np.mean(fits)))
    return bounds[0], bounds[1]


def scale_classically(rdm: Floats) -> tuple[Floats, float]:
    """Place conditions in a plane by classical scaling of squared distances, and give the share that it shows."""
    square = as_squares(rdm)
    centred = square - square.mean(axis=0) - square.mean(axis=1)[:, None] + square.mean()
    sizes, axes = np.linalg.eigh(-centred / 2)
    sizes, axes = np.maximum(sizes[::-1], 0), axes[:, ::-1][:, :2]
    signs = np.sign(axes[np.abs(axes).argmax(axis=0), [0, 1]])
    return axes * signs * np.sqrt(sizes[:2]), float(sizes[:2].sum() / (sizes.sum() or np.inf))


@kernel
def _rank(values: Floats, order: Ints, out: Floats) -> None:
    for row in range(len(values)):
        first = 0
        for at in range(1, order.shape[1] + 1):
            if at == order.shape[1] or values[row, order[row, at]] != values[row, order[row, first]]:
                for tied in range(first, at):
                    out[row, order[row, tied]] = (first + at - 1) / 2
                first = at


@kernel
def _kendall(data: Floats, order: Ints, models: Ints, tree: Ints, out: Floats) -> None:
    """Go up the data's values, with a Fenwick tree that counts the models' doubled ranks seen so far."""
    n = order.shape[1]
    for row, number in np.ndindex(out.shape):
        model, total, first = models[number], 0, 0
        for at in range(tree.size):
            tree[at] = 0
        for at in range(1, n + 1):
            rank = np.int64(model[order[row, at - 1]])
            total -= first
            for place in (rank, rank + 1):  # those below count for, and all but those at most equal against
                while place > 0:
                    total += tree[place]
                    place &= place - 1
            if at == n or data[row, order[row, at]] != data[row, order[row, first]]:
                for tied in range(first, at):
                    place = model[order[row, tied]] + 1
                    while place < tree.size:
                        tree[place] += 1
                        place += place & -place
                first = at
        out[row, number] = np.nan if np.isnan(data[row, 0]) else total / (n * (n - 1) / 2)
