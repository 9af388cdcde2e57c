"""Confusion and probability matrices, side by side."""

from collections.abc import Sequence
from math import ceil

import numpy as np
import pandas as pd
from matplotlib.ticker import PercentFormatter

from voxlight.report.canvas import INK, png
from voxlight.report.page import Figure
from voxlight.report.units.drawing import name_ticks, panels
from voxlight.report.wording import label

_MOST = 36


def matrix_grid(matrices: Sequence[tuple[str, pd.DataFrame]], what: str, n_columns: int = 0) -> Figure:
    """Draw titled matrices as shares of their rows, on one scale. ``what`` goes before "each class"."""
    shown = [(title, each.div(each.sum(axis="columns"), axis="index")) for title, each in matrices[:_MOST]]
    n_columns = n_columns if 0 < n_columns <= 6 else min(len(shown), 6)
    top, width = max(each.max(axis=None) for _, each in shown), min(0.2 + 0.25 * n_columns, 1)
    side_in = (9 * width - 1.5) / n_columns
    with panels(ceil(len(shown) / n_columns), n_columns, side_in + 0.45, width=width) as (figure, grid):
        figure.get_layout_engine().set(wspace=0.06)
        for place, (axes, (title, shares)) in enumerate(zip(grid.flat, shown, strict=False)):
            image = axes.imshow(shares, cmap="Blues", vmin=0, vmax=top)
            axes.set_title(label(title, int(17 * side_in)), fontsize=8.5)
            name_ticks(axes.xaxis, list(shares.columns), int(17 * side_in))
            name_ticks(axes.yaxis, list(shares.index))
            axes.tick_params(length=0, labelleft=place % n_columns == 0)
            axes.spines[:].set_visible(False)
            if side_in / len(shares) > 0.2:
                for (row, column), share in np.ndenumerate(shares.to_numpy()):
                    colour = "white" if share > 0.6 * top else INK
                    axes.text(column, row, f"{100 * share:.0f}", ha="center", va="center", color=colour, fontsize=7)
        for axes in grid.flat[len(shown) :]:
            axes.set_visible(False)
        figure.colorbar(image, ax=grid, format=PercentFormatter(1, decimals=0), shrink=0.7 / len(grid) ** 0.5, pad=0.02)
        rest = f" The first {_MOST} of {len(matrices)} are shown." * (len(matrices) > _MOST)
        return Figure(
            png(figure), f"The {what} each class (columns), in percent, for each true class (rows).{rest}", width
        )
