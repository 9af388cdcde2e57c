"""Tests of significance on simulated noise. A rate may differ from 0.05 only by sampling error.

`make calibrate` measures every test on fresh data sets. Here `vx.calibrate` redraws the noise of one, which is quicker.
"""

import sys
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import binom

import voxlight as vx

sys.path.append(str(Path(__file__).parents[1] / "benchmarks"))
import calibrate
from calibration import Absent, Case, P, all_cases, other
from calibration.decoding import in_blocks, in_levels, one_class_runs
from calibration.noise import drifting, patterns, shuffled

SEARCHLIGHT = {"radius_mm": 3, "model": "gnb", "n_sets": 100}


def unbalanced(rng, effect):
    return patterns(rng, shuffled(rng, [(6, 3)] * 4), effect)


@pytest.mark.parametrize(
    ("make", "options"),
    [
        (unbalanced, {}),
        (drifting, {}),
        (in_blocks, {}),
        (in_blocks, {"folds": vx.BlockFolds(2)}),
        (one_class_runs, {}),
        (lambda rng, effect: in_levels(rng, effect, 2, 4), {"across": "level"}),
        (unbalanced, {"rois": np.arange(24) // 6 + 1, "model": "ridge", "n_sets": 120}),
        (in_blocks, SEARCHLIGHT),
        (in_blocks, SEARCHLIGHT | {"correction": "tfce"}),
        (in_blocks, SEARCHLIGHT | {"correction": "cluster", "cluster_p": 0.1}),
    ],
    ids="trials,drifting,blocks,block folds,one class a run,across,regions,max,tfce,cluster".split(","),  # noqa: SIM905
)
def test_decoding_holds_its_rate(make, options):
    options = {"n_sets": 300, "effect_sizes": (), "n_permutations": 39, "workers": 1} | options
    table = vx.calibrate(make(np.random.default_rng(0), 1), **options).table
    assert table["n_significant"].max() <= binom.ppf(0.998, options["n_sets"], 0.05)
    assert table["n_significant"][0] >= 1


@pytest.mark.parametrize("name", all_cases())
def test_every_case_of_the_benchmark_gives_p_values(name):
    case = all_cases()[name]
    try:
        found = case.run(np.random.default_rng(0), case.effect)
    except Absent as reason:
        pytest.skip(str(reason))
    values = np.hstack([p.value if isinstance(p, P) else p for p in found.values()]).astype(float)
    assert ((values >= 0) & (values <= 1)).all()


def test_the_benchmark_fails_a_default_that_is_too_liberal_and_no_other(monkeypatch):
    def run(rng, effect):
        """Uniform numbers."""
        return {"exact": rng.random() - effect, "liberal": rng.random() / 2, "published": other(rng.random() / 2)}

    cases = {"made up": Case(run, 1, 1)}
    monkeypatch.setattr(calibrate, "all_cases", lambda: cases)
    rows = calibrate.measure("made up", 1000)
    assert [met for _, met in rows] == [True, False, True]
    assert ("then" in rows[1][0][2], rows[0][0][3]) == (True, "1.00")
