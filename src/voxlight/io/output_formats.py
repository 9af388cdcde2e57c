"""The content of JSON, TSV and image files for other programs to read."""

import csv
import json
import math
import re
from collections.abc import Mapping
from functools import cache
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from isal import igzip

if TYPE_CHECKING:
    from nibabel.nifti1 import Nifti1Image

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_NOT_FINITE = {"nan": "n/a", "-inf": "'-inf"}
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")


def json_bytes(content: Mapping[str, Any]) -> bytes:
    """Write strict JSON, in which a number that is not finite is null.

    >>> json.loads(json_bytes({"p": float("nan"), "n": (np.int64(2),)}))
    {'p': None, 'n': [2]}
    """
    return (json.dumps(_plain(content), indent=2, allow_nan=False, default=str) + "\n").encode()


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def tsv_bytes(table: pd.DataFrame) -> bytes:
    r"""Write a table, with its row labels as the first column unless they are only row numbers.

    Missing values are ``n/a``. Text that a spreadsheet would run as a formula gets a leading apostrophe.

    >>> tsv_bytes(pd.DataFrame({"label": ["=1+1", "-45"], "p": [0.5, None]}))
    b"label\tp\n'=1+1\t0.5\n-45\tn/a\n"
    """
    labelled = not isinstance(table.index, pd.RangeIndex)
    header = [table.index.name or "class", *table.columns] if labelled else table.columns
    columns = [*([table.index] if labelled else []), *(values for _, values in table.items())]
    rows = [map(_cell, header), *zip(*map(_cells, columns), strict=True)]
    # csv quotes a carriage return only if its own line ending has one. It writes a row at a time.
    lines: list[str] = []
    csv.writer(SimpleNamespace(write=lines.append), delimiter="\t", lineterminator="\r\n").writerows(rows)
    return "".join(line[:-2] + "\n" for line in lines).encode(errors="backslashreplace")


def _cells(values: pd.Series | pd.Index) -> list[str]:
    if isinstance(values.dtype, np.dtype) and values.dtype.kind in "biuf":
        return [_NOT_FINITE.get(text, text) for text in map(str, values.tolist())]
    spell = _cell if values.dtype == object else cache(_cell)  # labels repeat, but an object may have no hash
    return [*map(spell, values.to_numpy(object))]


def _cell(value: object) -> str:
    if pd.isna(value):
        return "n/a"
    text = str(value)
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


_MAP_FILES = {
    "Nifti1Image": {"": "{}.nii.gz"},
    "Cifti2Image": {"": "{}.dscalar.nii"},
    "GiftiImage": {"": "{}.func.gii", "left": "{}.L.func.gii", "right": "{}.R.func.gii"},
    "MGHImage": {"": "{}.mgz", "left": "lh.{}.mgz", "right": "rh.{}.mgz"},
}


def map_file_names(name: str) -> list[str]:
    """List every name that the file of a map may have."""
    return [pattern.format(name) for patterns in _MAP_FILES.values() for pattern in patterns.values()]


def map_files(name: str, image: Any, side: str = "") -> dict[str, bytes]:
    """Give the name and content of a map's file, or of one for each hemisphere in a dict of images."""
    if isinstance(image, Mapping):
        return {file: content for key, each in image.items() for file, content in map_files(name, each, key).items()}
    patterns = _MAP_FILES[type(image).__name__]
    file = patterns.get(side, patterns[""]).format(name)
    return {file: nifti_bytes(image) if file.endswith("gz") else image.to_bytes()}


def nifti_bytes(image: "Nifti1Image") -> bytes:
    """Write a ``.nii.gz`` or ``.mgz`` file, the same bytes for the same image."""
    return igzip.compress(image.to_bytes(), mtime=0)
