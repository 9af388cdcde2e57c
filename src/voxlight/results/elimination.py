"""The result of recursive elimination in one subject."""

from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from voxlight.data.errors import whole_number
from voxlight.data.notes import Note
from voxlight.data.surface import Space
from voxlight.report.answers import decoding_answer, subject
from voxlight.report.page import Answer, Page
from voxlight.report.wording import ALPHA, p_text, percent
from voxlight.results.saving import Result
from voxlight.results.versions import software_versions


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class EliminationResult(Result):
    """How an SVM fared as its least useful features were dropped, and which features it relied on.

    A map has a value for each feature on its last axis, and NaN where a feature was not usable.

    Attributes
    ----------
    accuracy : float
        The nested estimate: balanced accuracy at the size that each fold's own training samples chose.
    chance, p_value, null
        As for `decode`. ``p_value`` is NaN unless permutations were asked for.
    curve : DataFrame
        The held-out ``error`` (one less balanced accuracy) at each ``n_features``.
    minimum : dict
        The ``error`` and ``n_features`` at the lowest point of the curve. It was picked on test data, so is optimistic.
    chosen : DataFrame
        For each fold, the ``n_features`` of the nested estimate and the ``n_features_mapped`` of the class maps.
    diagnosticity : map for each class
        The α-weighted mean of the class's support vectors, 0 at dropped features, averaged over folds.
    thresholds : array of shape (n_classes,)
        The quantile of each class's diagnosticity. It is a cut, and not a test.
    diagnostic : map for each class
        ``diagnosticity`` where it is above the threshold, and NaN elsewhere.
    survival : map
        The share of folds that kept the feature at the size they chose. See also `survival_at`.
    last_step : array of shape (n_folds, n_features)
        The last row of ``curve`` at which each fold used each feature, or -1.
    activation, activation_p_fwe : map, or with more than two classes a map for each
        The activation pattern of the model of all features and samples, and its p, corrected over features and
        classes. With two classes, positive values favour the second.
    overlap : DataFrame or None
        For each class and localiser, what they share.
    areas : DataFrame or None
        For each class and area of the atlas, its diagnostic features, their ``share`` of the class's, and the
        ``enrichment``: that share over the area's share of all features.
    confusion, classes, counts, notes, settings, versions
        As for `decode`.
    """

    accuracy: float
    chance: float
    p_value: float
    null: NDArray[np.floating]
    curve: pd.DataFrame
    chosen: pd.DataFrame
    confusion: pd.DataFrame
    diagnosticity: NDArray[np.floating]
    thresholds: NDArray[np.floating]
    last_step: NDArray[np.integer]
    activation: NDArray[np.floating]
    activation_p_fwe: NDArray[np.floating]
    overlap: pd.DataFrame | None
    areas: pd.DataFrame | None
    space: Space | None
    classes: tuple[str, ...]
    counts: pd.DataFrame
    notes: tuple[Note, ...]
    settings: dict[str, Any]
    versions: dict[str, str] = field(default_factory=software_versions)

    MAPS: ClassVar[tuple[str, ...]] = ("diagnosticity", "diagnostic", "survival", "activation", "activation_p_fwe")
    TABLES: ClassVar[tuple[str, ...]] = ("curve", "chosen", "confusion", "overlap", "areas", "counts")

    @property
    def minimum(self) -> dict[str, Any]:
        """The lowest error of the curve, at the fewest features that reach it."""
        best = self.curve["error"][::-1].idxmin()
        return {"error": float(self.curve["error"][best]), "n_features": int(self.curve["n_features"][best])}

    @property
    def diagnostic(self) -> NDArray[np.floating]:
        """Each class's diagnosticity above its threshold."""
        return np.where(self.diagnosticity > self.thresholds[:, None], self.diagnosticity, np.nan)

    @property
    def survival(self) -> NDArray[np.floating]:
        """The share of folds that kept each feature at the size they chose."""
        return self._kept(self.chosen["n_features"].to_numpy())

    def survival_at(self, n_features: int) -> NDArray[np.floating]:
        """Give the share of folds that kept each feature at the largest size that is not above a given one."""
        return self._kept(np.array([whole_number("n_features", n_features, 1)]))

    @property
    def answer(self) -> Answer:
        """The finding in a sentence."""
        what = subject(self.classes, self.settings)
        answer = decoding_answer(what, self.accuracy, self.chance, self.p_value, self.settings)
        return replace(answer, detail=f"This is the nested estimate. {answer.detail} {self._cost()}".strip())

    def summary(self) -> dict[str, Any]:
        """Give the key numbers, which head ``summary.json``."""
        tested = np.isfinite(self.activation_p_fwe).any()
        return {
            "accuracy": self.accuracy,
            "chance": self.chance,
            "p_value": self.p_value,
            "optimistic_minimum": self.minimum,
            "median_n_features": float(self.chosen["n_features"].median()),
            "n_diagnostic": dict(zip(self.classes, np.isfinite(self.diagnostic).sum(axis=1).tolist(), strict=True)),
            "n_active": int(np.atleast_2d(self.activation_p_fwe < ALPHA).any(axis=0).sum()) if tested else None,
        }

    def page(self) -> Page:
        """List what the report shows."""
        from voxlight.report import elimination as parts
        from voxlight.report import sections
        from voxlight.report.map_sections import can_draw

        summary, lowest = self.summary(), self.minimum
        facts = {
            "Nested balanced accuracy": percent(self.accuracy),
            "p": p_text(self.p_value),
            "Features chosen, median": f"{summary['median_n_features']:,.0f} of {self.settings['n_features']:,}",
            "Lowest error (optimistic)": f"{percent(lowest['error'])} at {lowest['n_features']:,}",
        }
        body = [parts.curve_section(self.curve, self.chosen["n_features"], 1 - self.accuracy, 1 - self.chance)]
        if self.null.size:
            interval = tuple(np.quantile(self.null, [0.025, 0.975]))
            body.append(sections.null_section(self.accuracy, self.chance, self.null, interval))
        body.append(sections.confusion_section(self.confusion, "The nested predictions, pooled over all folds."))
        if self.space is not None and can_draw(self.space):
            body += [
                parts.diagnosticity_section(self.space, self.diagnostic, self.classes, self.settings["quantile"]),
                parts.activation_section(self.space, self.activation, self.activation_p_fwe, self.classes),
                parts.survival_section(self.space, self.survival),
            ]
        if self.areas is not None:
            body.append(parts.areas_section(self.areas))
        if self.overlap is not None:
            body.append(parts.overlap_section(self.overlap))
        return Page("Recursive elimination", self.answer, facts, [*body, sections.counts_section(self.counts)])

    def _kept(self, sizes: NDArray[np.integer]) -> NDArray[np.floating]:
        steps = np.searchsorted(-self.curve["n_features"].to_numpy(), -sizes)
        return np.where(self.last_step[0] >= 0, (self.last_step >= steps[:, None]).mean(axis=0), np.nan)

    def _cost(self) -> str:
        time = self.settings["time_of_100_permutations"]
        text = f"Each permutation repeats the whole elimination: 100 would take about {time} on one core."
        return "" if self.null.size else text
