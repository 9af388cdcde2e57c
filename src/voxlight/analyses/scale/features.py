"""The regions of an analysis of scale, and values for each feature."""

import re
from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from voxlight.analyses.contrast import Contrast
from voxlight.analyses.regions import MAX_REGIONS, Named, read_regions
from voxlight.data.errors import InputError, listing
from voxlight.data.joining import same_grid
from voxlight.data.notes import Note, warn
from voxlight.data.patterns import Patterns
from voxlight.data.subsets import is_image
from voxlight.data.surface import Surface
from voxlight.data.tables import as_numbers, as_text, column
from voxlight.design.groups import members
from voxlight.design.visual_field import cartesian, to_degrees
from voxlight.io.feature_maps import read_map
from voxlight.io.files import natural_order
from voxlight.jit.vectors import Floats, Ints
from voxlight.results.scale.fields import FieldMap
from voxlight.results.scale.retinotopy import RetinotopyResult

ANGLE, ECCENTRICITY, HEMIFIELD, REGION, WHOLE = "angle_deg", "eccentricity_deg", "hemifield", "region", "all"
POSITION = ["x_mm", "y_mm", "z_mm"]
_SIDE = re.compile(r"^([lr]h|[LR])[._-]|[._-](hemi-)?([lr]h|[LR])(?=$|[._])")


def as_patterns(data: Any) -> Patterns:
    """Give the features of patterns, a series or a retinotopy, for an analysis that needs no samples."""
    if isinstance(data, Patterns):
        return data
    if getattr(data, "space", None) is None:
        raise InputError(f"The data are a {type(data).__name__}. Give Patterns, or the result of vx.retinotopy.")
    features = data.features if isinstance(data, RetinotopyResult) else None
    return Patterns(np.zeros((1, data.space.n_features)), {"run": [1]}, features, space=data.space)


def regions_of(patterns: Patterns, rois: Any) -> Named:
    """List the features of each region: as `decode` does, or by a column of the features, by default `REGION`."""
    if rois is None and REGION not in patterns.features:
        return Named({WHOLE: np.arange(patterns.data.shape[1])})
    if rois is None or (isinstance(rois, str) and rois in patterns.features):
        names = patterns.features[rois or REGION].map(as_text, na_action="ignore")
        listed = sorted(set(names.dropna()) - {"0"})
        if not 1 <= len(listed) <= MAX_REGIONS:
            raise InputError(
                f"The column {rois or REGION!r} of the features names {len(listed):,} regions. Give from 1 to "
                f"{MAX_REGIONS:,}, and n/a or 0 outside them."
            )
        _, *each = members(pd.Index(listed).get_indexer(pd.Index(names)) + 1)
        return Named({listed[i]: each[i] for i in natural_order(listed)})
    found = read_regions(rois, patterns)
    joined = Named(found if isinstance(rois, Mapping) else _join_hemispheres(found))
    joined.notes = getattr(found, "notes", ())
    if len(joined) < len(found):
        text = "Regions whose names differ only in the hemisphere were joined. Give rois= as a dict to keep them apart."
        joined.notes += (Note("choice", "Regions", text),)
    return joined


def _join_hemispheres(regions: dict[str, Ints]) -> dict[str, Ints]:
    """Join lh.V1 and rh.V1, as only both together cover the visual field."""
    alike: dict[str, list[str]] = {}
    for name in regions:
        alike.setdefault(_SIDE.sub("", name), []).append(name)
    joined = {stem if len(names) > 1 else names[0]: [regions[name] for name in names] for stem, names in alike.items()}
    return {name: np.unique(np.concatenate(parts)) for name, parts in joined.items()}


def keep_features(regions: dict[str, Ints], wanted: Any, rule: str, fix: str) -> tuple[dict[str, Ints], list[Note]]:
    """Keep the flagged features of each region, and drop the regions that have none."""
    kept = {name: own[wanted[own]] for name, own in regions.items()}
    empty = [name for name, own in kept.items() if not len(own)]
    if len(empty) == len(kept):
        raise InputError(f"No feature {rule}. {fix}")
    if all(len(kept[name]) == len(own) for name, own in regions.items()):
        return kept, []
    counts = ", ".join(f"{len(kept[name]):,} of {len(own):,} in {name}" for name, own in [*regions.items()][:12])
    notes = [
        Note("method", "Features", f"Each feature that was used {rule}."),
        Note("choice", "Features", f"Each feature that was used {rule}: {counts}."),
    ]
    if empty:
        notes.append(warn("Regions", f"In {listing(empty)} no feature {rule}, so that was left out. {fix}"))
    return {name: own for name, own in kept.items() if len(own)}, notes


def above_r2(patterns: Patterns, regions: dict[str, Ints], min_r2: Any) -> tuple[dict[str, Ints], list[Note]]:
    """Keep the features whose R², which knows no labels, is above a threshold."""
    if min_r2 is None:
        return regions, []
    if isinstance(min_r2, bool) or not isinstance(min_r2, Real) or not 0 <= float(min_r2) < 1:
        raise InputError(f"min_r2 is {min_r2!r}. Give a share of variance, from 0 up to 1.")
    r2 = r2_of(patterns)
    highest = max(np.nan_to_num(r2[own]).max() for own in regions.values())
    fix = f"The highest of all is {highest:.3g}: lower the threshold."
    return keep_features(regions, r2 > min_r2, f"has R² above {min_r2:g}", fix)


def r2_of(patterns: Patterns) -> Floats:
    """Give each feature's R²."""
    if "r2" not in patterns.features:
        raise InputError(
            "The features have no R² to threshold. Estimate the patterns from time series by a GLM, attach a map "
            "'r2', or use no threshold."
        )
    return numbered(patterns.features["r2"], "r2")


def numbered(values: Any, name: str) -> Floats:
    """Give numbers as they are, and number words in alphabetical order. Missing values are NaN."""
    if getattr(values, "dtype", None) in (np.float32, np.float64):
        return np.where(np.isfinite(values), np.asarray(values, float), np.nan)
    cells = pd.Series(values, dtype=object)
    numbers = as_numbers(cells)
    words = cells.notna().to_numpy() & np.isnan(numbers)
    if words.any() and np.isfinite(numbers).any():
        raise InputError(
            f"{name} has {listing(cells[words].unique(), 4)} among numbers. Give numbers, and n/a for a missing one."
        )
    if words.any():
        return np.where(words, pd.factorize(cells.astype(str), sort=True)[0], np.nan)
    return np.where(np.isfinite(numbers), numbers, np.nan)


def retinotopic(patterns: Patterns, name: str) -> Floats:
    """Give each feature's polar angle or eccentricity."""
    if name not in patterns.features:
        raise InputError(
            f"The features have no {name}. Add a retinotopy with vx.attach_maps (--retinotopy, or --maps)."
        )
    values = numbered(patterns.features[name], name)
    return to_degrees(values, "degrees", name) if name == ANGLE else values


def field_points(patterns: Patterns) -> Floats:
    """Give each feature's place in the visual field."""
    return cartesian(retinotopic(patterns, ANGLE), retinotopic(patterns, ECCENTRICITY))


def feature_values(patterns: Patterns, source: Any, name: str) -> Any:
    """Give a value for each feature: from a column, a contrast, a map of the visual field, an image or an array."""
    if isinstance(source, str) and not any(mark in source for mark in "./\\"):
        return column(patterns.features, source, "the features").to_numpy()
    if isinstance(source, str) and source in patterns.features:
        return patterns.features[source].to_numpy()
    if isinstance(source, FieldMap):
        return source.at(retinotopic(patterns, ANGLE), retinotopic(patterns, ECCENTRICITY), nearest=True)
    if isinstance(source, Contrast) and source.space is not None and patterns.space is not None:
        return source.t[places_in(source.space, patterns.space, name)]
    if isinstance(source, Contrast):
        source = source.t
    if is_image(source) or (isinstance(source, list | tuple) and source and all(map(is_image, source))):
        if patterns.space is None:
            raise InputError(f"{name} is an image, but the patterns have no grid. Give a value for each feature.")
        return read_map(source, patterns.space, name)
    values, n = np.asarray(source), patterns.data.shape[1]
    if values.ndim not in (1, 2) or len(values) != n:
        raise InputError(
            f"{name} is a {type(source).__name__} of shape {values.shape}. Give a column of the features, an image, "
            f"or a value for each of the {n:,} features."
        )
    return values


def places_in(theirs: Any, ours: Any, name: str) -> Ints:
    """Give the number, among a map's features, of each of the data's."""
    if not same_grid(theirs, ours):
        raise InputError(f"{name} lies on another grid than the data. Register and resample both to one.")
    if lacking := np.count_nonzero(ours.mask & ~theirs.mask):
        raise InputError(
            f"{name} lacks {lacking:,} of the data's {ours.n_features:,} features. Make it with the data's mask, or "
            "a wider one."
        )
    return np.searchsorted(np.flatnonzero(theirs.mask), np.flatnonzero(ours.mask))


def left_hemifield(space: Any) -> Any:
    """Flag the features of the right hemisphere, or give None if that is unknown. A volume's midline is x = 0."""
    if isinstance(space, Surface):
        sides = np.concatenate([[each.side] * len(places) for each, _, places in space.parts()])
        return sides == "right" if (sides != "").all() else None
    return space.coordinates_mm[:, 0] > 0 if space is not None and space.code in (3, 4) else None
