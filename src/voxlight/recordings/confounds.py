"""Giving each image its confounds and its censored volumes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from voxlight.data.errors import InputError, listing, positive_number
from voxlight.data.notes import Note, warn
from voxlight.data.tables import as_text
from voxlight.io.confounds import (
    SCRUB_DVARS,
    SCRUB_FD_MM,
    STRATEGIES,
    Confounds,
    censored_volumes,
    choose_confounds,
    default_denoising,
    displacement,
)
from voxlight.io.files import as_list, existing_file, is_path, refuse_shell_order
from voxlight.io.images import Scan
from voxlight.io.onsets import origin_of
from voxlight.io.tables import read_numbers
from voxlight.recordings.pairing import pair_tables


@dataclass(frozen=True, eq=False)
class RunConfounds:
    """The regressors to remove from an image's volumes, and the volumes to leave out. See `Run`."""

    confounds: pd.DataFrame | None = None
    outliers: NDArray[np.bool_] | None = None
    motion_mm: NDArray[np.floating] | None = None

    def part(self, volumes: slice) -> "RunConfounds":
        """Keep some of the volumes."""
        return RunConfounds(
            None if self.confounds is None else self.confounds.iloc[volumes].reset_index(drop=True),
            None if self.outliers is None else self.outliers[volumes],
            None if self.motion_mm is None else self.motion_mm[volumes],
        )


def load_nuisance(
    scans: Sequence[Scan], confounds: Any, denoise: str | Sequence[str] | None, censor: Any, max_fd_mm: float | None
) -> tuple[list[RunConfounds], list[Note]]:
    """Read what `load_series` was given, in the scans' order."""
    for name, value in (("denoise", denoise), ("max_fd_mm", max_fd_mm)):
        if value is not None and confounds is None:
            raise InputError(f"{name}= chooses from tables of confounds, and there are none. Give confounds= too.")
    if confounds is not None and is_path(word := as_list(confounds, "confounds")[0]) and str(word) in STRATEGIES:
        raise InputError(f"confounds= takes tables, and {str(word)!r} is a strategy. Give it as denoise= (--denoise).")
    limit = None if max_fd_mm is None else positive_number("max_fd_mm", max_fd_mm)
    marked, notes = _censored(scans, censor)
    if confounds is None:
        return [RunConfounds(None, volumes if volumes.any() else None) for volumes in marked], notes
    tables, pairing_notes = _tables(scans, confounds, "confounds")
    words, choice_notes = _denoising(tables, denoise)
    found = []
    for scan, table, volumes in zip(scans, tables, marked, strict=True):
        if "ica_aroma" in words and "AROMA" not in scan.name:
            raise InputError(
                f"denoise='ica_aroma' is for fMRIPrep's desc-smoothAROMAnonaggr images, and {scan.name} is none. "
                "Give those images, or another strategy."
            )
        regressors, outliers = choose_confounds(table, words, limit, volumes)
        _check_room(regressors, outliers, table.name)
        found.append(
            RunConfounds(
                regressors if regressors.size else None, outliers if outliers.any() else None, displacement(table.table)
            )
        )
    return found, [*_describe(found, words, limit), *choice_notes, *pairing_notes, *notes]


def _censored(scans: Sequence[Scan], censor: Any) -> tuple[list[NDArray[np.bool_]], list[Note]]:
    if censor is None:
        return [np.zeros(scan.n_volumes, dtype=bool) for scan in scans], []

    def marks(table: pd.DataFrame, name: str) -> pd.DataFrame:
        return pd.DataFrame({"censored": censored_volumes(table, name)})

    tables, notes = _tables(scans, censor, "censor", marks)
    return [each.table.censored.to_numpy() for each in tables], notes


def _tables(scans: Sequence[Scan], given: Any, what: str, convert: Any = None) -> tuple[list[Confounds], list[Note]]:
    """Read a table for each scan, or cut one that covers them all, as AFNI writes it."""
    sources = as_list(given, what)
    if all(isinstance(item, int | float | np.number | np.bool_) for item in sources):
        sources = [sources]
    read = []
    for i, source in enumerate(sources):
        path = existing_file(source, what) if is_path(source) else None
        name = str(path or f"{what}[{i}]")
        table = read_numbers(source, what)
        read.append(Confounds(convert(table, name) if convert else table, name, path))
    ends = np.cumsum([scan.n_volumes for scan in scans])
    if len(read) == 1 < len(scans):
        (whole,) = read
        _check_length(whole, ends[-1], f"the {len(scans)} images together have")
        refuse_shell_order([scan.path for scan in scans], f"the rows of {whole.name}")
        parts = [whole.table.iloc[end - scan.n_volumes : end] for scan, end in zip(scans, ends, strict=True)]
        return [Confounds(part.reset_index(drop=True), whole.name, whole.path) for part in parts], []
    order, notes = pair_tables(scans, [origin_of(each.path) for each in read], what)
    for scan, i in zip(scans, order, strict=True):
        _check_length(read[i], scan.n_volumes, f"{scan.name} has")
    return [read[i] for i in order], [note for note in notes if note.kind == "warning"]


def _check_length(confounds: Confounds, n_volumes: int, owner: str) -> None:
    if len(confounds.table) != n_volumes:
        raise InputError(
            f"{confounds.name} has {len(confounds.table)} rows, but {owner} {n_volumes} volumes. Give each image "
            "a table with a row for each volume; if volumes were removed from the image, remove their rows."
        )


def _denoising(tables: Sequence[Confounds], denoise: str | Sequence[str] | None) -> tuple[list[str], list[Note]]:
    if denoise is not None:
        words = [as_text(word) for word in as_list(denoise, "denoise")]
        if "none" in words and len(words) > 1:
            raise InputError(f"denoise is {listing(words)}. Give 'none' alone, or leave it out.")
        return words, []
    word = "simple" if any(default_denoising(table) == "simple" for table in tables) else "all"
    what = {
        "simple": "nilearn's 'simple' strategy: cosines, 24 motion terms, and the white-matter and CSF signals",
        "all": "all the columns of their tables",
    }
    text = f"The confounds were {what[word]}. Give denoise= (--denoise) to choose others."
    return [word], [Note("choice", "confounds", text)]


def _check_room(regressors: pd.DataFrame, outliers: NDArray[np.bool_], name: str) -> None:
    if regressors.shape[1] + outliers.sum() >= len(outliers) - 3:
        raise InputError(
            f"{name} gives {regressors.shape[1]} confounds and {outliers.sum()} censored volumes, which leave nothing "
            f"of a run of {len(outliers)} volumes. Choose fewer with denoise= (--denoise), or leave the run out."
        )


def _describe(found: Sequence[RunConfounds], words: list[str], max_fd_mm: float | None) -> list[Note]:
    columns = [set() if each.confounds is None else set(each.confounds) for each in found]
    notes = []
    if any(columns) and words != ["all"]:
        notes.append(Note("method", "confounds", f"Confounds were chosen as {listing(words)}."))
    if "scrubbing" in words or max_fd_mm:
        dvars = f" or a standardised DVARS above {SCRUB_DVARS:g}" if "scrubbing" in words else ""
        text = f"Volumes with a framewise displacement above {max_fd_mm or SCRUB_FD_MM:g} mm{dvars} were outliers."
        notes.append(Note("method", "confounds", text))
    # Cosines, components and spikes are numbered, and their number rightly differs between runs.
    uneven = sorted(key for key in set.union(*columns) - set.intersection(*columns) if not key[-1].isdigit())
    if uneven:
        text = f"Only some runs have the confounds {listing(uneven, 5)}, and each run was cleaned of its own."
        notes.append(warn("confounds", f"{text} Give denoise= (--denoise) to use the same in all."))
    return notes
