"""Do the patterns predict a continuous variable?"""

from typing import Any

import numpy as np
import pandas as pd

from voxlight.analyses.measuring import Measured, Naming, as_patterns, check_kept, take_measure
from voxlight.analyses.places import Places, Where, find_places
from voxlight.data.errors import InputError, positive_number
from voxlight.data.notes import Note
from voxlight.design.continuous import ContinuousDesign, plan_regression
from voxlight.design.folds import tested
from voxlight.engine.regression import Regression, scored_together
from voxlight.engine.workers import count_workers, rehearse
from voxlight.jit.vectors import Floats
from voxlight.models.regression import RidgeRegression
from voxlight.results.regression import RegressionResult

_ROUNDING = 2e-6  # of a correlation of float32 predictions


def regress(
    patterns: Any,
    target: str,
    *,
    period: float | None = None,
    penalty: float | None = None,
    folds: Any = "run",
    rois: Any = None,
    radius_mm: float | None = None,
    radius_voxels: float | None = None,
    cube: int | None = None,
    centers: Any = None,
    correction: str = "max",
    cluster_p: float | None = None,
    n_permutations: int = 1000,
    shuffle: str | None = None,
    seed: int = 0,
    workers: int | None = None,
) -> RegressionResult:
    """Predict a number, such as a rating or an orientation, by cross-validated ridge regression.

    Parameters
    ----------
    patterns : Patterns, or the Rates of one session
        If they have time bins, each is analysed.
    target : str
        A column of numbers. Samples without one are left out.
    period : float, optional
        Where the target wraps around, in its own unit: 180 for an orientation in degrees, 360 for a direction.
        Its cosine and sine are then predicted.
    penalty : float, optional
        By default it is chosen inside each training fold.
    folds, rois, n_permutations, seed, workers
        As for `decode`.
    radius_mm, radius_voxels, cube, centers, correction, cluster_p
        As for `searchlight`. Giving any of the first four makes a searchlight.
    shuffle : "samples", "shifts" or a column, optional
        By default blocks or samples are shuffled within runs, or rotated if neighbours have like targets.

    Returns
    -------
    result : RegressionResult

    Examples
    --------
    >>> from voxlight import Patterns
    >>> rng = np.random.default_rng(0)
    >>> rating = rng.normal(size=40)
    >>> data = rng.normal(size=(40, 10)) + rating[:, None]
    >>> result = regress(Patterns(data, {"rating": rating, "run": np.arange(40) // 10}), "rating", n_permutations=99)
    >>> bool(result.score[0] > 0.8), float(result.p_value[0])
    (True, 0.01)
    """
    patterns, count = as_patterns(patterns, centers), count_workers(workers)
    design = plan_regression(patterns.samples, target, period, folds, shuffle, n_permutations, seed)
    model = RidgeRegression(design.outputs, None if penalty is None else positive_number("penalty", penalty))
    _check_folds(design, model)
    where = Where(rois, radius_mm, radius_voxels, cube, centers, correction, cluster_p)
    places = find_places(patterns, design.layout.samples.index.to_numpy(), where, design.nulls)
    kept = ["penalty", *["decisions"] * (places.table is not None)]
    if places.table is not None:
        check_kept(places, 2 * len(tested(design.folds)), "predictions")
    what = (
        f"The cosine and sine of {target}, with a period of {period:g}, were"
        if period
        else f"The target, {target}, was"
    )
    text = f"{what} predicted from {len(design.layout.codes):,} patterns by {model.describe()}."
    notes = [*patterns.notes, Note("method", "Model", text), *design.notes]
    rehearse(count, settings=design.settings)
    measure = Regression(model, design.folds, design.layout.runs, design.labelings)
    found = take_measure(measure, places, Naming("correlation", (target,), _ROUNDING), count, kept, notes)
    return RegressionResult(
        **found.fields,
        predictions=_tabulate(design, places, found),
        penalty=None if penalty else places.spread(np.median(found.details["penalty"], axis=1)),
        settings=design.settings | places.settings | {"score": "correlation", "penalty": penalty},
    )


def _check_folds(design: ContinuousDesign, model: RidgeRegression) -> None:
    tests = tested(design.folds)
    if np.bincount(scored_together(design.folds, design.layout.runs)).max() < 2:
        raise InputError("Each fold tests one sample of a run, and the score compares several. Use larger folds.")
    for fold in design.folds:
        if len(fold.train) < 4 or (model.penalty is None and len(np.unique(fold.groups)) < 2):
            raise InputError(
                f"A fold trains on {len(fold.train)} samples, and {len(tests)} are tested in all. That is too few to "
                "fit, or to choose a penalty. Load more runs."
            )


def _tabulate(design: ContinuousDesign, places: Places, found: Measured) -> pd.DataFrame:
    """List the predictions of every region and time bin, or of the best sphere."""
    layout, tests = design.layout, tested(design.folds)
    table = pd.DataFrame(
        {
            "sample": layout.samples.index[tests],
            "fold": np.repeat(np.arange(len(design.folds)), [len(fold.test) for fold in design.folds]),
            "run": np.array(layout.run_names)[layout.runs[tests]],
            "true": design.values[layout.codes[tests]],
        }
    )
    if places.table is None:
        return table.assign(predicted=_in_units(design, found.best["decisions"]))
    return places.table.merge(table, "cross").assign(predicted=_in_units(design, found.details["decisions"]).ravel())


def _in_units(design: ContinuousDesign, outputs: Floats) -> Floats:
    if period := design.settings["period"]:
        return np.arctan2(outputs[..., 1, :], outputs[..., 0, :], dtype=float) / (2 * np.pi) % 1 * period
    true = design.values[design.layout.codes]
    return outputs[..., 0, :].astype(float) * true.std() + true.mean()
