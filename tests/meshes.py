"""Simulated meshes whose distances are known, and surface files written by nibabel."""

import nibabel as nib
import numpy as np
from nibabel.cifti2 import BrainModelAxis, Cifti2Image
from nibabel.gifti import GiftiDataArray, GiftiImage, GiftiMetaData
from scipy.spatial import ConvexHull, Delaunay

from voxlight.data.surface import Mesh

AFFINE = nib.affines.from_matvec(np.diag([-2.0, 2, 2]), [6, -6, -6])


def sphere(n=300, radius=20.0, side="left"):
    """Spread vertices evenly on a sphere, by the golden angle."""
    z, turn = 1 - (2 * np.arange(n) + 1) / n, np.arange(n) * np.pi * (3 - np.sqrt(5))
    points = radius * np.column_stack([np.sqrt(1 - z**2) * np.cos(turn), np.sqrt(1 - z**2) * np.sin(turn), z])
    return Mesh(points.astype(np.float32), ConvexHull(points).simplices.astype(np.int32), side, "simulated")


def plane(seed=0, n=20, jitter=0.4):
    """Triangulate a square of irregular points, 1 mm apart on average."""
    grid = np.indices((n, n)).reshape(2, -1).T.astype(float)
    inner = ((grid > 0) & (grid < n - 1)).all(axis=1)
    grid[inner] += np.random.default_rng(seed).uniform(-jitter, jitter, (inner.sum(), 2))
    return np.column_stack([grid, np.zeros(len(grid))]), Delaunay(grid).simplices


def hemisphere(side, n=300):
    """Give a folded ball, to one side of the midline."""
    ball = sphere(n)
    points = ball.vertices_mm * (1 + 0.5 * np.sin(ball.vertices_mm / 2.5).prod(axis=1, keepdims=True))
    return points + np.float32([-30 if side == "left" else 30, 0, 0]), ball.faces


def _meta(side, **more):
    return GiftiMetaData(({"AnatomicalStructurePrimary": f"Cortex{side.title()}"} if side else {}) | more)


def gifti_mesh(points, faces, side="", **meta):
    coordinates = GiftiDataArray(np.float32(points), "pointset", meta=_meta(side, **meta))
    return GiftiImage(darrays=[coordinates, GiftiDataArray(np.int32(faces), "triangle")])


def gifti(maps, side="", **meta):
    arrays = [GiftiDataArray(np.float32(row), meta=GiftiMetaData(meta)) for row in np.atleast_2d(maps)]
    return GiftiImage(meta=_meta(side), darrays=arrays)


def mgh(maps):
    return nib.MGHImage(np.float32(maps).T[:, None, None], np.eye(4))


def grayordinates(n=300):
    """Give two hemispheres that lack a medial wall, and two touching structures whose voxels are not in C order."""
    voxels = np.indices((3, 4, 4)).reshape(3, -1).T[::-1]
    grid = {"affine": AFFINE, "volume_shape": (7, 6, 6)}
    return (
        BrainModelAxis.from_surface(np.arange(30, n), n, "cortex_left")
        + BrainModelAxis.from_surface(np.arange(n - 40), n, "cortex_right")
        + BrainModelAxis("thalamus_right", voxel=voxels, **grid)
        + BrainModelAxis("thalamus_left", voxel=voxels + np.array([3, 0, 0]), **grid)
    )


def cifti(maps, models, rows=None):
    maps = np.atleast_2d(np.float32(maps))
    return Cifti2Image(maps, (rows or nib.cifti2.ScalarAxis(["map"] * len(maps)), models))


def saved(image, path):
    nib.save(image, path)
    return path


def mesh_files(folder):
    return [saved(gifti_mesh(*hemisphere(side)), folder / f"{side[0]}h.mid.surf.gii") for side in ("left", "right")]
