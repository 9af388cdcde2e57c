"""When is the information there, and is its code the same at different times?"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd

from voxlight.analyses.common import Analysis
from voxlight.analyses.correction import Correction, choose_correction
from voxlight.analyses.features import Usable
from voxlight.analyses.regions import keep_usable
from voxlight.analyses.units.bins import find_bins, time_source
from voxlight.analyses.units.populations import Decodable, PooledAnalysis, list_regions, prepare_any
from voxlight.analyses.units.scanning import grids, scan_series
from voxlight.data.errors import InputError
from voxlight.data.notes import Note
from voxlight.design.classes import ClassChoice
from voxlight.design.plan import Question
from voxlight.design.schemes import FoldChoice
from voxlight.design.sets import Sets
from voxlight.engine.sources import Source
from voxlight.engine.sweep import Scores
from voxlight.jit.vectors import Floats, Ints
from voxlight.models.generalizing import Generalizing
from voxlight.models.wrappers.confounds import RegressConfounds
from voxlight.results.units.over_time import TimeResult

MAX_MATRIX_BINS, MAX_MATRIX_CELLS = 200, 1_000_000
MAX_MATRIX_VALUES = 100_000_000
"""Of samples × features at all times, for a train-time × test-time matrix."""


def decode_over_time(
    patterns: Decodable,
    target: str = "condition",
    *,
    generalize: bool = False,
    correction: str = "max",
    cluster_p: float | None = None,
    classes: ClassChoice = None,
    rois: Any = None,
    model: Any = "svm",
    folds: FoldChoice = "run",
    across: str | None = None,
    n_permutations: int = 1000,
    shuffle: str | None = None,
    seed: int = 0,
    workers: int | None = None,
    pool_subjects: bool = False,
) -> TimeResult:
    """Decode each time bin, and test them all with one set of permutations.

    Parameters
    ----------
    patterns : Patterns, Rates or Pseudopopulation
        With time bins: from ``spikes.rates(window_s, bin_s=...)`` or ``series.lags(lags_s)``.
    target : str
    generalize : bool
        Also test the classifier of each time at every other time, on held-out trials.
    correction : {"max", "tfce", "cluster"}
        How ``p_fwe`` is corrected over times and regions. Only "max" supports a claim about a single bin.
    cluster_p : float, optional
        With ``correction="cluster"``, the uncorrected p that forms clusters. By default 0.01.
    classes, rois, model, folds, across, n_permutations, shuffle, seed, workers, pool_subjects
        As for `decode`.

    Returns
    -------
    result : TimeResult
    """
    question = Question(target, classes, folds, across, shuffle, n_permutations, seed, pool_subjects)
    analysis = prepare_any(patterns, question, model, workers, "cpu")
    method, cube = choose_correction(correction, cluster_p, analysis.design.nulls), _arrange(analysis, rois)
    times_s, names = cube.times_s, list(cube.regions)
    line, matrix, diagonals = grids(len(names), len(times_s)), None, list[Scores]()
    if generalize:
        _check_matrix(analysis, cube)
        square = grids(len(names), len(times_s), len(times_s))
        cells, n_unconverged = scan_series(analysis, _matrices(analysis, cube, diagonals), square, method)
        matrix = _label(cells, region=names, train_s=times_s, test_s=times_s)
        course = scan_series(analysis, diagonals, line, method)[0]
    else:
        course, n_unconverged = scan_series(analysis, _courses(analysis, cube), line, method)
    notes = [*cube.notes, *_notes(method, len(times_s), len(names), generalize)]
    settings = {"correction": method.kind, "cluster_p": method.cluster_p, "generalize": bool(generalize)}
    return TimeResult(
        table=_label(course, region=names, time_s=times_s),
        generalization=matrix,
        **analysis.record(cube.usable, n_unconverged, notes, **settings),
    )


@dataclass(frozen=True, eq=False)
class _Cube:
    times_s: Floats
    regions: dict[str, Ints]  # (n_bins, n_units): the numbers by which a source knows them
    make: Callable[[Any], Source]  # from those, a set for each bin
    usable: Usable
    notes: list[Note]


def _arrange(analysis: Analysis, rois: Any) -> _Cube:
    bins = find_bins(analysis.patterns.features)
    wanted = list_regions(rois, analysis.patterns)
    if isinstance(analysis, PooledAnalysis):
        usable = analysis.usable(bins.features[0])
        features = numbers = bins.features[:, np.isin(bins.features[0], usable.features)]
        make: Any = analysis.source
    else:
        kept, source = time_source(analysis.patterns, analysis.rows)
        features, numbers = kept.features, kept.sets.indices.reshape(kept.features.shape)
        usable = Usable(features[0], source.columns, bins.features.shape[1] - features.shape[1], kept.notes)
        make = partial(_bins_of, source.columns)

    owners: dict[str, Ints] = {name: np.flatnonzero(np.isin(features, own).any(axis=0)) for name, own in wanted.items()}
    places, notes = keep_usable(owners, np.arange(features.shape[1]))
    if not places:
        raise InputError("No region has a usable unit or voxel. Check rois.")
    return _Cube(bins.times_s, {name: numbers[:, own] for name, own in places.items()}, make, usable, notes)


def _bins_of(columns: Floats, sets: Ints) -> Source:
    return Source(columns, len(sets), sets.shape[1], lambda start, stop: Sets.of([*sets[start:stop]]))


def _pairs_of(bins: Source) -> Source:
    """Make a set of each training bin's features and then each test bin's. A bin may list a set for each draw."""

    def list_sets(start: int, stop: int) -> Sets:
        listed = cache(lambda time: bins.list_sets(time, time + 1))
        pairs = (map(listed, divmod(number, bins.n_sets)) for number in range(start, stop))
        return Sets.of([np.append(train[draw], test[draw]) for train, test in pairs for draw in range(len(train))])

    return replace(bins, n_sets=bins.n_sets**2, typical_size=2 * bins.typical_size, list_sets=list_sets)


def _check_matrix(analysis: Analysis, cube: _Cube) -> None:
    if isinstance(analysis.model, RegressConfounds):
        raise InputError("RegressConfounds cannot carry over from one time to another. Remove it, or generalize.")
    size = len(analysis.rows) * max(own.size for own in cube.regions.values())
    n_cells = len(cube.regions) * len(cube.times_s) ** 2
    if len(cube.times_s) > MAX_MATRIX_BINS or size > MAX_MATRIX_VALUES or n_cells > MAX_MATRIX_CELLS:
        raise InputError(
            f"Train-time × test-time matrices take up to {MAX_MATRIX_BINS} bins, {MAX_MATRIX_VALUES:,} values in a "
            f"region and {MAX_MATRIX_CELLS:,} cells in all, and there are {len(cube.times_s):,}, {size:,} and "
            f"{n_cells:,}. Use fewer bins, or smaller or fewer regions."
        )


def _courses(analysis: Analysis, cube: _Cube) -> Iterator[Scores]:
    for own in cube.regions.values():
        yield from (tile.scores for tile in analysis.sweep(cube.make(own), "time bin"))


def _matrices(analysis: Analysis, cube: _Cube, diagonals: list[Scores]) -> Iterator[Scores]:
    """Yield the scores of all pairs of times, and add those of equal times, which are the course, to ``diagonals``."""
    n = len(cube.times_s)
    wrapped = replace(analysis, model=Generalizing(analysis.model, n))
    for own in cube.regions.values():
        for tile in wrapped.sweep(_pairs_of(cube.make(own)), "train-test time pair"):
            same = np.arange(tile.place.start, tile.place.stop) % (n + 1) == 0
            if same.any():
                diagonals.append(Scores(tile.scores.values[same], tile.scores.margins[same], {}, 0))
            yield tile.scores


def _label(table: pd.DataFrame, **axes: Any) -> pd.DataFrame:
    return pd.MultiIndex.from_product(list(axes.values()), names=list(axes)).to_frame(index=False).join(table)


def _notes(method: Correction, n_bins: int, n_regions: int, generalize: bool) -> list[Note]:
    text = f"This was done in each of {n_bins} time bins{f' of {n_regions} regions' * (n_regions > 1)}."
    if generalize:
        text += " Each bin's classifier, with its scaling, was also tested on the held-out trials in every other bin."
        text += " The time course and that matrix were corrected apart." * bool(len(method.nulls[0]))
    return [Note("method", "Time", text), *method.notes("accuracy", "time bin")]
