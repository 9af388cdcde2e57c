"""The bilinear analysis, from its input to its result."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from voxlight.analyses.bilinear import windows as inputs
from voxlight.analyses.bilinear.dip import Dip, find_dip, pattern_over_time
from voxlight.analyses.bilinear.filters import Filters
from voxlight.analyses.common import Analysis, prepare
from voxlight.analyses.features import Usable, find_usable
from voxlight.data.errors import InputError, listing
from voxlight.data.notes import Note, warn
from voxlight.data.patterns import Patterns
from voxlight.design.classes import ClassChoice
from voxlight.design.folds import tested
from voxlight.design.plan import Question, safe_shuffle
from voxlight.design.relabeling import relabel
from voxlight.design.sets import Sets
from voxlight.engine.ranking import Ranking
from voxlight.engine.sources import regions
from voxlight.engine.sweep import Scores, sweep
from voxlight.engine.threads import map_in_threads
from voxlight.jit.vectors import Floats
from voxlight.models.bilinear.fitting import tidy_factors
from voxlight.models.bilinear.model import Bilinear
from voxlight.recordings.series import Series
from voxlight.recordings.trials import seconds
from voxlight.results.bilinear import BilinearResult
from voxlight.stats.permutation import p_against

SIDE_VOXELS = 10


def bilinear(
    data: Any,
    target: str = "condition",
    *,
    classes: ClassChoice = None,
    lags_s: Any = None,
    samples: Any = None,
    region: Any = None,
    localizer: Any = None,
    side_voxels: int | None = None,
    rank: int = 1,
    penalty: float | None = None,
    folds: Any = None,
    dip_s: tuple[float, float] = (1, 3),
    n_permutations: int = 1000,
    shuffle: str | None = None,
    seed: int = 0,
    workers: int | None = None,
) -> BilinearResult:
    """Learn a spatial and a temporal filter together, to tell two classes of event apart.

    Parameters
    ----------
    data : Series, Patterns or array of shape (n_trials, n_channels, n_times)
        A series that is not yet clean is detrended with order 4. Patterns come from `Series.lags`.
    target, classes, n_permutations, shuffle, seed, workers
        As for `decode`.
    lags_s : list of float
        For a series, where to interpolate after each onset; every TR from 0 to 12 s unless given. For an array, its
        times.
    samples : table
        For an array, a row for each trial.
    region : Region or mask, optional
        For a series, the voxels to use.
    localizer, side_voxels : optional
        In place of a region, a separate Series or Patterns. The region is the square of this side (10 unless given)
        where the mean of the first of ``classes`` most exceeds that of the second.
    rank : int
        The number of pairs of filters.
    penalty : float, optional
        The strength of the Laplace prior. By default it is chosen inside each training fold.
    folds : optional
        As for `decode`, or "consecutive" for 10 folds with a gap that no window crosses. By default runs, or that
        if there is only one.
    dip_s : two floats
        The first and last lag at which to look for an initial dip.

    Returns
    -------
    result : BilinearResult
    """
    dip_window = seconds("dip_s", dip_s, 2)
    windows = _read(data, target, classes, lags_s, samples, region, localizer, side_voxels)
    model, lags = Bilinear(len(windows.lags_s), rank, penalty), windows.lags_s
    scheme, notes = inputs.choose_folds(windows, folds, target, classes)
    question = Question(target, classes, scheme, None, shuffle, n_permutations, seed, False)
    analysis = replace(
        prepare(windows.patterns, question, "ridge", workers, "cpu"), model=model, model_name=repr(model)
    )
    if analysis.n_classes != 2:
        raise InputError(
            f"There are more than 2 classes: {listing(analysis.design.classes.text)}. Name two with classes=."
        )
    notes += inputs.check_apart(windows, analysis.design)
    usable = _whole_features(analysis, len(lags))
    matrices = usable.columns.T.reshape(len(analysis.rows), -1, len(lags))
    full = Filters.of(model, matrices, analysis.design.layout)
    if not full.weights.any():
        analysis = _without_test(analysis, question)
        notes.append(
            warn("Prior", f"With penalty={full.penalty:g} every weight is 0. Lower it, or leave it to be chosen.")
        )
    kept = usable.features[:: len(lags)] // len(lags)
    fields, scores = _cross_validate(analysis, usable.columns, windows.spatial, kept)
    if full.weights.any() and (n_empty := int((fields["chosen"]["n_weights"] == 0).sum())):
        notes.append(warn("Prior", f"In {n_empty} folds every weight is 0, and so is every score. Lower the penalty."))
    filters, failures, own = _describe(analysis, full, matrices, lags, dip_window, shuffle, fields["p_value"])
    record = analysis.record(usable, scores.n_unconverged + failures, [*notes, *own], rank=int(rank), penalty=penalty)
    record["settings"] |= {"n_features": len(kept), "n_dropped": windows.n_dropped, "dip_s": dip_window.tolist()}
    record["notes"] = tuple(map(_by_auc, record["notes"]))
    return BilinearResult(
        **fields,
        **filters,
        lags_s=lags,
        features=kept if windows.voxels is None else windows.voxels[kept],
        space=windows.space,
        mean_image=windows.mean_image,
        **record,
    )


def _read(
    data: Any, target: str, classes: ClassChoice, lags_s: Any, samples: Any, region: Any, localizer: Any, side: Any
) -> inputs.Windows:
    if localizer is None and side is not None:
        raise InputError("side_voxels is the size of the square that a localizer= gives. Add one, or remove it.")
    if not isinstance(data, Series):
        if region is not None or localizer is not None:
            raise InputError("region= and localizer= choose voxels of a Series. Give the series, or select beforehand.")
        return inputs.from_matrices(data, samples, lags_s)
    if samples is not None or (region is not None and localizer is not None):
        raise InputError("A series takes either region= or localizer=, and no samples=. Remove what does not apply.")
    if localizer is not None:
        region = inputs.localize(localizer, SIDE_VOXELS if side is None else side, target, classes)
    return inputs.from_series(data, lags_s, region, target, classes)


def _whole_features(analysis: Analysis, n_lags: int) -> Usable:
    """Keep the features that are finite at every lag, and vary at some."""
    data = analysis.patterns.data
    matrices = data[analysis.rows].reshape(len(analysis.rows), -1, n_lags)
    changes = np.abs(matrices - matrices[0]).max(axis=2)
    found = find_usable(changes, np.arange(len(changes)), np.arange(changes.shape[1]))
    entries = (n_lags * found.features[:, None] + np.arange(n_lags)).ravel()
    return replace(found, features=entries, columns=np.ascontiguousarray(data[np.ix_(analysis.rows, entries)].T))


def _without_test(analysis: Analysis, question: Question) -> Analysis:
    untested = replace(question, n_permutations=0, shuffle=None)
    return replace(analysis, design=prepare(analysis.patterns, untested, "ridge", 1, "cpu").design)


def _rank(analysis: Analysis, model: Any, columns: Floats, title: str) -> tuple[Scores, dict[str, Any]]:
    design = analysis.design
    measure, source = (
        Ranking(model, design.rounds, design.labelings),
        regions(columns, Sets.of([np.arange(len(columns))])),
    )
    (scores,) = (tile.scores for tile in sweep(measure, source, workers=analysis.workers, title=title))
    auc, null = scores.values[0, 0], scores.values[0, design.nulls[0]]
    return scores, {
        "auc": float(auc),
        "chance": float(null.mean()) if len(null) else 0.5,
        "p_value": float(p_against(auc, null)) if len(null) else np.nan,
        "null": null,
    }


def _cross_validate(
    analysis: Analysis, columns: Floats, spatial: Patterns | None, kept: Any
) -> tuple[dict[str, Any], Scores]:
    """Give the fields of the AUC, for the bilinear model and for the spatial-only one."""
    design = analysis.design
    scores, fields = _rank(analysis, analysis.model, columns, "Cross-validating the bilinear model")
    tests = tested(design.folds)
    table = {
        "sample": analysis.rows[tests],
        "fold": np.repeat(np.arange(len(design.folds)), [len(fold.test) for fold in design.folds]),
        "true": design.classes.names[design.layout.codes[tests]],
        "score": scores.details["decisions"][0, 0],
    }
    fields |= {"spatial_auc": np.nan, "spatial_p_value": np.nan}
    if spatial is not None:
        estimates = find_usable(spatial.data, analysis.rows, kept).columns
        plain, found = _rank(analysis, Bilinear(1), estimates, "Cross-validating the spatial-only model")
        fields |= {"spatial_auc": found["auc"], "spatial_p_value": found["p_value"]}
        table["spatial_score"] = plain.details["decisions"][0, 0]
        scores = replace(scores, n_unconverged=scores.n_unconverged + plain.n_unconverged)
    chosen = pd.DataFrame({name: values[0] for name, values in analysis.chosen(scores.details).items()})
    return fields | {"predictions": pd.DataFrame(table), "chosen": chosen}, scores


def _describe(
    analysis: Analysis, full: Filters, matrices: Floats, lags: Floats, dip_s: Floats, shuffle: Any, p_value: float
) -> tuple[dict[str, Any], int, list[Note]]:
    """Give the fields of the filters and the pattern, the number of unconverged fits, and notes."""
    design, workers, blank = analysis.design, analysis.workers, full.weights * np.nan
    spatial, temporal = tidy_factors(full.fits.spatial[0], full.fits.temporal[0])
    fields = {"spatial_filters": spatial, "temporal_filters": temporal, "penalty": full.penalty}
    if not full.weights.any():
        fields |= dict.fromkeys(("weights_mean", "weights_se", "weights_p", "weights_p_fwe", "activation"), blank)
        return (
            fields | dict.fromkeys(("pattern", "pattern_se", "pattern_p_fwe"), blank[0]) | {"dip": vars(Dip())},
            0,
            [],
        )
    settings = design.settings
    shuffle = safe_shuffle(design.layout, shuffle, settings["n_permutations"])
    relabeling = relabel(design.layout, shuffle, settings["n_permutations"], settings["seed"], "n_permutations")
    mean, error, n_left_out = full.jackknife(workers)
    p, p_fwe, n_permuted = full.test(relabeling.labelings[1:], workers)
    tasks = (partial(Filters.of, full.model, matrices, design.layout, fold) for fold in design.folds)
    with map_in_threads(tasks, len(design.folds), workers, "Finding each fold's pattern", 0.0) as folds:
        course, notes = pattern_over_time(folds, matrices, lags, design, relabeling.labelings)
    dip = find_dip(course, lags, dip_s)
    # Without information there is no response to dip, and the folds' patterns are noise that the labels shaped.
    fields |= {
        "weights_mean": mean,
        "weights_se": error,
        "weights_p": p,
        "weights_p_fwe": p_fwe,
        "activation": full.activation() * np.where(np.isfinite(full.training.spreads), full.training.spreads, 0),
        "pattern": course.difference,
        "pattern_se": course.standard_error,
        "pattern_p_fwe": np.maximum(course.p_fwe(), p_value),
        "dip": vars(replace(dip, p_value=float(np.maximum(dip.p_value, p_value)))),
    }
    text = "Standard errors of the filter came from fitting it again without each trial, at the same penalty."
    if relabeling.text:
        text += (
            f" Its magnitudes were compared with the largest over features and lags under each of {relabeling.text}, "
            "fitted both at that penalty and at their own. The same labelings tested the pattern, corrected over lags, "
            f"and one-sidedly for a dip from {dip_s[0]:g} to {dip_s[1]:g} s; none of those p was let below the AUC's."
        )
    return fields, full.n_unconverged + n_left_out + n_permuted, [*notes, Note("method", "Filters", text)]


def _by_auc(note: Note) -> Note:
    """Name this analysis's score in the design's note on its folds."""
    _, found, after = note.text.partition(" was estimated by ")
    is_score = found and note.topic == "Folds" and note.kind == "method"
    return (
        replace(note, text=f"The area under the ROC curve of all folds' scores together{found}{after}")
        if is_score
        else note
    )
