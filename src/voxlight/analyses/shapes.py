"""The shape of a searchlight."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from voxlight.data.errors import InputError, positive_number, whole_number
from voxlight.data.notes import Note, warn
from voxlight.data.space import Volume
from voxlight.data.surface import Space, Surface
from voxlight.design.neighborhoods import Neighborhoods, SurfaceNeighborhoods, box_offsets, sphere_offsets
from voxlight.jit.vectors import Ints

DEFAULT_RADIUS_MM = 9.0


@dataclass(frozen=True, eq=False)
class Shape:
    """A searchlight: what it is called, its settings, and what to say about it."""

    noun: str
    among: Callable[[Ints], Neighborhoods | SurfaceNeighborhoods]
    """From the features that may be members to their finder."""
    settings: dict[str, Any]
    notes: list[Note]


def choose_shape(space: Space, radius_mm: float | None, radius_voxels: float | None, cube: int | None) -> Shape:
    """Check the options."""
    if sum(size is not None for size in (radius_mm, radius_voxels, cube)) > 1:
        raise InputError(f"radius_mm={radius_mm}, radius_voxels={radius_voxels} and cube={cube}. Give only one.")
    if isinstance(space, Volume):
        return _on_grid(space, radius_mm, radius_voxels, cube)
    if radius_voxels is not None or cube is not None:
        given = f"cube={cube}" if radius_voxels is None else f"radius_voxels={radius_voxels}"
        raise InputError(f"{given} counts voxels, but the data are on a surface. Give radius_mm= (--radius-mm).")
    return _on_surface(space, *_radius(radius_mm))


def _radius(radius_mm: float | None) -> tuple[float, list[Note]]:
    if radius_mm is not None:
        return positive_number("radius_mm", radius_mm), []
    text = f"The radius is {DEFAULT_RADIUS_MM:g} mm. Change it with radius_mm=."
    return DEFAULT_RADIUS_MM, [Note("choice", "Searchlight", text)]


def _on_surface(space: Surface, radius_mm: float, notes: list[Note]) -> Shape:
    among, features = partial(SurfaceNeighborhoods.discs, space, radius_mm), np.arange(space.n_features)
    finder, shapes = among(features), []
    for is_sheet, shape, noun in (
        (True, f"a disc of radius {radius_mm:g} mm along the surface around each vertex", "vertices"),
        (False, f"a sphere of radius {radius_mm:g} mm within its structure around each subcortical voxel", "voxels"),
    ):
        if own := [features[part] for each, part, _ in space.parts() if each.is_sheet == is_sheet]:
            centers = np.concatenate(own)
            size = np.median(finder.around(centers[:: len(centers) // 200 + 1]).sizes)
            shapes.append(f"{shape} (typically {size:.0f} {noun})")
            if size == 1:
                notes.append(warn("Searchlight", f"Most often, {shape} holds only its centre. Enlarge it."))
    text = f"This was done in {', and in '.join(shapes)}."
    if meshes := [each.mesh.name for each, _, _ in space.parts() if each.mesh is not None]:
        text += f" Geodesic distances were measured on {', '.join(meshes)}."
    settings = {"radius_mm": radius_mm, "radius_voxels": None, "cube": None}
    return Shape("disc" if meshes else "sphere", among, settings, [*notes, Note("method", "Searchlight", text)])


def _on_grid(space: Volume, radius_mm: float | None, radius_voxels: float | None, cube: int | None) -> Shape:
    notes: list[Note] = []
    grid = space.mask.shape
    if cube is not None:
        cube = whole_number("cube", cube, 1)
        if cube % 2 == 0:
            raise InputError(f"cube is {cube}, which has no middle voxel. Give an odd number of voxels a side.")
        offsets, text = box_offsets(min(cube // 2, max(grid)), grid), f"a cube of {cube} voxels a side"
    elif radius_voxels is not None:
        radius_voxels = positive_number("radius_voxels", radius_voxels)
        offsets, text = (
            sphere_offsets(np.eye(3), radius_voxels, grid),
            f"a sphere of radius {radius_voxels:g} voxels",
        )
    else:
        radius_mm, notes = _radius(radius_mm)
        offsets, text = (
            sphere_offsets(space.affine[:3, :3], radius_mm, grid),
            f"a sphere of radius {radius_mm:g} mm",
        )
    if len(offsets) == 1:
        size = " × ".join(f"{side:.3g}" for side in space.voxel_size_mm)
        notes.append(warn("Searchlight", f"Voxels are {size} mm, so {text} holds only its centre. Enlarge it."))
    text = f"This was done in {text} around each centre ({len(offsets)} voxels, fewer at the edge of the mask)."
    settings = {"radius_mm": radius_mm, "radius_voxels": radius_voxels, "cube": cube}
    notes.append(Note("method", "Searchlight", text))
    return Shape("sphere", partial(Neighborhoods.on, space, offsets), settings, notes)
