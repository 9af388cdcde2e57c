"""Where features lie."""

from dataclasses import dataclass, replace
from functools import cached_property
from math import prod
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from voxlight.data.limits import check_memory

if TYPE_CHECKING:
    from nibabel.nifti1 import Nifti1Image


@dataclass(frozen=True, eq=False)
class Volume:
    """The voxels of a 3-D mask, in C order as ``image[mask]``.

    ``affine`` maps voxel indices to millimetres, and ``code`` is NIfTI's number for that coordinate
    system (0 unknown, 1 scanner, 2 aligned, 3 Talairach, 4 MNI).
    """

    mask: NDArray[np.bool_]
    affine: NDArray[np.float64]
    code: int = 2

    @cached_property
    def voxels(self) -> NDArray[np.intp]:
        """The grid indices of each feature, of shape (n_features, 3)."""
        return np.argwhere(self.mask)

    @property
    def n_features(self) -> int:
        """The number of voxels in the mask."""
        return int(np.count_nonzero(self.mask))

    @property
    def coordinates_mm(self) -> NDArray[np.float64]:
        """The position of each feature, of shape (n_features, 3)."""
        return self.voxels @ self.affine[:3, :3].T + self.affine[:3, 3]

    @property
    def voxel_size_mm(self) -> NDArray[np.float64]:
        """The length of a voxel along each axis of the grid."""
        return np.linalg.norm(self.affine[:3, :3], axis=0)

    def describe(self) -> pd.DataFrame:
        """Make a table with the grid indices and coordinates of each feature."""
        places = [*self.voxels.T, *self.coordinates_mm.T]
        return pd.DataFrame(dict(zip(("i", "j", "k", "x_mm", "y_mm", "z_mm"), places, strict=True)))

    def subset(self, flags: ArrayLike) -> "Volume":
        """Make the space of the features whose flag is true. They keep their order."""
        mask = np.zeros(self.mask.shape, dtype=bool)
        mask[self.mask] = flags
        return replace(self, mask=mask)

    def to_image(self, values: ArrayLike) -> "Nifti1Image":
        """Make an image of a value, or a row of values, for each feature, with NaN outside the mask."""
        from nibabel.nifti1 import Nifti1Image

        shape = (*self.mask.shape, *np.shape(values)[1:])
        check_memory(2 * 4 * prod(shape), f"An image of shape {shape}, and its file,", "Make images of fewer maps.")
        # Files store the first axis fastest.
        grid = np.full(shape, np.nan, dtype=np.float32, order="F")
        grid[self.mask] = values
        image = Nifti1Image(grid, self.affine)
        image.set_sform(self.affine, code=self.code or 2)  # readers ignore an affine whose code is 0
        image.header.set_xyzt_units("mm")
        return image
