"""Bilinear logistic regression as a model for the engine."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from voxlight.data.errors import positive_number, whole_number
from voxlight.design.folds import Fold
from voxlight.design.sets import Sets
from voxlight.models.base import Cost, Data, Decisions, Size, Targets, blank
from voxlight.models.bilinear.fitting import Training

MAX_RANK = 20


@dataclass(frozen=True)
class Bilinear:
    """For two classes, and sets whose columns are features × lags with the lag varying fastest."""

    n_lags: int
    rank: int = 1
    penalty: float | None = None

    def __post_init__(self) -> None:
        whole_number("rank", self.rank, 1, min(self.n_lags, MAX_RANK))
        if self.penalty is not None:
            positive_number("penalty", self.penalty)

    def describe(self) -> str:
        strength = (
            f"of strength {self.penalty:g}"
            if self.penalty
            else "whose strength was chosen by the held-out margin in folds within the training samples"
        )
        return (
            f"bilinear logistic regression of rank {self.rank} (balanced class weights, each feature scaled by its "
            f"deviation in the training samples), with a Laplace prior on the spatial weights {strength}"
        )

    def cost(self, size: Size) -> Cost:
        entries = size.n_train * size.n_features
        return Cost(1e-8 * entries, self.rank * (2e-5 + 1e-8 * entries))

    def decide(self, data: Data, sets: Sets, folds: Sequence[Fold], targets: Targets) -> Decisions:
        decisions, places = blank(sets, folds, targets)
        penalties, counts = np.empty((2, len(sets), len(folds)))
        for s in range(len(sets)):
            matrices = data[:, sets[s]].reshape(len(data), -1, self.n_lags)
            for f, (fold, place) in enumerate(zip(folds, places, strict=True)):
                training = Training.of(matrices, fold)
                fits, chosen, failures = training.fit(targets, self.rank, self.penalty)
                decisions.values[s, :, 0, place] = training.score(matrices[fold.test], fits)
                decisions.n_unconverged += failures
                penalties[s, f], counts[s, f] = chosen[0], np.count_nonzero(fits.take(np.arange(1)).weights())
        decisions.chosen = {"penalty": penalties, "n_weights": counts}
        return decisions
