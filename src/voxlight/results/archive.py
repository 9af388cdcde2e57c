"""An exact copy of a result in one NPZ file, without pickle.

Each array is a member, named for its field. The member `_LAYOUT` is JSON that holds everything else, as
plain values and ``[tag, ...]`` lists. Any dataclass of arrays, tables and plain values can be stored.
"""

import io
import json
import struct
from collections.abc import Callable, Mapping
from dataclasses import fields, is_dataclass
from functools import cache
from typing import Any, BinaryIO, NamedTuple
from zipfile import ZipFile, ZipInfo

import numpy as np
import pandas as pd

_LAYOUT = "layout.json"
_INLINE = 200  # a column of up to so many numbers goes in the JSON, as a member of its own is slow to write and read

_PLAIN = (str, int, float, bool)

_dtype = cache(pd.api.types.pandas_dtype)

Arrays = dict[str, Any]


class _Column(NamedTuple):
    """The values of a Series or an Index, without their labels."""

    of: Any


def pack(record: object) -> bytes:
    """Make the content of the NPZ file."""
    arrays: Arrays = {}
    layout = json.dumps(_encode(record, "", arrays, {}))
    arrays[_LAYOUT] = np.frombuffer(layout.encode(), dtype=np.uint8)
    file = io.BytesIO()
    np.savez(file, **arrays)
    return file.getvalue()


def unpack(file: BinaryIO, kinds: Callable[[str], type]) -> Any:
    """Rebuild what was packed. Only the dataclasses that ``kinds`` gives for their names are ever constructed."""
    arrays = {member.filename.removesuffix(".npy"): _read(file, member) for member in ZipFile(file).infolist()}
    return _decode(json.loads(arrays[_LAYOUT].tobytes()), arrays, cache(kinds), {})


def _read(file: BinaryIO, member: ZipInfo) -> Any:
    """Read an uncompressed member in place. `np.load` copies it twice more, and checks what the checksum has."""
    file.seek(member.header_offset + 26)
    file.seek(sum(struct.unpack("<2H", file.read(4))), io.SEEK_CUR)  # past the name and the extra field
    return np.lib.format.read_array(file, allow_pickle=False)


def same(first: object, second: object) -> bool:
    """Tell whether two records have the same values and types throughout. NaN equals NaN."""
    left: Arrays = {}
    right: Arrays = {}
    return json.dumps(_encode(first, "", left)) == json.dumps(_encode(second, "", right)) and all(
        array.dtype == right[name].dtype and np.array_equal(array, right[name], equal_nan=array.dtype.kind in "fcmM")
        for name, array in left.items()
    )


def _encode(value: Any, path: str, arrays: Arrays, shared: dict[int, str] | None = None) -> Any:
    """With ``shared``, an array of a space is stored once, however many regions refer to it."""

    def parts(tag: str, *items: Any) -> list[Any]:
        each = enumerate(items)
        return [tag, *(x if type(x) in _PLAIN else _encode(x, f"{path}.{i}", arrays, shared) for i, x in each)]

    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, str | int | float):
        return value
    if value is pd.NA:
        return ["missing"]
    if isinstance(value, np.ndarray) and value.dtype != object:
        if shared is not None and "space" in path.split("."):
            path = shared.setdefault(id(value), path)
        arrays[path] = value
        return ["array", path]
    if is_dataclass(value):
        prefix = f"{path}." if path else ""
        items = {f.name: _encode(getattr(value, f.name), prefix + f.name, arrays, shared) for f in fields(value)}
        return ["record", type(value).__name__, items]
    return parts(*_split(value))


def _split(value: Any) -> tuple[Any, ...]:
    """Give a tag of `_BUILDERS`, and the arguments from which that builder makes the value again."""
    if isinstance(value, _Column):
        return _split_column(value.of)
    if isinstance(value, Mapping):
        return "dict", *value.items()
    if isinstance(value, tuple | list):
        return "tuple" if isinstance(value, tuple) else "list", *value
    if isinstance(value, pd.DataFrame):
        return "table", value.index, value.columns, *(_Column(column) for _, column in value.items())
    if isinstance(value, pd.RangeIndex):
        return "range", value.start, value.stop, value.step, value.name
    if isinstance(value, pd.Index):
        return "index", _Column(value), value.name
    if isinstance(value, pd.Interval):
        return "interval", value.left, value.right, value.closed
    if isinstance(value, pd.Series):
        return "series", _Column(value), value.index, value.name
    if isinstance(value, np.ndarray):
        return "objects", value.shape, *value.flat
    return "text", str(value)


def _split_column(column: Any) -> tuple[Any, ...]:
    dtype = column.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        return "categories", column.array.codes, dtype.categories, dtype.ordered
    is_member = (
        isinstance(dtype, np.dtype) and dtype.kind != "O" and (len(column) > _INLINE or dtype.kind not in "biuf")
    )
    return "column", column.to_numpy() if is_member else column.to_numpy(object).tolist(), str(dtype)


def _column(values: Any, dtype: str) -> Any:
    """Give what pandas takes as it is. It would read an array of objects as text."""
    if dtype == "object":
        return pd.Series(values, dtype=object)
    kind = _dtype(dtype)
    return np.asarray(values, kind) if isinstance(kind, np.dtype) else pd.array(values, kind)


def _table(index: pd.Index, names: pd.Index, *columns: Any) -> pd.DataFrame:
    table = pd.DataFrame(dict(enumerate(columns)), pd.RangeIndex(len(index)), copy=False)
    table.index, table.columns = index, names
    return table


_BUILDERS: dict[str, Any] = {
    "missing": lambda: pd.NA,
    "text": str,
    "dict": lambda *items: dict(items),
    "tuple": lambda *items: items,
    "list": lambda *items: list(items),
    "objects": lambda shape, *items: np.fromiter(items, dtype=object).reshape(shape),
    "table": _table,
    "range": lambda start, stop, step, name: pd.RangeIndex(start, stop, step, name=name),
    "index": lambda values, name: pd.Index(values, dtype=values.dtype, name=name),
    "interval": pd.Interval,
    "categories": pd.Categorical.from_codes,
    "series": lambda values, index, name: pd.Series(values).set_axis(index).rename(name),
    "column": _column,
}


def _decode(node: Any, arrays: Mapping[str, Any], kinds: Callable[[str], type], indexes: dict[str, pd.Index]) -> Any:
    if not isinstance(node, list):
        return node
    tag, *parts = node
    if tag == "array":
        return arrays[parts[0]]
    if tag == "record":
        name, items = parts
        return kinds(name)(**{key: _decode(item, arrays, kinds, indexes) for key, item in items.items()})
    key = repr(node) if tag == "index" else ""  # regions' tables have the same labels, which are slow to make
    if key not in indexes:
        value = _BUILDERS[tag](*[_decode(x, arrays, kinds, indexes) if type(x) is list else x for x in parts])
        if not key:
            return value
        indexes[key] = value
    return indexes[key].view()
