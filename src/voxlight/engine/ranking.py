"""The area under the ROC curve as a measure."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from voxlight.design.folds import Round, tested
from voxlight.design.sets import Sets
from voxlight.engine.decoding import Decoding
from voxlight.engine.sweep import Scores
from voxlight.jit.vectors import Floats
from voxlight.models.base import Decisions
from voxlight.stats.metrics import pooled_auc


@dataclass(frozen=True, eq=False)
class _Part:
    step: Round
    decisions: Decisions


class Ranking(Decoding):
    """The AUC of the scores of all folds together, for a source of few sets."""

    def step(self, data: Floats, sets: Sets, step: Round) -> _Part:  # type: ignore[override]
        return _Part(step, self._model.decide(data, sets, step.folds, self._labelings[step.labelings]))

    def finish(self, parts: Iterator[_Part]) -> Scores:  # type: ignore[override]
        done = list(parts)
        own: list[list[tuple[Floats, Floats]]] = [[] for _ in self._labelings]
        for part in done:
            rows = tested(part.step.folds)
            for place, labeling in enumerate(part.step.labelings):
                own[labeling].append((part.decisions.values[:, place], self._labelings[labeling, rows]))
        values = np.empty((len(done[0].decisions.values), len(own)))
        for labeling, pieces in enumerate(own):
            scores, truth = (np.concatenate(each, axis=-1) for each in zip(*pieces, strict=True))
            values[:, labeling] = [pooled_auc(truth, each) for each in scores]
        true = [part.decisions for part in done if part.step.labelings[0] == 0]
        details = {name: np.hstack([each.chosen[name] for each in true]) for name in true[0].chosen}
        details["decisions"] = np.concatenate([scores for scores, _ in own[0]], axis=-1)
        return Scores(values, np.zeros_like(values), details, sum(part.decisions.n_unconverged for part in done))
