"""Correlations of subjects' measures (columns) with a score, and prediction of the score."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating]
Ints = NDArray[np.integer]
WINSORIZED_SHARE = 0.2


def pearson(values: Floats, score: Floats) -> Floats:
    """Correlate each column with a score, or with each row of scores. A constant gives 0.

    >>> pearson(np.array([[1.0, 5], [2, 5], [3, 5]]), np.array([6.0, 4, 2])).round(6).tolist()
    [-1.0, 0.0]
    """
    return np.clip(_standard(score.T).T @ _standard(values), -1, 1)


def _standard(values: Floats) -> Floats:
    centred = values - values.mean(axis=0)
    return centred / np.where(np.ptp(values, axis=0) > 0, np.linalg.norm(centred, axis=0), np.inf)


def winsorize(values: Floats) -> Floats:
    """Move the lowest and highest fifth of each column to the nearest value left."""
    ordered, cut = np.sort(values, axis=0), int(WINSORIZED_SHARE * len(values))
    return np.clip(values, ordered[cut], ordered[-1 - cut])


def two_sided_p(t: Floats, df: int) -> Floats:
    """Give the two-sided p of Student's t."""
    from scipy.special import stdtr

    return 2 * stdtr(df, -np.abs(t))


def correlation_p(r: Floats, df: int) -> Floats:
    """Give the usual two-sided p of a correlation, with n - 2 degrees of freedom less one for each covariate."""
    return two_sided_p(r * np.sqrt(df / np.maximum(1 - r * r, 1e-300)), df)


def williams(first: Floats, second: Floats, between: Floats, n: int) -> tuple[Floats, Floats]:
    """Test whether two measures correlate equally with one score (Williams 1959; Steiger 1980, equation 7).

    ``between`` is their correlation with each other. Gives t, with n - 3 degrees of freedom, and its p.
    """
    determinant = 1 - first**2 - second**2 - between**2 + 2 * first * second * between
    variance = 2 * (n - 1) / (n - 3) * determinant + ((first + second) / 2) ** 2 * (1 - between) ** 3
    t = (first - second) * np.sqrt((n - 1) * (1 + between) / np.maximum(variance, 1e-12))
    return t, two_sided_p(t, n - 3)


def predict_left_out(measure: Floats, scores: Floats) -> Floats:
    """Predict each subject's score by a line through the others. ``scores`` may be a row for each permutation."""
    n = len(measure)
    others = ~np.eye(n, dtype=bool)
    means = others @ measure / (n - 1)
    centred = (measure - means[:, None]) * others
    squares = np.square(centred).sum(axis=1)
    slopes = centred / np.where(squares > 1e-20 * np.square(measure).sum(), squares, np.inf)[:, None]
    return scores @ (others / (n - 1) + (measure - means)[:, None] * slopes).T


def prediction_skill(measure: Floats, scores: Floats) -> Floats:
    """Give the share of squared error that `predict_left_out` saves over predicting the others' mean."""
    n, x, y = len(measure), measure - measure.mean(), scores - scores.mean(axis=-1, keepdims=True)
    x = x / (np.linalg.norm(x) or 1)
    left, squares = 1 - 1 / n - x * x, np.square(y)  # a left-out error is the residual over this
    baseline = squares.sum(axis=-1) / (1 - 1 / n) ** 2
    if not np.ptp(measure) or left.min() < 1e-6:  # without some subject there is no line
        return 1 - np.square(scores - predict_left_out(measure, scores)).sum(axis=-1) / baseline
    weights, slopes = left**-2, y @ x
    return 1 - (squares @ weights - 2 * slopes * (y @ (weights * x)) + slopes**2 * (weights @ (x * x))) / baseline
