"""Intervals and tests for any statistic of the mean of some subjects' values."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating]
Statistic = Callable[[Floats], Floats]
"""From rows of means to a value, or a row of values, for each. NaN leaves a resample out."""

_TIE = 1e-12


def bootstrap_interval(values: Floats, statistic: Statistic, n_resamples: int, seed: int) -> Floats:
    """Resample the rows, and give the 95% interval of the statistic of their mean, low limit first.

    Percentiles are widened for the sample's size (Hesterberg 2015). One row has no interval.
    """
    from scipy.special import ndtr, stdtrit

    n = len(values)
    draws = np.random.default_rng(seed).multinomial(n, np.full(n, 1 / n), n_resamples)
    if n < 2:
        return np.full((2, *statistic(values).shape[1:]), np.nan)
    codes = draws @ np.random.default_rng(0).random(n)  # few subjects repeat few resamples
    _, distinct, places = np.unique(codes, return_index=True, return_inverse=True)
    tail = ndtr(np.sqrt(n / (n - 1)) * stdtrit(n - 1, 0.025))
    return np.quantile(statistic(draws[distinct] @ values / n)[places], [tail, 1 - tail], axis=0)


def swap_test(
    first: Floats, second: Floats, statistic: Statistic, n_resamples: int, seed: int, *, two_sided: bool = False
) -> float:
    """Test whether the statistic is higher for ``first``, by swapping the two rows of each subject.

    All swaps are made where they are no more than asked for.

    >>> swap_test(np.ones((5, 1)), np.zeros((5, 1)), lambda means: means[:, 0], 1000, 0)
    0.03125
    """
    n = len(first)
    if 2**n <= n_resamples + 1:
        swapped = np.arange(2**n)[:, None] >> np.arange(n) & 1
    else:
        swapped = np.vstack([np.zeros(n), np.random.default_rng(seed).integers(2, size=(n_resamples, n))])
    moved = swapped @ (second - first) / n
    return _share(statistic(first.mean(axis=0) + moved) - statistic(second.mean(axis=0) - moved), two_sided)


def pooled_test(
    first: Floats, second: Floats, statistic: Statistic, n_resamples: int, seed: int, *, two_sided: bool = False
) -> float:
    """Test the same by dealing all rows at random into two sets, as if the rows were independent."""
    both, n = np.vstack([first, second]), len(first)
    dealt = np.tile(np.arange(len(both)) < n, (n_resamples + 1, 1))
    dealt[1:] = np.random.default_rng(seed).permuted(dealt[1:], axis=1)
    return _share(statistic(dealt @ both / n) - statistic(~dealt @ both / len(second)), two_sided)


def _share(differences: Floats, two_sided: bool) -> float:
    """Give the share of resamples that reach the first, which is the data as they are."""
    values = np.abs(differences) if two_sided else differences
    return float(np.mean(values[np.isfinite(values)] >= values[0] - _TIE)) if np.isfinite(values[0]) else np.nan


def combine_p(p_values: Floats) -> float:
    """Give Fisher's p for the hypothesis that none of some independent tests has an effect."""
    from scipy.special import chdtrc

    return float(chdtrc(2 * len(p_values), -2 * np.log(p_values).sum()))
