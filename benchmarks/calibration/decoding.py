"""Decoding of simulated patterns, in regions and searchlights."""

import numpy as np
from meshes import sphere

import voxlight as vx
from calibration import case, other, permuting
from calibration.noise import drifting, patterns, shuffled
from voxlight.data.surface import Structure, Surface

BALL = Surface.of((Structure("cortex_left", np.arange(24), 24, sphere(24, 5)),))


def decode(rng, data, n_permutations=39, **options):
    return vx.decode(data, **permuting(rng, n_permutations), **options).p_value


def in_blocks(rng, effect, length=4):
    return patterns(rng, shuffled(rng, [(2, 2)] * 4, length), effect, ar=0.8)


def one_class_runs(rng, effect):
    return patterns(rng, shuffled(rng, [(5, 5)], 3) | {"run": np.arange(30) // 3}, effect, offsets=0.7)


def in_levels(rng, effect, n_levels, n_repeats):
    """The first level always carries information. With an effect, all share a code."""
    samples = shuffled(rng, [[n_repeats] * 2 * n_levels] * 4)
    samples["level"], samples["condition"] = np.divmod(samples["condition"], 2)
    return patterns(rng, samples, effect or 1.5 * (samples["level"] == 0))


@case(0.6)
def trials(rng, effect):
    """3 classes × 3 trials in each of 4 runs, in 3 regions; class patterns in half the voxels."""
    data = patterns(rng, shuffled(rng, [(3, 3, 3)] * 4), effect)
    result = vx.decode(data, rois=np.arange(24) // 8 + 1, **permuting(rng, 59))
    return {
        "`decode`": result.p_value.iloc[0],
        "regions, FWE": result.p_fwe.min(),
        "regions, FDR": result.table["p_fdr"].min(),
    }


@case(0.5)
def unbalanced(rng, effect):
    """Unbalanced: 8 and 2 trials in each of 4 runs."""
    return {"`decode`": decode(rng, patterns(rng, shuffled(rng, [(8, 2)] * 4), effect))}


@case(0.6)
def drifting_proportions(rng, effect):
    """Proportions drift from 7:1 to 1:7 over 4 runs, and so does the mean pattern."""
    return {"`decode`": decode(rng, drifting(rng, effect))}


@case(0.5)
def blocks(rng, effect):
    """Blocks of 4 volumes with an autocorrelation of 0.8, found from the labels."""
    data = in_blocks(rng, effect)
    return {"`decode`": decode(rng, data), '`shuffle="samples"`': other(decode(rng, data, 19, shuffle="samples"))}


@case(0.5)
def short_blocks(rng, effect):
    """The same with blocks of 2, which are often too short to be found."""
    return {"`decode`": decode(rng, in_blocks(rng, effect, 2))}


@case(0.5)
def block_folds(rng, effect):
    """Blocks of 4, in folds that divide the runs."""
    return {"`decode`, `BlockFolds(2)`": decode(rng, in_blocks(rng, effect), folds=vx.BlockFolds(2))}


@case(0.4)
def one_run(rng, effect):
    """One run of 40 trials with an autocorrelation of 0.6."""
    data = patterns(rng, shuffled(rng, [(20, 20)]), effect, ar=0.6)
    return {"`decode`, `ConsecutiveFolds(4)`": decode(rng, data, folds=vx.ConsecutiveFolds(4))}


@case(1)
def one_class_a_run(rng, effect):
    """One class in each of 10 runs, whose means differ."""
    return {"`decode`": decode(rng, one_class_runs(rng, effect))}


@case(0.5)
def two_levels(rng, effect):
    """2 levels, of which one is informative; a shared code."""
    data = in_levels(rng, effect, 2, 3)
    return {
        "`decode`, `across`": decode(rng, data, across="level"),
        '`shuffle="all_levels"`': other(decode(rng, data, 19, across="level", shuffle="all_levels")),
    }


@case(0.6)
def five_levels(rng, effect):
    """5 levels, of which one is informative; a shared code."""
    return {"`decode`, `across`": decode(rng, in_levels(rng, effect, 5, 1), 19, across="level")}


@case(0.5)
def selection(rng, effect):
    """Trials, with 6 of 24 voxels selected in each fold."""
    model = vx.SelectANOVA(k=6)
    return {"`decode`": decode(rng, patterns(rng, shuffled(rng, [(4, 4)] * 3), effect), 19, model=model)}


@case(0.7)
def searchlights(rng, effect):
    """Autocorrelated blocks of 2, with a column for them, at 24 centres."""
    samples = shuffled(rng, [(2, 2)] * 4, 2) | {"block": np.arange(32) // 2}
    data, options = patterns(rng, samples, effect, ar=0.8), {"radius_mm": 3, **permuting(rng, 19)}
    maps = vx.searchlight(data, **options)
    return {
        "`searchlight`, one centre": maps.p_value[2],
        "FWE": maps.p_fwe.min(),
        "TFCE": vx.searchlight(data, correction="tfce", **options).p_fwe.min(),
        "cluster mass": vx.searchlight(data, correction="cluster", cluster_p=0.1, **options).p_fwe.min(),
    }


@case(0.7)
def on_a_surface(rng, effect):
    """The same, at the 24 vertices of a ball."""
    samples = shuffled(rng, [(2, 2)] * 4, 2) | {"block": np.arange(32) // 2}
    data = vx.Patterns(patterns(rng, samples, effect, ar=0.8).data, samples, space=BALL)
    options = {"radius_mm": 5, **permuting(rng, 19)}
    return {
        "`searchlight`, FWE": vx.searchlight(data, **options).p_fwe.min(),
        "TFCE": vx.searchlight(data, correction="tfce", **options).p_fwe.min(),
    }


@case(0.7)
def searchlight_across(rng, effect):
    """2 levels, of which one is informative, at 24 centres; a shared code."""
    maps = vx.searchlight(in_levels(rng, effect, 2, 2), radius_mm=3, across="level", **permuting(rng, 19))
    return {"`searchlight`, `across`, FWE": maps.p_fwe.min()}
