"""Do the features' preferences follow a coarse map? Preference t maps, and indices of bias."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from voxlight.analyses.contrast import Contrast, read_weights
from voxlight.analyses.scale.features import (
    ANGLE,
    ECCENTRICITY,
    HEMIFIELD,
    POSITION,
    above_r2,
    as_patterns,
    feature_values,
    field_points,
    numbered,
    regions_of,
    retinotopic,
)
from voxlight.analyses.scale.tables import with_fdr
from voxlight.data.errors import InputError, listing
from voxlight.data.notes import Note, warn
from voxlight.data.patterns import Patterns
from voxlight.data.tables import BASELINE, as_text, column
from voxlight.design.visual_field import check_degrees, hemifields
from voxlight.jit.vectors import Floats, Ints
from voxlight.recordings.deconvolution import fit_deconvolved_contrasts
from voxlight.recordings.series import Series
from voxlight.recordings.trials import seconds
from voxlight.results.scale.maps import BIAS, MapTestsResult
from voxlight.stats.correlations import correlation_p, pearson
from voxlight.stats.spatial import MIN_POINTS, Surrogates

WINDOW_S = (0.0, 18.0)
SURROGATES = (
    "Each was tested, two-sided, against Gaussian random maps of the smoothness that best described the data, "
    "allowing for the uncertainty of that smoothness, and adjusted for the false discovery rate."
)


@dataclass(frozen=True, eq=False)
class Bias:
    """A map of preferences and the map that it may follow. The index is their correlation, or a difference of means."""

    name: str
    values: Floats
    reference: Floats
    text: str
    by_sides: bool = False


def preference(
    series: Series,
    weights: str | Mapping[Any, float],
    *,
    target: str = "condition",
    window_s: tuple[float, float] = WINDOW_S,
    blocks: bool | str | None = None,
) -> Contrast:
    """Map a t contrast between conditions whose responses are deconvolved, so that no HRF is assumed.

    Parameters
    ----------
    series : Series
    weights : str or dict
        As in `contrast`: "0 > 90", or "right > left".
    target : str
        The column of the events that holds those labels. Each of its combinations with ``condition`` is deconvolved.
    window_s : two floats
        The lags that are deconvolved. The contrast weighs them by the mean response of all voxels to all events.
    blocks : optional
        As in `Series.estimate`.

    Returns
    -------
    contrast : Contrast
    """
    return preferences(series, [(target, read_weights(weights))], window_s, blocks)[0]


def preferences(
    series: Series, contrasts: Sequence[tuple[str, dict[str, float]]], window_s: Any, blocks: Any
) -> list[Contrast]:
    """Fit several contrasts in one model, each a column and its labels' weights."""
    if not isinstance(series, Series):
        raise InputError(f"Deconvolution needs a Series, not a {type(series).__name__}. For patterns use vx.contrast.")
    if len(subjects := {run.key.get("subject") for run in series.runs}) > 1:
        raise InputError(f"The runs come from several subjects ({listing(sorted(map(str, subjects)))}). Select one.")
    window, (clean, trials, _) = seconds("window_s", window_s, 2), series.with_hrf("spm", blocks, BASELINE)
    *fitted, note = fit_deconvolved_contrasts(clean.runs, trials, contrasts, window)
    made, shared = [], (clean.space, clean.sources, (*clean.notes, note))
    for (target, weights), effect, error, dof in zip(contrasts, *fitted, strict=True):
        labels = column(trials.wanted, target, "the events")
        counts = {label: int((labels.map(as_text) == label).sum()) for label in weights}
        made.append(Contrast(effect, error, float(dof), str(labels.name), weights, counts, *shared))
    return made


def radial_bias(
    data: Any, preference: Any, *, orientation_deg: float, rois: Any = None, min_r2: float | None = None
) -> MapTestsResult:
    """Correlate a preference for one orientation over the orthogonal one with cos 2(θ - orientation), in each region.

    Parameters
    ----------
    data : Patterns with ``angle_deg``, or the result of `retinotopy`
    preference : Contrast, image, array or column
        Positive for ``orientation_deg``, as ``vx.preference(series, "0 > 90", ...)`` is for 0.
    orientation_deg : float
        Counterclockwise from horizontal.
    rois, min_r2 : optional
        As in `binning_curves`.

    Returns
    -------
    result : MapTestsResult
        The index is positive where features prefer the orientation that points at fixation.
    """
    patterns = as_patterns(data)
    return index_biases(patterns, [radial(patterns, preference, orientation_deg)], rois, min_r2, preference)


def nasotemporal_bias(data: Any, preference: Any, *, rois: Any = None, min_r2: float | None = None) -> MapTestsResult:
    """Subtract the mean preference for the right eye in the left hemifield from that in the right, in each region.

    ``preference`` is positive for the right eye. The index is positive where each hemisphere prefers the opposite
    eye. The rest is as in `radial_bias`.
    """
    patterns = as_patterns(data)
    return index_biases(patterns, [nasotemporal(patterns, preference)], rois, min_r2, preference)


def map_bias(
    data: Any, preference: Any, *, against: Any, rois: Any = None, min_r2: float | None = None
) -> MapTestsResult:
    """Correlate a preference with any other map, in each region.

    ``against`` is a column of the features, an array, an image or a `FieldMap`. The rest is as in `radial_bias`.
    """
    patterns = as_patterns(data)
    name = against if isinstance(against, str) else getattr(against, "name", "map")
    text = f"The index for {name} was the correlation of the preference with it."
    bias = Bias(name, _values(patterns, preference, "preference"), _values(patterns, against, "against"), text)
    return index_biases(patterns, [bias], rois, min_r2, preference)


def radial(patterns: Patterns, preference: Any, orientation_deg: float) -> Bias:
    """Pair a preference for an orientation with the radial map."""
    orientation = check_degrees("orientation_deg", orientation_deg)
    reference = np.cos(2 * np.radians(retinotopic(patterns, ANGLE) - orientation))
    text = "The radial bias index was the correlation of the preference for an orientation θ₀ with cos 2(θ - θ₀)."
    name = f"radial bias, {orientation:g}° against {(orientation + 90) % 180:g}°"
    return Bias(name, _values(patterns, preference, "preference"), reference, text)


def nasotemporal(patterns: Patterns, preference: Any) -> Bias:
    """Pair a preference for the right eye with the hemifields."""
    table = patterns.features
    sides = table[HEMIFIELD].to_numpy() if HEMIFIELD in table else hemifields(retinotopic(patterns, ANGLE))
    reference = np.select([sides == "right", sides == "left"], [1.0, -1.0], np.nan)
    text = "The nasotemporal index was the mean preference for the right eye in the right hemifield less the left."
    return Bias("nasotemporal bias", _values(patterns, preference, "preference"), reference, text, True)


def _values(patterns: Patterns, source: Any, name: str) -> Floats:
    values = feature_values(patterns, source, name)
    if values.ndim != 1:
        raise InputError(f"{name} has shape {values.shape}. Give one value for each feature.")
    return numbered(values, name)


def index_biases(patterns: Patterns, biases: Sequence[Bias], rois: Any, min_r2: Any, source: Any) -> MapTestsResult:
    """Measure and test each bias in each region. ``source`` is a preference whose notes are kept."""
    wanted, geometries = regions_of(patterns, rois), _geometries(patterns)
    regions, notes = above_r2(patterns, wanted, min_r2)
    known = np.isfinite(np.column_stack([*geometries.values(), *(x for b in biases for x in (b.values, b.reference))]))
    rows, points = [], []
    for region, features in regions.items():
        own = features[known[features].all(axis=1)]
        surrogates = surrogates_over(*(each[own] for each in geometries.values())) if len(own) >= MIN_POINTS else None
        places = geometries["field"][own] if "field" in geometries else np.full((len(own), 2), np.nan)
        for bias in biases:
            names = {"name": bias.name, "region": region}
            rows.append({**names, "n_points": len(own), **_index(bias, own, surrogates)})
            maps = {"value": bias.values[own], "reference": bias.reference[own]}
            points.append(pd.DataFrame({**names, "feature": own, "x_deg": places[:, 0], "y_deg": places[:, 1], **maps}))
    table = with_fdr(pd.DataFrame(rows, columns=["name", "region", "n_points", "index", "r", "p_value", "p_nominal"]))
    untested = table[table["p_value"].isna()]
    if len(untested):
        text = (
            f"In {listing(untested['region'].unique())} there is no test: it needs {MIN_POINTS} features with values "
            "in both maps, and maps that vary. A nasotemporal index needs both hemifields."
        )
        if len(untested) == len(table):
            raise InputError(text)
        notes.append(warn("Biases", text))
    notes.append(Note("method", "Biases", " ".join([*dict.fromkeys(bias.text for bias in biases), SURROGATES])))
    subjects = set(patterns.samples["subject"].map(as_text)) if "subject" in patterns.samples else set()
    return MapTestsResult(
        table=table,
        points=pd.concat(points, ignore_index=True),
        space=patterns.space,
        notes=tuple(dict.fromkeys([*getattr(source, "notes", ()), *patterns.notes, *wanted.notes, *notes])),
        settings={"kind": BIAS, "subject": subjects.pop() if len(subjects) == 1 else None, "min_r2": min_r2},
    )


def surrogates_over(*geometries: Floats) -> Surrogates:
    """Give random maps over some points. The last few are kept, as a region's maps all have the same points."""
    return _surrogates(len(geometries[0]), *(each.tobytes() for each in geometries))


@lru_cache(maxsize=4)
def _surrogates(n_points: int, *geometries: bytes) -> Surrogates:
    return Surrogates.over([np.frombuffer(each).reshape(n_points, -1) for each in geometries])


def _geometries(patterns: Patterns) -> dict[str, Floats]:
    """Give the coordinates in which neighbouring features may be alike."""
    table, found = patterns.features, {}
    if set(POSITION) <= set(table) and table[POSITION].notna().any(axis=None):
        found["brain"] = table[POSITION].to_numpy(float)
    if ANGLE in table and ECCENTRICITY in table:
        found["field"] = field_points(patterns)
    if not found:
        raise InputError(
            "The test allows for the likeness of neighbouring features, so it needs their places: load images (with "
            "mesh= for a surface), or attach both polar angle and eccentricity."
        )
    return found


def _index(bias: Bias, features: Ints, surrogates: Surrogates | None) -> dict[str, float]:
    values, reference = bias.values[features], bias.reference[features]
    if surrogates is None or not (np.ptp(values) and np.ptp(reference)):
        return {}
    r = float(pearson(values[:, None], reference)[0])
    return {
        "index": values[reference > 0].mean() - values[reference < 0].mean() if bias.by_sides else r,
        "r": r,
        "p_value": surrogates.p_value(values, reference),
        "p_nominal": float(correlation_p(np.array(r), len(values) - 2)),
    }
