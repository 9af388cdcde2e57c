"""Checks that the experiment put its conditions in a random order."""

import numpy as np

from voxlight.data.notes import Note, warn
from voxlight.design.blocks import EVIDENCE_SD, count_repeats
from voxlight.design.groups import crossed, firsts, members
from voxlight.design.layout import Layout
from voxlight.design.permutations import Exchange

_DRAWS = 999
_ALPHA = 0.005  # for each of two statistics
_CLOSE_S = 6.0  # closer trials share their noise with opposite signs, when one GLM estimates them


def alternates(layout: Layout) -> bool:
    """Tell whether onsets show close trials that repeat their class far less often than in a random order."""
    blocks = layout.block_starts
    gaps = np.diff(layout.times_s[blocks])[np.diff(layout.runs[blocks]) == 0]
    if not len(gaps) or not 0 < np.median(gaps) < _CLOSE_S:
        return False
    return count_repeats(layout.codes[blocks], layout.runs[blocks]) < -EVIDENCE_SD


def check_timing(layout: Layout) -> list[Note]:
    """Warn if onsets show that a block's place in its run predicts its class, across runs."""
    if layout.runs.max() == 0 or not np.ptp(layout.times_s):
        return []
    blocks = layout.block_starts
    codes, runs = layout.codes[blocks], crossed(layout.runs[blocks])
    places = np.arange(len(blocks)) - firsts(runs)[runs]
    each = np.arange(len(blocks))
    labelings = np.vstack([codes, Exchange(each, each, runs, "").draw(codes, _DRAWS, np.random.default_rng(0))])
    centred = places - (np.bincount(runs)[runs] - 1) / 2
    by_place = np.concatenate(members(places))
    agreement = trend = np.zeros(len(labelings))
    for code in np.unique(codes):
        has = labelings == code
        counts = np.add.reduceat(has[:, by_place], firsts(places[by_place]), axis=1, dtype=np.int32)
        agreement = agreement + (counts**2).sum(axis=1)
        trend = trend + (has @ centred) ** 2 / has[0].sum()
    # With few runs even one fixed order is not rare enough for the test.
    fixed = runs.max() >= 2 and len(labelings) > 8 and crossed(places, codes).max() == places.max()
    if not fixed and min(np.mean(score >= score[0] - 1e-9) for score in (agreement, trend)) > _ALPHA:
        return []
    text = (
        "Position in the run predicts the class across runs, so the experiment confounds condition with time. "
        "Anything that follows time in a run, such as drift or adaptation, can be decoded as condition, and "
        "no permutation test can tell them apart: the p-value may be far too small."
    )
    return [warn("Order of conditions", text)]
