"""The sections that a report on decoding can list."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from voxlight.report.histograms import map_histogram, null_histogram
from voxlight.report.page import Confusion, Figure, Section, Table
from voxlight.report.units.matrices import matrix_grid
from voxlight.report.wording import counted, percent

Scores = NDArray[np.floating]
_BALANCED = "Balanced accuracy is the mean over classes of the share of held-out samples labelled correctly."
_NO_NULL = "No permuted labelings were run, so there is no null distribution."


def null_section(accuracy: float, chance: float, null: Scores, interval: tuple[float, float]) -> Section:
    """Show one accuracy against its null distribution."""
    figure = null_histogram(null, accuracy, chance, of="Balanced accuracy")
    if not null.size:
        caption = "Chance is taken as one over the number of classes."
        return Section("Accuracy", f"{_BALANCED} {_NO_NULL}", [Figure(figure, caption)])
    low, high = interval
    caption = (
        f"Grey: the whole cross-validation run again on {counted(null.size, 'permuted labeling')}. Chance is "
        f"their mean, and the middle 95% scored from {percent(low)} to {percent(high)}."
    )
    return Section("Accuracy against its null", _BALANCED, [Figure(figure, caption)])


def map_null_section(accuracy: Scores, chance: float, null_max: Scores, null_maps: Scores, by_maximum: bool) -> Section:
    """Show the centres' accuracies against those of permuted maps, and against their best if that is the test."""
    spread = f"Accuracy over {counted(accuracy.size, 'centre')}."
    if not null_max.size:
        figure = Figure(map_histogram(accuracy, null_maps), spread)
        return Section("Accuracy", f"{_BALANCED} {_NO_NULL}", [figure])
    if not by_maximum:
        text = f"{_BALANCED} Clusters are judged against the strongest of each permuted map, which controls the FWE."
        return Section("Accuracy against its null", text, [Figure(map_histogram(accuracy, null_maps), spread)])
    text = (
        f"{_BALANCED} The best of many spheres scores above chance even in noise, so each centre is judged "
        "against the best centre of each permuted map. That controls the family-wise error (FWE)."
    )
    best = null_histogram(null_max, accuracy.max(), chance, of="Highest balanced accuracy in the map", width=0.49)
    caption = (
        f"The best centre under {counted(null_max.size, 'permuted labeling')}; chance is that of one centre. "
        "Where accuracies tie, the test compares the classifier's margins, if it has them."
    )
    figures = [
        Figure(best, caption, 0.49),
        Figure(map_histogram(accuracy, null_maps, width=0.49), spread, 0.49),
    ]
    return Section("Accuracy against its null", text, figures)


def confusion_section(confusion: pd.DataFrame, text: str) -> Section:
    """Show which classes were taken for which."""
    caption = "Counts of held-out samples, shaded by their share of the row. Recall is the share that was right."
    block = Confusion([str(name) for name in confusion.index], confusion.to_numpy().tolist(), caption)
    return Section("Confusion matrix", text, [block])


def probabilities_section(probabilities: pd.DataFrame) -> Section:
    """Show how sure the model was."""
    text = "The mean probability that the model gave each class (columns), for held-out samples of each true class."
    return Section("Probabilities", text, [number_table("True class", probabilities, percent)])


def levels_section(across: str, accuracy: pd.Series, transfer: pd.DataFrame) -> Section:
    """Show how training on some levels carries over to others."""
    table = pd.concat([accuracy.to_frame("All other levels").T, transfer])
    text = (
        f"Balanced accuracy on each level of {across} (columns), after training on other folds. None is tested alone."
    )
    return Section("Across levels", text, [number_table("Trained on", table, percent)])


def level_matrices_section(across: str, matrices: Mapping[str, pd.DataFrame], probabilities: bool) -> Section:
    """Show what was taken for what at each held-out level."""
    what = "mean probability given to" if probabilities else "share of tests labelled as"
    text = f"For each held-out level of {across}, the {what} each class (columns), by the true class (rows)."
    return Section("Each held-out level", text, [matrix_grid([(name, each) for name, each in matrices.items()], what)])


def pool_section(units: pd.DataFrame, settings: Mapping[str, Any]) -> Section:
    """Show how many units had trials enough for a pseudopopulation."""
    by_area = units.groupby(units["area"].astype(object).fillna("n/a"), sort=False)
    rows = [
        [str(area), *(f"{n:,}" for n in (own["session"].nunique(), len(own), own["kept"].sum(), (~own["kept"]).sum()))]
        for area, own in by_area
    ]
    text = (
        f"Each draw took {settings['n_trials']} trials of every condition ({' × '.join(settings['conditions'])}) "
        "from each unit. Units with fewer were lost."
    )
    return Section("The pseudopopulation", text, [Table(["Area", "Sessions", "Units", "Kept", "Lost"], rows)])


def chosen_section(chosen: pd.DataFrame) -> Section:
    """Show the range of what was learned in the training folds."""
    table = chosen.agg(["min", "median", "max"]).T.set_axis(["Lowest", "Median", "Highest"], axis="columns")
    text = "Each was chosen on a training fold alone, and chosen again under each permuted labeling."
    return Section("Chosen in the folds", text, [number_table("Setting", table, "{:.4g}".format)])


def number_table(corner: str, table: pd.DataFrame, spell: Callable[[float], str]) -> Table:
    """Show a table of numbers with its labels."""
    rows = [
        [str(name), *("n/a" if np.isnan(cell) else spell(cell) for cell in row)]
        for name, *row in table.itertuples(name=None)
    ]
    return Table([corner, *map(str, table.columns)], rows)


def counts_section(counts: pd.DataFrame) -> Section:
    """Show the class × run table."""
    rows = [
        [str(name), *map(str, row), str(sum(row))]
        for name, row in zip(counts.index, counts.to_numpy().tolist(), strict=True)
    ]
    text = "The samples of each class in each run. Check them against the experiment that you ran."
    return Section("Classes and runs", text, [Table(["Class \\ run", *map(str, counts.columns), "All"], rows)])
