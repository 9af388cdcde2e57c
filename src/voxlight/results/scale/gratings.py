"""Decoding of orientation and eye of origin."""

from dataclasses import dataclass, field
from typing import Any, ClassVar

import pandas as pd

from voxlight.data.notes import Note
from voxlight.report.page import Answer, Page, Section
from voxlight.results.saving import Result
from voxlight.results.scale.tested import answer_tests, count_facts, count_tests
from voxlight.results.versions import software_versions


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class GratingsResult(Result):
    """What `decode_gratings` found in one subject, or `scale_group` in several.

    Attributes
    ----------
    table : DataFrame
        A row for each ``question`` (a ``feature`` and a ``pair`` of orientations) and ``region``: ``n_features``,
        ``accuracy``, ``chance``, ``p_value`` and ``p_fdr``. A group's accuracy has a 95% interval.
    folds : DataFrame
        The accuracy in each fold.
    responses : DataFrame or None
        Each region's deconvolved mean response, with its standard error: over time, or for a group over subjects.
    comparisons, subjects : DataFrame or None
        A group's tests between regions and between features, and its subjects' own tables.
    notes, settings, versions
        As in `DecodingResult`.
    """

    table: pd.DataFrame
    folds: pd.DataFrame
    responses: pd.DataFrame | None
    comparisons: pd.DataFrame | None = None
    subjects: pd.DataFrame | None = None
    notes: tuple[Note, ...]
    settings: dict[str, Any]
    versions: dict[str, str] = field(default_factory=software_versions)

    MAPS: ClassVar[tuple[str, ...]] = ()
    TABLES: ClassVar[tuple[str, ...]] = ("table", "folds", "responses", "comparisons", "subjects")

    @property
    def answer(self) -> Answer:
        """The finding in a sentence."""
        means = self.table.groupby("feature", sort=False)["accuracy"].mean()
        detail = " and ".join(f"{accuracy:.1%} for {feature}" for feature, accuracy in means.items())
        return answer_tests(self.table, "Decoding was above chance", f"The mean balanced accuracy is {detail}.")

    def summary(self) -> dict[str, Any]:
        """Give the key numbers, which head ``summary.json``."""
        return count_tests(self.table) | {"tests": self.table.to_dict("records")}

    def page(self) -> Page:
        """List what the report shows."""
        from voxlight.report.scale.curves import draw_bars, draw_responses
        from voxlight.report.scale.tables import accuracy_table, comparison_table

        is_group, blocks = self.subjects is not None, list[Any]()
        if self.responses is not None:
            caption = "The deconvolved mean response of the decoded voxels, in the cleaned data's units (percent "
            blocks.append(draw_responses(self.responses, f"{caption}change by default), with its standard error."))
        caption = "Dotted lines are chance." + " Solid ones are 95% intervals over subjects." * is_group
        style: dict[str, Any] = {"percent": True, "chance": "chance"}
        blocks.append(draw_bars(self.table, ("region", "question"), "accuracy", "Balanced accuracy", caption, **style))
        test = "swapping each subject's accuracy with their chance" if is_group else "permuting labels within runs"
        blocks.append(accuracy_table(self.table, f"p is from {test}."))
        blocks += [] if self.comparisons is None else [comparison_table(self.comparisons)]
        text = (
            "Each feature is decoded among the trials of one pair of orthogonal orientations, a run held out at a time."
        )
        return Page(
            "Gratings", self.answer, count_facts(self.table, self.settings), [Section("Decoding", text, blocks)]
        )
