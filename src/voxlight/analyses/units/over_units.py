"""How does accuracy grow with the number of units?"""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from voxlight.analyses.correction import choose_correction
from voxlight.analyses.decoding import find_wanted
from voxlight.analyses.regions import keep_usable
from voxlight.analyses.units.populations import PooledAnalysis, list_regions, prepare_any
from voxlight.analyses.units.scanning import grids, scan_series
from voxlight.data.errors import InputError, whole_number
from voxlight.data.notes import Note
from voxlight.design.classes import ClassChoice
from voxlight.design.plan import Question
from voxlight.recordings.units.population import Pseudopopulation
from voxlight.recordings.units.rates import Rates
from voxlight.results.units.over_units import CurveResult


def decode_over_units(
    population: Rates | Pseudopopulation,
    target: str = "condition",
    *,
    sizes: Iterable[int] | None = None,
    classes: ClassChoice = None,
    rois: Any = None,
    model: Any = "svm",
    across: str | None = None,
    n_permutations: int = 1000,
    shuffle: str | None = None,
    seed: int = 0,
    workers: int | None = None,
    pool_subjects: bool = False,
) -> CurveResult:
    """Decode pseudopopulations of several sizes. Each draw takes its own units at random.

    Parameters
    ----------
    population : Pseudopopulation or Rates
    target : str
    sizes : list of int, optional
        The numbers of units. By default 1, 2, 4, ... and all. A region's curve ends where its units do.
    classes, rois, model, across, n_permutations, shuffle, seed, workers, pool_subjects
        As for `decode`.

    Returns
    -------
    result : CurveResult
    """
    population = Pseudopopulation(population) if isinstance(population, Rates) else population
    if not isinstance(population, Pseudopopulation):
        raise InputError(
            f"population is a {type(population).__name__}. Give spikes.rates(window_s), or a Pseudopopulation."
        )
    if population.n_units is not None or (population.in_order and population.n_draws is None):
        raise InputError("Each draw chooses units for each size, so n_units and in_order do not apply. Remove them.")
    question = Question(target, classes, "run", across, shuffle, n_permutations, seed, pool_subjects)
    analysis = prepare_any(population, question, model, workers, "cpu")
    assert isinstance(analysis, PooledAnalysis)
    wanted = list_regions(rois, analysis.patterns)
    usable = find_wanted(analysis, wanted)
    places, notes = keep_usable(wanted, usable.features)
    counts = {
        name: len(np.unique(usable.features[own] // population.rates.values.shape[1])) for name, own in places.items()
    }
    points = pd.DataFrame(_list_points(sizes, counts), columns=["region", "n_units"])
    source = analysis.source([usable.features[places[name]] for name in points["region"]], points["n_units"].tolist())
    method = choose_correction("max", None, analysis.design.nulls)
    tiles = (tile.scores for tile in analysis.sweep(source, "population size"))
    table, n_unconverged = scan_series(analysis, tiles, grids(len(points)), method)
    text = (
        "This was done with each number of units. Every draw ranked the units at random and took the first so many, "
        "and the family-wise error over all sizes and regions was controlled by each labeling's highest accuracy."
    )
    record = analysis.record(usable, n_unconverged, [*notes, Note("method", "Sizes", text)])
    return CurveResult(table=points.join(table), **record)


def _list_points(sizes: Iterable[int] | None, counts: dict[str, int]) -> list[tuple[str, int]]:
    if sizes is None:
        return [(name, n) for name, most in counts.items() for n in sorted({most, *2 ** np.arange(most.bit_length())})]
    if isinstance(sizes, str) or not isinstance(sizes, Iterable):
        raise InputError(f"sizes is {sizes!r}. Give a list of numbers of units, as in [10, 20, 40].")
    if not (wanted := sorted({whole_number("A size", size, 1, max(counts.values())) for size in sizes})):
        raise InputError("sizes is empty. Give a list of numbers of units, as in [10, 20, 40].")
    return [(name, n) for name, most in counts.items() for n in wanted if n <= most]
