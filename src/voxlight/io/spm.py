"""The betas of an SPM first-level model."""

import os
import re
from collections.abc import Sequence
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np
import pandas as pd

from voxlight.data.errors import InputError, listing, whole_number
from voxlight.data.notes import Note, warn
from voxlight.data.patterns import Patterns
from voxlight.io.estimates import Fit, read_fits
from voxlight.io.files import as_list, existing_file
from voxlight.io.images import Scan, open_image
from voxlight.io.masking import MaskSource
from voxlight.io.matlab import elements, read_mat, texts
from voxlight.io.meshes import MeshSource
from voxlight.io.tables import TableSource

# spm_fMRI_design names a column "Sn(2) face*bf(1)", and a parametric modulator's "Sn(2) facexrt^1*bf(1)".
_COLUMN = re.compile(r"Sn\((\d+)\) (.*)\*bf\((\d+)\)")


def load_spm(
    models: str | os.PathLike[str] | Sequence[str | os.PathLike[str]],
    *,
    basis: int | None = None,
    name_regex: str | None = None,
    samples: TableSource | None = None,
    mask: MaskSource = None,
    resample_mask: bool = False,
    mesh: MeshSource = None,
) -> Patterns:
    """Read one pattern for each condition of each session of an estimated SPM model.

    Constants, user regressors, parametric modulators and Volterra terms are left out.

    Parameters
    ----------
    models : path or list of paths
        ``SPM.mat`` (version 5 or 7.3) or its folder, which holds the betas.
    basis : int, optional
        The basis function to read, from 1. The default is the canonical HRF; other basis sets need it.
    name_regex : str, optional
        Keeps the conditions whose whole name matches. Each named group becomes a column, so
        ``r"(?P<condition>[a-z]+)_\\d+"`` labels single trials called face_01, face_02 and so on.
    samples : path, DataFrame or dict of columns, optional
        A row for each pattern that is read without it. Its columns are added, or replace those of the same name.
    mask : path or nibabel image, optional
        The voxels to read. The default is the model's own mask, outside which betas are NaN.
    resample_mask : bool
        Resample a mask that lies on another grid, by nearest neighbour.
    mesh : paths, or what `load_mesh` gives, optional
        The surface to sample the betas onto.

    Returns
    -------
    patterns : Patterns
        Each session is a ``run``. Conditions with one event each are in time order, with their ``onset``.
    """
    paths = [Path(model).expanduser() for model in as_list(models, "models")]
    fits = [_fit(existing_file(path / "SPM.mat" if path.is_dir() else path, "SPM model"), basis) for path in paths]
    return read_fits(fits, "SPM", name_regex, samples, mask=mask, resample_mask=resample_mask, mesh=mesh)


def _fit(path: Path, basis: int | None) -> Fit:
    spm = read_mat(path, ["SPM"])["SPM"]
    for key, fault in (("Sess", "is not a first-level fMRI model"), ("Vbeta", "has not been estimated")):
        if not isinstance(spm, dict) or not isinstance(spm.get(key), dict):
            raise InputError(f"{path} {fault}: it has no SPM.{key}. Give a first-level model after its estimation.")
    try:
        names, betas = texts(spm["xX"]["name"]), texts(spm["Vbeta"]["fname"])
        table = _conditions(names, path)
        chosen, notes = _choose_basis(table, texts(spm["xBF"]["name"])[0], basis, path)
        table = _with_onsets(table[table.basis == chosen], spm)
        estimable = _estimable(np.asarray(spm["xX"]["X"], dtype=float))[table.column]
        sources = _sources(spm, path)
        table = table.assign(file=[_beside(path, betas[i]) for i in table.column], source=table.session.map(sources))
    except (KeyError, IndexError, TypeError) as error:
        raise InputError(f"{path} lacks part of an SPM model ({error!r}). Estimate it again in SPM.") from error
    if not estimable.all():
        lost = listing(names[i] for i in table.column[~estimable])
        text = f"{path} cannot estimate {lost}, which have no events or are collinear with other regressors."
        if not estimable.any():
            raise InputError(f"{text} Specify a model in which each condition has its own timing.")
        notes.append(warn("input", f"{text} Their betas were left out."))
    table = table[estimable]
    opened = {file: _open_beta(file, names[i], path) for file, i in zip(table.file, table.column, strict=True)}
    mask = _beside(path, texts(spm["VM"]["fname"])[0]) if isinstance(spm.get("VM"), dict) else None
    table = table.drop(columns=["column", "session", "basis"]).assign(volume=0)
    return Fit(table, path.absolute().parent, mask, notes, opened)


def _conditions(names: list[str], path: Path) -> pd.DataFrame:
    """List the design's columns that model a condition itself."""
    matches = [(i, match) for i, name in enumerate(names) if (match := _COLUMN.fullmatch(name))]
    rows = [(i, int(match[1]), match[2], int(match[3])) for i, match in matches if "*bf(" not in match[2]]
    own = {(session, name) for _, session, name, _ in rows}

    def modulates(session: int, name: str) -> bool:
        parents = (name[: mark.start()] for mark in re.finditer("x", name))
        return bool(re.search(r"\^\d+$", name)) and any((session, parent) in own for parent in parents)

    if not rows:
        raise InputError(f"{path} has no conditions, only {listing(names)}. Read its betas with load_patterns.")
    kept = [row for row in rows if not modulates(row[1], row[2])]
    return pd.DataFrame(kept, columns=["column", "session", "condition", "basis"])


def _choose_basis(table: pd.DataFrame, kind: str, basis: int | None, path: Path) -> tuple[int, list[Note]]:
    order = int(table.basis.max())
    if basis is None and order > 1 and not kind.startswith("hrf"):
        raise InputError(
            f"{path} has {order} betas for each condition ({kind}), and none is the response as a whole. "
            f"Choose one with basis= (--basis), from 1 to {order}."
        )
    chosen = 1 if basis is None else whole_number("basis", basis, 1, order)
    if order == 1:
        return 1, []
    text = f"Of SPM's {order} basis functions ({kind}), the betas of number {chosen} were used."
    return chosen, [Note("method", "input", text)]


def _with_onsets(table: pd.DataFrame, spm: dict[str, Any]) -> pd.DataFrame:
    """Where some conditions are single trials, add their onsets and put them in time order."""
    sessions = elements(spm["Sess"]["U"], np.size(spm["nscan"]))
    onsets = []
    for session, rows in table.groupby("session"):
        given = elements(sessions[session - 1]["ons"], len(rows))
        onsets += [float(np.ravel(own)[0]) if np.size(own) == 1 else np.nan for own in given]
    if np.mean(np.isfinite(onsets)) <= 0.5:
        return table
    step_s = float(spm["xY"]["RT"]) if spm["xBF"]["UNITS"] == "scans" else 1.0
    return table.assign(onset=np.multiply(onsets, step_s)).sort_values(["session", "onset"], kind="stable")


def _estimable(design: np.ndarray) -> np.ndarray:
    """Mark the columns whose betas are unique: those that lie in the design's row space."""
    from scipy.sparse import csc_array
    from scipy.sparse.csgraph import connected_components

    # Sessions share no volumes, so each is solved by itself.
    used, estimable = csc_array(design != 0), np.zeros(design.shape[1], bool)
    n_parts, parts = connected_components(used.T @ used, directed=False)
    for columns in (np.flatnonzero(parts == part) for part in range(n_parts)):
        own = design[np.ix_(np.unique(used[:, columns].indices), columns)]
        if own.size:
            scaled = own / np.linalg.norm(own, axis=0)
            values, vectors = np.linalg.eigh(scaled.T @ scaled)
            estimable[columns] = (vectors[:, values > 1e-12 * values[-1]] ** 2).sum(axis=1) > 1 - 1e-6
    return estimable


def _sources(spm: dict[str, Any], path: Path) -> dict[int, str]:
    """Name each session by its first scan, so that models of one run, as in least-squares-separate, share it."""
    firsts = np.cumsum([0, *np.ravel(spm["nscan"]).astype(int)])
    scans = texts(spm.get("xY", {}).get("P", []))
    known = len(scans) == firsts[-1]
    return {i: scans[first] if known else f"{path} {i}" for i, first in enumerate(firsts[:-1], 1)}


def _beside(path: Path, name: str) -> Path:
    """Find a file in the model's folder, which may have been moved from another system, or gzipped."""
    file = path.with_name(PureWindowsPath(name).name)
    zipped = file.with_name(f"{file.name}.gz")
    return zipped if zipped.exists() and not file.exists() else file


def _open_beta(file: Path, name: str, path: Path) -> Scan:
    """Refuse a beta that another model left in the folder. SPM writes the regressor's name into its header."""
    scan = open_image(file, f"the beta of {name}")
    header = scan.image.header
    described = header["descrip"].item().decode(errors="ignore") if hasattr(header, "get_sform") else ""
    if described.startswith("spm_spm:beta") and not name.startswith(texts(described.partition(" - ")[2])[0]):
        raise InputError(f"{file} is {described!r}, but {path} calls it {name!r}. Estimate the model again.")
    return scan
