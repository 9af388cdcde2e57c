"""The agreement between two results' probability matrices."""

from dataclasses import dataclass, field
from typing import Any, ClassVar

import pandas as pd

from voxlight.data.notes import Note
from voxlight.report.answers import judged
from voxlight.report.page import Answer, Page
from voxlight.report.wording import ALPHA, p_text, quoted
from voxlight.results.saving import Result
from voxlight.results.units.tables import best_row, where
from voxlight.results.versions import software_versions


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class AgreementResult(Result):
    """How alike two decoders' probabilities are.

    Attributes
    ----------
    table : DataFrame
        A row for each ``factor`` and ``region``, with the ``diagonal`` and without. ``rho`` is Spearman's, and
        ``null_low`` to ``null_high`` the middle 95% of pairs of surrogates. ``p_pairs`` tests against those, as the
        paper did. ``p_value`` also holds where one result alone has information, and ``p_fwe`` corrects it over
        factors and regions. ``p_renamed`` asks whether the classes fit better than under any other naming.
    cells : DataFrame
        The probabilities that were correlated: ``first`` and ``second``.
    notes, settings, versions
    """

    table: pd.DataFrame
    cells: pd.DataFrame
    notes: tuple[Note, ...]
    settings: dict[str, Any]
    versions: dict[str, str] = field(default_factory=software_versions)

    MAPS: ClassVar[tuple[str, ...]] = ()
    TABLES: ClassVar[tuple[str, ...]] = ("table", "cells")

    @property
    def answer(self) -> Answer:
        """The finding in a sentence."""
        whole = self.table[self.table["diagonal"]]
        best, found = best_row(whole, "rho"), whole[whole["p_fwe"] < ALPHA]["factor"].unique()
        parts = {name: whole[whole["factor"] == name] for name in found}
        places = ", and ".join(f"for {quoted(name)}{where(own, own['p_fwe'] < ALPHA)}" for name, own in parts.items())
        score = f"{'at best ' * (len(whole) > 1)}ρ = {best['rho']:.2f} (p = {p_text(best['p_fwe'])})"
        absent = f"There is no evidence that the two results' probabilities agree: {score}."
        return judged(best["p_fwe"], f"The two results' probabilities agree {places}: {score}.", absent, self.settings)

    def summary(self) -> dict[str, Any]:
        """Give the key numbers, which head ``summary.json``."""
        return {"correlations": self.table.to_dict("records")}

    def page(self) -> Page:
        """List what the report shows."""
        from voxlight.report.units import comparisons

        best = self.table.groupby("diagonal")["rho"].max()
        facts = {"Highest ρ": f"{best[True]:.2f}", "Highest ρ without diagonals": f"{best[False]:.2f}"}
        return Page("Agreement", self.answer, facts, [comparisons.agreement_section(self.table, self.cells)])
