"""The label-free matrix with which ADMM serves every labeling.

With A = (K + ρI)⁻¹ and s = A·1, M = ρ(A - ssᵀ/Σs) takes targets to the residuals of their ridge regression
with an intercept. With few features it is cheaper as I - WWᵀ, where W = [X R⁻¹, 1/√n] and RᵀR = XᵀX + ρI.
"""

from typing import NamedTuple

import numpy as np

from voxlight.jit.compiler import helper
from voxlight.jit.matrices import ROWS, eliminate, mirror, multiply
from voxlight.jit.vectors import LANES, Floats, aligned, load, padded, store, whole_vectors
from voxlight.models.gram import Grams

RIDGE = 3.0
"""A good ρ is proportional to the harmonic mean of the pivots of K + (RIDGE / C)·I."""


class Residuals(NamedTuple):
    """Room for one set's M."""

    system: Floats  # float64, for factoring
    square: Floats  # float64: A, or X
    first: Floats  # M, or W
    second: Floats  # Wᵀ
    thin: Floats  # a product with W


def make_room(grams: Grams, n_rows: int) -> Residuals:
    """Make room for the M of any set in a stack, to be applied to so many rows at a time."""
    n, sizes = grams.n, np.diff(grams.indptr)
    few = 2 * (sizes + LANES) < n
    side = padded(int(sizes.max()) + 1 if few.all() else n)
    return Residuals(
        system=aligned(side, side + n, dtype=np.float64),
        square=aligned(n + ROWS, side, dtype=np.float64),
        first=aligned(n, side),
        second=aligned(side if few.any() else 1, n),
        thin=aligned(n_rows, side),
    )


@helper
def rank_of(grams: Grams, s: int) -> int:
    """Give the number of columns of W, or 0 where M itself is used."""
    size = grams.indptr[s + 1] - grams.indptr[s]
    return size + 1 if 2 * (size + LANES) < grams.n else 0


@helper
def mean_pivot(grams: Grams, s: int, C: float, room: Residuals) -> float:
    """Give the harmonic mean of the pivots of K + (RIDGE / C)·I."""
    side = _factor(grams, s, RIDGE / C, 0, room)
    total = (grams.n - side) * C / RIDGE
    for i in range(side):
        total += 1 / room.system[i, i] ** 2
    return grams.n / total


@helper
def _factor(grams: Grams, s: int, rho: float, n_right: int, room: Residuals) -> int:
    """Eliminate [K + ρI | I] or [XᵀX + ρI | Xᵀ], as far as ``n_right`` columns. Return the number of rows."""
    system, gram, n, rank = room.system, grams.matrices[s], grams.n, rank_of(grams, s)
    side = rank - 1 if rank else n
    right, features = whole_vectors(side), grams.indices[grams.indptr[s] :]
    if rank:
        for k in range(side):
            for i in range(n):
                room.square[i, k] = grams.scaled[features[k], i]
        for i in range(0, side, LANES):
            multiply(system, room.square, room.square, None, n, (i, min(i + LANES, side)), (i, side), 0)
    lift = np.float64(gram[0, 0]) / n  # leaves M as it is, and lifts the zero eigenvalue of a centred K
    for i in range(side):
        row, tail = system[i], system[i, right : right + n_right]
        if rank:
            for j in range(n_right):
                tail[j] = grams.scaled[features[i], j]
        else:
            for j in range(n):
                row[j] = gram[i, j] + lift
            for j in range(n_right):
                tail[j] = i == j
        row[i] += rho
    eliminate(system, side, right + n_right)
    return side


@helper
def build(grams: Grams, s: int, rho: float, room: Residuals) -> None:
    """Compute M, or W and Wᵀ."""
    _factor(grams, s, rho, grams.n, room)
    system, square, n, rank = room.system, room.square, grams.n, rank_of(grams, s)
    right = whole_vectors(rank - 1 if rank else n)
    if rank:
        for k in range(rank):
            for i in range(n):
                room.first[i, k] = room.second[k, i] = system[k, right + i] if k < rank - 1 else 1 / np.sqrt(n)
        return
    for i in range(n):
        for j in range(0, right, LANES // 2):
            store(system, load(system, i, right + j), i, j)
    for i in range(0, n, LANES):
        multiply(square, system[i:], system[i:], None, n - i, (i, min(i + LANES, n)), (i, n), 0)
    mirror(square, n)
    sums, total = system[0], 0.0
    for i in range(n):
        row = 0.0
        for j in range(n):
            row += square[i, j]
        sums[i] = row
        total += row
    for i in range(n):
        share = sums[i] / total
        for j in range(n):
            room.first[i, j] = rho * (square[i, j] - share * sums[j])


@helper
def apply(room: Residuals, rank: int, n: int, rows: Floats, n_rows: int, out: Floats) -> None:
    """Multiply rows by M."""
    multiply(room.thin if rank else out, rows.T, room.first, None, n, (0, n_rows), (0, rank if rank else n), 0)
    if rank:
        for row in range(n_rows):
            for i in range(0, n, LANES):
                store(out, load(rows, row, i), row, i)
        multiply(out, room.thin.T, room.second, None, rank, (0, n_rows), (0, n), -1)
