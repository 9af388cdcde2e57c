"""Reading a map that has a value for each feature of some data."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from voxlight.data.surface import Space, Surface
from voxlight.io.images import open_image, read_values
from voxlight.io.surface_files import TEMPLATES, SurfaceFile
from voxlight.io.surfaces import SurfaceImage


def read_map(source: Any, space: Space, name: str) -> NDArray[np.float64]:
    """Read an image on the data's grid. A hemisphere that it lacks is NaN.

    FreeSurfer's fsaverage meshes begin with the vertices of the coarser ones, so their maps serve those too.
    """
    scan = open_image(source, name)
    if not (scan.is_surface and isinstance(space, Surface)):
        return np.asarray(read_values(scan, space, name), np.float64)[space.mask]
    files = tuple(_coarsened(file, space) for file in scan.image.files)
    values = read_values(replace(scan, image=SurfaceImage(files)), space, name)
    ones = tuple(replace(file, values=np.ones((1, len(file.grid.mask))), labels=None) for file in files)
    return np.where(SurfaceImage(ones).values_on(space) > 0, values, np.nan)[space.mask]


def _coarsened(file: SurfaceFile, space: Surface) -> SurfaceFile:
    sheet, n = file.grid.structures[0], max(each.n_vertices for each in space.structures)
    if file.grid.form != "freesurfer" or not (n < sheet.n_vertices and {n, sheet.n_vertices} <= {*TEMPLATES.values()}):
        return file
    grid = Surface.of((replace(sheet, places=np.arange(n), n_vertices=n),), "freesurfer")
    return replace(file, grid=grid, values=np.asarray(file.values)[:, :n])
