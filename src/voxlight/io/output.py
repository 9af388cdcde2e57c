"""Write a set of files into a folder: all or none, and never over a file that voxlight did not write.

A hidden manifest holds the checksum of each file written. A file is voxlight's only while it matches.
"""

import hashlib
import json
import os
import shutil
import tempfile
from collections.abc import Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from itertools import takewhile
from pathlib import Path

from voxlight.data.errors import InputError, listing

MANIFEST = ".voxlight-files.json"
_SCRATCH = ".voxlight-saving-"

Folder = str | os.PathLike[str]


def checksum(content: bytes) -> str:
    """Give the SHA-256 of a file's content."""
    return hashlib.sha256(content).hexdigest()


def as_folder(folder: Folder) -> Path:
    """Make a path of the user's name for a folder."""
    if not isinstance(folder, str | os.PathLike) or not os.fspath(folder):
        raise InputError(f"The folder is {folder!r}. Give a path.")
    return Path(os.path.expanduser(folder))


def check_folder(folder: Folder, names: Collection[str], *, manifest: str = MANIFEST) -> None:
    """Raise an InputError now if files of these names could not be written later. Nothing is left behind."""
    path = as_folder(folder)
    with _explained(path), _locked(path):
        _replaceable(path, names, manifest)
        missing = _missing_folders(path)
        tempfile.TemporaryFile(dir=missing[-1].parent if missing else path).close()


def write_folder(folder: Folder, files: Mapping[str, bytes], *, manifest: str = MANIFEST) -> Path:
    """Replace what voxlight last wrote in a folder with these files, and leave all else there alone.

    Parameters
    ----------
    folder : path
        It is made if it does not exist.
    files : mapping of file name to content
        The last one leaves first and arrives last, so its presence shows that the set is whole.
    manifest : str
        The name of the manifest. Sets of files with different manifests do not replace each other.

    Returns
    -------
    folder : Path
    """
    path = as_folder(folder)
    checksums = {name: checksum(content) for name, content in files.items()}
    contents = {manifest: json.dumps({"sha256": checksums}, indent=1).encode(), **files}
    with _explained(path), _scratch(path) as scratch:
        for name, content in contents.items():
            with open(scratch / "new" / name, "wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
        with _locked(path):
            earlier = _replaceable(path, files, manifest)
            leaving = [(path / name, scratch / "old" / name) for name in reversed(earlier)]
            arriving = [(scratch / "new" / name, path / name) for name in contents]
            _move_all(leaving + arriving)
    return path


def is_whole(folder: Path, manifest: str = MANIFEST) -> bool:
    """Tell, without reading them, whether all the files that were last written in a folder are there."""
    try:
        return set(json.loads((folder / manifest).read_bytes())["sha256"]) <= set(os.listdir(folder))
    except (OSError, ValueError, KeyError, TypeError):
        return False


def clear_leftovers(folder: Path) -> None:
    """Remove what killed saves left in a folder that holds a whole result, and that no other process is saving in."""
    for scratch in folder.glob(f"{_SCRATCH}*"):
        shutil.rmtree(scratch, ignore_errors=True)


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """Take turns with other processes, where the folder exists and its file system can lock it."""
    with ExitStack() as stack:
        with suppress(ImportError, OSError):
            import fcntl

            handle = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
            stack.callback(os.close, handle)
            fcntl.flock(handle, fcntl.LOCK_EX)
        yield


def _replaceable(folder: Path, names: Collection[str], manifest: str) -> list[str]:
    """List voxlight's files in the order they arrived, and refuse if another's file has one of the names."""
    ours = _own_files(folder, manifest)
    foreign = [name for name in (*names, manifest) if os.path.lexists(folder / name) and name not in ours]
    if foreign:
        raise InputError(
            f"The folder {str(folder)!r} holds {listing(foreign)}, which voxlight did not write or which "
            "changed afterwards. voxlight never replaces such files: choose another folder, or move them."
        )
    return ours


def _own_files(folder: Path, manifest: str) -> list[str]:
    try:
        recorded = dict(json.loads((folder / manifest).read_bytes())["sha256"])
    except (FileNotFoundError, NotADirectoryError, ValueError, KeyError, TypeError):
        return []
    # Only the folder's own entries count, whatever paths the manifest names.
    plain = {path.name for path in folder.iterdir() if path.is_file() and not path.is_symlink()}
    present = [name for name in recorded if name in plain]
    return [manifest, *(name for name in present if checksum((folder / name).read_bytes()) == recorded[name])]


def _missing_folders(folder: Path) -> list[Path]:
    """List the folders that have to be made, deepest first."""
    return list(takewhile(lambda path: not os.path.lexists(path), [folder, *folder.parents]))


def _move_all(moves: list[tuple[Path, Path]]) -> None:
    started = []
    try:
        for source, target in moves:
            started.append((source, target))
            os.replace(source, target)
    except BaseException:
        for source, target in reversed(started):
            if not os.path.lexists(source) and os.path.lexists(target):
                os.replace(target, source)
        raise


@contextmanager
def _scratch(folder: Path) -> Iterator[Path]:
    """Make a hidden workspace inside the folder, as only renames within one file system are atomic."""
    made = _missing_folders(folder)
    folder.mkdir(parents=True, exist_ok=True)
    scratch = Path(tempfile.mkdtemp(prefix=_SCRATCH, dir=folder))
    try:
        (scratch / "new").mkdir()
        (scratch / "old").mkdir()
        yield scratch
    except BaseException:
        shutil.rmtree(scratch / "new", ignore_errors=True)
        # rmdir spares a folder with content, and so an earlier result that could not be moved back.
        for empty in (scratch / "old", scratch, *made):
            with suppress(OSError):
                empty.rmdir()
        raise
    shutil.rmtree(scratch, ignore_errors=True)


@contextmanager
def _explained(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"Cannot write to {str(folder)!r}: {error.strerror or error}. "
            "Choose a folder that you may write to, on a disk with room."
        ) from error
