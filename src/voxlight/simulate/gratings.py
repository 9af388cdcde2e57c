"""A simulated subject for the experiment of Larsson et al. (2017), on a retinotopic V1 to V3."""

import os
from dataclasses import dataclass
from itertools import product
from math import ceil
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd
from nibabel.freesurfer import MGHImage
from nibabel.gifti import GiftiDataArray, GiftiImage, GiftiMetaData
from numpy.typing import NDArray

from voxlight.data.errors import unknown, whole_number
from voxlight.data.surface import Mesh
from voxlight.estimate.hrf import event_responses
from voxlight.io.meshes import whole_meshes
from voxlight.io.output import write_folder
from voxlight.io.output_formats import map_files, nifti_bytes, tsv_bytes
from voxlight.simulate.bold import unit_responses
from voxlight.simulate.noise import bold_noise

Floats = NDArray[np.floating]
Hemispheres = dict[str, MGHImage]

PREFERENCES = ("coarse", "fine", "none")
TR_S = 1.5
MAPPING: dict[str, Any] = {
    "period_s": 24.0,
    "start_s": 24.0,
    "n_cycles": 6,
    "wedge_start_deg": 90.0,
    "ring_range_deg": (0.0, 13.0),
}
"""The options of `retinotopy` that describe the simulated wedges and rings."""

_SIDES, _SPACING_MM, _N_COLUMNS = ("left", "right"), 2.5, 16
# Each strip's area, its rows, and the elevations in degrees at its ventral and dorsal borders.
_STRIPS = (("V3", 6, 90, 0), ("V2", 6, 0, 90), ("V1", 12, 90, -90), ("V2", 6, -90, 0), ("V3", 6, 0, -90))
_ECCENTRICITY_DEG, _ANNULUS_DEG = (0.9, 9.0), (1.5, 6.0)
_RESPONSE_PERCENT, _NOISE_PERCENT = 1.5, 0.8
_COARSE, _BESIDE_COARSE, _FINE = 0.115, 0.02, 0.075  # preferences, as shares of the response
_ORIENTATIONS, _N_REPEATS, _DURATION_S, _BLANK_S = (0, 45, 90, 135), 4, 6.0, 12.0


@dataclass(frozen=True, eq=False, repr=False)
class SimulatedGratings:
    """A simulated subject. A run is a dict with an image for the left and for the right hemisphere.

    Attributes
    ----------
    bold, events : lists
        The runs of gratings. Their events have ``orientation`` and ``eye``.
    mapping : dict
        The arguments of `retinotopy`: the runs of wedges and rings, and their timing.
    mesh : tuple of Mesh
    rois : dict
        V1, V2 and V3, as flags over the vertices.
    rivalry : DataFrame
        Trials for `eye_dominance`. The simulated dominance has nothing to do with the vertices' preferences.
    truth : DataFrame
        Each vertex's ``area``, ``angle_deg`` and ``eccentricity_deg``.
    """

    bold: list[Hemispheres]
    events: list[pd.DataFrame]
    mapping: dict[str, Any]
    mesh: tuple[Mesh, ...]
    rois: dict[str, NDArray[np.bool_]]
    rivalry: pd.DataFrame
    truth: pd.DataFrame

    def __repr__(self) -> str:
        return f"SimulatedGratings({len(self.bold)} runs on {len(self.truth):,} vertices)"

    def write(self, folder: str | os.PathLike[str]) -> Path:
        """Write the runs, events, meshes, regions and rivalry trials, for the commands."""
        runs = {f"task-gratings_run-{number}": run for number, run in enumerate(self.bold, 1)}
        files = {f"{stem}_events.tsv": tsv_bytes(table) for stem, table in zip(runs, self.events, strict=True)}
        runs |= {f"task-{name}": run for name, run in self.mapping.items() if isinstance(run, dict)}
        for (stem, run), side in product(runs.items(), _SIDES):
            files[f"{stem}_hemi-{side[0].upper()}_bold.mgz"] = nifti_bytes(run[side])  # type: ignore[arg-type]
        files |= {f"{mesh.side[0]}h.midthickness.surf.gii": _gifti(mesh).to_bytes() for mesh in self.mesh}
        areas = self.truth["area"].str[1].to_numpy(float)
        files |= map_files("areas", whole_meshes(self.mesh).to_image(areas))
        return write_folder(folder, files | {"rivalry.tsv": tsv_bytes(self.rivalry)})


def simulate_gratings(
    *, preferences: Literal["coarse", "fine", "none"] = "coarse", n_runs: int = 5, seed: int = 0
) -> SimulatedGratings:
    """Simulate one subject who saw gratings of 4 orientations with each eye, and then wedges and rings.

    Trials of 6 s come 12 to 24 s apart, 4 of each kind in a run. The noise is as in `simulate_bold`, along the
    cortex, and each area responds with a delay of its own.

    Parameters
    ----------
    preferences : {"coarse", "fine", "none"}
        Radial and nasotemporal biases, with a little random preference; random preferences that are independent
        from vertex to vertex; or none.
    n_runs : int
    seed : int

    Returns
    -------
    simulated : SimulatedGratings

    Examples
    --------
    >>> simulate_gratings(n_runs=2)
    SimulatedGratings(2 runs on 1,152 vertices)
    """
    if not isinstance(preferences, str) or preferences not in PREFERENCES:
        raise unknown("kind of preferences", preferences, PREFERENCES)
    rng, truth = np.random.default_rng(whole_number("seed", seed, 0)), _retinotopic_sheets()
    delay_s = rng.uniform(-0.5, 1.0) + truth["area"].map({"V1": 0.0, "V2": 0.3, "V3": 0.6}).to_numpy()
    strength, tuning = rng.uniform(0.45, 1.35, len(truth)), _tuning(truth, preferences, rng)
    inner, outer = (np.log(truth["eccentricity_deg"].to_numpy() / edge) / 0.08 for edge in _ANNULUS_DEG)
    gain = _RESPONSE_PERCENT * strength / (1 + np.exp(-inner)) / (1 + np.exp(outer))
    events = [_draw_trials(rng) for _ in range(whole_number("n_runs", n_runs, 1, 100))]
    bold = [_record(_grating_signal(table, tuning, delay_s) * gain, rng) for table in events]
    cycles = {
        "wedge": (truth["angle_deg"].to_numpy() - MAPPING["wedge_start_deg"]) / 360,
        "ring": truth["eccentricity_deg"].to_numpy() / MAPPING["ring_range_deg"][1],
    }
    directions = {"counterclockwise": ("wedge", 1), "clockwise": ("wedge", -1)}
    directions |= {"expanding": ("ring", 1), "contracting": ("ring", -1)}
    mapping = {
        name: _record(2 * _RESPONSE_PERCENT * strength * _travelling_wave(sign * cycles[kind], delay_s), rng)
        for name, (kind, sign) in directions.items()
    }
    rois = {name: (truth["area"] == name).to_numpy() for name in ("V1", "V2", "V3")}
    return SimulatedGratings(bold, events, mapping | MAPPING, tuple(map(_sheet, _SIDES)), rois, _rivalry(rng), truth)


def _retinotopic_sheets() -> pd.DataFrame:
    """Lay out each hemisphere with log eccentricity along its rows, and polar angle reversing between areas."""
    strips = [(area, low + (high - low) * (row + 0.5) / n) for area, n, low, high in _STRIPS for row in range(n)]
    places = product(_SIDES, strips, np.geomspace(*_ECCENTRICITY_DEG, _N_COLUMNS))
    rows = [(area, (up if side == "left" else 180 - up) % 360, radius) for side, (area, up), radius in places]
    return pd.DataFrame(rows, columns=["area", "angle_deg", "eccentricity_deg"])


def _sheet(side: str) -> Mesh:
    """Fold a hemisphere's grid of vertices like a sulcus, without stretching it."""
    n_rows, sign = sum(strip[1] for strip in _STRIPS), 1 if side == "right" else -1
    slope = 0.9 * np.sin(np.linspace(-2 * np.pi, 2 * np.pi, n_rows))
    depth, height = _SPACING_MM * np.cumsum([np.sin(slope), np.cos(slope)], axis=1)
    row, column = np.indices((n_rows, _N_COLUMNS)).reshape(2, -1)
    points = np.column_stack([sign * (20 + depth[row]), _SPACING_MM * column - 100, height[row] - height.mean()])
    a = np.flatnonzero((row < n_rows - 1) & (column < _N_COLUMNS - 1))
    b, c = a + 1, a + _N_COLUMNS
    faces = np.vstack([np.column_stack([a, b, c]), np.column_stack([b, c + 1, c])])[:, ::-sign]
    return Mesh(
        points.astype(np.float32), np.ascontiguousarray(faces, np.int32), side, f"a simulated {side} hemisphere"
    )


def _tuning(truth: pd.DataFrame, preferences: str, rng: np.random.Generator) -> Floats:
    """Give each vertex's weights on cos 2φ and sin 2φ of the orientation, and on the eye (+1 for the right)."""
    angle, random = np.radians(truth["angle_deg"].to_numpy()), rng.standard_normal((3, len(truth)))
    if preferences != "coarse":
        return _FINE * random * (preferences == "fine")
    biases = np.array([np.cos(2 * angle), np.sin(2 * angle), np.sign(np.cos(angle)) / np.sqrt(2)])
    return _COARSE * rng.uniform(0.85, 1.15) * biases + _BESIDE_COARSE * random


def _draw_trials(rng: np.random.Generator) -> pd.DataFrame:
    trials = pd.DataFrame([*product(_ORIENTATIONS, _SIDES)] * _N_REPEATS, columns=["orientation", "eye"])
    trials = trials.iloc[rng.permutation(len(trials))].reset_index(drop=True)
    gaps = rng.choice(np.arange(12, 24.1, TR_S), len(trials) - 1)
    timing = {"onset": _BLANK_S + np.cumsum([0, *(gaps + _DURATION_S)]), "duration": _DURATION_S}
    return pd.DataFrame(timing | {"trial_type": trials["orientation"].astype(str) + "_" + trials["eye"]}).join(trials)


def _grating_signal(events: pd.DataFrame, tuning: Floats, delay_s: Floats) -> Floats:
    times = TR_S * np.arange(ceil((events["onset"].max() + _DURATION_S + _BLANK_S) / TR_S))
    doubled = 2 * np.radians(events["orientation"].to_numpy())
    amplitudes = 1 + np.column_stack([np.cos(doubled), np.sin(doubled), 2 * (events["eye"] == "right") - 1]) @ tuning
    signal = np.empty((len(times), len(delay_s)))
    for delay in np.unique(delay_s):
        signal[:, delay_s == delay] = unit_responses(events, times - delay) @ amplitudes[:, delay_s == delay]
    return signal


def _travelling_wave(cycles: Floats, delay_s: Floats) -> Floats:
    """Give the response of vertices that the stimulus passes at some share of each cycle."""
    period, start, n_cycles = MAPPING["period_s"], MAPPING["start_s"], MAPPING["n_cycles"]
    steps = np.arange(0, n_cycles * period, TR_S / 3)
    passing = np.exp(6 * (np.cos(2 * np.pi * ((steps[:, None] + TR_S / 6) / period - cycles)) - 1))
    times = np.arange(0, 2 * start + n_cycles * period, TR_S)
    signal = np.empty((len(times), len(cycles)))
    for delay in np.unique(delay_s):
        signal[:, delay_s == delay] = (
            event_responses(start + steps, TR_S / 3, times - delay) @ passing[:, delay_s == delay]
        )
    return 2 * signal


def _record(percent: Floats, rng: np.random.Generator) -> Hemispheres:
    """Add noise to a signal, and make each hemisphere's image of it."""
    images, n = {}, len(percent)
    for side, own in zip(_SIDES, np.split(percent, 2, axis=1), strict=True):
        noise = bold_noise((own.shape[1] // _N_COLUMNS, _N_COLUMNS), n, TR_S, rng).reshape(n, -1)
        values = (1000 + 10 * (own + _NOISE_PERCENT * noise)).round().astype(np.int16)
        images[side] = image = MGHImage(values.T[:, None, None], np.eye(4))
        image.header["tr"] = 1000 * TR_S
    return images


def _rivalry(rng: np.random.Generator) -> pd.DataFrame:
    """Make 10 trials of 6 s at each of 25 places."""
    places = [(0, 0.0), *product(range(0, 360, 45), (1.5, 3.0, 6.0))]
    table = pd.DataFrame(places * 10, columns=["angle_deg", "eccentricity_deg"])
    share = np.clip(0.5 + np.tile(rng.normal(0, 0.12, len(places)), 10) + rng.normal(0, 0.1, len(table)), 0, 1)
    seen = rng.uniform(4, 5.5, len(table))
    return table.assign(left_s=(seen * (1 - share)).round(2), right_s=(seen * share).round(2))


def _gifti(mesh: Mesh) -> GiftiImage:
    meta = GiftiMetaData(AnatomicalStructurePrimary=f"Cortex{mesh.side.title()}", GeometricType="Anatomical")
    return GiftiImage(
        darrays=[GiftiDataArray(mesh.vertices_mm, "pointset", meta=meta), GiftiDataArray(mesh.faces, "triangle")]
    )
