"""The results of representational similarity analysis, and of the split-half correlation."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from voxlight.data.rdms import RDMs
from voxlight.report.page import Answer, Section
from voxlight.report.wording import contrast, quoted
from voxlight.results.scores import COMMON_MAPS, ScoreResult, Values

MEAN = "mean dissimilarity"


def is_unbiased(settings: Mapping[str, Any]) -> bool:
    """Tell whether a result's distances are 0 on average in noise."""
    return settings["distance"] == "crossnobis" and settings["noise"] != "all_repeats"


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class RSAResult(ScoreResult):
    """How well each model (``names``) fitted the dissimilarities in each place. See `ScoreResult` for the scores.

    Attributes
    ----------
    rdms : RDMs
        One for each region or time bin. A searchlight with models keeps that of its best centre, named "best", and
        one without keeps all, named by their centre's feature.
    models : RDMs or None
        In the order of the data's conditions.
    coefficient : array or None
        In a regression, each model's standardised coefficient.
    dissimilarities : DataFrame or None
        The matrices of regions and time bins, with a row for each pair.
    """

    rdms: RDMs
    models: RDMs | None
    coefficient: Values | None

    TITLE: ClassVar[str] = "Representational similarity"
    NAMED: ClassVar[str] = "model"
    MAPS: ClassVar[tuple[str, ...]] = (*COMMON_MAPS, "coefficient")
    TABLES: ClassVar[tuple[str, ...]] = ("table", "peaks", "dissimilarities")

    @property
    def dissimilarities(self) -> pd.DataFrame | None:
        """A row for each region or time bin, and pair of conditions."""
        if self.places is None:
            return None
        first, second = np.array(self.rdms.conditions)[np.array(np.triu_indices(len(self.rdms.conditions), 1))]
        pairs = self.places.merge(pd.DataFrame({"first": first, "second": second}), "cross")
        return pairs.assign(dissimilarity=self.rdms.values.ravel())

    @property
    def answer(self) -> Answer:
        """The finding in a sentence."""
        if self.models is not None:
            return super().answer
        unbiased = is_unbiased(self.settings)
        detail = "It is 0 on average in noise, so vx.group can test it." if unbiased else "It is above 0 in noise too."
        return replace(super().answer, detail=f"No model was given. {detail}")

    def subject(self, name: str) -> str:
        return f"the structure in model {quoted(name)}" if self.models else f"{len(self.rdms.conditions)} conditions"

    def sections(self, place: int) -> list[Section]:
        from voxlight.report.rsa import geometry_section

        if self.places is None and self.models is None:
            place = self.rdms.names.index(str(place))
        return [geometry_section(self.rdms, place if len(self.rdms) > 1 else 0, self.models, self.places is None)]

    def __getitem__(self, name: object) -> Self:
        one = super().__getitem__(name)
        if self.models is None:
            return one
        values = self.models.values[[self.models.names.index(one.names[0])]]
        return replace(one, models=replace(self.models, values=values, names=one.names))


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class SplitHalfResult(ScoreResult):
    """How much more the classes' patterns correlated with their own in the other half. See `ScoreResult`.

    Attributes
    ----------
    identification : array
        The share of pairwise comparisons in which the correlation within a class was the higher. It is not tested.
    correlations : array of shape (n_places, n_classes, n_classes)
        The first half's classes (rows) with the second's, in the order of ``settings["classes"]``. A searchlight
        keeps only its best centre's.
    """

    identification: Values
    correlations: Values

    TITLE: ClassVar[str] = "Split-half correlation"
    MAPS: ClassVar[tuple[str, ...]] = (*COMMON_MAPS, "identification")
    TABLES: ClassVar[tuple[str, ...]] = ("table", "peaks")

    def subject(self, name: str) -> str:
        return contrast(self.settings["classes"], name)

    def sections(self, place: int) -> list[Section]:
        from voxlight.report.rsa import halves_section

        matrix = self.correlations[0 if self.places is None else place]
        return [halves_section(matrix, self.settings["classes"], self.identification[place], len(self.size) > 1)]
