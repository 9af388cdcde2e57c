"""RSA, the split-half correlation and regression."""

import numpy as np
from scipy.signal import lfilter
from scipy.spatial.distance import pdist, squareform

import voxlight as vx
from calibration import case, other, permuting
from calibration.noise import patterns, shuffled

K = 8
POINTS = np.random.default_rng(0).normal(size=(2, K, 3)).cumsum(axis=0)
LINES = np.random.default_rng(0).normal(size=(2, 16)).cumsum(axis=0) / [[1], [2**0.5]]


def _models(points):
    each = (squareform(pdist(own.reshape(len(own), -1), "sqeuclidean")) for own in points)
    return {name: vx.RDMs.from_matrix(own, range(len(own))) for name, own in zip("ab", each, strict=True)}


MODELS, RELATED = _models(POINTS), _models(LINES)


def conditions(rng, a=0.0, unrelated=0.0):
    """Make 4 runs of 8 conditions, whose patterns follow the first model by so much."""
    samples = shuffled(rng, [[1] * K] * 4)
    means = a * POINTS[0] @ np.linalg.qr(rng.normal(size=(24, 6))[:, :3])[0].T
    return patterns(rng, samples, unrelated, ar=0.4, offsets=2, extra=means[samples["condition"]])


@case(1.2)
def comparisons(rng, effect):
    """8 conditions that differ, but not as the model does, in 4 runs, of which one lacks a condition; the model."""
    data, options = conditions(rng, effect, unrelated=0.4).select(slice(1, None)), permuting(rng)
    kinds = {"spearman": "`rsa`, Spearman", "pearson": "Pearson", "kendall": "Kendall"}
    kinds |= {"whitened_cosine": "whitened cosine"}
    found = {name: vx.rsa(data, MODELS["a"], comparison=kind, **options).p_value[0] for kind, name in kinds.items()}
    return found | {"searchlight, 2 models, FWE": vx.rsa(data, MODELS, radius_mm=3, **options).p_fwe.min()}


def beside(rng, effect, strength, distance="crossnobis"):
    samples = shuffled(rng, [[1] * 16] * 4)
    means = (LINES.T * [strength, effect]) @ np.linalg.qr(rng.normal(size=(24, 2)))[0].T
    data = patterns(rng, samples, 0, extra=means[samples["condition"]])
    options = {"distance": distance, "noise": "none" if distance == "crossnobis" else None, **permuting(rng)}
    return vx.rsa(data, RELATED, comparison="regression", **options)["b"].p_value[0]


@case(1)
def beside_a_true_model(rng, effect):
    """16 conditions, and a false model beside a related one that is absent, weak or strong; the first is true too."""
    return {
        "`rsa`, regression, absent": beside(rng, effect, 0),
        "weak, in Euclidean distances": beside(rng, effect, 1, "euclidean"),
        "strong": beside(rng, effect, 6),
    }


@case(0.4)
def halves(rng, effect):
    """8 conditions in 4 runs whose means differ; class patterns."""
    return {"`split_half`": vx.split_half(conditions(rng, unrelated=effect), **permuting(rng)).p_value[0]}


@case(0.5)
def models(rng, effect):
    """6 subjects whose conditions differ, but as neither of 2 models does; the first."""
    options = {"noise": "none", "n_permutations": 0, "workers": 1}
    results = {n: vx.rsa(conditions(rng, 2 * effect, unrelated=0.4), MODELS, **options) for n in range(6)}
    result = vx.compare_models(results, **permuting(rng, 63))
    return {"`compare_models`, FWE": result.table["p_fwe"].min(), "between models": result.pairs["p_fwe"][0]}


@case(0.3)
def regression(rng, effect):
    """Autocorrelated noise and a target, whose means both differ between 4 runs; a pattern that follows it."""
    samples, found = shuffled(rng, [[1] * K] * 4), {}
    targets = {
        "`regress`": (rng.normal(size=32) + samples["run"], {}),
        "a target that is slow within runs": (lfilter([1], [1, -0.7], rng.normal(size=(4, 18)))[:, 10:].ravel(), {}),
        "circular, searchlight, FWE": (22.5 * samples["condition"], {"period": 180, "radius_mm": 3}),
    }
    for name, (values, options) in targets.items():
        drive = 3 * np.cos(np.radians(2 * values)) if options else values
        planted = effect * np.outer(drive, rng.normal(size=24))
        data = patterns(rng, samples | {"y": values}, 0, ar=0.4, offsets=1, extra=planted)
        found[name] = vx.regress(data, "y", **options, **permuting(rng)).p_fwe.min()
    return found


@case(0.3)
def one_recording(rng, effect):
    """One recording of 32 samples, in which the noise and the target are both slow; a pattern that follows it."""
    values = lfilter([1], [1, -0.7], rng.normal(size=42))[10:]
    samples = {"condition": np.zeros(32, int), "run": np.zeros(32, int), "y": values}
    whole = patterns(rng, samples, 0, ar=0.4, extra=effect * np.outer(values, rng.normal(size=24)))
    cut = vx.Patterns(whole.data, samples | {"run": np.arange(32) // 8})
    folds = vx.ConsecutiveFolds(4, gap=2)
    return {
        "`regress`, `ConsecutiveFolds(4, gap=2)`": vx.regress(whole, "y", folds=folds, **permuting(rng)).p_value[0],
        "called 4 runs": other(vx.regress(cut, "y", **permuting(rng)).p_value[0]),
    }
