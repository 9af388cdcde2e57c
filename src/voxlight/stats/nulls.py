"""Statistics against their own nulls, where row 0 is the true labeling and the other rows are permuted."""

import numpy as np
from numpy.typing import NDArray

from voxlight.stats.permutation import p_against

Floats = NDArray[np.floating]
_ROUNDING = 1e-9


def p_above(values: Floats) -> Floats:
    """Give (b + 1)/(m + 1) for each statistic. It is NaN without a null, or where the statistic is.

    >>> p_above(np.array([[2.0, 0.0], [1, 0], [1, 1], [0, 1]])).tolist()
    [0.25, 1.0]
    """
    reached = (~(values < values[0] - _ROUNDING)).mean(axis=0)
    return np.where(np.isfinite(values[0]) & (len(values) > 1), reached, np.nan)


def p_either_side(values: Floats) -> Floats:
    """Give twice the smaller one-sided p."""
    return np.minimum(2 * np.minimum(p_above(values), p_above(-values)), 1)


def p_corrected(values: Floats) -> Floats:
    """Correct over the columns by each labeling's highest, after giving all columns one mean and spread."""
    if len(values) == 1:
        return np.full(values.shape[1], np.nan)
    spread = values.std(axis=0)
    scores = (values - values.mean(axis=0)) / np.where(spread > _ROUNDING, spread, np.inf)
    return np.maximum(p_against(scores[0] - _ROUNDING, scores[1:].max(axis=1)), p_above(values))


def null_band(values: Floats) -> tuple[Floats, Floats]:
    """Give the middle 95% of each null, leaving out NaN."""
    known = np.isfinite(values[1:]).any(axis=0)
    band = np.full((2, *values.shape[1:]), np.nan)
    if known.any():
        band[:, known] = np.nanquantile(values[1:][:, known], [0.025, 0.975], axis=0)
    return band[0], band[1]
