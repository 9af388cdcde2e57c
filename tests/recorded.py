"""Simulated recordings with a known truth, made without voxlight's simulator, and null data for calibration."""

from functools import cache

import numpy as np
import pandas as pd

import voxlight as vx
from voxlight.design.sets import Sets
from voxlight.recordings.units.records import Records


def rates(n_sessions=6, n_units=3, *, k=3, levels=1, repeats=4, effect=0.0, shared=0.0, n_bins=0, alike=0.0, seed=0):
    """Make Poisson rates to k classes (``a``) at some levels of ``b``. Sessions differ in their numbers of trials.

    ``shared`` is the spread of a gain that a session's units share, ``effect`` that of their tuning (for each bin
    or level, if it is an array of those), and ``alike`` the share of tuning that a session's units have in common.
    """
    rng, trials, units, rows, values, start = np.random.default_rng(seed), [], [], [], [], 0
    for session in range(n_sessions):
        cells = rng.permutation(np.tile(np.arange(k * levels), repeats + session % 3))
        a, b = cells % k, cells // k
        trials.append(pd.DataFrame({"a": [f"a{i}" for i in a], "b": [f"b{i}" for i in b], "session": str(session)}))
        gain, common = shared * rng.normal(size=(len(a), 1)), rng.normal(size=k)
        for unit in range(n_units):
            tuning = (alike**0.5 * common + (1 - alike) ** 0.5 * rng.normal(size=k))[a, None]
            size = np.asarray(effect)[b, None] if np.ndim(effect) and not n_bins else effect
            drive = tuning * size + gain + 0.3 * rng.normal(size=levels)[b, None] + np.zeros(max(n_bins, 1))
            values.append(rng.poisson(rng.uniform(2, 10) * np.exp(drive)).astype(float))
            rows.append(start + np.arange(len(a)))
            place = {"area": "xy"[session % 2], "penetration": f"p{session}", "depth_mm": 0.3 * unit}
            units.append({"unit": f"s{session}u{unit}", "session": str(session), **place})
        start += len(a)
    records = Records(pd.DataFrame(units), pd.concat(trials, ignore_index=True), Sets.of(rows))
    return vx.Rates(records, np.vstack(values), np.arange(n_bins) / 10 if n_bins else None)


def spikes(means_hz, *, n_units=4, repeats=6, edges_s=(0, 1), lasting_noise=0.0, seed=0):
    """Make Poisson spikes of units in sessions of their own. ``means_hz`` is (n_units or 1, n_classes, n_stretches)."""
    rng, means_hz = np.random.default_rng(seed), np.broadcast_to(means_hz, (n_units, *np.shape(means_hz)[1:]))
    k, starts, widths = means_hz.shape[1], np.array(edges_s[:-1]), np.diff(edges_s)
    codes = rng.permuted(np.tile(np.arange(k), (n_units, repeats)), axis=1)
    gains = np.exp(lasting_noise * rng.normal(size=(*codes.shape, 1)))
    counts = rng.poisson(np.take_along_axis(means_hz, codes[..., None], 1) * gains * widths)
    row, stretch = np.divmod(np.arange(counts.size).repeat(counts.ravel()), len(widths))
    times = {"trial_row": row, "time_s": starts[stretch] + widths[stretch] * rng.random(len(row))}
    owners = np.arange(n_units).repeat(k * repeats)
    trials = {"unit": owners, "session": owners, "condition": [f"c{code}" for code in codes.ravel()]}
    return vx.load_spikes(times, trials, span_s=(edges_s[0], edges_s[-1]))


def voxel_noise(seed):
    """Make two areas of smooth noise, whose voxels are alike in all respects."""
    sheet = vx.simulate_sheet({"a": vx.Code(3, strength=0)}, size_mm=(12, 12, 4), neurons_per_mm3=5)
    return vx.simulate_voxels({"x": sheet, "y": sheet}, n_runs=4, seed=seed)


def _decoded(seed, **options):
    data, test = rates(seed=seed, **options), {"n_permutations": 19, "seed": seed, "workers": 1, "model": "gnb"}
    return vx.decode(vx.Pseudopopulation(data, n_draws=6), "a", across="b" if "levels" in options else None, **test)


def _tuning(seed, **options):
    data = rates(3, 5, levels=2, seed=seed, **options)
    return vx.tuning(data, "a", within="b", n_permutations=39, seed=seed, workers=1)


def _clustered(seed, **options):
    return vx.clustering(rates(5, 4, k=5, seed=seed, **options), "a", n_permutations=39, seed=seed)


def _over_time(seed):
    data = vx.Pseudopopulation(rates(shared=0.5, n_bins=4, seed=seed), n_draws=3)
    result = vx.decode_over_time(data, "a", generalize=True, model="gnb", n_permutations=19, seed=seed, workers=1)
    return result.table["p_fwe"].min(), result.generalization["p_fwe"].min()


@cache
def _scanned(strength, seed):
    codes = {"a": vx.Code(5, clustering=0.8, strength=strength, mirror=1, width=0.5), "b": vx.Code(5, strength=0)}
    sheet = vx.simulate_sheet(codes, size_mm=(5, 5, 2), neurons_per_mm3=20)
    voxels = vx.simulate_voxels(sheet, n_runs=4, noise=0.15, seed=seed)
    return vx.decode(voxels, "a", across="b", model="lda", n_permutations=39, seed=seed, workers=1)


def _agreement(seed):
    table = vx.agreement(_scanned(1, 0), _scanned.__wrapped__(0, seed + 1), seed=seed).table
    return *table["p_value"], table["p_pairs"][0]


def _compared(seed):
    data = rates(24, 4, k=3, levels=3, effect=0.3, shared=0.3, alike=0.5, seed=seed)
    results = vx.sparseness(data, "a", rois="area"), vx.clustering(data, "a", rois="area", n_permutations=0)
    return [vx.compare_areas(each, as_published=flag).anova["p_value"][0] for flag in (False, True) for each in results]


def _many_classes(seed):
    result = vx.sparseness(rates(24, 2, k=25, effect=0.2, shared=0.3, seed=seed), "a", rois="area")
    return [vx.compare_areas(result, as_published=flag).anova["p_value"][0] for flag in (False, True)]


def _fsnr(seed):
    data = voxel_noise(seed)
    return [vx.compare_areas(data, rois="area", as_published=flag).anova["p_value"][0] for flag in (False, True)]


def _adaptation(seed):
    data = spikes(np.full((1, 4, 2), 20.0), n_units=12, edges_s=(0, 1, 2), lasting_noise=0.4, seed=seed)
    return [vx.adaptation(data, late_s=(1, 2), cross_validate=flag).p_value for flag in (True, False)]


def _tuning_p(result):
    return result.table["p_value"][0], result.table["p_informative"][0], result.features["p_information"][0]


# From a seed, p-values of data in which the null hypothesis is true.
NULLS = {
    ("pseudopopulation",): lambda seed: [_decoded(seed).p_value],
    ("pseudopopulation, correlated units",): lambda seed: [
        _decoded(seed, n_sessions=2, n_units=12, shared=0.8).p_value
    ],
    ("across levels, one informative",): lambda seed: [_decoded(seed, levels=2, effect=[0.8, 0], shared=0.3).p_value],
    ("time course", "train × test matrix"): _over_time,
    ("tuning, correlated units", "share informative", "one unit's information"): lambda seed: _tuning_p(
        _tuning(seed, shared=0.8)
    ),
    ("clustering, shared noise", "its p_local"): lambda seed: (
        _clustered(seed, shared=0.8).table[["p_value", "p_local"]].iloc[0]
    ),
    ("clustering, tuned but scattered",): lambda seed: _clustered(seed, effect=0.5).table["p_value"],
    ("clustering, tuned but scattered, shared noise",): lambda seed: _clustered(seed, effect=0.3, shared=0.6).table[
        "p_value"
    ],
    ("agreement, one informative", "without diagonals", "by pairs alone, as published"): _agreement,
    ("areas' sparseness", "areas' clustering", "sparseness as published", "clustering as published"): _compared,
    ("areas' sparseness, 25 classes", "25 classes as published"): _many_classes,
    ("areas' fSNR", "fSNR as published"): _fsnr,
    ("adaptation, lasting noise", "adaptation as published"): _adaptation,
}
