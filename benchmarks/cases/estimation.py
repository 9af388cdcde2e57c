"""From simulated time series and spikes to patterns, maps and regions, beside nilearn, SciPy and NumPy."""

import nibabel as nib
import numpy as np
import pandas as pd
from scipy import ndimage, stats
from scipy.interpolate import make_interp_spline

import voxlight as vx
from cases import Work, analysis, case, step
from cases.loading import AFFINE, BRAIN, CLASSES, RNG, TR, count, draw_trains, save_runs

MODEL = {"drift_model": "polynomial", "drift_order": 2}


def runs(size, folder, usual=5, **options):
    """Give a series, its files, and the flags that name them."""
    bold, events, confounds, mask = save_runs(folder, count(usual, size), ending="nii", **options)
    flags = ["--bold", *bold, "--events", *events, "--confounds", *confounds, "--mask", mask, "--out", "out"]
    return vx.load_series(bold, events, confounds=confounds, mask=mask), bold, flags


def shape(series):
    return "{} runs of {} volumes × {:,} voxels".format(len(series.runs), *series.runs[0].data.shape)


def design(run, labels, **options):
    from nilearn.glm.first_level import make_first_level_design_matrix

    events = run.events[["onset", "duration"]].assign(trial_type=labels)
    return make_first_level_design_matrix(run.times_s, events, add_regs=run.confounds, **MODEL, **options)


def fit(run, labels, noise_model, **options):
    from nilearn.glm.first_level import mean_scaling, run_glm

    matrix = design(run, labels, **options)
    return matrix, run_glm(mean_scaling(run.data)[0], matrix.to_numpy(), noise_model)


def few(series):
    """Give the runs that a peer does, and their share."""
    return series.runs[:4], len(series.runs[:4]) / len(series.runs)


@step
def clean(size, folder):
    from nilearn import signal

    series, _, _ = runs(size, folder)
    some, share = few(series)
    options = {"t_r": TR, "filter": "cosine", "high_pass": 0.01, "standardize": "psc"}
    return Work(
        shape(series),
        lambda: series.clean(high_pass_hz=0.01),
        lambda: [signal.clean(run.data, confounds=run.confounds, **options) for run in some],
        share,
    )


@step
def smooth_and_despike(size, folder):
    """nilearn does not despike, so the peer clips at a robust spread about each voxel's median."""
    from nilearn import masking, signal

    series, bold, _ = runs(size, folder, usual=2)
    some, share = few(series)

    def peer():
        for file, run in zip(bold, some, strict=False):
            data = masking.apply_mask(file, folder / "mask.nii.gz", smoothing_fwhm=5)
            middle, spread = np.median(data, axis=0), stats.median_abs_deviation(data, scale="normal")
            signal.clean(
                data.clip(middle - 4 * spread, middle + 4 * spread), confounds=run.confounds, standardize="psc"
            )

    return Work(shape(series), lambda: series.clean(smooth_fwhm_mm=5, despike=True), peer, share)


@analysis
def glm(size, folder):
    series, _, flags = runs(size, folder)
    some, share = few(series)
    return Work(
        shape(series),
        lambda: series.estimate(method="glm"),
        lambda: [fit(run, [f"trial{i}" for i in run.events.index], "ols") for run in some],
        share,
        ["estimate", "--method", "glm", *flags],
    )


@analysis
def conditions_and_residuals(size, folder):
    series, _, _ = runs(size, folder)
    some, share = few(series)

    def ours():
        clean = series.clean()
        return clean.estimate(per="condition"), clean.residuals()

    def peer():
        fits = [fit(run, run.events.condition, "ols")[1][1][0.0] for run in some]
        return [(each.theta, each.residuals, each.r_square) for each in fits]

    return Work(shape(series), ours, peer, share)


@case(2, growth=100)
def lss(size, folder):
    """One run grows, so both the trials and the volumes that each is fitted to do."""
    series, _, _ = runs(1, folder, usual=1, n_volumes=count(270, size, 60), spacing_s=3.7)
    (run,) = series.runs
    return Work(
        f"{len(run.events)} rapid trials in {len(run.data):,} volumes",
        lambda: series.estimate(method="lss"),
        lambda: [fit(run, np.where(run.events.index == i, "this", "others"), "ols") for i in range(2)],
        2 / len(run.events),
    )


@step
def windows_volumes_and_lags(size, folder):
    from nilearn import signal

    series, _, _ = runs(size, folder, usual=3)
    (some, share), lags_s = few(series), [2, 4.5, 7]

    def ours():
        clean = series.clean()
        return clean.window_means((4, 9)), clean.volumes(), clean.lags(lags_s)

    def peer():
        for run in some:
            data, times_s = signal.clean(run.data, confounds=run.confounds, standardize="psc"), run.times_s
            onsets = run.events.onset.to_numpy()
            np.array([data[(times_s >= onset + 4) & (times_s < onset + 9)].mean(axis=0) for onset in onsets])
            data.take(times_s.searchsorted(onsets + 5), axis=0)
            make_interp_spline(times_s, data, k=1)(onsets[:, None] + lags_s)
        return [fit(run, "all", "ols")[1][1][0.0].r_square for run in some]  # which the patterns' features have

    return Work(shape(series), ours, peer, share)


@analysis
def deconvolve(size, folder):
    from nilearn.glm import compute_contrast

    series, _, flags = runs(size, folder)
    some, share = few(series)

    def peer():
        for run in some:
            matrix, fitted = fit(run, run.events.condition, "ar1", hrf_model="fir", fir_delays=range(7))
            for weights in np.eye(matrix.shape[1])[:21]:
                compute_contrast(*fitted, weights)

    command = ["deconvolve", "--window-s", 0, 9, *flags]
    return Work(shape(series), lambda: series.deconvolve((0, 9)), peer, share, command)


@analysis
def own_hrf(size, folder):
    series, _, _ = runs(size, folder)
    some, share = few(series)

    def peer():
        for run in some:
            matrix = design(run, "all", hrf_model="fir", fir_delays=range(7))
            shape = np.linalg.lstsq(matrix, run.data.mean(axis=1))[0][:7]

            def kernel(tr, oversampling, shape=shape):
                return shape.repeat(oversampling)

            fit(run, [f"trial{i}" for i in run.events.index], "ols", hrf_model=kernel)

    return Work(shape(series), lambda: series.estimate(hrf="own"), peer, share)


@analysis
def contrast(size, folder):
    from nilearn.glm import compute_contrast

    series, _, flags = runs(size, folder)
    some, share = few(series)

    def peer():
        for run in some:
            matrix, fitted = fit(run, run.events.condition, "ar1")
            compute_contrast(*fitted, 1.0 * (matrix.columns == "face") - (matrix.columns == "house"))

    command = ["contrast", "face > house", *flags]
    return Work(shape(series), lambda: vx.contrast(series, "face > house"), peer, share, command)


def estimates(size):
    n = count(180, size)
    samples = {"condition": np.resize(CLASSES, n), "run": np.arange(n) // 6}
    space = vx.Region.from_mask(image := nib.Nifti1Image(BRAIN.astype(np.uint8), AFFINE), image).space
    return vx.Patterns(RNG.standard_normal((n, space.n_features), np.float32), samples, space=space)


@step
def patterns(size, folder):
    made = estimates(size)
    labels, places = made.samples["condition"].to_numpy(), made.samples["run"].to_numpy()

    def ours():
        joined = vx.Patterns.join([made.select({"condition": label}) for label in CLASSES[:2]])
        return vx.contrast(joined.center(), "face > house").p_value

    def peer():
        table = pd.concat([pd.DataFrame(made.data, [labels, places]).loc[[label]] for label in CLASSES[:2]])
        means = (table - table.groupby(level=1).transform("mean")).groupby(level=[0, 1]).mean()
        return stats.ttest_rel(means.loc["face"], means.loc["house"])

    return Work("select, join, centre and contrast {:,} × {:,}".format(*made.data.shape), ours, peer)


def volume(size, folder):
    """Write a mask, a smooth map and an atlas on a grid that grows."""
    grid = np.round(np.array([45, 53, 41]) * size ** (1 / 3)).astype(int)
    places = np.meshgrid(*(np.linspace(-1, 1, n) for n in grid), indexing="ij")
    brain, heights = sum(axis**2 for axis in places) < 0.9, ndimage.gaussian_filter(RNG.normal(size=grid), 1.5)
    affine = nib.affines.from_matvec(np.diag(140 / grid), [-70] * 3)
    grids = {"mask": brain, "map": heights / heights.std(), "atlas": brain * (5 + 3 * places[1]).round()}
    for name, values in grids.items():
        nib.Nifti1Image(values.astype(np.float32), affine).to_filename(folder / f"{name}.nii")
    return f"{brain.sum():,} voxels", *(folder / f"{name}.nii" for name in grids)


@step
def regions_from_maps(size, folder):
    voxels, mask, heights, _ = volume(size, folder)
    own = {"by": heights, "independent": True}

    def ours():
        found = vx.Region.top(mask, 150, **own) | vx.Region.square(mask, 5, **own)
        return (found | vx.Region.cluster(mask, threshold=2, **own)).dilate(2).save(folder / "ours")

    def peer():
        values = np.where(nib.load(mask).get_fdata() > 0, (image := nib.load(heights)).get_fdata(), 0)
        found, sums = values >= np.sort(values, axis=None)[-150], ndimage.uniform_filter(values, (5, 5, 1))
        found |= ndimage.binary_dilation(sums == sums.max(), np.ones((5, 5, 1)))
        clusters = ndimage.label(values > 2, np.ones((3, 3, 3)))[0]
        found = ndimage.binary_dilation(found | (clusters == clusters.flat[values.argmax()]), np.ones((3, 3, 3)), 2)
        nib.Nifti1Image(found.astype(np.uint8), image.affine).to_filename(folder / "peer.nii.gz")

    flags = ["--map", heights, "--independent", "--cluster-threshold", 2, "--dilate", 2, "--mask", mask, "--out", "out"]
    return Work(voxels, ours, peer, command=["region", *flags])


@step
def regions_from_places(size, folder):
    from nilearn import image, masking
    from nilearn.maskers import NiftiSpheresMasker

    voxels, mask, _, atlas = volume(size, folder)
    centers = RNG.uniform(-30, 30, (7, 3))

    def ours():
        spheres = vx.Region.sphere(mask, centers, 11)
        return (spheres | vx.Region.cube(spheres, centers, 3)).overlap(vx.Region.from_atlas(mask, atlas, [3, 5]))

    def peer():
        masker = NiftiSpheresMasker(centers, 11, mask, allow_overlap=True).fit()
        spheres = image.binarize_img(masker.inverse_transform(np.ones(7)), two_sided=False)
        return masking.intersect_masks([spheres, image.math_img("np.isin(a, [3, 5])", a=atlas)], 1, connected=False)

    return Work(voxels, ours, peer, command=["overlap", atlas, mask])


@step
def quality(size, folder):
    from nilearn import signal

    series, _, _ = runs(size, folder)
    some, share = few(series)

    def peer():
        for run in some:
            left = signal.clean(run.data, confounds=run.confounds, standardize=None)
            np.median(run.data.mean(axis=0) / left.std(axis=0))
            run.confounds.iloc[:, :6].diff().abs().dot(np.repeat([1, 50], 3)).describe()

    return Work(shape(series), lambda: vx.quality(series), peer, share)


@step
def rates(size, folder):
    trains, trials = draw_trains(count(83, size))
    spikes = vx.load_spikes({"unit": np.arange(len(trains)).repeat(trains.shape[1]), "time_s": trains.ravel()}, trials)
    starts = trials["onset"].to_numpy()[:, None] + np.arange(-0.2, 0.565, 0.02)

    def peer():
        return np.array([(own.searchsorted(starts + 0.13) - own.searchsorted(starts)) / 0.13 for own in trains])

    return Work(
        f"{len(trains)} units × {len(trials)} trials × 39 sliding bins",
        lambda: spikes.rates((-0.2, 0.7), bin_s=0.13, step_s=0.02).patterns(),
        peer,
    )


@step
def simulate(size, folder):
    n = count(6, size)
    return Work(
        f"{n} rapid runs of 19 × 23 × 17", lambda: vx.simulate_bold(design="rapid", n_runs=n, shape=(19, 23, 17))
    )
