"""Patterns from a matrix in a MATLAB, NumPy or text file."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal
from zipfile import BadZipFile

import numpy as np
import pandas as pd

from voxlight.data.errors import InputError, listing, unknown
from voxlight.data.notes import Note
from voxlight.data.patterns import Patterns
from voxlight.data.space import Volume
from voxlight.data.tables import as_text
from voxlight.io.files import check_array_file, existing_file
from voxlight.io.images import ImageSource, open_image, read_mask
from voxlight.io.layout import STANDARD_COLUMNS
from voxlight.io.matlab import read_mat, texts
from voxlight.io.tables import TableSource, read_numbers, read_samples, review_labels


def load_array(
    path: str | os.PathLike[str],
    samples: TableSource | None = None,
    *,
    variable: str | None = None,
    columns: Mapping[str, str] | None = None,
    transpose: bool = False,
    mask: ImageSource | None = None,
    order: Literal["C", "F"] | None = None,
) -> Patterns:
    """Read a matrix of samples × features from a .mat, .npy, .npz, text or xlsx file.

    Parameters
    ----------
    path : path
    samples : path, DataFrame or dict of columns, optional
        A row for each sample. Without it, the file's own ``condition``, ``run`` and the like are used.
    variable : str, optional
        The matrix in a .mat or .npz file that has several. Dots lead into structs and cell arrays, whose
        cells count from 1: "data.betas", "Y.1".
    columns : dict, optional
        The variables or columns of the file that describe the samples, as in ``{"run": "partVec"}``.
    transpose : bool
        The file holds features × samples.
    mask : path or nibabel image, optional
        The volume whose voxels the features are, for maps and searchlights.
    order : {"C", "F"}
        With a mask, the order of its voxels: "C" as NumPy's ``image[mask]``, or "F" as MATLAB's ``image(mask)``.

    Returns
    -------
    patterns : Patterns
    """
    file = existing_file(path, "array")
    if (mask is None) != (order is None) or order not in (None, "C", "F"):
        raise InputError(
            "mask= and order= (--mask, --voxel-order) go together for an array. Give order='C' if its voxels were "
            "taken in NumPy, as image[mask], and 'F' if in MATLAB, as image(mask)."
        )
    read = _from_variables if file.suffix.lower() in (".mat", ".npy", ".npz") else _from_table
    data, described, names = read(file, variable, dict(columns or {}), samples is None)
    if transpose and names is not None and described:
        raise InputError(f"{file} has a row for each sample, with its {listing(described)}. Remove transpose=.")
    data = data.T if transpose else data
    table = _samples(samples, described, data.shape, file)
    notes = [Note("method", "input", f"{len(data):,} patterns of {data.shape[1]:,} features were read as an array.")]
    notes += review_labels(table.condition) if "condition" in table else []
    if mask is None:
        return Patterns(data, table, None if names is None or transpose else {"name": names}, notes=notes)
    space, places = _space(mask, str(order), data.shape[1], file)
    return Patterns(data[:, places], table, space=space, notes=notes)


def read_epochs(path: str | os.PathLike[str], variable: str | None) -> np.ndarray:
    """Read an array of trials × channels × times from a .mat, .npy or .npz file."""
    file = existing_file(path, "epochs")
    return _pick_array(_read_variables(file), variable, 3, "trials × channels × times", file)


def _read_variables(file: Path) -> dict[str, Any]:
    return _flatten(read_mat(file) if file.suffix.lower() == ".mat" else read_numpy(file))


def _pick_array(content: dict[str, Any], variable: str | None, n_axes: int, axes: str, file: Path) -> np.ndarray:
    found = [key for key, value in content.items() if _is_numbers(value, n_axes)]
    if variable is None and len(found) != 1:
        shapes = [f"{key} {np.shape(content[key])}" for key in found or content if hasattr(content[key], "shape")]
        raise InputError(
            f"{file} has {len(found)} {'two' if n_axes == 2 else 'three'}-dimensional arrays of numbers "
            f"({listing(shapes)}). Name the one of {axes} with variable= (--variable)."
        )
    if variable is not None and variable not in found:
        raise unknown("matrix" if n_axes == 2 else "array", variable, found, str(file))
    return content[variable or found[0]]


def _from_variables(
    file: Path, variable: str | None, columns: dict[str, str], own_labels: bool
) -> tuple[np.ndarray, dict[str, Any], list[str] | None]:
    content = _read_variables(file)
    data = _pick_array(content, variable, 2, "samples × features", file)
    columns = ({key: key for key in STANDARD_COLUMNS if key in content} if own_labels else {}) | columns
    described = {}
    for key, name in columns.items():
        if name not in content:
            raise unknown("variable", name, [own for own in content if not _is_numbers(content[own], 2)], str(file))
        described[key] = _vector(content[name], name, file)
    if own_labels and not described:
        vectors = [key for key, value in content.items() if np.shape(np.squeeze(value)) in zip(data.shape)]
        raise _unlabelled(file, f" Its vectors of a fitting length are {listing(vectors)}." * bool(vectors))
    return data, described, None


def _from_table(
    file: Path, variable: str | None, columns: dict[str, str], own_labels: bool
) -> tuple[np.ndarray, dict[str, Any], list[str] | None]:
    if variable is not None:
        raise InputError(f"variable= (--variable) is for .mat and .npz files, and {file} is a table. Remove it.")
    table = read_numbers(file, "array")
    # These never become features, even where the samples come from elsewhere.
    standard = {key: key for key in STANDARD_COLUMNS if key in table}
    for name in columns.values():
        if name not in table:
            raise unknown("column", name, table.columns, str(file))
    features = table.drop(columns=[*{*standard, *columns.values()}])
    for name, cells in features.select_dtypes(exclude="number").items():
        words = cells[pd.to_numeric(cells, errors="coerce").isna() & cells.notna() & (cells != "NaN")]
        if len(words):
            raise InputError(
                f"Column {name!r} of {file} holds {as_text(words.iloc[0])!r} in row {words.index[0] + 1}. "
                f"Give numbers, or name it as a column of the samples, as in columns={{'condition': {name!r}}}."
            )
    described = {key: table[name] for key, name in ((standard if own_labels else {}) | columns).items()}
    return features.to_numpy(dtype=float), described, list(features)


def read_numpy(file: Path) -> dict[str, Any]:
    """Read the arrays of a .npy or .npz file, and never a pickle."""
    check_array_file(file)
    try:
        with file.open("rb") as stream:
            content = np.load(stream, allow_pickle=False)
            return {"array": content} if isinstance(content, np.ndarray) else dict(content)
    except (BadZipFile, EOFError, OSError, ValueError) as error:
        raise InputError(f"{file} cannot be read ({error}). Save arrays of numbers or text, not objects.") from error


def _flatten(content: Any, prefix: str = "") -> dict[str, Any]:
    """Give every field and cell a dotted name.

    >>> list(_flatten({"a": {"b": 1}, "c": [np.ones(2), np.ones(2)], "d": ["x", "y"]}))
    ['a.b', 'c.1', 'c.2', 'd']
    """
    found: dict[str, Any] = {}
    for key, value in content.items() if isinstance(content, dict) else enumerate(content, 1):
        nested = isinstance(value, dict) or (isinstance(value, list) and not all(map(np.isscalar, value)))
        found |= _flatten(value, f"{prefix}{key}.") if nested else {f"{prefix}{key}": value}
    return found


def _is_numbers(value: Any, n_axes: int) -> bool:
    return isinstance(value, np.ndarray) and value.ndim == n_axes and value.dtype.kind in "biuf"


def _vector(value: Any, name: str, file: Path) -> Any:
    values = np.squeeze(value)
    if values.ndim != 1:
        raise InputError(f"{name} in {file} has shape {np.shape(value)}. Give a vector with a value for each sample.")
    return texts(values.astype(str)) if values.dtype.kind in "SU" else values


def _samples(
    samples: TableSource | None, described: dict[str, Any], shape: tuple[int, ...], file: Path
) -> pd.DataFrame:
    if samples is None and not described:
        raise _unlabelled(file)
    table = pd.DataFrame(index=range(shape[0])) if samples is None else read_samples(samples)
    for name, size in (("the table of samples", len(table)), *((repr(key), len(described[key])) for key in described)):
        if size != shape[0]:
            fix = "Add or remove transpose=True (--transpose)." if size == shape[1] else "Give one for each row."
            raise InputError(f"The matrix in {file} has shape {shape}, but {name} has {size} samples. {fix}")
    return read_samples(table.assign(**described))


def _unlabelled(file: Path, hint: str = "") -> InputError:
    return InputError(
        f"{file} has no 'condition' or 'run'.{hint} Give samples= (--samples), or name its own labels, as in "
        "columns={'condition': 'labels', 'run': 'chunks'} (--columns condition=labels run=chunks)."
    )


def _space(mask: ImageSource, order: str, n_features: int, file: Path) -> tuple[Volume, np.ndarray]:
    """Read the mask, and give the file's column for each of its voxels in C order."""
    scan = open_image(mask, "mask")
    if not isinstance(grid := scan.grid, Volume):
        raise InputError(f"{scan.name} is a surface. Give a volume as the mask of an array.")
    selected = read_mask(scan.image, grid)
    if selected.sum() != n_features:
        raise InputError(
            f"{scan.name} has {selected.sum():,} voxels, but {file} has {n_features:,} features. "
            "Give the mask that the array was made with."
        )
    places = np.ravel_multi_index(np.nonzero(selected), selected.shape, order="F" if order == "F" else "C")
    return replace(grid, mask=selected), np.argsort(np.argsort(places))
