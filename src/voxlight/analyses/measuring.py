"""From a measure and its places to the fields that every result of scores has."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from voxlight.analyses.places import Places, check_centers
from voxlight.analyses.scanning import N_NULL_MAPS, scan
from voxlight.data.errors import InputError
from voxlight.data.notes import Note, warn
from voxlight.data.patterns import Patterns
from voxlight.design.sets import Sets
from voxlight.engine.sweep import Measure, Scores, Tile, sweep
from voxlight.jit.vectors import Floats
from voxlight.recordings.units.rates import Rates
from voxlight.report.wording import counted

_KEPT = 50_000_000  # values of a detail, or of the null, over all sets


@dataclass(frozen=True)
class Naming:
    """What a measure's score is called, the name of each of a set's scores, and how near two must be to tie."""

    score: str
    names: tuple[str, ...]
    rounding: float = 1e-10


@dataclass(eq=False)
class Measured:
    """A result's fields, the details of every set that were asked for, and all the details of the best set."""

    fields: dict[str, Any] = field(default_factory=dict)
    details: dict[str, Floats] = field(default_factory=dict)
    best: dict[str, Floats] = field(default_factory=dict)


def as_patterns(data: Any, centers: Any) -> Patterns:
    """Take patterns, or the rates of units that were recorded together."""
    data = data.patterns() if isinstance(data, Rates) else data
    if not isinstance(data, Patterns):
        raise InputError(
            f"The data are a {type(data).__name__}. Give Patterns, as from series.clean().estimate() or "
            "vx.Patterns(data, samples), or the rates of one session."
        )
    return check_centers(data, centers)


def take_measure(
    measure: Measure, places: Places, naming: Naming, workers: int, kept: Collection[str], before: Sequence[Note]
) -> Measured:
    """Sweep and test. The fields lack only ``settings``, and ``notes`` begin with those given."""
    n_sets, n_names, nulls = places.source.n_sets, len(naming.names), places.correction.nulls
    test = f" with {counted(len(nulls[0]), 'permutation')}" * bool(len(nulls[0]))
    title = f"Measuring {counted(n_sets, places.noun)}{test} on {counted(workers, 'worker')}"
    out = Measured()
    tiles = _watch(sweep(measure, places.source, workers=workers, title=title), n_sets, naming, {"size", *kept}, out)
    n_kept = N_NULL_MAPS if places.table is None else max(_KEPT // (n_sets * n_names), N_NULL_MAPS)
    found = scan(tiles, n_sets * n_names, places.correction, partial(_copies, places, n_names), workers, 0.0, n_kept)
    tally, notes = found.tally, [*before, *places.usable.notes, *places.notes(naming.score)]
    if np.isnan(tally.observed).all():
        raise InputError(
            f"No {places.noun} has a {naming.score}: in each, the patterns do not vary over the features, or there is "
            "nothing to compare. Use more features, or check the data."
        )
    if n_lost := int(np.isnan(tally.observed.reshape(n_sets, -1)).any(axis=1).sum()):
        text = f"{counted(n_lost, places.noun)} had no variance, so no {naming.score}, and are NaN."
        notes.append(warn("Features", text) if places.table is not None else Note("choice", "Features", text))
    if not len(nulls[0]) and "chance" in out.details:
        tally.chance += out.details["chance"].ravel()

    def arrange(rows: Floats) -> Floats:
        values = places.spread(rows.reshape(n_sets, n_names).T)
        return values[0] if n_names == 1 else values

    order = slice(None) if places.table is not None else np.argsort(places.centers)
    null = tally.kept.reshape(len(tally.kept), n_sets, n_names)[:, order].swapaxes(1, 2)
    columns = {"score": tally.observed, "chance": tally.chance, "p_value": tally.p_value, "p_fwe": found.p_fwe}
    out.fields = {name: arrange(values) for name, values in columns.items()} | {
        "statistic": None if found.statistic is None else arrange(found.statistic),
        "size": places.spread(out.details["size"]),
        "null": null[:, 0] if n_names == 1 else null,
        "null_max": tally.null_max(),
        "names": naming.names,
        "places": places.table,
        "space": places.space,
        "notes": tuple(notes),
    }
    return out


def check_kept(places: Places, size: int, what: str) -> None:
    """Refuse to keep so many values for each set, if that is too many."""
    if places.source.n_sets * size > _KEPT:
        raise InputError(
            f"The {what} of {counted(places.source.n_sets, places.noun)} have {places.source.n_sets * size:,} values, "
            f"and the limit is {_KEPT:,}. Use fewer, such as with centers= or rois=."
        )


def _watch(
    tiles: Iterator[Tile], n_sets: int, naming: Naming, kept: Collection[str], out: Measured
) -> Iterator[Scores]:
    """Keep details, and make a score that differs from the true one only by rounding tie with it."""
    top = -np.inf
    for tile in tiles:
        values, details = tile.scores.values, tile.scores.details
        np.copyto(values, values[:, :1], where=np.abs(values - values[:, :1]) < naming.rounding)
        for name in (name for name in kept if name in details):
            if name not in out.details:
                out.details[name] = np.empty((n_sets, *details[name].shape[1:]))
            out.details[name][tile.place] = details[name]
        true = np.where(np.isnan(values[:, 0]), -np.inf, values[:, 0])
        if true.max() > top:
            top, best = true.max(), int(true.argmax()) // len(naming.names)
            out.best = {name: own[best] for name, own in details.items()}
        yield tile.scores


def _copies(places: Places, count: int) -> Sets:
    """Give each of a set's scores the neighbours' scores of the same name."""
    graph = places.graph()
    if count == 1:
        return graph
    owners = np.repeat(np.arange(len(graph)), graph.sizes)
    rows, others = ((count * each[:, None] + np.arange(count)).ravel() for each in (owners, graph.indices))
    return Sets.sized(np.repeat(graph.sizes, count), others[np.argsort(rows, kind="stable")])
