"""From a series, patterns or epochs to a matrix for each event, and folds that keep their windows apart."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from voxlight.analyses.contrast import Contrast
from voxlight.analyses.descriptions import difference_map, first_class
from voxlight.analyses.region import Region
from voxlight.data.errors import InputError, unknown
from voxlight.data.notes import Note, warn
from voxlight.data.patterns import Patterns
from voxlight.data.surface import Space
from voxlight.data.tables import RUN_KEY
from voxlight.design.classes import ClassChoice, choose_classes
from voxlight.design.layout import Layout, lay_out, onsets
from voxlight.design.plan import Design
from voxlight.design.schemes import ConsecutiveFolds, FoldChoice
from voxlight.io.tables import read_samples
from voxlight.jit.vectors import Floats, Ints
from voxlight.recordings.series import Series
from voxlight.recordings.trials import seconds

LAST_LAG_S, FINEST_S = 12.0, 0.5
"""The canonical response to a brief event is back at its baseline after 12 s."""
DETREND, N_FOLDS = 4, 10
MAX_ENTRIES = 50_000
"""Of features × lags."""


@dataclass(frozen=True, eq=False)
class Windows:
    """Patterns of features × lags and, if they came from a series, what else that tells."""

    patterns: Patterns
    lags_s: Floats
    step_s: float
    """The time between acquisitions."""
    n_dropped: int = 0
    spatial: Patterns | None = None
    """Canonical-HRF estimates of the same events and voxels."""
    space: Space | None = None
    voxels: Ints | None = None
    """The features' numbers in ``space``."""
    mean_image: Floats | None = None

    def __post_init__(self) -> None:
        _check_size(self.patterns.data.shape[1] // len(self.lags_s), len(self.lags_s))

    @property
    def reach_s(self) -> float:
        """How close two onsets must be for their windows to share an acquisition."""
        return float(np.ptp(self.lags_s)) + 2 * self.step_s


def from_series(series: Series, lags_s: Any, region: Any, target: str, classes: ClassChoice) -> Windows:
    """Detrend a region, and interpolate it at each lag after each event."""
    tr = max(run.tr for run in series.runs)
    step_s = round(max(tr, FINEST_S), 4)
    lags = seconds("lags_s", np.arange(0, LAST_LAG_S + 1e-3, step_s) if lags_s is None else lags_s)
    own = series.select(features=region)
    _check_size(own.space.n_features, len(lags))
    clean = own.clean(detrend=DETREND) if all(run.removed is None for run in own.runs) else own
    patterns = clean.lags(lags.tolist())
    n_events = len(clean.with_hrf("spm", None, "rest")[1].wanted)
    spatial, notes = _estimate_alike(clean, patterns, target, classes)
    if lags_s is None:
        text = f"The lags are 0 to {lags[-1]:g} s, {step_s:g} s apart. Give others with lags_s=."
        notes.append(Note("choice", "Lags", text))
    means = [run.data.mean(axis=0, dtype=float) if run.raw_mean is None else run.raw_mean for run in series.runs]
    return Windows(
        replace(patterns, notes=(*patterns.notes, *notes)),
        lags,
        tr,
        n_events - len(patterns.data),
        spatial,
        series.space,
        np.flatnonzero(own.space.mask[series.space.mask]),
        np.mean(means, axis=0, dtype=float),
    )


def from_matrices(data: Any, samples: Any, lags_s: Any) -> Windows:
    """Take the patterns of `Series.lags`, other patterns whose lag varies fastest, or an array of matrices."""
    if isinstance(data, Patterns) and samples is not None:
        raise InputError("samples= is for an array, and patterns have their own. Remove it.")
    if isinstance(data, Patterns) and "lag_s" in data.features:
        if lags_s is not None:
            raise InputError("These patterns know their lags. Remove lags_s, or give it to series.lags.")
        lags = data.features["lag_s"].to_numpy(float)[: data.as_matrices().shape[2]]
        return Windows(data, lags, float(np.diff(lags).max(initial=0)))
    if not isinstance(data, Patterns) and (np.ndim(data) != 3 or samples is None):
        raise InputError(
            f"data is a {type(data).__name__} of shape {np.shape(data)}. Give a Series, the patterns of series.lags, "
            "or an array of trials × channels × times with samples= and lags_s=."
        )
    if lags_s is None:
        raise InputError("lags_s is missing. Give the time of each lag in seconds, such as an epoch's times.")
    lags, shape = seconds("lags_s", lags_s), np.shape(data.data if isinstance(data, Patterns) else data)
    if shape[-1] % len(lags) or shape[2:] not in ((), (len(lags),)):
        raise InputError(f"The data have shape {shape}, but lags_s has {len(lags)} times. Put the times last.")
    patterns = data if isinstance(data, Patterns) else Patterns(np.reshape(data, (shape[0], -1)), read_samples(samples))
    return Windows(patterns, lags, 0.0)


def localize(localizer: Any, side_voxels: int, target: str, classes: ClassChoice) -> Region:
    """Find the square in which the first class's mean most exceeds the second's."""
    if not isinstance(localizer, Series | Patterns):
        raise InputError(f"localizer is a {type(localizer).__name__}. Give a Series or Patterns; a mask is a region=.")
    if classes is None:
        raise InputError("A localiser needs classes= in order, as it finds where the first exceeds the second.")
    patterns = localizer.volumes() if isinstance(localizer, Series) else localizer
    effect = difference_map(patterns, target, classes)
    chosen, labels = choose_classes(patterns.samples, target, classes), patterns.samples[target].astype(str)
    is_first = chosen.codes == first_class(chosen, classes)
    weights = np.where(is_first, 1 / is_first.sum(), -1 / ((chosen.codes >= 0) & ~is_first).sum()) * (chosen.codes >= 0)
    by_label = labels.to_frame("label").assign(weight=weights)[weights != 0].groupby("label")["weight"]
    sums, counts = by_label.sum().to_dict(), by_label.size().to_dict()
    made = Contrast(effect, np.ones_like(effect), np.nan, target, sums, counts, patterns.space, patterns.sources, ())
    return Region.square(made, side_voxels)


def choose_folds(windows: Windows, folds: Any, target: str, classes: ClassChoice) -> tuple[FoldChoice, list[Note]]:
    """Take runs if there are several, and else consecutive folds with a gap that no window crosses."""
    samples = windows.patterns.samples
    if not (folds is None or (isinstance(folds, str) and folds == "consecutive")):
        if isinstance(folds, str) and folds not in (*samples, "run"):
            raise unknown("folds", folds, ["consecutive", *samples])
        return folds, []
    layout = lay_out(samples, choose_classes(samples, target, classes), False)
    if folds is None and len(layout.run_names) > 1:
        return "run", []
    times = _clock(layout, windows)
    gap = (
        0
        if times is None
        else int((np.searchsorted(np.sort(times), np.sort(times) + windows.reach_s) - np.arange(len(times))).max() - 1)
    )
    if times is None and windows.step_s:
        raise InputError("The gap between folds needs the samples' onset column. Add it, or give folds= yourself.")
    text = (
        f"There are {N_FOLDS} folds of consecutive trials, with a gap of {gap} on each side. Choose others with folds=."
    )
    return ConsecutiveFolds(N_FOLDS, max(gap, 0)), [Note("choice", "Folds", text)]


def check_apart(windows: Windows, design: Design) -> list[Note]:
    """Warn if some fold trains on a window that can share an acquisition with one that it tests."""
    times = _clock(design.layout, windows)
    if times is None or not any(
        (np.abs(times[fold.train, None] - times[fold.test]) < windows.reach_s).any() for fold in design.folds
    ):
        return []
    text = (
        f"Some folds train and test on events less than {windows.reach_s:g} s apart, whose windows share data, so the "
        "AUC is biased. Use folds='run' or folds='consecutive', which sets the gap."
    )
    return [warn("Folds", text)]


def event_times(layout: Layout) -> Floats | None:
    """Give each sample's onset, if all have one."""
    times = onsets(layout.samples, np.arange(len(layout.codes)))
    return times if times.any() else None


def _clock(layout: Layout, windows: Windows) -> Floats | None:
    """Put all runs on one clock, far apart."""
    times = event_times(layout)
    return None if times is None else times + layout.runs * (np.ptp(times) + 2 * windows.reach_s + 1)


def _estimate_alike(clean: Series, lagged: Patterns, target: str, classes: ClassChoice) -> tuple[Any, list[Note]]:
    """Estimate each of the lagged patterns' events with the canonical HRF, if that can be done."""
    choose_classes(lagged.samples, target, classes)
    keys = [*(key for key in RUN_KEY if key in lagged.samples), "onset", "condition"]
    try:
        estimates = clean.estimate()
        found = lagged.samples[keys].merge(estimates.samples[keys].reset_index(), "left", keys)["index"]
        if len(found) != len(lagged.data) or found.isna().any():
            raise InputError("Some events have a window, but no estimate of their own.")
    except InputError as error:
        return None, [warn("Spatial-only model", f"The spatial-only model was left out. {error}")]
    method = " ".join(note.text for note in estimates.notes if note.kind == "method" and note not in lagged.notes)
    note = Note("method", "Spatial-only model", f"For a spatial-only comparison: {method}")
    return Patterns(estimates.data[found], lagged.samples), [note]


def _check_size(n_features: int, n_lags: int) -> None:
    if n_features * n_lags > MAX_ENTRIES:
        raise InputError(
            f"{n_features:,} features × {n_lags:,} lags is over the limit of {MAX_ENTRIES:,}. "
            "Give a region= or a localizer=, or fewer lags."
        )
