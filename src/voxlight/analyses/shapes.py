"""The shape of a searchlight."""

from typing import Any

import numpy as np

from voxlight.data.errors import InputError, positive_number, whole_number
from voxlight.data.notes import Note, warn
from voxlight.data.space import Volume
from voxlight.design.neighborhoods import box_offsets, sphere_offsets
from voxlight.jit.vectors import Ints

DEFAULT_RADIUS_MM = 9.0


def choose_shape(
    space: Volume, radius_mm: float | None, radius_voxels: float | None, cube: int | None
) -> tuple[Ints, dict[str, Any], list[Note]]:
    """Give the searchlight's offsets, its settings, and what to say about it."""
    if sum(size is not None for size in (radius_mm, radius_voxels, cube)) > 1:
        raise InputError(f"radius_mm={radius_mm}, radius_voxels={radius_voxels} and cube={cube}. Give only one.")
    notes, grid = [], space.mask.shape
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
        if radius_mm is None:
            radius_mm = DEFAULT_RADIUS_MM
            notes.append(Note("choice", "Searchlight", f"The radius is {radius_mm:g} mm. Change it with radius_mm=."))
        radius_mm = positive_number("radius_mm", radius_mm)
        offsets, text = (
            sphere_offsets(space.affine[:3, :3], radius_mm, grid),
            f"a sphere of radius {radius_mm:g} mm",
        )
    if len(offsets) == 1:
        size = " × ".join(f"{side:.3g}" for side in space.voxel_size_mm)
        notes.append(warn("Searchlight", f"Voxels are {size} mm, so {text} holds only its centre. Enlarge it."))
    text = f"This was done in {text} around each centre ({len(offsets)} voxels, fewer at the edge of the mask)."
    settings = {"radius_mm": radius_mm, "radius_voxels": radius_voxels, "cube": cube}
    return offsets, settings, [*notes, Note("method", "Searchlight", text)]
