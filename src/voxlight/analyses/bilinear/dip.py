"""The time course of the activation pattern in held-out trials, and whether it dips before it rises."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from voxlight.analyses.bilinear.filters import Filters
from voxlight.analyses.bilinear.windows import event_times
from voxlight.data.notes import Note, warn
from voxlight.design.permutations import Labelings
from voxlight.design.plan import Design
from voxlight.jit.vectors import Floats
from voxlight.stats.time_course import TimeCourse, neighbour_responses, time_course

_SLOW_S = 4.0  # a window as long as this is taken for BOLD, whose responses to neighbouring events overlap


@dataclass(frozen=True)
class Dip:
    """The early lag that is most surely negative, its size as a share of the peak, and its corrected p."""

    lag_s: float = np.nan
    depth: float = np.nan
    p_value: float = np.nan


def pattern_over_time(
    folds: Iterable[Filters], matrices: Floats, lags_s: Floats, design: Design, labelings: Labelings
) -> tuple[TimeCourse, list[Note]]:
    """Read each fold's test trials through its spatial filter, and compare the classes at each lag.

    In the training trials the pattern also holds their noise, and can dip where no response does.
    """
    layout = design.layout
    sums, tests = np.zeros((len(matrices), len(lags_s))), np.zeros((len(matrices), len(design.folds)))
    for number, fitted in enumerate(folds):
        rows = fitted.training.fold.test
        if fitted.weights.any():
            profile = _profile(fitted)
            sums[rows] += profile / np.abs(profile).sum() @ (matrices[rows] - fitted.training.means)
            tests[rows, number] = 1
    used, times = tests.any(axis=1), event_times(layout)
    levels = np.hstack([tests, np.eye(len(layout.run_names))[layout.runs]])
    nuisances, overlaps = [levels[used]] * len(lags_s), False
    if times is not None and (overlaps := bool(np.ptp(lags_s) >= _SLOW_S)):
        neighbours = (neighbour_responses(times, layout.runs, layout.codes - 0.5, lag) for lag in lags_s)
        nuisances = [np.hstack([levels, each])[used] for each in neighbours]
    if not used.any():
        return TimeCourse(lags_s * np.nan, lags_s * np.nan, lags_s[None] * np.nan), []
    course = time_course(sums[used] / tests[used].sum(axis=1, keepdims=True), labelings[:, used], nuisances)
    text = (
        "For the temporal activation pattern, each fold's held-out trials were read through its model's spatial "
        "filter, at the features where that agreed in sign with its pattern (Haufe et al. 2014), and regressed on "
        "their class at each lag"
        f"{', beside the responses to neighbouring events' * overlaps}."
    )
    notes = [Note("method", "Pattern", text)]
    if np.isnan(course.difference).any():
        text = (
            "At some lags the pattern cannot be estimated: the trials are too few, or their neighbours' classes "
            "predict their own. Those lags were not tested."
        )
        notes.append(warn("Pattern", text))
    return course, notes


def _profile(fitted: Filters) -> Floats:
    """Give the spatial filter, signed for a positive peak, without the features that it weighs against their response.

    Those only cancel noise, and one that responds early would pass for a dip.
    """
    spatial, pattern = np.linalg.svd(fitted.weights, full_matrices=False)[0][:, 0], fitted.activation()
    peak = pattern[:, np.abs(spatial @ pattern).argmax()]
    spatial *= np.sign(spatial @ peak)
    return spatial * (spatial * peak > 0) / fitted.training.spreads[:, 0]


def find_dip(course: TimeCourse, lags_s: Floats, dip_s: Floats) -> Dip:
    """Test the lags of a window that come before the peak."""
    if not (course.difference > 0).any():
        return Dip()
    peak = np.nanargmax(course.difference)
    early = np.flatnonzero(
        (lags_s >= dip_s[0]) & (lags_s <= dip_s[1]) & (lags_s < lags_s[peak]) & np.isfinite(course.difference)
    )
    if not len(early):
        return Dip()
    best = course.correlations[0, early].argmin()
    depth = -course.difference[early[best]] / course.difference[peak]
    return Dip(float(lags_s[early[best]]), float(depth), float(course.p_fwe(early, negative=True)[best]))
