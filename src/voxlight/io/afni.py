"""The coefficients in the buckets that 3dDeconvolve and 3dREMLfit write."""

import html
import os
import re
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from voxlight.data.errors import InputError, listing, unknown, whole_number
from voxlight.data.notes import Note
from voxlight.data.patterns import Patterns
from voxlight.io.estimates import Fit, read_fits
from voxlight.io.files import as_list
from voxlight.io.images import Scan, open_image
from voxlight.io.masking import MaskSource
from voxlight.io.meshes import MeshSource
from voxlight.io.onsets import LabelledFiles, labelled_files, read_afni_timing
from voxlight.io.tables import TableSource

# -bucket writes "face#0_Coef", and -cbucket and -Rbeta write "face#0".
_COEFFICIENT = re.compile(r"(.+)#(\d+)(?:_Coef)?")
# Drift, contrasts, and afni_proc.py's names for motion and for the columns of -ortvec.
_NOT_A_CONDITION = re.compile(r"Run#\d+Pol|.*_GLT|.*\[\d+\]|(roll|pitch|yaw|dS|dL|dP)(_\d+)?")
_AFNI_EXTENSION = 4


def load_afni(
    buckets: str | os.PathLike[str] | Sequence[str | os.PathLike[str]],
    *,
    basis: int | None = None,
    single_trials: bool = False,
    timing: LabelledFiles | None = None,
    name_regex: str | None = None,
    samples: TableSource | None = None,
    mask: MaskSource = None,
    resample_mask: bool = False,
    mesh: MeshSource = None,
) -> Patterns:
    """Read one pattern for each stimulus coefficient, by the sub-bricks' labels.

    Statistics, contrasts, drift and motion coefficients are left out.

    Parameters
    ----------
    buckets : path or list of paths
        BRIK/HEAD data sets, or NIfTI files that AFNI wrote. Each is a run, unless the options say otherwise.
    basis : int, optional
        Of several coefficients for each stimulus, as from TENT or SPMG2, the one to read, from 0.
    single_trials : bool
        Take a stimulus's coefficients as its trials, as from -stim_times_IM.
    timing : list of paths, or dict, optional
        For one bucket of single trials, the timing file of each stimulus to read, with a row for each run.
        It gives each trial its ``run`` and ``onset``.
    name_regex, samples, mask, resample_mask, mesh
        As for `load_spm`. Without a mask, one is computed.

    Returns
    -------
    patterns : Patterns
    """
    paths = [Path(bucket).expanduser() for bucket in as_list(buckets, "buckets")]
    trials = single_trials or timing is not None
    if trials and basis is not None:
        raise InputError("basis= (--basis) does not apply to single trials. Give one or the other.")
    if timing is not None and len(paths) > 1:
        raise InputError(f"timing= describes one bucket, and {len(paths)} were given. Give single_trials=True instead.")
    fits = []
    for path in paths:
        file = path.with_name(f"{path.name.rstrip('.')}.HEAD") if re.search(r"\+\w+\.?$", path.name) else path
        table = _coefficients(open_image(file, "bucket")).assign(file=file, source=str(file))
        table, notes = (table, []) if trials else _choose_basis(table, basis, file)
        table = table if timing is None else _with_timing(table, timing, file)
        fits.append(Fit(table.drop(columns="number"), file, None, notes))
    return read_fits(fits, "AFNI", name_regex, samples, mask=mask, resample_mask=resample_mask, mesh=mesh)


def _labels(scan: Scan) -> list[str]:
    header = scan.image.header
    if hasattr(header, "get_volume_labels"):
        return list(header.get_volume_labels() or [])
    for extension in getattr(header, "extensions", []):
        text = extension.content.decode(errors="replace") if extension.get_code() == _AFNI_EXTENSION else ""
        if match := re.search(r'atr_name="BRICK_LABS"[^>]*>(.*?)</AFNI_atr>', text, re.DOTALL):
            # A long attribute is written as several quoted strings.
            return html.unescape("".join(re.findall(r'"([^"]*)"', match[1]))).rstrip("~").split("~")
    return []


def _coefficients(scan: Scan) -> pd.DataFrame:
    labels = _labels(scan)
    matches = [(i, match) for i, label in enumerate(labels) if (match := _COEFFICIENT.fullmatch(label))]
    rows = [(match[1], int(match[2]), i) for i, match in matches if not _NOT_A_CONDITION.fullmatch(match[1])]
    if not rows or len(labels) != scan.n_volumes:
        raise InputError(
            f"{scan.name} has {scan.n_volumes} sub-bricks with the labels {listing(labels, 6) or 'missing'}, not "
            "coefficients such as 'face#0_Coef'. Label its volumes in a table, with load_patterns (--betas)."
        )
    table = pd.DataFrame(rows, columns=["condition", "number", "volume"])
    if (twice := table.duplicated(["condition", "number"])).any():
        raise InputError(
            f"{scan.name} has several sub-bricks called {labels[table.volume[twice.idxmax()]]!r}. "
            "Give the bucket of each run apart, or label its volumes in a table, with load_patterns (--betas)."
        )
    return table


def _choose_basis(table: pd.DataFrame, basis: int | None, path: Path) -> tuple[pd.DataFrame, list[Note]]:
    last = int(table.number.max())
    if basis is None and last > 0:
        raise InputError(
            f"{path} has {last + 1} coefficients for {table.condition[table.number.idxmax()]!r}. If they are trials "
            "(-stim_times_IM), give timing= or single_trials=True (--afni-events, --single-trials). If they are "
            f"basis functions or modulators, choose one with basis= (--basis), from 0 to {last}."
        )
    chosen = 0 if basis is None else whole_number("basis", basis, 0, last)
    notes = [Note("method", "input", f"Each stimulus's coefficient #{chosen} was used.")] if last else []
    return table[table.number == chosen], notes


def _with_timing(table: pd.DataFrame, timing: LabelledFiles, path: Path) -> pd.DataFrame:
    """Give each trial its run and onset. -stim_times_IM numbers trials in the order of their file."""
    parts, n_runs = [], set()
    for label, file in labelled_files(timing):
        if not len(own := table[table.condition == label].sort_values("number")):
            error = unknown("stimulus", label, table.condition.unique(), str(path))
            raise InputError(f"{error} Label the timing files with a dict (LABEL=FILE).")
        events, n_rows = read_afni_timing(file, "local")
        events = events[events.onset >= 0]
        n_runs.add(n_rows)
        if len(events) != len(own):
            raise InputError(
                f"{file} has {len(events)} events, but {path} has {len(own)} coefficients for {label!r}. "
                "Give the timing file that 3dDeconvolve was given."
            )
        parts.append(own.assign(source=events.run.to_numpy(), onset=events.onset.to_numpy()))
    trials = pd.concat(parts).sort_values(["source", "onset"], kind="stable")
    # Global times are one column too, and would make a run of each trial.
    is_column = trials.groupby(["condition", "source"]).size().max() == 1
    rising = all((part.onset.diff().dropna() > 0).all() for part in parts)
    if len(n_runs) > 1 or (is_column and rising and max(n_runs) > 1):
        raise InputError(
            f"The timing files of {path} do not all have one row for each run. Convert global times with "
            "timing_tool.py -global_to_local, or give single_trials=True and each trial's run in samples=."
        )
    return trials
