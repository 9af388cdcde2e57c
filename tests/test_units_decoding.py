"""Pseudopopulations, invariance, time, and agreement."""

from dataclasses import replace
from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from cases import flat, scaled, svc
from hypothesis import given
from hypothesis import strategies as st
from nibabel import Nifti1Image
from recorded import rates
from scipy.io import loadmat
from scipy.stats import spearmanr
from sklearn.linear_model import RidgeClassifier
from sklearn.naive_bayes import GaussianNB

import voxlight as vx
from voxlight.analyses.units.populations import prepare_any
from voxlight.design.plan import Question

QUICK = {"n_permutations": 19, "workers": 1}
UNTESTED = {"n_permutations": 0, "workers": 1}


@pytest.fixture(scope="module")
def it_units(shared_data):
    return vx.load_spikes(shared_data / "it_units/spikes.npz", shared_data / "it_units/trials.tsv.gz")


@pytest.mark.parametrize(
    ("window_s", "across", "expected"),
    [((0.1, 0.5), None, 0.930), ((0.1, 0.5), "stimulus_position", 0.835), ((-0.4, 0), None, 0.140)],
)
def test_the_reference_values_of_real_units(it_units, window_s, across, expected):
    conditions = ["stimulus_ID", "stimulus_position"]
    population = vx.Pseudopopulation(it_units.rates(window_s), conditions, n_trials=19, n_folds=19, in_order=True)
    result = vx.decode(population, "stimulus_ID", across=across, **UNTESTED)
    assert result.accuracy == pytest.approx(expected, abs=0.003)
    assert not [note for note in result.notes if note.kind == "warning"]


def test_real_information_rises_after_onset_and_not_before(it_units):
    population = vx.Pseudopopulation(it_units.rates((-0.5, 0.5), bin_s=0.1), n_draws=2)
    result = vx.decode_over_time(population, "stimulus_ID", model="gnb", n_permutations=99, workers=1)
    table = result.table.set_index("time_s")
    assert (table["p_fwe"][:0] > 0.05).all()
    assert (table["p_fwe"][0.1:] <= 0.01).all()
    assert table["accuracy"][0.1:].min() > 0.5 > table["accuracy"][:0.1].max()


def test_real_fmri_lags_carry_attention_only_late(shared_data):
    left, right, design = (
        loadmat(shared_data / f"attention_v1/{file}.mat")[name]
        for file, name in (("lv1_tseries", "lv1"), ("rv1_tseries", "rv1"), ("design", "design"))
    )
    events = {"onset": 0.5 * (design[:, 1] - 1.0), "duration": 0, "trial_type": design[:, 0]}
    series = vx.load_series(Nifti1Image(np.vstack([left, right])[:, None, None], np.eye(4)), events, tr=0.5)
    options = {"classes": [1, 2], "folds": vx.ConsecutiveFolds(5), "n_permutations": 99, "workers": 1}
    table = vx.decode_over_time(series.lags(range(10)), **options).table.set_index("time_s")
    assert (table["p_fwe"][:4.0] > 0.05).all()
    assert (table["p_fwe"][8.0:] < 0.05).all()


def numbered(data):
    """Make each rate the number of its trial, so that a pseudo-trial shows where it came from."""
    return replace(data, values=data.records.rows.indices[:, None].astype(float))


@given(st.integers(2, 6), st.booleans(), st.integers(0, 100))
def test_a_draw_takes_different_trials_of_the_right_condition(k, independent, seed):
    data = numbered(rates(3, 2, levels=2, seed=seed % 2))
    population = vx.Pseudopopulation(data, ["a", "b"], n_trials=k, independent=independent)
    drawn = population.draw(seed)
    assert population.units["kept"].tolist() == [4 + unit // 2 >= k for unit in range(6)]
    assert drawn.data.shape == (6 * k, population.units["kept"].sum())
    for unit, rows in enumerate(drawn.data.T.astype(int)):
        trials = data.trials.iloc[rows]
        assert len(set(rows)) == len(rows)
        assert trials[["a", "b"]].to_numpy().tolist() == drawn.samples[["a", "b"]].to_numpy().tolist()
        assert set(trials["session"]) == {drawn.features["session"][unit]}
    assert (drawn.data[:, 0] == drawn.data[:, 1]).all() != independent


def test_draws_are_uniform_and_repeats_only_reorder_them():
    pool = vx.Pseudopopulation(rates(1, 1, k=2, repeats=5), "a", n_trials=2, n_draws=2000, repeats=2).pool(["a"])
    picks = np.array([each[0] for each in pool.draws.resamples(pool.conditions, np.random.default_rng(0))])
    np.testing.assert_array_equal(np.sort(picks[::2]), np.sort(picks[1::2]))
    assert 0.7 < (picks[::2] != picks[1::2]).any(axis=1).mean() < 0.8
    np.testing.assert_allclose(np.bincount(picks[::2, :2].ravel()) / 2000, 0.2, atol=0.03)


def by_hand(analysis, labeling, estimator):
    """Relabel the recorded trials, draw every resample, and cross-validate each with scikit-learn."""
    pool, samples, hits = analysis.pool, analysis.patterns.samples, []
    conditions, starts = analysis.shuffles.apply(pool.conditions, labeling), pool.rates.records.rows.indptr
    for picks in pool.draws.resamples(conditions, pool.generator(0, labeling)):
        data = np.column_stack([pool.rates.values[starts[u] + picks[e], 0] for u, e in enumerate(pool.ensembles)])
        for (run, level), test in samples.groupby(["run", "b"]):
            train = samples[(samples["run"] != run) & (samples["b"] != level)]
            hits += list(estimator.fit(data[train.index], train["a"]).predict(data[test.index]) == test["a"])
    return np.mean(hits)


def test_the_score_and_its_null_equal_a_loop_in_scikit_learn():
    population = vx.Pseudopopulation(rates(levels=3, effect=0.3), n_trials=3, n_draws=2, repeats=2)
    result = vx.decode(population, "a", across="b", n_permutations=2, workers=1)
    analysis = prepare_any(population, Question("a", None, "run", "b", None, 2, 0, False), "svm", 1, "cpu")
    expected = np.array([by_hand(analysis, labeling, scaled(svc())) for labeling in range(7)])
    assert result.accuracy == pytest.approx(expected[0], abs=0.01)
    assert np.abs(expected[1:].reshape(3, 2) - result.null).max(axis=1).min() < 0.01
    assert result.draw_accuracy.mean() == pytest.approx(result.accuracy)
    assert len(result.predictions) == 27 * 4
    assert sum(result.level_confusion.values()).equals(result.confusion)
    trials, true = population.rates.trials, analysis.pool.conditions
    for hypothesis, level in enumerate(trials["b"].unique()):
        shuffled = analysis.shuffles.apply(true, 1 + 2 * hypothesis)
        assert set(trials["b"][shuffled != true]) == set(trials["b"]) - {level}
        assert pd.crosstab(trials["session"], shuffled).equals(pd.crosstab(trials["session"], true))


def test_workers_and_names_change_nothing(tmp_path):
    data = rates(levels=2, effect=0.3)
    options = {"across": "b", "rois": "area", "model": vx.Platt(), "n_permutations": 12}
    one, two = (vx.decode(vx.Pseudopopulation(data, n_draws=3), "a", workers=n, **options) for n in (1, 3))
    assert one == two == vx.load_result(one.save(tmp_path))
    trials = data.trials.assign(a=data.trials["a"].map({"a0": "z", "a1": "y", "a2": "x"}))
    renamed = vx.Pseudopopulation(replace(data, records=replace(data.records, trials=trials)), n_draws=3)
    np.testing.assert_array_equal(vx.decode(renamed, "a", workers=1, **options)["x"].null, one["x"].null)


def test_lost_and_silent_units_are_counted_and_spread_nothing():
    data = rates(effect=0.6)
    data.values[data.records.owners == 3] = 0
    result = vx.decode(vx.Pseudopopulation(data, n_trials=5, n_draws=2), "a", **QUICK)
    assert (result.settings["n_lost_units"], result.settings["n_features"], result.p_value) == (6, 11, 0.05)
    told = " ".join(note.text for note in result.notes)
    assert "6 of 18 units were left out" in told
    assert "'s1u0'" in told
    assert np.isfinite(result.decisions).all(axis=None)
    assert vx.decode(data, "a", classes={"one": ["a0", "a1"], "two": "a2"}, **QUICK).p_value == 0.05


@pytest.mark.parametrize(
    ("population", "options", "message"),
    [
        ({"n_trials": 7}, {}, "the best has 6"),
        ({"n_trials": 3, "n_folds": 4}, {}, "n_folds is 4"),
        ({"n_units": 10}, {"rois": "area"}, "only 9 usable"),
        ({"n_draws": 0}, {}, "n_draws is 0"),
        ({"conditions": "A b"}, {}, "no column"),
        ({}, {"folds": "b"}, "folds= does not apply"),
        ({"n_trials": 2}, {"model": vx.Platt()}, "takes 3 folds"),
        ({}, {"shuffle": "classes"}, "as informative as before"),
        ({}, {"device": "cuda"}, "does not apply"),
        ({}, {"shuffle": "all_levels"}, "only with across"),
    ],
)
def test_requests_that_cannot_be_met(population, options, message):
    with pytest.raises(vx.InputError, match=message):
        vx.decode(vx.Pseudopopulation(rates(), **population), "a", **options)


def test_units_of_one_session_are_decoded_on_their_real_trials():
    data = rates(1, 8, repeats=15, effect=0.4, shared=0.5)
    with pytest.raises(vx.InputError, match="ConsecutiveFolds"):
        vx.decode(data, "a")
    result = vx.decode(data, "a", folds=vx.ConsecutiveFolds(3), **QUICK)
    x, labels, folds = data.values.reshape(8, -1).T, data.trials["a"], np.arange(45) // 15
    expected = [scaled(svc()).fit(x[folds != f], labels[folds != f]).predict(x[folds == f]) for f in range(3)]
    assert result.predictions["predicted"].tolist() == np.concatenate(expected).tolist()
    assert (
        "pooled=True" in vx.decode(data, "a", folds=vx.ConsecutiveFolds(3), model="gnb", **UNTESTED).settings["model"]
    )


def test_blocked_trials_move_whole_so_that_drift_is_not_information():
    rng, p_values = np.random.default_rng(0), []
    for _ in range(10):
        data = rates(3, 4, k=2, repeats=24)
        labels = [rng.permutation(["x", "y"] * 3).repeat(n // 6 + 1)[:n] for n in (48, 50, 52)]
        records = replace(data.records, trials=data.trials.assign(a=np.concatenate(labels)))
        drift = replace(data, records=records, values=rng.normal(size=data.values.shape).cumsum(axis=0))
        population = vx.Pseudopopulation(drift, n_trials=10, n_draws=2)
        p_values.append(
            [vx.decode(population, "a", model="gnb", shuffle=s, **QUICK).p_value for s in (None, "samples")]
        )
    by_blocks, by_trials = (np.array(p_values) <= 0.05).sum(axis=0)
    assert by_blocks <= 2
    assert by_trials >= 8


@given(st.integers(0, 1000))
def test_blocks_that_span_another_factor_keep_every_count(seed):
    data, rng = rates(1, 1, k=3, levels=2, repeats=8), np.random.default_rng(seed)
    a, b = np.tile(["x", "y", "z"], 4).repeat(4), rng.permuted(np.tile([0, 0, 1, 1], (12, 1)), axis=1)
    b[0] = 0
    trials = data.trials.assign(a=a, b=b.ravel(), block=np.arange(48) // 4)
    population = vx.Pseudopopulation(replace(data, records=replace(data.records, trials=trials)), "b")
    analysis = prepare_any(population, Question("a", None, "run", None, None, 1, seed, False), "gnb", 1, "cpu")
    shuffled = analysis.pool.table.iloc[analysis.shuffles.apply(analysis.pool.conditions, 1)].reset_index(drop=True)
    assert shuffled["b"].equals(trials["b"])
    assert (shuffled.groupby(trials["block"])["a"].nunique() == 1).all()
    assert pd.crosstab(shuffled["a"], shuffled["b"]).equals(pd.crosstab(trials["a"], trials["b"]))


def test_accuracy_grows_with_the_number_of_units():
    population = vx.Pseudopopulation(rates(8, 4, effect=0.4), n_draws=10)
    curve = vx.decode_over_units(population, "a", rois="area", model="gnb", **UNTESTED).table
    assert curve["n_units"].tolist() == [1, 2, 4, 8, 16] * 2
    assert curve["accuracy"][0] + 0.05 < curve["accuracy"][2] < curve["accuracy"][4] - 0.05
    for row, size in (2, 4), (4, None):
        alone = vx.decode(replace(population, n_units=size), "a", rois="area", model="gnb", **UNTESTED)
        assert alone.accuracy["x"] == curve["accuracy"][row]
    with pytest.raises(vx.InputError, match="from 1 to 32"):
        vx.decode_over_units(population, "a", sizes=range(5, 10**10))


def changing_code(n_times=4):
    """Make patterns with nothing at time 0, one code at times 1 and 2, and another at time 3."""
    base, rng = flat((3, 3, 3), 4, 10, effect=0), np.random.default_rng(1)
    codes = rng.normal(size=(3, 10, 2))[pd.factorize(base.samples["condition"])[0]][:, :, [0, 0, 0, 1]] * [0, 1, 1, 1]
    cube = (codes + rng.normal(size=codes.shape))[:, :, :n_times]
    features = {"voxel": np.arange(10).repeat(n_times), "lag_s": np.tile(np.arange(n_times), 10)}
    return vx.Patterns(cube.reshape(len(cube), -1), base.samples, features), cube


@pytest.mark.parametrize(
    ("model", "peer"), [("svm", scaled(svc())), ("ridge", scaled(RidgeClassifier(10))), ("gnb", scaled(GaussianNB()))]
)
def test_the_train_test_matrix_equals_scikit_learn(model, peer):
    patterns, cube = changing_code()
    labels, runs, expected = patterns.samples["condition"], patterns.samples["run"], np.zeros((4, 4))
    for run, trained in np.ndindex(4, 4):
        peer.fit(cube[runs != run, :, trained], labels[runs != run])
        expected[trained] += [peer.score(cube[runs == run, :, t], labels[runs == run]) / 4 for t in range(4)]
    result = vx.decode_over_time(patterns, generalize=True, model=model, **QUICK)
    np.testing.assert_allclose(result.matrix(), expected)
    np.testing.assert_allclose(result.table["accuracy"], np.diag(expected))


@pytest.mark.parametrize("correction", ["max", "tfce", "cluster"])
def test_a_lasting_code_and_a_new_one_are_told_apart(correction):
    result = vx.decode_over_time(changing_code()[0], generalize=True, correction=correction, n_permutations=199)
    assert result.periods[["first_s", "last_s"]].to_numpy().tolist() == [[1, 3]]
    found = result.matrix("p_fwe").to_numpy() < 0.05
    assert found[1:3, 1:3].all()
    assert not found[0].any()
    assert not found[:, 0].any()


def test_the_matrix_of_a_pseudopopulation_with_an_empty_bin():
    data = rates(6, 4, n_bins=4, effect=np.array([0, 0, 0.8, 0.8]))
    data.values[:, 0] = 0
    population = vx.Pseudopopulation(data, n_draws=3, n_units=10)
    result = vx.decode_over_time(population, "a", generalize=True, rois="area", n_permutations=39, workers=1)
    assert result.periods.to_numpy().tolist() == [["x", 0.2, 0.3], ["y", 0.2, 0.3]]
    course = vx.decode_over_time(population, "a", rois="area", n_permutations=39, workers=1)
    pd.testing.assert_frame_equal(result.table, course.table, atol=0.03)
    assert result.matrix(region="x").loc[0.2, 0.3] > 0.8 > 0.6 > result.matrix(region="x").loc[0.2, 0.1]
    assert result.table["accuracy"][0] == pytest.approx(1 / 3)
    with pytest.raises(vx.InputError, match="no time bins"):
        vx.decode_over_time(rates(), "a")


@pytest.mark.parametrize(("n_bins", "rois"), [(201, None), (200, "unit")])
def test_too_large_a_matrix_is_refused(n_bins, rois):
    with pytest.raises(vx.InputError, match="take up to 200 bins"):
        vx.decode_over_time(rates(2, 13, n_bins=n_bins), "a", generalize=True, rois=rois)


def test_lags_of_a_series_are_decoded_over_time():
    runs = vx.simulate_bold(n_runs=4, shape=(9, 9, 8), effect=2.0)
    patterns = vx.load_series(runs.bold, runs.events, mask=runs.planted).lags([0, 8])
    result = vx.decode_over_time(patterns, model="ridge", n_permutations=99, workers=1)
    late = vx.decode(patterns.select(features={"lag_s": 8}), model="ridge", n_permutations=99, workers=1)
    assert result.table[["accuracy", "p_value"]].iloc[1].tolist() == [late.accuracy, late.p_value]
    assert late.p_value < 0.05


@pytest.fixture(scope="module")
def mirrored():
    codes = {"view": vx.Code(list("LlFrR"), clustering=0.9, mirror=1), "identity": vx.Code(3, clustering=0)}
    sheet = vx.simulate_sheet(codes, size_mm=(6, 6, 2))
    population = vx.Pseudopopulation(vx.simulate_spikes(sheet, n_units=30).rates((0.05, 0.25)), n_trials=3, n_draws=2)
    voxels = vx.simulate_voxels(sheet, n_runs=4, noise=0.2)
    return [vx.decode_invariant(data, list(codes), n_permutations=29, workers=1) for data in (population, voxels)]


def test_invariant_decoding_goes_both_ways_and_shows_mirror_symmetry(mirrored):
    units, voxels = mirrored
    assert (units.table["p_fwe"] < 0.05).tolist() == [True, True]
    assert (voxels.table["p_fwe"] < 0.05).tolist() == [True, False]
    ((_, matrix),) = units.matrices("view")
    assert list(matrix) == list("LlFrR")
    assert np.diag(matrix.to_numpy()[::-1]).min() > 1.5 * matrix.loc["L", "l"]
    levels = units["view"].level_probabilities
    pd.testing.assert_frame_equal(sum(levels.values()) / 3, units["view"].probabilities)
    assert len(units.level_matrices) == 3 * 25 + 5 * 9


def test_agreement_is_spearmans_correlation_of_matched_cells(mirrored):
    result, (units, voxels) = vx.agreement(*mirrored), (each["view"].level_matrices for each in mirrored)
    cells = units.merge(voxels, on=["level", "true", "predicted"])
    for row, own in enumerate((cells, cells[cells["true"] != cells["predicted"]])):
        assert result.table["rho"][row] == pytest.approx(spearmanr(own["probability_x"], own["probability_y"])[0])
    assert (result.table["p_fwe"] < 0.05).tolist() == [True, True, False, False]
    a, b = (cells[f"probability_{side}"].to_numpy().reshape(3, 5, 5) for side in "xy")
    renamed = [spearmanr(a.ravel(), b[:, order][..., order].ravel())[0] for order in permutations(range(5))]
    assert result.table["p_renamed"][0] == np.mean(np.array(renamed) >= renamed[0] - 1e-9)
    assert vx.agreement([mirrored[0]] * 2, mirrored[1]).table.equals(result.table)
    with pytest.raises(vx.InputError, match="different classes"):
        vx.agreement(mirrored[0]["view"], mirrored[1]["identity"])
    with pytest.raises(vx.InputError, match="Platt"):
        vx.agreement(mirrored[0]["view"], vx.decode(flat(), **QUICK))


def test_surrogates_are_the_probabilities_under_the_permuted_labels():
    patterns = flat((2, 2, 2), 4)
    result = vx.decode(patterns, model="gnb", **QUICK)
    design = prepare_any(patterns, Question("condition", None, "run", None, None, 19, 0, False), "gnb", 1, "cpu").design
    relabeled = vx.Patterns(patterns.data, patterns.samples.assign(condition=design.labelings[7]))
    np.testing.assert_allclose(
        result.surrogates[6, 0], vx.decode(relabeled, model="gnb", **UNTESTED).probabilities, atol=1e-5
    )


def test_the_papers_shuffle_of_all_levels_is_reachable_and_flagged():
    population = vx.Pseudopopulation(rates(levels=2, effect=0.5), n_draws=2)
    patterns = population.rates.select({"session": 2}).patterns()
    for data, folds in (population, "run"), (patterns, vx.ConsecutiveFolds(2)):
        result = vx.decode(data, "a", across="b", shuffle="all_levels", model="gnb", folds=folds, **QUICK)
        assert len(result.surrogates) == 19
        assert "kept its true labels" not in result.answer.detail
        assert any(note.kind == "warning" and "at once" in note.text for note in result.notes)
