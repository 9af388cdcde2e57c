"""A nested search for C or the penalty."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from voxlight.data.errors import InputError, positive_number, whole_number
from voxlight.design.folds import Fold, count_by_class, tested
from voxlight.design.sets import Sets
from voxlight.jit.vectors import Floats, Ints
from voxlight.models.base import Cost, Data, Decisions, Size, Targets, count_classes, predict
from voxlight.models.wrappers.chain import by_pair, core, inner_folds, join, with_core


@dataclass(frozen=True)
class Tuned:
    """Choose a model's C or penalty by cross-validation within each training fold.

    Inner folds are whole runs, and their score is balanced accuracy. Ties go to the stronger regularisation.

    Parameters
    ----------
    model : "svm", "ridge" or "logistic", their objects, or a wrapper of one
    grid : list of float, optional
        The broad grid. By default powers of ten: 0.01 to 10,000 for ridge; C from 0.0001 to 10 for the SVM,
        and to 100 for logistic regression.
    n_fine : int
        Then this many more values are tried, log-spaced between the neighbours of the best.
    """

    model: Any = "ridge"
    grid: Sequence[float] | None = None
    n_fine: int = 10

    def __post_init__(self) -> None:
        whole_number("n_fine", self.n_fine, 0, 100)
        if self.grid is not None:
            values = {positive_number("A value of grid", value) for value in np.ravel(self.grid).tolist()}
            if len(values) < 2:
                raise InputError(f"grid is {self.grid!r}. Give at least two values, or set the model's own.")
            object.__setattr__(self, "grid", tuple(sorted(values)))

    @property
    def name(self) -> str:
        """The option that is tuned."""
        return core(self.model).TUNES[0]

    @property
    def broad(self) -> Floats:
        """The broad grid, in rising order."""
        return np.sort(self.grid or core(self.model).TUNES[1])

    def describe(self) -> str:
        inner = self.fixed(987654).describe().replace(f"{self.name} = 987654", f"{self.name} tuned")
        fine = f", and then from {self.n_fine} values around the best," if self.n_fine else ""
        grid = ", ".join(f"{value:g}" for value in self.broad)
        return f"{inner}, with {self.name} chosen from {grid}{fine} by cross-validation within each training fold"

    def cost(self, size: Size) -> Cost:
        inner, n_inner = self.model.cost(size), max(size.n_train // size.n_test, 2)
        fits = n_inner * (len(self.broad) + self.n_fine)
        setups = n_inner * (len(self.broad) + self.n_fine * min(len(self.broad), size.n_labelings))
        return Cost(setups * inner.shared, fits * (inner.each + 3e-8 * size.n_test), inner.batch)

    def fixed(self, value: float) -> Any:
        """Give the model with one value."""
        return with_core(self.model, **{self.name: float(value)})

    def choose(self, data: Data, sets: Sets, fold: Fold, targets: Targets) -> tuple[Floats, int]:
        """Give the best value for each set and labeling, and the number of fits that did not converge."""
        folds, broad = inner_folds(fold, targets, "Tuned"), self.broad
        truth = targets[:, tested(folds)]
        weights = 1 / np.take_along_axis(count_by_class(truth, count_classes(targets)), truth, axis=1)
        best, top, failures = np.zeros((len(sets), len(targets))), np.full((len(sets), len(targets)), -1.0), 0
        stronger = np.greater if self.name == "penalty" else np.less

        def attempt(value: float, wanted: np.ndarray) -> int:
            rows, columns, some = _covering(sets, wanted)
            decisions = by_pair(self.fixed(value), False).decide(data, some, folds, targets[columns])
            score, cell = (
                ((predict(decisions.values) == truth[columns]) * weights[columns]).sum(axis=2),
                np.ix_(rows, columns),
            )
            lead = np.where(wanted[cell], score - top[cell], -1)
            wins = (lead > 1e-9) | ((lead > -1e-9) & stronger(value, best[cell]))
            best[cell], top[cell] = np.where(wins, value, best[cell]), np.where(wins, score, top[cell])
            return decisions.n_unconverged

        failures = sum(attempt(value, np.ones(best.shape, bool)) for value in broad)
        for value, wanted in list(_each_value(best)):
            at = int(np.searchsorted(broad, value))
            fine = np.geomspace(broad[max(at - 1, 0)], broad[min(at + 1, len(broad) - 1)], self.n_fine + 2)[1:-1]
            failures += sum(attempt(candidate, wanted) for candidate in fine)
        return best, failures

    def decide(self, data: Data, sets: Sets, folds: Sequence[Fold], targets: Targets) -> Decisions:
        return join([self._decide(data, sets, fold, targets) for fold in folds], 3)

    def _decide(self, data: Data, sets: Sets, fold: Fold, targets: Targets) -> Decisions:
        (best, failures), result = self.choose(data, sets, fold, targets), None
        for value, wanted in _each_value(best):
            rows, columns, some = _covering(sets, wanted)
            part = self.fixed(value).decide(data, some, [fold], targets[columns])
            if result is None:
                values = np.empty((*best.shape, *part.values.shape[2:]), np.float32)
                result = Decisions(values, failures, chosen={name: np.empty((len(sets), 1)) for name in part.chosen})
            result.values[wanted] = part.values[wanted[np.ix_(rows, columns)]]
            result.n_unconverged += part.n_unconverged
            for name, values in part.chosen.items():
                result.chosen[name][wanted[:, 0]] = values[wanted[rows, 0]]
        assert result is not None
        return replace(result, chosen=result.chosen | {self.name: best[:, :1]})


def _each_value(values: Floats) -> Iterator[tuple[float, np.ndarray]]:
    return ((value, values == value) for value in np.unique(values))


def _covering(sets: Sets, wanted: np.ndarray) -> tuple[Ints, Ints, Sets]:
    """Give the sets and labelings in which anything is wanted."""
    rows, columns = np.flatnonzero(wanted.any(axis=1)), np.flatnonzero(wanted.any(axis=0))
    return rows, columns, sets if len(rows) == len(sets) else Sets.of([sets[row] for row in rows.tolist()])
