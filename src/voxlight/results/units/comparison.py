"""A comparison of a measure between regions and factors."""

from dataclasses import dataclass, field
from typing import Any, ClassVar

import pandas as pd

from voxlight.data.notes import Note
from voxlight.report.page import Answer, Page
from voxlight.report.wording import ALPHA, counted, p_text, quoted
from voxlight.results.saving import Result
from voxlight.results.versions import software_versions

_MEASURES = {
    "selectivity": "Selectivity",
    "information_bits": "Mutual information",
    "tuning_factor": "Tuning factor",
    "gini": "Sparseness",
    "z": "Clustering",
    "fsnr": "Functional SNR",
    "tsnr": "Temporal SNR",
}


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class ComparisonResult(Result):
    """Whether a measure differs between regions and between factors.

    Attributes
    ----------
    means : DataFrame
        The ``mean``, ``sem`` and number ``n`` of the observations of each ``region`` and ``factor``.
    observations : DataFrame
        The ``value`` of each ``item``, such as a session.
    anova : DataFrame
        F tests: of ``region`` within each factor, and the two-way tests of region, factor and their interaction.
    tukey : DataFrame
        The ``difference`` of each pair of regions within each factor, with a p corrected over those pairs.
    paired : DataFrame
        A t test of each pair of factors within each region, and whether it could be ``paired``. ``p_fwe`` is
        corrected over all rows of this and of ``anova``.
    notes, settings, versions
    """

    observations: pd.DataFrame
    anova: pd.DataFrame
    tukey: pd.DataFrame
    paired: pd.DataFrame
    notes: tuple[Note, ...]
    settings: dict[str, Any]
    versions: dict[str, str] = field(default_factory=software_versions)

    MAPS: ClassVar[tuple[str, ...]] = ()
    TABLES: ClassVar[tuple[str, ...]] = ("means", "observations", "anova", "tukey", "paired")

    @property
    def means(self) -> pd.DataFrame:
        """A row for each region and factor."""
        return (
            self.observations.groupby(["region", "factor"], sort=False)["value"]
            .agg(mean="mean", sem="sem", n="size")
            .reset_index()
        )

    @property
    def answer(self) -> Answer:
        """The finding in a sentence."""
        tests = pd.concat([self.anova[["effect", "p_fwe"]], self.paired[["p_fwe"]].assign(effect="factor")])
        found, p = tests["effect"][tests["p_fwe"] < ALPHA].tolist(), p_text(tests["p_fwe"].min())
        what = _MEASURES.get(self.settings["measure"], quoted(self.settings["measure"]))
        between = " and ".join(f"between {name}s" for name in ("region", "factor") if any(name in own for own in found))
        among = counted(len(tests), "test")
        detail = f"The observations were {self.settings['observations']}, and p is corrected over {among}."
        if found:
            return Answer("significant", f"{what} differs {between} (smallest p = {p}).", detail)
        return Answer("not significant", f"{what} was not shown to differ (smallest p = {p}).", detail)

    def summary(self) -> dict[str, Any]:
        """Give the key numbers, which head ``summary.json``."""
        return {name: getattr(self, name).to_dict("records") for name in ("means", "anova", "tukey", "paired")}

    def page(self) -> Page:
        """List what the report shows."""
        from voxlight.report.units import comparisons

        facts = {f"{name.capitalize()}s": str(self.observations[name].nunique()) for name in ("region", "factor")}
        what = _MEASURES.get(self.settings["measure"], self.settings["measure"])
        body = [comparisons.means_section(self.observations, what, self.settings["observations"])]
        body.append(comparisons.tests_section(self.anova, self.tukey, self.paired))
        return Page("Comparison of areas", self.answer, facts | {"Observations": f"{len(self.observations):,}"}, body)
