"""Read a saved result."""

import hashlib
import json
import struct
from io import BufferedReader
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import voxlight
from voxlight.data.errors import InputError
from voxlight.data.notes import Note
from voxlight.data.rdms import RDMs
from voxlight.data.space import Volume
from voxlight.data.surface import Mesh, Structure, Surface
from voxlight.io.output import Folder, as_folder
from voxlight.results.archive import unpack
from voxlight.results.saving import ARCHIVE, FORMAT_VERSION, SUMMARY, Result

_PARTS = {kind.__name__: kind for kind in (Note, Volume, Surface, Structure, Mesh, RDMs)}


def load_result(folder: Folder) -> Any:
    """Read a result that ``save`` or a command wrote.

    Parameters
    ----------
    folder : path
        The folder that holds ``summary.json`` and ``result.npz``.

    Returns
    -------
    result
        Equal to the one that was saved. Loading runs no code from the folder.

    Raises
    ------
    InputError
        If the folder holds no result, a damaged one, or one in a newer format.
    """
    path = as_folder(folder)
    summary = _summary(path)
    with _open(path, ARCHIVE) as file:
        if hashlib.file_digest(file, "sha256").hexdigest() != summary.get("archive_sha256"):
            raise InputError(
                f"{str(path / ARCHIVE)!r} is damaged, or belongs to another result than the {SUMMARY} beside it. "
                "Copy the whole folder again, or run the analysis again."
            )
        try:
            return unpack(file, _kind)
        except (BadZipFile, EOFError, LookupError, TypeError, ValueError, struct.error) as error:
            raise InputError(
                f"voxlight {voxlight.__version__} cannot read {str(path / ARCHIVE)!r} ({error!r}). "
                f"If a newer version wrote it (see {SUMMARY}), upgrade voxlight."
            ) from error


def _kind(name: str) -> type:
    """Give a dataclass that a saved result may hold: a public result class, or one of their parts."""
    kind = _PARTS.get(name) or getattr(voxlight, name, None)
    if not isinstance(kind, type) or not (name in _PARTS or issubclass(kind, Result)):
        raise KeyError(name)
    return kind


def _open(folder: Path, name: str) -> BufferedReader:
    try:
        return (folder / name).open("rb")
    except OSError as error:
        raise InputError(
            f"There is no whole voxlight result in {str(folder)!r}: cannot read {name} ({error.strerror}). "
            "Give the folder that was passed to save() or --out."
        ) from error


def _summary(folder: Path) -> dict[str, Any]:
    with _open(folder, SUMMARY) as file:
        content, name = file.read(), repr(str(folder / SUMMARY))
    try:
        summary = json.loads(content)
    except ValueError as error:
        raise InputError(
            f"{name} is damaged or is not voxlight's: it is not JSON ({error}). "
            "Copy the whole folder again, or run the analysis again."
        ) from error
    version = summary.get("format_version") if isinstance(summary, dict) else None
    if type(version) is not int or version < 1:
        raise InputError(
            f"{name} is not a voxlight summary: its format_version is {version!r}. "
            "Give the folder that was passed to save() or --out."
        )
    if version > FORMAT_VERSION:
        raise InputError(
            f"{name} has format_version {version}, which is newer than the {FORMAT_VERSION} that "
            f"voxlight {voxlight.__version__} reads. Upgrade voxlight."
        )
    return summary
