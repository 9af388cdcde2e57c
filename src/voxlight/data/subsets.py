"""From the ways of naming some rows of a table to their numbers."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

import voxlight
from voxlight.data.errors import InputError, unknown
from voxlight.data.notes import Note
from voxlight.data.origins import Sources, check_independence
from voxlight.data.tables import as_text, column, text_codes


def choose_rows(chosen: Any, table: pd.DataFrame, noun: str, name: str = "") -> NDArray[np.intp]:
    """List, in the table's order, the rows given by flags, numbers, a slice, or a dict of columns' values.

    >>> choose_rows({"run": [2, 3]}, pd.DataFrame({"run": [1, 2, 2, 3]}), "sample").tolist()
    [1, 2, 3]
    """
    n, name = len(table), name or f"The choice of {noun}s"
    if chosen is None or isinstance(chosen, slice):
        flags = np.zeros(n, bool)
        flags[chosen or slice(None)] = True
    elif isinstance(chosen, Mapping):
        flags = np.ones(n, bool)
        for key, wanted in chosen.items():
            flags &= _has_values(table, key, wanted, f"{noun}s")
    else:
        flags = np.asarray(chosen)
        if flags.dtype.kind in "iu" and flags.ndim == 1 and ((flags >= 0) & (flags < n)).all():
            ones_and_zeros = len(flags) == n and len(np.unique(flags)) < n and flags.max() <= 1
            flags = flags > 0 if ones_and_zeros else np.isin(np.arange(n), flags)
        if flags.dtype != bool or flags.shape != (n,):
            region = "a region or a mask image; " * (noun == "feature")
            kind = (
                f"an array of {flags.dtype} with shape {flags.shape}" if flags.ndim else f"one {type(chosen).__name__}"
            )
            raise InputError(
                f"{name} is {kind}. Give {region}{n} true or false "
                f"values; {noun} numbers from 0 to {n - 1}; or a dict from a column to its values."
            )
    if not flags.any():
        owner = "series'" if noun == "run" else "patterns'"
        raise InputError(f"{name} holds none of the {owner} {noun}s. Widen it, or the data that were loaded.")
    return np.flatnonzero(flags)


def is_image(source: Any) -> bool:
    """Tell an image, its path, or a dict of two hemispheres from an array."""
    if isinstance(source, dict):
        return bool(source) and set(source) <= {"left", "right"}
    return isinstance(source, str) or any(hasattr(source, name) for name in ("__fspath__", "file_map", "to_image"))


def choose_features(
    chosen: Any, features: pd.DataFrame, space: Any, sources: Sources, samples: pd.DataFrame, name: str = ""
) -> tuple[NDArray[np.intp], list[Note]]:
    """List features as `choose_rows` does, or by a region or mask, which must not have been chosen from the samples."""
    if not is_image(chosen):
        return choose_rows(chosen, features, "feature", name), []
    subject = name or "The region"
    if space is None:
        raise InputError(f"{subject} needs a voxel grid or a surface, which the data lack. Give an array over them.")
    chosen = chosen if hasattr(chosen, "flags_in") else voxlight.Region.from_mask(space, chosen)
    columns = choose_rows(chosen.flags_in(space), features, "feature", subject)
    notes = check_independence(chosen.selections, sources, samples, space.mask, subject)
    return columns, [Note("method", "Regions", f"{subject} was {chosen.origin}."), *notes]


def _has_values(table: pd.DataFrame, key: str, wanted: Any, name: str) -> NDArray[np.bool_]:
    codes, known = text_codes(column(table, key, f"the {name}"))
    listed = [wanted] if isinstance(wanted, str) or not isinstance(wanted, Iterable) else wanted
    texts, numbers = [as_text(value) for value in listed], {text: i for i, text in enumerate(known)}
    for text in texts:
        if text not in numbers:
            raise unknown("value", text, known, f"column {key!r}")
    return np.isin(codes, [numbers[text] for text in texts])
