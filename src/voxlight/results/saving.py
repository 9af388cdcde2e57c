"""Save any result: one that lists its maps, tables, key numbers and report page."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any, ClassVar

from voxlight.data.errors import InputError, unknown
from voxlight.data.notes import Note
from voxlight.data.surface import Surface
from voxlight.io.output import Folder, check_folder, checksum, write_folder
from voxlight.io.output_formats import json_bytes, map_file_names, map_files, tsv_bytes
from voxlight.report.answers import warning_count
from voxlight.report.page import Answer, Page, fill, render
from voxlight.results.archive import pack, same

FORMAT_VERSION = 1
SUMMARY, ARCHIVE, REPORT = "summary.json", "result.npz", "report.html"


class Result(ABC):
    """The base of the result dataclasses. Their fields are all stored, without being listed.

    `MAPS` names what its ``to_image`` method takes, and `TABLES` its attributes that are DataFrames.
    Each gets a file, unless the attribute is None, or for a map its ``space`` is.
    """

    MAPS: ClassVar[tuple[str, ...]]
    TABLES: ClassVar[tuple[str, ...]]
    notes: tuple[Note, ...]
    settings: dict[str, Any]
    versions: dict[str, str]

    @property
    @abstractmethod
    def answer(self) -> Answer: ...
    @abstractmethod
    def summary(self) -> dict[str, Any]: ...
    @abstractmethod
    def page(self) -> Page: ...

    def to_image(self, name: str) -> Any:
        """Make an image of one of `MAPS`, with a volume for each of its rows if it has several."""
        space, known = getattr(self, "space", None), [each for each in self.MAPS if getattr(self, each) is not None]
        if name not in known:
            raise unknown("map", name, known)
        if space is None:
            raise InputError(f"The data had no voxel grid or surface, so there is no image. Use the array {name}.")
        return space.to_image(getattr(self, name).T)

    def save(self, folder: Folder) -> Path:
        """Write ``report.html``, ``summary.json``, the maps and tables, and an exact copy for `load_result`.

        Parameters
        ----------
        folder : path
            An earlier result there is replaced. Files that voxlight did not write never are.

        Returns
        -------
        folder : Path
        """
        return save_result(self, folder)

    def _repr_html_(self) -> str:
        """Show the finding and the main figure in a notebook."""
        return fill("notebook.html", page=self.page(), warnings=[note for note in self.notes if note.kind == "warning"])

    def __eq__(self, other: object) -> bool:
        return isinstance(other, type(self)) and same(self, other)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.answer.sentence}{warning_count(self.notes)})"


def check_destination(kind: type[Result], folder: Folder) -> None:
    """Raise an InputError if a result of this kind could not be saved in the folder."""
    maps = [file for name in kind.MAPS for file in map_file_names(name)]
    check_folder(folder, [*maps, *(f"{name}.tsv" for name in kind.TABLES), ARCHIVE, REPORT, SUMMARY])


def save_result(
    result: Result,
    folder: Folder,
    *,
    page: Page | None = None,
    extra: Mapping[str, Any] | None = None,
    more: Mapping[str, bytes] | None = None,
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
    more : mapping, optional
        More files, by name.

    Returns
    -------
    folder : Path
    """
    check_destination(type(result), folder)
    files = _exports(result) | dict(more or {})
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


def _exports(result: Any) -> dict[str, bytes]:
    files: dict[str, bytes] = {}
    space = getattr(result, "space", None)
    side = space.structures[0].side if isinstance(space, Surface) else ""
    for name in result.MAPS if space else ():
        if getattr(result, name) is not None:
            files |= map_files(name, result.to_image(name), side)
    tables = {name: getattr(result, name) for name in result.TABLES}
    return files | {f"{name}.tsv": tsv_bytes(table) for name, table in tables.items() if table is not None}
