"""The flags of a searchlight."""

from dataclasses import dataclass
from typing import Any, Literal

from cyclopts import Parameter

from voxlight.cli.options import SEARCHLIGHT, Files
from voxlight.data.errors import positive_number


@Parameter(name="*", group=SEARCHLIGHT)
@dataclass(frozen=True, kw_only=True)
class Spheres:
    """The size and places of the searchlight.

    Parameters
    ----------
    radius_mm
        The radius of each sphere, or of each disc along a surface; 9 unless a size is given.
    radius_voxels
        The radius in voxels, in place of --radius-mm.
    cube
        The side of a cube in voxels, in place of a sphere.
    centers
        A mask of the centres to compute. Spheres still draw on the whole of --mask.
        On a surface, a label file for one hemisphere or for each.
    correction
        What the corrected p tests: each centre's accuracy, its TFCE, or the mass of its cluster.
    cluster_p
        With --correction cluster, the uncorrected p that forms clusters; 0.01 unless given.
    """

    radius_mm: float | None = None
    radius_voxels: float | None = None
    cube: int | None = None
    centers: Files = None
    correction: Literal["max", "tfce", "cluster"] = "max"
    cluster_p: float | None = None

    def keywords(self) -> dict[str, Any]:
        """Give the keywords for a searchlight."""
        if self.radius_mm is not None:
            positive_number("--radius-mm", self.radius_mm)
        return dict(vars(self))
