"""Decoding of a pseudopopulation as a measure.

A labeling changes which recorded trials fill the pseudo-trials, and the pseudo-trials keep their labels. So each
resample of each labeling is one more feature set, and a model fits many of them in one call.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from math import ceil

import numpy as np

from voxlight.design.draws import Draws, gather
from voxlight.design.folds import Fold, tested
from voxlight.design.sets import Sets
from voxlight.engine.decoding import score_decisions
from voxlight.engine.sources import Source
from voxlight.engine.surrogates import Surrogates
from voxlight.engine.sweep import Schedule, Scores
from voxlight.jit.vectors import Floats, Ints
from voxlight.models.base import Cost, Decisions, Model, Size, Targets, count_classes

_STEP_S = 0.15
_BATCH_VALUES = 1 << 20  # of data in one call of the model: fewer lose time to Python, and more leave the cache
_STEP_DECISIONS = 1 << 23
_TILE_SCORES = 1 << 21


class Recorded(Source):
    """Rates as records × bins. It lists each of its sets once for each draw, by the features' own numbers."""

    def take(self, start: int, stop: int) -> tuple[Floats, Sets]:
        return self.columns, self.list_sets(start, stop)


@dataclass(frozen=True, eq=False)
class _Part:
    labelings: Ints
    scores: Floats  # (2, n_sets, n_labelings): accuracy and margin
    true: dict[str, Floats]
    surrogates: tuple[Ints, Floats] | None
    n_unconverged: int


@dataclass(frozen=True, eq=False)
class Resampling:
    """Balanced accuracy pooled over the folds of all resamples. The decisions list one resample after another."""

    model: Model
    folds: Sequence[Fold]
    labels: Targets
    """Shape (1, n_pseudo_trials)."""
    draws: Draws
    starts: Ints
    """Each unit's first record."""
    ensembles: Ints
    resamples: Callable[[int], Iterator[Ints]]
    """The picks of each resample, for a labeling's number."""
    n_labelings: int
    surrogates: Surrogates | None = None

    def schedule(self, source: Source) -> Schedule:
        cost, n_fits = self._cost(source), len(self.folds) * self.draws.n_resamples
        each = n_fits * (cost.shared + cost.each + 2e-9 * self.labels.size * source.typical_size)
        per_set = self.draws.n_resamples * len(tested(self.folds)) * count_classes(self.labels)
        wanted = max(int(_STEP_S / each), getattr(self.model, "sets_together", 1))
        size = max(min(wanted, source.n_sets, _STEP_DECISIONS // per_set, _TILE_SCORES // self.n_labelings), 1)
        together = max(min(int(_STEP_S / each / size), _STEP_DECISIONS // (per_set * size)), 1)
        steps = np.array_split(np.arange(self.n_labelings), ceil(self.n_labelings / together))
        return Schedule(size, steps, source.n_sets * self.n_labelings * each)

    def _cost(self, source: Source) -> Cost:
        n_train, n_test = (max(len(getattr(fold, side)) for fold in self.folds) for side in ("train", "test"))
        size = source.typical_size
        return self.model.cost(Size(n_train, n_test, size, size, count_classes(self.labels), 1))

    def step(self, data: Floats, sets: Sets, step: Ints) -> _Part:
        n_draws, n_resamples = self.draws.n_draws, self.draws.n_resamples
        n_sets, tests = len(sets) // n_draws, np.tile(tested(self.folds), n_resamples)
        by_draw = [_own_columns([sets[s * n_draws + d] for s in range(n_sets)]) for d in range(n_draws)]
        jobs = (
            (picks, *by_draw[number // self.draws.repeats])
            for labeling in step.tolist()
            for number, picks in enumerate(self.resamples(labeling))
        )
        together, fits = max(_BATCH_VALUES // (self.labels.size * len(by_draw[0][0])), 1), []
        while batch := list(islice(jobs, together)):
            fits.append(self._decide(data, batch))
        values = np.concatenate([each.values[:, 0] for each in fits])
        values = values.reshape(len(step), n_resamples, n_sets, *values.shape[1:]).transpose(2, 0, 3, 1, 4)
        values, truth = np.ascontiguousarray(values).reshape(*values.shape[:3], -1), self.labels[0, tests]
        scores = np.reshape(score_decisions(values.reshape(-1, *values.shape[2:]), truth), (2, n_sets, -1))
        scores[1] *= all(each.graded for each in fits)
        true, kept = {}, None
        if step[0] == 0:
            for name in fits[0].chosen:
                chosen = np.concatenate([each.chosen[name] for each in fits])[: n_resamples * n_sets]
                true[name] = np.hstack(np.split(chosen, n_resamples))
            true |= {"decisions": values[:, 0].copy(), "size": by_draw[0][1].sizes}
        if self.surrogates is not None:
            kept = self.surrogates.pick(step, self.surrogates.sum(values, np.tile(truth, (len(step), 1)), tests))
        return _Part(step, scores, true, kept, sum(each.n_unconverged for each in fits))

    def _decide(self, data: Floats, batch: list[tuple[Ints, Ints, Sets]]) -> Decisions:
        ends = np.cumsum([0, *(len(features) for _, features, _ in batch)])
        columns = np.empty((ends[-1], self.labels.size))
        for (picks, features, _), start, stop in zip(batch, ends, ends[1:], strict=False):
            gather(data, self.starts, self.ensembles, features, picks, columns[start:stop])
        sizes = np.concatenate([own.sizes for *_, own in batch])
        indices = np.concatenate([own.indices + start for (*_, own), start in zip(batch, ends, strict=False)])
        return self.model.decide(columns.T, Sets.sized(sizes, indices), self.folds, self.labels)

    def finish(self, parts: Iterator[_Part]) -> Scores:
        each = list(parts)
        accuracy, margins = np.concatenate([part.scores for part in each], axis=2)
        details = each[0].true
        if self.surrogates is not None:
            details["surrogates"] = self.surrogates.join([part.surrogates for part in each if part.surrogates])
        return Scores(accuracy, margins, details, sum(part.n_unconverged for part in each))


def _own_columns(members: list[Ints]) -> tuple[Ints, Sets]:
    """Give the features that some sets need, and the sets as places among those."""
    features, places = np.unique(np.concatenate(members), return_inverse=True)
    return features.astype(np.intp), Sets.sized([len(own) for own in members], places)
