"""Which features of the whole brain does an SVM need? Recursive elimination, after Hanson and Halchenko (2008)."""

from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from voxlight.analyses import diagnosticity
from voxlight.analyses.common import Analysis, prepare
from voxlight.analyses.features import Usable, find_usable
from voxlight.analyses.regions import read_regions
from voxlight.data.errors import InputError, unknown, whole_number
from voxlight.data.notes import Note
from voxlight.data.patterns import Patterns
from voxlight.design.classes import ClassChoice
from voxlight.design.folds import Fold
from voxlight.design.plan import Question, safe_shuffle
from voxlight.design.relabeling import Relabeling, relabel
from voxlight.design.schemes import FoldChoice
from voxlight.design.sets import Sets
from voxlight.engine.elimination import Elimination
from voxlight.engine.progress import spell_time
from voxlight.engine.sources import regions
from voxlight.engine.sweep import sweep
from voxlight.jit.vectors import Floats, Ints
from voxlight.models.svm.elimination import plan_sizes
from voxlight.models.svm.model import SVM
from voxlight.models.weights import class_scores
from voxlight.recordings.series import Series
from voxlight.report.wording import counted
from voxlight.results.elimination import EliminationResult
from voxlight.stats.activation import activation_of
from voxlight.stats.permutation import Tally

TRIM = (1, 1)
MAX_STEPS = 5000
MAX_RANKS = 250_000_000
"""Of folds × features."""
_LABELINGS = 1024  # fitted at a time, for the activation pattern's test


def eliminate(
    data: Series | Patterns,
    target: str = "condition",
    *,
    classes: ClassChoice = None,
    C: float = 1.0,
    scaling: str | None = None,
    folds: FoldChoice = "run",
    share: float = 0.13,
    singly_from: int = 100,
    quantile: float = 0.99,
    n_features_mapped: int | None = None,
    localizers: Any = None,
    atlas: Any = None,
    n_permutations: int = 0,
    n_pattern_permutations: int = 1000,
    shuffle: str | None = None,
    seed: int = 0,
    workers: int | None = None,
) -> EliminationResult:
    """Drop the features with the smallest weights of a linear SVM, again and again, inside each fold.

    Parameters
    ----------
    data : Series or Patterns
        A series gives its single volumes, less the first and last of each block. If it is not yet clean, it is
        z-scored against rest. Patterns are used as they are, and their zero should be rest.
    target, classes, shuffle, seed, workers
        As for `decode`.
    C : float
    scaling : {"none", "zscore"}, optional
        Whether to standardise each feature on the training fold. By default it is, unless the series was z-scored
        against rest here.
    folds
        As for `decode`. The paper's are ``vx.BlockCombinations()``.
    share, singly_from
        Each step drops this share of the features, down to this number, and then one at a time.
    quantile : float
        Where each class's map is cut, among the values of all features.
    n_features_mapped : int, optional
        The size of the models behind the class maps. By default each fold's inner folds choose it, among the sizes
        that are at least twice what the cut keeps.
    localizers, atlas : optional
        Masks to overlap the class maps with, and areas to count them in. Each is given as ``rois`` is to `decode`.
    n_permutations : int
        For the test of the nested estimate. Each repeats the whole elimination.
    n_pattern_permutations : int
        For the test of the activation pattern, each of which takes one fit.

    Returns
    -------
    result : EliminationResult
    """
    schedule = _Schedule(_fraction("share", share), whole_number("singly_from", singly_from, 1))
    cut = diagnosticity.Cut(_fraction("quantile", quantile), n_features_mapped)
    if scaling not in (None, "none", "zscore"):
        raise unknown("scaling", scaling, ["none", "zscore"])
    patterns, against_rest = _as_patterns(data)
    model = SVM(C, scaling or ("none" if against_rest else "zscore"))  # type: ignore[arg-type]
    question = Question(target, classes, folds, None, shuffle if n_permutations else None, n_permutations, seed, False)
    analysis = prepare(patterns, question, model, workers, "cpu")
    if shuffle is not None and not (n_permutations or n_pattern_permutations):
        raise InputError(f"shuffle={shuffle!r} has no use without permutations. Remove it.")
    shuffle = safe_shuffle(analysis.design.layout, shuffle, n_pattern_permutations)
    relabeling = relabel(analysis.design.layout, shuffle, n_pattern_permutations, seed, "n_pattern_permutations")
    masks, parcels = (None if each is None else read_regions(each, patterns) for each in (localizers, atlas))
    usable = find_usable(patterns.data, analysis.rows, np.arange(patterns.data.shape[1]))
    sizes = schedule.sizes(len(usable.features), len(analysis.design.folds))

    measure = Elimination(model, sizes, analysis.design.rounds, analysis.design.labelings)
    fields, details, n_unconverged = _run(analysis, measure, usable, sizes)
    maps = diagnosticity.map_classes(analysis, usable, sizes, details, cut)
    activation, p_fwe = _test_activation(analysis, usable, relabeling)
    notes = [schedule.note(sizes), *maps.notes, *_pattern_notes(relabeling)]
    settings = vars(schedule) | {"quantile": cut.quantile, "n_features_mapped": n_features_mapped}
    settings |= {"n_pattern_permutations": len(relabeling.labelings) - 1, "C": float(C), "scaling": model.scaling}
    settings |= {"time_of_100_permutations": spell_time(100 * measure.seconds_each)}
    return EliminationResult(
        **fields,
        chosen=maps.chosen,
        diagnosticity=usable.spread(maps.values, patterns),
        thresholds=maps.thresholds,
        last_step=usable.spread(details["last_step"], patterns, -1),
        activation=usable.spread(activation, patterns),
        activation_p_fwe=usable.spread(p_fwe, patterns),
        overlap=None if masks is None else maps.overlap(masks),
        areas=None if parcels is None else maps.areas(parcels),
        space=patterns.space,
        **analysis.record(usable, n_unconverged, notes, **settings),
    )


@dataclass(frozen=True)
class _Schedule:
    share: float
    singly_from: int

    def sizes(self, n_features: int, n_folds: int) -> Ints:
        sizes = plan_sizes(n_features, self.share, self.singly_from)
        if len(sizes) > MAX_STEPS:
            raise InputError(
                f"The elimination has {len(sizes):,} steps, and the limit is {MAX_STEPS:,}. "
                "Raise share, or lower singly_from."
            )
        if n_folds * n_features > MAX_RANKS:
            raise InputError(
                f"{n_folds:,} folds × {n_features:,} features is over the limit of {MAX_RANKS:,}. Use fewer folds."
            )
        return sizes

    def note(self, sizes: Ints) -> Note:
        first = f"{100 * self.share:g}% at a time down to {self.singly_from:,}, and then "
        first = first if sizes[0] > self.singly_from else ""
        text = (
            f"In each training fold the features with the smallest squared weights were dropped, {first}one at a "
            f"time, and the model was fitted again after each of the {len(sizes) - 1:,} steps (Hanson and Halchenko "
            "2008). The reported accuracy is nested: each fold was scored at the size that did best in a "
            "cross-validation of the whole elimination within its training samples, with ties broken by the margin."
        )
        return Note("method", "Elimination", text)


def _fraction(name: str, value: object) -> float:
    if not isinstance(value, Real) or not 0 < float(value) < 1:
        raise InputError(f"{name} is {value!r}. Give a fraction above 0 and below 1.")
    return float(value)


def _as_patterns(data: Series | Patterns) -> tuple[Patterns, bool]:
    """Give the patterns, and whether they were z-scored against rest here."""
    if isinstance(data, Patterns):
        return data, False
    if not isinstance(data, Series):
        raise InputError(f"data is a {type(data).__name__}. Give a Series from load_series, or Patterns.")
    is_raw = all(run.removed is None for run in data.runs)
    patterns = (data.clean(scale="zscore", against="rest") if is_raw else data).volumes(trim=TRIM)
    text = "The first and last volume of each block were cut. For other ends, give series.volumes(trim=) (--trim)."
    return replace(patterns, notes=(*patterns.notes, Note("choice", "Volumes", text))), is_raw


def _run(
    analysis: Analysis, measure: Elimination, usable: Usable, sizes: Ints
) -> tuple[dict[str, Any], dict[str, Any], int]:
    """Give the fields of the nested estimate, the measure's details, and the number of unconverged fits."""
    design, n_labelings = analysis.design, len(analysis.design.nulls[0])
    test = f" with {counted(n_labelings, 'permutation')}" if n_labelings else ""
    title = f"Eliminating {counted(sizes[0], 'feature')}{test} on {counted(analysis.workers, 'worker')}"
    source = regions(usable.columns, Sets.of([np.arange(sizes[0])]))
    (scores,) = (tile.scores for tile in sweep(measure, source, workers=analysis.workers, title=title))
    tally, details = Tally(1, design.nulls, 0, 1 / analysis.n_classes), {k: v[0] for k, v in scores.details.items()}
    tally.add(slice(0, 1), scores.values, scores.margins)
    fields = {
        "accuracy": float(tally.observed[0]),
        "chance": float(tally.chance[0]),
        "p_value": float(tally.p_value[0]),
        "null": scores.values[0, design.nulls[0]],
        "curve": pd.DataFrame({"n_features": sizes, "error": 1 - details["curve"]}),
        "confusion": analysis.confusion(details["decisions"]),
    }
    return fields, details, scores.n_unconverged


def _test_activation(analysis: Analysis, usable: Usable, relabeling: Relabeling) -> tuple[Floats, Floats]:
    """Fit all features and samples under each labeling."""
    rows, labelings = np.arange(len(analysis.rows)), relabeling.labelings
    parts = np.array_split(labelings, -(-len(labelings) // _LABELINGS))
    scores = [class_scores(analysis.model, usable.columns.T, Fold(rows, rows, rows), part) for part in parts]
    found = activation_of(usable.columns, np.concatenate(scores))
    return (found.pattern[0], found.p_fwe[0]) if analysis.n_classes == 2 else (found.pattern, found.p_fwe)


def _pattern_notes(relabeling: Relabeling) -> list[Note]:
    text = "The activation pattern (Haufe et al. 2014) was that of the model fitted to all features and samples."
    if relabeling.text:
        text += (
            " Each feature's correlation with that model's scores was compared with the largest over features after "
            f"fitting it to each of {relabeling.text}, which controls the family-wise error."
        )
    return [Note("method", "Activation", text)]
