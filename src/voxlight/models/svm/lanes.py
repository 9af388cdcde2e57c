"""ADMM for problems that share nothing, one in each lane of a vector: lone maps, and pairs of many classes.

M is applied as ρ(K + ρI)⁻¹, less the part that makes Σx = 0. That takes a factorisation of K + ρI or, with few
features, of XᵀX + ρI: then ρ(K + ρI)⁻¹ = I - X(XᵀX + ρI)⁻¹Xᵀ.
"""

from typing import NamedTuple

import numpy as np

from voxlight.jit.compiler import helper, kernel
from voxlight.jit.vectors import LANES, Floats, Ints, Vector, aligned, lane_max, larger, load, splat, store, where_less
from voxlight.models.gram import Grams
from voxlight.models.residuals import RIDGE
from voxlight.models.svm import admm, strips
from voxlight.models.svm.admm import CAP, U, X
from voxlight.models.svm.problems import TOLERANCE, Problems, Solutions, beta_row, list_members
from voxlight.models.svm.strips import QUAD

_FIRST_TEST = 10
_MAX_ITERATIONS = 200  # the lanes wait for the slowest, which SMO finishes sooner
_MAX_ELEMENTS = 1 << 16  # of one problem's matrices: more are far from staying in cache
# More rows of the state: 1 for a member; 1 for a row of the factored matrix; 1/D; ρ(K + ρI)⁻¹1 over its sum;
# a product with Xᵀ; the result.
_MEMBER, _REAL, _PIVOT, _SHARE, _THIN, _KEPT = range(5, 11)


class _Work(NamedTuple):
    rank: int  # the rows of Xᵀ, or 0 where K is used
    features: Floats  # Xᵀ
    matrix: Floats  # K, or XᵀX
    lower: Floats  # L
    spare: Floats  # one strip
    state: Floats
    members: Ints  # (LANES, size)
    caps: Floats  # (LANES, size)
    jobs: Ints  # (LANES, 4): each lane's set, labeling, pair and number of members


def solve_in_lanes(grams: Grams, problems: Problems, C: float, out: Solutions) -> None:
    """Solve the problems that are small enough and converge soon."""
    size, rank = (-(-int(n) // 4) * 4 for n in (problems.largest, np.diff(grams.indptr).max()))
    side = rank if 2 * rank * size + rank**2 < 0.8 * size**2 else size
    rank *= side < size
    if rank * size + side**2 // 2 <= _MAX_ELEMENTS:
        matrix, lower = aligned(2, side * (side + 4) // 2 * LANES)
        work = _Work(
            rank=rank,
            features=aligned(rank * size * LANES),
            matrix=matrix,
            lower=lower,
            spare=aligned(side * QUAD),
            state=aligned(11, (size + 2) * LANES),
            members=np.zeros((LANES, size), np.uint32),
            caps=aligned(LANES, size),
            jobs=np.zeros((LANES, 4), np.int64),
        )
        _solve(grams, problems, C, work, out)


@kernel
def _solve(grams: Grams, problems: Problems, C: float, work: _Work, out: Solutions) -> None:
    (_, n_labelings, n_pairs), jobs = out.bias.shape, work.jobs
    s = pair = labeling = 0
    first_rho, kind = splat(0.0), -1
    for start in range(0, out.bias.size, LANES):
        size, before = 0, kind
        for lane in range(LANES):
            m = list_members(problems, labeling, pair, work.members[lane], work.caps[lane])
            jobs[lane, 0], jobs[lane, 1], jobs[lane, 2], jobs[lane, 3] = s, labeling, pair, m
            size = max(size, (m + 3) // 4 * 4)
            if start + lane + 1 < out.bias.size:  # labelings vary fastest, so that lanes hold problems of one size
                labeling = labeling + 1 if labeling + 1 < n_labelings else 0
                pair = pair if labeling else pair + 1 if pair + 1 < n_pairs else 0
                s += labeling == 0 and pair == 0
        _gather(grams, size, work)
        # Problems of one set and size are alike enough to share a first ρ, which saves a factorisation.
        kind = jobs[0, 0] << 20 | size if jobs[0, 0] == jobs[LANES - 1, 0] else -1
        if kind < 0 or kind != before:
            first_rho = admm.RHO * _mean_pivot(size, splat(RIDGE / C), work)
        rho = _iterate(size, first_rho, work)
        store(work.spare, _verify(size, larger(rho, 1 / C), work), 0)
        for lane in range(LANES):
            _keep(lane, work.spare[lane], problems, work, out)


@helper
def _gather(grams: Grams, size: int, work: _Work) -> None:
    """Copy each problem into its lane. Padding repeats a member, with a box of no width."""
    state = work.state
    for lane in range(LANES):
        members, caps, s, m = work.members[lane], work.caps[lane], work.jobs[lane, 0], work.jobs[lane, 3]
        for i in range(m, size):
            members[i], caps[i] = members[0], 0.0
        for i in range(size):
            state[CAP, np.uint64(i * LANES + lane)] = caps[i]
        if work.rank:
            features = grams.indices[grams.indptr[s] : grams.indptr[s + 1]]
            for k in range(work.rank):
                source = grams.scaled[features[min(k, features.size - 1)]]
                target = work.features[(k // 4 * 4 * size + k % 4) * LANES + lane :]
                for i in range(size):
                    target[np.uint64(i * QUAD)] = source[members[i]] if i < m and k < features.size else np.float32(0)
        else:
            _gather_gram(grams.matrices[s], members[:size], m, work.matrix[lane:])
    for i in range(0, size * LANES, LANES):
        member = admm.sign(load(state, CAP, i)) * admm.sign(load(state, CAP, i))
        store(state, member, _MEMBER, i)
        store(state, splat(1.0) if work.rank else member, _REAL, i)
    strips.square(work.features, work.rank, size, work.matrix)


@helper
def _gather_gram(gram: Floats, members: Ints, m: int, target: Floats) -> None:
    at, step = np.uint64(0), np.uint64(LANES)
    lift = gram[members[0], members[0]] / np.float32(m)  # leaves M as it is, and lifts a centred K's zero eigenvalue
    for i in range(0, members.size, 4):
        k0, k1, k2, k3 = gram[members[i]], gram[members[i + 1]], gram[members[i + 2]], gram[members[i + 3]]
        for j in members[: i + 4]:
            target[at], target[at + step] = k0[j] + lift, k1[j] + lift
            target[at + step + step], target[at + step + step + step] = k2[j] + lift, k3[j] + lift
            at += np.uint64(QUAD)


@helper
def _factor(size: int, ridge: Vector, work: _Work) -> None:
    side = work.rank if work.rank else size
    strips.factor(work.matrix, side, ridge, work.state[_REAL], work.lower, work.state[_PIVOT], work.spare)


@helper
def _sum(values: Floats, size: int) -> Vector:
    even = odd = splat(0.0)
    for i in range(0, size * LANES, 2 * LANES):
        even, odd = even + load(values, i), odd + load(values, i + LANES)
    return even + odd


@helper
def _mean_pivot(size: int, ridge: Vector, work: _Work) -> Vector:
    """Give the harmonic mean of the pivots of K + ridge·I. Those that XᵀX lacks are the ridge itself."""
    _factor(size, ridge, work)
    side, count = work.rank if work.rank else size, _sum(work.state[_MEMBER], size)
    return count / (_sum(work.state[_PIVOT], side) + larger(count - _sum(work.state[_REAL], side), 0.0) / ridge)


@helper
def _prepare(size: int, rho: Vector, work: _Work) -> None:
    """Make ready to apply M."""
    _factor(size, rho, work)
    pivots, shares = work.state[_PIVOT], work.state[_SHARE]
    for i in range(0, 0 if work.rank else size * LANES, LANES):
        store(pivots, load(pivots, i) * rho, i)
    factor = 1.0 / _invert(size, work.state[_MEMBER], shares, work)
    for i in range(0, size * LANES, LANES):
        store(shares, load(shares, i) * factor, i)


@helper
def _invert(size: int, source: Floats, x: Floats, work: _Work) -> Vector:
    """Write ρ(K + ρI)⁻¹·source to x, and return its sum."""
    rank, thin = work.rank, work.state[_THIN]
    strips.multiply(work.features, rank, size, source, 1.0, thin)
    strips.solve(work.lower, work.state[_PIVOT], rank if rank else size, thin if rank else source, thin if rank else x)
    if rank:
        for i in range(0, size * LANES, LANES):
            store(x, load(source, i), i)
        strips.subtract_transposed(work.features, rank, size, thin, x)
    return _sum(x, size)


@helper
def _iterate(size: int, rho: Vector, work: _Work) -> Vector:
    """Iterate until every lane has passed, and return the final ρ. A lane keeps the x that first passed."""
    state, stop, waiting, stale = work.state, size * LANES, splat(1.0), True
    x, kept = state[X], state[_KEPT]
    admm.begin(state, 0, stop, rho)
    for iteration in range(1, _MAX_ITERATIONS + 1):
        if stale:
            _prepare(size, rho, work)
        total = _invert(size, state[U], x, work)
        for i in range(0, stop, LANES):
            store(x, load(x, i) - total * load(state, _SHARE, i), i)
        if iteration >= _FIRST_TEST and iteration % 2 == 0:
            for i in range(0, stop, LANES):
                store(kept, where_less(0.0, waiting, load(x, i), load(kept, i)), i)
            top, bottom = _test(state, stop, False)
            waiting = where_less((top - bottom) * rho, admm.FIRST_TOLERANCE, 0.0, waiting)
            if lane_max(waiting) == 0:
                break
        admm.advance(state, stop)
        factor = _review(stop, waiting, work) if iteration == admm.REVIEW else splat(1.0)
        stale = iteration == admm.REVIEW and lane_max(factor) > 1
        if stale:
            admm.rescale(state, stop, factor)
            rho *= factor
    for i in range(0, stop, LANES):
        store(x, load(kept, i), i)
    return rho


@helper
def _review(stop: int, waiting: Vector, work: _Work) -> Vector:
    """Give the factor by which each lane's ρ should rise."""
    dual, primal = admm.squared_norms(work.state, 0, stop)
    store(work.spare, dual * waiting / primal, 0)
    for lane in range(LANES):
        work.spare[lane] = admm.rise(work.spare[lane])
    return load(work.spare, 0)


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
    state = work.state
    if work.rank:
        for i in range(0, size * LANES, LANES):
            store(state, 0.0, U, i)
        strips.multiply(work.features, work.rank, size, state[X], -1.0, state[_THIN])
        strips.subtract_transposed(work.features, work.rank, size, state[_THIN], state[U])
    else:
        strips.multiply_symmetric(work.matrix, size, state[X], state[U])
    total = admm.use_exact(state, 0, size * LANES)
    top, bottom = _test(state, size * LANES, True)
    error = larger(larger(total, 0.0 - total) * scale, top - bottom)
    return where_less(error, TOLERANCE, (top + bottom) * 0.5, np.nan)


@helper
def _keep(lane: int, bias: float, problems: Problems, work: _Work, out: Solutions) -> None:
    """Copy a lane's x and bias to the solutions."""
    s, labeling, pair = work.jobs[lane, 0], work.jobs[lane, 1], work.jobs[lane, 2]
    out.bias[s, labeling, pair], beta, x = bias, out.beta[s, labeling], work.state[X, lane:]
    low, high = beta[beta_row(problems, pair, -1.0)], beta[beta_row(problems, pair, 1.0)]
    for i in range(work.jobs[lane, 3]):
        (high if work.caps[lane, i] > 0 else low)[work.members[lane, i]] = x[np.uint64(i * LANES)]
