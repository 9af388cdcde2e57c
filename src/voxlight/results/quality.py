"""The quality of one subject's data."""

import math
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from voxlight.data.notes import Note
from voxlight.data.surface import Space
from voxlight.report.page import Answer, Page
from voxlight.results.saving import Result
from voxlight.results.versions import software_versions


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class QualityResult(Result):
    """Motion, noise and losses. What the data cannot tell is absent or NaN.

    Attributes
    ----------
    measures : dict
        ``mean_fd_mm`` and ``max_fd_mm`` (framewise displacement); the medians over voxels of ``tsnr`` and ``fsnr``;
        ``n_volumes`` and ``n_censored``; ``n_features`` and ``n_dropped_features``, which are constant or not finite
        in some run; and ``n_trials``, counting a block as one, and ``n_dropped_trials``.
    runs, motion : DataFrame or None
        A row for each run, and for each volume whose motion is known.
    tsnr : map or None
    """

    measures: dict[str, Any]
    runs: pd.DataFrame | None
    motion: pd.DataFrame | None
    tsnr: NDArray[np.floating] | None
    space: Space | None
    notes: tuple[Note, ...]
    settings: dict[str, Any] = field(default_factory=dict)
    versions: dict[str, str] = field(default_factory=software_versions)

    MAPS: ClassVar[tuple[str, ...]] = ("tsnr",)
    TABLES: ClassVar[tuple[str, ...]] = ("runs", "motion")

    @property
    def answer(self) -> Answer:
        """The losses in a sentence."""
        kinds = (
            ("n_censored", "n_volumes", "volumes"),
            ("n_dropped_features", "n_features", "features"),
            ("n_dropped_trials", "n_trials", "trials or blocks"),
        )
        own = self.measures
        lost = [f"{own[part]:,} of {own[whole]:,} {noun}" for part, whole, noun in kinds if part in own]
        sentence = f"Left out were {', '.join(lost)}." if lost else "There are {n_features:,} units.".format_map(own)
        unknown = "Motion is not known: it takes confounds with framewise_displacement, or fMRIPrep's motion columns."
        return Answer("not tested", sentence, unknown * (self.runs is not None and self.motion is None))

    def summary(self) -> dict[str, Any]:
        """Give the key numbers, which head ``summary.json``."""
        return dict(self.measures)

    def page(self) -> Page:
        """List what the report shows."""
        from voxlight.report import quality as parts

        shown = {"mean_fd_mm": "Mean displacement (mm)", "tsnr": "Temporal SNR", "fsnr": "Functional SNR"}
        known = {title: self.measures.get(name, math.nan) for name, title in shown.items()}
        facts = {title: f"{value:.3g}" for title, value in known.items() if not math.isnan(value)}
        body = [] if self.runs is None else [parts.runs_section(self.runs, self.motion)]
        body += [] if self.space is None or self.tsnr is None else parts.snr_sections(self.space, self.tsnr)
        return Page("Quality", self.answer, facts, body)
