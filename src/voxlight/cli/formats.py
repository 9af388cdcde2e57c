"""The flags that say how to read BIDS folders, timing files, confounds and other programs' estimates."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from cyclopts import Parameter

import voxlight as vx
from voxlight.cli.options import INPUT, SERIES, Files, Names
from voxlight.data.errors import InputError


@Parameter(name="*", group=INPUT)
@dataclass(frozen=True, kw_only=True)
class Runs:
    """Which runs of a BIDS folder to read.

    Parameters
    ----------
    subject
        With --bids, the subject; needed where there are several.
    session
        With --bids, the sessions; all unless given.
    task
        With --bids, the task; needed where several have events.
    run
        With --bids, the runs; all unless given.
    space
        With --bids, the space of the preprocessed images. With --feat, standard or native.
    select
        With --bids, other entities, each as KEY=LABEL, as in res=2.
    derivatives
        With --bids, the folder of preprocessed images, or none; fMRIPrep's unless given.
    participant_columns
        With --bids, the columns of participants.tsv to add to the samples.
    """

    subject: Names = None
    session: Names = None
    task: Names = None
    run: Names = None
    space: str | None = None
    select: Names = None
    derivatives: str | None = None
    participant_columns: Names = None

    def keywords(self) -> dict[str, Any]:
        """Give the options that were set, as `load_bids` takes them."""
        options = given(self)
        if self.select:
            options["select"] = assignments(self.select, "--select", "KEY=LABEL")
        return options | ({"derivatives": False} if self.derivatives == "none" else {})


@Parameter(name="*", group=INPUT)
@dataclass(frozen=True, kw_only=True)
class Timing:
    """Other programs' timing files, in place of --events.

    Parameters
    ----------
    fsl_events
        FSL's three-column files, named after their label and run, or each as LABEL=FILE.
    afni_events
        AFNI's timing files, named after their label, or each as LABEL=FILE. With --afni, they place single trials.
    afni_times
        What a single column in --afni-events holds: a row for each run, onsets across runs, or 0 and 1.
    duration_s
        The duration of --afni-events that have none: seconds, married, or LABEL=SECONDS for each label.
    spm_events
        SPM's multiple-conditions .mat file of each run.
    spm_units
        The units of --spm-events. scans needs --tr.
    """

    fsl_events: Names = None
    afni_events: Names = None
    afni_times: Literal["local", "global", "volumes"] | None = None
    duration_s: Names = None
    spm_events: Files = None
    spm_units: Literal["secs", "scans"] | None = None

    def tables(self, bold: Any, tr: float | None) -> Any:
        """Read the events of each run."""
        from voxlight.recordings.loading import run_lengths_s

        if self.fsl_events:
            return vx.fsl_events(labelled(self.fsl_events))
        if self.spm_events:
            return vx.spm_events(self.spm_events, units=self.spm_units, tr=tr if self.spm_units == "scans" else None)
        lengths = run_lengths_s(bold, tr) if self.afni_times in ("global", "volumes") else None
        files = labelled(self.afni_events or ())
        return vx.afni_events(files, duration_s=self._durations(), times=self.afni_times, run_lengths_s=lengths)

    def _durations(self) -> Any:
        if self.duration_s is None:
            return None
        if len(self.duration_s) == 1 and "=" not in self.duration_s[0]:
            return _number(self.duration_s[0])
        pairs = assignments(self.duration_s, "--duration-s", "LABEL=SECONDS")
        return {label: _number(text) for label, text in pairs.items()}


@Parameter(name="*", group=SERIES)
@dataclass(frozen=True, kw_only=True)
class Preprocessing:
    """What the preprocessing left to allow for.

    Parameters
    ----------
    slice_time_ref
        The fraction of the repetition time that slice-timing correction aligned to; the files' own unless given.
    confounds
        A table or motion file for each run, or one for all. With --bids, fMRIPrep's unless given.
    denoise
        What to remove: columns, patterns, simple, scrubbing, compcor, ica_aroma, motion, motion24, all or none.
    censor
        For each run, or for all in one, 1 for each volume to keep and 0 to censor; or FSL's outlier matrix.
    max_fd_mm
        Censor the volumes whose framewise_displacement in the confounds is higher.
    """

    slice_time_ref: float | None = None
    confounds: Files = None
    denoise: Names = None
    censor: Files = None
    max_fd_mm: float | None = None


@Parameter(name="*", group=INPUT)
@dataclass(frozen=True, kw_only=True)
class Estimates:
    """Which estimates to read, and how they are labelled.

    Parameters
    ----------
    name_regex
        With --spm, --feat or --afni, the names to keep. Named groups become columns.
    basis
        With --spm or --afni, the basis function to read, numbered as that program does.
    single_trials
        With --afni, take a stimulus's coefficients as its trials.
    variable
        With --array, the matrix in a .mat or .npz file, as in Y or data.betas.
    columns
        With --array, the file's own labels, each as COLUMN=NAME, as in run=partVec.
    transpose
        With --array, the file holds features × samples.
    voxel_order
        With --array and --mask, C if the voxels were taken in NumPy, and F if in MATLAB.
    """

    name_regex: str | None = None
    basis: int | None = None
    single_trials: bool = False
    variable: str | None = None
    columns: Names = None
    transpose: bool = False
    voxel_order: Literal["C", "F"] | None = None

    def keywords(self) -> dict[str, Any]:
        """Give the options that were set, as the loaders take them."""
        options = {"order" if name == "voxel_order" else name: value for name, value in given(self).items()}
        return options | ({"columns": assignments(self.columns, "--columns", "COLUMN=NAME")} if self.columns else {})


def given(flags: object) -> dict[str, Any]:
    """Give the fields that were set."""
    return {name: value for name, value in vars(flags).items() if value is not None and value is not False}


def assignments(texts: Sequence[str], flag: str, form: str) -> dict[str, str]:
    """Read words such as res=2.

    >>> assignments(["res=2", "acq=mb"], "--select", "KEY=LABEL")
    {'res': '2', 'acq': 'mb'}
    """
    found: dict[str, str] = {}
    for text in texts:
        key, _, value = text.partition("=")
        if not key or not value or key in found:
            raise InputError(f"{flag} has {text!r}. Write {form}, once for each.")
        found[key] = value
    return found


def labelled(texts: Sequence[str]) -> list[str] | dict[str, list[str]]:
    """Read files, or words such as face=ev1.txt, of which a label may have one for each run."""
    is_named = ["=" in text and not Path(text).exists() for text in texts]
    if not any(is_named):
        return list(texts)
    if not all(is_named):
        raise InputError(f"{texts[is_named.index(False)]} has no label, but other files have. Write LABEL=FILE.")
    files: dict[str, list[str]] = {}
    for text in texts:
        label, _, path = text.partition("=")
        files.setdefault(label, []).append(path)
    return files


def _number(text: str) -> float | str:
    try:
        return text if text == "married" else float(text)
    except ValueError as error:
        raise InputError(f"--duration-s has {text!r}. Give a number of seconds, or married.") from error
