"""An exact copy of a result in one NPZ file, without pickle.

Each array is a member, named for its field. The member `_LAYOUT` is JSON that holds everything else, as
plain values and ``[tag, ...]`` lists. Any dataclass of arrays, tables and plain values can be stored.
"""

import io
import json
from collections.abc import Callable, Mapping
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np
import pandas as pd

_LAYOUT = "layout.json"

Arrays = dict[str, Any]


def pack(record: object) -> bytes:
    """Make the content of the NPZ file."""
    arrays: Arrays = {}
    layout = json.dumps(_encode(record, "", arrays, {}))
    arrays[_LAYOUT] = np.frombuffer(layout.encode(), dtype=np.uint8)
    file = io.BytesIO()
    np.savez(file, **arrays)
    return file.getvalue()


def unpack(content: bytes, kinds: Callable[[str], type]) -> Any:
    """Rebuild what was packed. Only the dataclasses that ``kinds`` gives for their names are ever constructed."""
    with np.load(io.BytesIO(content), allow_pickle=False) as arrays:
        layout = json.loads(arrays[_LAYOUT].tobytes())
        return _decode(layout, dict(arrays), kinds)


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
        return [tag, *(_encode(item, f"{path}.{i}", arrays, shared) for i, item in enumerate(items))]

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
    if isinstance(value, Mapping):
        return "dict", *value.items()
    if isinstance(value, tuple | list):
        return "tuple" if isinstance(value, tuple) else "list", *value
    if isinstance(value, pd.DataFrame):
        return "table", value.index, value.columns, *(column.rename(None) for _, column in value.items())
    if isinstance(value, pd.RangeIndex):
        return "range", value.start, value.stop, value.step, value.name
    if isinstance(value, pd.Index):
        return "index", pd.Series(value, dtype=value.dtype).rename(None), value.name
    if isinstance(value, pd.Interval):
        return "interval", value.left, value.right, value.closed
    if isinstance(value, pd.Series) and value.name is not None:
        return "series", value.rename(None), value.index, value.name
    if isinstance(value, pd.Series) and isinstance(value.dtype, pd.CategoricalDtype):
        return "categories", value.cat.codes.to_numpy(), value.cat.categories, value.cat.ordered
    if isinstance(value, pd.Series):
        native = isinstance(value.dtype, np.dtype) and value.dtype != object
        return "column", value.to_numpy() if native else value.tolist(), str(value.dtype)
    if isinstance(value, np.ndarray):
        return "objects", value.shape, *value.flat
    return "text", str(value)


def _table(index: pd.Index, names: pd.Index, *columns: pd.Series) -> pd.DataFrame:
    table = pd.DataFrame(dict(enumerate(columns)), index=range(len(index)))
    return table.set_axis(index).set_axis(names, axis="columns")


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
    "categories": lambda *parts: pd.Series(pd.Categorical.from_codes(*parts)),
    "series": lambda values, index, name: values.set_axis(index).rename(name),
    "column": lambda values, dtype: pd.Series(values, dtype=dtype),
}


def _decode(node: Any, arrays: Mapping[str, Any], kinds: Callable[[str], type]) -> Any:
    if not isinstance(node, list):
        return node
    tag, *parts = node
    if tag == "array":
        return arrays[parts[0]]
    if tag == "record":
        name, items = parts
        return kinds(name)(**{key: _decode(item, arrays, kinds) for key, item in items.items()})
    return _BUILDERS[tag](*(_decode(part, arrays, kinds) for part in parts))
