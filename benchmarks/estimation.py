"""Time loading, cleaning and least-squares-separate beside nilearn, and hold each against its target.

    python benchmarks/estimation.py

The data are 12 simulated, gzipped runs of 64 × 64 × 40 × 300, with 60 rapid trials each. Both programs may use all
cores. nilearn is timed on a part of the work, which is scaled to the whole. The exit status is 1 if a target is missed.
"""

import logging
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path
from time import perf_counter

import nibabel as nib
import numpy as np
import pandas as pd
from isal import igzip

import voxlight as vx

SHAPE, N_VOLUMES, N_RUNS, N_TRIALS, TR = (64, 64, 40), 300, 12, 60, 2.0
PEER_RUNS, PEER_TRIALS = 2, 2
AFFINE = np.diag([3.0, 3.0, 3.0, 1.0])


def write_data(folder):
    """Write noise in an ellipsoid, and give its number of voxels."""
    rng = np.random.default_rng(0)
    axes = np.meshgrid(*(np.linspace(-1, 1, n) for n in SHAPE), indexing="ij")
    mask = sum(axis**2 for axis in axes) <= 0.9
    nib.Nifti1Image(mask.astype(np.uint8), AFFINE).to_filename(folder / "mask.nii.gz")
    noise = rng.integers(0, 40, (N_VOLUMES, *SHAPE[::-1]), dtype=np.int16) + np.int16(1000) * mask.T
    for run in range(N_RUNS):
        image = nib.Nifti1Image(np.roll(noise, 7 * run, axis=0).T, AFFINE)
        image.header.set_zooms((3, 3, 3, TR))
        image.header.set_xyzt_units("mm", "sec")
        (folder / f"run-{run + 1:02}_bold.nii.gz").write_bytes(igzip.compress(image.to_bytes(), 1))
        onsets, labels = 10 + np.cumsum(rng.uniform(3, 15, N_TRIALS)).round(2) * 0.9, ["a", "b"] * (N_TRIALS // 2)
        events = pd.DataFrame({"onset": onsets, "duration": 1.0, "trial_type": rng.permutation(labels)})
        events.to_csv(folder / f"run-{run + 1:02}_events.tsv", sep="\t", index=False)
    return int(mask.sum())


def listed(folder):
    return sorted(folder.glob("*_bold.nii.gz")), sorted(folder.glob("*_events.tsv")), folder / "mask.nii.gz"


def voxlight_alone(folder):
    """Print the seconds to clean data and to estimates, and the peak bytes. This runs in a new process."""
    logging.getLogger("voxlight").setLevel(logging.ERROR)
    (bold, events, mask), load = listed(folder), vx.load_series
    start = perf_counter()
    clean = load(bold, events, mask=mask).clean()
    cleaned = perf_counter()
    patterns = clean.estimate(method="lss")
    done = perf_counter()
    assert len(patterns.data) == N_RUNS * N_TRIALS
    np.save(folder / "first_trials.npy", patterns.data[:PEER_TRIALS])
    # Linux only. getrusage would report the parent process's peak.
    peak = 1024 * int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
    print(cleaned - start, done - start, peak)


def nilearn_masker_seconds(folder):
    from nilearn.maskers import NiftiMasker

    bold, _, mask = listed(folder)
    masker = NiftiMasker(mask, detrend=True, standardize="psc").fit()
    start = perf_counter()
    for run in bold[:PEER_RUNS]:
        masker.transform(run)
    return (perf_counter() - start) * N_RUNS / PEER_RUNS


def nilearn_trials(folder):
    """Fit one GLM for each trial, as nilearn's recipe does, but with OLS and on an image that is read only once."""
    from nilearn.glm.first_level import FirstLevelModel

    bold, tables, mask = listed(folder)
    events, inside, betas = pd.read_csv(tables[0], sep="\t"), nib.load(mask).get_fdata() > 0, []
    start = perf_counter()
    image = nib.load(bold[0])
    image = nib.Nifti1Image(np.asarray(image.dataobj), image.affine, image.header)
    read = perf_counter()
    for trial in range(PEER_TRIALS):
        options = {"hrf_model": "spm", "drift_model": "polynomial", "drift_order": 2, "noise_model": "ols"}
        model = FirstLevelModel(t_r=TR, mask_img=mask, **options)
        model.fit(image, events.assign(trial_type=np.where(events.index == trial, "this", "others")))
        betas.append(model.compute_contrast("this", output_type="effect_size").get_fdata()[inside])
    return N_RUNS * (read - start + (perf_counter() - read) * N_TRIALS / PEER_TRIALS), np.array(betas)


def measure(folder):
    """Give each row's cells, and whether it meets its target."""
    n_voxels = write_data(folder)
    done = subprocess.run([sys.executable, __file__, folder], stdout=subprocess.PIPE, check=True)
    cleaning, whole, peak = map(float, done.stdout.split())
    masker, (recipe, betas) = nilearn_masker_seconds(folder), nilearn_trials(folder)
    agreement = np.corrcoef(betas.ravel(), np.load(folder / "first_trials.npy").ravel())[0, 1]
    data = 4 * n_voxels * N_VOLUMES * N_RUNS
    limit, rows = 2 * data + 500e6, []
    for name, theirs, part, ours, target in (
        ("load and clean", masker, f"{PEER_RUNS} runs", cleaning, 2),
        (f"load, clean and {N_RUNS * N_TRIALS} LSS estimates", recipe, f"{PEER_TRIALS} trials", whole, 20),
    ):
        cells = name, f"{theirs:,.0f} s (scaled from {part})", f"{ours:.1f} s", f"{theirs / ours:,.1f}× ({target}×)"
        rows.append((cells, theirs / ours >= target))
    memory = f"peak memory, for {data / 1e6:,.0f} MB of masked float32 data ({n_voxels:,} voxels)"
    rows.append(((memory, "", f"{peak / 1e6:,.0f} MB", f"under {limit / 1e6:,.0f} MB"), peak < limit))
    rows.append((("correlation with nilearn's betas", "", f"{agreement:.5f}", "over 0.999"), agreement > 0.999))
    return rows


def main():
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as folder:
        rows = measure(Path(folder))
    print("| 12 gzipped runs of 64 × 64 × 40 × 300, all cores | nilearn | voxlight | Ratio (target) |")
    print("| --- | --- | --- | --- |")
    for cells, met in rows:
        print(f"| {' | '.join(cells)}{'' if met else ' MISSED'} |")
    missed = [cells[0] for cells, met in rows if not met]
    sys.exit(f"Missed: {'; '.join(missed)}" if missed else 0)


if __name__ == "__main__":
    voxlight_alone(Path(sys.argv[1])) if sys.argv[1:] else main()
