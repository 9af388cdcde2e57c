"""Which model fits the subjects' dissimilarities best, and how well could any?"""

from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from voxlight.analyses.groups.chance import group
from voxlight.analyses.groups.cohort import by_subject, check_size
from voxlight.analyses.groups.comparisons import compare_paired
from voxlight.data.errors import InputError, listing
from voxlight.data.notes import Note, warn
from voxlight.data.rdms import RDMs
from voxlight.jit.vectors import Floats
from voxlight.results.group import GroupResult
from voxlight.results.models import ModelComparison
from voxlight.results.rsa import RSAResult
from voxlight.stats.similarity import noise_ceiling, reorder

_TESTED = ["effect", "low", "high", "p_value", "p_fwe"]


def compare_models(
    results: Any, *, n_permutations: int = 10_000, seed: int = 0, workers: int | None = None
) -> ModelComparison:
    """Test each model across subjects, compare the models in pairs, and find the noise ceiling.

    Parameters
    ----------
    results : dict from subject to result, or list
        Results of `rsa` in regions or time bins, or their folders. For maps, give ``result[model]`` to `group`
        and `compare_paired`.
    n_permutations, seed, workers
        As for `group`.

    Returns
    -------
    result : ModelComparison
    """
    subjects = by_subject(results)
    options: dict[str, Any] = {"n_permutations": n_permutations, "seed": seed, "workers": workers}
    first = _check(subjects)
    models, kind, conditions = list(first.names), first.settings["comparison"], first.rdms.conditions
    regions, notes = _shared_regions(subjects)
    check_size(len(subjects), len(regions) * len(models) ** 2)
    places = {name: pd.Index(each.rdms.names).get_indexer(regions) for name, each in subjects.items()}
    cells = {
        name: np.ix_([each.names.index(model) for model in models], places[name]) for name, each in subjects.items()
    }
    score, chance = (
        np.array([np.atleast_2d(getattr(each, key))[cells[name]] for name, each in subjects.items()])
        for key in ("score", "chance")
    )
    rdms = np.array([_in_order(each.rdms, conditions)[places[name]] for name, each in subjects.items()])
    test = group(_by_name(subjects, score - chance), **options)
    ceilings = [(np.nan, np.nan) if kind == "regression" else noise_ceiling(kind, own) for own in rdms.swapaxes(0, 1)]
    low, high = np.tile(np.array(ceilings).T, len(models))
    table = _frame(model=models, region=regions).assign(score=score.mean(axis=0).ravel(), **_tested(test))
    pairs, numbers = None, np.array(list(combinations(range(len(models)), 2)), int)
    if len(numbers):
        paired = compare_paired(*(_by_name(subjects, score[:, side]) for side in numbers.T), **options)
        named = pd.DataFrame(np.array(models)[numbers], columns=["first", "second"])
        pairs = named.merge(_frame(region=regions), "cross").assign(**_tested(paired))
    shared = set.intersection(*(set(each.notes) for each in subjects.values()))
    own = [note for note in first.notes if note in shared and note.topic not in ("Permutations", "Correction")]
    return ModelComparison(
        table=table.assign(ceiling_low=low, ceiling_high=high),
        pairs=pairs,
        scores=_frame(subject=list(subjects), model=models, region=regions).assign(score=score.ravel()),
        rdms=RDMs(rdms.mean(axis=0), conditions, tuple(regions), first.rdms.distance),
        models=first.models,
        notes=(*own, _describe(kind, len(subjects), test), *(n for n in test.notes if n.kind == "warning"), *notes),
        settings={key: first.settings[key] for key in ("score", "comparison", "distance")} | test.settings,
    )


def _check(subjects: dict[str, Any]) -> RSAResult:
    if odd := [name for name, each in subjects.items() if not isinstance(each, RSAResult) or each.models is None]:
        raise InputError(f"The results of subjects {listing(odd)} are not from rsa with models. Give only those.")
    if any(each.places is None for each in subjects.values()):
        raise InputError(
            "These are maps, and models are compared in regions. For maps, give result[model] of each subject to "
            "vx.group or vx.compare_paired (voxlight group --model)."
        )

    def outline(each: RSAResult) -> dict[str, Any]:
        own = {"models": sorted(each.names), "conditions": sorted(each.rdms.conditions)}
        return own | {key: each.settings[key] for key in ("distance", "comparison")}

    name, first = next(iter(subjects.items()))
    for key, value in outline(first).items():
        if odd := [other for other, each in subjects.items() if outline(each)[key] != value]:
            raise InputError(f"Subjects {listing(odd)} differ from {name!r} in their {key}. Analyse them all alike.")
    return first


def _shared_regions(subjects: dict[str, RSAResult]) -> tuple[list[str], list[Note]]:
    scored = [
        np.array(each.rdms.names)[np.isfinite(np.atleast_2d(each.score)).all(axis=0)].tolist()
        for each in subjects.values()
    ]
    shared = set(scored[0]).intersection(*scored)
    regions = [region for region in scored[0] if region in shared]
    lost = list(dict.fromkeys(name for each in subjects.values() for name in each.rdms.names if name not in shared))
    if not regions:
        raise InputError(f"No region has a score in every subject; they have {listing(lost)}. Name the regions alike.")
    return regions, [
        warn("Regions", f"Regions {listing(lost)} lack a score in some subjects, and were left out.")
    ] if lost else []


def _in_order(rdms: RDMs, conditions: tuple[str, ...]) -> Floats:
    return reorder(rdms.values, np.array([rdms.conditions.index(name) for name in conditions]))


def _by_name(subjects: dict[str, Any], values: Floats) -> dict[str, pd.Series]:
    return {name: pd.Series(own.ravel()) for name, own in zip(subjects, values, strict=True)}


def _frame(**axes: Any) -> pd.DataFrame:
    return pd.MultiIndex.from_product(list(axes.values()), names=list(axes)).to_frame(index=False)


def _tested(test: GroupResult) -> dict[str, Floats]:
    return {name: getattr(test, name) for name in _TESTED}


def _describe(kind: str, n_subjects: int, test: GroupResult) -> Note:
    text = (
        f"Across {n_subjects} subjects, each model's score less its own chance was tested one-sidedly, and the "
        f"differences between models two-sidedly, under {test.settings['n_labelings']:,} sign flips. The largest t "
        "controlled the family-wise error in each of those families."
    )
    ceiling = (
        " The noise ceiling ran from the mean score of the other subjects' pooled matrix to that of all subjects' "
        "(Nili et al. 2014)."
    )
    return Note("method", "Group", text + ceiling * (kind != "regression"))
