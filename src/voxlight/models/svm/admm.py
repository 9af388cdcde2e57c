"""The ADMM iteration and its stopping test, on vectors of any layout.

With the label-free M of `voxlight.models.residuals`, an iteration is

    z = clip(v);  u = y/ρ + 2z - v;  x = Mu;  v += 1.75 (x - z).

The iterate x has Σx = 0, and its g is y + ρ(x - u) up to a constant, so LIBSVM's test needs no product with K.
What passes is tested once more against K itself, as float32 has a floor. What fails then is left to SMO.

A state has a row for each of `CAP` (y·cap, or 0 in padding), `Y` (y/ρ), `V`, `U` and `X`.
"""

import numpy as np

from voxlight.jit.compiler import helper
from voxlight.jit.vectors import LANES, Floats, Vector, larger, load, smaller, splat, store, where_less
from voxlight.models.svm.problems import TOLERANCE

CAP, Y, V, U, X = range(5)

RHO = 0.42
"""At first ρ is this times the harmonic mean of the pivots of K + (3/C)·I."""

REVIEW = 16
"""That rule suits noise. With a strong signal, or samples in blocks, it is up to 20 times too low. So at
this iteration ρ is raised, if need be, until the two parts of v, which are z and g/ρ, have like norms."""

SLACK = 1e-4
"""β counts as on its bound within this share of the largest |β|. At 0.001, errors were ten times LIBSVM's."""

FIRST_TOLERANCE = 0.8 * TOLERANCE
"""For the test without K, which leaves room for the rounding that the test with K will show."""

RELAXATION = 1.75


@helper
def sign(cap: Vector) -> Vector:
    """Give y, which is 0 in padding."""
    return where_less(0.0, cap, 1.0, where_less(cap, 0.0, -1.0, 0.0))


@helper
def begin(state: Floats, start: int, stop: int, rho: Vector) -> None:
    """Start from v = 0, given `CAP`."""
    for i in range(start, stop, LANES):
        y = sign(load(state, CAP, i)) * (1.0 / rho)
        store(state, y, Y, i)
        store(state, y, U, i)
        store(state, 0.0, V, i)


@helper
def advance(state: Floats, stop: int) -> None:
    """Update v and u, given x = Mu."""
    for i in range(0, stop, LANES):
        cap, v = load(state, CAP, i), load(state, V, i)
        v += RELAXATION * (load(state, X, i) - _clip(v, cap))
        store(state, v, V, i)
        store(state, load(state, Y, i) - v + 2.0 * _clip(v, cap), U, i)


@helper
def squared_norms(state: Floats, start: int, stop: int) -> tuple[Vector, Vector]:
    """Give those of v - z and z."""
    dual = primal = splat(0.0)
    for i in range(start, stop, LANES):
        v = load(state, V, i)
        z = _clip(v, load(state, CAP, i))
        dual, primal = dual + (v - z) * (v - z), primal + z * z
    return dual, primal


@helper
def rise(ratio: float) -> float:
    """From the ratio of the squared norms, give the factor by which to raise ρ: 1 unless it is worth refactoring."""
    factor = 0.9 * np.sqrt(ratio)
    return min(factor, 20.0) if factor > 1.7 else 1.0


@helper
def rescale(state: Floats, stop: int, factor: Vector) -> None:
    """Carry the state over to a ρ that is higher by a factor."""
    for i in range(0, stop, LANES):
        v, y = load(state, V, i), load(state, Y, i) / factor
        z = _clip(v, load(state, CAP, i))
        v = where_less(1.0, factor, z + (v - z) / factor, v)
        store(state, v, V, i)
        store(state, y, Y, i)
        store(state, y - v + 2.0 * z, U, i)


@helper
def _clip(v: Vector, cap: Vector) -> Vector:
    return smaller(larger(v, smaller(cap, 0.0)), larger(cap, 0.0))


@helper
def reach(state: Floats, start: int, stop: int) -> tuple[Vector, Vector]:
    """Give the slack that x is allowed, and how far it is outside its box."""
    largest = outside = splat(0.0)
    for i in range(start, stop, LANES):
        cap, x = load(state, CAP, i), load(state, X, i)
        largest = larger(largest, larger(x, 0.0 - x))
        outside = larger(outside, _outside(x, cap))
    return SLACK * largest, outside


@helper
def sides(state: Floats, start: int, stop: int, slack: Vector) -> tuple[Vector, Vector]:
    """Give the highest g/ρ where x can rise, and the highest -g/ρ where it can fall."""
    rising = falling = splat(-np.inf)
    for i in range(start, stop, LANES):
        cap, x = load(state, CAP, i), load(state, X, i)
        g = load(state, Y, i) + (x - load(state, U, i))
        rising = larger(rising, where_less(x + slack, larger(cap, 0.0), g, -np.inf))
        falling = larger(falling, where_less(smaller(cap, 0.0), x - slack, 0.0 - g, -np.inf))
    return rising, falling


@helper
def use_exact(state: Floats, start: int, stop: int) -> Vector:
    """Given Kx in `U`, make `sides` give the exact g. Return Σx."""
    total = splat(0.0)
    for i in range(start, stop, LANES):
        store(state, sign(load(state, CAP, i)) - load(state, U, i), Y, i)
        store(state, load(state, X, i), U, i)
        total += load(state, X, i)
    return total


@helper
def leeway(state: Floats, start: int, stop: int, slack: Vector) -> Vector:
    """Sum the distances from their bounds of the x that count as on them. The final test adds it to its slack.

    As Σx = 0, they can hold one other x as far off its bound. Taken for a free one, that would pin the bias
    to an end of its interval where every β belongs on a bound, as with a small C.
    """
    total = splat(0.0)
    for i in range(start, stop, LANES):
        outside = _outside(load(state, X, i), load(state, CAP, i))
        total += where_less(0.0 - slack, outside, larger(outside, 0.0 - outside), 0.0)
    return total


@helper
def _outside(x: Vector, cap: Vector) -> Vector:
    return larger(x - larger(cap, 0.0), smaller(cap, 0.0) - x)
