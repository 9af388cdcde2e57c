"""The result of decoding several regions."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar

import pandas as pd

from voxlight.data.errors import unknown
from voxlight.data.notes import Note
from voxlight.data.tables import as_text
from voxlight.report.answers import regions_answer, subject
from voxlight.report.page import Answer, Page
from voxlight.report.wording import ALPHA, p_text, percent
from voxlight.results.decoding import DecodingResult
from voxlight.results.saving import Result
from voxlight.results.versions import software_versions
from voxlight.stats.permutation import adjust_fdr


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class RegionsResult(Result):
    """How well a classifier told the classes apart in each region. ``result[name]`` is one region's result.

    Attributes
    ----------
    accuracy, chance, p_value : Series
        By region, as in `DecodingResult`.
    p_fwe : Series
        Corrected for the family-wise error over regions. NaN without permutations.
    table : DataFrame
        All of those, with ``n_features``, ``auc``, the null's 95% interval and ``p_fdr``.
    regions : dict of DecodingResult
    classes, counts, notes, settings, versions
        As in `DecodingResult`.
    """

    regions: dict[str, DecodingResult]
    p_fwe: pd.Series
    classes: tuple[str, ...]
    counts: pd.DataFrame
    notes: tuple[Note, ...]
    settings: dict[str, Any]
    versions: dict[str, str] = field(default_factory=software_versions)

    MAPS: ClassVar[tuple[str, ...]] = ()
    TABLES: ClassVar[tuple[str, ...]] = ("table", "predictions", "counts")

    @property
    def table(self) -> pd.DataFrame:
        """A row for each region."""
        return self._table.copy()

    @cached_property
    def _table(self) -> pd.DataFrame:
        rows = [
            (len(each.features), each.accuracy, each.auc, each.chance, *each.null_interval, each.p_value)
            for each in self.regions.values()
        ]
        columns = ["n_features", "accuracy", "auc", "chance", "null_low", "null_high", "p_value"]
        table = pd.DataFrame(rows, pd.Index(list(self.regions), name="region"), columns)
        return table.assign(p_fwe=self.p_fwe, p_fdr=adjust_fdr(table["p_value"].to_numpy()))

    accuracy = property(lambda self: self.table["accuracy"])
    chance = property(lambda self: self.table["chance"])
    p_value = property(lambda self: self.table["p_value"])

    @property
    def predictions(self) -> pd.DataFrame:
        """Every region's predictions, with a column for the region."""
        parts = {name: each.predictions for name, each in self.regions.items()}
        return pd.concat(parts, names=["region"]).reset_index("region").reset_index(drop=True)

    @property
    def answer(self) -> Answer:
        """The finding in a sentence."""
        return regions_answer(subject(self.classes, self.settings), self.summary(), self.settings)

    def summary(self) -> dict[str, Any]:
        """Give the key numbers, which head ``summary.json``. ``n_significant`` is None without a test."""
        table = self.table.reset_index()
        return {
            "n_regions": len(table),
            "n_significant": int((self.p_fwe < ALPHA).sum()) if self.p_fwe.notna().any() else None,
            "best": table.sort_values(["accuracy", "p_fwe"], ascending=[False, True]).to_dict("records")[0],
            "regions": table.to_dict("records"),
        }

    def page(self) -> Page:
        """List what the report shows."""
        from voxlight.report import region_sections, sections

        summary = self.summary()
        best, found = summary["best"], summary["n_significant"]
        facts = {
            f"Regions with FWE < {ALPHA}": "not tested" if found is None else f"{found:,} of {len(self.regions):,}",
            "Best balanced accuracy": percent(best["accuracy"]),
            "Chance there": percent(best["chance"]),
            "Corrected p there": p_text(best["p_fwe"]),
        }
        text = f"In region {best['region']}. It was picked for its accuracy, so the matrix is optimistic."
        body = [
            region_sections.regions_section(self.table),
            sections.confusion_section(self[best["region"]].confusion, text),
            self[best["region"]].samples_section(),
        ]
        return Page("Decoding in regions", self.answer, facts, body)

    def __getitem__(self, name: object) -> DecodingResult:
        if as_text(name) not in self.regions:
            raise unknown("region", name, self.regions)
        return self.regions[as_text(name)]

    def __iter__(self) -> Any:
        return iter(self.regions)
