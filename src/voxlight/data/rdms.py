"""Dissimilarity matrices, with the names of their conditions."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from voxlight.data.errors import InputError, listing, unknown
from voxlight.data.tables import as_text

_RSATOOLBOX = {"euclidean": "squared euclidean"}


@dataclass(frozen=True, eq=False, repr=False)
class RDMs:
    """Some dissimilarity matrices of the same conditions. ``rdms[name]`` is one of them, as a DataFrame.

    Attributes
    ----------
    values : array of shape (n_matrices, n_pairs)
        Upper triangles, row by row, as SciPy's ``squareform`` has them.
    conditions, names : tuple of str
    distance : str or None
        How they were measured.
    """

    values: NDArray[np.floating]
    conditions: tuple[str, ...]
    names: tuple[str, ...]
    distance: str | None = None

    @classmethod
    def from_matrix(cls, matrix: Any, conditions: Sequence[Any] | None = None, name: str = "model") -> "RDMs":
        """Check one symmetric matrix: a DataFrame that names its conditions, or an array and their names.

        One triangle may be missing. The diagonal is not used.

        >>> RDMs.from_matrix([[0, 1, 2], [1, 0, 3], [2, 3, 0]], ["a", "b", "c"]).values.tolist()
        [[1.0, 2.0, 3.0]]
        """
        if isinstance(matrix, pd.DataFrame) and conditions is None:
            conditions, matrix = matrix.columns, _in_order_of_columns(matrix, name)
        if conditions is None:
            raise InputError(
                f"Matrix {name!r} does not name its conditions, and they are never matched by order. Give a DataFrame "
                "with their names on both axes, or vx.RDMs.from_matrix(array, conditions)."
            )
        names = _distinct(conditions, name)
        try:
            square = np.asarray(matrix, float)
        except (TypeError, ValueError) as error:
            raise InputError(f"Matrix {name!r} is not all numbers ({error}). Give dissimilarities.") from error
        if square.shape != (len(names), len(names)):
            raise InputError(
                f"Matrix {name!r} has shape {square.shape}, but {len(names)} conditions ({listing(names)}). "
                "Give a row and a column for each."
            )
        return cls(_triangle(square, names, name)[None], names, (name,))

    @classmethod
    def from_rsatoolbox(cls, rdms: Any, conditions: str | None = None, names: str | None = None) -> "RDMs":
        """Convert rsatoolbox's ``RDMs``, given the descriptors that name its patterns and its matrices.

        Each may be left out if there is only one besides "index".
        """
        labels = _descriptor(rdms.pattern_descriptors, conditions, "conditions")
        if labels is None:
            raise InputError("These RDMs do not name their conditions. Give them a pattern descriptor that does.")
        titles = _descriptor(rdms.rdm_descriptors, names, "names") or rdms.rdm_descriptors["index"]
        measure = {theirs: ours for ours, theirs in _RSATOOLBOX.items()}.get(rdms.dissimilarity_measure)
        values = np.array(rdms.dissimilarities, float)
        return cls(
            values, _distinct(labels, "RDMs"), tuple(map(as_text, titles)), measure or rdms.dissimilarity_measure
        )

    def to_rsatoolbox(self) -> Any:
        """Convert to rsatoolbox's ``RDMs``, with the descriptors "condition" and "name"."""
        try:
            from rsatoolbox.rdm import RDMs as Theirs
        except ImportError as error:
            raise InputError("This needs rsatoolbox. Install it with: pip install rsatoolbox") from error
        return Theirs(
            self.values.astype(float),
            dissimilarity_measure=_RSATOOLBOX.get(self.distance or "", self.distance),
            rdm_descriptors={"name": list(self.names)},
            pattern_descriptors={"condition": list(self.conditions)},
        )

    def matrix(self, name: object = None) -> pd.DataFrame:
        """Give one matrix, whose name may be left out if it is the only one."""
        if name is None and len(self.names) > 1:
            raise InputError(f"There are {len(self.names):,} matrices. Name one of {listing(self.names)}.")
        if name is not None and as_text(name) not in self.names:
            raise unknown("matrix", name, self.names)
        square, pairs = np.zeros((len(self.conditions),) * 2), np.triu_indices(len(self.conditions), 1)
        square[pairs] = square.T[pairs] = self.values[0 if name is None else self.names.index(as_text(name))]
        return pd.DataFrame(square, pd.Index(self.conditions, name="condition"), list(self.conditions))

    __getitem__ = matrix

    def __len__(self) -> int:
        return len(self.names)

    def __repr__(self) -> str:
        return f"RDMs({len(self):,} matrices of {len(self.conditions)} conditions: {listing(self.names, 5)})"


def _distinct(conditions: Any, name: str) -> tuple[str, ...]:
    names = tuple(map(as_text, conditions))
    if repeated := [each for each, count in Counter(names).items() if count > 1]:
        raise InputError(f"Matrix {name!r} names {listing(repeated)} more than once. Name each condition once.")
    return names


def _in_order_of_columns(table: pd.DataFrame, name: str) -> Any:
    """Match rows to columns by name. Rows that only have their numbers are in the columns' order."""
    rows, columns = [*map(as_text, table.index)], _distinct(table.columns, name)
    unnamed = [isinstance(each, pd.RangeIndex) and (each.start, each.step) == (0, 1) for each in table.axes]
    if all(unnamed):
        raise InputError(
            f"Matrix {name!r} has only row and column numbers. Name its conditions on both axes, or give them to "
            "vx.RDMs.from_matrix."
        )
    if sorted(rows) == sorted(columns):
        return table.to_numpy()[[rows.index(each) for each in columns]]
    if not unnamed[0]:
        raise InputError(
            f"Matrix {name!r} has the rows {listing(rows)}, but the columns {listing(columns)}. "
            "Give a row and a column for each condition."
        )
    return table.to_numpy()


def _triangle(square: NDArray[np.floating], names: tuple[str, ...], name: str) -> NDArray[np.floating]:
    i, j = np.triu_indices(len(names), 1)
    upper, lower = square[i, j], square[j, i]
    upper, lower = (lower if np.isnan(upper).all() else upper), (upper if np.isnan(lower).all() else lower)
    if (missing := ~np.isfinite(upper + lower)).any():
        pair = f"{names[i[missing][0]]!r} and {names[j[missing][0]]!r}"
        raise InputError(f"Matrix {name!r} has no finite number for {pair}. Give one for every pair.")
    gaps = np.abs(upper - lower)
    if gaps.max(initial=0) > 1e-6 * np.abs(upper).max(initial=0):
        at = gaps.argmax()
        raise InputError(
            f"Matrix {name!r} is not symmetric: it has {upper[at]:g} for {names[i[at]]!r} and {names[j[at]]!r}, and "
            f"{lower[at]:g} the other way. Make them equal, or leave one triangle empty."
        )
    if len(upper) and np.ptp(upper) and (square.diagonal() > upper.mean()).all() and square.diagonal().any():
        raise InputError(
            f"Matrix {name!r} is largest on its diagonal, so it holds similarities. Give dissimilarities, such as "
            "1 less each value."
        )
    return upper


def _descriptor(descriptors: dict[str, Any], chosen: str | None, option: str) -> list[Any] | None:
    known = [key for key in descriptors if key != "index"]
    if chosen is None and len(known) > 1:
        chosen = next((key for key in ("condition", "name") if key in known), None)
        if chosen is None:
            raise InputError(f"These RDMs have the descriptors {listing(known)}. Choose one with {option}=.")
    if chosen is not None and chosen not in descriptors:
        raise unknown("descriptor", chosen, descriptors)
    return list(descriptors[chosen or known[0]]) if chosen or known else None
