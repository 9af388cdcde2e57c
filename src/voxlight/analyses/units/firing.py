"""Firing over time: rasters and PSTHs, and whether tuning outlasts adaptation."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from voxlight.analyses.units.comparison import FEWEST_SESSIONS, independent_items
from voxlight.analyses.units.responses import check_subject, class_means, in_halves, in_order
from voxlight.data.errors import InputError
from voxlight.data.notes import Note, warn
from voxlight.data.subsets import choose_rows
from voxlight.design.classes import ClassChoice, Classes
from voxlight.design.groups import tabulate
from voxlight.jit.vectors import Floats, Ints
from voxlight.recordings.trials import seconds
from voxlight.recordings.units.rates import Rates
from voxlight.recordings.units.spikes import Spikes
from voxlight.results.units.firing import AdaptationResult, PSTHResult
from voxlight.stats.variance import compare_factors

MOST_SHOWN = 12
MAX_ROWS = 10_000_000
"""Of units × classes × bins."""
_N_SHOWN, _N_BINS = 3, 20


def psth(
    spikes: Spikes,
    target: str = "condition",
    *,
    window_s: tuple[float, float],
    bin_s: float | None = None,
    step_s: float | None = None,
    classes: ClassChoice = None,
    show: Iterable[Any] | None = None,
) -> PSTHResult:
    """Give every unit's mean firing rate over time for each class, and draw the rasters of some.

    Parameters
    ----------
    spikes : Spikes
    target : str
    window_s, bin_s, step_s
        As for `Spikes.rates`. By default there are about 20 bins, of a round width.
    classes
        As for `decode`.
    show : names of up to 12 units, optional
        By default the 3 that fire most, which no label chooses.

    Returns
    -------
    result : PSTHResult
    """
    window = seconds("window_s", window_s, 2)
    spikes, chosen = _with_classes(spikes, target, classes, window)
    rates = spikes.rates(
        window_s, bin_s=_round_width(np.ptp(window) / _N_BINS) if bin_s is None else bin_s, step_s=step_s
    )
    records, names, k = rates.records, rates.units["unit"].to_numpy(), len(chosen.names)
    if (n_rows := len(names) * k * rates.values.shape[1]) > MAX_ROWS:
        raise InputError(f"Units × classes × bins is {n_rows:,}, over the limit of {MAX_ROWS:,}. Use wider bins.")
    by_cell = pd.DataFrame(rates.values, columns=rates.times_s).groupby(
        [records.owners, chosen.codes[records.rows.indices]]
    )
    table = pd.DataFrame(
        {"rate": by_cell.mean().stack(), "sem": by_cell.sem().stack(), "n_trials": by_cell.count().stack()}
    )
    table = table.rename_axis(["unit", "class", "time_s"]).reset_index()
    table = table.assign(unit=names[table["unit"]], **{"class": np.array(chosen.text)[table["class"]]})
    totals = np.bincount(records.owners, rates.values.sum(axis=1)) / records.rows.sizes
    shown = (
        np.argsort(-totals, kind="stable")[:_N_SHOWN]
        if show is None
        else choose_rows({"unit": show}, rates.units, "unit")
    )
    if len(shown) > MOST_SHOWN:
        raise InputError(f"show names {len(shown)} units, and a page has room for {MOST_SHOWN}. Name fewer.")
    raster = pd.concat([_raster(spikes, unit, window, chosen) for unit in shown], ignore_index=True)
    settings = {"target": target, "classes": chosen.text, "window_s": window.tolist(), "shown": names[shown].tolist()}
    choice = Note("choice", "Units", "The rasters are of the units that fire most. Choose others with show=.")
    notes = (*rates.notes, *chosen.notes, *[choice] * (show is None))
    return PSTHResult(
        table=table, raster=raster, notes=notes, settings=settings | {"n_units": len(names), "n_classes": k}
    )


def _round_width(width_s: float) -> float:
    """Give the nearest round width, as bins that cut through a raster's own would hold unequal times."""
    choices = np.array([1, 2, 2.5, 5, 10]) * 10 ** np.floor(np.log10(width_s))
    return float(choices[np.abs(np.log(choices / width_s)).argmin()])


def _with_classes(spikes: Spikes, target: str, classes: ClassChoice, window: Floats) -> tuple[Spikes, Classes]:
    """Keep the trials that have a class and cover the window."""
    if not isinstance(spikes, Spikes):
        raise InputError(f"spikes is a {type(spikes).__name__}. Give the result of vx.load_spikes.")
    spikes = spikes.covering("window_s", window)
    if ((chosen := in_order(spikes.trials, target, classes)[0]).codes >= 0).all():
        return spikes, chosen
    spikes = spikes.select(chosen.codes >= 0)
    return spikes, in_order(spikes.trials, target, classes)[0]


def _raster(spikes: Spikes, unit: int, window: Floats, classes: Classes) -> pd.DataFrame:
    """List a unit's spikes, each on its trial's line. Trials are sorted by class."""
    own, (rows, times_s) = spikes.records.rows[unit], spikes.aligned(unit, window)
    lines = np.argsort(np.argsort(classes.codes[own], kind="stable"))[own.searchsorted(rows)]
    columns = {"unit": spikes.units["unit"].iloc[unit], "class": np.array(classes.text)[classes.codes[rows]]}
    return pd.DataFrame(columns | {"line": lines, "time_s": times_s})


def adaptation(
    spikes: Spikes,
    target: str = "condition",
    *,
    early_s: tuple[float, float] = (0, 1),
    late_s: tuple[float, float] = (23, 24),
    bin_s: float | None = None,
    classes: ClassChoice = None,
    cross_validate: bool = True,
    pool_subjects: bool = False,
) -> AdaptationResult:
    """Test whether tuning lasts through a long presentation, such as a block of an fMRI experiment.

    Each unit's classes are ranked by its early response. The best and the second best are then compared late.

    Parameters
    ----------
    spikes : Spikes
    target : str
    early_s, late_s : two floats
        The windows, in seconds from the onset. The defaults are those of Dubois et al. (2015).
    bin_s : float, optional
        Of the time course; the width of the early window unless given.
    classes, pool_subjects
        As for `decode`.
    cross_validate : bool
        Rank on half of the trials and measure on the other half, both ways. The paper used all for both, which
        inflates the early response, and finds lasting tuning wherever a trial's noise lasts.

    Returns
    -------
    result : AdaptationResult
    """
    early, late = seconds("early_s", early_s, 2), seconds("late_s", late_s, 2)
    if late[0] < early[1]:
        raise InputError(f"late_s begins at {late[0]:g} s, before early_s ends at {early[1]:g} s. Give a later one.")
    spikes, chosen = _with_classes(spikes, target, classes, np.array([early[0], late[1]]))
    check_subject(spikes.trials, chosen, pool_subjects)
    course = spikes.rates((early[0], late[1]), bin_s=np.ptp(early) if bin_s is None else bin_s)
    ends = spikes.count(np.array([early, late])) / [np.ptp(early), np.ptp(late)]
    rates = Rates(course.records, np.hstack([ends, course.values]), None)
    ranked, values = _rank(rates, chosen, bool(cross_validate))
    if len(ranked) < 2:
        raise InputError(
            f"Only {len(ranked)} of {len(rates.units)} units fire in early_s and have enough trials of every "
            "class, and the test needs 2. Check the windows and the classes."
        )
    units = rates.units.iloc[ranked][["unit", "session"]].reset_index(drop=True)
    units = units.assign(best_early=values[:, 0, 0], best_late=values[:, 0, 1], second_late=values[:, 1, 1])
    items, noun = independent_items(units.assign(region="all"))
    index = pd.MultiIndex.from_product([range(1, values.shape[1] + 1), course.times_s], names=["rank", "time_s"])
    curves = {"rate": values[..., 2:].mean(axis=0), "sem": values[..., 2:].std(axis=0, ddof=1) / len(values) ** 0.5}
    settings = {"target": target, "classes": chosen.text, "early_s": early.tolist(), "late_s": late.tolist()}
    settings |= {"cross_validate": bool(cross_validate), "observations": noun.replace("single features", "units")}
    return AdaptationResult(
        tests=_test_ranks(units, items),
        units=units,
        course=pd.DataFrame({name: own.ravel() for name, own in curves.items()}, index).reset_index(),
        notes=(*course.notes, *chosen.notes, *_notes(settings, units, len(rates.units))),
        settings=settings,
    )


def _rank(rates: Rates, classes: Classes, cross_validate: bool) -> tuple[Ints, Floats]:
    """List the units that can be ranked, and give their (units, ranks, bins) means, by their rank in the first bin."""
    owners, codes, k = rates.records.owners, classes.codes[rates.records.rows.indices], len(classes.names)
    counts = tabulate(owners, codes, (len(rates.units), k))
    units = np.flatnonzero((counts.min(axis=1) > cross_validate) & (np.bincount(owners, rates.values[:, 0]) > 0))
    n_parts, parts = (2, in_halves(owners * k + codes)) if cross_validate else (1, 0)
    means = class_means(rates.values, owners, parts * k + codes, n_parts * k)
    means = means.reshape(len(counts), n_parts, k, -1)[units]
    order = np.argsort(-means[..., :1], axis=2, kind="stable")
    return units, np.take_along_axis(means[:, ::-1], order, axis=2).mean(axis=1)


def _test_ranks(units: pd.DataFrame, items: pd.Series) -> pd.DataFrame:
    long = units.assign(item=items).melt("item", ["best_early", "best_late", "second_late"], var_name="factor")
    table = long.groupby(["factor", "item"], sort=False, as_index=False)["value"].mean().assign(region="all")
    tests = compare_factors(table, True).iloc[[2, 0]].drop(columns=["region", "paired"])
    return tests.reset_index(drop=True)


def _notes(settings: dict[str, Any], units: pd.DataFrame, n_units: int) -> list[Note]:
    (a, b), (c, d) = settings["early_s"], settings["late_s"]
    how = (
        "on half of the trials, and measured on the other half, both ways"
        if settings["cross_validate"]
        else "on all trials"
    )
    text = (
        f"For {len(units):,} of {n_units:,} units, which fired and had trials enough, the classes were ranked by the "
        f"rate from {a:g} up to {b:g} s {how}. The best and second best were compared from {c:g} up to {d:g} s by a "
        f"two-sided paired t test over {settings['observations']}."
    )
    notes = [Note("method", "Adaptation", text)]
    if not settings["cross_validate"]:
        text = "The same trials ranked the classes and measured them, so adaptation and lasting tuning are overstated."
        notes.append(warn("Adaptation", text))
    if settings["observations"] == "units" and units["session"].duplicated().any():
        text = (
            f"With fewer than {FEWEST_SESSIONS} sessions the test is over units, though some were recorded together. "
            "If they share noise, p is too small."
        )
        notes.append(warn("Adaptation", text))
    return notes
