"""From a choice of folds to the rounds that the engine runs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from voxlight.data.errors import InputError
from voxlight.data.notes import Note, warn
from voxlight.design import schemes
from voxlight.design.folds import Fold, Round, Rows, count_by_class, tested
from voxlight.design.groups import Groups, crossed, is_nested, members
from voxlight.design.layout import Layout
from voxlight.design.permutations import Labelings
from voxlight.design.schemes import BlockFolds, FixedScheme, FoldChoice, HeldOut, LabelScheme, Split

_INNER_FOLDS = 5
_MAX_REBUILT_ROWS = 100_000_000


@dataclass(frozen=True, eq=False)
class Splitting:
    """The splits under the true labels, and the scheme that rebuilds them for other labelings, if one must."""

    splits: list[Split]
    text: str
    setting: str
    rebuild: LabelScheme | None = None

    def check_blocks(self, layout: Layout) -> list[Note]:
        """Warn if a fold both trains and tests on a block."""
        if not any(np.isin(layout.blocks[test], layout.blocks[train]).any() for train, test in self.splits):
            return []
        text = (
            "The folds put samples of one block in both training and test sets. Neighbouring samples are alike, "
            "so the score is inflated. Use folds of whole runs or whole blocks."
        )
        return [warn("Folds", text)]


def split_samples(layout: Layout, folds: FoldChoice, seed: int) -> Splitting:
    """Split the samples as the user asked."""
    if isinstance(folds, str):
        return Splitting(schemes.split_by_column(layout, folds), f"leave-one-{folds}-out cross-validation", folds)
    if isinstance(folds, FixedScheme):
        return Splitting(folds.split(layout, _generator(seed)), folds.describe(), repr(folds))
    if not isinstance(folds, LabelScheme):
        return Splitting(schemes.split_as_given(layout, folds), "cross-validation over given splits", "given")
    if not is_nested(layout.blocks, layout.codes):
        raise InputError(f"{folds} needs one class in each block, but column 'block' mixes them. Correct it.")
    held = schemes.hold_out(folds, layout, layout.codes, _generator(seed))
    splits = [schemes.split_by_blocks(layout, blocks) for blocks in held]
    # One deal can stay as it is, if there is something to shuffle within each run's share of each fold.
    shares = (layout.codes[test[part]] for _, test in splits for part in members(crossed(layout.runs[test])))
    stays = isinstance(folds, BlockFolds) and folds.repeats == 1 and all(map(np.ptp, shares))
    return Splitting(splits, folds.describe(), repr(folds), None if stays else folds)


def _generator(seed: int) -> np.random.Generator:
    return np.random.default_rng([seed, 1])


def make_folds(layout: Layout, splits: Sequence[Split], pick: Callable[[Split], list[Split]]) -> list[Fold]:
    """Make folds of the parts that ``pick`` takes from each split, if they test anything."""
    parts = (part for split in splits for part in pick(split) if len(part[1]))
    return [Fold(train, test, inner_groups(layout, train)) for train, test in parts]


def inner_groups(layout: Layout, train: Rows) -> Groups:
    """Group training rows by run or, in a single run, into consecutive stretches of blocks."""
    runs = layout.runs[train]
    if (runs != runs[:1]).any() or not len(train):
        return runs
    in_time = crossed(layout.blocks[layout.order])[np.argsort(layout.order)]
    blocks = np.unique(in_time[train], return_inverse=True)[1]
    return blocks * _INNER_FOLDS // (blocks.max() + 1)


def across_levels(levels: Groups) -> Callable[[Split], list[Split]]:
    """Within a split, test each level after training on the others. With one level, keep the split."""
    each = range(levels.max() + 1)
    if len(each) == 1:
        return lambda split: [split]
    return lambda split: [(split[0][levels[split[0]] != n], split[1][levels[split[1]] == n]) for n in each]


def between_levels(levels: Groups, trained: int, held: int) -> Callable[[Split], list[Split]]:
    """Within a split, test one level after training on one."""
    return lambda split: [(split[0][levels[split[0]] == trained], split[1][levels[split[1]] == held])]


def make_rounds(layout: Layout, splitting: Splitting, levels: Groups, labelings: Labelings, seed: int) -> list[Round]:
    """Make the folds of every labeling. Labelings that have a fold in common share its work."""
    pick = across_levels(levels)
    if splitting.rebuild is None:
        return [Round(make_folds(layout, splitting.splits, pick), np.arange(len(labelings)))]
    users: dict[tuple[HeldOut, int], list[int]] = {}
    for number, codes in enumerate(labelings):
        times: dict[HeldOut, int] = {}  # a repeat can deal the same fold again
        for blocks in schemes.hold_out(splitting.rebuild, layout, codes.astype(np.intp), _generator(seed)):
            times[blocks] = times.get(blocks, 0) + 1
            users.setdefault((blocks, times[blocks]), []).append(number)
        if len(users) * len(codes) > _MAX_REBUILT_ROWS:
            raise InputError(
                f"{splitting.rebuild} is rebuilt for each labeling, which takes over {len(users):,} different "
                "folds. Ask for fewer repeats or permutations, or use vx.RunFolds, whose folds are shared."
            )
    shared: dict[tuple[int, ...], list[Split]] = {}
    for (blocks, _), numbers in users.items():
        shared.setdefault(tuple(numbers), []).append(schemes.split_by_blocks(layout, blocks))
    return [Round(make_folds(layout, splits, pick), np.array(numbers)) for numbers, splits in shared.items()]


def count_tests(rounds: Sequence[Round], labelings: Labelings) -> Rows:
    """Count the tests of each class under each labeling."""
    counts = np.zeros((len(labelings), labelings[0].max() + 1), np.intp)
    for folds, numbers in ((r.folds, r.labelings) for r in rounds if r.folds):
        counts[numbers] += count_by_class(labelings[numbers][:, tested(folds)], counts.shape[1])
    return counts


def find_untrained(rounds: Sequence[Round], labelings: Labelings) -> tuple[int, int, Fold] | None:
    """Find a labeling, a class and a fold such that the fold does not train on the class."""
    n_classes = labelings[0].max() + 1
    for each in rounds:
        labels = labelings[each.labelings]
        for fold in each.folds:
            absent = np.argwhere(count_by_class(labels[:, fold.train], n_classes) == 0)
            if len(absent):
                return int(each.labelings[absent[0, 0]]), int(absent[0, 1]), fold
    return None
