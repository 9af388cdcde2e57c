"""Maps of the visual field, and whether two of them are alike."""

import os
from typing import Any

import numpy as np
import pandas as pd

from voxlight.analyses.scale.biases import SURROGATES, surrogates_over
from voxlight.analyses.scale.features import (
    ANGLE,
    ECCENTRICITY,
    above_r2,
    as_patterns,
    feature_values,
    numbered,
    regions_of,
    retinotopic,
)
from voxlight.analyses.scale.leaks import labels_used
from voxlight.analyses.scale.tables import with_fdr
from voxlight.data.errors import InputError, listing, unknown, whole_number
from voxlight.data.notes import Note, warn
from voxlight.data.tables import as_numbers, as_text, column
from voxlight.design.visual_field import STANDARD, TEMPLATE, cartesian, grid_points, standard_angles, to_degrees
from voxlight.io.files import is_path
from voxlight.io.tables import TableSource, read_table, standard_names
from voxlight.jit.vectors import Floats
from voxlight.results.loading import load_result
from voxlight.results.scale.fields import MAX_CELLS, RIVALRY, FieldMap
from voxlight.results.scale.maps import CORRELATION, MapTestsResult
from voxlight.stats.correlations import correlation_p, pearson
from voxlight.stats.spatial import MIN_POINTS, torus_correlations, torus_p

TESTS = ("surrogates", "torus")
_ALIASES = {"angle": ANGLE, "eccentricity": ECCENTRICITY, "left": "left_s", "right": "right_s"}


def eye_dominance(trials: TableSource, *, angle_convention: str = STANDARD, angle_unit: str = "degrees") -> FieldMap:
    """Map perceptual eye dominance from trials of binocular rivalry at some places in the visual field.

    Parameters
    ----------
    trials : path, DataFrame or dict of columns
        A row for each trial: ``angle_deg``, ``eccentricity_deg``, and the seconds for which only the left eye's or
        only the right eye's stimulus was seen, ``left_s`` and ``right_s``.
    angle_convention, angle_unit
        As in `attach_maps`.

    Returns
    -------
    dominance : FieldMap
        At each place, the mean over trials of (right - left)/(right + left): from -1 to 1 for the right eye.

    Examples
    --------
    >>> trials = {"angle_deg": [0, 90, 180], "eccentricity_deg": [3] * 3, "left_s": [1, 2, 3], "right_s": [3, 2, 1]}
    >>> eye_dominance(trials).values.tolist()
    [0.5, 0.0, -0.5]
    """
    table, where = _read_places(trials, ["left_s", "right_s"], angle_convention, angle_unit)
    if (table[["left_s", "right_s"]] < 0).any(axis=None):
        raise InputError(f"{where} has a negative duration. Give the seconds for which each eye's stimulus was seen.")
    total = table["left_s"] + table["right_s"]
    table["value"] = (table["right_s"] - table["left_s"]) / total.where(total > 0)
    text = "Eye dominance was the mean, over rivalry trials at each place, of (right - left)/(right + left) durations."
    notes = [Note("method", RIVALRY, text)]
    if lost := int(table["value"].isna().sum()):
        text = f"{lost} of {len(table)} rivalry trials had no exclusive percept or no durations, and were left out."
        notes.append(Note("choice", RIVALRY, text))
    return _field_map(table, "eye dominance", notes)


def field_map(
    data: Any, values: Any = "value", *, rois: Any = None, region: str | None = None, min_r2: float | None = None
) -> FieldMap:
    """Put values at their places in the visual field, to interpolate them or to compare them with another map.

    Parameters
    ----------
    data : Patterns with a retinotopy, the result of `retinotopy`, or a table
        A table has ``angle_deg``, counterclockwise from the right, and ``eccentricity_deg``.
    values : Contrast, image, array or column
    rois, min_r2 : optional
        As in `binning_curves`.
    region : str, optional
        The region to take, where there are several.

    Returns
    -------
    map : FieldMap
    """
    if is_path(data) or isinstance(data, pd.DataFrame | dict):
        table = _read_places(data, [str(values)], STANDARD, "degrees")[0]
        return _field_map(table.assign(value=table[str(values)]), str(values), [])
    patterns = as_patterns(data)
    regions = regions_of(patterns, rois)
    chosen = str(next(iter(regions)) if region is None and len(regions) == 1 else region)
    if chosen not in regions:
        raise InputError(f"region is {region!r}. A map is of one region: choose from {listing(regions)}.")
    kept, notes = above_r2(patterns, {chosen: regions[chosen]}, min_r2)
    columns = {name: retinotopic(patterns, name) for name in (ANGLE, ECCENTRICITY)}
    table = pd.DataFrame(columns).assign(value=numbered(feature_values(patterns, values, "values"), "values"))
    return _field_map(table.iloc[kept[chosen]], chosen, notes, labels_used(values))


def _read_places(source: Any, names: list[str], convention: str, unit: str) -> tuple[pd.DataFrame, str]:
    """Read numeric columns of a table, and its places in the standard convention."""
    table, where = read_table(source, "table"), str(source) if is_path(source) else "the table"
    table = table.rename(columns=standard_names(table, [ANGLE, ECCENTRICITY, *names, *_ALIASES]))
    table = table.rename(columns={old: new for old, new in _ALIASES.items() if new not in table and old not in names})
    read = {}
    for name in (ANGLE, ECCENTRICITY, *names):
        cells = column(table, name, where)
        read[name] = as_numbers(cells)
        bad = ~np.isfinite(read[name]) & (cells.notna().to_numpy() | (name == ECCENTRICITY))
        bad |= (name == ECCENTRICITY) & (read[name] < 0)
        if bad.any():
            cell = "missing" if pd.isna(cells[bad].iloc[0]) else repr(as_text(cells[bad].iloc[0]))
            raise InputError(f"The {name} in row {bad.argmax() + 1} of {where} is {cell}. Give a valid number.")
        if np.isnan(read[name]).all():
            raise InputError(f"The column {name!r} of {where} is empty. Fill it in.")
    if convention == TEMPLATE:
        raise InputError(f"{TEMPLATE!r} angles do not tell left from right. Give angles that go all the way round.")
    angles = to_degrees(np.where(read[ECCENTRICITY] == 0, 0, read[ANGLE]), unit, f"The angle in {where}")
    if np.isnan(angles).any():
        raise InputError(f"The angle in row {np.isnan(angles).argmax() + 1} of {where} is missing. Give a number.")
    return pd.DataFrame(read | {ANGLE: standard_angles(angles, convention, None, "The angle")}), where


def _field_map(table: pd.DataFrame, name: str, notes: list[Note], selections: Any = ()) -> FieldMap:
    """Average the values at each place."""
    table = table[[ANGLE, ECCENTRICITY, "value"]].dropna()
    table = table.assign(**{ANGLE: table[ANGLE].where(table[ECCENTRICITY] > 0, 0.0).round(9) % 360})
    points = table.groupby([ECCENTRICITY, ANGLE], as_index=False)["value"].agg(value="mean", n="size")
    places = cartesian(points[ANGLE], points[ECCENTRICITY])
    if len(points) < 3 or np.linalg.matrix_rank(places - places.mean(axis=0), 1e-6) < 2:
        raise InputError(f"The map of {name} has values at {len(points)} places. Give 3 or more, not on one line.")
    return FieldMap(name=name, points=points, selections=list(selections), notes=tuple(notes), settings={})


def correlate_maps(first: Any, second: Any, *, test: str = "surrogates", n_cells: int = 50) -> MapTestsResult:
    """Correlate two maps of the visual field, and test that in a way that allows for their smoothness.

    Parameters
    ----------
    first, second : FieldMap, its folder, or a table for `field_map`; or two 2-D arrays of one shape
        The first is interpolated at the places of the second, so give the sparser map first. Arrays are maps
        already on a grid, with NaN where they have no value.
    test : {"surrogates", "torus"}
        The default is two-sided, against random maps of matched smoothness. "torus" is the test of Larsson et al.:
        one-sided, on a grid, against every circular shift. On smooth maps it rejects too often.
    n_cells : int
        The side of the torus test's grid.

    Returns
    -------
    result : MapTestsResult
    """
    if not isinstance(test, str) or test not in TESTS:
        raise unknown("test", test, TESTS)
    maps, side = [_as_map(first, "first"), _as_map(second, "second")], whole_number("n_cells", n_cells, 4, MAX_CELLS)
    places, a, b = _pair(maps[0], maps[1], side if test == "torus" else None)
    names = [getattr(each, "name", which) for each, which in zip(maps, ("first", "second"), strict=True)]
    both = np.isfinite(a) & np.isfinite(b)
    if both.sum() < MIN_POINTS or not (np.ptp(a[both]) and np.ptp(b[both])):
        raise InputError(
            f"The maps {listing(names)} share {both.sum()} places, or one is constant there. A correlation needs "
            f"{MIN_POINTS}, and maps that vary. The first is interpolated only between its own places."
        )
    places, x, y = places[both.ravel()], a[both], b[both]
    r, notes = float(pearson(x[:, None], y)[0]), [note for each in maps for note in getattr(each, "notes", ())]
    if test == "torus":
        p_value = torus_p(torus_correlations(a, b))
        text = f"Maps were correlated on a grid, and tested, one-sided, against all {a.size:,} of its circular shifts."
        notes.append(warn("Maps", "The torus test rejects too often where maps are smooth. Prefer the default test."))
    else:
        surrogates = surrogates_over(places)
        p_value = (surrogates.p_value(x, y) + surrogates.p_value(y, x)) / 2
        text = f"One map was interpolated linearly at the places of the other, and they were correlated. {SURROGATES}"
    key = {"name": names[0], "region": names[1]}
    row = {
        "n_points": len(x),
        "index": r,
        "r": r,
        "p_value": p_value,
        "p_nominal": correlation_p(np.array(r), len(x) - 2),
    }
    return MapTestsResult(
        table=with_fdr(pd.DataFrame([key | row]).astype({"p_nominal": float})),
        points=pd.DataFrame(key | {"x_deg": places[:, 0], "y_deg": places[:, 1], "value": y, "reference": x}),
        space=None,
        notes=(*dict.fromkeys(notes), Note("method", "Maps", text)),
        settings={"kind": CORRELATION, "test": test, "n_cells": side if test == "torus" else None},
    )


def _as_map(source: Any, name: str) -> Any:
    if isinstance(source, np.ndarray | FieldMap):
        return source
    if not (is_path(source) or isinstance(source, pd.DataFrame | dict)):
        raise InputError(
            f"{name} is a {type(source).__name__}. Give a FieldMap, from vx.field_map or vx.eye_dominance."
        )
    if not (is_path(source) and os.path.isdir(source)):
        return field_map(source)
    if not isinstance(loaded := load_result(source), FieldMap):
        raise InputError(f"{source} holds a {type(loaded).__name__}. Give the folder of a map of the visual field.")
    return loaded


def _pair(first: Any, second: Any, n_cells: int | None) -> tuple[Floats, Floats, Floats]:
    """Give places and both maps' values there: on a grid if it has a size, and else at the second map's places."""
    if isinstance(first, FieldMap) and isinstance(second, FieldMap):
        if n_cells is None:
            return second.places, first.at(second.points[ANGLE], second.points[ECCENTRICITY]), second.values
        radius = min(first.radius_deg, second.radius_deg)
        return grid_points(radius, n_cells), first.grid(n_cells, radius), second.grid(n_cells, radius)
    sound = all(
        isinstance(each, np.ndarray) and each.dtype.kind in "fiu" and each.ndim == 2 for each in (first, second)
    )
    if not sound or first.shape != second.shape or max(first.shape) > MAX_CELLS:
        raise InputError(
            f"Give two FieldMaps, or two 2-D arrays of numbers with one shape, of at most {MAX_CELLS} a side."
        )
    return np.argwhere(np.ones(first.shape))[:, ::-1].astype(float), first.astype(float), second.astype(float)
