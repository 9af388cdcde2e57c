"""A simulated cohort in which the reliability of a pattern, but not its mean level, follows symptom severity."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from nibabel.nifti1 import Nifti1Image
from numpy.typing import NDArray
from scipy.ndimage import distance_transform_edt

from voxlight.data.errors import whole_number
from voxlight.simulate.anatomy import ball
from voxlight.simulate.bold import MAX_SUBJECTS, SimulatedBold, simulate_bold, unit_responses

FACE_TASKS = ("neutral faces", "fearful faces", "moving faces", "paired faces")
_SHAPE, _TR_S, _RADIUS_VOXELS = (14, 17, 13), 2.0, 2.0
_PATTERN_PERCENT = 0.5
# Face less house in the face area, in percent signal change: for controls, and for patients.
_ACTIVATION, _LOCALIZER_ACTIVATION = (0.12, 0.05), (1.2, 0.4)


@dataclass(frozen=True, eq=False)
class SimulatedCohort:
    """Subjects' task runs and localiser run, their table, and the truth.

    Face and house patterns in ``face_area`` grow less reliable with ``severity``. In ``control_area`` they do not.
    """

    tasks: dict[str, SimulatedBold]
    localizers: dict[str, SimulatedBold]
    participants: pd.DataFrame
    face_area: Nifti1Image
    control_area: Nifti1Image
    anatomy: Nifti1Image


def simulate_cohort(*, n_per_group: int = 12, seed: int = 0) -> SimulatedCohort:
    """Simulate controls and patients who see blocks of faces and houses, with another face task in each of 4 runs.

    Only patients have ``severity`` and ``social`` scores. Their mean response to faces is lower, by an amount that
    has nothing to do with those. ``age``, ``iq``, ``motion`` and ``snr`` are unrelated to everything.
    """
    n = whole_number("n_per_group", n_per_group, 2, MAX_SUBJECTS // 4)
    rng = np.random.default_rng(whole_number("seed", seed, 0))
    severity = np.append(np.full(n, np.nan), rng.permutation(np.linspace(2, 20, n).round()))
    table = pd.DataFrame(
        {
            "participant_id": [f"sub-{number:02d}" for number in range(1, 2 * n + 1)],
            "group": np.repeat(["control", "patient"], n),
            "severity": severity,
            "social": (0.6 * severity + rng.normal(0, 1.5, 2 * n)).round().clip(0),
            "age": rng.uniform(10, 24, 2 * n).round(1),
            "iq": rng.normal(105, 12, 2 * n).round(),
            "motion": rng.lognormal(-1.5, 0.4, 2 * n).round(2),
            "snr": rng.normal(100, 5, 2 * n).round(),
        }
    )
    tasks, localizers = {}, {}
    for row in table.itertuples():
        patient, noise = row.group == "patient", {"shape": _SHAPE, "tr": _TR_S, "effect": 0, "n_repeats": 5}
        task, localizer = (simulate_bold(n_runs=count, seed=int(rng.integers(2**32)), **noise) for count in (4, 1))  # type: ignore[arg-type]
        brain = np.asarray(task.mask.dataobj) > 0
        face, control = (ball(brain, at, _RADIUS_VOXELS) for at in ((0.72, 0.42, 0.35), (0.33, 0.2, 0.55)))
        reliability = 0.85 - 0.04 * row.severity if patient else rng.uniform(0.55, 0.85)
        task = _plant(task, face, _ACTIVATION[patient] + rng.normal(0, 0.03), reliability, rng)
        task = _plant(task, control, 0.0, 0.6, rng)
        events = [each.replace({"face": name}) for each, name in zip(task.events, FACE_TASKS, strict=True)]
        tasks[row.participant_id] = replace(task, events=events)
        localizers[row.participant_id] = _plant(localizer, face, _LOCALIZER_ACTIVATION[patient], 0.0, rng)
    grids = face, control, np.where(brain, 0.45 + 0.15 * np.minimum(distance_transform_edt(brain), 3), 0)
    return SimulatedCohort(
        tasks, localizers, table, *(Nifti1Image(grid.astype(np.float32), task.mask.affine) for grid in grids)
    )


def _plant(
    runs: SimulatedBold, region: NDArray[np.bool_], activation: float, reliability: float, rng: np.random.Generator
) -> SimulatedBold:
    """Add responses. A block's pattern is part its class's and part its own, with the same size and mean throughout."""

    def draw(count: int) -> NDArray[np.float64]:
        patterns = rng.normal(size=(count, region.sum()))
        patterns -= patterns.mean(axis=1, keepdims=True)
        return _PATTERN_PERCENT * patterns / patterns.std(axis=1, keepdims=True)

    def signal(events: pd.DataFrame, times_s: NDArray[np.floating]) -> NDArray[np.floating]:
        is_face = (events["trial_type"] == "face").to_numpy()
        patterns = reliability * typical[is_face.astype(int)] + np.sqrt(1 - reliability**2) * draw(len(events))
        return unit_responses(events, times_s) @ (0.5 + activation * is_face[:, None] + patterns)

    typical = draw(2)
    return runs.with_signal(region, signal)
