"""MATLAB files, of version 5 or 7.3."""

import warnings
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from voxlight.data.errors import InputError, listing
from voxlight.io.files import check_array_file


def read_mat(path: Path, needed: Sequence[str] = ()) -> dict[str, Any]:
    """Read a file's variables, or only the needed ones. Axes of length 1 are dropped.

    A struct array becomes a dict of lists, and a cell array a list.
    """
    import pymatreader
    from scipy.io.matlab import MatReadError

    check_array_file(path)
    try:
        with warnings.catch_warnings():
            # It warns of every object, such as the file arrays in an SPM.mat, though none is used here.
            warnings.simplefilter("ignore", UserWarning)
            content = pymatreader.read_mat(path, variable_names=list(needed) or None)
    except (MatReadError, OSError, ValueError, TypeError, IndexError, zlib.error) as error:
        raise InputError(f"{path} is not a MATLAB file, or is damaged ({error}). Save it again.") from error
    if missing := [name for name in needed if name not in content]:
        raise InputError(f"{path} has no variable {listing(missing)}. Give a file with {listing(needed)}.")
    if opaque := [name for name in needed if content[name] is None]:
        raise InputError(f"In {path}, {listing(opaque)} is a MATLAB string array. Save it with cellstr().")
    return {name: value for name, value in content.items() if not name.startswith("__")}


def texts(value: Any) -> list[str]:
    """List the text in a cell array or a character matrix, with white space tidied.

    >>> texts("\\nleft  hand"), texts(["a", ["b"]])
    (['left hand'], ['a', 'b'])
    """
    if isinstance(value, list | np.ndarray):
        return [text for item in value for text in texts(item)]
    return [" ".join(str(value).split())]


def elements(value: Any, count: int) -> list[Any]:
    """List the elements of a cell array, or of a struct array's field, that is known to have so many."""
    return [value] if count == 1 else list(value) if isinstance(value, list | np.ndarray) else [value]
