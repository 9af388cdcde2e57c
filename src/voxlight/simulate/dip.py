"""A simulated rapid experiment on faces and noise, in which the response may dip before it rises."""

from dataclasses import dataclass, replace
from numbers import Real

import numpy as np
import pandas as pd
from nibabel.nifti1 import Nifti1Image
from numpy.typing import NDArray

from voxlight.data.errors import InputError, whole_number
from voxlight.simulate.anatomy import ball
from voxlight.simulate.bold import Signal, SimulatedBold, Timing, simulate_bold, unit_responses

CLASSES = ("face", "noise")
DIP_S = 2.0
_TRIALS = Timing(0.1, tuple(0.1 + np.arange(1, 4.25, 0.25)), 60)
_BLOCKS = Timing(16.0, (28.0,), 6)
_SHAPE, _PLACE, _RADIUS_VOXELS = (24, 29, 10), (0.7, 0.33, 0.4), 3.2
_COMMON_PERCENT, _FACE_PERCENT, _DELAY_S, _DIP_WIDTH_S = 0.3, 0.6, 1.0, 0.7


@dataclass(frozen=True, eq=False)
class SimulatedDip:
    """One subject's 3 runs of 120 trials, and a localiser run of 12 alternating blocks."""

    task: SimulatedBold
    localizer: SimulatedBold


def simulate_dip(*, dip: float = 0.6, seed: int = 0) -> SimulatedDip:
    """Simulate stimuli of 0.1 s, 1 to 4 s apart, at a TR of 2 s, with an area that responds more to faces.

    The response peaks at 6 s. ``dip`` is the depth of a trough at 2 s, as a share of that peak; 0 for none.
    """
    if not isinstance(dip, Real) or not 0 <= dip <= 1:
        raise InputError(f"dip is {dip!r}. Give a share of the response's peak, from 0 to 1.")
    rng = np.random.default_rng(whole_number("seed", seed, 0))
    task, localizer = (
        simulate_bold(
            design=timing, classes=CLASSES, n_runs=count, shape=_SHAPE, effect=0, seed=int(rng.integers(2**32))
        )
        for timing, count in ((_TRIALS, 3), (_BLOCKS, 1))
    )
    localizer = replace(localizer, events=[localizer.events[0].assign(trial_type=CLASSES * _BLOCKS.n_repeats)])
    area = ball(task.mask.get_fdata() > 0, _PLACE, _RADIUS_VOXELS)
    preference, planted = rng.uniform(0.5, 1.5, area.sum()), Nifti1Image(area.astype(np.uint8), task.mask.affine)

    def brief(events: pd.DataFrame, times_s: NDArray[np.floating]) -> NDArray[np.floating]:
        since = times_s[:, None] - events["onset"].to_numpy()
        trough = dip * np.exp(-0.5 * ((since - DIP_S) / _DIP_WIDTH_S) ** 2) * (since > 0)
        return unit_responses(events, times_s - _DELAY_S) - trough

    def signal(responses: Signal, gain: float) -> Signal:
        return lambda events, times_s: (
            (gain * responses(events, times_s))
            @ (_COMMON_PERCENT + _FACE_PERCENT * np.outer(events["trial_type"] == CLASSES[0], preference))
        )

    made = task.with_signal(area, signal(brief, 1)), localizer.with_signal(area, signal(unit_responses, 2.5))
    return SimulatedDip(*(replace(each, planted=planted) for each in made))
