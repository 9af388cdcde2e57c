"""The result of a test across subjects."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from voxlight.data.errors import InputError
from voxlight.data.notes import Note
from voxlight.design.neighborhoods import touching
from voxlight.report.group_answers import CLAIMS, group_answer
from voxlight.report.page import Answer, Page, Section
from voxlight.report.wording import ALPHA, p_text, percent
from voxlight.results.saving import Result
from voxlight.results.versions import software_versions
from voxlight.stats.clusters import label_clusters, tabulate_clusters
from voxlight.stats.permutation import adjust_fdr

Values = NDArray[np.floating]
AGAINST_CHANCE = ("signs", "permutations", "prevalence")
"""The methods of `group`, which are one-sided."""


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class GroupResult(Result):
    """A test across subjects, in each region (``names``) or at each voxel that they share (``space``).

    Attributes
    ----------
    effect : array
        The mean (of accuracy less each subject's chance), the difference, or the correlation.
    low, high : array
        Its 95% bootstrap interval over subjects, uncorrected.
    bound : array
        With 95% confidence the effect is below this; for a two-sided test, its size is.
    accuracy : array or None
        The subjects' mean balanced accuracy, in a test of it against chance.
    statistic : array
        t; z for the method "permutations"; the lowest subject's effect for "prevalence".
    p_value, p_fwe, p_fdr : array
        For "prevalence" they test that most subjects carry information, and ``p_global`` that any does.
    prevalence : array or None
        With 95% family-wise confidence, more than this share of the population carries information.
    claim : str
        What a significant result shows.
    table, clusters : DataFrame
        The first for regions and the second for maps. The other is None, as are clusters on a surface with no mesh.
    subjects : tuple of str
    values : array of shape (n_subjects, n_regions or n_voxels)
    regressor : array or None
        Each subject's score, or 1 in the first group and 0 in the second.
    notes, settings, versions
        As in `DecodingResult`.
    """

    subjects: tuple[str, ...]
    values: Values
    regressor: Values | None
    names: tuple[str, ...] | None
    space: Any
    effect: Values
    low: Values
    high: Values
    bound: Values
    statistic: Values
    p_value: Values
    p_fwe: Values
    p_global: Values | None = None
    prevalence: Values | None = None
    accuracy: Values | None = None
    notes: tuple[Note, ...]
    settings: dict[str, Any]
    versions: dict[str, str] = field(default_factory=software_versions)

    MAPS: ClassVar[tuple[str, ...]] = (
        "effect",
        "low",
        "high",
        "bound",
        "statistic",
        "p_value",
        "p_fwe",
        "p_fdr",
        "p_global",
        "prevalence",
        "accuracy",
    )
    TABLES: ClassVar[tuple[str, ...]] = ("table", "clusters", "subject_values")

    @property
    def claim(self) -> str:
        """What a significant result shows, and what it does not."""
        return CLAIMS[self.settings["test"]]

    @cached_property
    def p_fdr(self) -> Values:
        """``p_value`` adjusted for the false discovery rate."""
        return adjust_fdr(self.p_value)

    @property
    def significant(self) -> NDArray[np.bool_]:
        """True where ``p_fwe`` is below 0.05."""
        return self.p_fwe < ALPHA

    @property
    def table(self) -> pd.DataFrame | None:
        """A row for each region."""
        return None if self.names is None else pd.DataFrame(self._columns(), pd.Index(self.names, name="region"))

    @property
    def subject_values(self) -> pd.DataFrame | None:
        """What was tested, with a row for each subject and a column for each region."""
        return (
            None
            if self.names is None
            else pd.DataFrame(self.values, pd.Index(self.subjects, name="subject"), self.names)
        )

    @cached_property
    def clusters(self) -> pd.DataFrame | None:
        """A row for each cluster of significant voxels of one sign, with its size, peak and centre of mass."""
        if not self._has_places:
            return None
        order, labels = self._clustered()
        table = tabulate_clusters(
            labels, np.abs(self.statistic[order]), self.space.coordinates_mm[order], self.p_fwe[order]
        )
        peaks = order[np.unique(labels, return_index=True)[1]]
        return table.assign(peak_effect=self.effect[peaks], peak_statistic=self.statistic[peaks], feature=peaks)

    @property
    def answer(self) -> Answer:
        """The finding in a sentence."""
        return group_answer(self.summary(), self.settings)

    def regions(self, sign: int = 0) -> dict[str, Any]:
        """Make a mask image of each significant cluster, strongest first: those of one sign, if that is 1 or -1.

        A region that a contrast chose cannot test that contrast, or decode its classes, in the same data.
        """
        if self.space is None:
            raise InputError("This result is of regions, not maps, so it has no clusters. Test maps to get some.")
        order, labels = self._clustered()
        members = {str(label): order[labels == label] for label in np.unique(labels)}
        wanted = {name: own for name, own in members.items() if sign * self.statistic[own[0]] >= 0}
        return {name: self.space.to_image(np.isin(np.arange(len(self.effect)), own)) for name, own in wanted.items()}

    def to_image(self, name: str = "effect") -> Any:
        """Make an image of one map, with NaN outside the voxels that the subjects share."""
        if self.space is None:
            raise InputError("This result is of regions, not maps. Its numbers are in .table.")
        return super().to_image(name)

    def summary(self) -> dict[str, Any]:
        """Give the key numbers, which head ``summary.json``."""
        best = int(
            np.lexsort((-np.abs(self.statistic) * (np.sign(self.statistic) if self._one_sided else 1), self.p_fwe))[0]
        )
        where: dict[str, Any] = {"region": self.names[best]} if self.names else {"feature": best}
        where = {"position_mm": self.space.coordinates_mm[best].tolist()} if self._has_places else where
        return {
            "claim": self.claim,
            "n_subjects": len(self.subjects),
            "n_tested": len(self.effect),
            "n_significant": int(self.significant.sum()),
            "largest_bound": float(self.bound.max()),
            "best": where | {name: float(values[best]) for name, values in self._columns().items()},
        }

    def page(self) -> Page:
        """List what the report shows."""
        from voxlight.report import group_sections

        summary = self.summary()
        found = "{n_significant:,} of {n_tested:,}".format_map(summary)
        facts = {
            "Subjects": str(len(self.subjects)),
            f"{'Regions' if self.names else 'Voxels'} with FWE < {ALPHA}": found,
            "Smallest corrected p": p_text(summary["best"]["p_fwe"]),
        }
        if self.accuracy is not None:
            facts["Mean accuracy" + " there" * (len(self.effect) > 1)] = percent(summary["best"]["accuracy"])
        if self.table is not None:
            body = group_sections.regions_section(self.table, self.values, self.regressor, self.settings)
        elif not self._has_places:
            body = Section("Map", "These maps have no mesh to be drawn on. Open the saved ones in a surface viewer.")
        else:
            body = group_sections.map_section(
                "Map", self.space, self.effect, self.significant, self.clusters, self.settings
            )
        return Page("Group", self.answer, facts, [body, group_sections.subjects_section(self.subjects)])

    @property
    def _has_places(self) -> bool:
        """Whether it is of maps, which if they are of vertices came with their mesh."""
        return self.space is not None and getattr(self.space, "has_meshes", True)

    @property
    def _one_sided(self) -> bool:
        return self.settings["test"] in AGAINST_CHANCE

    def _columns(self) -> dict[str, Values]:
        return {name: getattr(self, name) for name in self.MAPS if getattr(self, name) is not None}

    def _clustered(self) -> tuple[NDArray[np.intp], NDArray[np.integer]]:
        """Give the significant voxels, strongest first, and their clusters."""
        order = np.argsort(-np.abs(self.statistic), kind="stable")
        order = order[self.significant[order]]
        graph, ranks, positive = touching(self.space, order), np.arange(len(order), 0.0, -1), self.statistic[order] > 0
        labels = label_clusters(ranks * positive, graph) - label_clusters(ranks * ~positive, graph)
        return order, pd.factorize(labels)[0] + 1
