"""Save any result: one that lists its maps, tables, key numbers and report page."""

from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any, ClassVar, Protocol

from voxlight.data.notes import Note
from voxlight.io.output import Folder, check_folder, checksum, write_folder
from voxlight.io.output_formats import json_bytes, nifti_bytes, tsv_bytes
from voxlight.report.page import Page, render
from voxlight.results.archive import pack

FORMAT_VERSION = 1
SUMMARY, ARCHIVE, REPORT = "summary.json", "result.npz", "report.html"


class Result(Protocol):
    """What a result dataclass offers to be saved. Its fields are all stored, without being listed.

    `MAPS` names what its ``to_image`` method takes, and `TABLES` its attributes that are DataFrames.
    Each gets a file, unless the attribute is None, or for a map its ``space`` is.
    """

    MAPS: ClassVar[tuple[str, ...]]
    TABLES: ClassVar[tuple[str, ...]]

    @property
    def notes(self) -> tuple[Note, ...]: ...
    @property
    def settings(self) -> dict[str, Any]: ...
    @property
    def versions(self) -> dict[str, str]: ...
    def summary(self) -> dict[str, Any]: ...
    def page(self) -> Page: ...


def check_destination(kind: type[Result], folder: Folder) -> None:
    """Raise an InputError if a result of this kind could not be saved in the folder."""
    check_folder(folder, [*_exports(kind), ARCHIVE, REPORT, SUMMARY])


def save_result(
    result: Result, folder: Folder, *, page: Page | None = None, extra: Mapping[str, Any] | None = None
) -> Path:
    """Write a result's files, all or none.

    Parameters
    ----------
    result : Result
    folder : path
    page : Page, optional
        A report to write in place of the result's own.
    extra : mapping, optional
        More entries for ``summary.json``.

    Returns
    -------
    folder : Path
    """
    check_destination(type(result), folder)
    files = {
        file: _export(result, name)
        for file, name in _exports(type(result)).items()
        if getattr(result, name) is not None and (name in result.TABLES or getattr(result, "space", None))
    }
    files[ARCHIVE] = pack(result)
    files[REPORT] = render(page or result.page(), result.notes, result.settings, result.versions)
    files[SUMMARY] = json_bytes(
        {
            "format_version": FORMAT_VERSION,
            "kind": type(result).__name__,
            **result.summary(),
            **(extra or {}),
            "settings": result.settings,
            "notes": [asdict(note) for note in result.notes],
            "versions": result.versions,
            "archive_sha256": checksum(files[ARCHIVE]),
        }
    )
    return write_folder(folder, files)


def _exports(kind: type[Result]) -> dict[str, str]:
    return {f"{name}.nii.gz": name for name in kind.MAPS} | {f"{name}.tsv": name for name in kind.TABLES}


def _export(result: Any, name: str) -> bytes:
    return nifti_bytes(result.to_image(name)) if name in result.MAPS else tsv_bytes(getattr(result, name))
