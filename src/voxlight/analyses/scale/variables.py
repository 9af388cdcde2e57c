"""The variables that features are binned by, or that are regressed out of them."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from voxlight.analyses.scale.features import (
    ANGLE,
    LEARNED_IN_FOLDS,
    POSITION,
    as_numbers,
    feature_values,
    field_points,
    refuse_own_labels,
    retinotopic,
)
from voxlight.data.errors import InputError, listing, unknown
from voxlight.data.patterns import Patterns
from voxlight.design.bins import residuals
from voxlight.design.groups import crossed, members
from voxlight.design.layout import Layout
from voxlight.io.files import is_path
from voxlight.jit.vectors import Floats
from voxlight.results.scale.fields import FieldMap
from voxlight.stats.correlations import pearson

MAX_VARIABLES = 32
_PREFERENCE = "preference"
_CIRCULAR_P, _CLOSE_R = 1e-5, 0.8
_MOST_CHECKED = 1000  # features, or samples


@dataclass(frozen=True, eq=False)
class Variable:
    """A row of values for each feature of the patterns, or else a preference that each fold learns.

    A preference is that of the region ``source``, or with "" of the decoded one. If it is another region's,
    ``values`` are the places in the visual field by which it is carried over.
    """

    name: str
    values: Floats
    source: str | None = None
    field: FieldMap | None = None

    @property
    def known(self) -> Any:
        """Flag the features that have a value."""
        return np.isfinite(self.values).all(axis=1)


def read_variables(patterns: Patterns, given: Any, option: str) -> list[Variable]:
    """Read one variable, a list of them, or a dict from names to them."""
    if isinstance(given, Mapping) and not set(given) <= {"left", "right"}:
        named = [(str(name), source) for name, source in given.items()]
    elif isinstance(given, list | tuple) and not all(np.isscalar(item) and not is_path(item) for item in given):
        named = [(_name(source, f"map {number}"), source) for number, source in enumerate(given, 1)]
    else:
        named = [(_name(given, "map"), given)]
    if not 1 <= len(named) <= MAX_VARIABLES or len(dict(named)) < len(named):
        raise InputError(
            f"{option} has {len(named)} variables ({listing(name for name, _ in named)}). Give from 1 to "
            f"{MAX_VARIABLES} with different names, as a list or a dict from name to variable."
        )
    return [_read(patterns, name, source) for name, source in named]


def _name(source: Any, otherwise: str) -> str:
    return source.name if isinstance(source, FieldMap) else Path(source).name if is_path(source) else otherwise


def _read(patterns: Patterns, name: str, source: Any) -> Variable:
    word = source if isinstance(source, str) and source not in patterns.features else ""
    if word.partition(":")[0] == _PREFERENCE:
        region = word.partition(":")[2]
        return Variable(name, field_points(patterns) if region else np.zeros((len(patterns.features), 0)), region)
    if word == "radial":
        doubled = 2 * np.radians(retinotopic(patterns, ANGLE))
        return Variable(name, np.column_stack([np.cos(doubled), np.sin(doubled)]))
    if word == "position":
        if not set(POSITION) <= set(patterns.features) or patterns.features[POSITION].isna().all(axis=None):
            raise InputError("The features have no positions. Load images, and for surface data give mesh= (--mesh).")
        return Variable(name, patterns.features[POSITION].to_numpy(float))
    if word.isidentifier() and word.casefold() not in map(str.casefold, patterns.features):
        raise unknown("variable", word, [*patterns.features, "position", "radial", _PREFERENCE])
    refuse_own_labels(patterns, source, f"The variable {name!r}")
    is_angle = isinstance(source, str) and source.casefold() == ANGLE
    cells = retinotopic(patterns, ANGLE) if is_angle else feature_values(patterns, source, f"variable {name!r}")
    values = np.column_stack([as_numbers(own, f"Variable {name!r}") for own in cells.reshape(len(cells), -1).T])
    return Variable(name, values, None, source if isinstance(source, FieldMap) else None)


def refuse_circular(variable: Variable, columns: Floats, values: Floats, layout: Layout) -> bool:
    """Refuse a map that follows the noise of these samples' class difference, whatever file it came from.

    A map from other data can explain the true difference, but must leave its noise, which shows between runs.
    Returns whether it follows the difference closely all the same, as one from another model of these runs would.
    """
    cells, step = crossed(layout.runs, layout.codes), len(columns) // _MOST_CHECKED + 1
    runs = [own for own in members(layout.runs) if len(set(layout.codes[own])) == 2]
    if layout.codes.max() != 1 or len(runs) < 3 or values.shape[1] != 1 or len(columns) < 10:
        return False
    columns, values = columns[::step].astype(np.float64), values[::step]
    signs = [
        np.where(layout.codes[own], 1 / layout.codes[own].sum(), -1 / (1 - layout.codes[own]).sum()) for own in runs
    ]
    differences = np.column_stack([columns[:, own] @ each for own, each in zip(runs, signs, strict=True)])
    groups = members(cells if len(cells) >= 2 * (cells.max() + 1) else layout.codes)
    noise = np.hstack([columns[:, own] - columns[:, own].mean(axis=1, keepdims=True) for own in groups])
    spreads = (np.maximum(each.std(axis=1, keepdims=True), 1e-300) for each in (noise, differences))
    scales: list[Any] = [1.0, *spreads]  # for an effect, and for t over trials or over runs
    close = [scale for scale in scales if abs(pearson(values, (differences / scale).mean(axis=1))[0]) > _CLOSE_R]
    if any(_follows_noise(differences / scale, noise[:, :_MOST_CHECKED] / scale, values) for scale in close):
        raise InputError(
            f"The variable {variable.name!r} follows the difference between the classes in these samples "
            f"more closely than their noise allows, so it was made from them. {LEARNED_IN_FOLDS}"
        )
    return bool(close)


def _follows_noise(differences: Floats, noise: Floats, values: Floats) -> bool:
    """Tell whether a map leaves far less of the runs' mean difference than their scatter implies."""
    from scipy.special import fdtr

    left, n_runs = residuals(differences, values), differences.shape[1]
    unexplained = np.square(left.mean(axis=1)).sum()
    scatter, expected = residuals(noise, values), left.var(axis=1, ddof=1).sum() / n_runs
    gram = scatter.T @ scatter
    if not (expected > 0 and gram.any()):
        return False
    # The number of independent features, less what the few samples add to the spread of the eigenvalues.
    inverse = np.square(gram).sum() / np.trace(gram) ** 2 - 1 / np.linalg.matrix_rank(gram, hermitian=True)
    dof = 1 / max(inverse, 1 / len(left))
    return bool(fdtr(dof, dof * (n_runs - 1), unexplained / expected) < _CIRCULAR_P)
