"""Responses of any shape, and contrasts, from one model of all runs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from voxlight.data.errors import InputError, listing, positive_number, unknown
from voxlight.data.limits import check_memory
from voxlight.data.notes import Note
from voxlight.data.tables import as_text, column
from voxlight.estimate.hrf import HRF, event_responses, measured_hrf
from voxlight.estimate.inference import Pooled, noise_order
from voxlight.estimate.sampling import TOLERANCE_S, lag_bins
from voxlight.recordings.run import Run
from voxlight.recordings.trials import Trials

Floats = NDArray[np.floating]
Regressors = Callable[[Floats, Floats, Floats], Floats]
"""From the onsets and durations of one kind of event, and the times of the volumes."""

_MIN_DOF = 20
_MAX_REGRESSORS = 2000


@dataclass(frozen=True, eq=False, repr=False)
class Responses:
    """Time courses from `Series.deconvolve`.

    Attributes
    ----------
    conditions : tuple of str
    lags_s : array of shape (n_lags,)
        The mean time since onset of the acquisitions in each bin.
    estimate, standard_error : arrays of shape (n_conditions, n_lags, n_features)
    dof : array of shape (n_conditions, n_lags)
        The degrees of freedom of ``estimate / standard_error``.
    space : the features' space, or None for the mean of a region
    notes : tuple of Note
    """

    conditions: tuple[str, ...]
    lags_s: Floats
    estimate: Floats
    standard_error: Floats
    dof: Floats
    space: Any
    notes: tuple[Note, ...]

    def to_table(self) -> pd.DataFrame:
        """Make a table with a row for each condition, lag and feature."""
        levels = [self.conditions, self.lags_s, range(self.estimate.shape[2])]
        table = pd.MultiIndex.from_product(levels, names=["condition", "lag_s", "feature"]).to_frame(index=False)
        dof = np.repeat(self.dof, self.estimate.shape[2])
        return table.assign(estimate=self.estimate.ravel(), standard_error=self.standard_error.ravel(), dof=dof)

    def __repr__(self) -> str:
        return "Responses({} conditions × {} lags × {} features)".format(*self.estimate.shape)


def deconvolve(
    runs: Sequence[Run], trials: Trials, window_s: Floats, step_s: float | None, by: str | None, average: bool
) -> Responses:
    """Fit a finite impulse response for each value of a column. See `Series.deconvolve`."""
    step = max(run.tr for run in runs) if step_s is None else positive_number("step_s", step_s)
    model, edges = _by_lag(trials, window_s, step, by)
    names, n_lags = model.names, len(edges) - 1
    estimate, error, dof = model.fit(mean_runs(runs) if average else runs)
    text = (
        f"Responses were deconvolved by least squares in {n_lags} bins of {step:g} s from {edges[0]:g} s after onset, "
        f"over all runs. Standard errors assumed autoregressive noise of order {_order(runs)}."
    )
    shape, notes = (len(names), n_lags, -1), (Note("method", "deconvolution", text),)
    lags = _mean_lags(runs, trials, edges)
    return Responses(
        tuple(names), lags, estimate.reshape(shape), error.reshape(shape), dof.reshape(shape[:2]), None, notes
    )


def _by_lag(trials: Trials, window_s: Floats, step_s: float, by: str | None) -> tuple["_Model", Floats]:
    """Make the model that estimates each lag of each value of a column, and give the lags' edges."""
    labels, names = _labels(trials, by)
    edges, regressors = _bins(window_s, step_s, len(names))
    terms = [f"{name!r} at {edge:g} s" for name in names for edge in edges[:-1]]
    fix = "Raise step_s, shorten window_s, or remove less in clean(): events at a fixed spacing limit the window"
    return _Model(trials, labels, names, regressors, np.eye(len(terms)), terms, fix), edges


def mean_runs(runs: Sequence[Run], regions: Sequence[Any] = (slice(None),)) -> list[Run]:
    """Average the usable voxels of each region into one, at the mean of all acquisition times."""
    usable, means = np.all([np.isfinite(run.data[0]) for run in runs], axis=0), []
    for run in runs:
        parts = ((run.data[:, own], usable[own].all() or usable[own]) for own in regions)
        data = np.column_stack([values.mean(axis=1, where=flags, dtype=np.float64) for values, flags in parts])
        means.append(replace(run, data=data, start_s=run.middle_times_s[0], slice_times_s=None))
    return means


def _mean_response(runs: Sequence[Run], trials: Trials, window_s: Floats) -> tuple[Floats, Floats]:
    """Give the lags and the response of the mean of all voxels to all events, without its costly standard errors."""
    (model, edges), means = _by_lag(trials, window_s, max(run.tr for run in runs), None), mean_runs(runs)
    weights = model.pooled(means, [run.times_s for run in means]).weights
    values = weights @ np.concatenate([run.data[:, 0] - run.data[0, 0] for run in means])
    if not np.abs(values).max() > 0:
        raise InputError("The mean of the voxels does not vary, so it has no response. Check the region.")
    return _mean_lags(runs, trials, edges), values


def _bins(window_s: Floats, step_s: float, n_conditions: int) -> tuple[Floats, Regressors]:
    """Give the edges of the lags, and what makes their regressors."""
    n_lags = int(np.ceil((window_s[1] - window_s[0] - TOLERANCE_S) / step_s))
    if not 1 <= n_lags * n_conditions <= _MAX_REGRESSORS:
        raise InputError(
            f"{n_conditions} conditions × {n_lags:,} lags are not from 1 to {_MAX_REGRESSORS:,} regressors. "
            "Change window_s or step_s, or choose a column with fewer values."
        )
    edges = window_s[0] + step_s * np.arange(n_lags + 1)
    return edges, lambda onsets_s, _, times_s: lag_bins(times_s, onsets_s, edges)[0]


def fit_deconvolved_contrasts(
    runs: Sequence[Run], trials: Trials, contrasts: Sequence[tuple[str, dict[str, float]]], window_s: Floats
) -> tuple[Floats, Floats, Floats, Note]:
    """Give the effects, standard errors and degrees of freedom of contrasts, each a column and its labels' weights.

    Every combination of the condition and those columns is deconvolved. Its lags are weighted by the mean
    response of all voxels to all events, which knows no labels, so that an effect is in units of the peak.
    """
    columns = {target: _labels(trials, target) for target in ("condition", *(target for target, _ in contrasts))}
    numbers, cells = pd.factorize(pd.Series(zip(*(labels for labels, _ in columns.values()), strict=True)).map(str))
    first = np.unique(numbers, return_index=True)[1]
    rows = []
    for target, weights in contrasts:
        labels, names = columns[target]
        if lacking := [name for name in weights if name not in names]:
            raise unknown("label", lacking[0], names, f"column {target!r} of the events")
        rows.append(sum(weight * (has := labels[first] == name) / has.sum() for name, weight in weights.items()))
    regressors = _bins(window_s, max(run.tr for run in runs), len(cells))[1]
    shape = _mean_response(runs, trials, window_s)[1]
    lags = shape * shape[np.abs(shape).argmax()] / (shape @ shape)
    terms = [listing(weights) for _, weights in contrasts]
    fix = "Shorten window_s, or remove less in clean(): events at a fixed spacing limit the window"
    model = _Model(trials, np.array(cells, object)[numbers], list(cells), regressors, np.kron(rows, lags), terms, fix)
    text = (
        f"The responses to {len(cells)} kinds of trial were deconvolved from {window_s[0]:g} to {window_s[1]:g} s, "
        "weighted over lags by the mean response to all trials, and contrasted. Standard errors assumed "
        f"autoregressive noise of order {_order(runs)} in each voxel."
    )
    return *model.fit(runs), Note("method", "preference", text)


def own_response(runs: Sequence[Run], trials: Trials, length_s: float) -> HRF:
    """Deconvolve the mean of all voxels with one response for all events, and make an HRF of it."""
    durations = trials.wanted.duration
    if np.ptp(durations) > max(run.tr for run in runs):
        raise InputError(
            f"Events last from {durations.min():g} to {durations.max():g} s, so they have no one response to "
            "deconvolve. Use a named HRF, or a function, which is convolved with each duration."
        )
    name = f"the mean response of {runs[0].data.shape[1]:,} voxels to all events, deconvolved without labels"
    return measured_hrf(*_mean_response(runs, trials, np.array([0, length_s])), name)


def fit_contrast(
    runs: Sequence[Run], trials: Trials, target: str, weights: dict[str, float], hrf: HRF
) -> tuple[Floats, Floats, float, Note]:
    """Give a contrast's effect, standard error and degrees of freedom, with a regressor for each label."""
    labels, names = _labels(trials, target)
    for name in weights:
        if name not in names:
            raise unknown("label", name, names, f"column {target!r} of the events")

    def regressors(onsets_s: Floats, durations_s: Floats, times_s: Floats) -> Floats:
        return event_responses(onsets_s, durations_s, times_s, hrf).sum(axis=1, keepdims=True)

    contrast = np.array([[weights.get(name, 0.0) for name in names]])
    fix = "Check that conditions do not coincide or fill the runs, or remove less in clean()"
    effect, error, dof = _Model(trials, labels, names, regressors, contrast, [listing(weights)], fix).fit(runs)
    text = (
        f"One general linear model of {len(runs)} runs had a regressor for each {target}, made with {hrf.name}. "
        f"Standard errors assumed autoregressive noise of order {_order(runs)} in each voxel."
    )
    return effect[0], error[0], float(dof[0]), Note("method", "contrast", text)


@dataclass(frozen=True, eq=False)
class _Model:
    """Regressors for each label, shared by all runs, and the contrasts of them that are wanted."""

    trials: Trials
    labels: NDArray[Any]
    names: list[str]
    regressors: Regressors
    contrasts: Floats
    terms: list[str]
    fix: str

    @cached_property
    def groups(self) -> list[tuple[Floats, ...]]:
        """The runs, onsets and durations of each label's events, and then of those that are only modelled."""
        wanted, others = self.trials.wanted, self.trials.others
        groups = [wanted[self.labels == name] for name in self.names]
        asides = [wanted[pd.isna(self.labels)], *(own for _, own in others.groupby("condition", dropna=False))]
        groups += [events for events in asides if len(events)]
        return [(own.index.to_numpy(), own["onset"].to_numpy(), own["duration"].to_numpy()) for own in groups]

    def pooled(self, runs: Sequence[Run], times_s: Sequence[Floats]) -> Pooled:
        n_regressors = self.contrasts.shape[1] // len(self.names) * len(self.groups)
        _check_size(n_regressors, len(self.contrasts), runs)
        designs = [
            np.hstack(
                [self.regressors(onsets[at == i], lengths[at == i], times) for at, onsets, lengths in self.groups]
            )
            for i, times in enumerate(times_s)
        ]
        contrasts = np.pad(self.contrasts, [(0, 0), (0, designs[0].shape[1] - self.contrasts.shape[1])])
        model = Pooled.of(designs, [np.asarray(run.removed) for run in runs], contrasts)
        if not model.estimable.all():
            raise InputError(f"The response to {self.terms[model.estimable.argmin()]} cannot be estimated. {self.fix}.")
        if model.residual_dof < _MIN_DOF:
            raise InputError(
                f"The model leaves {model.residual_dof} degrees of freedom, and a standard error needs {_MIN_DOF}. "
                f"{self.fix}."
            )
        return model

    def fit(self, runs: Sequence[Run]) -> tuple[Floats, Floats, Floats]:
        """Give the contrasts and standard errors of each voxel, each slice at its own times, and the dof."""
        middle = self.pooled(runs, [run.middle_times_s for run in runs])
        expectations, data = middle.expectations(_order(runs)), [run.data for run in runs]
        effects, errors = np.empty((2, len(self.contrasts), data[0].shape[1]))
        for columns, times_s in _common_slices(runs):
            model = self.pooled(runs, times_s) if any(run.slice_times_s is not None for run in runs) else middle
            effects[:, columns], errors[:, columns] = model.fit(data, columns, expectations)
        return effects, errors, middle.dof(_order(runs))


def _check_size(n_regressors: int, n_contrasts: int, runs: Sequence[Run]) -> None:
    n_volumes, n_features = sum(len(run.data) for run in runs), runs[0].data.shape[1]
    fix = "Choose a column with fewer values, or fewer lags, runs or features."
    if n_regressors > _MAX_REGRESSORS:
        raise InputError(f"The model has {n_regressors:,} regressors, and the limit is {_MAX_REGRESSORS:,}. {fix}")
    what = f"A model of {n_regressors:,} regressors, {n_volumes:,} volumes and {n_features:,} features"
    check_memory(8 * (5 * n_regressors * n_volumes + 4 * n_contrasts * n_features), what, fix)


def _order(runs: Sequence[Run]) -> int:
    return noise_order(min(run.tr for run in runs))


def _labels(trials: Trials, by: str | None) -> tuple[NDArray[Any], list[str]]:
    if by is None:
        return np.full(len(trials.wanted), "all", dtype=object), ["all"]
    labels = column(trials.wanted, by, "the events").map(as_text, na_action="ignore")
    return labels.to_numpy(dtype=object), labels.dropna().unique().tolist()


def _common_slices(runs: Sequence[Run]) -> list[tuple[NDArray[np.intp], list[Floats]]]:
    """List the sets of voxels that were acquired together in every run, with their times in each."""
    slices = [list(run.slices()) for run in runs]
    numbers = np.zeros((len(runs), runs[0].data.shape[1]), np.intp)
    for own, each in zip(numbers, slices, strict=True):
        for number, (columns, _) in enumerate(each):
            own[columns] = number
    kinds, groups = np.unique(numbers, axis=1, return_inverse=True)
    return [
        (np.flatnonzero(groups == group), [each[number][1] for each, number in zip(slices, kind, strict=True)])
        for group, kind in enumerate(kinds.T)
    ]


def _mean_lags(runs: Sequence[Run], trials: Trials, edges_s: Floats) -> Floats:
    totals = np.zeros((2, len(edges_s) - 1))
    for i, run in enumerate(runs):
        totals += np.sum(lag_bins(run.middle_times_s, trials.of_run(i)[0].onset.to_numpy(), edges_s), axis=1)
    return (totals[1] / np.maximum(totals[0], 1)).round(6)
