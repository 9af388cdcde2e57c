"""Tuning, information, sparseness, clustering, comparisons and adaptation, each against a plain version."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from cases import flat
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from recorded import rates, spikes, voxel_noise
from scipy import stats
from sklearn.metrics import mutual_info_score

import voxlight as vx
from voxlight.stats.sparseness import gini, gini_parts, lorenz
from voxlight.stats.tuning import information

QUICK = {"n_permutations": 99, "workers": 1}


def test_voxel_tuning_equals_the_papers_recipe():
    patterns = flat((2, 2, 2), 5, 40, effect=0.5)
    labels, runs = patterns.samples["condition"], patterns.samples["run"]
    values = (
        pd.DataFrame(patterns.data - patterns.data.mean(axis=1, keepdims=True)).groupby(runs).transform(stats.zscore)
    )
    held, preferred = [], []
    for run in range(5):
        preferred.append(values[runs != run].groupby(labels).mean().idxmax())
        held.append(values[runs == run].groupby(labels).mean().T)
    held, preferred = pd.concat(held), pd.concat(preferred).to_numpy()
    curves = held.groupby(preferred).mean().to_numpy()
    result = vx.tuning(patterns, **QUICK)
    np.testing.assert_allclose(result.curves["response"], curves.ravel())
    np.testing.assert_allclose(
        result.preferences["share"], pd.Series(preferred).value_counts(normalize=True).sort_index()
    )
    z = stats.zscore(curves, axis=1, ddof=1)
    np.testing.assert_allclose(result.preferences["tuning_factor"], np.diag(z) - (z.sum(axis=1) - np.diag(z)) / 2)
    best = held.to_numpy()[preferred[:, None] == held.columns.to_numpy()]
    assert result.table["selectivity"][0] == pytest.approx(np.mean(best - (held.sum(axis=1) - best) / 2))
    bins = np.digitize(values, np.linspace(values.min(axis=None), values.max(axis=None), 6)[1:-1])
    bits = [mutual_info_score(labels, own) / np.log(2) for own in bins.T]
    np.testing.assert_allclose(result.features["information_bits"], bits, atol=1e-7)
    assert result.features["informative"].equals(result.features["p_information"] <= 0.025)
    assert result.table[["p_fwe", "p_informative"]].iloc[0].tolist() == [0.01, 0.01]


@given(arrays(int, (12, 3), elements=st.integers(0, 4)), arrays(np.int16, (2, 12), elements=st.integers(0, 2)))
def test_information_equals_scikit_learn(bins, labelings):
    expected = [[mutual_info_score(labels, own) / np.log(2) for own in bins.T] for labels in labelings]
    np.testing.assert_allclose(information(bins, 5, labelings, 3), expected, atol=1e-7)


def test_units_with_their_own_trials_give_their_planted_preferences(tmp_path):
    means = np.full((6, 3, 1), 5.0)
    means[:4, 1], means[4, 2], means[5] = 30, 30, 0
    data = spikes(means, n_units=6, repeats=9).rates((0, 1))
    result = vx.tuning(data, classes=["c2", "c1", "c0"], edges="quantile", **QUICK)
    assert result.features["preferred"].tolist() == ["c1"] * 4 + ["c2"]
    np.testing.assert_allclose(result.preferences[["share", "informative"]].T, [[0.2, 0.8, 0]] * 2)
    curves = result.curves.set_index(["preferred", "class"])
    assert curves.loc["c1", "response"].idxmax() == "c1"
    assert curves.loc[("c1", "c1"), "response"] > curves.loc[("c1", "c1"), "null_high"]
    assert curves.loc["c0", "response"].isna().all()
    assert np.isfinite(result.table.iloc[:, 1:]).all(axis=None)
    assert any("1 were left out" in note.text for note in result.notes)
    assert vx.load_result(result.save(tmp_path)) == result


def test_another_factor_neither_makes_tuning_nor_biases_it():
    data = rates(6, 6, k=3, levels=4)
    data.values[:] += 50 * (data.trials["b"] == "b0").to_numpy()[data.records.rows.indices, None]
    one, two = (vx.tuning(data, "a", within="b", rois="area", n_permutations=99, workers=n) for n in (1, 2))
    assert one == two
    assert (one.table["null_low"] < 0).all()
    assert (one.table["null_high"] > 0).all()
    assert one.table["p_fwe"].min() > 0.05


@pytest.mark.parametrize(
    ("analysis", "data", "options", "message"),
    [
        (vx.tuning, rates(n_bins=2), {}, "time bins"),
        (vx.tuning, rates(), {"within": "a"}, "fixes the class"),
        (vx.tuning, rates(), {"folds": "session"}, "only one value"),
        (vx.tuning, rates(), {"edges": "even"}, "no edges"),
        (vx.sparseness, replace(rates(), values=rates().values - 9), {}, "negative"),
        (vx.sparseness, replace(rates(), values=0 * rates().values), {}, "silent"),
        (vx.clustering, rates(k=2), {}, "at least 3"),
        (vx.clustering, rates(), {"distance_mm": 0.1}, "raise distance_mm"),
        (vx.clustering, rates().patterns(0).select(features=[0]), {}, "No two"),
        (vx.adaptation, rates(), {}, "load_spikes"),
    ],
)
def test_requests_that_cannot_be_met(analysis, data, options, message):
    with pytest.raises(vx.InputError, match=message):
        analysis(data, "a", **options)


@given(arrays(float, st.tuples(st.integers(2, 30), st.just(2)), elements=st.integers(0, 9).map(float)))
def test_gini_is_half_the_relative_mean_difference_and_twice_the_lorenz_area(values):
    values[0] += 1
    np.testing.assert_allclose(
        gini(values), np.abs(values - values[:, None]).mean((0, 1)) / 2 / values.mean(0), atol=1e-12
    )
    shares = np.linspace(0, 1, len(values) + 1)
    np.testing.assert_allclose(gini(values), 1 - 2 * np.trapezoid(lorenz(values, shares), shares, axis=0), atol=1e-12)
    np.testing.assert_allclose(gini_parts(values).mean(axis=0), gini(values), atol=1e-12)


def test_gini_parts_are_the_jackknifes_pseudovalues():
    values = np.random.default_rng(0).exponential(size=(400, 1))
    jackknife = [400 * gini(values) - 399 * gini(np.delete(values, i, 0)) for i in range(400)]
    np.testing.assert_allclose(gini_parts(values), jackknife, rtol=0.03, atol=0.005)


def test_sparseness_divides_by_each_units_best_condition():
    data = rates(levels=2, effect=0.7)
    means = data.table.groupby(["unit", "a", "b"])["rate"].mean()
    relative = (means / means.groupby("unit").max()).groupby(["unit", "a"]).mean().unstack()
    np.testing.assert_allclose(vx.sparseness(data, "a", within="b").by_class["gini"], gini(relative.to_numpy()))


def test_voxels_and_units_with_the_same_responses_are_as_sparse_and_as_clustered():
    data = rates(1, 6, k=4, levels=2, effect=0.7)
    for analysis, table in (vx.sparseness, "features"), (vx.clustering, "pairs"):
        found = (
            getattr(analysis(own, "a", within="b", classes=["a0", "a1", "a3"]), table)
            for own in (data, data.patterns())
        )
        pd.testing.assert_frame_equal(*found)


def test_subjects_are_not_pooled_unless_asked():
    data = rates(effect=0.5)
    trials = data.trials.assign(subject=data.trials["session"].isin(["0", "1"]).map({True: "m", False: "n"}))
    both = replace(data, records=replace(data.records, trials=trials))
    for analysis in vx.sparseness, vx.clustering:
        with pytest.raises(vx.InputError, match="several subjects"):
            analysis(both, "a")
        assert analysis(both, "a", pool_subjects=True).settings["subject"] is None
        assert analysis(both.select({"subject": "m"}), "a").settings["subject"] == "m"


def test_too_many_pairs_of_neighbours_are_refused():
    with pytest.raises(vx.InputError, match="over 1,000,000 pairs"):
        vx.clustering(rates(1, 1500), "a", distance_mm=1e300)


def one_by_one(seed=0, **code):
    sheet = vx.simulate_sheet({"a": vx.Code(6, **code)}, size_mm=(8, 8, 2), neurons_per_mm3=50, seed=seed)
    return vx.simulate_spikes(sheet, n_units=60, n_trials=8, seed=seed).rates((0.05, 0.25))


def test_clustering_equals_a_loop_over_pairs_and_follows_the_map():
    data = one_by_one(clustering=0.9)
    curves, units = data.table.groupby(["unit", "a"])["rate"].mean(), data.units.itertuples()
    pairs = [
        (p, q)
        for p, q in combinations(units, 2)
        if p.penetration == q.penetration and abs(p.depth_mm - q.depth_mm) <= 1
    ]
    z = [np.arctanh(stats.pearsonr(curves[p.unit], curves[q.unit])[0]) for p, q in pairs]
    found = vx.clustering(data, "a", n_permutations=99).table.iloc[0]
    assert (found["n_pairs"], found["z"], found["p_fwe"], found["p_local"]) == (
        len(z),
        pytest.approx(np.mean(z)),
        0.01,
        0.01,
    )
    assert vx.clustering(one_by_one(clustering=0), "a", n_permutations=99).table["p_value"][0] > 0.05
    everywhere = vx.clustering(one_by_one(clustering=0.7, column_mm=1000), "a", n_permutations=99)
    assert everywhere.table["p_value"][0] < 0.05 < everywhere.table["p_local"][0]
    assert "no more than distant" in everywhere.answer.sentence


def test_units_recorded_together_show_shared_tuning_but_not_shared_noise():
    alike, noisy = (
        vx.clustering(rates(12, 4, k=6, **own), "a") for own in ({"effect": 0.5, "alike": 0.8}, {"shared": 1})
    )
    assert alike.table["p_value"][0] < 0.002
    assert abs(noisy.table["z"][0]) < 0.25


@pytest.fixture(scope="module")
def observed():
    rng = np.random.default_rng(0)
    table = pd.MultiIndex.from_product(
        [list("xyz"), list("uv"), range(8)], names=["region", "factor", "item"]
    ).to_frame(False)
    return table.assign(value=rng.normal(size=48) + 2 * (table["region"] == "z") * (table["factor"] == "v"))


@pytest.mark.parametrize("classical", [True, False])
def test_comparisons_equal_scipy(observed, classical):
    result, cube = vx.compare_areas(observed, as_published=classical), observed["value"].to_numpy().reshape(3, 2, 8)
    assert result.anova["p_value"][1] == pytest.approx(stats.f_oneway(*cube[:, 1], equal_var=classical).pvalue)
    assert result.tukey["p_value"][4] == pytest.approx(stats.tukey_hsd(*cube[:, 1], equal_var=classical).pvalue[0, 2])
    assert result.paired["p_value"][2] == pytest.approx(stats.ttest_rel(*cube[2]).pvalue)
    means = cube.mean(axis=2)
    crossed = means - means.mean(0) - means.mean(1, keepdims=True) + means.mean()
    by_hand = 8 * np.square(crossed).sum() / 2 / cube.var(axis=2, ddof=1).mean()
    expected = by_hand if classical else stats.f_oneway(*np.diff(cube, axis=1)[:, 0], equal_var=False).statistic
    assert result.anova.set_index("effect")["F"]["region × factor"] == pytest.approx(expected)
    assert result.answer.verdict == "significant"


def test_each_measure_is_compared_over_independent_observations():
    data = rates(8, 4, k=4, levels=3, effect=0.5)
    for analysis, noun in (vx.tuning, "sessions"), (vx.sparseness, "sessions"), (vx.clustering, "penetrations"):
        options = {} if analysis is vx.sparseness else {"n_permutations": 0}
        result = vx.compare_areas([analysis(data, factor, rois="area", **options) for factor in "ab"])
        assert (result.settings["observations"], set(result.means["n"])) == (noun, {4})
        assert result.paired["paired"].all()
    both = [
        vx.tuning(own, "a", n_permutations=0) for own in (rates(effect=0.5), vx.Pseudopopulation(rates(), "a").draw())
    ]
    factors = vx.compare_areas(dict(zip("pq", both, strict=True)), "tuning_factor").paired.iloc[0]
    assert factors["t"] == pytest.approx(stats.ttest_rel(*(own.preferences["tuning_factor"] for own in both))[0])
    with pytest.raises(vx.InputError, match="different measures"):
        vx.compare_areas([both[0], vx.sparseness(data, "a")])


def test_a_noisier_area_has_a_lower_functional_snr():
    sheet = vx.simulate_sheet({"a": vx.Code(3, strength=0)}, size_mm=(12, 12, 2), neurons_per_mm3=5)
    result = vx.compare_areas(vx.simulate_voxels({"x": sheet, "y": sheet}, noise={"x": 0.2, "y": 0.4}), rois="area")
    np.testing.assert_allclose(result.means["mean"], [5, 2.5], rtol=0.08)
    assert result.tukey["p_value"][0] < 1e-6
    assert set(vx.compare_areas(voxel_noise(0), rois="area").means["n"]) == {9}


def test_tuning_that_outlasts_adaptation_and_tuning_that_does_not():
    options = {"n_units": 8, "edges_s": (0, 1, 23, 24), "repeats": 8}
    lasting = spikes([[[40, 1, 26], [15, 1, 10], [5, 1, 5]]], **options)
    result = vx.adaptation(lasting)
    assert result.ratio == pytest.approx(0.65, abs=0.05)
    assert result.answer.verdict == "significant"
    assert vx.adaptation(spikes([[[40, 1, 10], [15, 1, 10], [5, 1, 10]]], **options)).answer.verdict != "significant"
    late = lasting.rates((23, 24)).table.groupby(["condition", "unit"])["rate"].mean()
    assert vx.adaptation(lasting, cross_validate=False).p_value == pytest.approx(
        stats.ttest_rel(late["c0"], late["c1"]).pvalue
    )
    table = lasting.rates((0, 1)).table
    half = table.groupby(["unit", "condition"]).cumcount() // 4
    means = table.groupby([half, "unit", "condition"])["rate"].mean().to_numpy().reshape(2, 8, 3)
    held = [means[1 - own, range(8), means[own].argmax(axis=1)] for own in (0, 1)]
    np.testing.assert_allclose(result.units["best_early"], np.mean(held, axis=0))
    with pytest.raises(vx.InputError, match="recorded only from 0 to 24"):
        vx.adaptation(lasting, late_s=(29, 30))


def test_psths_and_rasters_hold_the_same_spikes():
    data = spikes([[[5, 40], [5, 5]]], edges_s=(-0.5, 0, 0.5), repeats=20)
    result = vx.psth(data, window_s=(-0.5, 0.5), bin_s=0.25, show=["2"])
    table = result.table[result.table["unit"] == "2"]
    np.testing.assert_allclose(table["rate"], [5, 5, 40, 40, 5, 5, 5, 5], rtol=0.2, atol=2)
    for name, own in result.raster.groupby("class"):
        counts = np.histogram(own["time_s"], np.linspace(-0.5, 0.5, 5))[0]
        np.testing.assert_allclose(counts / 20 / 0.25, table["rate"][table["class"] == name])
        assert set(own["line"] // 20) == {int(name[1])}
    with pytest.raises(vx.InputError, match="over the limit of 10,000,000"):
        vx.psth(spikes(np.ones((1, 101, 1)), n_units=10, repeats=1), window_s=(0, 1), bin_s=1e-4)
