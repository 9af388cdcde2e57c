"""Does the test hold its false-positive rate on this design and noise, and what could it find?"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from voxlight.analyses.calibration_noise import MAX_SAMPLES, NullData
from voxlight.analyses.common import Analysis, prepare
from voxlight.analyses.places import Places, Where, check_centers, find_places
from voxlight.analyses.scanning import scan
from voxlight.analyses.units.bins import has_bins
from voxlight.data.errors import InputError, positive_number, whole_number
from voxlight.data.notes import Note, warn
from voxlight.data.patterns import Patterns
from voxlight.design.classes import ClassChoice
from voxlight.design.plan import Question
from voxlight.design.schemes import FoldChoice
from voxlight.design.sets import Sets
from voxlight.engine.decoding import Decoding
from voxlight.engine.sources import regions
from voxlight.engine.threads import map_in_threads
from voxlight.engine.workers import Workers
from voxlight.jit.vectors import Floats
from voxlight.report.wording import ALPHA, counted
from voxlight.results.calibration import CalibrationResult

MAX_SETS, MAX_EFFECTS = 100_000, 20
_TOGETHER, _HELD = 25, 1 << 22  # data sets that share labelings and a sweep, and the values that they hold
_DOUBT = 0.005
_COLUMNS = ["effect_size", "p_value", "p_fwe", "accuracy"]


def calibrate(
    patterns: Patterns,
    target: str = "condition",
    *,
    effect_sizes: float | Sequence[float] | None = None,
    n_sets: int | None = None,
    classes: ClassChoice = None,
    rois: Any = None,
    radius_mm: float | None = None,
    radius_voxels: float | None = None,
    cube: int | None = None,
    centers: Any = None,
    correction: str = "max",
    cluster_p: float | None = None,
    model: Any = "svm",
    folds: FoldChoice = "run",
    across: str | None = None,
    n_permutations: int = 99,
    shuffle: str | None = None,
    seed: int = 0,
    workers: int | None = None,
    pool_subjects: bool = False,
) -> CalibrationResult:
    """Measure the false-positive rate and the power of `decode` or `searchlight`, on your own design and noise.

    The simulated data sets keep the labels and timing, and have noise like that of the patterns, with its
    autocorrelation and drift. Nothing is relabelled, so a shuffle that does not suit the design shows as a high rate.

    Parameters
    ----------
    patterns : Patterns
    target : str
    effect_sizes : number or list of numbers, optional
        Cohen's d for one feature: the root mean square difference between two classes, over the features of the
        region or sphere that holds the effect, in SDs of one sample's noise. By default three that suit the design.
    n_sets : int, optional
        The number of null data sets: 1,000, or 200 for a searchlight. Each effect size gets a fifth as many.
    rois
        As for `decode`.
    radius_mm, radius_voxels, cube, centers, correction, cluster_p
        As for `searchlight`, which is checked if a size or centres are given.
    n_permutations : int
        For each data set. More raise the power a little, and leave the rate as it is.
    classes, model, folds, across, shuffle, seed, workers, pool_subjects
        As for `decode`.

    Returns
    -------
    result : CalibrationResult

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> samples = {"condition": rng.permuted([[0, 1] * 4] * 4, axis=1).ravel(), "run": np.repeat(range(4), 8)}
    >>> result = calibrate(Patterns(rng.normal(size=(32, 20)), samples), effect_sizes=2, n_sets=50)
    >>> result.holds, result.power.tolist()
    (True, [1.0])
    """
    where, sizes = Where(rois, radius_mm, radius_voxels, cube, centers, correction, cluster_p), _check(effect_sizes)
    count = whole_number("n_sets", (200 if where.is_searchlight else 1000) if n_sets is None else n_sets, 20, MAX_SETS)
    whole_number("n_permutations", n_permutations, 1)
    question = Question(target, classes, folds, across, shuffle, n_permutations, seed, pool_subjects)
    analysis = prepare(check_centers(patterns, centers), question, model, workers, "cpu")
    _check_patterns(analysis)
    places = find_places(analysis.patterns, analysis.rows, where, analysis.design.nulls)
    chosen = _suit(analysis, places) if sizes is None else sizes
    null = NullData.of(places.usable.columns, analysis.design)
    simulation = _Simulation(analysis, places, null, 2 * max(_suit(analysis, places)))
    outcomes, n_unconverged = simulation.run({0.0: count} | dict.fromkeys(chosen, max(count // 5, 20)))
    table = _tabulate(outcomes, simulation.places_are_many)
    notes = [*places.notes("accuracy"), *null.notes(), *_notes(table, places.noun, across, sizes is None)]
    settings = places.settings | {"n_sets": count, "effect_sizes": chosen, "place": places.noun}
    return CalibrationResult(table=table, **analysis.record(places.usable, n_unconverged, notes, **settings))


def _check(effect_sizes: Any) -> list[float] | None:
    if effect_sizes is None:
        return None
    sizes = [effect_sizes] if isinstance(effect_sizes, Real | str) or not np.iterable(effect_sizes) else [*effect_sizes]
    if len(sizes) > MAX_EFFECTS:
        raise InputError(f"There are {len(sizes):,} effect sizes, and the limit is {MAX_EFFECTS}. Give fewer.")
    return sorted({positive_number("An effect size", size) for size in sizes})


def _check_patterns(analysis: Analysis) -> None:
    if len(analysis.rows) > MAX_SAMPLES:
        raise InputError(
            f"There are {len(analysis.rows):,} samples, and the limit for a model of their noise is {MAX_SAMPLES:,}. "
            "Choose fewer classes or runs, or estimate one pattern for each trial or block."
        )
    if has_bins(analysis.patterns.features):
        raise InputError("The features are in time bins, which calibrate does not test apart. Select one bin.")
    if analysis.workers.client is not None:
        raise InputError("calibrate runs in this machine's threads, and not on a Dask client. Give workers a number.")


def _suit(analysis: Analysis, places: Places) -> list[float]:
    """Choose sizes about that at which a test of so many samples and features begins to work."""
    n_samples, n_places = 2 * len(analysis.rows) / analysis.n_classes, places.source.n_sets
    start = np.sqrt(20 * np.sqrt((1 + np.log(n_places) / 2) / places.source.typical_size) / n_samples)
    return [float(f"{start * factor:.2g}") for factor in (0.75, 1.25, 2)]


@dataclass(frozen=True, eq=False)
class _Simulation:
    analysis: Analysis
    places: Places
    null: NullData
    lone_effect: float
    """With ``across``, the effect that one level has in the null data."""

    @property
    def places_are_many(self) -> bool:
        """Whether the test is corrected over regions or centres."""
        return self.places.source.n_sets > 1 or self.places.table is None

    def run(self, counts: dict[float, int]) -> tuple[pd.DataFrame, int]:
        """Test so many data sets of each effect size. Give a row for each, and count the unconverged fits."""
        design, source = self.analysis.design, self.places.source
        # A sweep gives only its best set's margin under each labeling, so corrected tests cannot share one.
        step = 1 if self.places_are_many else int(np.clip(_HELD // source.columns.size, 1, _TOGETHER))
        parts = [(size, min(step, n - done), done) for size, n in counts.items() for done in range(0, n, step)]
        total = sum(counts.values())
        seconds = total * Decoding(self.analysis.model, design.rounds, design.labelings).schedule(source).seconds
        title = f"Testing {total:,} simulated data sets on {counted(self.analysis.workers, 'worker')}"
        tasks = (partial(self._test, *part) for part in parts)
        with map_in_threads(tasks, len(parts), self.analysis.workers, title, seconds) as tested:
            rows, n_unconverged = zip(*tested, strict=True)
        return pd.DataFrame(np.vstack(rows), columns=_COLUMNS), sum(n_unconverged)

    def _test(self, size: float, count: int, first: int) -> tuple[Floats, int]:
        """Make some data sets, and test them under labelings of their own."""
        rng = np.random.default_rng([self.analysis.design.settings["seed"], 3, first, size > 0])
        spots = rng.integers(self.places.source.n_sets, size=count)
        data = [self._make(size, spot, rng) for spot in spots]
        analysis = replace(self.analysis, design=self.analysis.design.redrawn(rng), workers=Workers(1))
        source = replace(self.places.source, columns=data[0])
        if not self.places_are_many:
            sets = Sets.sized([len(source.columns)] * count, np.arange(len(source.columns) * count))
            source = regions(np.vstack(data), sets)
        scores = (tile.scores for tile in analysis.sweep(source, self.places.noun))
        method = replace(self.places.correction, nulls=analysis.design.nulls)
        found = scan(scores, source.n_sets, method, self.places.graph, 1, 1 / analysis.n_classes, 0)
        at = spots if self.places_are_many else slice(None)
        p_fwe = found.p_fwe[self._counted(spots[0]) if size else slice(None)].min()
        columns = np.broadcast_arrays(size, found.tally.p_value[at], p_fwe, found.tally.observed[at])
        return np.column_stack(columns), found.n_unconverged

    def _make(self, size: float, spot: int, rng: np.random.Generator) -> Floats:
        """Give a data set's columns. Each class's pattern is random, and is planted in one region or sphere."""
        design, data = self.analysis.design, self.null.draw(rng)
        features = self.places.source.list_sets(spot, spot + 1).indices
        patterns = rng.standard_normal((self.analysis.n_classes, len(features)))
        patterns -= patterns.mean(axis=0)
        patterns *= self.null.noise.sd[features] / np.sqrt(2 * patterns.var(axis=0, ddof=1).mean())
        sizes = np.full(len(data), size)
        if not size and design.levels.any():
            sizes[design.levels == rng.integers(design.levels.max() + 1)] = self.lone_effect
        data[:, features] += sizes[:, None] * patterns[design.layout.codes]
        return np.ascontiguousarray(data.T)

    def _counted(self, spot: int) -> Any:
        """Pick the places at which an effect counts as found: its region, or the centres within its sphere."""
        if self.places.table is not None:
            return [spot]
        planted = self.places.usable.features[self.places.source.list_sets(spot, spot + 1).indices]
        return np.isin(self.places.centers, planted)


def _tabulate(outcomes: pd.DataFrame, has_many: bool) -> pd.DataFrame:
    from scipy.stats import binomtest

    rows = []
    for size, own in outcomes.groupby("effect_size"):
        for name in ("p_fwe", "p_value") if has_many else ("p_value",):
            count = int((own[name] <= ALPHA + 1e-12).sum())
            low, high = binomtest(count, len(own)).proportion_ci()
            excess = binomtest(count, len(own), ALPHA, alternative="greater").pvalue
            row = {"effect_size": size, "test": name, "n_sets": len(own), "n_significant": count}
            row |= {"rate": count / len(own), "low": low, "high": high, "accuracy": own["accuracy"].mean()}
            rows.append(row | {"too_high": not size and bool(excess < _DOUBT)})
    return pd.DataFrame(rows)


def _notes(table: pd.DataFrame, noun: str, across: str | None, chose_sizes: bool) -> list[Note]:
    text = (
        f"The test was run on {table['n_sets'][0]:,} data sets with no effect. For its power, each class was given a "
        f"random pattern in one {noun}, whose root mean square difference from another's, in SDs of the noise, was "
        "the effect size. Intervals were Clopper and Pearson's."
    )
    if across:
        text += f" In each data set with no effect, one level of {across} carried a strong code of its own."
    notes = [Note("method", "Calibration", text)]
    if chose_sizes:
        text = "The effect sizes suit the numbers of samples and features. Give your own with effect_sizes=."
        notes.append(Note("choice", "Effect sizes", text))
    if table["too_high"].any():
        text = (
            "The test gives too many false positives on this design and noise, so do not report its p. If you gave "
            "shuffle=, remove it. Blocks need a column 'block'; an alternating order needs shuffle='classes'; and "
            "no shuffle mends an order that confounds class with time, though removing more drift may."
        )
        notes.append(warn("Calibration", text))
    return notes
