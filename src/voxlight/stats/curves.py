"""Curves of decoding performance: Klecka's τ, its logistic fit, and its trend (Larsson et al. 2017)."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from voxlight.jit.compiler import kernel
from voxlight.stats.correlations import pearson

Floats = NDArray[np.floating]

MIN_LEVELS = 4
FITTED, NO_DECODING, TOO_FEW, NOT_CONVERGED = "fitted", "no decoding", "too few levels", "not converged"
BELOW, ABOVE, POOR_FIT = "below the range", "above the range", "poor fit"
_ALPHA = 0.05
_MARGIN = 0.25  # how far outside the levels a threshold is sought, as a share of their range
_FLATTEST = 0.5  # over the whole range
_STEEPEST = 8.0  # between two levels: a step, whose threshold any steeper fit would leave unsettled
_MAX_ITERATIONS = 1000
_SETTLED = 1e-7


def klecka_tau(accuracy: Floats, n_classes: int) -> Floats:
    """Give the proportional reduction in error: 0 at chance, and 1 without errors.

    >>> klecka_tau(np.array([0.25, 0.625, 1.0]), 4).tolist()
    [0.0, 0.5, 1.0]
    """
    return (accuracy * n_classes - 1) / (n_classes - 1)


@dataclass(frozen=True, eq=False)
class LogisticFits:
    """Least-squares fits of τ(x) = τmax / (1 + exp(-slope·(x - threshold))), with a value for each curve.

    A threshold and slope are there whatever the ``outcome``; a threshold outside the levels is moved to their edge.
    ``rank`` is higher where the threshold is lower, and equal thresholds are told apart by the curves' means.
    """

    threshold: Floats
    slope: Floats
    f: Floats
    p_value: Floats
    outcome: NDArray[np.str_]
    rank: Floats


def fit_logistic(x: Floats, tau: Floats, tau_max: Floats | float, *, rising: bool, n_repeats: int = 0) -> LogisticFits:
    """Fit each row of ``tau``, and compare the fit with a constant by an F test.

    The last ``n_repeats`` levels only repeat the one before them, and so add no degrees of freedom.

    >>> x = np.arange(8.0)
    >>> fit = fit_logistic(x, 0.8 / (1 + np.exp(-2 * (x - 3)))[None], 0.8, rising=True)
    >>> fit.threshold.round(4).tolist(), fit.slope.round(4).tolist(), fit.outcome.tolist()
    ([3.0], [2.0], ['fitted'])
    """
    from scipy.special import fdtrc

    top, sign, span = np.broadcast_to(tau_max, len(tau)), 1.0 if rising else -1.0, np.ptp(x) or 1.0
    shares, places = tau / np.where(top > 0, top, 1)[:, None], sign * (x - x[0]) / span
    middle, log_slope, settled = _least_squares(places, shares)
    n = len(x) - n_repeats
    errors = np.square(_logistic(places, middle, log_slope) - shares)[:, :n].sum(axis=1)
    f = np.maximum(n * shares[:, :n].var(axis=1) - errors, 0) / np.maximum(errors, 1e-30) * max(n - 2, 0)
    p_value, threshold = fdtrc(1, max(n - 2, 1), f), x[0] + sign * span * middle
    faults = {
        NO_DECODING: ~(top > 0),
        TOO_FEW: np.full(len(tau), n < MIN_LEVELS),
        BELOW: threshold < x[0],
        ABOVE: threshold > x[-1],
        NOT_CONVERGED: ~settled | (log_slope <= np.log(_FLATTEST)),
        POOR_FIT: ~(p_value < _ALPHA),
    }
    threshold = threshold.clip(x[0], x[-1])
    rank = (-threshold / span).round(4) + 1e-6 * sign * np.tanh(shares.mean(axis=1) / 4)
    outcome = np.select(list(faults.values()), list(faults), FITTED)
    return LogisticFits(threshold, sign * np.exp(log_slope) / span, f, p_value, outcome, rank)


def logistic_curve(x: Floats, tau_max: float, threshold: float, slope: float) -> Floats:
    """Evaluate a fit."""
    return tau_max * (1 + np.tanh(slope * (x - threshold) / 2)) / 2


def _logistic(places: Floats, middle: Floats, log_slope: Floats) -> Floats:
    return (1 + np.tanh(np.exp(log_slope)[:, None] / 2 * (places - middle[:, None]))) / 2


def _least_squares(places: Floats, shares: Floats) -> tuple[Floats, Floats, NDArray[np.bool_]]:
    """Start each curve at its best point of a grid, and descend from there."""
    low = np.array([places.min() - _MARGIN, np.log(_FLATTEST)])
    high = np.array([places.max() + _MARGIN, np.log(_STEEPEST * max(len(places) - 1, 1))])
    grid = np.stack(np.meshgrid(*map(np.linspace, low, high, (61, 10))), axis=-1).reshape(-1, 2)
    curves, settled = _logistic(places, *grid.T), np.zeros(len(shares), bool)
    best = grid[(shares @ curves.T - np.square(curves).sum(axis=1) / 2).argmax(axis=1)]
    _descend(places, np.ascontiguousarray(shares), low, high, best, settled)
    return best[:, 0], best[:, 1], settled


@kernel
def _descend(places: Floats, shares: Floats, low: Floats, high: Floats, best: Floats, settled: Any) -> None:
    """Improve each curve's middle and log slope by Levenberg and Marquardt's method, within the bounds."""
    for curve in range(len(shares)):
        middle, log_slope, damping = best[curve, 0], best[curve, 1], 1e-2
        new_middle, new_log_slope, error = middle, log_slope, np.inf
        by_middle = by_slope = aa = ab = bb = 0.0
        for _ in range(_MAX_ITERATIONS):
            slope, sums = np.exp(new_log_slope), (0.0, 0.0, 0.0, 0.0, 0.0, 0.0)
            for i in range(places.size):
                fit = 1 / (1 + np.exp(-slope * (places[i] - new_middle)))
                e, a = shares[curve, i] - fit, -slope * fit * (1 - fit)
                b = a * (new_middle - places[i])
                sums = (
                    sums[0] + e * e,
                    sums[1] + a * e,
                    sums[2] + b * e,
                    sums[3] + a * a,
                    sums[4] + a * b,
                    sums[5] + b * b,
                )
            damping *= 0.4 if sums[0] < error else 6.0
            if sums[0] < error:
                (error, by_middle, by_slope, aa, ab, bb), middle, log_slope = sums, new_middle, new_log_slope
            held = (middle <= low[0] and by_middle < 0) or (middle >= high[0] and by_middle > 0)
            held |= (log_slope <= low[1] and by_slope < 0) or (log_slope >= high[1] and by_slope > 0)
            # A parameter that presses on its bound must not steer the other.
            p, q, r = aa + (aa + 1e-6) * (damping + 1e-9), 0.0 if held else ab, bb + (bb + 1e-6) * (damping + 1e-9)
            new_middle = min(max(middle + (r * by_middle - q * by_slope) / (p * r - q * q), low[0]), high[0])
            new_log_slope = min(max(log_slope + (p * by_slope - q * by_middle) / (p * r - q * q), low[1]), high[1])
            if max(abs(new_middle - middle), abs(new_log_slope - log_slope)) < _SETTLED:
                settled[curve] = True
                break
        best[curve, 0], best[curve, 1] = middle, log_slope


def spearman_trend(values: Floats) -> Floats:
    """Give Spearman's correlation of each column with its row's number. A constant gives 0.

    >>> spearman_trend(np.array([[1.0, 5], [3, 5], [2, 5]])).round(6).tolist()
    [0.5, 0.0]
    """
    values = values.round(12)
    ranks = sum((values > row) + 0.5 * (values == row) for row in values)
    return pearson(np.asarray(ranks), np.arange(len(values), dtype=float)).round(12)
