"""Do groups or conditions differ, and does a score go with the result?"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from voxlight.analyses.groups.cohort import WHOLE, Cohort, align, check_alike, gather
from voxlight.analyses.groups.inference import Options
from voxlight.analyses.groups.linear import Hypothesis, permute_subjects
from voxlight.analyses.groups.people import as_names, choose_groups, complete_rows, covariate_matrix, match, numbers
from voxlight.data.errors import InputError, listing, unknown
from voxlight.data.notes import Note
from voxlight.data.tables import as_text
from voxlight.results.group import GroupResult

Columns = str | Sequence[str] | None


def compare_groups(
    results: Any,
    participants: Any,
    by: str = "group",
    *,
    groups: Sequence[Any] | None = None,
    covariates: Columns = None,
    correction: str = "max",
    cluster_p: float | None = None,
    n_permutations: int = 10_000,
    seed: int = 0,
    workers: int | None = None,
) -> GroupResult:
    """Test whether two groups of subjects differ, in either direction.

    Parameters
    ----------
    results
        As for `group`.
    participants : path, DataFrame or dict of columns
        A row for each subject, with a ``participant_id`` or ``subject`` column.
    by : str
        Its column of groups.
    groups : two values, optional
        The effect is the first less the second. By default the column's two values, sorted.
    covariates : str or list of str, optional
        Columns to adjust for.
    correction, cluster_p, n_permutations, seed, workers
        As for `group`.

    Returns
    -------
    result : GroupResult
    """
    options, names = Options.check(correction, cluster_p, n_permutations, seed, workers), as_names(covariates)
    cohort = gather(results)
    table, notes = _rows(cohort, participants, [by, *names])
    labels, chosen = choose_groups(table, by, groups)
    cohort, table = cohort.keep(labels.index), table.loc[labels.index]
    first = (labels == chosen[0]).to_numpy(float)
    if min(first.sum(), len(first) - first.sum()) < 2:
        raise InputError(
            f"Groups {listing(chosen)} have {first.sum():.0f} and {(1 - first).sum():.0f} subjects. Each needs 2."
        )
    sizes = f"{chosen[0]} (n = {int(first.sum())}) and {chosen[1]} (n = {int(len(first) - first.sum())})"
    if groups is None:
        notes.append(
            Note("choice", "Groups", f"The difference is {chosen[0]} less {chosen[1]}. Order them with groups=.")
        )
    notes.append(Note("method", "Group", f"{cohort.measure} was compared between {sizes}{_adjusted(names)}."))
    hypothesis = Hypothesis("between", cohort.effects, covariate_matrix(table, names), first)
    return permute_subjects(hypothesis, cohort, options, notes, {"by": by, "groups": chosen, "covariates": names})


def correlate(
    results: Any,
    participants: Any,
    score: str,
    *,
    covariates: Columns = None,
    correction: str = "max",
    cluster_p: float | None = None,
    n_permutations: int = 10_000,
    seed: int = 0,
    workers: int | None = None,
) -> GroupResult:
    """Test whether the results correlate with a score across subjects, in either direction.

    ``score`` is a column of ``participants``. Subjects that lack it are left out, with a warning. The effect is
    Pearson's r, or with covariates the partial r. The other parameters are those of `compare_groups`.
    """
    options, names = Options.check(correction, cluster_p, n_permutations, seed, workers), as_names(covariates)
    cohort = gather(results)
    table, notes = _rows(cohort, participants, [score, *names])
    cohort = cohort.keep(table.index)
    text = f"{cohort.measure} was correlated with {score} across {len(table)} subjects{_adjusted(names)}."
    hypothesis = Hypothesis("correlation", cohort.effects, covariate_matrix(table, names), numbers(table, score))
    notes.append(Note("method", "Group", text))
    return permute_subjects(hypothesis, cohort, options, notes, {"score": score, "covariates": names})


def compare_paired(
    results: Any,
    versus: Any = None,
    *,
    regions: Sequence[Any] | None = None,
    participants: Any = None,
    covariates: Columns = None,
    correction: str = "max",
    cluster_p: float | None = None,
    n_permutations: int = 10_000,
    seed: int = 0,
    workers: int | None = None,
) -> GroupResult:
    """Test whether two results of the same subjects differ, in either direction.

    The effect is ``results`` less ``versus``, such as two conditions or models. Or give two ``regions`` of
    ``results`` in place of ``versus``. With covariates, the difference is tested at their mean. The other
    parameters are those of `compare_groups`.
    """
    options, names = Options.check(correction, cluster_p, n_permutations, seed, workers), as_names(covariates)
    if (versus is None) == (regions is None):
        raise InputError(
            "A paired test needs either versus=, a second set of results, or regions=[A, B]. Give one of them."
        )
    if participants is not None and not names:
        raise InputError("participants has no use in a paired test without covariates. Name some, or remove it.")
    first = gather(results)
    first, second = (first, gather(versus, "versus")) if regions is None else _two_regions(first, regions)
    if unpaired := sorted(set(first.subjects) ^ set(second.subjects)):
        raise InputError(f"Subjects {listing(unpaired)} are in only one set of results. Give both, or neither.")
    both = align({**first.subjects, **{f"{name} of versus": each for name, each in second.subjects.items()}})
    cohort = replace(both.keep(first.subjects), notes=(*first.notes, *both.notes)[-2:])
    differences = pd.DataFrame(np.subtract(*np.split(both.effects, 2)), list(first.subjects))
    table, notes = _rows(cohort, participants, names) if names else (differences.iloc[:, :0], check_alike(first))
    cohort, pair = (
        cohort.keep(table.index),
        ["first", "second"] if regions is None else list(map(as_text, regions)),
    )
    text = f"{cohort.measure} was compared within {len(table)} subjects ({' less '.join(pair)}){_adjusted(names)}."
    hypothesis = Hypothesis("paired", differences.loc[table.index].to_numpy(), covariate_matrix(table, names))
    return permute_subjects(
        hypothesis, cohort, options, [*notes, Note("method", "Group", text)], {"pair": pair, "covariates": names}
    )


def _two_regions(cohort: Cohort, regions: Sequence[Any]) -> tuple[Cohort, Cohort]:
    names = [as_text(name) for name in np.atleast_1d(np.array(regions, object))]
    if len(set(names)) != 2 or len(names) != 2 or cohort.names is None:
        raise InputError(f"regions is {regions!r}. Give two different regions, of results that have regions.")

    def pick(name: str) -> Cohort:
        if cohort.names is None or name not in cohort.names:
            raise unknown("region", name, cohort.names or ())
        place = [cohort.names.index(name)]
        return align({key: replace(each.take(place), names=(WHOLE,)) for key, each in cohort.subjects.items()})

    return pick(names[0]), pick(names[1])


def _rows(cohort: Cohort, participants: Any, needed: Sequence[str]) -> tuple[pd.DataFrame, list[Note]]:
    table, unmatched = match(participants, cohort.subjects)
    table, dropped = complete_rows(table, needed)
    if len(table) < 3:
        raise InputError(f"Only {len(table)} subjects have {listing(needed)}. A test needs at least 3.")
    return table, [*check_alike(cohort), *unmatched, *dropped]


def _adjusted(names: Sequence[str]) -> str:
    return f", adjusting for {', '.join(names)}" if names else ""
