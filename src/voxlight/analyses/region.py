"""Regions: sets of voxels or vertices that remember where they came from."""

import logging
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from voxlight.analyses import region_choices as choices
from voxlight.analyses.region_files import read_record, region_image, save_region
from voxlight.data.errors import InputError, whole_number
from voxlight.data.joining import same_grid
from voxlight.data.origins import Selection
from voxlight.data.surface import Space
from voxlight.io.images import open_image, read_mask
from voxlight.io.output import Folder


class Overlap(NamedTuple):
    """How many features two regions share, the share of each that this is, and their Dice coefficient."""

    n_shared: int
    share_of_this: float
    share_of_other: float
    dice: float


@dataclass(frozen=True, eq=False, repr=False)
class Region:
    """Some voxels or vertices. It can be given wherever a mask can.

    Make one with a constructor below, and combine regions with ``|``, ``&`` and ``-``. A constructor's
    ``like`` is a Series, Patterns, a result, or a mask image: the region lies on its grid, within its mask.

    Attributes
    ----------
    space : Volume or Surface
        The features among which it lies.
    selected : array of bool
        It has the shape of ``space.mask``.
    origin : str
        How it was made, for the report.
    selections : tuple of Selection
        The contrasts that chose it, by which a circular analysis is refused.
    """

    space: Space
    selected: NDArray[np.bool_]
    origin: str
    selections: tuple[Selection, ...] = ()

    def __post_init__(self) -> None:
        if not self.selected.any():
            raise InputError(f"The region is empty: nothing within the mask is {self.origin}. Check or widen it.")

    @classmethod
    def sphere(cls, like: Any, center_mm: ArrayLike, radius_mm: float) -> "Region":
        """Take what lies within a radius of a point (x, y, z), or of any of several. On a surface it is a disc."""
        space = choices.space_of(like)
        return cls._of(space, *choices.sphere(space, center_mm, radius_mm))

    @classmethod
    def cube(cls, like: Any, center_mm: ArrayLike, side_voxels: int) -> "Region":
        """Take a cube with an odd side around the voxel that holds a point, or around each of several."""
        space = choices.space_of(like)
        return cls._of(space, *choices.cube(space, center_mm, side_voxels))

    @classmethod
    def from_mask(cls, like: Any, mask: Any, *, resample: bool = False) -> "Region":
        """Take what a mask image selects. With ``resample``, the mask may be on another grid."""
        space = choices.space_of(like)
        if isinstance(mask, Region):
            if not resample:
                return cls._of(space, mask.flags_in(space), *mask._record)
            mask = region_image(mask.space, mask.selected, *mask._record)
        scan = open_image(mask, "region")
        flags = read_mask(scan, space, "region", resample=resample)[space.mask]
        origin, selections = read_record(scan, space)
        return cls._of(space, flags, f"{origin}, resampled by nearest neighbour" if resample else origin, selections)

    @classmethod
    def from_atlas(cls, like: Any, atlas: Any, parcels: Any, *, resample: bool = False) -> "Region":
        """Take the parcels of an atlas that have some numbers or, in a surface's label table, names."""
        space = choices.space_of(like)
        return cls._of(space, *choices.parcels(space, atlas, parcels, resample))

    @classmethod
    def top(
        cls,
        source: Any,
        k: int,
        *,
        by: Any = None,
        within: Any = None,
        contiguous: bool = False,
        independent: bool = False,
    ) -> "Region":
        """Take the k features with the highest values.

        Parameters
        ----------
        source : Contrast, or anything that ``like`` may be
        k : int
        by : optional
            The values, for a source that is not a contrast: "r2", "fsnr" or "tsnr" of patterns; or a
            map as an image, an array over the features, or the name of another column of them.
        within : Region or mask, optional
            Where to look.
        contiguous : bool
            Grow one cluster from the peak, always by its highest neighbour.
        independent : bool
            Vouch that a map of your own did not come from the labels of the samples to be decoded.
        """
        heights = choices.read_heights(source, by, independent)
        return cls._chosen(heights, within, lambda own: choices.top(own, k, contiguous))

    @classmethod
    def square(
        cls,
        source: Any,
        side_voxels: int,
        *,
        n_slices: int = 1,
        by: Any = None,
        within: Any = None,
        independent: bool = False,
    ) -> "Region":
        """Take the square within a slice, or some slices, where a contrast's effect or a map has the highest sum.

        ``source``, ``by``, ``within`` and ``independent`` are as in `top`.
        """
        heights = choices.read_heights(source, by, independent)
        if heights.contrast is not None:
            heights = replace(heights, values=source.effect, name=f"the difference {source.name}")
        return cls._chosen(heights, within, lambda own: choices.square(own, side_voxels, n_slices))

    @classmethod
    def cluster(
        cls,
        source: Any,
        *,
        p: float | None = None,
        threshold: float | None = None,
        near_mm: ArrayLike | None = None,
        radius_mm: float | None = None,
        by: Any = None,
        within: Any = None,
        independent: bool = False,
    ) -> "Region":
        """Take one cluster of a localiser's map.

        Parameters
        ----------
        source, by, within, independent
            As in `top`.
        p, threshold : float, optional
            What forms clusters: a contrast's uncorrected p (0.001 unless given), or a value to exceed.
        near_mm : (x, y, z), optional
            Take the cluster nearest to this point, in place of the one with the highest peak.
        radius_mm : float, optional
            Keep only what lies within this distance of the cluster's peak.
        """
        heights = choices.read_heights(source, by, independent)
        return cls._chosen(heights, within, lambda own: choices.cluster(own, p, threshold, near_mm, radius_mm))

    @property
    def size(self) -> int:
        """The number of features."""
        return int(self.selected.sum())

    def flags_in(self, space: Space) -> NDArray[np.bool_]:
        """Mark the features of a space on the same grid that lie in the region."""
        if not same_grid(self.space, space):
            raise InputError(
                f"The region ({self.origin}) is on another grid than the data. If both are in one anatomical "
                "space, use vx.Region.from_mask(data, region, resample=True)."
            )
        return self.selected[space.mask]

    def union(self, other: Any) -> "Region":
        """Take what is in this region or in another region or mask."""
        return self._combine(other, np.logical_or, "the union of [{}] and [{}]")

    def intersection(self, other: Any) -> "Region":
        """Take what is in both."""
        return self._combine(other, np.logical_and, "the intersection of [{}] and [{}]")

    def difference(self, other: Any) -> "Region":
        """Take what is not in the other."""
        return self._combine(other, np.greater, "[{}] without [{}]")

    __or__, __and__, __sub__ = union, intersection, difference

    def dilate(self, steps: int = 1) -> "Region":
        """Add the features that touch the region, some number of times. One voxel becomes a cube of 27."""
        flags = choices.dilated(self.space, self.selected, whole_number("steps", steps, 1, 1000))
        return self._of(self.space, flags, f"[{self.origin}] dilated {steps} times", self.selections)

    def overlap(self, other: Any) -> Overlap:
        """Measure what the region shares with another region or mask."""
        other = self._alike(other)
        n = int((self.selected & other.selected).sum())
        return Overlap(n, n / self.size, n / other.size, 2 * n / (self.size + other.size))

    def allow_circular(self) -> "Region":
        """Let the samples that chose the region be decoded in it. The result then warns that it is not valid."""
        return replace(self, selections=tuple(replace(each, allowed=True) for each in self.selections))

    def to_image(self) -> Any:
        """Make a mask image. A volume's header keeps the region's origin."""
        if any(not each.allowed for each in self.selections):
            logging.getLogger("voxlight").warning(
                "This mask was chosen by %s. Decoding the same runs within it is circular. Give it as rois= or to "
                "select(features=), which check for that.",
                self.selections[0].text,
            )
        return region_image(self.space, self.selected, *self._record)

    def save(self, folder: Folder, name: str = "region") -> Path:
        """Write the mask and a JSON file of its origin. Regions of different names can share a folder."""
        return save_region(folder, name, self.space, self.selected, *self._record)

    @property
    def _record(self) -> tuple[str, tuple[Selection, ...]]:
        return self.origin, self.selections

    @classmethod
    def _of(cls, space: Space, flags: ArrayLike, origin: str, selections: tuple[Selection, ...] = ()) -> "Region":
        return cls(space, space.subset(flags).mask, origin, selections)

    @classmethod
    def _chosen(cls, heights: choices.Heights, within: Any, choose: Any) -> "Region":
        where, inherited = "", list[Selection]()
        if within is not None:
            limit = cls.from_mask(heights.space, within)
            heights = replace(heights, values=np.where(limit.flags_in(heights.space), heights.values, np.nan))
            where, inherited = f", within [{limit.origin}]", list(limit.selections)
        flags, origin = choose(heights)
        return cls._of(heights.space, flags, origin + where, (*inherited, *heights.selections(flags)))

    def _alike(self, other: Any) -> "Region":
        if isinstance(other, Region):
            other.flags_in(self.space)
            return other
        return self.from_mask(replace(self.space, mask=np.ones_like(self.space.mask)), other)

    def _combine(self, other: Any, operation: Any, phrase: str) -> "Region":
        given, other = other, self._alike(other)
        space = replace(self.space, mask=self.space.mask | other.space.mask) if given is other else self.space
        selected = operation(self.selected, other.selected) & space.mask
        return Region(space, selected, phrase.format(self.origin, other.origin), self.selections + other.selections)

    def __repr__(self) -> str:
        return f"Region({self.size} features: {self.origin})"
