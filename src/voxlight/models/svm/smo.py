"""Sequential minimal optimisation: for large problems, and for whatever the other solvers leave.

Pairs are chosen by LIBSVM's second-order rule (Fan, Chen and Lin 2005). Work proceeds in rounds. Each begins
with g and the test in float64, sets aside the samples that are firmly on a bound, and then iterates on the
rest with g in float32 vectors.
"""

from typing import NamedTuple

import numpy as np

from voxlight.jit.compiler import helper, kernel
from voxlight.jit.vectors import (
    LANES,
    Floats,
    Ints,
    aligned,
    lane_max,
    lane_numbers,
    larger,
    load,
    splat,
    store,
    where_less,
    whole_vectors,
)
from voxlight.models.svm.problems import TOLERANCE, Problems, Solutions, beta_row, list_members

MAX_ITERATIONS = 10_000_000
_G, _RISE, _FALL, _DIAGONAL = range(4)


class _Work(NamedTuple):
    members: Ints
    caps: Floats
    beta: Floats  # float64, for each member
    g: Floats  # float64, for each member
    sums: Floats  # float64 Kβ, for each training sample
    active: Ints  # (2, size): the members in this round, and their samples
    gram: Floats  # among the active
    rows: Floats  # for the active: g; 0 if β can rise, else -∞; 0 if it can fall, else -∞; K's diagonal


def solve_by_smo(grams: Floats, problems: Problems, out: Solutions) -> int:
    """Finish every unsolved problem from where it stands, and return how many did not converge."""
    largest = problems.largest
    work = _Work(
        np.zeros(largest, np.uint32),
        np.zeros(largest, np.float32),
        np.zeros(largest),
        np.zeros(largest),
        np.zeros(problems.starts[0, -1]),
        np.zeros((2, largest), np.uint32),
        aligned(largest * (largest + LANES)),
        aligned(4, largest),
    )
    return _solve(grams, problems, MAX_ITERATIONS, work, out)


@kernel
def _solve(grams: Floats, problems: Problems, limit: int, work: _Work, out: Solutions) -> int:
    members, caps, beta = work.members, work.caps, work.beta
    failures = 0
    for s, labeling, pair in np.ndindex(out.bias.shape):
        if np.isfinite(out.bias[s, labeling, pair]):
            continue
        m = list_members(problems, labeling, pair, members, caps)
        for i in range(m):
            beta[i] = out.beta[s, labeling, beta_row(problems, pair, caps[i]), members[i]]
        _make_feasible(beta[:m], caps)
        spent = 0
        while True:
            top, bottom = _test(grams[s], m, work)
            if not top - bottom >= TOLERANCE or spent >= limit:
                break
            size = _shrink(grams[s], m, top, bottom, work)
            spent += _iterate(size, min(limit, 4 * m + spent // 4), work) + 1
        failures += not top - bottom < TOLERANCE
        out.bias[s, labeling, pair] = (top + bottom) / 2
        for i in range(m):
            out.beta[s, labeling, beta_row(problems, pair, caps[i]), members[i]] = beta[i]
    return failures


@helper
def _make_feasible(beta: Floats, caps: Floats) -> None:
    """Clip β to its box, and scale the heavier class down until Σβ = 0."""
    positive = negative = 0.0
    for i in range(beta.size):
        beta[i] = caps[i] * min(beta[i] / caps[i], 1.0) if beta[i] * caps[i] > 0 else 0.0
        positive, negative = positive + max(beta[i], 0.0), negative + max(-beta[i], 0.0)
    for i in range(beta.size):
        if beta[i] != 0:
            beta[i] *= min(positive, negative) / (positive if beta[i] > 0 else negative)


@helper
def _test(gram: Floats, m: int, work: _Work) -> tuple[float, float]:
    """Compute g afresh, and give the two sides of LIBSVM's test."""
    sums, beta, caps = work.sums, work.beta, work.caps
    for j in range(sums.size):
        sums[j] = 0.0
    for i in range(m):
        weight, row = beta[i], gram[work.members[i]]
        if weight != 0:
            for j in range(sums.size):
                sums[j] += weight * row[j]
    # Caps are rounded, so where every β belongs on a bound, Σβ = 0 keeps one just off it.
    top, bottom, slack = -np.inf, np.inf, 0.0
    for i in range(m):
        slack += 2e-7 * abs(beta[i])
    for i in range(m):
        g = work.g[i] = (1.0 if caps[i] > 0 else -1.0) - sums[work.members[i]]
        if beta[i] + slack < max(caps[i], 0.0):
            top = max(top, g)
        if beta[i] - slack > min(caps[i], 0.0):
            bottom = min(bottom, g)
    return top, bottom


@helper
def _mark(at: int, work: _Work) -> None:
    """Record which ways an active β can move."""
    i = work.active[0, at]
    work.rows[_RISE, at] = 0.0 if work.beta[i] < max(work.caps[i], 0.0) else -np.inf
    work.rows[_FALL, at] = 0.0 if work.beta[i] > min(work.caps[i], 0.0) else -np.inf


@helper
def _shrink(gram: Floats, m: int, top: float, bottom: float, work: _Work) -> int:
    """Gather the samples that may still move, and return their number."""
    rows, samples, size = work.rows, work.active[1], 0
    for i in range(m):
        work.active[0, size], samples[size] = i, work.members[i]
        _mark(size, work)
        rows[_G, size] = work.g[i] - (top + bottom) / 2
        rows[_DIAGONAL, size] = gram[samples[size], samples[size]]
        stuck = (rows[_RISE, size] < 0 and work.g[i] > top) or (rows[_FALL, size] < 0 and work.g[i] < bottom)
        size += not stuck
    width = whole_vectors(size)
    for at in range(size, width):
        rows[_G, at], rows[_RISE, at], rows[_FALL, at] = 0.0, -np.inf, -np.inf
    for i in range(size):
        source, target = gram[samples[i]], work.gram[i * width :]
        for j in range(size):
            target[j] = source[samples[j]]
    return size


@helper
def _iterate(size: int, budget: int, work: _Work) -> int:
    """Move pairs of active samples until they pass the test or the budget is spent."""
    rows, gram, beta, caps, width = work.rows, work.gram, work.beta, work.caps, whole_vectors(size)
    i, j, step = 0, 0, np.float32(0.0)
    for spent in range(budget):
        best, where, places = splat(-np.inf), splat(0.0), lane_numbers()
        for at in range(0, width, LANES):
            g = load(rows, _G, at) - (load(gram, i * width + at) - load(gram, j * width + at)) * step
            store(rows, g, _G, at)
            g += load(rows, _RISE, at)
            where, best = where_less(best, g, places, where), larger(g, best)
            places += LANES
        top = lane_max(best)
        i = int(lane_max(where_less(best, top, 0.0, where)))

        best, where, widest, places = splat(0.0), splat(0.0), splat(0.0), lane_numbers()
        own = rows[_DIAGONAL, i]
        floor = np.float32(1e-7) * own + np.float32(1e-12)
        for at in range(0, width, LANES):
            gap = larger(top - load(rows, _G, at) + load(rows, _FALL, at), 0.0)
            gain = gap * gap / larger(load(rows, _DIAGONAL, at) + own - 2.0 * load(gram, i * width + at), floor)
            where, best, widest = (
                where_less(best, gain, places, where),
                larger(gain, best),
                larger(gap, widest),
            )
            places += LANES
        if not lane_max(widest) >= 0.95 * TOLERANCE:
            return spent
        j = int(lane_max(where_less(best, lane_max(best), 0.0, where)))

        a, b = work.active[0, i], work.active[0, j]
        high, low = max(caps[a], 0.0), min(caps[b], 0.0)
        curvature = max(rows[_DIAGONAL, j] + own - np.float32(2.0) * gram[i * width + j], floor)
        move = min((top - rows[_G, j]) / curvature, high - beta[a], beta[b] - low)
        beta[a] = high if move == high - beta[a] else beta[a] + move
        beta[b] = low if move == beta[b] - low else beta[b] - move
        step = np.float32(move)
        _mark(i, work)
        _mark(j, work)
    return budget
