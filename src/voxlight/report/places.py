"""The sections that show any score in regions, over time, or as a map."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from voxlight.report.canvas import ACCENT, GREY, INK, SOFT, png
from voxlight.report.map_sections import draw_map, orientation
from voxlight.report.page import Figure, Section, Table
from voxlight.report.slices import DIVERGING, Overlay
from voxlight.report.units.drawing import MOST_PANELS, colours, label, legend, name_ticks, panels
from voxlight.report.wording import ALPHA, capital, p_text, position, quoted

Values = NDArray[np.floating]
_MOST_ROWS, _MOST_BARS, _MOST_MAPS = 40, 36, 6


def table_section(table: pd.DataFrame, named: str, score: str) -> Section:
    """Show the scores of regions as bars, or those of time bins as curves, and list the best."""
    over_time, shown = "time_s" in table, table.sort_values("score", ascending=False).head(_MOST_ROWS)
    shown = shown.head(10) if over_time else shown
    keys = [key for key in (named, "region", "time_s") if key in table and table[key].nunique() > 1] or [named]
    extras = [key for key in ("coefficient", "identification") if key in table]
    rows = [
        [
            *(f"{row[key]:g}" if key == "time_s" else str(row[key]) for key in keys),
            f"{row['size']:,.0f}",
            _number(row["score"], True),
            *(_number(row[key]) for key in ("chance", *extras)),
            *(p_text(row[key]) for key in ("p_value", "p_fwe")),
        ]
        for row in shown.to_dict("records")
    ]
    titles = [{"time_s": "Time (s)"}.get(key, key.capitalize()) for key in keys]
    header = [*titles, "Features", capital(score), "Chance", *map(str.capitalize, extras), "p, uncorrected", "p, FWE"]
    rest = f"The best {len(rows)} of {len(table):,}; table.tsv has them all." * (len(table) > len(rows))
    blocks: list[Figure | Table] = [Table(header, rows, rest)]
    if len(table) > 1:
        blocks.insert(0, _draw_courses(table, named, score) if over_time else _draw_bars(table, named, score))
    text = "Each score is tested against its own null. That does not test whether one is higher than another."
    return Section("Scores", text if len(table) > 1 and table["p_value"].notna().any() else "", blocks)


def _draw_bars(table: pd.DataFrame, named: str, score: str) -> Figure:
    names = table[named].unique()[:MOST_PANELS]
    regions = table.groupby("region", sort=False)["score"].max().nlargest(max(_MOST_BARS // len(names), 1)).index
    width = 0.8 / len(names)
    with panels(1, 1, 2.7) as (figure, grid):
        axes = grid[0, 0]
        for number, (name, colour) in enumerate(zip(names, colours(len(names)), strict=True)):
            own = table[table[named] == name].set_index("region").loc[regions]
            x, found = np.arange(len(own)) + width * (number + 0.5) - 0.4, (own["p_fwe"] < ALPHA).to_numpy()
            axes.bar(x, own["score"], 0.6 * width, color=colour, label=label(name) * (len(names) > 1))
            spread = own["null_high"] - own["null_low"]
            axes.bar(x, spread, 0.92 * width, own["null_low"], color=GREY, alpha=0.6, linewidth=0, zorder=0)
            axes.plot(x[found], own["score"][found], "*", color=INK, markerfacecolor="white", markersize=9)
        axes.axhline(0, color=SOFT, linewidth=0.8)
        name_ticks(axes.xaxis, list(regions), 110)
        half = max(len(regions), 3) / 2
        axes.set(ylabel=capital(score), xlim=((len(regions) - 1) / 2 - half, (len(regions) - 1) / 2 + half))
        axes.use_sticky_edges = False
        legend(figure)
        tested = f"Grey: the middle 95% of the null. Stars: FWE < {ALPHA}." * bool(table["p_value"].notna().any())
        return Figure(png(figure), tested)


def _draw_courses(table: pd.DataFrame, named: str, score: str) -> Figure:
    regions, names = table["region"].unique()[:MOST_PANELS], table[named].unique()[:MOST_PANELS]
    n_columns = min(len(regions), 3)
    with panels(-(-len(regions) // n_columns), n_columns, 2.6, sharex=True, sharey=True) as (figure, grid):
        for axes, region in zip(grid.flat, regions, strict=False):
            for name, colour in zip(names, colours(len(names)), strict=True):
                own = table[(table["region"] == region) & (table[named] == name)]
                found = own[own["p_fwe"] < ALPHA]
                axes.fill_between(
                    own["time_s"], own["null_low"], own["null_high"], color=GREY, alpha=0.5 / len(names), lw=0
                )
                axes.plot(own["time_s"], own["score"], color=colour, label=label(name) * (len(names) > 1))
                axes.plot(found["time_s"], found["score"], "o", color=colour, markersize=4.5)
            axes.axhline(0, color=SOFT, linewidth=0.6)
            axes.set(title=label(region) * (len(regions) > 1), xlabel="Time from onset (s)")
        for axes in grid.flat[len(regions) :]:
            axes.set_visible(False)
        grid[0, 0].set_ylabel(capital(score))
        legend(figure)
        return Figure(png(figure), f"Grey: the middle 95% of the null. Dots: FWE < {ALPHA}.")


def map_sections(
    space: Any, maps: Sequence[tuple[str, Values, Any]], peaks: Any, named: str, score: str
) -> list[Section]:
    """Show each name's score above chance, with its significant centres outlined, and its peaks."""
    sections = []
    for name, excess, found in maps[:_MOST_MAPS]:
        own = peaks[peaks[named] == name].head(_MOST_ROWS // 4)
        limit, features = float(np.nanmax(np.abs(excess), initial=1e-9)), own["feature"].to_numpy()
        overlay = Overlay(excess, f"{capital(score)} less chance", (-limit, limit), DIVERGING, features.tolist(), found)
        said = (
            f"The {found.sum():,} centres with FWE < {ALPHA} are outlined."
            if found.any()
            else "No centre is shown to be significant."
        )
        rows = [
            [
                str(number),
                position([row.x_mm, row.y_mm, row.z_mm]),
                f"{row.cluster_size:,.0f}" if row.significant else "",
                _number(row.score, True),
                _number(row.chance),
                *map(p_text, (row.p_value, row.p_fwe)),
            ]
            for number, row in enumerate(own.itertuples(), 1)
        ]
        header = ["Peak", "Position", "Centres in cluster", capital(score), "Chance", "p, uncorrected", "p, FWE"]
        table = Table(header, rows, "A peak's score is inflated by having been selected. peaks.tsv has them all.")
        figures = draw_map(
            space,
            overlay,
            f"{said} Noise alone makes smooth blobs in such a map.",
            features,
            6 if len(maps) > 1 else 12,
        )
        sections.append(
            Section(f"Map of {quoted(name)}" if len(maps) > 1 else "Map", orientation(space), [*figures, table])
        )
    return sections


def null_section(null_max: Values, observed: float, score: str, several: bool) -> Section:
    """Show the highest score against those of the permuted labelings."""
    with panels(1, 1, 2.0) as (figure, grid):
        axes = grid[0, 0]
        axes.stairs(*np.histogram(null_max, 40), fill=True, color=GREY)
        axes.axvline(observed, color=ACCENT, linewidth=2.2, label=f"True labels, {observed:.3g}")
        axes.set(xlabel=f"Highest {score}" if several else capital(score), ylabel="Permuted labelings")
        legend(figure)
        drawn = Figure(png(figure), f"Grey: {null_max.size:,} permuted labelings.")
    text = "Each score is judged against the highest of each permuted labeling, which controls the family-wise error."
    return Section("Against the null", text * several, [drawn])


def _number(value: float, any_size: bool = False) -> str:
    return "n/a" if np.isnan(value) else f"{value:.3g}" if any_size else f"{round(value, 3) + 0.0:.3f}"
