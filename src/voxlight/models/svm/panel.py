"""ADMM for two classes under many labelings: a panel of them advances by one product with their shared M."""

from typing import NamedTuple

import numpy as np

from voxlight.jit.compiler import helper, kernel
from voxlight.jit.matrices import ROWS, eliminate, mirror, multiply
from voxlight.jit.vectors import (
    LANES,
    Floats,
    Ints,
    aligned,
    lane_max,
    lane_sum,
    load,
    padded,
    splat,
    store,
    whole_vectors,
)
from voxlight.models.base import Targets
from voxlight.models.gram import Grams
from voxlight.models.svm import admm
from voxlight.models.svm.admm import CAP, U, X
from voxlight.models.svm.problems import TOLERANCE, Problems, Solutions

import os

_SLOTS = int(os.environ.get("SLOTS", 16))
_PILOT = 16  # labelings on which one value of ρ is tried


class _Work(NamedTuple):
    system: Floats  # float64, for factoring
    square: Floats  # float64
    first: Floats  # M; or W, where few features make M = I - WWᵀ cheaper
    second: Floats  # Wᵀ
    thin: Floats  # uW
    panel: Floats  # (5, _SLOTS, n): the state of the labeling in each slot
    state: Floats  # the same memory, with the slots end to end
    slots: Ints  # (2, _SLOTS): the labeling in each slot, and the iteration at which it came


def solve_in_panel(grams: Grams, labels: Targets, problems: Problems, C: float, out: Solutions) -> int:
    """Solve what can be solved in float32, and return the number of iterations."""
    n, sets = grams.n, grams.sets
    ranks = np.where(2 * (sets.sizes + LANES) < n, sets.sizes + 1, 0)  # of W, or 0 to use M
    side = padded(int(ranks.max()) if ranks.all() else n)
    panel = aligned(5, _SLOTS, n)
    work = _Work(
        system=aligned(side, side + n, dtype=np.float64),
        square=aligned(1 if ranks.all() else n + ROWS, n, dtype=np.float64),
        first=aligned(n, side),
        second=aligned(side if ranks.any() else 1, n),
        thin=aligned(_SLOTS, side),
        panel=panel,
        state=panel.reshape(5, -1),
        slots=np.zeros((2, _SLOTS), np.int64),
    )
    caps = aligned(len(labels), n)
    _spread_caps(labels, problems.caps, caps)
    return _solve(grams.matrices, grams.scaled, sets.indptr, sets.indices, ranks, n, caps, C, work, out)


@kernel
def _spread_caps(labels: Ints, class_caps: Floats, caps: Floats) -> None:
    for row in range(len(labels)):
        negative, positive = -class_caps[row, 0], class_caps[row, 1]
        for i in range(labels.shape[1]):
            caps[row, i] = positive if labels[row, i] else negative


@kernel
def _solve(
    grams: Floats,
    scaled: Floats,
    indptr: Ints,
    indices: Ints,
    ranks: Ints,
    n: int,
    caps: Floats,
    C: float,
    work: _Work,
    out: Solutions,
) -> int:
    total = 0
    for s in range(len(grams)):
        gram, features, rank = grams[s], indices[indptr[s] : indptr[s + 1]], ranks[s]
        rho = best = admm.RHO * _factor(gram, scaled, features, rank, n, admm.RIDGE / C, work)
        # On real data the rule can be off by a factor of five, so on hard problems the first labelings
        # try higher values, or else a lower one, for as long as that pays.
        start, fewest, step, built = 0, np.inf, 2.5, 0.0
        while start < len(caps):
            piloting = step != 1 and len(caps) - start >= 8 * _PILOT
            stop = start + _PILOT if piloting else len(caps)
            rho = rho if piloting else best
            if rho != built:
                _factor(gram, scaled, features, rank, n, rho, work)
                _build_operator(rank, n, rho, work)
            spent = _iterate(caps[start:stop], rank, n, rho, work, out.beta[s, start:stop])
            if spent < 0.9 * fewest:
                best, fewest, step = rho, spent, step if spent > 32 * _PILOT else 1.0
            else:
                step = 0.5 if start == _PILOT else 1.0
            built, rho, start, total = rho, best * step, stop, total + spent
        _verify(gram, caps, n, max(best, 1 / C), work, out.beta[s], out.bias[s])
    return total


@helper
def _factor(
    gram: Floats, scaled: Floats, features: Ints, rank: int, n: int, rho: float, work: _Work
) -> float:
    """Factor K + ρI = RᵀR and leave R⁻ᵀ on the system's right; or factor XᵀX + ρI and leave Wᵀ = R⁻ᵀXᵀ.

    Returns the harmonic mean of the n pivots.
    """
    system, side = work.system, rank - 1 if rank else n
    right = whole_vectors(side)
    for i in range(side):
        row, tail = system[i], system[i, right : right + n]
        for j in range(row.size):
            row[j] = 0.0
        if rank:
            source = scaled[features[i]]
            for j in range(n):
                tail[j] = source[j]
            for k in range(i + 1):
                product, other = 0.0, system[k, right:]
                for j in range(n):
                    product += tail[j] * other[j]
                system[k, i] = product
        else:
            for j in range(n):  # a constant leaves M as it is, and lifts the zero eigenvalue of a centred K
                row[j] = gram[i, j] + np.float64(gram[0, 0]) / n
            tail[i] = 1.0
        row[i] += rho
    eliminate(system, side, right + n)
    total = (n - side) / rho
    for i in range(side):
        total += 1 / system[i, i] ** 2
    return n / total


@helper
def _build_operator(rank: int, n: int, rho: float, work: _Work) -> None:
    """Turn what `_factor` left into M, or into W and Wᵀ."""
    system, square = work.system, work.square
    right = whole_vectors(rank - 1 if rank else n)
    if rank:
        for k in range(rank):
            for i in range(n):
                value = system[k, right + i] if k < rank - 1 else 1 / np.sqrt(n)
                work.first[i, k] = work.second[k, i] = value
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
            work.first[i, j] = rho * (square[i, j] - share * sums[j])


@helper
def _iterate(caps: Floats, rank: int, n: int, rho: float, work: _Work, beta: Floats) -> int:
    """Run labelings through the panel, refilling each slot as its labeling passes."""
    panel, state, slots, width = work.panel, work.state, work.slots, caps.shape[1]
    period, tolerance = 4 if n < 48 else 2, admm.FIRST_TOLERANCE / rho
    active = waiting = clock = spent = 0
    while active or waiting < len(caps):
        while active < _SLOTS and waiting < len(caps):
            for i in range(0, n, LANES):
                store(panel, load(caps, waiting, i), CAP, active, i)
            admm.begin(state, active * width, (active + 1) * width, splat(rho))
            slots[0, active], slots[1, active] = waiting, clock
            active, waiting = active + 1, waiting + 1
        for turn in range(period):
            if turn:
                admm.advance(state, active * width)
            _apply_operator(active, rank, n, work)
        clock, spent = clock + period, spent + period * active
        for slot in range(active - 1, -1, -1):
            top, bottom = _test(state, slot * width, (slot + 1) * width, np.float32(0))
            if top - bottom < tolerance or clock - slots[1, slot] >= admm.MAX_ITERATIONS:
                active -= 1
                for i in range(0, n, LANES):
                    store(beta, load(panel, X, slot, i), slots[0, slot], 0, i)
                    for part in range(5):
                        store(panel, load(panel, part, active, i), part, slot, i)
                slots[0, slot], slots[1, slot] = slots[0, active], slots[1, active]
        admm.advance(state, active * width)
    return spent


@helper
def _apply_operator(active: int, rank: int, n: int, work: _Work) -> None:
    u, x = work.panel[U], work.panel[X]
    multiply(work.thin if rank else x, u.T, work.first, None, n, (0, active), (0, rank if rank else n), 0)
    if rank:
        for i in range(0, active * u.shape[1], LANES):
            store(work.state, load(work.state, U, i), X, i)
        multiply(x, work.thin.T, work.second, None, rank, (0, active), (0, n), -1)


@helper
def _test(state: Floats, start: int, stop: int, excess: float) -> tuple[float, float]:
    """Give the two sides of LIBSVM's test, or infinities if x is outside its box."""
    slacks, outside = admm.reach(state, start, stop)
    slack = lane_max(slacks)
    if not lane_max(outside) <= slack:
        return np.float32(np.inf), np.float32(-np.inf)
    rising, falling = admm.sides(state, start, stop, splat(slack + excess))
    return lane_max(rising), -lane_max(falling)


@helper
def _verify(
    gram: Floats, caps: Floats, n: int, scale: float, work: _Work, beta: Floats, bias: Floats
) -> None:
    """Test each solution against K, and give those that pass their bias."""
    panel, width = work.panel, caps.shape[1]
    for start in range(0, len(caps), _SLOTS):
        count = min(_SLOTS, len(caps) - start)
        for slot in range(count):
            for i in range(0, n, LANES):
                store(panel, load(beta, start + slot, 0, i), X, slot, i)
                store(panel, load(caps, start + slot, i), CAP, slot, i)
        multiply(panel[U], panel[X].T, gram, None, n, (0, count), (0, n), 0)
        for slot in range(count):
            total, excess = admm.use_exact(work.state, slot * width, (slot + 1) * width)
            top, bottom = _test(work.state, slot * width, (slot + 1) * width, lane_sum(excess))
            if top - bottom < TOLERANCE and abs(lane_sum(total)) * scale < TOLERANCE:
                bias[start + slot, 0] = (top + bottom) / 2
