"""Which tables belong to which image, and what each run is called."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence

import pandas as pd

from voxlight.data.errors import InputError, listing
from voxlight.data.notes import Note, warn
from voxlight.data.tables import RUN_KEY, as_text
from voxlight.io.bids import ACQUISITION, entities
from voxlight.io.files import natural_order, refuse_repeats, refuse_shell_order
from voxlight.io.images import Scan
from voxlight.io.onsets import Origin

Key = dict[str, object]

_ENTITY_OF = {"subject": "sub", "session": "ses", "run": "run", "task": "task"}
# Files that differ only in these hold one acquisition, and a test on one is no test of the other.
_VERSION = ("echo", "part", "rec", "space", "res", "den", "desc")


def pair_tables(scans: Sequence[Scan], tables: Sequence[Origin], what: str) -> tuple[list[int], list[Note]]:
    """Find the place of each image's events or confounds: by the entities that all share, then by order."""
    if len(tables) != len(scans):
        raise InputError(
            f"There are {len(scans)} BOLD images ({listing((scan.name for scan in scans), 2)}) but "
            f"{len(tables)} tables of {what}. Give one image and one table for each run."
        )
    paths = [table.path for table in tables]
    ours, theirs = [entities(scan.path) for scan in scans], [table.entities for table in tables]
    if len(set(paths)) < len(paths) and all(map(_is_inherited, tables, ours)):
        return list(range(len(scans))), []
    if len(set(paths)) > 1 or "run" in theirs[0] or what != "events":
        # One file of events may serve all the runs. Any other repeat is a slip.
        refuse_repeats([path for path in paths if path], what)
    shared = [name for name in ACQUISITION if all(name in found for found in (*ours, *theirs))]
    if "run" not in shared and any(table.ordered for table in tables):
        refuse_shell_order([scan.path for scan in scans], "the timing files")
    order: list[int] = []
    for scan, found in zip(scans, ours, strict=True):
        free = [i for i in range(len(tables)) if i not in order]
        match = next((i for i in free if all(theirs[i][name] == found[name] for name in shared)), free[0])
        for name in ACQUISITION:
            if name in found and theirs[match].get(name, found[name]) != found[name]:
                raise InputError(
                    f"{scan.name} has {name}-{found[name]}, but the table left for it, {paths[match]}, "
                    f"has {name}-{theirs[match][name]}. Give the same runs' {what}, or correct the names."
                )
        order.append(match)
    paired = [tables[i] for i in order]
    return order, _pairing_notes(scans, paired, what, shared if order != sorted(order) or "run" in shared else [])


def key_runs(scans: Sequence[Scan], tables: Sequence[pd.DataFrame]) -> tuple[list[Key], list[Note]]:
    """Give each run a different key, from its file's name, or else its events' columns, or else its place."""
    _refuse_versions(scans)
    keys = [_stated_key(scan, table) for scan, table in zip(scans, tables, strict=True)]
    if len({key.get("task") for key in keys}) == 1:
        keys = [{name: value for name, value in key.items() if name != "task"} for key in keys]
    for name in ("subject", "session"):
        lacking = [scan.name for scan, key in zip(scans, keys, strict=True) if name not in key]
        if 0 < len(lacking) < len(keys):
            raise InputError(
                f"{lacking[0]} has no {name}, but other runs have. "
                f"Put {_ENTITY_OF[name]}-<label> in the name of every image, or of none."
            )
    if all("run" in key for key in keys) and len({_spell(key) for key in keys}) == len(keys):
        return keys, []
    counts: Counter[object] = Counter()
    for key in keys:
        visit = key.get("subject"), key.get("session")
        counts[visit] += 1
        key["run"] = counts[visit]
    text = (
        "Runs were numbered in the order given, as their names do not give each a different number. "
        "Put run-<number> in the file names to override this."
    )
    return keys, [Note("choice", "runs", text)]


def order_runs(keys: Sequence[Key]) -> list[int]:
    """Sort runs by subject, session and run, so that the order of named files does not matter."""
    return natural_order([_spell(key) for key in keys])


def _is_inherited(table: Origin, image: dict[str, str]) -> bool:
    """Tell a file of events that BIDS applies to an image, as it may to several."""
    is_bids = table.path is not None and re.fullmatch(r"([a-z]+-[A-Za-z0-9+]+_)+events\.tsv", table.path.name)
    return bool(is_bids) and table.entities.items() <= image.items()


def _spell(key: Key) -> str:
    return " ".join(as_text(key.get(name, "")) for name in RUN_KEY)


def _stated_key(scan: Scan, events: pd.DataFrame) -> Key:
    found, key = entities(scan.path), Key()
    for name, entity in _ENTITY_OF.items():
        values = events[name].dropna().unique() if name in RUN_KEY and name in events else []
        if len(values) > 1 and name == "run":
            raise InputError(
                f"The events of {scan.name} cover several runs ({listing(map(as_text, values))}). "
                "Give one image and one table for each run."
            )
        if entity in found or len(values) == 1:
            text = found[entity] if entity in found else as_text(values[0])
            key[name] = int(text) if name == "run" and text.isdecimal() else text
    return key


def _refuse_versions(scans: Sequence[Scan]) -> None:
    versions = defaultdict(list)
    for scan in dict.fromkeys(scans):
        found = entities(scan.path)
        if scan.path and ("task" in found or "run" in found):
            name = re.sub(rf"_({'|'.join(_VERSION)})-[A-Za-z0-9+]+", "", scan.path.name).partition(".")[0]
            versions[scan.path.parent, name].append(scan.name)
    for names in versions.values():
        if len(names) > 1:
            raise InputError(f"{names[0]} and {names[1]} are versions of one run. Give one image for each run.")


def _pairing_notes(scans: Sequence[Scan], tables: Sequence[Origin], what: str, shared: list[str]) -> list[Note]:
    paired = f"{what.capitalize()} were paired with images"
    if shared:
        return [Note("choice", "pairing", f"{paired} by name ({', '.join(shared)}). Rename files to change this.")]
    notes = [Note("choice", "pairing", f"{paired} in the order given. Reorder them to change this.")]
    images, paths = [scan.path for scan in scans], [table.path for table in tables]
    ordered = all(table.ordered for table in tables)
    if all(images) and (ordered or (all(paths) and len(set(paths)) == len(paths))):
        ours, theirs = natural_order(images), list(range(len(paths))) if ordered else natural_order(paths)
        if ours != theirs:
            first = next(a for a, b in zip(ours, theirs, strict=True) if a != b)
            text = (
                f"The images and the {what} are not listed in the same order of names: {images[first]} was paired "
                f"with {paths[first] or f'row {first + 1} of the timing files'}. Check that they belong together."
            )
            notes.append(warn("pairing", text))
    return notes
