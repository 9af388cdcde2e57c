"""Summaries of a classifier's scores, which have shape (..., n_scores, n_tests)."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating]
Ints = NDArray[np.integer]


def balanced_accuracy(true: Ints, predicted: Ints) -> Floats:
    """Give the mean recall of the classes that were tested, along the last axis.

    >>> float(balanced_accuracy(np.array([0, 0, 1]), np.array([0, 1, 1])))
    0.75
    """
    counts = np.bincount(true)
    return (predicted == true) @ (1 / counts[true]) / np.count_nonzero(counts)


def pooled_auc(true: Ints, scores: Floats) -> float:
    """Give the area under the ROC curve of all folds' scores together.

    With several classes it is the mean over classes of each against the rest, on scores less their mean.
    """
    if len(scores) == 1:
        return _auc(true == 1, scores[0])
    centred = scores - scores.mean(axis=0, dtype=np.float64)
    return float(np.mean([_auc(true == code, own) for code, own in enumerate(centred)]))


def _auc(positive: NDArray[np.bool_], scores: Floats) -> float:
    others = np.sort(scores[~positive])
    beaten = np.searchsorted(others, scores[positive], "left") + np.searchsorted(others, scores[positive], "right")
    return float(beaten.mean() / (2 * len(others)))


def mean_probabilities(true: Ints, scores: Floats) -> Floats:
    """From log-probabilities, give each true class's (rows) mean probability of each class."""
    logs = (np.vstack([np.zeros_like(scores), scores]) if len(scores) == 1 else scores).astype(np.float64)
    odds = np.exp(logs - logs.max(axis=0))
    return np.array([(odds / odds.sum(axis=0))[:, true == code].mean(axis=1) for code in range(len(logs))])
