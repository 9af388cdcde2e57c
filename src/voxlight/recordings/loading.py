"""From BOLD files and their events to a Series."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from voxlight.data.errors import InputError
from voxlight.data.notes import Note
from voxlight.data.tables import as_text
from voxlight.io.events import check_events_fit, fill_durations, read_events, review_events
from voxlight.io.files import as_list, existing_file, is_path
from voxlight.io.images import ImageSource, Scan, open_images
from voxlight.io.masking import choose_space
from voxlight.io.tables import TableSource
from voxlight.io.timing import repetition_times, spell_times
from voxlight.io.voxels import read_each
from voxlight.recordings.pairing import key_runs, order_runs, pair_events
from voxlight.recordings.run import Run
from voxlight.recordings.series import Series

_MIN_VOLUMES = 5


def load_series(
    bold: ImageSource | Sequence[ImageSource],
    events: TableSource | Sequence[TableSource],
    *,
    mask: ImageSource | None = None,
    tr: float | None = None,
    label: str = "trial_type",
) -> Series:
    """Read BOLD runs and their events.

    All headers and tables are checked before any voxel is read.

    Parameters
    ----------
    bold : path, nibabel image, or list of them
        A 4-D image for each run, all on one grid.
    events : path, DataFrame, dict of columns, or list of them
        A table for each run, with ``onset`` and ``duration`` in seconds from the first volume. Tables are
        paired with images by the BIDS entities in their names, and otherwise by order.
    mask : path or nibabel image, optional
        The voxels to read. Without it, a mask is computed and the notes say how.
    tr : float, optional
        The repetition time in seconds. The default is that of a BIDS sidecar, or else of the header.
    label : str
        The column of the events that becomes ``condition``.

    Returns
    -------
    series : Series
    """
    scans = open_images(bold, "bold")
    for scan in scans:
        if scan.image.ndim != 4 or scan.n_volumes < _MIN_VOLUMES:
            raise InputError(
                f"{scan.name} has shape {scan.image.shape}, which is not a time series. Give a 4-D image for "
                "each run. For images that are already estimates, use load_patterns (--betas)."
            )
    times, tr_notes = repetition_times(scans, tr)
    tables, event_notes = _load_events(events, scans, times, label)
    keys, key_notes = key_runs(scans, tables)
    space, mask_notes = choose_space(scans, mask)
    data = read_each(scans, space.mask)
    runs = tuple(Run(data[i], times[i], tables[i], keys[i], scans[i].name) for i in order_runs(keys))
    _refuse_copies(runs)
    count = f"{len(runs)} BOLD runs were" if len(runs) > 1 else "One BOLD run was"
    method = Note("method", "input", f"{count} analysed (repetition time {spell_times(times)}).")
    return Series(runs, space, (method, *mask_notes, *tr_notes, *event_notes, *key_notes))


def _load_events(
    events: TableSource | Sequence[TableSource], scans: list[Scan], times: list[float], label: str
) -> tuple[list[pd.DataFrame], list[Note]]:
    """Read the table of each scan, in the scans' order."""
    sources = as_list(events, "events")
    paths: list[Path | None] = [existing_file(source, "events") if is_path(source) else None for source in sources]
    order, notes = pair_events(scans, paths)
    tables = []
    for scan, tr, i in zip(scans, times, order, strict=True):
        name = str(paths[i] or f"events[{i}]")
        tables.append(read_events(sources[i], name, label))
        check_events_fit(tables[-1], name, scan.name, scan.n_volumes, tr)
    if not all(pd.api.types.is_numeric_dtype(table.condition) for table in tables):
        tables = [table.assign(condition=table.condition.map(as_text, na_action="ignore")) for table in tables]
    tables, duration_notes = fill_durations(tables)
    lengths_s = [scan.n_volumes * tr for scan, tr in zip(scans, times, strict=True)]
    return tables, [*notes, *duration_notes, *review_events(tables, lengths_s)]


def _refuse_copies(runs: Sequence[Run]) -> None:
    """Refuse one run under two names, which would put test data into training."""
    seen: dict[bytes, Run] = {}
    for run in runs:
        first = seen.setdefault(run.data[len(run.data) // 2].tobytes(), run)
        if first is not run and np.array_equal(first.data, run.data, equal_nan=True):
            raise InputError(
                f"{first.name} and {run.name} hold the same values within the mask. "
                "Give each run once, and a mask that lies in the brain."
            )
