"""The loop over folds that the linear models share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from voxlight.design.folds import Fold
from voxlight.design.sets import Sets
from voxlight.jit.vectors import Floats
from voxlight.models.base import Data, Decisions, Targets, blank, count_classes
from voxlight.models.scaling import Scaling, scale, split_for_scaling


@dataclass(frozen=True, eq=False)
class Fit:
    """One fold's work: train on each set under each labeling, and write the scores to ``out[..., at:]``."""

    scaled: Floats
    sets: Sets
    labels: Targets
    """Of the training samples."""
    n_classes: int
    n_test: int
    out: Floats
    at: int

    @property
    def n_train(self) -> int:
        """The number of training samples."""
        return self.labels.shape[1]


def decide_by_fold(
    learn: Callable[[Fit], int],
    scaling: Scaling,
    data: Data,
    sets: Sets,
    folds: Sequence[Fold],
    targets: Targets,
    n_scores: int | None = None,
) -> Decisions:
    """Scale the data for each fold and hand it to ``learn``, which returns how many fits did not converge."""
    decisions, places = blank(sets, folds, targets, n_scores)
    n_classes = count_classes(targets)
    for part, columns, own in split_for_scaling(data, sets, scaling):
        for fold, place in zip(folds, places, strict=True):
            scaled, labels = scale(columns, fold, scaling == "zscore"), targets.take(fold.train, axis=1)
            fit = Fit(scaled, own, labels, n_classes, len(fold.test), decisions.values[part], place.start)
            decisions.n_unconverged += learn(fit)
    return decisions
