"""Saving with the report, loading, and images, for simulated results in regions, volumes and surfaces."""

from dataclasses import replace
from functools import cache, partial

import nibabel as nib
import numpy as np
import pandas as pd

import voxlight as vx
from cases import Work, step
from cases.analyses import simulate
from voxlight.data.surface import Mesh, Structure, Surface
from voxlight.report.page import Page
from voxlight.results.saving import save_result

MAPS = ("accuracy", "chance", "p_value", "p_fwe", "margin", "size")


def in_regions(size):
    count = round(40 * size)
    return vx.decode(simulate(3, 5, 11 * count), model="gnb", rois=np.arange(11 * count) // 11 + 1, n_permutations=99)


@cache
def small_map():
    return vx.searchlight(simulate(2, 3, 30), model="gnb", n_permutations=199)


def on(space):
    """Make a searchlight's result, with a significant patch."""
    rng, places, n = np.random.default_rng(0), space.coordinates_mm, space.n_features
    near = np.linalg.norm(places - places[n // 3], axis=1) < 15
    accuracy, p = rng.binomial(42, 0.5 + 0.3 * near) / 42, np.where(near, 0.005, rng.uniform(0.1, 1, n))
    maps = dict(zip(MAPS, (accuracy, np.full(n, 0.5), p, p, rng.random(n), np.full(n, 57.0)), strict=True))
    return replace(small_map(), **maps, null_maps=np.float32(rng.integers(14, 29, (100, n)) / 42), space=space)


def hemisphere(n, side):
    """Wrap a grid of about n vertices around a rippled ball."""
    k = round(n**0.5)
    up, turn = np.meshgrid(np.linspace(0.01, 3.13, k), np.linspace(0, 6.28, k))
    points = np.stack([np.sin(up) * np.cos(turn), np.sin(up) * np.sin(turn), np.cos(up)], axis=2) * (30, 80, 55)
    points = (points * (1 + 0.1 * np.sin(9 * up) * np.sin(9 * turn))[..., None]).reshape(-1, 3)
    corners = np.arange(k * k).reshape(k, k)[:-1, :-1].reshape(-1, 1)
    faces = np.vstack([corners + np.array(steps) for steps in ((0, 1, k), (1, k + 1, k))])
    points[:, 0] += 35 if side == "right" else -35
    return Structure(f"cortex_{side}", np.arange(k * k), k * k, Mesh(np.float32(points), np.int32(faces), side, "ball"))


def pyplot():
    import matplotlib.pyplot as plt

    plt.switch_backend("agg")
    plt.close("all")
    return plt


def write_regions(result, folder):
    for name in "predictions", "decisions", "confusion":
        table = pd.concat({region: getattr(result[region], name) for region in result})
        table.to_csv(folder / f"{name}.tsv", sep="\t")
    arrays = ("null", "features", "feature_weights")
    np.savez(
        folder / "arrays.npz", **{r + name: np.float64(getattr(result[r], name)) for r in result for name in arrays}
    )


def write_maps(result, folder):
    space = result.space
    for name in (*MAPS, "p_fdr"):
        grid = np.full(space.mask.shape, np.nan, np.float32)
        grid[space.mask] = getattr(result, name)
        nib.save(nib.Nifti1Image(grid, space.affine), folder / f"{name}.nii.gz")
    np.savez(folder / "arrays.npz", null=result.null_maps)


@step
def save_regions(size, folder):
    result = in_regions(size)

    def peer():
        write_regions(result, folder)
        figure, axes = pyplot().subplots(figsize=(9, 3), layout="constrained")
        result.accuracy.nlargest(40).plot.bar(ax=axes)
        figure.savefig(folder / "regions.png", dpi=200)

    return Work(f"{len(result.regions)} regions", lambda: replace(result).save(folder / "out"), peer)


@step
def load_regions(size, folder):
    result = in_regions(size)
    save_result(result, folder / "out", page=Page("", result.answer, {}, []))
    write_regions(result, folder)

    def peer():
        dict(np.load(folder / "arrays.npz"))
        for name in "predictions", "decisions", "confusion":
            dict(iter(pd.read_csv(folder / f"{name}.tsv", sep="\t", index_col=[0, 1]).groupby(level=0)))

    return Work(f"{len(result.regions)} regions", partial(vx.load_result, folder / "out"), peer)


@step
def save_volume(size, folder):
    result = on(simulate(2, 1, round(29_000 * size)).space)

    def peer():
        from nilearn.plotting import plot_stat_map

        write_maps(result, folder)
        image = nib.Nifti1Image(np.nan_to_num(nib.load(folder / "accuracy.nii.gz").get_fdata()), result.space.affine)
        for mode, threshold in ("ortho", 0.7), ("z", 0.7), ("z", None):
            pyplot()
            plot_stat_map(image, None, display_mode=mode, threshold=threshold).savefig(folder / "map.png", dpi=200)

    return Work(f"{result.space.n_features:,} voxels", lambda: replace(result).save(folder / "out"), peer)


@step
def load_volume(size, folder):
    """load_result and to_image."""
    result = on(simulate(2, 1, round(29_000 * size)).space)
    save_result(result, folder / "out", page=Page("", result.answer, {}, []))
    write_maps(result, folder)

    def peer():
        dict(np.load(folder / "arrays.npz"))
        return [nib.load(folder / f"{name}.nii.gz").get_fdata()[result.space.mask] for name in MAPS]

    return Work(f"{result.space.n_features:,} voxels", lambda: vx.load_result(folder / "out").to_image(), peer)


@step
def save_surface(size, folder):
    """The peer draws one of the report's 16 views."""
    result = on(Surface.of(tuple(hemisphere(8000 * size, side) for side in ("left", "right"))))
    structures, mesh = result.space.structures, result.space.structures[0].mesh

    def ours():
        unseen = tuple(replace(each, mesh=replace(each.mesh)) for each in structures)
        replace(result, space=Surface.of(unseen)).save(folder / "out")

    def peer():
        from nilearn.plotting import plot_surf_stat_map

        pyplot()
        values = result.accuracy[: len(mesh.vertices_mm)]
        plot_surf_stat_map((mesh.vertices_mm, mesh.faces), values).savefig(folder / "map.png")

    return Work(f"{result.space.n_features:,} vertices", ours, peer, 1 / 16)
