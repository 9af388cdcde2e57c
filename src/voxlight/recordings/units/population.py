"""Pseudopopulations: units from different sessions, matched by condition."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from voxlight.data.errors import InputError, listing, whole_number
from voxlight.data.notes import Note, warn
from voxlight.data.patterns import Patterns
from voxlight.data.tables import as_text, column
from voxlight.design.classes import MAX_CLASSES, number_values
from voxlight.design.draws import Draws, gather
from voxlight.design.groups import Groups, crossed, firsts, tabulate
from voxlight.design.sets import Sets
from voxlight.jit.vectors import Ints
from voxlight.recordings.units.rates import Rates

MAX_RESAMPLES = 10_000
MAX_CONDITIONS = 10 * MAX_CLASSES
_MOST_TRIALS, _MOST_LOST, _MOST_FOLDS, _N_DRAWS = 20, 0.1, 5, 20
_RESERVED = ("run", "repeat", "block", "session", "subject", "onset")


def list_names(given: Any) -> list[Any]:
    """Make a list of no column's name, one, or several."""
    return [] if given is None else list(given) if np.iterable(given) and not isinstance(given, str) else [given]


@dataclass(frozen=True, eq=False)
class Pseudopopulation:
    """Units treated as if recorded together: a pseudo-trial takes one trial of the same condition from each.

    `decode` and the other decoding analyses take it in place of patterns, and average over its draws.

    Parameters
    ----------
    rates : Rates
    conditions : column or columns of the trials, optional
        Their combinations are the conditions. An analysis adds its target, and its column ``across``.
    n_trials : int, optional
        How many trials of each condition are drawn, without replacement. Units with fewer of any are left out.
        By default the most, up to 20, that loses no more than a tenth of the units.
    n_draws : int, optional
        How many times they are drawn; 20 unless given.
    n_folds : int, optional
        Each fold tests a share of every condition's trials. By default ``n_trials``, or 5 if that is less.
    repeats : int
        How many times each draw is dealt into folds.
    n_units : int, optional
        Use this many units of each region, chosen anew for each draw, so that regions can be compared.
    independent : bool
        Draw each unit's trials apart, which removes the noise that units of one session share.
    in_order : bool
        Make one draw, of each condition's first trials.

    Attributes
    ----------
    units : DataFrame
        With ``conditions``: each unit's fewest trials of any condition (``n_trials``), and whether it is ``kept``.
    """

    rates: Rates
    conditions: str | Sequence[str] = ()
    _: KW_ONLY
    n_trials: int | None = None
    n_draws: int | None = None
    n_folds: int | None = None
    repeats: int = 1
    n_units: int | None = None
    independent: bool = False
    in_order: bool = False

    def __post_init__(self) -> None:
        if not isinstance(self.rates, Rates):
            raise InputError(f"rates is a {type(self.rates).__name__}. Give spikes.rates(window_s).")
        for name, low in ("n_trials", 2), ("n_folds", 2), ("n_units", 1), ("n_draws", 1):
            if getattr(self, name) is not None:
                whole_number(name, getattr(self, name), low, MAX_RESAMPLES)
        whole_number("repeats", self.repeats, 1, MAX_RESAMPLES // (self.n_draws or _N_DRAWS))
        if self.in_order and self.n_draws not in (None, 1) and self.n_units is None:
            raise InputError(f"in_order always takes the same trials, but n_draws is {self.n_draws}. Remove one.")
        self.names()

    def names(self, *more: str | None) -> list[str]:
        """List the columns that make the conditions, with some more."""
        given = list_names(self.conditions)
        names = [
            str(column(self.rates.trials, name, "the trials").name) for name in (*given, *more) if name is not None
        ]
        if taken := [name for name in names if name in _RESERVED]:
            raise InputError(
                f"Column {taken[0]!r} cannot be a condition of a pseudopopulation. Copy it to another name."
            )
        return list(dict.fromkeys(names))

    @property
    def units(self) -> pd.DataFrame:
        """The units, with their fewest trials of any condition and whether they are kept."""
        return self.pool(self.names()).units

    def draw(self, seed: int = 0) -> Patterns:
        """Make one draw's pseudo-trials of all kept units, with the conditions, ``repeat``, and the fold as ``run``."""
        pool = self.pool(self.names())
        patterns = pool.patterns(whole_number("seed", seed, 0))
        return patterns.select(features=np.repeat(pool.units["kept"].to_numpy(), self.rates.values.shape[1]))

    def pool(self, names: list[str], wanted: Any = True) -> "Pool":
        """Match the wanted trials by the conditions that some columns make."""
        if not names:
            raise InputError("The pseudopopulation has no conditions. Name their columns, as in conditions=['view'].")
        trials, records = self.rates.trials, self.rates.records
        rows = np.flatnonzero(trials[names].notna().all(axis="columns").to_numpy() & wanted)
        conditions = np.full(len(trials), -1)
        conditions[rows] = crossed(*(number_values(trials[name].iloc[rows])[0] for name in names))
        if not 2 <= conditions.max() + 1 <= MAX_CONDITIONS:
            raise InputError(
                f"Columns {listing(names)} make {conditions.max() + 1:,} conditions, and a pseudopopulation takes "
                f"from 2 to {MAX_CONDITIONS:,}. Name other columns."
            )
        table = trials[names].iloc[rows[firsts(conditions[rows])]].reset_index(drop=True)
        counts = tabulate(records.owners, conditions[records.rows.indices] + 1, (len(records.units), len(table) + 1))
        k, notes = self._count_trials(counts[:, 1:], table)
        fewest = counts[:, 1:].min(axis=1)
        if (n_folds := self.n_folds or min(k, _MOST_FOLDS)) > k:
            raise InputError(f"n_folds is {n_folds}, but each condition has {k} trials. Lower it, or raise n_trials.")
        units = records.units.assign(n_trials=fewest, kept=fewest >= k)
        groups = [np.array([u]) for u in range(len(units))] if self.independent else records.ensembles
        groups, ensembles = [own for own in groups if fewest[own[0]] >= k], np.full(len(units), -1)
        for number, own in enumerate(groups):
            ensembles[own] = number
        n_draws = self.n_draws or (1 if self.in_order and self.n_units is None else _N_DRAWS)
        draws = Draws(
            Sets.of([records.rows[own[0]] for own in groups]), len(table), k, n_draws, self.repeats, self.in_order
        )
        pool = Pool(self.rates, units, conditions, table, draws, ensembles, n_folds)
        return replace(pool, notes=(Note("method", "Pseudopopulation", self._describe(pool, names)), *notes))

    def _count_trials(self, counts: Ints, table: pd.DataFrame) -> tuple[int, list[Note]]:
        fewest, notes = counts.min(axis=1), []
        k = self.n_trials or int(np.clip(np.sort(fewest)[int(_MOST_LOST * len(fewest))], 2, _MOST_TRIALS))
        scarce = ", ".join(
            f"{name} {as_text(value)}" for name, value in table.iloc[(counts < k).sum(axis=0).argmax()].items()
        )
        if fewest.max() < k:
            raise InputError(
                f"No unit has {k} trials of each of the {len(table)} conditions: the best has {fewest.max()}, and the "
                f"scarcest is {scarce}. Lower n_trials (to at least 2), or leave out rare conditions with select."
            )
        if self.n_trials is None:
            text = f"{k} trials of each condition are drawn. More lose more units: choose with n_trials=."
            notes.append(Note("choice", "Pseudopopulation", text))
        if lost := int((fewest < k).sum()):
            text = (
                f"{lost:,} of {len(fewest):,} units were left out, as they have fewer than {k} trials of some "
                f"condition (most often {scarce})."
            )
            many = lost > _MOST_LOST * len(fewest)
            notes.append(warn("Pseudopopulation", text) if many else Note("choice", "Pseudopopulation", text))
        return k, notes

    def _describe(self, pool: "Pool", names: list[str]) -> str:
        draws, kept = pool.draws, int(pool.units["kept"].sum())
        how = "The first" if self.in_order else f"In each of {draws.n_draws} draws without replacement,"
        shared = "for each unit apart" if self.independent else "the same for units that were recorded together"
        return (
            f"Of {len(pool.units):,} units, the {kept:,} with at least {draws.n_trials} trials of each of the "
            f"{draws.n_conditions} conditions ({' × '.join(names)}) formed a pseudopopulation. {how} {draws.n_trials} "
            f"trials of each condition were taken, {shared}."
        )


@dataclass(frozen=True, eq=False)
class Pool:
    """A pseudopopulation whose conditions are settled."""

    rates: Rates
    units: pd.DataFrame
    conditions: Groups
    """Each recorded trial's, or -1."""
    table: pd.DataFrame
    """A row for each condition."""
    draws: Draws
    ensembles: Groups
    """Each unit's among the draws, or -1 if it is not kept."""
    n_folds: int
    notes: tuple[Note, ...] = ()

    @property
    def samples(self) -> pd.DataFrame:
        """A row for each pseudo-trial."""
        k, n = self.draws.n_trials, len(self.table)
        repeat = np.repeat(np.arange(k), n)
        return self.table.iloc[np.tile(np.arange(n), k)].assign(repeat=repeat + 1, run=repeat * self.n_folds // k + 1)

    def generator(self, seed: int, labeling: int) -> np.random.Generator:
        """Give the source of one labeling's draws."""
        return np.random.default_rng([seed, 3, labeling])

    def patterns(self, seed: int) -> Patterns:
        """Make the first resample. Units that are not kept are NaN."""
        features, picks = self.rates.features, next(self.draws.resamples(self.conditions, self.generator(seed, 0)))
        kept = np.flatnonzero(np.repeat(self.ensembles >= 0, self.rates.values.shape[1]))
        drawn, data = np.empty((len(kept), picks.shape[1])), np.full((picks.shape[1], len(features)), np.nan)
        gather(self.rates.values, self.rates.records.rows.indptr, self.ensembles, kept, picks, drawn)
        data[:, kept] = drawn.T
        return Patterns(data, self.samples, features, notes=(*self.rates.notes, *self.notes))
