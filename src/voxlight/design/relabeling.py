"""Labelings for a test that needs no folds."""

from dataclasses import dataclass

import numpy as np

from voxlight.data.errors import whole_number
from voxlight.design.layout import Layout
from voxlight.design.permutations import Labelings, choose_units, plan_exchange
from voxlight.design.plan import MAX_PERMUTATIONS


@dataclass(frozen=True, eq=False)
class Relabeling:
    """The true labeling and then its permutations, in which each class keeps its number, and how they were made."""

    labelings: Labelings
    text: str


def relabel(layout: Layout, shuffle: str | None, n_permutations: int, seed: int, option: str) -> Relabeling:
    """Shuffle what the experiment randomised, as a cross-validated test does. ``option`` names the count."""
    count, n = whole_number(option, n_permutations, 0, MAX_PERMUTATIONS), len(layout.codes)
    true = layout.codes[None].astype(np.int16)
    if not count:
        return Relabeling(true, "")
    exchange = plan_exchange(layout, np.arange(n), *choose_units(layout, shuffle), [], np.zeros(n, np.intp))
    draws = exchange.draw(layout.codes, count, np.random.default_rng(seed))
    return Relabeling(np.vstack([true, draws]), f"{len(draws):,} labelings made by exchanging labels {exchange.text}")
