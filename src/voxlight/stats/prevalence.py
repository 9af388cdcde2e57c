"""Prevalence inference from the minimum statistic (Allefeld, Görgen and Haynes 2016).

``tails`` has a row for each subject: the share of its own labelings that score at least the group's minimum.
If a share γ of the population has information, all subjects reach that minimum with probability at most
Π(γ + (1 - γ)·tail). With equal tails this is the paper's formula; with unequal ones the paper's is too small.

The paper corrects a map as if information lay in one place. Where it is extended, subjects who lack it have many
places at which to join those who have it. So here the largest minimum is found for each number of subjects who lack it.
"""

import numpy as np

from voxlight.jit.vectors import Floats


def prevalence_p(tails: Floats, share: Floats | float, anywhere: Floats | None = None) -> Floats:
    """Test the null that at most a share of the population has information.

    ``anywhere`` makes the test family-wise. Its rows are the chances that 1, 2, ... subjects who have no
    information all reach the minimum somewhere.

    >>> prevalence_p(np.zeros((5, 1)), 0.5).tolist()
    [0.03125]
    """
    p = np.prod(share + (1 - share) * tails, axis=0)
    if anywhere is None:
        return p
    from scipy.special import comb

    n = len(tails)
    lacking = sum(comb(n, j) * (1 - share) ** j * share ** (n - j) * own for j, own in enumerate(anywhere, 1))
    return np.clip(share**n + lacking, p, 1)


def prevalence_bound(tails: Floats, anywhere: Floats | None, alpha: float) -> Floats:
    """Give the largest share that is rejected, or NaN where not even 0 is."""
    found = prevalence_p(tails, 0.0, anywhere) <= alpha
    tails, anywhere = tails[:, found], None if anywhere is None else anywhere[:, found]
    bound, low, high = np.full(len(found), np.nan), np.zeros(found.sum()), np.ones(found.sum())
    for _ in range(30):
        middle = (low + high) / 2
        rejected = prevalence_p(tails, middle, anywhere) <= alpha
        low, high = np.where(rejected, middle, low), np.where(rejected, high, middle)
    bound[found] = low
    return bound
