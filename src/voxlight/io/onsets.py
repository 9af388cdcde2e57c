"""Events from the timing files of FSL, AFNI and SPM."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd

from voxlight.data.errors import InputError, listing, positive_number, unknown
from voxlight.data.notes import Note, warn
from voxlight.io.bids import ACQUISITION, entities, stem
from voxlight.io.cells import read_bare
from voxlight.io.files import as_list, existing_file, natural_order, read_text, refuse_repeats, refuse_shell_order
from voxlight.io.matlab import elements, read_mat, texts

File: TypeAlias = str | os.PathLike[str]
LabelledFiles: TypeAlias = File | Sequence[File] | Mapping[str, Any]

_COLUMNS = ["onset", "duration", "trial_type"]
_RUN = re.compile(r"(?<![a-z])run[-_]?(\d+)", re.IGNORECASE)
_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
# 3dDeconvolve's "30*5,3:12" is an onset of 30 s with the amplitudes 5 and 3, and a duration of 12 s.
_AFNI_EVENT = re.compile(rf"({_NUMBER})(?:[*x]({_NUMBER}(?:[,*x]{_NUMBER})*))?(?::({_NUMBER}))?")


@dataclass(frozen=True)
class Origin:
    """Where a table of events came from. It travels in ``table.attrs["origin"]``, to pair the table with its image.

    ``ordered`` says that the tables follow the runs from first to last, whatever the order of the user's files.
    """

    path: Path | None = None
    entities: Mapping[str, str] = field(default_factory=dict)
    ordered: bool = False
    notes: tuple[Note, ...] = ()


def origin_of(source: object) -> Origin:
    """Say where a table, or the path of one, came from."""
    if isinstance(source, Path):
        return Origin(source, entities(source))
    return source.attrs.get("origin", Origin()) if isinstance(source, pd.DataFrame) else Origin()


def fsl_events(files: LabelledFiles) -> list[pd.DataFrame]:
    """Read FSL's three-column files: onset, duration and weight, in a file for each condition and run.

    Parameters
    ----------
    files : list of paths, or dict
        In a list, each file's name gives its label, and its name or folder gives its run (``face_run-2.txt``).
        A dict maps each label to its files, which name their runs or else are in the runs' order.

    Returns
    -------
    events : list of DataFrame
        A table for each run, for `load_series`. Rows of weight 0 are left out.
    """
    labelled = labelled_files(files)
    named = [_run_entities(path) for _, path in labelled]
    runs: dict[str, list[tuple[str, Path]]] = {}
    if all("run" in found for found in named):
        shared = [key for key in ACQUISITION if all(key in found for found in named)]
        for item, found in zip(labelled, named, strict=True):
            runs.setdefault(" ".join(found[key] for key in shared), []).append(item)
    else:
        runs = _runs_by_order(labelled)
    groups = list(runs.values())
    return [_fsl_run(groups[i]) for i in natural_order(list(runs))]


def afni_events(
    files: LabelledFiles,
    *,
    duration_s: float | Mapping[str, float] | Literal["married"] | None = None,
    times: Literal["local", "global", "volumes"] | None = None,
    run_lengths_s: Sequence[float] | None = None,
) -> list[pd.DataFrame]:
    """Read AFNI's timing files, of which each holds one condition in all runs.

    Parameters
    ----------
    files : list of paths, or dict
        A file for each label. In a list, a file's name is its label.
    duration_s : float, dict or "married", optional
        The duration of events that have none in their file, for all labels or for each. With "married", the
        last number of ``onset*a,b`` is the duration, as for dmBLOCK.
    times : {"local", "global", "volumes"}, optional
        A row of onsets for each run; onsets from the start of the first run; or a 0 or 1 for each volume.
        It is needed only for a single column of numbers, which can be any of these.
    run_lengths_s : list of float, optional
        The length of each run, for "global" and "volumes".

    Returns
    -------
    events : list of DataFrame
        A table for each run, for `load_series`. Married amplitudes are kept as columns.
    """
    if times not in (None, "local", "global", "volumes"):
        raise unknown("kind of times", times, ["local", "global", "volumes"])
    if (run_lengths_s is not None) != (times in ("global", "volumes")):
        raise InputError("run_lengths_s= goes with times='global' or 'volumes'. Give both, or neither.")
    labelled = labelled_files(files)
    read = [read_afni_timing(path, times, run_lengths_s) for _, path in labelled]
    _check_afni_files(labelled, read, duration_s, times)
    tables = [
        _with_durations(table, label, path, duration_s, replace=times == "volumes")
        for (label, path), (table, _) in zip(labelled, read, strict=True)
    ]
    events, notes = pd.concat(tables, ignore_index=True), []
    if n_fillers := (events.onset < 0).sum():
        text = f"{n_fillers} negative times were left out, as in AFNI. Give a table of events to keep them."
        notes.append(Note("choice", "events", text))
    events = events[events.onset >= 0]
    events = events.drop(columns=[key for key in events if key.startswith("amplitude") and events[key].isna().all()])
    notes += _unused_weights([key for key in events if key.startswith("amplitude")])
    origin = Origin(None, {}, True, tuple(notes))
    columns = {key: values.to_numpy() for key, values in events.items()}
    runs = columns.pop("run")
    return [_finish({key: own[runs == i + 1] for key, own in columns.items()}, origin) for i in range(read[0][1])]


def spm_events(
    files: File | Sequence[File], *, units: Literal["secs", "scans"] | None = None, tr: float | None = None
) -> list[pd.DataFrame]:
    """Read SPM's multiple-conditions files, which hold the cell arrays ``names``, ``onsets`` and ``durations``.

    Parameters
    ----------
    files : path or list of paths
        A .mat file for each run.
    units : {"secs", "scans"}
        The "Units for design" of the SPM batch. It must be given, as the files do not record it.
    tr : float, optional
        The repetition time in seconds, for "scans". The first scan is 0.

    Returns
    -------
    events : list of DataFrame
        A table for each run, for `load_series`.
    """
    if units not in ("secs", "scans"):
        raise InputError(
            f"units is {units!r}, and SPM's conditions files do not record theirs. "
            "Give units='secs' or 'scans' (--spm-units), as in the SPM batch."
        )
    if (tr is not None) != (units == "scans"):
        raise InputError("tr= (--tr) goes with units='scans'. Give both, or neither.")
    step_s = 1.0 if tr is None else positive_number("tr", tr)
    return [_spm_run(existing_file(source, "conditions"), step_s) for source in as_list(files, "conditions")]


def labelled_files(files: LabelledFiles) -> list[tuple[str, Path]]:
    """List each file with its label: its key in a dict, or else its name less its run and BIDS entities."""
    if isinstance(files, Mapping):
        labelled = [(str(label), Path(path)) for label, paths in files.items() for path in as_list(paths, label)]
    else:
        labelled = [(_label(Path(path)), Path(path)) for path in as_list(files, "timing files")]
    if not labelled:
        raise InputError("No timing files were given. Give a file for each label.")
    refuse_repeats([path for _, path in labelled], "the timing files")
    return labelled


def read_afni_timing(
    path: Path, times: str | None = None, run_lengths_s: Sequence[float] | None = None
) -> tuple[pd.DataFrame, int]:
    """Read one file's events in its own order, each with its run counted from 1, and count the runs."""
    lines = enumerate(read_text(existing_file(path, "timing"), "timing").splitlines(), 1)
    rows = [(line, words) for line, text in lines if (words := text.partition("#")[0].split())]
    if times is None and len(rows) > 1 and all(len(words) == 1 and words[0].strip("*") for _, words in rows):
        raise InputError(
            f"{path} is a single column, which may hold one onset for each run, onsets across all runs, or a 0 "
            "or 1 for each volume. Give times='local', 'global' or 'volumes' (--afni-times)."
        )
    events = [
        {"run": run, **_afni_event(word, line, path)}
        for run, (line, words) in enumerate(rows, 1)
        for word in words
        if word.strip("*")
    ]
    table = pd.DataFrame(events) if events else pd.DataFrame(columns=["run", "onset", "duration"], dtype=float)
    if run_lengths_s is None:
        return table, len(rows)
    edges = np.cumsum([0, *(positive_number("A run's length", length) for length in run_lengths_s)])
    if times == "volumes":
        table = _marked_volumes(table.onset.to_numpy(), edges, path)
    if (table.onset >= edges[-1]).any():
        raise InputError(f"{path} has an onset of {table.onset.max():g} s, but the runs end at {edges[-1]:g} s.")
    runs = np.maximum(np.searchsorted(edges, table.onset + 1e-6, side="right"), 1)
    onsets = (table.onset - edges[runs - 1]).round(6) + 0.0
    return table.assign(run=runs, onset=onsets), len(run_lengths_s)


def _check_afni_files(
    labelled: list[tuple[str, Path]], read: list[tuple[pd.DataFrame, int]], duration_s: Any, times: str | None
) -> None:
    for (_, path), (_, n_runs) in zip(labelled, read, strict=True):
        if n_runs != read[0][1]:
            raise InputError(
                f"{path} has {n_runs} rows, but {labelled[0][1]} has {read[0][1]}. "
                "Give each a row for every run, with * where the run has no such event."
            )
    if all(table.empty for table, _ in read):
        raise InputError(f"{listing(path for _, path in labelled)} hold no events. Check the files.")
    for label in duration_s if isinstance(duration_s, Mapping) else ():
        if label not in dict(labelled):
            raise unknown("label", label, dict(labelled), "the timing files")
    if duration_s is not None and all(table.duration.notna().all() for table, _ in read) and times != "volumes":
        raise InputError("duration_s= (--duration-s) does not apply: the timing files give every duration. Remove it.")


def _afni_event(word: str, line: int, path: Path) -> dict[str, float]:
    if not (match := _AFNI_EVENT.fullmatch(word)):
        raise InputError(
            f"Line {line} of {path} has {word!r}. Write onset, onset:duration or onset*amplitude:duration, "
            "with decimal points and with spaces between events, or * for none."
        )
    amplitudes = re.split(r"[,*x]", match[2]) if match[2] else []
    married = {f"amplitude_{i}": float(value) for i, value in enumerate(amplitudes, 1)}
    return {"onset": float(match[1]), "duration": float(match[3] or "nan"), **married}


def _marked_volumes(marks: np.ndarray, edges: np.ndarray, path: Path) -> pd.DataFrame:
    tr = edges[-1] / max(len(marks), 1)
    if not np.isin(marks, (0, 1)).all() or not np.allclose(edges / tr, np.round(edges / tr), rtol=0, atol=1e-4):
        raise InputError(f"{path} has {len(marks)} values, which are not a 0 or 1 for each volume of all the runs.")
    return pd.DataFrame({"onset": np.flatnonzero(marks) * tr, "duration": tr})


def _with_durations(table: pd.DataFrame, label: str, path: Path, duration_s: Any, *, replace: bool) -> pd.DataFrame:
    given = duration_s.get(label) if isinstance(duration_s, Mapping) else duration_s
    married = [key for key in table if key.startswith("amplitude")]
    if given == "married":
        if married and table.duration.isna().all():
            table = table.assign(duration=table[married[-1]]).drop(columns=married[-1])
    elif given is not None:
        seconds = 0.0 if given == 0 else positive_number("duration_s", given)
        table = table.assign(duration=seconds if replace else table.duration.fillna(seconds))
    if (table.duration.isna() & (table.onset >= 0)).any():
        raise InputError(
            f"{path} has onsets without a duration, which AFNI takes from the response model. Give "
            f"duration_s= (--duration-s) for {label!r}: 4 for BLOCK(4), 0 for GAM, or 'married' for onset*duration."
        )
    return table.assign(trial_type=label)


def _label(path: Path) -> str:
    rest = _RUN.sub("", re.sub(rf"(?<![^_])({'|'.join(ACQUISITION)})-[A-Za-z0-9+]+", "", stem(path)))
    if not (label := re.sub(r"_+", "_", rest).strip("_-.")):
        raise InputError(f"The name of {path} holds no label. Give a dict of labels and files (LABEL=FILE).")
    return label


def _run_entities(path: Path) -> dict[str, str]:
    """Read a timing file's entities. Its run may also be spelled run2, or be in one of its two nearest folders."""
    numbers = [match[1] for part in reversed(path.parts[-3:]) if (match := _RUN.search(part))]
    return entities(path) | ({"run": str(int(numbers[0]))} if numbers else {})


def _runs_by_order(labelled: list[tuple[str, Path]]) -> dict[str, list[tuple[str, Path]]]:
    by_label: dict[str, list[Path]] = {}
    for label, path in labelled:
        by_label.setdefault(label, []).append(path)
    if len({len(paths) for paths in by_label.values()}) > 1:
        counts = ", ".join(f"{len(paths)} for {label!r}" for label, paths in by_label.items())
        raise InputError(
            f"The timing files do not all name their run, and there are {counts}. Put run-<number> in each "
            "name, or give each label a file for every run, with '0 0 0' where it has no events."
        )
    for paths in by_label.values():
        refuse_shell_order(paths, "the tables of events")
    runs = zip(*by_label.values(), strict=True)
    return {str(run): list(zip(by_label, paths, strict=True)) for run, paths in enumerate(runs)}


def _fsl_run(labelled: list[tuple[str, Path]]) -> pd.DataFrame:
    parts = [_three_columns(path) for _, path in labelled]
    onsets, durations, weights = np.concatenate(parts).T
    labels = np.repeat([label for label, _ in labelled], [len(part) for part in parts])
    weighted = {} if (weights == 1).all() else {"weight": weights}
    named = [_run_entities(path) for _, path in labelled]
    shared = {key: value for key, value in named[0].items() if all(found.get(key) == value for found in named)}
    origin = Origin(labelled[0][1], shared, True, tuple(_unused_weights(list(weighted))))
    return _finish({"onset": onsets, "duration": durations, "trial_type": labels, **weighted}, origin)


def _three_columns(path: Path) -> np.ndarray:
    """Read the rows of one of FSL's files that have a weight."""
    if path.is_file() and not read_text(path, "timing").strip():
        return np.empty((0, 3))
    rows = read_bare(existing_file(path, "timing"), "timing")
    if rows is None or rows.shape[1] != 3 or not np.isfinite(rows).all():
        fault = "a header" if rows is None else "a missing value" if rows.shape[1] == 3 else f"{rows.shape[1]} columns"
        raise InputError(
            f"{path} is not a three-column file: it has {fault}. Give onset, duration and weight on each line."
        )
    return rows[rows[:, 2] != 0]


def _spm_run(path: Path, step_s: float) -> pd.DataFrame:
    content = read_mat(path, ["names", "onsets", "durations"])
    names = texts(content["names"])
    onsets, durations = (elements(content[key], len(names)) for key in ("onsets", "durations"))
    if not len(names) == len(onsets) == len(durations):
        raise InputError(
            f"{path} has {len(names)} names, {len(onsets)} cells of onsets and {len(durations)} of durations. "
            "Give one of each for every condition."
        )
    parts = []
    for name, own, lengths in zip(names, onsets, durations, strict=True):
        try:
            starts = np.ravel(np.asarray(own, dtype=float))
            spans = np.broadcast_to(np.ravel(lengths).astype(float), starts.shape)
        except (TypeError, ValueError) as error:
            raise InputError(
                f"In {path}, {name!r} has {np.size(own)} onsets and {np.size(lengths)} durations. "
                "Give numbers: one duration, or one for each onset."
            ) from error
        # A lone NaN is the usual stand-in for a condition that did not occur.
        parts.append(step_s * np.array([starts, spans])[:, : 0 if starts.size == 1 and np.isnan(starts[0]) else None])
    labels = np.repeat(names, [part.shape[1] for part in parts])
    return _finish(dict(zip(_COLUMNS, [*np.hstack(parts), labels], strict=True)), Origin(path, entities(path)))


def _unused_weights(columns: list[str]) -> list[Note]:
    if not columns:
        return []
    text = (
        f"The timing files weight their events. The weights were kept as {listing(columns)}, but every event was "
        "modelled with a height of 1. Leave out any file that is a parametric modulator, not a condition."
    )
    return [warn("events", text)]


def _finish(columns: dict[str, np.ndarray], origin: Origin) -> pd.DataFrame:
    order = np.argsort(columns["onset"], kind="stable")
    table = pd.DataFrame({key: columns[key][order] for key in (*_COLUMNS, *columns)}, copy=False)
    table.attrs["origin"] = origin
    return table
