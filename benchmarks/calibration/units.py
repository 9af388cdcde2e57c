"""Simulated single units."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
from recorded import rates, spikes, voxel_noise

import voxlight as vx
from calibration import case, other, permuting, seed


def pooled(rng, n_draws, *sizes, **options):
    return vx.Pseudopopulation(rates(*sizes, seed=seed(rng), **options), n_draws=n_draws)


@case(0.25)
def pseudopopulation(rng, effect):
    """18 independent units in 6 sessions, 3 classes; tuning."""
    return {"`decode`, pseudopopulation": vx.decode(pooled(rng, 3, effect=effect), "a", **permuting(rng, 19)).p_value}


@case(0.35)
def shared_gain(rng, effect):
    """24 units in 2 sessions, that share a gain; tuning."""
    data = pooled(rng, 3, 2, 12, shared=0.8, effect=effect)
    table = vx.decode_over_units(data, "a", sizes=[8, 24], **permuting(rng, 19)).table
    return {"pseudopopulation": table["p_value"].iloc[-1], "`decode_over_units`, FWE": table["p_fwe"].min()}


@case(0.45)
def invariance(rng, effect):
    """Units that are tuned at one of 2 levels; at both."""
    data = pooled(rng, 2, k=2, levels=2, effect=effect or [0.8, 0], shared=0.3)
    return {"`decode_invariant`": vx.decode_invariant(data, ["a", "b"], model="svm", **permuting(rng, 19))["a"].p_value}


@case(0.4)
def over_time(rng, effect):
    """Units that share a gain, in 4 time bins; tuning in the last 2."""
    data, options = (
        pooled(rng, 2, k=2, shared=0.5, n_bins=4, effect=effect * np.array([0, 0, 1, 1])),
        permuting(rng, 19),
    )
    result = vx.decode_over_time(data, "a", generalize=True, **options)
    return {
        "`decode_over_time`, FWE": result.table["p_fwe"].min(),
        "train × test, FWE": result.generalization["p_fwe"].min(),
        "TFCE": vx.decode_over_time(data, "a", correction="tfce", **options).table["p_fwe"].min(),
    }


@case(0.7)
def tuning(rng, effect):
    """15 units that share a gain; tuning."""
    data = rates(3, 5, levels=2, shared=0.8, effect=effect, seed=seed(rng))
    result = vx.tuning(data, "a", within="b", **permuting(rng))
    table, units = result.table.iloc[0], result.features.iloc[0]
    return {
        "`tuning`, selectivity": table["p_value"],
        "tuning factor": table["p_tuning_factor"],
        "share informative": table["p_informative"],
        "share that prefers a class": result.preferences["p_share"][0],
        "a point of a curve": result.curves["p_value"][0],
        "one unit's selectivity": units["p_selectivity"],
        "one unit's information": units["p_information"],
    }


def clustered(rng, **options):
    data = rates(6, 4, k=5, seed=seed(rng), **options)
    return vx.clustering(data, "a", rois="area", n_permutations=39, seed=seed(rng)).table


@case(0.8)
def clustering(rng, effect):
    """Untuned units that share a gain; neighbours are tuned alike."""
    table = clustered(rng, shared=0.6, effect=effect, alike=0.8)
    return {"`clustering`": table["p_value"][0], "FWE": table["p_fwe"].min(), "local": table["p_local"][0]}


@case(0.8)
def scattered(rng, effect):
    """Tuned but scattered units that share a gain; neighbours are tuned alike."""
    return {"`clustering`": clustered(rng, shared=0.3, effect=0.5, alike=effect)["p_value"][0]}


@cache
def _sheet(strength):
    codes = {"a": vx.Code(5, clustering=0.8, strength=strength, mirror=1, width=0.5), "b": vx.Code(3, strength=0)}
    return vx.simulate_sheet(codes, size_mm=(5, 5, 2), neurons_per_mm3=20)


def _scanned(rng, strength):
    voxels = vx.simulate_voxels(_sheet(strength), n_runs=3, noise=0.15, seed=seed(rng))
    return vx.decode(voxels, "a", across="b", model="lda", **permuting(rng))


@cache
def _informative():
    return _scanned(np.random.default_rng(0), 1)


@case(1)
def agreement(rng, effect):
    """Two results by LDA, of which one is informative; both are."""
    table = vx.agreement(_informative(), _scanned(rng, effect), n_pairs=199, seed=seed(rng)).table
    return {
        "`agreement`": table["p_value"][0],
        "without diagonals": table["p_value"][1],
        "Dubois et al.: by pairs alone": other(table["p_pairs"][0]),
    }


def compared(name, results, **options):
    ours, theirs = (vx.compare_areas(results, as_published=flag, **options) for flag in (False, True))
    return {
        f"`compare_areas`, {name}": ours.anova["p_value"][0],
        f"Dubois et al.: {name}": other(theirs.anova["p_value"][0]),
    }


@case(0.6)
def areas_clustering(rng, effect):
    """Two alike areas of 8 penetrations; neighbours correlate more in one."""
    data = rates(16, 4, k=5, effect=0.3, shared=0.3, alike=0.5, seed=seed(rng))
    result = vx.clustering(data, "a", rois="area", n_permutations=0)
    pairs = result.pairs.assign(z=result.pairs["z"] + effect * (result.pairs["region"] == "x"))
    return compared("clustering", replace(result, pairs=pairs))


@case(0.25)
def areas_sparseness(rng, effect):
    """Two alike areas of 12 sessions, 25 classes; sharper tuning in one."""
    data = rates(24, 2, k=25, repeats=2, effect=0.2, shared=0.3, seed=seed(rng))
    units = np.arange(48).repeat(data.records.rows.sizes)
    classes = pd.factorize(data.trials["a"])[0][data.records.rows.indices]
    gains = np.exp(effect * rng.normal(size=(48, 25)) * (data.units[["area"]] == "x").to_numpy())
    data = replace(data, values=data.values * gains[units, classes, None])
    return compared("sparseness", vx.sparseness(data, "a", rois="area"))


@case(0.25)
def areas_snr(rng, effect):
    """Two alike areas of voxels with smooth noise; a higher functional SNR in one."""
    data = voxel_noise(seed(rng))
    features = data.features.assign(fsnr=data.features["fsnr"] * (1 + effect * (data.features["area"] == "x")))
    return compared("functional SNR", vx.Patterns(data.data, data.samples, features, space=data.space), rois="area")


@case(2)
def areas_and_factors(rng, effect):
    """3 areas of 6, 9 and 12 sessions with unequal variances, and 2 factors; one area is higher in one factor."""
    areas = np.repeat(np.arange(3), [6, 9, 12])
    values = (rng.normal(size=(2, 27)) + rng.normal(size=27)) * np.array([1.4, 1, 0.7])[areas]
    values[0, areas == 1] += effect
    table = {"region": np.tile(areas, 2), "factor": np.repeat(["a", "b"], 27), "item": np.tile(np.arange(27), 2)}
    result = vx.compare_areas(pd.DataFrame(table | {"value": values.ravel()}))
    two_way = result.anova.query("within == 'two-way'").set_index("effect")["p_value"]
    return {f"`compare_areas`, {name}": p for name, p in two_way.items()} | {
        "Tukey, any pair": result.tukey.query("factor == 'a'")["p_value"].min(),
        "factors in an area": result.paired["p_value"][1],
        "FWE over its tests": min(result.anova["p_fwe"].min(), result.paired["p_fwe"].min()),
    }


@case(8)
def adaptation(rng, effect):
    """12 untuned units whose noise lasts a trial; lasting tuning."""
    means_hz = 20 + 2 * effect * np.array([1, 0, 0, 0])[None, :, None] * np.ones(2)
    data = spikes(means_hz, n_units=12, edges_s=(0, 1, 2), lasting_noise=0.4, seed=seed(rng))
    ours, theirs = (vx.adaptation(data, late_s=(1, 2), cross_validate=flag).p_value for flag in (True, False))
    return {"`adaptation`": ours, "Dubois et al.": other(theirs)}
