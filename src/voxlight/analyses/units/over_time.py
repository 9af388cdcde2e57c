"""When is the information there, and is its code the same at different times?"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from voxlight.analyses.common import Analysis
from voxlight.analyses.correction import Correction, choose_correction
from voxlight.analyses.features import Usable
from voxlight.analyses.regions import keep_usable
from voxlight.analyses.units.bins import find_bins, time_source
from voxlight.analyses.units.populations import Decodable, PooledAnalysis, list_regions, prepare_any
from voxlight.analyses.units.scanning import Scan, grids, scan
from voxlight.data.errors import InputError
from voxlight.data.notes import Note
from voxlight.design.classes import ClassChoice
from voxlight.design.plan import Question
from voxlight.design.schemes import FoldChoice
from voxlight.design.sets import Sets
from voxlight.engine.sources import Source
from voxlight.engine.sweep import Tile
from voxlight.jit.vectors import Floats, Ints
from voxlight.models.generalizing import Generalizing
from voxlight.models.wrappers.confounds import RegressConfounds
from voxlight.results.units.over_time import TimeResult

MAX_MATRIX_BINS = 200
MAX_MATRIX_VALUES = 100_000_000
"""Of samples × features at all times, for a train-time × test-time matrix."""
_BY = {
    "max": "each labeling's highest accuracy",
    "tfce": "each labeling's highest threshold-free cluster enhancement (E = 0.5, H = 2) of accuracy above chance",
    "cluster": "each labeling's largest cluster mass (accuracy above chance, summed over neighbours with p ≤ {p:g})",
}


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
    if generalize:
        _check_matrix(analysis, cube)
    course = scan(analysis, _courses(analysis, cube), grids(len(names), len(times_s)), method)
    matrix = None
    if generalize:
        matrix = scan(analysis, _matrices(analysis, cube), grids(len(names), len(times_s), len(times_s)), method)
    notes = [*cube.notes, *_notes(analysis, method, len(times_s), len(names), generalize)]
    settings = {"correction": method.kind, "cluster_p": method.cluster_p, "generalize": bool(generalize)}
    n_unconverged = course.n_unconverged + (matrix.n_unconverged if matrix else 0)
    return TimeResult(
        table=_label(course, region=names, time_s=times_s),
        generalization=matrix and _label(matrix, region=names, train_s=times_s, test_s=times_s),
        **analysis.record(cube.usable, n_unconverged, notes, **settings),
    )


@dataclass(frozen=True, eq=False)
class _Cube:
    times_s: Floats
    regions: dict[str, Ints]  # (n_bins, n_units): the numbers by which a source knows them
    make: Callable[[int, Callable[[int], Ints]], Source]  # from the number of sets, and each one's members
    usable: Usable
    notes: list[Note]


def _arrange(analysis: Analysis, rois: Any) -> _Cube:
    bins = find_bins(analysis.patterns.features)
    wanted = list_regions(rois, analysis.patterns)
    if isinstance(analysis, PooledAnalysis):
        usable = analysis.usable(bins.features[0])
        features = numbers = bins.features[:, np.isin(bins.features[0], usable.features)]

        def make(n_sets: int, members: Callable[[int], Ints]) -> Source:
            return analysis.source([members(s) for s in range(n_sets)])
    else:
        kept, source = time_source(analysis.patterns, analysis.rows)
        features, numbers = kept.features, kept.sets.indices.reshape(kept.features.shape)
        usable = Usable(features[0], source.columns, bins.features.shape[1] - features.shape[1], kept.notes)

        def make(n_sets: int, members: Callable[[int], Ints]) -> Source:
            return Source(source.columns, n_sets, len(members(0)), lambda *ends: Sets.of([*map(members, range(*ends))]))

    owners: dict[str, Ints] = {name: np.flatnonzero(np.isin(features, own).any(axis=0)) for name, own in wanted.items()}
    places, notes = keep_usable(owners, np.arange(features.shape[1]))
    if not places:
        raise InputError("No region has a usable unit or voxel. Check rois.")
    return _Cube(bins.times_s, {name: numbers[:, own] for name, own in places.items()}, make, usable, notes)


def _check_matrix(analysis: Analysis, cube: _Cube) -> None:
    if isinstance(analysis.model, RegressConfounds):
        raise InputError("RegressConfounds cannot carry over from one time to another. Remove it, or generalize.")
    size = len(analysis.rows) * max(own.size for own in cube.regions.values())
    if len(cube.times_s) > MAX_MATRIX_BINS or size > MAX_MATRIX_VALUES:
        raise InputError(
            f"A train-time × test-time matrix takes up to {MAX_MATRIX_BINS} bins and {MAX_MATRIX_VALUES:,} values, "
            f"and there are {len(cube.times_s):,} and {size:,}. Use fewer bins, or a smaller region."
        )


def _courses(analysis: Analysis, cube: _Cube) -> Iterator[Tile]:
    for own in cube.regions.values():
        yield from analysis.sweep(cube.make(len(own), own.__getitem__), "time bin")


def _matrices(analysis: Analysis, cube: _Cube) -> Iterator[Tile]:
    n = len(cube.times_s)
    wrapped = replace(analysis, model=Generalizing(analysis.model, n))
    for own in cube.regions.values():
        source = cube.make(n * n, lambda s, own=own: own[list(divmod(s, n))].ravel())  # type: ignore[misc]
        yield from wrapped.sweep(source, "train-test time pair")


def _label(found: Scan, **axes: Any) -> pd.DataFrame:
    return pd.MultiIndex.from_product(list(axes.values()), names=list(axes)).to_frame(index=False).join(found.table)


def _notes(analysis: Analysis, method: Correction, n_bins: int, n_regions: int, generalize: bool) -> list[Note]:
    text = f"This was done in each of {n_bins} time bins{f' of {n_regions} regions' * (n_regions > 1)}."
    if generalize:
        text += " Each bin's classifier, with its scaling, was also tested on the held-out trials in every other bin."
    if not len(analysis.design.nulls[0]):
        return [Note("method", "Time", text)]
    apart = ", for the time course and for the matrix apart" * generalize
    by = _BY[method.kind].format(p=method.cluster_p)
    text += f" The family-wise error over all of those was controlled by {by}{apart}."
    choice = "p_fwe tests each bin alone. Give correction='tfce' or 'cluster' to favour lasting effects."
    return [Note("method", "Time", text), *[Note("choice", "Correction", choice)] * (method.kind == "max")]
