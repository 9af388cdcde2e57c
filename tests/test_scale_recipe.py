import numpy as np
import pandas as pd
import pytest
from scale_cases import QUICK
from scipy import stats
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict
from sklearn.preprocessing import normalize
from sklearn.svm import SVC

import voxlight as vx
from voxlight.cli import main


@pytest.fixture(scope="module")
def data():
    return vx.simulate_gratings(n_runs=3)


@pytest.fixture(scope="module")
def series(data):
    return vx.load_series(data.bold, data.events, mesh=data.mesh)


@pytest.fixture(scope="module")
def patterns(data, series):
    return vx.estimate_by_region(series, data.rois)


def plain_runs(data, vertices):
    """Give each run in percent, and what takes the cosines up to 0.03 Hz out of it."""
    for run in data.bold:
        values = np.vstack([image.get_fdata()[:, 0, 0] for image in run.values()])[vertices].T
        n = len(values)
        slow = np.cos(np.pi / n * np.outer(np.arange(n) + 0.5, range(int(2 * n * 1.5 * 0.03) + 1)))
        remover = np.eye(n) - slow @ np.linalg.pinv(slow)
        yield remover @ (100 * values / values.mean(axis=0)), remover


def lagged(onsets, n_volumes, n_lags):
    return (np.arange(n_volumes)[:, None, None] - np.arange(n_lags)[:, None] == np.asarray(onsets) / 1.5) * 1.0


def test_trial_estimates_follow_the_paper(data, patterns):
    runs = list(plain_runs(data, data.rois["V2"]))
    lags = [
        remover @ lagged(e.onset, len(remover), 18).reshape(len(remover), -1)
        for (_, remover), e in zip(runs, data.events, strict=True)
    ]
    lags = [own.reshape(len(own), 18, -1) for own in lags]
    response = np.linalg.lstsq(
        np.vstack([own.sum(axis=2) for own in lags]), np.concatenate([v.mean(axis=1) for v, _ in runs])
    )[0]
    fits = [
        np.linalg.lstsq(response / response.max() @ own, values) for own, (values, _) in zip(lags, runs, strict=True)
    ]
    r2 = 1 - sum(fit[1] for fit in fits) / sum(np.square(values).sum(axis=0) for values, _ in runs)
    own = patterns.select(features={"region": "V2"})
    np.testing.assert_allclose(own.data, np.vstack([fit[0] for fit in fits]), atol=2e-3)
    np.testing.assert_allclose(own.features.r2, r2, atol=1e-4)


def test_the_decoding_is_the_papers_in_scikit_learn(patterns):
    table = vx.decode_gratings(patterns, **QUICK).table.set_index(["question", "region"])
    assert len(table) == 12
    voxels = (patterns.features.region == "V3") & (patterns.features.r2 > 0.35)
    for pair, orientations in ("cardinal", [0, 90]), ("oblique", [45, 135]):
        own = patterns.select({"orientation": orientations}, features=voxels.to_numpy())
        for feature in "orientation", "eye":
            labels, options = own.samples[feature].to_numpy(str), {"groups": own.samples.run, "cv": LeaveOneGroupOut()}
            expected = np.mean(
                cross_val_predict(SVC(kernel="linear"), normalize(own.data), labels, **options) == labels
            )
            row = table.loc[f"{feature}, {pair}", "V3"]
            assert (row.accuracy, row.n_features) == pytest.approx((expected, voxels.sum()), abs=0.021)
    assert table.accuracy.mean() > 0.7


def test_a_preference_is_a_contrast_of_deconvolved_conditions(data, series):
    found = vx.preference(series.select(features=data.rois["V1"]), "45 > 135", target="orientation")
    runs, kinds = list(plain_runs(data, data.rois["V1"])), sorted(set(data.events[0].trial_type))
    design = np.vstack(
        [
            np.hstack([lagged(e.onset[e.trial_type == kind], len(values), 12).sum(axis=2) for kind in kinds])
            for (values, _), e in zip(runs, data.events, strict=True)
        ]
    )
    cleaned = series.select(features=data.rois["V1"]).clean().runs
    starts = np.cumsum([len(run.data) for run in cleaned])[:-1]
    design = np.vstack(
        [own - run.removed @ (run.removed.T @ own) for own, run in zip(np.split(design, starts), cleaned, strict=True)]
    )
    values = np.vstack([run.data for run in cleaned])
    responses = dict(zip(kinds, np.linalg.lstsq(design, values)[0].reshape(8, 12, -1), strict=True))
    shape = np.linalg.lstsq(design.reshape(-1, 8, 12).sum(axis=1), values.mean(axis=1))[0]
    difference = (responses["45_left"] + responses["45_right"] - responses["135_left"] - responses["135_right"]) / 2
    np.testing.assert_allclose(found.effect, shape @ difference * shape.max() / (shape @ shape), atol=1e-4)
    assert found.counts == {"45": 24, "135": 24}


def test_preferences_without_any_have_the_spread_of_t():
    none = vx.simulate_gratings(preferences="none", n_runs=2)
    t = vx.preference(vx.load_series(none.bold, none.events).clean(high_pass_hz=0.03), "right > left", target="eye").t
    assert t.std() == pytest.approx(1, abs=0.1)
    assert 0.025 < np.mean(np.abs(t) > 1.96) < 0.08


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({}, {"orientation": "condition"}, "orthogonal pairs"),
        ({"orientation": lambda table: np.radians(table.orientation)}, {}, "looks like radians"),
        ({"orientation": lambda table: table.orientation.replace(135, 150)}, {}, "orthogonal pairs"),
        ({"eye": lambda table: table.eye.replace("left", "OS")}, {}, "left and right"),
        ({}, {"eye": "side"}, "give None"),
        ({}, {"min_r2": 0.95}, "No feature has R² above 0.95"),
    ],
)
def test_faults_in_the_experiment_are_named(patterns, change, options, message):
    with pytest.raises(vx.InputError, match=message):
        vx.decode_gratings(vx.Patterns(patterns.data, patterns.samples.assign(**change), patterns.features), **options)


def test_overlapping_regions_cannot_each_estimate_a_voxel(data, series):
    with pytest.raises(vx.InputError, match="'V1', 'both' overlap"):
        vx.estimate_by_region(series, {"V1": data.rois["V1"], "both": data.rois["V1"] | data.rois["V2"]})


def test_a_group_compares_regions_and_features(patterns):
    one, rng = vx.decode_gratings(patterns, **QUICK), np.random.default_rng(0)
    planted = 0.7 + 0.1 * (one.table.region == "V2").to_numpy() + rng.normal(0, 0.02, (7, 12))
    tables = [one.table.assign(accuracy=own) for own in planted]
    results = {i: vx.GratingsResult(**vars(one) | {"table": table}) for i, table in enumerate(tables)}
    group, scores = vx.scale_group(results), np.array([table.accuracy for table in tables])
    np.testing.assert_allclose(group.table.accuracy, scores.mean(axis=0))
    assert (group.table.p_value == 1 / 128).all()
    tests = group.comparisons.set_index(["within", "first", "second"])
    assert len(tests) == 4 * 3 + 6
    for key, (a, b) in {
        ("orientation, cardinal", "V1", "V2"): (0, 1),
        ("V1, cardinal", "orientation", "eye"): (0, 6),
    }.items():
        expected = stats.permutation_test((scores[:, a] - scores[:, b],), np.mean, permutation_type="samples")
        assert tests.loc[key, ["difference", "p_value"]].tolist() == pytest.approx(
            [expected.statistic, expected.pvalue]
        )
    assert tests.difference_high["orientation, cardinal", "V1", "V2"] < -0.05

    np.testing.assert_allclose(
        one.folds.groupby(["question", "region"], sort=False).accuracy.mean(), one.table.accuracy
    )
    by_fold = vx.scale_group({1: one, 2: one}, resample="folds").comparisons
    first, second = (np.tile(one.folds.accuracy[start : start + 3], 2) for start in (0, 3))
    expected = stats.permutation_test((first, second), lambda a, b: abs(a.mean() - b.mean()), alternative="greater")
    assert by_fold.p_value[0] == pytest.approx(expected.pvalue, abs=0.02)


def test_the_two_hemispheres_of_an_area_are_one_region(data, patterns, tmp_path):
    files = [tmp_path / f"{side}h.{area}.mgz" for side in "lr" for area in ("V1", "V2")]
    for path in files:
        patterns.space.to_image(data.rois[path.suffixes[0][1:]])[
            "left" if path.name[0] == "l" else "right"
        ].to_filename(path)
    table = vx.decode_gratings(patterns, files, eye=None, min_r2=None, **QUICK).table
    assert table[["region", "n_features"]].drop_duplicates().to_numpy().tolist() == [["V1", 384], ["V2", 384]]


def test_every_command_gives_what_python_does(data, series, patterns, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("voxlight.results.saving.render", lambda *parts: b"")
    for kind in (vx.CurvesResult, vx.MapTestsResult, vx.SpatialScaleResult, vx.FieldMap, vx.GratingsResult):
        monkeypatch.setattr(kind, "page", lambda self: None)
    folder = data.write(tmp_path / "data")

    def files(pattern):
        return sorted(folder.glob(pattern))

    def run(name, *arguments, out=None):
        out = tmp_path / (out or name)
        main([name, *map(str, arguments), "--out", str(out)])
        return out if name == "preference" else vx.load_result(out)

    mesh, atlas = ["--mesh", *files("*.surf.gii")], ["--atlas", *files("areas.*")]
    inputs = ["--bold", *files("task-gratings*.mgz"), "--events", *files("*events.tsv"), *mesh]
    quick, maps = ["--n-permutations", 0, "--workers", 1], ["--retinotopy", tmp_path / "retinotopy"]
    directions = ("counterclockwise", "clockwise", "expanding", "contracting")
    runs = [word for name in directions for word in (f"--{name}", *files(f"task-{name}_*"))]
    timing = [
        "--period-s",
        "24",
        "--start-s",
        "24",
        "--n-cycles",
        "6",
        "--wedge-start-deg",
        "90",
        "--ring-range-deg",
        "0",
        "13",
    ]
    retinotopy = run("retinotopy", *runs, *mesh, *timing)
    pd.testing.assert_frame_equal(retinotopy.features, vx.retinotopy(**data.mapping, mesh=data.mesh).features)
    expected = vx.decode_gratings(patterns, **QUICK).table.accuracy
    np.testing.assert_allclose(run("gratings", *inputs, *atlas, *quick).table.accuracy, expected)

    areas = run("decode", *inputs, *atlas, *quick, "--model", "ridge").table.index
    assert sorted(areas) == [f"{side}.{number}" for side in ("lh", "rh") for number in (1, 2, 3)]

    mapped, dominance = vx.attach_maps(patterns, retinotopy), run("eye-dominance", folder / "rivalry.tsv")
    t_maps = sorted(run("preference", "right > left", "--target", "eye", *inputs).glob("?h.t.mgz"))
    index = vx.nasotemporal_bias(mapped, vx.preference(series, "right > left", target="eye")).table["index"]
    np.testing.assert_allclose(run("bias", *t_maps, "--nasotemporal", *maps, *atlas).table["index"], index, rtol=1e-5)
    angle = [f"angle={path}" for path in sorted((tmp_path / "retinotopy").glob("?h.angle_deg.mgz"))]
    convention = ["--angle-convention", "counterclockwise-from-right"]
    assert abs(run("bias", *t_maps, "--radial", 0, "--maps", *angle, *convention, *mesh).index) < 0.15
    first, second = (run("field-map", *t_maps, *maps, *atlas, "--region", n, out=f"V{n}") for n in (1, 2))
    assert run("correlate-maps", tmp_path / "V1", tmp_path / "V2") == vx.correlate_maps(first, second)

    eyes = [*inputs, *atlas, *maps, *quick, "--by-region", "--target", "eye", "--where", "orientation=0,90"]
    cardinal = mapped.select({"orientation": [0, 90]}), "eye"
    binning = ["--by", "hemifield", "preference:1", "--dominance", tmp_path / "eye-dominance", "--n-bins", 2, 8]
    for name, flags, result in [
        (
            "binning",
            [*binning, "--n-random", 2],
            vx.binning_curves(
                *cardinal, by=["hemifield", "preference:V1", dominance], n_bins=[2, 8], n_random=2, **QUICK
            ),
        ),
        (
            "removal",
            ["--remove", "hemifield", "--n-random", 2],
            vx.removal_curves(*cardinal, remove="hemifield", n_random=2, **QUICK),
        ),
        ("filtering", ["--fwhm-mm", 5, 9], vx.filter_curves(*cardinal, fwhm_mm=[5, 9], **QUICK)),
    ]:
        np.testing.assert_allclose(run(name, *eyes, *flags).curves.accuracy, result.curves.accuracy)

    few = ["--fwhm-mm", 5, "--r2-thresholds", 0.3, "--n-random", 1, "--eye", "none"]
    whole = run("spatial-scale", *inputs, *atlas, *maps, *quick, *few, out="sub-1")
    np.testing.assert_allclose(whole.decoding.table.accuracy, expected[:6])
    assert "which was not tested" in whole.answer.sentence
    whole.save(tmp_path / "sub-2")
    group = run("scale-group", tmp_path / "sub-1", tmp_path / "sub-2", "--pairs", "angle_deg < hemifield")
    assert "hemifield" in group.binning.tests.against.tolist()
    np.testing.assert_allclose(group.binning.curves.tau, whole.binning.curves.tau)

    foreign = tmp_path / "foreign.tsv"
    pd.DataFrame({"t": np.sign(np.cos(np.radians(data.truth.angle_deg)))}).to_csv(foreign, sep="\t", index=False)
    stated = run("binning", *eyes, "--maps", foreign, "--by", "t", "--independent-maps", "--n-bins", 2, "--n-random", 1)
    assert stated.curves.accuracy[stated.curves.curve == "t"].mean() > 0.65

    for arguments, message in [
        (["binning", *inputs], "--by is missing"),
        (["binning", *eyes, "--maps", *(f"t={path}" for path in t_maps), "--by", "t"], "these very runs"),
        (["binning", *eyes, "--dominance", tmp_path / "V1"], "these very runs"),
        (["binning", *eyes, "--maps", foreign, "--by", "t"], "--independent-maps"),
        (["bias", *t_maps, *maps], "Give one of --radial"),
        (["spatial-scale", *inputs], "needs one retinotopy"),
        (["filtering", *inputs, "--where", "eye"], "COLUMN=VALUE"),
        (["correlate-maps", tmp_path / "retinotopy", tmp_path / "V1"], "holds a RetinotopyResult"),
    ]:
        with pytest.raises(SystemExit):
            run(*arguments, out="refused")
        assert message in capsys.readouterr().err
    assert not (tmp_path / "refused").exists()
