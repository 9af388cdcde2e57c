"""Retinotopy and the analyses of spatial scale. Most grow with the number of voxels."""

from dataclasses import replace
from functools import partial

import nibabel as nib
import numpy as np
import pandas as pd
from scipy.interpolate import griddata
from scipy.ndimage import gaussian_filter
from scipy.optimize import curve_fit
from scipy.special import expit
from sklearn.preprocessing import normalize, scale
from sklearn.svm import SVC

import voxlight as vx
from cases import Work, analysis, step

AFFINE, TR, N_RUNS, RNG = np.diag([2.5, 2.5, 3, 1]), 1.5, 7, np.random.default_rng(0)
RUNS, LABELS = np.repeat(range(N_RUNS), 10), np.tile([0, 1], 5 * N_RUNS)
MAPS = ["--maps", "angle=angle.nii", "eccentricity=eccentricity.nii", "r2=r2.nii"]
MAPS += ["--angle-convention", "counterclockwise-from-right"]
BETAS = ["--betas", "betas.nii", "--samples", "samples.tsv", "--mask", "mask.nii", "--out", "out"]


def write(path, values):
    image = nib.Nifti1Image(values, AFFINE)
    image.header.set_zooms((2.5, 2.5, 3, TR)[: values.ndim])
    image.header.set_xyzt_units("mm", "sec")
    image.to_filename(path)
    return path


def block(n_voxels, folder):
    """Write the mask of a block of about so many voxels, and give it with its shape."""
    side = round((n_voxels / 2) ** (1 / 3))
    shape = (round(n_voxels / side / (side + 1)), side + 1, side)
    return write(folder / "mask.nii", np.ones(shape, np.uint8)), shape


def maps_in(shape, folder):
    """Write a retinotopy along the first two axes, and R²."""
    x, y, _ = (np.indices(shape) + RNG.random((3, *shape))) / np.reshape(shape, (3, 1, 1, 1))
    maps = {"angle": 360 * x, "eccentricity": 1 + 6 * y, "r2": RNG.uniform(0.3, 0.75, shape)}
    return {name: write(folder / f"{name}.nii", values) for name, values in maps.items()}, maps


def region(size, folder, n_voxels=330):
    """Simulate 70 trials with a radial bias, which decode at about 80%."""
    mask, shape = block(n_voxels * size, folder)
    files, maps = maps_in(shape, folder)
    bias = np.cos(2 * np.radians(maps["angle"]))[..., None] * (2 * LABELS - 1) * 0.5 / np.prod(shape) ** 0.5
    write(folder / "betas.nii", 1.5 + bias + 0.3 * RNG.normal(size=bias.shape))
    pd.DataFrame({"condition": LABELS, "run": RUNS}).to_csv(folder / "samples.tsv", sep="\t", index=False)
    patterns = vx.load_patterns(folder / "betas.nii", folder / "samples.tsv", mask=mask)
    return vx.attach_maps(patterns, files, angle_convention="counterclockwise-from-right")


def cross_validate(data, labels=LABELS, runs=RUNS):
    """The plain loop, without the overhead of a pipeline or of cross_val_score."""
    for train in (runs != run for run in np.unique(runs)):
        own = (data - data[train].mean(axis=0)) / data[train].std(axis=0)
        SVC(kernel="linear").fit(own[train], labels[train]).predict(own[~train])


@analysis
def binning(size, folder):
    patterns = region(size, folder)
    n = patterns.data.shape[1]

    def peer():
        order = RNG.permutation(n)
        for count in (count for count in 2 ** np.arange(11) if count < n):
            starts = np.arange(count + 1) * n // count
            cross_validate(np.add.reduceat(patterns.data[:, order], starts[:-1], axis=1) / np.diff(starts))

    by = ["angle_deg", "position", "preference"]
    ours = partial(vx.binning_curves, patterns, by=by, n_permutations=99)
    command = ["binning", *BETAS, *MAPS, "--by", *by, "--n-permutations", 99]
    return Work(f"{n:,} voxels, 3 variables, 100 random binnings", ours, peer, 1 / 103, command)


@analysis
def removal(size, folder):
    patterns = region(size, folder)
    doubled, r2 = 2 * np.radians(patterns.features["angle_deg"].to_numpy()), patterns.features["r2"].to_numpy()
    maps = np.column_stack([np.ones(len(r2)), np.cos(doubled), np.sin(doubled)])

    def peer():
        shuffled = RNG.permutation(maps)
        for kept in (r2 > threshold for threshold in (0.3, 0.4, 0.5, 0.6)):
            data = patterns.data[:, kept].T
            cross_validate((data - shuffled[kept] @ np.linalg.lstsq(shuffled[kept], data)[0]).T)

    options = {"remove": "radial", "r2_thresholds": [0.3, 0.4, 0.5, 0.6], "n_permutations": 99}
    words = ["--remove", "radial", "--r2-thresholds", 0.3, 0.4, 0.5, 0.6, "--n-permutations", 99]
    ours, command = partial(vx.removal_curves, patterns, **options), ["removal", *BETAS, *MAPS, *words]
    return Work(f"{len(r2):,} voxels, 100 shuffled maps", ours, peer, 1 / 102, command)


@analysis
def filtering(size, folder):
    patterns = region(size, folder)
    widths, cube = [3, 6, 9, 13, 19], nib.load(folder / "betas.nii").get_fdata()
    lows = [gaussian_filter(cube, [*(w / 2.355 / np.diag(AFFINE)[:3]), 0]).reshape(-1, len(RUNS)).T for w in widths]

    def peer():
        """One labeling, of copies that are already filtered."""
        for low in lows:
            cross_validate(low)
            cross_validate(patterns.data - low)

    ours = partial(vx.filter_curves, patterns, fwhm_mm=widths, n_permutations=99)
    command = ["filtering", *BETAS, "--fwhm-mm", *widths, "--n-permutations", 99]
    return Work(f"{patterns.data.shape[1]:,} voxels, 5 widths, 99 permutations", ours, peer, 1 / 100, command)


@analysis
def retinotopy(size, folder):
    (mask, shape), turn = block(21_000 * size, folder), np.arange(112) * np.pi / 8
    runs = [
        write(folder / f"{name}.nii.gz", (1000 + 10 * RNG.standard_normal((*shape, 112), np.float32)).astype(np.int16))
        for name in "ab"
    ]

    def peer():
        """Fit the sinusoid to each run, for its two weights and its R²."""
        from nilearn.glm.first_level import FirstLevelModel

        design = pd.DataFrame(np.column_stack([np.cos(turn), np.sin(turn), np.vander(scale(turn), 8)]))
        model = FirstLevelModel(mask_img=mask, noise_model="ols", minimize_memory=False)
        for fit in (model.fit(run, design_matrices=design) for run in runs):
            [fit.r_square_, *(fit.compute_contrast(w, output_type="effect_size") for w in np.eye(10)[:2])]

    options = {"period_s": 24, "wedge_start_deg": 90, "mask": mask}
    words = ["--counterclockwise", runs[0], "--clockwise", runs[1], "--period-s", 24, "--wedge-start-deg", 90]
    ours = partial(vx.retinotopy, counterclockwise=runs[0], clockwise=runs[1], **options)
    command = ["retinotopy", *words, "--mask", mask, "--out", "out"]
    return Work(f"2 runs of {np.prod(shape):,} voxels, from files", ours, peer, command=command)


def gratings_in(n_voxels, folder):
    """Write 3 runs of a block of voxels, each a copy of a simulated vertex with noise of its own, and 3 areas."""
    data, (mask, shape) = vx.simulate_gratings(n_runs=3), block(n_voxels, folder)
    picks = RNG.choice(np.flatnonzero(data.truth["eccentricity_deg"].between(1.6, 5.5)), shape)
    bold, events = [folder / f"run-{n}_bold.nii" for n in range(3)], [folder / f"run-{n}_events.tsv" for n in range(3)]
    for run, table, image, path in zip(data.bold, data.events, bold, events, strict=True):
        values = np.vstack([each.get_fdata(dtype=np.float32)[:, 0, 0] for each in run.values()])[picks]
        write(image, values + 3 * RNG.standard_normal(values.shape, np.float32))
        table.to_csv(path, sep="\t", index=False)
    atlas = write(folder / "areas.nii", data.truth["area"].str[1].to_numpy(np.uint8)[picks])
    maps = {name: data.truth[f"{name}_deg"].to_numpy()[picks] for name in ("angle", "eccentricity")}
    maps = {name: write(folder / f"{name}.nii", own + 0.1 * RNG.random(shape)) for name, own in maps.items()}
    words = ["--bold", *bold, "--events", *events, "--mask", mask, "--out", "out"]
    return vx.load_series(bold, events, mask=mask), atlas, maps, words


@analysis
def preference(size, folder):
    series, _, _, words = gratings_in(1700 * size, folder)
    bold, events = (sorted(folder.glob(f"run-*_{name}")) for name in ("bold.nii", "events.tsv"))

    def ours():
        return vx.preference(vx.load_series(bold, events, mask=folder / "mask.nii"), "0 > 90", target="orientation")

    def peer():
        from nilearn.glm.first_level import FirstLevelModel

        model = FirstLevelModel(TR, hrf_model="fir", fir_delays=list(range(12)), mask_img=folder / "mask.nii")
        model.fit(bold, [pd.read_csv(path, sep="\t").assign(duration=TR) for path in events])
        names = [own.columns.str for own in model.design_matrices_]
        model.compute_contrast([1.0 * own.startswith("0_") - own.startswith("90_") for own in names])

    command = ["preference", "0 > 90", "--target", "orientation", *words]
    return Work(f"3 runs of {series.space.n_features:,} voxels, from files", ours, peer, command=command)


@analysis
def gratings(size, folder):
    series, atlas, _, words = gratings_in(700 * size, folder)
    patterns = vx.estimate_by_region(series, atlas)
    own = patterns.select({"orientation": [0, 90]}, features={"region": "1"})
    data, labels, runs = normalize(own.data), own.samples["eye"].to_numpy(str), own.samples["run"].to_numpy()

    def peer():
        """One labeling of one of the 12 decodings, without the estimation."""
        for train in (runs != run for run in np.unique(runs)):
            SVC(kernel="linear").fit(data[train], labels[train]).predict(data[~train])

    ours = partial(vx.decode_gratings, series, atlas, min_r2=0.1)
    command = ["gratings", *words, "--atlas", atlas, "--min-r2", 0.1]
    return Work(f"3 runs of {series.space.n_features:,} voxels, 1,000 permutations", ours, peer, 1 / 12_012, command)


@step
def spatial_scale(size, folder):
    series, atlas, maps, words = gratings_in(300 * size + 60, folder)
    options = {"angle_convention": "counterclockwise-from-right", "min_r2": 0.1, "n_random": 9, "n_permutations": 39}
    ours = partial(vx.spatial_scale, series, atlas, maps, **options)
    flags = ["--atlas", atlas, *MAPS[:3], *MAPS[4:], "--min-r2", 0.1, "--n-random", 9, "--n-permutations", 39]
    return Work(f"3 runs of {series.space.n_features:,} voxels", ours, command=["spatial-scale", *words, *flags])


@analysis
def biases(size, folder):
    patterns = region(size, folder, 1100)
    values, angle = patterns.data[0], np.radians(patterns.features["angle_deg"].to_numpy())
    references = np.cos(2 * angle), np.sign(np.cos(angle)), patterns.features["eccentricity_deg"].to_numpy()
    write(folder / "t.nii", values.reshape(patterns.space.mask.shape))

    def ours():
        """The places move a little, so that nothing is remembered of them."""
        patterns.features["x_mm"] += RNG.random()
        vx.radial_bias(patterns, values, orientation_deg=0)
        vx.nasotemporal_bias(patterns, values)
        vx.map_bias(patterns, values, against="eccentricity_deg")

    def peer():
        """A tenth of 1,000 smoothed random maps for each index, with their smoothness taken as known."""
        for reference in references:
            for _ in range(100):
                np.corrcoef(gaussian_filter(RNG.normal(size=patterns.space.mask.shape), 1).ravel(), reference)

    command = ["bias", "t.nii", "--radial", 0, *MAPS, "--out", "out"]
    return Work(f"3 indices of {len(values):,} voxels", ours, peer, 0.1, command)


def field_tables(size, folder):
    n, tables = round(430 * size), []
    for name in "first", "second":
        places = {"angle_deg": RNG.uniform(0, 360, n), "eccentricity_deg": RNG.uniform(1, 7, n)}
        tables.append(pd.DataFrame(places | {"value": RNG.normal(size=n)}))
        tables[-1].to_csv(folder / f"{name}.tsv", sep="\t", index=False)
    return tables, f"2 maps of {n:,} places", ["correlate-maps", "first.tsv", "second.tsv", "--out", "out"]


@step
def correlate_maps(size, folder):
    tables, shape, command = field_tables(size, folder)

    def ours():
        """The places move a little, so that nothing is remembered of them."""
        return vx.correlate_maps(
            *(vx.field_map(own.assign(angle_deg=own.angle_deg * (1 - RNG.random() / 1e3))) for own in tables)
        )

    return Work(shape, ours, command=command)


@analysis
def torus_test(size, folder):
    tables, shape, command = field_tables(size, folder)

    def peer():
        grids = []
        for table in tables:
            place = table["eccentricity_deg"].to_numpy() * np.exp(1j * np.radians(table["angle_deg"].to_numpy()))
            grids.append(griddata((place.real, place.imag), table["value"], tuple(np.mgrid[-7:7:50j, -7:7:50j])))
        for rolled in (np.roll(grids[1], shift, (0, 1)) for shift in np.ndindex(50, 50)):
            both = np.isfinite(grids[0] + rolled)
            np.corrcoef(grids[0][both], rolled[both])

    return Work(shape, partial(vx.correlate_maps, *tables, test="torus"), peer, command=[*command, "--test", "torus"])


@step
def eye_dominance(size, folder):
    n = round(2500 * size)
    places = {"angle_deg": 45 * RNG.integers(8, size=n), "eccentricity_deg": RNG.choice([1.5, 3, 6], n)}
    table = pd.DataFrame(places | {"left_s": RNG.uniform(0, 3, n), "right_s": RNG.uniform(0, 3, n)}).round(2)
    table.to_csv(path := folder / "rivalry.tsv", sep="\t", index=False)

    def peer():
        trials = pd.read_csv(path, sep="\t").eval("value = (right_s - left_s) / (right_s + left_s)")
        means = trials.groupby(list(places), as_index=False)["value"].mean()
        place = means["eccentricity_deg"].to_numpy() * np.exp(1j * np.radians(means["angle_deg"].to_numpy()))
        griddata((place.real, place.imag), means["value"], tuple(np.mgrid[-6:6:50j, -6:6:50j]))

    command = ["eye-dominance", path, "--out", "out"]
    return Work(f"{n:,} trials, onto a grid", lambda: vx.eye_dominance(path).grid(), peer, command=command)


@analysis
def group(size, folder):
    patterns, results = region(0.3, folder), {}
    for subject in range(max(round(7 * size), 5)):
        own = replace(patterns, data=patterns.data + 0.2 * RNG.normal(size=patterns.data.shape))
        results[subject] = vx.binning_curves(own, by="angle_deg", n_random=3, n_permutations=0)
    taus = np.array([result.curves["tau"].to_numpy().reshape(2, -1) for result in results.values()])

    def peer():
        """The fits of 50 swaps within subjects."""
        for swapped in RNG.integers(2, size=(50, len(taus), 1, 1)):
            for tau in np.where(swapped, taus[:, ::-1], taus).mean(axis=0):
                curve_fit(lambda x, n, s, top=tau[-1]: top * expit(s * (x - n)), range(11), tau, (3, 1), maxfev=10**5)

    share = 50 / min(2 ** len(taus), 10_001)
    return Work(f"Binning curves of {len(results)} subjects", partial(vx.scale_group, results), peer, share)


@step
def simulate_gratings(size, folder):
    n_runs = max(round(3 * size), 1)
    return Work(f"{n_runs} runs, written", lambda: vx.simulate_gratings(n_runs=n_runs).write(folder / "data"))
