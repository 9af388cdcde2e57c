"""What lets rates and pseudopopulations go through the decoding analyses as patterns do."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from voxlight.analyses.common import Analysis, prepare
from voxlight.analyses.features import Usable
from voxlight.analyses.regions import read_regions
from voxlight.data.errors import InputError, listing
from voxlight.data.notes import Note, warn
from voxlight.data.patterns import Patterns
from voxlight.data.tables import as_text, column
from voxlight.design.classes import choose_classes, number_values
from voxlight.design.folds import Fold, Round
from voxlight.design.groups import Groups, crossed, is_nested, members
from voxlight.design.plan import Question, describe_test
from voxlight.design.sets import Sets
from voxlight.design.shuffles import Shuffles, lay_out_trials, plan_shuffles
from voxlight.engine.resampling import Recorded, Resampling
from voxlight.engine.sources import Source
from voxlight.engine.surrogates import Surrogates
from voxlight.engine.sweep import Tile, sweep
from voxlight.jit.vectors import Floats, Ints
from voxlight.models.bayes import GNB
from voxlight.models.wrappers.chain import links
from voxlight.models.wrappers.confounds import RegressConfounds
from voxlight.models.wrappers.platt import Platt
from voxlight.models.wrappers.tuning import Tuned
from voxlight.recordings.units.population import Pool, Pseudopopulation
from voxlight.recordings.units.rates import Rates
from voxlight.recordings.units.records import Records
from voxlight.recordings.units.spikes import Spikes
from voxlight.report.wording import counted

MAX_DECISIONS = 50_000_000
"""Of pseudo-trials × resamples × classes."""

Decodable = Patterns | Rates | Pseudopopulation


@dataclass(frozen=True, eq=False, kw_only=True)
class PooledAnalysis(Analysis):
    """A checked request to decode a pseudopopulation.

    ``patterns`` is its first resample, and ``design.folds`` lists the folds of one resample after another.
    """

    pool: Pool
    shuffles: Shuffles
    n_units: int | None

    def usable(self, features: Ints) -> Usable:
        """Leave out the units that lack trials, and those that never change."""
        rates, n_bins = self.pool.rates, self.pool.rates.values.shape[1]
        low, high = extremes(rates, self.pool.conditions >= 0)
        kept, varies = self.pool.ensembles >= 0, (low < high).any(axis=1)
        silent = np.unique(features // n_bins)
        silent = silent[(kept & ~varies)[silent]]
        usable = features[(kept & varies)[features // n_bins]]
        if not len(usable):
            raise InputError("Every unit is silent, or lacks trials of some condition. Check the window and the units.")
        text = (
            f"{counted(len(silent), 'unit')} ({listing(rates.units['unit'].iloc[silent], 4)}) never fired differently"
        )
        notes = [Note(kind, "Features", f"{text} between trials, and had no say.") for kind in ("method", "choice")]
        return Usable(usable, np.empty((0, 0)), len(features) - len(usable), tuple(notes) if len(silent) else ())

    def source(self, sets: Sequence[Ints] | Ints, sizes: Sequence[int | None] | None = None) -> Source:
        """Make a source of sets of features, of which each draw takes so many units (by default ``n_units``).

        A draw ranks all units once, so smaller populations lie within larger ones, and all times have the same.
        """
        sizes, n_bins = sizes or [self.n_units] * len(sets), self.pool.rates.values.shape[1]
        ranks = np.random.default_rng([self.shuffles.seed, 4]).random((self.pool.draws.n_draws, len(self.pool.units)))
        counts = [len(np.unique(own // n_bins)) for own in sets]
        if short := [(size, count) for size, count in zip(sizes, counts, strict=True) if size and size > count]:
            raise InputError(f"n_units is {short[0][0]}, but a region has only {short[0][1]} usable units. Lower it.")

        def subsets(features: Ints, size: int | None) -> list[Ints]:
            if size is None:
                return [features] * len(ranks)
            units = features // n_bins
            limits = np.sort(ranks[:, np.unique(units)], axis=1)[:, size - 1]
            return [features[own[units] <= limit] for own, limit in zip(ranks, limits, strict=True)]

        def list_sets(start: int, stop: int) -> Sets:
            return Sets.of([each for s in range(start, stop) for each in subsets(sets[s], sizes[s])])

        typical = np.mean([len(own) * (size or n) / n for own, size, n in zip(sets, sizes, counts, strict=True)])
        return Recorded(self.pool.rates.values, len(sets), max(int(typical), 1), list_sets)

    def measure(self, folds: Sequence[Fold], n_labelings: int, surrogates: Surrogates | None = None) -> Resampling:
        """Decode every resample of the first labelings, in one resample's folds."""
        pool, shuffles = self.pool, self.shuffles

        def resamples(number: int) -> Iterator[Ints]:
            return pool.draws.resamples(shuffles.apply(pool.conditions, number), pool.generator(shuffles.seed, number))

        starts, labels = pool.rates.records.rows.indptr, self.design.labelings
        return Resampling(
            self.model, folds, labels, pool.draws, starts, pool.ensembles, resamples, n_labelings, surrogates
        )

    def sweep(self, source: Source, noun: str, surrogates: Surrogates | None = None) -> Iterator[Tile]:
        """Decode a source's sets under every labeling."""
        n_resamples, n_labelings, folds = self.pool.draws.n_resamples, len(self.shuffles), self.design.folds
        test = f" with {n_labelings - 1:,} permutations" * (n_labelings > 1)
        title = f"Decoding {counted(n_resamples, 'resample')} of {counted(source.n_sets, noun)}{test}"
        measure = self.measure(folds[: len(folds) // n_resamples], n_labelings, surrogates)
        return sweep(measure, source, workers=self.workers, title=f"{title} on {counted(self.workers, 'worker')}")


def prepare_any(data: Any, question: Question, model: Any, workers: int | None, device: str) -> Analysis:
    """Check a request to decode patterns, rates or a pseudopopulation.

    Rates of one session are decoded on their real trials, and those of several as a pseudopopulation.
    """
    if isinstance(data, Spikes):
        raise InputError("Spikes have no window yet. Give spikes.rates(window_s), as in spikes.rates((0.05, 0.2)).")
    if isinstance(data, Rates):
        data = data.patterns() if data.trials["session"].nunique() == 1 else Pseudopopulation(data)
    if isinstance(data, Pseudopopulation):
        return _prepare_pool(data, question, _for_spikes(model), workers, device)
    if isinstance(data, Patterns) and "penetration" in data.features:
        if "run" not in data.samples and isinstance(question.folds, str) and question.folds == "run":
            raise InputError(
                "The trials have no column 'run' to make folds of. For the real trials, give "
                "folds=vx.ConsecutiveFolds(5) (--folds 'ConsecutiveFolds(5)') or a column; or decode a "
                "vx.Pseudopopulation (--n-trials), which has folds of its own."
            )
        model = _for_spikes(model)
    return prepare(data, question, model, workers, device)


def _for_spikes(model: Any) -> Any:
    """A class's counts can all be 0, so naive Bayes by name pools its variances."""
    if isinstance(model, str):
        return GNB(pooled=True) if model == "gnb" else model
    wraps = type(model).__module__.startswith("voxlight.") and hasattr(model, "model")
    return replace(model, model=_for_spikes(model.model)) if wraps else model


def _prepare_pool(
    population: Pseudopopulation, question: Question, model: Any, workers: int | None, device: str
) -> PooledAnalysis:
    if not (isinstance(question.folds, str) and question.folds == "run"):
        raise InputError(
            "A pseudopopulation's folds divide each condition's trials, so folds= does not apply. Set n_folds= on "
            "vx.Pseudopopulation, or for real trials decode one session: rates.patterns(session)."
        )
    if device == "cuda" or isinstance(model, RegressConfounds):
        what = "device='cuda'" if device == "cuda" else "RegressConfounds"
        raise InputError(f"{what} does not apply to a pseudopopulation. Remove it.")
    trials = population.rates.trials
    classes = choose_classes(trials, question.target, question.classes)
    names = population.names(question.target, question.across)
    pool = population.pool(names, classes.codes >= 0)
    classes = replace(classes, codes=np.where(pool.conditions >= 0, classes.codes, -1))
    layout = lay_out_trials(trials, classes, question.pool_subjects)
    rows, none = layout.samples.index.to_numpy(), np.zeros(len(layout.codes), np.intp)
    levels = none if question.across is None else layout.levels(question.across)[0]
    others = [own for own in (layout.levels(name)[0] for name in names) if not is_nested(own, layout.codes)]
    strata = crossed(watchers(population.rates.records)[rows], levels, *others)
    shuffles = plan_shuffles(layout, strata, levels, question.shuffle, question.n_permutations, question.seed)
    if (size := len(pool.samples) * pool.draws.n_resamples * len(classes.names)) > MAX_DECISIONS:
        raise InputError(
            f"Pseudo-trials × resamples × classes is {size:,}, over the limit of {MAX_DECISIONS:,}. Draw fewer."
        )
    patterns = pool.patterns(shuffles.seed)
    patterns.samples["block"] = range(len(patterns.data))  # its rows are in no order of time
    single = prepare(patterns, replace(question, shuffle=None, n_permutations=0), model, workers, device)
    if pool.n_folds < 3 and any(isinstance(link, Platt | Tuned) for link in links(single.model)):
        raise InputError(
            "Platt and Tuned cross-validate within each training fold, which takes 3 folds, and the pseudopopulation "
            "has 2. Raise n_trials or n_folds, or give a plain model such as 'svm', or 'lda' for probabilities."
        )
    design = single.design
    settings = design.settings | _settings(population, pool, shuffles, question) | {"subject": layout.subject}
    notes = (*classes.notes, *_notes(pool, shuffles, settings, question))
    rounds = [Round(design.folds * pool.draws.n_resamples, np.arange(len(shuffles)))]
    design = replace(design, nulls=shuffles.nulls, rounds=rounds, settings=settings, notes=notes)
    return PooledAnalysis(
        **vars(replace(single, design=design)), pool=pool, shuffles=shuffles, n_units=population.n_units
    )


def extremes(rates: Rates, trials: Any) -> tuple[Floats, Floats]:
    """Give each unit's lowest and highest rate in each bin, over the flagged trials."""
    flags, starts = trials[rates.records.rows.indices, None], rates.records.rows.indptr[:-1]
    lowest = np.minimum.reduceat(np.where(flags, rates.values, np.inf), starts)
    return lowest, np.maximum.reduceat(np.where(flags, rates.values, -np.inf), starts)


def watchers(records: Records) -> Groups:
    """Number the trials within each session by which units were recorded on them, from 0 in each session.

    Labels that move only among like trials leave every unit its number of trials of each condition.
    """
    marks = np.random.default_rng(0).integers(1 << 30, size=len(records.units))
    sums = np.bincount(records.rows.indices, marks[records.owners])
    return pd.Series(sums).groupby(records.trials["session"]).rank(method="dense").to_numpy(np.intp) - 1


def _settings(population: Pseudopopulation, pool: Pool, shuffles: Shuffles, question: Question) -> dict[str, Any]:
    count, draws = shuffles.n_permutations, pool.draws
    return {
        "folds": "pseudo-trials",
        "conditions": list(pool.table),
        "n_trials": draws.n_trials,
        "n_draws": draws.n_draws,
        "repeats": draws.repeats,
        "n_units": population.n_units,
        "n_lost_units": int((pool.ensembles < 0).sum()),
        "independent": bool(population.independent),
        "in_order": bool(population.in_order),
        "n_permutations": count,
        "n_labelings": count,
        "smallest_p": 1 / (count + 1) if count else None,
        "shuffle": shuffles.text,
        "levels_in_turn": len(shuffles.swaps) > 1,
    }


def _notes(pool: Pool, shuffles: Shuffles, settings: dict[str, Any], question: Question) -> list[Note]:
    again = f", repeated {pool.draws.repeats} times for each draw" * (pool.draws.repeats > 1)
    levels = f" Each level of {question.across} was tested after training on the others." * bool(question.across)
    some = f" Each draw took {settings['n_units']} units at random." * bool(settings["n_units"])
    text = (
        f"Balanced accuracy (the mean over classes of recall, pooled over folds and draws) was estimated by "
        f"{pool.n_folds}-fold cross-validation over each condition's trials{again}.{levels}{some}"
    )
    notes = [Note("method", "Folds", text), *describe_test(settings, question), *shuffles.notes]
    if shuffles.text:
        text = (
            "Each labeling was applied once to the recorded trials, the same for units recorded together and within "
            "the levels of the other conditions, and all pseudo-trials were then drawn again."
        )
        notes.append(Note("method", "Permutations", text))
    if shuffles.in_blocks:
        text = (
            "The trials come in blocks of one class, which the folds divide, so slow drift inflates the accuracy. The "
            "test moves blocks whole, and has no power if each class is one block. If the trials were randomised and "
            "their table is only sorted, give shuffle='samples'."
        )
        notes.append(warn("Folds", text))
    return notes


def list_regions(rois: Any, patterns: Patterns) -> dict[str, Ints]:
    """List the features of each region, as `read_regions` does, or by a column of the features. None is all."""
    features = patterns.features
    if rois is None:
        return {"all": np.arange(len(features))}
    if isinstance(rois, list | tuple) and len(rois) == 1 and isinstance(rois[0], str | Path):
        rois = (
            str(rois[0]) if str(rois[0]) in features or not Path(rois[0]).suffix else rois
        )  # as --rois gives a column
    if not isinstance(rois, str) or (rois not in features and Path(rois).suffix):
        return read_regions(rois, patterns)
    values = column(features, rois, "the units" if "unit" in features else "the features")
    known = np.flatnonzero(values.notna())
    if not len(known):
        raise InputError(f"Column {rois!r} is empty. Give the units their {as_text(rois)} in a table, with units=.")
    numbers, names = number_values(values.iloc[known])
    return {name: known[own] for name, own in zip(names, members(numbers), strict=True)}
