"""The check of a test on the user's own design and noise."""

import json

import numpy as np
import pandas as pd
import pytest
from cases import design
from scipy.linalg import toeplitz
from scipy.signal import lfilter
from scipy.stats import beta

import voxlight as vx
from voxlight.analyses.calibration_noise import NullData
from voxlight.cli import main
from voxlight.data.space import Volume
from voxlight.design.plan import Question, plan

QUICK = {"model": "ridge", "n_permutations": 39, "n_sets": 400, "effect_sizes": (), "workers": 1}
IN_ORDER = pd.DataFrame({"condition": np.tile(np.repeat(["a", "b"], 6), 5), "run": np.repeat(range(5), 12)})


def recorded(samples, ar=0.0, effect=1.0, drift=0.0, n_features=30, seed=0):
    """Make patterns with a real effect, which the check has to leave out."""
    rng, codes = np.random.default_rng(seed), pd.factorize(samples["condition"])[0]
    noise = lfilter([(1 - ar**2) ** 0.5], [1, -ar], rng.normal(size=(len(codes) + 30, n_features)), axis=0)[30:]
    places = samples.groupby("run").cumcount()
    noise += drift * np.outer(places / places.max(), rng.normal(size=n_features))
    return vx.Patterns(noise + effect * rng.normal(size=(codes.max() + 1, n_features))[codes], samples)


def warnings(result):
    return " ".join(note.text for note in result.notes if note.kind == "warning")


def test_shuffling_the_volumes_of_blocks_is_exposed():
    patterns = recorded(design((2, 2), 5, block=5), ar=0.8)
    assert vx.calibrate(patterns, **QUICK).holds
    wrong = vx.calibrate(patterns, shuffle="samples", **QUICK)
    assert not wrong.holds
    assert "too many false positives" in wrong.answer.sentence
    assert "do not report" in warnings(wrong)


@pytest.mark.parametrize(("drift", "holds"), [(0, True), (1, False)])
def test_a_fixed_order_is_exposed_only_if_the_data_drift(drift, holds):
    assert vx.calibrate(recorded(IN_ORDER, drift=drift), shuffle="samples", **QUICK).holds == holds


def test_an_alternating_order_is_exposed():
    orders = np.concatenate([np.roll(["a", "b"] * 6, run) for run in range(7)])
    patterns = recorded(pd.DataFrame({"condition": orders, "run": np.repeat(range(7), 12)}), ar=-0.7)
    assert not vx.calibrate(patterns, **QUICK).holds
    assert vx.calibrate(patterns, shuffle="classes", **QUICK).holds


def test_shuffling_all_levels_is_exposed():
    samples = design((8, 8), 4)
    patterns = recorded(samples.assign(task=samples.groupby(["run", "condition"]).cumcount() % 2), n_features=8)
    assert not vx.calibrate(patterns, across="task", shuffle="all_levels", **QUICK).holds


def test_says_when_the_design_hides_a_drift():
    samples = pd.DataFrame({"condition": ["a", "b"] * 12, "run": np.repeat(range(12), 2)})
    assert "cannot be told from the classes" in warnings(vx.calibrate(recorded(samples), **QUICK | {"n_sets": 20}))


def test_the_null_data_have_the_noise_of_the_data_and_not_their_effect():
    samples, scales = design((8, 8), 4), np.linspace(1, 3, 200)
    data = recorded(samples, ar=0.6, effect=3, n_features=200).data
    data = np.column_stack([data[:, 0] + 0.1 * data[:, 1], data[:, :1], data[:, 2:]]) * scales + 100
    null = NullData.of(data.T, plan(samples, Question("condition", None, "run", None, None, 0, 0, False)))
    rng = np.random.default_rng(0)
    draws = np.array([null.draw(rng) - null.means for _ in range(40)]) / scales
    centring, by_run = np.eye(16) - 1 / 16, draws.reshape(-1, 16, 200)
    expected = centring @ toeplitz(0.6 ** np.arange(16)) @ centring
    np.testing.assert_allclose(np.einsum("rif,rjf->ij", by_run, by_run) / by_run[:, 0].size, expected, atol=0.07)
    assert np.corrcoef(draws[..., 0].ravel(), draws[..., 1].ravel())[0, 1] > 0.98
    assert np.ptp(null.means[:16], axis=0).max() < 1e-9


def test_power_and_accuracy_are_those_of_decoding_fresh_data_with_that_effect():
    samples, rng, found = design((5, 5), 4), np.random.default_rng(1), []
    for seed in range(60):
        pattern = rng.normal(size=30)
        planted = np.outer(samples["condition"] == "c1", 0.4 * pattern / np.sqrt(np.mean(pattern**2)))
        patterns = vx.Patterns(rng.normal(size=(40, 30)) + planted, samples)
        result = vx.decode(patterns, model="ridge", n_permutations=39, seed=seed, workers=1)
        found.append((result.p_value <= 0.05, result.accuracy))
    scaled = vx.Patterns(recorded(samples).data * np.linspace(1, 50, 30), samples)
    row = vx.calibrate(scaled, **QUICK | {"effect_sizes": 0.4, "n_sets": 1000}).table.iloc[1]
    assert row["rate"] == pytest.approx(np.mean(found, axis=0)[0], abs=0.17)
    assert row["accuracy"] == pytest.approx(np.mean(found, axis=0)[1], abs=0.03)
    k, n = row["n_significant"], row["n_sets"]
    assert [row["low"], row["high"]] == pytest.approx([beta.ppf(0.025, k, n - k + 1), beta.ppf(0.975, k + 1, n - k)])


def test_a_searchlight_finds_a_large_effect_whatever_the_workers():
    data = recorded(design((4, 4), 4), n_features=36).data
    data[:, 7] = np.nan
    patterns = vx.Patterns(data, design((4, 4), 4), space=Volume(np.ones((4, 3, 3), bool), np.eye(4)))
    options = QUICK | {"radius_voxels": 1, "n_sets": 20, "effect_sizes": 3, "model": "gnb"}
    result = vx.calibrate(patterns, **options)
    assert result.power.tolist() == [1]
    assert result == vx.calibrate(patterns, **options | {"workers": 2})


def test_the_command_saves_what_the_function_gives(tmp_path, capsys):
    patterns = recorded(design((4, 4), 4))
    np.save(tmp_path / "data.npy", patterns.data)
    patterns.samples.to_csv(tmp_path / "samples.csv", index=False)
    files = ["--array", tmp_path / "data.npy", "--samples", tmp_path / "samples.csv", "--out", tmp_path / "out"]
    main(["calibrate", *map(str, files), "--n-sets", "40", "--effect-sizes", "0.2", "2", "--workers", "1"])
    saved = vx.load_result(tmp_path / "out")
    pd.testing.assert_frame_equal(saved.table, vx.calibrate(patterns, n_sets=40, effect_sizes=[2, 0.2]).table)
    assert json.loads((tmp_path / "out/summary.json").read_text())["power"][1] == {"effect_size": 2, "power": 1}
    assert "100.0% at 2" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("samples", "options", "message"),
    [
        (design(), {"effect_sizes": -1}, "effect size is -1"),
        (design(), {"effect_sizes": "large"}, "effect size is 'large'"),
        (design(), {"effect_sizes": range(1, 30)}, "limit is 20"),
        (design(), {"n_sets": 10**6}, "100,000"),
        (design(), {"n_permutations": 0}, "at least 1"),
        (design(), {"radius_mm": 6}, "where the features lie"),
        (design((1, 1), 6), {}, "5 degrees of freedom"),
        (design((200, 200), 6), {}, "limit for a model of their noise is 2,000"),
    ],
)
def test_refusals(samples, options, message):
    with pytest.raises(vx.InputError, match=message):
        vx.calibrate(recorded(samples), **options)
