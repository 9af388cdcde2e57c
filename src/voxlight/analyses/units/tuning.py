"""Are single units or voxels tuned to the classes?"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from voxlight.analyses.units.responses import Ensemble, Responding, Responses, gather_responses
from voxlight.data.errors import InputError, positive_number, unknown, whole_number
from voxlight.data.notes import Note, warn
from voxlight.design.classes import ClassChoice
from voxlight.design.groups import Groups, crossed, is_nested, members
from voxlight.design.layout import Layout
from voxlight.design.plan import MAX_LABELS
from voxlight.design.shuffles import Shuffles, lay_out_trials, plan_shuffles
from voxlight.engine.threads import map_in_threads
from voxlight.engine.workers import count_workers
from voxlight.jit.vectors import Floats, Ints
from voxlight.report.wording import ALPHA
from voxlight.results.units.tuning import TuningResult
from voxlight.stats.nulls import null_band, p_above, p_corrected, p_either_side
from voxlight.stats.tuning import cross_validate, information, tuning_factor

MAX_CURVE_VALUES = 50_000_000
"""Of labelings × classes²."""
_N_FOLDS, _TOGETHER, _HELD = 3, 128, 1 << 22
_EDGES = {
    "range": "of equal width over the range of the region's responses",
    "quantile": "that each held as many trials",
}


def tuning(
    responses: Responding,
    target: str = "condition",
    *,
    within: Any = None,
    classes: ClassChoice = None,
    rois: Any = None,
    folds: str | int | None = None,
    remove_mean: bool | None = None,
    n_bins: int = 5,
    edges: str = "range",
    information_p: float = 0.025,
    n_permutations: int = 1000,
    shuffle: str | None = None,
    seed: int = 0,
    workers: int | None = None,
    pool_subjects: bool = False,
) -> TuningResult:
    """Find each unit's or voxel's preferred class on training trials, and its tuning curve on the others.

    Parameters
    ----------
    responses : Rates or Patterns
    target : str
    within : column or columns, optional
        Other factors of the design. Labels are shuffled within their levels.
    classes, rois
        As for `decode`. Classes are shown in the order given.
    folds : column or int, optional
        By default runs, or without them 3 consecutive parts of each class's trials.
    remove_mean : bool, optional
        Subtract each trial's mean over the region first. By default for voxels, and not for units.
    n_bins : int
        Of the responses, for mutual information.
    edges : {"range", "quantile"}
        Bins of equal width over the whole region's range, as in the paper, or each feature's own quantiles.
    information_p : float
        A feature is informative if its information has at most this p: the 97.5th percentile of its null.
    n_permutations, shuffle, seed, workers, pool_subjects
        As for `decode`.

    Returns
    -------
    result : TuningResult
    """
    if not isinstance(edges, str) or edges not in _EDGES:
        raise unknown("edges", edges, _EDGES)
    if positive_number("information_p", information_p) > 0.5:
        raise InputError(f"information_p is {information_p:g}. Give a p of at most 0.5.")
    count, data = count_workers(workers), gather_responses(responses, target, classes, within, rois, 2)
    layout = lay_out_trials(data.trials, data.classes, pool_subjects)
    rows = layout.samples.index.to_numpy()
    shuffles = plan_shuffles(layout, data.strata[rows], np.zeros_like(rows), shuffle, n_permutations, seed)
    job = _Job(
        _list_labelings(data, shuffles),
        len(data.classes.names),
        *_choose_folds(data, layout, folds),
        _spread(data, layout, layout.sessions if is_nested(layout.runs, layout.codes) else layout.runs),
        data.others,
        not data.are_units if remove_mean is None else bool(remove_mean),
        whole_number("n_bins", n_bins, 2, 100),
        edges,
        information_p,
    )
    tables = [_tabulate(name, data, _measure_region(data, name, job, count)) for name in data.regions]
    table, preferences, curves, features = (pd.concat([own[i] for own in tables], ignore_index=True) for i in range(4))
    table["p_fwe"] = p_corrected(np.array([own[4] for own in tables]).T)
    n = shuffles.n_permutations
    settings = data.settings(subject=layout.subject, within=within, folds=job.fold_name, remove_mean=job.remove_mean)
    settings |= {
        "n_bins": n_bins,
        "edges": edges,
        "information_p": information_p,
        "shuffle": shuffles.text,
        "seed": seed,
    }
    settings |= {"n_permutations": n, "n_labelings": n, "exact": False, "smallest_p": 1 / (n + 1) if n else None}
    notes = (*data.notes, *shuffles.notes, *_notes(data, job, shuffles))
    return TuningResult(
        table=table, preferences=preferences, curves=curves, features=features, notes=notes, settings=settings
    )


@dataclass(frozen=True, eq=False)
class _Job:
    labelings: Ints  # (n_labelings, n_trials)
    n_classes: int
    folds: Groups | int
    fold_name: str | int
    runs: Groups  # within which responses are z-scored
    others: Groups
    remove_mean: bool
    n_bins: int
    edges: str
    information_p: float


@dataclass(frozen=True, eq=False)
class _Found:
    """Of some features. Each sum is over them, and has a row for each labeling."""

    sums: dict[str, Floats]
    features: Ints
    each: dict[str, Any]


def _spread(data: Responses, layout: Layout, groups: Groups) -> Groups:
    """Give a value for every trial, from those for the trials that have a class."""
    spread = np.full(len(data.trials), -1)
    spread[layout.samples.index] = groups
    return spread


def _list_labelings(data: Responses, shuffles: Shuffles) -> Ints:
    n_labels, n_cells = len(shuffles) * len(data.trials), len(shuffles) * len(data.classes.names) ** 2
    if n_labels > MAX_LABELS or n_cells > MAX_CURVE_VALUES:
        raise InputError(
            f"Labelings × trials is {n_labels:,} and labelings × classes² is {n_cells:,}, where the limits are "
            f"{MAX_LABELS:,} and {MAX_CURVE_VALUES:,}. Lower n_permutations."
        )
    codes = data.classes.codes.astype(np.int16)
    return np.array([shuffles.apply(codes, number) for number in range(len(shuffles))])


def _choose_folds(data: Responses, layout: Layout, folds: str | int | None) -> tuple[Groups | int, str | int]:
    if folds is not None and not isinstance(folds, str):
        return (whole_number("folds", folds, 2, 1000),) * 2
    groups = _spread(data, layout, layout.runs if folds is None else layout.levels(folds)[0])
    codes = data.classes.codes
    cells = (np.unique(groups[each.rows] * len(codes) + codes[each.rows]) for each in data.ensembles(data.usable))
    if all(np.bincount(own % len(codes)).min() > 1 for own in cells):
        return groups, folds or "run"
    if folds is None and (data.are_units or "run" not in data.trials):
        return _N_FOLDS, _N_FOLDS
    raise InputError(
        f"Some class occurs at only one value of {folds or 'run'!r}, so it cannot be both trained on and tested. "
        "Give folds= another column, or a number of consecutive parts."
    )


def _normalize(each: Ensemble, job: _Job) -> Floats:
    """Z-score within each run. Neither that nor removing each trial's mean uses labels."""
    values = each.values - each.values.mean(axis=1, keepdims=True) * (job.remove_mean and each.values.shape[1] > 1)
    floor = 1e-12 * np.abs(each.values).max(axis=0)
    for rows in members(crossed(job.runs[each.rows])):
        spread = values[rows].std(axis=0)
        values[rows] = (values[rows] - values[rows].mean(axis=0)) / np.where(spread > floor, spread, np.inf)
    return values


def _center(values: Floats, groups: Groups) -> Floats:
    centred = values.copy()
    for rows in members(crossed(groups)):
        centred[rows] -= values[rows].mean(axis=0)
    return centred


def _measure_region(data: Responses, name: str, job: _Job, workers: int) -> _Found:
    ensembles = [
        Ensemble(each.rows, each.features, _normalize(each, job)) for each in data.ensembles(data.regions[name])
    ]
    span = min(each.values.min() for each in ensembles), max(each.values.max() for each in ensembles)
    together = int(np.clip(_HELD // (len(job.labelings) * job.n_classes), 1, _TOGETHER))
    parts = [
        Ensemble(each.rows, each.features[start : start + together], each.values[:, start : start + together])
        for each in ensembles
        for start in range(0, len(each.features), together)
    ]
    seconds = 2e-9 * len(job.labelings) * sum(each.values.size + 5 * len(each.rows) for each in parts)
    tasks = (partial(_measure, each, job, span) for each in parts)
    title = f"Measuring tuning under {len(job.labelings):,} labelings"
    with map_in_threads(tasks, len(parts), workers, title, seconds) as measured:
        return _add_up(measured)


def _add_up(parts: Iterator[_Found]) -> _Found:
    sums, features, columns = dict[str, Floats](), [], []
    for part in parts:
        sums = {name: sums.get(name, 0) + values for name, values in part.sums.items()}
        features.append(part.features)
        columns.append(part.each)
    each = {name: np.concatenate([own[name] for own in columns]) for name in columns[0]}
    return _Found(sums, np.concatenate(features), each)


def _measure(each: Ensemble, job: _Job, span: tuple[float, float]) -> _Found:
    labelings, values, n = job.labelings[:, each.rows], each.values, len(job.labelings)
    folds = job.folds if isinstance(job.folds, int) else crossed(job.folds[each.rows])
    # Where folds hold the other factors in unequal shares, their effects would bias the curves downwards.
    tuned = cross_validate(_center(values, job.others[each.rows]), labelings, job.n_classes, folds)
    steps = np.arange(1, job.n_bins) / job.n_bins
    edges = np.quantile(values, steps, axis=0) if job.edges == "quantile" else span[0] + np.ptp(span) * steps[:, None]
    bits = information((values[:, None] > edges).sum(axis=1), job.n_bins, labelings, job.n_classes)
    place = n - 1 - int(job.information_p * n + 1e-9)  # the true labeling is ranked like any other
    threshold = np.partition(bits, place, axis=0)[place]
    sums = {"curves": tuned.sums, "weights": tuned.weights, "selectivity": tuned.selectivity.sum(axis=1)}
    sums |= {
        "shares": tuned.preference.sum(axis=2),
        "informative": np.einsum("lcv,lv->lc", tuned.preference, bits > threshold),
    }
    columns = {
        "preferred": tuned.preference[0].argmax(axis=0),
        "selectivity": tuned.selectivity[0],
        "p_selectivity": p_above(tuned.selectivity),
        "information_bits": bits[0],
        "threshold_bits": threshold * (1 if n > 1 else np.nan),
        "p_information": p_above(bits),
        "informative": bits[0] > threshold,
    }
    return _Found(sums, each.features, columns)


def _against_null(name: str, values: Floats, p: Floats, prefix: str = "") -> dict[str, Any]:
    low, high = null_band(values)
    own = f"{name}_" if prefix else "null_"
    return {
        name: values[0].ravel(),
        f"{own}low": low.ravel(),
        f"{own}high": high.ravel(),
        prefix or "p_value": p.ravel(),
    }


def _tabulate(region: str, data: Responses, found: _Found) -> tuple[Any, ...]:
    """Give a region's rows of the four tables, and its selectivity under each labeling."""
    sums, names, n = found.sums, data.classes.text, len(found.features)
    with np.errstate(invalid="ignore"):  # a class that nothing prefers has no curve
        curves = sums["curves"] / np.where(sums["weights"] > 0, sums["weights"], np.nan)
    factors, shares, selectivity = tuning_factor(curves), sums["shares"] / n, sums["selectivity"][:, None] / n
    informative = sums["informative"] / n * (1 if len(shares) > 1 else np.nan)
    total = informative.sum(axis=1, keepdims=True)
    known = np.isfinite(factors)
    factor = np.where(known, factors, 0).sum(axis=1, keepdims=True) / np.maximum(known.sum(axis=1, keepdims=True), 1)
    whole = {"region": region, "n_features": n, **_against_null("selectivity", selectivity, p_above(selectivity))}
    whole |= _against_null("tuning_factor", factor, p_above(factor), "p_tuning_factor")
    whole |= _against_null("informative", total, p_above(total), "p_informative")
    by_class = {"region": region, "class": names, **_against_null("share", shares, p_either_side(shares), "p_share")}
    by_class |= _against_null("informative", informative, p_above(informative), "p_informative")
    cells = {"region": region, "preferred": np.repeat(names, len(names)), "class": names * len(names)}
    cells |= _against_null("response", curves, p_either_side(curves))
    named = found.each | {"preferred": np.array(names)[found.each["preferred"]]}
    each = data.describe(region).join(pd.DataFrame(named, found.features))
    tables = whole, by_class | {"tuning_factor": factors[0]}, cells
    return *map(pd.DataFrame, tables), each, selectivity[:, 0]


def _notes(data: Responses, job: _Job, shuffles: Shuffles) -> list[Note]:
    noun, n = data.noun, shuffles.n_permutations
    folds = (
        f"{job.folds} consecutive parts of each class's trials"
        if isinstance(job.folds, int)
        else f"each {job.fold_name}"
    )
    text = (
        f"{'The mean over each region was removed from each trial. ' * job.remove_mean}Each {noun}'s responses were "
        f"z-scored within each run or session. Holding out {folds} in turn, its preferred class was that with the "
        "highest mean in the other trials, and its tuning curve was measured in the held-out ones. Selectivity is "
        "the response to the preferred class less the mean of the others; the tuning factor is the same for the "
        f"z-scored mean curve. Mutual information used all trials, in {job.n_bins} bins {_EDGES[job.edges]}."
    )
    notes = [
        Note("method", "Tuning", text),
        Note("choice", "Folds", f"The folds are {folds}. Change them with folds=."),
    ]
    if data.others.any():
        text = "For the curves, the mean response at each level of the other factors was subtracted first."
        notes.append(Note("method", "Tuning", text))
    if job.remove_mean:
        text = f"Each trial's mean is removed, so tuning is relative to the region's other {noun}s. See remove_mean=."
        notes.append(Note("choice", "Tuning", text))
    if n:
        text = (
            f"All of this was repeated under {n:,} labelings (seed {shuffles.seed}), made by exchanging labels "
            f"{shuffles.text}, the same for all {noun}s recorded together. A {noun} was informative if its "
            f"information had p ≤ {job.information_p:g}."
        )
        notes.append(Note("method", "Permutations", text))
    if n and 1 / (n + 1) > min(job.information_p, ALPHA):
        notes.append(warn("Permutations", f"With {n} permutations no {noun} can be informative. Raise n_permutations."))
    if shuffles.in_blocks and isinstance(job.folds, int):
        text = (
            "The trials come in blocks of one class, which the folds divide and the test moves whole: it has no power "
            "if each class is one block. If the trials were randomised and are only sorted, give shuffle='samples'."
        )
        notes.append(warn("Folds", text))
    return notes
