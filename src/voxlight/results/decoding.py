"""The result of decoding one set of features."""

from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from voxlight.data.errors import InputError, unknown
from voxlight.data.notes import Note
from voxlight.data.surface import Space
from voxlight.report.answers import decoding_answer, subject
from voxlight.report.page import Answer, Page, Section
from voxlight.report.wording import p_text, percent
from voxlight.results.saving import Result
from voxlight.results.versions import software_versions


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class DecodingResult(Result):
    """How well a classifier told the classes apart in held-out data.

    Attributes
    ----------
    accuracy : float
        Balanced accuracy: the mean over classes of recall, pooled over folds.
    chance : float
        The mean of the null, or one over the number of classes without permutations.
    p_value : float
        NaN without permutations.
    null : array of shape (n_labelings,)
        The accuracy of each labeling but the true one.
    predictions : DataFrame
        A row for each test of a sample: ``sample``, ``fold``, ``true`` and ``predicted``.
    decisions : DataFrame
        The scores behind each row of ``predictions``, with a column for each class. Two classes have one
        column, named for the class that positive values favour.
    confusion : DataFrame
        Counts, with true classes as rows and predicted classes as columns.
    recall : Series
        For each class.
    auc : float
        The area under the ROC curve of all folds' scores together; for several classes, the mean of each
        against the rest.
    null_interval : (float, float)
        The middle 95% of the null.
    probabilities : DataFrame or None
        Each true class's (rows) mean probability of each class, if the model gives probabilities.
    chosen : DataFrame or None
        A row for each fold, with the C, penalty, or number of features or components that was learned.
    level_accuracy : Series or None
        With ``across``, the accuracy on each level after training on the others.
    level_confusion, level_probabilities : dict of DataFrame, or None
        With ``across``, ``confusion`` and ``probabilities`` for each held-out level. ``level_matrices`` has both as
        one table.
    surrogates : array of shape (n_surrogates, n_levels, n_classes, n_classes), or None
        The probabilities under up to 1,000 permuted labelings, for `agreement`.
    draw_accuracy, pooled_units : array and DataFrame, or None
        For a pseudopopulation, the accuracy of each draw, and the units with whether they had trials enough. Its
        ``predictions`` have a column ``draw``, and their samples are pseudo-trials.
    transfer : DataFrame or None
        With ``across``, the accuracy after training on one level (rows) and testing on one (columns).
    weights, activation : array of shape (n_features,) or (n_classes, n_features), or None
        For a linear model fitted to all samples: its weights on the scaled features, and its activation
        patterns (Haufe et al. 2014). With two classes, positive values favour the second. NaN where unused.
    features : array of int
        The features that were used.
    classes : tuple of str
    counts : DataFrame
        The number of samples of each class (rows) in each run (columns).
    notes : tuple of Note
        Methods, choices made for the user, and warnings.
    settings, versions : dict
    """

    accuracy: float
    chance: float
    p_value: float
    null: NDArray[np.floating]
    predictions: pd.DataFrame
    confusion: pd.DataFrame
    decisions: pd.DataFrame
    auc: float
    features: NDArray[np.integer]
    n_features: int
    space: Space | None = None
    probabilities: pd.DataFrame | None = None
    chosen: pd.DataFrame | None = None
    level_accuracy: pd.Series | None = None
    level_confusion: dict[str, pd.DataFrame] | None = None
    level_probabilities: dict[str, pd.DataFrame] | None = None
    surrogates: NDArray[np.floating] | None = None
    draw_accuracy: NDArray[np.floating] | None = None
    pooled_units: pd.DataFrame | None = None
    transfer: pd.DataFrame | None = None
    feature_weights: NDArray[np.floating] | None = None
    feature_activation: NDArray[np.floating] | None = None
    feature_deviation: NDArray[np.floating] | None = None
    classes: tuple[str, ...]
    counts: pd.DataFrame
    notes: tuple[Note, ...]
    settings: dict[str, Any]
    versions: dict[str, str] = field(default_factory=software_versions)

    MAPS: ClassVar[tuple[str, ...]] = ("weights", "activation")
    TABLES: ClassVar[tuple[str, ...]] = (
        "predictions",
        "decisions",
        "confusion",
        "counts",
        "probabilities",
        "chosen",
        "transfer",
        "level_matrices",
        "pooled_units",
    )

    @property
    def recall(self) -> pd.Series:
        """The share of each class's tests that were right."""
        return (np.diag(self.confusion) / self.confusion.sum(axis="columns")).rename("recall")

    @property
    def level_matrices(self) -> pd.DataFrame | None:
        """A row for each held-out level, true class and predicted class, with the count and any probability."""
        kinds = {"count": self.level_confusion, "probability": self.level_probabilities}
        cells = {
            kind: pd.concat(matrices, names=["level", "true"]).rename_axis(columns="predicted").stack()
            for kind, matrices in kinds.items()
            if matrices
        }
        return pd.DataFrame(cells).reset_index() if cells else None

    @property
    def null_interval(self) -> tuple[float, float]:
        """The middle 95% of the null, or NaN without permutations."""
        low, high = np.quantile(self.null, [0.025, 0.975]) if self.null.size else (np.nan, np.nan)
        return float(low), float(high)

    @property
    def weights(self) -> NDArray[np.floating] | None:
        """What the decoder uses, which is not where the signal is."""
        return self._spread(self.feature_weights)

    @property
    def activation(self) -> NDArray[np.floating] | None:
        """How each feature varies with the decoder's score."""
        return self._spread(self.feature_activation)

    @property
    def answer(self) -> Answer:
        """The finding in a sentence."""
        what = subject(self.classes, self.settings)
        return decoding_answer(what, self.accuracy, self.chance, self.p_value, self.settings)

    def to_image(self, name: str = "activation") -> Any:
        """Make an image of "weights" or "activation", with a volume for each class if there are more than two."""
        if name not in self.MAPS:
            raise unknown("map", name, self.MAPS)
        if self.space is None or getattr(self, name) is None:
            raise InputError(
                f"There is no {name} map. It takes patterns from images, and an SVM, ridge, LDA or logistic model."
            )
        return self.space.to_image(getattr(self, name).T)

    def summary(self) -> dict[str, Any]:
        """Give the key numbers, which head ``summary.json``."""
        levels = {} if self.level_accuracy is None else {"level_accuracy": self.level_accuracy.to_dict()}
        tested = {"accuracy": self.accuracy, "chance": self.chance, "p_value": self.p_value}
        return tested | {"null_interval": self.null_interval, "auc": self.auc, "recall": self.recall.to_dict()} | levels

    def page(self) -> Page:
        """List what the report shows."""
        from voxlight.report import map_sections, sections

        facts = {
            "Balanced accuracy": percent(self.accuracy),
            "Chance": percent(self.chance),
            "p": p_text(self.p_value),
            "AUC": f"{self.auc:.3f}",
            "Samples × features": "{n_samples:,} × {n_features:,}".format_map(self.settings),
        }
        body = [
            sections.null_section(self.accuracy, self.chance, self.null, self.null_interval),
            sections.confusion_section(self.confusion, "Predictions pooled over all folds."),
        ]
        if self.probabilities is not None:
            body.append(sections.probabilities_section(self.probabilities))
        if self.level_accuracy is not None and self.transfer is not None:
            body.append(sections.levels_section(self.settings["across"], self.level_accuracy, self.transfer))
        if self.level_confusion is not None:
            matrices = self.level_probabilities or self.level_confusion
            body.append(
                sections.level_matrices_section(self.settings["across"], matrices, self.probabilities is not None)
            )
        if self.chosen is not None:
            body.append(sections.chosen_section(self.chosen))
        if (
            self.space
            and map_sections.can_draw(self.space)
            and self.weights is not None
            and self.activation is not None
        ):
            maps = self.weights, self.activation, self._spread(self.feature_deviation)
            body.append(map_sections.weights_section(self.space, *maps, self.classes))
        return Page("Decoding", self.answer, facts, [*body, self.samples_section()])

    def samples_section(self) -> Section:
        """Show what was decoded, for the user to check."""
        from voxlight.report import sections

        if self.pooled_units is None:
            return sections.counts_section(self.counts)
        return sections.pool_section(self.pooled_units, self.settings)

    def _spread(self, values: NDArray[np.floating] | None) -> NDArray[np.floating] | None:
        if values is None:
            return None
        maps = np.full((len(values), self.n_features), np.nan)
        maps[:, self.features] = values
        return maps[0] if len(maps) == 1 else maps
