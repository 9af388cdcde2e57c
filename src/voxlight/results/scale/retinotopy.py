"""One subject's retinotopy."""

from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from voxlight.data.notes import Note
from voxlight.report.page import Answer, Page, Section
from voxlight.results.saving import Result
from voxlight.results.versions import software_versions

CLEAR_COHERENCE = 0.5
"""Above this, a feature counts as clearly responding, in figures and checks."""


def _map(name: str) -> Any:
    return property(lambda self: self.features[name].to_numpy() if name in self.features else None)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class RetinotopyResult(Result):
    """Where each feature looks. `attach_maps` adds it to patterns.

    Attributes
    ----------
    features : DataFrame
        From wedges: ``angle_deg``, counterclockwise from the right, and ``hemifield``. From rings:
        ``eccentricity_deg``. For each stimulus: its ``amplitude`` (in percent, for raw runs), ``phase_deg`` and
        ``coherence``. The numeric ones are attributes too, which are None without their stimulus.
    space, notes, settings, versions
        As in `SearchlightResult`.
    """

    features: pd.DataFrame
    space: Any
    notes: tuple[Note, ...]
    settings: dict[str, Any]
    versions: dict[str, str] = field(default_factory=software_versions)

    MAPS: ClassVar[tuple[str, ...]] = (
        "angle_deg",
        "eccentricity_deg",
        *(f"{stimulus}_{name}" for stimulus in ("wedge", "ring") for name in ("amplitude", "phase_deg", "coherence")),
    )
    TABLES: ClassVar[tuple[str, ...]] = ("features",)

    angle_deg, eccentricity_deg, wedge_amplitude, wedge_phase_deg = map(_map, MAPS[:4])
    wedge_coherence, ring_amplitude, ring_phase_deg, ring_coherence = map(_map, MAPS[4:])

    @property
    def measures(self) -> list[str]:
        """The columns of ``features`` that were measured."""
        return [name for name in self.features if name in (*self.MAPS, "hemifield")]

    @property
    def clear(self) -> Any:
        """Flag the features whose coherence is above 0.5 for every stimulus."""
        return (self.features.filter(like="_coherence") > CLEAR_COHERENCE).all(axis=1).to_numpy()

    @property
    def answer(self) -> Answer:
        """How much was mapped, in a sentence."""
        sentence = "{n_clear:,} of {n_features:,} features follow the stimuli clearly.".format_map(self.summary())
        detail = f"Their coherence is above {CLEAR_COHERENCE}. The delay was {self.settings['delay_s']:.1f} s."
        return Answer("not tested", sentence, detail)

    def summary(self) -> dict[str, Any]:
        """Give the key numbers, which head ``summary.json``."""
        return {"n_features": len(self.features), "n_clear": int(self.clear.sum()), "delay_s": self.settings["delay_s"]}

    def page(self) -> Page:
        """List what the report shows."""
        from matplotlib import colormaps

        from voxlight.report.scale.maps import draw_on_brain
        from voxlight.report.slices import Overlay

        scales = {
            "angle_deg": ("Polar angle (0 right, 90 up)", (0, 360), colormaps["hsv"]),
            "eccentricity_deg": ("Eccentricity (degrees)", self.settings["ring_range_deg"], colormaps["viridis"]),
            self.features.filter(like="_coherence").columns[0]: ("Coherence", (0, 1), colormaps["magma"]),
        }
        overlays = [
            Overlay(np.where(self.clear, self.features[name], np.nan), *scale)
            for name, scale in scales.items()
            if name in self.features
        ]
        figures = draw_on_brain(self.space, overlays, {}, "The features that respond clearly.")
        text = "Polar angle runs counterclockwise from the right. Visual areas meet where it reverses."
        text += "" if figures else " There is no picture, as no feature responds clearly or the data have no mesh."
        facts = {"Clear features": f"{self.clear.sum():,}", "Delay": f"{self.settings['delay_s']:.1f} s"}
        return Page("Retinotopy", self.answer, facts, [Section("Maps", text, figures)])
