"""Is a coarse map necessary for decoding? Regressing it out of each sample, after Freeman et al. (2011)."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from voxlight.analyses.scale.curves import (
    Curve,
    Job,
    Request,
    check_levels,
    check_random,
    refuse_clashes,
    request,
)
from voxlight.analyses.scale.features import ANGLE, r2_of
from voxlight.analyses.scale.tables import conclude, fit_curves
from voxlight.analyses.scale.variables import Variable
from voxlight.data.notes import Note, warn
from voxlight.data.patterns import Patterns
from voxlight.design.bins import residuals
from voxlight.design.classes import ClassChoice
from voxlight.design.plan import Question
from voxlight.design.schemes import FoldChoice
from voxlight.jit.vectors import Floats, Ints
from voxlight.results.scale.curves import INTACT, REMOVAL, CurvesResult

R2_THRESHOLDS = (0.3, 0.35, 0.4, 0.45, 0.5, 0.55, 0.6, 0.65, 0.7)


def removal_curves(
    patterns: Patterns,
    target: str = "condition",
    *,
    remove: Any,
    r2_thresholds: Sequence[float] = R2_THRESHOLDS,
    n_random: int = 100,
    independent_maps: bool = False,
    classes: ClassChoice = None,
    rois: Any = None,
    model: Any = "svm",
    folds: FoldChoice = "run",
    n_permutations: int = 1000,
    shuffle: str | None = None,
    seed: int = 0,
    workers: int | None = None,
) -> CurvesResult:
    """Decode the features above each R² threshold, with each map regressed out of every sample, and intact.

    Parameters
    ----------
    patterns : Patterns
        The features need ``r2``, as estimates from time series have.
    target : str
    remove : variable, list of them, or dict from names to them
        As ``by`` of `binning_curves`. "radial" is cos 2θ and sin 2θ, which span the radial bias for any pair of
        orientations, and "position" is a gradient in any direction. A constant is removed with each.
    r2_thresholds : list of float
        A threshold that leaves no feature has no accuracy, and counts as chance in the fit.
    n_random : int
        How often each map is shuffled over the features. Removing any map costs a dimension, so these are the
        control: the map's threshold is ranked among theirs.
    independent_maps, classes, rois, model, folds, n_permutations, shuffle, seed, workers
        As in `binning_curves`.

    Returns
    -------
    result : CurvesResult
    """
    levels = check_levels("r2_thresholds", r2_thresholds, "shares from 0 up to 1", lambda r2: (r2 >= 0) & (r2 < 1))
    count = check_random(n_random)
    question = Question(target, classes, folds, None, shuffle, n_permutations, seed, False)
    made = request(
        patterns, question, model, workers, rois, float(levels[0]), independent_maps=independent_maps, remove=remove
    )
    made.check_size(len(levels), count, len(made.variables))
    curves = [curve for region in made.regions for curve in _plan(made, region, levels, count)]
    refuse_clashes(curves)
    unaltered = made.unaltered()[0]
    made.complete(curves)
    fits, tests = fit_curves(made, curves, unaltered, levels, False)
    made.notes += _describe(made, curves, levels, count)
    return conclude(
        made, curves, levels, {"unaltered": unaltered, "fits": fits, "tests": tests}, REMOVAL, n_random=count
    )


def _plan(made: Request, region: str, levels: Floats, n_random: int) -> Iterator[Curve]:
    features = made.regions[region]
    above = r2_of(made.analysis.patterns)[features] > levels[:, None]
    kept = {place: flags for place, flags in enumerate(above) if flags.any()}
    intact = made.curve(region, INTACT, [], above.sum(axis=1), 1)
    intact.jobs = {(at, 0): Job(partial(made.columns, features[own]), int(own.sum())) for at, own in kept.items()}
    yield intact
    # A draw is one order of all the features, so that its levels are as alike as the map's own.
    donors = made.shuffles(len(features), n_random, 0)
    columns = made.columns(features)
    for variable in made.variables:
        control = made.curve(region, f"{variable.name}, shuffled", [], above.sum(axis=1), n_random)
        removed = made.curve(region, variable.name, [control.name], above.sum(axis=1), 1)
        for place, flags in kept.items():
            removed.jobs[place, 0], *jobs = _jobs(made, variable, region, columns, flags, donors)
            control.jobs |= {(place, draw): job for draw, job in enumerate(jobs)}
        yield from (removed, control)


def _jobs(made: Request, variable: Variable, region: str, columns: Floats, flags: Any, donors: Ints) -> list[Job]:
    """Make the job that removes a map from the flagged features, and one for each row of ``donors``.

    Those are the features of the region that lend their values.
    """
    features, orders, size = made.regions[region], [np.arange(len(flags)), *donors], int(flags.sum())
    if variable.source is None:
        values = variable.values[features]
        return [Job(partial(lambda own: residuals(columns[flags], values[own[flags]]), own), size) for own in orders]
    model, guides = made.by_preference(variable, region, features[flags])
    copies = (partial(lambda own: np.vstack([columns[flags][np.argsort(own[flags])], guides]), own) for own in orders)
    return [Job(copy, size + len(guides), model) for copy in copies]


def _describe(made: Request, curves: list[Curve], levels: Floats, n_random: int) -> list[Note]:
    names = [each.name for each in made.variables]
    text = (
        f"At R² thresholds from {levels[0]:g} to {levels[-1]:g}, each pattern was replaced by its residuals from a "
        f"regression across features on a map, or on one of {n_random:,} shuffles of it. "
        "Klecka's τ against the threshold was fitted with a logistic function that falls from the intact τ at the "
        "lowest. Its threshold is the R² at half of that."
    )
    notes = [Note("method", "Removal", text)]
    empty = {curve.region: levels[curve.n_features == 0] for curve in curves if not curve.n_features.all()}
    if empty:
        where = ", ".join(f"{region} from {own[0]:g}" for region, own in [*empty.items()][:12])
        text = f"Some thresholds leave no feature ({where}). They count as chance. Choose others with r2_thresholds=."
        notes.append(Note("choice", "Thresholds", text))
    if ANGLE in names:
        text = "A line in polar angle cannot remove a radial bias, which goes as cos 2θ. Remove 'radial' for that."
        notes.append(warn("Removal", text))
    return notes
