"""The small simulated files and the names that the manual's examples use. test_examples.py runs those."""

import os
import shutil
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
import scipy.io
from foreign import fmriprep_table, save_brik, save_mat, write
from meshes import cifti, gifti, gifti_mesh, grayordinates, hemisphere
from test_estimate_files import VALUES, write_feat, write_spm

import voxlight as vx
from voxlight.simulate.unit_files import data_files

collect_ignore = ["pictures.py", "reference.py"]

CLASSES = ["face", "house", "cat", "chair", "shoe"]
SUBJECTS = [f"{number:02}" for number in range(1, 11)]
RUNS = range(1, 7)
AFFINE = nib.affines.from_matvec(3.5 * np.eye(3), [22, -66, -20])


@pytest.fixture(scope="session")
def files(tmp_path_factory):
    """A folder with every file that an example reads without making it."""
    folder, rng = tmp_path_factory.mktemp("files"), np.random.default_rng(0)
    first, *_ = [_write_subject(folder, subject, rng) for subject in SUBJECTS]
    _write_tables(folder, rng)
    _write_first_subject(folder, *first)
    _write_other_programs(folder, first[1])
    _write_surfaces(folder, first[0][0].shape[3], rng)
    _write_units(folder)
    return folder


@pytest.fixture
def names(files, tmp_path, monkeypatch):
    """Enter a copy of that folder, and give the names that an example may use without defining them."""
    monkeypatch.chdir(shutil.copytree(files, tmp_path / "page", copy_function=os.link))
    bold, events = (sorted(Path("func").glob(f"*_{end}")) for end in ("bold.nii.gz", "events.tsv"))
    series = vx.load_series(bold, events, mask="brain.nii.gz")
    return {"vx": vx, "bold": bold, "events": events, "series": series, "patterns": series.clean().estimate()}


def _placed(values):
    image = nib.Nifti1Image(np.asarray(values), AFFINE)
    image.header["pixdim"][4] = 2
    image.header.set_xyzt_units("mm", "sec")
    return image


def _write_subject(folder, subject, rng):
    """Write raw BIDS runs, in which faces also raise the planted region's mean, as a localiser needs."""
    made = vx.simulate_bold(classes=CLASSES, n_runs=len(RUNS), shape=(10, 10, 8), effect=0.6, seed=int(subject))
    planted = made.planted.get_fdata() > 0

    def faces(events, times_s):
        since = times_s[:, None] - events.query("trial_type == 'face'")["onset"].to_numpy()
        return 2.0 * ((since > 4) & (since < 20)).any(axis=1, keepdims=True)

    bold, events = [_placed(image.dataobj) for image in made.with_signal(planted, faces).bold], []
    for run, image, table in zip(RUNS, bold, made.events, strict=True):
        n, stem = len(table), folder / f"bids/sub-{subject}/func/sub-{subject}_task-objects_run-{run}"
        more = {
            "view": np.where(table.groupby("trial_type").cumcount() == run % 2, "front", "side"),
            "animacy": np.where(table["trial_type"].isin(["face", "cat"]), "animate", "inanimate"),
            "rating": rng.normal(size=n).round(2),
            "orientation": rng.integers(180, size=n),
            "response_time": rng.uniform(0.4, 2.4, n).round(2),
        }
        events.append(table.assign(**more))
        write(Path(f"{stem}_bold.nii.gz"), image)
        write(Path(f"{stem}_events.tsv"), events[-1])
    write(folder / f"rois/sub-{subject}_ffa.nii.gz", _placed(made.planted.dataobj))
    return bold, events, made.mask.get_fdata() > 0, planted


def _write_tables(folder, rng):
    n = len(SUBJECTS)
    people = pd.DataFrame({"participant_id": [f"sub-{subject}" for subject in SUBJECTS]}).assign(
        group=["patient"] * 6 + ["control"] * (n - 6),
        age=rng.integers(18, 40, n),
        severity=rng.permutation(n) + 2,
        motion=rng.uniform(0.05, 0.3, n).round(2),
    )
    write(folder / "participants.tsv", people)
    write(folder / "bids/participants.tsv", people)
    write(folder / "bids/dataset_description.json", {"Name": "Simulated", "BIDSVersion": "1.9.0"})
    shape = rng.normal(size=len(CLASSES))
    pd.DataFrame(abs(shape - shape[:, None]), CLASSES, CLASSES).to_csv(folder / "shape.csv")
    np.save(folder / "eeg.npy", rng.normal(size=(48, 6, 11)))
    write(folder / "eeg.tsv", pd.DataFrame({"condition": ["a", "b"] * 24, "run": np.repeat(range(4), 12)}))


def _write_first_subject(folder, bold, events, brain, planted):
    """Write its runs under short names and as fMRIPrep would, its masks, and its patterns."""
    other = brain & ~planted & (np.indices(brain.shape)[0] < 4)
    masks = {"brain": brain, "bids/mask": brain, "ffa": planted, "ppa": other, "atlas": planted + 2 * other}
    for name, values in masks.items():
        write(folder / f"{name}.nii.gz", _placed(np.uint8(values)))
    prepared = folder / "study/derivatives/fmriprep"
    write(prepared / "dataset_description.json", {"GeneratedBy": [{"Name": "fMRIPrep", "Version": "23.2.0"}]})
    for run, image, table in zip(RUNS, bold, events, strict=True):
        stem, confounds = f"sub-01/func/sub-01_task-objects_run-{run}", fmriprep_table(image.shape[3], run)
        for start in (f"func/run-{run}", f"study/{stem}"):
            write(folder / f"{start}_bold.nii.gz", image)
            write(folder / f"{start}_events.tsv", table)
        write(folder / f"func/run-{run}_confounds.tsv", confounds)
        write(prepared / f"{stem}_desc-confounds_timeseries.tsv", confounds)
        write(prepared / f"{stem}_space-T1w_desc-preproc_bold.nii.gz", image)
        write(prepared / f"{stem}_space-T1w_desc-brain_mask.nii.gz", _placed(np.uint8(brain)))
    patterns = vx.load_series(bold, events, mask=folder / "brain.nii.gz").estimate()
    write(folder / "betas.nii.gz", patterns.space.to_image(patterns.data.T))
    write(folder / "samples.tsv", patterns.samples)
    np.save(folder / "betas.npy", patterns.data)
    labels = {"Y": patterns.data, "condVec": pd.factorize(patterns.samples["condition"])[0] + 1}
    labels["partVec"] = patterns.samples["run"].to_numpy(int)
    scipy.io.savemat(
        folder / "study.mat", {name: np.array([None, each], object)[[1] * 5] for name, each in labels.items()}
    )


def _write_other_programs(folder, events):
    onsets = {name: [table["onset"][table["trial_type"] == name] for table in events] for name in CLASSES[:2]}
    for name, runs in onsets.items():
        write(folder / f"{name}.1D", "".join(" ".join(map(str, own)) + "\n" for own in runs))
        for run, own in zip(RUNS, runs, strict=True):
            write(folder / f"timing/{name}_run{run}.txt", "".join(f"{onset} 16 1\n" for onset in own))
    for run in (1, 2):
        conditions = {"names": [*onsets], "onsets": [np.array([5.0]), np.array([20.0])], "durations": [8.0, 8.0]}
        save_mat(folder / f"run{run}.mat", conditions, "5")
        write_feat(folder / f"run{run}.feat", run, "reg_standard")
    write_spm(folder / "glm", [{"face_01": [2], "house_01": [12]}] * 2)
    labels = [f"{name}#{trial}_Coef" for name in onsets for trial in range(2 * len(RUNS))]
    save_brik(folder / "stats+tlrc.HEAD", VALUES[..., : len(labels)], labels)


def _write_surfaces(folder, n_volumes, rng, n=300):
    for side in ("left", "right"):
        letter = side[0]
        write(folder / f"surf/{letter}h.midthickness.surf.gii", gifti_mesh(*hemisphere(side, n), side))
        write(folder / f"surf/{letter}h.cortex.shape.gii", gifti(np.arange(n) > 20, side))
        for run in RUNS:
            values = rng.normal(100, 1, (n_volumes, n))
            write(folder / f"surf/run-{run}_hemi-{letter.upper()}_bold.func.gii", gifti(values, side))
    models = grayordinates(n)
    write(folder / "betas.dscalar.nii", cifti(rng.normal(size=(2 * len(CLASSES) * len(RUNS), len(models))), models))


def _write_units(folder):
    """Write spikes.tsv, trials.tsv and units.tsv, with the names that the face-patch demo gives them."""
    codes = {"view": vx.Code(["L90", "F", "R90"], clustering=0.8), "identity": vx.Code(["ID1", "ID2", "ID3"])}
    sheets = {area: vx.simulate_sheet(codes, size_mm=(4, 4, 3), seed=seed) for seed, area in enumerate(["AL", "AM"])}
    made = data_files(vx.simulate_spikes(sheets, n_units=42), vx.simulate_voxels(sheets))
    for name in ("spikes.tsv", "trials.tsv", "units.tsv"):
        (folder / name).write_bytes(made[name])
