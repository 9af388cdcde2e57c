"""Measure the false-positive rates of RSA, the split-half correlation and regression, on simulated noise.

python benchmarks/similarity_size.py [N_SETS]
"""

import logging
import sys

import numpy as np
import pandas as pd
from printing import header, row
from scipy.ndimage import gaussian_filter
from scipy.signal import lfilter
from scipy.spatial.distance import pdist, squareform

import voxlight as vx
from voxlight.data.space import Volume

K, N_RUNS, SHAPE = 8, 4, (4, 4, 3)
SPACE = Volume(np.ones(SHAPE, bool), np.diag([3.0, 3, 3, 1]))
POINTS = np.random.default_rng(0).normal(size=(2, K, 3)).cumsum(axis=0)
MODELS = {
    name: vx.RDMs.from_matrix(squareform(pdist(own, "sqeuclidean")), range(K))
    for name, own in zip("ab", POINTS, strict=True)
}


def p_values(seed):
    """The noise is smooth in space and time, each run has its own pattern, and one run lacks a condition."""
    rng, runs = np.random.default_rng(seed), np.repeat(np.arange(N_RUNS), K)
    data = gaussian_filter(rng.normal(size=(K * N_RUNS, *SHAPE)), (0, 0.7, 0.7, 0.7)).reshape(len(runs), -1)
    data = lfilter([1], [1, -0.4], data / data.std(), axis=0) + 2 * rng.normal(size=(N_RUNS, data.shape[1]))[runs]
    labels = np.concatenate([rng.permutation(K) for _ in range(N_RUNS)])
    slow = lfilter([1], [1, -0.7], rng.normal(size=len(runs)))
    samples = {
        "condition": labels,
        "run": runs,
        "rating": rng.normal(size=len(runs)) + runs,
        "slow": slow,
        "turn": 22.5 * labels,
    }
    whole, options = vx.Patterns(data, samples, space=SPACE), {"n_permutations": 99, "seed": seed, "workers": 1}
    patterns, shaped = whole.select(slice(1, None)), data.copy()
    shaped[:, :3] += 2 * POINTS[0][labels]
    beside = vx.rsa(vx.Patterns(shaped, samples), MODELS, comparison="regression", noise="none", **options)
    kinds = "spearman", "pearson", "kendall", "whitened_cosine"
    return {
        f"`rsa`, {kind}": vx.rsa(patterns, MODELS["a"], comparison=kind, **options).p_value[0] for kind in kinds
    } | {
        "`rsa`, regression, beside a true model": beside["b"].p_value[0],
        "`rsa` searchlight, two models, FWE": vx.rsa(patterns, MODELS, radius_mm=3, **options).p_fwe.min(),
        "`split_half`": vx.split_half(patterns, **options).p_value[0],
        "`regress`, run means differ": vx.regress(whole, "rating", **options).p_value[0],
        "`regress`, slow target": vx.regress(whole, "slow", **options).p_value[0],
        "`regress`, circular, searchlight FWE": vx.regress(
            whole, "turn", period=180, radius_mm=3, **options
        ).p_fwe.min(),
    }


if __name__ == "__main__":
    logging.getLogger("voxlight").setLevel(logging.ERROR)
    header("Test", "Share of p ≤ 0.05")
    table = pd.DataFrame(map(p_values, range(int(sys.argv[1]) if sys.argv[1:] else 1000)))
    for name, rate in (table <= 0.05).mean().items():
        row(name, f"{rate:.3f}")
