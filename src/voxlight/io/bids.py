"""What BIDS names and sidecars say about a file."""

import json
import os
import re
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any

from voxlight.data.errors import InputError

_ENTITY = re.compile(r"(?:^|_)([a-z]+)-([A-Za-z0-9+]+)")
# From a run's folder up to the data set's: func, ses, sub, root.
_LEVELS = 4
_EXTENSION = re.compile(r"(\.(func|dtseries))?\.\w+(\.gz)?$")
# The entities that tell one acquisition from another.
ACQUISITION = ("sub", "ses", "task", "acq", "ce", "dir", "run")


def entities(path: Path | None) -> dict[str, str]:
    """Read the entities in a file's name, and the subject and session in its folders' names.

    >>> entities(Path("sub-01/func/task-faces_run-02_bold.nii.gz"))
    {'sub': '01', 'task': 'faces', 'run': '2'}
    """
    return {} if path is None else dict(_entities(os.path.abspath(path)))


@lru_cache(maxsize=1 << 14)
def _entities(path: str) -> dict[str, str]:
    *folders, name = path.split(os.sep)[-_LEVELS:]
    matches = [re.fullmatch(r"(sub|ses)-([A-Za-z0-9+]+)", folder) for folder in folders]
    found = {match[1]: match[2] for match in matches if match}
    found |= _ENTITY.findall(name)
    if found.get("run", "").isdecimal():
        found["run"] = str(int(found["run"]))
    return found


def sidecar_value(path: Path, key: str) -> tuple[Any, Path] | None:
    """Look a key up in the sidecars that apply to an image, nearest first, and say which one has it."""
    for sidecar in sidecars(path):
        if key in (content := read_json(sidecar)):
            return content[key], sidecar
    return None


def read_json(path: Path) -> dict[str, Any]:
    """Read a JSON file of keys and values."""
    try:
        content = json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise InputError(f"{path} cannot be read as JSON ({error}). Mend or remove it.") from error
    return content if isinstance(content, dict) else {}


def inherited(path: Path, ending: str) -> Iterator[Path]:
    """Yield the files, such as ``events.tsv``, that BIDS's inheritance principle applies to a file, nearest first."""
    known = entities(path)
    for folder in _folders(path)[:_LEVELS]:
        names = os.listdir(folder) if os.access(folder, os.R_OK) and folder.is_dir() else []
        found = [folder / name for name in sorted(names) if name.rpartition("_")[2] == ending]
        applying = [file for file in found if entities(file).items() <= known.items() and file.name[0] != "."]
        yield from sorted(applying, key=lambda file: -len(entities(file)))
        if not re.fullmatch(r"func|(sub|ses)-.+", folder.name):
            return


def stem(path: Path) -> str:
    """Give a file's name without its extensions.

    >>> stem(Path("a_bold.func.gii")), stem(Path("pb04.r01.nii.gz"))
    ('a_bold', 'pb04.r01')
    """
    return _EXTENSION.sub("", path.name)


def _folders(path: Path) -> list[Path]:
    # Links are not followed: in a DataLad data set they lead away from the names.
    return list(Path(os.path.abspath(path)).parents)


def sidecars(path: Path) -> Iterator[Path]:
    """Yield the JSON file of the same name, and those that BIDS's inheritance principle applies."""
    if (own := path.with_name(f"{stem(path)}.json")).is_file():
        yield own
    if "sub" in entities(path):
        yield from inherited(path, f"{stem(path).rpartition('_')[2]}.json")
