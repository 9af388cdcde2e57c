"""Choosing how to estimate a series' trials, doing it, and saying what was done."""

from collections.abc import Sequence
from typing import Literal, get_args

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from voxlight.data.errors import InputError, positive_number, unknown
from voxlight.data.notes import Note, warn
from voxlight.estimate.glm import (
    SHARED_GLM_MAX_VIF,
    Design,
    Estimator,
    lacks_baseline,
    separate_glms,
    shared_glm,
)
from voxlight.estimate.hrf import event_responses
from voxlight.recordings.run import Run
from voxlight.recordings.trials import Trials

Method = Literal["auto", "glm", "lss"]
Reference = Literal["auto", "baseline", "run"]
_SAME_SHARES = 0.1


def estimate_trials(
    runs: Sequence[Run], trials: Trials, method: Method, reference: Reference, max_vif: float
) -> tuple[NDArray[np.floating], list[Note]]:
    """Estimate the response to each wanted trial of some clean runs. See `Series.estimate`."""
    for name, value, kind in (("method", method, Method), ("reference", reference, Reference)):
        if value not in get_args(kind):
            raise unknown(name, value, get_args(kind))
    max_vif = positive_number("max_vif", max_vif)
    used = trials.wanted.index.unique()
    designs = [_design(runs[i], trials.wanted.loc[[i]], trials.others[trials.others.index == i]) for i in used]
    relative, reference_notes = _choose_reference(designs, trials.wanted, reference)
    estimators, chosen, method_notes = _choose_method(designs, method, relative, max_vif)
    _refuse_inflated(np.concatenate([e.vif for e in estimators]), trials.wanted, runs, chosen, max_vif)
    # In a product over volumes, a NaN stays in its voxel's column.
    data = np.concatenate(
        [e.weights.astype(runs[i].data.dtype) @ runs[i].data for i, e in zip(used, estimators, strict=True)]
    )
    notes = [_describe(trials, chosen, relative), *method_notes, *reference_notes]
    if idle := [run.name for i, run in enumerate(runs) if i not in used]:
        notes.append(warn("events", f"{len(idle)} runs had no event to estimate, and were left out: {idle[0]}."))
    return data, notes


def _design(run: Run, wanted: pd.DataFrame, others: pd.DataFrame) -> Design:
    assert run.removed is not None
    events, rest = (event_responses(table.onset, table.duration, run.times_s) for table in (wanted, others))
    kinds, names = pd.factorize(others.condition, use_na_sentinel=False)
    return Design(events, rest @ np.eye(len(names))[kinds], run.removed)


def _choose_reference(designs: list[Design], wanted: pd.DataFrame, reference: Reference) -> tuple[bool, list[Note]]:
    # Where a run has one label, its mean is the very thing to be decoded.
    comparable = bool((wanted.condition.groupby(level=0).nunique() > 1).all())
    if reference == "run" and not comparable:
        raise InputError("reference='run' needs at least 2 labels in every run. Use reference='baseline'.")
    if reference != "auto":
        return reference == "run", []
    # Run means differ with their class proportions, so removing them is safe only where those agree.
    shares = pd.crosstab(wanted.index, wanted.condition.to_numpy(), normalize="index")
    comparable &= bool(np.ptp(shares.to_numpy(), axis=0).max() <= _SAME_SHARES)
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
        else "Check that events do not coincide or fill the run, or remove less drift with clean(detrend=)"
    )
    raise InputError(
        f"The response to the event at {wanted.onset.iloc[worst]:g} s in {runs[wanted.index[worst]].name} "
        f"cannot be told from its neighbours and the drift: its variance inflation is {vif[worst]:,.0f}, and "
        f"the limit (max_vif) is {max_vif:g}. {fix}."
    )


def _describe(trials: Trials, method: Method, relative: bool) -> Note:
    unit = "block" if trials.merged else "event"
    model = (
        f"one general linear model per run, with a regressor for each {unit}"
        if method == "glm"
        else f"least-squares-separate, with one regressor for the {unit} and one for all others in its run"
    )
    text = (
        f"The response to each of {len(trials.wanted):,} {unit}s was estimated by {model}. Regressors were "
        "boxcars convolved with SPM's canonical haemodynamic response, and were detrended like the data."
    )
    if len(trials.others):
        text += f" Another {len(trials.others):,} events were modelled but not analysed."
    if relative:
        text += " Estimates were taken relative to the mean response in their run."
    return Note("method", "estimation", text)
