"""From BOLD files and their events to a Series."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from voxlight.data.errors import InputError
from voxlight.data.notes import Note
from voxlight.data.tables import as_text
from voxlight.io.events import check_events_fit, fill_durations, read_events, review_events
from voxlight.io.files import as_list, existing_file, is_path
from voxlight.io.images import ImageSource, Scan, open_images
from voxlight.io.masking import MaskSource, choose_space
from voxlight.io.meshes import MeshSource
from voxlight.io.onsets import origin_of
from voxlight.io.slices import Sampling, sampling_times
from voxlight.io.tables import TableSource, standard_names
from voxlight.io.timing import repetition_times, spell_times
from voxlight.io.voxels import read_each
from voxlight.recordings.confounds import load_nuisance
from voxlight.recordings.pairing import key_runs, order_runs, pair_tables
from voxlight.recordings.run import MIN_VOLUMES, Run
from voxlight.recordings.series import Series
from voxlight.recordings.volumes import Piece, labelled_runs, stretches


def load_series(
    bold: ImageSource | Sequence[ImageSource],
    events: TableSource | Sequence[TableSource] | None = None,
    *,
    samples: TableSource | None = None,
    mask: MaskSource = None,
    resample_mask: bool = False,
    mesh: MeshSource = None,
    tr: float | None = None,
    slice_time_ref: float | None = None,
    label: str | None = None,
    confounds: Any = None,
    denoise: str | Sequence[str] | None = None,
    censor: Any = None,
    max_fd_mm: float | None = None,
) -> Series:
    """Read BOLD runs and their events.

    All headers and tables are checked before any voxel is read.

    Parameters
    ----------
    bold : path, nibabel image, or list of them
        A 4-D image for each run, all on one grid; or GIFTI, CIFTI or FreeSurfer series, of which left
        and right ones are paired by name.
    events : path, DataFrame, dict of columns, or list of them
        A table for each run, with ``onset`` and ``duration`` in seconds from the first volume. Tables are
        paired with images by the BIDS entities in their names, and otherwise by order.
    samples : path, DataFrame or dict of columns, optional
        In place of events, a row for each volume of all the images, with its ``condition`` and ``run``.
        Each stretch of one label becomes an event, and one image may then hold several runs.
    mask : path or nibabel image, optional
        The voxels to read. Without it, a mask is computed and the notes say how.
    resample_mask : bool
        Resample a mask that lies on another grid, by nearest neighbour.
    mesh : paths, or what `load_mesh` gives, optional
        The shape of surface data, which a searchlight needs. Volumes are sampled onto it.
    tr : float, optional
        The repetition time in seconds. The default is that of a BIDS sidecar, or else of the header.
    slice_time_ref : float, optional
        The fraction of the repetition time that slice-timing correction aligned the data to. The default is
        what a sidecar or the header records, or else 0.
    label : str, optional
        The column that becomes ``condition``: by default ``trial_type`` of events, and ``condition`` of samples.
    confounds : path, table, array, or list of them, optional
        For each run, or for all runs in one, a row for each volume. `Series.clean` removes them.
    denoise : str or list of str, optional
        The confounds to use: columns, patterns such as "rot_*", or the strategies "simple", "scrubbing",
        "compcor", "ica_aroma" (nilearn's), "motion", "motion24", "all" and "none". The default is "simple"
        for fMRIPrep's tables and "all" for others.
    censor : path, array, or list of them, optional
        For each run, or for all runs in one, 1 for each volume to keep and 0 to censor; or FSL's outlier matrix.
    max_fd_mm : float, optional
        Censor the volumes whose ``framewise_displacement`` in the confounds is higher.

    Returns
    -------
    series : Series
    """
    if (events is None) == (samples is None):
        raise InputError("Give either events, a table for each run, or samples=, a label for each volume.")
    scans = _open_runs(bold)
    times, tr_notes = repetition_times(scans, tr)
    samplings, slice_notes = sampling_times(scans, times, slice_time_ref)
    if samples is None:
        pieces = [Piece(i, slice(0, scan.n_volumes)) for i, scan in enumerate(scans)]
        tables, pairing_notes = _load_events(events, scans, times, "trial_type" if label is None else label)
    else:
        pieces, tables, pairing_notes = _load_labels(samples, scans, times, samplings, label or "condition")
    tables, event_notes = _harmonise(tables, [(part.stop - part.start) * times[i] for i, part in pieces])
    keys, key_notes = key_runs([scans[piece.image] for piece in pieces], tables)
    nuisances, nuisance_notes = load_nuisance(scans, confounds, denoise, censor, max_fd_mm)
    space, mask_notes = choose_space(scans, mask, resample=resample_mask, mesh=mesh)
    data, runs = read_each(scans, space), []
    for place in order_runs(keys):
        i, part = pieces[place]
        name = scans[i].name + (f" (run {keys[place]['run']})" if len(pieces) > len(scans) else "")
        timing = {"slice_times_s": samplings[i].voxel_times_s(space), "start_s": samplings[i].start_s}
        extras: dict[str, Any] = timing | vars(nuisances[i].part(part))
        runs.append(Run(data[i][part], times[i], tables[place], keys[place], name, **extras))
    _refuse_copies(runs)
    count = f"{len(runs)} BOLD runs were" if len(runs) > 1 else "One BOLD run was"
    method = Note("method", "input", f"{count} analysed (repetition time {spell_times(times)}).")
    notes = (*mask_notes, *tr_notes, *slice_notes, *pairing_notes, *event_notes, *key_notes, *nuisance_notes)
    return Series(tuple(runs), space, (method, *notes))


def run_lengths_s(bold: ImageSource | Sequence[ImageSource], tr: float | None) -> list[float]:
    """Give the length of each run, from its header."""
    scans = _open_runs(bold)
    return [scan.n_volumes * time for scan, time in zip(scans, repetition_times(scans, tr)[0], strict=True)]


def _open_runs(bold: ImageSource | Sequence[ImageSource]) -> list[Scan]:
    scans = open_images(bold, "bold")
    for scan in scans:
        if not scan.is_series or scan.n_volumes < MIN_VOLUMES:
            raise InputError(
                f"{scan.name} has shape {scan.image.shape}, which is not a time series. Give a 4-D image for "
                "each run. For images that are already estimates, use load_patterns (--betas)."
            )
    return scans


def _load_events(
    events: Any, scans: list[Scan], times: list[float], label: str
) -> tuple[list[pd.DataFrame], list[Note]]:
    """Read the table of each scan, in the scans' order."""
    sources = [existing_file(item, "events") if is_path(item) else item for item in as_list(events, "events")]
    origins = [origin_of(source) for source in sources]
    order, notes = pair_tables(scans, origins, "events")
    tables = []
    for scan, tr, i in zip(scans, times, order, strict=True):
        path = origins[i].path
        name = str(path) if is_path(sources[i]) else f"events[{i}]" + (f" (from {path})" if path else "")
        tables.append(read_events(sources[i], name, label))
        check_events_fit(tables[-1], name, scan.name, scan.n_volumes, tr)
    return tables, [*notes, *dict.fromkeys(note for origin in origins for note in origin.notes)]


def _load_labels(
    samples: TableSource, scans: list[Scan], times: list[float], samplings: list[Sampling], label: str
) -> tuple[list[Piece], list[pd.DataFrame], list[Note]]:
    pieces, parts = labelled_runs(samples, scans)
    name, tables = str(samples) if is_path(samples) else "the samples", []
    for (i, _), part in zip(pieces, parts, strict=True):
        if len(part) < MIN_VOLUMES:
            raise InputError(
                f"{name} gives {scans[i].name} a run of {len(part)} volumes, which is not a time series. "
                "Check the column 'run'. For images that are already estimates, use load_patterns (--betas)."
            )
        volumes = part.rename(columns=standard_names(part, [label]))
        tables.append(read_events(stretches(volumes, label, times[i], samplings[i].start_s), name, label))
    text = (
        "Each stretch of volumes with one label was taken as an event, shown while those volumes were acquired. "
        "If the labels are already shifted for the haemodynamic lag, estimate from volumes with no further shift."
    )
    return pieces, tables, [Note("choice", "events", text)]


def _harmonise(tables: list[pd.DataFrame], lengths_s: list[float]) -> tuple[list[pd.DataFrame], list[Note]]:
    """Spell labels alike in all runs, fill in durations, and warn of what looks like a slip."""
    if not all(pd.api.types.is_numeric_dtype(table.condition) for table in tables):
        tables = [table.assign(condition=table.condition.map(as_text, na_action="ignore")) for table in tables]
    tables, notes = fill_durations(tables)
    return tables, [*notes, *review_events(tables, lengths_s)]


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
