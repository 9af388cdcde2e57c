"""Products and factors of small matrices, inside kernels.

At the size of a searchlight's matrices BLAS spends as long on calls and packing as on arithmetic.
These routines work in place on arrays from `aligned`, and write whole blocks of `ROWS` rows and
whole vectors of columns.
"""

from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils

from voxlight.jit.compiler import helper
from voxlight.jit.vectors import LANES, Floats, Ints, VectorType, emit_address, emit_vector, intrinsic

ROWS = 4
"""A block of 4 rows × 3 vectors keeps 12 sums, 3 operands and 1 factor in 16 registers."""


@intrinsic
def _block(_: Any, out: Any, a: Any, b: Any, terms: Any, *numbers: Any) -> Any:
    """Do `multiply` for one block, given (row, column, n_vectors, n_terms, sign)."""
    vector = VectorType(out.dtype)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        row, column, n_vectors, n_terms, sign = cgutils.unpack_tuple(builder, args[4], 5)

        def address(operand: int, *where: Any) -> Any:
            return emit_address(context, builder, signature.args[operand], args[operand], list(where))

        def slot(operand: int, i: Any, v: int) -> Any:
            start = address(operand, i, builder.add(column, column.type(v * vector.lanes)))
            return builder.bitcast(start, vector.llvm.as_pointer())

        def emit_width(width: int) -> None:
            rows = [builder.add(row, row.type(r)) for r in range(ROWS)]
            cells = [(r, v) for r in range(ROWS) for v in range(width)]
            sums = {cell: cgutils.alloca_once_value(builder, vector.llvm(None)) for cell in cells}
            with cgutils.for_range(builder, n_terms) as loop:
                k = loop.index
                if terms != types.none:
                    k = context.cast(builder, builder.load(address(3, k)), terms.dtype, types.intp)
                right = [builder.load(slot(2, k, v), align=4) for v in range(width)]
                for r, i in enumerate(rows):
                    left = emit_vector(context, builder, builder.load(address(1, k, i)), a.dtype, vector)
                    for v in range(width):
                        term = builder.fmul(left, right[v], flags=["contract"])
                        total = builder.fadd(builder.load(sums[r, v]), term, flags=["contract"])
                        builder.store(total, sums[r, v])
            with builder.if_then(builder.icmp_signed("!=", sign, sign.type(0))):
                factor = emit_vector(context, builder, sign, types.intp, vector)
                for r, v in cells:
                    term = builder.fmul(factor, builder.load(sums[r, v]), flags=["contract"])
                    before = builder.load(slot(0, rows[r], v), align=4)
                    builder.store(builder.fadd(before, term, flags=["contract"]), sums[r, v])
            for r, v in cells:
                builder.store(builder.load(sums[r, v]), slot(0, rows[r], v), align=4)

        for width in (1, 2, 3):
            with builder.if_then(builder.icmp_signed("==", n_vectors, n_vectors.type(width))):
                emit_width(width)

    return types.void(out, a, b, terms, types.StarArgTuple.from_types([types.intp] * len(numbers))), emit


@helper
def multiply(
    out: Floats,
    a: Floats,
    b: Floats,
    terms: Ints | None,
    n_terms: int,
    rows: tuple[int, int],
    columns: tuple[int, int],
    sign: int,
) -> None:
    """Compute Σₖ a[k, i]·b[k, j] for the ranges of rows i and columns j, and put it in out[i, j].

    k runs over the first n_terms of ``terms``, or of 0, 1, 2, ... if that is None. With a sign of 1
    or -1 the product is added to or taken from what out holds; with 0 it replaces it.
    """
    lanes = LANES * 4 // out.itemsize
    j = columns[0]
    while j < columns[1]:
        left = (columns[1] - j + lanes - 1) // lanes
        width = 2 if left == 4 else min(left, 3)  # a block of one vector waits on its own sums
        for i in range(rows[0], rows[1], ROWS):
            _block(out, a, b, terms, i, j, width, n_terms, sign)
        j += width * lanes


@helper
def cross_products(out: Floats, x: Floats, terms: Ints | None, n_terms: int, n: int, sign: int) -> None:
    """Do `multiply` for the upper triangle of the first n rows of xᵀx."""
    for i in range(0, n, LANES):
        multiply(out, x, x, terms, n_terms, (i, min(i + LANES, n)), (i, x.shape[1]), sign)


@helper
def mirror(matrix: Floats, n: int) -> None:
    """Complete a symmetric matrix that `cross_products` began."""
    for start in range(LANES, n, LANES):
        for j in range(start):
            for i in range(start, min(start + LANES, n)):
                matrix[np.uint64(i), np.uint64(j)] = matrix[np.uint64(j), np.uint64(i)]


@helper
def eliminate(system: Floats, n: int, width: int) -> None:
    """Turn [A | B] into [R | R⁻ᵀB] in place, where A = RᵀR is positive definite and n × n.

    Only the upper triangle of A is read, and only that of R is meaningful. B ends at column ``width``.
    """
    for top in range(0, n, ROWS):
        start = top // LANES * LANES
        multiply(system, system, system, None, top, (top, top + ROWS), (start, width), -1)
        for i in range(top, min(top + ROWS, n)):
            row = system[i, start:width]
            for k in range(top, i):
                factor, earlier = system[k, i], system[k, start:width]
                for j in range(row.size):
                    row[j] -= factor * earlier[j]
            scale = system.dtype.type(1.0 / np.sqrt(system[i, i]))
            for j in range(row.size):
                row[j] *= scale
