"""Labelings that pose the same two-class problem in a fold, as many do in small designs."""

import numpy as np

from voxlight.jit.compiler import kernel
from voxlight.jit.vectors import Ints
from voxlight.models.base import Targets


def merge_twins(labels: Targets) -> tuple[Targets, Ints]:
    """Keep each two-class labeling once, a labeling and its mirror image being the same.

    Returns the distinct labelings, each starting with class 0, and for every labeling the number of its
    twin among them, or the complement (~) of that number if it is the twin's mirror image.
    """
    distinct, twins = np.empty_like(labels), np.empty(len(labels), np.int64)
    count = _merge(labels, np.full(4 * len(labels) + 1, -1), distinct, twins)
    return distinct[:count], twins


@kernel
def _merge(labels: Ints, table: Ints, distinct: Ints, twins: Ints) -> int:
    count = 0
    for row in range(len(labels)):
        key = 0
        for i in range(labels.shape[1]):
            distinct[count, i] = labels[row, i] ^ labels[row, 0]
            key = key * 1_000_003 + distinct[count, i]
        slot = key % table.size
        while table[slot] >= 0:
            differences = 0
            for i in range(labels.shape[1]):
                differences += distinct[table[slot], i] != distinct[count, i]
            if differences == 0:
                break
            slot = (slot + 1) % table.size
        if table[slot] < 0:
            table[slot] = count
            count += 1
        twins[row] = ~table[slot] if labels[row, 0] else table[slot]
    return count
