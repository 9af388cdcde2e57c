"""A small simulated BIDS folder, and study files for it."""

import json
import sys
from pathlib import Path

import voxlight as vx

COMMAND = [sys.executable, "-m", "voxlight"]
DATA = '[data]\ncall = "load_bids"\nfolder = "bids"\nmask = "bids/mask.nii.gz"\n'
DECODE = '[analyses.faces]\ncall = "decode"\nmodel = "ridge"\nn_permutations = 19\n'


def write_bids(root, n_subjects=3, classes=("face", "house"), shape=(10, 10, 8)):
    root.mkdir(parents=True)
    (root / "dataset_description.json").write_text(json.dumps({"Name": "Simulated", "BIDSVersion": "1.9.0"}))
    for number in range(1, n_subjects + 1):
        runs = vx.simulate_bold(classes=classes, n_runs=4, shape=shape, effect=1, seed=number)
        folder = root / f"sub-{number:02d}" / "func"
        folder.mkdir(parents=True)
        for run, (image, events) in enumerate(zip(runs.bold, runs.events, strict=True), 1):
            stem = folder / f"sub-{number:02d}_task-x_run-{run}"
            image.to_filename(f"{stem}_bold.nii")
            events.to_csv(f"{stem}_events.tsv", sep="\t", index=False)
    runs.mask.to_filename(root / "mask.nii.gz")


def write_study(folder, *tables):
    path = Path(folder, "study.toml")
    path.write_text("\n".join(['out = "out"', *tables]), encoding="utf-8")
    return path


def result(folder, subject, name):
    owner = "group" if subject is None else f"sub-{subject}"
    return vx.load_result(folder / "out" / owner / f"{owner}_desc-{name}")
