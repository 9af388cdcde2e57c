"""Which hemisphere a file holds, and which two files make a pair."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from voxlight.data.errors import InputError, listing, unknown

SIDES = ("left", "right")
# Surest first: a name such as "lh.left_hand.mgz" holds a condition as well as a hemisphere.
_MARKS = [
    re.compile(pattern)
    for pattern in (
        r"(?<![A-Za-z0-9])hemi-([LR])(?![A-Za-z0-9])",
        r"(?i)(?<![a-z0-9])([lr])h(?![a-z0-9])",
        r"(?:^|\.)([LR])\.",
    )
]
_WORD = re.compile(r"(?i)(?<![a-z0-9])(?:(l)eft|(r)ight)(?=\.)")


def side_in_name(name: str) -> str:
    """Read the hemisphere from a file's name, as BIDS, FreeSurfer and Workbench write it, or give "".

    >>> [side_in_name(name) for name in ("run-1_hemi-R_bold.func.gii", "lh.white", "s.R.pial.surf.gii", "a.gii")]
    ['right', 'left', 'right', '']
    """
    match = next(filter(None, (mark.search(name) for mark in _MARKS)), None)
    return "" if match is None else SIDES[match[1].lower() == "r"]


def side_in_metadata(image: Any) -> str:
    """Read the hemisphere from a GIFTI image's AnatomicalStructurePrimary, or give ""."""
    stated = (part.meta.get("AnatomicalStructurePrimary") for part in (image, *image.darrays))
    return next((str(name)[6:].lower() for name in stated if name in ("CortexLeft", "CortexRight")), "")


def settle_side(name: str, path: Path | None, stated: str, given: str, *, by_word: bool = False) -> str:
    """Give the hemisphere on which the user, the file's content and its name agree.

    With ``by_word``, a name such as pial_left.gii counts too. In the name of data, "left" may be a condition.
    """
    named = side_in_name(path.name) if path else ""
    if by_word and path and not (named or stated) and (word := _WORD.search(path.name)):
        named = SIDES[not word[1]]
    claims = {"it was given as": given, "its metadata say": stated, "its name says": named}
    if len(sides := set(filter(None, claims.values()))) > 1:
        conflict = ", but ".join(f"{who} {side}" for who, side in claims.items() if side)
        raise InputError(f"The hemisphere of {name} is in doubt: {conflict}. Swap the files, or correct the wrong one.")
    return sides.pop() if sides else ""


def by_side(source: Any, name: str) -> list[tuple[str, Any]]:
    """List the items of one source, a list, or a dict with the keys "left" and "right", each with its given side."""
    if isinstance(source, Mapping):
        for key in source:
            if key not in SIDES:
                raise unknown("hemisphere", key, SIDES, name)
        items = [(side, item) for side in SIDES if side in source for _, item in by_side(source[side], name)]
    else:
        items = [("", item) for item in source] if isinstance(source, list | tuple) else [("", source)]
    if not items:
        raise InputError(f"{name} is empty. Give a file for one hemisphere, or one for each.")
    return items


def pair_hemispheres(paths: Sequence[Path | None], sides: Sequence[str] | None = None) -> list[tuple[int, ...]]:
    """Group files by run: each left file with the right one whose name differs only in the hemisphere.

    Files whose names do not show the hemisphere are paired in order.

    Parameters
    ----------
    paths : list of path or None
    sides : list of {"left", "right", ""}, optional
        By default, what the names say.

    Returns
    -------
    groups : list of tuples
        Places in ``paths``: (left, right), or one each unless both sides occur. In order of first appearance.

    Examples
    --------
    >>> pair_hemispheres([Path(name) for name in ("lh.a.mgz", "lh.b.mgz", "rh.b.mgz", "rh.a.mgz")])
    [(0, 3), (1, 2)]
    """
    if sides is None:
        sides = [side_in_name(path.name) if path else "" for path in paths]
    if not set(sides) >= set(SIDES):
        return [(place,) for place in range(len(paths))]
    found: dict[str, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    for place, (path, side) in enumerate(zip(paths, sides, strict=True)):
        found[_without_side(path)][side].append(place)
    pairs: list[tuple[int, ...]] = []
    for group in found.values():
        left, right = group["left"], group["right"]
        if alone := [*left[len(right) :], *right[len(left) :], *group[""]]:
            raise InputError(
                f"{listing((paths[i] or f'image {i + 1}' for i in alone), 3)} cannot be paired with a file of the "
                "other hemisphere. Give both hemispheres of every run, with names that differ only in hemi-L and "
                'hemi-R, or lh and rh. From Python, a run may also be {"left": file, "right": file}.'
            )
        pairs += zip(left, right, strict=True)
    return sorted(pairs, key=min)


def _without_side(path: Path | None) -> str:
    if path is None or not side_in_name(path.name):
        return ""
    mark = next(mark for mark in _MARKS if mark.search(path.name))
    folders = [part for part in path.absolute().parent.parts if part.lower() not in ("lh", "rh", "l", "r", *SIDES)]
    return "/".join(mark.sub("*", part) for part in (*folders, path.name))
