"""Measures of a subject's patterns that need no classifier: their mean level, and how alike they are."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from voxlight.analyses.features import Usable, find_usable
from voxlight.analyses.measuring import as_patterns
from voxlight.analyses.regions import keep_usable
from voxlight.analyses.shapes import choose_shape
from voxlight.analyses.units.populations import list_regions
from voxlight.data.errors import InputError, listing
from voxlight.data.patterns import Patterns
from voxlight.data.tables import as_text
from voxlight.design.classes import ClassChoice, Classes, choose_classes
from voxlight.design.groups import crossed, firsts
from voxlight.design.layout import Layout, lay_out
from voxlight.jit.vectors import Floats, Ints

_MEMBERS = 1 << 19  # of spheres, at a time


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
    patterns = as_patterns(patterns, None)
    if rois is None:
        values = difference_map(patterns, target, classes, radius_mm, radius_voxels)
        return patterns.space.to_image(values)  # type: ignore[union-attr]
    if radius_mm is not None or radius_voxels is not None:
        raise InputError("Both rois and a radius are given. Give one of them.")
    usable, differences = _differences(patterns, target, classes)
    places = _places(rois, patterns, usable)
    return pd.Series({name: differences[own].mean() for name, own in places.items()}, name="difference")


def difference_map(
    patterns: Patterns,
    target: str,
    classes: ClassChoice,
    radius_mm: float | None = None,
    radius_voxels: float | None = None,
) -> Floats:
    """Give `mean_difference` at each feature, or in a sphere around it."""
    if patterns.space is None:
        raise InputError("A map needs patterns from images. Load them from images, or use regions.")
    usable, differences = _differences(patterns, target, classes)
    values = usable.spread(differences, patterns)
    if radius_mm is not None or radius_voxels is not None:
        near = choose_shape(patterns.space, radius_mm, radius_voxels, None).among(usable.features)
        together = max(_MEMBERS // near.around(usable.features[:: len(differences) // 16 + 1]).sizes.max(), 1)
        for centers in np.array_split(usable.features, -(-len(differences) // together)):
            sets = near.around(centers)
            values[centers] = np.add.reduceat(differences[sets.indices], sets.indptr[:-1]) / sets.sizes
    return values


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
    patterns = as_patterns(patterns, None)
    chosen, layout, usable = _prepare(patterns, target, classes)
    cells = crossed(layout.runs, layout.codes)
    by_cell, by_run, by_class = map(_summing, (cells, layout.runs[firsts(cells)], layout.codes[firsts(cells)]))

    def products(samples: Floats, means: Floats) -> Floats:
        """Sum the products of samples with means in other runs: for each class its own, and then all the rest."""
        sums = by_cell @ samples
        within = ((by_class @ sums) * (by_class @ means) - by_class @ (sums * means)).sum(axis=1)
        elsewhere = sums.sum(axis=0) @ means.sum(axis=0) - np.vdot(by_run @ sums, by_run @ means)
        return np.append(within, elsewhere - within.sum())

    names = [*(f"within {name}" for name in chosen.text), "between"]
    counts = products(np.ones((len(cells), 1)), np.ones((by_cell.shape[0], 1)))
    if not counts.all():
        raise InputError(
            f"{listing(np.array(names)[counts == 0])} needs each class in at least 2 runs. Load more runs."
        )
    rows = {}
    for region, own in _places(rois, patterns, usable).items():
        x = usable.columns[own].T.astype(float, order="C")
        rows[region] = products(_standard(x), _standard(by_cell @ x)) / counts
    return pd.DataFrame.from_dict(rows, orient="index", columns=names)


def average_regions(patterns: Patterns, rois: Any) -> Patterns:
    """Replace each region's pattern by its mean. Decoding these shows what the mean level alone can do.

    Feature i is region i, and ``features["region"]`` has its name.
    """
    patterns = as_patterns(patterns, None)
    usable = find_usable(patterns.data, np.arange(len(patterns.data)), np.arange(patterns.data.shape[1]))
    places = _places(rois, patterns, usable)
    means = np.column_stack([usable.columns[own].mean(axis=0, dtype=float) for own in places.values()])
    return Patterns(means, patterns.samples, {"region": list(places)}, notes=patterns.notes)


def first_class(chosen: Classes, classes: Any) -> int:
    """Give the number of the class that the user named first."""
    return chosen.text.index(as_text(next(iter(classes))))


def _differences(patterns: Patterns, target: str, classes: ClassChoice) -> tuple[Usable, Floats]:
    chosen, layout, usable = _prepare(patterns, target, classes)
    if classes is None or len(chosen.text) != 2:
        raise InputError(
            f"A difference needs two classes in order, but has {listing(chosen.text)}. Name two with classes=."
        )
    first = layout.codes == first_class(chosen, classes)
    return usable, np.einsum("ij,j->i", usable.columns, np.where(first, 1 / first.sum(), -1 / (~first).sum()))


def _prepare(patterns: Patterns, target: str, classes: ClassChoice) -> tuple[Classes, Layout, Usable]:
    chosen = choose_classes(patterns.samples, target, classes)
    layout = lay_out(patterns.samples, chosen, False)
    usable = find_usable(patterns.data, layout.samples.index.to_numpy(), np.arange(patterns.data.shape[1]))
    return chosen, layout, usable


def _places(rois: Any, patterns: Patterns, usable: Usable) -> dict[str, Ints]:
    places = keep_usable(list_regions(rois, patterns), usable.features)[0]
    if not places:
        raise InputError("No region has a usable feature. Check rois.")
    return places


def _summing(groups: Ints) -> csr_array:
    return csr_array((np.ones(len(groups)), (groups, np.arange(len(groups)))))


def _standard(rows: Floats) -> Floats:
    centred = rows - rows.mean(axis=1, keepdims=True)
    lengths = np.linalg.norm(centred, axis=1, keepdims=True)
    return centred / np.where(lengths > 0, lengths, np.inf)
