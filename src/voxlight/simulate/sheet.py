"""A sheet of tuned neurons, which an electrode samples and a scanner pools into voxels."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from math import prod
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from voxlight.data.errors import InputError, positive_number, whole_number
from voxlight.data.tables import as_text
from voxlight.jit.vectors import Floats

MAX_RESPONSES = 50_000_000
"""Of neurons × conditions."""
_RESERVED = ("run", "session", "trial", "unit", "onset", "block", "repeat", "subject")
MAX_LEVELS, MAX_CONDITIONS = 500, 10_000
_WAVES, _SOFTNESS = 64, 0.5


def share(name: str, value: object) -> float:
    """Return an option's value if it is a number from 0 to 1."""
    if isinstance(value, Real) and not isinstance(value, bool) and 0 <= float(value) <= 1:
        return float(value)
    raise InputError(f"{name} is {value!r}. Give a number from 0 to 1.")


@dataclass(frozen=True)
class Code:
    """How neurons are tuned to one factor.

    Parameters
    ----------
    levels : int, or list of names
    clustering : float
        From 0 to 1: the share of a neuron's drive that comes from a smooth map, and is shared with its neighbours.
    sparseness : float
        From 0 to 1: the share of the neurons that a level does not drive.
    strength : float
        From 0 to 1: the share of the response that depends on this factor. At 0 the neurons are invariant to it.
    column_mm : float
        The distance at which the map's correlation has fallen to 0.61.
    width : float
        How alike neighbouring levels are, as the standard deviation of a Gaussian over levels.
    mirror : float
        From 0 to 1: how alike the first and last levels are, the second and the last but one, and so on.
    """

    levels: int | Sequence[Any] = 5
    _: KW_ONLY
    clustering: float = 0.5
    sparseness: float = 0.5
    strength: float = 1.0
    column_mm: float = 1.0
    width: float = 0.0
    mirror: float = 0.0

    def __post_init__(self) -> None:
        for name in "clustering", "sparseness", "strength", "mirror":
            share(name, getattr(self, name))
        positive_number("column_mm", self.column_mm)
        if self.width != 0:
            positive_number("width", self.width)
        if not 2 <= len(set(self.names)) == len(self.names) <= MAX_LEVELS:
            raise InputError(
                f"levels is {self.levels!r:.100}. Give a number of levels, or from 2 to {MAX_LEVELS} different names."
            )

    @property
    def names(self) -> list[str]:
        """The levels as text."""
        if isinstance(self.levels, Sequence) and not isinstance(self.levels, str):
            return [as_text(name) for name in self.levels[: MAX_LEVELS + 1]]
        return [str(number + 1) for number in range(whole_number("levels", self.levels, 2, MAX_LEVELS))]

    def gains(self, places_mm: Floats, rng: np.random.Generator) -> Floats:
        """Draw each neuron's response to each level, from 0 to 1."""
        k = len(self.names)
        # A sum of plane waves with Gaussian frequencies and weights has a Gaussian correlation in space.
        phases = places_mm.astype(np.float32) @ (rng.normal(size=(3, _WAVES)) / self.column_mm).astype(np.float32)
        weights = (rng.normal(size=(2, _WAVES, k)) / _WAVES**0.5).astype(np.float32)
        maps = np.cos(phases) @ weights[0] + np.sin(phases) @ weights[1]
        drive = self.clustering**0.5 * maps + (1 - self.clustering) ** 0.5 * rng.normal(size=maps.shape)
        mixing = np.exp(-0.5 * (np.subtract.outer(range(k), range(k)) / max(self.width, 1e-3)) ** 2)
        mixing = mixing + self.mirror * mixing[:, ::-1]
        drive = drive @ (mixing / np.linalg.norm(mixing, axis=0))
        return 1 - self.strength + self.strength * ndtr((drive - ndtri(self.sparseness)) / _SOFTNESS)


@dataclass(frozen=True, eq=False, repr=False)
class Sheet:
    """Simulated neurons, as made by `simulate_sheet`. `simulate_spikes` and `simulate_voxels` measure them.

    Attributes
    ----------
    codes : dict of Code
    size_mm : three floats
    places_mm : array of shape (n_neurons, 3)
        The last axis is depth.
    responses : array of shape (n_neurons, n_conditions)
        From 0 to 1: the product of the neuron's responses to each factor's level.
    conditions : DataFrame
        A row for each combination of levels.
    """

    codes: dict[str, Code]
    size_mm: tuple[float, float, float]
    places_mm: Floats
    responses: Floats
    conditions: pd.DataFrame

    def __repr__(self) -> str:
        return f"Sheet({len(self.places_mm):,} simulated neurons; factors: {', '.join(self.codes)})"


def simulate_sheet(
    codes: Mapping[str, Code],
    *,
    size_mm: tuple[float, float, float] = (7, 7, 3),
    neurons_per_mm3: float = 500,
    seed: int = 0,
) -> Sheet:
    """Scatter neurons in a block of cortex, and tune them to some factors.

    Parameters
    ----------
    codes : dict from each factor's name to its Code
    size_mm : three floats
        The length, width and thickness.
    neurons_per_mm3 : float
        Cortex has a hundred times as many, so a voxel here averages away less of an unclustered code than a real one.
    seed : int

    Examples
    --------
    >>> simulate_sheet({"view": Code(5, clustering=0.8), "identity": Code(5, clustering=0)}, size_mm=(2, 2, 1))
    Sheet(2,000 simulated neurons; factors: view, identity)
    """
    if not isinstance(codes, Mapping) or not codes or not all(isinstance(code, Code) for code in codes.values()):
        raise InputError(f"codes is {codes!r}. Give a dict such as {{'view': vx.Code(5, clustering=0.8)}}.")
    if taken := [name for name in codes if not isinstance(name, str) or name in _RESERVED]:
        raise InputError(f"A factor cannot be called {taken[0]!r}. Give it another name, as text.")
    if np.shape(size_mm) != (3,):
        raise InputError(f"size_mm is {size_mm!r}. Give a length, a width and a thickness.")
    x, y, z = (positive_number("size_mm", side) for side in size_mm)
    n = round(min(x * y * z * positive_number("neurons_per_mm3", neurons_per_mm3), 1e18))
    n_conditions = prod(len(code.names) for code in codes.values())
    if not n or n * max(n_conditions, 2 * _WAVES) > MAX_RESPONSES or n_conditions > MAX_CONDITIONS:
        raise InputError(
            f"The sheet would have {n:,} neurons and {n_conditions:,} conditions. It needs some neurons, at most "
            f"{MAX_CONDITIONS:,} conditions, and neurons × conditions (counted as at least {2 * _WAVES}) must be "
            f"within {MAX_RESPONSES:,}. Change size_mm, neurons_per_mm3 or the codes' levels."
        )
    rng = np.random.default_rng([whole_number("seed", seed, 0), 5])
    places_mm, responses = rng.random((n, 3)) * (x, y, z), np.ones((n, 1))
    for code in codes.values():
        responses = (responses[:, :, None] * code.gains(places_mm, rng)[:, None]).reshape(n, -1)
    levels = [pd.Categorical(code.names, code.names) for code in codes.values()]
    conditions = pd.MultiIndex.from_product(levels, names=list(codes)).to_frame(index=False)
    return Sheet(dict(codes), (x, y, z), places_mm, responses, conditions)


def named_sheets(sheets: Any) -> dict[str, Sheet]:
    """Check one sheet, or a dict from areas to sheets that have the same conditions."""
    named = {as_text(name): own for name, own in sheets.items()} if isinstance(sheets, Mapping) else {"all": sheets}
    if not named or not all(isinstance(own, Sheet) for own in named.values()):
        raise InputError(
            f"sheets is {sheets!r:.100}. Give the result of vx.simulate_sheet, or a dict from areas to them."
        )
    if not all(own.conditions.equals(next(iter(named.values())).conditions) for own in named.values()):
        raise InputError("The sheets have different factors or levels. Give them the same, in the same order.")
    return named
