"""Several subjects' eliminations, side by side."""

from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from voxlight.data.notes import Note
from voxlight.data.surface import Space
from voxlight.report.page import Answer, Page
from voxlight.report.wording import p_text, percent
from voxlight.results.group import GroupResult
from voxlight.results.saving import Result
from voxlight.results.versions import software_versions


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class SharedAreas(Result):
    """What the eliminations of a group have in common.

    Attributes
    ----------
    test : GroupResult or None
        The sign-flip test of the nested accuracies against chance.
    curves : DataFrame
        Each ``subject``'s ``error`` at each ``n_features``.
    minima : DataFrame
        For each subject, the nested error, and the paper's lowest error with its size, which is optimistic.
    areas : DataFrame or None
        For each ``class`` and ``area``: the ``n_subjects`` in whom it counts, whether that makes it ``shared`` by
        them, its diagnostic features in all, and its mean ``share`` of a subject's.
    common : list of str
        The areas that the subjects share for every class.
    distinct : dict from class to list of str
        Those that they share for one class and no other.
    n_subjects : array of shape (n_classes, n_features), or None
        In how many subjects each voxel is diagnostic, if all lie on one grid, which is then ``space``.
    """

    test: GroupResult | None
    curves: pd.DataFrame
    minima: pd.DataFrame
    areas: pd.DataFrame | None
    n_subjects: NDArray[np.floating] | None
    space: Space | None
    classes: tuple[str, ...]
    notes: tuple[Note, ...]
    settings: dict[str, Any]
    versions: dict[str, str] = field(default_factory=software_versions)

    MAPS: ClassVar[tuple[str, ...]] = ("n_subjects",)
    TABLES: ClassVar[tuple[str, ...]] = ("curves", "minima", "areas")

    @property
    def classes_by_area(self) -> dict[str, list[str]]:
        """The classes for which the subjects share each area, if there are any."""
        if self.areas is None:
            return {}
        return {str(area): list(own) for area, own in self.areas[self.areas["shared"]].groupby("area")["class"]}

    @property
    def common(self) -> list[str]:
        """The areas that the subjects share for every class."""
        return [area for area, own in self.classes_by_area.items() if len(own) == len(self.classes)]

    @property
    def distinct(self) -> dict[str, list[str]]:
        """For each class, the areas that the subjects share for it alone."""
        return {name: [area for area, own in self.classes_by_area.items() if own == [name]] for name in self.classes}

    @property
    def answer(self) -> Answer:
        """The finding in a sentence."""
        nested, lowest = (percent(self.minima[name].mean()) for name in ("nested_error", "optimistic_error"))
        errors = f"The mean nested error was {nested}; the mean of the curves' minima, {lowest}, is optimistic."
        if self.test is None:
            return Answer("not tested", errors, "Chance is unknown without each subject's permutations.")
        return replace(self.test.answer, detail=f"{errors} {self.test.answer.detail}")

    def summary(self) -> dict[str, Any]:
        """Give the key numbers, which head ``summary.json``."""
        return {
            "nested_error": float(self.minima["nested_error"].mean()),
            "optimistic_error": float(self.minima["optimistic_error"].mean()),
            "p_value": np.nan if self.test is None else float(self.test.p_value[0]),
            "common": self.common,
            "distinct": self.distinct,
        }

    def page(self) -> Page:
        """List what the report shows."""
        from voxlight.report import elimination as parts
        from voxlight.report.map_sections import can_draw

        summary = self.summary()
        facts = {
            "Subjects": str(len(self.minima)),
            "Mean nested error": percent(summary["nested_error"]),
            "p": p_text(summary["p_value"]),
            "Mean lowest error (optimistic)": percent(summary["optimistic_error"]),
        }
        body = [parts.subjects_section(self.curves, self.minima)]
        if self.areas is not None:
            body.append(parts.shared_section(self.areas, self.classes_by_area, self.classes, len(self.minima)))
        if self.space is not None and self.n_subjects is not None and can_draw(self.space):
            body.append(parts.agreement_section(self.space, self.n_subjects, self.classes, len(self.minima)))
        return Page("Recursive elimination in a group", self.answer, facts, body)
