import json
import shutil

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from nilearn.glm.first_level import compute_regressor

import voxlight as vx

EVENTS = pd.DataFrame({"onset": [10.0, 30, 50], "duration": 2.0, "trial_type": ["a", "b", "a"]})
MASK = nib.Nifti1Image(np.ones((2, 2, 2), np.uint8), np.eye(4))


def bold(seed=0, step=2.0, unit="sec"):
    image = nib.Nifti1Image(np.random.default_rng(seed).normal(100, 1, (2, 2, 2, 40)), np.eye(4))
    image.header["pixdim"][4] = step
    image.header.set_xyzt_units("mm", unit)
    return image


def write_runs(folder, stems):
    """Write runs whose events name their image in the column `stem`."""
    images, tables = ([folder / f"{stem}_{end}" for stem in stems] for end in ("bold.nii", "events.tsv"))
    for i, stem in enumerate(stems):
        images[i].parent.mkdir(parents=True, exist_ok=True)
        bold(i).to_filename(images[i])
        EVENTS.assign(stem=stem).to_csv(tables[i], sep="\t", index=False)
    return images, tables


def warnings_of(series):
    return " ".join(note.text for note in series.notes if note.kind == "warning")


def test_files_are_paired_and_ordered_by_their_entities(tmp_path):
    stems = [f"sub-01_ses-{session}_task-x_run-{run}" for session in "ab" for run in (1, 2, 10)]
    images, tables = write_runs(tmp_path, stems)
    series = vx.load_series(sorted(images), tables[::-1], mask=MASK)
    assert [run.name for run in series.runs] == list(map(str, images))
    samples = series.estimate().samples
    assert list(samples) == ["condition", "subject", "session", "run", "onset", "duration", "stem"]
    assert [f"sub-{s.subject}_ses-{s.session}_task-x_run-{s.run}" for s in samples.itertuples()] == [*samples.stem]


@pytest.mark.parametrize(
    ("stems", "keys"),
    [
        (["task-b_run-1", "task-a_run-1"], [{"run": 1, "task": "b"}, {"run": 2, "task": "a"}]),
        (["day1/run-1", "day2/run-1"], [{"run": 1}, {"run": 2}]),
        (["first", "run-1"], [{"run": 1}, {"run": 2}]),
        (["sub-a/run-1", "sub-b/run-1"], [{"subject": "a", "run": 1}, {"subject": "b", "run": 1}]),
    ],
)
def test_different_files_get_different_keys(tmp_path, stems, keys):
    series = vx.load_series(*write_runs(tmp_path, stems), mask=MASK)
    assert [run.key for run in series.runs] == keys
    assert [run.events.stem[0] for run in series.runs] == stems


def test_columns_of_events_supply_keys_and_labels():
    tables = [EVENTS.assign(subject=name, run=7, condition="x", side=[1, 2, 1]) for name in "pq"]
    tables[1] = tables[1].assign(side=["1", "2", "left"])
    samples = vx.load_series([bold(0), bold(1)], tables, mask=MASK, label="side").estimate().samples
    assert samples.condition.tolist() == ["1", "2", "1", "1", "2", "left"]
    assert samples.subject.tolist() == [*"pppqqq"]
    assert set(samples.run) == {7}
    assert set(samples.events_condition) == {"x"}
    assert samples.trial_type.tolist() == [*"abaaba"]


def test_one_table_may_serve_every_run_and_a_doubtful_order_is_reported(tmp_path):
    images, tables = write_runs(tmp_path, ["scan1", "scan2", "scan3"])
    assert len(vx.load_series(images, tables[:1] * 3, mask=MASK).runs) == 3
    assert not warnings_of(vx.load_series(images, tables, mask=MASK))
    assert "same order" in warnings_of(vx.load_series(images, tables[::-1], mask=MASK))


def test_slips_in_the_lists_of_files(tmp_path):
    images, tables = write_runs(tmp_path, ["run-1", "run-2", "run-3", "run-1_echo-2", "sub-1_run-4"])
    copy = shutil.copy(images[0], tmp_path / "run-2_bold.copy.nii")
    for chosen, events, message in [
        (images[:3], tables[:2], "3 BOLD images.*2 tables"),
        (images[:2], tables[1:3], r"run-1_bold.nii has run-1.*run-\d_events.tsv"),
        ([images[0], images[0]], tables[:2], "run-1_bold.nii is given twice"),
        (images[:2], [tables[0], tables[0]], "run-1_events.tsv is given twice"),
        ([images[0], copy], tables[:2], "hold the same values"),
        (images[::3], tables[::3], "versions of one run"),
        (images[::4], tables[::4], "has no subject"),
        (images[:1], [tmp_path / "absent.tsv"], "absent.tsv .* does not exist"),
        (MASK, EVENTS, "not a time series"),
        (bold(), EVENTS.assign(run=[1, 1, 2]), "several runs"),
        (bold(), EVENTS.assign(onset=EVENTS.onset * 1000), "50000 s.*80 s.*milliseconds"),
        (bold(), EVENTS.assign(onset=EVENTS.onset * 2), "100 s.*80 s.*repetition time"),
        (bold(), EVENTS.assign(duration=500), "duration of 500 s.*milliseconds"),
    ]:
        with pytest.raises(vx.InputError, match=message):
            vx.load_series(chosen, events, mask=MASK)


@pytest.mark.parametrize(("step", "unit", "expected"), [(2000, "msec", 2), (1.72, "sec", 1.72), (2.5, "unknown", 2.5)])
def test_repetition_time_from_the_header(step, unit, expected):
    assert vx.load_series(bold(0, step, unit), EVENTS, mask=MASK).runs[0].tr == expected


@pytest.mark.parametrize(
    ("step", "unit", "tr"),
    [
        (2000, "sec", None),
        (2, "msec", None),
        (1, "unknown", None),
        (0, "sec", None),
        (2, "sec", 2000),
        (2, "sec", "2"),
    ],
)
def test_an_absurd_or_unset_repetition_time_is_refused(step, unit, tr):
    with pytest.raises(vx.InputError, match=r"repetition time.*tr="):
        vx.load_series(bold(0, step, unit), EVENTS, mask=MASK, tr=tr)


def test_the_option_beats_the_nearest_sidecar_which_beats_the_header(tmp_path):
    files = write_runs(tmp_path, ["sub-1/func/sub-1_task-x_run-1"])
    for name, value in [("task-x_bold.json", 2.2), ("task-y_bold.json", 9)]:
        (tmp_path / name).write_text(json.dumps({"RepetitionTime": value}))
    series = vx.load_series(*files, mask=MASK)
    assert series.runs[0].tr == 2.2
    assert "2.0 in the header" in warnings_of(series)
    files[0][0].with_suffix(".json").write_text('{"RepetitionTime": 2.4}')
    assert vx.load_series(*files, mask=MASK).runs[0].tr == 2.4
    assert vx.load_series(*files, mask=MASK, tr=1.5).runs[0].tr == 1.5


def test_missing_durations_and_early_ends_are_reported():
    series = vx.load_series(bold(), EVENTS.assign(duration=[3, "n/a", "n/a"], onset=[2, 9, 20]), mask=MASK)
    assert series.runs[0].events.duration.tolist() == [3, 0, 3]
    assert "not volumes" in warnings_of(series)


@pytest.mark.parametrize("step", [2000, 1])
def test_a_sidecar_overrules_a_wrong_header_and_says_so(tmp_path, step):
    bold(0, step).to_filename(tmp_path / "a.nii.gz")
    (tmp_path / "a.json").write_text('{"RepetitionTime": 2}')
    series = vx.load_series(tmp_path / "a.nii.gz", EVENTS, mask=MASK)
    assert series.runs[0].tr == 2
    assert f"but {step:.1f} in the header" in warnings_of(series)
    (tmp_path / "a.json").write_text('{"VolumeTiming": [0, 2, 7]}')
    with pytest.raises(vx.InputError, match="evenly spaced"):
        vx.load_series(tmp_path / "a.nii.gz", EVENTS, mask=MASK)


def test_afnis_and_freesurfers_headers(shared_data):
    from voxlight.io.images import open_image
    from voxlight.io.slices import sampling_times
    from voxlight.io.timing import repetition_times

    afni = open_image(shared_data / "formats/afni/example4d+orig.HEAD", "bold")
    freesurfer = nib.MGHImage(np.ones((2, 2, 2, 6), np.float32), np.eye(4))
    freesurfer.header["tr"] = 1500
    assert repetition_times([afni, open_image(freesurfer, "bold")], None)[0] == [3, 1.5]
    np.testing.assert_allclose(sampling_times([afni], [3], None)[0][0].slice_times_s[:2], [0.3260869, 1.826087])


def responding(events, heights, start_s=0.0):
    """Simulate a noiseless run with nilearn's regressors, of which each event's has its own height."""
    times = start_s + 2.0 * np.arange(60)
    regressors = [compute_regressor(([e.onset], [e.duration], [1]), "spm", times)[0][:, 0] for e in events.itertuples()]
    made = nib.Nifti1Image(np.ones((2, 2, 2, 1)) * (100 + np.dot(heights, regressors)), np.eye(4))
    made.header["pixdim"][4] = 2
    return made


def heights_of(series):
    patterns = series.clean(scale=None).estimate(method="glm")
    return patterns.samples, patterns.data[:, 0]


def test_unsorted_negative_and_unlabelled_events_are_all_modelled():
    events = pd.DataFrame({"onset": [60, -2, 34, 30, 85], "duration": 3, "trial_type": ["a", "b", "n/a", "a", "b"]})
    samples, heights = heights_of(vx.load_series(responding(events, [3, 1, 9, 2, 4]), events, mask=MASK))
    assert samples.onset.tolist() == [-2, 30, 60, 85]
    np.testing.assert_allclose(heights / heights[-1] * 4, [1, 2, 3, 4], rtol=0.05)


@pytest.mark.parametrize("source", ["option", "StartTime", "SliceTimingCorrected", "toffset"])
def test_data_corrected_to_the_middle_of_the_repetition_time(tmp_path, source):
    events = EVENTS.assign(onset=[10, 15, 61])
    run = responding(events, [1, 4, 2], start_s=1.0)
    naive = heights_of(vx.load_series(run, events, mask=MASK))[1]
    run.header["toffset"] = source == "toffset"
    run.to_filename(tmp_path / "a.nii")
    (tmp_path / "a.json").write_text(json.dumps({source: 1.0 if source == "StartTime" else True}))
    series = vx.load_series(tmp_path / "a.nii", events, mask=MASK, slice_time_ref=0.5 if source == "option" else None)
    heights = heights_of(series)[1]
    np.testing.assert_allclose(heights / heights[1] * 4, [1, 4, 2], rtol=0.04)
    assert naive[0] / naive[1] * 4 > 1.3


def test_impulses_a_missing_condition_and_labels_of_two_types(tmp_path):
    tables = [
        EVENTS.assign(duration=0, trial_type=labels) for labels in ([1, 2, 3], [1.0, np.nan, 2.0], ["1", "2", "x"])
    ]
    files = [tmp_path / f"{i}.tsv" for i in range(3)]
    for file, table in zip(files, tables, strict=True):
        table.to_csv(file, sep="\t", index=False, na_rep="n/a")
    patterns = vx.load_series([bold(i) for i in range(3)], files, mask=MASK).estimate()
    assert patterns.samples.groupby("run").condition.agg("".join).tolist() == ["123", "12", "12x"]
    assert np.isfinite(patterns.data).all()


def test_other_affines_are_refused_and_an_odd_mask_is_read():
    shifted = np.eye(4)
    shifted[0, 3] = 0.5
    with pytest.raises(vx.InputError, match=r"bold\[1\] is on another grid.*affine"):
        vx.load_series([bold(), nib.Nifti1Image(bold(1).dataobj, shifted)], [EVENTS] * 2, tr=2)
    mask = nib.Nifti1Image(np.array([1, np.nan, 0, 2, 0, 0, 0, 0]).reshape(2, 2, 2, 1), np.eye(4))
    data = vx.load_series(bold(), EVENTS, mask=mask).runs[0].data
    np.testing.assert_allclose(data, bold().get_fdata().reshape(8, -1)[[0, 3]].T)
    finer = nib.Nifti1Image(np.ones((4, 4, 2)), np.diag([0.5, 0.5, 0.5, 1]))
    assert vx.load_series(bold(), EVENTS, mask=finer, resample_mask=True).space.mask.sum() == 4


def test_one_image_of_several_runs_with_a_label_for_each_volume():
    labels = ["rest"] * 3 + ["a"] * 4 + ["rest"] * 3 + ["b"] * 5 + ["rest"] * 5
    samples = {"condition": labels * 2, "run": np.repeat([7, 3], 20), "volume": range(40)}
    motion = np.random.default_rng(0).normal(size=(40, 2))
    second, first = vx.load_series(bold(), samples=samples, mask=MASK, confounds=motion).runs
    assert (first.key, second.key) == ({"run": 7}, {"run": 3})
    np.testing.assert_allclose(second.data, bold().get_fdata().reshape(8, -1).T[20:])
    np.testing.assert_array_equal(second.confounds, motion[20:])
    events = second.events.query("condition != 'rest'")[["condition", "onset", "duration"]]
    assert events.to_numpy().tolist() == [["a", 6, 8], ["b", 20, 10]]
    for runs, message in [
        ([1] * 39 + ["１"], "row 40, among runs"),
        ([1, 2] * 20, "run 1 starts again in row 3"),
        (np.arange(40) // 2, "not a time series"),
    ]:
        with pytest.raises(vx.InputError, match=message):
            vx.load_series(bold(), samples=samples | {"run": runs}, mask=MASK)
