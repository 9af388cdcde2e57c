"""Which samples are decoded, and as which class."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from voxlight.data.errors import InputError, listing, unknown
from voxlight.data.notes import Note, warn
from voxlight.data.tables import BASELINE, MISSING, as_text, column

MAX_CLASSES = 500

ClassChoice = Iterable[Any] | Mapping[Any, Any] | None


@dataclass(frozen=True, eq=False)
class Classes:
    """The classes, in order of first appearance, so that their names and the order given do not matter."""

    names: pd.Index
    """As the user knows them: text or numbers."""
    codes: NDArray[np.intp]
    """The class of every row of the table, or -1 for a row that is left out."""
    labels: NDArray[np.intp]
    """A number for every row's own label, before merging and subsetting, or -1 for baseline."""
    notes: tuple[Note, ...]

    @property
    def text(self) -> list[str]:
        """The names as text."""
        return [as_text(name) for name in self.names]


def number_values(values: pd.Series) -> tuple[NDArray[np.intp], list[str]]:
    """Number a column's values by first appearance, and spell them. 1, 1.0 and "1" are one value."""
    numbers, distinct = pd.factorize(values, use_na_sentinel=False)
    merged, text = pd.factorize(np.array([MISSING[0] if pd.isna(v) else as_text(v) for v in distinct], object))
    return merged[numbers], list(text)


def choose_classes(samples: pd.DataFrame, target: str, classes: ClassChoice) -> Classes:
    """Pick the classes from a column: those listed, those merged by a dict, or all but the baseline."""
    try:
        values = column(samples, target)
    except InputError as error:
        raise InputError(f"{error} Name the column of the labels with target= (--target).") from None
    labels, text = number_values(values)
    is_baseline = np.array([label == MISSING[0] or label.casefold() == BASELINE for label in text])
    wanted = [label for label, out in zip(text, is_baseline, strict=True) if not out]
    groups = _group_labels(wanted if classes is None else classes, text, target)
    if not 2 <= len(groups) <= MAX_CLASSES:
        raise InputError(
            f"Decoding needs from 2 to {MAX_CLASSES} classes, but has {len(groups)} ({listing(groups)}). "
            f"Column {target!r} holds {listing(text)}. Name the classes with classes=, or choose another column."
        )
    ordered = sorted(groups, key=lambda name: min(groups[name]))
    class_of = np.full(len(text), -1)
    for code, name in enumerate(ordered):
        class_of[groups[name]] = code
    if not isinstance(classes, Mapping):
        own = [values.iloc[int(np.argmax(labels == groups[name][0]))] for name in ordered]
        ordered = [MISSING[0] if pd.isna(value) else value for value in own]
    is_baseline &= class_of < 0
    notes = _remarks(text, class_of, is_baseline, classes is None)
    return Classes(pd.Index(ordered), class_of[labels], np.where(is_baseline[labels], -1, labels), notes)


def _group_labels(classes: Any, text: list[str], target: str) -> dict[Any, list[int]]:
    if isinstance(classes, str | bytes) or not isinstance(classes, Iterable):
        raise InputError(
            f"classes is {classes!r}. Give a list of labels, or a dict from each class to the labels it merges."
        )
    pairs = classes.items() if isinstance(classes, Mapping) else ((as_text(name), [name]) for name in classes)
    numbers, taken = {label: number for number, label in enumerate(text)}, set()
    groups: dict[Any, list[int]] = {}
    for name, members in pairs:
        members = [members] if isinstance(members, str) or not isinstance(members, Iterable) else list(members)
        if not members:
            raise InputError(f"Class {name!r} has no labels. List at least one, or remove the class.")
        for member in members:
            label = as_text(member)
            if label not in numbers:
                hint = " Rest gets a pattern only from estimate(baseline=None)." * (label == BASELINE)
                raise InputError(f"{unknown('class', label, text, f'column {target!r}')}{hint}")
            if label in taken:
                raise InputError(f"classes names {label!r} twice. Put each label in one class, once.")
            taken.add(label)
            groups.setdefault(name, []).append(numbers[label])
    return groups


def _remarks(text: list[str], class_of: NDArray, is_baseline: NDArray, chosen: bool) -> tuple[Note, ...]:
    notes = []
    if chosen:
        left = [label for label, out in zip(text, is_baseline, strict=True) if out]
        but = f" but the baseline ({listing(left)})" if left else ""
        notes.append(Note("choice", "Classes", f"Every label{but} is a class. Choose others with classes=."))
    spellings: dict[str, list[int]] = {}
    for number, label in enumerate(text):
        spellings.setdefault(label.strip().casefold(), []).append(number)
    for numbers in spellings.values():
        codes = set(class_of[numbers].tolist())
        if len(codes) > 1 and len(text[numbers[0]]) > 1:
            alike = listing(text[number] for number in numbers)
            fix = "They were kept apart. If they are one class, merge them with a dict in classes=."
            notes.append(warn("Classes", f"The labels {alike} differ only in letter case or spaces. {fix}"))
    return tuple(notes)
