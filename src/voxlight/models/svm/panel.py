"""ADMM for two classes under many labelings: a panel of them advances by one product with their shared M."""

from typing import NamedTuple

import numpy as np

from voxlight.jit.compiler import helper, kernel
from voxlight.jit.matrices import multiply
from voxlight.jit.vectors import LANES, Floats, Ints, aligned, lane_max, lane_sum, load, splat, store
from voxlight.models import residuals
from voxlight.models.base import Targets
from voxlight.models.gram import Grams
from voxlight.models.residuals import Residuals
from voxlight.models.svm import admm
from voxlight.models.svm.admm import CAP, U, X
from voxlight.models.svm.problems import TOLERANCE, Problems, Solutions

_SLOTS = 16
_MAX_ITERATIONS = 2000


class _Work(NamedTuple):
    room: Residuals
    panel: Floats  # (5, _SLOTS, n): the state of the labeling in each slot
    state: Floats  # the same memory, with the slots end to end
    slots: Ints  # (2, _SLOTS): the labeling in each slot, and the iteration at which it came


def solve_in_panel(grams: Grams, labels: Targets, problems: Problems, C: float, out: Solutions) -> int:
    """Solve what can be solved in float32, and return the number of iterations."""
    panel, caps = aligned(5, _SLOTS, grams.n), aligned(len(labels), grams.n)
    work = _Work(residuals.make_room(grams, _SLOTS), panel, panel.reshape(5, -1), np.zeros((2, _SLOTS), np.int64))
    _spread_caps(labels, problems.caps, caps)
    return _solve(grams, caps, C, work, out)


@kernel
def _spread_caps(labels: Ints, class_caps: Floats, caps: Floats) -> None:
    for row in range(len(labels)):
        negative, positive = -class_caps[row, 0], class_caps[row, 1]
        for i in range(labels.shape[1]):
            caps[row, i] = positive if labels[row, i] else negative


@kernel
def _solve(grams: Grams, caps: Floats, C: float, work: _Work, out: Solutions) -> int:
    total = 0
    for s in range(len(grams.matrices)):
        rho = admm.RHO * residuals.mean_pivot(grams, s, C, work.room)
        residuals.build(grams, s, rho, work.room)
        spent, rho = _iterate(grams, s, caps, rho, work, out.beta[s])
        _verify(grams.matrices[s], caps, grams.n, max(rho, 1 / C), work, out.beta[s], out.bias[s])
        total += spent
    return total


@helper
def _iterate(grams: Grams, s: int, caps: Floats, rho: float, work: _Work, beta: Floats) -> tuple[int, float]:
    """Run labelings through the panel, refilling each slot as its labeling passes. Return the iterations and ρ."""
    panel, state, slots, width, n = work.panel, work.state, work.slots, caps.shape[1], grams.n
    period, rank = 4 if n < 48 else 2, residuals.rank_of(grams, s)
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
            residuals.apply(work.room, rank, n, panel[U], active, panel[X])
        clock, spent = clock + period, spent + period * active
        for slot in range(active - 1, -1, -1):
            top, bottom = _test(state, slot * width, (slot + 1) * width, False)
            if (top - bottom) * rho < admm.FIRST_TOLERANCE or clock - slots[1, slot] >= _MAX_ITERATIONS:
                active -= 1
                for i in range(0, n, LANES):
                    store(beta, load(panel, X, slot, i), slots[0, slot], 0, i)
                    for part in range(5):
                        store(panel, load(panel, part, active, i), part, slot, i)
                slots[0, slot], slots[1, slot] = slots[0, active], slots[1, active]
        admm.advance(state, active * width)
        if clock == admm.REVIEW:
            rho = _review(grams, s, active, rho, work)
    return spent, rho


@helper
def _review(grams: Grams, s: int, active: int, rho: float, work: _Work) -> float:
    """Raise ρ if most of the first labelings are still running, and call for it."""
    width, count, logs = work.panel.shape[2], 0, 0.0
    for slot in range(active):
        if work.slots[1, slot] == 0:
            dual, primal = admm.squared_norms(work.state, slot * width, (slot + 1) * width)
            count, logs = count + 1, logs + np.log(lane_sum(dual) / lane_sum(primal))
    factor = admm.rise(np.exp(logs / count)) if 2 * count > active else 1.0
    if factor > 1:
        admm.rescale(work.state, active * width, splat(factor))
        residuals.build(grams, s, rho * factor, work.room)
    return rho * factor


@helper
def _test(state: Floats, start: int, stop: int, final: bool) -> tuple[np.float32, np.float32]:
    """Give the two sides of LIBSVM's test, or infinities if x is outside its box."""
    slacks, outside = admm.reach(state, start, stop)
    slack = lane_max(slacks)
    if not lane_max(outside) <= slack:
        return np.float32(np.inf), np.float32(-np.inf)
    if final:
        slack += lane_sum(admm.leeway(state, start, stop, splat(slack)))
    rising, falling = admm.sides(state, start, stop, splat(slack))
    return lane_max(rising), -lane_max(falling)


@helper
def _verify(gram: Floats, caps: Floats, n: int, scale: float, work: _Work, beta: Floats, bias: Floats) -> None:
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
            total = admm.use_exact(work.state, slot * width, (slot + 1) * width)
            top, bottom = _test(work.state, slot * width, (slot + 1) * width, True)
            if top - bottom < TOLERANCE and abs(lane_sum(total)) * scale < TOLERANCE:
                bias[start + slot, 0] = (top + bottom) / 2
