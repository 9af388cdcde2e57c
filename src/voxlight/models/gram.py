"""Gram matrices, from which the linear models learn."""

from collections.abc import Iterator
from typing import NamedTuple

from voxlight.jit.compiler import helper, kernel
from voxlight.jit.matrices import cross_products, mirror
from voxlight.jit.vectors import LANES, Floats, Ints, aligned, padded
from voxlight.models.folding import Fit

_STACK_BYTES = 1 << 20
_TERMS = 256  # features summed at a time: they stay in cache, and long sums round less


class Grams(NamedTuple):
    """The Gram matrices of consecutive sets, in one fold.

    ``matrices[s, i, j]`` is the product of training sample i with sample j, where the n training samples
    come first and the test samples follow. Rows past n hold nothing of use.
    """

    matrices: Floats
    scaled: Floats
    indptr: Ints
    indices: Ints
    n: int
    n_test: int


def stack_grams(fit: Fit, extra_bytes: int = 0) -> Iterator[tuple[Grams, Floats]]:
    """Yield the Gram matrices, as many at a time as stay in cache, with their part of ``fit.out``.

    Each stack overwrites the last. ``extra_bytes`` is what the caller needs besides, for each set.
    """
    sets, n = fit.sets, fit.n_train
    room = _STACK_BYTES // (4 * padded(n) * fit.scaled.shape[1] + extra_bytes)
    count = min(len(sets), room // LANES * LANES or (LANES if n <= 512 and not extra_bytes >> 17 else 1))
    matrices = aligned(count, padded(n), fit.scaled.shape[1])
    for start in range(0, len(sets), count):
        indptr = sets.indptr[start : start + count + 1]
        grams = Grams(matrices[: len(indptr) - 1], fit.scaled, indptr, sets.indices, n, fit.n_test)
        _fill(grams)
        yield grams, fit.out[start : start + count]


@kernel
def _fill(grams: Grams) -> None:
    for s in range(len(grams.matrices)):
        fill_upper(grams.matrices[s], grams.scaled, grams.indices[grams.indptr[s] : grams.indptr[s + 1]], grams.n)
        mirror(grams.matrices[s], grams.n)


@helper
def fill_upper(gram: Floats, scaled: Floats, features: Ints, n: int) -> None:
    """Compute the upper triangle of one set's Gram matrix, and its columns for the test samples."""
    for start in range(0, max(features.size, 1), _TERMS):
        terms = features[start : start + _TERMS]
        cross_products(gram, scaled, terms, terms.size, n, min(start, 1))


def gram_seconds(n_train: int, n_test: int, n_features: int) -> float:
    """Guess the time to scale a set and make its Gram matrix."""
    return 1e-6 + 1.4e-11 * n_train * (n_train + 2 * n_test + LANES) * n_features
