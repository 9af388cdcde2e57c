"""The sections on motion and noise."""

import numpy as np
import pandas as pd

from voxlight.data.surface import Space
from voxlight.jit.vectors import Floats
from voxlight.report.canvas import GREY, INK, png
from voxlight.report.map_sections import can_draw, draw_map
from voxlight.report.page import Figure, Section, Table
from voxlight.report.sections import number_table
from voxlight.report.slices import Overlay
from voxlight.report.units.drawing import panels

_TITLES = {
    "n_volumes": "Volumes",
    "n_censored": "Censored",
    "mean_fd_mm": "Mean displacement (mm)",
    "max_fd_mm": "Largest (mm)",
    "tsnr": "Temporal SNR",
}


def runs_section(runs: pd.DataFrame, motion: pd.DataFrame | None) -> Section:
    """Show each run's numbers, and the motion over time."""
    table = runs.set_index("run").dropna(axis="columns", how="all").rename(columns=_TITLES)
    blocks: list[Figure | Table] = [
        number_table("Run", table, lambda value: f"{value:,.0f}" if value >= 100 else f"{value:.3g}")
    ]
    if motion is not None:
        with panels(1, 1, 1.6) as (figure, grid):
            grid[0, 0].vlines(
                np.flatnonzero(motion["volume"] == 0), 0, motion["fd_mm"].max(), color=GREY, linewidth=0.6
            )
            grid[0, 0].plot(motion["fd_mm"].to_numpy(), color=INK, linewidth=0.7)
            grid[0, 0].set(xlabel="Volume", ylabel="Displacement (mm)")
            blocks.insert(0, Figure(png(figure), "Framewise displacement. Grey lines begin runs."))
    return Section(
        "Runs", "Temporal SNR is the median over voxels of the mean over the deviation, after cleaning.", blocks
    )


def snr_sections(space: Space, tsnr: Floats) -> list[Section]:
    """Map the temporal SNR, if the data had raw intensities."""
    if not (np.isfinite(tsnr).any() and can_draw(space)):
        return []
    overlay = Overlay(tsnr, "Temporal SNR", (0, float(np.nanquantile(tsnr, 0.99))))
    return [
        Section(
            "Signal to noise",
            "",
            draw_map(space, overlay, "The mean over runs. Dropped voxels are grey.", np.arange(0), 6),
        )
    ]
