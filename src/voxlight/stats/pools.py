"""Combining one labeling of each subject, by their sum or their minimum."""

from collections.abc import Sequence

import numpy as np

from voxlight.jit.compiler import kernel
from voxlight.jit.vectors import LANES, Floats, Ints, aligned, larger, load, smaller, splat, store

_WIDTH = 4 * LANES  # places at a time: their sums stay in registers, and all the subjects' labelings in cache


class Pools:
    """Each subject's labelings × places. ``picks`` are subjects × draws, and number each subject's own labelings."""

    def __init__(self, pools: Sequence[Floats]) -> None:
        self.sizes, self._n_places = np.array([*map(len, pools)]), pools[0].shape[1]
        self._starts = np.cumsum([0, *self.sizes])
        n_blocks = -(-self._n_places // _WIDTH)
        # The last place fills the last block, which changes no maximum.
        places = np.arange(n_blocks * _WIDTH).clip(max=self._n_places - 1).reshape(n_blocks, _WIDTH)
        self._blocks = aligned(n_blocks, self._starts[-1], _WIDTH)
        for start, pool in zip(self._starts, pools, strict=False):
            self._blocks[:, start : start + len(pool)] = pool.take(places, axis=1).swapaxes(0, 1)

    def combine(self, picks: Ints, by_minimum: bool) -> Floats:
        """Give the sum or the minimum over subjects, as (n_draws, n_places)."""
        out = aligned(picks.shape[1], len(self._blocks) * _WIDTH)
        _combine(self._blocks, self._rows(picks), by_minimum, out, aligned(0, 0, LANES))
        return out[:, : self._n_places]

    def largest_minima(self, picks: Ints, rng: np.random.Generator) -> Floats:
        """Give each draw's largest minimum over 1, 2, ... subjects in a random order, as (n_subjects, n_draws)."""
        largest = np.full((*picks.T.shape, LANES), -np.inf, np.float32)
        _combine(self._blocks, rng.permuted(self._rows(picks), axis=1), True, aligned(0, LANES), largest)
        return largest.max(axis=2).T

    def tails(self, values: Floats) -> Floats:
        """Give the share of each subject's labelings that reach a value at each place, as (n_subjects, n_places)."""
        wanted = np.resize(values, (len(self._blocks), 1, _WIDTH))
        each = np.split(self._blocks, self._starts[1:-1], axis=1)
        return np.array([(own >= wanted).mean(axis=1).ravel()[: self._n_places] for own in each])

    def _rows(self, picks: Ints) -> Ints:
        return np.ascontiguousarray(picks.T + self._starts[:-1], np.uint32)


@kernel
def _combine(blocks: Floats, rows: Ints, by_minimum: bool, out: Floats, largest: Floats) -> None:
    """Fill whichever of ``out`` and ``largest`` is not empty."""
    for number in range(len(blocks)):
        block = blocks[number]
        for draw in range(len(rows)):
            a = b = c = d = splat(np.inf if by_minimum else 0.0)
            for subject in range(rows.shape[1]):
                row = rows[draw, subject]
                e, f = load(block, row, 0), load(block, row, LANES)
                g, h = load(block, row, 2 * LANES), load(block, row, 3 * LANES)
                if by_minimum:
                    a, b, c, d = smaller(a, e), smaller(b, f), smaller(c, g), smaller(d, h)
                else:
                    a, b, c, d = a + e, b + f, c + g, d + h
                if len(largest):
                    top = larger(larger(a, b), larger(c, d))
                    # Without the addition this may compile to a masked store, which is slow.
                    store(largest, larger(load(largest, draw, subject, 0), top) + 0.0, draw, subject, 0)
            if len(out):
                for at, total in enumerate((a, b, c, d)):
                    store(out, total, draw, number * _WIDTH + at * LANES)
