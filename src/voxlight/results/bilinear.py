"""The result of bilinear logistic regression."""

import math
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from voxlight.data.notes import Note
from voxlight.data.surface import Space
from voxlight.report.answers import score_answer, subject
from voxlight.report.page import Answer, Page, Section
from voxlight.report.wording import ALPHA, p_text
from voxlight.results.saving import Result
from voxlight.results.versions import software_versions

Values = NDArray[np.floating]


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class BilinearResult(Result):
    """How well a spatial and a temporal filter told two classes apart, and what they and the response look like.

    Positive scores and weights favour the second of ``classes``. Weights apply to features in units of their
    standard deviation. Where every weight is 0 (``is_empty``), nothing is tested.

    Attributes
    ----------
    auc, chance, p_value, null
        The area under the ROC curve of all folds' scores together, and its permutation test.
    spatial_auc, spatial_p_value : float
        The same for a logistic model of canonical-HRF estimates, with the same prior and folds. It takes a series.
    predictions : DataFrame
        A row for each test of a sample: ``sample``, ``fold``, ``true``, ``score`` and ``spatial_score``.
    chosen : DataFrame
        Each fold's ``penalty``, and its ``n_weights`` that are not 0.
    spatial_filters, temporal_filters : arrays of shape (rank, n_features) and (rank, n_lags)
        Of the model of all trials, at its ``penalty``. Each temporal filter peaks at 1.
    weights : array of shape (n_features, n_lags)
        The space-time filter W, their product. Compare fits by this, as its factors are not unique.
    weights_mean, weights_se : the same shape
        The mean of W over the fits that leave out one trial, and its jackknife standard error.
    weights_p, weights_p_fwe : the same shape
        The test of each weight's magnitude, alone and corrected over features and lags.
    activation : the same shape
        How each entry varies with the score, in the data's units (Haufe et al. 2014).
    pattern, pattern_se, pattern_p_fwe : arrays of shape (n_lags,)
        The difference between the classes in held-out trials, read through the spatial filter and signed for a
        positive peak; its jackknife standard error; and its p, corrected over lags.
    dip : dict
        The early ``lag_s`` at which ``pattern`` is most surely negative, its ``depth`` as a share of the peak, and
        its one-sided ``p_value``, corrected over the early lags.
    time_course : DataFrame
        By ``lag_s``: the filter at the feature with the largest weight, and the pattern, whose sign it is given.
    features : array of int
        The number of each feature: among the data's, or for a series in ``space``.
    mean_image : array over ``space``, or None
    """

    auc: float
    chance: float
    p_value: float
    null: Values
    spatial_auc: float
    spatial_p_value: float
    predictions: pd.DataFrame
    chosen: pd.DataFrame
    lags_s: Values
    penalty: float
    spatial_filters: Values
    temporal_filters: Values
    weights_mean: Values
    weights_se: Values
    weights_p: Values
    weights_p_fwe: Values
    activation: Values
    pattern: Values
    pattern_se: Values
    pattern_p_fwe: Values
    dip: dict[str, float]
    features: NDArray[np.integer]
    space: Space | None
    mean_image: Values | None
    classes: tuple[str, ...]
    counts: pd.DataFrame
    notes: tuple[Note, ...]
    settings: dict[str, Any]
    versions: dict[str, str] = field(default_factory=software_versions)

    MAPS: ClassVar[tuple[str, ...]] = ("spatial_filters", "weights", "weights_p_fwe", "activation", "mean_image")
    TABLES: ClassVar[tuple[str, ...]] = ("time_course", "entries", "predictions", "chosen", "counts")

    @property
    def weights(self) -> Values:
        """The space-time filter W."""
        return self.spatial_filters.T @ self.temporal_filters

    @property
    def is_empty(self) -> bool:
        """Whether the prior left no weight."""
        return not self.weights.any()

    @property
    def has_dip(self) -> bool:
        """Whether the pattern is significantly negative at an early lag."""
        return self.dip["p_value"] < ALPHA

    @property
    def time_course(self) -> pd.DataFrame:
        """The temporal filter and pattern, with their standard errors and corrected p-values."""
        weights = self.weights
        feature = np.abs(weights).max(axis=1).argmax()
        sign = np.sign(weights[feature] @ np.nan_to_num(self.pattern)) or 1.0
        columns = {
            "lag_s": self.lags_s,
            "filter": weights[feature] * sign + 0.0,
            "filter_se": self.weights_se[feature],
            "filter_p_fwe": self.weights_p_fwe[feature],
        }
        return pd.DataFrame(
            columns | {name: getattr(self, name) for name in ("pattern", "pattern_se", "pattern_p_fwe")}
        )

    @property
    def entries(self) -> pd.DataFrame:
        """Every array of features × lags, with a row for each entry."""
        names = "weights", "weights_mean", "weights_se", "weights_p", "weights_p_fwe", "activation"
        places = pd.MultiIndex.from_product([self.features, self.lags_s], names=["feature", "lag_s"])
        return pd.DataFrame({name: getattr(self, name).ravel() for name in names}, places).reset_index()

    @property
    def answer(self) -> Answer:
        """The finding in a sentence."""
        if self.is_empty:
            sentence = (
                f"The prior (penalty {self.penalty:g}) is so strong that every weight is 0, so there is no model."
            )
            return Answer("not tested", sentence, "Nothing was tested. Lower the penalty, or leave it to be chosen.")
        score = f"the area under the ROC curve was {self.auc:.3f}, where chance is {self.chance:.3f}"
        answer = score_answer(subject(self.classes, self.settings), score, self.p_value, self.settings)
        return replace(answer, detail=f"{self._dip_sentence()} {answer.detail}".strip())

    def to_image(self, name: str = "activation") -> Any:
        """Make an image of one of `MAPS`, with a volume for each lag or spatial filter."""
        if self.space is None or name not in self.MAPS[:-1]:
            return super().to_image(name)
        return self.space.to_image(
            self._spread(self.spatial_filters.T if name == "spatial_filters" else getattr(self, name))
        )

    def summary(self) -> dict[str, Any]:
        """Give the key numbers, which head ``summary.json``."""
        names = "auc", "chance", "p_value", "spatial_auc", "spatial_p_value", "penalty", "is_empty", "dip"
        return {name: getattr(self, name) for name in names} | {"n_weights": int(np.count_nonzero(self.weights))}

    def page(self) -> Page:
        """List what the report shows."""
        from voxlight.report.sections import counts_section

        facts = {
            "AUC": f"{self.auc:.3f}",
            "p": p_text(self.p_value),
            "Spatial-only AUC": "not fitted" if math.isnan(self.spatial_auc) else f"{self.spatial_auc:.3f}",
            "p of an initial dip": p_text(self.dip["p_value"]),
            "Features × lags": f"{len(self.features):,} × {len(self.lags_s)}",
        }
        return Page("Bilinear logistic regression", self.answer, facts, [*self.sections(), counts_section(self.counts)])

    def sections(self) -> list[Section]:
        """List the sections on the model, of which an empty one has none."""
        from voxlight.report import bilinear as parts
        from voxlight.report.map_sections import can_draw

        if self.is_empty:
            return []
        tests = {"score": (self.auc, self.p_value), "spatial_score": (self.spatial_auc, self.spatial_p_value)}
        body = [
            parts.time_section(self.time_course, self._dip_sentence()),
            parts.roc_section(self.predictions, self.classes[1], tests),
            parts.matrix_section(self.weights, self.weights_p_fwe, self.activation, self.lags_s, self.classes),
        ]
        if self.space is not None and self.mean_image is not None and can_draw(self.space):
            pattern = self.activation[:, np.square(self.activation).sum(axis=0).argmax()]
            maps = self._spread(np.column_stack([*self.spatial_filters, pattern])).T
            body.insert(1, parts.region_section(self.space, self.mean_image, maps[:-1], maps[-1], self.classes))
        return body

    def _spread(self, values: Values) -> Values:
        maps = np.full((getattr(self.space, "n_features", 0), values.shape[1]), np.nan)
        maps[self.features] = values
        return maps

    def _dip_sentence(self) -> str:
        lag, depth, p = (self.dip[name] for name in ("lag_s", "depth", "p_value"))
        if math.isnan(p):
            return ""
        if self.has_dip:
            return f"The response dips at {lag:g} s, by {depth:.0%} of its peak (p = {p_text(p)})."
        return f"There is no evidence of an initial dip (p = {p_text(p)})."
