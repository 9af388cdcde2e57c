"""Decoding of a series of feature sets, such as time bins, with a correction over them."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from voxlight.analyses.common import Analysis
from voxlight.analyses.correction import Correction
from voxlight.design.sets import Sets
from voxlight.engine.spool import open_spool
from voxlight.engine.sweep import Tile
from voxlight.stats.permutation import Tally


@dataclass(frozen=True, eq=False)
class Scan:
    """A row for each set: its accuracy, chance, the null's middle 95%, and its p-values."""

    table: pd.DataFrame
    n_unconverged: int


def scan(analysis: Analysis, tiles: Iterable[Tile], graph: Sets, method: Correction) -> Scan:
    """Gather tiles that follow one another. ``graph`` lists the neighbours of each set."""
    nulls, n_unconverged, start = analysis.design.nulls, 0, 0
    tally, bands = Tally(len(graph), nulls, 0, 1 / analysis.n_classes), np.full((len(graph), 2), np.nan)
    with open_spool(method.n_maps, len(graph)) as spool:
        for scores in (tile.scores for tile in tiles):
            place = slice(start, start := start + len(scores.values))
            tally.add(place, scores.values, scores.margins)
            n_unconverged += scores.n_unconverged
            for number, null in enumerate(nulls if len(nulls[0]) else ()):
                own = tally.hypothesis[place] == number
                bands[place][own] = np.quantile(scores.values[:, null], [0.025, 0.975], axis=1).T[own]
            if method.n_maps:
                spool.append(method.heights(scores.values))
        p_fwe = method.test(spool, graph, analysis.workers)[1] if method.n_maps else tally.p_fwe()
    columns = {"accuracy": tally.observed, "chance": tally.chance, "null_low": bands[:, 0], "null_high": bands[:, 1]}
    return Scan(pd.DataFrame(columns | {"p_value": tally.p_value, "p_fwe": p_fwe}), n_unconverged)


def grids(count: int, *shape: int) -> Sets:
    """Give the neighbours of each cell of some separate lines or grids.

    >>> [own.tolist() for own in map(grids(2, 2).__getitem__, range(4))]
    [[1], [0], [3], [2]]
    """
    cells = np.arange(count * int(np.prod(shape))).reshape(count, *shape)
    pairs = [np.empty((2, 0), int)]
    for axis in range(1, cells.ndim):
        line = np.moveaxis(cells, axis, 0)
        pairs += [np.array([line[:-1].ravel(), line[1:].ravel()])[::way] for way in (1, -1)]
    owners, others = np.hstack(pairs)
    return Sets.sized(np.bincount(owners, minlength=cells.size), others[np.argsort(owners, kind="stable")])
