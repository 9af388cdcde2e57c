"""The surface files of one run, mask or atlas, taken together and matched to the data's vertices."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import nibabel as nib
import numpy as np
from numpy.typing import NDArray

from voxlight.data.errors import InputError, listing
from voxlight.data.surface import CORTEX, Structure, Surface
from voxlight.io.surface_files import SurfaceFile, reading

_TOLERANCE_MM = 1e-3


@dataclass(frozen=True, eq=False)
class SurfaceImage:
    """One file, or a left and a right one. Its shape and header are those of an image of n × 1 × 1 voxels."""

    files: tuple[SurfaceFile, ...]

    @classmethod
    def join(cls, files: Sequence[SurfaceFile]) -> "SurfaceImage":
        """Check that the files make one brain, and put the left one first."""
        if len(files) > 1:
            names = [[each.name for each in file.grid.structures] for file in files]
            if sorted(names) != [[CORTEX["left"]], [CORTEX["right"]]] or any(f.grid.form == "cifti" for f in files):
                raise InputError(
                    f"{listing(file.name for file in files)} hold {listing(map(', '.join, names))}, and not one left "
                    'and one right hemisphere. Put lh and rh in their names, or give {"left": file, "right": file}.'
                )
            left, right = files = files if names == sorted(names) else files[::-1]
            if left.values.shape[0] != right.values.shape[0]:
                raise InputError(
                    f"{left.name} has {left.values.shape[0]} volumes, but {right.name} has {right.values.shape[0]}. "
                    "Give the two hemispheres of one run."
                )
        return cls(tuple(files))

    @property
    def grid(self) -> Surface:
        """Every vertex and voxel that the files hold."""
        first = self.files[0].grid
        return Surface.of(tuple(each for f in self.files for each in f.grid.structures), first.form, first.volume)

    @property
    def shape(self) -> tuple[int, ...]:
        """(n_places, 1, 1), and the number of maps if there are several."""
        n_maps = int(self.files[0].values.shape[0])
        return (sum(len(file.grid.mask) for file in self.files), 1, 1, *([n_maps] if n_maps > 1 else []))

    @property
    def ndim(self) -> int:
        """4 for a series, and 3 for one map."""
        return len(self.shape)

    @property
    def header(self) -> Any:
        """A NIfTI header with the time step that the first file records, or 0."""
        header = nib.Nifti2Header()
        header.set_data_shape((*self.shape, 1)[:4])
        header.set_zooms((1, 1, 1, max(self.files[0].step_s, 0)))
        header.set_xyzt_units("mm", "sec")
        return header

    def read(self, places: NDArray[np.intp], dtype: np.dtype, step: int) -> Iterator[NDArray[Any]]:
        """Yield some places of a few maps at a time."""
        arrays = [_values(file) for file in self.files]
        for start in range(0, len(arrays[0]), step):
            yield np.hstack([each[start : start + step] for each in arrays]).take(places, axis=1).astype(dtype)

    def values_on(self, like: Surface) -> NDArray[np.float64]:
        """Give the first map at every place of another grid, with 0 where it has no value or no region."""
        return sum((file_values_on(file, like) for file in self.files), np.zeros(len(like.mask)))


def file_values_on(file: SurfaceFile, like: Surface) -> NDArray[np.float64]:
    """Give a file's first map at every place of another grid, with 0 where it has no value or no region."""
    values, out = _values(file)[0].astype(np.float64), np.zeros(len(like.mask))
    if file.labels is not None:
        values = np.where(np.isin(values, list(file.labels)), values, 0)
    pairs = [
        (theirs, source, ours, target)
        for theirs, source in file.grid.columns()
        for ours, target in like.columns()
        if _corresponds(theirs, ours, file, like)
    ]
    if not pairs:
        raise InputError(
            f"{file.name} covers {_names(file.grid)}, but the data cover {_names(like)}. "
            "Give the file of the data's hemisphere."
        )
    for theirs, source, ours, target in pairs:
        _check_fit(theirs, ours, file, like)
        shape = (ours.n_vertices,) if ours.is_sheet or like.volume is None else like.volume.mask.shape
        whole = np.zeros(shape)
        whole[tuple(np.atleast_2d(theirs.places.T))] = values[source]
        out[target] = whole[tuple(np.atleast_2d(ours.places.T))]
    return out


def surface_difference(ours: Surface, like: Surface) -> str | None:
    """Say how one grid differs from another, or return None if it does not."""
    if _names(ours) != _names(like):
        return f"it covers {_names(ours)}, against {_names(like)}"
    for a, b in zip(ours.structures, like.structures, strict=True):
        if a.n_vertices != b.n_vertices:
            return f"its {a.name} has {a.n_vertices:,} vertices, against {b.n_vertices:,}"
        if not np.array_equal(a.places, b.places):
            return f"it holds other places of {a.name} ({len(a.places):,}, against {len(b.places):,})"
    return None if _same_voxels(ours, like) else "its voxels have another affine or grid"


def _values(file: SurfaceFile) -> NDArray[Any]:
    with reading(file.name):
        return np.asarray(file.values)


def _names(space: Surface) -> str:
    return listing((each.name for each in space.structures), 30)


def _same_voxels(a: Surface, b: Surface) -> bool:
    if a.volume is None or b.volume is None:
        return a.volume is b.volume
    return a.volume.mask.shape == b.volume.mask.shape and np.allclose(
        a.volume.affine, b.volume.affine, rtol=0, atol=_TOLERANCE_MM
    )


def _corresponds(theirs: Structure, ours: Structure, file: SurfaceFile, like: Surface) -> bool:
    if theirs.is_sheet != ours.is_sheet:
        return False
    if not theirs.is_sheet or CORTEX[""] not in (theirs.name, ours.name):
        return theirs.name == ours.name
    if any(sum(each.is_sheet for each in space.structures) > 1 for space in (file.grid, like)):
        which = f"{file.name} does" if theirs.name == CORTEX[""] else f"{file.name} has both hemispheres. The data do"
        raise InputError(
            f'{which} not say which hemisphere is meant. Put lh or rh in the file\'s name, or give {{"left": file}}.'
        )
    return True


def _check_fit(theirs: Structure, ours: Structure, file: SurfaceFile, like: Surface) -> None:
    if not theirs.is_sheet:
        if not _same_voxels(file.grid, like):
            raise InputError(f"{file.name} has its voxels on another grid than the data. Resample it to theirs.")
    elif theirs.n_vertices not in (0, ours.n_vertices) or theirs.places.max(initial=0) >= ours.n_vertices:
        size = f"{theirs.n_vertices:,}" if theirs.n_vertices else f"at least {theirs.places.max() + 1:,}"
        raise InputError(
            f"{file.name} is for a mesh of {size} vertices, but the data's {ours.name} has {ours.n_vertices:,}. "
            "Resample it to the data's mesh, for example with mri_surf2surf, mri_label2label or wb_command."
        )
