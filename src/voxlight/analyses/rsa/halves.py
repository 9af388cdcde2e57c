"""Is a class's pattern more like its own in other runs than like the others'? After Haxby et al. (2001)."""

from typing import Any

import numpy as np

from voxlight.analyses.measuring import Naming, as_patterns, check_kept, take_measure
from voxlight.analyses.places import Where, find_places
from voxlight.data.errors import InputError, listing
from voxlight.data.notes import Note
from voxlight.design.classes import ClassChoice, choose_classes
from voxlight.design.folds import Rows, count_by_class
from voxlight.design.groups import firsts
from voxlight.design.layout import Layout, lay_out
from voxlight.design.permutations import merge_renamings
from voxlight.design.plan import count_samples, safe_shuffle
from voxlight.design.relabeling import relabel
from voxlight.design.timing import check_timing
from voxlight.engine.similarity import SplitHalf
from voxlight.engine.workers import count_workers, rehearse
from voxlight.results.rsa import SplitHalfResult

_SCORE = "split-half difference"


def split_half(
    patterns: Any,
    target: str = "condition",
    *,
    classes: ClassChoice = None,
    halves: str | None = None,
    center: bool = True,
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
) -> SplitHalfResult:
    """Correlate the classes' mean patterns between odd and even runs.

    The score is the mean Fisher z within classes, less that between them.

    Parameters
    ----------
    patterns : Patterns, or the Rates of one session
        If they have time bins, each is analysed.
    target, classes, rois, n_permutations, shuffle, seed, workers
        As for `decode`.
    halves : str, optional
        A column with two values, in place of odd and even runs.
    center : bool
        Subtract each feature's mean over the classes in each half, as Haxby et al. did.
    radius_mm, radius_voxels, cube, centers, correction, cluster_p
        As for `searchlight`. Giving any of the first four makes a searchlight.

    Returns
    -------
    result : SplitHalfResult
    """
    patterns, count = as_patterns(patterns, centers), count_workers(workers)
    chosen = choose_classes(patterns.samples, target, classes)
    layout, names = lay_out(patterns.samples, chosen, False), chosen.text
    sides, shuffle = _split(layout, halves), safe_shuffle(layout, shuffle, n_permutations)
    drawn = relabel(layout, shuffle, n_permutations, seed, tests=[np.flatnonzero(sides)])
    labelings, numbers = merge_renamings(drawn.labelings)
    if not all(count_by_class(labelings[:, sides == side], len(names)).all() for side in (0, 1)):
        raise InputError(
            f"Each of {listing(names)} must occur in both halves, under every permutation too. Give halves= a column "
            "that divides them all, or leave some out with classes=."
        )
    where = Where(rois, radius_mm, radius_voxels, cube, centers, correction, cluster_p)
    places = find_places(patterns, layout.samples.index.to_numpy(), where, [numbers[1:]])
    if places.table is not None:
        check_kept(places, len(names) ** 2, "correlations")
    text = (
        f"The mean patterns of {len(names)} classes{', less their mean in each half,' * bool(center)} were correlated "
        f"between {f'the two values of {halves}' if halves else 'odd and even runs'} (Haxby et al. 2001). The score "
        "was the mean Fisher z within classes less that between them."
    )
    settings, said = drawn.record(numbers, seed)
    notes = [*patterns.notes, *chosen.notes, Note("method", "Measure", text), *said, *check_timing(layout)]
    rehearse(count, counts=count_samples(layout, names), settings=settings)
    kept = ["identification", *["correlations"] * (places.table is not None)]
    found = take_measure(
        SplitHalf(sides, labelings, bool(center)), places, Naming(_SCORE, (target,)), count, kept, notes
    )
    settings |= {"subject": layout.subject, "target": target, "classes": names, "score": _SCORE, "halves": halves}
    return SplitHalfResult(
        **found.fields,
        identification=places.spread(found.details["identification"]),
        correlations=found.details.get("correlations", found.best["correlations"][None]),
        settings=settings | {"center": bool(center), "n_permutations": n_permutations} | places.settings,
    )


def _split(layout: Layout, halves: str | None) -> Rows:
    groups, names = layout.levels(halves or "run")
    if len(names) < 2 or (halves and len(names) > 2):
        raise InputError(
            f"Column {halves or 'run'!r} has {listing(names)}. Give 2 runs or more, or halves= with 2 values."
        )
    if halves:
        return groups
    # Runs alternate in the order of their numbers, whatever the order of the table.
    keys = layout.samples.iloc[firsts(groups)].filter(["subject", "session", "run"]).reset_index(drop=True)
    keys = keys.apply(lambda own: own if own.dtype.kind in "iuf" else own.astype(str).str.zfill(20))
    return np.argsort(keys.sort_values(list(keys)).index.to_numpy())[groups] % 2
