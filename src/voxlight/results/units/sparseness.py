"""The sparseness of a code."""

from dataclasses import dataclass, field
from typing import Any, ClassVar

import pandas as pd

from voxlight.data.notes import Note
from voxlight.report.page import Answer, Page
from voxlight.report.wording import contrast, quoted
from voxlight.results.saving import Result
from voxlight.results.versions import software_versions


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class SparsenessResult(Result):
    """How unevenly the response to each class is spread over the units: 0 if all share it, and near 1 if one has it.

    Attributes
    ----------
    gini : Series
        Each region's mean over the classes.
    by_class : DataFrame
        The ``gini`` of each ``region`` and ``class``. It is NaN for a class to which no unit responds.
    lorenz : DataFrame
        The share of the ``response`` that the weakest ``share`` of the units gives.
    features : DataFrame
        A row for each unit, with its ``gini_part``. Their mean is the region's index, and `compare_areas` uses them.
    notes, settings, versions
    """

    by_class: pd.DataFrame
    lorenz: pd.DataFrame
    features: pd.DataFrame
    notes: tuple[Note, ...]
    settings: dict[str, Any]
    versions: dict[str, str] = field(default_factory=software_versions)

    MAPS: ClassVar[tuple[str, ...]] = ()
    TABLES: ClassVar[tuple[str, ...]] = ("by_class", "lorenz", "features")

    @property
    def gini(self) -> pd.Series:
        """Each region's mean index."""
        return self.by_class.groupby("region", sort=False)["gini"].mean()

    @property
    def answer(self) -> Answer:
        """The finding in a sentence."""
        gini, what = self.gini, contrast(self.settings["classes"], self.settings["target"])
        span = f"from {gini.min():.2f} in {quoted(gini.idxmin())} to {gini.max():.2f} in {quoted(gini.idxmax())}"
        sentence = f"The Gini index of the responses to {what} is {span if len(gini) > 1 else f'{gini.max():.2f}'}."
        return Answer(
            "not tested",
            sentence,
            "This describes the code. compare_areas tests differences between areas and factors.",
        )

    def summary(self) -> dict[str, Any]:
        """Give the key numbers, which head ``summary.json``."""
        return {"gini": self.gini.to_dict()}

    def page(self) -> Page:
        """List what the report shows."""
        from voxlight.report.units import tuning

        facts = {
            f"{self.settings['kind'].capitalize()}s": f"{self.settings['n_features']:,}",
            "Highest Gini index": f"{self.gini.max():.2f}",
        }
        return Page("Sparseness", self.answer, facts, [tuning.sparseness_section(self.by_class, self.lorenz)])
