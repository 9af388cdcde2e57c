"""Correction of a map by the largest TFCE value or cluster mass, which needs each labeling's whole map."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from voxlight.data.errors import InputError, positive_number, unknown
from voxlight.data.notes import Note
from voxlight.design.sets import Sets
from voxlight.engine.spool import Spool
from voxlight.engine.threads import map_in_threads
from voxlight.jit.vectors import Floats, Ints
from voxlight.stats.clusters import cluster_mass, tfce
from voxlight.stats.permutation import p_against

DEFAULT_CLUSTER_P = 0.01
_BY = {
    "max": "each labeling's highest {score}",
    "tfce": "the highest threshold-free cluster enhancement (E = {extent:g}, H = 2) of {score} above chance",
    "cluster": "the largest cluster mass ({score} above chance, summed over touching {noun}s with p ≤ {p:g})",
}


@dataclass(frozen=True, eq=False)
class Correction:
    """A way to control the family-wise error, and the labelings of each null hypothesis."""

    kind: str
    cluster_p: float | None
    nulls: Sequence[Ints]
    extent_power: float = 0.5
    """TFCE's E. Extent is the number of centres."""

    @property
    def n_maps(self) -> int:
        """The number of whole maps needed: the true one and the null ones, for each hypothesis."""
        return 0 if self.kind == "max" else sum(len(null) + 1 for null in self.nulls)

    def notes(self, score: str, noun: str, *, has_neighbours: bool = True) -> list[Note]:
        """Say how a score was corrected over the centres, regions or time bins."""
        if not len(self.nulls[0]):
            return []
        by = _BY[self.kind].format(p=self.cluster_p, extent=self.extent_power, score=score, noun=noun)
        if (self.kind, score) == ("max", "accuracy"):
            by += ", with ties broken by the normalised margin of the decision values"
        notes = [Note("method", "Correction", f"The family-wise error over {noun}s was controlled by {by}.")]
        if self.kind == "max" and has_neighbours:
            text = f"p_fwe tests each {noun} alone. Give correction='tfce' or 'cluster' to favour extended effects."
            notes.append(Note("choice", "Correction", text))
        return notes

    def heights(self, values: Floats) -> Floats:
        """Turn sets × labelings scores into heights. The true labeling is treated like any other."""
        parts = []
        for null in self.nulls:
            own = values.take(np.append(0, null), axis=1)
            heights = own - own.mean(axis=1, keepdims=True)
            if self.cluster_p is not None:
                place = own.shape[1] - 1 - int(self.cluster_p * own.shape[1] + 1e-9)
                heights *= own > np.partition(own, place, axis=1)[:, place, None]
            parts.append(heights)
        return np.hstack(parts)

    def test(self, spool: Spool, graph: Sets, workers: int) -> tuple[Floats, Floats]:
        """Give the true map's statistic and its corrected p, each the least favourable over hypotheses."""
        enhance: Any = partial(tfce, extent_power=self.extent_power) if self.kind == "tfce" else cluster_mass
        tasks = (partial(enhance, heights, graph) for heights in spool.maps())
        statistics, p_values, seconds = [], [], 1e-7 * len(graph) * self.n_maps
        with map_in_threads(tasks, self.n_maps, workers, "Finding clusters", seconds) as maps:
            for null in self.nulls:
                statistics.append(next(maps))
                highest = np.array([next(maps).max() for _ in null])
                p_values.append(p_against(statistics[-1], highest))
        return np.min(statistics, axis=0), np.max(p_values, axis=0)


def choose_correction(
    kind: str, cluster_p: float | None, nulls: Sequence[Ints], *, on_surface: bool = False
) -> Correction:
    """Check the options."""
    if not isinstance(kind, str) or kind not in _BY:
        raise unknown("correction", kind, _BY)
    n_labelings = 1 + min(map(len, nulls))
    if kind != "max" and n_labelings == 1:
        raise InputError(f"correction={kind!r} needs permutations, but there are none. Raise n_permutations.")
    if kind != "cluster" and cluster_p is not None:
        raise InputError(f"cluster_p={cluster_p!r} applies only with correction='cluster'. Add that, or remove it.")
    if kind == "cluster":
        cluster_p = positive_number("cluster_p", DEFAULT_CLUSTER_P if cluster_p is None else cluster_p)
        if not 1 / n_labelings <= cluster_p <= 0.5:
            raise InputError(
                f"cluster_p is {cluster_p:g}, but with {n_labelings:,} labelings it must be from "
                f"{1 / n_labelings:.3g} to 0.5. Change it, or raise n_permutations."
            )
    return Correction(kind, cluster_p, nulls, 1.0 if on_surface else 0.5)
