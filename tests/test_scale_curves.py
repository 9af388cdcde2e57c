import logging
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scale_cases import QUICK, curve, sheet
from scipy import stats
from scipy.interpolate import griddata
from scipy.ndimage import gaussian_filter
from scipy.optimize import curve_fit
from sklearn.preprocessing import StandardScaler, normalize
from sklearn.svm import SVC

import voxlight as vx
from voxlight.design.bins import bin_edges, bin_means, bin_order, residuals
from voxlight.stats import curves
from voxlight.stats.curves import fit_logistic, klecka_tau, spearman_trend

BINS = [1, 2, 4, 8, 16, 32]
ONE_TRIAL = 1 / 40 + 1e-9


def accuracy(patterns, alter, scaling="zscore"):
    """Cross-validate in scikit-learn. ``alter`` makes the data, given which samples are for training."""
    labels, runs, hits = patterns.samples.condition.to_numpy(str), patterns.samples.run.to_numpy(), []
    for train in (runs != run for run in np.unique(runs)):
        data = alter(train)
        data = normalize(data) if scaling == "unit" else StandardScaler().fit(data[train]).transform(data)
        hits.extend(SVC(kernel="linear").fit(data[train], labels[train]).predict(data[~train]) == labels[~train])
    return np.mean(hits)


def binned(data, values, count):
    ranks = stats.rankdata(values, "ordinal")
    return pd.DataFrame(data.T).groupby(np.ceil(ranks * count / len(values))).mean().to_numpy().T


def training_t(patterns, train):
    is_a = (patterns.samples.condition == "a").to_numpy()
    return stats.ttest_ind(patterns.data[train & is_a], patterns.data[train & ~is_a]).statistic


@given(st.integers(1, 60), st.integers(1, 80), st.integers(1, 3), st.integers(0, 99))
def test_bins_are_of_equal_size_and_keep_the_sum(n, count, n_axes, seed):
    rng = np.random.default_rng(seed)
    values, data = rng.integers(4, size=(n, n_axes)).astype(float), rng.normal(size=(n, 3))
    order, sizes = bin_order(values, count, rng.permutation(n)), np.diff(bin_edges(n, count))
    assert sorted(order) == list(range(n))
    assert (len(sizes), sizes.sum()) == (min(n, count), n)
    assert np.ptp(sizes) <= 1
    np.testing.assert_allclose(sizes @ bin_means(data, order, count), data.sum(axis=0), atol=1e-9)
    assert n_axes > 1 or (np.diff(values[order, 0]) >= 0).all()


def test_bins_of_positions_are_compact():
    places = np.indices((8, 8)).reshape(2, -1).T.astype(float)
    order = bin_order(places, 16, np.random.default_rng(0).permutation(64))
    assert (np.ptp(places[order].reshape(16, 4, 2), axis=1) == 1).all()


@given(st.integers(1, 12), st.integers(1, 3), st.integers(0, 99))
def test_residuals_are_those_of_least_squares(n, n_maps, seed):
    rng = np.random.default_rng(seed)
    maps, data = rng.integers(3, size=(n, n_maps)).astype(float), rng.normal(size=(n, 4))
    design = np.column_stack([np.ones(n), maps])
    np.testing.assert_allclose(residuals(data, maps), data - design @ np.linalg.lstsq(design, data)[0], atol=1e-9)


@given(st.integers(2, 5), st.integers(0, 20))
def test_tau_is_the_papers_equation(n_classes, n_correct):
    n = 10 * n_classes
    assert klecka_tau(n_correct / n, n_classes) == pytest.approx((n_correct - n / n_classes) / (n - n / n_classes))


@given(st.floats(2, 8), st.floats(0.6, 2.5), st.booleans(), st.integers(0, 99))
def test_the_logistic_fit_and_its_f_test_are_scipys(middle, slope, rising, seed):
    def logistic(x, middle, slope):
        return 0.7 / (1 + np.exp(-slope * (x - middle)))

    x, slope = np.arange(11.0), slope if rising else -slope
    tau = logistic(x, middle, slope) + np.random.default_rng(seed).normal(0, 0.02, 11)
    fit, theirs = fit_logistic(x, tau[None], 0.7, rising=rising), curve_fit(logistic, x, tau, (middle, slope))[0]
    np.testing.assert_allclose([fit.threshold[0], fit.slope[0]], theirs, rtol=1e-3)
    left = np.square(tau - logistic(x, *theirs)).sum()
    assert fit.p_value[0] == pytest.approx(stats.f.sf((11 * tau.var() - left) / left * 9, 1, 9), rel=1e-3)
    assert fit.outcome[0] == "fitted"


@pytest.mark.parametrize(
    ("tau", "top", "outcome"),
    [
        ([0, 0.5, 0.5, 0.5, 0.5, 0.5], 0.5, "fitted"),
        ([0.5] * 6, 0.5, "below the range"),
        ([0, 0, 0, 0, 0.02, 0.1], 0.5, "above the range"),
        ([0.4, 0.35, 0.3, 0.2, 0.15, 0.1], 0.5, "not converged"),
        ([0.1, 0.4, 0.0, 0.45, 0.1, 0.5], 0.5, "poor fit"),
        ([0, 0.1, 0, 0.1, 0, 0], -0.1, "no decoding"),
        ([0, 0.2, 0.5], 0.5, "too few levels"),
    ],
)
def test_every_fit_states_its_outcome(tau, top, outcome):
    fit = fit_logistic(np.arange(float(len(tau))), np.array([tau], float), top, rising=True)
    assert fit.outcome[0] == outcome
    assert np.isfinite(fit.rank[0])


def test_a_fit_that_runs_out_of_iterations_gives_no_threshold(monkeypatch):
    monkeypatch.setattr(curves, "_descend", lambda *arguments: None)
    result = vx.binning_curves(sheet(), by="angle_deg", n_random=3, **QUICK)
    assert result.fits.outcome.tolist() == ["not converged"] * 2
    assert result.fits.threshold.isna().all()
    assert any("2 not converged" in note.text for note in result.notes)


@given(st.lists(st.integers(0, 5), min_size=4, max_size=12).filter(lambda values: len(set(values)) > 1))
def test_the_trend_is_spearmans(values):
    expected = stats.spearmanr(values, range(len(values))).statistic
    assert spearman_trend(np.array(values, float)[:, None])[0] == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("scaling", ["zscore", "unit"])
def test_binning_equals_a_loop_in_scikit_learn(scaling):
    patterns, counts = sheet(), [2, 4, 5, 16, 48]
    model = vx.SVM(scaling=scaling)
    result = vx.binning_curves(
        patterns, by=["angle_deg", "preference"], n_bins=counts, model=model, n_random=2, **QUICK
    )
    angle = patterns.features.angle_deg
    by_angle = [accuracy(patterns, lambda _, n=n: binned(patterns.data, angle, n), scaling) for n in counts]
    np.testing.assert_allclose(curve(result, "angle_deg"), by_angle, atol=ONE_TRIAL)
    sign = 1 if patterns.samples.condition[0] == "a" else -1
    learned = [
        accuracy(patterns, lambda train, n=n: binned(patterns.data, sign * training_t(patterns, train), n), scaling)
        for n in counts
    ]
    np.testing.assert_allclose(curve(result, "preference"), learned, atol=ONE_TRIAL)
    np.testing.assert_allclose(
        result.folds.groupby(["curve", "level"], sort=False).tau.mean(), result.curves.tau, atol=1e-9
    )


def test_another_regions_preference_is_interpolated_from_its_training_runs():
    first, second = sheet(shape=(12, 8), seed=1), sheet(seed=2)
    order = [np.lexsort((each.samples.condition, each.samples.run)) for each in (first, second)]
    data = np.hstack([first.data[order[0]], second.data[order[1]]])
    features = pd.concat([first.features.assign(region="V1"), second.features.assign(region="V2")])
    features["eccentricity_deg"] = np.r_[np.tile([0.5, 2, 3, 4, 5, 6, 7, 9], 12), second.features.eccentricity_deg]
    both = vx.Patterns(data, first.samples.iloc[order[0]], features)
    result = vx.binning_curves(both, by="preference:V1", n_bins=[2, 4, 8], n_random=2, **QUICK)
    turn = np.radians(both.features.angle_deg.to_numpy())
    places = np.column_stack([np.cos(turn), np.sin(turn)]) * both.features[["eccentricity_deg"]].to_numpy()

    def inherited(train, count):
        return binned(data[:, 96:], griddata(places[:96], training_t(both, train)[:96], places[96:]), count)

    expected = [accuracy(both, lambda train, n=n: inherited(train, n)) for n in (2, 4, 8)]
    np.testing.assert_allclose(curve(result, "preference:V1", region="V2"), expected, atol=ONE_TRIAL)
    assert expected[0] > 0.7


def test_bins_of_a_preference_find_nothing_in_noise_where_a_map_of_all_runs_would():
    ours, leaky = [], []
    for seed in range(12):
        noise = sheet("none", seed, shape=(15, 10))
        ours.append(curve(vx.binning_curves(noise, by="preference", n_bins=[2], n_random=1, **QUICK), "preference"))
        t = training_t(noise, np.ones(40, bool))
        leaky.append(accuracy(noise, lambda _, noise=noise, t=t: binned(noise.data, t, 2)))
    assert np.mean(ours) < 0.56 < 0.7 < np.mean(leaky)


def test_a_map_made_from_the_decoded_runs_is_refused_in_any_form(tmp_path):
    patterns = sheet(shape=(15, 10), strength=0.1)
    own = vx.contrast(patterns, "a > b")
    own.save(tmp_path)
    with pytest.raises(vx.InputError, match="these very runs"):
        vx.attach_maps(patterns, {"t": tmp_path / "t.nii.gz"})
    for leak in (own, vx.field_map(patterns, own), own.effect, training_t(patterns, np.ones(40, bool))):
        with pytest.raises(vx.InputError, match="learned on each training fold"):
            vx.binning_curves(patterns, by={"t": leak}, independent_maps=True, **QUICK)
    with pytest.raises(vx.InputError, match="these very runs"):
        vx.attach_maps(patterns, {"t": own})
    other = vx.contrast(sheet(seed=1, shape=(15, 10), strength=3), "a > b")
    for strong in (sheet(seed=seed, shape=(15, 10), strength=3) for seed in range(2, 8)):
        truth = np.cos(2 * np.radians(strong.features.angle_deg))
        result = vx.binning_curves(strong, by=[other, truth], independent_maps=True, n_bins=[2], n_random=1, **QUICK)
        assert sum("stated to be independent" in note.text for note in result.notes) == 2


@pytest.mark.parametrize("kind", ["none", "fine"])
def test_a_map_that_other_software_made_of_the_decoded_runs_is_refused(kind):
    patterns, rng = sheet(kind, shape=(15, 10), strength=0.1), np.random.default_rng(0)
    t, runs = training_t(patterns, np.ones(40, bool)), patterns.samples.run.to_numpy()
    smoothed = replace(patterns, data=gaussian_filter(patterns.data.reshape(40, 15, 10), (0, 1, 1)).reshape(40, -1))
    maps = {
        "by another model": t + t.std() * rng.normal(size=150),
        "smoothed": training_t(smoothed, runs >= 0),
        "of some runs": training_t(patterns, runs < 3),
        "thresholded": (t > 1) * 1.0,
        "beside another": np.column_stack([rng.normal(size=150), t]),
        "in the visual field": vx.field_map(patterns, t + t.std() * rng.normal(size=150)),
    }
    for name, values in maps.items():
        with pytest.raises(vx.InputError, match="follows the difference between the classes"):
            vx.binning_curves(patterns, by={name: values}, **QUICK)
    with pytest.raises(vx.InputError, match="independent_maps=True"):
        vx.removal_curves(vx.attach_maps(patterns, {"t": maps["of some runs"]}), remove="t", **QUICK)
    several = vx.Patterns(patterns.data, patterns.samples.assign(condition=list("abcd") * 10), patterns.features)
    with pytest.raises(vx.InputError, match="independent_maps=True"):
        vx.binning_curves(several, by=patterns.data[::4].mean(axis=0) - patterns.data[1::4].mean(axis=0), **QUICK)


def test_places_and_perception_need_no_statement_of_their_origin():
    patterns = sheet(shape=(15, 10))
    places = patterns.features[["angle_deg", "eccentricity_deg"]]
    bias = np.cos(2 * np.radians(places.angle_deg))
    biased = vx.attach_maps(patterns, {"eccentricity": 2 + bias})
    dominance = vx.eye_dominance(places.assign(left_s=1 - bias, right_s=1 + bias))
    for data, by in (biased, "eccentricity_deg"), (patterns, dominance):
        assert vx.binning_curves(data, by=by, n_bins=[2], n_random=1, **QUICK).curves.accuracy[0] > 0.9


def test_a_coarse_map_is_sufficient_and_necessary_and_a_fine_one_is_not():
    options = {"n_random": 39, "n_permutations": 99, "workers": 1}
    coarse, fine = (sheet(kind, shape=(16, 8), n_repeats=8) for kind in ("coarse", "fine"))
    found = vx.binning_curves(coarse, by=["radial", "eccentricity_deg"], **options)
    assert found.tests.p_value[0] == 1 / 40 < 0.2 < found.tests.p_value[1]
    assert found.fits.threshold[0] < found.fits.threshold_low[2] < found.fits.threshold[2]
    assert vx.binning_curves(fine, by="radial", **options).tests.p_value[0] > 0.2
    assert vx.removal_curves(coarse, remove="radial", **options).tests.p_value[0] == 1 / 40
    assert vx.removal_curves(fine, remove="radial", **options).tests.p_value[0] > 0.05


def test_a_line_in_angle_leaves_a_radial_bias_and_says_so():
    result = vx.removal_curves(
        sheet(strength=0.5), remove=["angle_deg", "radial"], r2_thresholds=[0], n_random=1, **QUICK
    )
    assert curve(result, "radial")[0] < 0.65 < 0.85 < curve(result, "angle_deg")[0]
    assert any(note.kind == "warning" and "cos 2θ" in note.text for note in result.notes)


def test_removal_equals_a_loop_in_scikit_learn():
    patterns, thresholds = sheet("fine"), [0.3, 0.45, 0.6]
    result = vx.removal_curves(patterns, remove=["y_mm", "preference"], r2_thresholds=thresholds, n_random=2, **QUICK)

    def without(values, kept):
        design = np.column_stack([np.ones(48), values])[kept]
        return patterns.data[:, kept] @ (np.eye(kept.sum()) - design @ np.linalg.pinv(design))

    for place, kept in enumerate(patterns.features.r2.to_numpy() > threshold for threshold in thresholds):
        expected = {
            "intact": lambda _, kept=kept: patterns.data[:, kept],
            "y_mm": lambda _, kept=kept: without(patterns.features.y_mm, kept),
            "preference": lambda train, kept=kept: without(training_t(patterns, train), kept),
        }
        for name, alter in expected.items():
            assert curve(result, name)[place] == pytest.approx(accuracy(patterns, alter), abs=ONE_TRIAL)
            assert curve(result, name, "n_features")[place] == kept.sum()


def test_filter_curves_equal_scipy_and_scikit_learn():
    patterns, widths = sheet("fine"), [3, 6, 9, 15]
    result, kept = vx.filter_curves(patterns, fwhm_mm=widths, min_r2=0.4, **QUICK), patterns.features.r2 > 0.4
    for place, width in enumerate(widths):
        options = {"sigma": width / 2.35482 / 3, "mode": "constant", "truncate": 6, "axes": (-2, -1)}
        low = gaussian_filter(patterns.data.reshape(40, 8, 6), **options) / gaussian_filter(np.ones((8, 6)), **options)
        for name, data in ("low-pass", low.reshape(40, -1)), ("high-pass", patterns.data - low.reshape(40, -1)):
            expected = accuracy(patterns, lambda _, data=data: data[:, kept])
            assert curve(result, name)[place] == pytest.approx(expected, abs=ONE_TRIAL)
    usual = stats.spearmanr(widths, curve(result, "low-pass"))
    assert result.tests.loc[0, ["rho", "p_nominal"]].tolist() == pytest.approx(
        [usual.statistic, usual.pvalue], abs=1e-6
    )
    assert result.tests.p_value.isna().all()


def test_a_filter_narrower_than_the_grid_leaves_nothing_to_the_high_pass():
    result = vx.filter_curves(sheet(strength=1), fwhm_mm=[0.1], **QUICK)
    assert (curve(result, "low-pass")[0], curve(result, "high-pass")[0]) == (1, 0.5)


def test_the_tests_of_one_subject_hold_their_false_positive_rates(caplog):
    caplog.set_level(logging.ERROR, "voxlight")
    found = []
    for seed in range(30):
        options = {"seed": seed, "workers": 1, "model": "ridge", "n_permutations": 39}
        decodable, unrelated = sheet("fine", seed, strength=0.4), np.random.default_rng(seed).normal(size=48)
        binning = vx.binning_curves(decodable, by=unrelated, n_random=19, **options)
        removal = vx.removal_curves(decodable, remove=unrelated, n_random=19, **options)
        trends = vx.filter_curves(sheet("none", seed), fwhm_mm=[3, 5, 7, 9, 13, 17], **options)
        found.append([*binning.tests.p_value, *removal.tests.p_value, *trends.tests.p_value])
    assert (np.sum(np.array(found) <= 0.05, axis=0) <= stats.binom.ppf(0.995, 30, 0.05)).all()
    assert (np.abs(np.mean(found, axis=0) - 0.53) < 0.16).all()


def test_more_bins_than_voxels_is_no_binning():
    patterns = sheet()
    result = vx.binning_curves(patterns, by="angle_deg", n_random=3, **QUICK)
    assert curve(result, "random", "level").tolist() == [2**power for power in range(11)]
    assert curve(result, "random", "n_features").tolist() == [*BINS, *[48] * 5]
    np.testing.assert_allclose(result.curves.accuracy[result.curves.level > 48], vx.decode(patterns, **QUICK).accuracy)
    assert any("each feature is its own bin" in note.text for note in result.notes)


def test_a_threshold_that_leaves_no_voxel_has_a_stated_outcome():
    patterns = sheet()
    result = vx.removal_curves(patterns, remove="radial", n_random=2, **QUICK)
    last = result.curves[result.curves.level == 0.7]
    assert last.accuracy.isna().all()
    assert (last[["n_features", "tau"]] == 0).all(axis=None)
    assert any("leave no feature" in note.text for note in result.notes)
    rois = {"weak": patterns.features.r2 < 0.5, "strong": patterns.features.r2 >= 0.5}
    some = vx.filter_curves(patterns, rois=rois, min_r2=0.55, fwhm_mm=[5], **QUICK)
    assert some.unaltered.region.tolist() == ["strong"]
    assert any(note.kind == "warning" and "'weak'" in note.text for note in some.notes)
    with pytest.raises(vx.InputError, match=r"No feature has R² above 0\.9\. The highest of all is 0\.6"):
        vx.binning_curves(patterns, by="angle_deg", min_r2=0.9, **QUICK)


def test_where_nothing_is_decoded_nothing_is_fitted_or_tested():
    result = vx.binning_curves(sheet("none"), by="angle_deg", n_random=5, n_permutations=99)
    assert result.fits.outcome.tolist() == ["no decoding"] * 2
    assert (result.answer.verdict, result.tests.p_value.isna().all()) == ("not tested", True)


def test_every_curve_uses_the_features_that_have_every_variable():
    patterns = sheet()
    data = patterns.data.copy()
    data[3, 0], data[:, 1] = np.nan, 1
    words = np.where(np.arange(48) % 8 == 7, None, np.where(np.arange(48) % 2, "odd", "even"))
    result = vx.binning_curves(
        replace(patterns, data=data), by={"parity": words, "a": "angle_deg"}, n_random=2, **QUICK
    )
    assert result.curves.n_features.max() == result.unaltered.n_features[0] == 48 - 2 - 6


def test_a_map_of_the_visual_field_is_tested_against_its_own_reshuffles():
    patterns, angles = sheet(shape=(16, 6), n_repeats=8), np.arange(0, 360, 45)
    places = {"angle_deg": np.tile(angles, 2), "eccentricity_deg": np.repeat([1, 8], 8)}
    field = vx.field_map(places | {"bias": np.cos(2 * np.radians(places["angle_deg"]))}, "bias")
    result = vx.binning_curves(
        patterns, by=field, independent_maps=True, model=vx.SVM(scaling="unit"), n_random=39, **QUICK
    )
    assert result.tests.against.tolist() == ["random", "bias, reshuffled"]
    assert result.tests.p_value.max() < 0.3
    reshuffled, random = result.fits.threshold[1:]
    assert result.fits.threshold[0] < reshuffled < random


def test_curves_depend_on_the_seed_but_not_on_the_workers_or_other_regions():
    patterns, half = sheet(), np.arange(48) % 2 == 0
    one, two, other = (
        vx.binning_curves(
            patterns, by="position", rois={"A": half, "B": ~half}, n_random=30, n_permutations=20, **options
        )
        for options in ({"workers": 1}, {"workers": 2}, {"workers": 1, "seed": 1})
    )
    assert one == two
    assert not one.curves.equals(other.curves)
    alone = vx.binning_curves(patterns, by="position", rois={"B": ~half}, n_random=30, **QUICK)
    np.testing.assert_allclose(curve(alone, "random"), curve(one, "random", region="B"), atol=0.002)


@pytest.mark.parametrize(
    ("analysis", "options", "message"),
    [
        (vx.binning_curves, {"by": "angel_deg"}, "Did you mean 'angle_deg'"),
        (vx.binning_curves, {"by": "angle_deg", "n_bins": [0, 2]}, "whole numbers from 1"),
        (vx.binning_curves, {"by": "angle_deg", "n_bins": [2, 2]}, "different"),
        (vx.binning_curves, {"by": "angle_deg", "n_random": 10**6}, "n_random"),
        (vx.binning_curves, {"by": "angle_deg", "n_bins": range(1, 10**10)}, "from 1 to 64 different"),
        (
            vx.binning_curves,
            {"by": "angle_deg", "n_random": 10**4, "rois": np.arange(48) // 2 + 1},
            "the limits are 1,000,000",
        ),
        (
            vx.removal_curves,
            {"remove": "radial", "n_random": 10**4, "rois": np.arange(48) // 2 + 1},
            "the limits are 1,000,000",
        ),
        (vx.binning_curves, {"by": {"random": "angle_deg"}}, "name of a control"),
        (vx.binning_curves, {"by": [1, 2, 3]}, "each of the 48 features"),
        (vx.binning_curves, {"by": "preference:V9"}, "no region 'V9'"),
        (vx.binning_curves, {"by": {"mixed": [1.5] * 47 + ["?"]}}, "among numbers"),
        (vx.binning_curves, {"by": "angle_deg", "min_r2": 35}, "share of variance"),
        (vx.removal_curves, {"remove": "radial", "r2_thresholds": [30, 40]}, "shares from 0"),
        (vx.filter_curves, {"fwhm_mm": [0, 3]}, "widths above 0"),
    ],
)
def test_faults_in_a_request_for_curves_are_named(analysis, options, message):
    with pytest.raises(vx.InputError, match=message):
        analysis(sheet(), **options, **QUICK)


def test_bare_arrays_say_what_they_lack():
    bare = vx.Patterns(sheet().data, sheet().samples)
    for analysis, options, message in [
        (vx.filter_curves, {}, "voxel grid or a mesh"),
        (vx.binning_curves, {"by": "position"}, "no positions"),
        (vx.binning_curves, {"by": "radial"}, "attach_maps"),
        (vx.removal_curves, {"remove": "feature"}, "no R²"),
    ]:
        with pytest.raises(vx.InputError, match=message):
            analysis(bare, **options, **QUICK)


def test_curves_are_saved_and_names_stay_text(tmp_path):
    name = "<b>$\\oops{$ =1"
    result = vx.binning_curves(sheet(), by={name: "angle_deg"}, rois={name: np.ones(48, bool)}, n_random=3, **QUICK)
    assert vx.load_result(result.save(tmp_path)) == result
    page = (tmp_path / "report.html").read_text()
    assert "&lt;b&gt;$" in page
    assert "<b>$" not in page
    assert pd.read_csv(tmp_path / "fits.tsv", sep="\t").curve.tolist() == [name, "random"]


def test_haxbys_categories_lie_at_a_coarse_scale(shared_data):
    folder = shared_data / "haxby_vt"
    volumes = vx.load_patterns(folder / "volumes.nii.gz", folder / "samples.tsv", mask=folder / "mask.nii.gz")
    by_run = pd.DataFrame(volumes.data).groupby(volumes.samples.run)
    scores = ((volumes.data - by_run.transform("mean")) / by_run.transform("std")).to_numpy()
    blocks = vx.Patterns(scores.reshape(96, 9, -1).mean(axis=1), volumes.samples[::9], space=volumes.space)
    binning = vx.binning_curves(blocks, by="position", n_random=39, n_permutations=39, workers=1)
    assert binning.unaltered.accuracy[0] == pytest.approx(accuracy(blocks, lambda _: blocks.data), abs=0.03)
    assert binning.fits.threshold.tolist() == pytest.approx([2.7, 9.0], rel=0.15)
    assert binning.tests.p_value[0] == 1 / 40
    assert curve(binning, "position")[3] > 0.8 > 0.5 > curve(binning, "random")[3]
    filtering = vx.filter_curves(blocks, n_permutations=39, workers=1)
    low, high = curve(filtering, "low-pass"), curve(filtering, "high-pass")
    assert low.max() > filtering.unaltered.accuracy[0] > low[-1] > 0.75 > high[0]
    assert filtering.tests.rho[0] < -0.5 < 0.9 < filtering.tests.rho[1]
