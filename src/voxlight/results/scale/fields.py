"""A map of the visual field."""

from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from voxlight.data.errors import InputError, positive_number, whole_number
from voxlight.data.notes import Note
from voxlight.design.visual_field import cartesian, grid_points, interpolation
from voxlight.report.page import Answer, Page, Section
from voxlight.report.wording import quoted
from voxlight.results.saving import Result
from voxlight.results.versions import software_versions

MAX_CELLS = 1000
"""Along each side of a grid."""
RIVALRY = "Eye dominance"
"""The topic of the notes of a map that was measured by perception, and not in the brain."""


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class FieldMap(Result):
    """Values at places in the visual field, from `eye_dominance` or `field_map`.

    Attributes
    ----------
    name : str
    points : DataFrame
        A row for each place: ``eccentricity_deg``, ``angle_deg``, ``value``, and the number ``n`` averaged there.
    selections : list of dict
        The runs whose labels made the values, if they are a contrast's. Those runs cannot be binned by the map.
    notes, settings, versions
        As in `DecodingResult`.
    """

    name: str
    points: pd.DataFrame
    selections: list[dict[str, Any]]
    notes: tuple[Note, ...]
    settings: dict[str, Any]
    versions: dict[str, str] = field(default_factory=software_versions)

    MAPS: ClassVar[tuple[str, ...]] = ()
    TABLES: ClassVar[tuple[str, ...]] = ("points",)

    @property
    def values(self) -> NDArray[np.floating]:
        """The value at each place."""
        return self.points["value"].to_numpy()

    @property
    def places(self) -> NDArray[np.floating]:
        """The degrees of each place to the right of fixation, and above it."""
        return cartesian(self.points["angle_deg"], self.points["eccentricity_deg"])

    @property
    def radius_deg(self) -> float:
        """The highest eccentricity."""
        return float(self.points["eccentricity_deg"].max())

    def at(self, angle_deg: ArrayLike, eccentricity_deg: ArrayLike, *, nearest: bool = False) -> NDArray[np.floating]:
        """Interpolate linearly at some places.

        One that lies outside the map's own, or nearer to fixation than any, is NaN unless it takes the ``nearest``.
        """
        if np.size(angle_deg) != np.size(eccentricity_deg):
            raise InputError(
                f"There are {np.size(angle_deg)} angles and {np.size(eccentricity_deg)} eccentricities. Give as many."
            )
        return self._interpolate(cartesian(np.ravel(angle_deg), eccentricity_deg), nearest)

    def grid(self, n_cells: int = 50, radius_deg: float | None = None) -> NDArray[np.floating]:
        """Interpolate onto a square from -radius to radius, whose first row is the bottom. The rest is as in `at`."""
        radius = self.radius_deg if radius_deg is None else positive_number("radius_deg", radius_deg)
        side = whole_number("n_cells", n_cells, 2, MAX_CELLS)
        return self._interpolate(grid_points(radius, side), False).reshape(side, side)

    def reshuffled(self, seed: int = 0) -> "FieldMap":
        """Move the values among the places, which leaves a map that is as smooth but means nothing."""
        values = np.random.default_rng(whole_number("seed", seed, 0)).permutation(self.values)
        return replace(self, name=f"{self.name}, reshuffled", points=self.points.assign(value=values))

    def _interpolate(self, wanted: NDArray[np.floating], nearest: bool) -> NDArray[np.floating]:
        known, out = np.isfinite(wanted).all(axis=1), np.full(len(wanted), np.nan)
        weights, covered = interpolation(self.places, wanted[known])
        out[known] = np.where(covered | nearest, weights @ self.values, np.nan)
        return out

    @property
    def answer(self) -> Answer:
        """The map in a sentence."""
        span = "from {lowest:.3g} to {highest:.3g} over {n_points:,} places".format_map(self.summary())
        detail = f"Its mean is {self.values.mean():.3g}, and it reaches {self.radius_deg:.3g}° from fixation."
        return Answer("not tested", f"The map {quoted(self.name)} runs {span}.", detail)

    def summary(self) -> dict[str, Any]:
        """Give the key numbers, which head ``summary.json``."""
        return {
            "name": self.name,
            "n_points": len(self.points),
            "lowest": self.values.min(),
            "highest": self.values.max(),
        }

    def page(self) -> Page:
        """List what the report shows."""
        from voxlight.report.scale.maps import draw_field

        x, y = self.places.T
        dots = pd.DataFrame({"name": "", "region": "", "x_deg": x, "y_deg": y, "value": self.values})
        figure = draw_field(dots, self.name, "Dots are the measured places.", (self.grid(200), self.radius_deg))
        section = Section(f"Map of {self.name}", "Between its places the map is interpolated linearly.", [figure])
        return Page("Map of the visual field", self.answer, {"Places": f"{len(self.points):,}"}, [section])
