"""Recursive elimination against scikit-learn, brute force, planted areas and noise."""

import json
from itertools import pairwise

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from cases import flat, svc, volume
from hypothesis import given
from hypothesis import strategies as st
from sklearn.feature_selection import RFE
from sklearn.preprocessing import StandardScaler

import voxlight as vx
from voxlight.cli import main
from voxlight.design.folds import Fold
from voxlight.design.plan import Question, plan
from voxlight.models.svm.elimination import Eliminator, plan_sizes

QUICK = {"n_pattern_permutations": 0, "workers": 1}


def codes(patterns):
    return pd.factorize(patterns.samples["condition"])[0].astype(np.int16)


def trace(patterns, sizes, scaling="none"):
    runs, y = patterns.samples["run"].to_numpy(), codes(patterns)
    fold = Fold(np.flatnonzero(runs > 0), np.flatnonzero(runs == 0), runs[runs > 0])
    return fold, Eliminator(patterns.data, vx.SVM(scaling=scaling), sizes).trace(fold, y[fold.train], y.max() + 1)


@given(st.integers(1, 100_000), st.floats(0.01, 0.9), st.integers(1, 300))
def test_sizes_fall_by_the_share_and_then_by_one(n_features, share, singly_from):
    sizes = plan_sizes(n_features, share, singly_from).tolist()
    assert (sizes[0], sizes[-1]) == (n_features, 1)
    for before, after in pairwise(sizes):
        assert before - after == 1 if before <= singly_from else singly_from <= after < before
        assert after <= singly_from or 0 <= before - after - share * before < 1 + 1e-9


@pytest.mark.parametrize(("counts", "seed"), [((4, 4), 0), ((5, 3), 1), ((3, 3, 3), 2)])
def test_the_ranking_is_that_of_scikit_learns_rfe(counts, seed):
    patterns = flat(counts, n_features=25, effect=0.5, seed=seed)
    fold, path = trace(patterns, plan_sizes(25, 0.13, 100))
    rfe = RFE(svc(tol=1e-6), n_features_to_select=1).fit(patterns.data[fold.train], codes(patterns)[fold.train])
    np.testing.assert_array_equal(25 - path.last_step, rfe.ranking_)


@pytest.mark.parametrize(("counts", "scaling"), [((4, 4), "none"), ((4, 4), "zscore"), ((3, 2, 3), "zscore")])
def test_every_step_drops_what_scikit_learn_would_up_to_near_ties(counts, scaling):
    patterns, sizes = flat(counts, n_features=3000, effect=0.15), plan_sizes(3000, 0.13, 20)
    patterns.data[:, :5] *= 100  # their rounding would swamp the last steps, if the Gram matrix were never made anew
    patterns.data[:, :5] = patterns.data[:, :1] * np.arange(1, 6)
    fold, path = trace(patterns, sizes, scaling)
    x, y = patterns.data - patterns.data.mean(axis=0), codes(patterns)[fold.train]
    x = StandardScaler().fit(x[fold.train]).transform(x) if scaling == "zscore" else x
    n_differing = n_same = 0
    for step in range(len(sizes) - 4):
        active = path.last_step >= step
        model = svc(tol=1e-5).fit(x[fold.train][:, active], y)
        weights, dropped = np.sqrt(np.square(model.coef_).sum(axis=0)), path.last_step[active] == step
        assert weights[dropped].max() < weights[~dropped].min() + 0.01 * weights.std()
        n_differing += (dropped != (weights <= np.sort(weights)[dropped.sum() - 1])).sum()
        theirs = model.decision_function(x[fold.test][:, active]).reshape(len(fold.test), -1).T
        n_same += np.isclose(path.decisions[step], theirs, atol=0.02).mean() / (len(sizes) - 4)
    assert n_differing <= 0.01 * 3000
    assert n_same > 0.99


def by_hand(x, y, train, test):
    """Give the decision values at each size, dropping one feature at a time."""
    active, values = list(range(x.shape[1])), []
    while active:
        model = svc(tol=1e-6).fit(x[train][:, active], y[train])
        values.append(model.decision_function(x[test][:, active]))
        active.pop(np.abs(model.coef_[0]).argmin())
    return np.array(values)


def test_the_curve_and_the_nested_estimate_equal_plain_loops():
    patterns = flat((4, 4), n_runs=4, n_features=8, effect=0.5, seed=3)
    x, y, runs = patterns.data, codes(patterns), patterns.samples["run"].to_numpy()
    result, hits, nested = vx.eliminate(patterns, scaling="none", **QUICK), [], []
    for run in range(4):
        inner = np.hstack([by_hand(x, y, ~np.isin(runs, [run, r]), runs == r) for r in range(4) if r != run])
        signs = 2 * y[runs != run] - 1
        merits = (inner * signs > 0).mean(axis=1) + 1e-6 * inner @ signs / np.linalg.norm(inner, axis=1)
        hits.append((by_hand(x, y, runs != run, runs == run) > 0) == y[runs == run])
        nested.append(hits[-1][merits.argmax()])
        assert result.chosen["n_features"][run] == 8 - merits.argmax()
    np.testing.assert_allclose(result.curve["error"], 1 - np.hstack(hits).mean(axis=1))
    assert result.accuracy == pytest.approx(np.mean(nested))


def test_on_noise_the_nested_estimate_is_at_chance_and_the_minimum_is_not():
    noise = (flat((4, 4), 5, 200, effect=0, seed=seed) for seed in range(40))
    results = [vx.eliminate(each, share=0.25, singly_from=5, **QUICK) for each in noise]
    assert np.mean([each.accuracy for each in results]) == pytest.approx(0.5, abs=0.035)
    assert np.mean([each.minimum["error"] for each in results]) < 0.42


def test_a_permutation_repeats_the_whole_elimination_whatever_the_workers():
    patterns, options = flat((2, 2), 5, 40, effect=1), {"share": 0.4, "singly_from": 2, "n_pattern_permutations": 0}
    result = vx.eliminate(patterns, n_permutations=30, workers=2, **options)
    assert result == vx.eliminate(patterns, n_permutations=30, workers=1, **options)
    assert (result.p_value, result.answer.verdict) == (1 / 31, "significant")
    design = plan(patterns.samples, Question("condition", None, "run", None, None, 30, 0, False))
    for number in 0, 7:
        shuffled = patterns.samples.assign(condition=design.labelings[design.nulls[0][number]])
        assert vx.eliminate(vx.Patterns(patterns.data, shuffled), **options).accuracy == result.null[number]
    assert "100 would take about" in vx.eliminate(patterns, **options).answer.detail


def test_the_papers_folds_hold_out_every_pair_of_blocks():
    patterns = flat((1, 1), 4, 30, effect=1, block=3)
    patterns.samples["block"] = np.arange(24) // 3
    options = {"share": 0.5, "singly_from": 1, "n_permutations": 7}
    result = vx.eliminate(patterns, folds=vx.BlockCombinations(), **options, **QUICK)
    assert (len(result.chosen), result.confusion.to_numpy().sum(), result.accuracy) == (16, 96, 1)
    assert result.null.mean() < 0.8


@pytest.mark.parametrize("counts", [(4, 4), (3, 3, 3)])
def test_class_maps_are_weighted_means_of_each_classs_support_vectors(counts):
    patterns = flat(counts, 3, 150, seed=1)
    x, y, runs = patterns.data - 5, codes(patterns), patterns.samples["run"].to_numpy()
    result = vx.eliminate(vx.Patterns(x, patterns.samples), scaling="none", n_features_mapped=60, quantile=0.9, **QUICK)
    expected, step = np.zeros((len(counts), 150)), int((result.curve["n_features"] > 60).sum())
    for run in range(3):
        kept, own, labels = result.last_step[run] >= step, x[runs != run], y[runs != run]
        model = svc(tol=1e-6).fit(own[:, kept], labels)
        alphas = np.abs(model.dual_coef_).sum(axis=0) * (labels[model.support_] == np.arange(len(counts))[:, None])
        expected[:, kept] += alphas @ own[model.support_][:, kept] / alphas.sum(axis=1, keepdims=True) / 3
    np.testing.assert_allclose(result.diagnosticity, expected, atol=2e-3)
    # Type 4 puts the 0.9 quantile of 150 values on the 135th.
    np.testing.assert_allclose(result.thresholds, np.sort(result.diagnosticity)[:, 134])
    assert np.isfinite(result.diagnostic).sum(axis=1).tolist() == [15] * len(counts)
    np.testing.assert_allclose(result.survival_at(60).sum(), 60)


@pytest.mark.parametrize("counts", [(3, 3), (3, 3, 3)])
def test_the_activation_pattern_is_that_of_decode_and_finds_the_planted_voxels(counts):
    patterns = volume(counts, effect=1.2)
    result = vx.eliminate(patterns, share=0.5, singly_from=1, n_pattern_permutations=199)
    np.testing.assert_allclose(result.activation, vx.decode(patterns, n_permutations=0).activation, atol=0.01)
    planted, found = (patterns.space.voxels < 3).all(axis=1), np.atleast_2d(result.activation_p_fwe < 0.05).any(axis=0)
    assert found[planted].sum() >= 10
    assert found[~planted].sum() <= 1


def test_the_activation_test_holds_its_false_positives_on_blocks():
    def rejects(seed):
        patterns = flat((1, 1), 8, 60, effect=0, seed=seed, block=4)
        data = patterns.data + np.repeat(np.random.default_rng(seed).normal(size=(16, 60)), 4, axis=0)
        options = {"share": 0.99, "singly_from": 1, "folds": vx.RunFolds(2), "n_pattern_permutations": 99, "workers": 1}
        blocks = patterns.samples.assign(block=np.arange(64) // 4)
        return vx.eliminate(vx.Patterns(data, blocks), seed=seed, **options).activation_p_fwe.min() <= 0.05

    assert np.mean([rejects(seed) for seed in range(80)]) <= 0.1


def test_units_and_unusable_features_change_nothing():
    patterns = flat(n_features=20, effect=0.6)
    data = np.column_stack([patterns.data * np.arange(1, 21), np.full(48, 3.0), np.full(48, np.nan)])
    plain, result = (vx.eliminate(vx.Patterns(x, patterns.samples), **QUICK) for x in (patterns.data, data))
    assert result.curve.equals(plain.curve)
    assert np.isnan(result.survival[20:]).all()
    assert np.isnan(result.diagnosticity[:, 20:]).all()
    assert any(
        "raw intensities" in note.text
        for note in vx.eliminate(vx.Patterns(data + 999, patterns.samples), **QUICK).notes
    )


def test_haxby_reproduces_the_reference(shared_data):
    folder = shared_data / "haxby"
    table = pd.read_csv(folder / "derivatives/extra/volume_labels.tsv", sep="\t")
    runs = sorted(folder.glob("sub-*/func/*_bold.nii.gz"))
    series = vx.load_series(runs, samples=table, mask=folder / "derivatives/extra/slice_mask.nii.gz")
    patterns = series.clean(scale="zscore").volumes(shift_s=0)
    errors = vx.eliminate(patterns, classes=["face", "house"], scaling="none", **QUICK).curve.set_index("n_features")
    assert (1 - errors["error"][[100, 20, 1]]).tolist() == pytest.approx([0.977, 0.981, 0.926], abs=0.02)


@pytest.fixture(scope="module")
def subjects():
    def one(seed):
        patterns = volume((3, 3), 4, seed=seed)
        voxels, is_first = patterns.space.voxels, (patterns.samples["condition"] == "c0").to_numpy()[:, None]
        atlas = np.select(
            [(voxels < 2).all(axis=1), (voxels[:, 0] == 4) & (voxels[:, 1] == 0)], [1, 2], 3 * (voxels[:, 1] == 4)
        )
        prefers = np.arange(len(atlas)) % 2 == is_first
        data = patterns.data + (atlas == 1) * (2 + 2 * prefers) + (atlas == 2) * 3 * is_first
        areas = {"<b>both$": atlas == 1, "first": atlas == 2, "neither": atlas == 3}
        options = {"atlas": areas, "localizers": {"mask": atlas == 2}, "quantile": 0.93, "share": 0.3, "singly_from": 2}
        return vx.eliminate(vx.Patterns(data, patterns.samples, space=patterns.space), **options, **QUICK)

    return {f"{seed:02d}": one(seed) for seed in range(5)}


def test_areas_and_overlaps_count_the_diagnostic_features(subjects):
    result = subjects["00"]
    passed, voxels = np.isfinite(result.diagnostic[result.classes.index("c0")]), result.space.voxels
    inside = (voxels[:, 0] == 4) & (voxels[:, 1] == 0)
    row, area = (
        result.overlap.set_index("class").loc["c0"],
        result.areas.set_index(["class", "area"]).loc["c0", "first"],
    )
    assert row["n_diagnostic"] == area["n_diagnostic"] == (passed & inside).sum() > 0
    assert row["dice"] == 2 * (passed & inside).sum() / (passed.sum() + inside.sum())
    assert area["enrichment"] == pytest.approx(inside[passed].mean() / inside.mean())
    assert result.areas.groupby("class")["share"].sum().tolist() == pytest.approx([1, 1])


def test_subjects_share_the_planted_areas_and_their_results_are_saved(subjects, tmp_path):
    shared = vx.shared_areas(subjects)
    assert (shared.common, shared.distinct) == (["<b>both$"], {"c0": ["first"], "c1": []})
    assert shared.summary()["p_value"] == 1 / 32
    assert shared.n_subjects.max() == 5
    assert "neither" in vx.shared_areas(subjects, min_features=1, min_enrichment=0, min_subjects=1).classes_by_area
    folders = [str(result.save(tmp_path / f"sub-{name}")) for name, result in list(subjects.items())[:2]]
    assert vx.load_result(folders[0]) == subjects["00"]
    assert nib.load(f"{folders[0]}/diagnostic.nii.gz").shape == (7, 6, 5, 2)
    main(["shared-areas", *folders, "--out", str(tmp_path / "group")])
    assert vx.load_result(tmp_path / "group") == vx.shared_areas(folders)
    page = (tmp_path / "group" / "report.html").read_text()
    assert "&lt;b&gt;both$" in page
    assert "<b>both" not in page


def test_the_command_equals_the_function_on_raw_runs(tmp_path):
    files = vx.simulate_bold(shape=(8, 8, 8), n_runs=4, n_repeats=1, effect=1.5).write(tmp_path)
    flags = ["--bold", *files.bold, "--events", *files.events, "--mask", files.mask, "--localizers", files.planted]
    main(["eliminate", *map(str, flags), "--C", "2", "--singly-from", "5", "--out", str(tmp_path / "out")])
    ours = vx.eliminate(vx.load_series(files.bold, files.events, mask=files.mask), C=2, singly_from=5)
    saved = vx.load_result(tmp_path / "out")
    np.testing.assert_array_equal(saved.diagnosticity, ours.diagnosticity)
    assert (saved.settings["scaling"], saved.settings["n_samples"]) == ("none", 4 * 2 * 6)
    assert json.loads((tmp_path / "out/summary.json").read_text())["accuracy"] == ours.accuracy > 0.7


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"share": 13}, "share is 13"),
        ({"quantile": 99}, "fraction"),
        ({"scaling": "unit"}, "no scaling 'unit'"),
        ({"n_features_mapped": 0}, "n_features_mapped is 0"),
        ({"n_pattern_permutations": -1}, "n_pattern_permutations is -1"),
        ({"n_permutations": 100_000}, "eliminations, and the limit"),
        ({"n_pattern_permutations": 0, "shuffle": "samples"}, "no use"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(vx.InputError, match=message):
        vx.eliminate(flat(), **options)


def test_mixed_subjects_are_refused(subjects):
    other = vx.eliminate(flat((2, 2, 2), 3, 5), **QUICK)
    for odd, message in (
        (other, "other classes"),
        (vx.eliminate(flat(n_features=5), **QUICK), "without atlas"),
        (0.5, "not from"),
    ):
        with pytest.raises(vx.InputError, match=message):
            vx.shared_areas(subjects | {"99": odd})


def test_too_many_nested_folds_are_refused():
    with pytest.raises(vx.InputError, match="limit is 30,000,000"):
        vx.eliminate(flat((1, 1), 300, 3), **QUICK)
