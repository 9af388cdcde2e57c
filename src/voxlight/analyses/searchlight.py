"""Where in the brain is the information?"""

from typing import Any

import numpy as np

from voxlight.analyses.common import prepare
from voxlight.analyses.features import find_usable
from voxlight.data.errors import InputError, positive_number, whole_number
from voxlight.data.notes import Note, warn
from voxlight.data.patterns import Patterns
from voxlight.data.space import Volume
from voxlight.design.classes import ClassChoice
from voxlight.design.neighborhoods import Neighborhoods, box_offsets, compact_order, sphere_offsets
from voxlight.design.plan import Question
from voxlight.design.schemes import FoldChoice
from voxlight.engine.sources import spheres
from voxlight.engine.sweep import sweep
from voxlight.io.images import read_mask
from voxlight.jit.vectors import Floats, Ints
from voxlight.results.searchlight import SearchlightResult
from voxlight.stats.permutation import Tally, rank_scores

DEFAULT_RADIUS_MM = 9.0
N_NULL_MAPS = 100


def searchlight(
    patterns: Patterns,
    target: str = "condition",
    *,
    radius_mm: float | None = None,
    radius_voxels: float | None = None,
    cube: int | None = None,
    centers: Any = None,
    classes: ClassChoice = None,
    model: Any = "svm",
    folds: FoldChoice = "run",
    across: str | None = None,
    n_permutations: int = 1000,
    shuffle: str | None = None,
    seed: int = 0,
    workers: int | None = None,
    pool_subjects: bool = False,
) -> SearchlightResult:
    """Searchlight."""
    question = Question(
        target=target,
        classes=classes,
        folds=folds,
        across=across,
        shuffle=shuffle,
        n_permutations=n_permutations,
        seed=seed,
        pool_subjects=pool_subjects,
    )
    analysis = prepare(patterns, question, model, workers)
    space = patterns.space
    if space is None:
        raise InputError("A searchlight needs to know where the features lie. Load the patterns from images.")
    offsets, shape, notes = _choose_shape(space, radius_mm, radius_voxels, cube)
    wanted = reached = np.arange(len(space.voxels))
    if centers is not None:
        wanted = np.flatnonzero(read_mask(centers, space, "centers")[space.mask])
        reached = Neighborhoods.on(space, offsets, reached).reached(wanted)
    usable = find_usable(patterns.data, analysis.rows, reached)
    wanted = wanted[np.isin(wanted, usable.features, kind="table")]
    order = compact_order(space.voxels[wanted])
    source = spheres(usable.columns, Neighborhoods.on(space, offsets, usable.features), wanted[order])
    tally = Tally(len(wanted), analysis.design.nulls, N_NULL_MAPS, 1 / analysis.n_classes)
    sizes, n_unconverged, top = np.empty(len(wanted)), 0, -np.inf
    for tile in sweep(
        analysis.measure(), source, workers=analysis.workers, title=analysis.title(f"{len(wanted):,} spheres")
    ):
        scores = tile.scores
        tally.add(tile.place, scores.values, scores.margins)
        sizes[tile.place], n_unconverged = scores.details["size"], n_unconverged + scores.n_unconverged
        ranks = rank_scores(scores.values[:, 0], scores.margins[:, 0])
        if ranks.max() > top:
            top, best = ranks.max(), scores.details["decisions"][ranks.argmax()]

    def as_map(values: Floats) -> Floats:
        out = np.full(len(space.voxels), np.nan)
        out[wanted[order]] = values
        return out

    return SearchlightResult(
        accuracy=as_map(tally.observed),
        chance=as_map(tally.chance),
        p_value=as_map(tally.p_value),
        p_fwe=as_map(tally.p_fwe()),
        margin=as_map(tally.margin),
        size=as_map(sizes),
        null_max=tally.null_max(),
        null_maps=tally.kept[:, np.argsort(order)],
        confusion=analysis.confusion(best),
        space=space,
        **analysis.record(usable, n_unconverged, notes, **shape),
    )


def _choose_shape(
    space: Volume, radius_mm: float | None, radius_voxels: float | None, cube: int | None
) -> tuple[Ints, dict[str, Any], list[Note]]:
    """Give the searchlight's offsets, its settings, and what to say about it."""
    if sum(size is not None for size in (radius_mm, radius_voxels, cube)) > 1:
        raise InputError(
            f"radius_mm={radius_mm}, radius_voxels={radius_voxels} and cube={cube}. Give only one."
        )
    notes, grid = [], space.mask.shape
    if cube is not None:
        cube = whole_number("cube", cube, 1)
        if cube % 2 == 0:
            raise InputError(
                f"cube is {cube}, which has no middle voxel. Give an odd number of voxels a side."
            )
        offsets, text = box_offsets(min(cube // 2, max(grid)), grid), f"a cube of {cube} voxels a side"
    elif radius_voxels is not None:
        radius_voxels = positive_number("radius_voxels", radius_voxels)
        offsets, text = (
            sphere_offsets(np.eye(3), radius_voxels, grid),
            f"a sphere of radius {radius_voxels:g} voxels",
        )
    else:
        if radius_mm is None:
            radius_mm = DEFAULT_RADIUS_MM
            notes.append(
                Note("choice", "Searchlight", f"The radius is {radius_mm:g} mm. Change it with radius_mm=.")
            )
        radius_mm = positive_number("radius_mm", radius_mm)
        offsets, text = (
            sphere_offsets(space.affine[:3, :3], radius_mm, grid),
            f"a sphere of radius {radius_mm:g} mm",
        )
    if len(offsets) == 1:
        size = " × ".join(f"{side:.3g}" for side in space.voxel_size_mm)
        notes.append(
            warn("Searchlight", f"Voxels are {size} mm, so {text} holds only its centre. Enlarge it.")
        )
    text = (
        f"This was done in {text} around each centre ({len(offsets)} voxels, fewer at the edge of the mask)."
    )
    settings = {"radius_mm": radius_mm, "radius_voxels": radius_voxels, "cube": cube}
    return offsets, settings, [*notes, Note("method", "Searchlight", text)]
