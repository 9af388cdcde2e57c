"""Prevalence inference from the minimum statistic (Allefeld, Görgen and Haynes 2016).

``tails`` has a row for each subject: the share of its own labelings that score at least the group's minimum.
If a share γ of the population has information, all subjects reach that minimum with probability at most
Π(γ + (1 - γ)·tail). With equal tails this is the paper's formula; with unequal ones the paper's is too small.
"""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating]


def prevalence_p(tails: Floats, share: Floats | float, corrected: Floats | float = 0.0) -> Floats:
    """Test the null that at most a share of the population has information.

    ``corrected`` is the family-wise p of the global null, which makes this one family-wise too.

    >>> prevalence_p(np.zeros((5, 1)), 0.5).tolist()
    [0.03125]
    """
    return corrected + (1 - corrected) * np.prod(share + (1 - share) * tails, axis=0)


def prevalence_bound(tails: Floats, corrected: Floats, alpha: float) -> Floats:
    """Give the largest share that is rejected, or NaN where not even 0 is."""
    low, high = np.zeros(len(corrected)), np.ones(len(corrected))
    for _ in range(30):
        middle = (low + high) / 2
        rejected = prevalence_p(tails, middle, corrected) <= alpha
        low, high = np.where(rejected, middle, low), np.where(rejected, high, middle)
    return np.where(prevalence_p(tails, 0.0, corrected) <= alpha, low, np.nan)
