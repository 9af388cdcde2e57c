"""Does a region carry information about the classes?"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from voxlight.analyses.common import Analysis
from voxlight.analyses.features import Usable, find_usable
from voxlight.analyses.regions import keep_usable
from voxlight.analyses.units.populations import Decodable, PooledAnalysis, list_regions, prepare_any
from voxlight.data.notes import Note
from voxlight.design.classes import ClassChoice
from voxlight.design.folds import Round, tested
from voxlight.design.groups import tabulate
from voxlight.design.plan import Question
from voxlight.design.schemes import FoldChoice
from voxlight.design.sets import Sets
from voxlight.design.splitting import between_levels, find_untrained, inner_groups, make_folds
from voxlight.engine.decoding import Decoding
from voxlight.engine.sources import Source, regions
from voxlight.engine.surrogates import DecodingWithSurrogates, Surrogates
from voxlight.engine.sweep import Measure, Tile, sweep
from voxlight.engine.threads import map_in_threads
from voxlight.jit.vectors import Floats, Ints
from voxlight.models.base import predict
from voxlight.models.choice import gives_probabilities
from voxlight.models.weights import explain, is_linear
from voxlight.report.wording import counted
from voxlight.results.decoding import DecodingResult
from voxlight.results.regions import RegionsResult
from voxlight.stats.metrics import balanced_accuracy, mean_probabilities, pooled_auc
from voxlight.stats.permutation import Tally


def decode(
    patterns: Decodable,
    target: str = "condition",
    *,
    classes: ClassChoice = None,
    rois: Any = None,
    model: Any = "svm",
    folds: FoldChoice = "run",
    across: str | None = None,
    n_permutations: int = 1000,
    shuffle: str | None = None,
    seed: int = 0,
    workers: int | None = None,
    device: str = "cpu",
    pool_subjects: bool = False,
) -> Any:
    """Test whether patterns carry information about the classes, by cross-validation and permutations.

    Parameters
    ----------
    patterns : Patterns, Rates or Pseudopopulation
        Rates of one session are decoded on their real trials, and those of several as a default pseudopopulation.
    target : str
        The column of ``patterns.samples`` that holds the labels.
    classes : list, or dict from class to labels, optional
        The labels to tell apart. By default all but ``rest`` and missing ones.
    rois : dict or list of masks, an atlas, or a column of the features such as "area", optional
        Decode each region apart, and correct over them. A mask is an image, or an array over the features.
    model : name, model object or scikit-learn classifier
        "svm", "ridge", "lda", "gnb", "logistic" or "correlation"; or an object such as ``vx.SVM(C=10)``.
    folds : column, fold scheme, or list of (train, test) rows
        By default each run is held out in turn.
    across : str, optional
        A column. Test each of its levels after training on the other levels, in the other folds.
    n_permutations : int
        0 for no test. A design with fewer labelings has them all enumerated.
    shuffle : "samples", "classes", "all_levels" or a column, optional
        What moves in the permutation test. By default blocks, or samples if there are none, within runs.
    seed : int
    workers : int, optional
        The number of threads, which never changes the result. By default the cores this process may use.
    device : {"cpu", "cuda"}
        Where the classifiers are fitted.
    pool_subjects : bool
        Allow samples of several subjects.

    Returns
    -------
    result : DecodingResult, or RegionsResult with ``rois``

    Examples
    --------
    >>> from voxlight import Patterns
    >>> samples = {"condition": ["a", "b"] * 8, "run": np.repeat(range(8), 2)}
    >>> data = np.random.default_rng(0).normal(size=(16, 20)) + np.tile([[0], [2]], (8, 1))
    >>> result = decode(Patterns(data, samples))
    >>> result.accuracy, result.p_value == 2 / 256
    (1.0, True)
    """
    question = Question(target, classes, folds, across, shuffle, n_permutations, seed, pool_subjects)
    analysis = prepare_any(patterns, question, model, workers, device)
    wanted = list_regions(rois, analysis.patterns)
    usable = find_wanted(analysis, wanted)
    places, notes = keep_usable(wanted, usable.features)
    results, p_fwe = _decode_regions(analysis, usable, list(places.values()))
    if rois is None:
        return results[0]
    if np.isfinite(p_fwe).all():
        text = (
            f"This was done in each of {len(places)} regions. The family-wise error over regions was controlled by "
            "each labeling's highest accuracy, with ties broken by the normalised margin of the decision values."
        )
        notes.append(Note("method", "Regions", text))
    named = {
        name: replace(each, settings=each.settings | {"n_excluded_features": len(wanted[name]) - len(places[name])})
        for name, each in zip(places, results, strict=True)
    }
    record = analysis.record(usable, results[0].settings["n_unconverged"], notes)
    return RegionsResult(regions=named, p_fwe=pd.Series(p_fwe, list(places), name="p_fwe"), **record)


def find_wanted(analysis: Analysis, wanted: dict[str, Ints]) -> Usable:
    """Find which features of some regions can be used."""
    features = np.flatnonzero(np.bincount(np.concatenate([*wanted.values()])))
    if isinstance(analysis, PooledAnalysis):
        return analysis.usable(features)
    return find_usable(analysis.patterns.data, analysis.rows, features)


def _sweep(analysis: Analysis, source: Source) -> Iterator[Tile]:
    """Decode the regions. A model of probabilities also keeps its matrices under some permuted labelings."""
    design, surrogates = analysis.design, None
    if gives_probabilities(analysis.model) and not analysis.gpu:
        surrogates = Surrogates.plan(design.nulls, design.levels, analysis.n_classes, source.n_sets)
    if isinstance(analysis, PooledAnalysis):
        return analysis.sweep(source, "region", surrogates)
    if surrogates is None:
        return analysis.sweep(source, "region")
    measure = DecodingWithSurrogates(analysis.model, design.rounds, design.labelings, surrogates)
    test = f"with {sum(map(len, design.nulls)):,} permutations on {counted(analysis.workers, 'worker')}"
    return sweep(measure, source, workers=analysis.workers, title=f"Decoding {counted(source.n_sets, 'region')} {test}")


def _decode_regions(analysis: Analysis, usable: Usable, places: list[Ints]) -> tuple[list[DecodingResult], Floats]:
    design = analysis.design
    if isinstance(analysis, PooledAnalysis):
        source = analysis.source([usable.features[own] for own in places])
    else:
        source = regions(usable.columns, Sets.of(places))
    tally, each, n_unconverged = Tally(len(places), design.nulls, 0, 1 / analysis.n_classes), [], 0
    for tile in _sweep(analysis, source):
        scores = tile.scores
        tally.add(tile.place, scores.values, scores.margins)
        n_unconverged += scores.n_unconverged
        for s, hypothesis in enumerate(tally.hypothesis[tile.place]):
            details = {name: values[s] for name, values in scores.details.items()}
            null = {"null": scores.values[s, design.nulls[hypothesis]], "surrogates": details.pop("surrogates", None)}
            each.append(null | _describe(analysis, details))
    record, results = analysis.record(usable, n_unconverged, []), []
    extras = zip(each, _transfer(analysis, source), _explain(analysis, source), strict=True)
    for s, (own, transfer, maps) in enumerate(extras):
        result = DecodingResult(
            accuracy=float(tally.observed[s]),
            chance=float(tally.chance[s]),
            p_value=float(tally.p_value[s]),
            transfer=transfer,
            features=usable.features[places[s]],
            n_features=analysis.patterns.data.shape[1],
            space=analysis.patterns.space,
            **maps,
            **own,
            **record | {"settings": record["settings"] | {"n_features": len(places[s])}},
        )
        results.append(result)
    return results, tally.p_fwe()


def _describe(analysis: Analysis, details: dict[str, Any]) -> dict[str, Any]:
    """Give the fields that describe one region's predictions."""
    design, scores = analysis.design, details["decisions"]
    tests, names, text = tested(design.folds), design.classes.names, design.classes.text
    true, predicted = design.layout.codes[tests], predict(scores)
    folds = np.repeat(np.arange(len(design.folds)), [len(fold.test) for fold in design.folds])
    columns = {
        "sample": analysis.rows[tests],
        "fold": folds,
        "true": names[true],
        "predicted": names[predicted],
    }
    chosen, levels = analysis.chosen(details), analysis.accuracy_by_level(scores)
    probabilities = mean_probabilities(true, scores) if gives_probabilities(analysis.model) else None
    pooled = {}
    if isinstance(analysis, PooledAnalysis):
        n_draws = analysis.pool.draws.n_draws
        columns["draw"] = np.arange(len(tests)) * n_draws // len(tests)
        by_draw = balanced_accuracy(true[: len(tests) // n_draws], predicted.reshape(n_draws, -1))
        pooled = {"draw_accuracy": by_draw, "pooled_units": analysis.pool.units}
    return {
        **pooled,
        **_by_level(analysis, true, scores),
        "predictions": pd.DataFrame(columns),
        "decisions": pd.DataFrame(scores.T, columns=text[-len(scores) :]),
        "confusion": analysis.confusion(scores),
        "auc": pooled_auc(true, scores),
        "probabilities": None if probabilities is None else pd.DataFrame(probabilities, text, text),
        "chosen": pd.DataFrame(chosen) if chosen else None,
        "level_accuracy": pd.Series(levels, name="accuracy") if levels else None,
    }


def _by_level(analysis: Analysis, true: Ints, scores: Floats) -> dict[str, Any]:
    """Give the confusion and probability matrices of each held-out level."""
    design, text, k = analysis.design, analysis.design.classes.text, analysis.n_classes
    levels, confusion, probabilities = design.levels[tested(design.folds)], {}, {}
    for level, name in enumerate(design.level_names):
        own = levels == level
        if len(np.unique(true[own])) == k:
            confusion[name] = pd.DataFrame(tabulate(true[own], predict(scores[:, own]), (k, k)), text, text)
            if gives_probabilities(analysis.model):
                probabilities[name] = pd.DataFrame(mean_probabilities(true[own], scores[:, own]), text, text)
    return {"level_confusion": confusion or None, "level_probabilities": probabilities or None}


def _transfer(analysis: Analysis, source: Source) -> list[pd.DataFrame | None]:
    """Train on each level and test on each, in other folds. A cell that the folds cannot fill is NaN."""
    design = analysis.design
    names, true = design.level_names, design.labelings[:1]
    if not names:
        return [None] * source.n_sets
    cells, folds = [], []
    for cell in product(range(len(names)), repeat=2):
        own = make_folds(design.layout, design.splitting.splits, between_levels(design.levels, *cell))
        if own and find_untrained([Round(own, np.arange(1))], true) is None:
            cells += [cell] * len(tested(own))
            folds += own
    matrices = np.full((source.n_sets, len(names), len(names)), np.nan)
    if folds:
        measure: Measure = Decoding(analysis.model, [Round(folds, np.arange(1))], true)
        codes = true[0, tested(folds)]
        if isinstance(analysis, PooledAnalysis):
            n_resamples = analysis.pool.draws.n_resamples
            measure, codes, cells = analysis.measure(folds, 1), np.tile(codes, n_resamples), cells * n_resamples
        pairs = np.array(cells)
        for tile in sweep(measure, source, workers=analysis.workers, title="Decoding between levels"):
            predicted = predict(tile.scores.details["decisions"])
            for trained, held in set(cells):
                rows = (pairs == (trained, held)).all(axis=1)
                matrices[tile.place, trained, held] = balanced_accuracy(codes[rows], predicted[:, rows])
    return [pd.DataFrame(matrix, pd.Index(names, name="train"), pd.Index(names, name="test")) for matrix in matrices]


def _explain(analysis: Analysis, source: Source) -> list[dict[str, Any]]:
    """Fit each region on all samples, for its weights and activation patterns."""
    if not is_linear(analysis.model) or isinstance(analysis, PooledAnalysis):
        return [{}] * source.n_sets
    layout, n = analysis.design.layout, len(analysis.rows)
    groups = inner_groups(layout, np.arange(n))

    def fit(s: int) -> dict[str, Any]:
        data = source.take(s, s + 1)[0]
        weights, activation = explain(analysis.model, data, groups, analysis.design.labelings[:1])
        return {
            "feature_weights": weights,
            "feature_activation": activation,
            "feature_deviation": data.std(axis=0)[None],
        }

    tasks = (partial(fit, s) for s in range(source.n_sets))
    seconds = 4e-10 * source.n_sets * n * source.typical_size * min(n, source.typical_size)
    with map_in_threads(tasks, source.n_sets, analysis.workers, "Fitting weights", seconds) as fits:
        return list(fits)
