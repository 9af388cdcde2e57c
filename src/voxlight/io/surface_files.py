"""Reading one file of values or labels on a surface: GIFTI, CIFTI, or FreeSurfer's MGH, curv, label and annot."""

import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from math import prod
from pathlib import Path
from typing import Any
from xml.parsers.expat import ExpatError

import nibabel as nib
import numpy as np
from nibabel.cifti2 import BrainModelAxis, Cifti2HeaderError, Cifti2Image, LabelAxis, SeriesAxis
from nibabel.filebasedimages import ImageFileError
from nibabel.freesurfer import MGHImage, read_annot, read_morph_data
from nibabel.gifti import GiftiImage
from nibabel.spatialimages import HeaderDataError

from voxlight.data.errors import InputError
from voxlight.data.space import Volume
from voxlight.data.surface import CORTEX, Form, Structure, Surface
from voxlight.io.hemispheres import settle_side, side_in_metadata, side_in_name

POINTSET, TRIANGLE, _LABEL, _NODE_INDEX = 1008, 1009, 1002, 2002  # NIfTI intent codes
TEMPLATES = {"fsaverage": 163842, "fsaverage6": 40962, "fsaverage5": 10242, "fsaverage4": 2562, "fsaverage3": 642}
_CURV_MAGIC = b"\xff\xff\xff"
_FAULTS = (OSError, EOFError, ValueError, LookupError, TypeError, zlib.error, ExpatError)
_BACKGROUND = re.compile(r"(?i)\?+|([lr]h?[._ ])?(unknown|background|(.*[+_])?medial[._ ]?wall)")


@dataclass(frozen=True, eq=False)
class SurfaceFile:
    """The content of one file. ``values`` has shape (n_maps, n_places), and may still be on disk.

    ``labels`` names the values that are regions, if it is a parcellation. ``step_s`` is 0 if unknown.
    """

    grid: Surface
    values: Any
    name: str
    path: Path | None
    step_s: float = 0.0
    labels: dict[int, str] | None = None


@contextmanager
def reading(name: str) -> Iterator[None]:
    """Turn a parser's failure into an InputError."""
    try:
        yield
    except InputError:
        raise
    except (*_FAULTS, ImageFileError, HeaderDataError, Cifti2HeaderError) as error:
        raise InputError(f"{name} is truncated or damaged ({error}). Copy or write the file again.") from error


def is_freesurfer_file(path: Path) -> bool:
    """Tell FreeSurfer's label, annot and curv files, which nibabel.load does not read."""
    with reading(str(path)), path.open("rb") as file:
        return path.suffix in (".label", ".annot") or file.read(3) == _CURV_MAGIC


def is_surface_image(image: Any) -> bool:
    """Tell an image of vertices from a volume. FreeSurfer keeps vertices along an image's first axis."""
    if isinstance(image, GiftiImage | Cifti2Image):
        return True
    if not isinstance(image, MGHImage | nib.Nifti1Image) or len(image.shape) < 3 or image.shape[1] != 1:
        return False
    named = bool(side_in_name(Path(image.get_filename() or "").name))
    # NIfTI-1's axes end at 32,767, so FreeSurfer folds fsaverage into 27307 × 1 × 6.
    folded = named and prod(map(int, image.shape[:3])) in TEMPLATES.values()
    return folded or (image.shape[2] == 1 and (named or isinstance(image, MGHImage)))


def read_surface_file(source: Any, name: str, path: Path | None, side: str) -> SurfaceFile:
    """Read a nibabel image of vertices, or the path of a FreeSurfer file. ``side`` is the user's word for it."""
    name = str(path or name)
    with reading(name):
        if isinstance(source, Cifti2Image):
            return _cifti(source, name, path)
        side = settle_side(name, path, side_in_metadata(source) if isinstance(source, GiftiImage) else "", side)
        if isinstance(source, GiftiImage):
            return _gifti(source, name, path, side)
        if isinstance(source, Path):
            return _label(source, side) if source.suffix == ".label" else _annot_or_curv(source, side)
        n_vertices = prod(map(int, source.shape[:3]))
        values = source.dataobj
        if isinstance(values, np.ndarray):
            values = values.reshape((n_vertices, -1), order="F").T
        else:
            values = _Transposed(values.reshape((n_vertices, -1)))
        step = float(source.header.get_zooms()[3]) if len(source.shape) > 3 else 0.0
        return SurfaceFile(_sheet(side, n_vertices, "freesurfer"), values, name, path, _seconds(step))


@dataclass(frozen=True)
class _Transposed:
    """Vertices × maps on disk, seen as maps × vertices."""

    proxy: Any

    shape = property(lambda self: self.proxy.shape[::-1])
    dtype = property(lambda self: self.proxy.dtype)
    slope = property(lambda self: self.proxy.slope)
    inter = property(lambda self: self.proxy.inter)

    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        return np.asarray(self.proxy, dtype).T


def _sheet(side: str, n_vertices: int, form: Form) -> Surface:
    return Surface.of((Structure(CORTEX[side], np.arange(n_vertices), n_vertices),), form)


def _seconds(step: float) -> float:
    """Read a time without a unit. FreeSurfer writes milliseconds, no TR is as long as 50 s, and 1 means unknown."""
    return step / 1000 if step >= 50 else 0.0 if step == 1 else step


def _regions(names: dict[int, str]) -> dict[int, str]:
    return {int(key): name for key, name in names.items() if key and not _BACKGROUND.fullmatch(name)}


def _gifti(image: GiftiImage, name: str, path: Path | None, side: str) -> SurfaceFile:
    intents = {array.intent for array in image.darrays}
    if intents & {POINTSET, TRIANGLE}:
        raise InputError(f"{name} is a mesh, and holds no values. Give it as mesh= (--mesh).")
    if _NODE_INDEX in intents:
        raise InputError(
            f"{name} lists only some vertices (it has a NODE_INDEX array). Write it with a value for every "
            "vertex, for example with AFNI's ConvertDset -pad_to_node."
        )
    arrays = [np.asarray(array.data) for array in image.darrays]
    if len({len(array) for array in arrays}) != 1:
        sizes = sorted({len(array) for array in arrays})
        raise InputError(f"{name} has arrays of lengths {sizes}. Give one or more, with a value for each vertex.")
    values = np.concatenate([array.reshape(len(array), -1).T for array in arrays])
    labels = None
    if _LABEL in intents and image.labeltable.labels:
        labels = _regions({each.key: getattr(each, "label", None) or str(each.key) for each in image.labeltable.labels})
    step = image.meta.get("TimeStep") or image.darrays[0].meta.get("TimeStep") or "0"
    step_s = _seconds(float(step)) if re.fullmatch(r"\s*\d+\.?\d*\s*", str(step)) else 0.0
    return SurfaceFile(_sheet(side, values.shape[1], "gifti"), values, name, path, step_s, labels)


def _cifti(image: Cifti2Image, name: str, path: Path | None) -> SurfaceFile:
    axes = [image.header.get_axis(number) for number in range(image.ndim)]
    if [isinstance(axis, BrainModelAxis) for axis in axes] != [False, True]:
        raise InputError(
            f"{name} is a CIFTI file of {' × '.join(type(axis).__name__ for axis in axes)}. Give a dense one with "
            "maps or times by grayordinates: dtseries, dscalar or dlabel."
        )
    rows, models = axes
    structures, volume = [], None
    for key, _, part in models.iter_structures():
        n_vertices = int(part.nvertices.get(key, 0))
        short = str(key).removeprefix("CIFTI_STRUCTURE_").lower()
        structures.append(Structure(short, part.vertex if n_vertices else part.voxel, n_vertices))
    if models.volume_mask.any():
        mask = np.zeros(models.volume_shape, bool)
        mask[tuple(models.voxel[models.volume_mask].T)] = True
        volume = Volume(mask, np.array(models.affine, dtype=np.float64))
    step_s = float(rows.step) if isinstance(rows, SeriesAxis) and rows.unit == "SECOND" else 0.0
    labels = None
    if isinstance(rows, LabelAxis):
        labels = _regions({key: label for key, (label, _) in rows.label[0].items()})
    return SurfaceFile(Surface.of(tuple(structures), "cifti", volume), image.dataobj, name, path, step_s, labels)


def _label(path: Path, side: str) -> SurfaceFile:
    """Read a comment, a count, and a row for each vertex. Only the subject's name tells the mesh's size."""
    comment, count, *rows = path.read_text(errors="replace").strip().splitlines()
    vertices = np.array([int(row.split()[0]) for row in rows], dtype=np.intp)
    if len(vertices) != int(count):
        raise ValueError(f"it lists {len(vertices):,} of {int(count):,} vertices")
    if (vertices < 0).any():
        raise InputError(f"{path} lists points of a volume (vertex -1). Give a label that was drawn on the surface.")
    subject = re.search(r"from subject (\w+)", comment)
    structure = Structure(CORTEX[side], np.unique(vertices), TEMPLATES.get(subject[1], 0) if subject else 0)
    grid = Surface.of((structure,), "freesurfer")
    return SurfaceFile(grid, np.ones((1, grid.n_features), np.uint8), str(path), path)


def _annot_or_curv(path: Path, side: str) -> SurfaceFile:
    labels = None
    if path.suffix == ".annot":
        try:
            codes, colors, names = read_annot(path, orig_ids=True)
        except Exception as error:  # nibabel raises a bare Exception for a missing colour table
            raise ValueError(error) from error
        # A vertex is marked by its region's packed colour. One that is not in the table has no region.
        numbers = {int(code): number for number, code in enumerate(colors[:, 4], 1) if code}
        values = np.array([numbers.get(code, 0) for code in codes.tolist()])
        labels = _regions({number: text.decode(errors="replace") for number, text in enumerate(names, 1)})
    else:
        values = read_morph_data(path)
    return SurfaceFile(_sheet(side, len(values), "freesurfer"), values[None], str(path), path, labels=labels)
