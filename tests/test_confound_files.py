import shutil

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from foreign import EVENTS, MASK, bold, fmriprep_table, said, write
from hypothesis import given
from hypothesis import strategies as st
from nilearn.interfaces.fmriprep import load_confounds_strategy
from nilearn.interfaces.fmriprep.load_confounds_scrub import optimize_scrub

import voxlight as vx
from voxlight.cli import main
from voxlight.io.confounds import Confounds, choose_confounds
from voxlight.io.tables import read_numbers

MOTION = np.random.default_rng(0).normal(size=(80, 6)).round(4)


def load(n_runs=1, n=40, **options):
    return vx.load_series([bold(i, n) for i in range(n_runs)], [EVENTS] * n_runs, mask=MASK, **options)


@pytest.mark.filterwarnings("ignore::RuntimeWarning", "ignore::UserWarning")
@pytest.mark.parametrize("strategy", ["simple", "scrubbing", "compcor", "ica_aroma"])
@pytest.mark.parametrize("specimen", ["test_desc-confounds_regressors", "test-v21_desc-confounds_timeseries"])
def test_strategies_equal_nilearns(shared_data, tmp_path, specimen, strategy):
    for ending in (".tsv", ".json"):
        source = shared_data / "formats/fmriprep_confounds" / f"{specimen}{ending}"
        shutil.copy(source, tmp_path / f"sub-1_desc-confounds_timeseries{ending}")
    path = tmp_path / "sub-1_desc-confounds_timeseries.tsv"
    kind = "smoothAROMAnonaggr" if strategy == "ica_aroma" else "preproc"
    expected, kept = load_confounds_strategy(str(tmp_path / f"sub-1_desc-{kind}_bold.nii.gz"), strategy, demean=False)
    table = read_numbers(path, "confounds")
    ours, outliers = choose_confounds(Confounds(table, "table", path), [strategy], None, np.zeros(len(table), bool))
    pd.testing.assert_frame_equal(ours[sorted(ours)], expected[sorted(expected)], check_dtype=False)
    np.testing.assert_array_equal(np.flatnonzero(~outliers), np.arange(len(table)) if kept is None else kept)


def test_missing_expansions_are_computed_as_fmriprep_does(shared_data):
    full = read_numbers(shared_data / "formats/fmriprep_confounds/test-v21_desc-confounds_timeseries.tsv", "table")
    bare = full.loc[:, ~full.columns.str.contains("derivative|power")]
    ours, theirs = (
        choose_confounds(Confounds(table, "table", None), ["motion24"], None, np.zeros(len(full), bool))[0]
        for table in (bare, full)
    )
    np.testing.assert_allclose(ours, theirs, atol=1e-9)


@given(st.sets(st.integers(1, 39), min_size=1, max_size=6))
def test_scrubbing_drops_short_stretches_as_nilearn_does(moved):
    table = fmriprep_table()
    table.loc[sorted(moved), "framewise_displacement"] = 0.6
    _, outliers = choose_confounds(Confounds(table, "table", None), ["scrubbing"], None, np.zeros(40, bool))
    np.testing.assert_array_equal(np.flatnonzero(outliers), optimize_scrub(np.array(sorted(moved)), 40, 5))


@pytest.mark.parametrize("specimen", ["afni/dfile_rall.1D", "fsl/mc/prefiltered_func_data_mcf.par"])
def test_motion_and_censor_files_of_other_programs(shared_data, specimen):
    path, censor = shared_data / "formats" / specimen, shared_data / "formats/afni/motion_sub_001_censor.1D"
    expected = np.loadtxt(path)
    (run,) = load(n=104, confounds=path, censor=censor).runs
    np.testing.assert_array_equal(run.confounds, expected)
    # The GoodList in the X.xmat.1D that 3dDeconvolve made from this censor file.
    np.testing.assert_array_equal(np.flatnonzero(~run.outliers), np.r_[0:20, 25:50, 53:75, 77, 80:104])
    steps = np.diff(expected, axis=0)
    steps = np.vstack([steps[:1], steps])
    columns = np.stack([expected, steps, expected**2, steps**2], axis=2).reshape(104, 24)
    np.testing.assert_allclose(load(n=104, confounds=path, denoise="motion24").runs[0].confounds, columns)


def test_one_file_may_cover_all_runs_and_named_files_are_paired(tmp_path):
    np.savetxt(tmp_path / "dfile_rall.1D", MOTION, header="3dvolreg\nroll pitch yaw dS dL dP")
    runs = load(2, confounds=tmp_path / "dfile_rall.1D", censor=np.arange(80) != 43).runs
    np.testing.assert_array_equal(runs[1].confounds, MOTION[40:])
    assert (runs[0].outliers, np.flatnonzero(runs[1].outliers).tolist()) == (None, [3])
    images = [write(tmp_path / f"run-{n}_bold.nii", bold(n)) for n in (10, 2)]
    files = [tmp_path / f"rp_run-{n}_bold.txt" for n in (2, 10)]
    for file, part in zip(files, np.split(MOTION, 2), strict=True):
        np.savetxt(file, part, fmt="%16.7e")
    runs = vx.load_series(images, [EVENTS] * 2, mask=MASK, confounds=files).runs
    np.testing.assert_array_equal(np.vstack([run.confounds for run in runs]), MOTION)
    with pytest.raises(vx.InputError, match="as a shell sorts them"):
        vx.load_series(images, [EVENTS] * 2, mask=MASK, confounds=tmp_path / "dfile_rall.1D")


@pytest.mark.parametrize("volumes", [[7], [0, 7, 30]])
def test_fsls_outlier_matrix(volumes):
    assert np.flatnonzero(load(censor=np.eye(40)[:, volumes]).runs[0].outliers).tolist() == volumes


def test_a_first_row_of_na_and_columns_that_differ_between_runs(tmp_path):
    tables = [pd.DataFrame({"fd": ["n/a", *MOTION[1:40, 0]], "pulse": MOTION[:40, 1]}) for _ in range(2)]
    files = [write(tmp_path / "a.tsv", tables[0]), write(tmp_path / "b.tsv", tables[1][["fd"]])]
    series = load(2, confounds=files)
    assert [list(run.confounds) for run in series.runs] == [["fd", "pulse"], ["fd"]]
    assert series.runs[0].confounds.fd[:2].tolist() == [MOTION[1, 0]] * 2
    assert "Only some runs have the confounds 'pulse'" in said(series, "warning")
    residuals = series.clean(scale=None).runs[0].data
    np.testing.assert_allclose(MOTION[:40, 1] @ (residuals - residuals.mean(axis=0)), 0, atol=1e-3)


def test_patterns_thresholds_and_spikes():
    table = fmriprep_table(n_dummies=1).assign(motion_outlier00=np.eye(40)[20])
    table.loc[9, "framewise_displacement"] = 0.4
    (run,) = load(confounds=table, denoise=["rot_*", "csf", "motion_outlier*"], max_fd_mm=0.3).runs
    assert list(run.confounds) == ["rot_x", "rot_y", "rot_z", "csf"]
    assert np.flatnonzero(run.outliers).tolist() == [0, 9, 20]
    (run,) = load(confounds=table, denoise="none").runs
    assert (run.confounds, np.flatnonzero(run.outliers).tolist()) == (None, [0])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"confounds": MOTION[:38]}, "38 rows.*40 volumes"),
        ({"confounds": MOTION[:40], "denoise": "simple"}, "no column 'trans_x'"),
        ({"confounds": MOTION[:40], "max_fd_mm": 0.5}, "no column 'framewise_displacement'"),
        ({"confounds": fmriprep_table(), "denoise": "simpel"}, "Did you mean 'simple'"),
        ({"confounds": fmriprep_table(), "denoise": "compcor"}, "JSON file"),
        ({"confounds": fmriprep_table(), "denoise": "ica_aroma"}, "smoothAROMAnonaggr"),
        ({"confounds": {"x": [*range(5), np.nan, *range(34)]}}, "'x'.*no value in row 6"),
        ({"confounds": {"x": [*range(39), "high"]}}, "'high' in row 40"),
        ({"confounds": np.random.default_rng(0).normal(size=(40, 39))}, "leave nothing"),
        ({"censor": np.arange(40) < 3}, "37 of 40.*inverted"),
        ({"censor": np.arange(40)}, "Row 3.*'2'"),
        ({"confounds": "simple"}, "is a strategy.*denoise="),
        ({"denoise": "motion"}, "confounds="),
    ],
)
def test_faults(options, message):
    with pytest.raises(vx.InputError, match=message):
        load(**options)


def test_confounds_censor_files_and_a_mesh_are_flags(tmp_path):
    affine = nib.affines.from_matvec(np.diag([100, 250, 80]), [-100, -140, -100])
    images = [write(tmp_path / f"r{i}.nii", nib.Nifti1Image(bold(i).dataobj, affine)) for i in range(2)]
    events, kept = write(tmp_path / "events.tsv", EVENTS), np.arange(80) % 17 > 0
    np.savetxt(motion := tmp_path / "dfile_rall.1D", MOTION)
    np.savetxt(censor := tmp_path / "censor.1D", kept, fmt="%d")
    files = ["--bold", *images, "--events", events, events, "--confounds", motion, "--censor", censor, "--tr", 2]
    options = ["--mesh", "fsaverage5", "--model", "ridge", "--n-permutations", 0, "--out", tmp_path / "out"]
    main(list(map(str, ["decode", *files, *options])))
    series = vx.load_series(images, [events] * 2, tr=2.0, confounds=MOTION, censor=kept, mesh="fsaverage5")
    assert series.runs[0].data.shape == (40, 2 * 10242)
    assert vx.load_result(tmp_path / "out") == vx.decode(series.clean().estimate(), model="ridge", n_permutations=0)
