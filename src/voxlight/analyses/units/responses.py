"""The responses of units or voxels on their recorded trials, as the analyses of tuning take them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import coo_array

from voxlight.analyses.units.bins import has_bins
from voxlight.analyses.units.populations import extremes, list_regions, watchers
from voxlight.data.errors import InputError, listing
from voxlight.data.notes import Note, warn
from voxlight.data.patterns import Patterns
from voxlight.data.tables import as_text, column
from voxlight.design.classes import ClassChoice, Classes, choose_classes, number_values
from voxlight.design.groups import Groups, crossed, is_nested, tabulate
from voxlight.design.layout import lay_out
from voxlight.io.files import natural_order
from voxlight.jit.vectors import Floats, Ints
from voxlight.recordings.units.population import Pseudopopulation, list_names
from voxlight.recordings.units.rates import Rates
from voxlight.report.wording import counted

Responding = Patterns | Rates | Pseudopopulation
_IDENTIFYING = ("unit", "session", "i", "j", "k")


def in_order(table: pd.DataFrame, target: str, wanted: ClassChoice) -> tuple[Classes, list[str]]:
    """Pick classes, numbered in the order in which to show them: as listed, as categories, or sorted by name."""
    wanted = wanted if wanted is None or isinstance(wanted, str | Mapping) or not np.iterable(wanted) else list(wanted)
    classes, values = choose_classes(table, target, wanted), column(table, target)
    if wanted is not None or isinstance(values.dtype, pd.CategoricalDtype):
        names = [as_text(name) for name in (values.cat.categories if wanted is None else wanted)]
        order = [classes.text.index(name) for name in names if name in classes.text]
    else:
        numbers = pd.to_numeric(pd.Series(classes.text), errors="coerce")
        order = numbers.argsort().tolist() if numbers.notna().all() else natural_order(classes.text)
    codes = np.where(classes.codes >= 0, np.argsort(order)[classes.codes], -1)
    ordered = Classes(classes.names[order], codes, classes.labels, classes.notes)
    return ordered, ordered.text


@dataclass(frozen=True, eq=False)
class Ensemble:
    """Units or voxels that share their trials: ``values`` is those ``rows`` of the trials × those ``features``."""

    rows: Ints
    features: Ints
    values: Floats


@dataclass(frozen=True, eq=False)
class Responses:
    """Usable responses to the classes of a target."""

    trials: pd.DataFrame
    features: pd.DataFrame
    target: str
    classes: Classes
    others: Groups
    """Each trial's level of the columns ``within``."""
    data: Patterns | Rates
    regions: dict[str, Ints]
    """The usable features of each."""
    are_units: bool
    notes: tuple[Note, ...]

    @cached_property
    def strata(self) -> Groups:
        """Trials can exchange labels if they share this, their run and their session."""
        return self.others if isinstance(self.data, Patterns) else crossed(self.others, watchers(self.data.records))

    @property
    def noun(self) -> str:
        """What a feature is."""
        return "unit" if self.are_units else "voxel"

    @property
    def usable(self) -> Ints:
        """The features of all regions."""
        return np.unique(np.concatenate([*self.regions.values()]))

    def ensembles(self, features: Ints) -> Iterator[Ensemble]:
        """Give the responses of some features on the trials that have a class, by the trials that they share."""
        data, has_class = self.data, self.classes.codes >= 0
        if isinstance(data, Patterns):
            yield Ensemble(np.flatnonzero(has_class), features, data.data[np.ix_(has_class, features)].astype(float))
            return
        inside = np.isin(np.arange(len(self.features)), features)
        for units in (own[inside[own]] for own in data.records.ensembles if inside[own].any()):
            rows = data.records.rows[units[0]]
            yield Ensemble(rows[has_class[rows]], units, data.matrix(units)[has_class[rows]].astype(float))

    def level_means(self, trials: Any = True) -> tuple[Ints, Floats]:
        """Average the flagged trials of each class, with a row for each usable feature and level of ``others``.

        Gives each row's feature, and (n_rows, n_classes) means, which are NaN where there is no trial.
        """
        data, codes, k, usable = self.data, self.classes.codes, len(self.classes.names), self.usable
        wanted = (codes >= 0) & trials
        if isinstance(data, Patterns):
            means = class_means(data.data[np.ix_(wanted, usable)], crossed(self.others[wanted]), codes[wanted], k)
            return usable.repeat(len(means)), means.transpose(2, 0, 1).reshape(-1, k)
        owners, rows = data.records.owners, data.records.rows.indices
        kept = wanted[rows] & np.isin(owners, usable, kind="table")
        owners, rows = owners[kept], rows[kept]
        groups = pd.factorize(owners * (self.others.max() + 1) + self.others[rows])[0]
        features = np.empty(groups.max() + 1, np.intp)
        features[groups] = owners
        return features, class_means(data.values[kept], groups, codes[rows], k)[..., 0]

    def describe(self, name: str) -> pd.DataFrame:
        """Give a row for each feature of a region, indexed by its number, with what identifies it."""
        own = self.regions[name]
        known = self.features.iloc[own][[key for key in _IDENTIFYING if key in self.features]]
        return pd.DataFrame({"region": name, "feature": own}, own).join(known)

    def settings(self, **more: Any) -> dict[str, Any]:
        """Give the settings that every result records."""
        count = len(self.usable)
        return {"target": self.target, "classes": self.classes.text, "kind": self.noun, "n_features": count} | more


def gather_responses(
    data: Any, target: str, classes: ClassChoice, within: Any, rois: Any, fewest: int = 1
) -> Responses:
    """Check a request. Features that are constant, not finite, or lack ``fewest`` trials of a class are left out."""
    data = data.rates if isinstance(data, Pseudopopulation) else data
    if not isinstance(data, Patterns | Rates):
        raise InputError(f"The data are a {type(data).__name__}. Give spikes.rates(window_s), or Patterns of voxels.")
    if has_bins(data.features):
        raise InputError(
            "The data have time bins, and this takes one response for each trial. Leave out bin_s or lags."
        )
    trials = data.samples if isinstance(data, Patterns) else data.trials
    chosen, names = in_order(trials, target, classes)
    others = _levels_within(trials, chosen, within)
    patterns = (
        data if isinstance(data, Patterns) else Patterns(np.zeros((1, len(data.units))), {"row": [0]}, data.units)
    )
    regions = list_regions(rois, patterns)
    asked = np.isin(np.arange(len(data.features)), np.concatenate([*regions.values()]))
    usable = asked & _flag_usable(data, chosen.codes, len(names), fewest)
    are_units = "penetration" in data.features
    notes = [*data.notes, *chosen.notes, *getattr(regions, "notes", ())]
    notes += _count_lost(asked, usable, "unit" if are_units else "voxel", fewest)
    if empty := [name for name, own in regions.items() if not usable[own].any()]:
        notes.append(warn("Regions", f"Regions {listing(empty)} have nothing usable, and were left out."))
    regions = {name: own[usable[own]] for name, own in regions.items() if name not in empty}
    target = str(column(trials, target).name)
    return Responses(trials, data.features, target, chosen, others, data, regions, are_units, tuple(notes))


def check_subject(trials: pd.DataFrame, classes: Classes, pool_subjects: bool) -> str | None:
    """Name the one subject of the trials that have a class. Several are refused, unless they are to be pooled."""
    return lay_out(trials[["subject"]], classes, pool_subjects).subject if "subject" in trials else None


def _levels_within(trials: pd.DataFrame, classes: Classes, within: Any) -> Groups:
    names = list_names(within)
    others = crossed(np.zeros(len(trials), np.intp), *(number_values(column(trials, name))[0] for name in names))
    if is_nested(others[classes.codes >= 0], classes.codes[classes.codes >= 0]):
        raise InputError(f"within is {listing(names)}, which fixes the class. Name only factors that vary beside it.")
    return others


def _flag_usable(data: Patterns | Rates, codes: Groups, n_classes: int, fewest: int) -> Any:
    if isinstance(data, Patterns):
        flags, counts = (codes >= 0)[:, None], np.bincount(codes + 1, minlength=n_classes + 1)[None]
        low, high = data.data.min(0, initial=np.inf, where=flags), data.data.max(0, initial=-np.inf, where=flags)
    else:
        records, (low, high) = data.records, (each[:, 0] for each in extremes(data, codes >= 0))
        counts = tabulate(records.owners, codes[records.rows.indices] + 1, (len(data.units), n_classes + 1))
    return np.isfinite(low) & np.isfinite(high) & (low < high) & (counts[:, 1:].min(axis=1) >= fewest)


def _count_lost(asked: Any, usable: Any, noun: str, fewest: int) -> list[Note]:
    why = f"are silent or constant, are not finite, or have fewer than {counted(fewest, 'trial')} of some class"
    if not usable.any():
        raise InputError(f"All {counted(int(asked.sum()), noun)} {why}. Check the window and the classes.")
    text = f"Of {counted(int(asked.sum()), noun)}, {(asked & ~usable).sum():,} were left out, as they {why}."
    return [Note("method", "Features", text), Note("choice", "Features", text)] if (asked & ~usable).any() else []


def class_means(values: Floats, groups: Ints, classes: Ints, n_classes: int) -> Floats:
    """Average rows into (n_groups, n_classes, n_columns), with NaN for a cell that has none."""
    cells, size = groups * n_classes + classes, (groups.max() + 1) * n_classes
    counts = np.bincount(cells, minlength=size)
    sums = coo_array((np.ones(len(cells)), (cells, np.arange(len(cells)))), (size, len(cells))) @ values
    return (sums.reshape(size, -1) / np.where(counts, counts, np.nan)[:, None]).reshape(-1, n_classes, values.shape[1])


def in_halves(cells: Groups) -> Groups:
    """Put the earlier trials of each cell in half 0 and the later in half 1. Odd ones out take turns.

    >>> in_halves(np.array([0, 1, 0, 1, 0, 1])).tolist()
    [0, 0, 0, 1, 1, 1]
    """
    sizes, places = np.bincount(cells), pd.Series(cells).groupby(cells, sort=False).cumcount().to_numpy()
    return (places >= ((sizes + np.cumsum(sizes % 2) % 2) // 2)[cells]).astype(np.intp)
