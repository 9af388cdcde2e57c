"""The clustering of tuning among neighbouring units."""

from dataclasses import dataclass, field
from typing import Any, ClassVar

import pandas as pd

from voxlight.data.notes import Note
from voxlight.report.answers import judged
from voxlight.report.page import Answer, Page
from voxlight.report.wording import ALPHA, contrast, counted, p_text
from voxlight.results.saving import Result
from voxlight.results.units.tables import best_row, p_clause, where
from voxlight.results.versions import software_versions


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class ClusteringResult(Result):
    """How alike the tuning curves of neighbouring units are.

    Attributes
    ----------
    table : DataFrame
        A row for each ``region``: the mean Fisher ``z`` of its pairs, the ``r`` that it stands for, and the middle
        95% of the null. ``p_value`` and ``p_fwe`` are from shuffling labels, and are also small where a whole
        region shares a preference. ``p_local`` also demands that neighbours be more alike than units placed at
        random, whose mean is ``z_anywhere``.
    pairs : DataFrame
        A row for each pair of neighbours, and whether they were recorded ``together``.
    notes, settings, versions
    """

    table: pd.DataFrame
    pairs: pd.DataFrame
    notes: tuple[Note, ...]
    settings: dict[str, Any]
    versions: dict[str, str] = field(default_factory=software_versions)

    MAPS: ClassVar[tuple[str, ...]] = ()
    TABLES: ClassVar[tuple[str, ...]] = ("table", "pairs")

    @property
    def answer(self) -> Answer:
        """The finding in a sentence."""
        table, best = self.table, best_row(self.table, "z")
        what = (
            f"within {self.settings['distance_mm']:g} mm",
            contrast(self.settings["classes"], self.settings["target"]),
        )
        score = (
            f"{'at best, ' * (len(table) > 1)}the mean Fisher z of {counted(best['n_pairs'], 'pair')} was "
            f"{best['z']:.2f} ({p_clause(best['p_fwe'])})"
        )
        wide = ", though no more than distant units are" * (not best["p_local"] < ALPHA)
        found = f"Units {what[0]} are tuned alike to {what[1]}{where(table, table['p_fwe'] < ALPHA)}{wide}: {score}."
        return judged(
            best["p_fwe"],
            found,
            f"Units {what[0]} were not shown to be tuned alike to {what[1]}: {score}.",
            self.settings,
        )

    def summary(self) -> dict[str, Any]:
        """Give the key numbers, which head ``summary.json``."""
        return {"regions": self.table.to_dict("records")}

    def page(self) -> Page:
        """List what the report shows."""
        from voxlight.report.units import tuning

        best = best_row(self.table, "z")
        facts = {
            "Pairs": f"{len(self.pairs):,}",
            "Best mean z": f"{best['z']:.2f}",
            "Corrected p there": p_text(best["p_fwe"]),
        }
        return Page("Clustering", self.answer, facts, [tuning.clustering_section(self.table, self.pairs)])
