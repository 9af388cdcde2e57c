"""Is each of two factors coded in the same way across the levels of the other?"""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from voxlight.analyses.decoding import decode
from voxlight.analyses.units.populations import Decodable
from voxlight.analyses.units.responses import in_order
from voxlight.data.errors import InputError
from voxlight.data.notes import Note
from voxlight.data.patterns import Patterns
from voxlight.data.tables import column
from voxlight.design.schemes import FoldChoice
from voxlight.models.wrappers.platt import Platt
from voxlight.recordings.units.population import Pseudopopulation, list_names
from voxlight.recordings.units.rates import Rates
from voxlight.results.units.invariant import InvariantResult


def decode_invariant(
    patterns: Decodable,
    factors: Iterable[str] | Mapping[str, Any],
    *,
    rois: Any = None,
    model: Any = None,
    folds: FoldChoice = "run",
    n_permutations: int = 1000,
    shuffle: str | None = None,
    seed: int = 0,
    workers: int | None = None,
    pool_subjects: bool = False,
) -> InvariantResult:
    """Decode each of two factors across the levels of the other, as Dubois et al. (2015) did view and identity.

    Parameters
    ----------
    patterns : Patterns, Rates or Pseudopopulation
    factors : two columns, or a dict from each to its levels
        Listed levels are the only ones used, and are shown in that order. None stands for all.
    model : optional
        By default ``vx.Platt("svm")``, which gives probabilities. "svm" is several times faster, and gives none.
    rois, folds, n_permutations, shuffle, seed, workers, pool_subjects
        As for `decode`.

    Returns
    -------
    result : InvariantResult
    """
    wanted = dict(factors) if isinstance(factors, Mapping) else dict.fromkeys(list_names(factors))
    if len(wanted) != 2:
        raise InputError(f"factors is {factors!r}. Give two different columns, as in ['view', 'identity'].")
    if not isinstance(patterns, Decodable):
        decode(patterns)  # which says what to give
    data, order = _within(patterns, wanted)
    options = {"rois": rois, "model": Platt() if model is None else model, "folds": folds, "shuffle": shuffle}
    options |= {"n_permutations": n_permutations, "seed": seed, "workers": workers, "pool_subjects": pool_subjects}
    first, second = order
    results = {own: decode(data, own, across=other, **options) for own, other in ((first, second), (second, first))}
    both = Note("method", "Factors", f"The same was done for {second} across the levels of {first}.")
    notes = [*results[first].notes, both, *(note for note in results[second].notes if note.kind == "warning")]
    if model is None:
        text = "The SVM's scores were turned into probabilities. model='svm' is faster, but gives only confusions."
        notes.append(Note("choice", "Model", text))
    settings = {name: value for name, value in results[first].settings.items() if name not in ("target", "classes")}
    settings["smallest_p"] = max(each.settings["smallest_p"] or 0 for each in results.values()) or None
    return InvariantResult(
        results=results, order=order, notes=tuple(dict.fromkeys(notes)), settings=settings | {"factors": list(order)}
    )


def _within(data: Decodable, wanted: dict[str, Any]) -> tuple[Decodable, dict[str, list[str]]]:
    """Keep the samples that have a wanted level of both factors, and put the levels in order."""
    if isinstance(data, Pseudopopulation):
        rates, order = _within(data.rates, wanted)
        assert isinstance(rates, Rates)
        return replace(data, rates=rates), order
    table = data.samples if isinstance(data, Patterns) else data.trials
    order = {str(column(table, name).name): in_order(table, name, levels)[1] for name, levels in wanted.items()}
    return data.select(order), order
