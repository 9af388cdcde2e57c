"""The demo: simulate an experiment, analyse it from its files, and compare the map with the truth."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from nibabel.nifti1 import load
from numpy.typing import NDArray
from scipy.spatial import KDTree

import voxlight as vx
from voxlight.data.notes import Note
from voxlight.io.output import write_folder
from voxlight.report.page import Section
from voxlight.report.wording import ALPHA, counted
from voxlight.results.saving import check_destination
from voxlight.results.searchlight import SearchlightResult
from voxlight.simulate.bold import SimulatedFiles
from voxlight.study.saving import save_demo

N_PERMUTATIONS = 200  # enough to test at 0.05, and few enough for a first run that also has to compile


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


def prepare(out: Path, *, seed: int) -> SimulatedFiles:
    """Check that the result can be saved in ``out``, and write the simulated data set to a folder in it."""
    check_destination(SearchlightResult, out)
    with TemporaryDirectory() as scratch:
        draft = vx.simulate_bold(seed=seed).write(scratch)
        contents = {path.name: path.read_bytes() for path in Path(scratch).iterdir()}
    folder = write_folder(out / "data", contents, manifest=".voxlight-data.json")
    return SimulatedFiles(
        bold=[folder / path.name for path in draft.bold],
        events=[folder / path.name for path in draft.events],
        mask=folder / draft.mask.name,
        planted=folder / draft.planted.name,
    )


def analyse(files: SimulatedFiles, **options: Any) -> SearchlightResult:
    """Run a searchlight on the files, as a user would. It never sees where the region was planted."""
    patterns = vx.load_series(files.bold, files.events, mask=files.mask).clean().estimate()
    result = vx.searchlight(patterns, **options)
    origin = Note("method", "input", "The data were simulated, with a pattern for each class in one region.")
    return replace(result, notes=(origin, *result.notes))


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


def save(result: SearchlightResult, files: SimulatedFiles, out: Path) -> Recovery:
    """Save the result, with the comparison in its summary and report, and the region drawn on its maps."""
    planted = load(files.planted).get_fdata()[result.space.mask] > 0
    recovery, page = compare(result, planted), result.page(outline=planted)
    text = (
        f"These data are simulated, so the answer is known. {recovery.sentence} The maps outline the region "
        "in blue. Significant centres spread beyond it by up to a radius, as their spheres reach into it."
    )
    save_demo(result, out, Section("The planted region", text), {"planted_region": asdict(recovery)}, page)
    return recovery
