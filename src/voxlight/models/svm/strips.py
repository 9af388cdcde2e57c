"""Linear algebra on a different matrix in each lane of a vector.

Everything is a flat array of vectors. A matrix is stored in strips of four rows, column by column. A symmetric
one keeps its lower triangle: element (i + r, j), where i is a multiple of 4, is at ``strip(i) + (4j + r)·LANES``.
Sizes are multiples of 4.
"""

from voxlight.jit.compiler import helper
from voxlight.jit.vectors import LANES, Floats, Vector, load, splat, store

Quad = tuple[Vector, Vector, Vector, Vector]
QUAD = 4 * LANES


@helper
def strip(i: int) -> int:
    """Give the place of a triangle's strip that begins with row i."""
    return i * (i + 4) * (LANES // 2)


@helper
def _load4(values: Floats, at: int) -> Quad:
    return load(values, at), load(values, at + LANES), load(values, at + 2 * LANES), load(values, at + 3 * LANES)


@helper
def _store4(values: Floats, quad: Quad, at: int) -> None:
    store(values, quad[0], at)
    store(values, quad[1], at + LANES)
    store(values, quad[2], at + 2 * LANES)
    store(values, quad[3], at + 3 * LANES)


@helper
def _less(a: Quad, b: Quad, times: Vector) -> Quad:
    return a[0] - b[0] * times, a[1] - b[1] * times, a[2] - b[2] * times, a[3] - b[3] * times


@helper
def _times(a: Quad, factor: Vector) -> Quad:
    return a[0] * factor, a[1] * factor, a[2] * factor, a[3] * factor


@helper
def _product(matrix: Floats, at: int, x: Floats, start: int, step: int, count: int) -> Quad:
    """Give minus the product of a strip's first columns with x. Two sets of sums hide each other's latency."""
    even = odd = (splat(0.0), splat(0.0), splat(0.0), splat(0.0))
    for _ in range(count // 2):
        even = _less(even, _load4(matrix, at), load(x, start))
        odd = _less(odd, _load4(matrix, at + QUAD), load(x, start + step))
        at, start = at + 2 * QUAD, start + 2 * step
    return even[0] + odd[0], even[1] + odd[1], even[2] + odd[2], even[3] + odd[3]


@helper
def _subtract(x: Floats, count: int, matrix: Floats, at: int, t: Quad) -> None:
    """Take from x the product of t with a strip's first columns, from the last, which is needed soonest."""
    for j in range(count - 1, -1, -1):
        column = _load4(matrix, at + j * QUAD)
        rest = load(x, j * LANES) - column[3] * t[3] - column[2] * t[2]
        store(x, rest - column[1] * t[1] - column[0] * t[0], j * LANES)


@helper
def factor(matrix: Floats, size: int, ridge: Vector, real: Floats, lower: Floats, pivots: Floats, own: Floats) -> None:
    """Find L and 1/D, where matrix + ridge·I = LDLᵀ, two columns of a strip at a time.

    1/D is 0 where ``real`` is, which takes that row out. ``own`` is room for one strip of LD.
    """
    for i in range(0, size, 4):
        top = strip(i)
        for j in range(0, i + 4, 2):
            row = strip(j // 4 * 4) + j % 4 * LANES
            a, b = _load4(matrix, top + j * QUAD), _load4(matrix, top + (j + 1) * QUAD)
            for at in range(0, j * QUAD, QUAD):
                known = _load4(own, at)
                a, b = _less(a, known, load(lower, row + at)), _less(b, known, load(lower, row + at + LANES))
            for column in range(j, j + 2):
                at, place = column * QUAD, column * LANES
                _store4(own, a, at)
                if column >= i:
                    store(pivots, load(real, place) / (load(own, at + (column - i) * LANES) + ridge), place)
                _store4(lower, _times(a, load(pivots, place)), top + at)
                a = _less(b, a, load(lower, row + at + LANES))


@helper
def solve(lower: Floats, pivots: Floats, size: int, source: Floats, x: Floats) -> None:
    """Write L⁻ᵀ·pivots·L⁻¹·source to x, which may be the source."""
    for i in range(0, size, 4):
        top = strip(i)
        t, at = _product(lower, top, x, 0, LANES, i), top + i * QUAD
        t = _less(t, _load4(source, i * LANES), splat(-1.0))
        t0, t = t[0], _less(t, _load4(lower, at), t[0])
        t1, t = t[1], _less(t, _load4(lower, at + QUAD), t[1])
        _store4(x, (t0, t1, t[2], t[3] - load(lower, at + 2 * QUAD + 3 * LANES) * t[2]), i * LANES)
    for i in range(0, size * LANES, LANES):
        store(x, load(x, i) * load(pivots, i), i)
    for i in range(size - 4, -1, -4):
        top = strip(i)
        t, at = _load4(x, i * LANES), top + i * QUAD
        first, second = _load4(lower, at), _load4(lower, at + QUAD)
        x2 = t[2] - load(lower, at + 2 * QUAD + 3 * LANES) * t[3]
        x1 = t[1] - second[3] * t[3] - second[2] * x2
        t = (t[0] - first[3] * t[3] - first[2] * x2 - first[1] * x1, x1, x2, t[3])
        _store4(x, t, i * LANES)
        _subtract(x, i, lower, top, t)


@helper
def multiply_symmetric(matrix: Floats, size: int, x: Floats, out: Floats) -> None:
    """Write matrix·x to out."""
    for i in range(0, size, 4):
        _store4(out, _times(_product(matrix, strip(i), x, 0, LANES, i + 4), splat(-1.0)), i * LANES)
        _subtract(out, i, matrix, strip(i), _times(_load4(x, i * LANES), splat(-1.0)))


@helper
def multiply(matrix: Floats, n_rows: int, n_columns: int, x: Floats, sign: float, out: Floats) -> None:
    """Write ±matrix·x to out, for a rectangular matrix."""
    for i in range(0, n_rows, 4):
        _store4(out, _times(_product(matrix, i * n_columns * LANES, x, 0, LANES, n_columns), splat(-sign)), i * LANES)


@helper
def subtract_transposed(matrix: Floats, n_rows: int, n_columns: int, t: Floats, x: Floats) -> None:
    """Take matrixᵀ·t from x, from the last strip, which `multiply` left in cache."""
    for i in range(n_rows - 4, -1, -4):
        _subtract(x, n_columns, matrix, i * n_columns * LANES, _load4(t, i * LANES))


@helper
def square(matrix: Floats, n_rows: int, n_columns: int, out: Floats) -> None:
    """Write the triangle of matrix·matrixᵀ to out."""
    for i in range(0, n_rows, 4):
        for j in range(i + 4):
            row = (j // 4 * 4 * n_columns + j % 4) * LANES
            sums = _product(matrix, i * n_columns * LANES, matrix, row, QUAD, n_columns)
            _store4(out, _times(sums, splat(-1.0)), strip(i) + j * QUAD)
