"""The haemodynamic response to events, in closed form."""

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import gamma, gammainc

HRF_LENGTH_S = 32.0
# SPM's canonical response: a gamma density of shape 6, less a sixth of one of shape 16.
_PEAK, _UNDERSHOOT, _RATIO = 6, 16, 1 / 6


def event_responses(onsets_s: ArrayLike, durations_s: ArrayLike, times_s: ArrayLike) -> NDArray[np.float64]:
    """Predict the response to each event with SPM's canonical HRF.

    A long event levels off at 1. As in SPM, an event of duration 0 is an impulse with the area of one
    that lasts a second.

    Parameters
    ----------
    onsets_s, durations_s : arrays of shape (n_events,)
    times_s : array of shape (n_volumes,)

    Returns
    -------
    responses : array of shape (n_volumes, n_events)

    Examples
    --------
    >>> event_responses([0], [60], [0, 5, 50]).round(2).ravel().tolist()
    [0.0, 0.46, 1.0]
    """
    lags = np.subtract.outer(np.asarray(times_s, dtype=float), np.asarray(onsets_s, dtype=float))
    durations = np.broadcast_to(np.asarray(durations_s, dtype=float), lags.shape)
    active = (lags > 0) & (lags < durations + HRF_LENGTH_S)
    lags, durations = lags[active], durations[active]
    responses = np.zeros(active.shape)
    responses[active] = np.where(durations > 0, _step(lags) - _step(lags - durations), _impulse(lags))
    return responses / _step(HRF_LENGTH_S)


def _step(lags_s: ArrayLike) -> NDArray[np.float64]:
    lags = np.clip(lags_s, 0, HRF_LENGTH_S)
    return gammainc(_PEAK, lags) - _RATIO * gammainc(_UNDERSHOOT, lags)


def _impulse(lags_s: NDArray[np.float64]) -> NDArray[np.float64]:
    peak, undershoot = (lags_s ** (shape - 1) / gamma(shape) for shape in (_PEAK, _UNDERSHOOT))
    return np.exp(-lags_s) * (peak - _RATIO * undershoot)
