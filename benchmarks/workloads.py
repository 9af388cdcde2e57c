"""Data and peers for the benchmarks. Simulated data are smoothed noise with a weak pattern for each class."""

import warnings
from functools import cache
from pathlib import Path
from time import perf_counter

import nibabel as nib
import numpy as np
import pandas as pd
from nilearn.decoding import SearchLight
from scipy.ndimage import gaussian_filter
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.model_selection import LeaveOneGroupOut
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import voxlight as vx
from voxlight.data.space import Volume

REAL_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
VOXEL_MM = 3.0
N_RUNS = 12
SMOOTHING_VOXELS = 0.85  # the standard deviation of a kernel of 6 mm FWHM


def design(counts, seed=0):
    """Make a table with ``counts`` trials of each class in every run, in random order."""
    rng, each = np.random.default_rng(seed), np.repeat(np.arange(len(counts)), counts)
    labels = np.concatenate([rng.permutation(each) for _ in range(N_RUNS)])
    samples = pd.DataFrame({"condition": labels, "run": np.repeat(range(N_RUNS), len(each))})
    return samples.assign(level=samples.groupby(["run", "condition"]).cumcount() % 2)


@cache
def simulated(counts, n_voxels=18_000, smoothing=SMOOTHING_VOXELS):
    """Fill a ball of about so many voxels."""
    radius, samples, rng = (3 * n_voxels / 4 / np.pi) ** (1 / 3), design(counts), np.random.default_rng(1)
    side = 2 * int(radius) + 1
    mask = np.square(np.indices((side,) * 3) - side // 2).sum(axis=0) <= radius**2
    noise = np.array([gaussian_filter(rng.normal(size=mask.shape), smoothing)[mask] for _ in samples.index])
    signal = 0.05 * rng.normal(size=(len(counts), mask.sum()))[samples["condition"]]
    space = Volume(mask, np.diag([VOXEL_MM] * 3 + [1]))
    return vx.Patterns((noise / noise.std() + signal).astype(np.float32), samples, space=space)


@cache
def haxby_volumes(*classes):
    """Load the volumes of ventral temporal cortex (Haxby et al. 2001), z-scored within runs."""
    folder = REAL_DATA / "haxby_vt"
    patterns = vx.load_patterns(folder / "volumes.nii.gz", folder / "samples.tsv", mask=folder / "mask.nii.gz")
    by_run = pd.DataFrame(patterns.data).groupby(patterns.samples["run"])
    data = ((patterns.data - by_run.transform("mean")) / by_run.transform("std")).to_numpy()
    rows = patterns.samples["condition"].isin(classes) | (not classes)
    space = Volume(patterns.space.mask, np.diag([VOXEL_MM] * 3 + [1]))
    return vx.Patterns(data[rows], patterns.samples[rows], space=space)


def middle(patterns, count):
    """Make a mask of the centres nearest the middle, whose spheres are the fullest."""
    voxels, grid = patterns.space.voxels, np.zeros(patterns.space.mask.shape, np.uint8)
    grid[tuple(voxels[np.square(voxels - voxels.mean(axis=0)).sum(axis=1).argsort()[:count]].T)] = 1
    return nib.Nifti1Image(grid, patterns.space.affine)


def scaled(*steps):
    return make_pipeline(StandardScaler(), *steps)


def svc(C=1.0):
    return SVC(kernel="linear", C=C, class_weight="balanced", break_ties=True)


PEERS = {
    "svm": scaled(svc()),
    "ridge": scaled(RidgeClassifier(alpha=123)),
    "lda": scaled(LinearDiscriminantAnalysis(solver="lsqr", shrinkage="auto")),
    "gnb": scaled(GaussianNB()),
    "logistic": scaled(LogisticRegression(class_weight="balanced")),
}


def timed(work):
    start = perf_counter()
    work()
    return perf_counter() - start


def nilearn_seconds(patterns, estimator, radius=3, cv=None, scoring="accuracy"):
    """Give nilearn's time for one more sphere: the difference between two calls, so its set-up is left out."""
    space = patterns.space
    images = nib.Nifti1Image(np.nan_to_num(np.asarray(space.to_image(patterns.data.T).dataobj)), space.affine)
    mask = nib.Nifti1Image(space.mask.astype(np.uint8), space.affine)
    labels, runs = patterns.samples["condition"].to_numpy(), patterns.samples["run"].to_numpy()

    def run(count):
        options = {"radius": radius * VOXEL_MM + 0.01, "estimator": estimator, "cv": cv or LeaveOneGroupOut()}
        with warnings.catch_warnings(action="ignore"):
            peer = SearchLight(mask, middle(patterns, count), scoring=scoring, **options)
            return timed(lambda: peer.fit(images, labels, groups=None if cv else runs))

    one = min(run(1) for _ in range(2))
    more = int(np.clip(3 / max((run(3) - one) / 2, 0.03), 3, 60))
    return (run(1 + more) - one) / more


def voxlight_seconds(patterns, radius=3, **options):
    """Give the time of a whole call on one worker, for each sphere, on enough of them to take about a second."""
    limit, count = min(8000, patterns.data.shape[1]), 1

    def run():
        centers = middle(patterns, count)
        return timed(
            lambda: vx.searchlight(patterns, radius_mm=radius * VOXEL_MM, centers=centers, workers=1, **options)
        )

    run()
    while (seconds := run()) < 0.7 and count < limit:
        count = min(int(count * min(1.2 / seconds, 10)), limit)
    return (min(seconds, run()) if seconds < 3 else seconds) / count
