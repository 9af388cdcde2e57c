"""The haemodynamic response to events."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import gamma, gammainc

from voxlight.data.errors import InputError, unknown

HRF_LENGTH_S = 32.0
_LONGEST_S = 120.0
_FINE_STEP_S = 0.01

Curve = Callable[[NDArray[np.float64]], NDArray[np.float64]]


@dataclass(frozen=True, eq=False)
class HRF:
    """A response function, which is 0 outside the lags from 0 to ``length_s``.

    ``step`` is the integral of ``impulse``. It is None for a measured response to whole events, which
    already holds their duration and is not convolved with it again.
    """

    name: str
    length_s: float
    impulse: Curve = field(repr=False)
    step: Curve | None = field(repr=False)


def _scaled(name: str, length_s: float, impulse: Curve, step: Curve, factor: float) -> HRF:
    return HRF(name, length_s, lambda lags: factor * impulse(lags), lambda lags: factor * step(lags))


def _two_gammas(name: str, peak_s: float, undershoot_s: float, width_s: float, ratio: float) -> HRF:
    shapes = peak_s / width_s, undershoot_s / width_s

    def impulse(lags: Any) -> Any:
        peak, undershoot = ((lags / width_s) ** (shape - 1) / gamma(shape) for shape in shapes)
        return np.exp(-lags / width_s) * (peak - ratio * undershoot) / width_s

    def step(lags: Any) -> Any:
        return gammainc(shapes[0], lags / width_s) - ratio * gammainc(shapes[1], lags / width_s)

    return _scaled(name, HRF_LENGTH_S, impulse, step, 1 / step(HRF_LENGTH_S))


def _mion() -> HRF:
    """Make AFNI's MION model, after Leite et al. (2002), but negative: activity lowers the signal."""
    terms, length_s = ((-0.184, 1.5), (0.330, 4.5), (0.670, 13.5)), 90.0

    def impulse(lags: Any) -> Any:
        return sum(area / decay_s * np.exp(-lags / decay_s) for area, decay_s in terms)

    def step(lags: Any) -> Any:
        return sum(area * -np.expm1(-lags / decay_s) for area, decay_s in terms)

    name = "the MION response (inverted, so that a fall in signal is a positive estimate)"
    return _scaled(name, length_s, impulse, step, -1 / step(length_s))


SPM = _two_gammas("SPM's canonical haemodynamic response", 6, 16, 1, 1 / 6)
NAMED = {"spm": SPM, "glover": _two_gammas("Glover's haemodynamic response", 6, 12, 0.9, 0.48), "mion": _mion()}


def choose_hrf(hrf: Any) -> HRF:
    """Turn a name, a function of seconds, or a pair of times and values into an HRF."""
    if isinstance(hrf, HRF):
        return hrf
    if isinstance(hrf, str):
        if hrf not in NAMED:
            raise unknown("HRF", hrf, [*NAMED, "own"])
        return NAMED[hrf]
    times, values = _samples(hrf)
    lags = np.linspace(0, times[-1], round(times[-1] / _FINE_STEP_S) + 1)
    fine = np.interp(lags, times, values, left=0)
    areas = np.append(0, np.cumsum((fine[1:] + fine[:-1]) / 2 * np.diff(lags)))
    # A response that adapts fully has no plateau to scale by.
    factor = 1 / max(abs(areas[-1]), 0.1 * np.abs(areas).max())
    name = "a response function supplied by the user"
    return _scaled(name, float(times[-1]), _through(lags, fine), _through(lags, areas), factor)


def measured_hrf(lags_s: NDArray[np.floating], values: NDArray[np.floating], name: str) -> HRF:
    """Make an HRF of the response to whole events, scaled to a peak of ±1."""
    if lags_s[0] > 1e-6:
        lags_s, values = np.append(0, lags_s), np.append(0, values)
    return HRF(name, float(lags_s[-1]), _through(lags_s, values / np.abs(values).max()), None)


def _through(lags_s: NDArray[np.floating], values: NDArray[np.floating]) -> Curve:
    return lambda lags: np.interp(lags, lags_s, values)


def _samples(hrf: Any) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    fix = (
        "Give a name, a function from an array of seconds to the response, or a pair (times_s, values) with "
        f"times that rise from 0 or more to between 1 and {_LONGEST_S:g} s, and finite values that are not all 0."
    )
    try:
        if callable(hrf):
            lags = np.arange(0, _LONGEST_S, _FINE_STEP_S)
            curve = np.asarray(hrf(lags), dtype=float)
            end = np.flatnonzero(~(np.abs(curve) < 1e-6 * np.abs(curve).max()))[-1] + 1
            hrf = lags[:end], curve[:end]
        times, values = np.array(hrf, dtype=float)
    except (TypeError, ValueError, IndexError) as error:
        raise InputError(f"hrf cannot be read ({error}). {fix}") from error
    rising = times.ndim == 1 and len(times) > 2 and times[0] >= 0 and (np.diff(times) > 0).all()
    if not (rising and 1 <= times[-1] <= _LONGEST_S and np.isfinite(values).all() and values.any()):
        raise InputError(f"hrf has the times {np.array2string(times, threshold=6)}, or unusable values. {fix}")
    return times, values


def event_responses(
    onsets_s: ArrayLike, durations_s: ArrayLike, times_s: ArrayLike, hrf: HRF = SPM
) -> NDArray[np.float64]:
    """Predict the response to each event.

    A long event levels off at 1. As in SPM, an event of duration 0 is an impulse with the area of one
    that lasts a second.

    Parameters
    ----------
    onsets_s, durations_s : arrays of shape (n_events,)
    times_s : array of shape (n_volumes,)
    hrf : HRF

    Returns
    -------
    responses : array of shape (n_volumes, n_events)

    Examples
    --------
    >>> event_responses([0], [60], [0, 5, 50]).round(2).ravel().tolist()
    [0.0, 0.46, 1.0]
    """
    lags = np.subtract.outer(np.asarray(times_s, dtype=float), np.asarray(onsets_s, dtype=float))
    durations = np.broadcast_to(np.asarray(durations_s, dtype=float) * (hrf.step is not None), lags.shape)
    active = (lags > -1e-9) & (lags < durations + hrf.length_s + 1e-9)
    lags, durations = np.maximum(lags[active], 0), durations[active]
    values = hrf.impulse(lags)
    if hrf.step is not None:
        on, off = (hrf.step(np.clip(since, 0, hrf.length_s)) for since in (lags, lags - durations))
        values = np.where(durations > 0, on - off, values)
    responses = np.zeros(active.shape)
    responses[active] = values
    return responses
