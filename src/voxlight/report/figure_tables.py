"""The numbers that a figure draws, read back from it as one table."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.collections import LineCollection, PathCollection, PolyCollection, QuadMesh
from matplotlib.container import BarContainer
from matplotlib.patches import StepPatch
from matplotlib.ticker import FixedLocator

_COLUMNS = ["panel", "series", "label", "mark", "x", "y", "value", "x_name", "y_name", "x_axis", "y_axis"]

Marks = Iterator[tuple[Any, str, dict[str, Any]]]


def tabulate_map(values: Any) -> pd.DataFrame:
    """List the features that have a value."""
    shown = np.flatnonzero(np.isfinite(values))
    return pd.DataFrame({"feature": shown, "value": np.asarray(values)[shown]})


def tabulate_figure(figure: Any) -> pd.DataFrame:
    """Give a row for each point, bar, corner of a band, and cell. Places that stand for names have those too."""
    tables = []
    for number, axes in enumerate(each for each in figure.axes if each.get_label() != "<colorbar>"):
        title = next((axes.get_title(side) for side in ("center", "left") if axes.get_title(side)), number + 1)
        for series, (artist, mark, columns) in enumerate([*_lines(axes), *_bars(axes), *_shapes(axes)], 1):
            name = "" if artist.get_label().startswith("_") else artist.get_label()
            table = pd.DataFrame(columns).assign(panel=title, series=series, label=name, mark=mark)
            for key, axis in (("x", axes.xaxis), ("y", axes.yaxis)):
                table[f"{key}_axis"] = axis.get_label_text()
                if key in table and isinstance(axis.get_major_locator(), FixedLocator):
                    names = dict(
                        zip(axis.get_ticklocs(), [tick.get_text() for tick in axis.get_ticklabels()], strict=False)
                    )
                    table[f"{key}_name"] = table[key].round().map(names)
            tables.append(table)
    whole = pd.concat(tables, ignore_index=True) if tables else pd.DataFrame()
    return whole[[name for name in _COLUMNS if name in whole]]


def _lines(axes: Any) -> Marks:
    for line in axes.lines:
        x, y = line.get_xydata().T
        on_x, on_y = line.get_transform().contains_branch_separately(axes.transData)
        if on_x or on_y:
            columns = {key: own for key, own, used in (("x", x, on_x), ("y", y, on_y)) if used}
            yield line, "point" if line.get_linestyle() == "None" else "line", columns


def _bars(axes: Any) -> Marks:
    for bars in (each for each in axes.containers if isinstance(each, BarContainer) and len(each)):
        boxes = np.array([bar.get_bbox().extents for bar in bars]).T
        upright = bars.orientation != "horizontal"
        x, y = (boxes[0::2].mean(axis=0), boxes[3]) if upright else (boxes[2], boxes[1::2].mean(axis=0))
        yield bars, "bar", {"x": x, "y": y, "value": bars.datavalues}
    for steps in (each for each in axes.patches if isinstance(each, StepPatch)):
        heights, edges, _ = steps.get_data()
        yield steps, "bar", {"x": (edges[:-1] + edges[1:]) / 2, "y": heights}


def _shapes(axes: Any) -> Marks:
    for shape in axes.collections:
        if isinstance(shape, QuadMesh):
            corners = np.asarray(shape.get_coordinates())
            x, y = ((corners[:-1, :-1] + corners[1:, 1:]) / 2).reshape(-1, 2).T
            yield shape, "cell", {"x": x, "y": y, "value": np.asarray(shape.get_array()).ravel()}
        elif isinstance(shape, PathCollection):
            x, y = np.asarray(shape.get_offsets()).T
            yield shape, "point", {"x": x, "y": y} | ({} if shape.get_array() is None else {"value": shape.get_array()})
        elif isinstance(shape, LineCollection | PolyCollection) and len(shape.get_paths()):
            x, y = np.vstack([path.vertices for path in shape.get_paths()]).T
            yield shape, "segment" if isinstance(shape, LineCollection) else "band", {"x": x, "y": y}
    for image in (each for each in axes.images if np.ndim(each.get_array()) == 2):
        values, (left, right, bottom, top) = image.get_array(), image.get_extent()
        rows, columns = (
            (each.ravel() + 0.5) / size for each, size in zip(np.indices(values.shape), values.shape, strict=True)
        )
        y = top + rows * (bottom - top) if image.origin == "upper" else bottom + rows * (top - bottom)
        yield image, "cell", {"x": left + columns * (right - left), "y": y, "value": values.ravel()}
