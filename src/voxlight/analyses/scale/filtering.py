"""At what spatial scale is the information? Decoding after low-pass and high-pass filters."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from voxlight.analyses.scale.curves import Curve, Job, Request, check_levels, request
from voxlight.analyses.scale.tables import ONE_SUBJECT, conclude
from voxlight.data.notes import Note
from voxlight.data.patterns import Patterns
from voxlight.data.surface import Surface
from voxlight.design.classes import ClassChoice
from voxlight.design.plan import Question
from voxlight.design.schemes import FoldChoice
from voxlight.estimate.smoothing import check_smoothing, smooth
from voxlight.jit.vectors import Floats
from voxlight.results.scale.curves import FILTERING, HIGH_PASS, LOW_PASS, CurvesResult
from voxlight.stats.correlations import correlation_p
from voxlight.stats.curves import MIN_LEVELS, spearman_trend
from voxlight.stats.permutation import p_against

FWHM_MM = (2.2, 3, 5, 7, 9, 11, 13, 15, 17, 19, 21, 23, 25)
DIRECTIONS = {LOW_PASS: -1, HIGH_PASS: 1}
"""The sign of the trend over widths where filtering loses information: a wide high-pass filter removes little."""


def filter_curves(
    patterns: Patterns,
    target: str = "condition",
    *,
    fwhm_mm: Sequence[float] = FWHM_MM,
    classes: ClassChoice = None,
    rois: Any = None,
    min_r2: float | None = None,
    model: Any = "svm",
    folds: FoldChoice = "run",
    n_permutations: int = 1000,
    shuffle: str | None = None,
    seed: int = 0,
    workers: int | None = None,
) -> CurvesResult:
    """Decode after smoothing at each width (low-pass), and after subtracting that from the data (high-pass).

    Parameters
    ----------
    patterns : Patterns
        Volumes are smoothed in the volume, and surface data along their mesh.
    target : str
    fwhm_mm : list of float
        The full widths at half maximum of the Gaussian.
    rois, min_r2 : optional
        As in `binning_curves`. Each region is smoothed by itself, before its features are chosen by R².
    n_permutations : int
        Every curve is made again under each labeling, for the test of its trend. With 0 there is only the usual
        p of Spearman's correlation, which is too small.
    classes, model, folds, shuffle, seed, workers
        As in `decode`.

    Returns
    -------
    result : CurvesResult
    """
    levels = check_levels("fwhm_mm", fwhm_mm, "widths above 0", lambda widths: widths > 0)
    question = Question(target, classes, folds, None, shuffle, n_permutations, seed, False)
    made = request(patterns, question, model, workers, rois, min_r2)
    check_smoothing(float(levels[-1]), patterns.space, "fwhm_mm")
    unaltered, curves, tests = made.unaltered()[0], [], []
    for region, features in made.regions.items():
        jobs = [
            Job(partial(_filtered, made, region, width, name), len(features)) for width in levels for name in DIRECTIONS
        ]
        accuracy, by_fold = made.score(jobs, permuted=True)
        for place, name in enumerate(DIRECTIONS):
            own, sizes = accuracy[place::2], np.full(len(levels), len(features))
            curves.append(Curve(region, name, [], sizes, own[:, :1].T, by_fold[place::2]))
            tests.append({"region": region, "curve": name, **_test_trend(own, name, made.analysis.design.nulls[0])})
    how = "along the mesh, by calibrated steps" if isinstance(patterns.space, Surface) else "in the volume"
    text = (
        f"Each region's patterns were smoothed {how} (Gaussian, FWHM {levels[0]:g} to {levels[-1]:g} mm) for the "
        "low-pass filter, and had that subtracted for the high-pass filter."
    )
    test = (
        "Spearman's correlation of accuracy with width was tested, for a loss with stronger filtering, against the "
        "curves of the permuted labelings."
    )
    made.notes += [Note("method", "Filtering", text), Note("method", ONE_SUBJECT, test)]
    tables = {"unaltered": unaltered, "fits": None, "tests": pd.DataFrame(tests)}
    return conclude(made, curves, levels, tables, FILTERING, min_r2=min_r2)


def _filtered(made: Request, region: str, fwhm_mm: float, name: str) -> Floats:
    whole, space = made.whole[region], made.analysis.patterns.space
    assert space is not None
    data = np.ascontiguousarray(made.columns(whole).T)
    low = np.empty_like(data)
    smooth(data, space.subset(np.isin(np.arange(space.n_features), whole)), fwhm_mm, np.arange(len(data)), low)
    if name == HIGH_PASS:  # a filter narrower than the grid leaves only rounding, which scaling would blow up
        low = (data - low) * (np.abs(data - low).max(axis=0) > 1e-12 * np.abs(data).max(axis=0))
    return low.T[np.searchsorted(whole, made.regions[region])]


def _test_trend(accuracy: Floats, name: str, null: Any) -> dict[str, float]:
    """Test a curve that has a row for each width and a column for each labeling."""
    if len(accuracy) < MIN_LEVELS:
        return dict.fromkeys(["rho", "p_value", "p_nominal"], np.nan)
    rho = spearman_trend(accuracy)
    p_value = p_against(DIRECTIONS[name] * rho[0], DIRECTIONS[name] * rho[null]) if len(null) else np.nan
    return {"rho": rho[0], "p_value": float(p_value), "p_nominal": float(correlation_p(rho[0], len(accuracy) - 2))}
