"""The flags of cleaning and estimation, and the commands that write patterns, maps and regions."""

import json

import nibabel as nib
import numpy as np
import pandas as pd
import pytest

import voxlight as vx
from voxlight.cli import main


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    simulated = vx.simulate_bold(design="slow", n_runs=4, n_repeats=6, shape=(8, 8, 8), effect=2)
    return simulated.write(tmp_path_factory.mktemp("simulated"))


@pytest.fixture(scope="module")
def series(files):
    return vx.load_series(files.bold, files.events, mask=files.mask)


@pytest.fixture
def run(files, tmp_path):
    def run(command, *flags, runs=slice(None), out="out", mask=files.mask):
        data = ["--bold", *files.bold[runs], "--events", *files.events[runs]] if runs else []
        main([*command, *map(str, [*data, "--mask", mask, *flags, "--out", tmp_path / out])])
        return tmp_path / out

    return run


def values(path, series):
    return nib.load(path).get_fdata()[series.space.mask].T


def versus(series):
    return " > ".join(series.runs[0].events.condition.unique()[:2])


@pytest.mark.parametrize(
    ("flags", "call"),
    [
        (
            "--drop-volumes 2 --despike --smooth-fwhm-mm 5 --high-pass-hz 0.01 --per condition --hrf glover",
            lambda s: s.clean(drop_volumes=2, despike=True, smooth_fwhm_mm=5, high_pass_hz=0.01).estimate(
                per="condition", hrf="glover"
            ),
        ),
        (
            "--scale zscore --against rest --window-s -2 8",
            lambda s: s.clean(scale="zscore", against="rest").window_means((-2, 8)),
        ),
        ("--volumes --threshold 0.3 --trim 1 0", lambda s: s.volumes(threshold=0.3, trim=(1, 0))),
        ("--hrf own", lambda s: s.estimate(hrf="own")),
    ],
)
def test_flags_give_what_the_library_does(run, series, flags, call):
    out, expected = run(["estimate"], *flags.split()), call(series)
    np.testing.assert_allclose(values(out / "patterns.nii.gz", series), expected.data, atol=1e-5)
    np.testing.assert_allclose(values(out / "r2.nii.gz", series), expected.features.r2, atol=1e-5)
    assert pd.read_csv(out / "samples.tsv", sep="\t").condition.tolist() == expected.samples.condition.tolist()


def test_lags_and_a_table_of_the_response(run, series, tmp_path):
    np.testing.assert_array_equal(
        np.load(run(["estimate"], "--lags-s", -1, 4) / "patterns.npy"), series.lags([-1, 4]).data
    )
    (tmp_path / "hrf.tsv").write_text("time_s\tresponse\n0\t0\n5\t1\n12\t0\n")
    ours = values(run(["estimate"], "--hrf", tmp_path / "hrf.tsv") / "patterns.nii.gz", series)
    np.testing.assert_allclose(ours, series.estimate(hrf=([0, 5, 12], [0, 1, 0])).data, atol=1e-5)


def test_contrast_and_deconvolve(run, series, files):
    out = run(["contrast", versus(series)], "--smooth-fwhm-mm", 6)
    np.testing.assert_allclose(
        values(out / "t.nii.gz", series), vx.contrast(series, versus(series), smooth_fwhm_mm=6).t, atol=1e-4
    )
    expected = series.deconvolve((0, 10))
    ours = values(run(["deconvolve"], "--window-s", 0, 10) / "standard_error.nii.gz", series)
    np.testing.assert_allclose(ours.reshape(expected.estimate.shape), expected.standard_error, atol=1e-5)
    table = pd.read_csv(run(["deconvolve"], "--window-s", 0, 10, "--region", files.mask) / "responses.tsv", sep="\t")
    np.testing.assert_allclose(table.estimate, expected.estimate.mean(axis=2).ravel(), atol=1e-5)


def test_regions_from_coordinates_share_a_folder_and_overlap(run, series, capsys):
    center = series.space.coordinates_mm[series.space.n_features // 2]
    out = run(["region"], "--sphere", *center, "--radius-mm", 5, "--name", "ball", runs=None)
    run(["region"], "--cube", *center, "--side-voxels", 1, "--dilate", 1, "--name", "box", runs=None)
    main(["overlap", str(out / "ball.nii.gz"), str(out / "box.nii.gz")])
    expected = vx.Region.sphere(series, center, 5).overlap(vx.Region.cube(series, center, 3))
    assert f"share {expected.n_shared} features" in capsys.readouterr().out


def test_a_localiser_s_region_is_decoded_only_in_other_runs(run, series, capsys):
    mask = run(["region"], "--contrast", versus(series), "--top", 10, runs=slice(1), out="rois") / "region.nii.gz"
    flags = "--rois", mask, "--model", "gnb", "--n-permutations", 0
    summary = json.loads((run(["decode"], *flags, runs=slice(1, None)) / "summary.json").read_text())
    assert f"10 features with the highest t for {versus(series)}" in json.dumps(summary, ensure_ascii=False)
    assert (
        "highest t for"
        in (run(["decode"], *flags[2:], runs=slice(1, None), mask=mask, out="own") / "report.html").read_text()
    )
    for circular in (
        lambda: run(["decode"], *flags),
        lambda: run(["decode"], mask=mask),
        lambda: run(["searchlight"], "--centers", mask, out="maps"),
    ):
        with pytest.raises(SystemExit):
            circular()
        assert "is circular" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("command", "flags", "message"),
    [
        (["estimate"], "--shift-s 4", "--shift-s does not apply to a GLM"),
        (["estimate"], "--window-s 4 8 --method lss", "--method does not apply to --window-s"),
        (["estimate"], "--window-s 4 8 --volumes", "--volumes does not apply"),
        (["estimate"], "--censor-above dvars", "COLUMN=LIMIT"),
        (["contrast", "a > b"], "--volumes", "does not apply to a contrast"),
        (["region"], "--sphere 0 0 0", "needs --radius-mm"),
        (["region"], "--sphere 0 0 0 --radius-mm 5 --top 3", "does not apply"),
        (["region"], "--dilate 1", "Give one of"),
    ],
)
def test_flags_that_cannot_apply_are_refused(run, capsys, command, flags, message):
    with pytest.raises(SystemExit):
        run(command, *flags.split())
    assert message in capsys.readouterr().err
