"""Does the group decode above chance?"""

from functools import partial
from typing import Any

import numpy as np

from voxlight.analyses.groups.cohort import Cohort, check_alike, gather
from voxlight.analyses.groups.inference import Null, Options, infer
from voxlight.analyses.groups.linear import Hypothesis, conclude, permute_subjects
from voxlight.data.errors import InputError, listing, unknown
from voxlight.data.notes import Note
from voxlight.engine.threads import map_in_threads
from voxlight.jit.vectors import Floats, Ints
from voxlight.report.wording import ALPHA
from voxlight.results.group import AGAINST_CHANCE, GroupResult
from voxlight.results.rsa import MEAN, is_unbiased
from voxlight.stats.permutation import p_against
from voxlight.stats.pools import Pools
from voxlight.stats.prevalence import prevalence_bound, prevalence_p

MAJORITY = 0.5
_DRAWS = 500  # at a time, so that each labeling is used several times while it is in cache


def group(
    results: Any,
    *,
    method: str = "signs",
    correction: str = "max",
    cluster_p: float | None = None,
    n_permutations: int = 10_000,
    seed: int = 0,
    workers: int | None = None,
) -> GroupResult:
    """Test whether subjects' accuracies are above their own chance, or their values above 0.

    Parameters
    ----------
    results : dict from subject to result, or list
        Results of `decode` or `searchlight`, their folders, images, numbers, or numbers by region. In a list,
        each must know its subject, or have ``sub-<identifier>`` in its path.
    method : {"signs", "permutations", "prevalence"}
        Flip the signs of subjects; or build the null from each subject's own permutations (Stelzer et al. 2013).
        Both show that some subjects carry information. Prevalence (Allefeld et al. 2016) shows that most do.
    correction : {"max", "tfce", "cluster", "size"}
        What ``p_fwe`` tests in a map: each voxel, its TFCE, or its cluster's mass or size.
    cluster_p : float, optional
        The uncorrected p that forms clusters. By default 0.01.
    n_permutations, seed, workers
        As for `decode`.

    Returns
    -------
    result : GroupResult

    Examples
    --------
    >>> group({subject: 0.1 + subject / 100 for subject in range(6)}).p_value.tolist() == [1 / 64]
    True
    """
    if method not in AGAINST_CHANCE:
        raise unknown("method", method, AGAINST_CHANCE)
    options = Options.check(correction, cluster_p, n_permutations, seed, workers)
    if method == "prevalence" and correction != "max":
        raise InputError(
            f"Prevalence is a claim about single voxels, so correction={correction!r} cannot apply. Remove it."
        )
    cohort = gather(results, with_nulls=method != "signs")
    _refuse_biased(cohort)
    hypothesis, notes = Hypothesis(method, cohort.effects, np.empty((len(cohort.subjects), 0))), check_alike(cohort)
    notes.append(Note("method", "Group", f"{cohort.measure} was tested against 0 in {len(cohort.subjects)} subjects."))
    if method != "signs":
        return _from_own_permutations(hypothesis, cohort, options, notes)
    if cohort.is_accuracy:
        text = (
            'Signs were flipped, which tests whether some people carry information. For most, use method="prevalence".'
        )
        notes.append(Note("choice", "Group", text))
    return permute_subjects(hypothesis, cohort, options, notes, {})


def _refuse_biased(cohort: Cohort) -> None:
    each = cohort.subjects.items()
    if biased := [name for name, own in each if own.settings.get("score") == MEAN and not is_unbiased(own.settings)]:
        raise InputError(
            f"The mean dissimilarity of subjects {listing(biased)} is above 0 in pure noise, so it cannot be tested "
            "against 0. Use distance='crossnobis' with its default noise, or give rsa a model."
        )


def _pools(cohort: Cohort, method: str) -> list[Floats]:
    """Give each subject's scores under its true labeling and then its others, less their mean."""
    pools = []
    for name, each in cohort.subjects.items():
        if each.null is None or not len(each.null) or each.settings.get("across"):
            fault = (
                "used across=, whose null is not that of no information" if each.settings.get("across") else "has none"
            )
            raise InputError(
                f"method={method!r} needs each subject's own permutations, but {name!r} {fault}. "
                "Decode with permutations, or use method='signs'."
            )
        pool = np.vstack([each.values, each.null]).astype(np.float32)  # as null maps are stored, so that ties hold
        pools.append(pool - pool.mean(axis=0))
    return pools


def _from_own_permutations(hypothesis: Hypothesis, cohort: Cohort, options: Options, notes: list[Note]) -> GroupResult:
    """Draw one labeling of each subject. The true one is in the draw, which makes the test exact."""
    each, is_prevalence = _pools(cohort, hypothesis.kind), hypothesis.kind == "prevalence"
    options.check_draws(len(each))
    spread = np.sqrt(np.sum([pool.var(axis=0) for pool in each], axis=0))
    factor = np.float32(1) if is_prevalence else 1 / np.where(spread > 0, spread, np.inf)
    pools, rng = Pools(each), np.random.default_rng(options.seed)
    del each  # a second copy of every null map
    picks = np.array([rng.integers(size, size=options.n_permutations) for size in pools.sizes])

    def statistic(rows: Ints) -> Floats:
        return pools.combine(rows, is_prevalence) * factor

    observed = statistic(np.zeros((len(picks), 1), int))[0]
    null = Null(observed, options.n_permutations, lambda part: statistic(picks[:, part]), False)
    p_value, p_fwe = infer(null, cohort.space, options)
    smallest = (1 + int((picks == 0).all(axis=0).sum())) / (1 + options.n_permutations)
    fields = {"statistic": observed.astype(float), "p_value": p_value, "p_fwe": p_fwe}
    text = (
        f"The null distribution of the {'minimum' if is_prevalence else 'mean'} over subjects came from "
        f"{options.n_permutations:,} random combinations of their own labelings "
    )
    if is_prevalence:
        tails = pools.tails(observed)
        anywhere = _reached_anywhere(pools, picks, observed, options) if len(observed) > 1 else None
        fields |= {
            "p_value": prevalence_p(tails, MAJORITY),
            "p_fwe": prevalence_p(tails, MAJORITY, anywhere),
            "p_global": p_fwe,
            "prevalence": prevalence_bound(tails, anywhere, ALPHA),
        }
        best = 1 / pools.sizes[:, None]
        smallest = max(float(prevalence_p(best, MAJORITY)[0]), smallest * (len(observed) > 1))
        text += (
            "(Allefeld et al. 2016). The null hypothesis was that at most half of the population carries information."
        )
        text += " Its correction allowed for those people to carry it everywhere." * (anywhere is not None)
    else:
        text += "(Stelzer et al. 2013)."
    settings = {"n_labelings": options.n_permutations, "exact": False, "smallest_p": smallest}
    return conclude(hypothesis, cohort, options, [*notes, Note("method", "Test", text)], settings, fields)


def _reached_anywhere(pools: Pools, picks: Ints, observed: Floats, options: Options) -> Floats:
    """Give the chances that 1, 2, ... random subjects' labelings all reach each observed minimum somewhere."""
    parts = np.array_split(picks, -(-options.n_permutations // _DRAWS), axis=1)
    streams = np.random.default_rng([options.seed, 2]).spawn(len(parts))
    tasks = (partial(pools.largest_minima, *each) for each in zip(parts, streams, strict=True))
    seconds = 2e-10 * picks.size * len(observed)
    with map_in_threads(tasks, len(parts), options.workers, "Correcting the prevalence", seconds) as found:
        return np.array([p_against(observed, own) for own in np.hstack(list(found))])
