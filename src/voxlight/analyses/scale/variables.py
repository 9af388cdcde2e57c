"""The variables that features are binned by, or that are regressed out of them."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from voxlight.analyses.scale.features import (
    ANGLE,
    ECCENTRICITY,
    HEMIFIELD,
    POSITION,
    feature_values,
    field_points,
    numbered,
    retinotopic,
)
from voxlight.analyses.scale.leaks import refuse_own_labels
from voxlight.data.errors import InputError, listing, unknown
from voxlight.data.patterns import Patterns
from voxlight.io.files import is_path
from voxlight.jit.vectors import Floats
from voxlight.results.scale.fields import RIVALRY, FieldMap

MAX_VARIABLES = 32
_PREFERENCE = "preference"
_UNLABELLED = (ANGLE, ECCENTRICITY, HEMIFIELD, *POSITION, "i", "j", "k", "vertex", "feature", "r2")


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
    foreign: bool = False
    """Whether labels could have gone into it, as they cannot into a place in the brain or in the visual field."""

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
    values = np.column_stack([numbered(own, f"Variable {name!r}") for own in cells.reshape(len(cells), -1).T])
    if isinstance(source, FieldMap):
        return Variable(name, values, None, source, all(note.topic != RIVALRY for note in source.notes))
    return Variable(name, values, foreign=not (isinstance(source, str) and source.casefold() in _UNLABELLED))
