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
    if len(labels) == 1:
        return labels ^ labels[0, 0], -labels[:, 0].astype(np.int64)
    distinct, twins = np.empty_like(labels), np.empty(len(labels), np.int64)
    salts = (np.sin(np.arange(1, labels.shape[1] + 1) ** 2) * 2**30).astype(np.int32)  # any scattered numbers
    count = _merge(labels, salts, np.full(4 * len(labels) + 1, -1), distinct, twins)
    return distinct[:count], twins


@kernel
def _merge(labels: Ints, salts: Ints, table: Ints, distinct: Ints, twins: Ints) -> int:
    count = 0
    for row in range(len(labels)):
        key, own, first, pattern = 0, labels[row], labels[row, 0], distinct[count]
        for i in range(own.size):
            pattern[i] = own[i] ^ first
        for i in range(own.size):
            key += salts[i] * pattern[i]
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
