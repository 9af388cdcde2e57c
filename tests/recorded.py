"""Simulated recordings with a known truth, made without voxlight's simulator, and null data for calibration."""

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
