"""Simulated patterns, and a plain cross-validation loop to hold the engine against."""

import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import voxlight as vx
from voxlight.data.space import Volume
from voxlight.design.folds import Fold
from voxlight.design.sets import Sets


def design(counts=(4, 4), n_runs=6, seed=0, block=1):
    """Make a table in which each run holds ``counts`` trials (or blocks) of each class, in random order."""
    rng = np.random.default_rng(seed)
    each = np.repeat(np.arange(len(counts)), counts)
    codes = np.repeat(np.concatenate([rng.permutation(each) for _ in range(n_runs)]), block)
    names = np.array([f"c{code}" for code in range(len(counts))])
    return pd.DataFrame({"condition": names[codes], "run": np.repeat(np.arange(n_runs), len(each) * block)})


def flat(counts=(4, 4), n_runs=6, n_features=30, effect=0.3, seed=0, block=1):
    """Make patterns of correlated features in different units, with a planted pattern for each class."""
    rng, samples = np.random.default_rng(seed + 1000), design(counts, n_runs, seed, block)
    noise = gaussian_filter(rng.normal(size=(len(samples), n_features)), (0, 0.7))
    signal = rng.normal(size=(len(counts), n_features))[pd.factorize(samples["condition"])[0]]
    return vx.Patterns((noise / noise.std() + effect * signal) * rng.uniform(0.5, 3, n_features) + 5, samples)


def volume(counts=(2, 2), n_runs=6, shape=(7, 6, 5), effect=0.0, seed=0, voxel_mm=3.0):
    """Make patterns on a grid, with a pattern planted in the 27 voxels at its first corner."""
    rng, samples = np.random.default_rng(seed + 1000), design(counts, n_runs, seed)
    grid = rng.normal(size=(len(samples), *shape))
    signal = rng.normal(size=(len(counts), 3, 3, 3))
    grid[:, :3, :3, :3] += effect * signal[pd.factorize(samples["condition"])[0]]
    mask = np.ones(shape, bool)
    mask[-2:, -2:, :2] = False
    return vx.Patterns(grid[:, mask], samples, space=Volume(mask, np.diag([voxel_mm] * 3 + [1])))


def problem(patterns, n_labelings=1, seed=0):
    """Give the arguments of ``Model.decide``: one set, folds by run, and the true labels followed by shuffles."""
    rng, runs = np.random.default_rng(seed), patterns.samples["run"].to_numpy()
    targets = np.tile(pd.factorize(patterns.samples["condition"])[0].astype(np.int16), (n_labelings, 1))
    for run in np.unique(runs):
        targets[1:, runs == run] = rng.permuted(targets[1:, runs == run], axis=1)
    folds = [Fold(np.flatnonzero(runs != r), np.flatnonzero(runs == r), runs[runs != r]) for r in np.unique(runs)]
    return patterns.data, Sets.of([np.arange(patterns.data.shape[1])]), folds, targets


def svc(C=1.0, **options):
    return SVC(kernel="linear", C=C, class_weight="balanced", break_ties=True, **options)


def scaled(*steps):
    return make_pipeline(StandardScaler(), *steps)


def by_hand(estimator, data, folds, targets, method="decision_function"):
    """Fit an estimator for each labeling and fold. Give its outputs as (n_labelings, n_outputs, n_tests)."""

    def run(fold, labels):
        fitted = clone(estimator).fit(data[fold.train], labels[fold.train])
        return getattr(fitted, method)(data[fold.test]).reshape(len(fold.test), -1)

    return np.array([np.vstack([run(fold, labels) for fold in folds]).T for labels in targets])


def cross_validate(estimator, data, labels, runs):
    """Give balanced accuracy, pooled over folds that each leave out a run."""
    labels, predicted = np.asarray(labels), np.array(labels)
    for run in np.unique(runs):
        test = np.asarray(runs) == run
        predicted[test] = clone(estimator).fit(data[~test], labels[~test]).predict(data[test])
    return np.mean([np.mean(predicted[labels == name] == name) for name in np.unique(labels)])
