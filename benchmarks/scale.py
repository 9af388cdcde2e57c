"""Time the analyses of spatial scale beside the same work in other libraries, each on one core.

    python benchmarks/scale.py [binning] [removal] [filtering] [maps] [retinotopy]

The curves are those of one region in the design of Larsson et al. (2017): 80 trials in 5 runs. scikit-learn's loop
runs a few random draws, and is scaled up to 100. Like voxlight, it decodes the unbinned patterns only once, however
many numbers of bins exceed the voxels. voxlight's time is the whole call, with its checks, fits and tables.
"""

import logging
import sys
import tempfile
import warnings
from dataclasses import replace
from functools import partial

import nibabel as nib
import numpy as np
import pandas as pd
from nilearn.datasets import load_fsaverage
from nilearn.glm import OLSModel
from nilearn.glm.first_level import FirstLevelModel
from nilearn.image import smooth_img
from nilearn.surface import SurfaceImage
from printing import MISSED, header, ratio, row, spell
from scipy.optimize import curve_fit
from sklearn.preprocessing import normalize, scale
from threadpoolctl import threadpool_limits
from workloads import svc, timed

import voxlight as vx
from voxlight.analyses.scale.binning import N_BINS
from voxlight.analyses.scale.filtering import FWHM_MM
from voxlight.analyses.scale.removal import R2_THRESHOLDS
from voxlight.data.space import Volume
from voxlight.estimate.smoothing import smooth
from voxlight.io.meshes import whole_meshes
from voxlight.stats.curves import fit_logistic, logistic_curve

N_RANDOM, N_TIMED = 100, 8
RUNS, LABELS = np.repeat(range(5), 16), np.tile([0, 1], 40)
MODELS = {"unit": vx.SVM(scaling="unit"), "zscore": vx.SVM()}


def region(n_voxels):
    """Simulate responses with a radial bias, which decode at about 80%."""
    rng = np.random.default_rng(0)
    angle, mask = rng.uniform(0, 360, n_voxels), np.arange(1000).reshape(10, 10, 10) < n_voxels
    bias = np.outer(2 * LABELS - 1, np.cos(2 * np.radians(angle))) * 0.5 / n_voxels**0.5
    features = {"angle_deg": angle, "r2": rng.uniform(0.3, 0.75, n_voxels)}
    data = 1.5 + bias + 0.3 * rng.normal(size=bias.shape)
    return vx.Patterns(data, {"condition": LABELS, "run": RUNS}, features, space=Volume(mask, np.diag([3.0, 3, 3, 1])))


def cross_validate(data, scaling, labels=LABELS):
    """The plain loop, without the overhead of a pipeline or of cross_val_score."""
    hits, data = 0, normalize(data) if scaling == "unit" else data
    for run in range(5):
        train = run != RUNS
        own = (data - data[train].mean(axis=0)) / data[train].std(axis=0) if scaling == "zscore" else data
        hits += np.sum(svc().fit(own[train], labels[train]).predict(own[~train]) == labels[~train])
    return hits / len(data)


def compare(name, theirs, ours, target):
    ours()
    seconds = min(timed(ours) for _ in range(3))
    row(name, spell(theirs), spell(seconds), ratio(name, theirs / seconds, target))


def binning():
    rng = np.random.default_rng(0)
    for n_voxels, scaling in (45, "unit"), (45, "zscore"), (500, "unit"), (500, "zscore"):
        patterns = region(n_voxels)

        def loop(data=patterns.data, scaling=scaling):
            for order in (rng.permutation(data.shape[1]) for _ in range(N_TIMED)):
                for count in (count for count in N_BINS if count < len(order)):
                    starts = np.arange(count + 1) * len(order) // count
                    cross_validate(np.add.reduceat(data[:, order], starts[:-1], axis=1) / np.diff(starts), scaling)

        options = {"by": "angle_deg", "model": MODELS[scaling], "n_permutations": 0, "workers": 1}
        theirs = min(timed(loop) for _ in range(2)) / N_TIMED * (N_RANDOM + 1)
        compare(f"Binning, {n_voxels} voxels, {scaling}", theirs, partial(vx.binning_curves, patterns, **options), 30)


def removal():
    patterns, rng = region(200), np.random.default_rng(0)
    doubled = 2 * np.radians(patterns.features["angle_deg"].to_numpy())
    maps = np.column_stack([np.ones(200), np.cos(doubled), np.sin(doubled)])

    def loop():
        for shuffled in (rng.permutation(maps) for _ in range(N_TIMED)):
            for kept in (patterns.features["r2"].to_numpy() > threshold for threshold in R2_THRESHOLDS):
                data = patterns.data[:, kept].T
                cross_validate((data - shuffled[kept] @ np.linalg.lstsq(shuffled[kept], data)[0]).T, "unit")

    ours = partial(vx.removal_curves, patterns, remove="radial", model=MODELS["unit"], n_permutations=0, workers=1)
    compare("Removal, 200 voxels", timed(loop) / N_TIMED * (N_RANDOM + 2), ours, 10)


def filtering():
    patterns, rng = region(500), np.random.default_rng(0)
    image = nib.Nifti1Image(np.nan_to_num(patterns.space.to_image(patterns.data.T).get_fdata()), patterns.space.affine)
    copies = []

    def filters():
        for width in FWHM_MM:
            low = smooth_img(image, width).get_fdata()[patterns.space.mask].T
            copies.extend([low, patterns.data - low])

    def decode(labels):
        return [cross_validate(data, "unit", labels) for data in copies]

    once = timed(filters) + timed(partial(decode, LABELS))
    ours = partial(vx.filter_curves, patterns, model=MODELS["unit"], workers=1)
    compare("Filter curves, 500 voxels", once, partial(ours, n_permutations=0), 2)
    permuted = timed(partial(decode, rng.permuted(LABELS.reshape(5, -1), axis=1).ravel()))
    compare("The same with 1,000 permutations", once + 1000 * permuted, ours, 100)

    values, mesh = rng.normal(size=(160, 10242)), load_fsaverage("fsaverage5")["pial"].parts["left"]
    surface = SurfaceImage({"left": mesh}, {"left": values.T})
    theirs = timed(lambda: [smooth_img(surface, width) for width in FWHM_MM])

    own = vx.load_mesh({"left": mesh})[0]

    def on_mesh():
        space = whole_meshes((replace(own),))  # a copy, so that nothing is remembered of it
        for width in FWHM_MM:
            smooth(values, space, width, np.arange(len(values)), np.empty_like(values))

    compare("Smoothing 160 maps on fsaverage5, 13 widths", theirs, on_mesh, 2)


def maps():
    rng = np.random.default_rng(0)
    first, second = rng.normal(size=(2, 50, 50))
    shifts = (np.corrcoef(first.ravel(), np.roll(second, by, (0, 1)).ravel()) for by in np.ndindex(50, 50))
    compare(
        "Torus test, 50 × 50", timed(partial(list, shifts)), partial(vx.correlate_maps, first, second, test="torus"), 10
    )

    x = np.arange(11.0)
    curves = logistic_curve(x, 0.6, 4, 1) + 0.03 * rng.normal(size=(10_000, 11))
    fits = (curve_fit(lambda x, *p: logistic_curve(x, 0.6, *p), x, curve, (5, 1)) for curve in curves[:500])
    compare(
        "10,000 logistic fits", 20 * timed(partial(list, fits)), partial(fit_logistic, x, curves, 0.6, rising=True), 10
    )


def retinotopy():
    """The peer fits the sinusoid to each run, for its two weights and its R²."""
    for shape in (40, 40, 20), (64, 64, 19):
        with tempfile.TemporaryDirectory() as folder:
            retinotopy_of(shape, [f"{folder}/{name}.nii.gz" for name in "ab"])


def retinotopy_of(shape, runs):
    mask, turn = nib.Nifti1Image(np.ones(shape, np.uint8), np.eye(4)), np.arange(96) * np.pi / 8
    design = pd.DataFrame(np.column_stack([np.cos(turn), np.sin(turn), np.vander(scale(turn), 8)]))
    rng, weights = np.random.default_rng(0), np.eye(10)[:2]
    for run in runs:
        nib.Nifti1Image(rng.normal(1000, 10, (*shape, 96)).astype(np.int16), np.eye(4)).to_filename(run)

    def glms():
        model = FirstLevelModel(mask_img=mask, noise_model="ols", minimize_memory=False)
        fits = (model.fit(run, design_matrices=design) for run in runs)
        return [[fit.r_square_, *(fit.compute_contrast(w, output_type="effect_size") for w in weights)] for fit in fits]

    def bare():
        fits = (OLSModel(design.to_numpy()).fit(each.runs[0].data) for each in series)
        return [(fit.r_square, weights @ fit.theta) for fit in fits]

    name, fit = f"Retinotopy, {np.prod(shape):,} voxels", partial(vx.retinotopy, period_s=24, wedge_start_deg=0)
    ours = partial(fit, counterclockwise=runs[0], clockwise=runs[1], tr=1.5, mask=mask)
    compare(f"{name}, from files", min(timed(glms) for _ in range(2)), ours, 2)
    event = {"onset": [0], "duration": [0], "trial_type": ["wedge"]}
    series = [vx.load_series(run, event, tr=1.5, mask=mask) for run in runs]
    ours = partial(fit, counterclockwise=series[0], clockwise=series[1])
    compare(f"{name}, in memory", min(timed(bare) for _ in range(2)), ours, 2)


if __name__ == "__main__":
    logging.getLogger("voxlight").setLevel(logging.ERROR)
    warnings.simplefilter("ignore")
    header("Case", "Peer", "voxlight", "Ratio (target)")
    with threadpool_limits(1):
        for part in (binning, removal, filtering, maps, retinotopy):
            if part.__name__ in (sys.argv[1:] or [part.__name__]):
                part()
    sys.exit(f"Missed: {'; '.join(MISSED)}" if MISSED else 0)
