"""The commands, run as a user runs them."""

import os
import signal
import subprocess
import sys
import time

import nibabel as nib
import numpy as np
import pandas as pd
import pytest

import voxlight as vx
from voxlight.cli import main

LABELS = ["face", "cat", "-45", "[red]a\x1b[2J"]


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    return vx.simulate_bold(n_runs=4, shape=(9, 9, 8), effect=1.5).write(tmp_path_factory.mktemp("runs"))


@pytest.fixture(scope="module")
def betas(tmp_path_factory):
    folder = tmp_path_factory.mktemp("betas")
    values = np.random.default_rng(0).normal(size=(5, 4, 3, 16)).astype(np.float32)
    nib.save(nib.Nifti1Image(values, np.diag([3, 3, 3, 1])), folder / "betas.nii")
    nib.save(nib.Nifti1Image(np.ones((5, 4, 3), np.uint8), np.diag([3, 3, 3, 1])), folder / "mask.nii")
    table = {"object": LABELS * 4, "run": np.repeat([1, 2, 3, 4], 4), "half": np.repeat([1, 2], 8)}
    pd.DataFrame(table).to_csv(folder / "samples.tsv", sep="\t", index=False)
    files = ["--betas", folder / "betas.nii", "--samples", folder / "samples.tsv"]
    return [*files, "--mask", folder / "mask.nii", "--target", "object"]


def run(*arguments):
    main([str(argument) for argument in arguments])


def refused(capsys, *arguments):
    with pytest.raises(SystemExit) as stop:
        run(*arguments)
    assert stop.value.code in (1, 2)
    return capsys.readouterr().err


def test_decode_from_bold_equals_the_library(runs, tmp_path, capsys):
    files = ["--bold", *runs.bold, "--events", *runs.events, "--mask", runs.planted]
    run("decode", *files, "--classes", "face", "house", "--n-permutations", 50, "--seed", 3, "--out", tmp_path)
    patterns = vx.load_series(runs.bold, runs.events, mask=runs.planted).clean().estimate()
    expected = vx.decode(patterns, classes=["face", "house"], n_permutations=50, seed=3)
    assert vx.load_result(tmp_path) == expected
    assert expected.answer.sentence in capsys.readouterr().out


def test_options_reach_the_estimates(runs, tmp_path):
    files = ["--bold", *runs.bold, "--events", *runs.events, "--mask", runs.planted, "--n-permutations", 0]
    options = "--tr 2 --label trial_type --detrend 1 --scale none --blocks false --method lss --baseline none"
    run("decode", *files, *options.split(), "--out", tmp_path)
    series = vx.load_series(runs.bold, runs.events, mask=runs.planted, tr=2.0).clean(detrend=1, scale=None)
    patterns = series.estimate(blocks=False, method="lss", baseline=None)
    assert vx.load_result(tmp_path) == vx.decode(patterns, n_permutations=0)


def test_rest_can_be_named_as_a_class(runs, tmp_path):
    events = [tmp_path / path.name for path in runs.events]
    for source, copy in zip(runs.events, events, strict=True):
        copy.write_text(source.read_text().replace("house", "rest"))
    files = ["--bold", *runs.bold, "--events", *events, "--mask", runs.planted]
    run("decode", *files, "--classes", "face", "rest", "--n-permutations", 0, "--out", tmp_path)
    assert set(vx.load_result(tmp_path).classes) == {"face", "rest"}


def test_searchlight_from_betas_equals_the_library(betas, tmp_path):
    centers = np.zeros((5, 4, 3), np.uint8)
    centers[1:3] = 1
    nib.save(nib.Nifti1Image(centers, np.diag([3, 3, 3, 1])), tmp_path / "centers.nii")
    options = [
        "--radius-mm",
        4,
        "--centers",
        tmp_path / "centers.nii",
        "--n-permutations",
        20,
        "--workers",
        1,
    ]
    run("searchlight", *betas, *options, "--classes", "face", "-45", "--out", tmp_path)
    patterns = vx.load_patterns(betas[1], betas[3], mask=betas[5])
    expected = vx.searchlight(
        patterns, "object", classes=["face", "-45"], radius_mm=4, centers=options[3], n_permutations=20
    )
    saved = nib.load(tmp_path / "p_fwe.nii.gz").get_fdata()
    np.testing.assert_array_equal(np.isfinite(saved), centers > 0)
    np.testing.assert_allclose(saved.ravel(), expected.p_fwe, rtol=1e-6)


def test_a_cube_is_saved_and_reported(betas, tmp_path):
    options = ["--cube", 3, "--shuffle", "samples", "--n-permutations", 5]
    run("searchlight", *betas, *options, "--out", tmp_path)
    assert nib.load(tmp_path / "size.nii.gz").get_fdata().max() == 27


def test_labels_are_merged_and_printed_as_text(betas, tmp_path, capsys):
    options = [
        "--classes",
        LABELS[3],
        "--merge",
        "animate=face,cat",
        "--folds",
        "half",
        "--n-permutations",
        0,
    ]
    run("decode", *betas, *options, "--out", tmp_path)
    result, printed = vx.load_result(tmp_path), capsys.readouterr()
    assert result.counts.sum(axis="columns").to_dict() == {"animate": 8, LABELS[3]: 4}
    assert result.predictions.fold.nunique() == 2
    assert r"[red]a\x1b[2J" in printed.out
    assert "\x1b[2J" not in printed.out + printed.err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("decode", "Give one kind of input"),
        ("decode --bold a --events b --betas c", "Give one kind of input"),
        ("decode --bold a", "--bold needs --events"),
        ("decode --betas a", "--betas needs --samples"),
        ("decode --bold a --events b --samples c", "--samples does not apply"),
        ("decode --betas a --samples b --tr 2", "--tr does not apply"),
        ("decode --betas a --samples b --radius-mm 9", "--radius-mm"),
        ("decode --betas a --samples b --merge face", "NAME=LABEL,LABEL"),
        ("decode --betas a --samples b --merge x=a x=b", "twice"),
        ("decode --betas a --samples b --n-permutations -1", "--n-permutations is -1"),
        ("searchlight --betas a --samples b --radius-mm 0", "--radius-mm is 0"),
        ("searchlight --betas absent.nii --samples b", "absent.nii"),
        ("demo plantd", "Did you mean 'planted'"),
    ],
)
def test_bad_options_are_explained_and_nothing_is_written(tmp_path, capsys, arguments, message):
    assert message in refused(capsys, *arguments.split(), "--out", tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_mistyped_class_gets_a_suggestion(betas, tmp_path, capsys):
    error = refused(capsys, "decode", *betas, "--classes", "fase", "cat", "--out", tmp_path)
    assert "Did you mean 'face'" in error


@pytest.mark.parametrize("command", ["decode", "searchlight"])
def test_the_folder_is_checked_before_any_data_are_read(tmp_path, capsys, command):
    (tmp_path / "report.html").write_text("mine")
    error = refused(capsys, command, "--betas", "absent.nii", "--samples", "absent.tsv", "--out", tmp_path)
    assert "'report.html', which voxlight did not write" in error
    assert (tmp_path / "report.html").read_text() == "mine"


def test_help_imports_nothing_slow():
    command = [sys.executable, "-X", "importtime", "-m", "voxlight", "searchlight", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "--radius-mm" in done.stdout
    assert not {"numpy", "pandas", "numba"} & set(done.stderr.split())


@pytest.mark.skipif(os.name != "posix", reason="sends SIGINT")
def test_ctrl_c_does_not_wait_for_busy_work(betas, tmp_path):
    code = """
import hashlib, signal, voxlight as vx
from voxlight.cli import main
from voxlight.cli.app import app

def busy(*data, **options):
    print("busy", flush=True)
    hashlib.pbkdf2_hmac("sha256", b"one long call", b"that sees no signal", 10**9)

signal.signal(signal.SIGINT, signal.default_int_handler)
vx.decode = busy
main()
"""
    command = [sys.executable, "-c", code, "decode", *betas, "--out", tmp_path / "out"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout.readline() == "busy\n"
            start = time.monotonic()
            process.send_signal(signal.SIGINT)
            assert process.wait(10) == 130
            assert time.monotonic() - start < 1
        finally:
            process.kill()
        assert "Traceback" not in process.stderr.read()
    assert not (tmp_path / "out").exists()


def test_model_objects_and_schemes_are_parsed_and_never_executed(betas, tmp_path, capsys):
    options = ["--classes", "face", "cat", "--n-permutations", 0, "--out", tmp_path / "out"]
    run("decode", *betas, "--model", "SelectANOVA(Ridge(penalty=5), k=3)", "--folds", "RunFolds(2)", *options)
    settings = vx.load_result(tmp_path / "out").settings
    assert settings["model"] == repr(vx.SelectANOVA(vx.Ridge(5), k=3))
    assert settings["n_folds"] == 2
    for text in "print('ran')", "SVM(C=2**2)", "SVM(c=1)":
        assert "Error" in refused(capsys, "decode", *betas, "--model", text, *options)
