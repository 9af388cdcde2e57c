"""Least-squares estimators of the response to each event of a run. None of them sees a label."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import orth

from voxlight.estimate.cleaning import remove

# The cut-offs come from benchmarks/estimation_cutoffs.py, and docs/estimation.md shows its results.
SHARED_GLM_MAX_VIF = 3.0
EXTREME_VIF = 100.0
MIN_BASELINE_SHARE = 0.1

_TINY = 1e-12


@dataclass(frozen=True, eq=False)
class Design:
    """The regressors of one run, each with a row for every volume.

    ``events`` has a column for each estimate, ``others`` has the responses that are modelled but not
    wanted, and ``removed`` is an orthonormal basis of what cleaning took out of the data.
    """

    events: NDArray[np.floating]
    others: NDArray[np.floating]
    removed: NDArray[np.floating]

    @cached_property
    def nuisance(self) -> NDArray[np.floating]:
        """An orthonormal basis of all but the events."""
        return orth(np.column_stack([self.removed, self.others])) if self.others.size else self.removed


@dataclass(frozen=True, eq=False)
class Estimator:
    """``weights @ data`` gives the estimates.

    ``vif`` is each estimate's variance in white noise, over what it would be with only a constant
    beside it in the model.
    """

    weights: NDArray[np.floating]
    vif: NDArray[np.floating]


def shared_glm(design: Design, *, relative: bool = False) -> Estimator:
    """Fit all events at once, each with a regressor of its own.

    With ``relative``, estimates are differences from their mean, which needs no baseline.
    """
    events = _without_others(design)
    gram = events.T @ events
    # The tiny ridge turns a singular design into a huge variance, which the caller can refuse.
    covariance = np.linalg.inv(gram + _TINY * _energy(design).max() * np.eye(len(gram)))
    wanted = covariance - relative * covariance.mean(axis=0)
    variance = wanted.diagonal() - relative * wanted.mean(axis=1)
    return Estimator(wanted @ events.T, variance * _energy(design))


def separate_glms(design: Design, *, relative: bool = False) -> Estimator:
    """Fit each event beside one regressor for all the others (least-squares-separate).

    With ``relative``, estimates are differences from the others' response, which needs no baseline.
    """
    events = remove(design.events, design.removed)
    total = events.sum(axis=1, keepdims=True) + remove(design.others, design.removed).sum(axis=1, keepdims=True)
    rest = np.broadcast_to(total, events.shape) if relative else total - events
    floor = _TINY * _energy(design)
    # Frisch-Waugh: an event's coefficient is that of the part of it which the rest do not explain.
    own = events - rest * (rest * events).sum(axis=0) / ((rest**2).sum(axis=0) + floor)
    variance = 1 / ((own**2).sum(axis=0) + floor)
    return Estimator((own * variance).T, variance * _energy(design))


def lacks_baseline(design: Design) -> bool:
    """Tell whether events fill a run so evenly that their common response cannot be told from its drift.

    An error in that response goes into every estimate. It matters where little of the summed
    regressor survives cleaning, and that little is less than one event's.
    """
    left = (_without_others(design).sum(axis=1) ** 2).sum()
    whole = (design.events.sum(axis=1) ** 2).sum()
    return bool(left < MIN_BASELINE_SHARE * whole and left < np.median(_energy(design)))


def _without_others(design: Design) -> NDArray[np.floating]:
    return remove(design.events, design.nuisance)


def _energy(design: Design) -> NDArray[np.floating]:
    return np.maximum(len(design.events) * design.events.var(axis=0), _TINY)
