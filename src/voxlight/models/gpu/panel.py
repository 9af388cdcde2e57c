"""The fused form of `voxlight.models.gpu.admm`: a panel of problems stays on the chip from start to finish.

Products run on the tensor cores. Each factor is split into two float16 halves, and three of the four products
of halves give about 22 bits. One TF32 product gives 11, with which LIBSVM's test cannot pass.
"""

import torch
import triton
import triton.language as tl
from torch import Tensor

from voxlight.models.gpu import admm
from voxlight.models.svm.admm import FIRST_TOLERANCE, RELAXATION, SLACK
from voxlight.models.svm.problems import TOLERANCE

SHAPES = {16: (16, 1, 255), 32: (16, 1, 255), 64: (32, 4, 255), 128: (32, 8, 255), 256: (32, 8, 255)}
"""For each padded number of samples, the problems in a panel, its warps, and the registers of a thread."""

STEP, FIRST, FINAL, NEAR = (tl.constexpr(value) for value in (RELAXATION, FIRST_TOLERANCE, TOLERANCE, SLACK))
SETTLED = tl.constexpr(FIRST_TOLERANCE / 4)
"""A problem goes on while others in its panel do, which costs nothing, until its gap is this small."""
INFINITY = tl.constexpr(float("inf"))

_PERIOD = tl.constexpr(4)
_LARGEST = tl.constexpr(1024.0)  # matrices are scaled to this, so that their low halves do not underflow
_HELD = tl.constexpr(128)  # with more samples, shared memory holds one half of M at a time


def fits(n: int, shared_bytes: int) -> bool:
    """Tell whether a panel of so many samples fits in a GPU's shared memory."""
    side = _pad(n)
    return side in SHAPES and 2 * side * ((1 if side > _HELD.value else 2) * side + 2 * SHAPES[side][0]) <= shared_bytes


def _pad(n: int) -> int:
    return max(triton.next_power_of_2(n), 16)


def solve(grams: Tensor, matrix: Tensor, rho: Tensor, caps: Tensor, C: float) -> Tensor:
    """Do `voxlight.models.gpu.admm.solve`, for problems that all sets share."""
    (n_sets, n_all, n), n_problems = grams.shape, len(caps)
    side = _pad(n)
    width, warps, registers = SHAPES[side]
    out = torch.empty(n_sets, n_all - n, n_problems, dtype=torch.float32, device=grams.device)
    largest = grams.diagonal(dim1=1, dim2=2).amax(1).clamp(min=1e-300)
    tests = (grams[:, n:] / rho[:, None, None]).float().contiguous()
    halves = _halve(matrix, side), _halve(grams[:, :n] / largest[:, None, None], side)
    inputs = *halves, tests, (largest / rho).float(), rho.float(), caps.T.contiguous()
    sizes = n, n_all - n, n_problems, admm.MAX_ITERATIONS
    grid = (n_sets * triton.cdiv(n_problems, width),)
    _solve[grid](*inputs, out, C, *sizes, side, width, num_warps=warps, num_stages=1, maxnreg=registers)
    return out


def _halve(matrices: Tensor, side: int) -> Tensor:
    """Pad matrices whose elements are at most 1, and split them."""
    n, scaled = matrices.shape[1], matrices.float() * _LARGEST.value
    halves = torch.zeros(len(matrices), 2, side, side, dtype=torch.float16, device=matrices.device)
    halves[:, 0, :n, :n] = scaled
    halves[:, 1, :n, :n] = scaled.sub_(halves[:, 0, :n, :n])
    return halves


@triton.jit(do_not_specialize=["n", "n_test", "n_problems", "limit"])
def _solve(
    matrices: tl.tensor,
    grams: tl.tensor,
    all_tests: tl.tensor,
    units: tl.tensor,
    rhos: tl.tensor,
    all_caps: tl.tensor,
    out: tl.tensor,
    C: tl.tensor,
    n: tl.tensor,
    n_test: tl.tensor,
    n_problems: tl.tensor,
    limit: tl.tensor,
    SIDE: tl.constexpr,
    WIDTH: tl.constexpr,
) -> None:
    n_panels = tl.cdiv(n_problems, WIDTH)
    s = (tl.program_id(0) // n_panels).to(tl.int64)
    problems, i = tl.program_id(0) % n_panels * WIDTH + tl.arange(0, WIDTH), tl.arange(0, SIDE)
    rho = tl.load(rhos + s)
    places = i[:, None] * n_problems + tl.minimum(problems, n_problems - 1)[None, :]
    caps = rho * tl.load(all_caps + places, i[:, None] < n, 0.0)
    x = _iterate(_load(matrices, s, SIDE), caps, limit)

    g = _sign(caps) - _multiply(_load(grams, s, SIDE), x) * tl.load(units + s)
    top, bottom = _sides(x, g, caps, True)
    balanced = tl.abs(tl.sum(x, 0)) * tl.maximum(1 / (C * rho), 1.0) < FINAL
    bias = tl.where((top - bottom < FINAL) & balanced, (top + bottom) / 2, INFINITY)
    start = n_test * 0
    while start < n_test:  # Triton's interpreter cannot take a range of an argument
        t = start + tl.arange(0, 16)[:, None]
        tests = tl.load(all_tests + (s * n_test + t) * n + i[None, :], (t < n_test) & (i[None, :] < n), 0.0)
        values = tl.dot(tests, x, input_precision="tf32x3") + bias[None, :]
        wanted = (t < n_test) & (problems[None, :] < n_problems)
        tl.store(out + (s * n_test + t) * n_problems + problems[None, :], values, wanted)
        start += 16


@triton.jit
def _iterate(matrix: tl.tuple, caps: tl.tensor, limit: tl.tensor) -> tl.tensor:
    v, x = tl.zeros_like(caps), tl.zeros_like(caps)
    step = tl.full((caps.shape[1],), STEP, tl.float32)
    left = limit
    while left > 0:
        left -= 1
        z = tl.minimum(tl.maximum(v, tl.minimum(caps, 0.0)), tl.maximum(caps, 0.0))
        x = _multiply(matrix, _sign(caps) + 2 * z - v)
        if left % _PERIOD == 0:
            top, bottom = _sides(x, x - 2 * z + v, caps, False)
            step = tl.where(top - bottom < SETTLED, 0.0, step)
            left = tl.where(tl.max(top - bottom) < FIRST, 0, left)
        v += step[None, :] * (x - z)
    return x


@triton.jit
def _sign(caps: tl.tensor) -> tl.tensor:
    return tl.where(caps > 0, 1.0, tl.where(caps < 0, -1.0, 0.0))


@triton.jit
def _load(halves: tl.tensor, s: tl.tensor, SIDE: tl.constexpr) -> tl.tuple:
    """Give a matrix's halves, or where they are if both cannot be held."""
    square = halves + s * (2 * SIDE * SIDE) + (tl.arange(0, SIDE)[:, None] * SIDE + tl.arange(0, SIDE)[None, :])
    matrix = square, square + SIDE * SIDE
    return matrix if SIDE > _HELD else (tl.load(matrix[0]), tl.load(matrix[1]))


@triton.jit
def _multiply(matrix: tl.tuple, values: tl.tensor) -> tl.tensor:
    """The small products come first, as tensor cores truncate their sums."""
    high = values.to(tl.float16)
    low = (values - high.to(tl.float32)).to(tl.float16)
    small = tl.dot(tl.load(matrix[1]) if values.shape[0] > _HELD else matrix[1], high)
    first = tl.load(matrix[0]) if values.shape[0] > _HELD else matrix[0]
    return tl.dot(first, high, tl.dot(first, low, small)) * (1 / _LARGEST)


@triton.jit
def _sides(x: tl.tensor, g: tl.tensor, caps: tl.tensor, LAST: tl.constexpr) -> tl.tuple:
    slack = NEAR * tl.max(tl.abs(x), 0)[None, :]
    above, below = x - tl.maximum(caps, 0.0), tl.minimum(caps, 0.0) - x
    outside = tl.maximum(above, below)
    inside = outside <= slack
    if LAST:
        slack += tl.sum(tl.where(outside > -slack, tl.abs(outside), 0.0), 0)[None, :]
    top = tl.max(tl.where(inside, tl.where(above < -slack, g, -INFINITY), INFINITY), 0)
    return top, tl.min(tl.where(below < -slack, g, INFINITY), 0)
