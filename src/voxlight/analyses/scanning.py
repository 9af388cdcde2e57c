"""The permutation test of any measure over many feature sets, with its family-wise correction."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from voxlight.analyses.correction import Correction
from voxlight.design.sets import Sets
from voxlight.engine.spool import open_spool
from voxlight.engine.sweep import Scores
from voxlight.jit.vectors import Floats
from voxlight.stats.permutation import Tally

N_NULL_MAPS = 100
_NO_SCORE = -1e30


@dataclass(frozen=True, eq=False)
class Scan:
    """What the tests gave for each row of scores. ``statistic`` is the TFCE value or cluster mass, if one was used."""

    tally: Tally
    p_fwe: Floats
    statistic: Floats | None
    n_unconverged: int
    band: Floats
    """Shape (2, n_rows): the middle 95% of the null that gave each row's p, if that was asked for."""


def scan(
    tiles: Iterable[Scores],
    n_rows: int,
    method: Correction,
    graph: Callable[[], Sets],
    workers: int,
    chance: float,
    n_kept: int = N_NULL_MAPS,
    *,
    with_band: bool = False,
) -> Scan:
    """Test scores that come tile after tile. ``graph`` lists each row's neighbours, if the correction needs them.

    A row with a score that is NaN under some labeling takes no part, and is NaN throughout.
    """
    tally, lost = Tally(n_rows, method.nulls, n_kept, chance), np.zeros(n_rows, bool)
    n_unconverged, start, statistic, band = 0, 0, None, np.full((2, n_rows), np.nan)
    with open_spool(method.n_maps, n_rows) as spool:
        for scores in tiles:
            place, values = slice(start, start := start + len(scores.values)), scores.values
            lost[place] = np.isnan(values.sum(axis=1))
            if lost[place].any():
                values = np.where(lost[place, None], _NO_SCORE, values)
            tally.add(place, values, scores.margins)
            n_unconverged += scores.n_unconverged
            for number, null in enumerate(method.nulls if with_band and len(method.nulls[0]) else ()):
                own = np.flatnonzero(tally.hypothesis[place] == number)
                band[:, place.start + own] = np.quantile(values[np.ix_(own, null)], [0.025, 0.975], axis=1)
            if method.n_maps:
                spool.append(method.heights(values) * ~lost[place, None])
        p_fwe = tally.p_fwe()
        if method.n_maps:
            statistic, p_fwe = method.test(spool, graph(), workers)
    for each in (tally.observed, tally.chance, tally.p_value, tally.kept.T, p_fwe, statistic, band.T):
        if each is not None:
            each[lost] = np.nan
    return Scan(tally, p_fwe, statistic, n_unconverged, band)
