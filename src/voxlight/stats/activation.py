"""Activation patterns (Haufe et al. 2014), and their test against those of models fitted to permuted labels."""

from dataclasses import dataclass

import numpy as np

from voxlight.jit.vectors import Floats
from voxlight.stats.permutation import p_against

_HELD = 1 << 22  # correlations in memory at a time
_ROUNDING = 1e-4  # a labeling that only renames the classes ties with the true one, whatever the solver's last digits


@dataclass(frozen=True, eq=False)
class Activation:
    """Arrays of shape (n_scores, n_features). ``p_fwe`` is NaN without permutations."""

    pattern: Floats
    p_fwe: Floats


def activation_of(columns: Floats, scores: Floats) -> Activation:
    """Find how each feature varies with a model's scores, and test that by its largest size under each labeling.

    ``columns`` has a row for each feature. ``scores``, of shape (n_labelings, n_scores, n_samples), holds what
    the model fitted to each labeling makes of the samples, the true labeling first. The statistic is a
    correlation, so that a feature's variance does not decide its power.
    """
    scores = scores - scores.mean(axis=2, keepdims=True, dtype=np.float64)
    # The scores of several classes have a constant sum, hence the pseudo-inverse.
    filters = np.linalg.pinv(scores, rtol=1e-4).swapaxes(1, 2)
    unit = _unit_length(filters.reshape(-1, filters.shape[2]))
    pattern, observed = np.empty((2, scores.shape[1], len(columns)))
    highest, step = np.zeros(len(unit), np.float32), max(_HELD // max(unit.shape), 1)
    for part in (slice(start, start + step) for start in range(0, len(columns), step)):
        centred = columns[part] - columns[part].mean(axis=1, keepdims=True, dtype=np.float64)
        correlations = unit @ _unit_length(centred).T
        np.abs(correlations, out=correlations)
        pattern[:, part], observed[:, part] = filters[0] @ centred.T, correlations[: len(pattern)]
        np.maximum(highest, correlations.max(axis=1), out=highest)
    null = highest.reshape(len(scores), -1).max(axis=1)[1:]
    return Activation(pattern, p_against(observed * (1 - _ROUNDING), null) if len(null) else observed * np.nan)


def _unit_length(rows: Floats) -> Floats:
    lengths = np.sqrt(np.einsum("ij,ij->i", rows, rows))[:, None]
    return (rows / np.where(lengths > 0, lengths, np.inf)).astype(np.float32)
