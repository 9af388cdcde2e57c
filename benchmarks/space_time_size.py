"""Measure the false-positive rates of elimination's and the bilinear model's tests, on simulated data.

python benchmarks/space_time_size.py [N_SETS]
"""

import logging
import sys

import numpy as np
import pandas as pd
from printing import header, row
from scipy.signal import lfilter

import voxlight as vx
from voxlight.estimate.hrf import event_responses

LAGS_S = np.arange(0, 12, 2.0)


def noise(rng, shape):
    """Draw noise that is autocorrelated along the first axis, and partly shared by the features."""
    own = rng.normal(size=shape) + 0.7 * rng.normal(size=(shape[0], 1))
    return lfilter([1], [1, -0.4], own, axis=0)


def elimination(seed):
    rng = np.random.default_rng(seed)
    labels = np.concatenate([rng.permutation([0, 0, 1, 1]) for _ in range(4)])
    samples = {"condition": labels.repeat(3), "block": np.arange(48) // 3, "run": np.arange(48) // 12}
    options = {"share": 0.6, "singly_from": 1, "n_permutations": 19, "n_pattern_permutations": 99}
    result = vx.eliminate(vx.Patterns(noise(rng, (48, 60)), samples), seed=seed, workers=1, **options)
    return {"nested accuracy": result.p_value, "activation, FWE": result.activation_p_fwe.min()}


def rapid(seed, effect):
    """Analyse 2 runs of 50 trials, 1 to 4 s apart. The response begins after 2 s, so it is exactly 0 at that lag."""
    rng, matrices, tables = np.random.default_rng(seed), [], []
    for run in range(2):
        onsets, labels = 4 + np.cumsum(rng.uniform(1, 4, 50)), rng.permutation(50) % 2
        times = 2.0 * np.arange(100)
        response = event_responses(onsets + 4, np.ones(50), times) @ (0.5 + labels)
        values = noise(rng, (100, 8)) + effect * np.outer(response / 0.2, np.arange(8) < 4)
        wanted = onsets[:, None] + LAGS_S
        matrices.append(np.stack([np.interp(wanted, times, own) for own in values.T], axis=1))
        tables.append(pd.DataFrame({"condition": labels, "run": run, "onset": onsets}))
    options = {"lags_s": LAGS_S, "n_permutations": 19, "seed": seed, "workers": 1}
    return vx.bilinear(np.vstack(matrices), samples=pd.concat(tables, ignore_index=True), **options)


def bilinear(seed):
    result = rapid(seed, 0)
    tests = result.p_value, result.weights_p_fwe.min(), result.pattern_p_fwe.min(), result.dip["p_value"]
    return dict(zip(("AUC", "weights, FWE", "pattern, FWE", "dip"), tests, strict=True))


def rise(seed):
    result = rapid(seed, 1.5)
    return {"dip, where the response only rises": result.dip["p_value"], "(power of the AUC there)": result.p_value}


if __name__ == "__main__":
    logging.getLogger("voxlight").setLevel(logging.ERROR)
    header("Test", "Share of p ≤ 0.05")
    for case in elimination, bilinear, rise:
        p_values = pd.DataFrame(map(case, range(int(sys.argv[1]) if sys.argv[1:] else 1000)))
        for name, rate in (p_values <= 0.05).mean().items():
            row(name, f"{rate:.3f}")
