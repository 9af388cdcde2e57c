"""Walking a chain of models, each of which wraps the next in its field ``model``."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from voxlight.data.errors import InputError
from voxlight.design.folds import Fold, count_by_class
from voxlight.design.groups import crossed, members
from voxlight.models.base import Decisions, Targets, count_classes
from voxlight.models.svm.model import SVM


def links(model: Any) -> Iterator[Any]:
    """Yield a model and those inside it, outermost first."""
    yield model
    if hasattr(model, "model"):
        yield from links(model.model)


def core(model: Any) -> Any:
    """Give the innermost model."""
    return [*links(model)][-1]


def with_core(model: Any, **changes: Any) -> Any:
    """Copy a chain, with changes to its innermost model."""
    if hasattr(model, "model"):
        return replace(model, model=with_core(model.model, **changes))
    return replace(model, **changes)


def by_pair(model: Any, wanted: bool) -> Any:
    """Make an SVM in the chain give a score for each pair of classes, or else its votes."""
    return with_core(model, _by_pair=wanted) if isinstance(core(model), SVM) else model


def inner_folds(fold: Fold, targets: Targets, owner: str) -> list[Fold]:
    """Leave out each group of a fold's training samples in turn."""
    groups, folds = crossed(fold.groups), []
    for test in members(groups):
        rest = groups != groups[test[0]]
        folds.append(Fold(fold.train[rest], fold.train[test], fold.groups[rest]))
        if not count_by_class(targets[:, fold.train[rest]], count_classes(targets)).all():
            raise InputError(
                f"{owner} cross-validates within each training fold, but there a class is left with no training "
                "samples. Each class must occur in at least 3 runs (4 with two such wrappers): load more, or "
                f"do without {owner}."
            )
    return folds


def join(parts: Sequence[Decisions], axis: int) -> Decisions:
    """Join the decisions of consecutive sets (axis 0), labelings (1) or folds (3)."""
    chosen = parts[0].chosen
    if axis != 1:
        chosen = {name: np.concatenate([part.chosen[name] for part in parts], min(axis, 1)) for name in chosen}
    values = np.concatenate([part.values for part in parts], axis)
    return Decisions(values, sum(part.n_unconverged for part in parts), all(part.graded for part in parts), chosen)
