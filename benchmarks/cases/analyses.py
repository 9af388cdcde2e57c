"""The analyses of one subject, other than decode and searchlight. The data are simulated."""

from functools import partial

import nibabel as nib
import numpy as np
import pandas as pd

import voxlight as vx
from cases import Work, analysis, step
from voxlight.data.space import Volume

N_RUNS = 7


def simulate(n_classes, n_repeats, n_voxels, seed=0):
    """Make patterns in a lopsided box, with a weak pattern for each class."""
    rng, side = np.random.default_rng(seed), round(n_voxels ** (1 / 3))
    shape = (n_voxels // (side * (side + 2)) + 1, side, side + 2)
    mask = (np.arange(np.prod(shape)) < n_voxels).reshape(shape)
    codes = np.concatenate([rng.permutation(n_classes * n_repeats) % n_classes for _ in range(N_RUNS)])
    data = rng.standard_normal((len(codes), n_voxels), np.float32)
    data += 0.1 * rng.standard_normal((n_classes, n_voxels), np.float32)[codes]
    runs = np.arange(len(codes)) * N_RUNS // len(codes)
    samples = {"condition": [f"c{code}" for code in codes], "run": runs, "level": codes}
    return vx.Patterns(data, samples, space=Volume(mask, np.diag([2.5, 2.5, 3, 1])))


def in_regions(n_classes, n_repeats, n_regions, size, folder):
    """Give patterns, an atlas of equal regions, and the flags that name their files."""
    patterns = simulate(n_classes, n_repeats, n_regions * size)
    atlas = patterns.space.to_image(np.arange(n_regions * size) // size + 1)
    nib.save(atlas, folder / "atlas.nii")
    return patterns, atlas, [*write(patterns, folder), "--atlas", "atlas.nii"]


def write(patterns, folder):
    space = patterns.space
    nib.save(space.to_image(patterns.data.T), folder / "betas.nii")
    nib.save(nib.Nifti1Image(space.mask.astype(np.uint8), space.affine), folder / "mask.nii")
    patterns.samples.to_csv(folder / "samples.tsv", sep="\t", index=False)
    return ["--betas", "betas.nii", "--samples", "samples.tsv", "--mask", "mask.nii", "--out", "out"]


def columns(patterns):
    return patterns.samples["level"].to_numpy(), patterns.samples["run"].to_numpy()


@analysis
def eliminate(size, folder):
    patterns, atlas, flags = in_regions(2, 5, round(40 * size), 190, folder)
    y, runs = columns(patterns)

    def peer():
        from space_time import eliminate_by_hand

        eliminate_by_hand(patterns.data.astype(float), y, runs == 0)

    ours = partial(vx.eliminate, patterns, atlas=atlas, scaling="none")
    n_training_sets = N_RUNS + N_RUNS * (N_RUNS - 1) // 2
    command = ["eliminate", *flags, "--scaling", "none"]
    return Work("{} × {:,}".format(*patterns.data.shape), ours, peer, 1 / n_training_sets, command)


def epochs(size):
    patterns, lags = simulate(2, 11, 9 * round(70 * size)), np.linspace(0, 0.4, 9)
    y = columns(patterns)[0] == 1
    x = (
        patterns.data.reshape(len(y), -1, 9)
        + 0.5 * y[:, None, None] * np.sin(8 * lags) * (np.arange(round(70 * size)) < 7)[:, None]
    )
    return x, y, patterns.samples, lags


@analysis
def bilinear(size, folder):
    (x, y, samples, lags), n, penalty = epochs(size), 49, 0.05
    np.save(folder / "epochs.npy", x)
    samples.to_csv(folder / "samples.tsv", sep="\t", index=False)

    def peer():
        from space_time import alternate

        for seed in range(3):
            alternate(x, np.random.default_rng(seed).permutation(y), penalty)

    ours = partial(vx.bilinear, x, samples=samples, lags_s=lags, penalty=penalty, n_permutations=n)
    flags = ["--epochs", "epochs.npy", "--samples", "samples.tsv", "--epoch-s", 0, 0.4, "--penalty", penalty]
    command = ["bilinear", *flags, "--n-permutations", n, "--out", "out"]
    return Work("{} × {} × {}, 49 permutations".format(*x.shape), ours, peer, 3 / (n + 1) / (N_RUNS + 1), command)


@analysis
def bilinear_classifier(size, folder):
    x, y, *_ = epochs(size)

    def peer():
        from space_time import alternate

        alternate(x, y, 0.05)

    return Work("{} × {} × {}".format(*x.shape), lambda: vx.BilinearClassifier(penalty=0.05).fit(x, y).predict(x), peer)


def rsatoolbox_region(patterns, size, n_permutations):
    """Take the first region's cross-validated distances, and test them against the model."""
    import rsatoolbox as rt
    from scipy.spatial.distance import pdist
    from scipy.stats import rankdata

    (levels, runs), rng = columns(patterns), np.random.default_rng(0)
    dataset = rt.data.Dataset(patterns.data[:, :size], obs_descriptors={"level": levels, "run": runs.astype(float)})
    precision = rt.data.prec_from_unbalanced(dataset, "level")
    ranks = rankdata(rt.rdm.calc_rdm(dataset, "crossnobis", "level", precision, "run").dissimilarities[0])
    orders = (rng.permutation(levels.max() + 1)[:, None] for _ in range(n_permutations + 1))
    return [np.corrcoef(ranks, rankdata(pdist(order)))[0, 1] for order in orders]


@analysis
def rsa_in_regions(size, folder):
    count = round(50 * size)
    patterns, atlas, flags = in_regions(13, 1, count, 170, folder)
    ours, peer = partial(vx.rsa, patterns, "level", rois=atlas), partial(rsatoolbox_region, patterns, 170, 1000)
    return Work(f"13 conditions, {count} regions", ours, peer, 1 / count, ["rsa", *flags, "--models", "level"])


@analysis
def rsa_of_many_conditions(size, folder):
    """The pairs of conditions grow with the size."""
    patterns = simulate(count := round(60 * size**0.5), 1, 410)
    ours, peer = partial(vx.rsa, patterns, "level"), partial(rsatoolbox_region, patterns, 410, 1000)
    return Work(f"{count} conditions", ours, peer, command=["rsa", *write(patterns, folder), "--models", "level"])


@analysis
def split_half(size, folder):
    patterns, n = simulate(5, 1, count := round(900 * size)), 49
    (levels, runs), places = columns(patterns), patterns.space.coordinates_mm

    def peer():
        for center in range(0, count, count // 10)[:10]:
            x = patterns.data[:, np.linalg.norm(places - places[center], axis=1) <= 7]
            for seed in range(n + 1):
                y = np.random.default_rng(seed).permuted(levels.reshape(N_RUNS, -1), axis=1).ravel()
                means = np.array([[x[(runs % 2 == half) & (y == c)].mean(axis=0) for c in range(5)] for half in (0, 1)])
                z = np.arctanh(np.corrcoef(*(means - means.mean(axis=1, keepdims=True)))[:5, 5:])
                z.trace() / 5 - (z.sum() - z.trace()) / 20

    ours = partial(vx.split_half, patterns, radius_mm=7, n_permutations=n)
    command = ["split-half", *write(patterns, folder), "--radius-mm", 7, "--n-permutations", n]
    return Work(f"{count:,} spheres, {n} permutations", ours, peer, 10 / count, command)


@analysis
def regress(size, folder):
    count, n = round(20 * size), 199
    patterns, atlas, flags = in_regions(19, 1, count, 210, folder)

    def peer():
        from sklearn.linear_model import RidgeCV
        from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict
        from workloads import scaled

        (y, runs), model = columns(patterns), scaled(RidgeCV(210 * np.logspace(-2, 2, 5)))
        cross_val_predict(model, patterns.data[:, :210], y, groups=runs, cv=LeaveOneGroupOut())

    ours = partial(vx.regress, patterns, "level", rois=atlas, n_permutations=n)
    command = ["regress", "level", *flags, "--n-permutations", n]
    return Work(f"133 trials, {count} regions, {n} permutations", ours, peer, 1 / count / (n + 1), command)


@analysis
def markers(size, folder):
    count, n = max(round(2 * size), 1), 19
    patterns, atlas, flags = in_regions(2, 10, count, 90, folder)

    def peer():
        from sklearn.linear_model import RidgeClassifier
        from sklearn.model_selection import GridSearchCV, cross_val_score
        from workloads import scaled

        search = GridSearchCV(scaled(RidgeClassifier()), {"ridgeclassifier__alpha": np.logspace(0, 4, 5)}, cv=4)
        cross_val_score(search, patterns.data[:, :90], columns(patterns)[0])

    ours = partial(vx.markers, patterns, classes=["c0", "c1"], rois=atlas, radii_voxels=[2], n_permutations=n)
    command = ["markers", *flags, "--classes", "c0", "c1", "--radii-voxels", 2, "--n-permutations", n]
    return Work(f"140 trials, {count} regions, {n} permutations", ours, peer, 1 / count / (n + 4), command)


@step
def descriptions(size, folder):
    """mean_difference, average_regions and pattern_correlations."""
    count = round(60 * size)
    patterns, atlas, _ = in_regions(2, 9, count, 310, folder)

    def ours():
        vx.mean_difference(patterns, classes=["c0", "c1"], rois=atlas)
        vx.average_regions(patterns, atlas)
        vx.pattern_correlations(patterns, rois=atlas)

    def peer():
        (y, runs), labels = columns(patterns), atlas.get_fdata()[patterns.space.mask]
        for region in np.unique(labels):
            x = patterns.data[:, labels == region]
            x.mean(axis=1), x[y == 0].mean() - x[y == 1].mean()
            means = pd.DataFrame(x).groupby([runs, y]).mean()
            r, (run, code) = np.corrcoef(x, means)[: len(x), len(x) :], np.array(means.index.tolist()).T
            [r[(runs[:, None] != run) & (y[:, None] == a) & (code == b)].mean() for a in (0, 1) for b in (0, 1)]

    return Work(f"126 trials, {count} regions", ours, peer)
