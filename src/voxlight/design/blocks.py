"""Recognition of blocks from the order of labels."""

import numpy as np
from numpy.typing import NDArray

from voxlight.design.groups import Groups, crossed, firsts

EVIDENCE_SD = 3


def find_blocks(labels: NDArray[np.intp], runs: Groups, order: NDArray[np.intp]) -> Groups:
    """Number each row's block. Where labels do not come in stretches, each row is a block of its own.

    ``order`` sorts the rows by run and time. A label of -1 is baseline, which only separates stretches.

    >>> find_blocks(np.tile([0, 0, 0, 1, 1, 1], 4), np.repeat(range(4), 6), np.arange(24))[:9].tolist()
    [0, 0, 0, 1, 1, 1, 2, 2, 2]
    """
    labels, runs = labels[order], runs[order]
    task = labels >= 0
    if count_repeats(labels[task], runs[task]) <= EVIDENCE_SD:
        return np.arange(len(labels))
    begins = np.append(True, (np.diff(labels) != 0) | (np.diff(runs) != 0))
    starts = np.flatnonzero(begins)
    lengths = np.diff(starts, append=len(labels))
    counted = task[starts]
    shortest = lengths[counted].min()
    recurs = crossed(runs[starts[counted]], labels[starts[counted]]).max() + 1 < counted.sum()
    if shortest >= 2 and recurs and not (lengths[counted] % shortest).any():
        # Blocks of one length, of which chance put some with the same label side by side.
        begins = (np.arange(len(labels)) - np.repeat(starts, lengths)) % shortest == 0
    return (np.cumsum(begins) - 1)[np.argsort(order)]


def count_repeats(labels: NDArray[np.intp], runs: Groups) -> float:
    """Give the excess of equal neighbours over that of shuffled runs, in standard deviations."""
    runs = crossed(runs)
    cells = crossed(runs, labels)
    c, run_of_cell, n = np.bincount(cells).astype(float), runs[firsts(cells)], np.bincount(runs).astype(float)
    f2, f3 = np.bincount(run_of_cell, c * (c - 1)), np.bincount(run_of_cell, c * (c - 1) * (c - 2))
    expected = f2 / n
    variance = expected + (f2**2 - 2 * f3 - 2 * f2) / np.maximum(n * (n - 1), 1) - expected**2
    excess = np.count_nonzero(np.diff(cells) == 0) - expected.sum()
    return float(excess / (np.sqrt(max(variance.sum(), 0)) + 1e-6))
