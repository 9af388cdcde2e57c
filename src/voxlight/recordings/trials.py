"""From rows of events to the trials or blocks that each get an estimate."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, get_args

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from voxlight.data.errors import InputError, listing, unknown
from voxlight.data.notes import Note, warn
from voxlight.data.tables import RUN_KEY, as_text, column, text_codes
from voxlight.estimate.blocks import MAX_SPACING_S, find_blocks, find_interruptions, number_stretches
from voxlight.estimate.hrf import HRF, event_responses
from voxlight.recordings.run import Run, check_design_size

Unlabelled = Literal["auto", "model", "ignore"]

# Below this share of a response's energy, an estimate is mostly noise and would dominate scaling.
_MIN_RECORDED = 0.2


@dataclass(frozen=True, eq=False)
class Trials:
    """The events of all runs, each table indexed by the place of the run in the series.

    ``wanted`` has a row for each estimate, and ``others`` has the events that are only modelled.
    """

    wanted: pd.DataFrame
    others: pd.DataFrame
    merged: bool

    @property
    def unit(self) -> str:
        """What a row of ``wanted`` is."""
        return "block" if self.merged else "event"

    def of_run(self, place: int) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Give the wanted and the other events of one run."""
        if place not in self._by_run:
            self._by_run[place] = self.wanted[self.wanted.index == place], self.others[self.others.index == place]
        return self._by_run[place]

    @cached_property
    def _by_run(self) -> dict[int, tuple[pd.DataFrame, pd.DataFrame]]:
        return {}


def plan_trials(
    runs: Sequence[Run],
    blocks: bool | str | None,
    baseline: str | Sequence[str] | None,
    unlabelled: Unlabelled,
) -> tuple[Trials, list[Note]]:
    """Decide what gets an estimate, what is only modelled, and what is baseline. See `Series.estimate`."""
    if not isinstance(blocks, bool | str | None):
        raise InputError(f"blocks is {blocks!r}. Give True, False, or the name of a column of the events.")
    if unlabelled not in get_args(Unlabelled):
        raise unknown("treatment of unlabelled events", unlabelled, get_args(Unlabelled))
    baseline = [] if baseline is None else [as_text(label) for label in np.atleast_1d(baseline)]
    events = pd.concat([run.events.set_axis([i] * len(run.events)) for i, run in enumerate(runs)])
    missing = events.condition.isna().to_numpy()
    codes, labels = text_codes(events.condition)
    resting = np.isin(codes, [code for code, label in enumerate(labels) if label in baseline])
    task, notes = events[~missing & ~resting], []
    if task.empty:
        raise InputError(
            f"No event of {runs[0].name} or any other run has a label besides n/a and the baseline "
            f"({listing(baseline)}). Name the column of labels with label= (--label)."
        )
    if resting.any():
        text = (
            f"{resting.sum()} events labelled {listing(events.condition[resting].unique())} were baseline, "
            "and got no estimate. Call estimate(baseline=None) to estimate them too."
        )
        notes.append(Note("choice", "baseline", text))
    wanted, asides, block_notes = _merge_blocks(task, blocks)
    merged = len(wanted) + len(asides) < len(task)
    blank, blank_notes = _modelled_blanks(events[missing], wanted, unlabelled)
    others = pd.concat([asides, blank])
    for run, count in zip(runs, np.bincount([*wanted.index, *others.index]).tolist(), strict=False):
        check_design_size(run, count, "Merge events with blocks=, leave some out, or split the run.")
    return Trials(wanted, others, merged), [*block_notes, *notes, *blank_notes]


def sample_table(wanted: pd.DataFrame, runs: Sequence[Run]) -> pd.DataFrame:
    """Describe each estimate by its label, its run's key, its timing and the events' other columns."""
    keys = pd.DataFrame([dict(run.key) for run in runs]).loc[wanted.index].reset_index(drop=True)
    events = wanted.reset_index(drop=True)
    if events.condition.dtype.kind == "f" and (events.condition % 1 == 0).all():
        events["condition"] = events.condition.astype(int)
    for name in [name for name in dict.fromkeys([*RUN_KEY, *keys]) if name in events]:
        agrees = name in keys and events[name].map(as_text).equals(keys[name].map(as_text))
        events = events.drop(columns=name) if agrees else events.rename(columns={name: f"events_{name}"})
    return pd.concat([events[["condition"]], keys, events.drop(columns="condition")], axis=1)


def agreed(events: pd.DataFrame, numbers: NDArray[np.integer]) -> pd.DataFrame:
    """Make a row for each numbered group of one run's events, with the values on which they agree."""
    groups = events.reset_index(drop=True).groupby(numbers)
    table = groups.first().where(groups.nunique(dropna=False) == 1)
    return table.set_axis(events.index[np.unique(numbers, return_index=True)[1]])


def _merge_blocks(task: pd.DataFrame, blocks: bool | str | None) -> tuple[pd.DataFrame, pd.DataFrame, list[Note]]:
    """Return a row for each block, or each event where there are none, and the events inside the blocks."""
    numbers, aside, reason = _number_blocks(task, blocks)
    inside, asides = task[~aside], task[aside]
    if numbers is None or numbers[-1] + 1 == len(numbers):
        text = (
            "Each event got its own estimate, as no blocks of closely spaced events with one label were "
            "found. Call estimate(blocks=True), or name a column with blocks=, to merge events."
        )
        return task, task[:0], [Note("choice", "blocks", text)] if blocks is None else []
    table = agreed(inside, numbers)
    table["onset"] = inside.onset.groupby(numbers).min().to_numpy()
    table["duration"] = _ends(inside, numbers).to_numpy() - table.onset.to_numpy()
    text = f"{len(inside):,} events were merged into {len(table):,} blocks, {reason}."
    if aside.any():
        names = listing(asides.condition.unique())
        text += f" Events labelled {names} fell inside blocks, and were only modelled."
    note = Note("choice", "blocks", f"{text} Call estimate(blocks=False) for an estimate of each event.")
    return table, asides, [note]


def _ends(events: pd.DataFrame, numbers: NDArray[np.integer]) -> pd.Series:
    return pd.Series((events.onset + events.duration).to_numpy()).groupby(numbers).max()


def _number_blocks(
    task: pd.DataFrame, blocks: bool | str | None
) -> tuple[NDArray[np.integer] | None, NDArray[np.bool_], str]:
    """Number the blocks of the events that do not interrupt one, mark those that do, and give the reason."""
    onsets, runs = task.onset.to_numpy(), task.index.to_numpy()
    labels, nothing = pd.factorize(task.condition)[0], np.zeros(len(task), dtype=bool)
    if blocks is False:
        return None, nothing, ""
    if isinstance(blocks, str) or (blocks is None and _has_block_column(task)):
        name = blocks or "block"
        values = pd.factorize(column(task, name, "the events"))[0]
        joined = (np.diff(runs) == 0) & (np.diff(labels) == 0) & (np.diff(values) == 0) & (values[1:] >= 0)
        return number_stretches(joined), nothing, f"by the column {name!r}"
    for aside in (find_interruptions(onsets, labels, runs), nothing):
        codes = np.unique(labels[~aside], return_inverse=True)[1]
        if aside.any() and codes.max(initial=0) > 0:
            numbers = find_blocks(onsets[~aside], codes, runs[~aside])
        else:
            aside, numbers = nothing, find_blocks(onsets, labels, runs, force=bool(blocks))
        if numbers is not None:
            break
    return numbers, aside, "as they came in closely spaced stretches of one label"


def _has_block_column(task: pd.DataFrame) -> bool:
    """Tell whether a ``block`` column marks stretches of closely spaced events with one label."""
    if "block" not in task or task.block.isna().any():
        return False
    groups = task.groupby([task.index, "block"], observed=True)
    steps = groups.onset.diff()
    close = steps.median() <= MAX_SPACING_S and steps.max() <= 2 * MAX_SPACING_S
    return bool(close and (groups.condition.nunique() == 1).all())


def _modelled_blanks(
    blank: pd.DataFrame, wanted: pd.DataFrame, unlabelled: Unlabelled
) -> tuple[pd.DataFrame, list[Note]]:
    """Keep the events without a label in the model, unless they stand for the time between the others."""
    if blank.empty:
        return blank, []
    if unlabelled == "auto":
        filled = gaps = 0
        for run in wanted.index.unique():
            trials, blanks = wanted[wanted.index == run], blank[blank.index == run]
            times = np.arange(trials.onset.min(), trials.onset.max(), 0.1) + 0.05
            free = ~_covered(trials, times)
            filled, gaps = filled + (free & _covered(blanks, times)).sum(), gaps + free.sum()
        unlabelled = "ignore" if filled >= 0.5 * gaps else "model"
    if unlabelled == "model":
        text = "were modelled, but got no estimate. Call estimate(unlabelled='ignore') to make them baseline"
    else:
        text = "were baseline. Call estimate(unlabelled='model') to model them"
    note = Note("choice", "unlabelled", f"{len(blank)} events without a label {text}.")
    return blank if unlabelled == "model" else blank[:0], [note]


def _covered(events: pd.DataFrame, times_s: NDArray[np.floating]) -> NDArray[np.bool_]:
    started = np.searchsorted(np.sort(events.onset), times_s)
    return started > np.searchsorted(np.sort(events.onset + events.duration), times_s)


def set_aside_unrecorded(trials: Trials, runs: Sequence[Run], hrf: HRF) -> tuple[Trials, list[Note]]:
    """Only model the events whose response falls mostly outside the run, or in censored volumes."""
    shares = []
    for i, run in enumerate(runs):
        events = trials.of_run(i)[0]
        margin = int(np.ceil((hrf.length_s + events.duration.to_numpy().max(initial=0)) / run.tr))
        times = run.middle_times_s[0] + run.tr * np.arange(-margin, len(run.data) + margin)
        energy = event_responses(events["onset"].to_numpy(), events["duration"].to_numpy(), times, hrf) ** 2
        shares.append(energy[margin:-margin][run.kept].sum(axis=0) / np.maximum(energy.sum(axis=0), 1e-300))
    reason = "most of their response falls outside the run or in censored volumes"
    return set_aside(trials, np.concatenate(shares) < _MIN_RECORDED, runs, reason)


def set_aside(trials: Trials, lost: NDArray[np.bool_], runs: Sequence[Run], reason: str) -> tuple[Trials, list[Note]]:
    """Give some wanted events no estimate, and say why."""
    if not lost.any():
        return trials, []
    gone = trials.wanted[lost]
    where = f"the first at {gone.onset.iloc[0]:g} s in {runs[gone.index[0]].name}"
    if lost.all():
        raise InputError(f"No event can be estimated, as {reason}: {where}. Check the onsets and the options.")
    note = warn("events", f"{lost.sum()} events got no estimate, as {reason}: {where}.")
    return replace(trials, wanted=trials.wanted[~lost], others=pd.concat([trials.others, gone])), [note]


def count_set_aside(notes: Sequence[Note]) -> int:
    """Count the events that `set_aside` reported."""
    return sum(int(note.text.split()[0]) for note in notes if " events got no estimate, as " in note.text)


def seconds(name: str, value: object, count: int | None = None) -> NDArray[np.float64]:
    """Return an option's value if it is one or more finite times that rise."""
    try:
        times = np.atleast_1d(np.asarray(value, dtype=float))
    except (TypeError, ValueError):
        times = np.empty(0)
    fits = times.ndim == 1 and len(times) == (count or max(len(times), 1))
    if not (fits and np.isfinite(times).all() and (np.diff(times) > 0).all()):
        wanted = {1: "a number of seconds", 2: "a start and a later stop, in seconds from the onset"}
        raise InputError(f"{name} is {value!r}. Give {wanted.get(count or 0, 'rising times in seconds')}.")
    return times
