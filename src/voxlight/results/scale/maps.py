"""Tests of whether one map follows another."""

from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from voxlight.data.errors import InputError
from voxlight.data.notes import Note
from voxlight.report.page import Answer, Page, Section
from voxlight.report.wording import ALPHA, p_text, quoted
from voxlight.results.saving import Result
from voxlight.results.scale.tested import answer_tests, count_facts, count_tests
from voxlight.results.versions import software_versions

BIAS, CORRELATION = "bias", "correlation"


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class MapTestsResult(Result):
    """Indices of bias, or correlations between maps; of one subject, or from `scale_group`.

    Attributes
    ----------
    table : DataFrame
        A row for each map's ``name`` and ``region``: its ``index``, Pearson's ``r``, ``p_value``, ``p_fdr``, and
        ``p_nominal``, the F test that takes features as independent, which is too small. A group has the mean index
        with its interval, a one-sided test that it is above 0, and ``n_significant``, the subjects in whom it is.
    points : DataFrame
        The ``value`` of each point, the ``reference`` that it was compared with, and its place in the visual field.
    subjects : DataFrame or None
        A group's own tables, with the FDR taken over all of them.
    space, notes, settings, versions
        As in `SearchlightResult`. A group has its first subject's space.
    """

    table: pd.DataFrame
    points: pd.DataFrame
    subjects: pd.DataFrame | None = None
    space: Any
    notes: tuple[Note, ...]
    settings: dict[str, Any]
    versions: dict[str, str] = field(default_factory=software_versions)

    MAPS: ClassVar[tuple[str, ...]] = ()
    TABLES: ClassVar[tuple[str, ...]] = ("table", "points", "subjects")

    @property
    def index(self) -> float:
        """The index or correlation, where there is only one."""
        return self._only("index")

    @property
    def p_value(self) -> float:
        """Its p-value."""
        return self._only("p_value")

    def _only(self, name: str) -> float:
        if len(self.table) > 1:
            raise InputError(f"The result has {len(self.table)} tests. Look {name!r} up in result.table.")
        return float(self.table[name].iloc[0])

    @property
    def answer(self) -> Answer:
        """The finding in a sentence."""
        is_bias, word = self.settings["kind"] == BIAS, "index" if self.settings["kind"] == BIAS else "correlation"
        if len(self.table) > 1:
            detail = f"The {word} runs from {self.table['index'].min():.2f} to {self.table['index'].max():.2f}."
            return answer_tests(
                self.table, "Preferences followed the map" if is_bias else "The maps were related", detail
            )
        name, region = map(quoted, self.table[["name", "region"]].iloc[0])
        sentence = f"The {word} {f'of {name} in' if is_bias else f'of {name} with'} {region} is {self.index:.2f}"
        torus = self.settings.get("test") == "torus"
        detail = "The test is by circular shifts." if torus else "The test allows for the smoothness of the maps."
        verdict: Any = "significant" if self.p_value < ALPHA else "not significant"
        return Answer(verdict, f"{sentence} (p = {p_text(max(self.p_value, 1e-300))}).", detail)

    def summary(self) -> dict[str, Any]:
        """Give the key numbers, which head ``summary.json``."""
        return count_tests(self.table) | {"tests": self.table.to_dict("records")}

    def page(self) -> Page:
        """List what the report shows."""
        from voxlight.report.scale.curves import draw_bars
        from voxlight.report.scale.maps import draw_pairs
        from voxlight.report.scale.tables import index_table

        is_bias, whose = self.settings["kind"] == BIAS, "" if self.subjects is None else " All subjects are pooled."
        heading, blocks = "Index" if is_bias else "Correlation", list[Any]()
        if is_bias:
            title, text = (
                "Biases",
                "Do the features' preferences follow their place in the visual field, or another map?",
            )
            blocks += self._preference_figures(whose)
        else:
            title, text = "One map against another", "The map across is interpolated at the places of the one upward."
            blocks.append(draw_pairs(self.points, f"A dot for each place, and their least-squares line.{whose}"))
        caption = "p allows for the likeness of neighbouring points." * (self.settings.get("test") != "torus")
        if self.subjects is not None:
            caption = "Means with 95% intervals. Subjects are counted after the FDR; p is for a mean above 0."
            scaled = self.subjects.groupby(["name", "region"], sort=False)["r"].agg(r="mean", r_low="min", r_high="max")
            bars = "The mean correlation of the two maps, and its range over subjects."
            blocks.append(draw_bars(scaled.reset_index(), ("region", "name"), "r", "Correlation", bars))
        section = Section(title, text, [*blocks, index_table(self.table, heading, caption)])
        return Page(title, self.answer, count_facts(self.table, self.settings), [section])

    def _preference_figures(self, whose: str) -> list[Any]:
        from voxlight.report.scale.maps import draw_field, draw_on_brain, draw_pairs, symmetric
        from voxlight.report.slices import DIVERGING, Overlay

        points, caption = self.points, "Each feature's preference"
        if points["x_deg"].notna().all():
            figures = [draw_field(points, "Preference", f"{caption}, at its place in the visual field.{whose}")]
        else:
            figures = [draw_pairs(points, f"{caption}, against the map.{whose}")]
        if self.space is None:
            return figures
        if self.subjects is not None:
            first = self.settings["subjects"][0]
            points, caption = points[points["subject"] == first], f"The preferences of subject {first}"
        overlays = []
        for name, own in points.groupby("name", sort=False):
            values = np.full(self.space.n_features, np.nan)
            values[own["feature"]] = own["value"]
            overlays.append(Overlay(values, str(name), symmetric(points["value"]), DIVERGING))
        regions = {str(name): own["feature"].unique() for name, own in points.groupby("region", sort=False)}
        return figures + draw_on_brain(self.space, overlays, regions, f"{caption}.")
