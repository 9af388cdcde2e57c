"""Gram matrices, from which the linear models learn."""

from collections.abc import Iterator
from dataclasses import dataclass

from voxlight.design.sets import Sets
from voxlight.jit.compiler import kernel
from voxlight.jit.matrices import cross_products, mirror
from voxlight.jit.vectors import LANES, Floats, Ints, aligned, padded

_STACK_BYTES = 1 << 20
_TERMS = 256  # features summed at a time: they stay in cache, and long sums round less


@dataclass(frozen=True, eq=False)
class Grams:
    """The Gram matrices of consecutive sets, in one fold.

    ``matrices[s, i, j]`` is the product of training sample i with sample j, where the n training samples
    come first and the test samples follow. Rows past n hold nothing of use.
    """

    matrices: Floats
    scaled: Floats
    sets: Sets
    place: slice
    n: int


def stack_grams(scaled: Floats, sets: Sets, n: int, extra_bytes: int = 0) -> Iterator[Grams]:
    """Yield the sets' Gram matrices, as many at a time as stay in cache. Each stack overwrites the last.

    ``extra_bytes`` is what the caller needs besides, for each set.
    """
    fit = _STACK_BYTES // (4 * padded(n) * scaled.shape[1] + extra_bytes)
    count = min(len(sets), fit // LANES * LANES or (LANES if 4 * fit >= LANES else 1))
    matrices = aligned(count, padded(n), scaled.shape[1])
    for start in range(0, len(sets), count):
        part = sets.part(start, start + count)
        _fill(scaled, part.indptr, part.indices, n, matrices)
        yield Grams(matrices[: len(part)], scaled, part, slice(start, start + len(part)), n)


@kernel
def _fill(scaled: Floats, indptr: Ints, indices: Ints, n: int, matrices: Floats) -> None:
    for s in range(indptr.size - 1):
        first, last = indptr[s], indptr[s + 1]
        for start in range(first, max(last, first + 1), _TERMS):
            terms = indices[start : min(start + _TERMS, last)]
            cross_products(matrices[s], scaled, terms, terms.size, n, min(start - first, 1))
        mirror(matrices[s], n)
