"""Simulated time series, through cleaning and estimation."""

import numpy as np
import small_series
from small_series import events, response, series

import voxlight as vx
from calibration import P, case, other, permuting, seed
from calibration.noise import SHAPE, smooth_noise

NOISES = {"white": (0, 0), "AR(1) 0.4": (0.4, 0), "AR(1) 0.7": (0.7, 0), "half AR(1) 0.8, half white": (0.8, 1)}


def responding(rng, tables, noises, effect, shape=SHAPE):
    """Add one response to all events, and for an effect a pattern to those of class "a"."""
    common, own = rng.normal(size=(2, noises[0].shape[1]))
    data = [
        noise
        + np.outer(response(table, "a", times), 1 + common + effect * own)
        + np.outer(response(table, "b", times), 1 + common)
        for table, noise in zip(tables, noises, strict=True)
        for times in [small_series.TR * np.arange(len(noise))]
    ]
    return series([500 + own for own in data], tables, shape)


def estimated(rng, tables, effect):
    n_volumes = int(max(table["onset"].max() + table["duration"].max() for table in tables) / 2) + 8
    noises = [0.2 * smooth_noise(rng, n_volumes, ar=0.4) for _ in tables]
    return responding(rng, tables, noises, effect).clean().estimate()


@case(0.45)
def rapid(rng, effect):
    """Rapid trials 2 to 5 s apart, 20 in each of 3 runs, that all evoke a response, by least-squares-separate."""
    tables = [small_series.trials(seed(rng), 20, (2, 5)) for _ in range(3)]
    return {"`decode`": vx.decode(estimated(rng, tables, effect), **permuting(rng)).p_value}


def in_turn(rng, onsets_s):
    return [events(onsets_s, 1, np.tile(rng.permutation(["a", "b"]), len(onsets_s) // 2)) for _ in range(6)]


@case(0.4)
def alternating(rng, effect):
    """Two classes that alternate, 8 s apart, in 6 runs that begin with either, by one GLM."""
    data = estimated(rng, in_turn(rng, 8 * np.arange(1, 9)), effect)
    return {
        "`decode`": vx.decode(data, **permuting(rng)).p_value,
        '`shuffle="classes"`': vx.decode(data, shuffle="classes", **permuting(rng, 63)).p_value,
    }


@case(0.6)
def fast_alternation(rng, effect):
    """The same, 4 s apart in noise with no autocorrelation, where the default renames the classes."""
    tables, noises = in_turn(rng, 10 + 4 * np.arange(20)), [0.2 * smooth_noise(rng, 58) for _ in range(6)]
    data = responding(rng, tables, noises, effect).clean().estimate()
    return {
        "`decode`": vx.decode(data, **permuting(rng, 63)).p_value,
        '`shuffle="samples"`': other(vx.decode(data, shuffle="samples", **permuting(rng, 19)).p_value),
    }


def contrasts(rng, effect, n_runs, design):
    """Every voxel is a data set of its own."""
    found = {}
    for name, (ar, white) in NOISES.items():
        tables = [design(seed(rng)) for _ in range(n_runs)]
        data = [
            small_series.noise(seed(rng), 500, ar=ar, white=white) + effect * response(table, "a")[:, None]
            for table in tables
        ]
        p = vx.contrast(series(data, tables), "a > b").p_value
        found |= {f"`contrast`, {name}": p, f"`contrast`, {name}, at 0.001": P(p, 0.001)}
    return found


@case(4, calls=0.04)
def contrast_one_run_of_blocks(rng, effect):
    """One run of 8 blocks; a larger response to one class."""
    return contrasts(rng, effect, 1, small_series.blocks)


@case(20, calls=0.04)
def contrast_one_run_of_trials(rng, effect):
    """One run of 24 trials."""
    return contrasts(rng, effect, 1, small_series.trials)


@case(2, calls=0.04)
def contrast_four_runs_of_blocks(rng, effect):
    """4 runs of 8 blocks."""
    return contrasts(rng, effect, 4, small_series.blocks)


@case(10, calls=0.04)
def contrast_four_runs_of_trials(rng, effect):
    """4 runs of 24 trials."""
    return contrasts(rng, effect, 4, small_series.trials)


@case(15, calls=0.04)
def other_contrasts(rng, effect):
    """4 runs of 24 trials that all evoke a response, in AR(1) 0.4."""
    tables = [small_series.trials(seed(rng)) for _ in range(4)]
    data = [
        small_series.noise(seed(rng), 500, ar=0.4)
        + ((20 + effect) * response(own, "a") + 20 * response(own, "b"))[:, None]
        for own in tables
    ]
    clean = series(data, tables).clean()
    return {
        "`contrast` of patterns": vx.contrast(clean.estimate(), "a > b").p_value,
        "`preference`": vx.preference(clean, "a > b").p_value,
    }
