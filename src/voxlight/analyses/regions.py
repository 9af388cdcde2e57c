"""From the user's ``rois=`` to named sets of features."""

from collections.abc import Mapping
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np

from voxlight.analyses.region import Region
from voxlight.analyses.region_choices import read_atlas
from voxlight.analyses.region_files import read_record
from voxlight.data.errors import InputError, listing
from voxlight.data.notes import Note, warn
from voxlight.data.patterns import Patterns
from voxlight.data.subsets import choose_features, is_image
from voxlight.data.surface import Surface
from voxlight.data.tables import as_text, is_task
from voxlight.design.groups import members
from voxlight.io.atlases import AtlasFiles, is_surface_atlas, read_surface_atlas
from voxlight.io.images import open_image
from voxlight.jit.vectors import Floats, Ints

MAX_REGIONS = 5000


class Named(dict[str, Ints]):
    """The features of each region, and what there is to say about where the regions came from."""

    notes: tuple[Note, ...] = ()


def read_regions(rois: Any, patterns: Patterns) -> dict[str, Ints]:
    """List the features of each region: from a dict or list of masks, from one region, or from one atlas."""
    if isinstance(patterns.space, Surface) and is_surface_atlas(rois):
        return Named(read_surface_atlas(rois, patterns.space))
    if isinstance(rois, AtlasFiles):
        raise InputError("The atlas has two files, but the data are not on a surface. Give one, or give masks.")
    if isinstance(rois, Region) or (is_image(rois) and not isinstance(rois, Mapping) and _was_chosen(rois, patterns)):
        rois = [rois]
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
    found = {name: find_region(mask, patterns, f"Region {name!r}") for name, mask in named}
    regions = Named({name: features for name, (features, _) in found.items()})
    regions.notes = tuple(note for _, notes in found.values() for note in notes)
    return regions


def find_region(mask: Any, patterns: Patterns, name: str) -> tuple[Ints, list[Note]]:
    """List the features of a region, mask image or array. One that these samples chose is refused."""
    plain = False
    if is_image(mask) and not isinstance(mask, Region):
        grid = replace(_space(patterns), mask=np.ones_like(_space(patterns).mask))
        mask = Region.from_mask(grid, mask)
        plain = mask.origin.startswith(("a mask", "the mask"))
    task = is_task(patterns.samples)
    sources, samples = replace(patterns.sources, rows=patterns.sources.rows[task]), patterns.samples[task]
    features, notes = choose_features(mask, patterns.features, patterns.space, sources, samples, name)
    return features, [] if plain else notes


def check_mask(patterns: Patterns, mask: Any, name: str) -> Patterns:
    """Refuse a mask or centres that these samples chose, and note where such a region came from."""
    if isinstance(mask, list | tuple):
        return reduce(lambda checked, each: check_mask(checked, each, name), mask, patterns)
    if not (isinstance(mask, Region) or (is_image(mask) and patterns.space and _was_chosen(mask, patterns))):
        return patterns
    notes = dict.fromkeys([*patterns.notes, *find_region(mask, patterns, name)[1]])
    return replace(patterns, notes=tuple(notes))


def keep_usable(regions: dict[str, Ints], usable: Ints) -> tuple[dict[str, Ints], list[Note]]:
    """Give each region as places among the usable features, and drop regions that have none."""
    each = ((name, own, np.searchsorted(usable[:-1], own)) for name, own in regions.items())
    places = {name: near[usable[near] == own] if len(usable) else near[:0] for name, own, near in each}
    empty = [name for name, own in places.items() if not len(own)]
    notes = [warn("Regions", f"Regions {listing(empty)} have no usable feature, and were left out.")] if empty else []
    return {name: own for name, own in places.items() if len(own)}, [*getattr(regions, "notes", ()), *notes]


def _was_chosen(image: Any, patterns: Patterns) -> bool:
    return bool(read_record(open_image(image, "atlas"), _space(patterns))[1])


def _name(mask: Any, number: int) -> str:
    path = open_image(mask, f"region {number}").path if is_image(mask) and not isinstance(mask, Region) else None
    return path.name.removesuffix(".gz").rpartition(".")[0] if path else str(number)


def _space(patterns: Patterns) -> Any:
    if patterns.space is None:
        raise InputError("rois has an image, but the patterns have no voxel grid. Give arrays over the features.")
    return patterns.space


def _read_atlas(atlas: Any, patterns: Patterns) -> dict[str, Ints]:
    names: dict[int, str] = {}
    labels: Floats = np.asarray(None if is_image(atlas) else atlas)
    if is_image(atlas):
        labels, names = read_atlas(_space(patterns), atlas)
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
    names = names if len(set(names.values())) == len(names) else {}
    return {names.get(n, str(n)): own for n, own in zip(numbers.tolist(), members(groups), strict=True) if n}
