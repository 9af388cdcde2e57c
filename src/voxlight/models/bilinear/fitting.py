"""Fitting under many labelings: the path of penalties, its nested choice, and the jackknife."""

from dataclasses import dataclass, replace

import numpy as np

from voxlight.design.folds import Fold
from voxlight.design.groups import crossed
from voxlight.jit.compiler import helper, kernel
from voxlight.jit.vectors import Floats, Ints, aligned
from voxlight.models.base import Targets
from voxlight.models.bilinear.solver import TOLERANCE, Fits, Work, first_penalty, solve
from voxlight.models.wrappers.chain import inner_folds

RATIO, STEPS, PATIENCE, N_INNER = 0.7, (1, 14), 3, 5
"""Penalties are these powers of the ratio times that at which weights enter, until three in a row are no better."""
_GAIN = 0.1  # a weaker prior must widen the margin by this many standard errors
_ON_THE_WAY = 5e-2  # the tolerance of fits that only lead to another, or rank the penalties


@dataclass(frozen=True, eq=False)
class Training:
    """A fold's training samples, with each entry centred and each feature divided by its deviation over all lags.

    A scale for each entry would make the filter that is of rank 1 here one of full rank in the data.
    """

    x: Floats
    """Shape (n_features, n_lags, n_samples), padded."""
    fold: Fold
    means: Floats
    spreads: Floats

    @classmethod
    def of(cls, matrices: Floats, fold: Fold) -> "Training":
        """Scale data of shape (n_samples, n_features, n_lags)."""
        own = np.moveaxis(matrices[fold.train], 0, -1).astype(np.float64, order="C")
        first = own[..., :1].copy()
        own -= first  # a constant becomes exactly 0
        means = own.mean(axis=2, keepdims=True)
        own -= means
        spreads = np.sqrt(np.einsum("jln,jln->j", own, own) / own[0].size)[:, None]
        spreads[spreads == 0] = np.inf
        x = aligned(*own.shape)
        x[..., : len(fold.train)] = own / spreads[..., None]
        return cls(x, fold, (first + means)[..., 0], spreads)

    def score(self, matrices: Floats, fits: Fits) -> Floats:
        """Give each model's scores of other samples."""
        scaled = ((matrices - self.means) / self.spreads).reshape(len(matrices), -1)
        return fits.weights().reshape(len(fits.bias), -1) @ scaled.T + fits.bias[:, None]

    def fit(self, targets: Targets, rank: int, penalty: float | None) -> tuple[Fits, Floats, int]:
        """Fit each labeling, and give the models, their penalties, and how many fits did not converge."""
        held = np.zeros((1, len(self.fold.train)), bool)
        if penalty is None:
            groups = crossed(self.fold.groups) % N_INNER
            inner = inner_folds(replace(self.fold, groups=groups), targets, "Choosing the penalty")
            held = np.vstack([held, *(np.isin(self.fold.train, each.test) for each in inner)])
        fits, trials = Fits.empty(len(targets), rank, self.x), Fits.empty(len(held), rank, self.x)
        penalties, labels = np.full(len(targets), penalty or 0.0), targets.take(self.fold.train, axis=1)
        return fits, penalties, _fit_each(self.x, labels, held, penalties, fits, trials, *self._room(len(held)))

    def leave_out(self, target: Targets, full: Fits, penalty: float, samples: Ints) -> tuple[Fits, int]:
        """Fit without each of some samples in turn, starting from the model of all."""
        fits, held = full.take(np.zeros(len(samples), int)), np.zeros(len(target), bool)
        return fits, _leave_out_each(self.x, target, held, samples, penalty, fits, *self._room(1))

    def _room(self, count: int) -> tuple[Floats, Work]:
        return aligned(1 + count, self.x.shape[2]), Work.of(self.x)


def tidy_factors(spatial: Floats, temporal: Floats) -> tuple[Floats, Floats]:
    """Fix what the model leaves open: each temporal filter peaks at 1, and the largest term comes first."""
    peaks = np.take_along_axis(temporal, np.abs(temporal).argmax(axis=1)[:, None], axis=1)
    spatial, temporal = spatial * peaks, temporal / np.where(peaks == 0, 1, peaks)
    order = np.argsort(-np.linalg.norm(spatial, axis=1) * np.linalg.norm(temporal, axis=1), kind="stable")
    return spatial[order] + 0.0, temporal[order] + 0.0


@kernel
def _fit_each(
    x: Floats, labels: Ints, held: Ints, penalties: Floats, fits: Fits, trials: Fits, rows: Floats, work: Work
) -> int:
    """Row 0 of ``held`` holds nothing out, and each other row an inner fold. ``rows`` gets y, and their weights."""
    failures = 0
    for k in range(len(labels)):
        for f in range(len(held)):
            _balance(labels[k], held[f], rows[0], rows[1 + f])
        top = first_penalty(x, rows[0], rows[1], trials.temporal[0, 0], work)
        if penalties[k] == 0:
            penalties[k] = _choose(x, held, top, trials, rows, work)
        penalty, is_last = top, False
        while not is_last:
            is_last = not penalty * RATIO > penalties[k] * 1.0001
            penalty = penalties[k] if is_last else penalty * RATIO
            failed = solve(x, rows[0], rows[1], penalty, TOLERANCE if is_last else _ON_THE_WAY, fits, k, work)
            failures += failed * is_last
    return failures


@kernel
def _leave_out_each(
    x: Floats, labels: Ints, held: Ints, samples: Ints, penalty: float, fits: Fits, rows: Floats, work: Work
) -> int:
    failures = 0
    for k in range(samples.size):
        held[samples[k]] = True
        _balance(labels, held, rows[0], rows[1])
        held[samples[k]] = False
        failures += solve(x, rows[0], rows[1], penalty, TOLERANCE, fits, k, work)
    return failures


@helper
def _balance(labels: Ints, held: Ints, y: Floats, c: Floats) -> None:
    """Write the labels, and weights that give each class a half, and nothing to the samples held out."""
    n = n_second = 0
    for i in range(labels.size):
        n, n_second = n + (not held[i]), n_second + labels[i] * (not held[i])
    for i in range(labels.size):
        y[i], c[i] = labels[i], 0.0 if held[i] else 0.5 / (n_second if labels[i] else n - n_second)


@helper
def _choose(x: Floats, held: Ints, top: float, trials: Fits, rows: Floats, work: Work) -> float:
    """Follow the path in every inner fold, and return the penalty with the best held-out margin, Σy·d / √Σd².

    That ignores the scores' scale, as the AUC does. The log loss chose priors that were too strong for it.
    """
    for f in range(1, len(held)):
        _clear(trials, f)
    best, widest = STEPS[0], -np.inf
    for step in range(*STEPS):
        agreement, squares = 0.0, 1e-30
        for f in range(1, len(held)):
            solve(x, rows[0], rows[1 + f], top * RATIO**step, _ON_THE_WAY, trials, f, work)
            for i in range(held.shape[1]):
                if held[f, i]:
                    agreement += rows[1, i] * (2.0 * rows[0, i] - 1) * trials.scores[f, i]
                    squares += rows[1, i] * trials.scores[f, i] ** 2
        margin = agreement / np.sqrt(squares)
        if margin > widest + _GAIN / np.sqrt(held.shape[1]):
            best, widest = step, margin
        if step - best >= PATIENCE:
            break
    return top * RATIO**best


@helper
def _clear(fits: Fits, k: int) -> None:
    fits.bias[k] = 0.0
    for r, j in np.ndindex(fits.spatial.shape[1:]):
        fits.spatial[k, r, j] = 0.0
    for i in range(fits.scores.shape[1]):
        fits.scores[k, i] = 0.0
