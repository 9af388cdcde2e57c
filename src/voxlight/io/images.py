"""Opening images, and checking their headers and grids. Voxel data are read in `voxels`."""

import os
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import prod
from pathlib import Path
from typing import IO, Any, Protocol, TypeAlias
from xml.parsers.expat import ExpatError

import nibabel as nib
import numpy as np
from isal import igzip, isal_zlib
from nibabel.arrayproxy import ArrayProxy
from nibabel.cifti2 import Cifti2HeaderError
from nibabel.filebasedimages import FileBasedImage, ImageFileError
from nibabel.spatialimages import HeaderDataError, SpatialImage
from numpy.typing import NDArray

from voxlight.data.errors import InputError
from voxlight.data.limits import check_memory
from voxlight.data.space import Volume
from voxlight.data.surface import Space, Surface
from voxlight.io.files import as_list, existing_file, is_path, refuse_repeats, stated_gzip_size
from voxlight.io.hemispheres import by_side, pair_hemispheres
from voxlight.io.surface_files import is_freesurfer_file, is_surface_image, read_surface_file
from voxlight.io.surfaces import SurfaceImage, surface_difference


class HasImage(Protocol):
    """Anything that can make an image of itself, such as a region."""

    def to_image(self) -> Any:
        """Make the image."""


ImageSource: TypeAlias = str | os.PathLike[str] | FileBasedImage | HasImage | Mapping[str, Any]
"""A dict holds the two hemispheres of one image, under the keys "left" and "right"."""

READ_ERRORS: tuple[Any, ...] = (OSError, EOFError, zlib.error, isal_zlib.error)
_HEADER_ERRORS: tuple[type[Exception], ...] = (
    ImageFileError,
    HeaderDataError,
    Cifti2HeaderError,
    ExpatError,
    ValueError,
    *READ_ERRORS,
)
GRID_TOLERANCE_MM = 1e-3
_BYTES_PER_VOXEL = 16  # of a mask as it is read


@dataclass(frozen=True, eq=False)
class Scan:
    """A 3-D or 4-D image whose header has been checked. ``name`` is how messages refer to it.

    On a surface, ``image`` is a `SurfaceImage` of one or both hemispheres, and ``path`` is its first file's.
    """

    image: Any
    name: str
    path: Path | None

    @property
    def n_volumes(self) -> int:
        """The length of the fourth axis."""
        return prod(self.image.shape[3:])

    @property
    def is_series(self) -> bool:
        """Whether the image has an axis of volumes, even one of length 1."""
        return len(self.image.shape) > 3

    @property
    def is_surface(self) -> bool:
        """Whether it holds vertices or grayordinates, and not a grid of voxels."""
        return isinstance(self.image, SurfaceImage)

    @property
    def grid(self) -> Any:
        """The `Volume` of every voxel of the image's grid, or the `Surface` of all that its files hold."""
        if self.is_surface:
            return self.image.grid
        header = self.image.header
        codes = [int(header[key]) for key in ("sform_code", "qform_code")] if hasattr(header, "get_sform") else []
        affine = np.array(self.image.affine, dtype=np.float64)
        return Volume(np.ones(self.image.shape[:3], dtype=bool), affine, next(filter(None, codes), 0 if codes else 2))

    @cached_property
    def data_file(self) -> Path | None:
        """The file that holds the volumes one after another, if it is plain or gzipped."""
        proxy = getattr(self.image, "dataobj", None)
        if type(proxy) is not ArrayProxy or proxy.order != "F" or not is_path(proxy.file_like):
            return None
        path = Path(str(proxy.file_like))
        return path if path.suffix.lower() in (".nii", ".img", ".mgh", ".gz", ".mgz") else None


def open_image(source: ImageSource | Sequence[ImageSource] | Scan, name: str) -> Scan:
    """Open an image and check its header, without reading its voxels.

    Parameters
    ----------
    source : path, nibabel image, or an object with a ``to_image()`` method
        On a surface, it may also be a list of a left and a right one, or a dict with the keys "left" and "right".
    name : str
        What the image is, for messages.
    """
    if isinstance(source, Scan):
        return source
    made = source.to_image() if hasattr(source, "to_image") else source
    scans = [_open_one(item, name, side) for side, item in by_side(made, name)]
    return scans[0] if len(scans) == 1 else _join(scans, name)


def open_images(sources: ImageSource | Sequence[ImageSource | Scan], name: str) -> list[Scan]:
    """Open one image or several, which must be different images on one grid.

    Left and right surface files are paired by `pair_hemispheres`, and each pair becomes one scan. So there
    may be half as many scans as sources.
    """
    items = as_list(sources, name)
    scans = [open_image(item, f"{name}[{i}]" if len(items) > 1 else name) for i, item in enumerate(items)]
    refuse_repeats([_identity(scan, item) for scan, item in zip(scans, items, strict=True)], name)
    groups = pair_hemispheres([scan.path for scan in scans], [_only_side(scan) for scan in scans])
    scans = [scans[group[0]] if len(group) == 1 else _join([scans[i] for i in group], name) for group in groups]
    grid = scans[0].grid
    for scan in scans[1:]:
        _check_grid(scan, grid, scans[0].name, "Register and resample all the images to one grid.")
    return scans


def _open_one(source: Any, name: str, side: str) -> Scan:
    image: Any = source
    if is_path(source):
        image = path = existing_file(source, name)
        try:
            image = path if is_freesurfer_file(path) else nib.load(path)
        except _HEADER_ERRORS as error:
            raise InputError(
                f"{path} ({name}) is not an image, or is truncated or damaged ({error}). "
                "Give a complete NIfTI, GIFTI, CIFTI or FreeSurfer file."
            ) from error
    if isinstance(image, Path) or is_surface_image(image):
        # nibabel forgets the name of a GIFTI file.
        known = path if is_path(source) else image.get_filename()
        file = read_surface_file(image, name, Path(known) if known else None, side)
        return Scan(SurfaceImage((file,)), file.name, file.path)
    if not isinstance(image, SpatialImage):
        what = source if is_path(source) else name
        raise InputError(
            f"{what} is a {type(image).__name__}, not a volume. Give the path of a NIfTI file, or a "
            "nibabel image such as nibabel.Nifti1Image(array, affine)."
        )
    filename = image.get_filename()
    scan = Scan(image, filename or name, Path(filename) if filename else None)
    if side:
        raise InputError(f"{scan.name} is a volume, but was given as the {side} hemisphere. Give it by itself.")
    _check_header(scan)
    _check_length(scan)
    return scan


def _join(scans: Sequence[Scan], name: str) -> Scan:
    if volume := next((scan for scan in scans if not scan.is_surface), None):
        raise InputError(f"{name} has {len(scans)} images, and {volume.name} is a volume. Give one image.")
    image = SurfaceImage.join([file for scan in scans for file in scan.image.files])
    return Scan(image, " and ".join(file.name for file in image.files), image.files[0].path)


def _only_side(scan: Scan) -> str:
    alone = scan.is_surface and len(scan.image.files) == 1 and scan.grid.form != "cifti"
    return scan.grid.structures[0].side if alone else ""


def _identity(scan: Scan, source: object) -> object:
    if scan.is_surface:
        return scan.path or source
    return scan.path if scan.data_file and scan.path else scan.image


def read_mask(
    mask: ImageSource | Sequence[ImageSource] | Scan, like: Space, name: str = "mask", *, resample: bool = False
) -> NDArray[np.bool_]:
    """Read an image that selects voxels: those that are neither 0 nor NaN.

    Parameters
    ----------
    mask : path, nibabel image, or an object with a ``to_image()`` method
        3-D, or 4-D with one volume. On a surface, values or labels for one hemisphere or both.
    like : Volume or Surface
        The grid that it must lie on.
    name : str
        What the mask is, for messages.
    resample : bool
        Accept a mask on another grid: each voxel takes the value of the mask's nearest voxel.

    Returns
    -------
    selected : array of bool
        It has the shape of ``like.mask``, and is not clipped to it.
    """
    scan = open_image(mask, name)
    values = read_values(scan, like, name, resample=resample)
    selected = (values != 0) & ~np.isnan(values)
    if not selected.any() and resample and grid_difference(scan, like):
        raise InputError(
            f"{scan.name} selects no voxel once resampled to the data. Resampling does not register images: "
            f"give a {name} in the same anatomical space as the data."
        )
    if not selected.any():
        one, many = ("vertex of the data", "vertices") if scan.is_surface else ("voxel", "voxels")
        raise InputError(f"{scan.name} is empty: every {one} is 0 or NaN. Give a {name} that selects {many}.")
    return np.ascontiguousarray(selected)


def read_values(scan: Scan, like: Space, name: str, *, resample: bool = False) -> NDArray[Any]:
    """Read the one volume of an image, such as a mask or an atlas, that must lie on a grid."""
    if scan.is_surface or isinstance(like, Surface):
        return _surface_values(scan, like, name, resample)
    if scan.n_volumes != 1:
        raise InputError(f"{scan.name} has {scan.n_volumes} volumes. Give one 3-D image as the {name}.")
    if not resample:
        fix = f"Resample the {name} to the data, for example with nilearn.image.resample_to_img."
        if name == "mask":
            fix = "If both are in one anatomical space, give resample_mask=True (--resample-mask)."
        _check_grid(scan, like, "the data", fix)
    try:
        values = np.asarray(scan.image.dataobj).reshape(scan.image.shape[:3])
    except READ_ERRORS as error:
        raise damaged(scan, error) from error
    return _nearest(values, scan.image.affine, like) if grid_difference(scan, like) else values


def _surface_values(scan: Scan, like: Space, name: str, resample: bool) -> NDArray[np.float64]:
    if not (scan.is_surface and isinstance(like, Surface)):
        fix = (
            f"Give a volume as the {name}, or sample the data onto the surface with mesh= (--mesh)."
            if scan.is_surface
            else f"Give the {name} as a .label, .annot, GIFTI, MGH or CIFTI file on the data's vertices."
        )
        raise InputError(f"{scan.name} cannot be the {name}: {grid_difference(scan, like)}. {fix}")
    if resample:
        raise InputError(f"resample_mask (--resample-mask) applies to volumes, but {scan.name} is not one. Remove it.")
    if scan.n_volumes != 1:
        raise InputError(
            f"{scan.name} has {scan.n_volumes} maps. Give a file with one as the {name}; "
            "wb_command -cifti-merge and -metric-merge take a -column out."
        )
    return scan.image.values_on(like)


def grid_difference(scan: Scan, like: Space) -> str | None:
    """Say how an image's grid differs from another, or return None if it does not."""
    if isinstance(like, Surface):
        return surface_difference(scan.grid, like) if scan.is_surface else "it is a volume, against a surface"
    if scan.is_surface:
        return "it is on a surface, against a volume"
    shape, affine = tuple(map(int, scan.image.shape[:3])), scan.image.affine
    if shape != like.mask.shape:
        return f"its shape is {shape}, against {like.mask.shape}"
    if np.abs(affine - like.affine).max() > GRID_TOLERANCE_MM:
        ours, theirs = (np.round(matrix[:3], 3).tolist() for matrix in (affine, like.affine))
        return f"its affine is {ours}, against {theirs}"
    return None


def open_bytes(path: Path) -> IO[bytes]:
    """Open a plain or gzipped image file."""
    return igzip.open(path, "rb") if _is_gzip(path) else path.open("rb")


def damaged(scan: Scan, reason: object) -> InputError:
    """Make the error for an image whose voxels cannot all be read."""
    return InputError(f"{scan.name} is truncated or damaged ({reason}). Copy or write the file again.")


def _is_gzip(path: Path) -> bool:
    return path.suffix.lower() in (".gz", ".mgz")


def _check_header(scan: Scan) -> None:
    shape, affine = scan.image.shape, scan.image.affine
    if len(shape) < 3 or 0 in shape or sum(size > 1 for size in shape[3:]) > 1:
        raise InputError(f"{scan.name} has shape {shape}. Give a 3-D image, or a 4-D series of volumes.")
    check_memory(_BYTES_PER_VOXEL * prod(map(int, shape[:3])), f"The grid of {scan.name}, {shape[:3]},", "Crop it.")
    if (dtype := np.dtype(scan.image.dataobj.dtype)).kind not in "biuf":
        raise InputError(f"{scan.name} holds values of type {dtype}. Give an image of real numbers.")
    if affine is None or not np.isfinite(affine).all() or np.linalg.det(affine[:3, :3]) == 0:
        raise InputError(
            f"{scan.name} has no usable affine ({np.asarray(affine).tolist()}). "
            "Give it one that maps voxels to millimetres."
        )


def _check_length(scan: Scan) -> None:
    path, proxy = scan.data_file, scan.image.dataobj
    if path is None:
        return
    needed = proxy.offset + prod(map(int, proxy.shape)) * proxy.dtype.itemsize
    try:
        size = path.stat().st_size
        if _is_gzip(path):
            # Count only where the stated length differs, as it also does in a sound file of several members.
            if stated_gzip_size(path) == needed % 2**32:
                return
            with open_bytes(path) as stream:
                size = sum(map(len, iter(lambda: stream.read(1 << 22), b"")))
    except READ_ERRORS as error:
        raise damaged(scan, error) from error
    if size < needed:
        raise damaged(scan, f"it holds {size:,} bytes, and shape {proxy.shape} needs {needed:,}")


def _check_grid(scan: Scan, like: Space, other: str, fix: str) -> None:
    if difference := grid_difference(scan, like):
        raise InputError(f"{scan.name} is on another grid than {other}: {difference}. {fix}")


def _nearest(values: NDArray[Any], affine: NDArray[np.float64], like: Volume) -> NDArray[Any]:
    """Give each voxel of a grid the value of the voxel that holds its centre, or 0 outside the image."""
    centers = np.indices(like.mask.shape).reshape(3, -1).T
    places = nib.affines.apply_affine(np.linalg.solve(affine, like.affine), centers)
    # Rounding error must not decide between two voxels that are equally near.
    nearest = np.floor(np.round(places, 4) + 0.5).astype(np.intp)
    inside = ((nearest >= 0) & (nearest < values.shape)).all(axis=1)
    out = np.zeros(len(centers), dtype=values.dtype)
    out[inside] = values[tuple(nearest[inside].T)]
    return out.reshape(like.mask.shape)
