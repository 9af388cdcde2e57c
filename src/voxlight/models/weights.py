"""The weights of a linear model fitted to all samples, and its activation patterns."""

from dataclasses import replace
from typing import Any

import numpy as np

from voxlight.design.folds import Fold
from voxlight.design.sets import Sets
from voxlight.jit.vectors import Floats
from voxlight.models.base import Targets, count_classes
from voxlight.models.logistic import Logistic
from voxlight.models.ridge import LDA, Ridge
from voxlight.models.scaling import by_column, scale, split_for_scaling
from voxlight.models.svm.model import SVM
from voxlight.models.wrappers.anova import SelectANOVA
from voxlight.models.wrappers.chain import by_pair, core, links, with_core
from voxlight.models.wrappers.confounds import RegressConfounds
from voxlight.models.wrappers.pca import principal_components
from voxlight.models.wrappers.platt import Platt
from voxlight.models.wrappers.tuning import Tuned


def is_linear(model: Any) -> bool:
    """Tell whether a model has weights."""
    return isinstance(core(model), SVM | Ridge | LDA | Logistic)


def explain(model: Any, data: Floats, groups: np.ndarray, targets: Targets) -> tuple[Floats, Floats]:
    """Fit all samples, and give weights and activation patterns (Haufe et al. 2014), each (n_scores, n_features).

    Weights apply to the scaled features. Patterns are in the data's units, for each unit of score.
    """
    everything = Fold(np.arange(len(data)), np.arange(0), groups)
    weights, scores = _fit(model, data, everything, targets)
    # The scores of several classes have a constant sum, hence the pseudo-inverse.
    filters = np.linalg.pinv(scores, rtol=1e-4)
    return weights, (filters - filters.mean(axis=1, keepdims=True)) @ data


def _fit(model: Any, data: Floats, fold: Fold, targets: Targets) -> tuple[Floats, Floats]:
    """Give the weights, and the centred scores of the samples."""
    whole = Sets.of([np.arange(data.shape[1])])
    if isinstance(model, RegressConfounds):
        return _fit(model.model, model.remove(data, fold), fold, targets)
    if isinstance(model, Tuned):
        return _fit(model.fixed(model.choose(data, whole, fold, targets)[0].item()), data, fold, targets)
    if isinstance(model, SelectANOVA):
        kept = model.select(scale(by_column(data), fold, True), whole, targets).indices
        own, scores = _fit(model.model, data[:, kept], fold, targets)
        weights = np.zeros((len(own), data.shape[1]))
        weights[:, kept] = own
        return weights, scores
    if isinstance(model, Platt):
        return _fit(model.model, data, fold, targets)
    return _probe(_without_platt(model), data, whole, fold, targets)


def _without_platt(model: Any) -> Any:
    if not any(isinstance(link, Platt) for link in links(model)):
        return model
    return model.model if isinstance(model, Platt) else replace(model, model=_without_platt(model.model))


def _probe(model: Any, data: Floats, whole: Sets, fold: Fold, targets: Targets) -> tuple[Floats, Floats]:
    """Weights lie in the span of the training samples, so the model is fitted there, and scores that span's axes."""
    scaling, n, k = core(model).scaling, len(data), count_classes(targets)
    ((_, columns, _),) = split_for_scaling(data, whole, scaling)
    x = scale(columns, fold, scaling == "zscore")[:, :n].astype(np.float64)
    components, squares = principal_components(x, n)
    length = np.sqrt(squares.sum() / n)  # a probe as long as a sample keeps the bias from swamping its score
    rank = len(squares)
    probes = np.pad(np.vstack([components.T, np.zeros(rank), length * np.eye(rank)]), ((0, 0), (0, 1)))
    # LDA's shrinkage depends on the number of features, which the column of zeros makes up.
    spanning = Sets.of([np.arange(len(x) if isinstance(model, LDA) else rank + 1).clip(max=rank)])
    plain = with_core(model, scaling="none")
    if isinstance(core(model), Ridge) and (scaling == "unit" or model is core(model)):
        plain = with_core(plain, penalty=core(model).penalty or (1 if scaling == "unit" else len(x)))
    labels, probing = np.pad(targets, ((0, 0), (0, rank + 1))), replace(fold, test=np.arange(n, len(probes)))
    values = by_pair(plain, True).decide(probes, spanning, [probing], labels).values[0, 0]
    along = _by_class(model, (values[:, 1:] - values[:, :1]) / length, k)
    return along / squares @ components @ x.T, components.T @ along.T


def class_scores(model: Any, data: Floats, fold: Fold, targets: Targets) -> Floats:
    """Give a fold's test scores as (n_labelings, n_scores, n_tests), linear in the data even for an SVM's votes."""
    values = by_pair(model, True).decide(data, Sets.of([np.arange(data.shape[1])]), [fold], targets).values[0]
    return _by_class(model, values, count_classes(targets))


def _by_class(model: Any, values: Floats, k: int) -> Floats:
    """Make the scores on the last axis but one those of each class against the others, on average."""
    if k == 2:
        return values
    if not isinstance(core(model), SVM):
        return values - values.mean(axis=-2, keepdims=True)
    first, second = np.triu_indices(k, 1)
    return (np.eye(k)[second] - np.eye(k)[first]).T @ values / (k - 1)
