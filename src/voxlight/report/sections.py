"""The sections that a report on decoding can list."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from voxlight.report.histograms import map_histogram, null_histogram
from voxlight.report.page import Confusion, Figure, Section, Table
from voxlight.report.wording import counted, percent

Scores = NDArray[np.floating]
_BALANCED = "Balanced accuracy is the mean over classes of the share of held-out samples labelled correctly."
_NO_NULL = "No permuted labelings were run, so there is no null distribution."


def null_section(accuracy: float, chance: float, null: Scores) -> Section:
    """Show one accuracy against its null distribution."""
    figure = null_histogram(null, accuracy, chance, of="Balanced accuracy")
    if not null.size:
        caption = "Chance is taken as one over the number of classes."
        return Section("Accuracy", f"{_BALANCED} {_NO_NULL}", [Figure(figure, caption)])
    low, high = np.quantile(null, [0.025, 0.975])
    caption = (
        f"Grey: the whole cross-validation run again on {counted(null.size, 'permuted labeling')}. Chance is "
        f"their mean, and the middle 95% scored from {percent(low)} to {percent(high)}."
    )
    return Section("Accuracy against its null", _BALANCED, [Figure(figure, caption)])


def map_null_section(accuracy: Scores, chance: float, null_max: Scores, null_maps: Scores) -> Section:
    """Show the accuracies of the computed centres against those of permuted maps."""
    spread = f"Accuracy over {counted(accuracy.size, 'centre')}."
    if not null_max.size:
        figure = Figure(map_histogram(accuracy, null_maps), spread)
        return Section("Accuracy", f"{_BALANCED} {_NO_NULL}", [figure])
    text = (
        f"{_BALANCED} The best of many spheres scores above chance even in noise, so each centre is judged "
        "against the best centre of each permuted map. That controls the family-wise error (FWE)."
    )
    best = null_histogram(
        null_max, accuracy.max(), chance, of="Highest balanced accuracy in the map", width=0.49
    )
    caption = (
        f"The best centre under {counted(null_max.size, 'permuted labeling')}. Where accuracies tie, the "
        "test compares the classifier's margins, if it has them."
    )
    figures = [
        Figure(best, caption, 0.49),
        Figure(map_histogram(accuracy, null_maps, width=0.49), spread, 0.49),
    ]
    return Section("Accuracy against its null", text, figures)


def confusion_section(confusion: pd.DataFrame, text: str) -> Section:
    """Show which classes were taken for which."""
    caption = (
        "Counts of held-out samples, shaded by their share of the row. Recall is the share that was right."
    )
    block = Confusion([str(name) for name in confusion.index], confusion.to_numpy().tolist(), caption)
    return Section("Confusion matrix", text, [block])


def counts_section(counts: pd.DataFrame) -> Section:
    """Show the class × run table."""
    rows = [
        [str(name), *map(str, row), str(sum(row))]
        for name, row in zip(counts.index, counts.to_numpy().tolist(), strict=True)
    ]
    text = "The samples of each class in each run. Check them against the experiment that you ran."
    return Section(
        "Classes and runs", text, [Table(["Class \\ run", *map(str, counts.columns), "All"], rows)]
    )
