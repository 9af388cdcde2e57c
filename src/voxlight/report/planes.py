"""Cut a volume into planes that read the same way however the image is stored.

Axes are flipped and swapped to lie nearest to right, anterior and superior. Nothing is resampled, so an
oblique image is shown in its own planes and a single slice stays whole.
"""

from dataclasses import dataclass

import numpy as np
from nibabel.affines import obliquity
from nibabel.orientations import apply_orientation, inv_ornt_aff, io_orientation
from numpy.typing import NDArray

from voxlight.data.space import Volume
from voxlight.report.wording import millimetres

Indices = NDArray[np.intp]
_THIN = 3


@dataclass(frozen=True)
class Plane:
    """The feature at each pixel (-1 outside the mask), with row 0 at the bottom and column 0 at the left."""

    axis: int
    features: Indices
    pixel_mm: tuple[float, float]
    title: str
    sides: tuple[str, str]

    @property
    def size_mm(self) -> tuple[float, float]:
        """The width and height."""
        return self.features.shape[1] * self.pixel_mm[0], self.features.shape[0] * self.pixel_mm[1]


@dataclass(frozen=True)
class Upright:
    """A mask's bounding box, as a grid of feature numbers whose axes point right, anterior and superior."""

    features: Indices
    affine: NDArray[np.float64]
    has_sides: bool

    @property
    def tilt_deg(self) -> float:
        """The largest angle between an axis of the grid and the nearest axis of the coordinates."""
        return float(np.degrees(obliquity(self.affine).max()))

    @property
    def is_slab(self) -> bool:
        """Whether it is too thin to be worth cutting in three directions."""
        return min(self.features.shape) <= _THIN

    def plane(self, axis: int, index: int) -> Plane:
        """Cut across one axis."""
        middle = (np.array(self.features.shape) - 1) / 2
        middle[axis] = index
        level = self.affine[axis, :3] @ middle + self.affine[axis, 3]
        across, up = np.delete(np.linalg.norm(self.affine[:3, :3], axis=0), axis)
        title = f"{'xyz'[axis]} {'≈' if self.tilt_deg > 0.1 else '='} {millimetres(level)}"
        sides = ("", "") if not self.has_sides else ("P", "A") if axis == 0 else ("L", "R")
        return Plane(axis, np.moveaxis(self.features, axis, 0)[index].T, (across, up), title, sides)

    def through(self, feature: int) -> list[Plane]:
        """Cut in three directions through a feature."""
        return [self.plane(axis, index) for axis, index in enumerate(self._place(feature))]

    def montage(self, shown: NDArray[np.bool_], peaks: Indices, most: int = 12) -> list[Plane]:
        """Cut parallel planes spread over the features shown, passing through the first peaks."""
        axis = 2 - int(np.argmin(self.features.shape[::-1])) if self.is_slab else 2
        filled = np.unique(np.nonzero((self.features >= 0) & shown[self.features])[axis])
        spread = np.linspace(0, filled.size - 1, most + 2)[1:-1].round().astype(int)
        free = (filled if filled.size <= most else np.unique(filled[spread])).tolist()
        wanted = list(dict.fromkeys(self._place(peak)[axis] for peak in peaks[: most // 2]))
        for index in wanted:
            free.pop(int(np.abs(np.subtract(free, index)).argmin()))
        return [self.plane(axis, index) for index in sorted({*free, *wanted})]

    def _place(self, feature: int) -> list[int]:
        return np.argwhere(self.features == feature)[0].tolist()


def upright(space: Volume) -> Upright:
    """Crop a volume to its mask, and turn it to the standard orientation."""
    corner = space.voxels.min(axis=0)
    grid = np.full(np.ptp(space.voxels, axis=0) + 1, -1)
    grid[tuple((space.voxels - corner).T)] = np.arange(len(space.voxels))
    shift = np.eye(4)
    shift[:3, 3] = corner
    turn = io_orientation(space.affine)
    affine = space.affine @ shift @ inv_ornt_aff(turn, grid.shape)
    return Upright(apply_orientation(grid, turn), affine, has_sides=space.code != 0)
