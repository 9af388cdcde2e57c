"""Every analysis of Larsson et al. (2017), for one subject."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import pandas as pd

from voxlight.analyses.contrast import Contrast
from voxlight.analyses.scale.attaching import attach_maps
from voxlight.analyses.scale.biases import WINDOW_S, index_biases, nasotemporal, preferences, radial
from voxlight.analyses.scale.binning import binning_curves
from voxlight.analyses.scale.curves import check_random
from voxlight.analyses.scale.features import ANGLE, ECCENTRICITY, HEMIFIELD, field_points
from voxlight.analyses.scale.fields import correlate_maps, eye_dominance, field_map
from voxlight.analyses.scale.filtering import FWHM_MM, filter_curves
from voxlight.analyses.scale.gratings import (
    MIN_R2,
    MODEL,
    Task,
    clean_as_published,
    decode_tasks,
    estimate_by_region,
    eye_labels,
    split_tasks,
)
from voxlight.analyses.scale.removal import R2_THRESHOLDS, removal_curves
from voxlight.analyses.scale.tables import describe_fits, with_fdr
from voxlight.data.errors import InputError, unknown
from voxlight.data.notes import Note, warn
from voxlight.data.patterns import Patterns
from voxlight.estimate.smoothing import check_smoothing
from voxlight.recordings.series import Series
from voxlight.results.scale.curves import CurvesResult
from voxlight.results.scale.fields import FieldMap
from voxlight.results.scale.maps import MapTestsResult
from voxlight.results.scale.study import SpatialScaleResult

_BIASES = {"orientation": "radial", "eye": HEMIFIELD}


def spatial_scale(
    series: Series,
    rois: Any,
    maps: Any,
    *,
    angle_convention: str | None = None,
    angle_unit: str = "degrees",
    dominance: Any = None,
    source: str | None = None,
    orientation: str = "orientation",
    eye: str | None = "eye",
    min_r2: float = MIN_R2,
    r2_thresholds: Sequence[float] = R2_THRESHOLDS,
    fwhm_mm: Sequence[float] = FWHM_MM,
    model: Any = MODEL,
    n_random: int = 100,
    n_permutations: int = 1000,
    seed: int = 0,
    workers: int | None = None,
) -> SpatialScaleResult:
    """Decode orientation and eye of origin, and ask at what spatial scale their information lies.

    Parameters
    ----------
    series, rois, orientation, eye, min_r2, model, n_permutations, seed, workers
        As in `decode_gratings`.
    maps, angle_convention, angle_unit
        The retinotopy, as in `attach_maps`.
    dominance : FieldMap, or the table for `eye_dominance`, optional
        As measured by perception, and so not from these runs.
    source : str, optional
        The region whose preferences the others may inherit. The default is the first.
    r2_thresholds, fwhm_mm, n_random
        As in `removal_curves`, `filter_curves` and `binning_curves`.

    Returns
    -------
    result : SpatialScaleResult
    """
    clean, count = clean_as_published(series), check_random(n_random)
    check_smoothing(1, clean.space, "Filtering")
    if dominance is not None and eye is None:
        raise InputError("dominance is compared with the preference for an eye, but eye is None. Remove one of them.")
    rivalry = dominance if dominance is None or isinstance(dominance, FieldMap) else eye_dominance(dominance)
    patterns = attach_maps(
        estimate_by_region(clean, rois), maps, angle_convention=angle_convention, angle_unit=angle_unit
    )
    field_points(patterns)
    tasks = list(split_tasks(patterns, orientation, eye))
    options: dict[str, Any] = {"model": model, "n_permutations": n_permutations, "seed": seed, "workers": workers}
    decoding = decode_tasks(tasks, clean, None, min_r2, options)
    regions = decoding.table["region"].unique().tolist()
    if source is not None and source not in regions:
        raise unknown("region", source, regions)
    source = source or regions[0]
    contrasts, biases = _biases(clean, patterns, tasks, eye)
    by = [ANGLE, ECCENTRICITY, HEMIFIELD, f"preference:{source}"]
    binning, removal, filtering = [], [], []
    for task in tasks:
        data, own = (task.patterns, task.target), by + [rivalry] * (task.feature == "eye" and rivalry is not None)
        filtering.append(filter_curves(*data, fwhm_mm=fwhm_mm, min_r2=min_r2, **options))
        removal.append(
            removal_curves(*data, remove=_BIASES[task.feature], r2_thresholds=r2_thresholds, n_random=count, **options)
        )
        binning.append(binning_curves(*data, by=own, min_r2=min_r2, n_random=count, independent_maps=True, **options))
    correlations, notes = _correlations(patterns, contrasts, source, regions, rivalry, min_r2)
    parts = {
        "decoding": decoding,
        "biases": index_biases(patterns, biases, None, min_r2, next(iter(contrasts.values()))),
        "binning": _join_curves(binning, tasks),
        "removal": _join_curves(removal, tasks),
        "filtering": _join_curves(filtering, tasks),
        "correlations": correlations,
        "dominance": rivalry,
    }
    return SpatialScaleResult.of(parts, notes, decoding.settings | {"source": source, "n_random": count})


def _biases(series: Series, patterns: Patterns, tasks: list[Task], eye: str | None) -> tuple[dict[str, Contrast], Any]:
    """Map the preference within each pair of orientations and between the eyes, and pair each with its bias."""
    pairs = [task for task in tasks if task.feature == "orientation"]
    wanted = {task.question: (task.target, dict(zip(task.orientations, (1.0, -1.0), strict=True))) for task in pairs}
    wanted |= {} if eye is None else {"eye": (eye, eye_labels(patterns, eye))}
    assert patterns.space is not None
    within = series.select(features=patterns.space.mask[series.space.mask])
    window_s = (0, min(WINDOW_S[1], within.own_hrf().length_s + series.runs[0].tr / 2))
    contrasts = dict(
        zip(wanted, preferences(replace(within, notes=series.notes), [*wanted.values()], window_s, None), strict=True)
    )
    biases = [radial(patterns, contrasts[task.question], min(task.orientations.values())) for task in pairs]
    return contrasts, biases + ([] if eye is None else [nasotemporal(patterns, contrasts["eye"])])


def _correlations(
    patterns: Patterns, contrasts: dict[str, Contrast], source: str, regions: list[str], rivalry: Any, min_r2: float
) -> tuple[MapTestsResult | None, list[Note]]:
    """Correlate each region's preferences with the source's, and those for an eye with perceptual dominance."""
    wanted: list[tuple[Any, str]] = [(None, region) for region in regions if rivalry is not None]
    wanted += [(name, region) for region in regions if region != source for name in contrasts]
    results, notes = [], []

    @cache
    def mapped(name: str, region: str) -> FieldMap:
        return field_map(patterns, contrasts[name].t, region=region, min_r2=min_r2)

    for name, region in wanted:
        try:
            first = rivalry if name is None else replace(mapped(name, source), name=f"{source}: {name}")
            results.append(correlate_maps(first, mapped(name or "eye", region)))
        except InputError as error:
            notes.append(warn("Maps", f"The map of {name or rivalry.name} was not correlated in {region}. {error}"))
    if not results:
        return None, notes
    table, points = (
        pd.concat([getattr(each, key) for each in results], ignore_index=True) for key in ("table", "points")
    )
    kept = tuple(dict.fromkeys(note for each in results for note in each.notes if note.topic != "Features"))
    return replace(results[0], table=with_fdr(table), points=points, notes=kept), notes


def _join_curves(results: list[CurvesResult], tasks: list[Task]) -> CurvesResult:
    """Make one result of the tasks' own, with the false discovery rate taken over them all."""
    tables: dict[str, Any] = {}
    for name in CurvesResult.TABLES:
        parts = [getattr(result, name) for result in results]
        if parts[0] is not None:
            named = [part.assign(question=task.question) for part, task in zip(parts, tasks, strict=True)]
            tables[name] = pd.concat(named, ignore_index=True)
    notes = [note for result in results for note in result.notes if note.topic not in ("Fits", "Classes")]
    notes = [*dict.fromkeys(notes), *describe_fits(tables.get("fits"))]
    settings = {name: value for name, value in results[0].settings.items() if name not in ("target", "classes")}
    return replace(results[0], **tables | {"tests": with_fdr(tables["tests"])}, notes=tuple(notes), settings=settings)
