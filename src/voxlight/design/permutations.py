"""Labelings for a permutation test: which samples exchange labels, and the draws."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from math import comb, prod

import numpy as np
from numpy.typing import NDArray

from voxlight.data.errors import InputError, unknown
from voxlight.design.folds import Rows
from voxlight.design.groups import Groups, crossed, distinct, firsts, is_nested, members
from voxlight.design.layout import Layout

Labelings = NDArray[np.int16]

ALL_LEVELS = "all_levels"
"""The shuffle that leaves no level of ``across`` its true labels."""


@dataclass(frozen=True, eq=False)
class Exchange:
    """A shuffle of some rows. Each unit has one label, and units of one stratum exchange theirs."""

    rows: Rows
    units: Groups
    strata: Groups
    text: str

    def count(self, codes: Groups) -> int:
        """Count the labelings, the true one included."""
        return prod(_count_orders(labels) for _, labels in self._strata(codes))

    def draw(self, codes: Groups, n: int, rng: np.random.Generator) -> Labelings:
        """Draw n labelings at random, or list all but the true one if there are no more than n."""
        total = self.count(codes)
        labels = np.empty((min(n, total - 1), self.units.max() + 1), np.int16)
        rest = np.arange(1, len(labels) + 1)
        for units, true in self._strata(codes):
            if total - 1 > n:
                labels[:, units] = rng.permuted(np.tile(true.astype(np.int16), (n, 1)), axis=1)
            else:
                orders = [true, *(order for order in _list_orders(true) if (order != true).any())]
                rest, digit = np.divmod(rest, len(orders))
                labels[:, units] = np.array(orders)[digit]
        labelings = np.tile(codes.astype(np.int16), (len(labels), 1))
        labelings[:, self.rows] = labels[:, self.units]
        return labelings

    def _strata(self, codes: Groups) -> Iterator[tuple[Rows, Groups]]:
        first = firsts(self.units)
        return ((units, codes[self.rows[first[units]]]) for units in members(self.strata[first]))


def _count_orders(labels: Groups) -> int:
    counts = np.bincount(labels)
    return prod(comb(total, count) for total, count in zip(np.cumsum(counts).tolist(), counts.tolist(), strict=True))


def _list_orders(labels: Groups) -> Iterator[Groups]:
    lowest = labels == labels.min()
    if lowest.all():
        yield labels
        return
    for others in _list_orders(labels[~lowest]):
        for places in combinations(range(len(labels)), len(others)):
            order = np.full(len(labels), labels.min())
            order[list(places)] = others
            yield order


def choose_units(layout: Layout, shuffle: str | None) -> tuple[Groups, str]:
    """Give the groups of samples that keep one label between them, and a name for them."""
    if shuffle == "samples":
        return np.arange(len(layout.codes)), "samples"
    if shuffle == "classes":
        return crossed(layout.runs, layout.codes), "the classes"
    if shuffle is None:
        units, name = layout.blocks, "block"
    elif isinstance(shuffle, str) and shuffle in layout.samples:
        units, name = crossed(layout.runs, layout.levels(shuffle)[0]), shuffle
    else:
        raise unknown("shuffle", shuffle, ["samples", "classes", ALL_LEVELS, *layout.samples])
    if not is_nested(units, layout.codes):
        mixed = np.flatnonzero(layout.codes != layout.codes[firsts(units)][units])[0]
        raise InputError(
            f"Samples with one value of {name!r} keep one label between them in the permutation test, but "
            f"{name} {layout.samples[name].iloc[mixed]!s} of run {layout.run_names[layout.runs[mixed]]} holds "
            "several classes. Correct or rename that column, or give shuffle='samples' or another column."
        )
    if shuffle is None:
        return units, "whole blocks" if units.max() + 1 < len(units) else "samples"
    return units, f"whole groups of {name!r}"


def refuse_unused(shuffle: str | None) -> None:
    """Refuse a shuffle where there are no permutations."""
    if shuffle is not None:
        raise InputError(f"shuffle={shuffle!r} has no use with n_permutations=0. Remove one of them.")


def shuffled_levels(levels: Groups, shuffle: str | None) -> list[NDArray[np.bool_]]:
    """Flag the samples that each null hypothesis shuffles.

    A shared code needs two informative levels, so each hypothesis lets one level keep its labels.
    """
    if shuffle == ALL_LEVELS and not levels.any():
        raise InputError(f"shuffle={ALL_LEVELS!r} applies only with across=. Add that, or remove it.")
    if shuffle == ALL_LEVELS or not levels.any():
        return [levels >= 0]
    return [levels != level for level in range(levels.max() + 1)]


def plan_exchange(
    layout: Layout, rows: Rows, units: Groups, name: str, tests: Sequence[Rows], levels: Groups
) -> Exchange:
    """Shuffle within the smallest groups that hold several classes.

    Those are runs; or if each run holds one class, sessions, whose runs then move whole; and so on. A unit
    stays among those that share its test folds where that leaves anything to shuffle, and its levels always.
    """
    n, codes = len(layout.codes), layout.codes[rows]
    in_levels = [np.flatnonzero(levels == level) for level in range(levels.max() + 1)]
    nests = [(layout.runs, "run"), (layout.sessions, "session"), (layout.subjects, "subject")]
    for outer, outer_name in [*nests, (np.zeros(n, np.intp), "")]:
        units = crossed(np.where(np.isin(np.arange(n), rows), units, -1))
        wide = crossed(outer, _signature(units, in_levels))[rows]
        narrow = crossed(wide, _signature(units, tests)[rows])
        for strata in narrow, wide:
            if not is_nested(strata, codes):
                bounds = [outer_name] * bool(outer.max()) + ["fold"] * bool(strata.max() > wide.max())
                within = f" within each {' and '.join(bounds)}" if bounds else ""
                return Exchange(rows, crossed(units[rows]), strata, f"among {name}{within}")
        units, name = crossed(outer, levels), f"whole {outer_name}s"
    return Exchange(rows, crossed(units[rows]), wide, "among no samples")


def _signature(units: Groups, sets: Sequence[Rows]) -> Groups:
    """Group the samples whose units reach into the same sets."""
    reaches = np.zeros((units.max() + 1, len(sets) + 1), bool)
    for number, rows in enumerate(sets):
        reaches[units[rows], number] = True
    return crossed(*np.packbits(reaches, axis=1).T)[units]


def merge_renamings(labelings: Labelings) -> tuple[Labelings, Rows]:
    """Keep each labeling once, and give the number of each among those kept.

    Renaming the classes changes no score. So classes are renumbered by first appearance, which makes such
    labelings tie exactly, and not only to a solver's tolerance.

    >>> kept, numbers = merge_renamings(np.array([[0, 0, 1], [1, 0, 1], [1, 1, 0]], np.int16))
    >>> kept.tolist(), numbers.tolist()
    ([[0, 0, 1], [0, 1, 0]], [0, 1, 0])
    """
    appearance = np.stack([(labelings == code).argmax(axis=1) for code in range(labelings.max() + 1)], axis=1)
    renaming = appearance.argsort(axis=1).argsort(axis=1).astype(np.int16)
    renamed = np.empty_like(labelings, np.int16)
    for names, labels, out in zip(renaming, labelings, renamed, strict=True):
        names.take(labels, out=out)
    kept, numbers = distinct(renamed)
    return renamed[kept], numbers
