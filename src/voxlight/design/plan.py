"""The design of a decoding analysis: its classes, folds and labelings, checked before any fitting."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from voxlight.data.errors import InputError, listing, whole_number
from voxlight.data.notes import Note, warn
from voxlight.design.classes import ClassChoice, Classes, choose_classes
from voxlight.design.folds import Fold, Round, Rows
from voxlight.design.groups import Groups, crossed, is_nested, tabulate
from voxlight.design.layout import Layout, lay_out
from voxlight.design.permutations import (
    ALL_LEVELS,
    Exchange,
    Labelings,
    choose_units,
    merge_renamings,
    plan_exchange,
    refuse_unused,
    shuffled_levels,
)
from voxlight.design.schemes import FoldChoice
from voxlight.design.splitting import Splitting, count_tests, find_untrained, make_rounds, split_samples
from voxlight.design.timing import alternates, check_timing

MAX_SAMPLES = 10_000
MAX_PERMUTATIONS = 100_000
MAX_LABELS = 250_000_000
"""Of samples × labelings."""


@dataclass(frozen=True)
class Question:
    """The options that shape a design, as `decode` and `searchlight` take them."""

    target: str
    classes: ClassChoice
    folds: FoldChoice
    across: str | None
    shuffle: str | None
    n_permutations: int
    seed: int
    pool_subjects: bool


@dataclass(frozen=True, eq=False)
class Design:
    """Everything about an analysis that does not depend on the features."""

    classes: Classes
    layout: Layout
    splitting: Splitting
    levels: Groups
    """Each sample's level of ``across``, or all 0."""
    level_names: list[str]
    labelings: Labelings
    """The distinct labelings. The first is the true one."""
    exchanges: list[Exchange]
    """The shuffle of each null hypothesis."""
    nulls: list[Rows]
    """The labelings of each null hypothesis, with repeats. There is one hypothesis, or one for each level."""
    rounds: list[Round]
    settings: dict[str, Any]
    notes: tuple[Note, ...]

    @property
    def folds(self) -> list[Fold]:
        """The folds of the true labeling."""
        return [fold for each in self.rounds if each.labelings[0] == 0 for fold in each.folds]

    @property
    def counts(self) -> pd.DataFrame:
        """The number of samples of each class in each run."""
        return count_samples(self.layout, self.classes.text)

    def redrawn(self, rng: np.random.Generator) -> "Design":
        """Give the same design with other random labelings."""
        labelings, nulls = _draw(self.exchanges, self.layout, self.settings["n_permutations"], rng)
        rounds = make_rounds(self.layout, self.splitting, self.levels, labelings, self.settings["seed"])
        _check_folds(rounds, labelings, self.classes, self.layout)
        return replace(self, labelings=labelings, nulls=nulls, rounds=rounds)


def count_samples(layout: Layout, names: list[str]) -> pd.DataFrame:
    """Count the samples of each class in each run."""
    runs = layout.run_names
    return pd.DataFrame(tabulate(layout.codes, layout.runs, (len(names), len(runs))), names, runs)


def plan(samples: pd.DataFrame, question: Question) -> Design:
    """Work out the design, and refuse one that cannot answer the question."""
    n_permutations = whole_number("n_permutations", question.n_permutations, 0, MAX_PERMUTATIONS)
    seed = whole_number("seed", question.seed, 0)
    classes = choose_classes(samples, question.target, question.classes)
    by_subject = isinstance(question.folds, str) and question.folds == "subject"
    layout = lay_out(samples, classes, question.pool_subjects or by_subject or question.across == "subject")
    levels, level_names = _levels(layout, question.across)
    check_size(len(layout.codes), n_permutations * (levels.max() + 1))
    splitting = split_samples(layout, question.folds, seed)
    true = layout.codes[None].astype(np.int16)
    rounds = make_rounds(layout, splitting, levels, true, seed)
    _check_folds(rounds, true, classes, layout)

    shuffle, order_notes = _choose_shuffle(layout, question)
    exchanges = _plan_exchanges(layout, splitting, levels, shuffle, n_permutations)
    labelings, nulls = _draw(exchanges, layout, n_permutations, np.random.default_rng(seed))
    if len(labelings) > 1:
        rounds = make_rounds(layout, splitting, levels, labelings, seed)
        _check_folds(rounds, labelings, classes, layout)

    settings = {
        "subject": layout.subject,
        "target": question.target,
        "classes": classes.text,
        "folds": splitting.setting,
        "n_folds": sum(len(each.folds) for each in rounds if each.labelings[0] == 0),
        "across": question.across,
        "n_permutations": n_permutations,
        "n_labelings": min(map(len, nulls)),
        "exact": bool(exchanges) and all(e.count(layout.codes) <= n_permutations + 1 for e in exchanges),
        "smallest_p": max(float(1 + np.sum(null == 0)) / (1 + len(null)) for null in nulls) if exchanges else None,
        "shuffle": exchanges[0].text if exchanges else None,
        "seed": seed,
        "n_samples": len(layout.codes),
    } | ({"levels_in_turn": False} if question.shuffle == ALL_LEVELS else {})
    notes = (*classes.notes, *_fold_notes(layout, splitting, settings), *describe_test(settings, question))
    return Design(
        classes,
        layout,
        splitting,
        levels,
        level_names,
        labelings,
        exchanges,
        nulls,
        rounds,
        settings,
        (*notes, *order_notes, *check_timing(layout)),
    )


def _draw(exchanges: list[Exchange], layout: Layout, n: int, rng: np.random.Generator) -> tuple[Labelings, list[Rows]]:
    draws = [exchange.draw(layout.codes, n, rng) for exchange in exchanges]
    labelings, numbers = merge_renamings(np.vstack([layout.codes.astype(np.int16), *draws]))
    return labelings, np.split(numbers[1:], np.cumsum([len(each) for each in draws])[:-1])


def _levels(layout: Layout, across: str | None) -> tuple[Groups, list[str]]:
    if across is None:
        return np.zeros(len(layout.codes), np.intp), []
    levels, names = layout.levels(across)
    if len(names) < 2:
        raise InputError(f"across={across!r} needs at least 2 levels, but has only {listing(names)}. Remove it.")
    counts = tabulate(levels, layout.codes, (len(names), layout.codes.max() + 1))
    if not counts.all():
        raise InputError(
            f"With across={across!r} every level must hold every class, but level "
            f"{names[counts.min(axis=1).argmin()]!r} does not. Leave out that level or the classes it lacks."
        )
    return levels, names


def check_size(n_samples: int, n_labelings: int = 0, option: str = "n_permutations") -> None:
    """Refuse too many samples, or too many labelings of them."""
    if n_samples > MAX_SAMPLES:
        raise InputError(
            f"There are {n_samples:,} samples, and the limit is {MAX_SAMPLES:,}. "
            "Estimate one pattern for each trial or block, or choose fewer classes."
        )
    if n_samples * n_labelings > MAX_LABELS:
        raise InputError(
            f"{n_samples:,} samples × {n_labelings:,} labelings is over the limit of {MAX_LABELS:,}. Lower {option}."
        )


def _check_folds(rounds: Sequence[Round], labelings: Labelings, classes: Classes, layout: Layout) -> None:
    untested = np.argwhere(count_tests(rounds, labelings) == 0)
    fault = find_untrained(rounds, labelings)
    if fault is not None and fault[0] == 0:
        runs = listing(layout.run_names[run] for run in np.unique(layout.runs[layout.codes == fault[1]]))
        raise InputError(
            f"Class {classes.text[fault[1]]!r} (in runs {runs}) is missing from the training set of the fold that "
            f"tests samples {listing(layout.samples.index[fault[2].test], 4)}. Each class must occur in at least "
            "2 folds: load more runs, leave the class out with classes=, or choose other folds."
        )
    if len(untested) and untested[0, 0] == 0:
        raise InputError(f"No fold tests class {classes.text[untested[0, 1]]!r}. Give folds that test every class.")
    if fault is not None or len(untested):
        raise InputError(
            "Under some permutations a class would be missing from a training set, or from all test sets. "
            "Use more folds or folds of whole runs, choose another shuffle=, or give n_permutations=0."
        )


def safe_shuffle(layout: Layout, shuffle: str | None, n_permutations: int) -> str | None:
    """Keep an order of trials that is not random, unless the user has chosen a shuffle."""
    return "classes" if shuffle is None and n_permutations and alternates(layout) else shuffle


def _choose_shuffle(layout: Layout, question: Question) -> tuple[str | None, list[Note]]:
    if safe_shuffle(layout, question.shuffle, question.n_permutations) == question.shuffle:
        return question.shuffle, []
    text = (
        "Close trials seldom repeat their class, so their order is not random, and shuffling them would give too "
        "many false positives. The classes were renamed in each run instead. shuffle='samples' overrides this."
    )
    return "classes", [Note("choice", "Order of conditions", text)]


def _plan_exchanges(
    layout: Layout, splitting: Splitting, levels: Groups, shuffle: str | None, n_permutations: int
) -> list[Exchange]:
    if not n_permutations:
        refuse_unused(shuffle)
        return []
    units, name = choose_units(layout, None if shuffle == ALL_LEVELS else shuffle)
    if splitting.rebuild is not None and not is_nested(layout.blocks, units):
        raise InputError(f"shuffle={shuffle!r} would split the blocks that {splitting.setting} holds out. Remove it.")
    tests = [] if splitting.rebuild is not None or shuffle == "classes" else [test for _, test in splitting.splits]
    if shuffle == "classes":
        units = crossed(units, levels)
    shuffled = shuffled_levels(levels, shuffle)
    return [plan_exchange(layout, np.flatnonzero(rows), units, name, tests, levels) for rows in shuffled]


def _fold_notes(layout: Layout, splitting: Splitting, settings: dict[str, Any]) -> list[Note]:
    across = settings["across"]
    levels = f" Each level of {across} was tested after training on the others." if across else ""
    text = (
        f"Balanced accuracy (the mean over classes of recall, pooled over folds) was estimated by "
        f"{splitting.text} ({settings['n_folds']} folds).{levels}"
    )
    notes = [Note("method", "Folds", text)]
    if splitting.setting == "run":
        notes.append(Note("choice", "Folds", "Each fold tests one whole run. Choose others with folds=."))
    return notes + splitting.check_blocks(layout)


def describe_test(settings: dict[str, Any], question: Question) -> list[Note]:
    """Say how the permutation test is made, and warn if it cannot support a claim."""
    if settings["shuffle"] is None:
        return []
    count, how = settings["n_labelings"], settings["shuffle"]
    which = (
        f"all {count:,} other labelings"
        if settings["exact"]
        else f"{count:,} random labelings (seed {settings['seed']})"
    )
    text = (
        f"Significance was assessed by repeating the whole cross-validation under {which}, made by exchanging "
        f"labels {how}; p = (b + 1)/(m + 1), where b of the m labelings scored at least as high as the true one."
    )
    if question.across and question.shuffle != ALL_LEVELS:
        text += (
            f" To test for a shared code, each level of {question.across} in turn kept its true labels while "
            "the others were shuffled, and the largest p was reported."
        )
    notes = [Note("method", "Permutations", text)]
    if question.shuffle == ALL_LEVELS:
        text = (
            f"All levels of {question.across} were shuffled at once. That tests for information in any level, and "
            f"is often significant without a shared code. Leave out shuffle={ALL_LEVELS!r} to test for one."
        )
        notes.append(warn("Permutations", text))
    if question.shuffle is None:
        notes.append(Note("choice", "Permutations", f"Labels are exchanged {how}. Override this with shuffle=."))
    if settings["smallest_p"] >= 0.05:
        fix = "It takes more runs or blocks." if settings["exact"] else "Raise n_permutations, or add runs."
        text = (
            f"p cannot fall below {settings['smallest_p']:.3g}, so it cannot reach 0.05: there are {count + 1:,} "
            f"labelings {how}, and those that only rename the classes score the same. {fix}"
        )
        notes.append(warn("Permutations", text))
    return notes
