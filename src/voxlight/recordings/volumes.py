"""Runs and events from a table with a label for each volume."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from voxlight.data.errors import InputError
from voxlight.data.tables import RUN_KEY, as_text, complete
from voxlight.io.files import is_path, refuse_shell_order
from voxlight.io.images import Scan
from voxlight.io.tables import TableSource, read_samples


class Piece(NamedTuple):
    """The volumes of one run: the place of its image, and where they lie in that."""

    image: int
    volumes: slice


def labelled_runs(samples: TableSource, scans: Sequence[Scan]) -> tuple[list[Piece], list[pd.DataFrame]]:
    """Cut the table, and the images with it, wherever the image or the run changes."""
    name = str(samples) if is_path(samples) else "The table of samples"
    table = read_samples(samples)
    images = np.repeat(np.arange(len(scans)), [scan.n_volumes for scan in scans])
    if len(table) != len(images):
        raise InputError(
            f"{name} has {len(table)} rows, but there are {len(images)} volumes. "
            "Give a header, and then one row for each volume, in the images' order."
        )
    refuse_shell_order([scan.path for scan in scans], "the rows of the samples")
    keys = pd.DataFrame({key: complete(table, key).map(as_text) for key in RUN_KEY if key in table}, index=table.index)
    starts = np.flatnonzero(_changes(keys.assign(image=images)))
    if "run" in keys and (again := keys.iloc[starts].duplicated()).any():
        row = again.idxmax()
        raise InputError(
            f"In {name}, run {keys.run[row]} starts again in row {row + 1}. "
            "Each run must be one stretch of one image's volumes, in the order of their acquisition."
        )
    pieces, tables = [], []
    for start, stop in zip(starts, [*starts[1:], len(table)], strict=True):
        first = int(np.searchsorted(images, images[start]))
        pieces.append(Piece(int(images[start]), slice(int(start) - first, int(stop) - first)))
        tables.append(table.iloc[start:stop].reset_index(drop=True))
    return pieces, tables


def stretches(volumes: pd.DataFrame, label: str, tr: float, start_s: float) -> pd.DataFrame:
    """Make an event of each stretch of volumes with one label, keeping the columns that are constant in it.

    >>> stretches(pd.DataFrame({"condition": ["a", "a", "b"]}), "condition", 2.0, 0.0).to_dict("list")
    {'condition': ['a', 'b'], 'onset': [0.0, 4.0], 'duration': [4.0, 2.0]}
    """
    changes = _changes(volumes[[key for key in dict.fromkeys([label, "block"]) if key in volumes]].map(as_text))
    groups = volumes.groupby(np.cumsum(changes))
    events = groups.first().where(groups.nunique(dropna=False) == 1)
    events = events.drop(columns=[key for key in events if key != label and events[key].isna().all()])
    return events.assign(onset=start_s + tr * np.flatnonzero(changes), duration=tr * groups.size())


def _changes(table: pd.DataFrame) -> np.ndarray:
    values = table.to_numpy()
    return np.append(True, (values[1:] != values[:-1]).any(axis=1))
