"""The contrast estimates (copes) of first-level FEAT analyses."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd

from voxlight.data.errors import InputError, listing, unknown
from voxlight.data.notes import Note
from voxlight.data.patterns import Patterns
from voxlight.io.estimates import Fit, read_fits
from voxlight.io.files import as_list, existing_file, existing_folder, read_text
from voxlight.io.masking import MaskSource
from voxlight.io.meshes import MeshSource
from voxlight.io.tables import TableSource


def load_feat(
    folders: str | os.PathLike[str] | Sequence[str | os.PathLike[str]],
    *,
    space: Literal["standard", "native"] | None = None,
    name_regex: str | None = None,
    samples: TableSource | None = None,
    mask: MaskSource = None,
    resample_mask: bool = False,
    mesh: MeshSource = None,
) -> Patterns:
    """Read one pattern for each contrast of a single regressor against baseline, in each .feat folder.

    Parameters
    ----------
    folders : path or list of paths
        A first-level .feat folder for each run.
    space : {"standard", "native"}, optional
        Read ``reg_standard/stats``, or ``stats``. The default is the first where every folder has it.
    name_regex : str, optional
        Chooses among all contrasts by their names, and makes a column of each named group. See `load_spm`.
    samples, mask, resample_mask, mesh
        As for `load_spm`. The default mask is the voxels within every folder's own.

    Returns
    -------
    patterns : Patterns
        The contrasts' names are the ``condition``, and each folder is a ``run``.
    """
    paths = [existing_folder(folder, "FEAT folder") for folder in as_list(folders, "folders")]
    if space not in (None, "standard", "native"):
        raise unknown("space", space, ["standard", "native"], "a FEAT folder")
    settings = [_settings(path) for path in paths]
    notes = []
    if space is None:
        space = "standard" if all((path / "reg_standard" / "stats").is_dir() for path in paths) else "native"
        if space == "native":
            _refuse_unaligned(paths, settings)
        notes.append(Note("choice", "input", f"Copes were read in {space} space. Give space= (--space) to choose."))
    fits = [_fit(path, own, space, name_regex is None, notes) for path, own in zip(paths, settings, strict=True)]
    return read_fits(fits, "FSL", name_regex, samples, mask=mask, resample_mask=resample_mask, mesh=mesh)


def _settings(folder: Path) -> dict[str, str]:
    path = folder / "design.fsf"
    text = read_text(path, "FEAT set-up") if path.is_file() else ""
    return {key: value.strip().strip('"') for key, value in re.findall(r"(?m)^set +(\S+) +(.*)$", text)}


def _refuse_unaligned(folders: list[Path], settings: list[dict[str, str]]) -> None:
    """FEAT corrects each run's motion to its own middle volume, so runs share a grid without being aligned."""
    own = [each.get("fmri(mc)", "0") != "0" and each.get("fmri(alternateReference_yn)") != "1" for each in settings]
    if any(own) and len({each.get("feat_files(1)") for each in settings}) > 1:
        raise InputError(
            f"{folders[own.index(True)]} was motion-corrected to its own reference, so its voxels need not match "
            "other runs'. Run featregapply on every folder, which writes reg_standard. If the runs were aligned "
            "before FEAT, give space='native' (--space native)."
        )


def _fit(folder: Path, settings: dict[str, str], space: str, simple_only: bool, notes: list[Note]) -> Fit:
    if settings.get("fmri(level)", "1") != "1":
        raise InputError(f"{folder} is a higher-level analysis. Give the first-level .feat folder of each run.")
    names, weights = _contrasts(existing_file(folder / "design.con", "contrasts"))
    kept = np.ones(len(names), dtype=bool)
    if simple_only:
        kept = ((weights != 0).sum(axis=1) == 1) & (weights.sum(axis=1) == 1) & ~pd.DataFrame(weights).duplicated()
    if not kept.any():
        raise InputError(
            f"None of the contrasts in {folder} ({listing(names)}) is one regressor with a weight of 1. "
            "Add such contrasts in FEAT, or choose among these with name_regex= (--name-regex)."
        )
    if not kept.all():
        text = f"The contrasts {listing(np.array(names)[~kept])} were left out, as they are not single conditions."
        notes = [*notes, Note("choice", "input", f"{text} Give name_regex= (--name-regex) to choose.")]
    home = folder / "reg_standard" if space == "standard" else folder
    rows = [{"condition": names[i], "file": _image(home / "stats", f"cope{i + 1}")} for i in np.flatnonzero(kept)]
    table = pd.DataFrame(rows).assign(volume=0, source=settings.get("feat_files(1)") or str(folder.absolute()))
    return Fit(table, folder.absolute(), _image(home, "mask"), notes)


def _contrasts(path: Path) -> tuple[list[str], np.ndarray]:
    """Read the names and weights in a design.con, which is in FSL's VEST format."""
    head, _, body = read_text(path, "contrasts").partition("/Matrix")
    try:
        weights = np.array([line.split() for line in body.strip().splitlines()], dtype=float, ndmin=2)
    except ValueError as error:
        raise InputError(f"The /Matrix of {path} is not numbers ({error}). Run feat_model again.") from error
    if not weights.size:
        raise InputError(f"{path} has no /Matrix of contrasts. Run feat_model again.")
    named = {int(i): name.strip().strip('"') for i, name in re.findall(r"(?m)^/ContrastName(\d+)(.*)$", head)}
    return [named.get(i) or f"cope{i}" for i in range(1, len(weights) + 1)], weights


def _image(folder: Path, name: str) -> Path:
    """Find an image in whichever format FSLOUTPUTTYPE named."""
    paths = [folder / f"{name}{ending}" for ending in (".nii.gz", ".nii", ".img", ".img.gz")]
    return next((path for path in paths if path.exists()), paths[0])
