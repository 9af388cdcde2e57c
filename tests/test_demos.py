"""Each demo's study file finds what was planted. The slow ones are edited to be smaller, as a user may."""

import json
import re
import shutil

import nibabel as nib
import numpy as np
import pytest

import voxlight as vx
from voxlight.cli import main
from voxlight.study.demos.running import evaluate_demo, find_demo, write_demo


def demo(name, out, n_permutations, edits=()):
    path = write_demo(name, out, n_permutations=n_permutations)
    for old, new in dict(edits).items():
        text, count = re.subn(old, new, path.read_text())
        assert count
        path.write_text(text)
    return find_demo(name).conclude(evaluate_demo(name, path), out, 0)[0]


def summary(out):
    return json.loads((out / "summary.json").read_text())


def test_the_planted_region_is_recovered_and_a_copy_of_the_study_gives_the_same(tmp_path, capsys):
    out = tmp_path / "demo"
    command = ["demo", "--n-permutations", "39", "--seed", "1", "--out", str(out)]
    main(command)
    assert "was recovered at FWE < 0.05" in capsys.readouterr().out
    (truth,) = out.glob("data/*planted*")
    planted, found = nib.load(truth).get_fdata() > 0, nib.load(out / "p_fwe.nii.gz").get_fdata() < 0.05
    assert summary(out)["planted_region"]["n_found"] == (planted & found).sum() > planted.sum() / 2
    assert summary(out)["planted_region"]["n_significant"] == found.sum()
    assert summary(out)["settings"]["seed"] == 1

    copy = shutil.copytree(out, tmp_path / "copy")
    assert vx.run_study(copy / "study.toml").failed == {}
    again = vx.load_result(copy / "derivatives/voxlight/sub-01/sub-01_desc-searchlight")
    np.testing.assert_array_equal(again.p_fwe, vx.load_result(out).p_fwe)

    main(["demo", "--n-permutations", "0", "--out", str(out)])
    assert "was not recovered" in (out / "report.html").read_text(encoding="utf-8")

    (out / "study.toml").write_text("mine")
    with pytest.raises(SystemExit):
        main(command)
    assert "did not write" in capsys.readouterr().err
    assert (out / "study.toml").read_text() == "mine"


@pytest.mark.slow
def test_symptoms(tmp_path):
    result = demo("symptoms", tmp_path, 0, {r"\[2, 3, 4\]": "[2]"})
    assert summary(tmp_path)["planted_link"]["recovered"]
    assert result.maps["naive Bayes, radius 2"].significant.any()
    assert not result.maps["univariate, radius 2"].significant.any()
    again = vx.symptoms(
        sorted(tmp_path.glob("subjects/sub-*")), tmp_path / "subjects/participants.tsv", "severity", n_permutations=200
    )
    np.testing.assert_allclose(again.table["accuracy_r"], result.table.query("score == 'severity'")["accuracy_r"])


@pytest.mark.slow
def test_whole_brain(tmp_path):
    demo("whole-brain", tmp_path, 19, {"^name": 'subjects = ["01", "02"]\nname'})
    assert summary(tmp_path)["planted_areas"]["recovered"]


@pytest.mark.slow
def test_bilinear(tmp_path):
    demo("bilinear", tmp_path, 39)
    assert summary(tmp_path)["planted_dip"]["recovered"]


@pytest.mark.slow
def test_face_patches(tmp_path):
    result = demo("face-patches", tmp_path, 25, {"n_draws = 5": "n_draws = 1"})
    assert summary(tmp_path)["planted_dissociation"]["recovered"]
    accuracy = result.table.query("source == 'units'").groupby("factor")["accuracy"]
    assert accuracy.get_group("identity").is_monotonic_increasing
    assert accuracy.get_group("view").is_monotonic_decreasing
    maps = vx.load_result(tmp_path / "searchlight-view")
    assert (maps.settings["cube"], np.nanmax(maps.size)) == (5, 75)


@pytest.mark.slow
def test_spatial_scale(tmp_path):
    levels = "n_random = 4\nfwhm_mm = [2.2, 5, 11, 25]\nr2_thresholds = [0.3, 0.45, 0.55, 0.65]"
    demo("spatial-scale", tmp_path, 19, {"n_random = 20": levels, ', "@V3"': ""})
    assert all(summary(tmp_path)["told_apart"].values())
    coarse, fine = (vx.load_result(tmp_path / name) for name in ("coarse", "fine"))
    assert (coarse.evidence.coarse.tolist(), fine.evidence.coarse.tolist()) == ([True, True], [False, False])
    inherited = coarse.correlations.table.set_index("name")["index"]
    assert inherited["V1: eye"] > 0.4 > fine.correlations.table["index"].max()
    assert (coarse.removal.tests.tau_difference < fine.removal.tests.tau_difference - 0.1).all()
