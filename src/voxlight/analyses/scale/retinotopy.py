"""Where in the visual field does each voxel look? Phase-encoded retinotopy, as in Larsson and Heeger (2006)."""

from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np

from voxlight.analyses.scale.cycles import Window, fit_stimuli, plan_window
from voxlight.analyses.scale.features import ANGLE, ECCENTRICITY, HEMIFIELD, left_hemifield
from voxlight.data.errors import InputError, positive_number, unknown
from voxlight.data.joining import same_grid
from voxlight.data.notes import Note, warn
from voxlight.design.visual_field import check_degrees, hemifields
from voxlight.io.images import grid_difference, open_images
from voxlight.jit.vectors import Floats
from voxlight.recordings.loading import load_series
from voxlight.recordings.run import Run
from voxlight.recordings.series import Series
from voxlight.results.scale.retinotopy import CLEAR_COHERENCE, RetinotopyResult

_STIMULI = {"wedge": ("counterclockwise", "clockwise"), "ring": ("expanding", "contracting")}
_SCALES = ("linear", "log")


def retinotopy(
    *,
    counterclockwise: Any = None,
    clockwise: Any = None,
    expanding: Any = None,
    contracting: Any = None,
    period_s: float,
    start_s: float = 0.0,
    n_cycles: int | None = None,
    wedge_start_deg: float | None = None,
    ring_range_deg: tuple[float, float] | None = None,
    ring_scale: str = "linear",
    delay_s: float | None = None,
    min_coherence: float = 0.0,
    **loading: Any,
) -> RetinotopyResult:
    """Map polar angle and eccentricity from wedges and rings that ran in both directions.

    Parameters
    ----------
    counterclockwise, clockwise, expanding, contracting : images of runs, or a Series
        As the subject saw them. Give both wedges, both rings, or all four.
    period_s : float
        The time of one cycle.
    start_s : float
        When the stimulus began, from each run's first volume.
    n_cycles : int, optional
        How many cycles it ran. The default is all that fit, so give it if the runs end on a blank.
    wedge_start_deg : float
        Where the wedge's centre began, counterclockwise from the right: 90 is up. For a wedge that moves in steps,
        it is midway between the first positions of the two directions.
    ring_range_deg : two floats
        The eccentricities at which a cycle of the expanding ring begins and ends.
    ring_scale : {"linear", "log"}
        Whether the ring moved at a steady speed, or at one in proportion to its eccentricity.
    delay_s : float, optional
        The haemodynamic delay by which runs are shifted. The default is measured: the data fix it but for half a
        period, and the delay nearest to 5.5 s is taken.
    min_coherence : float
        Angle and eccentricity are NaN where their coherence is lower.
    **loading
        ``mask``, ``mesh``, ``tr`` and the other options of `load_series`, for images.

    Returns
    -------
    result : RetinotopyResult
    """
    given = {"counterclockwise": counterclockwise, "clockwise": clockwise}
    given |= {"expanding": expanding, "contracting": contracting}
    stimuli = _check_stimuli(given, wedge_start_deg, ring_range_deg, ring_scale)
    period, start = positive_number("period_s", period_s), _number("start_s", start_s, 0, 1e5)
    least = _number("min_coherence", min_coherence, 0, 1)
    delay = None if delay_s is None else _number("delay_s", delay_s, -period, 2 * period)
    runs, series = _load({name: given[name] for pair in stimuli.values() for name in pair}, loading)
    window = plan_window([run for own in runs.values() for run in own], period, start, n_cycles)
    delay, fits = fit_stimuli([[runs[name] for name in pair] for pair in stimuli.values()], window, delay)
    columns: dict[str, Any] = {}
    for name, (amplitude, cycles, coherence) in zip(stimuli, fits, strict=True):
        known = np.where(coherence >= least, cycles, np.nan)
        columns |= _places(name, known, wedge_start_deg, ring_range_deg, ring_scale)
        columns |= {f"{name}_amplitude": amplitude, f"{name}_phase_deg": 360 * cycles, f"{name}_coherence": coherence}
    settings = {
        "subject": series.runs[0].key.get("subject"),
        **vars(window),
        "delay_s": delay,
        "wedge_start_deg": wedge_start_deg,
        "ring_range_deg": ring_range_deg and [float(each) for each in ring_range_deg],
        "ring_scale": ring_scale,
        "min_coherence": least,
        "n_runs": {name: len(own) for name, own in runs.items()},
    }
    features = series.space.describe().assign(**columns)
    notes = [note for note in series.notes if note.topic not in ("events", "pairing", "runs")]
    notes += _describe(window, delay, delay_s is None, n_cycles is None) + _check_sides(features, series.space)
    return RetinotopyResult(features=features, space=series.space, notes=tuple(notes), settings=settings)


def _number(name: str, value: Any, low: float, high: float) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not low <= float(value) <= high:
        raise InputError(f"{name} is {value!r}. Give a number from {low:g} to {high:g}.")
    return float(value)


def _check_stimuli(given: dict[str, Any], start_deg: Any, range_deg: Any, scale: str) -> dict[str, tuple[str, str]]:
    stimuli = {name: pair for name, pair in _STIMULI.items() if any(given[each] is not None for each in pair)}
    lacking = [each for pair in stimuli.values() for each in pair if given[each] is None]
    if lacking or not stimuli:
        raise InputError(
            f"There are no {' or '.join(lacking) or 'wedge or ring'} runs. Only the two directions together cancel "
            "the haemodynamic delay: give counterclockwise and clockwise, expanding and contracting, or all four."
        )
    if "wedge" in stimuli:
        if start_deg is None:
            raise InputError("Wedges need wedge_start_deg: where they began, counterclockwise from the right.")
        check_degrees("wedge_start_deg", start_deg)
    if "ring" in stimuli:
        if not isinstance(scale, str) or scale not in _SCALES:
            raise unknown("ring scale", scale, _SCALES)
        limits = [_number("ring_range_deg", each, 0, 180) for each in range_deg] if np.shape(range_deg) == (2,) else []
        if not limits or limits[0] >= limits[1] or (scale == "log" and limits[0] == 0):
            raise InputError(
                f"ring_range_deg is {range_deg!r}. Give the ring's inner and outer eccentricity, as in (0, 13). "
                "On a log scale the inner one must be above 0."
            )
    return stimuli


def _load(given: dict[str, Any], loading: dict[str, Any]) -> tuple[dict[str, Sequence[Run]], Series]:
    """Give the runs of each direction, and a series for their space and notes."""
    loaded = [each for each in given.values() if isinstance(each, Series)]
    if loaded:
        spaces = [each.space for each in loaded]
        alike = all(same_grid(spaces[0], own) and np.array_equal(spaces[0].mask, own.mask) for own in spaces)
        if len(loaded) < len(given) or loading or not alike:
            raise InputError("Give images for every direction, or a Series with one mask for each and no mask= or tr=.")
        return {name: each.runs for name, each in given.items()}, loaded[0]
    scans = {name: open_images(sources, name) for name, sources in given.items()}
    events = [{"onset": [0], "duration": [0], "trial_type": [name]} for name, own in scans.items() for _ in own]
    every: list[Any] = [scan for own in scans.values() for scan in own]
    for scan in every[1:]:
        if difference := grid_difference(scan, every[0].grid):
            raise InputError(f"{scan.name} is not on the grid of {every[0].name}: {difference}. Resample all to one.")
    series = load_series(every, events, **loading)
    return {name: [run for run in series.runs if run.events.condition[0] == name] for name in given}, series


def _places(stimulus: str, cycles: Floats, start_deg: Any, range_deg: Any, scale: str) -> dict[str, Any]:
    if stimulus == "wedge":
        angle = (start_deg + 360 * cycles) % 360
        return {ANGLE: angle, HEMIFIELD: hemifields(angle)}
    inner, outer = range_deg
    return {ECCENTRICITY: inner + (outer - inner) * cycles if scale == "linear" else inner * (outer / inner) ** cycles}


def _describe(window: Window, delay_s: float, measured: bool, counted: bool) -> list[Note]:
    shift = "the haemodynamic delay that they showed" if measured else f"{delay_s:g} s"
    text = (
        f"Retinotopy was mapped from {window.n_cycles} cycles of {window.period_s:g} s in each direction. Runs were "
        f"freed of drift and shifted by {shift}, those of one direction were reversed in time and averaged with the "
        "others, and a sinusoid was fitted to the mean."
    )
    notes = [Note("method", "Retinotopy", text)]
    if measured:
        text = f"The haemodynamic delay, measured from both directions, is {delay_s:.1f} s. Set it with delay_s=."
        notes.append(Note("choice", "Delay", text))
    if counted:
        text = f"All {window.n_cycles} cycles that fit were used. If the runs end on a blank, give n_cycles=."
        notes.append(Note("choice", "Cycles", text))
    return notes


def _check_sides(features: Any, space: Any) -> list[Note]:
    """Warn if the hemispheres do not look at the opposite side, which a wrong start or direction would cause."""
    left = left_hemifield(space)
    if left is None or ANGLE not in features:
        return []
    clear = (features["wedge_coherence"] > CLEAR_COHERENCE) & features[ANGLE].notna()
    if clear.sum() < 20 or (share := ((features[HEMIFIELD] == "left") == left)[clear].mean()) > 2 / 3:
        return []
    text = (
        f"Only {share:.0%} of the clearly responding features look at the hemifield opposite their hemisphere. "
        "Check wedge_start_deg, which runs were clockwise as the subject saw them, and delay_s."
    )
    return [warn("Retinotopy", text)]
