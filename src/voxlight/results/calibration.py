"""The false-positive rate and the power of a test on one design."""

from dataclasses import dataclass, field
from typing import Any, ClassVar

import pandas as pd

from voxlight.data.notes import Note
from voxlight.report.page import Answer, Page
from voxlight.report.wording import ALPHA, percent
from voxlight.results.saving import Result
from voxlight.results.versions import software_versions


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class CalibrationResult(Result):
    """How often simulated data sets had p ≤ 0.05, with no effect and with each effect size.

    Attributes
    ----------
    table : DataFrame
        A row for each ``effect_size`` and ``test``: "p_value" and, for regions or a searchlight, "p_fwe". It has
        ``n_sets``, ``n_significant``, their ``rate`` with its 95% interval from ``low`` to ``high``, the mean
        ``accuracy``, and whether a false-positive rate is ``too_high`` for sampling error.
    classes, counts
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
    def _main(self) -> pd.DataFrame:
        return self.table[self.table["test"] == self.table["test"][0]]

    @property
    def false_positive_rate(self) -> float:
        """The share of data sets with no effect that were significant; anywhere, after correction, if there is one."""
        return float(self.table["rate"][0])

    @property
    def power(self) -> pd.Series:
        """The share that were significant where the effect was planted, by effect size."""
        return self._main.iloc[1:].set_index("effect_size")["rate"].rename("power")

    @property
    def holds(self) -> bool:
        """Whether no false-positive rate is further above 0.05 than sampling error allows."""
        return not self.table["too_high"].any()

    @property
    def answer(self) -> Answer:
        """The rate and the power in a sentence each."""
        null = self.table.loc[self.table["too_high"].idxmax()]
        what = "The test" if len(self._main) == len(self.table) else f"The test ({null['test']})"
        verdict = "showed no excess of false positives" if self.holds else "gave too many false positives"
        sentence = (
            f"{what} {verdict}: {percent(null['rate'])} of {null['n_sets']:,} data sets with no effect had "
            f"p ≤ {ALPHA} (95% interval {percent(null['low'])} to {percent(null['high'])})."
        )
        each = ", ".join(f"{percent(power)} at {size:g}" for size, power in self.power.items())
        detail = f"Its power, by effect size, was {each}." * bool(each)
        return Answer("holds" if self.holds else "too liberal", sentence, detail)

    def summary(self) -> dict[str, Any]:
        """Give the key numbers, which head ``summary.json``."""
        power = [{"effect_size": size, "power": power} for size, power in self.power.items()]
        return {"false_positive_rate": self.false_positive_rate, "holds": self.holds, "power": power}

    def page(self) -> Page:
        """List what the report shows."""
        from voxlight.report.calibration import rates_section

        facts = {"False positives": percent(self.false_positive_rate)}
        facts |= {f"Power at d = {size:g}": percent(power) for size, power in self.power.iloc[:4].items()}
        return Page("Calibration", self.answer, facts, [rates_section(self.table, self.settings["place"])])
