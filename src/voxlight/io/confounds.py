"""The nuisance regressors of a run, and the volumes to censor."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from voxlight.data.errors import InputError, listing, unknown
from voxlight.data.tables import as_numbers, as_text
from voxlight.io.bids import read_json

_MOTION = ("trans_x", "trans_y", "trans_z", "rot_x", "rot_y", "rot_z")
_TISSUES = ("csf", "white_matter")
_EXPANSIONS = ("", "_derivative1", "_power2", "_derivative1_power2")
_MOTION_24 = tuple(name + ending for name in _MOTION for ending in _EXPANSIONS)
_COSINES = "cosine*"
# The first four are nilearn's load_confounds_strategy, with its defaults.
STRATEGIES: dict[str, tuple[str, ...]] = {
    "simple": (_COSINES, *_MOTION_24, *_TISSUES),
    "scrubbing": (_COSINES, *_MOTION_24, *(name + ending for name in _TISSUES for ending in _EXPANSIONS)),
    "compcor": (_COSINES, *_MOTION_24),
    "ica_aroma": (_COSINES, *_TISSUES),
    "motion": _MOTION,
    "motion24": _MOTION_24,
    "all": ("*",),
    "none": (),
}
SCRUB_FD_MM, SCRUB_DVARS, SCRUB_VOLUMES = 0.5, 1.5, 5
_DUMMY = re.compile(r"non_?steady_?state", re.IGNORECASE)
_SPIKE = re.compile(r"motion_outlier|non_?steady_?state", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class Confounds:
    """A run's table of confounds as it was read, its name for messages, and its file."""

    table: pd.DataFrame
    name: str
    path: Path | None


def default_denoising(confounds: Confounds) -> str:
    """Use every column, unless the table is fMRIPrep's, which offers far more than anyone should remove."""
    return "simple" if {"std_dvars", *_MOTION, *_TISSUES} <= set(confounds.table) else "all"


def choose_confounds(
    confounds: Confounds, denoise: Sequence[str], max_fd_mm: float | None, censored: NDArray[np.bool_]
) -> tuple[pd.DataFrame, NDArray[np.bool_]]:
    """Pick the regressors that some strategies, columns and patterns name, and add to the censored volumes."""
    table, name = confounds.table, confounds.name
    wanted = [term for word in denoise for term in _terms(word, confounds)]
    chosen = {key: _column(table, key, name) for key in wanted}
    spikes = [key for key in table.columns.tolist() if _DUMMY.match(key) or (_SPIKE.match(key) and key in chosen)]
    outliers = censored | np.any([_column(table, key, name) > 0 for key in spikes], axis=0)
    if "scrubbing" in denoise:
        moved = _column(table, "framewise_displacement", name) > (max_fd_mm or SCRUB_FD_MM)
        outliers |= _drop_short_stretches(moved | (_column(table, "std_dvars", name) > SCRUB_DVARS))
    elif max_fd_mm is not None:
        outliers |= _column(table, "framewise_displacement", name) > max_fd_mm
    return _fill({key: own for key, own in chosen.items() if key not in spikes}, outliers, name), outliers


def censored_volumes(table: pd.DataFrame, name: str) -> NDArray[np.bool_]:
    """Read AFNI's column of 1 (keep) and 0 (censor), or the column for each outlier that FSL writes.

    >>> censored_volumes(pd.DataFrame({"1": [1, 0, 1, 1]}), "afni").tolist()
    [False, True, False, False]
    """
    fix = "Give one column with 1 to keep a volume and 0 to censor it, or a column with one 1 for each outlier."
    ones = (table == 1).to_numpy()
    if not (valid := ones | (table == 0).to_numpy()).all():
        row, place = np.argwhere(~valid)[0]
        raise InputError(f"Row {row + 1} of {name} holds {as_text(table.iloc[row, place])!r}. {fix}")
    if (ones.sum(axis=0) == 1).all():
        return np.asarray(ones.any(axis=1))
    if ones.shape[1] > 1:
        raise InputError(f"{name} has {ones.shape[1]} columns, which do not each mark one volume. {fix}")
    if ones.mean() < 0.5:
        raise InputError(f"{name} would censor {(~ones).sum()} of {len(ones)} volumes, and may be inverted. {fix}")
    return ~ones[:, 0]


def _terms(word: str, confounds: Confounds) -> list[str]:
    """List the columns that a word stands for."""
    columns = confounds.table.columns.tolist()
    if word not in STRATEGIES and not re.search(r"[*?]", word):
        if _base(word) not in columns and word not in columns:
            raise unknown("strategy or column", word, [*STRATEGIES, *columns], confounds.name)
        return [word]
    terms = []
    for term in STRATEGIES.get(word, (word,)):
        if word in ("motion", "motion24") and columns == list("123456"):
            # Programs order and scale the six parameters differently, which a regression does not notice.
            term = term.replace(_base(term), str(_MOTION.index(_base(term)) + 1))
        candidates = columns if re.search(r"[*?]", term) else [term] * (term in columns)
        matches = [key for key in candidates if fnmatchcase(key, term)] or [term] * (_base(term) in columns)
        # A short run has no cosines.
        if not matches and (term != _COSINES or word == term):
            raise InputError(
                f"{confounds.name} has no column {term!r}, which denoise={word!r} needs. "
                f"Give denoise= (--denoise) other strategies, or some of its columns: {listing(columns)}."
            )
        terms += matches
    return terms + (_compcor(confounds) if word == "compcor" else [])


def _compcor(confounds: Confounds) -> list[str]:
    """List the anatomical components from the combined mask of white matter and CSF."""
    sidecar = confounds.path and confounds.path.with_suffix(".json")
    described = read_json(sidecar) if sidecar and sidecar.is_file() else {}
    components = [key for key in confounds.table if key.startswith("a_comp_cor_")]
    if not (combined := [key for key in components if described.get(key, {}).get("Mask") == "combined"]):
        raise InputError(
            f"denoise='compcor' needs the JSON file that fMRIPrep writes beside {confounds.name}, to tell which "
            "components come from the combined mask. Restore it, or name the columns, as in 'a_comp_cor_0[0-4]*'."
        )
    return combined


def _base(key: str) -> str:
    return key.removesuffix("_power2").removesuffix("_derivative1")


def _column(table: pd.DataFrame, key: str, name: str) -> NDArray[np.floating]:
    """Give a column as numbers. A derivative or square that the table lacks is computed as fMRIPrep does."""
    if key not in table:
        if _base(key) == key:
            raise unknown("column", key, table.columns, name)
        if key.endswith("_power2"):
            return _column(table, key.removesuffix("_power2"), name) ** 2
        return np.diff(_column(table, _base(key), name), prepend=np.nan)
    cells = table[key]
    values = as_numbers(cells)
    wrong = pd.notna(cells.array) & ~np.isfinite(values)
    if wrong.any() and len(words := cells[wrong][~cells[wrong].map(as_text).str.lower().isin(["nan", "na"])]):
        raise InputError(
            f"Column {key!r} of {name} holds {as_text(words.iloc[0])!r} in row {words.index[0] + 1}. "
            "Give a finite number, or choose other columns with denoise= (--denoise)."
        )
    return values


def _fill(chosen: dict[str, NDArray[np.floating]], outliers: NDArray[np.bool_], name: str) -> pd.DataFrame:
    """Give the first row of a difference the second's value, as nilearn does. Censored rows need none."""
    values = np.array([*chosen.values()]).reshape(len(chosen), len(outliers)).T
    values[0] = np.where(np.isnan(values[0]), values[1], values[0])
    missing = np.isnan(values)
    if len(gaps := np.argwhere(missing & ~outliers[:, None])):
        raise InputError(
            f"Column {[*chosen][gaps[0, 1]]!r} of {name} has no value in row {gaps[0, 0] + 1}. "
            "Give it one, censor that volume, or choose other columns with denoise= (--denoise)."
        )
    means = values.sum(axis=0, where=~missing) / np.maximum((~missing).sum(axis=0), 1)
    return pd.DataFrame(np.where(missing, means, values), columns=[*chosen])


def _drop_short_stretches(outliers: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Also censor stretches of too few good volumes (Power et al. 2014)."""
    stretch = np.cumsum(outliers)
    return outliers | (np.bincount(stretch, weights=~outliers)[stretch] < SCRUB_VOLUMES)


def displacement(table: pd.DataFrame) -> NDArray[np.floating] | None:
    """Give a table's framewise displacement, or that of its motion on a sphere of 50 mm, if it names either."""
    if "framewise_displacement" in table:
        return as_numbers(table["framewise_displacement"])
    if not all(key in table for key in _MOTION):
        return None
    return np.repeat([1.0, 50.0], 3) @ np.abs(np.diff([as_numbers(table[key]) for key in _MOTION], prepend=np.nan))
