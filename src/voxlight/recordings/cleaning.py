"""Cleaning every run of a series, and saying what was done."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from voxlight.data.errors import InputError, unknown
from voxlight.data.notes import Note, warn
from voxlight.data.threads import few_threads
from voxlight.estimate.cleaning import (
    PERCENT_SCALES,
    SPIKE_LIMIT_SD,
    SPIKE_SD,
    Nuisance,
    Scale,
    clean_run,
    despike,
    has_raw_intensities,
)
from voxlight.estimate.smoothing import check_smoothing, smooth
from voxlight.recordings.nuisance import Removal, drop_first, plan_nuisance
from voxlight.recordings.run import Run, check_design_size

_SCALES: dict[Scale, str] = {
    "percent": ", and was converted to percent change from its mean",
    "mean100": ", and was scaled to a mean of 100, with a ceiling of 200",
    "zscore": ", and was z-scored",
    None: "",
}


@dataclass(frozen=True, eq=False)
class Cleaning:
    """The options of `Series.clean`."""

    drop_volumes: int | Sequence[int]
    despike: bool
    smooth_fwhm_mm: float | None
    removal: Removal
    scale: Scale | Literal["auto"]


def clean_runs(runs: Sequence[Run], space: Any, cleaning: Cleaning) -> tuple[tuple[Run, ...], list[Note]]:
    """Check the options against all runs, and then clean each."""
    if any(run.removed is not None for run in runs):
        raise InputError("This series is already clean. Call clean() once, with all the options.")
    if not isinstance(cleaning.despike, bool):
        raise InputError(f"despike is {cleaning.despike!r}. Give True or False.")
    if cleaning.smooth_fwhm_mm is not None:
        check_smoothing(cleaning.smooth_fwhm_mm, space)
    if cleaning.despike:
        for run in runs:
            check_design_size(run, len(run.data) // 15, "Split the run, or leave despike off.")
    nuisances, removed, nuisance_notes = plan_nuisance(runs, cleaning.drop_volumes, cleaning.removal)
    runs = [
        replace(drop_first(run, len(run.data) - len(each.kept)), censored=~each.kept)
        for run, each in zip(runs, nuisances, strict=True)
    ]
    raw = [has_raw_intensities(run.data, run.kept) for run in runs]
    scale, notes = _choose_scale(runs, raw, cleaning.scale)
    with few_threads() as pool:
        cleaned = list(pool.map(lambda run, each: _clean(run, each, space, cleaning, scale), runs, nuisances))
    cleaned = [
        run if own else replace(run, tsnr=np.full(run.data.shape[1], np.nan))
        for run, own in zip(cleaned, raw, strict=True)
    ]
    _refuse_all_lost(cleaned)
    text = f"In each run, each voxel's time series had {removed} removed{_SCALES[scale]}."
    if (cleaning.removal.detrend, cleaning.scale) == (2, "auto"):
        notes.insert(0, Note("choice", "cleaning", f"{text} Call clean(detrend=, scale=) to change this."))
    if scale in PERCENT_SCALES:
        notes += _note_unscalable(runs, cleaned)
    return tuple(cleaned), [*_first_steps(runs, cleaning), Note("method", "cleaning", text), *nuisance_notes, *notes]


@np.errstate(invalid="ignore")
def _clean(run: Run, nuisance: Nuisance, space: Any, cleaning: Cleaning, scale: Scale) -> Run:
    """Clean a run into one new array, so that memory holds no third copy."""
    out = despike(run.data, nuisance.kept) if cleaning.despike else np.empty_like(run.data)
    data = out if cleaning.despike else run.data
    if cleaning.smooth_fwhm_mm is not None:
        smooth(data, space, cleaning.smooth_fwhm_mm, np.flatnonzero(nuisance.kept), out)
        data = out
    mean = (nuisance.kept / nuisance.kept.sum()).astype(run.data.dtype) @ run.data
    tsnr = clean_run(data, nuisance, scale, out)
    return replace(run, data=out, removed=nuisance.removed, tsnr=tsnr, raw_mark=run.mark, raw_mean=mean)


def _first_steps(runs: Sequence[Run], cleaning: Cleaning) -> list[Note]:
    texts, counts = [], sorted({run.n_dropped for run in runs})
    if counts[-1]:
        span = f"{counts[0]} to {counts[-1]}" if len(counts) > 1 else counts[0]
        texts.append(f"The first {span} volumes of each run were dropped, and onsets kept their origin.")
    if cleaning.despike:
        texts.append(
            f"Values over {SPIKE_SD:g} robust standard deviations from a smooth curve were compressed to lie "
            f"within {SPIKE_LIMIT_SD:g}."
        )
    if cleaning.smooth_fwhm_mm is not None:
        texts.append(f"Volumes were smoothed within the mask (Gaussian, FWHM {cleaning.smooth_fwhm_mm:g} mm).")
    return [Note("method", "cleaning", text) for text in texts]


def _refuse_all_lost(cleaned: Sequence[Run]) -> None:
    lost = np.any([np.isnan(run.data[0]) for run in cleaned], axis=0)
    if lost.all():
        worst = max(cleaned, key=lambda run: np.isnan(run.data[0]).sum())
        raise InputError(
            f"No voxel is usable in every run: in {worst.name}, {np.isnan(worst.data[0]).sum():,} of "
            f"{lost.size:,} have a value that is NaN or infinite, or a mean that is not positive. "
            "Check that run and the mask."
        )


def _choose_scale(runs: Sequence[Run], raw: list[bool], scale: Scale | Literal["auto"]) -> tuple[Scale, list[Note]]:
    if scale not in ("auto", *_SCALES):
        raise unknown("scale", scale, ["auto", *_SCALES])
    if scale != "auto" and scale not in PERCENT_SCALES:
        return scale, []
    centred = [run.name for run, own in zip(runs, raw, strict=True) if not own]
    if not centred:
        return "percent" if scale == "auto" else scale, []
    fault = f"The voxel means of {centred[0]} are not positive signal levels, so it has no percent change"
    if scale != "auto":
        raise InputError(f"{fault}. Use scale='zscore' or scale=None.")
    if len(centred) < len(runs):
        return "zscore", [warn("scale", f"{fault}, unlike other runs. All were z-scored. Check their origin.")]
    text = f"{fault}, and the data kept their units. Call clean(scale='zscore') to z-score them."
    return None, [Note("choice", "scale", text)]


def _note_unscalable(runs: Sequence[Run], cleaned: Sequence[Run]) -> list[Note]:
    lost = np.zeros(runs[0].data.shape[1], dtype=bool)
    for run, result in zip(runs, cleaned, strict=True):
        blank = np.flatnonzero(np.isnan(result.data[0]))
        lost[blank] |= np.isfinite(run.data[:, blank][run.kept]).all(axis=0)
    if not lost.any():
        return []
    text = (
        f"{lost.sum():,} voxels had a mean of 0 or less in some run, so no percent change, and were set to "
        "NaN. Call clean(scale='zscore') to keep those that vary."
    )
    return [Note("choice", "scale", text)]
