import shutil

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from foreign import EVENTS, MASK, SHAPE, bold, fmriprep_table, image, said, write

import voxlight as vx
from voxlight.cli import main
from voxlight.io.datasets import find_runs, open_dataset

RUNS = [("a", 1), ("a", 2), ("a", 10), ("b", 1)]


def name(session, run, subject="01"):
    return f"sub-{subject}/ses-{session}/func/sub-{subject}_ses-{session}_task-x_run-{run}"


@pytest.fixture
def study(tmp_path):
    """Raw data and fMRIPrep's outputs. The runs differ in length, dummy volumes, confounds and brain mask."""
    prepared = tmp_path / "derivatives" / "fmriprep"
    write(tmp_path / "task-x_bold.json", {"RepetitionTime": 2, "SliceTiming": [0, 1, 0.5, 1.5]})
    write(tmp_path / "participants.tsv", "participant_id\tgroup\nsub-02\tpatient\nsub-01\tcontrol\n")
    made_by = [{"Name": "fMRIPrep", "Version": "23.2.0"}]
    write(prepared / "dataset_description.json", {"DatasetType": "derivative", "GeneratedBy": made_by})
    for i, run in enumerate(RUNS):
        stem, n = name(*run), 60 + i
        write(tmp_path / f"{stem}_bold.nii.gz", bold(i, n))
        write(tmp_path / f"{stem}_events.tsv", EVENTS.assign(origin=i))
        write(prepared / f"{stem}_space-T1w_desc-preproc_bold.nii.gz", bold(10 + i, n, tr=1))
        timing = {"RepetitionTime": 2, "SliceTimingCorrected": True, "StartTime": 0.75}
        write(prepared / f"{stem}_space-T1w_desc-preproc_bold.json", timing)
        write(prepared / f"{stem}_space-T1w_desc-brain_mask.nii.gz", image(np.arange(24).reshape(SHAPE) != i))
        write(prepared / f"{stem}_space-MNI_desc-brain_mask.nii.gz", MASK)
        table = fmriprep_table(n, i, n_dummies=i).assign(**{f"cosine0{k}": np.cos(np.arange(n) + k) for k in range(i)})
        write(prepared / f"{stem}_desc-confounds_timeseries.tsv", table)
    return tmp_path


def test_haxby_equals_its_listed_files_and_runs_as_a_command(shared_data, tmp_path):
    root = shared_data / "haxby"
    mask = root / "derivatives/extra/slice_mask.nii.gz"
    patterns = vx.load_bids(root, mask=mask).clean().estimate()
    files = (sorted(root.glob(f"sub-1/func/*{end}")) for end in ("bold.nii.gz", "events.tsv"))
    np.testing.assert_array_equal(patterns.data, vx.load_series(*files, mask=mask).clean().estimate().data)
    options = ["--classes", "face", "house", "--n-permutations", "0", "--model", "ridge", "--out", str(tmp_path)]
    main(["decode", "--bids", str(root), "--subject", "1", "--mask", str(mask), *options])
    assert vx.load_result(tmp_path).accuracy > 0.95


def test_fmriprep_supplies_images_masks_confounds_and_timing(study):
    series = vx.load_bids(study, participant_columns="group")
    assert [(run.key["session"], run.key["run"]) for run in series.runs] == RUNS
    assert series.space.mask.ravel().tolist() == [False] * 4 + [True] * 20
    for i, run in enumerate(series.runs):
        np.testing.assert_array_equal(run.data, bold(10 + i, 60 + i).get_fdata()[series.space.mask].T)
        assert (run.events.origin[0], run.tr, run.start_s, run.slice_times_s) == (i, 2, 0.75, None)
        assert run.confounds.shape == (60 + i, 26 + i)
        np.testing.assert_allclose(run.confounds.csf, fmriprep_table(60 + i, i).csf)
        assert ([] if run.outliers is None else np.flatnonzero(run.outliers).tolist()) == list(range(i))
    assert "2 s in" in said(series, "warning")
    assert "1.0 in the header" in said(series, "warning")
    assert "fMRIPrep 23.2.0 (T1w space)" in said(series, "method")
    patterns = series.clean().estimate()
    assert np.isfinite(patterns.data).all()
    assert patterns.samples.group.tolist() == ["control"] * 16


def test_the_derivatives_may_be_the_folder_or_lie_elsewhere(study, tmp_path_factory):
    expected = [run.data for run in vx.load_bids(study, session="b").runs]
    np.testing.assert_array_equal([vx.load_bids(study / "derivatives/fmriprep", session="b").runs[0].data], expected)
    moved = shutil.move(study / "derivatives/fmriprep", tmp_path_factory.mktemp("elsewhere") / "out")
    np.testing.assert_array_equal([vx.load_bids(study, derivatives=moved, session="ses-b").runs[0].data], expected)
    with pytest.raises(vx.InputError, match="Events lie in the raw data set"):
        vx.load_bids(moved)


@pytest.mark.parametrize(("direction", "axis"), [(None, 2), ("k-", 2), ("i", 0)])
def test_raw_runs_have_a_time_for_each_slice(study, direction, axis):
    times = np.array([0, 1, 0.5, 1.5])[: SHAPE[axis]]
    sidecar = {"SliceTiming": times.tolist()} | ({"SliceEncodingDirection": direction} if direction else {})
    write(study / "sub-01/sub-01_task-x_bold.json", sidecar)
    series = vx.load_bids(study, derivatives=False, run=[1, "02"], mask=MASK)
    expected = (times[::-1] if direction == "k-" else times)[np.indices(SHAPE)[axis].ravel()]
    assert len(series.runs) == 3
    np.testing.assert_array_equal(series.runs[0].slice_times_s, expected)
    corrected = vx.load_bids(study, derivatives=False, slice_time_ref=0.5).runs[0]
    assert (corrected.start_s, corrected.slice_times_s) == (1, None)


def test_a_copy_that_spm_processed_does_not_inherit_the_slice_times(study):
    path = write(study / "sub-01/ses-a/func/arsub-01_ses-a_task-x_run-1_bold.nii", bold())
    assert vx.load_series(path, EVENTS, mask=MASK).runs[0].slice_times_s is None


def test_an_older_fmriprep_is_taken_to_have_corrected_to_the_middle(study):
    for sidecar in study.glob("derivatives/fmriprep/sub-01/*/func/*bold.json"):
        sidecar.unlink()
    series = vx.load_bids(study)
    assert {(run.tr, run.start_s) for run in series.runs} == {(2, 1)}
    assert "as fMRIPrep does by default" in said(series, "warning")
    write(study / "derivatives/fmriprep/dataset_description.json", {"GeneratedBy": [{"Name": "another"}]})
    with pytest.raises(vx.InputError, match="slice_time_ref="):
        vx.load_bids(study, derivatives=study / "derivatives/fmriprep")


def test_events_are_inherited_and_a_task_without_any_is_passed_over(tmp_path):
    for i, stem in enumerate(f"sub-{s}/func/sub-{s}_task-{t}" for s in "12" for t in ("x_run-1", "x_run-2", "rest")):
        write(tmp_path / f"{stem}_bold.nii", bold(i))
    write(tmp_path / "task-x_events.tsv", EVENTS.assign(origin="top"))
    write(tmp_path / "sub-2/func/sub-2_task-x_run-2_events.tsv", EVENTS.assign(origin="own"))
    series = vx.load_bids(tmp_path, subject=[1, 2], mask=MASK)
    assert [run.events.origin[0] for run in series.runs] == ["top", "top", "top", "own"]
    with pytest.raises(vx.InputError, match=r"no events for sub-1_task-rest"):
        vx.load_bids(tmp_path, subject=1, task="rest")


def test_surface_spaces_are_paired_by_hemisphere(study):
    values = np.random.default_rng(0).normal(100, 1, (4, 2, 63, 5)).astype(np.float32)
    for i, run in enumerate(RUNS[:3]):
        for side, own in zip("LR", values[i], strict=True):
            gifti = nib.GiftiImage(darrays=[nib.gifti.GiftiDataArray(row) for row in own[: 60 + i]])
            stem = study / "derivatives/fmriprep" / f"{name(*run)}_hemi-{side}_space-fsnative_bold"
            write(stem.with_suffix(".func.gii"), gifti)
            write(stem.with_suffix(".json"), {"RepetitionTime": 2.5, "StartTime": 1.2})
    with pytest.raises(vx.InputError, match=r"differ in space: .*'fsnative'.*space="):
        vx.load_bids(study)
    series = vx.load_bids(study, space="fsnative")
    for i, run in enumerate(series.runs):
        np.testing.assert_array_equal(run.data, np.hstack(values[i])[: 60 + i])
        assert (run.tr, run.start_s, run.events.origin[0], len(run.confounds)) == (2.5, 1.2, i, 60 + i)
    assert "1 runs were left out" in said(series, "warning")


@pytest.mark.parametrize(
    ("added", "options", "message"),
    [
        (f"{name('a', 1, '02')}_space-T1w_desc-preproc_bold.nii.gz", {}, "differ in subject: '01', '02'"),
        (f"{name('a', 1)}_space-T1w_res-2_desc-preproc_bold.nii.gz", {}, "differ in res.*--select res="),
        (f"{name('a', 3)}_space-T1w_desc-preproc_bold.nii.gz", {}, "no events for .*run-3"),
        (None, {"task": "y"}, "no task 'y'.*Choose from 'x'"),
        (None, {"space": "t1w"}, "Did you mean 'T1w'"),
        (None, {"select": {"resolution": 2}}, "no entity 'resolution'"),
        (None, {"participant_columns": ["age"]}, "no column 'age'"),
        (None, {"derivatives": False, "denoise": "simple"}, "there are none"),
        (None, {"slice_time_ref": 17}, "fraction of the repetition time"),
    ],
)
def test_nothing_is_chosen_silently(study, added, options, message):
    if added:
        write(study / "derivatives/fmriprep" / added, bold(99))
    with pytest.raises(vx.InputError, match=message):
        vx.load_bids(study, **options)


def test_one_run_without_its_confounds_is_refused(study):
    (study / "derivatives/fmriprep" / f"{name('a', 2)}_desc-confounds_timeseries.tsv").unlink()
    with pytest.raises(vx.InputError, match=r"run-2.*has no \*_desc-confounds"):
        vx.load_bids(study)


def test_flags_reach_the_loader(study, tmp_path):
    flags = "--session a --run 1 2 --space T1w --select desc=preproc --denoise motion csf --max-fd-mm 0.3"
    more = "--slice-time-ref 0.4 --model ridge --n-permutations 0"
    main(["decode", "--bids", str(study), *flags.split(), *more.split(), "--out", str(tmp_path / "out")])
    options = {"denoise": ["motion", "csf"], "max_fd_mm": 0.3, "slice_time_ref": 0.4}
    patterns = vx.load_bids(study, session="a", run=[1, 2], **options).clean().estimate()
    assert vx.load_result(tmp_path / "out") == vx.decode(patterns, model="ridge", n_permutations=0)


def test_published_layouts(shared_data):
    root = shared_data / "formats/bids"
    dataset = open_dataset(root / "ds001", root / "ds000001-fmriprep")
    files, _ = find_runs(dataset, {"sub": 10, "space": "MNI152NLin2009cAsym"})
    assert [dataset.events(file) for file in files] == sorted(root.glob("ds001/sub-10/func/*events.tsv"))
    assert len(find_runs(dataset, {"sub": 10, "space": "fsaverage5"})[0]) == 6
    assert len(find_runs(open_dataset(root / "ds000117", None), {"sub": "01"})[0]) == 9
    expected = pd.read_csv(root / "ds000117/participants.tsv", sep="\t")
    table = vx.load_participants(root / "ds000117")
    assert ("sub-" + table.subject).tolist() == expected.participant_id.tolist()
    np.testing.assert_array_equal(table.age, expected.age)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("participant_id,age\nsub-1,3\n1,4\n", "row 2.*earlier row"),
        ("name,age\nx,3\n", "'participant_id'"),
        ("subject,age\n1,3\nMean,3\n", "'Mean', which sums"),
    ],
)
def test_participants_must_be_told_apart(tmp_path, text, message):
    with pytest.raises(vx.InputError, match=message):
        vx.load_participants(write(tmp_path / "participants.csv", text))


def test_haxby_volumes_by_their_labels(shared_data):
    root = shared_data / "haxby"
    extra, images = root / "derivatives/extra", sorted(root.glob("sub-1/func/*bold.nii.gz"))
    series = vx.load_series(images, samples=extra / "volume_labels.tsv", mask=extra / "slice_mask.nii.gz")
    samples = series.clean(scale="zscore").volumes(shift_s=0).samples
    expected = pd.read_csv(extra / "volume_labels.tsv", sep="\t").query("condition != 'rest'")
    assert samples[["condition", "run"]].to_numpy().tolist() == expected.to_numpy().tolist()
