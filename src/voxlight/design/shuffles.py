"""Relabelings of recorded trials, made one at a time, for trials too many to hold them all.

All the units of a session see the same relabeling, so noise that they share stays shared under the null.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from voxlight.data.errors import InputError, whole_number
from voxlight.data.notes import Note, warn
from voxlight.design.classes import Classes
from voxlight.design.folds import Rows
from voxlight.design.groups import Groups, crossed, firsts, is_nested
from voxlight.design.layout import Layout, lay_out
from voxlight.design.permutations import (
    ALL_LEVELS,
    Exchange,
    choose_units,
    plan_exchange,
    refuse_unused,
    shuffled_levels,
)
from voxlight.design.plan import MAX_PERMUTATIONS
from voxlight.jit.compiler import kernel
from voxlight.jit.vectors import Floats, Ints

_FEW = 0.5


@dataclass(frozen=True, eq=False)
class _Swap:
    """Units, which are trials or blocks, are numbered so that those which exchange labels follow one another."""

    rows: Rows  # sorted by unit, and within a unit by stratum
    units: Rows  # of each row
    offsets: Rows  # of each row within its unit
    starts: Rows  # of each unit among the rows
    ends: Rows  # for each unit, the number after the last that it can exchange with
    movable: float  # the share of the rows that can get another class

    @classmethod
    def of(cls, exchange: Exchange, layout: Layout, strata: Groups) -> "_Swap":
        """Only blocks with equal numbers of trials in each stratum exchange, so every condition keeps its count."""
        own, first = strata[exchange.rows], firsts(exchange.units)
        makeup = np.bincount(exchange.units, np.random.default_rng(0).integers(1, 1 << 30, own.max() + 1)[own])
        groups = crossed(exchange.strata[first], makeup.astype(np.int64))
        units = np.argsort(np.argsort(groups, kind="stable"))[exchange.units]
        order, sizes = np.lexsort((own, units)), np.bincount(units)
        starts, ends = np.cumsum(sizes) - sizes, np.cumsum(np.bincount(groups))[np.sort(groups)]
        varied = np.bincount(groups[firsts(crossed(groups, layout.codes[exchange.rows[first]]))]) > 1
        rows, units = layout.samples.index.to_numpy()[exchange.rows[order]], units[order]
        movable = float(varied[groups[exchange.units]].mean())
        return cls(rows, units, np.arange(len(rows)) - starts[units], starts, ends, movable)


@dataclass(frozen=True, eq=False)
class Shuffles:
    """Labeling 0 is the true one. Each null hypothesis then has ``n_permutations``."""

    swaps: list[_Swap]
    n_permutations: int
    seed: int
    text: str | None
    """Among what labels are exchanged."""
    in_blocks: bool
    notes: tuple[Note, ...] = ()

    @property
    def nulls(self) -> list[Rows]:
        """The labelings of each null hypothesis."""
        n = self.n_permutations
        return [np.arange(1 + h * n, 1 + (h + 1) * n) for h in range(max(len(self.swaps), 1))]

    def __len__(self) -> int:
        return 1 + len(self.swaps) * self.n_permutations

    def apply(self, labels: Any, number: int) -> Any:
        """Give the labels of all trials under a labeling."""
        if not number:
            return labels
        swap, shuffled = self.swaps[(number - 1) // self.n_permutations], labels.copy()
        starts = swap.starts.copy()
        _shuffle(starts, swap.ends, np.random.default_rng([self.seed, 2, number]).random(len(starts)))
        shuffled[swap.rows] = labels[swap.rows[starts[swap.units] + swap.offsets]]
        return shuffled


def lay_out_trials(trials: pd.DataFrame, classes: Classes, pool_subjects: bool) -> Layout:
    """Lay out trials. In a recording, a ``block`` that holds several classes is what a run is in a scan."""
    rows = np.flatnonzero(classes.codes >= 0)
    if "block" in trials and "session" in trials:
        keys = [pd.factorize(trials[key])[0] for key in ("session", "run", "block") if key in trials]
        if not is_nested(crossed(*keys)[rows], classes.codes[rows]):
            trials = trials.drop(columns="block").assign(run=trials.get("run", trials["block"]))
    return lay_out(trials, classes, pool_subjects)


def plan_shuffles(
    layout: Layout, strata: Groups, levels: Groups, shuffle: str | None, n_permutations: int, seed: int
) -> Shuffles:
    """Shuffle within runs or sessions, and ``strata``. With several ``levels``, each in turn keeps its labels."""
    count, seed = whole_number("n_permutations", n_permutations, 0, MAX_PERMUTATIONS), whole_number("seed", seed, 0)
    in_blocks = layout.blocks.max() + 1 < len(layout.blocks) and shuffle != "samples"
    if not count:
        refuse_unused(shuffle)
        return Shuffles([], 0, seed, None, in_blocks)
    (units, name), notes = choose_units(layout, None if shuffle == ALL_LEVELS else shuffle), []
    if shuffle == "classes":
        if layout.runs.max() == layout.sessions.max():
            raise InputError(
                "shuffle='classes' renames the classes in each run, but each session is one run, and renaming leaves "
                "its units as informative as before. Remove it, or give the trials a column 'run'."
            )
        units = crossed(units, strata)
    exchanges = [
        plan_exchange(layout, np.flatnonzero(flags), units, name.replace("samples", "trials"), [], strata)
        for flags in shuffled_levels(levels, shuffle)
    ]
    swaps = [_Swap.of(each, layout, strata) for each in exchanges]
    if (movable := min(swap.movable for swap in swaps)) < _FEW:
        text = (
            f"Only {movable:.0%} of the trials can get another class in the test, which therefore has little or no "
            "power: labels move only within the levels of the other columns, and between blocks of the same make-up. "
            "Name fewer columns, or if single trials were randomised, give shuffle='samples'."
        )
        if not movable:
            raise InputError(text)
        notes.append(warn("Permutations", text))
    text = exchanges[0].text if "run" in layout.samples else exchanges[0].text.replace("run", "session")
    return Shuffles(swaps, count, seed, text, in_blocks, tuple(notes))


@kernel
def _shuffle(values: Ints, ends: Ints, uniform: Floats) -> None:
    """Fisher and Yates's shuffle, within each stratum."""
    for i in range(values.size):
        j = i + int(uniform[i] * (ends[i] - i))
        values[i], values[j] = values[j], values[i]
