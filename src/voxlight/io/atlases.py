"""The named regions of an atlas on a surface: .annot, label.gii and dlabel files, or numbers in any surface file."""

import re
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np
from nibabel.filebasedimages import FileBasedImage
from numpy.typing import NDArray

from voxlight.data.errors import InputError, listing
from voxlight.data.surface import Surface
from voxlight.io.files import is_path
from voxlight.io.hemispheres import SIDES, by_side
from voxlight.io.images import open_image, read_values
from voxlight.io.surfaces import file_values_on

_SAYS_SIDE = re.compile(r"(?i)(?<![a-z0-9])(lh|rh|left|right)(?![a-z0-9])|^[lr][_.]")


class AtlasFiles(tuple[Any, ...]):
    """The files of two hemispheres, which are known to be one atlas even if they name no regions."""


def is_surface_atlas(source: Any) -> bool:
    """Tell one or two files that each name several regions from a list or dict of masks."""
    if isinstance(source, AtlasFiles):
        return True
    if isinstance(source, Mapping | list | tuple) and not 1 <= len(source) <= 2:
        return False
    if isinstance(source, Mapping) and not set(source) <= set(SIDES):
        return False
    items = [item for _, item in by_side(source, "atlas")]
    if not all(is_path(item) or isinstance(item, FileBasedImage) for item in items):
        return False
    scans = [open_image(item, "atlas") for item in items]
    return all(scan.is_surface and len(scan.image.files[0].labels or ()) > 1 for scan in scans)


def read_surface_atlas(source: Any, space: Surface) -> dict[str, NDArray[np.intp]]:
    """List the features of each region of an atlas, given as one file or as one for each hemisphere.

    Regions keep the file's names, or else their numbers. Where the data have two hemispheres, no region spans
    both: a name gets ``lh.`` or ``rh.`` unless it tells the side. "unknown" and the medial wall are no regions.
    """
    scan = open_image(source, "atlas")
    values = read_values(scan, space, "atlas")[space.mask]
    numbers = np.nan_to_num(values)
    if not numbers.any() or np.abs(numbers - numbers.round()).max() > 1e-3:
        raise InputError(
            f"{scan.name} holds {listing(np.unique(values), 6)} within the patterns' mask. Give an atlas that "
            "numbers its regions with whole numbers, and has 0 outside them."
        )
    both = sum(each.is_sheet for each in space.structures) > 1
    found: dict[str, dict[str, list[Any]]] = defaultdict(lambda: defaultdict(list))
    for file in scan.image.files:
        numbers = np.nan_to_num(file_values_on(file, space)[space.mask]).round().astype(np.int64)
        for structure, features, _ in space.parts():
            prefix = f"{structure.side[:1]}h." if both and structure.is_sheet else ""
            for number in filter(None, np.unique(numbers[features]).tolist()):
                name = file.labels[number] if file.labels else str(number)
                found[name][prefix].append(features.start + np.flatnonzero(numbers[features] == number))
    regions = {
        (name if len(sides) == 1 and _SAYS_SIDE.search(name) else prefix + name): np.sort(np.concatenate(parts))
        for name, sides in found.items()
        for prefix, parts in sides.items()
    }
    return dict(sorted(regions.items(), key=lambda item: item[0].startswith("rh.")))
