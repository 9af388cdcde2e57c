"""One subject's markers."""

from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from voxlight.data.errors import unknown
from voxlight.data.notes import Note
from voxlight.report.page import Answer, Page, Section
from voxlight.results.regions import RegionsResult
from voxlight.results.saving import Result
from voxlight.results.versions import software_versions


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Markers(Result):
    """What `markers` measured in one subject.

    Attributes
    ----------
    decoding : RegionsResult
    measures : DataFrame
        A row for each region: ``accuracy``; that from the ``mean only``; the ``univariate`` difference; the pattern
        correlations ``within`` each class and ``between`` them; and the accuracy in ``odd runs`` and ``even runs``.
    maps : dict of arrays
        The searchlights, over ``space``. They are not tested within the subject.
    notes, settings, versions
        As in `DecodingResult`.
    """

    decoding: RegionsResult
    measures: pd.DataFrame
    maps: dict[str, NDArray[np.floating]]
    space: Any
    notes: tuple[Note, ...]
    settings: dict[str, Any]
    versions: dict[str, str] = field(default_factory=software_versions)

    MAPS: ClassVar[tuple[str, ...]] = ()
    TABLES: ClassVar[tuple[str, ...]] = ("measures",)

    @property
    def answer(self) -> Answer:
        """What the decoding found, in a sentence."""
        return self.decoding.answer

    def to_image(self, name: str) -> Any:
        """Make an image of one of ``maps``."""
        if name not in self.maps:
            raise unknown("map", name, self.maps)
        return self.space.to_image(self.maps[name])

    def summary(self) -> dict[str, Any]:
        """Give the key numbers, which head ``summary.json``."""
        return self.decoding.summary()

    def page(self) -> Page:
        """List what the report shows."""
        from voxlight.report.sections import number_table

        page, text = self.decoding.page(), "What a group analysis relates to symptoms. Only accuracy is tested here."
        section = Section("Markers", text, [number_table("Region", self.measures, "{:.3f}".format)])
        return replace(page, title="Markers", sections=[section, *page.sections])
