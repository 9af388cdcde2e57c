"""Tests across subjects."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
from scipy.stats import ttest_1samp

import voxlight as vx
from calibration import case, other, permuting
from calibration.noise import drifting, grid, patterns, shuffled, smooth_noise


def _decoded(rng, n_subjects, make):
    return {subject: vx.decode(make(subject), **permuting(rng, 19)) for subject in range(n_subjects)}


@case(0.3)
def accuracies(rng, effect):
    """6 subjects' accuracies, with drifting class proportions and a chance that is not 0.5."""
    results = _decoded(rng, 6, lambda _: drifting(rng, effect))
    return {
        "`group`, signs": vx.group(results, **permuting(rng, 63)).p_value[0],
        "permutations": vx.group(results, method="permutations", **permuting(rng)).p_value[0],
        "t test against 0.5": other(ttest_1samp([each.accuracy for each in results.values()], 0.5).pvalue),
    }


def _searchlights(rng, effects):
    """Give each subject a searchlight of 12 centres. They lie apart in one volume, which takes one analysis."""
    mask = np.ones((4 * len(effects), 2, 2), bool)
    mask[3::4] = False
    samples, (space, _) = shuffled(rng, [(3, 3)] * 3), grid((3, 2, 2))
    data = np.hstack([patterns(rng, samples, effect, shape=(3, 2, 2)).data for effect in effects])
    whole = vx.Patterns(data, samples, space=replace(space, mask=mask))
    maps = vx.searchlight(whole, radius_mm=3, **permuting(rng, 19))
    fields = "accuracy", "chance", "p_value", "p_fwe", "margin", "size", "null_maps"
    return {
        n: replace(maps, space=space, **{name: getattr(maps, name)[..., 12 * n : 12 * n + 12] for name in fields})
        for n in range(len(effects))
    }


@case(0.5)
def maps(rng, effect):
    """8 subjects' searchlights."""
    results, options = _searchlights(rng, [effect] * 8), permuting(rng)
    tests = {
        "`group`, signs, FWE": {},
        "TFCE": {"correction": "tfce"},
        "cluster mass": {"correction": "cluster", "cluster_p": 0.05},
        "cluster size": {"correction": "size", "cluster_p": 0.05},
        "permutations, FWE": {"method": "permutations"},
    }
    found = {name: vx.group(results, **own, **options).p_fwe.min() for name, own in tests.items()}
    return found | {"prevalence, global null": vx.group(results, method="prevalence", **options).p_global.min()}


@case(1)
def prevalence(rng, effect):
    """6 subjects, from a population of which half has strong information; all have."""
    results = _searchlights(rng, 5 * (rng.random(6) < (effect or 0.5)))
    result = vx.group(results, method="prevalence", **permuting(rng, 199))
    return {"`group`, prevalence": result.p_value[0], "FWE": result.p_fwe.min()}


@case(2)
def two_groups(rng, effect):
    """Groups of 8 and 16 in 6 regions. The smaller has twice the SD, and is older, which matters; a difference."""
    first = np.arange(24) < 8
    age = rng.normal(size=24) + first
    values = smooth_noise(rng, 24, (3, 2, 1)) * (1 + first[:, None]) + effect * np.outer(first, np.arange(6) < 3)
    people = {"subject": range(24), "group": np.where(first, "a", "b"), "age": age}
    plain = vx.compare_groups(pd.DataFrame(values), people, **permuting(rng))
    adjusted = vx.compare_groups(pd.DataFrame(values + age[:, None]), people, covariates="age", **permuting(rng))
    return {
        "`compare_groups`": plain.p_value[0],
        "FWE": plain.p_fwe.min(),
        "with a covariate": adjusted.p_value[0],
        "with a covariate, FWE": adjusted.p_fwe.min(),
    }


@case(6)
def lopsided(rng, effect):
    """Groups of 5 and 20 in 20 regions. The smaller has three times the SD; a difference."""
    first = np.arange(25) < 5
    values = rng.normal(size=(25, 20)) * (1 + 2 * first[:, None]) + effect * np.outer(first, np.arange(20) < 3)
    result = vx.compare_groups(pd.DataFrame(values), {"subject": range(25), "group": first}, **permuting(rng))
    return {"`compare_groups`": result.p_value[0], "FWE": result.p_fwe.min()}


@case(1)
def pairs_and_scores(rng, effect):
    """16 subjects' skewed values in 6 regions, which follow age, as the score does; a difference, or a slope."""
    age, own = rng.normal(size=(2, 16))
    first, second = np.exp(0.5 * smooth_noise(rng, 32, (3, 2, 1))).reshape(2, 16, 6) + 0.5 * age[:, None]
    people, planted = {"subject": range(16), "score": age + own, "age": age}, 0.6 * effect * (np.arange(6) < 3)
    paired = vx.compare_paired(pd.DataFrame(first + planted), pd.DataFrame(second), **permuting(rng))
    scored = vx.correlate(
        pd.DataFrame(first + np.outer(own, planted)), people, "score", covariates="age", **permuting(rng)
    )
    return {
        "`compare_paired`": paired.p_value[0],
        "FWE": paired.p_fwe.min(),
        "`correlate`, with a covariate": scored.p_value[0],
        "with a covariate, FWE": scored.p_fwe.min(),
    }


@case(0, calls=0.05)
def intervals(rng, _):
    """Normal values with no effect. The rate is that of 95% intervals that leave out 0."""

    def draw(n, sds=1):
        return pd.DataFrame((sds * rng.normal(size=(20, n))).T)

    results, options = {}, permuting(rng, 19)
    for n in 5, 16:
        values, people = draw(n), {"subject": range(n), "score": rng.normal(size=n)}
        results[f"a mean of {n}"] = vx.compare_paired(values, 0 * values, **options)
        results[f"a correlation of {n}"] = vx.correlate(values, people, "score", **options)
    for few, n, sd in (4, 8, 1), (5, 25, 3):
        people = {"subject": range(n), "group": (first := np.arange(n) < few)}
        name = f"groups of {few} and {n - few}" + f", with {sd} times the SD in the smaller" * (sd > 1)
        results[name] = vx.compare_groups(draw(n, np.where(first, sd, 1)), people, **options)
    return {name: (own.low <= 0) & (own.high >= 0) for name, own in results.items()}


def _markers(rng, effect, n_permutations):
    samples = shuffled(rng, [(5, 5)] * 2, 2) | {"block": np.arange(40) // 2}
    data, rois = patterns(rng, samples, effect, ar=0.6), {"x": np.arange(24) < 12, "y": np.arange(24) >= 12}
    return vx.markers(data, classes=[0, 1], rois=rois, **permuting(rng, n_permutations))


@case(0.6)
def markers(rng, effect):
    """One subject's autocorrelated blocks, in 2 regions, by nested ridge."""
    return {"`markers`, FWE": _markers(rng, effect, 19).decoding.p_fwe.min()}


@cache
def _template():
    return replace(_markers(np.random.default_rng(0), 0, 19), space=None)


@case(1.2)
def symptoms(rng, effect):
    """12 subjects' simulated markers, a skewed score and a nuisance; accuracy follows the score."""
    template, score = _template(), rng.gamma(4, 0.5, 12)
    columns = template.measures[["accuracy", "univariate", "within 0"]]
    values = rng.normal(size=(12, 2, 3)) + rng.normal(size=(12, 2, 1))
    values[:, 0, 0] += effect * score
    each = {n: replace(template, measures=columns * 0 + own) for n, own in enumerate(values)}
    people = {"subject": range(12), "score": score, "motion": score / 2 + rng.normal(size=12)}
    result = vx.symptoms(each, people, "score", nuisance="motion", **permuting(rng))
    table = result.correlations.query("role == 'score' and measure != 'within 0'")  # that is a family of its own
    one = {"pearson_p": "`symptoms`, Pearson", "pearson_p_t": "by its t", "spearman_p": "Spearman"}
    one |= {"winsorized_p": "Winsorized", "partial_p": "partial", "skill_p": "prediction"}
    return {name: table[column].iloc[0] for column, name in one.items()} | {
        "Pearson, FWE": table["pearson_p_fwe"].min(),
        "partial, FWE": table["partial_p_fwe"].min(),
        "Williams": result.table["williams_p"][0],
    }
