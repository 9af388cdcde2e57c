"""Finding the blocks of an experiment whose events have a row for each stimulus.

Merging neighbours by label makes the estimates depend on the labels, which a permutation test cannot
allow unless the experiment assigned labels to whole blocks. So the decision is taken once, for all runs
together, and only on strong evidence.

All functions take the events of all runs, sorted by run and then onset, with labels and runs as integers.
"""

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.integer]
Floats = NDArray[np.floating]
Bools = NDArray[np.bool_]

# Events further apart than this can be estimated one by one, whatever their order.
MAX_SPACING_S = 8.0
_MIN_Z = 3.0
_NEARLY_ALL = 0.9


def find_blocks(onsets_s: Floats, labels: Ints, runs: Ints, *, force: bool = False) -> Ints | None:
    """Number the block of each event from 0, or return None if the design has no blocks.

    With ``force``, neighbours with one label are merged without asking whether chance explains them.

    Examples
    --------
    >>> onsets = np.array([0, 2, 4, 20, 22, 24, 40, 42, 44.0])
    >>> find_blocks(onsets, np.repeat([0, 0, 1], 3), np.zeros(9, int), force=True).tolist()
    [0, 0, 0, 1, 1, 1, 2, 2, 2]
    """
    steps = _steps(onsets_s, runs)
    same = (np.diff(labels) == 0) & np.isfinite(steps)
    if not same.any():
        return None
    spacing = float(np.median(steps[same]))
    if spacing > MAX_SPACING_S and not force:
        return None
    # A block survives a stimulus or two that are left out.
    near = steps <= max(2.5 * spacing, spacing + 4) + 1e-6
    blocks = number_stretches(same & near)
    repeating = _repeating(blocks, labels)
    if not (force or _are_blocks(blocks, repeating, labels, runs, steps, near)):
        return None
    changes = _steps(onsets_s[repeating], runs[repeating])[np.diff(labels[repeating]) != 0]
    shortest_change = changes.min(initial=np.inf)
    by_length = _cut_to_length(blocks, repeating, labels, runs, onsets_s, spacing)
    if shortest_change < 1.75 * spacing:
        return blocks if by_length is None else by_length
    # The pause that separates blocks of different labels also separates those of one label. But a short
    # one looks like a stimulus left out, and then the division with fewer blocks is the safer.
    by_pause = number_stretches(same & near & (steps < 0.9 * shortest_change))
    return by_length if by_length is not None and by_length[-1] < by_pause[-1] else by_pause


def find_interruptions(onsets_s: Floats, labels: Ints, runs: Ints) -> Bools:
    """Mark the labels, such as button presses or catch trials, that interrupt stretches of several others."""
    steps = _steps(onsets_s, runs)
    before, middle, after = labels[:-2], labels[1:-1], labels[2:]
    inside = (before == after) & (before != middle) & (steps[:-1] + steps[1:] <= MAX_SPACING_S)
    found = [
        label
        for label, count in enumerate(np.bincount(labels))
        if len(hosts := before[inside & (middle == label)]) > count / 2 and len(set(hosts)) > 1
    ]
    return np.isin(labels, found)


def number_stretches(joined: Bools) -> Ints:
    """Number stretches of events, given whether each event but the first continues the one before."""
    return np.concatenate([[0], np.cumsum(~joined)])


def _steps(onsets_s: Floats, runs: Ints) -> Floats:
    return np.where(np.diff(runs) == 0, np.diff(onsets_s), np.inf)


def _firsts(blocks: Ints) -> Ints:
    return np.flatnonzero(np.diff(blocks, prepend=-1))


def _repeating(blocks: Ints, labels: Ints) -> Bools:
    """Mark the events whose label tends to come in stretches, as a cue's or a fixation period's does not."""
    return (np.bincount(labels) >= 1.5 * np.bincount(labels[_firsts(blocks)]))[labels]


def _are_blocks(blocks: Ints, repeating: Bools, labels: Ints, runs: Ints, steps: Floats, near: Bools) -> bool:
    sizes = np.bincount(blocks)[repeating[_firsts(blocks)]]
    if not sizes.size or np.mean(sizes > 1) < _NEARLY_ALL:
        return False
    counts = np.zeros((runs.max() + 1, labels.max() + 1))
    np.add.at(counts, (runs, labels), 1)
    n = counts.sum(axis=1)
    chance = ((counts * (counts - 1)).sum(axis=1) / np.maximum(n * (n - 1), 1))[runs[1:][near]]
    if (chance == 1).all():
        # Each run has one label, so only the timing can show blocks.
        return bool(np.mean(np.abs(steps[near] - np.median(steps[near])) <= 0.25 * steps[near]) >= _NEARLY_ALL)
    excess = (np.diff(labels)[near] == 0).sum() - chance.sum()
    return bool(excess > _MIN_Z * np.sqrt((chance * (1 - chance)).sum()))


def _cut_to_length(
    blocks: Ints, repeating: Bools, labels: Ints, runs: Ints, onsets_s: Floats, spacing_s: float
) -> Ints | None:
    """Separate back-to-back blocks of one label, if stretches are multiples of one length."""
    firsts, sizes = _firsts(blocks), np.bincount(blocks)
    counted = repeating[firsts]
    if not counted.any():
        return None
    frequency = np.bincount(sizes[counted])
    length = int(np.argmax(frequency >= frequency.max() / 2))
    parts = np.maximum(np.round(sizes / length), 1)
    are_multiples = np.mean((np.abs(sizes - parts * length) <= length // 4)[counted]) >= _NEARLY_ALL
    stretches = np.column_stack([runs[firsts], labels[firsts]])[counted]
    recur = len(np.unique(stretches, axis=0)) < len(stretches)
    if length < 2 or not (are_multiples and recur):
        return None
    elapsed = onsets_s - onsets_s[firsts][blocks] + spacing_s / 2
    part_s = (elapsed[firsts + sizes - 1] + spacing_s / 2) / parts
    return number_stretches((np.diff(blocks) == 0) & (np.diff(elapsed // part_s[blocks]) == 0))
