"""ADMM for problems that share nothing, one in each lane of a vector: lone maps, and pairs of many classes.

A symmetric matrix is stored as its lower triangle, in strips of four rows. Element (i + r, j), where i is a
multiple of 4, is the vector at ``_strip(i) + (4j + r)·LANES``. M is applied through K + ρI = LDLᵀ.
"""

from typing import NamedTuple

import numpy as np

from voxlight.jit.compiler import helper, kernel
from voxlight.jit.vectors import (
    LANES,
    Floats,
    Ints,
    Vector,
    aligned,
    lane_max,
    larger,
    load,
    splat,
    store,
    where_less,
)
from voxlight.models.residuals import RIDGE
from voxlight.models.svm import admm
from voxlight.models.svm.admm import CAP, U, X
from voxlight.models.svm.problems import TOLERANCE, Problems, Solutions, beta_row, list_members

Quad = tuple[Vector, Vector, Vector, Vector]
_QUAD = 4 * LANES
_PIVOT, _ONES, _SHARE, _KEPT = range(5, 9)  # more rows of the state: 1/D; q = L⁻¹1; D⁻¹q / qᵀD⁻¹q; the result


class _Work(NamedTuple):
    kernel: Floats  # K
    factor: Floats  # L
    strip: Floats  # one strip of LD
    state: Floats
    members: Ints  # (LANES, size)
    caps: Floats  # (LANES, size)
    jobs: Ints  # (LANES, 4): each lane's set, labeling, pair and number of members


def solve_in_lanes(grams: Floats, problems: Problems, C: float, out: Solutions) -> int:
    """Solve what can be solved in float32, and return the number of iterations."""
    size = -(-problems.largest // 4) * 4
    work = _Work(
        kernel=aligned(size * (size + 4) // 2 * LANES),
        factor=aligned(size * (size + 4) // 2 * LANES),
        strip=aligned(size * _QUAD),
        state=aligned(9, (size + 2) * LANES),
        members=np.zeros((LANES, size), np.uint32),
        caps=aligned(LANES, size),
        jobs=np.zeros((LANES, 4), np.int64),
    )
    return _solve(grams, problems, C, work, out)


@kernel
def _solve(grams: Floats, problems: Problems, C: float, work: _Work, out: Solutions) -> int:
    n_sets, n_labelings, n_pairs = out.bias.shape
    total, iterations, jobs = n_sets * n_labelings * n_pairs, 0, work.jobs
    for start in range(0, total, LANES):
        size = 0
        for lane in range(LANES):
            # Labelings vary fastest, so that the lanes hold problems of one size.
            rest, labeling = divmod(min(start + lane, total - 1), n_labelings)
            s, pair = divmod(rest, n_pairs)
            m = list_members(problems, labeling, pair, work.members[lane], work.caps[lane])
            jobs[lane, 0], jobs[lane, 1], jobs[lane, 2], jobs[lane, 3] = s, labeling, pair, m
            size = max(size, (m + 3) // 4 * 4)
        for lane in range(LANES):
            _gather(grams[jobs[lane, 0]], lane, size, work)
        rho = admm.RHO * _factor(size, splat(RIDGE / C), work)
        _factor(size, rho, work)
        iterations += _iterate(size, rho, work)
        store(work.strip, _verify(size, larger(rho, 1 / C), work), 0)
        for lane in range(LANES):
            s, labeling, pair = jobs[lane, 0], jobs[lane, 1], jobs[lane, 2]
            out.bias[s, labeling, pair], beta = work.strip[lane], out.beta[s, labeling]
            for i in range(jobs[lane, 3]):
                row = beta_row(problems, pair, work.caps[lane, i])
                beta[np.uint64(row), work.members[lane, i]] = work.state[X, np.uint64(i * LANES + lane)]
    return iterations


@helper
def _strip(i: int) -> int:
    return i * (i + 4) * (LANES // 2)


@helper
def _load4(values: Floats, at: int) -> Quad:
    return (
        load(values, at),
        load(values, at + LANES),
        load(values, at + 2 * LANES),
        load(values, at + 3 * LANES),
    )


@helper
def _store4(values: Floats, quad: Quad, at: int) -> None:
    store(values, quad[0], at)
    store(values, quad[1], at + LANES)
    store(values, quad[2], at + 2 * LANES)
    store(values, quad[3], at + 3 * LANES)


@helper
def _fill4(value: Vector) -> Quad:
    return value, value, value, value


@helper
def _less(a: Quad, b: Quad, times: Vector) -> Quad:
    return a[0] - b[0] * times, a[1] - b[1] * times, a[2] - b[2] * times, a[3] - b[3] * times


@helper
def _less_dot(total: Vector, a: Quad, b: Quad) -> Vector:
    return total - a[3] * b[3] - a[2] * b[2] - a[1] * b[1] - a[0] * b[0]


@helper
def _gather(gram: Floats, lane: int, size: int, work: _Work) -> None:
    """Copy a problem into its lane. Padding repeats a member, with a box of no width."""
    members, caps, target = work.members[lane], work.caps[lane], work.kernel
    for i in range(work.jobs[lane, 3], size):
        members[i], caps[i] = members[0], 0.0
    for i in range(size):
        work.state[CAP, np.uint64(i * LANES + lane)] = caps[i]
    at, step = np.uint64(lane), np.uint64(LANES)
    # A constant leaves M as it is, and lifts the zero eigenvalue of a centred K.
    lift = gram[members[0], members[0]] / np.float32(work.jobs[lane, 3])
    for i in range(0, size, 4):
        k0, k1, k2, k3 = gram[members[i]], gram[members[i + 1]], gram[members[i + 2]], gram[members[i + 3]]
        for j in members[: i + 4]:
            target[at], target[at + step] = k0[j] + lift, k1[j] + lift
            target[at + step + step], target[at + step + step + step] = k2[j] + lift, k3[j] + lift
            at += np.uint64(_QUAD)


@helper
def _factor(size: int, ridge: Vector, work: _Work) -> Vector:
    """Factor K + ridge·I, two columns of a strip at a time. Return the harmonic mean of the pivots."""
    factor, strip, pivots, zero = work.factor, work.strip, work.state[_PIVOT], splat(0.0)
    count = total = zero
    for i in range(0, size, 4):
        top = _strip(i)
        for j in range(0, i + 4, 2):
            row = _strip(j // 4 * 4) + j % 4 * LANES
            a, b = _load4(work.kernel, top + j * _QUAD), _load4(work.kernel, top + (j + 1) * _QUAD)
            for at in range(0, j * _QUAD, _QUAD):
                known = _load4(strip, at)
                a, b = (
                    _less(a, known, load(factor, row + at)),
                    _less(b, known, load(factor, row + at + LANES)),
                )
            for column in range(j, j + 2):
                at = column * _QUAD
                _store4(strip, a, at)
                if column >= i:  # on the diagonal; 1/D = 0 takes padding out of the problem
                    y = admm.sign(load(work.state, CAP, column * LANES))
                    pivot = y * y / (load(strip, at + (column - i) * LANES) + ridge)
                    store(pivots, pivot, column * LANES)
                    count, total = count + y * y, total + pivot
                pivot = load(pivots, column * LANES)
                _store4(factor, (a[0] * pivot, a[1] * pivot, a[2] * pivot, a[3] * pivot), top + at)
                a = _less(b, a, load(factor, row + at + LANES))
    return count / total


@helper
def _forward(size: int, factor: Floats, source: Floats, out: Floats, weights: Floats) -> Vector:
    """Solve L·out = source, and return -weights·out."""
    total = splat(0.0)
    for i in range(0, size, 4):
        at, t, odd = _strip(i), _load4(source, i * LANES), _fill4(splat(0.0))
        for j in range(0, i * LANES, 2 * LANES):
            t = _less(t, _load4(factor, at), load(out, j))
            odd = _less(odd, _load4(factor, at + _QUAD), load(out, j + LANES))
            at += 2 * _QUAD
        t0 = t[0] + odd[0]
        t = _less((t0, t[1] + odd[1], t[2] + odd[2], t[3] + odd[3]), _load4(factor, at), t0)
        t1, t = t[1], _less(t, _load4(factor, at + _QUAD), t[1])
        t = (t0, t1, t[2], t[3] - load(factor, at + 2 * _QUAD + 3 * LANES) * t[2])
        _store4(out, t, i * LANES)
        total += _less_dot(splat(0.0), t, _load4(weights, i * LANES))
    return total


@helper
def _backward(size: int, factor: Floats, x: Floats) -> None:
    """Replace x by L⁻ᵀx."""
    for i in range(size - 4, -1, -4):
        top = _strip(i)
        t, at = _load4(x, i * LANES), top + i * _QUAD
        first, second = _load4(factor, at), _load4(factor, at + _QUAD)
        x2 = t[2] - load(factor, at + 2 * _QUAD + 3 * LANES) * t[3]
        x1 = t[1] - second[3] * t[3] - second[2] * x2
        t = (t[0] - first[3] * t[3] - first[2] * x2 - first[1] * x1, x1, x2, t[3])
        _store4(x, t, i * LANES)
        for j in range(i - 1, -1, -1):
            store(x, _less_dot(load(x, j * LANES), _load4(factor, top + j * _QUAD), t), j * LANES)


@helper
def _iterate(size: int, rho: Vector, work: _Work) -> int:
    """Iterate until every lane has passed. A lane keeps the x with which it first did, whatever the others do."""
    state, stop = work.state, size * LANES
    x, pivots, ones, shares, kept = state[X], state[_PIVOT], state[_ONES], state[_SHARE], state[_KEPT]
    for i in range(0, stop, LANES):
        store(x, 1.0, i)
    _forward(size, work.factor, x, ones, shares)
    total = splat(0.0)
    for i in range(0, stop, LANES):
        total += load(ones, i) * load(ones, i) * load(pivots, i)
    for i in range(0, stop, LANES):
        store(shares, load(ones, i) * load(pivots, i) * (1.0 / total), i)
        store(pivots, load(pivots, i) * rho, i)
    admm.begin(state, 0, stop, rho)
    waiting = splat(1.0)
    for iteration in range(1, admm.MAX_ITERATIONS + 1):
        shift = _forward(size, work.factor, state[U], x, shares)
        for i in range(0, stop, LANES):
            store(x, (load(x, i) + shift * load(ones, i)) * load(pivots, i), i)
        _backward(size, work.factor, x)
        if iteration >= 8 and iteration % 2 == 0:
            for i in range(0, stop, LANES):
                store(kept, where_less(0.0, waiting, load(x, i), load(kept, i)), i)
            top, bottom = _test(state, stop, False)
            waiting = where_less((top - bottom) * rho, admm.FIRST_TOLERANCE, 0.0, waiting)
            if lane_max(waiting) == 0:
                break
        admm.advance(state, stop)
    for i in range(0, stop, LANES):
        store(x, load(kept, i), i)
    return iteration


@helper
def _test(state: Floats, stop: int, final: bool) -> tuple[Vector, Vector]:
    """Give the two sides of LIBSVM's test. The first is infinite where x is outside its box."""
    slack, outside = admm.reach(state, 0, stop)
    wider = slack + admm.leeway(state, 0, stop, slack) if final else slack
    rising, falling = admm.sides(state, 0, stop, wider)
    return where_less(outside, slack, rising, np.inf), 0.0 - falling


@helper
def _verify(size: int, scale: Vector, work: _Work) -> Vector:
    """Test x against K, and give its bias, or NaN where it fails."""
    x, product = work.state[X], work.state[U]
    for i in range(0, size, 4):
        own, sums = _less(_fill4(splat(0.0)), _load4(x, i * LANES), splat(1.0)), _fill4(splat(0.0))
        for j in range(i + 4):
            column = _load4(work.kernel, _strip(i) + j * _QUAD)
            sums = _less(sums, column, 0.0 - load(x, j * LANES))
            store(product, _less_dot(load(product, j * LANES), column, own), j * LANES)
        _store4(product, sums, i * LANES)
    total = admm.use_exact(work.state, 0, size * LANES)
    top, bottom = _test(work.state, size * LANES, True)
    error = larger(larger(total, 0.0 - total) * scale, top - bottom)
    return where_less(error, TOLERANCE, (top + bottom) * 0.5, np.nan)
