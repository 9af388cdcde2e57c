"""Fold schemes: the ways to split samples into training and test sets."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from math import prod
from typing import Any

import numpy as np

from voxlight.data.errors import InputError, listing, whole_number
from voxlight.design.folds import Rows
from voxlight.design.groups import Groups, crossed, firsts, members
from voxlight.design.layout import Layout

MAX_FOLDS = 10_000
OTHER_SCHEMES = (
    "give folds= another column, vx.ConsecutiveFolds(k, gap=...), vx.BlockFolds(k), vx.BlockCombinations(), "
    "or a list of (train, test) rows"
)

Split = tuple[Rows, Rows]
"""The training rows and the test rows."""

HeldOut = tuple[int, ...]
"""The blocks that a fold tests. It trains on all others."""


@dataclass(frozen=True)
class RunFolds:
    """k folds of whole runs, dealt at random, and dealt again for each repeat."""

    k: int
    repeats: int = 1

    def describe(self) -> str:
        return f"{self.k}-fold cross-validation over whole runs{_repeated(self.repeats)}"

    def split(self, layout: Layout, rng: np.random.Generator) -> list[Split]:
        n_runs = len(layout.run_names)
        _check_counts(self, n_runs, "runs")
        deals = (rng.permutation(n_runs)[layout.runs] % self.k for _ in range(self.repeats))
        return [split for deal in deals for split in leave_out(deal)]


@dataclass(frozen=True)
class ConsecutiveFolds:
    """k stretches of consecutive samples, cut between blocks.

    The ``gap`` samples on each side of a test stretch, in the same run, are kept out of its training set.
    """

    k: int
    gap: int = 0

    def describe(self) -> str:
        gap = f", with a gap of {self.gap} samples between training and test" if self.gap else ""
        return f"cross-validation over {self.k} consecutive folds{gap}"

    def split(self, layout: Layout, rng: np.random.Generator) -> list[Split]:
        blocks, runs = crossed(layout.blocks[layout.order]), layout.runs[layout.order]
        _check_counts(self, blocks.max() + 1, "blocks or trials")
        gap, places, splits = whole_number("gap", self.gap, 0), np.arange(len(blocks)), []
        for part in np.array_split(np.arange(blocks.max() + 1), self.k):
            is_test = np.isin(blocks, part)
            first, last = places[is_test][[0, -1]]
            near = (places >= first - gap) & (places <= last + gap) & np.isin(runs, runs[is_test])
            splits.append((np.sort(layout.order[~near]), np.sort(layout.order[is_test])))
        return splits


@dataclass(frozen=True)
class BlockFolds:
    """k folds that each hold blocks (or trials) of every run, with each class spread evenly over them."""

    k: int
    repeats: int = 1

    def describe(self) -> str:
        return f"{self.k}-fold cross-validation with blocks of every run in each fold{_repeated(self.repeats)}"

    def hold_out(self, classes: Groups, runs: Groups, rng: np.random.Generator) -> Iterator[HeldOut]:
        _check_counts(self, len(classes), "blocks or trials")
        for _ in range(self.repeats):
            folds, in_class = np.empty(len(classes), np.intp), np.zeros((classes.max() + 1, self.k), int)
            for blocks in members(runs):
                in_run = np.zeros(self.k, int)
                for code in np.unique(classes[blocks]):
                    own = rng.permutation(blocks[classes[blocks] == code])
                    emptiest = np.lexsort((rng.random(self.k), in_class[code], in_run))
                    folds[own] = np.resize(emptiest, len(own))
                    dealt = np.bincount(folds[own], minlength=self.k)
                    in_run += dealt
                    in_class[code] += dealt
            yield from (tuple(blocks.tolist()) for blocks in members(crossed(folds)))


@dataclass(frozen=True)
class BlockCombinations:
    """A fold for every way to hold out one block (or trial) of each class."""

    def describe(self) -> str:
        return "cross-validation over every combination of one held-out block of each class"

    def hold_out(self, classes: Groups, runs: Groups, rng: np.random.Generator) -> Iterator[HeldOut]:
        choices = [blocks.tolist() for blocks in members(classes)]
        if (count := prod(map(len, choices))) > MAX_FOLDS:
            raise InputError(
                f"There are {count:,} combinations of one block of each class, and the limit is {MAX_FOLDS:,} "
                "folds. Use vx.BlockFolds(k, repeats=...), or fewer classes."
            )
        return (tuple(sorted(blocks)) for blocks in product(*choices))


FixedScheme = RunFolds | ConsecutiveFolds
LabelScheme = BlockFolds | BlockCombinations
FoldChoice = str | FixedScheme | LabelScheme | Iterable[tuple[Any, Any]]


def leave_out(groups: Groups) -> list[Split]:
    """Test each group after training on the others.

    >>> [(train.tolist(), test.tolist()) for train, test in leave_out(np.array([0, 0, 1]))]
    [([2], [0, 1]), ([0, 1], [2])]
    """
    return [(np.flatnonzero(groups != groups[test[0]]), test) for test in members(groups)]


def split_by_column(layout: Layout, name: str) -> list[Split]:
    """Leave out one value of a column at a time."""
    if name == "run" and "run" not in layout.samples:
        raise InputError(
            f"Folds are whole runs, but the samples have no column 'run', only {listing(layout.samples)}. "
            f"Add the run of each sample, or {OTHER_SCHEMES}."
        )
    groups, names = layout.levels(name)
    if len(names) < 2:
        raise InputError(
            f"Cross-validation needs at least 2 {'runs' if name == 'run' else f'values of {name!r}'}, but the "
            f"samples have only {listing(names)}. Load more, or {OTHER_SCHEMES}."
        )
    return leave_out(groups)


def split_by_blocks(layout: Layout, held_out: HeldOut) -> Split:
    """Test some blocks after training on the rest."""
    is_test = np.zeros(len(layout.blocks), bool)
    is_test[list(held_out)] = True
    return np.flatnonzero(~is_test[layout.blocks]), np.flatnonzero(is_test[layout.blocks])


def hold_out(scheme: LabelScheme, layout: Layout, codes: Groups, rng: np.random.Generator) -> list[HeldOut]:
    """Build the folds of a scheme that looks at the labels."""
    first = firsts(layout.blocks)
    return list(scheme.hold_out(codes[first], layout.runs[first], rng))


def split_as_given(layout: Layout, splits: object) -> list[Split]:
    """Check explicit (train, test) rows of the whole table, and keep those that are decoded."""
    if not isinstance(splits, Iterable) or not (pairs := list(splits)):
        raise InputError(f"folds is {splits!r}. Leave it out to use runs, or {OTHER_SCHEMES}.")
    checked = []
    for number, pair in enumerate(pairs):
        if not isinstance(pair, Sequence) or len(pair) != 2:
            raise InputError(f"Fold {number} is not a pair. Give each fold as (training rows, test rows).")
        train, test = (_as_mask(rows, layout.n_rows, number) for rows in pair)
        if (train & test).any():
            raise InputError(
                f"Fold {number} both trains and tests on samples {listing(np.flatnonzero(train & test))}, "
                "which would inflate the accuracy. Keep each sample on one side."
            )
        checked.append((np.flatnonzero(train[layout.samples.index]), np.flatnonzero(test[layout.samples.index])))
    return checked


def _as_mask(given: Any, n_rows: int, number: int) -> np.ndarray:
    rows = np.asarray(given)
    if rows.dtype == bool and rows.shape == (n_rows,):
        return rows
    if rows.ndim != 1 or rows.dtype.kind not in "iu" or ((rows < 0) | (rows >= n_rows)).any():
        raise InputError(
            f"Fold {number} has the rows {listing(rows.ravel())}. Give row numbers from 0 to {n_rows - 1}, "
            "or a true or false value for every row."
        )
    return np.isin(np.arange(n_rows), rows)


def _check_counts(scheme: RunFolds | ConsecutiveFolds | BlockFolds, available: int, what: str) -> None:
    k = whole_number("k", scheme.k, 2, MAX_FOLDS)
    whole_number("repeats", getattr(scheme, "repeats", 1), 1, MAX_FOLDS // k)
    if k > available:
        raise InputError(f"{scheme} asks for {k} folds, but there are only {available} {what}. Lower k.")


def _repeated(repeats: int) -> str:
    return f", repeated {repeats} times" if repeats > 1 else ""
