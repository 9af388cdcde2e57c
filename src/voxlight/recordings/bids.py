"""From a BIDS folder to a Series."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

from voxlight.data.errors import InputError, listing
from voxlight.data.notes import Note, warn
from voxlight.data.tables import column
from voxlight.io.bids import ACQUISITION, entities, sidecar_value
from voxlight.io.datasets import KEYWORDS, Dataset, companion, find_runs, open_dataset
from voxlight.io.estimates import common_mask
from voxlight.io.files import as_list
from voxlight.io.hemispheres import pair_hemispheres
from voxlight.io.participants import load_participants
from voxlight.recordings.loading import load_series
from voxlight.recordings.series import Series

Labels: TypeAlias = str | int | Sequence[str | int] | None

_CONFOUNDS = ("_desc-confounds_timeseries.tsv", "_desc-confounds_regressors.tsv")
_MASKS = ("_desc-brain_mask.nii.gz", "_desc-brain_mask.nii")


def load_bids(
    folder: str | os.PathLike[str],
    *,
    subject: Labels = None,
    session: Labels = None,
    task: Labels = None,
    run: Labels = None,
    space: str | None = None,
    select: Mapping[str, Labels] | None = None,
    derivatives: str | os.PathLike[str] | bool | None = None,
    participant_columns: str | Sequence[str] | None = None,
    **options: Any,
) -> Series:
    """Read runs from a BIDS data set, as fMRIPrep preprocessed them if it did.

    Parameters
    ----------
    folder : path
        The top folder of the raw data set, or of fMRIPrep's outputs inside its ``derivatives``.
    subject, task : label or list of labels, optional
        Needed where there are several.
    session, run : label or list of labels, optional
        All of them by default.
    space : str, optional
        Such as "MNI152NLin2009cAsym", "T1w" or "fsaverage5"; "native" for files that name none. Needed where
        there are several.
    select : dict, optional
        Other entities, as in ``{"res": 2, "acq": "mb4"}``.
    derivatives : path or bool, optional
        The folder of preprocessed images. By default fMRIPrep's is looked for; False takes the raw images.
    participant_columns : str or list of str, optional
        The columns of ``participants.tsv`` to add to the samples.
    **options
        Those of `load_series`. The mask and the confounds are fMRIPrep's unless given.

    Returns
    -------
    series : Series
    """
    dataset = open_dataset(folder, derivatives)
    named = dict(zip(KEYWORDS, (subject, session, task, run, space), strict=True))
    wanted = {key: value for key, value in named.items() if value is not None}
    if twice := set(wanted) & set(select or {}):
        raise InputError(f"{listing(twice)} is given both in select= and as a keyword. Give it once.")
    if "ica_aroma" in as_list(options.get("denoise"), "denoise"):
        wanted["desc"] = "smoothAROMAnonaggr"
    files, notes = find_runs(dataset, wanted | dict(select or {}))
    firsts = [files[group[0]] for group in pair_hemispheres(files)]
    traits = _traits(dataset, firsts, participant_columns)
    options = {name: value for name, value in options.items() if value is not None}
    if "events" not in options and "samples" not in options:
        options["events"] = [_events(dataset, file) for file in firsts]
    if dataset.is_preprocessed:
        for supply in (_brain_mask, _confounds, _repetition_time, _slice_reference):
            found, more = supply(dataset, firsts, options)
            options, notes = options | found, notes + more
    series = load_series(files, **options)
    runs = [replace(each, events=each.events.assign(**traits[str(each.key["subject"])])) for each in series.runs]
    return replace(series, runs=tuple(runs), notes=(*_describe(dataset, firsts), *series.notes, *notes))


def _events(dataset: Dataset, file: Path) -> Path:
    if (found := dataset.events(file)) is None:
        fix = "Add its _events.tsv, or leave the run out with task= or run= (--task, --run)."
        if dataset.is_preprocessed and dataset.raw == dataset.images:
            fix = "Events lie in the raw data set: give that as the folder, and this as derivatives= (--derivatives)."
        raise InputError(f"{dataset.raw} has no events for {file.name}. {fix}")
    return found


def _traits(dataset: Dataset, files: list[Path], names: str | Sequence[str] | None) -> dict[str, dict[str, Any]]:
    """Look up the wanted columns of participants.tsv for each subject."""
    subjects = [entities(file)["sub"] for file in files]
    if names is None:
        return {subject: {} for subject in subjects}
    table, where = load_participants(dataset.raw).set_index("subject"), str(dataset.raw / "participants.tsv")
    if absent := [subject for subject in subjects if subject not in table.index]:
        raise InputError(f"{where} has no row for sub-{absent[0]}, only for {listing(table.index)}. Add one.")
    columns = {name: column(table, name, where) for name in as_list(names, "participant_columns")}
    if taken := {"condition", "onset", "duration", "block", "session", "run"} & set(columns):
        raise InputError(f"The samples have their own column {listing(taken)}. Rename that of {where}.")
    return {subject: {name: values[subject] for name, values in columns.items()} for subject in subjects}


def _companions(files: list[Path], endings: Sequence[str], keys: Sequence[str], option: str) -> list[Path]:
    """Find a file for every run, or for none."""
    found = [companion(file, endings, keys) for file in files]
    if any(found) and not all(found):
        raise InputError(
            f"{files[found.index(None)]} has no *{endings[0]} beside it, though other runs have. "
            f"Restore it, leave the run out, or give {option}= (--{option})."
        )
    return [path for path in found if path]


def _brain_mask(dataset: Dataset, files: list[Path], options: dict[str, Any]) -> tuple[dict[str, Any], list[Note]]:
    if "mask" in options or options.get("resample_mask") or files[0].name.endswith((".gii", ".dtseries.nii")):
        return {}, []
    if not (masks := _companions(files, _MASKS, (*ACQUISITION, "space", "cohort", "res"), "mask")):
        return {}, []
    text = "The mask was the voxels within the brain masks of all the runs. Give mask= (--mask) to choose others."
    return {"mask": common_mask(masks)}, [Note("choice", "mask", text)]


def _confounds(dataset: Dataset, files: list[Path], options: dict[str, Any]) -> tuple[dict[str, Any], list[Note]]:
    if "confounds" in options:
        return {}, []
    if tables := _companions(files, _CONFOUNDS, (*ACQUISITION, "rec"), "confounds"):
        return {"confounds": tables}, []
    text = f"{dataset.images} has no confounds for these runs, so none were removed. Give confounds= (--confounds)."
    return {}, [Note("choice", "confounds", text)]


def _repetition_time(dataset: Dataset, files: list[Path], options: dict[str, Any]) -> tuple[dict[str, Any], list[Note]]:
    """Take the raw data's repetition time where the derivatives have no sidecars that give one."""
    if "tr" in options or any(sidecar_value(file, "RepetitionTime") for file in files):
        return {}, []
    found = [sidecar_value(dataset.raw_name(file), "RepetitionTime") for file in files]
    if not found[0] or any(not each or each[0] != found[0][0] for each in found):
        return {}, []
    text = f"The repetition time was read from {found[0][1]}. Give tr= (--tr) to override it."
    return {"tr": found[0][0]}, [Note("choice", "tr", text)]


def _slice_reference(dataset: Dataset, files: list[Path], options: dict[str, Any]) -> tuple[dict[str, Any], list[Note]]:
    """Allow for fMRIPrep's older versions, which corrected to the middle slice and did not record it."""
    recorded = (sidecar_value(file, key) for file in files for key in ("SliceTimingCorrected", "StartTime"))
    if "slice_time_ref" in options or any(recorded):
        return {}, []
    timed = [sidecar_value(dataset.raw_name(file), "SliceTiming") for file in files]
    if not any(timed):
        return {}, []
    fault = f"The sidecars in {dataset.images} do not say whether slice timing was corrected"
    fix = "Give slice_time_ref= (--slice-time-ref): 0.5 if it was corrected to the middle, and 0 if to the start."
    if not all(timed) or not dataset.is_fmriprep:
        raise InputError(f"{fault}, though the raw data have SliceTiming. {fix}")
    text = f"{fault}. It was taken to be, to the middle of the repetition time, as fMRIPrep does by default. {fix}"
    return {"slice_time_ref": 0.5}, [warn("slice timing", text)]


def _describe(dataset: Dataset, files: list[Path]) -> list[Note]:
    found = entities(files[0])
    if dataset.is_preprocessed:
        maker = f" by {dataset.maker}" if dataset.maker else ""
        return [Note("method", "bids", f"Images had been preprocessed{maker} ({found.get('space', 'native')} space).")]
    text = (
        f"The images in {dataset.images} were used as they are, with no correction for motion. "
        "Give derivatives= (--derivatives) to use preprocessed ones."
    )
    return [Note("choice", "bids", text)]
