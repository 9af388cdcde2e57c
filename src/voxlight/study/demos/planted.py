"""The first demo: a searchlight finds a planted region."""

from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
from nibabel.nifti1 import load
from numpy.typing import NDArray
from scipy.spatial import KDTree

import voxlight as vx
from voxlight.report.page import Section
from voxlight.report.wording import ALPHA, counted
from voxlight.results.searchlight import SearchlightResult
from voxlight.study.demos.running import Demo, Results, files_of
from voxlight.study.demos.saving import save_demo


@dataclass(frozen=True)
class Recovery:
    """How the significant centres compare with the planted region.

    A centre is stray if its sphere holds no planted voxel. The region is recovered if the best centre is
    significant and not stray, and most planted voxels are significant centres.
    """

    n_planted: int
    n_found: int
    n_significant: int
    n_stray: int
    recovered: bool

    @property
    def sentence(self) -> str:
        """The comparison in words."""
        return (
            f"The planted region was {'' if self.recovered else 'not '}recovered at FWE < {ALPHA}: "
            f"{self.n_found:,} of its {self.n_planted:,} voxels are significant centres. "
            f"Of {counted(self.n_significant, 'significant centre')} in all, "
            f"{self.n_significant - self.n_stray:,} have a sphere that reaches it."
        )


def compare(result: SearchlightResult, planted: NDArray[np.bool_]) -> Recovery:
    """Compare a map with the features that were planted."""
    places, significant = result.space.coordinates_mm, result.significant
    distance_mm = KDTree(places[planted]).query(places)[0]
    in_reach = distance_mm <= result.settings["radius_mm"] * (1 + 1e-6)
    best, n_found = result.summary()["peak"]["feature"], int((significant & planted).sum())
    return Recovery(
        n_planted=int(planted.sum()),
        n_found=n_found,
        n_significant=int(significant.sum()),
        n_stray=int((significant & ~in_reach).sum()),
        recovered=bool(significant[best] and in_reach[best] and n_found > planted.sum() / 2),
    )


def conclude(results: Results, out: Path, seed: int) -> tuple[SearchlightResult, str]:
    """Save the result, with the comparison in its summary and report, and the region drawn on its maps."""
    (result,) = results["searchlight"].values()
    planted = load(out / "data" / "sub-sim_desc-planted_mask.nii.gz").get_fdata()[result.space.mask] > 0
    recovery, page = compare(result, planted), result.page(outline=planted)
    text = (
        f"These data are simulated, so the answer is known. {recovery.sentence} The maps outline the region "
        "in blue. Significant centres spread beyond it by up to a radius, as their spheres reach into it."
    )
    save_demo(result, out, Section("The planted region", text), {"planted_region": asdict(recovery)}, page)
    return result, recovery.sentence


DEMO = Demo(
    SearchlightResult,
    200,  # enough to test at 0.05, and few enough for a first run that also has to compile
    "The data were simulated, with a pattern for each class in one region.",
    lambda seed: files_of(vx.simulate_bold(seed=seed)),
    conclude,
)
