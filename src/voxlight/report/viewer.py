"""An interactive view of a map, by nilearn. The page holds all its scripts, so it works offline."""

import re
import warnings
from typing import Any

import numpy as np

from voxlight.data.space import Volume
from voxlight.data.surface import Space
from voxlight.jit.vectors import Floats

_FINEST = 110  # voxels along a side


def view_result(result: Any) -> tuple[str, bytes | None]:
    """Say which of a result's maps is shown, and make its page. That is the first, and of several its first row."""
    space = getattr(result, "space", None)
    name = next((name for name in result.MAPS if getattr(result, name) is not None), None)
    if space is None or name is None:
        return "", None
    values, is_score = np.asarray(getattr(result, name), float), name in ("accuracy", "score")
    if values.shape[-1] != space.n_features:
        return "", None
    page = view_map(space, np.atleast_2d(values - result.chance if is_score else values)[0])
    text = f"The {'first ' * (values.ndim > 1)}map of {name}{' less chance' * is_score}, with no threshold."
    return text * (page is not None), page


def view_map(space: Space, values: Floats) -> bytes | None:
    """Make a page for a map in a volume, or on meshes. A map that is 0 throughout has none."""
    if not np.nan_to_num(values).any():
        return None
    from nilearn import plotting

    signed = bool(np.nanmin(values) < 0)
    colors = {"cmap": "RdBu_r" if signed else "inferno_r", "symmetric_cmap": signed}
    with warnings.catch_warnings(action="ignore"):  # nilearn's remarks on resampling and on small images
        if isinstance(space, Volume):
            image, mask = (_image(space, own) for own in (values, np.ones(len(values))))
            mask.dataobj[:] = 1 - 0.08 * mask.dataobj  # which, dimmed, is light grey on white
            peak = space.coordinates_mm[np.nanargmax(np.abs(values))].tolist()
            options = {"black_bg": False, "resampling_interpolation": "nearest", "threshold": 1e-12, "width_view": 900}
            view = plotting.view_img(image, mask, cut_coords=peak, dim=1, **colors, **options)
        elif (sheets := _join_sheets(space, values)) is not None:
            view = plotting.view_surf(*sheets, threshold=1e-12, **colors)
        else:
            return None
    return re.sub(r'href="https?://[^"]*"', 'href="data:,"', view.get_standalone()).encode()  # nilearn's remote icon


def _image(space: Volume, values: Floats) -> Any:
    from nibabel.nifti1 import Nifti1Image

    grid = np.zeros(space.mask.shape, np.float32)
    grid[space.mask] = np.nan_to_num(values)
    # The cross is one voxel wide, so the voxels of a small grid are divided. A margin gives a single slice some depth.
    k = max(_FINEST // max(grid.shape), 1)
    affine = space.affine @ np.diag([1 / k, 1 / k, 1 / k, 1])
    affine[:3, 3] -= (k + 1) / 2 * affine[:3, :3].sum(axis=1)
    return Nifti1Image(np.pad(np.kron(grid, np.ones((k, k, k), np.float32)), 1), affine)


def _join_sheets(space: Any, values: Floats) -> tuple[tuple[Any, Any], Floats] | None:
    """Make one mesh of the hemispheres, with a value at every vertex."""
    points: list[Floats] = []
    faces, maps = [], []
    for structure, features, vertices in space.parts():
        if structure.mesh is not None:
            faces.append(structure.mesh.faces + sum(map(len, points)))
            points.append(structure.mesh.vertices_mm)
            maps.append(np.zeros(len(points[-1])))
            maps[-1][vertices] = np.nan_to_num(values[features])
    return ((np.vstack(points), np.vstack(faces)), np.concatenate(maps)) if points else None
