"""Where in the brain is the information?"""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np

from voxlight.analyses.common import Analysis, prepare
from voxlight.analyses.correction import Correction, choose_correction
from voxlight.analyses.features import Usable, find_usable
from voxlight.analyses.regions import check_mask
from voxlight.analyses.shapes import Shape, choose_shape
from voxlight.data.errors import InputError
from voxlight.data.patterns import Patterns
from voxlight.data.surface import Space
from voxlight.design.classes import ClassChoice
from voxlight.design.neighborhoods import nearby_first, touching
from voxlight.design.plan import Question
from voxlight.design.schemes import FoldChoice
from voxlight.engine.sources import Source, spheres
from voxlight.engine.spool import Spool, open_spool
from voxlight.io.images import read_mask
from voxlight.jit.vectors import Floats, Ints
from voxlight.results.searchlight import SearchlightResult
from voxlight.stats.permutation import Tally, rank_scores

N_NULL_MAPS = 100


def searchlight(
    patterns: Patterns,
    target: str = "condition",
    *,
    radius_mm: float | None = None,
    radius_voxels: float | None = None,
    cube: int | None = None,
    centers: Any = None,
    correction: str = "max",
    cluster_p: float | None = None,
    classes: ClassChoice = None,
    model: Any = "svm",
    folds: FoldChoice = "run",
    across: str | None = None,
    n_permutations: int = 1000,
    shuffle: str | None = None,
    seed: int = 0,
    workers: int | None = None,
    device: str = "cpu",
    pool_subjects: bool = False,
) -> SearchlightResult:
    """Decode the features around each voxel or vertex, and test the map with one set of permutations.

    Parameters
    ----------
    patterns : Patterns
        With a voxel grid, or on a surface with its mesh.
    target : str
        The column of labels.
    radius_mm, radius_voxels, cube : optional
        One of them: a radius, which is inclusive, or the odd side of a cube in voxels. By default 9 mm.
        On a surface only ``radius_mm`` applies, and is measured along the mesh.
    centers : mask image or surface label, optional
        The centres to compute. Their spheres still draw on the whole mask.
    correction : {"max", "tfce", "cluster"}
        What ``p_fwe`` compares with each permuted map's largest: accuracy, its TFCE, or cluster mass.
    cluster_p : float, optional
        With ``correction="cluster"``, the uncorrected p that forms clusters. By default 0.01.
    classes, model, folds, across, n_permutations, shuffle, seed, workers, device, pool_subjects
        As for `decode`.

    Returns
    -------
    maps : SearchlightResult
    """
    question = Question(target, classes, folds, across, shuffle, n_permutations, seed, pool_subjects)
    if centers is not None and isinstance(patterns, Patterns):
        patterns = check_mask(patterns, centers, "The region of the centres")
    analysis, space = prepare(patterns, question, model, workers, device), patterns.space
    if space is None:
        raise InputError("A searchlight needs to know where the features lie. Load the patterns from images.")
    shape = choose_shape(space, radius_mm, radius_voxels, cube)
    method = choose_correction(correction, cluster_p, analysis.design.nulls, on_surface=shape.noun == "disc")
    usable, computed = _find_centers(analysis, space, shape, centers)
    source = spheres(usable.columns, shape.among(usable.features), computed)
    with open_spool(method.n_maps, len(computed)) as spool:
        found = _scan(analysis, source, method, spool, shape.noun)
        statistic, p_fwe = None, found.tally.p_fwe()
        if method.n_maps:
            statistic, p_fwe = method.test(spool, touching(space, computed), analysis.workers)

    def as_map(values: Any) -> Floats:
        out = np.full(space.n_features, np.nan)
        out[computed] = values
        return out

    settings = shape.settings | {"correction": method.kind, "cluster_p": method.cluster_p}
    return SearchlightResult(
        accuracy=as_map(found.tally.observed),
        chance=as_map(found.tally.chance),
        p_value=as_map(found.tally.p_value),
        p_fwe=as_map(p_fwe),
        statistic=None if statistic is None else as_map(statistic),
        margin=as_map(found.tally.margin),
        size=as_map(found.extras.pop(("size", ""))),
        level_accuracy={name: as_map(values) for (kind, name), values in found.extras.items() if kind == "level"},
        chosen={name: as_map(values) for (kind, name), values in found.extras.items() if kind == "chosen"},
        null_max=found.tally.null_max(),
        null_maps=found.tally.kept[:, np.argsort(computed)],
        confusion=analysis.confusion(found.best),
        space=space,
        **analysis.record(usable, found.n_unconverged, [*shape.notes, *method.notes], **settings),
    )


def _find_centers(analysis: Analysis, space: Space, shape: Shape, centers: Any) -> tuple[Usable, Ints]:
    """Give the usable features within reach, and the centres in the order in which they are computed."""
    wanted: Ints = np.arange(space.n_features)
    reached = wanted
    if centers is not None:
        wanted = np.flatnonzero(read_mask(centers, space, "centers")[space.mask])
        if not len(wanted):
            raise InputError("No voxel or vertex of centers lies within the patterns' mask. Give centres inside it.")
        reached = shape.among(reached).reached(wanted)
    usable = find_usable(analysis.patterns.data, analysis.rows, reached)
    wanted = wanted[np.isin(wanted, usable.features, kind="table")]
    if not len(wanted):
        raise InputError("Every voxel or vertex of centers is constant or not finite in the data. Give other centres.")
    return usable, nearby_first(space, wanted)


@dataclass(eq=False)
class _Found:
    tally: Tally
    extras: dict[tuple[str, str], Floats]
    best: Any = None  # the decisions at the best centre
    n_unconverged: int = 0


def _scan(analysis: Analysis, source: Source, method: Correction, spool: Spool, noun: str) -> _Found:
    tally = Tally(source.n_sets, analysis.design.nulls, N_NULL_MAPS, 1 / analysis.n_classes)
    found, top = _Found(tally, defaultdict(lambda: np.empty(source.n_sets))), -np.inf
    for tile in analysis.sweep(source, noun):
        scores, details = tile.scores, tile.scores.details
        tally.add(tile.place, scores.values, scores.margins)
        found.n_unconverged += scores.n_unconverged
        found.extras["size", ""][tile.place] = details["size"]
        for name, values in analysis.accuracy_by_level(details["decisions"]).items():
            found.extras["level", name][tile.place] = values
        for name, values in analysis.chosen(details).items():
            found.extras["chosen", name][tile.place] = np.median(values, axis=1)
        if method.n_maps:
            spool.append(method.heights(scores.values))
        ranks = rank_scores(scores.values[:, 0], scores.margins[:, 0])
        if ranks.max() > top:
            top, found.best = ranks.max(), details["decisions"][ranks.argmax()]
    return found
