"""The result of decoding over time."""

from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from voxlight.data.errors import InputError, unknown
from voxlight.data.notes import Note
from voxlight.report.answers import series_answer, subject
from voxlight.report.page import Answer, Page
from voxlight.report.wording import ALPHA, counted, p_text, percent, quoted
from voxlight.results.saving import Result
from voxlight.results.units.tables import best_row, count_found, of_region
from voxlight.results.versions import software_versions


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class TimeResult(Result):
    """How well the classes were told apart in each time bin.

    Attributes
    ----------
    table : DataFrame
        A row for each ``region`` and ``time_s``: ``accuracy``, ``chance``, the null's middle 95% (``null_low``,
        ``null_high``), ``p_value``, and ``p_fwe``, which is corrected over all rows.
    generalization : DataFrame or None
        The same for each ``train_s`` and ``test_s``. `matrix` gives it as a square.
    periods : DataFrame
        Each stretch of bins with ``p_fwe`` below 0.05: ``region``, and the centres ``first_s`` and ``last_s``.
    classes, counts, notes, settings, versions
        As in `DecodingResult`.
    """

    table: pd.DataFrame
    generalization: pd.DataFrame | None
    classes: tuple[str, ...]
    counts: pd.DataFrame
    notes: tuple[Note, ...]
    settings: dict[str, Any]
    versions: dict[str, str] = field(default_factory=software_versions)

    MAPS: ClassVar[tuple[str, ...]] = ()
    TABLES: ClassVar[tuple[str, ...]] = ("table", "generalization", "periods")

    def matrix(self, name: str = "accuracy", region: object = None) -> pd.DataFrame:
        """Give a column of ``generalization`` with training times as rows and test times as columns."""
        if self.generalization is None:
            raise InputError("There is no train-time × test-time matrix. Decode with generalize=True (--generalize).")
        if name not in self.generalization.columns[3:]:
            raise unknown("matrix", name, self.generalization.columns[3:])
        return of_region(self.generalization, region).pivot(index="train_s", columns="test_s", values=name)

    @property
    def periods(self) -> pd.DataFrame:
        """The stretches of significant bins."""
        table, found = self.table, self.table["p_fwe"] < ALPHA
        stretches = np.cumsum((found != found.shift()) | (table["region"] != table["region"].shift()))
        spans = table[found].groupby(stretches[found])
        return spans.agg(region=("region", "first"), first_s=("time_s", "min"), last_s=("time_s", "max")).reset_index(
            drop=True
        )

    @property
    def answer(self) -> Answer:
        """The finding in a sentence."""
        best, several = best_row(self.table), self.table["region"].nunique() > 1
        place = f"at {best['time_s']:g} s" + f" in {quoted(best['region'])}" * several
        among = counted(len(self.table), "time bin") + " of all regions" * several
        return series_answer(
            subject(self.classes, self.settings), best, place, count_found(self.table), among, self.settings
        )

    def summary(self) -> dict[str, Any]:
        """Give the key numbers, which head ``summary.json``."""
        periods = self.periods.to_dict("records")
        return {"n_significant": count_found(self.table), "peak": best_row(self.table), "periods": periods}

    def page(self) -> Page:
        """List what the report shows."""
        from voxlight.report.units import courses

        best, first = best_row(self.table), self.periods["first_s"].min()
        facts = {
            "Peak balanced accuracy": percent(best["accuracy"]),
            "Peak at": f"{best['time_s']:g} s",
            "Corrected p there": p_text(best["p_fwe"]),
            "First significant bin": "none" if pd.isna(first) else f"{first:g} s",
        }
        body = [courses.time_section(self.table, self.periods, self.settings["correction"])]
        body += [] if self.generalization is None else [courses.generalization_section(self.generalization)]
        return Page("Decoding over time", self.answer, facts, body)
