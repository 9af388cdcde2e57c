"""The repetition time of a run: the user's, a sidecar's or the header's."""

from collections.abc import Sequence
from math import isclose
from numbers import Real
from typing import NamedTuple

import numpy as np

from voxlight.data.errors import InputError
from voxlight.data.notes import Note, warn
from voxlight.io.bids import sidecar_value
from voxlight.io.images import Scan

_PLAUSIBLE_S = (0.05, 30.0)
_SECONDS_PER = {"sec": 1.0, "msec": 1e-3, "usec": 1e-6, "unknown": 1.0}
_AFNI_UNITS = {77001: "msec", 77002: "sec"}


class HeaderTime(NamedTuple):
    """A header's time step in its own unit, the time of its first volume, and its slices' delays."""

    step: float
    unit: str
    origin_s: float = 0.0
    slice_times_s: list[float] | None = None


def repetition_times(scans: Sequence[Scan], tr: float | None) -> tuple[list[float], list[Note]]:
    """Find each run's repetition time in seconds, and say where it came from and what disagreed."""
    times, origins, conflicts = [], set(), []
    for scan in scans:
        if tr is None and scan.path and (uneven := sidecar_value(scan.path, "VolumeTiming")):
            raise InputError(
                f"{uneven[1]} gives each volume its own time (VolumeTiming), and only evenly spaced volumes can be "
                "modelled. Give tr= (--tr) if they are, or else estimates from another program."
            )
        claims = _claims(scan, tr)
        if not claims:
            raise InputError(
                f"No repetition time is recorded for {scan.name}: there is no sidecar, and the header has "
                f"{header_time(scan).step:g} without a unit of time. Give tr= (--tr) in seconds."
            )
        (origin, place, value), *others = claims
        if not _is_plausible(value):
            raise InputError(
                f"The repetition time in {place} is {value!r}, which is not a number of seconds from "
                f"{_PLAUSIBLE_S[0]:g} to {_PLAUSIBLE_S[1]:g}. It may be in milliseconds. "
                "Give tr= (--tr) in seconds."
            )
        times.append(float(value))
        origins.add(origin)
        conflicts += [
            f"The repetition time is {value:g} s in {place}, which was used, but {other!r} in {where}."
            for _, where, other in others
            if not (isinstance(other, Real) and isclose(other, value, rel_tol=1e-3))
        ]
    notes = []
    if tr is None:
        text = (
            f"The repetition time, {spell_times(times)}, was read from the {' and '.join(sorted(origins))}. "
            "Give tr= (--tr) to override it."
        )
        notes.append(Note("choice", "tr", text))
    if conflicts:
        more = " Other files disagree too." if len(conflicts) > 1 else ""
        notes.append(warn("tr", f"{conflicts[0]}{more} Check which is right."))
    return times, notes


def spell_times(times: Sequence[float]) -> str:
    """List the different repetition times.

    >>> spell_times([2.0, 2.5, 2.0])
    '2 s or 2.5 s'
    """
    return " or ".join(f"{time:g} s" for time in sorted(set(times)))


def header_time(scan: Scan) -> HeaderTime:
    """Read the time axis of a NIfTI, AFNI or FreeSurfer header."""
    header = scan.image.header
    # Seven digits undo float32's rounding of values such as 0.72.
    step = float(f"{header.get_zooms()[3]:.7g}")
    if hasattr(header, "get_xyzt_units"):
        unit = header.get_xyzt_units()[1]
        return HeaderTime(step, unit, float(f"{header['toffset']:.7g}") * _SECONDS_PER.get(unit, 0))
    if "TAXIS_NUMS" in (info := getattr(header, "info", {})):
        unit = _AFNI_UNITS.get(info["TAXIS_NUMS"][2], "unknown")
        scale = _SECONDS_PER[unit]
        offsets = (scale * np.atleast_1d(info["TAXIS_OFFSETS"])).tolist() if info["TAXIS_NUMS"][1] > 0 else None
        return HeaderTime(step, unit, scale * info["TAXIS_FLOATS"][0], offsets)
    return HeaderTime(step, "msec" if hasattr(header, "get_vox2ras_tkr") else "unknown")


def _claims(scan: Scan, tr: float | None) -> list[tuple[str, str, float]]:
    """List what states a repetition time, most trusted first: its kind, its name and the value."""
    claims = [] if tr is None else [("option", "tr=", tr)]
    if scan.path and (found := sidecar_value(scan.path, "RepetitionTime")):
        claims.append(("BIDS sidecars", str(found[1]), found[0]))
    step, unit, *_ = header_time(scan)
    # 0 and a unitless 1 are what programs write when they do not know.
    if unit in _SECONDS_PER and step != 0 and (step, unit) != (1, "unknown"):
        claims.append(("image headers", f"the header of {scan.name}", round(step * _SECONDS_PER[unit], 9)))
    return claims


def _is_plausible(value: object) -> bool:
    if not isinstance(value, Real) or isinstance(value, bool):
        return False
    return _PLAUSIBLE_S[0] <= float(value) <= _PLAUSIBLE_S[1]
