"""A region as an image and as files, and the record of its origin that travels with them.

A volume holds the record in its header, so a copy keeps it. Surface files have it in the JSON file beside them.
"""

import json
import re
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
from nibabel.nifti1 import Nifti1Extension
from numpy.typing import NDArray

from voxlight.data.errors import InputError
from voxlight.data.origins import Selection
from voxlight.data.space import Volume
from voxlight.data.surface import Space
from voxlight.io.images import Scan, grid_difference
from voxlight.io.output import Folder, check_folder, write_folder
from voxlight.io.output_formats import json_bytes, map_file_names, map_files

_KEY = "voxlight_region"
_MANIFEST = ".voxlight-region-{}.json"


def region_image(space: Space, selected: NDArray[np.bool_], origin: str, selections: tuple[Selection, ...]) -> Any:
    """Make an image that is 1 in the region and 0 elsewhere."""
    image = replace(space, mask=np.ones_like(space.mask)).to_image(selected.ravel())
    if isinstance(space, Volume):
        image.set_data_dtype(np.uint8)
        image = type(image)(selected.astype(np.uint8), image.affine, image.header)
        image.header.extensions.append(Nifti1Extension("comment", json.dumps(_record(origin, selections)).encode()))
    return image


def save_region(
    folder: Folder, name: str, space: Space, selected: NDArray[np.bool_], origin: str, selections: tuple[Selection, ...]
) -> Path:
    """Write a region's mask and its record, and replace only an earlier region of that name."""
    check_region_folder(folder, name)
    files = map_files(name, region_image(space, selected, origin, selections))
    files[f"{name}.json"] = json_bytes({"size": int(selected.sum())} | _record(origin, selections))
    return write_folder(folder, files, manifest=_MANIFEST.format(name))


def check_region_folder(folder: Folder, name: str) -> None:
    """Raise an InputError now if a region of this name could not be saved later."""
    if not isinstance(name, str) or not re.fullmatch(r"\w[\w-]*", name):
        raise InputError(f"The region's name is {name!r}. Use letters, digits, '_' and '-'.")
    check_folder(folder, [*map_file_names(name), f"{name}.json"], manifest=_MANIFEST.format(name))


def read_record(scan: Scan, space: Space) -> tuple[str, tuple[Selection, ...]]:
    """Give the origin of a mask and the contrasts that chose it, as far as they are known."""
    texts = [extension.get_content() for extension in getattr(scan.image.header, "extensions", ())]
    if scan.is_surface and scan.path is not None:
        beside = scan.path.with_name(re.sub(r"^[lr]h\.", "", scan.path.name).partition(".")[0] + ".json")
        texts += [beside.read_bytes()] if beside.is_file() else []
    for text in texts:
        try:
            record = json.loads(text)[_KEY]
            origin, selections = str(record["origin"]), tuple(Selection(**each) for each in record["selections"])
        except (ValueError, TypeError, KeyError):
            continue  # another program's
        if selections and not scan.is_surface and grid_difference(scan, space):
            # Data on another grid have other values, so no later check could recognise them.
            return f"{origin}, whose independence could not be checked on another grid", ()
        return origin, selections
    return f"the mask {scan.path.name}" if scan.path else "a mask", ()


def _record(origin: str, selections: tuple[Selection, ...]) -> dict[str, Any]:
    return {_KEY: {"origin": origin, "selections": [asdict(each) for each in selections]}}
