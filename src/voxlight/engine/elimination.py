"""Recursive elimination as a measure: the accuracy at the size that inner folds choose."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from threading import Lock
from typing import Any

import numpy as np

from voxlight.data.errors import InputError
from voxlight.design.folds import Fold, Round, Rows, tested
from voxlight.design.sets import Sets
from voxlight.engine.decoding import score_decisions
from voxlight.engine.sources import Source
from voxlight.engine.sweep import Schedule, Scores
from voxlight.jit.vectors import Floats, Ints
from voxlight.models.base import Targets, count_classes
from voxlight.models.svm.elimination import Eliminator, Path, elimination_seconds
from voxlight.models.svm.model import SVM
from voxlight.models.wrappers.chain import inner_folds
from voxlight.stats.permutation import rank_scores

MAX_ELIMINATIONS = 2_000_000
MAX_NESTED = 30_000_000
"""Of folds × inner folds × training samples."""
_PREPARING = Lock()


@dataclass(frozen=True, eq=False)
class _Use:
    """A fold, as the number of its training set and the places of its tests among that set's."""

    fold: Fold
    training: int
    places: Rows


class Elimination:
    """Scores one set of features. Its details describe the true labeling, with the folds on their second axis.

    A step is one elimination. Folds that train on the same samples share it: with folds by run, the inner fold of
    run a that tests run b is that of b that tests a.
    """

    def __init__(self, model: SVM, sizes: Ints, rounds: Sequence[Round], labelings: Targets) -> None:
        self._model, self._sizes, self._labelings = model, sizes, labelings
        self._eliminator: Eliminator | None = None
        _check_size([fold for each in rounds if each.labelings[0] == 0 for fold in each.folds], labelings)
        nests = [
            [[fold, *inner_folds(fold, labelings[each.labelings], "The nested estimate")] for fold in each.folds]
            for each in rounds
        ]
        self._trainings, uses = _share([fold for each in nests for nest in each for fold in nest])
        self._nests: list[list[list[_Use]]] = [[] for _ in labelings]
        for each, own in zip(rounds, nests, strict=True):
            shared = [list(islice(uses, len(nest))) for nest in own]
            for labeling in each.labelings:
                self._nests[labeling] += shared
        self._outer = {nest[0].training for nest in self._nests[0]}

    @property
    def seconds_each(self) -> float:
        """A guess at the time for one labeling, on one core."""
        size = len(self._trainings[0].train), int(self._sizes[0]), count_classes(self._labelings), len(self._sizes)
        return len(self._needed(0)) * elimination_seconds(*size)

    def schedule(self, source: Source) -> Schedule:
        steps = [(labeling, own) for labeling in range(len(self._labelings)) for own in self._needed(labeling)]
        return Schedule(1, steps, self.seconds_each * len(self._labelings))

    def step(self, data: Floats, sets: Sets, step: tuple[int, int]) -> Path:
        with _PREPARING:
            self._eliminator = self._eliminator or Eliminator(data, self._model, self._sizes)
        labeling, fold = step[0], self._trainings[step[1]]
        path = self._eliminator.trace(fold, self._labelings[labeling, fold.train], count_classes(self._labelings))
        if labeling == 0 and step[1] in self._outer:
            return path
        return replace(path, last_step=path.last_step[:0].copy(), support=path.support[:0].copy())

    def finish(self, parts: Iterator[Path]) -> Scores:
        values, margins = np.empty((2, 1, len(self._labelings)))
        details, n_unconverged = {}, 0
        for labeling, nests in enumerate(self._nests):
            needed, labels = self._needed(labeling), self._labelings[labeling]
            paths = dict(zip(needed, islice(parts, len(needed)), strict=True))
            n_unconverged += sum(path.n_unconverged for path in paths.values())
            merits = np.array([rank_scores(*_score(nest[1:], paths, labels)) for nest in nests])
            outer, best = [nest[0] for nest in nests], merits.argmax(axis=1)
            each = zip(outer, best, strict=True)
            decisions = np.hstack([paths[use.training].decisions[step][:, use.places] for use, step in each])[None]
            truth = labels[tested([use.fold for use in outer])]
            values[:, labeling], margins[:, labeling] = score_decisions(decisions, truth)
            if labeling == 0:
                details = _describe(outer, paths, labels) | {"decisions": decisions, "merits": merits[None]}
        return Scores(values, margins, details, n_unconverged)

    def _needed(self, labeling: int) -> list[int]:
        return sorted({use.training for nest in self._nests[labeling] for use in nest})


def _check_size(folds: Sequence[Fold], labelings: Targets) -> None:
    if (size := sum(len(np.unique(fold.groups)) * len(fold.train) for fold in folds)) > MAX_NESTED:
        raise InputError(
            f"The {len(folds):,} folds × their inner folds × training samples are {size:,}, and the limit is "
            f"{MAX_NESTED:,}. Use fewer folds, or fewer runs."
        )
    nests = ([fold, *inner_folds(fold, labelings[:1], "The nested estimate")] for fold in folds)
    if (count := len({each.train.tobytes() for nest in nests for each in nest}) * len(labelings)) > MAX_ELIMINATIONS:
        raise InputError(
            f"This takes {count:,} eliminations, and the limit is {MAX_ELIMINATIONS:,}. "
            "Lower n_permutations, or use fewer folds."
        )


def _share(folds: Sequence[Fold]) -> tuple[list[Fold], Iterator[_Use]]:
    """Make a fold for each distinct training set, which tests whatever its users do."""
    numbers: dict[bytes, int] = {}
    trainings: list[Fold] = []
    owners = [numbers.setdefault(fold.train.tobytes(), len(numbers)) for fold in folds]
    for fold, owner in zip(folds, owners, strict=True):
        if owner == len(trainings):
            trainings.append(fold)
        trainings[owner] = replace(trainings[owner], test=np.union1d(trainings[owner].test, fold.test))
    pairs = zip(folds, owners, strict=True)
    return trainings, (_Use(fold, owner, np.searchsorted(trainings[owner].test, fold.test)) for fold, owner in pairs)


def _score(uses: Sequence[_Use], paths: dict[int, Path], labels: Targets) -> tuple[Floats, Floats]:
    """Give the accuracy and margin at each size, pooled over some folds."""
    decisions = np.concatenate([paths[use.training].decisions[..., use.places] for use in uses], axis=2)
    return score_decisions(decisions, labels[tested([use.fold for use in uses])])


def _describe(outer: Sequence[_Use], paths: dict[int, Path], labels: Targets) -> dict[str, Any]:
    own = [paths[use.training] for use in outer]
    support = np.zeros((len(own), len(own[0].support), len(labels)), np.float32)
    for number, (use, path) in enumerate(zip(outer, own, strict=True)):
        support[number][:, use.fold.train] = path.support
    last_step = np.array([path.last_step for path in own])
    return {"curve": _score(outer, paths, labels)[0][None], "last_step": last_step[None], "support": support[None]}
