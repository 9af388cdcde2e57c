"""Bilinear logistic regression against its optimality conditions, scikit-learn, planted responses and real data."""

import warnings

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from cases import design
from hypothesis import given
from hypothesis import strategies as st
from scipy.io import loadmat
from scipy.ndimage import gaussian_filter
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.utils.estimator_checks import check_estimator

import voxlight as vx
from voxlight.cli import main
from voxlight.estimate.hrf import event_responses
from voxlight.stats.time_course import time_course

LAGS = np.arange(0, 16, 2.0)
RESPONSE = np.array([0, 0.2, 0.8, 1, 0.5, 0.1, -0.1, -0.1])


def trials(effect=0.5, counts=(15, 15), n_runs=3, n_features=12, seed=0, response=RESPONSE):
    """Make matrices of noise that is correlated in space and time, with a response in half of the features."""
    rng, samples = np.random.default_rng(seed + 99), design(counts, n_runs, seed)
    noise = gaussian_filter(rng.normal(size=(len(samples), n_features, len(response))), (0, 0.6, 0.8))
    y = (samples["condition"] == "c1").to_numpy()
    signal = y[:, None, None] * np.outer(np.arange(n_features) < n_features // 2, response)
    return (noise / noise.std() + effect * signal) * rng.uniform(0.5, 3, (n_features, 1)) + 4, y, samples


def standard(x):
    centred = x - x.mean(axis=0)
    spreads = np.sqrt(np.square(centred).mean(axis=(0, 2)))
    return centred / spreads[:, None], spreads


def worst_miss(model, x, y):
    """Differentiate the objective by hand, and give the largest miss of a subgradient, as a share of the penalty."""
    scaled, spreads = standard(x)
    residuals = np.where(y, 0.5 / y.sum(), 0.5 / (~y).sum()) * (y - 1 / (1 + np.exp(-model.decision_function(x))))
    pull, misses = np.tensordot(residuals, scaled, 1) / model.penalty_, [abs(residuals.sum()) / model.penalty_]
    for u, v in zip(model.spatial_ * spreads, model.temporal_, strict=True):
        if not u.any():
            misses.append(np.linalg.norm(pull, axis=1).max() - 1)
            continue
        slope = pull @ v / np.linalg.norm(v)
        misses.append(np.where(u != 0, np.abs(slope - np.sign(u)), np.abs(slope) - 1).max())
        misses.append(np.abs(u @ pull / np.abs(u).sum() - v / np.linalg.norm(v)).max())
    return max(misses)


@given(st.integers(1, 3), st.sampled_from([None, 0.003, 0.02, 0.06]), st.sampled_from([0, 0.5, 3]), st.integers(0, 99))
def test_the_optimality_conditions_are_met(rank, penalty, effect, seed):
    x, y, _ = trials(effect, (12 + seed % 9, 10), n_features=5 + seed % 30, seed=seed)
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "The solver")
        warnings.filterwarnings("ignore", "With penalty")
        assert worst_miss(vx.BilinearClassifier(rank, penalty).fit(x, y), x, y) < 3e-3


def test_each_filter_is_scikit_learns_fit_given_the_other():
    x, y, _ = trials(counts=(25, 12))
    model, (scaled, spreads) = vx.BilinearClassifier(penalty=0.02).fit(x, y), standard(x)
    u, v = model.spatial_[0] * spreads, model.temporal_[0]
    options = {"solver": "saga", "class_weight": "balanced", "tol": 1e-8, "max_iter": 10**5}
    lasso = LogisticRegression(C=1 / (0.02 * np.linalg.norm(v) * len(y)), l1_ratio=1, **options)
    np.testing.assert_allclose(u, lasso.fit(scaled @ v, y).coef_[0], atol=3e-3)
    ridge = LogisticRegression(C=np.linalg.norm(v) / (0.02 * np.abs(u).sum() * len(y)), **options)
    np.testing.assert_allclose(v, ridge.fit(u @ scaled, y).coef_[0], atol=3e-3)


def test_a_second_term_finds_a_second_time_course():
    x, y, _ = trials(1, (60, 60))
    x[:, 6:, 6] += 1.2 * x[:, 6:].std(axis=(0, 2)) * y[:, None] * [1, -1, 1, -1, 1, -1]
    model = vx.BilinearClassifier(2).fit(x, y)
    assert np.linalg.matrix_rank(model.coef_) == 2
    assert np.abs(model.coef_[:6]).sum(axis=0).argmax() in (2, 3)
    assert np.abs(model.coef_[6:]).sum(axis=0).argmax() == 6


def test_the_penalty_has_the_best_margin_in_the_inner_folds():
    x, y, samples = trials(0.6, (30, 30), n_features=40)
    runs = samples["run"].to_numpy()
    chosen = vx.BilinearClassifier().fit(x, y, runs).penalty_

    def margin(penalty):
        models = (vx.BilinearClassifier(penalty=penalty).fit(x[runs != r], y[runs != r]) for r in range(3))
        scores = np.hstack([model.decision_function(x[runs == r]) for r, model in enumerate(models)])
        return scores @ (2 * y - 1) / np.linalg.norm(scores)

    assert margin(chosen) > max(margin(2 * chosen), margin(chosen / 4))


def test_it_is_a_scikit_learn_estimator_and_a_model_for_decode():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        check_estimator(vx.BilinearClassifier())
    x, y, samples = trials(1)
    flat = vx.BilinearClassifier(n_lags=8).fit(x.reshape(len(x), -1), y)
    np.testing.assert_array_equal(flat.coef_, vx.BilinearClassifier().fit(x, y).coef_)
    assert vx.decode(vx.Patterns(x.reshape(len(x), -1), samples), model=flat, n_permutations=0).accuracy > 0.65
    with pytest.raises(vx.InputError, match="matrices of shape"):
        vx.BilinearClassifier().fit(x, y).predict(x[..., :5])


@pytest.fixture(scope="module")
def planted():
    x, y, samples = trials(0.9)
    return x, y, samples, vx.bilinear(x, samples=samples, lags_s=LAGS, n_permutations=99, workers=2)


def test_the_auc_is_that_of_a_plain_loop_whatever_the_workers(planted):
    x, _, samples, result = planted
    runs, is_second = samples["run"].to_numpy(), (samples["condition"] == result.classes[1]).to_numpy()
    models = [vx.BilinearClassifier().fit(x[runs != r], is_second[runs != r], runs[runs != r]) for r in range(3)]
    scores = np.concatenate([model.decision_function(x[runs == r]) for r, model in enumerate(models)])
    np.testing.assert_allclose(result.predictions["score"], scores, atol=1e-4)
    assert result.auc == pytest.approx(roc_auc_score(is_second, scores))
    assert (result.p_value, len(result.null)) == (0.01, 99)
    assert result == vx.bilinear(x, samples=samples, lags_s=LAGS, n_permutations=99, workers=1)


def test_the_filters_and_pattern_find_the_planted_lags_and_features(planted):
    x, _, _, result = planted
    course, found = result.time_course, np.argwhere(result.weights_p_fwe < 0.05)
    assert course["lag_s"][course["pattern"].idxmax()] in (4, 6)
    assert set(course["lag_s"][course["pattern_p_fwe"] < 0.05]) <= {2, 4, 6, 8}
    assert (course["pattern_p_fwe"][[2, 3]] < 0.05).all()
    assert (found[:, 0] < 6).all()
    assert (result.weights_p[result.weights == 0] == 1).all()
    scores = np.tensordot(standard(x)[0], result.weights)
    np.testing.assert_allclose(
        result.activation, np.tensordot(scores, x - x.mean(axis=0), 1) / (scores @ scores), atol=1e-4
    )


def test_the_jackknife_equals_fits_without_each_trial():
    x, _, samples = trials(1.5, (10, 10), n_features=4)
    result = vx.bilinear(x, samples=samples, lags_s=LAGS, penalty=0.03, n_permutations=0)
    labels, spreads = (samples["condition"] == result.classes[1]).to_numpy(), standard(x)[1][:, None]
    model = vx.BilinearClassifier(penalty=0.03)
    each = np.array([model.fit(np.delete(x, i, 0), np.delete(labels, i)).coef_ * spreads for i in range(len(x))])
    np.testing.assert_allclose(result.weights_mean, each.mean(axis=0), atol=0.01)
    np.testing.assert_allclose(result.weights_se, np.sqrt((len(x) - 1) * each.var(axis=0)), rtol=0.15, atol=0.02)


def test_the_patterns_jackknife_equals_regressions_without_each_trial():
    rng = np.random.default_rng(0)
    values, labels, nuisance = rng.normal(size=(30, 1)), rng.integers(2, size=(1, 30)), rng.normal(size=(30, 4))
    columns = np.column_stack([labels[0], nuisance])
    each = [np.linalg.lstsq(np.delete(columns, i, 0), np.delete(values, i))[0][0] for i in range(30)]
    course = time_course(values, labels, [nuisance])
    assert course.difference[0] == pytest.approx(np.linalg.lstsq(columns, values)[0][0, 0])
    assert course.standard_error[0] == pytest.approx(np.sqrt(29 * np.var(each)))


def test_false_positives_hold_on_noise_and_for_a_dip_where_there_is_only_a_rise():
    def run(effect, seed):
        x, _, samples = trials(effect, (10, 10), n_features=6, seed=seed, response=RESPONSE * (LAGS > 2))
        return vx.bilinear(x, samples=samples, lags_s=LAGS, n_permutations=39, seed=seed, workers=1)

    noise, rising = [run(0, seed) for seed in range(50)], [run(1.2, seed) for seed in range(35)]
    assert np.mean([each.p_value <= 0.05 for each in noise]) <= 0.11
    assert np.mean([each.weights_p_fwe.min() <= 0.05 for each in noise]) <= 0.11
    assert np.mean([each.p_value <= 0.05 for each in rising]) > 0.9
    assert np.mean([each.dip["p_value"] <= 0.05 for each in rising]) <= 0.12


def load(runs):
    return vx.load_series(runs.bold, runs.events, mask=runs.mask)


@pytest.fixture(scope="module")
def simulated():
    return vx.simulate_dip()


def test_the_localisers_square_covers_the_area_and_the_dip_is_found(simulated, tmp_path):
    options = {"classes": ["face", "noise"], "n_permutations": 49}
    result = vx.bilinear(load(simulated.task), localizer=load(simulated.localizer), **options)
    planted, voxels = simulated.task.planted.get_fdata() > 0, result.space.voxels[result.features]
    assert np.ptp(voxels, axis=0).tolist() == pytest.approx([9, 9, 0], abs=1)  # the mask may clip it
    assert planted[tuple(voxels.T)].sum() >= 0.75 * planted.sum(axis=(0, 1)).max()
    assert (result.has_dip, result.dip["lag_s"], result.spatial_p_value) == (True, 2, 0.02)
    assert result.auc > max(result.spatial_auc, 0.8)
    assert any("order 4" in note.text for note in result.notes)
    assert vx.load_result(result.save(tmp_path)) == result
    assert np.isfinite(nib.load(tmp_path / "weights.nii.gz").get_fdata()).sum() == result.weights.size
    with pytest.raises(vx.InputError, match="circular"):
        vx.bilinear(load(simulated.task), localizer=load(simulated.task).clean().estimate(), **options)


def test_labels_that_tend_to_alternate_make_no_dip():
    """The response to the trial before, which is mostly of the other class, is there at 2 s."""
    rng, bold, events = np.random.default_rng(0), [], []
    for _ in range(3):
        onsets, labels = 10 + np.cumsum(rng.uniform(2, 5, 100)), np.cumsum(rng.random(100) < 0.8) % 2
        response = event_responses(onsets, np.ones(100), 2.0 * np.arange(200)) @ labels
        values = 100 + response / response.std() + rng.normal(size=(3, 3, 1, 200))
        bold.append(nib.Nifti1Image(values, np.eye(4)))
        events.append({"onset": onsets, "duration": 1, "trial_type": labels})
    series = vx.load_series(bold, events, mask=nib.Nifti1Image(np.ones((3, 3, 1)), np.eye(4)), tr=2)
    result = vx.bilinear(series, dip_s=(0, 3), n_permutations=39, shuffle="samples")
    naive = result.activation.mean(axis=0) * np.sign(result.activation.mean(axis=0)[3])
    assert naive[0] < -0.2 * naive[3]
    assert (result.p_value, result.has_dip) == (0.025, False)
    assert vx.bilinear(series, n_permutations=39).weights_p.min() >= 0.25  # by default, each run keeps its order
    patterns = series.clean().estimate()
    assert vx.split_half(patterns).p_value[0] >= 0.25
    assert vx.eliminate(patterns).activation_p_fwe.min() >= 0.25


def test_the_square_has_the_highest_sum():
    values = np.random.default_rng(0).normal(size=(7, 6, 4))
    region = vx.Region.square(
        nib.Nifti1Image(np.ones_like(values), np.eye(4)), 3, n_slices=2, by=values.ravel(), independent=True
    )
    best = max(values[i : i + 3, j : j + 3, k : k + 2].sum() for i, j, k in np.ndindex(5, 4, 3))
    assert (region.size, values[region.selected].sum()) == (18, pytest.approx(best))


def test_one_run_gets_folds_with_a_gap_and_late_events_are_counted(simulated):
    series = load(simulated.task).select(runs=1)
    region, end_s = vx.Region.from_mask(series, simulated.task.planted), 2 * (len(series.runs[0].data) - 1)
    onsets, options = series.runs[0].events["onset"].to_numpy(), {"region": region, "n_permutations": 0}
    result = vx.bilinear(series, lags_s=[2, 6, 40], **options)
    assert result.settings["n_dropped"] == (onsets + 40 > end_s).sum() > 0
    assert result.settings["n_folds"] == 10
    assert not any(note.topic == "Folds" and note.kind == "warning" for note in result.notes)
    close = vx.bilinear(series, folds=vx.ConsecutiveFolds(10), **options)
    assert any("share data" in note.text for note in close.notes)


def test_a_prior_that_leaves_no_weight_is_reported_and_not_tested(tmp_path):
    x, y, samples = trials(1)
    result = vx.bilinear(x, samples=samples, lags_s=LAGS, penalty=5)
    assert (result.is_empty, result.answer.verdict, result.null.size) == (True, "not tested", 0)
    assert np.isnan([result.p_value, result.dip["p_value"], *result.weights_p_fwe.ravel(), *result.pattern]).all()
    assert "every weight is 0" in (result.save(tmp_path) / "report.html").read_text()
    with pytest.warns(UserWarning, match="every weight is 0"):
        vx.BilinearClassifier(penalty=5).fit(x, y)


def test_a_feature_with_a_missing_lag_is_left_out_whole():
    x, _, samples = trials(1)
    x[5, 2, 3], x[:, 4] = np.nan, 7
    result = vx.bilinear(x, samples=samples, lags_s=LAGS, n_permutations=0)
    assert result.features.tolist() == [0, 1, 3, *range(5, 12)]
    assert result.auc == vx.bilinear(x[:, result.features], samples=samples, lags_s=LAGS, n_permutations=0).auc


def test_attention_is_decoded_from_lags_that_the_model_finds(shared_data):
    def matrix(name):
        return next(value for key, value in loadmat(shared_data / "attention_v1" / name).items() if key[0] != "_")

    data, events = np.vstack([matrix("lv1_tseries.mat"), matrix("rv1_tseries.mat")]), matrix("design.mat")
    table = {"onset": 0.5 * (events[:, 1] - 1.0), "duration": 0, "trial_type": events[:, 0]}
    series = vx.load_series(nib.Nifti1Image(data[:, None, None], np.eye(4)), table, tr=0.5)
    result = vx.bilinear(series, classes=[1, 2], n_permutations=0)
    weights = np.abs(result.temporal_filters[0])
    assert result.auc >= 0.9
    assert weights[12:20].mean() > 2 * weights[:12].mean()
    assert 12 <= result.pattern.argmax() < 20


def test_the_command_takes_runs_with_a_localiser_and_epochs(simulated, tmp_path):
    task, localizer = simulated.task.write(tmp_path / "task"), simulated.localizer.write(tmp_path / "localizer")
    flags = ["--bold", *task.bold, "--events", *task.events, "--mask", task.mask, "--lags-s", 2, 4, 6]
    flags += ["--localizer-bold", *localizer.bold, "--localizer-events", *localizer.events, "--side-voxels", 4]
    main(
        ["bilinear", *map(str, [*flags, "--classes", "face", "noise", "--n-permutations", 0, "--out", tmp_path / "a"])]
    )
    options = {"classes": ["face", "noise"], "lags_s": [2, 4, 6], "side_voxels": 4, "n_permutations": 0}
    assert (
        vx.load_result(tmp_path / "a").auc
        == vx.bilinear(load(simulated.task), localizer=load(simulated.localizer), **options).auc
    )

    x, _, samples = trials(1, response=np.exp(-(((np.arange(60) - 30) / 5) ** 2)))
    np.save(tmp_path / "eeg.npy", x)
    pd.DataFrame(samples).to_csv(tmp_path / "trials.csv", index=False)
    flags = ["--epochs", tmp_path / "eeg.npy", "--samples", tmp_path / "trials.csv", "--epoch-s", -0.1, 0.49]
    main(["bilinear", *map(str, [*flags, "--n-permutations", 19, "--out", tmp_path / "b"])])
    result = vx.load_result(tmp_path / "b")
    assert result.lags_s[result.pattern.argmax()] == pytest.approx(0.2, abs=0.04)
    assert np.isnan(result.dip["p_value"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"lags_s": None}, "lags_s is missing"),
        ({"lags_s": LAGS[:4]}, "Put the times last"),
        ({"samples": None}, "with samples="),
        ({"rank": 9}, "rank is 9"),
        ({"penalty": 0}, "penalty is 0"),
        ({"side_voxels": 5}, "localizer"),
        ({"folds": "consecutiv"}, "Did you mean 'consecutive'"),
        ({"samples": design((10, 10, 10), 3)}, "Name two"),
        ({"data": np.ones((90, 7000, 8), np.float32)}, "over the limit"),
    ],
)
def test_bad_input_is_refused(options, message):
    x, _, samples = trials()
    with pytest.raises(vx.InputError, match=message):
        vx.bilinear(**{"data": x, "samples": samples, "lags_s": LAGS} | options)
