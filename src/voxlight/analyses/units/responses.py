"""The responses of units or voxels on their recorded trials, as the analyses of tuning take them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from voxlight.analyses.units.bins import has_bins
from voxlight.analyses.units.populations import list_regions, watchers
from voxlight.data.errors import InputError, listing
from voxlight.data.notes import Note, warn
from voxlight.data.patterns import Patterns
from voxlight.data.tables import as_text, column
from voxlight.design.classes import ClassChoice, Classes, choose_classes, number_values
from voxlight.design.groups import Groups, crossed, is_nested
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
    strata: Groups
    """Trials can exchange labels if they share this, their run and their session."""
    ensembles: list[Ensemble]
    regions: dict[str, Ints]
    are_units: bool
    notes: tuple[Note, ...]

    @property
    def noun(self) -> str:
        """What a feature is."""
        return "unit" if self.are_units else "voxel"

    def of_region(self, name: str) -> Iterator[Ensemble]:
        """Give a region's part of each ensemble."""
        inside = np.zeros(len(self.features), bool)
        inside[self.regions[name]] = True
        for each in self.ensembles:
            if (own := inside[each.features]).any():
                yield each if own.all() else Ensemble(each.rows, each.features[own], each.values[:, own])

    def describe(self, name: str) -> pd.DataFrame:
        """Give a row for each feature of a region, indexed by its number, with what identifies it."""
        own = self.regions[name]
        known = self.features.iloc[own][[key for key in _IDENTIFYING if key in self.features]]
        return pd.DataFrame({"region": name, "feature": own}, own).join(known)

    def settings(self, **more: Any) -> dict[str, Any]:
        """Give the settings that every result records."""
        count = len(np.unique(np.concatenate([*self.regions.values()])))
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
    regions, usable, ensembles = list_regions(rois, patterns), np.zeros(len(data.features), bool), []
    asked = np.isin(np.arange(len(usable)), np.concatenate([*regions.values()]))
    for rows, features, values in _list_ensembles(data):
        kept = chosen.codes[rows] >= 0
        if np.bincount(chosen.codes[rows[kept]], minlength=len(names)).min() >= fewest:
            values = values[np.ix_(kept, asked[features])].astype(np.float64)
            good, features = (
                np.isfinite(values).all(axis=0) & (values != values[0]).any(axis=0),
                features[asked[features]],
            )
            usable[features[good]] = True
            ensembles += [Ensemble(rows[kept], features[good], values[:, good])] * bool(good.any())
    are_units = "penetration" in data.features
    notes = [*data.notes, *chosen.notes, *getattr(regions, "notes", ())]
    notes += _count_lost(asked, usable, "unit" if are_units else "voxel", fewest)
    if empty := [name for name, own in regions.items() if not usable[own].any()]:
        notes.append(warn("Regions", f"Regions {listing(empty)} have nothing usable, and were left out."))
    regions = {name: own[usable[own]] for name, own in regions.items() if name not in empty}
    strata = others if isinstance(data, Patterns) else crossed(others, watchers(data.records))
    target = str(column(trials, target).name)
    return Responses(trials, data.features, target, chosen, others, strata, ensembles, regions, are_units, tuple(notes))


def _levels_within(trials: pd.DataFrame, classes: Classes, within: Any) -> Groups:
    names = list_names(within)
    others = crossed(np.zeros(len(trials), np.intp), *(number_values(column(trials, name))[0] for name in names))
    if is_nested(others[classes.codes >= 0], classes.codes[classes.codes >= 0]):
        raise InputError(f"within is {listing(names)}, which fixes the class. Name only factors that vary beside it.")
    return others


def _list_ensembles(data: Patterns | Rates) -> Iterator[tuple[Ints, Ints, Floats]]:
    if isinstance(data, Patterns):
        yield np.arange(len(data.data)), np.arange(data.data.shape[1]), data.data
    else:
        yield from ((data.records.rows[own[0]], own, data.matrix(own)) for own in data.records.ensembles)


def _count_lost(asked: Any, usable: Any, noun: str, fewest: int) -> list[Note]:
    why = f"are silent or constant, are not finite, or have fewer than {counted(fewest, 'trial')} of some class"
    if not usable.any():
        raise InputError(f"All {counted(int(asked.sum()), noun)} {why}. Check the window and the classes.")
    text = f"Of {counted(int(asked.sum()), noun)}, {(asked & ~usable).sum():,} were left out, as they {why}."
    return [Note("method", "Features", text), Note("choice", "Features", text)] if (asked & ~usable).any() else []


def class_means(values: Floats, classes: Groups, others: Groups, n_classes: int) -> Floats:
    """Give (n_classes, n_levels, n_features) mean responses, with NaN for a cell that has no trial."""
    others = crossed(others)
    cells, shape = classes * (others.max() + 1) + others, (n_classes, others.max() + 1)
    sums, counts = np.zeros((shape[0] * shape[1], values.shape[1])), np.bincount(cells, minlength=shape[0] * shape[1])
    np.add.at(sums, cells, values)
    return (sums / np.where(counts, counts, np.nan)[:, None]).reshape(*shape, -1)


def in_halves(cells: Groups) -> Groups:
    """Put the earlier trials of each cell in half 0 and the later in half 1. Odd ones out take turns."""
    groups = pd.Series(cells).groupby(cells)
    sizes, places = groups.transform("size").to_numpy(), groups.cumcount().to_numpy()
    turns = np.cumsum(np.bincount(cells) % 2)[cells] % 2
    return (places >= (sizes + turns) // 2).astype(np.intp)
