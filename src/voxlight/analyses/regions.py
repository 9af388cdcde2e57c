"""From the user's ``rois=`` to named sets of features."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from voxlight.data.errors import InputError, listing
from voxlight.data.notes import Note, warn
from voxlight.data.patterns import Patterns
from voxlight.data.tables import as_text
from voxlight.design.groups import members
from voxlight.io.images import open_image, read_mask, read_values
from voxlight.jit.vectors import Floats, Ints

MAX_REGIONS = 5000


def read_regions(rois: Any, patterns: Patterns) -> dict[str, Ints]:
    """List the features of each region: from a dict or list of masks, or from one atlas."""
    if isinstance(rois, Mapping):
        named = [(as_text(name), mask) for name, mask in rois.items()]
    elif isinstance(rois, list | tuple):
        named = [(_name(mask, number), mask) for number, mask in enumerate(rois, 1)]
    else:
        return _read_atlas(rois, patterns)
    if not 1 <= len(named) <= MAX_REGIONS or len(dict(named)) < len(named):
        raise InputError(
            f"rois has {len(named)} regions ({listing(name for name, _ in named)}). Give from 1 to "
            f"{MAX_REGIONS:,} with different names, as a dict from name to mask."
        )
    return {name: _read_mask(mask, patterns, name) for name, mask in named}


def keep_usable(regions: dict[str, Ints], usable: Ints) -> tuple[dict[str, Ints], list[Note]]:
    """Give each region as places among the usable features, and drop regions that have none."""
    places = {name: np.searchsorted(usable, own[np.isin(own, usable, kind="table")]) for name, own in regions.items()}
    empty = [name for name, own in places.items() if not len(own)]
    notes = [warn("Regions", f"Regions {listing(empty)} have no usable feature, and were left out.")] if empty else []
    return {name: own for name, own in places.items() if len(own)}, notes


def _is_image(source: Any) -> bool:
    return isinstance(source, str) or hasattr(source, "__fspath__") or hasattr(source, "affine")


def _name(mask: Any, number: int) -> str:
    path = open_image(mask, f"region {number}").path if _is_image(mask) else None
    return path.name.removesuffix(".gz").rpartition(".")[0] if path else str(number)


def _space(patterns: Patterns) -> Any:
    if patterns.space is None:
        raise InputError("rois has an image, but the patterns have no voxel grid. Give arrays over the features.")
    return patterns.space


def _read_mask(mask: Any, patterns: Patterns, name: str) -> Ints:
    n = patterns.data.shape[1]
    if _is_image(mask):
        flags = read_mask(mask, _space(patterns), f"region {name!r}")[_space(patterns).mask]
    else:
        flags = np.asarray(mask)
        if flags.dtype.kind in "iu" and flags.ndim == 1 and ((flags >= 0) & (flags < n)).all():
            ones_and_zeros = len(flags) == n and len(np.unique(flags)) < n and flags.max() <= 1
            flags = flags > 0 if ones_and_zeros else np.isin(np.arange(n), flags)
        if flags.dtype != bool or flags.shape != (n,):
            raise InputError(
                f"Region {name!r} is an array of {flags.dtype} with shape {flags.shape}. Give a mask image, "
                f"{n} true or false values, or feature numbers from 0 to {n - 1}."
            )
    if not flags.any():
        raise InputError(f"Region {name!r} holds none of the patterns' features. Remove it, or widen their mask.")
    return np.flatnonzero(flags)


def _read_atlas(atlas: Any, patterns: Patterns) -> dict[str, Ints]:
    labels: Floats = np.asarray(atlas)
    if _is_image(atlas):
        labels = read_values(open_image(atlas, "atlas"), _space(patterns), "atlas")[_space(patterns).mask]
    elif labels.shape != patterns.data.shape[1:] or labels.dtype.kind not in "biuf":
        raise InputError(
            f"rois is a {type(atlas).__name__} of shape {labels.shape}. Give a dict or list of masks, an atlas "
            f"image, or a region's number for each of the {patterns.data.shape[1]} features."
        )
    labels = np.nan_to_num(labels.astype(float))
    numbers, groups = np.unique(labels.round().astype(int), return_inverse=True)
    if np.abs(labels - labels.round()).max() > 1e-3 or not 1 <= np.count_nonzero(numbers) <= MAX_REGIONS:
        raise InputError(
            f"The atlas holds {listing(np.unique(labels), 6)} within the patterns' mask. It must number from 1 to "
            f"{MAX_REGIONS:,} regions with whole numbers, and 0 outside them. Resample it by nearest neighbour."
        )
    return {str(number): own for number, own in zip(numbers, members(groups), strict=True) if number}
