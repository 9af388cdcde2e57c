"""Is a coarse map sufficient for decoding? Averaging features in bins of a variable, after Freeman et al. (2011)."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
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
from voxlight.analyses.scale.features import field_points
from voxlight.analyses.scale.tables import conclude, fit_curves
from voxlight.analyses.scale.variables import Variable
from voxlight.data.notes import Note
from voxlight.data.patterns import Patterns
from voxlight.design.bins import bin_means, bin_order
from voxlight.design.classes import ClassChoice
from voxlight.design.plan import Question
from voxlight.design.schemes import FoldChoice
from voxlight.design.visual_field import interpolation
from voxlight.jit.vectors import Floats, Ints
from voxlight.results.scale.curves import BINNING, RANDOM, CurvesResult

N_BINS = tuple(2**power for power in range(11))


def binning_curves(
    patterns: Patterns,
    target: str = "condition",
    *,
    by: Any,
    n_bins: Sequence[int] = N_BINS,
    n_random: int = 100,
    independent_maps: bool = False,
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
    """Decode after averaging features in bins of equal size, sorted by each variable and at random.

    Parameters
    ----------
    patterns : Patterns
    target : str
    by : variable, list of them, or dict from names to them
        A variable is a column of ``patterns.features``; an array or image with a value for each feature;
        "position", for compact bins; "radial", for bins of like radial orientation; "preference", or
        "preference:V1" for another region's, a t map that each training fold learns; or a `FieldMap`, which is
        also tested against its own reshuffles. Features of equal value are binned at random.
    n_bins : list of int
        With at least as many bins as features, each feature is a bin, which is the same as no binning.
    n_random : int
        The number of random binnings, and of reshuffles. Each variable's threshold is ranked among theirs.
    independent_maps : bool
        State that no label of these samples went into the maps. Without it, one that follows the difference between
        the classes is refused, unless it is a position, a retinotopy or eye dominance.
    rois : optional
        As in `decode`, or a column of the features. The default is the column ``region``, or else all features.
    min_r2 : float, optional
        Use only the features whose R² is higher.
    classes, model, folds, shuffle, seed, workers
        As in `decode`.
    n_permutations : int
        For the test of the unbinned patterns. Where they are not decoded above chance, nothing is fitted or tested.

    Returns
    -------
    result : CurvesResult
    """
    levels = check_levels("n_bins", n_bins, "whole numbers from 1", lambda n: (n >= 1) & (n % 1 == 0) & (n < 2**31))
    count = check_random(n_random)
    question = Question(target, classes, folds, None, shuffle, n_permutations, seed, False)
    made = request(patterns, question, model, workers, rois, min_r2, independent_maps=independent_maps, by=by)
    made.check_size(len(levels), count, 1 + sum(each.field is not None for each in made.variables))
    curves = [curve for region in made.regions for curve in _plan(made, region, levels.astype(int), count)]
    refuse_clashes(curves)
    unaltered, by_fold = made.unaltered()
    accuracy = dict(zip(made.regions, unaltered["accuracy"], strict=True))
    for curve in curves:
        unbinned = levels >= len(made.regions[curve.region])
        curve.accuracy[:, unbinned], curve.by_fold[unbinned] = accuracy[curve.region], by_fold[curve.region]
    made.complete(curves)
    fits, tests = fit_curves(made, curves, unaltered, levels, True)
    made.notes += _describe(made, levels, count)
    tables = {"unaltered": unaltered, "fits": fits, "tests": tests}
    return conclude(
        made, curves, levels, tables, BINNING, by=[each.name for each in made.variables], n_random=count, min_r2=min_r2
    )


def _plan(made: Request, region: str, levels: Ints, n_random: int) -> Iterator[Curve]:
    features = made.regions[region]
    columns, n = made.columns(features), len(features)
    binned = [(place, count) for place, count in enumerate(levels.tolist()) if count < n]

    def curve(name: str, against: Sequence[str], orders: Any, n_draws: int) -> Curve:
        """``orders`` gives, for a number of bins, the order of the features in each draw."""
        made_curve = made.curve(region, name, against, np.minimum(levels, n), n_draws)
        for place, count in binned:
            for draw, order in enumerate(orders(count)):
                made_curve.jobs[place, draw] = Job(partial(bin_means, columns, order, count), count)
        return made_curve

    ties = made.shuffles(n, 1, 1)[0]
    for variable in made.variables:
        if variable.source is not None:
            learned = made.curve(region, variable.name, [RANDOM], np.minimum(levels, n), 1)
            model, guides = made.by_preference(variable, region, features)
            both = Job(partial(np.vstack, [columns, guides]), n + len(guides))
            learned.jobs = {(at, 0): both._replace(model=replace(model, n_bins=count)) for at, count in binned}
            yield learned
            continue
        values, controls = variable.values[features], [RANDOM] + [f"{variable.name}, reshuffled"] * bool(variable.field)
        yield curve(variable.name, controls, lambda count, values=values: [bin_order(values, count, ties)], 1)
        if variable.field is not None:
            orders = [bin_order(own[:, None], n, ties) for own in _reshuffled(made, variable, features, n_random)]
            yield curve(controls[1], [], lambda _, orders=orders: orders, n_random)
    random = made.shuffles(n, n_random, 0)
    yield curve(RANDOM, [], lambda _: random, n_random)


def _reshuffled(made: Request, variable: Variable, features: Ints, n_draws: int) -> Iterator[Floats]:
    """Move a map's values among its own places before interpolating, which keeps its smoothness."""
    assert variable.field is not None
    values, places = variable.field.values, field_points(made.analysis.patterns)[features]
    weights, rng = interpolation(variable.field.places, places)[0], made.generator(2)
    return (weights @ rng.permutation(values) for _ in range(n_draws))


def _describe(made: Request, levels: Floats, n_random: int) -> list[Note]:
    text = (
        f"Features were sorted by each variable, or at random {n_random:,} times, "
        f"and averaged in {levels[0]:.0f} to {levels[-1]:,.0f} bins of equal size before decoding. Klecka's τ against "
        "log₂ bins was fitted with a logistic function that levels off at the unbinned τ. Its threshold is the number "
        "of bins at half of that."
    )
    if any(each.source is not None for each in made.variables):
        text += " Preferences were t maps of each training fold alone."
    notes = [Note("method", "Binning", text)]
    if over := [f"{len(own):,} in {name}" for name, own in made.regions.items() if len(own) < levels[-1]]:
        text = (
            f"Some numbers of bins exceed the features ({', '.join(over[:12])}). There each feature is its own bin, "
            "and the accuracy is the unbinned one. Choose others with n_bins=."
        )
        notes.append(Note("choice", "Bins", text))
    return notes
