"""Joining the parts of several Patterns, along samples or along features."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from voxlight.data.errors import InputError
from voxlight.data.notes import Note
from voxlight.data.origins import Sources
from voxlight.data.space import Volume
from voxlight.data.tables import RUN_KEY, as_text


def same_grid(a: Any, b: Any) -> bool:
    """Tell whether two spaces number their voxels or vertices alike, whatever their masks select."""
    if type(a) is not type(b) or a.mask.shape != b.mask.shape:
        return False
    if isinstance(a, Volume):
        return bool(np.allclose(a.affine, b.affine, rtol=0, atol=1e-3))
    pairs = zip(a.structures, b.structures, strict=False)
    return all(ours.name == theirs.name and np.array_equal(ours.places, theirs.places) for ours, theirs in pairs)


def join_samples(parts: Sequence[Any]) -> dict[str, Any]:
    """Give the arguments of the Patterns that hold the samples of all parts."""
    first = parts[0]
    for number, part in enumerate(parts):
        alike = part.data.shape[1] == first.data.shape[1] and (part.space is None) == (first.space is None)
        if alike and first.space is not None:
            alike = same_grid(first.space, part.space) and np.array_equal(first.space.mask, part.space.mask)
        if not alike or not _agree(first.features, part.features, ("feature", "vertex", "i", "j", "k", "lag_s")):
            raise InputError(
                f"Part {number} has other features ({part.data.shape[1]:,}) than part 0 ({first.data.shape[1]:,}). "
                "Load all with one mask, or select the same features of each."
            )
    _refuse_copies(parts)
    samples = pd.concat([part.samples for part in parts], ignore_index=True)
    for key in (*RUN_KEY, "block"):
        if len({key in part.samples for part in parts}) > 1:
            raise InputError(f"Only some of the parts have the column {key!r}. Give it to all, or to none.")
    shared = [name for name in first.features if all(_equal(first.features, part.features, name) for part in parts)]
    starts = np.cumsum([0, *(len(part.sources.marks) for part in parts)])
    rows = np.concatenate([part.sources.rows + start for part, start in zip(parts, starts, strict=False)])
    data, own_marks = np.vstack([part.data for part in parts]), all(part.sources.marks is part.data for part in parts)
    return {
        "data": data,
        "samples": samples,
        "features": first.features[shared] if shared else None,
        "space": first.space,
        "notes": (*_all_notes(parts), *_note_shared_runs(parts)),
        "sources": Sources(data if own_marks else np.vstack([part.sources.marks for part in parts]), rows),
    }


def join_features(parts: Sequence[Any]) -> dict[str, Any]:
    """Give the arguments of the Patterns that hold the features of all parts."""
    first = parts[0]
    for number, part in enumerate(parts):
        if len(part.samples) != len(first.samples) or not _agree(first.samples, part.samples, list(first.samples)):
            raise InputError(
                f"Part {number} has other samples ({len(part.samples):,}) than part 0 ({len(first.samples):,}). "
                "To join features, give the same samples in the same order."
            )
    features = pd.concat([part.features.assign(part=i) for i, part in enumerate(parts)], ignore_index=True)
    space, order, notes = None, np.arange(len(features)), _all_notes(parts)
    if all(part.space is not None and same_grid(first.space, part.space) for part in parts):
        counts = np.sum([part.space.mask for part in parts], axis=0)
        if counts.max() > 1:
            raise InputError(f"The parts share {(counts > 1).sum():,} features. Select each feature in one part.")
        space = replace(first.space, mask=counts > 0)
        order = np.argsort(np.concatenate([np.flatnonzero(part.space.mask) for part in parts]))
    elif any(part.space is not None for part in parts):
        notes += (Note("choice", "Joining", "The joined features lie on no one grid, and so have no maps."),)
    _, rows, numbers = np.unique([part.sources.rows for part in parts], axis=1, return_index=True, return_inverse=True)
    marks = np.hstack([part.sources.marks[part.sources.rows[rows]] for part in parts])
    samples = pd.concat([part.samples for part in parts], axis=1)
    return {
        "data": np.hstack([part.data for part in parts])[:, order],
        "samples": samples.loc[:, ~samples.columns.duplicated()],
        "features": features.iloc[order],
        "space": space,
        "notes": notes,
        "sources": Sources(marks[:, order], numbers.ravel()),
    }


def _equal(a: pd.DataFrame, b: pd.DataFrame, name: str) -> bool:
    return name in b and (a[name].equals(b[name]) or a[name].map(as_text).tolist() == b[name].map(as_text).tolist())


def _agree(a: pd.DataFrame, b: pd.DataFrame, names: Sequence[str]) -> bool:
    return all(_equal(a, b, name) for name in names if name in a and name in b)


def _all_notes(parts: Sequence[Any]) -> tuple[Note, ...]:
    return tuple(dict.fromkeys(note for part in parts for note in part.notes))


def _refuse_copies(parts: Sequence[Any]) -> None:
    """Refuse a sample that is in two parts, which could be in both training and test sets."""
    seen: dict[int, int] = {}
    for number, part in enumerate(parts):
        for row, values in enumerate(part.data):
            # Sparse counts can be equal by chance, but measurements cannot.
            if (other := seen.setdefault(hash(values.tobytes()), number)) != number and (values % 1 > 0).any():
                raise InputError(f"Sample {row} of part {number} is also in part {other}. Give each sample once.")


def _note_shared_runs(parts: Sequence[Any]) -> list[Note]:
    keys = [key for key in RUN_KEY if key in parts[0].samples]
    if (
        "run" not in keys
        or not pd.concat([p.samples[keys].map(as_text).drop_duplicates() for p in parts]).duplicated().any()
    ):
        return []
    text = "Joined samples with one run number count as one run. If they are not, give the parts a session column."
    return [Note("choice", "Joining", text)]
