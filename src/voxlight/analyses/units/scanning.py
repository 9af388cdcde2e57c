"""Decoding of a series of feature sets, such as time bins, with a correction over them."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from voxlight.analyses.common import Analysis
from voxlight.analyses.correction import Correction
from voxlight.analyses.scanning import scan
from voxlight.design.sets import Sets
from voxlight.engine.sweep import Scores


def scan_series(
    analysis: Analysis, tiles: Iterable[Scores], graph: Sets, method: Correction
) -> tuple[pd.DataFrame, int]:
    """Give a row for each set, and the number of fits that did not converge. ``graph`` lists each set's neighbours."""
    found = scan(tiles, len(graph), method, lambda: graph, analysis.workers, 1 / analysis.n_classes, 0, with_band=True)
    tally, (low, high) = found.tally, found.band
    columns = {"accuracy": tally.observed, "chance": tally.chance, "null_low": low, "null_high": high}
    return pd.DataFrame(columns | {"p_value": tally.p_value, "p_fwe": found.p_fwe}), found.n_unconverged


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
