"""The second-level permutation test that every group analysis runs."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from voxlight.data.errors import InputError, positive_number, unknown, whole_number
from voxlight.data.space import Volume
from voxlight.design.neighborhoods import touching
from voxlight.design.plan import MAX_PERMUTATIONS
from voxlight.engine.threads import map_in_threads
from voxlight.engine.workers import count_workers
from voxlight.jit.vectors import Floats
from voxlight.stats.clusters import cluster_mass, tfce
from voxlight.stats.permutation import count_and_top, p_against

CORRECTIONS = {
    "max": "the largest statistic",
    "tfce": "the largest threshold-free cluster enhancement",
    "cluster": "the largest cluster mass, with clusters formed at p < {:g}",
    "size": "the largest cluster size, with clusters formed at p < {:g}",
}
MAX_DRAWS = 50_000_000
"""Of subjects × permutations."""
_TIE = 1e-5  # statistics this close, as a share, count as equal: the same sum in another order rounds differently
_HELD = 1 << 21  # null values in a step


@dataclass(frozen=True)
class Options:
    """The options that every group test takes, checked."""

    correction: str
    cluster_p: float | None
    n_permutations: int
    seed: int
    workers: int

    @classmethod
    def check(
        cls, correction: str, cluster_p: float | None, n_permutations: int, seed: int, workers: int | None
    ) -> "Options":
        """Check them, and fill in the defaults."""
        if not isinstance(correction, str) or correction not in CORRECTIONS:
            raise unknown("correction", correction, CORRECTIONS)
        if correction in ("cluster", "size"):
            cluster_p = positive_number("cluster_p", 0.01 if cluster_p is None else cluster_p)
            if cluster_p >= 0.5:
                raise InputError(f"cluster_p is {cluster_p:g}. Give a probability below 0.5.")
        elif cluster_p is not None:
            raise InputError(f"cluster_p={cluster_p!r} applies only with correction='cluster' or 'size'. Remove it.")
        count = whole_number("n_permutations", n_permutations, 1, MAX_PERMUTATIONS)
        return cls(correction, cluster_p, count, whole_number("seed", seed, 0), count_workers(workers))

    def check_draws(self, count: int, noun: str = "subjects") -> None:
        """Refuse to hold too many values for each permutation."""
        if count * self.n_permutations > MAX_DRAWS:
            raise InputError(
                f"{count:,} {noun} × {self.n_permutations:,} permutations is over the limit of {MAX_DRAWS:,}. "
                f"Lower n_permutations to {MAX_DRAWS // count:,}."
            )


@dataclass(frozen=True, eq=False)
class Null:
    """A statistic under the true arrangement of subjects, and under others."""

    observed: Floats
    n_draws: int
    draw: Callable[[slice], Floats]
    """Gives a row for each of some draws."""
    two_sided: bool
    height: Callable[[Floats], Floats] = np.asarray
    """Turns the statistic into t or z, for clusters."""
    df: float = np.inf
    design_size: int = 0
    """The number of values in the design matrix of one draw."""


def infer(null: Null, space: Any, options: Options) -> tuple[Floats, Floats]:
    """Give the uncorrected and the family-wise p of each region or voxel."""
    size = np.abs if null.two_sided else np.asarray
    enhance = size if options.correction == "max" else _enhancer(null, space, options)
    observed, n = _less_ties(size(null.observed)), len(null.observed)

    def step(place: slice) -> tuple[np.ndarray, Floats]:
        rows = np.ascontiguousarray(null.draw(place))
        exceeding, highest = np.zeros(n, np.int32), np.empty(len(rows))
        count_and_top(rows, observed.astype(rows.dtype), null.two_sided, exceeding, highest)
        return exceeding, highest if options.correction == "max" else np.array([enhance(row).max() for row in rows])

    together, seconds = (
        max(_HELD // max(n, null.design_size) // (1 if options.correction == "max" else 4), 1),
        2e-9 * n * null.n_draws,
    )
    tasks = [partial(step, slice(start, start + together)) for start in range(0, null.n_draws, together)]
    counts, maxima, title = np.ones(n), [], f"Testing the group with {null.n_draws:,} permutations"
    seconds *= {"max": 1, "tfce": 50}.get(options.correction, 10)
    with map_in_threads(tasks, len(tasks), options.workers, title, seconds) as parts:
        for exceeding, highest in parts:
            counts += exceeding
            maxima.append(highest)
    return counts / (null.n_draws + 1), p_against(_less_ties(enhance(null.observed)), np.concatenate(maxima))


def _less_ties(values: Floats) -> Floats:
    return values - _TIE * np.abs(values)


def _enhancer(null: Null, space: Any, options: Options) -> Callable[[Floats], Floats]:
    from scipy.special import stdtrit

    if space is None:
        raise InputError(f"correction={options.correction!r} needs maps, but the results are of regions. Use 'max'.")
    graph = touching(space, np.arange(space.n_features))
    threshold = stdtrit(min(null.df, 1e9), 1 - (options.cluster_p or 0.5) / (1 + null.two_sided))

    def one_side(heights: Floats) -> Floats:
        if options.correction == "tfce":
            return tfce(heights, graph, extent_power=0.5 if isinstance(space, Volume) else 1.0)
        return cluster_mass((heights > threshold) * (heights if options.correction == "cluster" else 1.0), graph)

    def enhance(statistic: Floats) -> Floats:
        heights = null.height(statistic)
        return one_side(heights) + one_side(-heights) if null.two_sided else one_side(heights)

    return enhance
