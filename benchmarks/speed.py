"""Time voxlight beside its peers, and hold each ratio against its target.

    python benchmarks/speed.py [PART ...]

Everything runs on one core unless a row says otherwise. The exit status is 1 if a target is missed.
"""

import logging
import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from nilearn.maskers import NiftiMasker
from printing import MISSED, header, held, ratio, row, spell
from sklearn import config_context
from sklearn.decomposition import PCA
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import GridSearchCV, LeaveOneGroupOut, permutation_test_score
from sklearn.svm import _libsvm
from threadpoolctl import threadpool_limits
from workloads import (
    PEERS,
    REAL_DATA,
    design,
    haxby_volumes,
    middle,
    nilearn_seconds,
    scaled,
    simulated,
    svc,
    timed,
    voxlight_seconds,
)

import voxlight as vx
from voxlight.models.svm import model as svm

ONE, FOUR, EIGHT_WAY, NINE = (1, 1), (4, 4), (1,) * 8, (9, 9)


def compare(name, patterns, model, peer, targets=(5, 5), radius=3, cv=None, n_permutations=1000, **options):
    theirs, cells = nilearn_seconds(patterns, peer, radius, cv), []
    for n, target in zip((0, n_permutations), targets, strict=True):
        labelings = max(n * (2 if "across" in options else 1), 1)
        ours = voxlight_seconds(patterns, radius, model=model, n_permutations=n, **options) / labelings
        cells += [spell(ours), ratio(name, theirs / ours, target)]
    row(name, spell(theirs), *cells)


def compare_header():
    header("Case", "nilearn", "Lone map", "Ratio (target)", "Per labeling", "Ratio (target)")


def searchlights():
    compare_header()
    for name, counts, targets in [
        ("svm", ONE, (500, 3000)),
        ("svm", FOUR, (40, 350)),
        ("svm", EIGHT_WAY, (45, 110)),
        ("svm", NINE, (12, 40)),
        ("ridge", FOUR, (40, 10_000)),
        ("lda", FOUR, (40, 10_000)),
        ("gnb", FOUR, (4000, 10_000)),
        ("logistic", FOUR, (5, 5)),
    ]:
        compare(f"{name}, {len(counts)} × {counts[0]} × 12", simulated(counts), name, PEERS[name], targets)


def others():
    compare_header()
    usual, peer = simulated(FOUR), PEERS["svm"]
    for radius in 2, 4:
        compare(f"radius of {radius} voxels", usual, "svm", peer, radius=radius)
    for C in 0.01, 100:
        compare(f"C = {C}", usual, vx.SVM(C), scaled(svc(C)))
    compare("unbalanced, 7 and 1 a run", simulated((7, 1)), "svm", peer)
    compare("unsmoothed noise", simulated(FOUR, smoothing=0), "svm", peer)
    compare("noise of 12 mm FWHM", simulated(FOUR, smoothing=1.7), "svm", peer)
    runs, levels = usual.samples["run"].to_numpy(), usual.samples["level"].to_numpy()
    cells = [(runs == run, levels == level) for run in range(12) for level in range(2)]
    splits = [(np.flatnonzero(~run & ~level), np.flatnonzero(run & level)) for run, level in cells]
    compare("across 2 levels", usual, "svm", peer, cv=splits, across="level")
    compare("ANOVA, top 30", usual, vx.SelectANOVA(k=30), scaled(SelectKBest(k=30), svc()))
    compare("PCA, 20 components", usual, vx.PCA(n_components=20), scaled(PCA(20), svc()))
    if REAL_DATA.is_dir():
        for radius in 2, 3:
            compare(f"Haxby, 216 volumes, radius {radius}", haxby_volumes("face", "house"), "svm", peer, radius=radius)
        for name in "svm", "ridge", "lda", "gnb", "logistic":
            compare(f"Haxby, 864 volumes, 8-way, {name}", haxby_volumes(), name, PEERS[name], n_permutations=40)


def generic():
    """Compile for the oldest processors of this architecture, while the peer keeps its own optimised libraries."""
    if os.environ.get("NUMBA_CPU_NAME") != "generic":
        if subprocess.run(
            [sys.executable, __file__, "generic"], env=os.environ | {"NUMBA_CPU_NAME": "generic"}
        ).returncode:
            MISSED.append("generic")
        return
    compare_header()
    for name, counts in ("svm", FOUR), ("svm", EIGHT_WAY), ("ridge", FOUR), ("gnb", FOUR):
        compare(f"generic {name}, {len(counts)} × {counts[0]} × 12", simulated(counts), name, PEERS[name])


def solver():
    """A permuted fit beside LIBSVM on a ready kernel, and the solver's products beside BLAS's."""
    square = np.random.default_rng(0).random((1500, 1500), np.float32)
    peak = 2 * 1500**3 / min(timed(lambda: square @ square) for _ in range(5))
    header("Design", "LIBSVM", "voxlight", "Ratio (target)", f"Share of BLAS's {peak / 1e9:.0f} GFLOP/s")
    for counts in ONE, FOUR, NINE, EIGHT_WAY:
        patterns, rng = simulated(counts), np.random.default_rng(0)
        train = (patterns.samples["run"] > 0).to_numpy()
        x = patterns.data[:, np.asarray(middle(patterns, 123).dataobj)[patterns.space.mask] > 0].astype(float)
        x, labels = (x - x[train].mean(axis=0)) / x[train].std(axis=0), patterns.samples["condition"].to_numpy(float)
        fit = partial(_libsvm_fold, x[train] @ x[train].T, x[~train] @ x[train].T)
        theirs = np.mean([timed(partial(fit, rng.permutation(labels[train]))) for _ in range(200)])
        ours = voxlight_seconds(patterns) / 12_000
        share = f"{_product_rate(patterns) / peak:.0%}" if len(counts) == 2 else ""
        row(f"{len(counts)} × {counts[0]} × 12", spell(theirs), spell(ours), ratio("LIBSVM", theirs / ours, 30), share)


def _libsvm_fold(train, test, labels):
    """Fit and predict through scikit-learn's thinnest wrapper, which checks nothing."""
    _libsvm.set_verbosity_wrap(0)
    _libsvm.predict(test, *_libsvm.fit(train, labels, kernel="precomputed")[:7], kernel="precomputed")


def _product_rate(patterns):
    """Count 2n² operations for each iteration of each labeling, over the solver's whole time."""
    solve, spent = svm.solve_in_panel, np.zeros(2)

    def counted(grams, *rest):
        iterations = []
        seconds = timed(lambda: iterations.append(solve(grams, *rest)))
        spent[:] += 2 * grams.n**2 * iterations[0], seconds

    svm.solve_in_panel = counted
    vx.searchlight(patterns, centers=middle(patterns, 3), workers=1)
    svm.solve_in_panel = solve
    return spent[0] / spent[1]


def regions():
    header("`decode`, 1,000 permutations", "scikit-learn", "voxlight", "Ratio (target)")
    rng = np.random.default_rng(0)
    for name, counts, n_features, model, target, n_timed in [
        ("SVM, 96 × 500", FOUR, 500, "svm", 150, 30),
        ("SVM, 216 × 40,000", NINE, 40_000, "svm", 2000, 1),
        ("nested ridge, 96 × 500", FOUR, 500, vx.Tuned("ridge"), 500, 1),
    ]:
        samples = design(counts)
        patterns = vx.Patterns(rng.normal(size=(len(samples), n_features)), samples)
        arguments = patterns.data, samples["condition"].to_numpy(), samples["run"].to_numpy()
        theirs = timed(partial(_plain_test if model == "svm" else _plain_nested, *arguments, n_timed))
        theirs *= 1001 / (n_timed + (model == "svm"))
        vx.decode(patterns, model=model, n_permutations=20, workers=1)
        ours = timed(partial(vx.decode, patterns, model=model, workers=1))
        row(name, spell(theirs), spell(ours), ratio(name, theirs / ours, target))


def _plain_test(x, y, runs, n):
    permutation_test_score(PEERS["svm"], x, y, groups=runs, cv=LeaveOneGroupOut(), n_permutations=n)


def _plain_nested(x, y, runs, n):
    def search(values, train):
        grid = GridSearchCV(scaled(RidgeClassifier()), {"ridgeclassifier__alpha": values}, cv=LeaveOneGroupOut())
        return grid.fit(x[train], y[train], groups=runs[train])

    with config_context(assume_finite=True):
        for train, test in [*LeaveOneGroupOut().split(x, y, runs)] * n:
            best = search(np.logspace(-2, 4, 7), train).best_params_["ridgeclassifier__alpha"]
            search(np.geomspace(best / 10, best * 10, 12)[1:-1], train).predict(x[test])


def _in_new_process(counts, n_voxels, n_centers, n_permutations, workers, model="svm"):
    """Give the seconds and the peak bytes of one searchlight."""
    call = f"speed._one_searchlight({counts}, {n_voxels}, {n_centers}, {n_permutations}, {workers}, {model!r})"
    done = subprocess.run(
        [sys.executable, "-c", f"import speed; {call}"], cwd=Path(__file__).parent, stdout=subprocess.PIPE, check=True
    )
    return tuple(map(float, done.stdout.split()))


def _one_searchlight(counts, n_voxels, n_centers, n_permutations, workers, model):
    logging.getLogger("voxlight").setLevel(logging.ERROR)
    patterns = simulated(counts, n_voxels)
    run, centers = partial(vx.searchlight, patterns, model=model, workers=workers), middle(patterns, n_centers)
    run(centers=middle(patterns, 2), n_permutations=100)
    seconds = timed(lambda: run(centers=centers, n_permutations=n_permutations))
    # Linux only. getrusage would report the parent process's peak.
    print(seconds, 1024 * int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]))


def scaling():
    header("2 × 4 × 12", "Time", "Over the first row's, for each fit (limit)", "Peak memory")
    for model, sizes in (
        ("svm", [(30, 1000), (300, 1000), (30, 10_000)]),
        ("ridge", [(5000, 1000), (50_000, 1000), (5000, 10_000)]),
    ):
        first = None
        for n_centers, n in sizes:
            seconds, peak = _in_new_process(FOUR, 51_000, n_centers, n, 1, model)
            first = first or (seconds / n_centers / n, peak)
            growth = seconds / n_centers / n / first[0]
            memory = held("memory", f"{peak / 1e6:.0f} MB", peak < 1.2 * first[1])
            name = f"{model}, {n_centers:,} centres, {n:,} permutations"
            row(name, spell(seconds), held("linear", f"{growth:.2f} (1.2)", growth < 1.2), memory)


def workers():
    header("SVM, 2 × 4 × 12", "One worker", "Two workers", "Ratio (target)")
    patterns = simulated(FOUR)
    for n_centers, n in (6000, 0), (40, 1000):
        run = partial(vx.searchlight, patterns, centers=middle(patterns, n_centers), n_permutations=n)
        one, two = (min(timed(partial(run, workers=count)) for _ in range(3)) for count in (1, 2))
        row(f"{n_centers:,} centres, {n:,} permutations", spell(one), spell(two), ratio("workers", one / two, 1.8))


def brain():
    header("Whole brain", "Time", "Peak memory (limit)")
    seconds, peak = _in_new_process(ONE, 51_000, 50_000, 1000, 2)
    memory = held("whole brain", f"{peak / 1e6:.0f} MB (2,000 MB)", peak < 2e9)
    row("50,000 centres, 2 × 1 × 12, SVM, 1,000 permutations, two workers", spell(seconds), memory)


def start():
    header("Step", "Time (limit)")
    with tempfile.TemporaryDirectory() as folder:
        cold = os.environ | {"NUMBA_CACHE_DIR": f"{folder}/cache"}
        for name, arguments, limit, repeats in [
            ("`import voxlight`", ["-c", "import voxlight"], 0.5, 3),
            ("`voxlight --help`", ["-m", "voxlight", "--help"], 0.5, 3),
            ("the demo, compilation included, all cores", ["-m", "voxlight", "demo", "--out", f"{folder}/out"], 90, 1),
        ]:
            run = partial(subprocess.run, [sys.executable, *arguments], env=cold, capture_output=True, check=True)
            seconds = min(timed(run) for _ in range(repeats))
            row(name, held(name, f"{spell(seconds)} ({limit} s)", seconds < limit))


def loading():
    header("12 gzipped runs of 48 × 56 × 40, all cores", "nilearn's masker", "voxlight", "Ratio (target)")
    with tempfile.TemporaryDirectory() as folder:
        files = vx.simulate_bold(shape=(48, 56, 40)).write(folder)
        masker = NiftiMasker(files.mask, detrend=True, standardize="psc").fit()
        theirs = timed(lambda: [masker.transform(run) for run in files.bold])
        ours = min(timed(lambda: vx.load_series(files.bold, files.events, mask=files.mask).clean()) for _ in range(2))
        row("load and clean", spell(theirs), spell(ours), ratio("loading", theirs / ours, 2))


PARTS = [searchlights, others, generic, solver, regions, workers, scaling, brain, start, loading]

if __name__ == "__main__":
    logging.getLogger("voxlight").setLevel(logging.ERROR)
    by_name = {part.__name__: part for part in PARTS}
    if not set(sys.argv[1:]) <= set(by_name):
        sys.exit(f"The parts are {', '.join(by_name)}.")
    with threadpool_limits(1):
        for name in sys.argv[1:] or by_name:
            by_name[name]()
    sys.exit(f"Missed: {'; '.join(MISSED)}" if MISSED else 0)
