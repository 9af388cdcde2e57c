"""Paths as users give them: one or several, missing, or given twice."""

import gzip
import os
import re
import unicodedata
import zlib
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from voxlight.data.errors import InputError
from voxlight.data.limits import check_memory

_BYTES_PER_BYTE = 8  # of text, its copies, and the table that is made of it


def is_path(source: object) -> bool:
    """Tell a path from an image or a table in memory."""
    return isinstance(source, str | os.PathLike)


def existing_file(source: str | os.PathLike[str], name: str) -> Path:
    """Return the path of a file that is there and is not empty."""
    path = Path(source).expanduser()
    if os.path.isdir(path):
        raise InputError(f"{path} ({name}) is a folder. Give the files in it.")
    if not os.path.exists(path):
        fix = "Check the path."
        if os.path.islink(path):
            fix = "It is a link whose target is missing. With DataLad or git-annex, fetch the file."
        elif re.search(r"[*?]", str(path)):
            fix = "No pattern is expanded here. Check the path, or give sorted(glob.glob(pattern))."
        raise InputError(f"{path} ({name}) does not exist. {fix}")
    if path.stat().st_size == 0:
        raise InputError(f"{path} ({name}) is empty: it has 0 bytes. Copy or write it again.")
    return path


def as_list(sources: Any, name: str) -> list[Any]:
    """Make a list of one path, image or table, or of several."""
    whole = is_path(sources) or isinstance(sources, pd.DataFrame | Mapping) or hasattr(sources, "dataobj")
    numbers = isinstance(sources, np.ndarray) and sources.dtype.kind not in "OU"
    if whole or numbers or not isinstance(sources, Iterable):
        return [sources]
    items = list(sources)
    if not items:
        raise InputError(f"{name} is an empty list. Give at least one file; a pattern may have matched none.")
    return items


def refuse_repeats(sources: Sequence[object], name: str) -> None:
    """Refuse a list that holds one file, or one object, twice."""
    seen: dict[object, int] = {}
    for place, source in enumerate(sources, 1):
        identity = os.path.realpath(source) if isinstance(source, Path) else id(source)
        if seen.setdefault(identity, place) != place:
            what = source if isinstance(source, Path) else "The same object"
            raise InputError(
                f"{what} is given twice in {name}, as number {seen[identity]} and number {place}. Give each once."
            )


def existing_folder(source: str | os.PathLike[str], name: str) -> Path:
    """Return the path of a folder that is there."""
    if not is_path(source) or not (path := Path(source).expanduser()).is_dir():
        raise InputError(f"{source} ({name}) is not a folder. Check the path.")
    return path


def refuse_shell_order(paths: Sequence[Path | None], partner: str) -> None:
    """Refuse run1, run10, run2 where something else lists the same runs from first to last."""
    if early := shell_order(paths):
        raise InputError(
            f"{early[0]} comes before {early[1]}, as a shell sorts them, but {partner} "
            "go by the order of the runs. Give the files in that order."
        )


def shell_order(paths: Sequence[Path | None]) -> tuple[str, str] | None:
    """If names are in alphabetical order and not that of their numbers, give one that is early, and the one due.

    >>> shell_order([Path("run1"), Path("run10"), Path("run2")])
    ('run10', 'run2')
    """
    names = [str(path) for path in paths if path]
    pairs = zip(names, (names[i] for i in natural_order(names)), strict=True) if names == sorted(names) else ()
    return next(((given, due) for given, due in pairs if given != due), None)


def natural_order(names: Sequence[object]) -> list[int]:
    """Give the order that sorts names by the value of the numbers in them.

    >>> natural_order(["beta_1", "beta_10", "beta_2"])
    [0, 2, 1]
    """
    pieces = [re.split(r"(\d+)", str(name)) for name in names]
    keys = [[int(piece) if i % 2 else piece for i, piece in enumerate(parts)] for parts in pieces]
    return sorted(range(len(names)), key=keys.__getitem__)


def read_text(path: Path, name: str) -> str:
    """Read a UTF-8 text file, which may be gzipped."""
    zipped = path.suffix.lower() == ".gz"
    try:
        size = path.stat().st_size
        # Deflate shrinks nothing over 1,032 times, so a higher length is that of a file cut short.
        size = stated if zipped and (stated := stated_gzip_size(path)) <= 1032 * size else size
        check_memory(
            _BYTES_PER_BYTE * size, f"Reading {path} ({name})", "Check that it is the right file, or split it."
        )
        with (gzip.open if zipped else open)(path, "rt", encoding="utf-8-sig") as file:
            return unicodedata.normalize("NFC", file.read())
    except UnicodeDecodeError as error:
        raise InputError(
            f"{path} ({name}) is not UTF-8 text: byte {error.start} is {error.object[error.start]:#04x}. "
            "Save it as xlsx, or as text with the encoding UTF-8."
        ) from error
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{path} ({name}) cannot be read ({error}). Check the file.") from error


def check_array_file(path: Path) -> None:
    """Refuse a file of arrays that would not fit in memory beside one copy."""
    check_memory(2 * path.stat().st_size, f"Reading {path}", "Save fewer features or variables in it.")


def stated_gzip_size(path: Path) -> int:
    """Give the length with which a gzip file ends: that of its last member, modulo 2³² (RFC 1952)."""
    with path.open("rb") as file:
        file.seek(-4, os.SEEK_END)
        return int.from_bytes(file.read(), "little")
