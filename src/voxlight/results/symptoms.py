"""Markers against symptoms."""

from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from voxlight.data.notes import Note
from voxlight.data.space import Volume
from voxlight.report.group_answers import symptoms_answer
from voxlight.report.page import Answer, Page
from voxlight.report.wording import ALPHA, p_text
from voxlight.results.group import GroupResult
from voxlight.results.saving import Result
from voxlight.results.versions import software_versions


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class SymptomsResult(Result):
    """How subjects' markers relate to their scores.

    Attributes
    ----------
    table : DataFrame
        The paper's Table 1: for each region and score, Pearson's r of accuracy and of the univariate measure, with
        the usual p and one corrected over the table, and Williams's test of their difference.
    correlations : DataFrame
        A row for each measure, region, and score or nuisance: ``pearson``, ``spearman``, ``winsorized``, ``partial``
        and the leave-one-subject-out ``skill``, each with a permutation p.
    reliability : DataFrame or None
        The correlation over subjects between accuracies in odd and even runs, and its Spearman-Brown correction.
    above_chance, between : GroupResult
        The test of accuracy against chance and, with two groups, between them.
    maps : dict of GroupResult
        Each searchlight's correlation with the first score. ``clusters`` lists the clusters of all.
    measures, scores : DataFrame
        The subjects' values.
    notes, settings, versions
        As in `DecodingResult`.
    """

    table: pd.DataFrame
    correlations: pd.DataFrame
    reliability: pd.DataFrame | None
    above_chance: GroupResult
    between: GroupResult | None
    maps: dict[str, GroupResult]
    measures: pd.DataFrame
    scores: pd.DataFrame
    space: Volume | None
    regions: dict[str, NDArray[np.bool_]]
    anatomy: NDArray[np.floating] | None
    notes: tuple[Note, ...]
    settings: dict[str, Any]
    versions: dict[str, str] = field(default_factory=software_versions)

    MAPS: ClassVar[tuple[str, ...]] = ()
    TABLES: ClassVar[tuple[str, ...]] = ("table", "correlations", "reliability", "clusters", "measures")

    @property
    def clusters(self) -> pd.DataFrame | None:
        """The significant clusters of every searchlight."""
        parts = {name: each.clusters for name, each in self.maps.items()}
        return pd.concat(parts, names=["map"]).reset_index("map").reset_index(drop=True) if parts else None

    @property
    def answer(self) -> Answer:
        """The finding in a sentence."""
        return symptoms_answer(self.summary(), self.settings)

    def summary(self) -> dict[str, Any]:
        """Give the key numbers, which head ``summary.json``."""
        ordered = self.table.sort_values(["accuracy_p_fwe", "accuracy_p"])
        counts = {
            f"n_significant_{name}": int((ordered[f"{name}_p_fwe"] < ALPHA).sum())
            for name in ("accuracy", "univariate")
        }
        return {"n_tests": len(ordered), **counts, "best": ordered.to_dict("records")[0]}

    def page(self) -> Page:
        """List what the report shows."""
        from voxlight.report import group_sections, symptom_sections

        summary, between = self.summary(), self.between
        facts = {
            f"Accuracy: FWE < {ALPHA}": "{n_significant_accuracy} of {n_tests} tests".format_map(summary),
            f"Univariate: FWE < {ALPHA}": "{n_significant_univariate} of {n_tests} tests".format_map(summary),
            "Best r of accuracy": f"{summary['best']['accuracy_r']:.2f}",
            "Its corrected p": p_text(summary["best"]["accuracy_p_fwe"]),
        }
        body = [
            symptom_sections.table_section(self.table, self.measures, self.scores),
            symptom_sections.checks_section(self.correlations, self.reliability),
            symptom_sections.groups_section(self.measures, self.above_chance.table, between and between.table),
        ]
        if self.space is not None:
            body.insert(2, symptom_sections.anatomy_section(self.space, self.regions, self.anatomy))
        for name, each in self.maps.items():
            title = f"Searchlight: {name}"
            body.append(
                group_sections.map_section(
                    title, each.space, each.effect, each.significant, each.clusters, each.settings, brief=True
                )
            )
        return Page("Markers and symptoms", self.answer, facts, body)
