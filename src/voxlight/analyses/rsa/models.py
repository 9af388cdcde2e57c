"""From the user's ``models=`` to matrices over the conditions, and their reorderings."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from voxlight.data.errors import InputError, listing, unknown
from voxlight.data.notes import Note, warn
from voxlight.data.rdms import RDMs
from voxlight.data.tables import as_text, complete
from voxlight.design.folds import Rows
from voxlight.design.groups import distinct, firsts, is_nested
from voxlight.design.layout import Layout
from voxlight.design.permutations import Exchange
from voxlight.design.relabeling import Relabeling
from voxlight.io.files import is_path
from voxlight.io.matrices import read_matrix
from voxlight.jit.vectors import Floats
from voxlight.stats.similarity import as_squares, embed, other_models, reorder

MAX_MODELS = 100
MAX_VALUES = 100_000_000
"""Of models × pairs of conditions × permutations."""
_FIRST_ROWS = 12


def read_models(models: Any, layout: Layout, conditions: list[str], may_have_more: bool) -> RDMs:
    """Match each model to the conditions by name. It may have more only if the user chose the conditions."""
    given = models.items() if isinstance(models, Mapping) else [(None, each) for each in _listed(models)]
    named = [pair for name, item in given for pair in _read(item, name, layout, conditions)]
    names = [name for name, _ in named]
    if not 1 <= len(names) <= MAX_MODELS or len(set(names)) < len(names):
        raise InputError(
            f"There are {len(names)} models ({listing(names)}). Give from 1 to {MAX_MODELS} with different names, as a "
            "dict from name to matrix."
        )
    values = np.array([_match(rdm, name, conditions, may_have_more) for name, rdm in named])
    return RDMs(values, tuple(conditions), tuple(names))


def check_separable(models: RDMs) -> None:
    """Refuse a regression in which a model is a sum of the others."""
    n_models, n_pairs = models.values.shape
    if n_pairs < n_models + 3:
        raise InputError(f"A regression on {n_models} models needs more than {n_pairs} pairs of conditions. Use fewer.")
    for m, unit in enumerate(embed("pearson", models.values)):
        if np.square(unit @ other_models(models.values, m)).sum() > 1 - 1e-8:
            raise InputError(f"Model {models.names[m]!r} is a weighted sum of the others and a constant. Remove one.")


def reorder_conditions(models: RDMs, count: int, seed: int) -> tuple[Relabeling, Rows, Rows]:
    """Draw orders of the conditions. Give those that make different models, and each draw's number among them."""
    k = len(models.conditions)
    if models.values.size * (count + 1) > MAX_VALUES:
        raise InputError(
            f"{len(models)} models of {k} conditions with {count:,} permutations are over the limit of {MAX_VALUES:,} "
            f"values. Lower n_permutations to {MAX_VALUES // models.values.size - 1:,}."
        )
    exchange = Exchange(np.arange(k), np.arange(k), np.zeros(k, np.intp), "among the conditions, in the models")
    drawn = Relabeling.draw(exchange, np.arange(k), count, seed)
    squares = as_squares(models.values)
    for n_rows in _FIRST_ROWS, k:  # most orders can be told apart by their first rows
        kept, numbers = distinct(squares[:, order[:n_rows, None], order] for order in drawn.labelings)
        if len(kept) == len(numbers) or n_rows >= k:
            break
    return drawn, drawn.labelings[kept].astype(np.intp), numbers


def check_reach(models: RDMs, orders: Rows, numbers: Rows) -> tuple[float, list[Note]]:
    """Give the least p that any model can have, and warn of models that most orders leave as they are."""
    least = []
    for square in as_squares(models.values):
        same = (square[orders[:, :1], orders] == square[0]).all(axis=1)
        same[same] = [np.array_equal(square[order[:, None], order], square) for order in orders[same]]
        least.append(float(same[numbers].mean()))
    blunt = [name for name, p in zip(models.names, least, strict=True) if p >= 0.05]
    text = (
        f"Models {listing(blunt)} are the same under many orders of the conditions, so their p cannot fall below "
        "0.05 in one subject. Test them across subjects, with vx.compare_models."
    )
    return min(least), [warn("Permutations", text)] if blunt and np.mean(numbers == 0) < 0.05 else []


def _listed(models: Any) -> list[Any]:
    is_list = isinstance(models, list | tuple) and not any(isinstance(each, list | tuple) for each in models)
    return list(models) if is_list else [models]


def _read(item: Any, name: Any, layout: Layout, conditions: list[str]) -> list[tuple[str, RDMs]]:
    title = None if name is None else as_text(name)
    if hasattr(item, "dissimilarities"):
        item = RDMs.from_rsatoolbox(item)
    elif isinstance(item, str) and item in layout.samples:
        item = _from_column(item, layout, conditions)
    elif isinstance(item, str) and not Path(item).suffix and not Path(item).exists():
        raise unknown("model file or column", item, layout.samples.columns)
    elif is_path(item):
        item = RDMs.from_matrix(read_matrix(item, "model"), name=title or Path(item).name.split(".")[0])
    elif not isinstance(item, RDMs):
        item = RDMs.from_matrix(item, name=title or "model")
    if title is not None and len(item) > 1:
        raise InputError(f"Model {title!r} holds {len(item)} matrices. Give them in a list, or name each.")
    each = zip(item.names, item.values, strict=True)
    return [(title or own, RDMs(values[None], item.conditions, (own,))) for own, values in each]


def _from_column(name: str, layout: Layout, conditions: list[str]) -> RDMs:
    """Make the distance between numbers, or 1 between different words and 0 between the same."""
    cells = complete(layout.samples, name)
    codes = pd.factorize(cells)[0]
    if not is_nested(layout.codes, codes):
        raise InputError(f"Column {name!r} varies within a condition, so it cannot be a model. Give a matrix.")
    is_numeric, first = pd.api.types.is_numeric_dtype(cells), firsts(layout.codes)
    values = cells.to_numpy(float)[first] if is_numeric else codes[first]
    differences = np.abs(np.subtract.outer(values, values))
    return RDMs.from_matrix(differences if is_numeric else differences > 0, conditions, name)


def _match(rdm: RDMs, name: str, conditions: list[str], may_have_more: bool) -> Floats:
    own = {condition: number for number, condition in enumerate(rdm.conditions)}
    if missing := [condition for condition in conditions if condition not in own]:
        raise InputError(
            f"Model {name!r} lacks the conditions {listing(missing)}; it has {listing(own)}. Names must match "
            "exactly. Add or rename them, or leave them out with classes=."
        )
    if not may_have_more and (extra := [condition for condition in own if condition not in conditions]):
        raise InputError(
            f"Model {name!r} has {len(own)} conditions, and the data {len(conditions)}: they lack {listing(extra)}. "
            "Remove those from it, or name the conditions to use with classes=."
        )
    values = reorder(rdm.values[0], np.array([own[condition] for condition in conditions]))
    if not np.isfinite(values).all():
        raise InputError(f"Model {name!r} has values that are not finite. Give a number for every pair.")
    if not np.ptp(values):
        raise InputError(f"Model {name!r} is constant over these conditions, so it predicts nothing. Remove it.")
    return values
