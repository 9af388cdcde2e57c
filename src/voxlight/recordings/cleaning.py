"""Cleaning every run of a series, and saying what was done."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np

from voxlight.data.errors import InputError, unknown, whole_number
from voxlight.data.notes import Note, warn
from voxlight.estimate.cleaning import Scale, clean_run, drift_basis, has_raw_intensities
from voxlight.recordings.run import Run

_TRENDS = {0: "its mean", 1: "a linear trend", 2: "a quadratic trend"}
_SCALES: dict[Scale, str] = {
    "percent": ", and was converted to percent change from its mean",
    "zscore": ", and was z-scored",
    None: "",
}


def clean_runs(runs: Sequence[Run], detrend: int, scale: Scale | Literal["auto"]) -> tuple[tuple[Run, ...], list[Note]]:
    """Detrend and scale each run. See `Series.clean`."""
    if any(run.removed is not None for run in runs):
        raise InputError("This series is already clean. Call clean() once, with all the options.")
    order = whole_number("detrend", detrend, 0, min(len(run.data) for run in runs) - 3)
    chosen, notes = _choose_scale(runs, scale)
    cleaned = []
    for run in runs:
        basis = drift_basis(len(run.data), order)
        cleaned.append(replace(run, data=clean_run(run.data, basis, chosen), removed=basis))
    trend = _TRENDS.get(order, f"a polynomial trend of order {order}")
    text = f"In each run, each voxel's time series had {trend} removed{_SCALES[chosen]}."
    choice = f"{text} Call clean(detrend=, scale=) to change this."
    if (order, scale) == (2, "auto"):
        notes.insert(0, Note("choice", "cleaning", choice))
    lost = np.any([np.isnan(run.data[0]) for run in cleaned], axis=0)
    if lost.all():
        worst = max(cleaned, key=lambda run: np.isnan(run.data[0]).sum())
        raise InputError(
            f"No voxel is usable in every run: in {worst.name}, {np.isnan(worst.data[0]).sum():,} of "
            f"{lost.size:,} have a value that is NaN or infinite, or a mean that is not positive. "
            "Check that run and the mask."
        )
    if chosen == "percent":
        notes += _note_unscalable(runs, cleaned)
    return tuple(cleaned), [Note("method", "cleaning", text), *notes]


def _choose_scale(runs: Sequence[Run], scale: Scale | Literal["auto"]) -> tuple[Scale, list[Note]]:
    if scale not in ("auto", *_SCALES):
        raise unknown("scale", scale, ["auto", *_SCALES])
    if scale != "auto" and scale != "percent":
        return scale, []
    centred = [run.name for run in runs if not has_raw_intensities(run.data)]
    if not centred:
        return "percent", []
    fault = f"The voxel means of {centred[0]} are not positive signal levels, so it has no percent change"
    if scale == "percent":
        raise InputError(f"{fault}. Use scale='zscore' or scale=None.")
    if len(centred) < len(runs):
        return "zscore", [warn("scale", f"{fault}, unlike other runs. All were z-scored. Check their origin.")]
    text = f"{fault}, and the data kept their units. Call clean(scale='zscore') to z-score them."
    return None, [Note("choice", "scale", text)]


def _note_unscalable(runs: Sequence[Run], cleaned: Sequence[Run]) -> list[Note]:
    lost = np.zeros(runs[0].data.shape[1], dtype=bool)
    for run, result in zip(runs, cleaned, strict=True):
        blank = np.flatnonzero(np.isnan(result.data[0]))
        lost[blank] |= np.isfinite(run.data[:, blank]).all(axis=0)
    if not lost.any():
        return []
    text = (
        f"{lost.sum():,} voxels had a mean of 0 or less in some run, so no percent change, and were set to "
        "NaN. Call clean(scale='zscore') to keep those that vary."
    )
    return [Note("choice", "scale", text)]
