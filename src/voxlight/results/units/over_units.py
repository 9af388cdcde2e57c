"""The result of decoding pseudopopulations of several sizes."""

from dataclasses import dataclass, field
from typing import Any, ClassVar

import pandas as pd

from voxlight.data.notes import Note
from voxlight.report.answers import series_answer, subject
from voxlight.report.page import Answer, Page
from voxlight.report.wording import counted, p_text, percent, quoted
from voxlight.results.saving import Result
from voxlight.results.units.tables import best_row, count_found
from voxlight.results.versions import software_versions


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class CurveResult(Result):
    """How accuracy depends on the number of units.

    Attributes
    ----------
    table : DataFrame
        A row for each ``region`` and ``n_units``, with the columns of `TimeResult.table`.
    classes, counts, notes, settings, versions
        As in `DecodingResult`.
    """

    table: pd.DataFrame
    classes: tuple[str, ...]
    counts: pd.DataFrame
    notes: tuple[Note, ...]
    settings: dict[str, Any]
    versions: dict[str, str] = field(default_factory=software_versions)

    MAPS: ClassVar[tuple[str, ...]] = ()
    TABLES: ClassVar[tuple[str, ...]] = ("table",)

    @property
    def answer(self) -> Answer:
        """The finding in a sentence."""
        best, several = best_row(self.table), self.table["region"].nunique() > 1
        place = f"with {counted(best['n_units'], 'unit')}" + f" of {quoted(best['region'])}" * several
        among = counted(len(self.table), "population size") + " of all regions" * several
        return series_answer(
            subject(self.classes, self.settings), best, place, count_found(self.table), among, self.settings
        )

    def summary(self) -> dict[str, Any]:
        """Give the key numbers, which head ``summary.json``."""
        return {
            "n_significant": count_found(self.table),
            "best": best_row(self.table),
            "curve": self.table.to_dict("records"),
        }

    def page(self) -> Page:
        """List what the report shows."""
        from voxlight.report.units import courses

        best = best_row(self.table)
        facts = {
            "Best balanced accuracy": percent(best["accuracy"]),
            "Units there": f"{best['n_units']:,}",
            "Chance there": percent(best["chance"]),
            "Corrected p there": p_text(best["p_fwe"]),
        }
        return Page("Decoding over numbers of units", self.answer, facts, [courses.size_section(self.table)])
