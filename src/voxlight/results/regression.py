"""The result of predicting a continuous target."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pandas as pd

from voxlight.report.page import Section
from voxlight.report.wording import quoted
from voxlight.results.scores import COMMON_MAPS, ScoreResult, Values


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class RegressionResult(ScoreResult):
    """How well the predictions followed the target within held-out runs. See `ScoreResult` for the scores.

    Attributes
    ----------
    predictions : DataFrame
        A row for each place and test of a sample: ``sample``, ``fold``, ``run``, ``true`` and ``predicted``. A
        searchlight keeps only those of its best centre.
    error : array of shape (n_places,), or None for a searchlight
        The mean absolute error, around the circle if there is a period. Differences between runs count in it.
    penalty : array or None
        The median of those that the folds chose.
    """

    predictions: pd.DataFrame
    penalty: Values | None

    TITLE: ClassVar[str] = "Regression"
    MAPS: ClassVar[tuple[str, ...]] = (*COMMON_MAPS, "penalty")
    TABLES: ClassVar[tuple[str, ...]] = ("table", "peaks", "predictions")

    @property
    def error(self) -> Values | None:
        """The mean absolute error in each region or time bin."""
        return None if self.places is None else self._errors().reshape(len(self.places), -1).mean(axis=1)

    def subject(self, name: str) -> str:
        return quoted(name)

    def sections(self, place: int) -> list[Section]:
        from voxlight.report.regression import predictions_section

        rows = np.arange(len(self.predictions))
        rows = rows if self.places is None else rows.reshape(len(self.places), -1)[place]
        own, error = self.predictions.iloc[rows], float(self._errors()[rows].mean())
        return [predictions_section(own, self.names[0], self.settings["period"], error, len(self.size) > 1)]

    def _errors(self) -> Values:
        errors, period = (self.predictions["predicted"] - self.predictions["true"]).to_numpy(), self.settings["period"]
        return np.abs((errors + period / 2) % period - period / 2 if period else errors)
