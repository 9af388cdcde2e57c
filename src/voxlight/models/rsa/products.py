"""Inner products between patterns over each set's features, whitened by a shrunk covariance of the noise.

Each feature is scaled so that its noise Z has unit length, which makes ZᵀZ a correlation matrix. It is shrunk to
λI + (1 - λ)ZᵀZ, with the λ of Schäfer and Strimmer (2005). A set with fewer features than rows of noise factors that
matrix. Any other factors ZZᵀ + ρI, with ρ = λ/(1 - λ), and uses Woodbury's identity.
"""

from typing import NamedTuple

import numpy as np

from voxlight.design.sets import Sets
from voxlight.jit.compiler import helper, kernel
from voxlight.jit.matrices import ROWS, cross_products, eliminate, multiply
from voxlight.jit.vectors import Floats, Ints, aligned, padded, whole_vectors

_TERMS = 128  # summed at a time, so that they stay in cache
_LEAST_SHRINKAGE = 1e-5


class _Work(NamedTuple):
    system: Floats
    chunk: Floats
    block: Floats
    noise: Floats  # with all its rows, as the shrinkage depends on them
    squares: Floats  # for each of those, summed over a set's features
    rank: int  # the number of rows of noise that begin x


class Noise(NamedTuple):
    """Features × rows of noise, with their degrees of freedom."""

    values: Floats
    dof: float
    fold: Floats | None = None
    """Times the first r rows, and taken from the others, it gives r fewer rows with the same products."""


def products(
    patterns: Floats, blocks: Ints, sets: Sets, noise: Noise | None = None, dtype: type = np.float64
) -> Floats:
    """Multiply patterns, which are the columns of features × patterns, and return (n_sets, n_blocks, n_left, n_right).

    A row of ``blocks`` is the first pattern on the left and their number, and the same for the right. A feature that
    has no noise gets no weight.
    """
    values, dof, fold = noise or Noise(patterns[:, :0], 1)
    n_noise, factors = values.shape[1] if fold is None else fold.shape[1], np.ones((len(patterns), 1))
    if n_noise:
        lengths = np.sqrt(np.einsum("ij,ij->i", values, values))
        factors /= np.where(lengths > 1e-12 * np.abs(patterns).max(axis=1), lengths, np.inf)[:, None]
    start = padded(n_noise)
    x = aligned(len(patterns), start + patterns.shape[1], dtype=dtype)
    whole = x if fold is None else np.empty(values.shape, dtype)
    np.multiply(values, factors, out=whole[:, : values.shape[1]])
    if fold is not None:
        np.subtract(whole[:, len(fold) :], whole[:, : len(fold)] @ fold.astype(dtype), out=x[:, :n_noise])
    np.multiply(patterns, factors, out=x[:, start : start + patterns.shape[1]])
    side, (n_left, n_right) = min(int(sets.sizes.max()), n_noise), blocks[0, 1::2]
    work = _Work(
        aligned(side + ROWS, padded(side) + patterns.shape[1], dtype=dtype),
        aligned(_TERMS, side + 1, dtype=dtype),
        aligned(n_left + ROWS, n_right, dtype=dtype),
        whole,
        np.empty(values.shape[1], dtype),
        n_noise,
    )
    out = np.empty((len(sets), len(blocks), n_left, n_right))
    _multiply_sets(x, patterns.shape[1], float(dof), blocks, sets.indptr, sets.indices, work, out)
    return out * dof if n_noise else out


def product_seconds(n_features: int, n_noise: int, n_patterns: int, n_products: int) -> float:
    """Guess the time for one set."""
    side, other = min(n_features, n_noise), max(n_features, n_noise)
    return 1e-6 + 7e-11 * (side * (side * (other / 2 + side / 3 + n_patterns) + other * 30) + n_features * n_products)


@kernel
def _multiply_sets(
    x: Floats, n_patterns: int, dof: float, blocks: Ints, indptr: Ints, indices: Ints, work: _Work, out: Floats
) -> None:
    n_noise, system, block = work.rank, work.system, work.block
    start = whole_vectors(n_noise)
    for s in range(len(out)):
        features = indices[indptr[s] : indptr[s + 1]]
        by_feature, side = features.size < n_noise, min(features.size, n_noise)
        shrinkage, right = _whiten(x, features, n_patterns, dof, work) if n_noise else 1.0, whole_vectors(side)
        for b in range(len(blocks)):
            first, second, shape = blocks[b, 0], blocks[b, 2], ((0, blocks[b, 1]), (0, blocks[b, 3]))
            whitened, plain = shrinkage < 1, not by_feature or shrinkage == 1
            if plain:
                for at in range(0, features.size, _TERMS):
                    terms = features[at : at + _TERMS]
                    left, other = x[:, start + first :], x[:, start + second :]
                    multiply(block, left, other, terms, terms.size, shape[0], shape[1], min(at, 1))
            if whitened:
                left, other = system[:, right + first :], system[:, right + second :]
                multiply(block, left, other, None, side, shape[0], shape[1], -1 if plain else 0)
            for i in range(out.shape[2]):
                for j in range(out.shape[3]):
                    out[s, b, i, j] = block[i, j] / shrinkage if plain else block[i, j]


@kernel
def _whiten(x: Floats, features: Ints, n_patterns: int, dof: float, work: _Work) -> float:
    """Leave the patterns, times the inverse of the noise's factor, to the right of the system. Return λ."""
    n, system = work.rank, work.system
    by_feature, side, start = features.size < n, min(features.size, n), whole_vectors(n)
    right = whole_vectors(side)
    if by_feature:
        for at in range(0, n, _TERMS):
            count = min(_TERMS, n - at)
            for i in range(side):
                source = x[features[i], at:]
                for t in range(count):
                    work.chunk[t, i] = source[t]
            cross_products(system, work.chunk[:, :right], None, count, side, min(at, 1))
        for i in range(side):
            for j in range(n_patterns):
                system[i, right + j] = x[features[i], start + j]
    else:
        for at in range(0, features.size, _TERMS):
            terms = features[at : at + _TERMS]
            cross_products(system, x, terms, terms.size, side, min(at, 1))
    shrinkage = _shrinkage(features, side, dof, work)
    if shrinkage < 1:
        for i in range(side):
            for j in range(i, side * by_feature):
                system[i, j] *= 1 - shrinkage
            system[i, i] += shrinkage if by_feature else shrinkage / (1 - shrinkage)
        eliminate(system, side, right + n_patterns)
    return shrinkage


@helper
def _shrinkage(features: Ints, side: int, dof: float, work: _Work) -> float:
    """Give the variance of the correlations over their squares, both summed. ZᵀZ and ZZᵀ have the same norm."""
    squares, n = work.squares, work.squares.size
    for t in range(n):
        squares[t] = 0.0
    fourths = correlations = 0.0
    zero = squares.dtype.type(0)
    for feature in features:
        row, length, fourth = work.noise[feature], zero, zero
        for t in range(n):
            square = row[t] * row[t]
            squares[t] += square
            length, fourth = length + square, fourth + square * square
        correlations, fourths = correlations - float(length * length), fourths - float(fourth)
    for t in range(n):
        fourths += squares[t] * squares[t]
    for i in range(side):
        row, total = work.system[i, i:side], zero
        for j in range(row.size):
            total += row[j] * row[j]
        correlations += 2.0 * total - row[0] * row[0]
    if correlations < 1e-5 * features.size:  # none, but for rounding
        return 1.0
    return min(max(n * ((n - 1) * fourths - correlations) / (dof * dof * correlations), _LEAST_SHRINKAGE), 1.0)
