"""Labelings for a test that needs no folds of classes."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from voxlight.data.errors import whole_number
from voxlight.data.notes import Note, warn
from voxlight.design.folds import Rows
from voxlight.design.layout import Layout
from voxlight.design.permutations import Exchange, Labelings, choose_units, plan_exchange
from voxlight.design.plan import MAX_PERMUTATIONS, check_size


@dataclass(frozen=True, eq=False)
class Relabeling:
    """The true labeling and then its permutations, in which each class keeps its number, and how they were made."""

    labelings: Labelings
    how: str | None = None
    exact: bool = False

    @classmethod
    def draw(cls, exchange: Exchange, codes: Rows, count: int, seed: int) -> "Relabeling":
        """Draw some labelings, or list them all if there are no more."""
        true = codes[None].astype(np.int16)
        if not count:
            return cls(true)
        labelings = np.vstack([true, exchange.draw(codes, count, np.random.default_rng(seed))])
        return cls(labelings, f"exchanging labels {exchange.text}", exchange.count(codes) <= count + 1)

    @property
    def text(self) -> str:
        """The labelings in words, or nothing if there are none."""
        return f"{len(self.labelings) - 1:,} labelings made by {self.how}" if self.how else ""

    def record(self, numbers: Rows, seed: int) -> tuple[dict[str, Any], list[Note]]:
        """Give a result's settings and notes. Labelings that must score alike have one number; the true one's is 0."""
        count = len(numbers) - 1
        smallest = float(np.mean(numbers == 0)) if self.how else None
        settings = {
            "n_labelings": count,
            "exact": self.exact,
            "smallest_p": smallest,
            "shuffle": self.how,
            "seed": seed,
        }
        if smallest is None:
            return settings, []
        which = f"all {count:,} other labelings" if self.exact else f"{count:,} random labelings (seed {seed})"
        text = (
            f"Significance was assessed under {which}, made by {self.how}; p = (b + 1)/(m + 1), where b of the m "
            "labelings scored at least as high as the true one."
        )
        notes = [Note("method", "Permutations", text)]
        if smallest >= 0.05:
            fix = (
                "Test across subjects, with vx.group."
                if self.exact
                else "Raise n_permutations, or test across subjects."
            )
            text = f"p cannot fall below {smallest:.3g}, as the design has too few labelings that differ. {fix}"
            notes.append(warn("Permutations", text))
        return settings, notes


def check_count(n_permutations: int, n_samples: int, option: str = "n_permutations") -> int:
    """Check the number of permutations of so many samples."""
    count = whole_number(option, n_permutations, 0, MAX_PERMUTATIONS)
    check_size(n_samples, count, option)
    return count


def relabel(
    layout: Layout, shuffle: str | None, n_permutations: int, seed: int, option: str = "n_permutations", tests: Any = ()
) -> Relabeling:
    """Shuffle what the experiment randomised, within runs and any ``tests``, as a test of decoding does."""
    n = len(layout.codes)
    count, seed = check_count(n_permutations, n, option), whole_number("seed", seed, 0)
    if not count:
        return Relabeling(layout.codes[None].astype(np.int16))
    exchange = plan_exchange(layout, np.arange(n), *choose_units(layout, shuffle), tests, np.zeros(n, np.intp))
    return Relabeling.draw(exchange, layout.codes, count, seed)
