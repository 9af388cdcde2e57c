"""Decoding of regions and searchlights, by each model and wrapper."""

import nibabel as nib
import numpy as np
import pandas as pd
from nilearn.decoding import SearchLight
from scipy.ndimage import gaussian_filter
from sklearn.calibration import CalibratedClassifierCV
from sklearn.decomposition import PCA
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import GridSearchCV, LeaveOneGroupOut, cross_val_score
from workloads import PEERS, middle, scaled, svc

import voxlight as vx
from cases import Work, analysis, case

N_RUNS = 7


def _files(folder, counts, n_voxels):
    """Write smooth noise on voxels of 2 × 2 × 2.6 mm, with a weak pattern for each class, and load it."""
    rng, side = np.random.default_rng(0), round(n_voxels ** (1 / 3))
    labels = np.concatenate([rng.permutation(np.repeat(range(len(counts)), counts)) for _ in range(N_RUNS)])
    grid = gaussian_filter(rng.standard_normal((side, side, side, len(labels)), np.float32), (0.8, 0.8, 0.6, 0))
    grid += 0.1 * grid.std() * rng.standard_normal((side, side, side, len(counts)), np.float32)[..., labels]
    for name, values in {"betas": grid, "mask": np.ones(grid.shape[:3], np.uint8)}.items():
        nib.Nifti1Image(values, np.diag([2, 2, 2.6, 1])).to_filename(folder / f"{name}.nii")
    samples = pd.DataFrame({"condition": labels, "run": np.repeat(range(N_RUNS), sum(counts))})
    samples.to_csv(folder / "samples.tsv", sep="\t", index=False)
    return vx.load_patterns(folder / "betas.nii", folder / "samples.tsv", mask=folder / "mask.nii")


def _command(name, *more):
    return [name, "--betas", "betas.nii", "--samples", "samples.tsv", "--mask", "mask.nii", "--out", "out", *more]


def _shape(patterns, n_permutations):
    return "{:,} × {:,}, {:,} permutations".format(*patterns.data.shape, n_permutations)


def _decode(patterns, model, peer, n_permutations, command=()):
    x, samples = patterns.data, patterns.samples
    labels = np.random.default_rng(0).permutation(samples["condition"]) if n_permutations else samples["condition"]
    return Work(
        _shape(patterns, n_permutations),
        lambda: vx.decode(patterns, model=model, n_permutations=n_permutations),
        lambda: cross_val_score(peer, x, labels, groups=samples["run"], cv=LeaveOneGroupOut()),
        1 / (n_permutations + 1),
        command,
    )


@analysis
def many_features(size, folder):
    return _decode(_files(folder, (5, 3, 4), 20_000 * size), "svm", PEERS["svm"], 1000, _command("decode"))


@analysis
def many_features_untested(size, folder):
    return _decode(_files(folder, (5, 3, 4), 20_000 * size), "svm", PEERS["svm"], 0)


@case(2, growth=100)
def many_samples(size, folder):
    return _decode(_files(folder, (max(int(30 * size), 3), max(int(20 * size), 2)), 700), "svm", PEERS["svm"], 0)


@case(2, growth=100)
def many_samples_tested(size, folder):
    return _decode(_files(folder, (max(int(12 * size), 2), max(int(8 * size), 1)), 700), "svm", PEERS["svm"], 50)


@case(2, growth=100)
def many_classes(size, folder):
    return _decode(_files(folder, (1,) * max(int(9 * size), 3), 1000), "svm", PEERS["svm"], 20)


def _with_model(name, model, peer, n_permutations=0, n_voxels=3000):
    def make(size, folder):
        return _decode(_files(folder, (7, 5, 6), n_voxels * size), model, peer, n_permutations)

    make.__name__ = name
    analysis(make)


for _name in "ridge", "gnb", "logistic":
    _with_model(_name, _name, PEERS[_name])
_with_model("lda", "lda", PEERS["lda"], n_voxels=100)
_with_model("anova", vx.SelectANOVA(k=100), scaled(SelectKBest(k=100), svc()), 100)
_with_model("pca", vx.PCA(n_components=15), scaled(PCA(15), svc()))
_with_model("platt", vx.Platt(), CalibratedClassifierCV(PEERS["svm"], cv=N_RUNS - 1, ensemble=False), n_voxels=500)
_GRID = [0.01, 0.1, 1, 10, 100, 1e3, 1e4]
_with_model(
    "tuned",
    vx.Tuned(n_fine=0),
    GridSearchCV(scaled(RidgeClassifier()), {"ridgeclassifier__alpha": _GRID}, cv=N_RUNS - 1),
    n_voxels=150,
)


@analysis
def many_regions(size, folder):
    patterns = _files(folder, (3, 2), 15_000 * size)
    atlas = np.arange(patterns.data.shape[1]) // 150 + 1
    nib.save(patterns.space.to_image(atlas), folder / "atlas.nii")
    one = _decode(patterns.select(features=atlas == 1), "svm", PEERS["svm"], 200)
    return Work(
        f"{atlas.max():,} regions, {_shape(patterns, 200)}",
        lambda: vx.decode(patterns, rois=folder / "atlas.nii", n_permutations=200),
        one.peer,
        one.peer_share / atlas.max(),
        _command("decode", "--atlas", "atlas.nii", "--n-permutations", 200),
    )


def _searchlight(patterns, folder, model, n_permutations, correction="max"):
    samples, options = patterns.samples, {"model": model, "n_permutations": n_permutations, "correction": correction}
    peer = SearchLight(folder / "mask.nii", middle(patterns, 25), 6.5, PEERS[model], cv=LeaveOneGroupOut())
    flags = [word for name, value in options.items() for word in (f"--{name.replace('_', '-')}", value)]
    return Work(
        _shape(patterns, n_permutations),
        lambda: vx.searchlight(patterns, radius_mm=6.5, **options),
        lambda: peer.fit(folder / "betas.nii", samples["condition"], groups=samples["run"]),
        25 / patterns.data.shape[1] / (n_permutations + 1),
        _command("searchlight", "--radius-mm", 6.5, *flags),
    )


@analysis
def searchlight(size, folder):
    return _searchlight(_files(folder, (2, 1), 30_000 * size), folder, "svm", 0)


@analysis
def searchlight_tfce(size, folder):
    return _searchlight(_files(folder, (2, 1), 20_000 * size), folder, "gnb", 30, "tfce")
