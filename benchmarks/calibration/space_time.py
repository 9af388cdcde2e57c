"""Elimination and the bilinear model."""

import numpy as np
import small_series
from scipy.signal import lfilter

import voxlight as vx
from calibration import case, permuting, seed
from calibration.noise import patterns, shuffled, smooth_noise
from calibration.time_series import responding
from voxlight.estimate.hrf import event_responses

LAGS_S = np.arange(0, 12, 2.0)
QUICK = {"share": 0.6, "singly_from": 1}


@case(0.6)
def elimination(rng, effect):
    """Autocorrelated blocks of 2 in 3 runs."""
    samples = shuffled(rng, [(3, 3)] * 3, 2) | {"block": np.arange(36) // 2}
    data = patterns(rng, samples, effect, ar=0.4)
    result = vx.eliminate(data, n_pattern_permutations=39, **QUICK, **permuting(rng, 19))
    return {"`eliminate`, nested accuracy": result.p_value, "activation, FWE": result.activation_p_fwe.min()}


@case(0.6)
def shared_areas(rng, effect):
    """5 subjects' eliminations."""
    each = (patterns(rng, shuffled(rng, [(4, 4)] * 3), effect, shape=(2, 2, 2)) for _ in range(5))
    results = {n: vx.eliminate(own, n_pattern_permutations=0, workers=1, **QUICK) for n, own in enumerate(each)}
    return {"`shared_areas`": vx.shared_areas(results, seed=seed(rng)).test.p_value[0]}


def rapid(rng, rise, dip):
    """Analyse 2 runs of 50 trials, 1 to 4 s apart. The rise begins after 2 s, so it is exactly 0 at that lag."""
    matrices, times = [], 2.0 * np.arange(100)
    samples = shuffled(rng, [(25, 25)] * 2) | {"onset": 4 + np.cumsum(rng.uniform(1, 4, (2, 50)), axis=1).ravel()}
    for onsets, labels in zip(samples["onset"].reshape(2, -1), samples["condition"].reshape(2, -1), strict=True):
        response = rise / 0.2 * event_responses(onsets + 4, np.ones(50), times) @ (0.5 + labels)
        response -= dip * np.maximum(1 - np.abs(times[:, None] - onsets - 2) / 2, 0) @ labels
        noise = lfilter([1], [1, -0.4], rng.normal(size=(100, 6)) + 0.7 * rng.normal(size=(100, 1)), axis=0)
        values = noise + np.outer(response, np.arange(6) < 3)
        matrices.append(np.stack([np.interp(onsets[:, None] + LAGS_S, times, own) for own in values.T], axis=1))
    return vx.bilinear(np.vstack(matrices), samples=samples, lags_s=LAGS_S, **permuting(rng, 19))


@case(1.5)
def bilinear(rng, effect):
    """Rapid trials as 6 voxels × 6 lags; a response that dips and rises."""
    result = rapid(rng, effect, effect)
    return {
        "`bilinear`, AUC": result.p_value,
        "one weight": result.weights_p[-2],
        "weights, FWE": result.weights_p_fwe.min(),
        "pattern, FWE": result.pattern_p_fwe.min(),
        "initial dip": result.dip["p_value"],
    }


@case(1.5)
def only_a_rise(rng, effect):
    """The same, with a response that only rises; a dip before it."""
    return {"`bilinear`, initial dip": rapid(rng, 1.5, effect).dip["p_value"]}


@case(0.45)
def spatial_only(rng, effect):
    """A series of 2 runs of 24 trials, 2 to 5 s apart, that all evoke a response; a pattern for one class."""
    tables = [small_series.trials(seed(rng), 24, (2, 5)) for _ in range(2)]
    series = responding(rng, tables, [0.2 * smooth_noise(rng, 75, ar=0.4) for _ in tables], effect)
    result = vx.bilinear(series, lags_s=LAGS_S, **permuting(rng, 19))
    return {"`bilinear`, AUC": result.p_value, "spatial-only AUC": result.spatial_p_value}
