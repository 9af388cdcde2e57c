"""Where in the brain is the information?"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from voxlight.analyses.common import Analysis, prepare
from voxlight.analyses.places import Where, check_centers, find_spheres
from voxlight.analyses.scanning import scan
from voxlight.data.patterns import Patterns
from voxlight.design.classes import ClassChoice
from voxlight.design.plan import Question
from voxlight.design.schemes import FoldChoice
from voxlight.engine.sweep import Scores, Tile
from voxlight.jit.vectors import Floats
from voxlight.results.searchlight import SearchlightResult
from voxlight.stats.permutation import rank_scores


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
    analysis = prepare(check_centers(patterns, centers), question, model, workers, device)
    where = Where(None, radius_mm, radius_voxels, cube, centers, correction, cluster_p)
    places = find_spheres(analysis.patterns, analysis.rows, where, analysis.design.nulls)
    found = _Found(defaultdict(lambda: np.empty(places.source.n_sets)))
    tiles = _watch(analysis, analysis.sweep(places.source, places.noun), found)
    tested = scan(
        tiles, places.source.n_sets, places.correction, places.graph, analysis.workers, 1 / analysis.n_classes
    )
    tally, as_map = tested.tally, places.spread
    return SearchlightResult(
        accuracy=as_map(tally.observed),
        chance=as_map(tally.chance),
        p_value=as_map(tally.p_value),
        p_fwe=as_map(tested.p_fwe),
        statistic=None if tested.statistic is None else as_map(tested.statistic),
        margin=as_map(tally.margin),
        size=as_map(found.extras.pop(("size", ""))),
        level_accuracy={name: as_map(values) for (kind, name), values in found.extras.items() if kind == "level"},
        chosen={name: as_map(values) for (kind, name), values in found.extras.items() if kind == "chosen"},
        null_max=tally.null_max(),
        null_maps=tally.kept[:, np.argsort(places.centers)],
        confusion=analysis.confusion(found.best),
        space=places.space,
        **analysis.record(places.usable, tested.n_unconverged, places.notes("accuracy"), **places.settings),
    )


@dataclass(eq=False)
class _Found:
    extras: dict[tuple[str, str], Floats]
    best: Any = None  # the decisions at the best centre


def _watch(analysis: Analysis, tiles: Iterator[Tile], found: _Found) -> Iterator[Scores]:
    """Pass each tile's scores on, and keep what describes the true labeling."""
    top = -np.inf
    for tile in tiles:
        scores, details = tile.scores, tile.scores.details
        found.extras["size", ""][tile.place] = details["size"]
        for name, values in analysis.accuracy_by_level(details["decisions"]).items():
            found.extras["level", name][tile.place] = values
        for name, values in analysis.chosen(details).items():
            found.extras["chosen", name][tile.place] = np.median(values, axis=1)
        ranks = rank_scores(scores.values[:, 0], scores.margins[:, 0])
        if ranks.max() > top:
            top, found.best = ranks.max(), details["decisions"][ranks.argmax()]
        yield scores
