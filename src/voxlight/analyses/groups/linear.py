"""Group tests that are a linear model: a mean, a difference between groups, or a correlation with a score."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from voxlight.analyses.groups.cohort import Cohort
from voxlight.analyses.groups.inference import CORRECTIONS, Null, Options, infer
from voxlight.data.errors import InputError
from voxlight.data.notes import Note, warn
from voxlight.design.groups import firsts
from voxlight.design.permutations import Exchange
from voxlight.jit.vectors import Floats
from voxlight.report.wording import ALPHA
from voxlight.results.group import AGAINST_CHANCE, GroupResult
from voxlight.stats.linear import LinearTest, bootstrap, estimator


@dataclass(frozen=True, eq=False)
class Hypothesis:
    """What a linear model of subjects' values tests."""

    kind: str
    values: Floats
    covariates: Floats
    regressor: Floats | None = None
    """None tests the mean, by flipping signs."""

    @property
    def design(self) -> tuple[Floats, Floats]:
        """The regressor and the nuisance."""
        ones = np.ones(len(self.values))
        if self.regressor is None:
            return ones, self.covariates
        return self.regressor, np.column_stack([ones, self.covariates])

    def fit(self) -> LinearTest:
        """Fit the nuisance, and refuse a model that leaves nothing to test."""
        test = LinearTest.fit(self.values, *self.design)
        if test.df < 1:
            needed = len(self.values) + 1 - test.df
            raise InputError(
                f"This test has {len(self.values)} subjects, and needs {needed}. Add some, or drop covariates."
            )
        if not test.regressor.any():
            raise InputError("The covariates explain the groups or the score in full. Remove the one that does.")
        return replace(test, first=self.regressor) if self.kind == "between" else test

    def describe(self, seed: int) -> dict[str, Any]:
        """Give the effect, its 95% interval, and the one-sided 95% bound on its size."""
        (x, nuisance), is_score = self.design, self.kind == "correlation"
        strata = (x if self.kind == "between" else np.zeros(len(x))).astype(int)
        low, lower, upper, high = bootstrap(
            self.values, x, nuisance, strata, is_score, np.random.default_rng([seed, 1])
        )
        effect = estimator(x, nuisance, np.ones((1, len(x))), is_score)(self.values)[:, 0]
        bound = upper if self.kind in AGAINST_CHANCE else np.maximum(upper, -lower)
        return {"effect": effect, "low": low, "high": high, "bound": bound}


def permute_subjects(
    hypothesis: Hypothesis, cohort: Cohort, options: Options, notes: list[Note], settings: dict[str, Any]
) -> GroupResult:
    """Permute subjects, or flip their signs, after taking out the covariates."""
    options.check_draws(len(hypothesis.values))
    test, flips, two_sided = hypothesis.fit(), hypothesis.regressor is None, hypothesis.kind != "signs"
    draws, exact = _flips(len(hypothesis.values), options) if flips else _orders(hypothesis, options)
    likeness = draws.mean(axis=1) if flips else test.regressor[draws] @ test.regressor
    n_same = int(np.sum((np.abs(likeness) if two_sided else likeness) > 1 - 1e-9))

    def draw(part: slice) -> Floats:
        return test.correlations(signs=draws[part]) if flips else test.correlations(draws[part])

    observed = test.correlations()[0]
    null = Null(observed, len(draws), draw, two_sided, test.to_t, test.df, test.regressor.size + test.nuisance.size)
    p_value, p_fwe = infer(null, cohort.space, options)
    # Permutations mix the groups' variances, so their t is too small: its largest, and any if the sizes differ.
    # Flips keep the variances, but need symmetry.
    is_lopsided = test.first is not None and 2 * test.first.sum() != len(test.first)
    if is_doubled := is_lopsided or (test.first is not None and len(observed) > 1):
        signs = _flips(len(hypothesis.values), options)[0]
        flipped = replace(null, n_draws=len(signs), draw=lambda part: test.correlations(signs=signs[part]))
        own, own_fwe = infer(replace(flipped, observed=test.tempered()), cohort.space, options)
        p_value, p_fwe = np.maximum(p_value, own * is_lopsided), np.maximum(p_fwe, own_fwe)
    settings = settings | {"n_labelings": len(draws), "exact": exact, "smallest_p": (1 + n_same) / (1 + len(draws))}
    how = "sign flips" if flips else "permutations of subjects"
    how += " (Freedman and Lane 1983)" * bool(hypothesis.covariates.size)
    statistic = "Welch's t" if hypothesis.kind == "between" else "the t statistic"
    text = f"The {'two' if two_sided else 'one'}-sided test used {statistic} under {len(draws):,} {how}."
    if is_doubled:
        text += (
            f" {'Each' if is_lopsided else 'The corrected'} p was the larger of that and of one under sign flips of "
            "the residuals, for which t was lowered to allow for its degrees of freedom."
        )
    fields = {"statistic": test.to_t(observed.astype(float)), "p_value": p_value, "p_fwe": p_fwe}
    return conclude(hypothesis, cohort, options, [*notes, Note("method", "Test", text)], settings, fields)


def _flips(n: int, options: Options) -> tuple[np.ndarray, bool]:
    """Give signs for the subjects, and whether they are all that there are but the true ones."""
    if 2**n - 1 <= options.n_permutations:
        return 1.0 - 2 * (np.arange(1, 2**n)[:, None] >> np.arange(n) & 1), True
    return np.random.default_rng(options.seed).choice([-1.0, 1.0], (options.n_permutations, n)), False


def _orders(hypothesis: Hypothesis, options: Options) -> tuple[np.ndarray, bool]:
    """Do the same for orders. Subjects with one row of the design are interchangeable, which makes them few."""
    rows = np.unique(np.column_stack(hypothesis.design), axis=0, return_inverse=True)[1].ravel()
    exchange = Exchange(np.arange(len(rows)), np.arange(len(rows)), np.zeros(len(rows), np.intp), "")
    draws = exchange.draw(rows, options.n_permutations, np.random.default_rng(options.seed))
    return firsts(rows)[draws], exchange.count(rows) <= options.n_permutations + 1


def conclude(
    hypothesis: Hypothesis,
    cohort: Cohort,
    options: Options,
    notes: list[Note],
    settings: dict[str, Any],
    fields: dict[str, Any],
) -> GroupResult:
    """Add the effect and its interval to a test's outcome."""
    by = CORRECTIONS[options.correction].format(options.cluster_p)
    text = f"The family-wise error over {'regions' if cohort.space is None else 'the map'} was controlled by {by}. "
    text = text * (hypothesis.values.shape[1] > 1) + "Intervals came from 2,000 bootstrap samples of subjects."
    notes = [*cohort.notes, *notes, Note("method", "Correction", text)]
    if cohort.space is not None and options.correction == "max" and hypothesis.kind != "prevalence":
        text = "p_fwe tests each voxel alone. Give correction='tfce', 'cluster' or 'size' to favour extended effects."
        notes.append(Note("choice", "Correction", text))
    if hypothesis.kind == "signs" and cohort.is_accuracy:
        notes.append(
            Note(
                "choice",
                "Test",
                "Signs were flipped. To show that most people carry information, give method='prevalence'.",
            )
        )
    if settings["smallest_p"] >= ALPHA:
        fix = "more subjects" if settings["exact"] else "more subjects or permutations"
        notes.append(
            warn("Test", f"p cannot fall below {settings['smallest_p']:.3g}, so it cannot reach 0.05. It takes {fix}.")
        )
    recorded = {name: value for name, value in vars(options).items() if name != "workers"}
    accuracies = [each.values for each in cohort.subjects.values()]
    is_of_accuracy = cohort.is_accuracy and hypothesis.kind in AGAINST_CHANCE
    return GroupResult(
        accuracy=np.mean(accuracies, axis=0) if is_of_accuracy else None,
        subjects=tuple(cohort.subjects),
        values=hypothesis.values,
        regressor=hypothesis.regressor,
        names=cohort.names,
        space=cohort.space,
        notes=tuple(notes),
        settings={"test": hypothesis.kind, "is_accuracy": cohort.is_accuracy, **settings, **recorded},
        **hypothesis.describe(options.seed),
        **fields,
    )
