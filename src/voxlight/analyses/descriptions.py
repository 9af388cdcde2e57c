"""Measures of a subject's patterns that need no classifier: their mean level, and how alike they are."""

from typing import Any

import numpy as np
import pandas as pd

from voxlight.analyses.features import Usable, find_usable
from voxlight.analyses.regions import keep_usable, read_regions
from voxlight.analyses.shapes import choose_shape
from voxlight.data.errors import InputError, listing
from voxlight.data.patterns import Patterns
from voxlight.data.tables import as_text
from voxlight.design.classes import ClassChoice, Classes, choose_classes
from voxlight.design.layout import Layout, lay_out
from voxlight.jit.vectors import Floats, Ints

_CENTERS = 4096  # at a time


def mean_difference(
    patterns: Patterns,
    target: str = "condition",
    *,
    classes: ClassChoice,
    rois: Any = None,
    radius_mm: float | None = None,
    radius_voxels: float | None = None,
) -> Any:
    """Give the univariate measure: the mean of the first class less that of the second.

    Parameters
    ----------
    patterns, target, rois
        As for `decode`.
    classes : two labels, or a dict of two classes
        Here their order sets the sign.
    radius_mm, radius_voxels : float, optional
        Average over a sphere around each voxel.

    Returns
    -------
    difference : Series by region with ``rois``, or else an image

    Examples
    --------
    >>> patterns = Patterns([[3, 5], [1, 1]], {"condition": ["face", "house"]})
    >>> mean_difference(patterns, classes=["face", "house"], rois={"both": [True, True]}).to_dict()
    {'both': 3.0}
    """
    chosen, layout, usable = _prepare(patterns, target, classes)
    first = layout.codes == _first_class(chosen, classes)
    differences = usable.columns @ np.where(first, 1 / first.sum(), -1 / (~first).sum())
    has_radius = radius_mm is not None or radius_voxels is not None
    if rois is not None:
        if has_radius:
            raise InputError("Both rois and a radius are given. Give one of them.")
        places = _places(rois, patterns, usable)
        return pd.Series({name: differences[own].mean() for name, own in places.items()}, name="difference")
    if patterns.space is None:
        raise InputError("A map needs patterns from images. Give rois= instead.")
    values = np.full(patterns.data.shape[1], np.nan)
    values[usable.features] = differences
    if has_radius:
        near = choose_shape(patterns.space, radius_mm, radius_voxels, None).among(usable.features)
        for centers in np.array_split(usable.features, len(usable.features) // _CENTERS + 1):
            sets = near.around(centers)
            values[centers] = np.add.reduceat(differences[sets.indices], sets.indptr[:-1]) / sets.sizes
    return patterns.space.to_image(values)


def pattern_correlations(
    patterns: Patterns, target: str = "condition", *, classes: ClassChoice = None, rois: Any
) -> pd.DataFrame:
    """Correlate each sample's pattern with the mean pattern of each class in each other run.

    Returns
    -------
    table : DataFrame
        A row for each region. ``within <class>`` is the mean correlation of a class's samples with its own means,
        and ``between`` that of all samples with the other classes' means.
    """
    chosen, layout, usable = _prepare(patterns, target, classes, two=False)
    cells = pd.DataFrame({"run": layout.runs, "code": layout.codes}).groupby(["run", "code"]).indices
    runs, codes = np.array(list(cells)).T
    elsewhere, same = layout.runs[:, None] != runs, layout.codes[:, None] == codes
    pairs = {f"within {name}": elsewhere & same & (codes == code) for code, name in enumerate(chosen.text)}
    pairs["between"] = elsewhere & ~same
    if empty := [name for name, flags in pairs.items() if not flags.any()]:
        raise InputError(f"{listing(empty)} needs each class in at least 2 runs. Load more runs.")
    rows = {}
    for region, own in _places(rois, patterns, usable).items():
        x = usable.columns[own].T.astype(float)
        r = _standard(x) @ _standard(np.array([x[members].mean(axis=0) for members in cells.values()])).T
        rows[region] = {name: r[flags].mean() for name, flags in pairs.items()}
    return pd.DataFrame.from_dict(rows, orient="index")


def average_regions(patterns: Patterns, rois: Any) -> Patterns:
    """Replace each region's pattern by its mean. Decoding these shows what the mean level alone can do.

    Feature i is region i, and ``features["region"]`` has its name.
    """
    usable = find_usable(patterns.data, np.arange(len(patterns.data)), np.arange(patterns.data.shape[1]))
    places = _places(rois, patterns, usable)
    means = np.column_stack([usable.columns[own].mean(axis=0, dtype=float) for own in places.values()])
    return Patterns(means, patterns.samples, {"region": list(places)}, notes=patterns.notes)


def _first_class(chosen: Classes, classes: Any) -> int:
    """Give the number of the class that the user named first."""
    return chosen.text.index(as_text(next(iter(classes))))


def _prepare(patterns: Patterns, target: str, classes: ClassChoice, two: bool = True) -> tuple[Classes, Layout, Usable]:
    chosen = choose_classes(patterns.samples, target, classes)
    if two and (classes is None or len(chosen.text) != 2):
        raise InputError(
            f"A difference needs two classes in order, but has {listing(chosen.text)}. Name two with classes=."
        )
    layout = lay_out(patterns.samples, chosen, False)
    return (
        chosen,
        layout,
        find_usable(patterns.data, layout.samples.index.to_numpy(), np.arange(patterns.data.shape[1])),
    )


def _places(rois: Any, patterns: Patterns, usable: Usable) -> dict[str, Ints]:
    return keep_usable(read_regions(rois, patterns), usable.features)[0]


def _standard(rows: Floats) -> Floats:
    centred = rows - rows.mean(axis=1, keepdims=True)
    lengths = np.linalg.norm(centred, axis=1, keepdims=True)
    return centred / np.where(lengths > 0, lengths, np.inf)
