"""The trials that make up each resample of a pseudopopulation."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from voxlight.design.groups import Groups
from voxlight.design.sets import Sets
from voxlight.jit.compiler import kernel
from voxlight.jit.vectors import Floats, Ints


@dataclass(frozen=True, eq=False)
class Draws:
    """Draws without replacement of ``n_trials`` of each condition, for each ensemble of units that share them."""

    rows: Sets
    """Each ensemble's recorded trials."""
    n_conditions: int
    n_trials: int
    n_draws: int
    repeats: int
    """How often each draw's trials are put in a new order, and so in new folds."""
    in_order: bool
    """Whether the one draw takes the first trials."""

    @property
    def n_resamples(self) -> int:
        """The number of draws × repeats."""
        return self.n_draws * self.repeats

    def resamples(self, conditions: Groups, rng: np.random.Generator) -> Iterator[Ints]:
        """Yield (n_ensembles, n_trials × n_conditions) places among ``rows``, with the condition varying fastest.

        ``conditions`` has each trial's, or -1.
        """
        rows, k = self.rows, self.n_trials
        places, starts = np.empty(len(rows.indices), np.int32), np.zeros((len(rows), self.n_conditions + 1), np.int64)
        _sort_by_condition(rows.indptr, rows.indices, conditions, starts, places)
        assert np.diff(starts).min() >= k, "relabeling keeps every ensemble's count of each condition"
        for resample in range(self.n_resamples):
            picks = np.empty((len(rows), k * self.n_conditions), np.int32)
            uniform = (
                np.zeros(picks.shape) if self.in_order and resample % self.repeats == 0 else rng.random(picks.shape)
            )
            _pick(places, starts, uniform, resample % self.repeats == 0, picks)
            yield picks


@kernel
def _sort_by_condition(indptr: Ints, indices: Ints, conditions: Ints, starts: Ints, places: Ints) -> None:
    for e in range(len(starts)):
        own, ends = indices[indptr[e] : indptr[e + 1]], starts[e]
        for row in own:
            if conditions[row] >= 0:
                ends[conditions[row]] += 1
        ends[0] += indptr[e]
        for c in range(1, ends.size):
            ends[c] += ends[c - 1]
        for place in range(own.size - 1, -1, -1):  # filling from the back turns the ends into starts
            c = conditions[own[place]]
            if c >= 0:
                ends[c] -= 1
                places[ends[c]] = place


@kernel
def _pick(places: Ints, starts: Ints, uniform: Floats, anew: bool, picks: Ints) -> None:
    """Fill each condition's first k places by a partial shuffle: of all its trials, or else of those k."""
    n_conditions = starts.shape[1] - 1
    k = picks.shape[1] // n_conditions
    for e in range(len(picks)):
        for c in range(n_conditions):
            first = starts[e, c]
            count = starts[e, c + 1] - first if anew else k
            for i in range(k):
                j = first + i + int(uniform[e, i * n_conditions + c] * (count - i))
                places[first + i], places[j] = places[j], places[first + i]
                picks[e, i * n_conditions + c] = places[first + i]


@kernel
def gather(values: Floats, starts: Ints, ensembles: Ints, features: Ints, picks: Ints, out: Floats) -> None:
    """Write one resample of some features, a row for each. Feature f is bin f % n_bins of unit f // n_bins."""
    n_bins = values.shape[1]
    for i in range(features.size):
        unit, b = features[i] // n_bins, features[i] % n_bins
        own, start = picks[ensembles[unit]], starts[unit]
        for row in range(own.size):
            out[i, row] = values[np.uint64(start + own[row]), b]
