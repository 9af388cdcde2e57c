"""When, within a repetition time, a run's volumes and slices were sampled."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real

import numpy as np
from numpy.typing import NDArray

from voxlight.data.errors import InputError
from voxlight.data.notes import Note, warn
from voxlight.data.space import Volume
from voxlight.io.bids import entities, sidecar_value
from voxlight.io.images import Scan
from voxlight.io.timing import header_time, spell_times

_OVERRIDE = "Give slice_time_ref= (--slice-time-ref), as a fraction of the repetition time, to override this."


@dataclass(frozen=True, eq=False)
class Sampling:
    """The time that the first volume stands for, and each slice's delay along an axis if none was corrected for."""

    start_s: float = 0.0
    slice_times_s: NDArray[np.floating] | None = None
    axis: int = 2

    def voxel_times_s(self, space: object) -> NDArray[np.floating] | None:
        """Give the delay of each voxel of a mask."""
        if self.slice_times_s is None or not isinstance(space, Volume):
            return None
        return self.slice_times_s[space.voxels[:, self.axis]]


def sampling_times(
    scans: Sequence[Scan], times: Sequence[float], slice_time_ref: float | None
) -> tuple[list[Sampling], list[Note]]:
    """Find what slice-timing correction aligned each run to, or else when its slices were acquired."""
    if slice_time_ref is not None and not _lies_within(slice_time_ref, 1):
        raise InputError(
            f"slice_time_ref is {slice_time_ref!r}. Give a fraction of the repetition time from 0 to 1, "
            "such as 0.5 for the middle. It is not a slice's number, nor a time in seconds."
        )
    samplings, notes = [], dict[str, Note]()
    for scan, tr in zip(scans, times, strict=True):
        start_s = _stated_start(scan, tr, slice_time_ref, notes)
        samplings.append(_acquisition(scan, tr, notes) if start_s is None else Sampling(start_s))
    if any(starts := [sampling.start_s for sampling in samplings]):
        text = f"Each volume was modelled at {spell_times(starts)} after its start, the slice-timing reference."
        notes["method"] = Note("method", "slice timing", text)
    return samplings, list(notes.values())


def _stated_start(scan: Scan, tr: float, slice_time_ref: float | None, notes: dict[str, Note]) -> float | None:
    found = sidecar_value(scan.path, "StartTime") if scan.path else None
    if slice_time_ref is not None:
        if found and _lies_within(found[0], tr) and abs(found[0] - slice_time_ref * tr) > 0.1 * tr:
            text = f"slice_time_ref= gives {slice_time_ref * tr:g} s, which was used, but {found[1]} has the StartTime"
            _warn_once(notes, "conflict", f"{text} {found[0]:g} s. Check which is right.")
        return slice_time_ref * tr
    if found and not _lies_within(found[0], tr):
        raise InputError(f"StartTime in {found[1]} is {found[0]!r}, not seconds from 0 to {tr:g}. {_OVERRIDE}")
    if found or 0 < (origin_s := header_time(scan).origin_s) <= tr:
        place = "StartTime in the sidecars" if found else "the time origin in the image headers"
        notes[place] = Note("choice", "slice timing", f"The slice-timing reference was read from {place}. {_OVERRIDE}")
        return float(found[0]) if found else origin_s
    if scan.path and (corrected := sidecar_value(scan.path, "SliceTimingCorrected")) and corrected[0] is True:
        text = f"{corrected[1]} says that slice timing was corrected, but has no StartTime. The middle of the"
        _warn_once(notes, "middle", f"{text} repetition time, the usual reference, was assumed. {_OVERRIDE}")
        return tr / 2
    return None


def _acquisition(scan: Scan, tr: float, notes: dict[str, Note]) -> Sampling:
    """Read the slices' times, which hold only for an image that has not been resampled."""
    path, axis = scan.path, 2
    offsets, place = header_time(scan).slice_times_s, scan.name
    # SPM marks its outputs with a prefix, and leaves them where they inherit the raw data's sidecars.
    is_raw = path and "sub-" not in path.name[1:] and not {"space", "desc"} & set(entities(path))
    if path and is_raw and (found := sidecar_value(path, "SliceTiming")):
        offsets, place = found[0], str(found[1])
        direction = str((sidecar_value(path, "SliceEncodingDirection") or [_header_direction(scan)])[0])
        if direction.removesuffix("-") not in ("i", "j", "k"):
            raise InputError(f"The SliceEncodingDirection of {scan.name} is {direction!r}. Give i, j, k, i-, j- or k-.")
        axis = "ijk".index(direction[0])
        offsets = offsets[::-1] if isinstance(offsets, list) and direction.endswith("-") else offsets
    if offsets is None:
        return Sampling()
    n_slices = scan.image.shape[axis]
    if not isinstance(offsets, list) or len(offsets) != n_slices or not all(_lies_within(t, tr) for t in offsets):
        text = f"The slice times in {place} were not used: they are not {n_slices} numbers of seconds from 0 to {tr:g}."
        _warn_once(notes, "unusable", f"{text} Correct them if the slices are as they were acquired.")
        return Sampling()
    text = (
        "The files give each slice's time, and no sign that it was corrected for. If it was, "
        "give slice_time_ref= (--slice-time-ref)."
    )
    notes["uncorrected"] = Note("choice", "slice timing", text)
    return Sampling(0.0, np.array(offsets, dtype=float), axis)


def _header_direction(scan: Scan) -> str:
    header = scan.image.header
    axis = header.get_dim_info()[2] if hasattr(header, "get_dim_info") else None
    return "k" if axis is None else "ijk"[axis]


def _lies_within(value: object, high: float) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and 0 <= float(value) <= high


def _warn_once(notes: dict[str, Note], key: str, text: str) -> None:
    if key not in notes:
        notes[key] = warn("slice timing", text)
