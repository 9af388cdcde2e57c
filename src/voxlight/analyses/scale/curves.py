"""What all curves share: a checked request, and the decoding of altered copies of its regions."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from voxlight.analyses.common import Analysis, prepare
from voxlight.analyses.features import Usable, find_usable
from voxlight.analyses.scale.features import above_r2, keep_features, regions_of
from voxlight.analyses.scale.leaks import refuse_circular, refuse_unvouched
from voxlight.analyses.scale.variables import Variable, read_variables
from voxlight.data.errors import InputError, listing, unknown, whole_number
from voxlight.data.notes import Note, warn
from voxlight.data.patterns import Patterns
from voxlight.design.folds import Round, tested
from voxlight.design.plan import Question
from voxlight.design.visual_field import interpolation
from voxlight.engine.copies import Copies, Copy, CopyDecoding
from voxlight.engine.sweep import sweep
from voxlight.jit.vectors import Floats, Ints
from voxlight.models.base import Model, predict
from voxlight.models.wrappers.preference import ByPreference
from voxlight.report.wording import counted
from voxlight.stats.curves import klecka_tau
from voxlight.stats.permutation import p_against

MAX_LEVELS, MAX_RANDOM = 64, 10_000
MAX_COPIES, MAX_SHUFFLED = 1_000_000, 100_000_000
"""Of random draws × levels, and of random draws × features, over all regions and controls."""
_SAMPLES = re.compile(r"^[\d,]+ patterns \(.*\) were classified", re.DOTALL)


class Job(NamedTuple):
    """A copy to decode, its number of features, and a model in place of the request's."""

    make: Copy
    size: int
    model: Model | None = None


@dataclass(eq=False)
class Curve:
    """The accuracy of one region at each level, for each draw, and its mean over draws in each fold."""

    region: str
    name: str
    against: Sequence[str]
    """The controls that it is tested against."""
    n_features: Ints
    accuracy: Floats
    by_fold: Floats
    """Shape (n_levels, n_folds)."""
    jobs: dict[tuple[int, int], Job] = field(default_factory=dict)
    """What is still to be decoded, by level and draw."""


@dataclass(eq=False)
class Request:
    """A checked request for curves. Features are numbered as in the patterns."""

    analysis: Analysis
    usable: Usable
    whole: dict[str, Ints]
    """The usable features of each region."""
    regions: dict[str, Ints]
    """Those that are decoded."""
    variables: list[Variable]
    notes: list[Note]
    n_unconverged: int = 0

    def columns(self, features: Ints) -> Floats:
        """Give the data of some usable features, with a row for each."""
        return self.usable.columns[np.searchsorted(self.usable.features, features)].astype(np.float64)

    def score(self, jobs: Sequence[Job], *, permuted: bool = False) -> tuple[Floats, Floats]:
        """Give each copy's accuracy under each labeling, or the true one alone, and its accuracy in each fold."""
        design, by_model = self.analysis.design, dict[Any, list[int]]()
        rounds = design.rounds if permuted else [Round(design.folds, np.arange(1))]
        labelings, true = design.labelings[: None if permuted else 1], design.layout.codes[tested(design.folds)]
        accuracy, by_fold = np.empty((len(jobs), len(labelings))), np.empty((len(jobs), len(design.folds)))
        for number in np.argsort([job.size for job in jobs], kind="stable").tolist():
            by_model.setdefault(jobs[number].model, []).append(number)
        for model, numbers in by_model.items():
            source = Copies.of(
                [jobs[i].make for i in numbers], [jobs[i].size for i in numbers], len(self.analysis.rows)
            )
            measure = CopyDecoding(model or self.analysis.model, rounds, labelings)
            title = (
                f"Decoding {counted(len(numbers), 'version')} of the data, {counted(len(labelings), 'labeling')} each"
            )
            for tile in sweep(measure, source, workers=self.analysis.workers, title=title):
                accuracy[numbers[tile.place]] = tile.scores.values
                by_fold[numbers[tile.place]] = (predict(tile.scores.details["decisions"]) == true) @ self._fold_weights
                self.n_unconverged += tile.scores.n_unconverged
        return accuracy, by_fold

    @cached_property
    def _fold_weights(self) -> Floats:
        """Weigh each test so that a fold's hits add up to its balanced accuracy."""
        design, blocks = self.analysis.design, []
        for number, fold in enumerate(design.folds):
            codes = design.layout.codes[fold.test]
            weights = 1 / np.bincount(codes)[codes] / len(set(codes.tolist()))
            blocks.append(np.outer(weights, np.arange(len(design.folds)) == number))
        return np.vstack(blocks)

    def unaltered(self) -> tuple[pd.DataFrame, dict[str, Floats]]:
        """Decode and test each region as it is. Give a row for each, and its accuracy in each fold."""
        jobs = [Job(partial(self.columns, own), len(own)) for own in self.regions.values()]
        accuracy, by_fold = self.score(jobs, permuted=True)
        nulls, k = accuracy[:, self.analysis.design.nulls[0]], self.analysis.n_classes
        columns = {
            "region": list(self.regions),
            "n_features": [job.size for job in jobs],
            "accuracy": accuracy[:, 0],
            "chance": nulls.mean(axis=1) if nulls.size else 1 / k,
            "tau": klecka_tau(accuracy[:, 0], k),
            "p_value": [*map(p_against, accuracy[:, 0], nulls)] if nulls.size else np.nan,
        }
        return pd.DataFrame(columns), dict(zip(self.regions, by_fold, strict=True))

    def curve(self, region: str, name: str, against: Sequence[str], n_features: Ints, n_draws: int) -> Curve:
        """Make a curve that is NaN until its jobs are done."""
        by_fold = np.full((len(n_features), len(self.analysis.design.folds)), np.nan)
        return Curve(region, name, against, n_features, np.full((n_draws, len(n_features)), np.nan), by_fold)

    def complete(self, curves: Sequence[Curve]) -> None:
        """Do the jobs of some curves."""
        accuracy, by_fold = self.score([job for curve in curves for job in curve.jobs.values()])
        start = 0
        for curve in (each for each in curves if each.jobs):
            (levels, draws), own = np.array(list(curve.jobs)).T, slice(start, start := start + len(curve.jobs))
            curve.accuracy[draws, levels], curve.by_fold[levels] = accuracy[own, 0], 0
            np.add.at(curve.by_fold, levels, by_fold[own] / len(curve.accuracy))
            curve.jobs.clear()

    def check_size(self, n_levels: int, n_draws: int, n_controls: int) -> None:
        """Refuse more random draws than the limits allow, for so many controls in each region."""
        n_copies, n_features = len(self.regions) * n_levels * n_draws * n_controls, sum(map(len, self.regions.values()))
        n_shuffled = n_draws * n_features * (1 + sum(each.field is not None for each in self.variables))
        if n_copies > MAX_COPIES or n_shuffled > MAX_SHUFFLED:
            raise InputError(
                f"Over all regions and controls, random draws × levels is {n_copies:,} and draws × features is "
                f"{n_shuffled:,}, where the limits are {MAX_COPIES:,} and {MAX_SHUFFLED:,}. Lower n_random, or choose "
                "fewer or smaller regions."
            )

    def shuffles(self, n_features: int, n_draws: int, purpose: int) -> Ints:
        """Draw orders of some features, which depend on nothing else but the seed."""
        orders = np.tile(np.arange(n_features, dtype=np.int32), (n_draws, 1))
        return self.generator(purpose).permuted(orders, axis=1, out=orders)

    def generator(self, purpose: int) -> np.random.Generator:
        """Give the source of one kind of random draws."""
        return np.random.default_rng([self.analysis.design.settings["seed"], purpose])

    def by_preference(self, variable: Variable, region: str, features: Ints) -> tuple[ByPreference, Floats]:
        """Give the model that learns a preference for some features of a region, and the data that it learns from."""
        from scipy.sparse import eye_array

        if variable.source in ("", region):
            return ByPreference(self.analysis.model, eye_array(len(features)).tocsr(), None), self.columns(features)
        guides = self.regions[str(variable.source)]
        weights = interpolation(variable.values[guides], variable.values[features])[0]
        return ByPreference(self.analysis.model, weights, None), self.columns(guides)

    def record(self, **settings: Any) -> dict[str, Any]:
        """Give the notes and settings of the result."""
        record = self.analysis.record(self.usable, self.n_unconverged, self.notes, **settings)
        return {"notes": without_classes(record["notes"]), "settings": record["settings"]}


def without_classes(notes: Sequence[Note]) -> tuple[Note, ...]:
    """Name the model without the samples, so that the note is one for all questions and subjects."""
    return tuple(replace(note, text=_SAMPLES.sub("Patterns were classified", note.text)) for note in notes)


def request(
    patterns: Patterns,
    question: Question,
    model: Any,
    workers: int | None,
    rois: Any,
    min_r2: Any,
    *,
    independent_maps: bool = False,
    **variables: Any,
) -> Request:
    """Check a request. ``variables`` may hold the one option that names some. All curves get the same features."""
    analysis = prepare(patterns, question, model, workers, "cpu")
    wanted = regions_of(patterns, rois)
    read = [each for option, given in variables.items() for each in read_variables(patterns, given, option)]
    usable = find_usable(patterns.data, analysis.rows, np.unique(np.concatenate([*wanted.values()])))
    is_usable = np.isin(np.arange(patterns.data.shape[1]), usable.features)
    whole, notes = keep_features(wanted, is_usable, "is finite and varies", "Check the regions.")
    regions, more = above_r2(patterns, whole, min_r2)
    notes = [*wanted.notes, *(note for note in notes if note.kind == "warning"), *more]
    for variable in read:
        regions, more = keep_features(regions, variable.known, f"has a value of {variable.name!r}", "Check that map.")
        notes += more
    made = Request(analysis, usable, whole, regions, read, notes)
    for variable in read:
        _check_variable(made, variable, independent_maps)
    return made


def _check_variable(made: Request, variable: Variable, independent: bool) -> None:
    if variable.source is not None:
        if made.analysis.n_classes != 2:
            raise InputError(
                f"A preference is for one of 2 classes, but there are {made.analysis.n_classes}. Choose 2."
            )
        if variable.source and variable.source not in made.regions:
            raise unknown("region", variable.source, made.regions, "the regions that have features")
        return
    if flat := [name for name, own in made.regions.items() if not np.ptp(variable.values[own], axis=0).any()]:
        text = f"{variable.name!r} has one value throughout {listing(flat)}, so there it says nothing of the features."
        made.notes.append(warn("Variables", text))
    layout, regions = made.analysis.design.layout, [*made.regions.values()]
    for own in regions:
        refuse_circular(variable.name, made.columns(own), variable.values[own], layout)
    if variable.foreign and independent:
        text = f"The map {variable.name!r} was stated to be independent of the labels of the decoded samples."
        made.notes.append(Note("method", "Variables", text))
    elif variable.foreign:
        for own in regions + [np.unique(np.concatenate(regions))] * (len(regions) > 1):
            refuse_unvouched(variable.name, made.columns(own), variable.values[own], layout)


def check_levels(name: str, given: Any, wanted: str, valid: Any) -> Floats:
    """Return an option's numbers in rising order, if they are different and ``valid`` flags them all."""
    try:
        levels = np.sort(
            np.atleast_1d(np.asarray(given[: MAX_LEVELS + 1] if isinstance(given, range) else given, dtype=float))
        )
    except (TypeError, ValueError):
        levels = np.empty(0)
    sound = levels.ndim == 1 and 1 <= len(levels) <= MAX_LEVELS and np.isfinite(levels).all()
    if not (sound and np.diff(levels).all() and valid(levels).all()):
        raise InputError(f"{name} is {given!r:.200}. Give from 1 to {MAX_LEVELS} different {wanted}.")
    return levels


def check_random(n_random: Any) -> int:
    """Return the number of random draws."""
    return whole_number("n_random", n_random, 1, MAX_RANDOM)


def refuse_clashes(curves: Sequence[Curve]) -> None:
    """Refuse a variable that has the name of a control."""
    names = pd.Series([(curve.region, curve.name) for curve in curves])
    if names.duplicated().any():
        raise InputError(f"{names[names.duplicated()].iloc[0][1]!r} is the name of a control. Rename that variable.")
