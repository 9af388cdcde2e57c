"""Tests across subjects, beside SciPy, nilearn and plain loops."""

from itertools import product

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
import tfce as tfce_package
from cases import flat, volume
from hypothesis import given, settings
from hypothesis import strategies as st
from meshes import gifti
from nilearn.mass_univariate import permuted_ols
from scipy import ndimage, stats
from scipy.io import loadmat

import voxlight as vx
from voxlight.cli import main
from voxlight.stats.linear import LinearTest
from voxlight.stats.prevalence import prevalence_bound, prevalence_p


def table(values):
    return pd.DataFrame(values, [f"sub-{n:02d}" for n in range(len(values))]).rename(columns=str)


def people(**columns):
    n = len(next(iter(columns.values())))
    return pd.DataFrame({"participant_id": [f"sub-{number:02d}" for number in range(n)], **columns})


def images(grids):
    return {f"{n:02d}": nib.Nifti1Image(grid, np.diag([3.0, 3, 3, 1])) for n, grid in enumerate(grids)}


def holds(p_values):
    n = len(p_values)
    return stats.binom.ppf(0.002, n, 0.05) <= np.sum(np.array(p_values) <= 0.05) <= stats.binom.ppf(0.998, n, 0.05)


def flipped_welch(a, b):
    """Give the p of Welch's t, lowered to the degrees of freedom of equal variances, under every sign flip."""
    found, x = stats.ttest_ind(a, b, equal_var=False), np.vstack([a, b])
    usual = stats.ttest_ind(*(stats.zscore(own, ddof=1) for own in (a, b)), equal_var=False).df
    t = np.minimum(abs(found.statistic), stats.t.isf(found.pvalue / 2, usual))
    flipped = np.array(list(product([1, -1], repeat=len(x))))[..., None] * (x - x.mean(axis=0))
    null = abs(stats.ttest_ind(flipped[:, : len(a)], flipped[:, len(a) :], axis=1, equal_var=False).statistic)
    return (null >= t - 1e-9).mean(axis=0)


@settings(max_examples=10)
@given(st.integers(0, 999))
def test_exact_tests_are_scipys(seed):
    x, groups = np.random.default_rng(seed).normal(0.4, 1, (9, 2)), np.array(list("ababbabbb"))
    exact = {"n_resamples": np.inf, "vectorized": True}
    one = vx.group(table(x))
    np.testing.assert_allclose(one.statistic, stats.ttest_1samp(x, 0).statistic)
    expected = stats.permutation_test([x], np.mean, permutation_type="samples", alternative="greater", **exact)
    np.testing.assert_allclose(one.p_value, expected.pvalue, atol=1 / 511)
    two, a, b = vx.compare_groups(table(x), people(group=groups)), x[groups == "a"], x[groups == "b"]
    np.testing.assert_allclose(two.statistic, stats.ttest_ind(a, b, equal_var=False).statistic)
    np.testing.assert_allclose(two.effect, a.mean(axis=0) - b.mean(axis=0))
    size = stats.permutation_test(
        [a, b],
        lambda a, b, axis: abs(stats.ttest_ind(a, b, axis=axis, equal_var=False).statistic),
        alternative="greater",
        **exact,
    )
    np.testing.assert_allclose(two.p_value, np.maximum(size.pvalue, flipped_welch(a, b)))
    paired = vx.compare_paired(table(x), regions=[0, 1])
    np.testing.assert_allclose(paired.statistic, stats.ttest_rel(*x.T).statistic)
    assert paired.p_value == vx.compare_paired(table(x[:, :1]), table(x[:, 1:])[::-1]).p_value


def test_covariates_give_nilearns_t_and_corrected_p():
    rng = np.random.default_rng(0)
    age = rng.normal(size=25)
    score = age + rng.normal(size=25)
    x = rng.normal(size=(25, 40)) + np.outer(age, rng.normal(size=40)) + np.outer(score, np.linspace(0, 1, 40))
    ours = vx.correlate(table(x), people(score=score, age=age), "score", covariates="age")
    theirs = permuted_ols(score[:, None], x, age[:, None], n_perm=3000, random_state=0, verbose=0)
    np.testing.assert_allclose(ours.statistic, theirs["t"][0])
    np.testing.assert_allclose(ours.p_fwe, 10 ** -theirs["logp_max_t"][0], atol=0.04)
    left = [values - np.polyval(np.polyfit(age, values, 1), age) for values in (score, x[:, 30])]
    assert ours.effect[30] == pytest.approx(stats.pearsonr(*left).statistic)


@given(st.integers(0, 999))
def test_a_permuted_statistic_is_freedman_and_lanes_refit(seed):
    rng = np.random.default_rng(seed)
    y, x, z, order = (
        rng.normal(size=(12, 1)),
        rng.normal(size=12),
        np.c_[np.ones(12), rng.normal(size=(12, 2))],
        rng.permutation(12),
    )
    fitted, design = z @ np.linalg.lstsq(z, y)[0], np.c_[x, z]
    beta, squares, *_ = np.linalg.lstsq(design, fitted + (y - fitted)[order.argsort()])
    test = LinearTest.fit(y, x, z)
    expected = beta[0] / np.sqrt(squares / 8 * np.linalg.inv(design.T @ design)[0, 0])
    np.testing.assert_allclose(test.to_t(test.correlations(order[None]))[0], expected, rtol=1e-6)


@pytest.mark.parametrize("correction", ["max", "tfce", "cluster", "size"])
def test_corrections_are_those_of_a_plain_loop(correction):
    grids = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(6, 7, 6, 5)), (0, 0.7, 0.7, 0.7))
    grids[:, :3, :3, :3] += 0.4

    def enhance(t):
        if correction in ("max", "tfce"):
            return t if correction == "max" else tfce_package.tfce(t, two_sided=False)
        labels, n = ndimage.label(t > stats.t.isf(0.01, 5), np.ones((3, 3, 3)))
        return np.append(0, ndimage.sum_labels(t if correction == "cluster" else t * 0 + 1, labels, range(1, n + 1)))[
            labels
        ]

    maps = np.array(
        [enhance(stats.ttest_1samp(grids.T * signs, 0, axis=-1).statistic.T) for signs in product([1, -1], repeat=6)]
    )
    maps = maps.reshape(64, -1)
    result = vx.group(images(grids), correction=correction)
    np.testing.assert_allclose(result.p_fwe, (maps.max(axis=1)[:, None] >= maps[0] - 1e-5 * abs(maps[0])).mean(axis=0))
    assert result.significant.any()


def test_clusters_of_each_sign_become_regions_over_the_shared_voxels(tmp_path):
    grids, groups = np.random.default_rng(0).normal(size=(16, 9, 6, 5)), np.repeat(["a", "b"], 8)
    grids[:8, :3, :3, :3] += 4
    grids[:8, 3:5, :3, :3] -= 4
    grids[3, 8] = np.nan
    result = vx.compare_groups(
        images(grids), people(group=groups), correction="size", cluster_p=0.001, n_permutations=500
    )
    assert result.space.n_features == 240
    assert result.clusters["size"].sort_values().tolist() == [18, 27]
    (positive,) = result.regions(sign=1).values()
    assert positive.get_fdata()[:3, :3, :3].all()
    assert np.nansum(positive.get_fdata()) == 27
    assert vx.load_result(result.save(tmp_path)) == result
    assert np.isnan(nib.load(tmp_path / "p_fwe.nii.gz").get_fdata()[8]).all()


def test_false_positives_hold_with_a_covariate_that_follows_the_score(monkeypatch):
    monkeypatch.setattr("voxlight.stats.linear.N_BOOTSTRAPS", 300)
    found = {name: [] for name in ("signs", "paired", "between", "score")}
    for seed in range(60):
        rng, options = np.random.default_rng(seed), {"n_permutations": 99, "seed": seed, "workers": 1}
        age = rng.normal(size=14)
        rows, x = (
            people(
                age=age,
                score=age + 0.7 * rng.normal(size=14),
                group=(age + rng.normal(size=14)).argsort().argsort() < 7,
            ),
            rng.normal(size=(14, 12)),
        )
        confounded = table(x + 2 * age[:, None])
        found["signs"].append(vx.group(table(x), **options))
        found["paired"].append(
            vx.compare_paired(
                table(x + 2 * (age - age.mean())[:, None]), table(0 * x), participants=rows, covariates="age", **options
            )
        )
        found["between"].append(vx.compare_groups(confounded, rows, covariates="age", **options))
        found["score"].append(vx.correlate(confounded, rows, "score", covariates="age", **options))
    for name, results in found.items():
        assert holds([each.p_fwe.min() for each in results]), name
        assert holds(np.ravel([each.p_value for each in results])), name
        assert np.mean([(each.low < 0) & (each.high > 0) for each in results]) == pytest.approx(0.955, abs=0.035), name
    assert np.mean([each.bound > 0 for each in found["signs"]]) == pytest.approx(0.95, abs=0.025)


def test_many_voxels_in_single_precision_agree_with_few_in_double():
    rng = np.random.default_rng(0)
    x, rows = 1e-20 * rng.normal(500, 1, (12, 1100)), people(score=rng.normal(size=12), group=list("ab") * 6)
    for test, column in (vx.correlate, "score"), (vx.compare_groups, "group"):
        many, few = (test(table(x[:, :n]), rows, column, n_permutations=300) for n in (1100, 9))
        for name in "statistic", "low", "bound", "p_value":
            np.testing.assert_allclose(getattr(many, name)[:9], getattr(few, name), rtol=1e-3)


def test_a_small_noisy_group_is_not_taken_for_a_different_one():
    """With a pooled variance the rate would be about 0.2."""
    x = np.random.default_rng(0).normal(size=(36, 900)) * np.repeat([3, 1], [10, 26])[:, None]
    result = vx.compare_groups(table(x), people(group=np.repeat(["a", "b"], [10, 26])), n_permutations=500)
    assert np.mean(result.p_value <= 0.05) == pytest.approx(0.05, abs=0.025)


def test_groups_with_covariates_get_aspin_and_welchs_statistic():
    rng = np.random.default_rng(0)
    y, age, first = rng.normal(size=15), rng.normal(size=15), np.arange(15) < 6
    design = np.c_[first, np.ones(15), age]
    inverse = np.linalg.pinv(design)
    errors, room = y - design @ inverse @ y, 1 - np.diag(design @ inverse)
    variance = sum(np.sum(inverse[0, own] ** 2) * np.sum(errors[own] ** 2) / room[own].sum() for own in (first, ~first))
    result = vx.compare_groups(table(y[:, None]), people(group=~first, age=age), covariates="age", n_permutations=30)
    assert result.statistic[0] == pytest.approx(inverse[0] @ y / np.sqrt(variance))


@pytest.fixture(scope="module")
def pool():
    """Results of subjects with no information, and of subjects with much."""
    options = {"rois": np.arange(30) // 10 + 1, "model": "gnb", "n_permutations": 99, "workers": 1}
    return [
        [vx.decode(flat(effect=effect, seed=seed), seed=seed, **options) for seed in range(count)]
        for effect, count in ((0, 120), (1.5, 12))
    ]


def test_a_null_from_subjects_own_permutations_holds_and_finds_a_minority(pool, monkeypatch):
    monkeypatch.setattr("voxlight.stats.linear.N_BOOTSTRAPS", 20)
    noise, signal = pool
    rng = np.random.default_rng(0)
    draws = (dict(enumerate(noise[n] for n in rng.choice(len(noise), 3, replace=False))) for _ in range(200))
    p_values = [vx.group(each, method="permutations", n_permutations=99, workers=1).p_fwe.min() for each in draws]
    assert 0.005 < np.mean(np.array(p_values) <= 0.05) < 0.1
    minority = dict(enumerate(signal[:4] + noise[:8]))
    assert vx.group(minority, method="permutations").significant.all()
    assert not vx.group(minority, method="prevalence").significant.any()
    everyone = vx.group(dict(enumerate(signal)), method="prevalence")
    assert everyone.significant.all()
    assert "most subjects in the population" in everyone.claim
    assert (everyone.prevalence > 0.7).all()


def test_prevalence_holds_where_half_of_the_population_has_information(pool, monkeypatch):
    monkeypatch.setattr("voxlight.stats.linear.N_BOOTSTRAPS", 20)
    noise, signal = pool
    rng, p_values = np.random.default_rng(0), []
    for has in rng.random((300, 6)) < 0.5:
        subjects = {
            n: signal[n] if flag else noise[pick]
            for n, (flag, pick) in enumerate(zip(has, rng.choice(len(noise), 6, replace=False), strict=True))
        }
        p_values.append(vx.group(subjects, method="prevalence", n_permutations=199, workers=1).p_fwe.min())
    assert 0 < np.mean(np.array(p_values) <= 0.05) < 0.08


def test_prevalence_with_equal_tails_is_the_papers_formula():
    n, root = 12, np.array([1e-12, 1e-5, 0.2]) ** (1 / 12)
    tails = np.tile(root, (n, 1))
    np.testing.assert_allclose(prevalence_p(tails, 0.5), (0.5 * root + 0.5) ** n)
    expected = (0.05 ** (1 / n) - root[:2]) / (1 - root[:2])
    np.testing.assert_allclose(prevalence_bound(tails, None, 0.05), [*expected, np.nan], atol=1e-8)


def test_corrected_prevalence_is_the_chance_of_the_minimum_where_half_have_information_everywhere():
    rng, lacking = np.random.default_rng(0), np.arange(1, 7)[:, None]
    reached = (rng.random((20_000, 6, 1)) < 0.5) | (rng.random((20_000, 6, 12)) < 0.05)
    p = prevalence_p(np.full((6, 1), 0.05), 0.5, 1 - (1 - 0.05**lacking) ** 12)
    assert p[0] == pytest.approx(reached.all(axis=1).any(axis=1).mean(), abs=0.006)


def test_the_correction_holds_where_the_smaller_group_varies_more(monkeypatch):
    monkeypatch.setattr("voxlight.stats.linear.N_BOOTSTRAPS", 20)
    rng, first = np.random.default_rng(0), np.arange(16) < 6
    each = (table(rng.normal(size=(16, 100)) * (1 + 2 * first[:, None])) for _ in range(60))
    found = [vx.compare_groups(x, people(group=first), n_permutations=39, workers=1).p_fwe.min() for x in each]
    assert np.sum(np.array(found) <= 0.05) <= 8


def test_accuracy_is_tested_against_each_subjects_own_chance():
    runs = np.repeat(range(6), 12)
    samples = {"condition": np.arange(72) % 12 < np.array([1, 2, 3, 9, 10, 11])[runs], "run": runs}
    each = [
        vx.Patterns(np.random.default_rng(seed).normal(size=(72, 20)) + runs[:, None], samples) for seed in range(10)
    ]
    results = {
        n: vx.decode(patterns, model="ridge", shuffle="samples", n_permutations=100) for n, patterns in enumerate(each)
    }
    assert min(result.accuracy for result in results.values()) > 0.6
    null = vx.group(results)
    assert null.answer.verdict == "not significant"
    assert f"below {100 * null.bound[0]:.1f}" in null.answer.detail
    with pytest.raises(vx.InputError, match="chance is not 1/k"):
        vx.group({n: vx.decode(patterns, model="ridge", n_permutations=0) for n, patterns in enumerate(each)})


@pytest.mark.parametrize("method", ["signs", "permutations", "prevalence"])
def test_searchlights_of_a_group_find_the_planted_region(method):
    maps = {
        n: vx.searchlight(volume(effect=1.5, seed=n), radius_mm=4.5, model="gnb", n_permutations=50, seed=n)
        for n in range(10)
    }
    result = vx.group(maps, method=method, n_permutations=1000)
    depth = result.space.voxels.max(axis=1)
    assert result.significant[depth < 2].all()
    assert result.significant[depth > 3].sum() <= 1  # one map in 20 has a false positive


@pytest.mark.parametrize(("few", "n", "sd"), [(4, 8, 1), (5, 25, 3)])
def test_intervals_of_a_difference_cover_it_in_small_and_unequal_groups(few, n, sd):
    first = np.arange(n) < few
    values = np.random.default_rng(0).normal(size=(n, 2000)) * np.where(first, sd, 1)[:, None]
    result = vx.compare_groups(pd.DataFrame(values), {"subject": range(n), "group": first}, n_permutations=19)
    assert 0.94 < np.mean((result.low < 0) & (result.high > 0)) < 0.99


def test_the_seven_subjects_of_the_finger_study(shared_data):
    file = loadmat(shared_data / "fingers" / "data_recipe_finger7T.mat")
    subjects = zip(*(file[name].ravel() for name in ("Y", "condVec", "partVec")), strict=True)
    results = {
        n: vx.decode(vx.Patterns(y, {"condition": c.ravel(), "run": r.ravel()}), n_permutations=200)
        for n, (y, c, r) in enumerate(subjects)
    }
    assert vx.group(results).p_value == 1 / 128
    references = [0.85, 0.543, 0.771, 0.743, 0.775, 0.825, 0.8]
    assert vx.group(results).accuracy == pytest.approx(np.mean(references), abs=0.01)
    assert vx.group(results, method="permutations").p_value == 1 / 10_001
    most = vx.group(results, method="prevalence")
    assert most.p_value == pytest.approx((0.5 + 0.5 / 201) ** 7)
    assert most.prevalence == pytest.approx((0.05 ** (1 / 7) - 1 / 201) / (1 - 1 / 201))


def test_subjects_are_matched_by_identifier_and_a_missing_score_drops_one():
    rng = np.random.default_rng(0)
    x, rows = table(rng.normal(size=(10, 1))), people(score=[np.nan, *rng.normal(size=9)])
    result = vx.correlate(x.sample(frac=1, random_state=0).rename(lambda name: name[4:]), rows[::-1], "score")
    assert result.effect[0] == pytest.approx(stats.pearsonr(x["0"][1:], rows["score"][1:]).statistic)
    assert "Subjects '00' lack 'score'" in " ".join(note.text for note in result.notes if note.kind == "warning")


X, ROWS = (
    table(np.random.default_rng(0).normal(size=(6, 2))),
    people(group=list("aabbcc"), score=range(6), twice=range(0, 12, 2)),
)
GRID = np.random.default_rng(0).normal(size=(3, 4, 4, 4))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: vx.group({"sub-01": 1, "01": 2}), "'01' occur more than once"),
        (lambda: vx.group([0.1, 0.2]), "never matched by order"),
        (lambda: vx.group({1: 0.1, 2: np.nan}), "finite"),
        (lambda: vx.group(images([GRID[0], GRID[1], GRID[2, :3]])), "subjects '02' are on another grid"),
        (lambda: vx.group({**images(GRID), "x": 0.5}), "another kind"),
        (lambda: vx.group(X, correction="tfce"), "needs maps"),
        (lambda: vx.group(X, method="prevalence"), "own permutations"),
        (lambda: vx.correlate(X, ROWS[1:], "score"), "'00' have no row"),
        (lambda: vx.correlate(X, pd.concat([ROWS, ROWS[:1]]), "score"), "'(sub-)?00'"),
        (lambda: vx.correlate(X, ROWS, "scor"), "Did you mean 'score'"),
        (lambda: vx.correlate(X, ROWS, "group"), "Give a number"),
        (lambda: vx.correlate(X, ROWS, "score", covariates="twice"), "in full"),
        (lambda: vx.compare_groups(X, ROWS), "Name two"),
        (lambda: vx.compare_paired(X, X[1:]), "'00' are in only one"),
        (lambda: vx.compare_paired(X), "either"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(vx.InputError, match=message):
        call()


def test_the_command_takes_saved_results(pool, tmp_path, capsys):
    results = {f"sub-{n:02d}": each for n, each in enumerate(pool[1][:5] + pool[0][:5])}
    folders = [str(each.save(tmp_path / name)) for name, each in results.items()][::-1]
    rows = people(group=["<b>$x$"] * 5 + ["b"] * 5)
    rows.to_csv(tmp_path / "participants.tsv", sep="\t", index=False)
    options = ["--participants", str(tmp_path / "participants.tsv"), "--out", str(tmp_path / "out")]
    main(["group", *folders, "--by", "group", *options])
    assert vx.load_result(tmp_path / "out") == vx.compare_groups(results, rows)
    assert "accuracy differs between “<b>$x$” and “b”" in capsys.readouterr().out
    assert "<b>$x$" not in (tmp_path / "out" / "report.html").read_text()
    with pytest.raises(SystemExit):
        main(["group", *folders, "--by", "group", "--method", "prevalence", *options])
    assert "--method does not go with --by" in capsys.readouterr().err


def test_groups_past_the_limits_are_refused():
    values = np.random.default_rng(0).normal(size=(600, 1))
    with pytest.raises(vx.InputError, match="at most 5,000"):
        vx.group(dict.fromkeys(range(5001), "never read"))
    with pytest.raises(vx.InputError, match="Lower n_permutations to 83,333"):
        vx.group(table(values), n_permutations=100_000)
    with pytest.raises(vx.InputError, match=r"4,000 subjects × 64,000 values"):
        vx.group(dict.fromkeys(range(4000), nib.Nifti1Image(np.ones((40, 40, 40)), np.eye(4))))
    rows = people(score=values[:, 0], site=[f"site {n % 100}" for n in range(600)])
    with pytest.raises(vx.InputError, match="limit is 25,000"):
        vx.correlate(table(values), rows, "score", covariates="site")


def test_the_second_set_of_a_pair_is_versus():
    x, y = np.random.default_rng(0).normal(size=(2, 6, 2))
    np.testing.assert_allclose(vx.compare_paired(table(x), versus=table(y)).effect, (x - y).mean(axis=0))


def test_surface_maps_without_a_mesh_are_tested_and_saved(tmp_path):
    values = np.random.default_rng(0).normal(size=(7, 50)) + 9 * (np.arange(50) == 3)
    result = vx.group({subject: gifti(own, "left") for subject, own in enumerate(values)})
    assert "at feature 3" in result.answer.sentence
    saved = nib.load(result.save(tmp_path) / "effect.L.func.gii").agg_data()
    np.testing.assert_allclose(saved, values.mean(axis=0), atol=1e-5)
