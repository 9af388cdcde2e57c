"""ADMM for small pairs of classes, fused: each GPU thread gathers, factors and solves one problem in its registers.

Vectors and matrices are tuples, which the compiler unrolls, of values that each hold one number for every thread.
A problem has ``2·HALF`` slots, the first half for its class with y = -1. Slots that a class cannot fill repeat a
member, and their rows of M are 0.

Σx = 0 is kept by eliminating slot 0. With Z = [-1ᵀ; I], M = Z H⁻¹ Zᵀ, where H = Zᵀ(K/ρ + I)Z. Only H's factor is
held: 231 numbers for 22 samples, where a thread has 255 registers.
"""

from typing import NamedTuple

import numpy as np
import torch
import triton
import triton.language as tl
from torch import Tensor

from voxlight.models.gpu.panel import FINAL, FIRST, INFINITY, NEAR, SETTLED, STEP
from voxlight.models.svm.problems import Problems

MAX_CLASS_SIZE = 14
"""Beyond it, much of the factor spills from the registers."""

MAX_ITERATIONS = 1000
THREADS = 32
_FIRST_TEST = tl.constexpr(12)
_INTERPRETED = tl.constexpr(triton.knobs.runtime.interpret)


class Slots(NamedTuple):
    """The problems of one fold, with a column for each."""

    members: Tensor  # (2·HALF, n_problems)
    counts: Tensor  # (2, n_problems)
    caps: Tensor  # (2, n_problems)
    padded: bool


def fill_slots(problems: Problems, device: str) -> Slots:
    """Lay out every pair under every labeling, with labelings varying fastest."""
    counts = np.diff(problems.starts)
    places = problems.starts[:, :-1, None] + np.minimum(np.arange(counts.max()), counts[..., None] - 1)
    members = problems.order[np.arange(len(counts))[:, None, None], places].astype(np.int32)
    sides = torch.as_tensor(problems.pairs.T.copy(), device=device)
    slots = torch.as_tensor(members, device=device).permute(1, 2, 0)[sides].transpose(1, 2)
    each = (torch.as_tensor(own, device=device).T[sides].flatten(1) for own in (counts.astype(np.int32), problems.caps))
    flat, sizes, caps = (own.contiguous() for own in (slots.flatten(2).flatten(0, 1), *each))
    return Slots(flat, sizes, caps, bool(counts.min() < counts.max()))


def solve(grams: Tensor, rho: Tensor, slots: Slots) -> Tensor:
    """Give decision values as (n_sets, n_test, n_problems), not finite where unsolved."""
    (n_sets, n_all, n), (size, n_problems) = grams.shape, slots.members.shape
    out = torch.empty(n_sets, n_all - n, n_problems, dtype=torch.float32, device=grams.device)
    inputs = (grams / rho[:, None, None]).float().contiguous(), rho.float(), *slots[:3]
    sizes = n, n_all - n, n_problems, MAX_ITERATIONS
    grid = (n_sets * triton.cdiv(n_problems, THREADS),)
    _solve[grid](*inputs, out, *sizes, size // 2, slots.padded, THREADS, num_warps=THREADS // 32, num_stages=1)
    return out


@triton.jit(do_not_specialize=["n", "n_test", "n_problems", "limit"])
def _solve(
    grams: tl.tensor,
    rhos: tl.tensor,
    all_members: tl.tensor,
    all_counts: tl.tensor,
    all_caps: tl.tensor,
    out: tl.tensor,
    n: tl.tensor,
    n_test: tl.tensor,
    n_problems: tl.tensor,
    limit: tl.tensor,
    HALF: tl.constexpr,
    PADDED: tl.constexpr,
    WIDTH: tl.constexpr,
) -> None:
    n_blocks = tl.cdiv(n_problems, WIDTH)
    s = (tl.program_id(0) // n_blocks).to(tl.int64)
    wanted = tl.program_id(0) % n_blocks * WIDTH + tl.arange(0, WIDTH)
    problems = tl.minimum(wanted, n_problems - 1)
    rho, gram = tl.load(rhos + s), grams + s * (n + n_test) * n
    caps = rho * _read(all_caps + problems), rho * _read(all_caps + n_problems + problems)
    counts = _read(all_counts + problems), _read(all_counts + n_problems + problems)
    matrix = _factor(gram, n, _list(all_members + problems, n_problems, HALF), counts, HALF, PADDED)
    x = _iterate(matrix, caps, counts, limit, HALF, PADDED)

    members = _list(all_members + problems, n_problems, HALF)
    top, bottom = _sides(x, _exact_gradient(gram, n, members, x, HALF), caps, counts, HALF, PADDED, True)
    bias = tl.where(top - bottom < FINAL, (top + bottom) / 2, INFINITY)
    t = n_test * 0
    while t < n_test:
        value = bias
        for i in tl.static_range(2 * HALF):
            value += x[i] * _read(gram + ((n + t) * n + members[i]))
        tl.store(out + (s * n_test + t) * n_problems + wanted, value, wanted < n_problems)
        t += 1


@triton.jit
def _read(places: tl.tensor) -> tl.tensor:
    """Do ``tl.load`` out of the compiler's sight.

    Its search for coalesced loads takes minutes over hundreds of them, and it would merge the two readings of K.
    """
    if _INTERPRETED:
        values = tl.load(places)
    else:
        values = tl.inline_asm_elementwise("ld.global.nc.b32 $0, [$1];", "=r,l", [places], tl.int32, False, 1)
    return values.to(places.dtype.element_ty, bitcast=True)


@triton.jit
def _list(first: tl.tensor, stride: tl.tensor, HALF: tl.constexpr) -> tl.tuple:
    members = ()
    for i in tl.static_range(2 * HALF):
        members += (_read(first + i * stride),)
    return members


@triton.jit
def _factor(
    gram: tl.tensor, n: tl.tensor, members: tl.tuple, counts: tl.tuple, HALF: tl.constexpr, PADDED: tl.constexpr
) -> tl.tuple:
    """Gather H = LDLᵀ and factor it, a row at a time. Each row of L ends with its 1/D, which is 0 in padding."""
    corner, edge, rows = _read(gram + members[0] * (n + 1)), (), ()
    for i in tl.static_range(1, 2 * HALF):
        source = gram + members[i] * n
        edge += (_read(source + members[0]),)
        shift, scaled, row = corner + 1 - edge[i - 1], (), ()
        pivot = _read(source + members[i]) - edge[i - 1] + shift + 1
        for j in tl.static_range(i - 1):
            value = _read(source + members[j + 1]) - edge[j] + shift
            for k in tl.static_range(j):
                value -= scaled[k] * rows[j][k]
            scaled += (value,)
        for j in tl.static_range(i - 1):
            row += (scaled[j] * rows[j][j],)
            pivot -= scaled[j] * row[j]
        row += (tl.where(i % HALF < counts[i // HALF], 1 / pivot, 0.0) if PADDED else 1 / pivot,)
        rows += (row,)
    return rows


@triton.jit
def _iterate(
    matrix: tl.tuple, caps: tl.tuple, counts: tl.tuple, limit: tl.tensor, HALF: tl.constexpr, PADDED: tl.constexpr
) -> tl.tuple:
    v = ()
    for _ in tl.static_range(2 * HALF):
        v += (tl.zeros_like(caps[0]),)
    x, step, left = v, v[0] + STEP, limit
    while left > 0:
        left -= 1
        x = _apply(matrix, v, caps, HALF)
        if (left % 2 == 0) & (limit - left >= _FIRST_TEST):
            g = ()
            for i in tl.static_range(2 * HALF):
                g += (x[i] - 2 * _clip(v[i], caps, i // HALF) + v[i],)
            top, bottom = _sides(x, g, caps, counts, HALF, PADDED, False)
            step = tl.where(top - bottom < SETTLED, 0.0, step)
            left = tl.where(tl.max(top - bottom) < FIRST, 0, left)
        moved = ()
        for i in tl.static_range(2 * HALF):
            moved += (v[i] + step * (x[i] - _clip(v[i], caps, i // HALF)),)
        v = moved
    return x


@triton.jit
def _clip(v: tl.tensor, caps: tl.tuple, SIDE: tl.constexpr) -> tl.tensor:
    return tl.minimum(tl.maximum(v, 0.0), caps[1]) if SIDE else tl.maximum(tl.minimum(v, 0.0), -caps[0])


@triton.jit
def _apply(matrix: tl.tuple, v: tl.tuple, caps: tl.tuple, HALF: tl.constexpr) -> tl.tuple:
    """Give x = Mu."""
    first, forward, x = 2 * _clip(v[0], caps, 0) - v[0], (), ()
    for i in tl.static_range(1, 2 * HALF):
        value = 2 * (i // HALF) + 2 * _clip(v[i], caps, i // HALF) - v[i] - first  # Zᵀu
        for j in tl.static_range(i - 1):
            value -= matrix[i - 1][j] * forward[j]
        forward += (value,)
    total = tl.zeros_like(first)
    for j in tl.static_range(2 * HALF - 2, -1, -1):
        value = forward[j] * matrix[j][j]
        for i in tl.static_range(2 * HALF - 2, j, -1):
            value -= matrix[i][j] * x[i - j - 1]
        head = (value,)
        x, total = head + x, total - value
    head = (total,)
    return head + x


@triton.jit
def _exact_gradient(gram: tl.tensor, n: tl.tensor, members: tl.tuple, x: tl.tuple, HALF: tl.constexpr) -> tl.tuple:
    g = ()
    for i in tl.static_range(2 * HALF):
        row = gram + members[i] * n
        own, others = 2 * (i // HALF) - 1 - _read(row + members[i]) * x[i], ()
        for j in tl.static_range(i):
            product = _read(row + members[j])
            own -= product * x[j]
            others += (g[j] - product * x[i],)
        others += (own,)
        g = others
    return g


@triton.jit
def _sides(
    x: tl.tuple,
    g: tl.tuple,
    caps: tl.tuple,
    counts: tl.tuple,
    HALF: tl.constexpr,
    PADDED: tl.constexpr,
    LAST: tl.constexpr,
) -> tl.tuple:
    """Give the two sides of LIBSVM's test. The first is infinite where x is outside its box."""
    largest, outside = tl.zeros_like(x[0]), tl.zeros_like(x[0])
    for i in tl.static_range(2 * HALF):
        largest = tl.maximum(largest, tl.abs(x[i]))
        outside = tl.maximum(outside, tl.abs(x[i] - _clip(x[i], caps, i // HALF)))
    slack, top, bottom = NEAR * largest, tl.zeros_like(x[0]) - INFINITY, tl.zeros_like(x[0]) + INFINITY
    if LAST:
        for i in tl.static_range(2 * HALF):
            distance = tl.minimum(tl.abs(x[i]), tl.abs(tl.abs(x[i]) - caps[i // HALF]))
            slack += tl.where(distance <= NEAR * largest, distance, 0.0)
    for i in tl.static_range(2 * HALF):
        rises = x[i] < (caps[1] - slack if i // HALF else -slack)
        falls = x[i] > (slack if i // HALF else slack - caps[0])
        if PADDED:
            rises &= i % HALF < counts[i // HALF]
            falls &= i % HALF < counts[i // HALF]
        top, bottom = tl.where(rises, tl.maximum(top, g[i]), top), tl.where(falls, tl.minimum(bottom, g[i]), bottom)
    return tl.where(outside <= NEAR * largest, top, INFINITY), bottom
