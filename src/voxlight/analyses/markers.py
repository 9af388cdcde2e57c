"""One subject's markers, by the recipe of Coutanche, Thompson-Schill and Schultz (2011)."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from voxlight.analyses.decoding import decode
from voxlight.analyses.descriptions import average_regions, difference_map, mean_difference, pattern_correlations
from voxlight.analyses.searchlight import searchlight
from voxlight.analyses.units.populations import list_regions
from voxlight.data.errors import InputError, listing, positive_number, whole_number
from voxlight.data.notes import Note, warn
from voxlight.data.patterns import Patterns
from voxlight.design.classes import ClassChoice, choose_classes
from voxlight.design.layout import lay_out
from voxlight.design.schemes import BlockFolds
from voxlight.jit.vectors import Floats
from voxlight.models.wrappers.anova import SelectANOVA
from voxlight.models.wrappers.tuning import Tuned
from voxlight.recordings.series import Series
from voxlight.results.markers import Markers
from voxlight.results.regions import RegionsResult
from voxlight.stats.permutation import p_against

MAX_RADII = 20
N_FOLDS, HRF_THRESHOLD, HIGH_PASS_HZ, SELECTION_P = 5, 0.8, 0.0125, 0.05


def markers(
    data: Series | Patterns,
    *,
    classes: ClassChoice,
    rois: Any,
    radii_voxels: Sequence[float] = (),
    select_above: int = 200,
    n_permutations: int = 1000,
    seed: int = 0,
    workers: int | None = None,
) -> Markers:
    """Measure one subject's regions by decoding, by their mean level, and by pattern correlations.

    Parameters
    ----------
    data : Series or Patterns
        A series that is not yet clean is cleaned as in the paper. Its volumes are labelled where the design,
        convolved with the HRF, passes 0.8 of its peak. Patterns are used as they are.
    classes : two labels, or a dict that merges labels into two classes
        The univariate measure is the first less the second, as in ``{"face": [...], "house": "house"}``.
    rois
        As for `decode`.
    radii_voxels : list of float
        Also make a naive Bayes and a univariate searchlight at each radius. The paper's are 2, 3 and 4.
    select_above : int
        In a region of more features, each training fold keeps those with an ANOVA p below 0.05.
    n_permutations, seed, workers
        As for `decode`. Permutations move whole blocks, and repeat the search for the ridge penalty.

    Returns
    -------
    markers : Markers
        For `symptoms`, or for any group test.
    """
    patterns, limit = _label_volumes(data), whole_number("select_above", select_above, 1)
    if np.size(radii_voxels) > MAX_RADII:
        raise InputError(f"radii_voxels has {np.size(radii_voxels):,} radii, and the limit is {MAX_RADII}. Give fewer.")
    radii = [positive_number("A radius", radius) for radius in np.atleast_1d(radii_voxels).tolist()]
    options: dict[str, Any] = {"classes": classes, "folds": BlockFolds(N_FOLDS), "seed": seed, "workers": workers}
    wanted = list_regions(rois, patterns)
    univariate = mean_difference(patterns, classes=classes, rois=wanted)
    regions = {name: own for name, own in wanted.items() if name in univariate}
    said = list(getattr(wanted, "notes", ()))
    if lost := [name for name in wanted if name not in regions]:
        said.append(warn("Regions", f"Regions {listing(lost)} have no usable feature, and were left out."))
    decoding = _decode(patterns, regions, limit, n_permutations=n_permutations, **options)
    means = average_regions(patterns, regions)
    singly = {name: np.array([number]) for number, name in enumerate(regions)}
    halves, notes = _split_halves(patterns, regions, limit, options)
    columns = {
        "accuracy": decoding.accuracy,
        "mean only": _decode(means, singly, limit, n_permutations=0, **options).accuracy,
        "univariate": univariate,
        **pattern_correlations(patterns, classes=classes, rois=regions),
        **halves,
    }
    maps: dict[str, Floats] = {}
    for radius in radii:
        maps[f"naive Bayes, radius {radius:g}"] = searchlight(
            patterns, radius_voxels=radius, model="gnb", n_permutations=0, **options
        ).accuracy
        maps[f"univariate, radius {radius:g}"] = difference_map(patterns, "condition", classes, None, radius)
    text = (
        "As controls, each region was decoded from its mean alone, and its univariate measure was the mean "
        "difference between the classes. Each pattern was correlated with the class means of the other runs."
    )
    return Markers(
        decoding=decoding,
        measures=pd.DataFrame(columns).rename_axis("region"),
        maps=maps,
        space=patterns.space,
        notes=(*decoding.notes, *said, Note("method", "Markers", text), *notes),
        settings=decoding.settings | {"radii_voxels": radii, "select_above": limit},
    )


def _label_volumes(data: Series | Patterns) -> Patterns:
    if isinstance(data, Patterns):
        return data
    if not isinstance(data, Series):
        raise InputError(f"data is a {type(data).__name__}. Give a Series from load_series, or Patterns.")
    if all(run.removed is None for run in data.runs):
        data = data.clean(despike=True, detrend=2, high_pass_hz=HIGH_PASS_HZ, scale="mean100")
    return data.volumes(threshold=HRF_THRESHOLD)


def _decode(patterns: Patterns, regions: dict[str, Any], limit: int, **options: Any) -> RegionsResult:
    """Decode by nested ridge, after a selection of features in the large regions."""
    large = {name: own for name, own in regions.items() if len(own) > limit}
    small = {name: own for name, own in regions.items() if name not in large}
    plans = (small, Tuned("ridge")), (large, SelectANOVA(Tuned("ridge"), p=SELECTION_P))
    first, *rest = (decode(patterns, rois=own, model=model, **options) for own, model in plans if own)
    if not rest:
        return first
    each = {name: (first.regions | rest[0].regions)[name] for name in regions}
    highest, accuracy = (
        np.max([one.null for one in each.values()], axis=0),
        np.array([one.accuracy for one in each.values()]),
    )
    p_fwe = p_against(accuracy, highest) if len(highest) else np.nan  # both calls drew the same labelings
    text = (
        f"In regions of over {limit} features, each training fold kept those with p < {SELECTION_P} in a one-way "
        "ANOVA. The family-wise error over all regions was controlled by each labeling's highest accuracy."
    )
    notes = (*(note for note in first.notes if note.topic != "Regions"), Note("method", "Regions", text))
    return replace(first, regions=each, p_fwe=pd.Series(p_fwe, list(each), name="p_fwe"), notes=notes)


def _split_halves(
    patterns: Patterns, regions: dict[str, Any], limit: int, options: dict[str, Any]
) -> tuple[dict[str, pd.Series], list[Note]]:
    """Decode odd and even runs apart."""
    classes = choose_classes(patterns.samples, "condition", options["classes"])
    layout, halves = lay_out(patterns.samples, classes, False), {}
    merged = options | {"classes": classes.text, "n_permutations": 0}
    # The classes are merged first, as a half may lack some of their labels.
    table = layout.samples.assign(condition=np.array(classes.text)[layout.codes], block=layout.blocks)
    for name, parity in ("odd runs", 0), ("even runs", 1):
        own = table[layout.runs % 2 == parity]
        try:
            half = Patterns(patterns.data[own.index], own)
            halves[name] = _decode(half, regions, limit, **merged).accuracy
        except InputError as error:
            return {}, [warn("Reliability", f"The {name} cannot be decoded alone for a split half. {error}")]
    return halves, []
