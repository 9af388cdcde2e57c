"""What cleaning and estimation lost, and how noisy the rest is."""

from typing import Any

import numpy as np
import pandas as pd

from voxlight.data.errors import InputError
from voxlight.data.notes import Note
from voxlight.data.patterns import Patterns
from voxlight.recordings.run import Run
from voxlight.recordings.series import Series
from voxlight.recordings.trials import count_set_aside, plan_trials
from voxlight.results.quality import QualityResult


def quality(data: Any, patterns: Any = None) -> QualityResult:
    """Measure head motion and SNR, and count the volumes, voxels and trials that were dropped.

    Parameters
    ----------
    data : Series, Patterns, Spikes or Rates
        A series that is not yet clean is cleaned with the defaults. Its motion is known if its confounds have
        ``framewise_displacement``, or fMRIPrep's six motion columns.
    patterns : Patterns, optional
        What was estimated from the series, by which dropped trials are counted.

    Returns
    -------
    result : QualityResult
    """
    if isinstance(data, Series):
        return _of_series(data.clean() if data.runs[0].removed is None else data, patterns)
    if isinstance(data, Patterns):
        usable = np.isfinite(data.data).all(axis=0) & (data.data != data.data[0]).any(axis=0)
        measures = {"n_features": len(usable), "n_dropped_features": int((~usable).sum()), "n_trials": len(data.data)}
    elif hasattr(data, "units") and hasattr(data, "trials"):
        measures = {"n_features": len(data.units), "n_trials": len(data.trials)}
    else:
        raise InputError(f"data is a {type(data).__name__}. Give a Series, Patterns, Spikes or Rates.")
    return QualityResult(measures=measures, runs=None, motion=None, tsnr=None, space=None, notes=_warnings(data))


def _of_series(series: Series, patterns: Any) -> QualityResult:
    runs = pd.DataFrame([_describe(run) for run in series.runs])
    lost = np.any([np.isnan(run.data[0]) | (run.data == run.data[0]).all(axis=0) for run in series.runs], axis=0)
    tsnr = np.where(lost, np.nan, np.mean([np.asarray(run.tsnr) for run in series.runs], axis=0))
    moved = [
        pd.DataFrame({"run": name, "volume": np.arange(len(run.motion_mm)), "fd_mm": run.motion_mm})
        for name, run in zip(runs["run"], series.runs, strict=True)
        if run.motion_mm is not None
    ]
    motion = pd.concat(moved, ignore_index=True) if moved else None
    measures = {
        "mean_fd_mm": np.nan if motion is None else float(motion["fd_mm"].mean()),
        "max_fd_mm": float(runs["max_fd_mm"].max()),
        "tsnr": float(pd.Series(tsnr).median()),
        "n_volumes": int(runs["n_volumes"].sum()),
        "n_censored": int(runs["n_censored"].sum()),
        "n_features": len(lost),
        "n_dropped_features": int(lost.sum()),
    }
    if isinstance(patterns, Patterns):
        measures |= _count_trials(series, patterns)
    notes = _warnings(patterns if isinstance(patterns, Patterns) else series)
    return QualityResult(measures=measures, runs=runs, motion=motion, tsnr=tsnr, space=series.space, notes=notes)


def _describe(run: Run) -> dict[str, Any]:
    motion = pd.Series(run.motion_mm, dtype=float)
    return {
        "run": " ".join(f"{key}-{value}" for key, value in run.key.items() if key != "subject").removeprefix("run-"),
        "n_volumes": len(run.data),
        "n_censored": int((~run.kept).sum()),
        "mean_fd_mm": motion.mean(),
        "max_fd_mm": motion.max(),
        "tsnr": pd.Series(run.tsnr).median(),
    }


def _count_trials(series: Series, patterns: Patterns) -> dict[str, Any]:
    n_dropped = count_set_aside(patterns.notes)
    n_trials = len(plan_trials(series.runs, None, "rest", "auto")[0].wanted)
    fsnr = patterns.features.get("fsnr", pd.Series(dtype=float))
    return {"n_trials": n_trials, "n_dropped_trials": n_dropped, "fsnr": float(fsnr.median())}


def _warnings(data: Any) -> tuple[Note, ...]:
    return tuple(note for note in data.notes if note.kind == "warning")
