"""Time recursive elimination and bilinear logistic regression beside loops over scikit-learn, each on one core.

    python benchmarks/space_time.py [elimination] [bilinear]

The data are simulated. scikit-learn does a part of the work, and its time is scaled to the whole.
"""

import logging
import sys
import warnings
from functools import partial

import numpy as np
from printing import MISSED, header, ratio, row, spell
from scipy.ndimage import gaussian_filter
from sklearn.linear_model import LogisticRegression
from threadpoolctl import threadpool_limits
from workloads import svc, timed

import voxlight as vx
from voxlight.models.svm.elimination import plan_sizes

N_PERMUTATIONS = 1000


def eliminate_by_hand(x, y, test):
    train, held = x[~test], x[test]
    for size in [*plan_sizes(x.shape[1], 0.13, 100)[1:], 0]:
        model = svc().fit(train, y[~test])
        model.predict(held)
        kept = np.sort(np.argsort(-np.abs(model.coef_[0]))[:size])
        train, held = np.ascontiguousarray(train[:, kept]), held[:, kept]


def elimination():
    rng, runs, y = np.random.default_rng(0), np.repeat(range(12), 18), np.tile(np.repeat([0, 1], 9), 12)
    x = gaussian_filter(rng.normal(size=(216, 40_000)), (0, 0.7))
    x = x / x.std() + np.outer(y, 0.4 * rng.normal(size=40_000) * (np.arange(40_000) < 400))
    ours = partial(vx.eliminate, scaling="none", workers=1)
    ours(vx.Patterns(x[:, :200], {"condition": y, "run": runs}))
    seconds = timed(lambda: ours(vx.Patterns(x, {"condition": y, "run": runs})))
    each = np.mean([timed(partial(eliminate_by_hand, x, y, runs == run)) for run in (0, 1)])
    header("216 × 40,000, 12 folds", "scikit-learn", "voxlight, all of `eliminate`", "Ratio (target)")
    row(
        "the curve and the nested estimate, each training set once",
        spell(78 * each),
        spell(seconds),
        ratio("nested", 78 * each / seconds, 20),
    )
    row("the curve alone", spell(12 * each), spell(seconds), f"{12 * each / seconds:.3g}×")


def alternate(x, y, penalty, start=None):
    """Fit the same objective, until W changes by less than a thousandth."""
    v = np.linalg.svd(x[y].mean(axis=0) - x[~y].mean(axis=0), full_matrices=False)[2][0] if start is None else start
    before, scale = 0, 1 / (penalty * len(y))
    for _ in range(100):
        u = LogisticRegression(C=scale / np.linalg.norm(v), l1_ratio=1, solver="liblinear").fit(x @ v, y).coef_[0]
        if not u.any():
            break
        v = LogisticRegression(C=scale * np.linalg.norm(v) / np.abs(u).sum()).fit(u @ x, y).coef_[0]
        weights = np.outer(u, v)
        if np.abs(weights - before).max() < 1e-3 * np.abs(weights).max():
            break
        before = weights
    return v


def bilinear():
    rng, runs, lags = np.random.default_rng(0), np.repeat(range(3), 120), np.arange(0, 16, 2)
    y = np.concatenate([rng.permutation(120) % 2 == 0 for _ in range(3)])
    x = gaussian_filter(rng.normal(size=(360, 100, 8)), (0, 0.7, 0.8))
    x = x / x.std() + 0.4 * y[:, None, None] * np.outer(np.arange(100) < 30, [0, -0.2, 0.8, 1, 0.5, 0.1, -0.1, -0.1])
    ours = partial(vx.bilinear, x, samples={"condition": y, "run": runs}, lags_s=lags, folds="consecutive", workers=1)
    penalty = ours(n_permutations=2).penalty
    v, rows = alternate(x, y, penalty), np.arange(360)
    left_out = np.mean([timed(partial(alternate, x[rows != i], y[rows != i], penalty, v)) for i in range(10)])
    shuffled = [rng.permutation(y) for _ in range(10)]
    whole, fold = (
        np.mean([timed(partial(alternate, x[:n], own[:n], penalty)) for own in shuffled]) for n in (360, 324)
    )
    theirs = 360 * left_out + (N_PERMUTATIONS + 1) * (whole + 10 * fold)
    seconds = timed(partial(ours, penalty=penalty, n_permutations=N_PERMUTATIONS))
    header(
        "360 × 100 × 8: 10 folds, jackknife, 1,000 permutations of both", "scikit-learn", "voxlight", "Ratio (target)"
    )
    row("one penalty", spell(theirs), spell(seconds), ratio("bilinear", theirs / seconds, 20))
    row("nested penalties, by run", "", spell(timed(partial(ours, folds="run"))), "")


if __name__ == "__main__":
    logging.getLogger("voxlight").setLevel(logging.ERROR)
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        for part in elimination, bilinear:
            if part.__name__ in (sys.argv[1:] or [part.__name__]):
                part()
    sys.exit(f"Missed: {'; '.join(MISSED)}" if MISSED else 0)
