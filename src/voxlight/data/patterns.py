"""Patterns: an array of samples × features, with a table for each axis."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from voxlight.data.errors import InputError, unknown
from voxlight.data.joining import join_features, join_samples
from voxlight.data.notes import Note
from voxlight.data.origins import Sources
from voxlight.data.subsets import choose_features, choose_rows
from voxlight.data.surface import Space
from voxlight.data.tables import as_table, group_numbers


@dataclass(frozen=True, eq=False, init=False, repr=False)
class Patterns:
    """One activity pattern for each trial, block or volume.

    Parameters
    ----------
    data : array of shape (n_samples, n_features)
    samples : DataFrame or dict of columns
        A row for each sample, usually with the columns ``condition`` and ``run``.
    features : DataFrame or dict of columns, optional
        A row for each feature. With a space, the default has the voxel indices and coordinates.
    space : Space, optional
        Where the features lie. A searchlight needs it.
    notes : iterable of Note
        How the patterns were made, for the report.
    sources : Sources, optional
        The runs that the samples came from, by which a circular region is recognised.

    Examples
    --------
    >>> Patterns([[1, 2, 3], [4, 5, 6]], {"condition": ["a", "b"], "run": [1, 1]})
    Patterns(2 samples × 3 features; columns: condition, run)
    """

    data: NDArray[np.floating]
    samples: pd.DataFrame
    features: pd.DataFrame
    space: Space | None
    notes: tuple[Note, ...]
    sources: Sources

    def __init__(
        self,
        data: ArrayLike,
        samples: pd.DataFrame | Mapping[str, Any],
        features: pd.DataFrame | Mapping[str, Any] | None = None,
        *,
        space: Space | None = None,
        notes: Iterable[Note] = (),
        sources: Sources | None = None,
    ) -> None:
        values = _as_matrix(data)
        rows = as_table(samples, "samples")
        columns = _describe(values.shape[1], space) if features is None else as_table(features, "features")
        for name, table, size in (("samples", rows, len(values)), ("features", columns, values.shape[1])):
            if len(table) != size:
                raise InputError(
                    f"The data have {size} {name} (shape {values.shape}), but the table of {name} has "
                    f"{len(table)} rows. Give one row for each, with samples on the data's first axis."
                )
        if space is not None and space.n_features != values.shape[1]:
            raise InputError(
                f"The data have {values.shape[1]} features, but the mask has {space.n_features} voxels. "
                "Give one column for each voxel of the mask."
            )
        vars(self).update(data=values, samples=rows, features=columns, space=space, notes=tuple(notes))
        if sources is None or (len(sources.rows), sources.marks.shape[1]) != values.shape:
            sources = Sources(values, np.arange(len(values)))
        vars(self).update(sources=sources)

    def select(self, samples: Any = None, *, features: Any = None) -> "Patterns":
        """Keep some samples, some features, or both. They stay in their order.

        Parameters
        ----------
        samples : dict, array or slice, optional
            A dict from columns to the value or values to keep, true or false for each, or numbers from 0.
        features : Region, mask image, dict, array or slice, optional
            The same, over ``patterns.features``, or a region or its file.

        Examples
        --------
        >>> Patterns(np.eye(3), {"run": [1, 2, 3]}).select({"run": [1, 3]}, features=[0]).data.tolist()
        [[1.0], [0.0]]
        """
        rows = choose_rows(samples, self.samples, "sample")
        table, used = self.samples.iloc[rows], Sources(self.sources.marks, self.sources.rows[rows])
        columns, notes = choose_features(features, self.features, self.space, used, table)
        for name, kept, n in zip(("samples", "features"), (rows, columns), self.data.shape, strict=True):
            if len(kept) < n:
                notes.append(Note("method", "Selection", f"Of {n:,} {name}, {len(kept):,} were kept."))
        data = self.data[rows] if len(columns) == self.data.shape[1] else self.data[np.ix_(rows, columns)]
        wanted, numbers = np.unique(used.rows, return_inverse=True)
        sources = None if used.marks is self.data else Sources(used.marks[np.ix_(wanted, columns)], numbers)
        space = self.space and self.space.subset(np.bincount(columns, minlength=len(self.features)))
        notes = [*self.notes, *notes]
        return Patterns(data, table, self.features.iloc[columns], space=space, notes=notes, sources=sources)

    @staticmethod
    def join(parts: Sequence["Patterns"], *, along: str = "samples") -> "Patterns":
        """Join patterns that have the same features, or with ``along="features"`` the same samples.

        >>> Patterns.join([Patterns([[1, 2]], {"run": [1]}), Patterns([[3, 4]], {"run": [2]})])
        Patterns(2 samples × 2 features; columns: run)
        """
        if along not in ("samples", "features"):
            raise unknown("axis", along, ["samples", "features"])
        if not isinstance(parts, Sequence) or not parts or not all(isinstance(part, Patterns) for part in parts):
            raise InputError(f"parts is {parts!r}. Give a list of Patterns, as in Patterns.join([first, second]).")
        return Patterns(**(join_samples if along == "samples" else join_features)(parts))

    def as_matrices(self) -> NDArray[np.floating]:
        """View the patterns of `Series.lags`, or binned rates, as an array of shape (n_samples, n_voxels, n_lags)."""
        lags = next(
            (self.features[name].to_numpy() for name in ("lag_s", "time_s") if name in self.features), np.empty(0)
        )
        n = len(np.unique(lags))
        if not n or len(lags) % n or (lags.reshape(-1, n) != lags[:n]).any():
            raise InputError("The features are not voxels × lags. Make them with series.lags, and select whole voxels.")
        return self.data.reshape(len(self.data), -1, n)

    def center(self, by: str = "run") -> "Patterns":
        """Subtract each feature's mean over the samples of each run, or of each value of another column.

        It uses no labels, so it suits runs that all hold the classes in the same proportions. Where they do
        not, it removes signal and can add a spurious one. Values that are not finite are left out of the mean.

        >>> Patterns([[1], [3], [10], [20]], {"run": [1, 1, 2, 2]}).center().data.ravel().tolist()
        [-1.0, 1.0, -5.0, 5.0]
        """
        groups, data = group_numbers(self.samples, by), np.empty_like(self.data)
        for group in range(groups.max() + 1):
            data[groups == group] = _centered(self.data[groups == group].astype(np.float64, copy=False))
        note = Note("method", "Centring", f"Each feature's mean within each {by} was subtracted.")
        notes = (*self.notes, note)
        return Patterns(data, self.samples, self.features, space=self.space, notes=notes, sources=self.sources)

    def __repr__(self) -> str:
        n_samples, n_features = self.data.shape
        return f"Patterns({n_samples} samples × {n_features} features; columns: {', '.join(self.samples)})"


def _as_matrix(data: ArrayLike) -> NDArray[np.floating]:
    try:
        values = np.asanyarray(data)
        if values.dtype.kind == "c":
            raise TypeError("they are complex")
        if values.dtype != np.float32:
            values = values.astype(np.float64, copy=False)
    except (TypeError, ValueError) as error:
        raise InputError(f"The data are not an array of real numbers ({error}). Give one.") from error
    if values.ndim != 2 or values.size == 0:
        raise InputError(
            f"The data have shape {values.shape}. Give an array of shape (n_samples, n_features), "
            "or read images with load_patterns."
        )
    return np.asarray(np.ma.filled(values, np.nan))


def _centered(values: NDArray[np.floating]) -> NDArray[np.floating]:
    """Subtract each column's mean in place. Measured from one of its own values, a constant becomes exactly 0."""
    if (finite := np.isfinite(values)).all():
        values -= values[0].copy()
        values -= values.mean(axis=0)
    else:
        values -= np.where(finite.any(axis=0), values.max(axis=0, where=finite, initial=-np.inf), 0)
        values -= values.sum(axis=0, where=finite) / np.maximum(finite.sum(axis=0), 1)
    return values


def _describe(n_features: int, space: Space | None) -> pd.DataFrame:
    if space is None:
        return pd.DataFrame({"feature": np.arange(n_features)})
    return space.describe()
