"""Relabelings of recorded trials, made one at a time, for trials too many to hold them all.

All the units of a session see the same relabeling, so noise that they share stays shared under the null.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from voxlight.data.errors import InputError, whole_number
from voxlight.design.classes import Classes
from voxlight.design.folds import Rows
from voxlight.design.groups import Groups, crossed, firsts, is_nested
from voxlight.design.layout import Layout, lay_out
from voxlight.design.permutations import ALL_LEVELS, Exchange, choose_units, plan_exchange, shuffled_levels
from voxlight.design.plan import MAX_PERMUTATIONS
from voxlight.jit.compiler import kernel
from voxlight.jit.vectors import Floats, Ints


@dataclass(frozen=True, eq=False)
class _Swap:
    rows: Rows
    places: Rows  # each row's unit, among units sorted by stratum
    sources: Rows  # a row of each unit
    ends: Rows  # where each unit's stratum ends

    @classmethod
    def of(cls, exchange: Exchange, rows: Rows) -> "_Swap":
        """Only units of one length exchange labels, so that every label keeps its count."""
        first = firsts(exchange.units)
        strata = crossed(exchange.strata[first], np.bincount(exchange.units))
        order, own = np.argsort(strata, kind="stable"), rows[exchange.rows]
        ends = np.cumsum(np.bincount(strata))[strata[order]]
        return cls(own, np.argsort(order)[exchange.units], own[first[order]], ends)


@dataclass(frozen=True, eq=False)
class Shuffles:
    """Labeling 0 is the true one. Each null hypothesis then has ``n_permutations``."""

    swaps: list[_Swap]
    n_permutations: int
    seed: int
    text: str | None
    """Among what labels are exchanged."""
    in_blocks: bool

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
        own = labels[swap.sources]
        _shuffle(own, swap.ends, np.random.default_rng([self.seed, 2, number]).random(len(own)))
        shuffled[swap.rows] = own[swap.places]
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
        if shuffle is not None:
            raise InputError(f"shuffle={shuffle!r} has no use with n_permutations=0. Remove one of them.")
        return Shuffles([], 0, seed, None, in_blocks)
    units, name = choose_units(layout, None if shuffle == ALL_LEVELS else shuffle)
    if shuffle == "classes":
        units = crossed(units, strata)
    rows = layout.samples.index.to_numpy()
    exchanges = [
        plan_exchange(layout, np.flatnonzero(flags), units, name.replace("samples", "trials"), [], strata)
        for flags in shuffled_levels(levels, shuffle)
    ]
    if any(is_nested(each.strata, layout.codes[each.rows]) for each in exchanges):
        raise InputError("No trials can exchange labels, as the other columns named fix the class. Name fewer.")
    text = exchanges[0].text if "run" in layout.samples else exchanges[0].text.replace("run", "session")
    return Shuffles([_Swap.of(each, rows) for each in exchanges], count, seed, text, in_blocks)


@kernel
def _shuffle(values: Ints, ends: Ints, uniform: Floats) -> None:
    """Fisher and Yates's shuffle, within each stratum."""
    for i in range(values.size):
        j = i + int(uniform[i] * (ends[i] - i))
        values[i], values[j] = values[j], values[i]
