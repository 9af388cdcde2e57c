"""Real noise: subject 1 of Haxby et al. (2001), with made-up labels. The real responses are then part of the noise."""

from dataclasses import replace
from functools import cache

import numpy as np
from small_series import response, trials

import voxlight as vx
from calibration import ROOT, Absent, case, other, permuting, seed
from calibration.noise import shuffled, signal

DATA = ROOT.parent / "shared" / "data"


def _folder(name):
    if not (DATA / name).is_dir():
        raise Absent(f"the real data are not in ../shared/data/{name}")
    return DATA / name


@cache
def _volumes():
    folder = _folder("haxby_vt")
    return vx.load_patterns(folder / "volumes.nii.gz", folder / "samples.tsv", mask=folder / "mask.nii.gz").center(
        "run"
    )


@cache
def _series():
    folder = _folder("haxby")
    return vx.load_bids(folder, mask=folder / "derivatives" / "extra" / "slice_mask.nii.gz").clean()


def _patch(rng, space, size):
    """Flag the voxels nearest to a random one."""
    places = space.coordinates_mm
    return np.isin(np.arange(len(places)), np.linalg.norm(places - rng.choice(places), axis=1).argsort()[:size])


def relabelled(rng, effect, n_runs, n_blocks, length):
    """Take consecutive volumes of some runs, in a patch of 24 voxels, and label them in made-up blocks."""
    real, samples = _volumes(), shuffled(rng, [(n_blocks // 2,) * 2] * n_runs, length)
    starts = 72 * rng.choice(12, n_runs, replace=False) + rng.integers(73 - n_blocks * length, size=n_runs)
    rows, patch = np.add.outer(starts, np.arange(n_blocks * length)).ravel(), _patch(rng, real.space, 24)
    data = real.data[np.ix_(rows, patch)]
    data = data + effect * data.std(axis=0) * signal(rng, samples["condition"], 24)
    return vx.Patterns(data, samples, space=real.space.subset(patch))


@case(0.25)
def real_blocks(rng, effect):
    """Haxby's ventral temporal volumes, in made-up blocks of 5."""
    data = relabelled(rng, effect, 4, 4, 5)
    return {
        "`decode`": vx.decode(data, **permuting(rng)).p_value,
        '`shuffle="samples"`': other(vx.decode(data, shuffle="samples", **permuting(rng, 19)).p_value),
    }


@case(0.4)
def real_searchlight(rng, effect):
    """The same volumes, each with a made-up label."""
    data, options = relabelled(rng, effect, 4, 8, 1), {"radius_voxels": 1, **permuting(rng, 19)}
    return {
        "`searchlight`, FWE": vx.searchlight(data, **options).p_fwe.min(),
        "TFCE": vx.searchlight(data, correction="tfce", **options).p_fwe.min(),
    }


@case(1.5)
def real_rapid(rng, effect):
    """Haxby's time series, with made-up trials 3 to 7 s apart, estimated in 3 runs."""
    real = _series()
    real = real.select(rng.choice(12, 3, replace=False) + 1, features=_patch(rng, real.space, 24))
    runs, pattern = [], effect * rng.normal(size=24)
    for run in real.runs:
        table = trials(seed(rng), 24, (3, 7))
        planted = np.outer(response(table, "a", run.times_s), pattern)
        runs.append(replace(run, events=table, data=run.data + planted))
    return {"`decode`": vx.decode(replace(real, runs=tuple(runs)).estimate(), **permuting(rng)).p_value}
