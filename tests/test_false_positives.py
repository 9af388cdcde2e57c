"""Each test of significance on simulated noise. A rate may differ from 0.05 only by sampling error."""

import numpy as np
import pytest
from cases import design
from scipy.ndimage import gaussian_filter
from scipy.signal import lfilter
from scipy.stats import binom

import voxlight as vx
from voxlight.data.space import Volume

SPACE = Volume(np.ones((4, 4, 3), bool), np.diag([3.0, 3, 3, 1]))


def noise(samples, seed, autocorrelation=0.0, signal=0.0):
    rng = np.random.default_rng([seed, 7])
    grid = gaussian_filter(rng.normal(size=(len(samples), 4, 4, 3)), (0, 0.5, 0.5, 0.5)).reshape(len(samples), -1)
    offsets = 0.3 * rng.normal(size=(samples["run"].max() + 1, 48))[samples["run"]]
    data = lfilter([1], [1, -autocorrelation], grid, axis=0) + offsets + np.outer(signal, rng.normal(size=48))
    return vx.Patterns(data, samples, space=SPACE)


def trials(seed):
    return noise(design((4, 2), 5, seed), seed)


def blocks(seed):
    return noise(design((2, 2), 4, seed, block=4), seed, autocorrelation=0.8)


def one_class_a_run(seed):
    samples = design((1, 1), 8, seed, block=2).assign(run=np.arange(32) // 2)
    return noise(samples, seed)


def one_informative_level(seed):
    samples = design((4, 4), 4, seed)
    samples["task"] = samples.groupby(["run", "condition"]).cumcount() % 2
    return noise(samples, seed, signal=(samples["task"] == 0) & (samples["condition"] == "c1"))


def assert_holds(p_values, exact=False):
    """With 39 permutations, p ≤ 0.05 has a chance of exactly 0.05 unless scores tie."""
    count, n = np.sum(np.array(p_values) <= 0.05), len(p_values)
    assert count <= binom.ppf(0.998, n, 0.05)
    assert count >= (binom.ppf(0.002, n, 0.05) if exact else 1)


@pytest.mark.parametrize("make", [trials, blocks])
def test_searchlight(make):
    maps = [
        vx.searchlight(
            make(seed),
            radius_mm=4.5,
            centers=SPACE.to_image(np.arange(48) % 6 == 0),
            n_permutations=39,
            seed=seed,
            workers=1,
        )
        for seed in range(200)
    ]
    assert_holds([np.nanmin(each.p_fwe) for each in maps], exact=True)
    assert_holds([each.p_value[18] for each in maps])


@pytest.mark.parametrize("correction", [{"correction": "tfce"}, {"correction": "cluster", "cluster_p": 0.1}], ids=str)
def test_cluster_corrections(correction):
    options = {"radius_mm": 3, "model": "gnb", "n_permutations": 39, "workers": 1, **correction}
    assert_holds([vx.searchlight(blocks(seed), seed=seed, **options).p_fwe.min() for seed in range(200)], exact=True)


@pytest.mark.parametrize(
    ("make", "options"),
    [
        (trials, {}),
        (blocks, {}),
        (one_class_a_run, {"model": "gnb"}),
        (one_informative_level, {"across": "task", "model": "ridge"}),
        (blocks, {"folds": vx.BlockFolds(2), "model": "ridge"}),
    ],
    ids=["trials", "blocks", "one class a run", "across", "block folds"],
)
def test_decode(make, options):
    assert_holds(
        [vx.decode(make(seed), n_permutations=39, seed=seed, workers=1, **options).p_value for seed in range(200)]
    )


def test_regions():
    options = {"rois": np.arange(48) // 8 + 1, "model": "gnb", "n_permutations": 39, "workers": 1}
    assert_holds([vx.decode(trials(seed), seed=seed, **options).p_fwe.min() for seed in range(200)], exact=True)


def test_the_check_can_fail():
    """Shuffling the volumes of blocks is the known mistake."""
    p_values = [
        vx.decode(blocks(seed), model="gnb", shuffle="samples", n_permutations=39).p_value for seed in range(200)
    ]
    with pytest.raises(AssertionError):
        assert_holds(p_values)
