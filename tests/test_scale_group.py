"""Curves of spatial scale across subjects: their intervals and tests."""

from dataclasses import replace

import numpy as np
import pytest
from scale_cases import QUICK, curve, sheet
from scipy import stats
from scipy.optimize import curve_fit

import voxlight as vx
from voxlight.analyses.scale.resampling import GroupResampling
from voxlight.analyses.scale.tables import Axis
from voxlight.stats.resampling import bootstrap_interval, pooled_test, swap_test


@pytest.mark.parametrize("two_sided", [False, True])
def test_resampling_tests_are_scipys(two_sided):
    first, second = np.random.default_rng(0).normal(size=(2, 7, 1)) + np.reshape([0.6, 0], (2, 1, 1))
    options = {"statistic": lambda a, b: a.mean() - b.mean(), "alternative": "two-sided" if two_sided else "greater"}
    paired = stats.permutation_test((first[:, 0], second[:, 0]), permutation_type="samples", **options).pvalue
    assert swap_test(first, second, np.ravel, 1000, 0, two_sided=two_sided) == pytest.approx(paired)
    assert swap_test(first, second, np.ravel, 100, 0, two_sided=two_sided) == pytest.approx(paired, abs=0.12)
    pooled = stats.permutation_test((first[:, 0], second[:, 0]), **options).pvalue
    assert pooled_test(first, second, np.ravel, 20_000, 0, two_sided=two_sided) == pytest.approx(pooled, abs=0.01)


def test_the_bootstrap_interval_is_near_students_and_covers_the_mean():
    values = np.random.default_rng(0).normal(size=(12, 400))
    low, high = bootstrap_interval(values, np.asarray, 2000, 0)
    assert np.mean((high - low) / 2 / (stats.t.ppf(0.975, 11) * stats.sem(values))) == pytest.approx(1, abs=0.04)
    assert 0.91 < np.mean((low < 0) & (high > 0)) < 0.98


@pytest.fixture(scope="module")
def subjects():
    options = {"by": ["radial", "eccentricity_deg"], "n_random": 5, "n_permutations": 39, "workers": 1}
    return {seed: vx.binning_curves(sheet(seed=seed, shape=(10 + seed, 6)), **options) for seed in range(6)}


def test_a_group_resamples_subjects(subjects):
    group = vx.scale_group(subjects, pairs=[("radial", "eccentricity_deg")])
    taus = {name: np.array([curve(own, name, "tau") for own in subjects.values()]) for name in ("radial", "random")}
    np.testing.assert_allclose(curve(group, "radial", "tau"), taus["radial"].mean(axis=0))
    half = stats.t.ppf(0.975, 5) * stats.sem(taus["random"])
    np.testing.assert_allclose(curve(group, "random", "tau_low"), taus["random"].mean(axis=0) - half)
    assert (group.curves.tau_low <= group.curves.tau + 1e-12).all()
    assert (group.curves.tau - 1e-12 <= group.curves.tau_high).all()
    fits = group.fits.set_index("curve")
    top = np.mean([own.unaltered.tau[0] for own in subjects.values()])
    middle = curve_fit(lambda x, n, s: top / (1 + np.exp(s * (n - x))), range(11), taus["random"].mean(axis=0), (3, 1))[
        0
    ][0]
    assert fits.threshold["random"] == pytest.approx(2**middle, rel=1e-3)
    assert fits.threshold_high["radial"] < fits.threshold_low["random"] < 2**middle < fits.threshold_high["random"]
    assert group.tests.against.tolist() == ["random", "random", "eccentricity_deg"]
    assert group.tests.p_value[0] == group.tests.p_value[2] == 1 / 64 < 0.2 < group.tests.p_value[1]
    np.testing.assert_allclose(group.tests.p_fdr, stats.false_discovery_control(group.tests.p_value))


@pytest.mark.parametrize(("middle", "spread", "slope"), [(4, 1, 1), (1.3, 0.5, 4)], ids=["gradual", "in one step"])
def test_the_interval_of_a_threshold_covers_with_five_subjects(middle, spread, slope):
    rng, axis = np.random.default_rng(0), Axis(2.0 ** np.arange(11), True, 1024)

    def draw(n):
        return 0.5 / (1 + np.exp(slope * (rng.normal(middle, spread, (n, 1)) - range(11)))) + rng.normal(
            0, 0.045, (n, 11)
        )

    def threshold(means):
        return axis.fit(means, 0.5).threshold

    truth = threshold(draw(50_000).mean(axis=0)[None])[0]
    low, high = np.transpose([GroupResampling(False, 20, 0, ()).interval(draw(5), threshold) for _ in range(400)])
    assert 0.93 <= np.mean((low <= truth) & (truth <= high)) < 0.98


def test_the_papers_resampling_of_folds_is_an_option_with_a_warning(subjects):
    group = vx.scale_group(subjects, resample="folds", n_resamples=999)
    assert group.tests.p_value[0] < 1 / 64
    assert any(note.kind == "warning" and "too small" in note.text for note in group.notes)


def test_a_group_must_be_analysed_alike(subjects):
    other = vx.binning_curves(sheet(), by="radial", n_bins=[2, 4], n_random=1, **QUICK)
    for results, options, message in [
        (subjects | {9: other}, {}, "Subject 9 has levels"),
        (subjects | {9: replace(subjects[0], unaltered=subjects[0].unaltered.assign(question="?"))}, {}, "questions"),
        (subjects | {9: vx.decode(sheet(), **QUICK)}, {}, "one kind"),
        (subjects | {9: vx.scale_group(subjects, n_resamples=20)}, {}, "already a group"),
        (subjects, {"pairs": [("radial", "angle")]}, "no curve with a threshold 'angle'"),
        (subjects, {"pairs": ("radial", "random")}, "list of pairs"),
        ({0: subjects[0]}, {}, "at least 2"),
    ]:
        with pytest.raises(vx.InputError, match=message):
            vx.scale_group(results, **options)
