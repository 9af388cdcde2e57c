"""Dissimilarities and their comparison with models, against rsatoolbox, SciPy, brute force and noise."""

from itertools import combinations, permutations

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
import rsatoolbox as rt
from cases import design, flat, volume
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from meshes import gifti, hemisphere, mesh_files
from rsatoolbox.util.pooling import pool_rdm
from scipy.io import loadmat
from scipy.ndimage import gaussian_filter
from scipy.spatial.distance import pdist, squareform
from scipy.stats import spearmanr

import voxlight as vx
from voxlight.cli import main
from voxlight.report.page import Page
from voxlight.results.saving import save_result
from voxlight.stats.similarity import Comparison, scale_classically

# rsatoolbox starts arrays of integers, and empty ones, from NaN.
pytestmark = pytest.mark.filterwarnings(
    "ignore:invalid value encountered in cast:RuntimeWarning:numpy", "ignore::RuntimeWarning:rsatoolbox"
)
THEIR_NAMES = {"spearman": "spearman", "pearson": "corr", "kendall": "tau-a", "whitened_cosine": "cosine_cov"}


def names(k):
    return [f"c{code}" for code in range(k)]


def frame(values, conditions=None):
    square = squareform(np.asarray(values, float))
    conditions = conditions or names(len(square))
    return pd.DataFrame(square, conditions, conditions)


def line(k):
    return frame(pdist(np.arange(k)[:, None]))


def sorted_rdm(result, name=None):
    return squareform(result.rdms.matrix(name).sort_index().sort_index(axis=1).to_numpy(), checks=False)


def dataset(patterns, rows=slice(None)):
    table = patterns.samples[rows]
    return rt.data.Dataset(patterns.data[rows].copy(), obs_descriptors={key: table[key].to_numpy() for key in table})


def crossnobis_by_hand(patterns):
    """Take each run's products with the others', under rsatoolbox's shrunk precision of the others' residuals."""
    cells, total = patterns.samples, {}
    means = pd.DataFrame(patterns.data).groupby([cells["run"], cells["condition"]]).mean()
    for run in cells["run"].unique():
        rows = (cells["run"] != run).to_numpy()
        dummies = pd.get_dummies(cells[rows].astype(str)).to_numpy(float)
        residuals = patterns.data[rows] - dummies @ np.linalg.lstsq(dummies, patterns.data[rows])[0]
        precision = rt.data.prec_from_residuals(residuals, rows.sum() - np.linalg.matrix_rank(dummies))
        for a, b in combinations(sorted(cells["condition"].unique()), 2):
            differences = (means.xs(a, level=1) - means.xs(b, level=1)).dropna()
            if run in differences.index:
                product = differences.loc[run] @ precision @ differences.drop(run).mean()
                total.setdefault((a, b), []).append(product / patterns.data.shape[1])
    return [np.mean(total[pair]) for pair in sorted(total)]


@pytest.fixture(scope="module")
def fingers(shared_data):
    content = loadmat(shared_data / "fingers" / "data_recipe_finger7T.mat")
    each = zip(*(content[key].ravel() for key in ("Y", "condVec", "partVec")), strict=True)
    return [vx.Patterns(y, {"condition": labels.ravel(), "run": runs.ravel()}) for y, labels, runs in each]


def test_distances_of_fingers_equal_rsatoolboxs(fingers):
    for patterns in fingers:
        for distance in "correlation", "euclidean":
            theirs = rt.rdm.calc_rdm(dataset(patterns), distance, "condition").dissimilarities[0]
            np.testing.assert_allclose(sorted_rdm(vx.rsa(patterns, distance=distance)), theirs, rtol=1e-8)
    patterns = fingers[0].select(features=slice(260))
    data, residuals = dataset(patterns), fingers[1].data[:, :260]
    for noise, precision in [
        ("none", None),
        ("all_repeats", rt.data.prec_from_unbalanced(data, "condition")),
        (residuals, rt.data.prec_from_residuals(residuals)),
    ]:
        theirs = rt.rdm.calc_rdm(data, "crossnobis", "condition", precision, "run").dissimilarities[0]
        np.testing.assert_allclose(sorted_rdm(vx.rsa(patterns, noise=noise)), theirs, rtol=1e-7)
    patterns = patterns.select(features=slice(90))
    np.testing.assert_allclose(sorted_rdm(vx.rsa(patterns)), crossnobis_by_hand(patterns), rtol=1e-7)


@pytest.mark.parametrize("comparison", THEIR_NAMES)
@pytest.mark.filterwarnings("ignore:Noise ceiling for tau")
def test_scores_and_noise_ceilings_of_fingers_equal_rsatoolboxs(fingers, comparison):
    conditions, method = list("12345"), THEIR_NAMES[comparison]
    models = {"line": frame(pdist(np.arange(5)[:, None]), conditions), "thumb": frame([1] * 4 + [0] * 6, conditions)}
    results = {number: vx.rsa(each, models, comparison=comparison) for number, each in enumerate(fingers)}
    rdms = rt.rdm.RDMs(np.array([sorted_rdm(each) for each in results.values()]))
    theirs = rt.rdm.compare(rt.rdm.RDMs(np.array(list(models.values()))), rdms, method)
    np.testing.assert_allclose(np.hstack([each.score for each in results.values()]), theirs, atol=1e-9)

    def fit(pooled, own):
        return rt.rdm.compare(pool_rdm(rdms.subset("index", pooled), method), rdms[own], method).item()

    low = np.mean([fit([other for other in range(7) if other != own], own) for own in range(7)])
    high, group = np.mean([fit(list(range(7)), own) for own in range(7)]), vx.compare_models(results)
    np.testing.assert_allclose(group.table[["ceiling_low", "ceiling_high"]], [[low, high]] * 2, atol=1e-5)
    np.testing.assert_allclose(group.table["score"], theirs.mean(axis=1))
    differences = theirs[0] - theirs[1]
    flips = np.abs((1 - 2 * (np.arange(128)[:, None] >> np.arange(7) & 1)) @ differences)
    assert group.pairs["p_value"][0] == pytest.approx(np.mean(flips >= flips[0] - 1e-12))


@pytest.mark.parametrize(
    ("counts", "n_features", "dropped"),
    [((1,) * 4, 40, 0), ((3,) * 4, 9, 0), ((2, 1, 1, 2), 150, 7), ((4,) * 3, 5, 30)],
)
def test_the_default_distance_equals_brute_force_with_missing_conditions_too(counts, n_features, dropped):
    patterns = flat(counts, 6, n_features)
    patterns = patterns.select(np.random.default_rng(1).permutation(len(patterns.data))[dropped:])
    np.testing.assert_allclose(sorted_rdm(vx.rsa(patterns)), crossnobis_by_hand(patterns), rtol=1e-7)


def noise(seed, missing, seed_of_design=None, k=5, n_runs=6, n_features=60):
    """Make noise that is smooth over features, with a large pattern for each run."""
    rng, samples = (
        np.random.default_rng(seed),
        design((1,) * k, n_runs, seed if seed_of_design is None else seed_of_design),
    )
    data = gaussian_filter(rng.normal(size=(len(samples), n_features)), (0, 2))
    patterns = vx.Patterns(data + 5 * rng.normal(size=(n_runs, n_features))[samples["run"]], samples)
    absent = (samples["condition"].str[1].astype(int) == samples["run"] % 3) & missing
    return patterns.select(~absent.to_numpy())


@pytest.mark.parametrize("missing", [False, True])
def test_cross_validated_distances_average_zero_on_noise(missing):
    each = [noise(seed, missing, seed_of_design=0) for seed in range(100)]
    patterns = vx.Patterns(np.hstack([own.data for own in each]), each[0].samples)
    for option in None, "none":
        means = vx.rsa(patterns, noise=option, rois=np.arange(6000) // 60 + 1, workers=1).rdms.values
        assert (np.abs(means.mean(axis=0)) < 3.5 * means.std(axis=0) / 10).all()
        assert abs(means.mean()) < 3 * means.mean(axis=1).std() / 10


def test_noise_from_all_runs_is_biased_and_says_so():
    patterns = [flat((1,) * 5, 6, 60, effect=0, seed=seed) for seed in range(30)]
    smooth = (vx.Patterns(gaussian_filter(each.data, (0, 2)), each.samples) for each in patterns)
    results = [vx.rsa(each, noise="all_repeats", workers=1) for each in smooth]
    assert np.mean([each.score[0] > 0 for each in results]) > 0.9
    assert "Mind 1 warning: Noise" in repr(results[0])


@given(arrays(float, (3, 10), elements=st.integers(0, 4).map(float)), st.permutations(range(5)))
def test_kendall_and_spearman_handle_ties_and_reordering(values, order):
    data, model = values[:2], values[2]
    if not np.ptp(model):
        return
    moved, orders = squareform(squareform(model)[np.ix_(order, order)]), np.array([range(5), order])
    tau, rho = (Comparison(kind, model[None], orders).scores(data)[:, 0, 1] for kind in ("kendall", "spearman"))
    for own, ours, rank in zip(data, tau, rho, strict=True):
        signs = np.sign(np.subtract.outer(own, own)) * np.sign(np.subtract.outer(moved, moved))
        assert np.isnan([ours, rank]).all() if not np.ptp(own) else ours == pytest.approx(signs.sum() / 90)
        assert not np.ptp(own) or rank == pytest.approx(spearmanr(own, moved)[0])


@pytest.mark.parametrize("comparison", THEIR_NAMES)
def test_the_test_lists_every_order_of_few_conditions(comparison):
    patterns, model = flat((1,) * 5), line(5)
    result = vx.rsa(patterns, model, comparison=comparison)
    moved = rt.rdm.RDMs(np.array([model.to_numpy()[np.ix_(order, order)] for order in permutations(range(5))]))
    null = rt.rdm.compare(moved, rt.rdm.RDMs(sorted_rdm(result)[None]), THEIR_NAMES[comparison]).ravel()
    np.testing.assert_allclose(np.sort(result.null[:, 0]), np.sort(null[1:]), atol=1e-6)
    assert result.p_value[0] == pytest.approx(np.mean(null >= null[0] - 1e-9))
    assert (result.settings["exact"], result.settings["smallest_p"]) == (True, 2 / 120)
    assert vx.rsa(patterns, model, comparison=comparison, n_permutations=0).chance[0] == pytest.approx(null.mean())


def test_a_model_with_too_few_distinct_orders_is_named():
    result = vx.rsa(flat((1,) * 6), {"line": line(6), "one apart": frame([1] * 5 + [0] * 10)})
    assert ["'one apart'" in note.text for note in result.notes if note.kind == "warning"] == [True]
    assert result["one apart"].p_value[0] >= 1 / 6


def test_regression_gives_partial_correlations_and_coefficients():
    rng = np.random.default_rng(0)
    models = rng.random((3, 28)) + rng.random(28)
    result = vx.rsa(flat((1,) * 8), dict(enumerate(map(frame, models))), comparison="regression", n_permutations=20)
    everything = np.vstack([sorted_rdm(result), models])
    precision, z = (
        np.linalg.inv(np.corrcoef(everything)),
        (everything.T - everything.mean(axis=1)) / everything.std(axis=1),
    )
    np.testing.assert_allclose(
        result.score[:, 0], -precision[0, 1:] / np.sqrt(precision[0, 0] * precision.diagonal()[1:])
    )
    np.testing.assert_allclose(result.coefficient[:, 0], np.linalg.lstsq(z[:, 1:], z[:, 0])[0])
    with pytest.raises(vx.InputError, match="weighted sum"):
        vx.rsa(flat((1,) * 8), dict(enumerate(map(frame, [*models, models[0] + models[1]]))), comparison="regression")


def shaped(points, seed, n_runs=4, n_features=30, effect=1.0):
    """Make patterns whose conditions lie at some points, turned at random into the features."""
    rng, samples = np.random.default_rng(seed), design((1,) * len(points), n_runs, seed)
    axes = np.linalg.qr(rng.normal(size=(n_features, points.shape[1])))[0]
    signal = (points @ axes.T)[samples["condition"].str[1:].astype(int)]
    return vx.Patterns(rng.normal(size=signal.shape) + effect * signal, samples)


def side_by_side(points, count, models, comparison, **shape):
    """Analyse independent data sets at once, as the regions of one."""
    each = [shaped(points, seed, **shape) for seed in range(count)]
    rows = [own.samples.sort_values(["run", "condition"]) for own in each]
    data = np.hstack([own.data[order.index] for own, order in zip(each, rows, strict=True)])
    rois = np.repeat(np.arange(count), each[0].data.shape[1]) + 1
    return vx.rsa(vx.Patterns(data, rows[0]), models, comparison=comparison, rois=rois, noise="none", workers=1)


def test_false_positives_hold_on_noise_and_beside_a_true_model():
    rng = np.random.default_rng(0)
    points = rng.normal(size=(10, 3))
    models = {"true": frame(pdist(points, "sqeuclidean"))}
    models["like it"] = frame(pdist(points + rng.normal(size=(10, 3)), "sqeuclidean"))
    options = {"n_permutations": 99, "workers": 1, "noise": "none"}
    pure = [vx.rsa(shaped(points, seed, effect=0), models, seed=seed, **options).p_fwe.min() for seed in range(100)]
    assert np.mean(np.array(pure) <= 0.05) <= 0.1
    found = np.mean(side_by_side(points, 150, models, comparison="regression").p_value <= 0.05, axis=1)
    assert found[0] > 0.8
    assert found[1] <= 0.11


def test_a_strong_true_model_does_not_lend_significance_to_one_like_it():
    points = np.random.default_rng(0).normal(size=(2, 16, 1))
    models = {"true": points[0], "like it": 3 * points[0] + points[1]}
    models = {name: frame(pdist(own, "sqeuclidean")) for name, own in models.items()}
    assert np.mean(side_by_side(points[0], 150, models, "regression", effect=8).p_value[1] <= 0.05) <= 0.09


@pytest.fixture(scope="module")
def brain():
    patterns = volume((1,) * 8, 4)
    planted = (patterns.space.voxels < 3).all(axis=1)
    code = patterns.samples["condition"].str[1].astype(int).to_numpy()
    patterns.data[:, planted] += 0.6 * np.outer(code - 3.5, np.random.default_rng(0).normal(size=27))
    return patterns


@pytest.mark.parametrize("distance", ["crossnobis", "correlation"])
@pytest.mark.parametrize("correction", ["max", "tfce"])
def test_a_searchlight_equals_its_spheres_and_finds_the_planted_geometry(brain, distance, correction):
    models = {"line": line(8), "odd": frame(pdist(np.arange(8)[:, None] % 2))}
    options = {"distance": distance, "n_permutations": 199}
    maps = vx.rsa(brain, models, radius_mm=6, correction=correction, **options)
    sphere = vx.Region.sphere(brain, brain.space.coordinates_mm[50], 6)
    region = vx.rsa(brain, models, rois=[sphere], **options)
    np.testing.assert_allclose(maps.score[:, 50], region.score[:, 0])
    np.testing.assert_array_equal(maps.p_value[:, 50], region.p_value[:, 0])
    np.testing.assert_allclose(maps.null[:, :, 50], region.null[:100, :, 0], atol=1e-12)
    assert maps["line"].significant[(brain.space.voxels < 2).all(axis=1)].all()
    assert not maps.significant[:, brain.space.voxels[:, 0] > 4].any()
    assert not maps["odd"].significant.any()
    assert maps == vx.rsa(brain, models, radius_mm=6, correction=correction, workers=1, **options)


@pytest.mark.parametrize("noise", ["repeats", "residuals"])
def test_a_searchlights_single_precision_holds_on_smooth_data(brain, noise):
    grid = gaussian_filter(np.random.default_rng(0).normal(size=(1032, 7, 6, 5)), (0, 1.2, 1.2, 1.2))[
        :, brain.space.mask
    ]
    patterns, options = (
        vx.Patterns(1000 + grid[:32], brain.samples, space=brain.space),
        {"noise": {"residuals": grid[32:]}.get(noise)},
    )
    sphere = vx.rsa(patterns, radius_mm=9, centers=vx.Region.sphere(brain, (9, 9, 6), 1), **options).rdms.values
    region = vx.rsa(patterns, rois=[vx.Region.sphere(brain, (9, 9, 6), 9)], **options).rdms.values
    np.testing.assert_allclose(sphere, region, atol=1e-4 * np.abs(region).max())


def test_a_sphere_with_no_variance_is_nan_and_the_run_goes_on(brain, tmp_path):
    data, alike = brain.data.copy(), brain.space.voxels[:, 0] >= 4
    data[:, alike], data[:, 0] = data[:, -1:], 1
    patterns = vx.Patterns(data, brain.samples, space=brain.space)
    for correction in "max", "cluster":
        maps = vx.rsa(
            patterns, line(8), distance="correlation", radius_voxels=1, correction=correction, n_permutations=199
        )
        lost = (brain.space.voxels[:, 0] >= 5) | (np.arange(len(alike)) == 0)
        for values in maps.score, maps.p_value, maps.p_fwe:
            np.testing.assert_array_equal(np.isnan(values), lost)
        assert maps.significant.any()
    assert vx.load_result(maps.save(tmp_path)) == maps
    assert np.isfinite(nib.load(tmp_path / "score.nii.gz").get_fdata()).sum() == (~lost).sum()
    assert len(vx.group({"a": maps, "b": maps}, method="permutations", n_permutations=9).effect) == (~lost).sum()


def test_without_models_a_searchlight_keeps_every_matrix(brain, tmp_path):
    maps = vx.rsa(brain, radius_voxels=1, centers=vx.Region.sphere(brain, (6, 6, 6), 4))
    center = int(maps.rdms.names[3])
    one = vx.rsa(brain, rois=[vx.Region.sphere(brain, brain.space.coordinates_mm[center], 3)])
    np.testing.assert_allclose(maps.rdms[center], one.rdms.matrix(), atol=1e-6)
    assert maps.score[center] == pytest.approx(one.rdms.values.mean(), abs=1e-6)
    assert (maps.answer.verdict, vx.load_result(maps.save(tmp_path))) == ("not tested", maps)


def test_time_bins_and_regions_are_corrected_together_and_go_to_groups(tmp_path):
    def subject(seed):
        parts = [shaped(np.arange(7.0)[:, None], seed, effect=2.0 * (time >= 2)) for time in range(4)]
        data = np.stack(
            [part.data + np.random.default_rng(time).normal(size=part.data.shape) for time, part in enumerate(parts)], 2
        )
        features = {"time_s": np.tile(0.1 * np.arange(4), 30), "area": np.repeat(["V1", "<i>IT"], 60)}
        patterns = vx.Patterns(data.reshape(len(data), -1), parts[0].samples, features)
        return vx.rsa(patterns, line(7), rois="area", correction="cluster", cluster_p=0.05, n_permutations=199)

    results = {seed: subject(seed) for seed in range(6)}
    table = results[0].table
    assert (table["p_fwe"] < 0.05).tolist() == (table["time_s"] > 0.15).tolist()
    assert "<i>IT" not in (results[0].save(tmp_path) / "report.html").read_text()
    group = vx.group(results)
    assert group.table.loc["V1 at 0.3 s", "p_value"] == 1 / 64
    assert "accuracy" not in group.answer.sentence
    comparison = vx.compare_models(results)
    assert vx.load_result(comparison.save(tmp_path / "models")) == comparison


def test_every_measure_maps_a_surface(tmp_path):
    samples, (points, _) = design((1,) * 7, 4), hemisphere("left")
    samples["size"] = samples["condition"].str[1].astype(int)
    rng, distances = np.random.default_rng(0), np.linalg.norm(points - points[0], axis=1)
    data = rng.normal(size=(28, 300)) + np.outer(samples["size"] - 3, rng.normal(size=300) * (distances < 10))
    patterns = vx.load_patterns(gifti(data, "left"), samples, mesh=mesh_files(tmp_path)[0])
    for measure, question in (vx.rsa, "size"), (vx.regress, "size"), (vx.split_half, "condition"):
        maps = measure(patterns, question, radius_mm=9, correction="tfce", n_permutations=99)
        assert maps.p_value[0] == 0.01
        assert maps.significant[0] or measure is vx.split_half
        assert not maps.significant[distances > 22].any()
    assert (maps.save(tmp_path / "out") / "score.L.func.gii").exists()


def test_a_series_gives_its_own_residuals_in_python_and_the_command(tmp_path):
    runs = vx.simulate_bold(design="rapid", classes=5, n_runs=3, n_repeats=4, shape=(8, 8, 8), effect=1)
    files, conditions = runs.write(tmp_path), [f"class{number}" for number in range(1, 6)]
    series = vx.load_series(files.bold, files.events, mask=files.mask).clean()
    residuals, patterns = series.residuals(), series.estimate(per="condition")
    assert residuals.dof == len(residuals.data) - 3 * (5 + 3)
    model = frame(np.arange(10), conditions)
    result = vx.rsa(series, {"model": model})
    precision = rt.data.prec_from_residuals(residuals.data.astype(float), residuals.dof)
    theirs = rt.rdm.calc_rdm(dataset(patterns), "crossnobis", "condition", precision, "run").dissimilarities[0]
    np.testing.assert_allclose(sorted_rdm(result), theirs, rtol=1e-4)
    model.to_csv(tmp_path / "model.csv")
    flags = ["--bold", *files.bold, "--events", *files.events, "--mask", files.mask, "--models", tmp_path / "model.csv"]
    main(["rsa", *map(str, flags), "--out", str(tmp_path / "out")])
    saved = vx.load_result(tmp_path / "out")
    np.testing.assert_array_equal(saved.rdms.values, result.rdms.values)
    assert (saved.p_value, saved.settings["noise"]) == (result.p_value, "residuals")


def test_the_group_commands_take_models(brain, tmp_path):
    rng, folders = np.random.default_rng(0), []
    models = {"line": line(8), "odd": frame(pdist(np.arange(8)[:, None] % 2))}
    for subject in range(3):
        own = vx.Patterns(
            brain.data + rng.normal(size=brain.data.shape), brain.samples.assign(subject=subject), space=brain.space
        )
        for kind, where in ("maps", {"radius_mm": 3}), ("regions", {}):
            result = vx.rsa(own, models, n_permutations=0, **where)
            folders.append(
                str(save_result(result, tmp_path / f"{kind}{subject}", page=Page("", result.answer, {}, [])))
            )
    main(["group", *folders[::2], "--model", "line", "odd", "--out", str(tmp_path / "paired")])
    differences = np.mean([np.subtract(*vx.load_result(folder).score) for folder in folders[::2]], axis=0)
    np.testing.assert_allclose(vx.load_result(tmp_path / "paired").effect, differences)
    main(["compare-models", *folders[1::2], "--out", str(tmp_path / "models")])
    assert vx.load_result(tmp_path / "models").summary()["best"]["model"] == "line"
    for test, message in (vx.group, "--model"), (vx.compare_models, "These are maps"):
        with pytest.raises(vx.InputError, match=message):
            test(folders[::2])


def test_rdms_go_to_rsatoolbox_and_back():
    patterns = flat((1,) * 4)
    ours = vx.rsa(patterns, distance="euclidean", rois={"a": np.arange(10), "b": np.arange(10, 30)}).rdms
    back = vx.RDMs.from_rsatoolbox(ours.to_rsatoolbox())
    assert (back.names, back.conditions, back.distance) == (("a", "b"), ours.conditions, "euclidean")
    np.testing.assert_array_equal(ours.to_rsatoolbox().get_matrices()[1], ours["b"])
    theirs = rt.rdm.calc_rdm(dataset(patterns), "euclidean", "condition")
    assert vx.rsa(patterns, theirs, distance="euclidean").score[0] == pytest.approx(1)


def test_models_are_matched_by_name_or_made_from_columns():
    patterns, model = flat((1,) * 6), line(6)
    patterns.samples["size"] = patterns.samples["condition"].str[1].astype(int)
    patterns.samples["kind"] = np.where(patterns.samples["size"] < 3, "small", "large")
    mixed = model.iloc[[3, 1, 0, 5, 4, 2], [5, 4, 0, 1, 2, 3]]
    result = vx.rsa(
        patterns, {"a": model, "b": mixed, "c": "size", "d": model.where(np.tri(6, k=-1, dtype=bool)), "e": "kind"}
    )
    assert len(set(result.score[:4, 0])) == 1
    assert result.models["e"].loc["c1", ["c2", "c3"]].tolist() == [0, 1]
    assert vx.rsa(patterns, model, classes=names(4)).models.matrix().shape == (4, 4)


@pytest.mark.parametrize(
    "text",
    [
        ",c0,c1,c2\nc0,0,1.5,2\nc1,1.5,0,3\nc2,2,3,0\n",
        "condition\tc0\tc1\tc2\nc2\t2\t3\t0\nc0\t0\t1.5\t2\nc1\t1.5\t0\t3\n",
        "My model\n\n;c0;c1;c2\nc0;0;1,5;2\n\nc1;1,5;0;3\nc2;2;3;0\n",
        '"c0" "c1" "c2"\n"c0" 0 1.5 2\n"c1" 1.5 0 3\n"c2" 2 3 0\n',
        "c0,c1,c2\r\n0,1.5,2\r\n1.5,0,3\r\n2,3,0\r\n",
        "\ufeff,c0,c1,c2\nc0,0,,\nc1,1.5,0,\nc2,2,3,0\n",
    ],
)
def test_a_model_file_is_read_as_people_save_it(text, tmp_path):
    (tmp_path / "my.csv").write_text(text)
    models = vx.rsa(flat((1,) * 3), tmp_path / "my.csv").models
    assert squareform(models["my"].sort_index().sort_index(axis=1)).tolist() == [1.5, 2, 3]


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (line(4) + np.tri(4), "not symmetric"),
        (frame(np.ones(6)), "constant"),
        (line(5), "has 5 conditions, and the data 4"),
        (line(3), "lacks the conditions 'c3'"),
        (line(4).iloc[:3], "has the rows"),
        (line(4).to_numpy(), "never matched by order"),
        (3 - line(4), "similarities"),
        (line(4).replace(3, np.nan), "no finite number for 'c0' and 'c3'"),
        ("run", "varies within a condition"),
        ("runn", "Did you mean 'run'"),
        ([line(4), line(4)], "different names"),
    ],
)
def test_a_bad_model_is_refused(model, message):
    with pytest.raises(vx.InputError, match=message):
        vx.rsa(flat((1,) * 4), model)


def test_a_file_of_bare_numbers_is_refused(tmp_path):
    np.savetxt(tmp_path / "bare.txt", line(4))
    with pytest.raises(vx.InputError, match="never matched by order"):
        vx.rsa(flat((1,) * 4), tmp_path / "bare.txt")


def test_designs_that_cannot_be_cross_validated_are_refused_or_noted():
    patterns = flat((1,) * 4, 4)
    apart = patterns.select(((patterns.samples["condition"] < "c2") == (patterns.samples["run"] % 2 == 0)).to_numpy())
    with pytest.raises(vx.InputError, match="together in 0"):
        vx.rsa(apart)
    apart.samples["pair"] = apart.samples["run"] // 2
    assert vx.rsa(apart, folds="pair").settings["noise"] == "none"
    for options, message in (
        ({"distance": "euclidean", "noise": "none"}, "apply to"),
        ({"noise": np.ones((9, 2))}, "30 features"),
    ):
        with pytest.raises(vx.InputError, match=message):
            vx.rsa(patterns, **options)


def test_classical_scaling_recovers_a_plane():
    points = np.random.default_rng(0).normal(size=(7, 2))
    placed, share = scale_classically(pdist(points, "sqeuclidean"))
    np.testing.assert_allclose(pdist(placed), pdist(points))
    assert share == pytest.approx(1)


def test_a_group_cannot_test_biased_distances_against_zero():
    with pytest.raises(vx.InputError, match="above 0 in pure noise"):
        vx.group({seed: vx.rsa(noise(seed, False), distance="euclidean") for seed in range(2)})


@pytest.mark.parametrize(
    ("k", "n_runs", "share", "message"), [(5, 1000, 1, "repeats of 5"), (60, 300, 0.5, "products")]
)
def test_too_many_parts_are_refused(k, n_runs, share, message):
    samples = design((1,) * k, n_runs).sample(frac=share, random_state=0).sort_index()
    with pytest.raises(vx.InputError, match=message):
        vx.rsa(vx.Patterns(np.zeros((len(samples), 2)), samples))


def test_orders_that_a_model_of_many_conditions_shares_are_counted():
    one_apart = frame(pdist(np.eye(20)[:, -1:]))
    result = vx.rsa(noise(0, False, k=20, n_runs=2), one_apart, noise="none")
    assert len(np.unique(result.null.round(9))) <= 20
    assert result.settings["smallest_p"] == pytest.approx(1 / 20, abs=0.02)
