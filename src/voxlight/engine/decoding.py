"""Cross-validated decoding as a measure."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import ceil, lcm

import numpy as np

from voxlight.design.folds import Fold, Round, tested
from voxlight.design.sets import Sets
from voxlight.design.splitting import count_tests
from voxlight.engine.sources import Source
from voxlight.engine.sweep import Schedule, Scores
from voxlight.jit.compiler import kernel
from voxlight.jit.vectors import Floats, Ints
from voxlight.models.base import Cost, Decisions, Model, Size, Targets, count_classes, count_scores

_STEP_S = (0.03, 0.15)  # shorter steps lose time to Python; longer ones leave workers idle at the end
_TILE_SCORES = 1 << 21
_STEP_DECISIONS = 1 << 23
_TILE_MEMBERS = 1 << 22


@dataclass(frozen=True, eq=False)
class _Part:
    labelings: Ints
    sums: Floats  # (3, n_sets, n_labelings): weighted hits, Σy·d and Σd²
    true: Decisions  # of the true labeling, if this step has it
    sizes: Ints


class Decoding:
    """Balanced accuracy pooled over folds, with the normalised margin of the decisions to break ties."""

    def __init__(self, model: Model, rounds: Sequence[Round], labelings: Targets) -> None:
        self._model, self._rounds, self._labelings = model, rounds, labelings
        counts = count_tests(rounds, labelings)
        self._n_tests = counts.sum(axis=1)
        self._weights = _weigh_hits(counts)
        self._perfect = (self._weights * counts).sum(axis=1)

    def schedule(self, source: Source) -> Schedule:
        n_sets, n_features, n_classes = source.n_sets, source.typical_size, self._count_classes()
        costs = [self._cost(_size(each, source, n_classes)) for each in self._rounds]
        per_set = sum(_seconds(each, cost) for each, cost in zip(self._rounds, costs, strict=True))
        seconds, n_decisions = self._step_limits()
        step_s = float(np.clip(n_sets * per_set / 30, *seconds))
        batch = costs[0].batch
        size = max(int(step_s / per_set) // batch, 1) * batch
        per_labeling = count_scores(n_classes) * int(self._n_tests.max())
        limits = (
            _TILE_SCORES // len(self._labelings),
            _STEP_DECISIONS // per_labeling,
            _TILE_MEMBERS // n_features,
        )
        size = max(min(size, n_sets, *limits), 1)
        most = max(n_decisions // (size * per_labeling), 1)
        steps = [s for r, cost in zip(self._rounds, costs, strict=True) for s in _cut(r, cost, step_s / size, most)]
        return Schedule(size, steps, n_sets * per_set)

    def step(self, data: Floats, sets: Sets, step: Round) -> _Part:
        targets = self._labelings[step.labelings]
        sums, decisions = self._sum(data, sets, step.folds, targets, self._weights[step.labelings])
        decisions.values = decisions.values[:, : int(step.labelings[0] == 0)].copy()
        return _Part(step.labelings, sums, decisions, sets.sizes)

    def _count_classes(self) -> int:
        return count_classes(self._labelings)

    def _conclude(self, sums: Floats) -> tuple[Floats, Floats]:
        """Turn the sums over all folds into the scores and their margins."""
        return sums[0] / self._perfect, _margins(sums, self._n_tests)

    def _step_limits(self) -> tuple[tuple[float, float], int]:
        """Give the range of a step's seconds, and the most decisions that it may make in all."""
        return _STEP_S, _STEP_DECISIONS

    def _cost(self, size: Size) -> Cost:
        return self._model.cost(size)

    def _sum(
        self, data: Floats, sets: Sets, folds: Sequence[Fold], targets: Targets, weights: Floats
    ) -> tuple[Floats, Decisions]:
        """Do a step's arithmetic. The decisions need cover only the first labeling."""
        decisions = self._model.decide(data, sets, folds, targets)
        truth = targets.take(tested(folds), axis=1)
        sums, work = np.zeros((3, len(sets), len(targets))), np.empty((2, truth.shape[1]))
        _score(decisions.values, truth, weights, work, sums)
        if not decisions.graded:
            sums[1] = 0
        return sums, decisions

    def finish(self, parts: Iterator[_Part]) -> Scores:
        sums, true, n_unconverged = None, [], 0
        for part in parts:
            if sums is None:
                sums = np.zeros((3, len(part.sizes), len(self._labelings)))
            first, last = part.labelings[[0, -1]]
            sums[:, :, slice(first, last + 1) if last - first < len(part.labelings) else part.labelings] += part.sums
            n_unconverged += part.true.n_unconverged
            if first == 0:
                true.append(part.true)
        assert sums is not None
        details = {name: np.hstack([each.chosen[name] for each in true]) for name in true[0].chosen}
        details |= {
            "decisions": np.concatenate([each.values[:, 0] for each in true], axis=2),
            "size": part.sizes,
        }
        return Scores(*self._conclude(sums), details, n_unconverged)


def score_decisions(values: Floats, truth: Targets) -> tuple[Floats, Floats]:
    """Give the balanced accuracy and the margin of each of some (n_scores, n_tests) decisions of one labeling."""
    counts, sums = np.bincount(truth)[None], np.zeros((3, len(values), 1))
    weights = _weigh_hits(counts)
    _score(np.ascontiguousarray(values[:, None]), truth[None], weights, np.empty((2, len(truth))), sums)
    return sums[0, :, 0] / (weights * counts).sum(), _margins(sums, len(truth))[:, 0]


def _weigh_hits(counts: Ints) -> Floats:
    """Give hits whole weights over a common denominator, so that equal accuracies are equal floats."""
    denominators = np.array([min(lcm(*row), 2**43) for row in counts.tolist()])
    return (denominators[:, None] // counts).astype(np.float64)


def _margins(sums: Floats, n_tests: Ints | int) -> Floats:
    norms = np.sqrt(n_tests * sums[2])
    return np.divide(sums[1], norms, out=np.zeros_like(norms), where=(norms > 0) & (norms < np.inf))


def _size(each: Round, source: Source, n_classes: int) -> Size:
    n_train = sum(len(fold.train) for fold in each.folds) // len(each.folds)
    n_test = ceil(sum(len(fold.test) for fold in each.folds) / len(each.folds))
    return Size(n_train, n_test, source.typical_size, source.columns_per_set, n_classes, len(each.labelings))


def _seconds(each: Round, cost: Cost) -> float:
    return len(each.folds) * (cost.shared + len(each.labelings) * cost.each)


def _cut(each: Round, cost: Cost, seconds: float, most: int) -> Iterator[Round]:
    """Cut a round into steps of about so many seconds for one set, with at most so many labelings."""
    n_folds, n_labelings = len(each.folds), len(each.labelings)
    # Cutting the labelings repeats the work that they share, so it is the last resort if there is much.
    affordable = max(seconds / (1 if cost.shared else n_folds), 8 * cost.shared) / cost.each
    n_parts = min(max(round(n_labelings / affordable), ceil(n_labelings / most)), n_labelings)
    n_groups = min(max(round(_seconds(each, cost) / n_parts / seconds), 1), n_folds)
    for folds in np.array_split(np.arange(n_folds), n_groups):
        for labelings in np.array_split(each.labelings, n_parts):
            yield Round([each.folds[fold] for fold in folds], labelings)


@kernel
def _score(values: Floats, truth: Ints, weights: Floats, work: Floats, sums: Floats) -> None:
    """Sum the weighted hits and the two parts of the margin.

    With k classes, y·d is the true class's score less the mean of the others, and d² is k/(k - 1) times the
    sum of the squared centred scores. With two, those are the usual ones.
    """
    n_sets, n_labelings, k, n_tests = values.shape
    for labeling in range(n_labelings):
        for t in range(n_tests):
            work[0, t], work[1, t] = weights[labeling, truth[labeling, t]], 2 * truth[labeling, t] - 1
        for s in range(n_sets):
            hits = agreement = squares = 0.0
            scores = values[s, labeling]
            if k == 1:
                for t in range(n_tests):
                    d = np.float64(scores[0, t])
                    hits += work[0, t] if (d > 0) == (work[1, t] > 0) else 0.0
                    agreement += d * work[1, t]
                    squares += d * d
            else:
                for t in range(n_tests):
                    mean, best, top = 0.0, 0, scores[0, t]
                    for c in range(k):
                        mean += scores[c, t] / k
                        best, top = c if scores[c, t] > top else best, max(top, scores[c, t])
                    for c in range(k):
                        squares += (scores[c, t] - mean) ** 2 * (k / (k - 1))
                    hits += work[0, t] if best == truth[labeling, t] else 0.0
                    agreement += (scores[truth[labeling, t], t] - mean) * (k / (k - 1))
            sums[0, s, labeling], sums[1, s, labeling], sums[2, s, labeling] = hits, agreement, squares
