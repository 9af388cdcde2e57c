"""The tuning of single units or voxels."""

from dataclasses import dataclass, field
from typing import Any, ClassVar

import pandas as pd

from voxlight.data.notes import Note
from voxlight.report.answers import judged
from voxlight.report.page import Answer, Page
from voxlight.report.wording import ALPHA, contrast, percent
from voxlight.results.saving import Result
from voxlight.results.units.tables import best_row, p_clause, where
from voxlight.results.versions import software_versions


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class TuningResult(Result):
    """How single units or voxels are tuned. Columns that end in ``low`` and ``high`` bound the middle 95% of a null.

    Attributes
    ----------
    table : DataFrame
        A row for each ``region``: the mean ``selectivity``, which ``p_value`` and ``p_fwe`` test; the mean
        ``tuning_factor``; and the share of features that are ``informative``.
    preferences : DataFrame
        For each region and ``class``: the ``share`` of features that prefer it, the share that do and are
        ``informative``, and the ``tuning_factor`` of their curve. Their p-values are not corrected.
    curves : DataFrame
        The held-out ``response`` to each ``class``, in standard deviations, of the features with each ``preferred``
        class. It is NaN for a class that none prefers.
    features : DataFrame
        A row for each unit or voxel: its ``preferred`` class, ``selectivity``, ``information_bits``,
        ``threshold_bits``, their p-values, and whether it is ``informative``.
    notes, settings, versions
    """

    table: pd.DataFrame
    preferences: pd.DataFrame
    curves: pd.DataFrame
    features: pd.DataFrame
    notes: tuple[Note, ...]
    settings: dict[str, Any]
    versions: dict[str, str] = field(default_factory=software_versions)

    MAPS: ClassVar[tuple[str, ...]] = ()
    TABLES: ClassVar[tuple[str, ...]] = ("table", "preferences", "curves", "features")

    @property
    def answer(self) -> Answer:
        """The finding in a sentence."""
        table, best, noun = self.table, best_row(self.table, "selectivity"), self.settings["kind"]
        what = contrast(self.settings["classes"], self.settings["target"])
        score = (
            f"{'at best, ' * (len(table) > 1)}the held-out response to the preferred class less the others was "
            f"{best['selectivity']:z.2f} standard deviations ({p_clause(best['p_fwe'])})"
        )
        found = f"Single {noun}s are tuned to {what}{where(table, table['p_fwe'] < ALPHA)}: {score}."
        return judged(
            best["p_fwe"], found, f"Tuning of single {noun}s to {what} was not shown: {score}.", self.settings
        )

    def summary(self) -> dict[str, Any]:
        """Give the key numbers, which head ``summary.json``."""
        return {"regions": self.table.to_dict("records")}

    def page(self) -> Page:
        """List what the report shows."""
        from voxlight.report.units import tuning

        best, noun = best_row(self.table, "selectivity"), self.settings["kind"]
        facts = {
            f"{noun.capitalize()}s": f"{self.settings['n_features']:,}",
            "Best selectivity": f"{best['selectivity']:.2f}",
            "Tuning factor there": f"{best['tuning_factor']:.2f}",
            "Informative there": "not tested" if pd.isna(best["informative"]) else percent(best["informative"]),
        }
        body = [tuning.strength_section(self.table, noun), tuning.curves_section(self.preferences, self.curves, noun)]
        return Page("Tuning", self.answer, facts, body)
