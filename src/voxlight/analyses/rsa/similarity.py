"""Does the geometry of the conditions' patterns fit a model?"""

from dataclasses import replace
from typing import Any

import numpy as np

from voxlight.analyses.measuring import Naming, as_patterns, check_kept, take_measure
from voxlight.analyses.places import Places, Where, find_places
from voxlight.analyses.rsa.distances import choose_distance
from voxlight.analyses.rsa.models import check_reach, check_separable, read_models, reorder_conditions
from voxlight.data.errors import InputError, unknown, whole_number
from voxlight.data.notes import Note
from voxlight.data.rdms import RDMs
from voxlight.design.classes import ClassChoice, choose_classes
from voxlight.design.layout import lay_out
from voxlight.design.plan import MAX_SAMPLES, count_samples
from voxlight.design.relabeling import Relabeling, check_count
from voxlight.engine.similarity import Similarity
from voxlight.engine.workers import count_workers, rehearse
from voxlight.jit.vectors import Floats
from voxlight.recordings.series import Series
from voxlight.results.rsa import MEAN, RSAResult
from voxlight.stats.similarity import COMPARISONS, Comparison

MAX_NOISE = 10_000
"""Of the smaller of a set's features and the residuals, whose square is held in memory."""


def rsa(
    data: Any,
    models: Any = None,
    *,
    target: str = "condition",
    classes: ClassChoice = None,
    distance: str = "crossnobis",
    noise: Any = None,
    folds: str = "run",
    comparison: str = "spearman",
    rois: Any = None,
    radius_mm: float | None = None,
    radius_voxels: float | None = None,
    cube: int | None = None,
    centers: Any = None,
    correction: str = "max",
    cluster_p: float | None = None,
    n_permutations: int = 1000,
    seed: int = 0,
    workers: int | None = None,
) -> RSAResult:
    """Measure the dissimilarity of each pair of conditions, and compare it with models.

    Parameters
    ----------
    data : Patterns, Series, or the Rates of one session
        A series gets an estimate for each condition in each run. If patterns have time bins, each is analysed.
    models : optional
        One model, a list, or a dict from name to model. Each is a DataFrame or a file that names the conditions,
        `RDMs` (ours or rsatoolbox's), or a column of the samples: its numbers give their distance, and its words
        0 if they are the same and else 1. Without models the score is the mean dissimilarity, and is not tested.
    target, classes, rois, seed, workers
        As for `decode`.
    distance : {"crossnobis", "correlation", "euclidean"}
        The first is the Mahalanobis distance, cross-validated between runs.
    noise : residuals, "repeats", "all_repeats" or "none", optional
        Where the Mahalanobis distance takes its covariance from. By default a series' own residuals, and for patterns
        the repeats of each condition, without the run that is tested.
    folds : str
        The column of the independent parts between which distances are cross-validated.
    comparison : {"spearman", "pearson", "kendall", "whitened_cosine", "regression"}
        A regression takes all models at once, and scores each by its partial correlation.
    radius_mm, radius_voxels, cube, centers, correction, cluster_p
        As for `searchlight`. Giving any of the first four makes a searchlight.
    n_permutations : int
        Of the models' conditions. They are all listed if there are no more.

    Returns
    -------
    result : RSAResult

    Examples
    --------
    >>> from voxlight import Patterns
    >>> size = np.tile(np.arange(6), 4)
    >>> data = np.random.default_rng(0).normal(size=(24, 30)) + size[:, None]
    >>> result = rsa(Patterns(data, {"condition": size, "size": size, "run": np.arange(24) // 6}), "size")
    >>> result.rdms.matrix().shape, result.p_value.tolist() == [2 / 720]
    ((6, 6), True)
    """
    if not isinstance(comparison, str) or comparison not in COMPARISONS:
        raise unknown("comparison", comparison, COMPARISONS)
    if isinstance(data, Series):
        data, noise = _estimate(data, target, distance, noise)
    patterns, count = as_patterns(data, centers), count_workers(workers)
    conditions = choose_classes(patterns.samples, target, classes)
    layout, names = lay_out(patterns.samples, conditions, False), conditions.text
    if len(layout.codes) > MAX_SAMPLES:
        raise InputError(f"There are {len(layout.codes):,} samples, and the limit is {MAX_SAMPLES:,}. Average some.")
    where = Where(rois, radius_mm, radius_voxels, cube, centers, correction, cluster_p)
    chosen = choose_distance(distance, noise, folds, layout, names, patterns.data.shape[1], where.is_searchlight)
    n_pairs, seed = len(names) * (len(names) - 1) // 2, whole_number("seed", seed, 0)
    if models is None:
        given, compared, naming = None, None, Naming(MEAN, (MEAN,), 0)
        drawn, numbers = Relabeling(np.zeros((1, 0), np.int16)), np.zeros(1, np.intp)
    else:
        given = _check_models(read_models(models, layout, names, classes is not None), comparison)
        drawn, orders, numbers = reorder_conditions(given, check_count(n_permutations, 1), seed)
        compared, naming = Comparison(comparison, given.values, orders), Naming(COMPARISONS[comparison], given.names)
    places = _with_residuals(
        find_places(patterns, layout.samples.index.to_numpy(), where, [numbers[1:]]), chosen.residuals
    )
    if keeps_all := places.table is not None or given is None:
        check_kept(places, n_pairs, "dissimilarity matrices")
    settings, said = drawn.record(numbers, seed)
    if given is not None and drawn.how:
        settings["smallest_p"], blunt = check_reach(given, orders, numbers)
        said += blunt
    notes = [*patterns.notes, *conditions.notes, *chosen.notes, *_describe(given, comparison), *said]
    rehearse(count, counts=count_samples(layout, names), settings=settings)
    measure = Similarity(chosen.distance, compared, n_pairs, comparison == "regression")
    found = take_measure(measure, places, naming, count, ["chance", "coefficient", *["rdm"] * keeps_all], notes)
    values, titles = _name_matrices(places, found.details["rdm"]) if keeps_all else (found.best["rdm"][None], ("best",))
    coefficients = found.details.get("coefficient")
    settings |= {"subject": layout.subject, "target": target, "classes": names, "score": naming.score}
    settings |= {"comparison": given and comparison, "n_permutations": n_permutations, "n_samples": len(layout.codes)}
    return RSAResult(
        **found.fields,
        rdms=RDMs(values, tuple(names), titles, distance),
        models=given,
        coefficient=None
        if coefficients is None
        else places.spread(coefficients.T).reshape(found.fields["score"].shape),
        settings=settings | chosen.settings | places.settings,
    )


def _estimate(series: Series, target: str, distance: str, noise: Any) -> tuple[Any, Any]:
    clean = series.clean() if series.runs[0].removed is None else series
    patterns = clean.estimate(per="condition" if target == "condition" else "event")
    # Unequal counts give conditions unequal noise, which a classifier can use and a cross-validated distance cannot.
    notes = tuple(note for note in patterns.notes if distance != "crossnobis" or "differ in noise" not in note.text)
    return replace(patterns, notes=notes), clean.residuals() if noise is None and distance == "crossnobis" else noise


def _check_models(models: RDMs, comparison: str) -> RDMs:
    if comparison == "regression":
        check_separable(models)
    return models


def _with_residuals(places: Places, residuals: Floats | None) -> Places:
    """Put each feature's residuals after its samples."""
    if residuals is None:
        return places
    own = residuals.T[places.usable.features]
    if not np.isfinite(own).all():
        raise InputError("noise has values that are not finite at features that the patterns have. Leave those out.")
    if min(len(residuals), places.source.typical_size) > MAX_NOISE:
        raise InputError(
            f"A covariance of {places.source.typical_size:,} features from {len(residuals):,} residuals is too large: "
            f"one of the two must be at most {MAX_NOISE:,}. Use smaller regions, or noise='repeats'."
        )
    return replace(places, source=replace(places.source, columns=np.hstack([places.source.columns, own])))


def _name_matrices(places: Places, rdms: Floats) -> tuple[Floats, tuple[str, ...]]:
    if places.table is None:
        order = np.argsort(places.centers)
        return rdms[order], tuple(map(str, places.centers[order]))
    times = [f" at {time:g} s" for time in places.table["time_s"]] if "time_s" in places.table else [""] * len(rdms)
    return rdms, tuple(f"{region}{time}" for region, time in zip(places.table["region"], times, strict=True))


def _describe(models: RDMs | None, comparison: str) -> list[Note]:
    if models is None:
        return []
    how = {
        "regression": "in one regression, by each model's partial correlation; the part of a model that the others "
        "leave was what was permuted (Dekker et al. 2007), and the null was widened for the noise that they "
        "would add to the distances if they were true",
        "whitened_cosine": "by the whitened cosine (Diedrichsen et al. 2021)",
    }.get(comparison, f"by {COMPARISONS[comparison]}")
    several = f"{len(models)} model matrices" if len(models) > 1 else "a model matrix"
    corrected = " The family-wise error covered all models." * (len(models) > 1)
    return [Note("method", "Models", f"The dissimilarities were compared with {several} {how}.{corrected}")]
