"""What the readers of SPM's, FSL's and AFNI's estimates share: runs, labels, the mask and the voxels."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np
import pandas as pd

from voxlight.data.errors import InputError, listing
from voxlight.data.notes import Note, warn
from voxlight.data.patterns import Patterns
from voxlight.io.bids import entities
from voxlight.io.files import refuse_repeats
from voxlight.io.images import Scan, open_images, read_mask
from voxlight.io.masking import MaskSource, choose_space
from voxlight.io.meshes import MeshSource
from voxlight.io.tables import TableSource, read_samples, review_labels
from voxlight.io.voxels import read_stacked


@dataclass(frozen=True, eq=False)
class Fit:
    """The estimates of one first-level model.

    ``table`` has a row for each, with the columns ``condition``, ``file``, ``volume`` (within the file), and
    ``source``, which is the same for estimates from one run's data. Its other columns are kept.
    ``path`` is the model's folder or file, whose name may hold BIDS entities. ``opened`` has those of its
    images that were opened already.
    """

    table: pd.DataFrame
    path: Path
    mask: Path | None = None
    notes: list[Note] = field(default_factory=list)
    opened: Mapping[Path, Scan] = field(default_factory=dict)


def read_fits(
    fits: Sequence[Fit],
    program: str,
    name_regex: str | None,
    samples: TableSource | None,
    *,
    mask: MaskSource,
    resample_mask: bool,
    mesh: MeshSource,
) -> Patterns:
    """Read the estimates of some models into patterns. See `load_spm` for the options."""
    refuse_repeats([fit.path for fit in fits], f"the {program} models")
    table, run_notes = _number_runs(fits)
    table, name_notes = _parse_names(table, name_regex)
    table = _add_columns(table, samples)
    files = list(dict.fromkeys(table.file))
    opened = {file: scan for fit in fits for file, scan in fit.opened.items()}
    scans = open_images([opened.get(file, file) for file in files], f"{program} estimates")
    notes = [*dict.fromkeys(note for fit in fits for note in fit.notes), *name_notes, *review_labels(table.condition)]
    masks = [fit.mask for fit in fits if fit.mask and fit.mask.exists()]
    if mask is None and not resample_mask and len(masks) == len(fits):
        mask = common_mask(masks)
        notes.append(Note("choice", "mask", f"The mask was {program}'s own. Give mask= (--mask) to choose another."))
    space, mask_notes = choose_space(scans, mask, resample=resample_mask, mesh=mesh)
    starts = dict(zip(files, np.cumsum([0, *(scan.n_volumes for scan in scans[:-1])]), strict=True))
    data, rows = read_stacked(scans, space), np.array([starts[file] for file in table.file]) + table.volume.to_numpy()
    data = data if np.array_equal(rows, np.arange(len(data))) else data[rows]
    kept, empty_notes = _blank_unestimated(data, table)
    method = Note("method", "input", f"{kept.sum():,} estimates from first-level models in {program} were analysed.")
    columns = table[kept].drop(columns=["file", "volume", "source", "fit"])
    notes = [method, *mask_notes, *notes, *empty_notes, *([] if samples is not None else run_notes)]
    return Patterns(data if kept.all() else data[kept], columns, space=space, notes=notes)


def common_mask(masks: Sequence[Path]) -> Any:
    """Make an image of the voxels that lie within all of some masks."""
    scans = open_images(list(dict.fromkeys(masks)), "brain masks")
    if len(scans) == 1:
        return masks[0]
    selected = np.all([read_mask(scan, scans[0].grid) for scan in scans], axis=0)
    if not selected.any():
        raise InputError(f"No voxel lies within all of {listing(masks, 3)}. Check the runs' registration.")
    return nib.Nifti1Image(selected.astype(np.uint8), scans[0].image.affine)


def _number_runs(fits: Sequence[Fit]) -> tuple[pd.DataFrame, list[Note]]:
    """Key each estimate by the entities in its model's name, or else number the sources in order."""
    named = [entities(fit.path) for fit in fits]
    table = pd.concat([fit.table.assign(fit=i) for i, fit in enumerate(fits)], ignore_index=True)
    keys = {}
    for name, entity in (("subject", "sub"), ("session", "ses"), ("run", "run")):
        if all(entity in found for found in named):
            keys[name] = table.fit.map(lambda i, entity=entity: named[i][entity])
    # Models with one run in their names share it, even if their sources are unknown.
    by_name = "run" in keys and keys["run"].str.isdecimal().all() and all(f.table.source.nunique() == 1 for f in fits)
    by_name = by_name and len({found.get("task") for found in named}) == 1
    keys["run"] = keys["run"].astype(int) if by_name else pd.factorize(table.source)[0] + 1
    text = "Runs were numbered in the order of the models and of their sessions. Give samples= with a column 'run' to"
    notes = [] if by_name or len(fits) == 1 else [Note("choice", "runs", f"{text} override this.")]
    return pd.concat([table[["condition"]].assign(**keys), table.drop(columns="condition")], axis=1), notes


def _parse_names(table: pd.DataFrame, name_regex: str | None) -> tuple[pd.DataFrame, list[Note]]:
    """Keep the estimates whose names match, and make a column of each named group."""
    if name_regex is None:
        return table, []
    try:
        regex = re.compile(name_regex)
    except (re.error, TypeError) as error:
        raise InputError(f"name_regex is {name_regex!r}, which is no regular expression ({error}).") from error
    matches = [regex.fullmatch(name) for name in table.condition]
    kept = np.array([match is not None for match in matches])
    if not kept.any() or {"file", "volume", "source", "fit", "name"} & set(regex.groupindex):
        raise InputError(
            f"name_regex is {name_regex!r}. It must match the whole of some of {listing(table.condition.unique())}, "
            "with groups such as (?P<condition>...) that are not called file, volume, source, fit or name."
        )
    groups = {key: [match[key] for match in matches if match] for key in regex.groupindex}
    if "run" in groups and all(str(run).isdecimal() for run in groups["run"]):
        groups["run"] = [int(run) for run in groups["run"]]
    text = f"The estimates of {listing(table.condition[~kept].unique())} were left out, as name_regex does not match."
    chosen = table[kept].assign(name=table.condition[kept]).assign(**groups).reset_index(drop=True)
    return chosen, [] if kept.all() else [Note("choice", "input", text)]


def _add_columns(table: pd.DataFrame, samples: TableSource | None) -> pd.DataFrame:
    if samples is None:
        return table
    given = read_samples(samples)
    if len(given) != len(table):
        raise InputError(
            f"The table of samples has {len(given)} rows, but there are {len(table)} estimates "
            f"({listing(table.condition, 6)}). Give a row for each, in that order."
        )
    own = {"file", "volume", "source", "fit"}
    return table.assign(**{f"samples_{key}" if key in own else key: given[key] for key in given})


def _blank_unestimated(data: np.ndarray, table: pd.DataFrame) -> tuple[np.ndarray, list[Note]]:
    """Set to NaN the voxels that a model left at 0, and mark the estimates that hold anything."""
    for rows in table.groupby("fit").indices.values():
        data[np.ix_(rows, np.flatnonzero(~data[rows].any(axis=0)))] = np.nan
    kept = np.array([(np.abs(row) > 0).any() for row in data])
    if not kept.any():
        raise InputError(f"{table.file[0]} and the other estimates are 0 or NaN throughout the mask. Check the mask.")
    if kept.all():
        return kept, []
    names = [f"{row.condition} in run {row.run}" for row in table[~kept].itertuples()]
    text = f"{len(names)} estimates are 0 or NaN throughout, as for a condition with no events, and were left out"
    return kept, [warn("input", f"{text}: {listing(names, 5)}.")]
