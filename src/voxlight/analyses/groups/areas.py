"""Which areas do all subjects' classifiers rely on, and for which class?"""

from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from voxlight.analyses.diagnosticity import OUTSIDE
from voxlight.analyses.groups.chance import group
from voxlight.analyses.groups.cohort import as_subject, by_subject
from voxlight.data.errors import InputError, listing, whole_number
from voxlight.data.joining import same_grid
from voxlight.data.notes import Note, warn
from voxlight.results.areas import SharedAreas
from voxlight.results.elimination import EliminationResult


def shared_areas(
    results: Any, *, min_features: int = 3, min_enrichment: float = 2.0, min_subjects: int | None = None, seed: int = 0
) -> SharedAreas:
    """Gather subjects' eliminations: their curves, their minima, and the areas that are diagnostic in all of them.

    Parameters
    ----------
    results : dict from subject to result, or list
        Results of `eliminate`, or their folders. Areas are matched by name, so each may have its own atlas.
    min_features, min_enrichment
        An area counts for a subject and class if it holds this many diagnostic features, and this many times what
        its size would give it by chance. The paper counts any, which is 1 and 0.
    min_subjects : int, optional
        In how many subjects an area must count. By default in all.
    seed : int
        For the group test of the nested accuracies.

    Returns
    -------
    result : SharedAreas
    """
    subjects = by_subject(results)
    classes = _check(subjects)
    if not isinstance(min_enrichment, Real) or not 0 <= min_enrichment < np.inf:
        raise InputError(f"min_enrichment is {min_enrichment!r}. Give a number of 0 or more.")
    settings = {
        "n_subjects": len(subjects),
        "min_features": whole_number("min_features", min_features, 1),
        "min_enrichment": float(min_enrichment),
        "min_subjects": whole_number(
            "min_subjects", len(subjects) if min_subjects is None else min_subjects, 1, len(subjects)
        ),
    }
    areas, notes = _tabulate_areas(subjects, settings)
    knows_chance = all(as_subject(result, name).knows_chance for name, result in subjects.items())
    if not knows_chance:
        text = "Class proportions differ between runs, so chance is unknown. Give eliminate permutations, for a test."
        notes.append(warn("Group", text))
    test = group(subjects, seed=seed) if knows_chance else None
    space, n_subjects = _count_subjects(subjects, classes)
    shared = set.intersection(*(set(result.notes) for result in subjects.values()))
    methods = [note for note in next(iter(subjects.values())).notes if note in shared]
    return SharedAreas(
        test=test,
        curves=_stack({name: result.curve for name, result in subjects.items()}),
        minima=pd.DataFrame([_minimum(name, result) for name, result in subjects.items()]).set_index("subject"),
        areas=areas,
        n_subjects=n_subjects,
        space=space,
        classes=classes,
        notes=(*methods, *_own_warnings(subjects, shared), *(test.notes if test else ()), *notes),
        settings=settings | {"target": next(iter(subjects.values())).settings["target"], "seed": seed},
    )


def _check(subjects: dict[str, Any]) -> tuple[str, ...]:
    if odd := [name for name, result in subjects.items() if not isinstance(result, EliminationResult)]:
        raise InputError(f"The results of subjects {listing(odd)} are not from eliminate. Give only those.")
    first, classes = next((name, sorted(result.classes)) for name, result in subjects.items())
    if odd := [name for name, result in subjects.items() if sorted(result.classes) != classes]:
        raise InputError(
            f"Subjects {listing(odd)} have other classes than {first!r}, who has {listing(classes)}. "
            "Give every subject the same classes=."
        )
    return tuple(classes)


def _stack(tables: dict[str, pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(tables, names=["subject", None]).reset_index("subject").reset_index(drop=True)


def _minimum(name: str, result: EliminationResult) -> dict[str, Any]:
    return {
        "subject": name,
        "nested_error": 1 - result.accuracy,
        "nested_n_features": result.chosen["n_features"].median(),
        "chance_error": 1 - result.chance,
        "p_value": result.p_value,
        "optimistic_error": result.minimum["error"],
        "optimistic_n_features": result.minimum["n_features"],
    }


def _own_warnings(subjects: dict[str, EliminationResult], shared: set[Note]) -> list[Note]:
    each = ((name, note) for name, result in subjects.items() for note in result.notes if note not in shared)
    return [
        Note("warning", note.topic, f"Subject {name}: {note.text}") for name, note in each if note.kind == "warning"
    ]


def _tabulate_areas(subjects: dict[str, EliminationResult], rule: dict[str, Any]) -> tuple[Any, list[Note]]:
    tables = {name: result.areas for name, result in subjects.items() if result.areas is not None}
    if not tables:
        return None, [Note("choice", "Areas", "No areas were counted. For those, give eliminate an atlas=.")]
    if lacking := [name for name in subjects if name not in tables]:
        raise InputError(f"Subjects {listing(lacking)} were analysed without atlas=. Give one to all, or to none.")
    table = _stack(tables)
    counts = (table["n_diagnostic"] >= rule["min_features"]) & (table["enrichment"] >= rule["min_enrichment"])
    areas = (
        table.assign(n_subjects=counts & (table["area"] != OUTSIDE), share=table["share"].fillna(0) / len(tables))
        .groupby(["class", "area"], sort=False)[["n_subjects", "n_diagnostic", "share"]]
        .sum()
        .reset_index()
    )
    text = (
        f"An area counted for a class if, in at least {rule['min_subjects']} of {len(tables)} subjects, it held at "
        f"least {rule['min_features']} of the class's diagnostic features, and {rule['min_enrichment']:g} times its "
        "share of all features. This describes the models, and is not a test."
    )
    notes = [Note("method", "Areas", text)]
    seen = table.groupby("area", sort=False)["subject"].nunique().drop(OUTSIDE, errors="ignore")
    if len(rare := seen.index[seen < rule["min_subjects"]]):
        notes.append(warn("Areas", f"Areas {listing(rare)} are missing in some subjects, and so cannot be shared."))
    return areas.assign(shared=areas["n_subjects"] >= rule["min_subjects"]), notes


def _count_subjects(subjects: dict[str, EliminationResult], classes: tuple[str, ...]) -> tuple[Any, Any]:
    """Count the subjects in whom each voxel is diagnostic, if they all lie on one grid."""
    spaces: list[Any] = [result.space for result in subjects.values()]
    if any(space is None or not same_grid(space, spaces[0]) for space in spaces):
        return None, None
    shared = np.logical_and.reduce([space.mask for space in spaces])
    if not shared.any():
        return None, None
    counts = np.zeros((len(classes), shared.sum()))
    for result, space in zip(subjects.values(), spaces, strict=True):
        counts += np.isfinite(result.diagnostic)[np.ix_([result.classes.index(c) for c in classes], shared[space.mask])]
    return spaces[0].subset(shared[spaces[0].mask]), counts
