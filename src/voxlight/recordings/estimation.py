"""Choosing how to estimate a series' trials, doing it, and saying what was done."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Literal, get_args

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from voxlight.data.errors import InputError, positive_number, unknown
from voxlight.data.notes import Note, warn
from voxlight.data.threads import few_threads
from voxlight.design.groups import tabulate
from voxlight.estimate.glm import (
    SHARED_GLM_MAX_VIF,
    Design,
    Estimator,
    lacks_baseline,
    separate_glms,
    shared_glm,
)
from voxlight.estimate.hrf import HRF, event_responses
from voxlight.estimate.quality import fit_quality, fit_sums
from voxlight.recordings.run import Run
from voxlight.recordings.trials import Trials, agreed

Method = Literal["auto", "glm", "lss"]
Per = Literal["event", "condition"]
Reference = Literal["auto", "baseline", "run"]
_SAME_SHARES = 0.1
_UNEQUAL_COUNTS = 1.5


@dataclass(frozen=True)
class Fitting:
    """The checked options of a GLM. See `Series.estimate`."""

    per: Per
    method: Method
    reference: Reference
    max_vif: float

    def __post_init__(self) -> None:
        for name, kind in (("per", Per), ("method", Method), ("reference", Reference)):
            if getattr(self, name) not in get_args(kind):
                raise unknown(f"choice of {name}", getattr(self, name), get_args(kind))
        positive_number("max_vif", self.max_vif)
        if self.per == "condition" and self.method == "lss":
            raise InputError("method='lss' estimates single events, and cannot go with per='condition'. Remove one.")


@dataclass(frozen=True, eq=False)
class Estimates:
    """Patterns, and a row for each that is indexed by its run's place. ``quality`` has columns for the features."""

    data: NDArray[np.floating]
    rows: pd.DataFrame
    quality: dict[str, NDArray[np.floating]]
    notes: list[Note]


def estimate_trials(runs: Sequence[Run], trials: Trials, hrf: HRF, fitting: Fitting) -> Estimates:
    """Estimate the response to each wanted trial, or each condition, of some clean runs."""
    by_condition = fitting.per == "condition"
    rows = _conditions(trials.wanted) if by_condition else trials.wanted

    def design(i: int, times_s: NDArray[np.floating]) -> Design:
        return make_design(runs[i], *trials.of_run(i), times_s, hrf, by_condition=by_condition)

    designs = [design(i, runs[i].middle_times_s) for i in rows.index.unique()]
    relative, reference_notes = _choose_reference(designs, rows, fitting.reference)
    method = "glm" if by_condition else fitting.method
    estimators, method, method_notes = _choose_method(designs, method, relative, fitting.max_vif)
    _refuse_inflated(np.concatenate([e.vif for e in estimators]), rows, runs, method, fitting.max_vif)
    fit = shared_glm if method == "glm" else separate_glms
    known = dict(zip(rows.index.unique(), estimators, strict=True))

    def weights(i: int, times_s: NDArray[np.floating]) -> NDArray[np.floating]:
        return (known[i] if runs[i].slice_times_s is None else fit(design(i, times_s), relative=relative)).weights

    data = weigh_volumes(runs, rows, weights)
    notes = [_describe(trials, len(rows), by_condition, method, relative, hrf), *method_notes, *reference_notes]
    if by_condition:
        notes += _note_unequal_counts(rows)
    if any(run.slice_times_s is not None for run in runs):
        notes.append(Note("method", "slice timing", "Each slice was modelled at its own acquisition time."))
    return Estimates(data, rows, measure_fit(runs, trials, hrf, each_event=method == "glm" and not by_condition), notes)


def weigh_volumes(
    runs: Sequence[Run], rows: pd.DataFrame, weights: Callable[[int, NDArray[np.floating]], NDArray[np.floating]]
) -> NDArray[np.floating]:
    """Make each run's rows as one product, of weights that depend on its place and the acquisition times."""
    out = np.empty((len(rows), runs[0].data.shape[1]), np.result_type(*{run.data.dtype for run in runs}))
    for i in rows.index.unique():
        own = np.flatnonzero(rows.index == i)
        for columns, times_s in runs[i].slices():
            # In a product over volumes, a NaN stays in its voxel's column.
            out[own[0] : own[-1] + 1, columns] = weights(i, times_s).astype(out.dtype) @ runs[i].data[:, columns]
    return out


def make_design(
    run: Run,
    wanted: pd.DataFrame,
    others: pd.DataFrame,
    times_s: NDArray[np.floating],
    hrf: HRF,
    *,
    by_condition: bool = False,
) -> Design:
    """Make the regressors of a clean run. Those of one label are summed in order of first appearance."""
    assert run.removed is not None

    def responses(table: pd.DataFrame, summed: bool) -> NDArray[np.floating]:
        if not len(table):
            return np.empty((len(times_s), 0))
        each = event_responses(table["onset"].to_numpy(), table["duration"].to_numpy(), times_s, hrf)
        if not summed:
            return each
        kinds, names = pd.factorize(table["condition"].array, use_na_sentinel=False)
        return each @ np.eye(len(names))[kinds]

    return Design(responses(wanted, by_condition), responses(others, True), run.removed)


def measure_fit(
    runs: Sequence[Run], trials: Trials, hrf: HRF, *, each_event: bool = False
) -> dict[str, NDArray[np.floating]]:
    """Give each voxel's R² and functional SNR over all runs, from a model that knows no labels."""

    def fit(run: Run, events: tuple[pd.DataFrame, pd.DataFrame]) -> NDArray[np.floating]:
        sums, (wanted, others) = np.zeros((5, run.data.shape[1])), events
        others = others.assign(condition=0) if len(others) else others
        for columns, times_s in run.slices():
            design = make_design(run, wanted, others, times_s, hrf)
            sums[:, columns] = fit_sums(design, run.data[:, columns], each_event=each_event)
        return sums

    used = trials.wanted.index.unique()
    with few_threads() as pool:
        return fit_quality(reduce(np.add, pool.map(fit, [runs[i] for i in used], map(trials.of_run, used))))


def _conditions(wanted: pd.DataFrame) -> pd.DataFrame:
    """Make a row for each condition of each run, in order of first appearance."""
    numbers = wanted.groupby([wanted.index, "condition"], sort=False, observed=True).ngroup().to_numpy()
    table = agreed(wanted, numbers).drop(columns=["onset", "duration", "block"], errors="ignore")
    return table.assign(n_events=np.bincount(numbers))


def _note_unequal_counts(rows: pd.DataFrame) -> list[Note]:
    counts = rows.groupby("condition", observed=True).n_events.mean()
    if counts.max() < _UNEQUAL_COUNTS * counts.min():
        return []
    text = (
        f"An estimate of {str(counts.idxmax())!r} rests on {counts.max():.1f} events, and one of "
        f"{str(counts.idxmin())!r} on {counts.min():.1f}. They differ in noise even where they carry no information, "
        "and a classifier can use that. To decode such conditions, use per='event'."
    )
    return [warn("estimation", text)]


def _choose_reference(designs: list[Design], wanted: pd.DataFrame, reference: Reference) -> tuple[bool, list[Note]]:
    # Where a run has one label, its mean is the very thing to be decoded.
    places, labels = pd.factorize(wanted.index)[0], pd.factorize(wanted["condition"])[0]
    counts = tabulate(places, labels, (places.max() + 1, labels.max() + 1))
    comparable = bool(((counts > 0).sum(axis=1) > 1).all())
    if reference == "run" and not comparable:
        raise InputError("reference='run' needs at least 2 labels in every run. Use reference='baseline'.")
    if reference != "auto":
        return reference == "run", []
    # Run means differ with their class proportions, so removing them is safe only where those agree.
    comparable &= bool(np.ptp(counts / counts.sum(axis=1, keepdims=True), axis=0).max() <= _SAME_SHARES)
    if not comparable or np.mean([lacks_baseline(design) for design in designs]) < 0.5:
        return False, []
    text = (
        "The events leave almost no baseline, so each estimate is a difference from the mean response of its "
        "run. Call estimate(reference='baseline') to override this."
    )
    return True, [Note("choice", "reference", text)]


def _choose_method(
    designs: list[Design], method: Method, relative: bool, max_vif: float
) -> tuple[list[Estimator], Method, list[Note]]:
    """Choose one method for all runs, from their timing alone."""
    if method != "auto":
        fit = shared_glm if method == "glm" else separate_glms
        return [fit(design, relative=relative) for design in designs], method, []
    shared = [shared_glm(design, relative=relative) for design in designs]
    vif = np.concatenate([estimator.vif for estimator in shared])
    measured = f"mean variance inflation {vif.mean():,.1f}, highest {vif.max():,.1f}"
    if vif.mean() <= SHARED_GLM_MAX_VIF and vif.max() <= max_vif:
        text = (
            f"Each run was fitted with one GLM, as its responses can be told apart ({measured}). "
            "Call estimate(method='lss') for least-squares-separate."
        )
        return shared, "glm", [Note("choice", "estimation", text)]
    text = (
        f"Least-squares-separate was used, as responses overlap too much for one GLM ({measured}). "
        "Call estimate(method='glm') to override this."
    )
    separate = [separate_glms(design, relative=relative) for design in designs]
    return separate, "lss", [Note("choice", "estimation", text)]


def _refuse_inflated(
    vif: NDArray[np.floating], wanted: pd.DataFrame, runs: Sequence[Run], method: Method, max_vif: float
) -> None:
    worst = int(vif.argmax())
    if vif[worst] <= max_vif:
        return
    fix = (
        "Merge the events of a block with blocks=True, or use method='lss' for rapid trials"
        if method == "glm"
        else "Check that events do not coincide or fill the run"
    )
    row = wanted.iloc[worst]
    what = f"the event at {row.onset:g} s" if "onset" in row else repr(row.condition)
    if "onset" not in row:
        fix = "Check that conditions do not coincide or fill the run"
    raise InputError(
        f"The response to {what} in {runs[wanted.index[worst]].name} "
        f"cannot be told from its neighbours and the drift: its variance inflation is {vif[worst]:,.0f}, and "
        f"the limit (max_vif) is {max_vif:g}. {fix}. Drift, a high-pass filter or confounds that resemble the "
        "events also raise it: remove less with clean()."
    )


def _describe(trials: Trials, count: int, by_condition: bool, method: Method, relative: bool, hrf: HRF) -> Note:
    unit = "condition" if by_condition else trials.unit
    model = (
        f"one general linear model per run, with a regressor for each {unit}"
        if method == "glm"
        else f"least-squares-separate, with one regressor for the {unit} and one for all others in its run"
    )
    shape = "copies of" if hrf.step is None else "boxcars convolved with"
    what = "each condition in each run" if by_condition else f"each of {count:,} {unit}s"
    text = (
        f"The response to {what} was estimated by {model}. Regressors were {shape} {hrf.name}, and what "
        "cleaning removed from the data was removed from them too."
    )
    if len(trials.others):
        text += f" Another {len(trials.others):,} events were modelled but not analysed."
    if relative:
        text += " Estimates were taken relative to the mean response in their run."
    return Note("method", "estimation", text)
