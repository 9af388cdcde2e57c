"""The flags that make a region."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cyclopts import Group, Parameter

import voxlight as vx
from voxlight.cli.estimation import Numbers, flag
from voxlight.cli.inputs import Inputs
from voxlight.cli.options import Files, Names
from voxlight.cli.univariate import make_contrast
from voxlight.data.errors import InputError

if TYPE_CHECKING:
    from voxlight.analyses.region import Region

_PEAKS = ("top", "contiguous", "square", "n_slices", "cluster_p", "cluster_threshold", "near_mm", "radius_mm", "within")
# The flags that each kind of region takes.
_TAKES = {
    "sphere": ("radius_mm",),
    "cube": ("side_voxels",),
    "atlas": ("parcels", "resample"),
    "from_mask": ("resample",),
    "contrast": (*_PEAKS, "target", "allow_circular"),
    "map": (*_PEAKS, "independent"),
}
_NEEDS = {"sphere": "radius_mm", "cube": "side_voxels", "atlas": "parcels", "contiguous": "top", "n_slices": "square"}
_OPERATIONS = ("union", "intersect", "exclude", "dilate")


@Parameter(name="*", group=Group.create_ordered("Region: one of the first six, with --mask or data for its grid"))
@dataclass(frozen=True, kw_only=True)
class RegionRecipe:
    """How a region is made.

    Parameters
    ----------
    sphere
        X Y Z in millimetres, for one centre or several. Needs --radius-mm.
    cube
        The same. Needs --side-voxels.
    atlas
        An image that numbers parcels. Needs --parcels.
    from_mask
        A mask to start from.
    contrast
        A contrast in the data, as in "face > house": its best cluster, or its --top voxels.
    map
        The same from a map of your own. Needs --independent.
    radius_mm
        The radius of --sphere, or of the sphere at a cluster's peak that cuts it.
    side_voxels
        The side of --cube, an odd number.
    parcels
        The numbers or names of the parcels.
    resample
        Resample --atlas or --from-mask to the grid, by nearest neighbour.
    target
        The column of labels for --contrast; condition unless given.
    top
        Take this many of the highest voxels, in place of a cluster.
    contiguous
        Grow the --top voxels as one cluster from the peak.
    square
        Take the square of this side with the highest summed effect, in place of a cluster.
    n_slices
        How many slices --square has; 1 unless given.
    cluster_p
        The uncorrected p of --contrast that forms clusters; 0.001 unless given.
    cluster_threshold
        The value that forms clusters, in place of --cluster-p.
    near_mm
        X Y Z. Take the nearest cluster, in place of the highest.
    within
        A mask in which to look for the cluster or the top voxels.
    independent
        Vouch that --map did not come from the labels of the samples to be decoded.
    allow_circular
        Let the data that chose the region be decoded in it, with a warning that the result is not valid.
    union
        Masks to add.
    intersect
        Masks to keep within, after --union.
    exclude
        Masks to take away, after --intersect.
    dilate
        How many times to add the touching voxels, at the end.
    """

    sphere: Numbers = None
    cube: Numbers = None
    atlas: Path | None = None
    from_mask: Path | None = None
    contrast: str | None = None
    map: Path | None = None
    radius_mm: float | None = None
    side_voxels: int | None = None
    parcels: Names = None
    resample: bool | None = None
    target: str | None = None
    top: int | None = None
    contiguous: bool | None = None
    square: int | None = None
    n_slices: int | None = None
    cluster_p: float | None = None
    cluster_threshold: float | None = None
    near_mm: tuple[float, float, float] | None = None
    within: Path | None = None
    independent: bool | None = None
    allow_circular: bool | None = None
    union: Files = None
    intersect: Files = None
    exclude: Files = None
    dilate: int | None = None

    def make(self, inputs: Inputs) -> "Region":
        """Check the flags, and make the region."""
        region = self._start(self._kind(), inputs)
        for operation, masks in (("union", self.union), ("intersection", self.intersect), ("difference", self.exclude)):
            for mask in masks or ():
                region = getattr(region, operation)(mask)
        region = region if self.dilate is None else region.dilate(self.dilate)
        return region.allow_circular() if self.allow_circular else region

    def _kind(self) -> str:
        given = [name for name, value in vars(self).items() if value is not None]
        if len(kinds := [name for name in given if name in _TAKES]) != 1:
            raise InputError(f"Give one of {', '.join(map(flag, _TAKES))}.")
        kind, clustering = kinds[0], ("cluster_p", "cluster_threshold", "near_mm", "radius_mm")
        for name in given:
            if name not in (kind, *_TAKES[kind], *_OPERATIONS):
                raise InputError(f"{flag(name)} does not apply to {flag(kind)}. Remove it.")
            for way in {"top", "square"} & set(given) - {name}:
                if name in (*clustering, "top"):
                    raise InputError(f"{flag(name)} does not apply to {flag(way)}. Remove one of them.")
            if _NEEDS.get(name, name) not in given:
                raise InputError(f"{flag(name)} needs {flag(_NEEDS[name])}. Add it.")
        return kind

    def _start(self, kind: str, inputs: Inputs) -> "Region":
        if self.contrast is not None:
            return self._from_heights(make_contrast(inputs, self.contrast, self.target or "condition"))
        like = _grid(inputs)
        if self.map is not None:
            return self._from_heights(like, by=self.map, independent=bool(self.independent))
        if self.atlas is not None:
            return vx.Region.from_atlas(like, self.atlas, self.parcels, resample=bool(self.resample))
        if self.from_mask is not None:
            return vx.Region.from_mask(like, self.from_mask, resample=bool(self.resample))
        numbers = getattr(self, kind)
        if len(numbers) % 3:
            raise InputError(f"{flag(kind)} has {len(numbers)} numbers. Give X Y Z for each centre.")
        centers = [numbers[start : start + 3] for start in range(0, len(numbers), 3)]
        return getattr(vx.Region, kind)(like, centers, getattr(self, _NEEDS[kind]))

    def _from_heights(self, source: Any, **options: Any) -> "Region":
        if self.top is not None:
            return vx.Region.top(source, self.top, within=self.within, contiguous=bool(self.contiguous), **options)
        if self.square is not None:
            n_slices = 1 if self.n_slices is None else self.n_slices
            return vx.Region.square(source, self.square, n_slices=n_slices, within=self.within, **options)
        options |= {"p": self.cluster_p, "threshold": self.cluster_threshold, "near_mm": self.near_mm}
        return vx.Region.cluster(source, radius_mm=self.radius_mm, within=self.within, **options)


def _grid(inputs: Inputs) -> Any:
    """Give --mask if it stands alone, and else the data."""
    if inputs.mask and len(inputs.mask) == 1 and replace(inputs, mask=None) == Inputs():
        return inputs.mask[0]
    if inputs == Inputs():
        raise InputError("A region needs a grid. Give --mask, the brain mask of the data, or the data themselves.")
    inputs.check()
    return inputs.patterns(())
