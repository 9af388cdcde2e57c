"""The recipe of Coutanche et al. (2011), beside SciPy, scikit-learn and plain loops."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from cases import flat, volume
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.spatial.distance import cdist
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import LeaveOneOut, cross_val_predict

import voxlight as vx
from voxlight.analyses.groups.inference import Options
from voxlight.analyses.groups.score_tables import correlate_all
from voxlight.cli import main
from voxlight.stats import correlations

ROIS = {"left": np.arange(30) < 10, "right": np.arange(30) >= 10}


def test_the_univariate_measure_in_regions_and_spheres():
    patterns = volume((3, 2))
    first = (patterns.samples["condition"] == "c1").to_numpy()
    expected = patterns.data[first].mean(axis=0) - patterns.data[~first].mean(axis=0)
    assert vx.mean_difference(patterns, classes=["c1", "c0"], rois={"a": [4, 9]})["a"] == pytest.approx(
        expected[[4, 9]].mean()
    )
    near = cdist(patterns.space.voxels, patterns.space.voxels) <= 2
    image = vx.mean_difference(patterns, classes={"x": "c0", "y": "c1"}, radius_voxels=2)
    np.testing.assert_allclose(image.get_fdata()[patterns.space.mask], -(near @ expected) / near.sum(axis=1), atol=1e-6)


def test_pattern_correlations_are_those_of_a_plain_loop():
    patterns, found = flat((2, 3), 3), {"within c0": [], "within c1": [], "between": []}
    means = pd.DataFrame(patterns.data[:, :10]).groupby([patterns.samples["condition"], patterns.samples["run"]]).mean()
    for x, (label, run) in zip(patterns.data[:, :10], patterns.samples.to_numpy(), strict=True):
        for (other, other_run), mean in means.iterrows():
            if other_run != run:
                found[f"within {label}" if other == label else "between"].append(stats.pearsonr(x, mean).statistic)
    ours = vx.pattern_correlations(patterns, rois=ROIS).loc["left"]
    assert ours.to_dict() == pytest.approx({name: np.mean(values) for name, values in found.items()})


@pytest.fixture(scope="module")
def subject():
    return vx.markers(flat((5, 5), 4, block=2), classes=["c0", "c1"], rois=ROIS, select_above=15, n_permutations=20)


def test_markers_are_the_papers_decoding_and_its_controls(subject, tmp_path):
    patterns, options = flat((5, 5), 4, block=2), {"folds": vx.BlockFolds(5), "n_permutations": 20}
    for name, model in ("left", vx.Tuned("ridge")), ("right", vx.SelectANOVA(vx.Tuned("ridge"), p=0.05)):
        alone = vx.decode(vx.Patterns(patterns.data[:, ROIS[name]], patterns.samples), model=model, **options)
        assert subject.measures.loc[name, "accuracy"] == alone.accuracy
        np.testing.assert_array_equal(subject.decoding[name].null, alone.null)
    mean = vx.Patterns(patterns.data[:, 10:].mean(axis=1, keepdims=True), patterns.samples)
    assert subject.measures.loc["right", "mean only"] == vx.decode(mean, model=vx.Tuned("ridge"), **options).accuracy
    assert "whole blocks within each run and fold" in subject.settings["shuffle"]
    assert vx.load_result(subject.save(tmp_path)) == subject


def cohort(subject, seed, n=14, link=0.0):
    """Give subjects random measures that follow age, as the score does."""
    rng = np.random.default_rng(seed)
    age = rng.normal(size=n)
    score = age + rng.normal(size=n)
    people = pd.DataFrame(
        {"participant_id": [f"{i:02d}" for i in range(n)], "age": age, "score": score, "free": rng.normal(size=n)}
    )
    like = subject.measures
    measures = (
        pd.DataFrame(rng.normal(size=like.shape) + a + link * s, like.index, like.columns)
        for a, s in zip(age, score, strict=True)
    )
    return dict(
        zip(people["participant_id"], (replace(subject, measures=each) for each in measures), strict=True)
    ), people


def test_the_table_has_scipys_statistics(subject, tmp_path):
    markers, people = cohort(subject, 0, link=0.5)
    people.loc[3, "score"] = np.nan
    result = vx.symptoms(markers, people, ["score", "free"], nuisance="age", n_permutations=4000)
    kept, left = (
        people.dropna(),
        pd.DataFrame([each.measures.loc["left"] for each in markers.values()]).reset_index(drop=True),
    )
    x, y = left["accuracy"][kept.index].to_numpy(), kept["score"].to_numpy()
    (row,) = result.correlations.query("region == 'left' and measure == 'accuracy' and score == 'score'").itertuples()
    assert row.n == 13
    assert (row.pearson, row.pearson_p_t) == pytest.approx(tuple(stats.pearsonr(x, y)))
    assert row.pearson_p == pytest.approx(row.pearson_p_t, abs=0.02)
    assert row.spearman == pytest.approx(stats.spearmanr(x, y).statistic)
    assert row.winsorized == pytest.approx(np.corrcoef([stats.mstats.winsorize(v, 0.2) for v in (x, y)])[0, 1])
    precision = np.linalg.inv(np.cov([x, y, kept["age"]]))
    assert row.partial == pytest.approx(-precision[0, 1] / np.sqrt(precision[0, 0] * precision[1, 1]))
    errors = [
        np.square(y - cross_val_predict(LinearRegression(), v[:, None], y, cv=LeaveOneOut())).sum() for v in (x, 0 * x)
    ]
    assert row.skill == pytest.approx(1 - errors[0] / errors[1])
    assert result.reliability.loc["left", "split_half_r"] == pytest.approx(
        stats.pearsonr(left["odd runs"], left["even runs"]).statistic
    )
    assert vx.load_result(result.save(tmp_path)) == result
    assert pd.read_csv(tmp_path / "table.tsv", sep="\t")["n"].tolist() == [13, 13, 14, 14]


def test_false_positives_hold_over_the_table(subject):
    free, partial = [], []
    for seed in range(60):
        markers, people = cohort(subject, seed)
        measures = pd.concat({name: each.measures for name, each in markers.items()}, names=["subject"])
        options, people = Options.check("max", None, 99, seed, 1), people.set_index("participant_id")
        rows, _ = correlate_all(measures, people, ["score"], ["age", "free"], options)
        free.append(rows.query("score == 'free'")[["pearson_p", "spearman_p", "winsorized_p", "skill_p"]] <= 0.05)
        partial.append(
            rows.query("score == 'score' and measure in ['accuracy', 'univariate']")["partial_p_fwe"].min() <= 0.05
        )
    assert pd.concat(free).mean().between(0.02, 0.09).all()
    assert 1 <= sum(partial) <= stats.binom.ppf(0.998, 60, 0.05)


def test_williams_test_matches_steigers_example_and_holds():
    assert correlations.williams(0.4, 0.5, 0.1, 103) == pytest.approx((-0.89, 0.37), abs=0.006)
    draws = np.random.default_rng(0).multivariate_normal(
        [0] * 3, [[1, 0.5, 0.5], [0.5, 1, 0.3], [0.5, 0.3, 1]], (4000, 12)
    )
    r = np.array([np.corrcoef(each.T) for each in draws])
    assert np.mean(correlations.williams(r[:, 0, 1], r[:, 0, 2], r[:, 1, 2], 12)[1] < 0.05) == pytest.approx(
        0.05, abs=0.012
    )


@given(st.integers(0, 999), st.integers(4, 15))
def test_a_left_out_prediction_never_sees_its_own_score(seed, n):
    x, y = np.random.default_rng(seed).normal(size=(2, n))
    changed = np.append(y[0] + 100, y[1:])
    assert correlations.predict_left_out(x, changed)[0] == pytest.approx(correlations.predict_left_out(x, y)[0])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"scores": "scor"}, "Did you mean 'score'"),
        ({"scores": "age", "nuisance": "age"}, "not a nuisance"),
        ({"scores": "score", "among": "patient"}, "Add by="),
        ({"scores": "score", "correction": "tfce"}, "for searchlights"),
    ],
)
def test_options_that_cannot_apply_are_refused(subject, options, message):
    with pytest.raises(vx.InputError, match=message):
        vx.symptoms(*cohort(subject, 0), n_permutations=20, **options)


def test_the_markers_command_follows_the_recipe_from_files(tmp_path):
    files = vx.simulate_bold(shape=(9, 10, 9), n_runs=4, n_repeats=3, effect=1).write(tmp_path / "data")
    inputs = ["--bold", *files.bold, "--events", *files.events, "--mask", files.mask, "--rois", files.planted]
    main(
        [
            *map(
                str,
                ["markers", *inputs, "--classes", "face", "house", "--n-permutations", 30, "--out", tmp_path / "out"],
            )
        ]
    )
    saved = vx.load_result(tmp_path / "out")
    series = vx.load_series(files.bold, files.events, mask=files.mask)
    patterns = series.clean(despike=True, high_pass_hz=0.0125, scale="mean100").volumes(threshold=0.8)
    expected = vx.markers(patterns, classes=["face", "house"], rois=[files.planted], n_permutations=30)
    pd.testing.assert_frame_equal(saved.measures, expected.measures)
    assert saved.decoding.p_value.item() == 1 / 31
    assert saved.settings["subject"] == "sim"


def test_descriptions_take_a_column_of_regions_and_refuse_other_data():
    patterns = flat()
    named = vx.Patterns(patterns.data, patterns.samples, {"side": np.where(ROIS["left"], "left", "right")})
    pd.testing.assert_frame_equal(
        vx.pattern_correlations(named, rois="side"), vx.pattern_correlations(named, rois=ROIS)
    )
    with pytest.raises(vx.InputError, match="Give Patterns"):
        vx.average_regions(patterns.data, ROIS)


def test_markers_limit_their_radii_and_warn_of_a_region_that_they_lose():
    patterns = flat((5, 5), 2)
    patterns.data[:, :10] = 0
    with pytest.raises(vx.InputError, match="limit is 20"):
        vx.markers(patterns, classes=["c0", "c1"], rois=ROIS, radii_voxels=range(1, 22))
    found = vx.markers(patterns, classes=["c0", "c1"], rois=ROIS, n_permutations=0)
    assert any(note.kind == "warning" and "'left'" in note.text for note in found.notes)
