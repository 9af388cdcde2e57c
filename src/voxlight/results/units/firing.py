"""Firing over time."""

from dataclasses import dataclass, field
from typing import Any, ClassVar

import pandas as pd

from voxlight.data.notes import Note
from voxlight.report.page import Answer, Page
from voxlight.report.wording import ALPHA, contrast, counted, p_text
from voxlight.results.saving import Result
from voxlight.results.versions import software_versions


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class PSTHResult(Result):
    """Each unit's mean firing over time, by class.

    Attributes
    ----------
    table : DataFrame
        The mean ``rate`` in spikes a second, its ``sem`` and ``n_trials``, for each ``unit``, ``class`` and ``time_s``.
    raster : DataFrame
        Each spike of the units shown, with its ``time_s`` and the ``line`` of its trial, where trials go by class.
    notes, settings, versions
    """

    table: pd.DataFrame
    raster: pd.DataFrame
    notes: tuple[Note, ...]
    settings: dict[str, Any]
    versions: dict[str, str] = field(default_factory=software_versions)

    MAPS: ClassVar[tuple[str, ...]] = ()
    TABLES: ClassVar[tuple[str, ...]] = ("table", "raster")

    @property
    def answer(self) -> Answer:
        """The finding in a sentence."""
        mean = self.table.groupby("time_s")["rate"].mean()
        units = counted(self.settings["n_units"], "unit")
        sentence = f"The mean rate of {units} peaked at {mean.max():.1f} spikes a second, at {mean.idxmax():g} s."
        return Answer(
            "not tested", sentence, "This describes the firing. Decoding over time tests when it carries information."
        )

    def summary(self) -> dict[str, Any]:
        """Give the key numbers, which head ``summary.json``."""
        mean = self.table.groupby("time_s")["rate"].mean()
        return {"peak_rate": mean.max(), "peak_s": mean.idxmax()}

    def page(self) -> Page:
        """List what the report shows."""
        from voxlight.report.units import firing

        facts = {"Units": f"{self.settings['n_units']:,}", "Classes": f"{self.settings['n_classes']:,}"}
        body = [
            firing.rasters_section(self.table, self.raster, self.settings),
            firing.population_section(self.table, self.settings),
        ]
        return Page("Rasters and PSTHs", self.answer, facts, body)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class AdaptationResult(Result):
    """Whether the class that drives a unit best at first still does late in a long presentation.

    Attributes
    ----------
    p_value : float
        Of the best against the second best class, late; two-sided.
    ratio : float
        The mean late rate for the best class, as a share of its early one.
    tests : DataFrame
        That paired t test, and the one of early against late.
    units : DataFrame
        Each unit's ``best_early``, ``best_late`` and ``second_late`` rates, in spikes a second.
    course : DataFrame
        The mean ``rate`` and its ``sem`` over units, for each ``rank`` and ``time_s``.
    notes, settings, versions
    """

    tests: pd.DataFrame
    units: pd.DataFrame
    course: pd.DataFrame
    notes: tuple[Note, ...]
    settings: dict[str, Any]
    versions: dict[str, str] = field(default_factory=software_versions)

    MAPS: ClassVar[tuple[str, ...]] = ()
    TABLES: ClassVar[tuple[str, ...]] = ("tests", "units", "course")

    p_value = property(lambda self: float(self.tests["p_value"].iloc[0]))
    ratio = property(
        lambda self: float(self.units["best_late"].mean() / (self.units["best_early"].mean() or float("nan")))
    )

    @property
    def answer(self) -> Answer:
        """The finding in a sentence."""
        test, (start, stop) = self.tests.iloc[0], self.settings["late_s"]
        lasts = test["p_value"] < ALPHA and test["difference"] > 0
        what, p = contrast(self.settings["classes"], self.settings["target"]), p_text(max(self.p_value, 1e-300))
        sentence = (
            f"Tuning to {what} {'lasts' if lasts else 'was not shown to last'} until {start:g} to {stop:g} s: the best "
            f"class less the second was then {test['difference']:.3g} spikes a second (t({test['df']:.0f}) = "
            f"{test['t']:.2f}, p = {p})."
        )
        detail = f"By then, the response to the best class was {self.ratio:.0%} of its early one."
        return Answer("significant" if lasts else "not significant", sentence, detail)

    def summary(self) -> dict[str, Any]:
        """Give the key numbers, which head ``summary.json``."""
        return {"p_value": self.p_value, "ratio": self.ratio, "tests": self.tests.to_dict("records")}

    def page(self) -> Page:
        """List what the report shows."""
        from voxlight.report.units import firing

        facts = {
            "Units": f"{len(self.units):,}",
            "Late ÷ early": f"{self.ratio:.0%}",
            "p": p_text(max(self.p_value, 1e-300)),
        }
        return Page(
            "Adaptation", self.answer, facts, [firing.adaptation_section(self.course, self.tests, self.settings)]
        )
