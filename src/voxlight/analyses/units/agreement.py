"""Do two decoders, such as those of units and of voxels, confuse the same classes?"""

from dataclasses import dataclass
from itertools import permutations
from math import factorial
from typing import Any

import numpy as np
import pandas as pd

from voxlight.data.errors import InputError, listing, whole_number
from voxlight.data.notes import Note
from voxlight.design.plan import MAX_PERMUTATIONS
from voxlight.io.files import is_path
from voxlight.jit.vectors import Floats
from voxlight.results.decoding import DecodingResult
from voxlight.results.loading import load_result
from voxlight.results.regions import RegionsResult
from voxlight.results.units.agreement import AgreementResult
from voxlight.results.units.invariant import InvariantResult
from voxlight.stats.permutation import p_against

_MOST_RENAMINGS = 1000
_ROUNDING = 1e-9


@dataclass(frozen=True, eq=False)
class _Matrices:
    levels: list[str]
    classes: list[str]
    values: Floats  # (1 + n_surrogates, n_levels, n_classes, n_classes), the true ones first

    def like(self, other: "_Matrices") -> Floats:
        """Give the values in the other's order."""
        for kind, own, theirs in (
            ("classes", self.classes, other.classes),
            ("held-out levels", self.levels, other.levels),
        ):
            if sorted(own) != sorted(theirs):
                raise InputError(
                    f"The results have different {kind}: {listing(theirs)} and {listing(own)}. Decode the same "
                    "target across the same column in both, with the same names."
                )
        levels, classes = [*map(self.levels.index, other.levels)], [*map(self.classes.index, other.classes)]
        return self.values[:, levels][:, :, classes][..., classes]


def agreement(first: Any, second: Any, *, n_pairs: int = 1000, seed: int = 0) -> AgreementResult:
    """Correlate the probability matrices of two results, as Dubois et al. (2015) did for units and fMRI.

    Parameters
    ----------
    first, second : result, its folder, or a list of them to average
        From `decode` or `decode_invariant`, with permutations and a model of probabilities such as ``vx.Platt()``.
        Factors and regions are matched by name, and classes and held-out levels too.
    n_pairs : int
        How many pairs of surrogates are drawn.
    seed : int

    Returns
    -------
    result : AgreementResult
    """
    count = whole_number("n_pairs", n_pairs, 19, MAX_PERMUTATIONS)
    rng = np.random.default_rng(whole_number("seed", seed, 0))
    (left, warnings), (right, more) = _read(first, "first"), _read(second, "second")
    pairs = {key: (own, right[key]) for key, own in left.items() if key in right}
    if len(left) == len(right) == 1:
        pairs = {key: (own, next(iter(right.values()))) for key, own in left.items()}
    if not pairs:
        raise InputError(
            f"The results share no target and region: they have {listing(map('/'.join, left))} and "
            f"{listing(map('/'.join, right))}. Name them alike, or give one of each, as in result['view']['AL']."
        )
    rows, cells, fewest = [], [], count
    for (factor, region), (a, b) in pairs.items():
        values, key = (a.values, b.like(a)), {"factor": factor, "region": region}
        rows += [key | {"diagonal": keep} | _correlate(*values, keep, count, rng) for keep in (True, False)]
        index = pd.MultiIndex.from_product([a.levels, a.classes, a.classes], names=["level", "true", "predicted"])
        own = pd.DataFrame(key | {"first": values[0][0].ravel(), "second": values[1][0].ravel()}, index)
        cells.append(own.reset_index()[[*key, *index.names, "first", "second"]])
        fewest = min(fewest, *(len(each) - 1 for each in values))
    table = pd.DataFrame(rows)
    table["p_fwe"] = np.minimum(table["p_value"] * len(pairs), 1)
    settings = {
        "n_pairs": count,
        "seed": seed,
        "n_labelings": fewest,
        "exact": False,
        "smallest_p": min(len(pairs) / (fewest + 1), 1),
    }
    notes = (*dict.fromkeys([*warnings, *more]), Note("method", "Agreement", _METHOD.format(count)))
    return AgreementResult(table=table, cells=pd.concat(cells, ignore_index=True), notes=notes, settings=settings)


_METHOD = (
    "The probability matrices of all held-out levels were joined into a vector for each result, and the vectors were "
    "compared by Spearman's correlation, with and without the diagonals. It was tested against {:,} pairs of "
    "surrogates (the same analyses under permuted labels), and against each true result paired with the other's "
    "surrogates, as only one may carry information; the largest p was reported, and corrected over factors and "
    "regions by Bonferroni's method."
)


def _read(given: Any, name: str) -> tuple[dict[tuple[str, str], _Matrices], list[Note]]:
    """Give the mean matrices of each target and region that all the results have, and their warnings."""
    results = [
        load_result(each) if is_path(each) else each for each in (given if isinstance(given, list | tuple) else [given])
    ]
    if not results or not all(isinstance(each, DecodingResult | RegionsResult | InvariantResult) for each in results):
        raise InputError(f"{name} is {given!r:.100}. Give results of decode or decode_invariant, or their folders.")
    parts, means = [_list_parts(each) for each in results], {}
    for key in (key for key in parts[0] if all(key in own for own in parts)):
        each = [_matrices(own[key], name) for own in parts]
        fewest = min(len(own.values) for own in each)
        means[key] = _Matrices(
            each[0].levels, each[0].classes, np.mean([own.like(each[0])[:fewest] for own in each], 0)
        )
    return means, [note for each in results for note in each.notes if note.kind == "warning"]


def _list_parts(result: Any) -> dict[tuple[str, str], DecodingResult]:
    if isinstance(result, InvariantResult):
        return result.parts
    regions = result.regions if isinstance(result, RegionsResult) else {"all": result}
    return {(result.settings["target"], name): each for name, each in regions.items()}


def _matrices(result: DecodingResult, name: str) -> _Matrices:
    if result.probabilities is None:
        raise InputError(f"The {name} result has no probabilities. Decode with model=vx.Platt() (--model 'Platt()').")
    if result.surrogates is None:
        raise InputError(
            f"The {name} result has no surrogates. Decode it on the CPU with at least 19 permutations, and with few "
            "enough regions and classes for their matrices to be kept."
        )
    true = result.level_probabilities or {"all": result.probabilities}
    if len(true) != result.surrogates.shape[1] or np.isnan(result.surrogates).any():
        raise InputError(f"In the {name} result, the folds do not test every class at every level. Use folds that do.")
    values = np.concatenate([np.array([[each.to_numpy() for each in true.values()]]), result.surrogates])
    return _Matrices(list(true), list(result.classes), values.astype(np.float64))


def _ranks(values: Floats, cells: Any) -> Floats:
    """Rank the chosen cells of each stack of matrices, so that products of rows are Spearman's correlations."""
    from scipy.stats import rankdata

    ranks = rankdata(values[..., cells].reshape(len(values), -1), axis=1)
    ranks -= ranks.mean(axis=1, keepdims=True)
    return ranks / np.maximum(np.linalg.norm(ranks, axis=1, keepdims=True), _ROUNDING)


def _correlate(first: Floats, second: Floats, diagonal: bool, count: int, rng: np.random.Generator) -> dict[str, float]:
    k = first.shape[-1]
    cells = ~np.eye(k, dtype=bool) | diagonal
    a, b = _ranks(first, cells), _ranks(second, cells)
    rho, pairs = a[0] @ b[0], a[1:] @ b[1:].T
    null = pairs.ravel()[rng.choice(pairs.size, min(count, pairs.size), replace=False)]
    each = [float(p_against(rho - _ROUNDING, own)) for own in (null, b[1:] @ a[0], a[1:] @ b[0])]
    few = factorial(k) <= _MOST_RENAMINGS
    orders = (
        [*map(list, permutations(range(k)))][1:]
        if few
        else rng.permuted(np.tile(range(k), (_MOST_RENAMINGS, 1)), axis=1)
    )
    true = np.zeros((2, *first.shape[1:]))
    true[..., cells] = np.reshape([a[0], b[0]], (2, first.shape[1], -1))
    renamed = np.array([np.vdot(true[0], true[1].take(order, 1).take(order, 2)) for order in orders])
    low, high = np.quantile(null, [0.025, 0.975])
    tests = {"p_pairs": each[0], "p_renamed": float(p_against(rho - _ROUNDING, renamed)), "p_value": max(each)}
    return {"rho": float(rho), "null_low": low, "null_high": high} | tests
