"""The section that compares regions."""

import numpy as np
import pandas as pd
from matplotlib.ticker import MaxNLocator, PercentFormatter

from voxlight.report.canvas import ACCENT, GREY, INK, PAGE_WIDTH_IN, canvas, png
from voxlight.report.page import Figure, Section, Table
from voxlight.report.wording import ALPHA, p_text, percent

_MOST = 40


def regions_section(table: pd.DataFrame) -> Section:
    """Show the best regions' accuracies against their nulls, and their numbers."""
    shown = table.sort_values(["accuracy", "p_fwe"], ascending=[False, True]).head(_MOST)
    header = ["Rank", "Region", "Features", "Accuracy", "AUC", "Chance", "p, uncorrected", "p, FWE"]
    rows = [
        [
            str(number),
            str(row.Index),
            f"{row.n_features:,}",
            percent(row.accuracy),
            f"{row.auc:.3f}",
            percent(row.chance),
            p_text(row.p_value),
            p_text(row.p_fwe),
        ]
        for number, row in enumerate(shown.itertuples(), 1)
    ]
    rest = f"The best {_MOST} of {len(table):,} regions; table.tsv has them all." if len(table) > _MOST else ""
    text = (
        "Each region's balanced accuracy is judged against the best region under each permuted labeling, which "
        "controls the family-wise error (FWE). Regions differ in size and noise, and this does not test whether "
        "one holds more information than another."
    )
    return Section(
        "Regions", text, [Figure(_draw(shown), "Regions are named in the table."), Table(header, rows, rest)]
    )


def _draw(table: pd.DataFrame) -> bytes:
    places, found = np.arange(1, len(table) + 1), (table["p_fwe"] < ALPHA).to_numpy()
    with canvas(PAGE_WIDTH_IN, 3.0) as figure:
        axes = figure.add_subplot()
        if table["null_low"].notna().any():
            heights = table["null_high"] - table["null_low"]
            axes.bar(places, heights, 0.5, table["null_low"], color=GREY, label="Middle 95% of the null")
        axes.hlines(table["chance"], places - 0.25, places + 0.25, color=INK, linewidth=1, label="Chance")
        for flags, face, label in (
            (found, ACCENT, f"FWE < {ALPHA}"),
            (~found, "white", "Not shown to be significant"),
        ):
            if flags.any():
                axes.plot(places[flags], table["accuracy"][flags], "o", color=ACCENT, mfc=face, label=label)
        half = max(len(table), 8) / 2 + 0.2
        axes.use_sticky_edges = False
        axes.set(xlabel="Rank of the region", ylabel="Balanced accuracy", xticks=places)
        axes.set_xlim(places.mean() - half, places.mean() + half)
        axes.yaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
        axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=4, borderaxespad=0.2)
        figure.set_layout_engine("constrained")
        return png(figure)
