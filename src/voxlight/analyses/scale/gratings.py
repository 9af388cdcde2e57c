"""Decoding of orientation and eye of origin, by the recipe of Larsson et al. (2017)."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from voxlight.analyses.decoding import decode
from voxlight.analyses.scale.curves import without_classes
from voxlight.analyses.scale.features import REGION, above_r2, as_patterns, regions_of
from voxlight.analyses.scale.tables import with_fdr
from voxlight.data.errors import InputError, listing
from voxlight.data.notes import Note
from voxlight.data.patterns import Patterns
from voxlight.data.tables import BASELINE, as_numbers, as_text, column
from voxlight.design.visual_field import to_degrees
from voxlight.models.svm.model import SVM
from voxlight.recordings.deconvolution import deconvolve, mean_runs
from voxlight.recordings.series import Series
from voxlight.results.scale.gratings import GratingsResult

HIGH_PASS_HZ, MIN_R2 = 0.03, 0.35
MODEL = SVM(C=1.0, scaling="unit")
_PAIRS = {0.0: "cardinal", 45.0: "oblique"}


@dataclass(frozen=True, eq=False)
class Task:
    """One feature to decode, among the trials of one pair of orthogonal orientations."""

    feature: str
    pair: str
    target: str
    patterns: Patterns
    orientations: dict[str, float]
    """The pair's labels and degrees, the lower first."""

    @property
    def question(self) -> str:
        """Its name in tables."""
        return f"{self.feature}, {self.pair}"


def clean_as_published(series: Series) -> Series:
    """Convert to percent change and filter at `HIGH_PASS_HZ`, unless the series is already clean."""
    if not isinstance(series, Series):
        raise InputError(f"series is a {type(series).__name__}. Give a Series from load_series or load_bids.")
    return series.clean(detrend=0, high_pass_hz=HIGH_PASS_HZ) if series.runs[0].removed is None else series


def estimate_by_region(series: Series, rois: Any = None) -> Patterns:
    """Estimate each trial in each region with that region's own mean response, deconvolved without labels.

    Parameters
    ----------
    series : Series
        One that is not yet clean is converted to percent change and high-pass filtered at 0.03 Hz.
    rois : optional
        As in `decode`, but the regions must not overlap. The default is all features as one.

    Returns
    -------
    patterns : Patterns
        Of the regions' features, which have the columns ``region`` and ``r2``.
    """
    clean = clean_as_published(series)
    events = pd.concat([run.events for run in clean.runs], ignore_index=True)
    stand_in = np.broadcast_to(np.float32(0), (len(events), clean.space.n_features))
    regions = regions_of(Patterns(stand_in, events, space=clean.space, sources=clean.sources), rois)
    if (counts := np.bincount(np.concatenate([*regions.values()]))).max() > 1:
        sharing = [name for name, own in regions.items() if (counts[own] > 1).any()]
        raise InputError(f"Regions {listing(sharing)} overlap, and a voxel can have one estimate. Make them disjoint.")
    parts = []
    for name, own in regions.items():
        part = clean.select(features=np.isin(np.arange(clean.space.n_features), own)).estimate(hrf="own")
        parts.append(replace(part, features=part.features.assign(**{REGION: name})))
    joined = Patterns.join(parts, along="features")
    text = (
        f"In each region ({', '.join([*regions][:12])}), the mean response to all trials was deconvolved, and a "
        f"general linear model with a copy of it for each of {len(joined.data):,} trials gave every voxel's responses "
        "and its R²."
    )
    kept = [
        note
        for note in joined.notes
        if note.topic != "Selection" and (note.kind, note.topic) != ("method", "estimation")
    ]
    by_topic = {(note.topic if note.topic == "estimation" else note): note for note in kept}
    notes = (*by_topic.values(), *regions.notes, Note("method", "estimation", text))
    return replace(joined, features=joined.features.drop(columns="part"), notes=notes)


def decode_gratings(
    data: Series | Patterns,
    rois: Any = None,
    *,
    orientation: str = "orientation",
    eye: str | None = "eye",
    min_r2: float | None = MIN_R2,
    model: Any = MODEL,
    n_permutations: int = 1000,
    seed: int = 0,
    workers: int | None = None,
) -> GratingsResult:
    """Decode orientation and eye of origin in each region, among cardinal and among oblique gratings.

    Parameters
    ----------
    data : Series or Patterns
        A series is estimated by `estimate_by_region`. Patterns are used as they are.
    rois : optional
        As in `binning_curves`.
    orientation : str
        The column of orientations, in degrees counterclockwise from horizontal. Each orthogonal pair is decoded apart.
    eye : str or None
        The column that says left or right, or None if both eyes saw every grating.
    min_r2 : float or None
        Only voxels with a higher R² are used. It is fixed beforehand, as choosing it by accuracy would inflate that.
    model : optional
        By default an SVM with C = 1 on trials scaled to unit length. ``vx.Tuned(vx.SVM(scaling="unit"))`` chooses
        C within each training fold.
    n_permutations, seed, workers
        As in `decode`. Each run is held out in turn.

    Returns
    -------
    result : GratingsResult
    """
    series = clean_as_published(data) if isinstance(data, Series) else None
    patterns = as_patterns(data) if series is None else estimate_by_region(series, rois)
    options = {"model": model, "n_permutations": n_permutations, "seed": seed, "workers": workers}
    tasks = list(split_tasks(patterns, orientation, eye))
    return decode_tasks(tasks, series, rois if series is None else None, min_r2, options)


def split_tasks(patterns: Patterns, orientation: str, eye: str | None) -> Iterator[Task]:
    """List the features to decode in each pair of orthogonal orientations."""
    labels = column(patterns.samples, orientation).map(as_text, na_action="ignore")
    texts = labels.dropna().unique()
    numbers = as_numbers(pd.Series(texts))
    degrees = dict(zip(texts, to_degrees(numbers, "degrees", f"Column {orientation!r}") % 180, strict=True))
    pairs = [{a: x, b: y} for a, x in degrees.items() for b, y in degrees.items() if np.isclose(y - x, 90)]
    if not pairs or sum(map(len, pairs)) != len(texts):
        raise InputError(
            f"Column {orientation!r} holds {listing(texts)}. Give orientations in degrees that come in orthogonal "
            "pairs, such as 0, 90, 45 and 135, and n/a for other events."
        )
    targets = {"orientation": orientation} | ({} if eye is None else {"eye": eye})
    if eye is not None:
        eye_labels(patterns, eye)
    for feature, target in targets.items():
        for pair in sorted(pairs, key=lambda pair: min(pair.values())):
            low, own = min(pair.values()), patterns.select(labels.isin(list(pair)).to_numpy())
            name = _PAIRS.get(low, f"{low:g}° and {low + 90:g}°")
            yield Task(feature, name, target, replace(own, notes=patterns.notes), pair)


def eye_labels(patterns: Patterns, eye: str) -> dict[str, float]:
    """Give the weights of the contrast of the right eye with the left."""
    try:
        texts = column(patterns.samples, eye).dropna().map(as_text).unique()
    except InputError as error:
        raise InputError(f"{error} Name the column of eyes with eye= (--eye), or give None (none).") from None
    sides = {text: {"right": 1.0, "r": 1.0, "left": -1.0, "l": -1.0}.get(text.casefold(), 0.0) for text in texts}
    if sorted(sides.values()) != [-1, 1]:
        raise InputError(f"Column {eye!r} holds {listing(texts)}. Give left and right, each spelled one way.")
    return sides


def decode_tasks(
    tasks: list[Task], series: Series | None, rois: Any, min_r2: Any, options: dict[str, Any]
) -> GratingsResult:
    """Decode each task in each region, and deconvolve the regions' mean responses if there is a series."""
    patterns, wanted = tasks[0].patterns, regions_of(tasks[0].patterns, rois)
    regions, notes = above_r2(patterns, wanted, min_r2)
    flags = {name: np.isin(np.arange(patterns.data.shape[1]), own) for name, own in regions.items()}
    rows, folds, shared = [], [], []
    for task in tasks:
        decoded = decode(task.patterns, task.target, rois=flags, **options)
        shared += [note for note in without_classes(decoded.notes) if note.topic not in ("Regions", "Classes")]
        for region, each in decoded.regions.items():
            keys = {"question": task.question, "feature": task.feature, "pair": task.pair, "region": region}
            scores = {"accuracy": each.accuracy, "chance": each.chance, "p_value": each.p_value}
            rows.append(keys | {"n_features": len(each.features)} | scores)
            hits = each.predictions.assign(accuracy=each.predictions["true"] == each.predictions["predicted"])
            recall = hits.groupby(["fold", "true"])["accuracy"].mean()
            folds.append(recall.groupby("fold").mean().reset_index().assign(**keys, chance=each.chance))
    text = "Each feature was decoded within each pair of orthogonal orientations, and p was adjusted for the FDR."
    settings = {name: decoded.settings[name] for name in ("subject", "model", "folds", "n_permutations", "seed")}
    return GratingsResult(
        table=with_fdr(pd.DataFrame(rows)),
        folds=pd.concat(folds, ignore_index=True)[[*keys, "fold", "accuracy", "chance"]],
        responses=None if series is None else _responses(series, patterns, regions),
        notes=(*dict.fromkeys([*patterns.notes, *wanted.notes, *notes, *shared]), Note("method", "Gratings", text)),
        settings=settings | {"min_r2": min_r2},
    )


def _responses(series: Series, patterns: Patterns, regions: dict[str, Any]) -> pd.DataFrame:
    """Deconvolve the mean response of the voxels that each region is decoded from."""
    assert patterns.space is not None
    numbers, (clean, trials, own) = (
        np.flatnonzero(patterns.space.mask[series.space.mask]),
        series.with_hrf("own", None, BASELINE),
    )
    means = mean_runs(clean.runs, [numbers[each] for each in regions.values()])
    table = deconvolve(means, trials, np.array([0, own.length_s + means[0].tr / 2]), None, None, False).to_table()
    table = table.sort_values(["feature", "lag_s"], ignore_index=True)
    return table.assign(region=np.array(list(regions))[table["feature"]])[
        ["region", "lag_s", "estimate", "standard_error"]
    ]
