"""Any scikit-learn classifier as a model, one fit at a time."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from voxlight.data.errors import InputError
from voxlight.design.folds import Fold
from voxlight.design.sets import Sets
from voxlight.jit.vectors import Floats
from voxlight.models.base import Cost, Data, Decisions, Size, Targets, blank, count_classes


@dataclass(frozen=True)
class Estimator:
    """Runs a classifier as it is given: any scaling belongs in its own pipeline. It sees classes as 0, 1, ..."""

    estimator: Any

    @property
    def PROBABILISTIC(self) -> bool:
        return hasattr(self.estimator, "predict_proba")

    def describe(self) -> str:
        return f"scikit-learn's {' '.join(repr(self.estimator).split())}"

    def cost(self, size: Size) -> Cost:
        return Cost(0.0, 3e-3 + 1e-9 * size.n_train**2 * size.n_features)

    def decide(self, data: Data, sets: Sets, folds: Sequence[Fold], targets: Targets) -> Decisions:
        from sklearn.base import clone

        decisions, places = blank(sets, folds, targets)
        for s in range(len(sets)):
            x = data[:, sets[s]]
            for fold, place in zip(folds, places, strict=True):
                for number, labels in enumerate(targets[:, fold.train].astype(np.intp)):
                    fitted = clone(self.estimator).fit(x[fold.train], labels)
                    scores, graded = _score(fitted, x[fold.test], count_classes(targets))
                    decisions.values[s, number, :, place] = scores.T
                    decisions.graded &= graded
                    decisions.n_unconverged += _hit_limit(fitted)
        return decisions


def adopt(estimator: Any, seed: int) -> Estimator:
    """Check a classifier, and seed a copy of it wherever it has no seed, so that results can be repeated."""
    from sklearn.base import clone, is_classifier

    if isinstance(estimator, type) or not hasattr(estimator, "__sklearn_tags__") or not is_classifier(estimator):
        raise InputError(f"model is {estimator!r}, which is not a scikit-learn classifier. Give one, as in SVC().")
    copy = clone(estimator)
    parameters = copy.get_params()
    for name, value in parameters.items():
        if name.endswith("class_weight") and isinstance(value, dict):
            raise InputError(f"{name} is {value!r}, but permutations change which class is which. Use 'balanced'.")
    unseeded = (name for name, value in parameters.items() if name.endswith("random_state") and value is None)
    return Estimator(copy.set_params(**dict.fromkeys(unseeded, seed % 2**32)))


def _score(fitted: Any, x: Floats, n_classes: int) -> tuple[Floats, bool]:
    """Give scores whose highest is always the class that ``predict`` gives, and whether they say more than that."""
    predicted, rows = np.asarray(fitted.predict(x)), np.arange(len(x))
    scores = np.zeros((len(x), 0), np.float32)
    if hasattr(fitted, "predict_proba"):
        scores = np.log(np.maximum(fitted.predict_proba(x), 1e-30)).astype(np.float32)
    elif hasattr(fitted, "decision_function"):
        scores = np.asarray(fitted.decision_function(x), np.float32).reshape(len(x), -1)
    if scores.shape[1] == 1:
        scores = np.hstack([np.zeros_like(scores), scores])
    by_pair = any(value == "ovo" for value in fitted.get_params().values() if isinstance(value, str))
    graded = scores.shape[1] == n_classes and not (by_pair and n_classes == 3) and bool(np.isfinite(scores).all())
    if not graded:
        scores = np.eye(n_classes, dtype=np.float32)[predicted]
    overruled = scores.argmax(axis=1) != predicted
    top = scores[overruled].max(axis=1)
    scores[rows[overruled], predicted[overruled]] = top + 1e-6 * (1 + np.abs(top))
    return (np.diff(scores, axis=1) if n_classes == 2 else scores), graded


def _hit_limit(fitted: Any) -> bool:
    last = fitted.steps[-1][1] if hasattr(fitted, "steps") else fitted
    limit, spent = getattr(last, "max_iter", None), getattr(last, "n_iter_", None)
    return bool(limit and spent is not None and 0 < limit <= np.max(spent))
