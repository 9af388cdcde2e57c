"""The two-class problems that an SVM is made of, and their solutions.

For classes a < b, with y = -1 for a and +1 for b, and β = y·α, the dual problem is

    minimise ½ βᵀKβ - yᵀβ,  with Σβ = 0 and each β between 0 and y·cap.

Its gradient is -g, where g = y - Kβ. LIBSVM's test passes when the highest g among samples whose β can
rise exceeds the lowest among those whose β can fall by less than `TOLERANCE`. The bias is their midpoint.
"""

from itertools import combinations
from typing import NamedTuple

import numpy as np

from voxlight.jit.compiler import helper, kernel
from voxlight.jit.vectors import Floats, Ints, aligned
from voxlight.models.base import Targets

TOLERANCE = 1e-3


class Problems(NamedTuple):
    """One fold's problems: every pair of classes, under each labeling."""

    order: Ints  # (n_labelings, n + 1): the training samples, sorted by class
    starts: Ints  # (n_labelings, n_classes + 1): where each class begins in that order
    caps: Floats  # (n_labelings, n_classes): C times the class's weight
    pairs: Ints  # (n_pairs, 2)
    largest: int  # the most samples in a problem


class Solutions(NamedTuple):
    """The solutions for a stack of Gram matrices."""

    # As in LIBSVM, a sample of class c has its β against class o in row o if o < c, and else in o - 1.
    beta: Floats  # (n_sets, n_labelings, n_classes - 1, n)
    bias: Floats  # (n_sets, n_labelings, n_pairs), NaN until the problem passes the test


def pose(labels: Targets, n_classes: int, C: float) -> Problems:
    """Set up the problems. Classes are weighted by their share of all training samples, as in scikit-learn."""
    order = np.empty((len(labels), labels.shape[1] + 1), np.uint32)
    starts = np.zeros((len(labels), n_classes + 1), np.int64)
    _sort_by_class(labels, order, starts)
    counts = np.diff(starts)
    caps = (C * labels.shape[1] / n_classes / counts).astype(np.float32)
    pairs = np.array(list(combinations(range(n_classes), 2)))
    largest = labels.shape[1] if n_classes == 2 else int(np.sort(counts)[:, -2:].sum(axis=1).max())
    return Problems(order, starts, caps, pairs, largest)


def unsolved(n_sets: int, problems: Problems) -> Solutions:
    """Make room for solutions."""
    n_labelings, n = len(problems.order), int(problems.starts[0, -1])
    beta = aligned(n_sets, n_labelings, problems.caps.shape[1] - 1, n)
    return Solutions(beta, np.full((n_sets, n_labelings, len(problems.pairs)), np.nan, np.float32))


@kernel
def _sort_by_class(labels: Ints, order: Ints, starts: Ints) -> None:
    for row in range(len(labels)):
        count = np.uint64(0)
        for c in range(starts.shape[1] - 1):
            for i in range(labels.shape[1]):  # without a branch, which would be mispredicted half the time
                order[row, count] = i
                count += np.uint64(labels[row, i] == c)
            starts[row, c + 1] = count


@helper
def list_members(problems: Problems, labeling: int, pair: int, members: Ints, caps: Floats) -> int:
    """Write a problem's samples and their y·cap, and return their number."""
    m = 0
    for side in range(2):
        c = problems.pairs[pair, side]
        for at in range(problems.starts[labeling, c], problems.starts[labeling, c + 1]):
            members[m] = problems.order[labeling, at]
            caps[m] = (2 * side - 1) * problems.caps[labeling, c]
            m += 1
    return m


@helper
def beta_row(problems: Problems, pair: int, cap: float) -> int:
    """Give the row of `Solutions.beta` for a member of a pair, known by the sign of its y·cap."""
    return problems.pairs[pair, 0] if cap > 0 else problems.pairs[pair, 1] - 1
