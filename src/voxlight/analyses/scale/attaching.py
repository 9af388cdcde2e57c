"""Adding a retinotopy, or any other maps, to the features of some patterns."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from voxlight.analyses.scale.features import (
    ANGLE,
    ECCENTRICITY,
    HEMIFIELD,
    as_patterns,
    feature_values,
    left_hemifield,
    numbered,
    places_in,
)
from voxlight.analyses.scale.leaks import refuse_own_labels
from voxlight.data.errors import InputError, listing
from voxlight.data.notes import Note
from voxlight.data.patterns import Patterns
from voxlight.data.tables import as_text
from voxlight.design.visual_field import CONVENTIONS, STANDARD, TEMPLATE, hemifields, standard_angles, to_degrees
from voxlight.io.files import is_path
from voxlight.io.tables import read_table, standard_names
from voxlight.results.loading import load_result
from voxlight.results.scale.retinotopy import RetinotopyResult

_SPELLINGS = {
    **dict.fromkeys([ANGLE, "angle", "polar_angle"], ANGLE),
    **dict.fromkeys([ECCENTRICITY, "eccentricity", "eccen"], ECCENTRICITY),
    **{name: name for name in (HEMIFIELD, "r2", "region")},
}
_SIDES = {"left": "left", "l": "left", "-1": "left", "right": "right", "r": "right", "1": "right"}


def attach_maps(
    patterns: Patterns, maps: Any, *, angle_convention: str | None = None, angle_unit: str = "degrees"
) -> Patterns:
    """Copy patterns, with maps as columns of their features.

    Parameters
    ----------
    patterns : Patterns
    maps : result of `retinotopy` or its folder, dict, or table
        A dict leads from names to images (on a surface, one for each hemisphere), arrays or `FieldMap`. A table
        has a row for each feature. ``angle`` becomes ``angle_deg``, counterclockwise from the right, and gives
        ``hemifield``; ``eccentricity`` becomes ``eccentricity_deg``.
    angle_convention : str
        How a map from elsewhere counts angles, which must be stated: "counterclockwise-from-right",
        "clockwise-from-right", "clockwise-from-top", "counterclockwise-from-top", or "top-to-bottom", which runs
        from 0 to 180 in both hemispheres, as in Benson's template.
    angle_unit : {"degrees", "radians"}

    Returns
    -------
    patterns : Patterns

    Examples
    --------
    >>> patterns = Patterns(np.eye(2), {"run": [1, 2]})
    >>> attach_maps(patterns, {"angle": [45, -45]}, angle_convention="clockwise-from-top").features
       feature  angle_deg hemifield
    0        0       45.0     right
    1        1      135.0      left
    """
    patterns = as_patterns(patterns)
    if is_path(maps) and Path(maps).is_dir():
        maps = load_result(maps)
    if isinstance(maps, RetinotopyResult):
        if angle_convention not in (None, STANDARD) or angle_unit != "degrees":
            raise InputError("angle_convention and angle_unit are for maps from elsewhere, not a retinotopy's own.")
        if patterns.space is None:
            raise InputError("The patterns have no grid to match to the retinotopy. Attach a table of the features.")
        table = maps.features[maps.measures].iloc[places_in(maps.space, patterns.space, "The retinotopy")]
        columns = {name: values.to_numpy() for name, values in table.items()}
        notes = [note for note in maps.notes if note.topic == "Retinotopy"]
    else:
        columns, notes = _read_maps(patterns, maps), []
        if ANGLE in columns:
            notes = _convert_angles(columns, patterns, angle_convention, angle_unit)
        elif angle_convention is not None:
            raise InputError(f"angle_convention is given, but no map is called 'angle': {listing(columns)}.")
    return replace(patterns, features=patterns.features.assign(**columns), notes=(*patterns.notes, *notes))


def _read_maps(patterns: Patterns, maps: Any) -> dict[str, Any]:
    if not isinstance(maps, Mapping):
        if not (is_path(maps) or isinstance(maps, pd.DataFrame)):
            raise InputError(f"maps is a {type(maps).__name__}. Give a retinotopy, a dict of maps, or a table.")
        table = read_table(maps, "maps")
        if len(table) != patterns.data.shape[1]:
            raise InputError(
                f"{maps if is_path(maps) else 'The table of maps'} has {len(table):,} rows, but there are "
                f"{patterns.data.shape[1]:,} features. Give a row for each, in their order."
            )
        maps = {name: values.to_numpy() for name, values in table.items()}
    spelled, columns = standard_names(map(str, maps), _SPELLINGS), {}
    for key, source in maps.items():
        name = _SPELLINGS.get(spelled[str(key)], str(key))
        refuse_own_labels(patterns, source, f"The map {key!r}")
        values = feature_values(patterns, source, f"map {key!r}")
        if values.ndim != 1 or name in columns:
            raise InputError(f"There is more than one map of {name!r}. Give one value for each feature.")
        columns[name] = _sides(values) if name == HEMIFIELD else values
    if ECCENTRICITY in columns:
        columns[ECCENTRICITY] = values = numbered(columns[ECCENTRICITY], "The eccentricity")
        if (values < 0).any() or (values > 180).any():
            raise InputError(
                f"The eccentricity runs from {np.nanmin(values):.4g} to {np.nanmax(values):.4g}. Give degrees of "
                "visual angle from fixation."
            )
    return columns


def _sides(values: Any) -> Any:
    words = pd.Series(values, dtype=object).map(lambda cell: as_text(cell).strip().casefold(), na_action="ignore")
    if strange := set(words.dropna()) - set(_SIDES):
        raise InputError(f"The hemifield has {listing(sorted(strange), 4)}. Give left and right, or -1 and 1.")
    return words.map(_SIDES).to_numpy()


def _convert_angles(columns: dict[str, Any], patterns: Patterns, convention: str | None, unit: str) -> list[Note]:
    """Put the angles in the standard convention, and add the hemifields."""
    if convention is None:
        raise InputError(
            "A map of polar angle needs its convention, as programs differ. Give angle_convention "
            f"(--angle-convention): {listing(CONVENTIONS)}. The last runs from 0 to 180 in both hemispheres."
        )
    angles = to_degrees(numbered(columns[ANGLE], "The angle"), unit, "The angle")
    if ECCENTRICITY in columns:  # templates and fits leave zeros where they have nothing to say
        unmapped = (angles == 0) & (columns[ECCENTRICITY] == 0)
        angles, columns[ECCENTRICITY] = np.where(unmapped, np.nan, [angles, columns[ECCENTRICITY]])
    if np.isnan(angles).all():
        raise InputError("The angle is missing at every feature. Check that the map covers the data's mask.")
    stated = columns.get(HEMIFIELD, patterns.features.get(HEMIFIELD) if convention == TEMPLATE else None)
    left = left_hemifield(patterns.space) if stated is None else np.asarray(stated == "left")
    columns[ANGLE] = standard_angles(angles, convention, left, "The angle")
    if convention == TEMPLATE:  # 0 and 180 lie on the vertical meridian, where only the hemisphere tells
        columns[HEMIFIELD] = hemifields(np.where(np.isnan(angles), np.nan, 180.0 * left))
    columns.setdefault(HEMIFIELD, hemifields(columns[ANGLE]))
    text = f"Polar angle came from a supplied map ({convention}, in {unit}), at {np.isfinite(angles).sum():,} features."
    return [Note("method", "Retinotopy", text)]
