"""The filters of the model of all trials: their jackknife, and the test of their magnitudes."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from voxlight.design.folds import Fold
from voxlight.design.layout import Layout
from voxlight.design.permutations import Labelings
from voxlight.design.splitting import inner_groups
from voxlight.engine.threads import map_in_threads
from voxlight.jit.vectors import Floats, Ints
from voxlight.models.base import Size
from voxlight.models.bilinear.fitting import Training
from voxlight.models.bilinear.model import Bilinear
from voxlight.models.bilinear.solver import Fits
from voxlight.stats.activation import activation_of
from voxlight.stats.permutation import p_against

_STEP_S = 0.1
_ROUNDING = 1e-2  # a labeling that only renames the classes ties with the true one, whatever the solver's last digits


@dataclass(frozen=True, eq=False)
class Filters:
    """A model fitted to some samples."""

    model: Bilinear
    training: Training
    labels: Labelings
    fits: Fits
    penalty: float
    n_unconverged: int

    @classmethod
    def of(cls, model: Bilinear, matrices: Floats, layout: Layout, fold: Fold | None = None) -> "Filters":
        """Fit the true labels of a fold's training samples, or of all samples."""
        rows, labels = np.arange(len(matrices)), layout.codes[None].astype(np.int16)
        training = Training.of(matrices, fold or Fold(rows, rows[:0], inner_groups(layout, rows)))
        fits, penalties, failures = training.fit(labels, model.rank, model.penalty)
        return cls(model, training, labels, fits, float(penalties[0]), failures)

    @property
    def weights(self) -> Floats:
        """W, for features in units of their deviation."""
        return self.fits.weights()[0]

    def activation(self) -> Floats:
        """Give how each scaled entry varies with the model's score (Haufe et al. 2014)."""
        n, x = len(self.training.fold.train), self.training.x
        return activation_of(x.reshape(-1, x.shape[2])[:, :n], self.fits.scores[:, None, :n]).pattern.reshape(
            x.shape[:2]
        )

    def jackknife(self, workers: int) -> tuple[Floats, Floats, int]:
        """Give the mean and standard error of W over fits without each trial, and how many did not converge."""
        full, n = self.weights, self.labels.shape[1]

        def shifts(samples: Ints) -> tuple[Floats, int]:
            fits, failures = self.training.leave_out(self.labels[0], self.fits, self.penalty, samples)
            changes = fits.weights() - full
            return np.array([changes.sum(axis=0), np.square(changes).sum(axis=0)]), failures

        parts = self._map(shifts, np.arange(n), workers, "Fitting without each trial")
        mean, square = sum(part[0] for part in parts) / n
        return full + mean, np.sqrt((n - 1) * np.maximum(square - mean**2, 0)), sum(part[1] for part in parts)

    def test(self, labelings: Labelings, workers: int) -> tuple[Floats, Floats, int]:
        """Give each weight's p, alone and corrected over features and lags, and how many fits did not converge.

        Shuffled labels choose a strong prior, against whose small weights any weight of the true model would pass.
        The true model's own penalty, chosen by its labels, would not give a valid test. So each counts the larger.
        """
        observed = np.abs(self.weights) * (1 - _ROUNDING)

        def magnitudes(targets: Labelings) -> tuple[Ints, Floats, int]:
            each = [self.training.fit(targets, self.model.rank, own) for own in {self.penalty, self.model.penalty}]
            sizes = np.max([np.abs(fits.weights()) for fits, _, _ in each], axis=0)
            return (sizes >= observed).sum(axis=0), sizes.max(axis=(1, 2)), sum(failures for *_, failures in each)

        if not len(labelings):
            return observed * np.nan, observed * np.nan, 0
        counts, highest, failures = zip(*self._map(magnitudes, labelings, workers, "Testing the weights"), strict=True)
        return (
            (np.sum(counts, axis=0) + 1) / (len(labelings) + 1),
            p_against(observed, np.concatenate(highest)),
            sum(failures),
        )

    def _map(self, work: Callable[[Any], Any], items: Ints, workers: int, title: str) -> list[Any]:
        size = Size(self.labels.shape[1], 0, self.weights.size, self.weights.size, 2, 1)
        seconds = len(items) * self.model.cost(size).each
        parts = np.array_split(items, min(int(seconds / _STEP_S) + 1, len(items)))
        with map_in_threads((partial(work, part) for part in parts), len(parts), workers, title, seconds) as done:
            return list(done)
