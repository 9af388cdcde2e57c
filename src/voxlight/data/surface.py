"""Features on the cortical surface: vertices of meshes and, in CIFTI, the voxels of subcortical structures."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from voxlight.data.space import Volume

Form: TypeAlias = Literal["gifti", "cifti", "freesurfer"]
CORTEX = {"left": "cortex_left", "right": "cortex_right", "": "cortex"}
"""The structure of each side. The side is "" where no file states it."""


@dataclass(frozen=True, eq=False, repr=False)
class Mesh:
    """The triangles of one hemisphere. Make it with `load_mesh`.

    ``depth_mm`` leads from one bounding surface to the other, if the mesh lies midway between two.
    ``origin_mm`` is a shift to scanner coordinates that the file records, and may or may not have had applied.
    """

    vertices_mm: NDArray[np.float32]
    faces: NDArray[np.int32]
    side: str
    name: str
    depth_mm: NDArray[np.float32] | None = None
    origin_mm: tuple[float, ...] = (0.0, 0.0, 0.0)

    @property
    def face_normals(self) -> NDArray[np.float64]:
        """A normal for each triangle, whose length is its area."""
        a, b, c = self.vertices_mm.astype(np.float64)[self.faces.T]
        return np.cross(b - a, c - a) / 2

    @property
    def areas_mm2(self) -> NDArray[np.floating]:
        """Each vertex's area: a third of that of its triangles."""
        thirds = np.repeat(np.linalg.norm(self.face_normals, axis=1) / 3, 3)
        return np.bincount(self.faces.ravel(), thirds, len(self.vertices_mm)).astype(np.float64)

    @cached_property
    def edges(self) -> Any:
        """The sparse matrix that is true where two vertices share an edge."""
        from scipy.sparse import csr_array

        ends, n = (self.faces.ravel(), np.roll(self.faces, 1, axis=1).ravel()), len(self.vertices_mm)
        one_way = csr_array((np.ones(self.faces.size, bool), ends), shape=(n, n))
        return one_way + one_way.T

    def __repr__(self) -> str:
        return f"Mesh({self.name}: {len(self.vertices_mm):,} vertices, {self.side or 'unknown'} hemisphere)"


@dataclass(frozen=True, eq=False)
class Structure:
    """A hemisphere or a subcortical structure, named as in CIFTI but in lower case.

    ``places`` lists what the data hold of it: vertex numbers, or voxel indices of shape (n, 3).
    ``n_vertices`` counts the whole mesh, medial wall included, and is 0 for voxels.
    """

    name: str
    places: NDArray[np.integer]
    n_vertices: int = 0
    mesh: Mesh | None = None

    @property
    def is_sheet(self) -> bool:
        """Whether it is made of vertices."""
        return self.places.ndim == 1

    @property
    def side(self) -> str:
        """Its side: "left", "right" or ""."""
        return last if (last := self.name.rpartition("_")[2]) in CORTEX else ""


@dataclass(frozen=True, eq=False)
class Surface:
    """Some of the places of one or more structures, in the order of the data's columns.

    Attributes
    ----------
    structures : tuple of Structure
        Left before right, or for CIFTI in the file's order.
    mask : array of bool
        Which of all the structures' places are features.
    form : {"gifti", "cifti", "freesurfer"}
        The form of the data, which maps are given too.
    volume : Volume or None
        The voxels of the subcortical structures, or those from which the vertices were sampled.
    """

    structures: tuple[Structure, ...]
    mask: NDArray[np.bool_]
    form: Form = "gifti"
    volume: Volume | None = None

    @classmethod
    def of(cls, structures: tuple[Structure, ...], form: Form = "gifti", volume: Volume | None = None) -> "Surface":
        """Make the space of every place of some structures."""
        return cls(structures, np.ones(sum(len(each.places) for each in structures), bool), form, volume)

    @property
    def n_features(self) -> int:
        """The number of vertices and voxels in the mask."""
        return int(np.count_nonzero(self.mask))

    @property
    def has_meshes(self) -> bool:
        """Whether the shape of every hemisphere that has features is known."""
        return all(each.mesh is not None for each, _, _ in self.parts() if each.is_sheet)

    @property
    def coordinates_mm(self) -> NDArray[np.float64]:
        """The position of each feature, of shape (n_features, 3). Vertices have NaN without a mesh."""
        out = np.full((self.n_features, 3), np.nan)
        for structure, features, places in self.parts():
            if structure.mesh is not None:
                out[features] = structure.mesh.vertices_mm[places]
            elif not structure.is_sheet and self.volume is not None:
                out[features] = places @ self.volume.affine[:3, :3].T + self.volume.affine[:3, 3]
        return out

    def columns(self) -> Iterator[tuple[Structure, slice]]:
        """Yield each structure and its stretch of ``mask``."""
        start = 0
        for structure in self.structures:
            yield structure, slice(start, start := start + len(structure.places))

    def parts(self) -> Iterator[tuple[Structure, slice, NDArray[np.integer]]]:
        """Yield each structure that has features, their stretch, and their vertex numbers or voxel indices."""
        start = 0
        for structure, columns in self.columns():
            if len(places := structure.places[self.mask[columns]]):
                yield structure, slice(start, start := start + len(places)), places

    def describe(self) -> pd.DataFrame:
        """Make a table with the structure, vertex (or voxel) and coordinates of each feature. -1 is neither."""
        names, numbers = np.empty(self.n_features, object), np.full((self.n_features, 4), -1)
        for structure, features, places in self.parts():
            names[features] = structure.name
            numbers[features, 0 if structure.is_sheet else slice(1, 4)] = places
        keys = ["vertex"] if all(each.is_sheet for each in self.structures) else ["vertex", "i", "j", "k"]
        coordinates = zip(("x_mm", "y_mm", "z_mm"), self.coordinates_mm.T, strict=True)
        return pd.DataFrame({"structure": names, **dict(zip(keys, numbers.T, strict=False)), **dict(coordinates)})

    def subset(self, flags: ArrayLike) -> "Surface":
        """Make the space of the features whose flag is true. They keep their order."""
        mask = np.zeros(self.mask.shape, dtype=bool)
        mask[self.mask] = flags
        return replace(self, mask=mask)

    def to_image(self, values: ArrayLike) -> Any:
        """Make an image of a value, or a row of values, for each feature, with NaN outside the mask.

        It is a CIFTI, GIFTI or MGH image, as the data were. Two hemispheres that came as separate files
        give a dict of two images, with the keys "left" and "right".
        """
        maps = np.full((len(self.mask), *np.shape(values)[1:]), np.nan, dtype=np.float32)
        maps[self.mask] = values
        maps = maps.reshape(len(maps), -1)
        if self.form == "cifti":
            return _cifti(self, maps)
        build = _gifti if self.form == "gifti" else _mgh
        images = {structure.side: build(structure, maps[columns]) for structure, columns in self.columns()}
        return images if len(images) > 1 else next(iter(images.values()))


Space: TypeAlias = Volume | Surface


def _gifti(structure: Structure, maps: NDArray[np.float32]) -> Any:
    from nibabel.gifti import GiftiDataArray, GiftiImage, GiftiMetaData

    meta = {"AnatomicalStructurePrimary": f"Cortex{structure.side.title()}"} if structure.side else {}
    return GiftiImage(meta=GiftiMetaData(meta), darrays=[GiftiDataArray(values.copy()) for values in maps.T])


def _mgh(structure: Structure, maps: NDArray[np.float32]) -> Any:
    from nibabel.freesurfer import MGHImage

    shape = (structure.n_vertices, 1, 1, maps.shape[1])
    return MGHImage(maps.reshape(shape if maps.shape[1] > 1 else shape[:3]), np.eye(4))


def _cifti(space: Surface, maps: NDArray[np.float32]) -> Any:
    from nibabel.cifti2 import BrainModelAxis, Cifti2Image, ScalarAxis

    axes = []
    for each in space.structures:
        if each.is_sheet:
            axes.append(BrainModelAxis.from_surface(each.places, each.n_vertices, each.name))
        elif space.volume is not None:
            grid: dict[str, Any] = {"affine": space.volume.affine, "volume_shape": space.volume.mask.shape}
            axes.append(BrainModelAxis(each.name, voxel=each.places, **grid))
    names = ScalarAxis([f"map {number + 1}" for number in range(maps.shape[1])])
    image = Cifti2Image(maps.T, (names, sum(axes[1:], axes[0])))
    image.nifti_header.set_intent("ConnDenseScalar", name="ConnDenseScalar")
    return image
