"""A simulated block experiment in which some areas serve both classes, and some only one."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from nibabel.nifti1 import Nifti1Image
from numpy.typing import NDArray

from voxlight.data.errors import whole_number
from voxlight.data.limits import check_memory
from voxlight.simulate.anatomy import ball
from voxlight.simulate.bold import MAX_RUNS, MAX_SUBJECTS, SimulatedBold, simulate_bold, unit_responses

CLASSES = ("face", "house")
_SHAPE, _RADIUS_VOXELS, _RESPONSE_PERCENT = (32, 38, 30), 2.0, 0.9
# Each area's place, and the classes of which it is diagnostic.
_AREAS = {
    "fusiform": ((0.74, 0.36, 0.3), CLASSES),
    "parahippocampal": ((0.3, 0.45, 0.3), CLASSES),
    "superior temporal": ((0.8, 0.5, 0.48), ("face",)),
    "lateral occipital": ((0.3, 0.2, 0.48), ("house",)),
    "early visual": ((0.55, 0.14, 0.58), ()),
    "frontal": ((0.35, 0.8, 0.62), ()),
}
_RUN_BYTES = 2 * 35 * int(np.prod(_SHAPE))  # 35 volumes of 16 bits
_RESPONDS_ALIKE = "early visual"


@dataclass(frozen=True, eq=False)
class SimulatedAreas:
    """Each subject's runs, a mask for each area, and the classes of which each area is diagnostic."""

    subjects: dict[str, SimulatedBold]
    areas: dict[str, Nifti1Image]
    truth: dict[str, tuple[str, ...]]


def simulate_areas(*, n_subjects: int = 5, n_runs: int = 12, seed: int = 0) -> SimulatedAreas:
    """Simulate subjects who see a block of faces and a block of houses in each run.

    In a shared area every voxel responds to both classes, and half prefer each. In the area of one class, voxels
    respond to it alone. Of the areas that are diagnostic of neither, one responds strongly to both alike.
    """
    rng, subjects = np.random.default_rng(whole_number("seed", seed, 0)), {}
    count = whole_number("n_subjects", n_subjects, 1, MAX_SUBJECTS) * whole_number("n_runs", n_runs, 1, MAX_RUNS)
    check_memory(count * _RUN_BYTES, f"{count:,} simulated runs", "Lower n_subjects or n_runs.")
    for number in range(1, n_subjects + 1):
        runs = simulate_bold(shape=_SHAPE, n_runs=n_runs, n_repeats=1, effect=0, seed=int(rng.integers(2**32)))
        areas = {name: ball(runs.mask.get_fdata() > 0, place, _RADIUS_VOXELS) for name, (place, _) in _AREAS.items()}
        subjects[f"sub-{number:02d}"] = _plant(runs, areas, rng)
    images = {name: Nifti1Image(area.astype(np.uint8), runs.mask.affine) for name, area in areas.items()}
    return SimulatedAreas(subjects, images, {name: classes for name, (_, classes) in _AREAS.items()})


def _plant(runs: SimulatedBold, areas: dict[str, NDArray[np.bool_]], rng: np.random.Generator) -> SimulatedBold:
    responses = np.zeros((len(CLASSES), *_SHAPE))
    for name, area in areas.items():
        classes = _AREAS[name][1]
        if len(classes) > 1:
            responses[:, area] = 0.5 + np.eye(2)[:, rng.permutation(area.sum()) % 2]
        else:
            responses[:, area] = np.isin(CLASSES, classes)[:, None] + 1.5 * (name == _RESPONDS_ALIKE)
    region = responses.sum(axis=0) > 0

    def signal(events: pd.DataFrame, times_s: NDArray[np.floating]) -> NDArray[np.floating]:
        codes = [CLASSES.index(label) for label in events["trial_type"]]
        return _RESPONSE_PERCENT * unit_responses(events, times_s) @ responses[:, region][codes]

    planted = Nifti1Image((responses[0] != responses[1]).astype(np.uint8), runs.mask.affine)
    return replace(runs.with_signal(region, signal), planted=planted)
