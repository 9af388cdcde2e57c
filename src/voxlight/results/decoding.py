"""The result of decoding one set of features."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from voxlight.data.notes import Note
from voxlight.io.output import Folder
from voxlight.report.answers import decoding_answer, warning_count
from voxlight.report.page import Answer, Page
from voxlight.report.wording import contrast, p_text, percent
from voxlight.results.archive import same
from voxlight.results.saving import save_result
from voxlight.results.versions import software_versions


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class DecodingResult:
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
    confusion : DataFrame
        Counts, with true classes as rows and predicted classes as columns.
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
    classes: tuple[str, ...]
    counts: pd.DataFrame
    notes: tuple[Note, ...]
    settings: dict[str, Any]
    versions: dict[str, str] = field(default_factory=software_versions)

    MAPS: ClassVar[tuple[str, ...]] = ()
    TABLES: ClassVar[tuple[str, ...]] = ("predictions", "confusion", "counts")

    @property
    def answer(self) -> Answer:
        """The finding in a sentence."""
        what = contrast(self.classes, self.settings["target"])
        return decoding_answer(what, self.accuracy, self.chance, self.p_value, self.settings)

    def summary(self) -> dict[str, Any]:
        """Give the key numbers, which head ``summary.json``."""
        return {"accuracy": self.accuracy, "chance": self.chance, "p_value": self.p_value}

    def page(self) -> Page:
        """List what the report shows."""
        from voxlight.report import sections

        facts = {
            "Balanced accuracy": percent(self.accuracy),
            "Chance": percent(self.chance),
            "p": p_text(self.p_value),
            "Samples × features": "{n_samples:,} × {n_features:,}".format_map(self.settings),
        }
        body = [
            sections.null_section(self.accuracy, self.chance, self.null),
            sections.confusion_section(self.confusion, "Predictions pooled over all folds."),
            sections.counts_section(self.counts),
        ]
        return Page("Decoding", self.answer, facts, body)

    def save(self, folder: Folder) -> Path:
        """Write ``report.html``, ``summary.json``, tables, and an exact copy for `load_result`.

        Parameters
        ----------
        folder : path
            An earlier result there is replaced. Files that voxlight did not write never are.

        Returns
        -------
        folder : Path
        """
        return save_result(self, folder)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, DecodingResult) and same(self, other)

    def __repr__(self) -> str:
        return f"DecodingResult({self.answer.sentence}{warning_count(self.notes)})"
