"""Working out what cleaning takes out of each run: drift, slow cosines, confounds and censored volumes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from voxlight.data.errors import InputError, positive_number, unknown, whole_number
from voxlight.data.notes import Note, warn
from voxlight.data.tables import BASELINE, as_text
from voxlight.estimate.cleaning import Nuisance, cosines, drift_basis, joint_basis
from voxlight.estimate.sampling import within
from voxlight.recordings.run import MIN_VOLUMES, Run, check_design_size
from voxlight.recordings.trials import plan_trials, seconds

SETTLE_S = 6.0
_MIN_DOF = 2
_MUCH_CENSORED = 0.25
_TRENDS = {0: "its mean", 1: "a linear trend", 2: "a quadratic trend"}


@dataclass(frozen=True, eq=False)
class Removal:
    """The options of `Series.clean` that say what is regressed out, and what is the baseline."""

    detrend: int
    high_pass_hz: float | None
    confounds: Any
    censor: Any
    against: str
    settle_s: float | None


def plan_nuisance(runs: Sequence[Run], drop_volumes: Any, removal: Removal) -> tuple[list[Nuisance], str, list[Note]]:
    """Give the nuisance of what is left of each run after its first volumes, a phrase for it, and notes."""
    confounds, outliers = _choose_confounds(runs, removal.confounds), _choose_outliers(runs, removal.censor)
    counts = _count_dropped(runs, drop_volumes)
    runs = [
        drop_first(replace(run, confounds=table, outliers=flags), count)
        for run, table, flags, count in zip(runs, confounds, outliers, counts, strict=True)
    ]
    order = whole_number("detrend", removal.detrend, 0, min(len(run.data) for run in runs) - 3)
    references, notes = _choose_references(runs, removal)
    nuisances = [_nuisance(run, order, removal.high_pass_hz, own) for run, own in zip(runs, references, strict=True)]
    parts = [_TRENDS.get(order, f"a polynomial trend of order {order}")]
    if removal.high_pass_hz is not None:
        parts.append(f"cosines up to {removal.high_pass_hz:g} Hz")
    if names := list(dict.fromkeys(name for table in confounds if table is not None for name in table)):
        more = f" and {len(names) - 8} more" if len(names) > 8 else ""
        parts.append(f"confounds ({', '.join(map(str, names[:8]))}{more})")
        if removal.confounds is None:
            text = "The confounds that were loaded were removed. Call clean(confounds=False) to keep them."
            notes.append(Note("choice", "confounds", text))
    phrase = f"{', '.join(parts[:-1])} and {parts[-1]} jointly" if len(parts) > 1 else parts[0]
    return nuisances, phrase, [*notes, *_note_censored(runs, nuisances, removal.censor is None)]


def drop_first(run: Run, count: int) -> Run:
    """Drop a run's first volumes. The others keep their times."""
    return replace(
        run,
        data=run.data[count:],
        confounds=None if run.confounds is None else run.confounds.iloc[count:],
        outliers=None if run.outliers is None else run.outliers[count:],
        start_s=run.start_s + count * run.tr,
        n_dropped=run.n_dropped + count,
    )


def _nuisance(run: Run, order: int, high_pass_hz: float | None, reference: NDArray[np.bool_]) -> Nuisance:
    n = len(run.data)
    kept = np.ones(n, bool) if run.outliers is None else ~run.outliers
    if high_pass_hz is not None and positive_number("high_pass_hz", high_pass_hz) >= 0.5 / run.tr:
        raise InputError(
            f"high_pass_hz is {high_pass_hz:g}, but {run.name} holds nothing above {0.5 / run.tr:.3g} Hz. "
            f"Give a frequency: a cut-off period of {high_pass_hz:g} s is {1 / high_pass_hz:.3g} Hz."
        )
    n_removed = order + int(2 * n * (high_pass_hz or 0) * run.tr) + int((~kept).sum())
    check_design_size(run, n_removed, "Remove or censor less, or split the run.")
    regressors = [drift_basis(n, order)]
    if high_pass_hz is not None:
        regressors.append(cosines(n, high_pass_hz * run.tr))
    if run.confounds is not None:
        regressors.append(run.confounds.to_numpy(dtype=np.float64))
    columns = np.column_stack(regressors)
    basis = joint_basis(columns, kept) if kept.sum() >= MIN_VOLUMES else None
    if basis is None or kept.sum() - basis.shape[1] < _MIN_DOF:
        raise InputError(
            f"Nothing would be left of {run.name}: it has {kept.sum()} uncensored volumes of {n}, and cleaning "
            f"removes {columns.shape[1]} regressors. Remove or censor less, or leave the run out with select(runs=)."
        )
    if (reference & kept).sum() < MIN_VOLUMES:
        raise InputError(
            f"{run.name} has {(reference & kept).sum()} volumes of rest, and scaling against rest needs "
            f"{MIN_VOLUMES}. Lower settle_s, or use against='run'."
        )
    return Nuisance(basis, kept, reference & kept)


def _count_dropped(runs: Sequence[Run], counts: Any) -> list[int]:
    counts = _for_each_run(counts, runs, "drop_volumes") if np.ndim(counts) else [counts] * len(runs)
    limits = (max(len(run.data) - MIN_VOLUMES, 0) for run in runs)
    return [whole_number("drop_volumes", count, 0, limit) for count, limit in zip(counts, limits, strict=True)]


def _for_each_run(values: Any, runs: Sequence[Run], name: str) -> list[Any]:
    if not isinstance(values, list | tuple | np.ndarray) or len(values) != len(runs):
        raise InputError(f"{name} is {values!r:.80}. Give a list with an entry for each of the {len(runs)} runs.")
    return list(values)


def _choose_confounds(runs: Sequence[Run], chosen: Any) -> list[pd.DataFrame | None]:
    tables = [run.confounds for run in runs]
    if chosen is None or chosen is False:
        return tables if chosen is None else [None] * len(runs)
    if all(table is None for table in tables):
        raise InputError("confounds is given, but none were loaded. Load them with confounds= (--confounds).")
    if chosen is True:
        return tables
    names = [chosen] if isinstance(chosen, str) else chosen
    if not isinstance(names, list | tuple) or not all(isinstance(name, str) for name in names):
        raise InputError(f"confounds is {chosen!r:.80}. Give False or names of columns. Tables go to load_series.")
    return [_columns(run, names, "confound") for run in runs]


def _columns(run: Run, names: Sequence[str], kind: str) -> pd.DataFrame:
    table = pd.DataFrame(index=range(len(run.data))) if run.confounds is None else run.confounds
    for name in names:
        if name not in table:
            raise unknown(kind, name, table.columns, f"the confounds loaded for {run.name}")
    return table[list(names)]


def _choose_outliers(runs: Sequence[Run], censor: Any) -> list[NDArray[np.bool_] | None]:
    if censor is False:
        return [None] * len(runs)
    if censor is True and all(run.outliers is None for run in runs):
        raise InputError("censor is True, but no outliers were loaded. Give the volumes of each run, or a threshold.")
    if censor is None or censor is True:
        return [run.outliers for run in runs]
    if isinstance(censor, Mapping):
        if not all(isinstance(limit, Real) and np.isfinite(float(limit)) for limit in censor.values()):
            raise InputError(f"censor is {censor!r}. Give a number for each confound, above which to censor.")
        over = (_columns(run, list(censor), "column").abs() > list(censor.values()) for run in runs)
        more = [table.any(axis=1).to_numpy() for table in over]
    else:
        more = [_flags(own, run) for own, run in zip(_for_each_run(censor, runs, "censor"), runs, strict=True)]
    return [flags if run.outliers is None else flags | run.outliers for flags, run in zip(more, runs, strict=True)]


def _flags(volumes: Any, run: Run) -> NDArray[np.bool_]:
    values, n = np.asarray(volumes), len(run.data)
    if values.dtype == bool and values.shape == (n,):
        return values
    # A column of 0 and 1 marks the volumes to keep in AFNI, and those to censor elsewhere.
    if (
        values.ndim == 1
        and values.dtype != bool
        and np.isin(values, range(n)).all()
        and len(set(values)) == len(values)
    ):
        return np.isin(np.arange(n), values)
    raise InputError(
        f"censor has {volumes!r:.60} for {run.name}. Give different volume numbers from 0 to {n - 1}, or {n} "
        "booleans that are True where a volume is censored (for AFNI's censor files, values == 0)."
    )


def _choose_references(runs: Sequence[Run], removal: Removal) -> tuple[list[NDArray[np.bool_]], list[Note]]:
    """Mark the volumes against which each run is scaled."""
    if removal.against == "run":
        if removal.settle_s is not None:
            raise InputError("settle_s has no use with against='run'. Remove it, or give against='rest'.")
        return [np.ones(len(run.data), bool) for run in runs], []
    known = dict.fromkeys(["run", BASELINE, *(as_text(c) for run in runs for c in run.events.condition.dropna())])
    if as_text(removal.against) not in known:
        raise unknown("baseline", removal.against, known)
    settle_s = SETTLE_S if removal.settle_s is None else seconds("settle_s", removal.settle_s, 1)[0]
    if settle_s < 0:
        raise InputError(f"settle_s is {settle_s:g}. Give 0 or more seconds.")
    trials, references = plan_trials(runs, None, [BASELINE, removal.against], "auto")[0], []
    for i, run in enumerate(runs):
        events = pd.concat(trials.of_run(i))
        starts, stops = events.onset.to_numpy(), (events.onset + events.duration).to_numpy()
        references.append(within(run.middle_times_s, starts, stops + settle_s).sum(axis=0) == 0)
    text = f"The baseline of the scaling was rest: volumes outside the events and the {settle_s:g} s after each."
    return references, [Note("method", "scale", text)]


def _note_censored(runs: Sequence[Run], nuisances: Sequence[Nuisance], by_default: bool) -> list[Note]:
    kept = np.concatenate([each.kept for each in nuisances])
    if kept.all():
        return []
    text = f"{(~kept).sum():,} of {len(kept):,} volumes were censored, and entered no fit or estimate."
    notes = [Note("method", "censoring", text)]
    if by_default:
        text = "The outliers that were loaded were censored. Call clean(censor=False) to keep them."
        notes.append(Note("choice", "censoring", text))
    shares = [1 - each.kept.mean() for each in nuisances]
    if max(shares) > _MUCH_CENSORED:
        name = runs[int(np.argmax(shares))].name
        notes.append(warn("censoring", f"{max(shares):.0%} of {name} was censored. Consider leaving the run out."))
    return notes
