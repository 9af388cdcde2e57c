import os
import subprocess
import sys

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from cases import by_hand, flat, problem, scaled, svc
from hypothesis import given
from hypothesis import strategies as st

import voxlight as vx
from voxlight.design.sets import Sets
from voxlight.models.base import predict
from voxlight.models.svm import lanes, smo
from voxlight.models.svm.twins import merge_twins


def assert_like_libsvm(model, estimator, data, sets, folds, targets, n_checked=12):
    decisions = model.decide(data, sets, folds, targets)
    ours, theirs = decisions.values[0, :n_checked], by_hand(estimator, data, folds, targets[:n_checked])
    assert decisions.n_unconverged == 0
    assert np.mean(predict(ours) == predict(theirs)) >= 0.995
    # A vote flips where a pair's value is within the tolerance of 0, so a few scores differ by 1.
    assert np.quantile(np.abs(ours - theirs), 0.98) < 0.02


@pytest.mark.parametrize("n_labelings", [5, 150], ids=["lanes", "panel"])
@pytest.mark.parametrize("n_features", [8, 40, 300])
@pytest.mark.parametrize("counts", [(1, 1), (7, 7), (9, 2), (2, 2, 2), (5, 2, 3, 1)], ids=str)
def test_matches_scikit_learn_under_true_and_permuted_labels(counts, n_features, n_labelings):
    patterns = flat(counts, n_runs=7, n_features=n_features)
    assert_like_libsvm(vx.SVM(), scaled(svc()), *problem(patterns, n_labelings))


@pytest.mark.parametrize("n_labelings", [5, 150])
@pytest.mark.parametrize(("C", "n_features"), [(0.001, 30), (0.01, 30), (0.01, 200), (100, 20), (100, 200)])
@pytest.mark.parametrize("counts", [(5, 5), (3, 3, 3)], ids=str)
def test_matches_at_extreme_c(counts, C, n_features, n_labelings):
    patterns = flat(counts, n_features=n_features)
    assert_like_libsvm(vx.SVM(C), scaled(svc(C)), *problem(patterns, n_labelings), n_checked=8)


@pytest.mark.parametrize("counts", [(30, 30), (25, 20, 15)], ids=str)
def test_smo_alone_matches(counts, monkeypatch):
    monkeypatch.setattr(lanes, "_MAX_ELEMENTS", 0)
    assert_like_libsvm(vx.SVM(), scaled(svc()), *problem(flat(counts, 4, 40), 3))


@pytest.mark.parametrize(("classes", "n_features"), [(2, 13), (2, 33), (2, 123), (2, 577), (8, 577)])
def test_matches_on_real_volumes(shared_data, classes, n_features):
    folder = shared_data / "haxby_vt"
    mask = nib.load(folder / "mask.nii.gz").get_fdata() > 0
    data = nib.load(folder / "volumes.nii.gz").get_fdata()[mask].T[:, :n_features]
    samples = pd.read_csv(folder / "samples.tsv", sep="\t")
    rows = samples["condition"].isin(["face", "house"]) | (classes == 8)
    data, sets, folds, targets = problem(vx.Patterns(data[rows], samples[rows]), 10 if classes == 2 else 2)
    assert_like_libsvm(vx.SVM(), scaled(svc()), data, sets, folds[:4], targets, n_checked=6)


def test_overlapping_sets_of_all_sizes_are_each_fitted_alone():
    data, _, folds, targets = problem(flat((6, 6), n_features=60), 12)
    members = [np.random.default_rng(size).permutation(60)[:size] for size in (3, 60, 11, 30, 5, 45, 20, 9, 50)]
    for labelings in targets, targets[:1]:
        together = vx.SVM().decide(data, Sets.of(members), folds, labelings).values
        for own, values in zip(members, together, strict=True):
            np.testing.assert_allclose(
                values[:2],
                by_hand(scaled(svc(tol=1e-6)), data[:, own], folds, labelings[:2]),
                atol=0.03,
            )


def test_a_solver_that_stops_short_says_so(monkeypatch):
    monkeypatch.setattr(lanes, "_MAX_ELEMENTS", 0)
    monkeypatch.setattr(smo, "MAX_ITERATIONS", 3)
    result = vx.decode(flat(), n_permutations=0)
    assert result.settings["n_unconverged"] == 6
    assert any(note.kind == "warning" and "did not converge" in note.text for note in result.notes)


def test_duplicate_samples_with_opposite_labels_converge():
    patterns = flat((3, 3), n_features=50)
    data = np.repeat(patterns.data[::2], 2, axis=0)
    assert_like_libsvm(vx.SVM(), scaled(svc()), data, *problem(patterns, 20)[1:], n_checked=1)


@given(st.lists(st.lists(st.integers(0, 1), min_size=4, max_size=4), min_size=1, max_size=40))
def test_twins_are_distinct_and_rebuild_every_labeling(rows):
    labels = np.array(rows, np.int16)
    distinct, twins = merge_twins(labels)
    assert len(np.unique(distinct, axis=0)) == len(distinct)
    np.testing.assert_array_equal([distinct[t] if t >= 0 else 1 - distinct[~t] for t in twins], labels)


@pytest.mark.slow
def test_the_portable_build_agrees():
    """Vectors then have 4 lanes on x86, and no fused multiply-add."""
    names = "test_overlapping_sets or test_smo_alone"
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", __file__, "-k", names]
    done = subprocess.run(command, env=os.environ | {"NUMBA_CPU_NAME": "generic"}, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


@pytest.mark.parametrize("n_labelings", [5, 100])
@pytest.mark.parametrize("counts", [(1, 1), (3, 3), (3, 1)], ids=str)
def test_with_every_sample_on_its_bound_the_bias_is_the_middle_of_its_interval(counts, n_labelings):
    """Any bias in the interval is optimal. LIBSVM takes the middle too, unless rounding leaves one α free."""
    data, sets, (fold, *_), targets = problem(flat(counts, n_features=12, effect=0), n_labelings)
    values = vx.SVM(0.001).decide(data, sets, [fold], targets).values[0, :, 0]
    x = (data - data[fold.train].mean(axis=0)) / data[fold.train].std(axis=0)
    for ours, labels in zip(values, targets[:, fold.train], strict=True):
        y = 2 * labels - 1
        scores = x @ x[fold.train].T @ (0.001 * y * len(y) / 2 / np.bincount(labels)[labels])
        slack = y - scores[fold.train]
        np.testing.assert_allclose(ours, scores[fold.test] + (slack[y < 0].max() + slack[y > 0].min()) / 2, atol=1e-3)
