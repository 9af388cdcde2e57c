"""Each class's map from its own support vectors, and where that map lies."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from voxlight.analyses.common import Analysis
from voxlight.analyses.features import Usable
from voxlight.data.errors import whole_number
from voxlight.data.notes import Note, warn
from voxlight.estimate.cleaning import has_raw_intensities
from voxlight.jit.vectors import Floats, Ints

OUTSIDE = "no area"


@dataclass(frozen=True)
class Cut:
    """The quantile at which class maps are cut, and the size of their models if the user fixed it."""

    quantile: float
    n_features: int | None

    def __post_init__(self) -> None:
        if self.n_features is not None:
            whole_number("n_features_mapped", self.n_features, 1)

    def steps(self, sizes: Ints, merits: Floats) -> Ints:
        """Choose each fold's step. In a model smaller than the cut, every feature would pass for every class."""
        if self.n_features is not None:
            return np.full(len(merits), np.searchsorted(-sizes, -self.n_features))
        return merits[:, sizes >= min(2 * (1 - self.quantile), 1) * sizes[0]].argmax(axis=1)


@dataclass(frozen=True, eq=False)
class ClassMaps:
    """``values`` has a row for each class, and a column for each of the usable ``features``."""

    values: Floats
    thresholds: Floats
    chosen: pd.DataFrame
    classes: list[str]
    features: Ints
    notes: list[Note]

    def overlap(self, masks: Mapping[str, Ints]) -> pd.DataFrame:
        """Tabulate what each class's diagnostic features share with each mask."""
        table = self._count(self._places(masks), "localizer")
        return table.assign(
            share_of_localizer=table["n_diagnostic"] / table["size"],
            dice=2 * table["n_diagnostic"] / (table["size"] + table.pop("total")),
        )

    def areas(self, parcels: Mapping[str, Ints]) -> pd.DataFrame:
        """Tabulate each class's diagnostic features by area."""
        places, outside = self._places(parcels), np.ones(len(self.features), bool)
        outside[np.concatenate([*places.values()])] = False
        if outside.any():
            places.setdefault(OUTSIDE, np.flatnonzero(outside))
        table = self._count(places, "area").drop(columns="total")
        return table.assign(enrichment=table["share"] * len(self.features) / table["size"])

    def _places(self, regions: Mapping[str, Ints]) -> dict[str, Ints]:
        each = ((name, own, np.searchsorted(self.features[:-1], own)) for name, own in regions.items())
        return {name: np.unique(places[self.features[places] == own]) for name, own, places in each}

    def _count(self, regions: Mapping[str, Ints], noun: str) -> pd.DataFrame:
        passed = self.values > self.thresholds[:, None]
        rows = [
            (name, region, len(inside), np.count_nonzero(own[inside]), total)
            for name, own, total in zip(self.classes, passed, passed.sum(axis=1), strict=True)
            for region, inside in regions.items()
        ]
        table = pd.DataFrame(rows, columns=["class", noun, "size", "n_diagnostic", "total"])
        return table.assign(share=table["n_diagnostic"] / table["total"])


def map_classes(analysis: Analysis, usable: Usable, sizes: Ints, details: Mapping[str, Any], cut: Cut) -> ClassMaps:
    """Average each class's support vectors with the weights α, over the features that each fold kept.

    With two classes, the SVM's weights are the difference of the two means, times the sum of either class's α.
    """
    design, steps = analysis.design, cut.steps(sizes, details["merits"])
    is_class = design.layout.codes == np.arange(analysis.n_classes)[:, None]
    values = np.zeros((analysis.n_classes, len(usable.features)))
    for fold, step, last_step, support in zip(
        design.folds, steps, details["last_step"], details["support"], strict=True
    ):
        kept, alphas = np.flatnonzero(last_step >= step), is_class * support[step].astype(float)
        columns = usable.columns[kept].astype(float)
        if getattr(analysis.model, "scaling", None) == "zscore":
            spread = columns[:, fold.train].std(axis=1, keepdims=True)
            columns /= np.where(spread > 0, spread, np.inf)
        values[:, kept] += alphas / alphas.sum(axis=1, keepdims=True) @ columns.T / len(steps)
    # A feature that was dropped, or that lies below rest, is never diagnostic of a class.
    thresholds = np.maximum(np.quantile(values, cut.quantile, axis=1, method="interpolated_inverted_cdf"), 0)
    chosen = pd.DataFrame({"n_features": sizes[details["merits"].argmax(axis=1)], "n_features_mapped": sizes[steps]})
    return ClassMaps(values, thresholds, chosen, design.classes.text, usable.features, _notes(usable, cut))


def _notes(usable: Usable, cut: Cut) -> list[Note]:
    size = (
        f"the largest size of at most {cut.n_features:,} features"
        if cut.n_features
        else f"the size that its inner folds chose among those of at least {200 * (1 - cut.quantile):.3g}% of features"
    )
    text = (
        f"Each class's diagnosticity was the α-weighted mean of its support vectors, in each fold at {size}, with "
        f"dropped features set to 0. Its mean over folds was cut at its {cut.quantile:g} quantile (Hyndman and Fan "
        "1996, type 4), which describes the model and is not a test."
    )
    notes = [Note("method", "Diagnosticity", text)]
    if has_raw_intensities(usable.columns.T, np.ones(usable.columns.shape[1], bool)):
        text = (
            "The patterns are raw intensities, so the class maps show how bright the features are, and not how they "
            "respond. Accuracy, survival and activation are not affected. Give the series, or z-score against rest."
        )
        notes.append(warn("Diagnosticity", text))
    return notes
