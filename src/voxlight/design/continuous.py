"""The design of a regression: its target, folds and labelings."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from voxlight.data.errors import InputError, positive_number, whole_number
from voxlight.data.notes import Note, warn
from voxlight.data.tables import as_numbers, column
from voxlight.design.classes import Classes
from voxlight.design.folds import Fold, Rows
from voxlight.design.groups import crossed, distinct, firsts, is_nested, members
from voxlight.design.layout import Layout, lay_out
from voxlight.design.permutations import Labelings, choose_units, merge_renamings, refuse_unused
from voxlight.design.plan import check_size
from voxlight.design.relabeling import Relabeling, check_count, relabel
from voxlight.design.schemes import LabelScheme
from voxlight.design.splitting import make_folds, split_samples

SHIFTS = "shifts"
_ANGLE = re.compile("orient|angle|direction|phase|hue|azimuth", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class ContinuousDesign:
    """Labels number the target's distinct ``values``, of which ``outputs`` has what is predicted."""

    layout: Layout
    values: NDArray[np.floating]
    outputs: NDArray[np.floating]
    folds: list[Fold]
    labelings: Labelings
    nulls: list[Rows]
    settings: dict[str, Any]
    notes: list[Note]


def plan_regression(
    samples: pd.DataFrame,
    target: str,
    period: float | None,
    folds: Any,
    shuffle: str | None,
    n_permutations: int,
    seed: int,
) -> ContinuousDesign:
    """Work out the design, and refuse one that cannot answer the question."""
    classes, seed = _read_target(samples, target, period), whole_number("seed", seed, 0)
    layout, values = lay_out(samples, classes, False), classes.names.to_numpy(float)
    check_size(len(layout.codes))
    if is_nested(layout.runs, layout.codes):
        raise InputError(
            f"{target!r} does not vary within any run, and the score compares samples of one run, as differences "
            "between runs are confounded with time. Decode its values as classes, with vx.decode."
        )
    if isinstance(folds, LabelScheme):
        raise InputError(
            f"{folds} balances classes, which a continuous target lacks. Use runs, or vx.ConsecutiveFolds."
        )
    splitting = split_samples(layout, folds, seed)
    own = make_folds(layout, splitting.splits, lambda split: [split])
    angles = 2 * np.pi * values / (period or 1)
    outputs = np.column_stack([np.cos(angles), np.sin(angles)]) if period else _standard(values, layout.codes)[:, None]
    relabeling, notes = _relabel(layout, outputs, shuffle, n_permutations, seed, [fold.test for fold in own])
    if len(values) == 2:
        labelings, numbers = merge_renamings(relabeling.labelings)
    else:
        kept, numbers = distinct(relabeling.labelings)
        labelings = relabeling.labelings[kept]
    settings, said = relabeling.record(numbers, seed)
    text = (
        f"Under {splitting.text} ({len(own)} folds), predicted and true values were correlated within the held-out "
        "samples of each run. The score was the mean of those correlations, weighted by their degrees of freedom."
    )
    settings |= {"subject": layout.subject, "target": target, "period": period, "folds": splitting.setting}
    settings |= {"n_folds": len(own), "n_samples": len(layout.codes), "n_permutations": n_permutations}
    notes = [*classes.notes, Note("method", "Folds", text), *said, *notes, *_check_trend(layout, outputs, target)]
    notes += splitting.check_blocks(layout)
    return ContinuousDesign(layout, values, outputs, own, labelings, [numbers[1:]], settings, notes)


def _standard(values: NDArray[np.floating], codes: Rows) -> NDArray[np.floating]:
    """A change of origin and unit, which no prediction depends on, keeps the arithmetic exact for any scale."""
    return (values - values[codes].mean()) / values[codes].std()


def _read_target(samples: pd.DataFrame, target: str, period: float | None) -> Classes:
    cells = column(samples, target)
    numbers = as_numbers(cells)
    if (odd := cells.notna().to_numpy() & ~np.isfinite(numbers)).any():
        raise InputError(
            f"Column {target!r} has {str(cells[odd].iloc[0])!r} for sample {odd.argmax()}. Give finite numbers, and "
            "n/a for samples to leave out."
        )
    notes, known = [], numbers[np.isfinite(numbers)]
    if len(np.unique(known)) < 2:
        raise InputError(f"Column {target!r} has {len(np.unique(known))} distinct values. Give a target that varies.")
    if period is not None:
        _check_period(known, positive_number("period", period), target)
        numbers = (numbers / period).round(9) % 1 * period
    elif _ANGLE.search(target):
        text = f"{target!r} is treated as a line. If it wraps around, give period=, such as 180 for an orientation."
        notes.append(warn("Target", text))
    if len(known) < len(numbers):
        notes.append(
            Note("method", "Target", f"{len(numbers) - len(known):,} samples had no {target}, and were left out.")
        )
    codes, values = pd.factorize(numbers)
    return Classes(pd.Index(values), codes, codes, tuple(notes))


def _check_period(values: NDArray[np.floating], period: float, target: str) -> None:
    span = np.ptp(values)
    if (span <= 2 * np.pi + 0.01 and period >= 90) or (span >= 45 and period <= 2 * np.pi + 0.01):
        raise InputError(
            f"{target!r} runs from {values.min():g} to {values.max():g}, but period is {period:g}, so one seems to be "
            "in radians and the other in degrees. Give the period in the target's own unit."
        )


def _relabel(
    layout: Layout, outputs: Any, shuffle: str | None, n_permutations: int, seed: int, tests: list[Rows]
) -> tuple[Relabeling, list[Note]]:
    """Shuffle, or rotate each run's sequence where neighbours' targets are alike, as their noise is too."""
    if not check_count(n_permutations, len(layout.codes)):
        refuse_unused(shuffle)
        return relabel(layout, None, 0, seed), []
    if shuffle == "classes":
        raise InputError(
            "shuffle='classes' needs classes. For a continuous target give 'samples', 'shifts' or a column."
        )
    # Rotations are valid for a random order too, so a hint is enough where the runs have plenty of them.
    has_plenty = sum(np.log10(len(own)) for own in _sequences(layout, outputs)) >= 3
    is_serial = shuffle is None and abs(_serial_z(layout, outputs)) > (0.5 if has_plenty else 2)
    if shuffle != SHIFTS and not is_serial:
        relabeling = relabel(layout, shuffle, n_permutations, seed, tests=tests)
        text = f"The test works by {relabeling.how}. Override this with shuffle=."
        return relabeling, [Note("choice", "Permutations", text)] * (shuffle is None)
    rng, labelings = np.random.default_rng(seed), np.tile(layout.codes.astype(np.int16), (n_permutations + 1, 1))
    for rows in (layout.order[own] for own in members(layout.runs[layout.order])):
        units = crossed(choose_units(layout, None)[0][rows])
        shifts = rng.integers(units.max() + 1, size=(n_permutations, 1))
        labelings[1:, rows] = layout.codes[rows[firsts(units)]][(units + shifts) % (units.max() + 1)]
    text = "The target may depend on its neighbours in time, so each run's sequence is rotated. shuffle= overrides it."
    return Relabeling(labelings, "rotating each run's sequence of targets"), [
        Note("choice", "Permutations", text)
    ] * is_serial


def _sequences(layout: Layout, outputs: Any) -> list[NDArray[np.floating]]:
    """Give each run's targets in time order, once for each block, less their mean."""
    first = layout.block_starts
    each = (outputs[layout.codes[first[own]]] for own in members(crossed(layout.runs[first])))
    return [own - own.mean(axis=0) for own in each]


def _serial_z(layout: Layout, outputs: Any) -> float:
    """Give the products of neighbouring targets, in standard deviations from what shuffling would give."""
    runs = _sequences(layout, outputs)
    excess = sum((own[1:] * own[:-1]).sum() + np.square(own).sum() / len(own) for own in runs)
    variance = sum(np.square(own.T @ own).sum() / len(own) for own in runs)
    return float(excess / np.sqrt(variance)) if variance else 0.0


def _check_trend(layout: Layout, outputs: Any, target: str) -> list[Note]:
    runs = [own for own in _sequences(layout, outputs) if len(own) > 2]
    places = [np.linspace(-1, 1, len(own)) for own in runs]
    slopes = sum(place @ own for place, own in zip(places, runs, strict=True))
    variance = sum(
        place @ place * np.square(own).sum(axis=0) / (len(own) - 1) for place, own in zip(places, runs, strict=True)
    )
    if not np.any(np.square(slopes) > 16 * variance):
        return []
    text = (
        f"{target!r} follows the position in the run, across runs. Drift in the data can then predict it, and no "
        "permutation test tells that from a response to it."
    )
    return [warn("Timing", text)]
