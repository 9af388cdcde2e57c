import logging
from itertools import product

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from cases import cross_validate, design, flat, scaled, svc, volume
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.io import loadmat
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import balanced_accuracy_score, confusion_matrix, recall_score, roc_auc_score
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict
from sklearn.multiclass import OutputCodeClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC

import voxlight as vx
from voxlight.engine import decoding as measure

MODELS = ["svm", "ridge", "lda", "gnb", "logistic", "correlation"]


def held_out(estimator, patterns, method="predict"):
    labels, runs = patterns.samples["condition"].to_numpy(str), patterns.samples["run"]
    return cross_val_predict(estimator, patterns.data, labels, groups=runs, cv=LeaveOneGroupOut(), method=method)


@pytest.mark.parametrize("counts", [(7, 2), (4, 2, 3)], ids=str)
def test_the_result_agrees_with_scikit_learn(counts):
    patterns = flat(counts, effect=0.25)
    result, true = vx.decode(patterns, n_permutations=20), patterns.samples["condition"]
    predicted, names = held_out(scaled(svc()), patterns), list(result.classes)
    expected = {"sample": range(54), "fold": patterns.samples["run"], "true": true, "predicted": predicted}
    pd.testing.assert_frame_equal(result.predictions, pd.DataFrame(expected), check_dtype=False)
    assert result.accuracy == pytest.approx(balanced_accuracy_score(true, predicted))
    np.testing.assert_array_equal(result.confusion, confusion_matrix(true, predicted, labels=names))
    np.testing.assert_allclose(result.recall, recall_score(true, predicted, labels=names, average=None))
    scores = result.decisions if len(counts) == 2 else result.decisions.sub(result.decisions.mean(axis=1), axis=0)
    assert result.auc == pytest.approx(np.mean([roc_auc_score(true == c, scores[c]) for c in scores]), abs=1e-3)
    assert result.p_value == (1 + np.sum(result.null >= result.accuracy)) / 21
    assert result.chance == pytest.approx(result.null.mean())


def test_the_exact_null_is_that_of_a_plain_loop_over_every_labeling():
    patterns = flat((1, 1), 5, block=3)
    codes, runs = pd.factorize(patterns.samples["condition"])[0], patterns.samples["run"].to_numpy()
    flips = np.array(list(product([0, 1], repeat=5)))
    true, *null = (cross_validate(scaled(svc()), patterns.data, codes ^ flip[runs], runs) for flip in flips)
    result = vx.decode(patterns)
    assert result.accuracy == pytest.approx(true)
    np.testing.assert_allclose(np.sort(result.null), np.sort(null))


def test_equal_accuracies_are_equal_floats():
    null = vx.decode(flat((7, 3, 5), effect=0), model="ridge").null
    assert len(np.unique(null)) == len(np.unique(null.round(9)))


def test_without_permutations_chance_is_one_over_k():
    result = vx.decode(flat((2, 2, 2)), n_permutations=0)
    assert (result.chance, result.null.size, np.isnan(result.p_value)) == (1 / 3, 0, True)


def test_chance_follows_drifting_class_proportions():
    runs = np.repeat(range(6), 12)
    labels = np.arange(72) % 12 < np.array([1, 2, 3, 9, 10, 11])[runs]
    data = np.random.default_rng(0).normal(size=(72, 20)) + runs[:, None]
    result = vx.decode(vx.Patterns(data, {"condition": labels, "run": runs}), shuffle="samples", model="ridge")
    assert result.chance > 0.7
    assert result.p_value > 0.05


@pytest.mark.parametrize("model", MODELS)
@settings(max_examples=3)
@given(seed=st.integers(0, 99), unit=st.sampled_from([1e-12, 1e-3, 1e9]))
def test_workers_names_and_units_do_not_matter(model, seed, unit):
    patterns = flat((3, 2, 2), 4, 12, seed=seed)
    first = vx.decode(patterns, model=model, n_permutations=30, workers=1)
    renamed = patterns.samples.replace({"condition": {"c0": "z", "c1": "y", "c2": "x"}})
    other = vx.decode(
        vx.Patterns(patterns.data, renamed),
        classes=["y", "z", "x"],
        model=model,
        n_permutations=30,
        workers=3,
    )
    np.testing.assert_array_equal(other.null, first.null)
    np.testing.assert_array_equal(other.decisions, first.decisions)
    rescaled = vx.decode(vx.Patterns((patterns.data + 1e4) * unit, renamed), model=model, n_permutations=0)
    assert rescaled.accuracy == first.accuracy


@pytest.mark.parametrize("model", [*MODELS, vx.SelectANOVA(k=9)], ids=str)
def test_cutting_the_work_into_steps_changes_no_score(model, monkeypatch):
    whole = vx.decode(flat(), model=model, n_permutations=40)
    monkeypatch.setattr(measure, "_STEP_S", (1e-6, 1e-6))
    monkeypatch.setattr(measure, "_STEP_DECISIONS", 600)
    cut = vx.decode(flat(), model=model, n_permutations=40)
    assert cut.predictions.equals(whole.predictions)
    assert np.mean(cut.null == whole.null) >= 0.95


def test_bad_features_are_left_out_and_counted():
    patterns = flat()
    extra = np.ones((48, 3))
    extra[5, 0], extra[7, 1] = np.nan, np.inf
    data = np.hstack([extra, patterns.data])
    result, clean = vx.decode(vx.Patterns(data, patterns.samples)), vx.decode(patterns)
    np.testing.assert_array_equal(result.null, clean.null)
    assert result.settings["n_excluded_features"] == 3
    assert np.isnan(result.weights).tolist() == [True] * 3 + [False] * 30
    data[9] = np.nan
    with pytest.raises(vx.InputError, match="samples '9'"):
        vx.decode(vx.Patterns(data, patterns.samples))


@pytest.mark.parametrize(
    "estimator",
    [
        scaled(LogisticRegression()),
        KNeighborsClassifier(3),
        SVC(decision_function_shape="ovo"),
        OutputCodeClassifier(SVC(), random_state=0),
    ],
    ids=["probabilities", "neighbours", "pairs", "no scores"],
)
def test_any_classifier_runs_through_the_same_folds(estimator):
    patterns = flat((3, 3, 3), 4, effect=0.5)
    codes = vx.Patterns(
        patterns.data, patterns.samples.assign(condition=pd.factorize(patterns.samples["condition"])[0])
    )
    result = vx.decode(codes, model=estimator, n_permutations=2)
    assert result.predictions["predicted"].astype(str).tolist() == held_out(estimator, codes).tolist()


def test_an_estimator_gets_the_same_labelings_and_a_seed():
    ours, theirs = (vx.decode(flat(), model=model, n_permutations=10).null for model in ("svm", scaled(svc())))
    np.testing.assert_array_equal(ours, theirs)
    forest = RandomForestClassifier(3)
    assert vx.decode(flat(), model=forest, n_permutations=0) == vx.decode(flat(), model=forest, n_permutations=0)
    assert forest.random_state is None


@pytest.mark.parametrize("model", ["smv", LinearRegression(), SVC, vx.SVM, None, SVC(class_weight={0: 2})])
def test_a_model_that_cannot_be_used_is_refused(model):
    with pytest.raises(vx.InputError):
        vx.decode(flat(), model=model)


def test_probabilities_are_the_mean_for_each_true_class():
    patterns = flat((3, 3, 3))
    expected = pd.DataFrame(held_out(scaled(LogisticRegression(tol=1e-8)), patterns, "predict_proba"))
    result = vx.decode(patterns, model="logistic", n_permutations=0)
    ours = result.probabilities.sort_index().sort_index(axis="columns")
    np.testing.assert_allclose(ours, expected.groupby(patterns.samples["condition"]).mean(), atol=1e-3)
    assert vx.decode(patterns, n_permutations=0).probabilities is None


def views(shared, seed=0):
    """Three views. The first two share a code; the third has it too, or its own."""
    rng, samples = np.random.default_rng(seed), design((6, 6), 5, seed)
    samples["view"] = np.array(["left", "front", "right"])[samples.groupby(["run", "condition"]).cumcount() % 3]
    code = np.where((samples["view"] == "right").to_numpy()[:, None] & (not shared), *rng.normal(size=(2, 30)))
    return vx.Patterns(rng.normal(size=(60, 30)) + code * (samples[["condition"]] == "c1").to_numpy(), samples)


def test_across_gives_each_level_and_the_transfer_matrix():
    patterns = views(shared=False)
    result, (labels, runs, view) = (
        vx.decode(patterns, across="view", n_permutations=99),
        patterns.samples.to_numpy().T,
    )

    def plain(trained, held):
        right = []
        for run in range(5):
            train, test = trained & (runs != run), (view == held) & (runs == run)
            fitted = scaled(svc()).fit(patterns.data[train], labels[train])
            right.extend(fitted.predict(patterns.data[test]) == labels[test])
        return np.mean(right)

    for held in result.transfer:
        assert result.level_accuracy[held] == pytest.approx(plain(view != held, held))
        for trained in result.transfer:
            assert result.transfer.loc[trained, held] == pytest.approx(plain(view == trained, held))
    assert result.p_value == (1 + np.sum(result.null >= result.accuracy)) / 100
    assert vx.decode(views(shared=True), across="view", n_permutations=99).p_value == 0.01


def test_overlapping_test_sets_have_a_row_for_each_test():
    result = vx.decode(flat((1, 1), 4, effect=1, block=3), folds=vx.BlockCombinations(), n_permutations=15)
    assert (result.predictions["sample"].value_counts() == 4).all()
    assert result.p_value == 2 / 16


def test_regions_from_masks_arrays_and_an_atlas_agree_with_each_alone():
    patterns = volume(effect=1.2)
    space = patterns.space
    labels = np.where(space.voxels.max(axis=1) < 3, 7, np.where(space.voxels[:, 0] > 4, 2, 0))
    result = vx.decode(patterns, rois=space.to_image(labels), n_permutations=99)
    assert list(result) == ["2", "7"]
    for number in 2, 7:
        alone = vx.decode(vx.Patterns(patterns.data[:, labels == number], patterns.samples), n_permutations=99)
        np.testing.assert_array_equal(result[number].null, alone.null)
        np.testing.assert_allclose(result[number].weights[labels == number], alone.weights, atol=1e-4)
    assert result.p_fwe["7"] == 0.01
    assert result.p_fwe["2"] > 0.05
    for rois in (
        labels,
        {2: np.flatnonzero(labels == 2), 7: labels == 7},
        {2: space.to_image(labels == 2), 7: 1 * (labels == 7)},
    ):
        pd.testing.assert_frame_equal(vx.decode(patterns, rois=rois, n_permutations=99).table, result.table)


@pytest.mark.parametrize(
    ("rois", "message"),
    [
        ({}, "0 regions"),
        ({"a": np.zeros(202, bool)}, "none of the patterns' features"),
        ({"a": [0, 999]}, "feature numbers from 0 to 201"),
        (np.linspace(0, 1, 202), "whole numbers"),
        (nib.Nifti1Image(np.ones((2, 2, 2)), np.eye(4)), "another grid"),
    ],
)
def test_bad_regions_are_refused(rois, message):
    with pytest.raises(vx.InputError, match=message):
        vx.decode(volume(), rois=rois)


def test_centring_removes_run_offsets_and_changes_no_input():
    patterns = flat()
    shifted = vx.Patterns(
        patterns.data + 50 * np.random.default_rng(0).normal(size=(6, 30)).repeat(8, 0), patterns.samples
    )
    before, table = shifted.data.copy(), pd.DataFrame(patterns.data)
    np.testing.assert_allclose(
        shifted.center().data, table - table.groupby(patterns.samples["run"]).transform("mean"), atol=1e-9
    )
    np.testing.assert_array_equal(shifted.data, before)


def test_long_work_gives_an_estimate_first(capsys, monkeypatch):
    monkeypatch.setattr("voxlight.engine.progress._LONG_S", 0)
    vx.decode(flat(), n_permutations=50, model="gnb")
    first, *_, last = capsys.readouterr().err.splitlines()
    assert "50 permutations" in first
    assert "estimated time" in first
    assert "100% done" in last
    monkeypatch.setattr(logging.getLogger("voxlight"), "level", logging.WARNING)
    vx.decode(flat(), n_permutations=50, model="gnb")
    assert not capsys.readouterr().err


def test_haxby_ventral_temporal_reference(shared_data):
    folder = shared_data / "haxby_vt"
    patterns = vx.load_patterns(folder / "volumes.nii.gz", folder / "samples.tsv", mask=folder / "mask.nii.gz")
    result = vx.decode(patterns, n_permutations=2)
    assert result.accuracy == pytest.approx(0.677, abs=0.002)
    assert "whole blocks" in result.settings["shuffle"]


def test_fingers_reference(shared_data):
    file = loadmat(shared_data / "fingers" / "data_recipe_finger7T.mat")
    subjects = zip(*(file[name].ravel() for name in ("Y", "condVec", "partVec")), strict=True)
    each = [vx.Patterns(y, {"condition": c.ravel(), "run": r.ravel()}) for y, c, r in subjects]
    scores = [vx.decode(patterns, n_permutations=0).accuracy for patterns in each]
    np.testing.assert_allclose(scores, [0.850, 0.543, 0.771, 0.743, 0.775, 0.825, 0.800], atol=0.002)
    centred = [vx.decode(patterns.center(), n_permutations=0).accuracy for patterns in each]
    assert np.mean(centred) == pytest.approx(0.89, abs=0.02)
