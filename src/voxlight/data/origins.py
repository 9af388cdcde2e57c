"""Which recordings some samples came from, and whether a region was chosen from the same ones.

File names and run numbers do not identify a recording. Its values do, at any voxel, under any mask.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from voxlight.data.errors import InputError
from voxlight.data.notes import Note, warn
from voxlight.data.tables import as_text

_N_PROBES = 32
_SAME_WEIGHT = 0.1


@dataclass(frozen=True, eq=False)
class Sources:
    """``marks`` has a row of values for each run or image that was read, and ``rows`` gives each sample's."""

    marks: NDArray[np.floating]
    rows: NDArray[np.intp]


@dataclass(frozen=True)
class Selection:
    """A choice of features by a contrast of labels.

    ``weights`` holds the weight that one sample of each label of ``target`` had in the contrast. ``marks``
    holds each source's values at a few ``places`` of the flattened grid.
    """

    text: str
    target: str
    weights: Mapping[str, float]
    places: Sequence[int]
    marks: Sequence[Sequence[float]]
    allowed: bool = False


def probes(features: NDArray[np.intp]) -> NDArray[np.intp]:
    """Pick a few of some features, evenly, by whose values their sources are recognised."""
    return features[np.unique(np.linspace(0, len(features) - 1, _N_PROBES).round().astype(int))]


def check_independence(
    selections: Sequence[Selection], sources: Sources, samples: pd.DataFrame, mask: NDArray[np.bool_], name: str
) -> list[Note]:
    """Refuse a region that was chosen by a difference between these very samples."""
    notes = []
    for selection in selections:
        shared = _recognise(selection, sources, np.flatnonzero(mask))
        if not shared.any():
            continue
        fault = f"{name} was chosen by {selection.text}, from data that include {shared.sum():,} of these samples"
        if _treats_alike(selection, samples[shared]):
            text = (
                f"{fault}. The contrast gave them all one weight, so it did not select for their differences, "
                "but only a separate localiser is certain to be independent."
            )
        elif selection.allowed:
            text = f"CIRCULAR ANALYSIS: {fault}. Its accuracy is inflated, and its p-value is not valid."
        else:
            raise InputError(
                f"{fault}. Decoding them there is circular, and finds information even in noise. Choose the region "
                "from other runs (select(runs=)), keep only samples that the contrast treats alike (select), or "
                "select voxels within each fold with model=vx.SelectANOVA(...). To reproduce a circular analysis, "
                "use region.allow_circular() (voxlight region --allow-circular)."
            )
        notes.append(warn("Regions", text))
    return notes


def _recognise(selection: Selection, sources: Sources, places: NDArray[np.intp]) -> NDArray[np.bool_]:
    """Mark the samples whose source went into a selection."""
    _, ours, theirs = np.intersect1d(places, selection.places, return_indices=True)
    here, known = sources.marks[:, ours], np.zeros(len(sources.marks), bool)
    for mark in np.array(selection.marks, dtype=float)[:, theirs]:
        telling = np.isfinite(mark) & (mark != 0)
        if telling.any():
            known |= np.isclose(here[:, telling], mark[telling], rtol=1e-6, atol=0).all(axis=1)
    return known[sources.rows]


def _treats_alike(selection: Selection, samples: pd.DataFrame) -> bool:
    if selection.target not in samples:
        return False
    weights = np.array([selection.weights.get(as_text(label), 0) for label in samples[selection.target].unique()])
    return bool(np.ptp(weights) <= _SAME_WEIGHT * np.abs(weights).max())
