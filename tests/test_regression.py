"""Continuous targets against scikit-learn, planted tuning and noise."""

import numpy as np
import pandas as pd
import pytest
from cases import scaled, volume
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import gaussian_filter
from scipy.signal import lfilter
from sklearn.linear_model import Ridge
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict
from sklearn.preprocessing import StandardScaler

import voxlight as vx
from voxlight.cli import main
from voxlight.design.continuous import plan_regression


def rated(n_runs=5, each=8, n_features=20, effect=0.4, seed=0):
    rng = np.random.default_rng(seed)
    rating, runs = rng.normal(size=n_runs * each), np.repeat(np.arange(n_runs), each)
    noise = gaussian_filter(rng.normal(size=(len(runs), n_features)), (0, 0.7))
    data = (noise / noise.std() + effect * np.outer(rating, rng.normal(size=n_features))) * rng.uniform(
        0.5, 3, n_features
    )
    return vx.Patterns(data + 5, {"rating": 40 + 10 * rating, "run": runs})


def within(values, runs):
    return values - pd.DataFrame(values).groupby(runs).transform("mean").to_numpy().reshape(values.shape)


def nested_by_hand(x, y, runs):
    predicted, chosen = np.zeros(y.shape), []
    for train, test in LeaveOneGroupOut().split(x, groups=runs):
        z, grid = StandardScaler().fit(x[train]).transform(x), x.shape[1] * np.array([100, 10, 1, 0.1, 0.01])
        inner = (
            cross_val_predict(Ridge(alpha), z[train], y[train], groups=runs[train], cv=LeaveOneGroupOut())
            for alpha in grid
        )
        chosen.append(grid[np.argmin([np.square(within(y[train] - each, runs[train])).sum() for each in inner])])
        predicted[test] = Ridge(chosen[-1]).fit(z[train], y[train]).predict(z[test])
    return predicted, chosen


def score(predicted, y, runs):
    a, b = within(predicted, runs), within(y, runs)
    each = [
        (a[own] * b[own]).sum() / np.linalg.norm(a[own]) / np.linalg.norm(b[own])
        for own in runs == np.unique(runs)[:, None]
    ]
    return np.average(each, weights=np.unique(runs, return_counts=True)[1] - 1)


@given(st.integers(3, 5), st.integers(3, 30), st.integers(1, 90), st.sampled_from([0.5, 30.0]))
def test_a_fixed_penalty_equals_scikit_learns_ridge(n_runs, each, n_features, penalty):
    patterns = rated(n_runs, each, n_features)
    y, runs = patterns.samples.to_numpy().T
    theirs = cross_val_predict(scaled(Ridge(penalty)), patterns.data, y, groups=runs, cv=LeaveOneGroupOut())
    result = vx.regress(patterns, "rating", penalty=penalty, n_permutations=0)
    np.testing.assert_allclose(result.predictions["predicted"], theirs, atol=1e-4 * y.std())
    assert result.score[0] == pytest.approx(score(theirs, y, runs), abs=1e-4)


@pytest.mark.parametrize(("each", "n_features"), [(8, 20), (6, 200), (40, 11)])
def test_the_nested_penalty_and_the_null_equal_a_loop_over_scikit_learn(each, n_features):
    patterns = rated(4, each, n_features, 0.25)
    patterns = patterns.select(np.arange(3, len(patterns.data)))
    patterns = vx.Patterns(
        *(
            each.take(np.random.default_rng(0).permutation(len(each)), axis=0)
            for each in (patterns.data, patterns.samples)
        )
    )
    (y, runs), result = (
        patterns.samples.to_numpy().T,
        vx.regress(patterns, "rating", n_permutations=60, shuffle="samples"),
    )
    theirs, chosen = nested_by_hand(patterns.data, y, runs)
    np.testing.assert_allclose(result.predictions.sort_values("sample")["predicted"], theirs, atol=1e-5 * y.std())
    assert (result.score[0], result.penalty[0]) == pytest.approx((score(theirs, y, runs), np.median(chosen)), abs=1e-5)
    design = plan_regression(patterns.samples, "rating", None, "run", "samples", 60, 0)
    shuffled = design.values[design.labelings[design.nulls[0][55]]]
    assert result.null[55, 0] == pytest.approx(
        score(nested_by_hand(patterns.data, shuffled, runs)[0], shuffled, runs), abs=1e-5
    )


def tuned(seed=0):
    rng = np.random.default_rng(seed)
    angles = np.concatenate([rng.permutation(12) * 15.0 for _ in range(5)])
    data = np.cos(2 * np.radians(angles[:, None] - rng.uniform(0, 180, 25))) + rng.normal(size=(60, 25))
    return vx.Patterns(data, {"orientation": angles, "run": np.arange(60) // 12})


def test_a_circular_target_predicts_its_cosine_and_sine_wherever_it_is_cut(tmp_path):
    patterns = tuned()
    (angles, runs), result = patterns.samples.to_numpy().T, vx.regress(patterns, "orientation", period=180)
    y = np.column_stack([np.cos(2 * np.radians(angles)), np.sin(2 * np.radians(angles))])
    theirs = nested_by_hand(patterns.data, y, runs)[0]
    assert result.score[0] == pytest.approx(score(theirs, y, runs), abs=1e-5)
    np.testing.assert_allclose(
        result.predictions["predicted"], np.degrees(np.arctan2(*theirs.T[::-1])) / 2 % 180, atol=1e-2
    )
    assert (result.p_value[0], result.error[0] < 15) == (1 / 1001, True)
    turned = vx.Patterns(patterns.data, patterns.samples.assign(orientation=np.radians(angles - 70)))
    assert vx.regress(turned, "orientation", period=np.pi, n_permutations=0).score == pytest.approx(
        result.score, abs=1e-5
    )
    assert vx.load_result(result.save(tmp_path)) == result
    assert "Mind 1 warning: Target" in repr(vx.regress(patterns, "orientation", n_permutations=0))
    with pytest.raises(vx.InputError, match="radians"):
        vx.regress(turned, "orientation", period=180)


@pytest.mark.parametrize("drift", [0, 1])
def test_differences_between_run_means_do_not_bias_the_score(drift):
    """A pooled correlation is far below 0 without shared drift, and far above it with."""
    ours, pooled = [], []
    for seed in range(35):
        patterns = rated(effect=0, seed=seed)
        runs = patterns.samples["run"].to_numpy()
        samples = patterns.samples.assign(rating=patterns.samples["rating"] + 20 * runs)
        result = vx.regress(
            vx.Patterns(patterns.data + 3 * drift * runs[:, None], samples), "rating", n_permutations=0, workers=1
        )
        ours.append(result.score[0])
        pooled.append(result.predictions["true"].corr(result.predictions["predicted"]))
    assert abs(np.mean(ours)) < 0.06
    assert np.mean(pooled) * (2 * drift - 1) > 0.3


def test_false_positives_hold_where_target_and_noise_are_both_slow():
    def rejects(seed, shuffle):
        slow = lfilter([1], [1, -0.8], np.random.default_rng(seed).normal(size=(4, 60, 9)), axis=1)[:, 20:].reshape(
            160, 9
        )
        patterns = vx.Patterns(slow[:, 1:], {"rating": slow[:, 0], "run": np.arange(160) // 40})
        return (
            vx.regress(patterns, "rating", n_permutations=39, shuffle=shuffle, seed=seed, workers=1).p_value[0] <= 0.05
        )

    assert np.mean([rejects(seed, None) for seed in range(80)]) <= 0.1
    assert np.mean([rejects(seed, "samples") for seed in range(40)]) > 0.12


def test_a_searchlight_equals_its_spheres_and_finds_the_planted_voxels(tmp_path):
    patterns, rating = volume((4, 4)), np.random.default_rng(0).normal(size=48)
    patterns.data[:, (patterns.space.voxels < 3).all(axis=1)] += 0.6 * rating[:, None]
    patterns.samples["rating"] = rating
    maps = vx.regress(patterns, "rating", radius_mm=6, n_permutations=99)
    one = vx.regress(
        patterns, "rating", rois=[vx.Region.sphere(patterns, patterns.space.coordinates_mm[90], 6)], n_permutations=99
    )
    np.testing.assert_allclose([maps.score[90], *maps.null[:, 90]], [one.score[0], *one.null[:, 0]], atol=1e-5)
    assert maps.significant[(patterns.space.voxels < 2).all(axis=1)].all()
    assert not maps.significant[patterns.space.voxels[:, 0] > 4].any()
    assert maps == vx.regress(patterns, "rating", radius_mm=6, n_permutations=99, workers=1)
    assert vx.load_result(maps.save(tmp_path)) == maps


def test_the_command_leaves_out_samples_without_a_target(tmp_path):
    patterns = rated(effect=1)
    patterns.samples.loc[[3, 17], "rating"] = np.nan
    np.save(tmp_path / "x.npy", patterns.data)
    patterns.samples.to_csv(tmp_path / "samples.csv", sep=";", decimal=",", index=False)
    main(
        [
            "regress",
            "rating",
            *map(
                str, ["--array", tmp_path / "x.npy", "--samples", tmp_path / "samples.csv", "--out", tmp_path / "out"]
            ),
        ]
    )
    saved = vx.load_result(tmp_path / "out")
    assert saved.score == pytest.approx(vx.regress(patterns, "rating").score)
    assert (len(saved.predictions), saved.answer.verdict) == (38, "significant")


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({"rating": "high"}, {}, "has 'high' for sample 0"),
        ({"rating": 1}, {}, "1 distinct"),
        ({"rating": np.arange(40) // 8}, {}, "does not vary within any run"),
        ({"trial": np.arange(40)}, {"folds": "trial"}, "one sample"),
        ({}, {"folds": vx.BlockFolds(3)}, "balances classes"),
        ({}, {"period": -1}, "period is -1"),
        ({}, {"penalty": 0}, "penalty is 0"),
        ({}, {"correction": "tfce"}, "neighbours"),
        ({}, {"radius_mm": 6}, "where the features lie"),
    ],
)
def test_bad_input_is_refused(columns, options, message):
    patterns = rated()
    with pytest.raises(vx.InputError, match=message):
        vx.regress(vx.Patterns(patterns.data, patterns.samples.assign(**columns)), "rating", **options)


def test_a_target_that_follows_time_is_flagged():
    patterns = rated()
    patterns.samples["rating"] = np.arange(40) % 8
    assert any(note.topic == "Timing" for note in vx.regress(patterns, "rating", n_permutations=0).notes)
