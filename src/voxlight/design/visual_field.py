"""Places in the visual field. Polar angle runs counterclockwise from the right horizontal meridian."""

from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from threadpoolctl import threadpool_limits

from voxlight.data.errors import InputError, unknown

Floats = NDArray[np.floating]

STANDARD, TEMPLATE = "counterclockwise-from-right", "top-to-bottom"
# The standard angle of each convention's zero, and its direction. The template's is that of the right hemifield.
CONVENTIONS = {
    STANDARD: (0, 1),
    "clockwise-from-right": (0, -1),
    "clockwise-from-top": (90, -1),
    "counterclockwise-from-top": (90, 1),
    TEMPLATE: (90, -1),
}
UNITS = {"degrees": 1.0, "radians": 180 / np.pi}
_SLACK = 1.001


def to_degrees(angles: Floats, unit: str, name: str) -> Floats:
    """Convert angles, and refuse those whose range shows that they are in the other unit."""
    if not isinstance(unit, str) or unit not in UNITS:
        raise unknown("angle unit", unit, UNITS)
    known = angles[np.isfinite(angles)]
    largest = np.abs(known).max(initial=0)
    if unit == "degrees" and largest <= 2 * np.pi * _SLACK and len(np.unique(known)) > 2:
        fault = "which looks like radians. Give degrees, or angle_unit='radians' (--angle-unit) where it is read"
    elif unit == "radians" and largest > 2 * np.pi * _SLACK:
        fault = "which cannot be radians. Remove angle_unit (--angle-unit) if they are degrees"
    elif largest > 360 * _SLACK and unit == "degrees":
        fault = "which is more than a full turn of degrees. Check that it is a map of polar angle"
    else:
        return angles * UNITS[unit]
    raise InputError(f"{name} runs from {known.min():.4g} to {known.max():.4g}, {fault}.")


def check_degrees(name: str, value: object) -> float:
    """Return an option's angle, unless it is a multiple of π/4 that was surely meant as radians."""
    if isinstance(value, bool) or not isinstance(value, Real) or not abs(float(value)) <= 360:
        raise InputError(f"{name} is {value!r}. Give degrees, from -360 to 360.")
    if np.isclose(abs(float(value)), np.pi / 4 * np.arange(1, 9), rtol=0, atol=5e-3).any():
        raise InputError(f"{name} is {float(value):.4g}, which looks like radians. Give degrees.")
    return float(value)


def standard_angles(degrees: Floats, convention: str, is_left_field: NDArray[np.bool_] | None, name: str) -> Floats:
    """Convert angles to the standard convention, from 0 up to 360. Only `TEMPLATE` needs the hemifields.

    >>> standard_angles(np.array([45.0, 45.0]), TEMPLATE, np.array([False, True]), "angle").tolist()
    [45.0, 135.0]
    """
    if not isinstance(convention, str) or convention not in CONVENTIONS:
        raise unknown("angle convention", convention, CONVENTIONS)
    low, high = np.nanmin(degrees), np.nanmax(degrees)
    folded = low >= 180 * (1 - _SLACK) and high <= 180 * _SLACK
    if convention == TEMPLATE:
        if not folded:
            raise InputError(
                f"{name} runs from {low:.4g} to {high:.4g}°, but {TEMPLATE!r} angles run from 0 to 180. "
                "Name the map's own convention."
            )
        if is_left_field is None:
            raise InputError(
                f"{TEMPLATE!r} angles need each feature's hemisphere, which the data do not give. Load them with "
                "lh and rh in their names, or attach a map 'hemifield' of left and right."
            )
        degrees = np.where(is_left_field, -1, 1) * degrees.clip(0, 180)
    elif folded and is_left_field is not None and 0 < is_left_field[np.isfinite(degrees)].mean() < 1 and high > 90:
        raise InputError(
            f"{name} runs from {low:.4g} to {high:.4g}° in both hemispheres, which as {convention!r} is only half "
            f"of the visual field. If 0 is up and 180 is down in both, the convention is {TEMPLATE!r}."
        )
    zero, direction = CONVENTIONS[convention]
    return (zero + direction * degrees) % 360


def hemifields(angle_deg: Floats) -> NDArray[Any]:
    """Name the side of each angle.

    >>> hemifields(np.array([10.0, 200, np.nan])).tolist()
    ['right', 'left', None]
    """
    sides = np.where(np.cos(np.radians(angle_deg)) >= 0, "right", "left").astype(object)
    sides[np.isnan(angle_deg)] = None
    return sides


def cartesian(angle_deg: ArrayLike, eccentricity_deg: ArrayLike) -> Floats:
    """Give a row of x (to the right) and y (up) for each place."""
    angle = np.radians(np.asarray(angle_deg, float))
    return np.column_stack([np.cos(angle), np.sin(angle)]) * np.reshape(np.asarray(eccentricity_deg, float), (-1, 1))


def interpolation(points: Floats, wanted: Floats) -> tuple[Any, NDArray[np.bool_]]:
    """Give sparse weights that interpolate linearly between points, and which wanted places they cover.

    A place outside the points, or in the hole that they leave around fixation, takes the nearest point's value.
    Points that coincide are averaged.
    """
    from scipy.sparse import csr_array
    from scipy.spatial import Delaunay, KDTree, QhullError

    distinct, groups, counts = np.unique(points.round(9) + 0.0, axis=0, return_inverse=True, return_counts=True)
    try:
        triangles = Delaunay(distinct)
    except (QhullError, ValueError) as error:
        raise InputError(
            f"A map's {len(distinct)} places in the visual field span no area, so it cannot be interpolated. "
            "Give at least 3 that are not on one line."
        ) from error
    with threadpool_limits(1):  # each triangle is a call to LAPACK, whose threads only wait for each other
        found = triangles.find_simplex(wanted, tol=1e-7)
    covered = (found >= 0) & (np.hypot(*wanted.T) >= np.hypot(*distinct.T).min() - 1e-7)
    transform = triangles.transform[found]
    shares = np.einsum("wij,wj->wi", transform[:, :2], wanted - transform[:, 2])
    shares = np.where(covered[:, None], np.column_stack([shares, 1 - shares.sum(axis=1)]), [1, 0, 0])
    corners = np.where(covered[:, None], triangles.simplices[found], KDTree(distinct).query(wanted)[1][:, None])
    weights = csr_array((shares.ravel(), corners.ravel(), 3 * np.arange(len(wanted) + 1)), (len(wanted), len(distinct)))
    return weights @ csr_array((1 / counts[groups], (groups, np.arange(len(points))))), covered


def grid_points(radius_deg: float, n_cells: int) -> Floats:
    """List the points of a square grid around fixation, row by row from the bottom left."""
    steps = np.linspace(-radius_deg, radius_deg, n_cells)
    return np.stack(np.meshgrid(steps, steps), axis=-1).reshape(-1, 2)
