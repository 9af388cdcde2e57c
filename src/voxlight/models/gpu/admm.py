"""The iteration and the tests of `voxlight.models.svm.admm`, in plain PyTorch, for problems of any size.

A problem is a row of y·cap, with 0 for the samples of other classes, so that all of a set's problems share one M.
Everything is multiplied by ρ: x is ρβ, and the iteration is

    z = clip(v);  u = y + 2z - v;  x = Mu;  v += 1.75 (x - z),  with g = y + x - u up to a constant.
"""

import torch
from torch import Tensor

from voxlight.models.gpu.grams import factor, invert
from voxlight.models.residuals import RIDGE
from voxlight.models.svm.admm import FIRST_TOLERANCE, RELAXATION, REVIEW, RHO, SLACK
from voxlight.models.svm.problems import TOLERANCE

MAX_ITERATIONS = 2000
BYTES = 112
"""The most memory that `solve` takes, for each sample of each problem."""

_PERIOD = 8


def choose_rho(gram: Tensor, caps: Tensor, C: float) -> tuple[Tensor, Tensor]:
    """Give each set's ρ and M. A few problems are run as far as the review, and raise ρ if they call for it."""
    pivots = factor(gram, gram.new_full((len(gram),), RIDGE / C)).diagonal(dim1=1, dim2=2).square()
    rho = RHO / pivots.reciprocal().mean(1)
    matrix = residual_matrix(gram, rho)
    y, low, high = _boxes(caps, rho, torch.float32)
    v, x, u = _advance(matrix.float(), torch.zeros_like(low), y, low, high, REVIEW)
    running, z = ~(_gap(x, y + x - u, low, high) < FIRST_TOLERANCE), v.clamp(low, high)
    logs = torch.where(running, ((v - z).norm(dim=2) / z.norm(dim=2)).log(), 0.0)
    rise = 0.9 * (logs.sum(1) / running.sum(1)).exp()
    raised = ((2 * running.sum(1) > running.shape[1]) & (rise > 1.7)).nonzero()[:, 0]
    if len(raised):
        rho[raised] *= rise[raised].clamp(max=20)
        matrix[raised] = residual_matrix(gram[raised], rho[raised])
    return rho, matrix


def residual_matrix(gram: Tensor, rho: Tensor) -> Tensor:
    """Give the M of `voxlight.models.residuals`."""
    inverse = invert(gram, rho)
    sums = inverse.sum(2, keepdim=True)
    return inverse.addcmul_(sums, sums.mT / sums.sum(1, keepdim=True), value=-1).mul_(rho[:, None, None])


def solve(grams: Tensor, matrix: Tensor, rho: Tensor, caps: Tensor, C: float) -> Tensor:
    """Iterate in the precision of M. Give decision values as (n_sets, n_test, n_problems), NaN where unsolved.

    ``caps`` is (n_problems, n), or has problems for each set.
    """
    n = grams.shape[2]
    y, low, high = _boxes(caps, rho, matrix.dtype)
    x = _iterate(matrix, y, low, high).double()
    products = x @ grams.mT / rho[:, None, None]
    top, bottom = _sides(x, y - products[..., :n], low, high, final=True)
    balanced = x.sum(2).abs() * (1 / (C * rho)).clamp(min=1)[:, None] < TOLERANCE
    bias = torch.where((top - bottom < TOLERANCE) & balanced, (top + bottom) / 2, torch.nan)
    return (products[..., n:] + bias[..., None]).mT.float()


def _boxes(caps: Tensor, rho: Tensor, dtype: torch.dtype) -> tuple[Tensor, Tensor, Tensor]:
    scaled = caps.to(dtype) * rho.to(dtype)[:, None, None]
    return scaled.sign(), scaled.clamp(max=0), scaled.clamp(min=0)


def _advance(matrix: Tensor, v: Tensor, y: Tensor, low: Tensor, high: Tensor, count: int) -> tuple[Tensor, ...]:
    for _ in range(count):
        z = v.clamp(low, high)
        u = torch.add(y, z, alpha=2).sub_(v)
        x = u @ matrix
        v = v.sub_(z.sub_(x), alpha=RELAXATION)
    return v, x, u


def _iterate(matrix: Tensor, y: Tensor, low: Tensor, high: Tensor) -> Tensor:
    """Give the x that first passed for each problem, or NaN. Those that have passed are dropped now and then."""
    out, v = low.new_full(low.shape, torch.nan), torch.zeros_like(low)
    waiting = torch.ones(low.shape[:2], dtype=torch.bool, device=low.device)
    places = torch.arange(waiting.numel(), device=low.device).view_as(waiting)
    for _ in range(0, MAX_ITERATIONS, _PERIOD):
        v, x, u = _advance(matrix, v, y, low, high, _PERIOD)
        passed = waiting & (_gap(x, y + x - u, low, high) < FIRST_TOLERANCE)
        out.flatten(0, 1)[places[passed]] = x[passed]
        waiting &= ~passed
        counts = waiting.sum(1)
        sets, most = counts.nonzero(), int(counts.max())
        if not most:
            break
        if len(sets) * most < 0.7 * waiting.numel():
            rows = (~waiting[sets[:, 0]]).byte().argsort(dim=1, stable=True)[:, :most]
            v, y, low, high, waiting, places = (each[sets, rows] for each in (v, y, low, high, waiting, places))
            matrix = matrix[sets[:, 0]]
    return out


def _gap(x: Tensor, g: Tensor, low: Tensor, high: Tensor) -> Tensor:
    return torch.sub(*_sides(x, g, low, high, final=False))


def _sides(x: Tensor, g: Tensor, low: Tensor, high: Tensor, *, final: bool) -> tuple[Tensor, Tensor]:
    """Give the two sides of LIBSVM's test. The first is infinite where x is outside its box."""
    slack, above, below = SLACK * x.abs().amax(2, keepdim=True), x - high, low - x
    outside = torch.maximum(above, below)
    inside = outside.amax(2) <= slack[..., 0]
    if final:
        slack = slack + torch.where(outside > -slack, outside.abs(), 0.0).sum(2, keepdim=True)
    top = torch.where(above < -slack, g, -torch.inf).amax(2)
    return torch.where(inside, top, torch.inf), torch.where(below < -slack, g, torch.inf).amin(2)
