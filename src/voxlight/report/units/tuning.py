"""Tuning curves, Lorenz curves and clustering."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from voxlight.report.canvas import GREY, INK, SOFT, png
from voxlight.report.page import Figure, Section
from voxlight.report.units.bars import STAR, draw_bars
from voxlight.report.units.drawing import MOST_PANELS, colours, legend, name_ticks, panels, percent_axis
from voxlight.report.units.listing import TESTS, listed, names, three, two, whole
from voxlight.report.wording import label, p_text, percent

_MOST_CURVES, _MOST_REGIONS = 8, 8


def strength_section(table: pd.DataFrame, noun: str) -> Section:
    """Show how strongly each region's units or voxels are tuned."""
    measures = {
        "selectivity": "Selectivity (SD)",
        "tuning_factor": "Tuning factor",
        "informative": f"Informative {noun}s",
    }
    with panels(1, 3, 2.2) as (figure, grid):
        for axes, (name, title) in zip(grid.flat, measures.items(), strict=True):
            own = {"null_low": table.get(f"{name}_low"), "null_high": table.get(f"{name}_high"), "p_fwe": np.nan}
            draw_bars(axes, table if name == "selectivity" else table.assign(**own), name)
            axes.set_ylabel(title)
        percent_axis(grid[0, 2])
        drawn = Figure(png(figure), f"{STAR} Only selectivity is starred.")
    columns = names("region") | {
        "n_features": (f"{noun.capitalize()}s", whole),
        "selectivity": ("Selectivity", three),
        **TESTS,
    }
    columns |= {
        "tuning_factor": ("Tuning factor", two),
        "informative": ("Informative", percent),
        "p_informative": ("Its p", p_text),
    }
    text = (
        f"Selectivity is a {noun}'s held-out response to its preferred class, less that to the others. The tuning "
        "factor is the same for the z-scored mean curve, so it measures shape and not size. An informative "
        f"{noun} has more mutual information than its own threshold."
    )
    return Section("Strength of tuning", text, [drawn, listed(table, columns)])


def curves_section(preferences: pd.DataFrame, curves: pd.DataFrame, noun: str) -> Section:
    """Show a row for each region: the shares that prefer each class, and the curve of those that prefer each."""
    regions, classes = preferences["region"].unique()[:_MOST_REGIONS], preferences["class"].unique().tolist()
    shown = classes[:_MOST_CURVES]
    with panels(len(regions), 1 + len(shown), 1.75, width_ratios=[1.3] + [1] * len(shown)) as (figure, grid):
        for row, region in zip(grid, regions, strict=True):
            _draw_shares(row[0], preferences[preferences["region"] == region], noun)
            row[0].set_ylabel(label(region, 20) if region != "all" else f"Share of {noun}s", color=INK)
            for axes, name, colour in zip(row[1:], shown, colours(len(classes)), strict=False):
                own = curves[(curves["region"] == region) & (curves["preferred"] == name)]
                axes.fill_between(
                    range(len(own)), own["null_low"], own["null_high"], color=GREY, alpha=0.7, linewidth=0
                )
                axes.plot(range(len(own)), own["response"], "o-", color=colour, markersize=3)
                axes.set_title(f"Prefer {label(name, 11)}", fontsize=8.5)
                axes.sharey(row[1])
                axes.tick_params(labelleft=axes is row[1])
            row[1].set_ylabel("Response (SD)")
            for axes in row:
                name_ticks(axes.xaxis, classes, 90 // (len(shown) + 1))
        caption = (
            f"Left: the share of {noun}s that prefer each class (open), and that are informative too (filled). "
            "Right: their held-out responses. Lines and grey bands: the middle 95% of the null, uncorrected."
        )
        drawn = Figure(png(figure), caption)
    text = "Each preferred class was chosen on the training trials, so the peaks are not made by choosing them."
    return Section("Tuning curves", text, [drawn])


def _draw_shares(axes: Axes, table: pd.DataFrame, noun: str) -> None:
    places, own = np.arange(len(table)), colours(len(table))
    axes.bar(places, table["share"], 0.8, facecolor="white", edgecolor=own)
    axes.bar(places, table["informative"], 0.8, color=own)
    axes.vlines(places - 0.15, table["share_low"], table["share_high"], color=SOFT, linewidth=1, linestyle=":")
    axes.vlines(places + 0.15, table["informative_low"], table["informative_high"], color=INK, linewidth=1.2)
    axes.set_title(f"Share of {noun}s", fontsize=8.5)
    percent_axis(axes)


def sparseness_section(by_class: pd.DataFrame, lorenz: pd.DataFrame) -> Section:
    """Show each region's Lorenz curves and Gini indices."""
    regions = by_class["region"].unique().tolist()[:MOST_PANELS]
    with panels(1, 2, 3.2) as (figure, grid):
        left, right = grid[0]
        left.plot([0, 1], [0, 1], color=SOFT, linestyle="--", linewidth=1, label="All units alike")
        for place, (name, colour) in enumerate(zip(regions, colours(len(regions)), strict=True)):
            curves = lorenz[lorenz["region"] == name].pivot(index="share", columns="class", values="response")
            left.plot(curves.index, curves.to_numpy(), color=colour, linewidth=0.5, alpha=0.35)
            left.plot(
                curves.mean(axis="columns"),
                color=colour,
                linewidth=2,
                label=f" {label(name, 20)}" if name != "all" else "_",
            )
            values = by_class["gini"][by_class["region"] == name]
            right.bar(place, values.mean(), 0.6, color=colour, alpha=0.75)
            right.plot(place + np.linspace(-0.2, 0.2, len(values)), values, ".", color=INK, markersize=4)
        left.set(
            xlabel="Share of units, weakest first", ylabel="Share of the response", xlim=(0, 1), ylim=(0, 1), aspect=1
        )
        left.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        percent_axis(left)
        right.set(ylabel="Gini index", xlim=(-1, len(regions)))
        name_ticks(right.xaxis, regions, 40)
        legend(figure)
        drawn = Figure(png(figure), "Thin lines and dots are single classes.")
    text = (
        "The Gini index is twice the area between a Lorenz curve and the diagonal. Noise raises it, so compare areas "
        "that have about as many trials."
    )
    return Section(
        "Sparseness", text, [drawn, listed(by_class, names("region", "class") | {"gini": ("Gini index", three)})]
    )


def clustering_section(table: pd.DataFrame, pairs: pd.DataFrame) -> Section:
    """Show each region's mean z against its null, and z by distance."""
    regions, reach = table["region"].tolist()[:MOST_PANELS], max(pairs["distance_mm"].max(), 1e-3)
    with panels(1, 2, 2.6, sharey=True) as (figure, grid):
        left, right = grid[0]
        draw_bars(left, table, "z")
        for patch, name, colour in zip(left.patches, regions, colours(len(regions)), strict=False):
            own = pairs[pairs["region"] == name]
            means = own.groupby(np.minimum(4 * own["distance_mm"] // reach, 3))[["distance_mm", "z"]].mean()
            right.plot(means["distance_mm"], means["z"], "o-", color=colour, markersize=4)
            patch.set_facecolor(colour)
        for axes in left, right:
            axes.axhline(0, color=SOFT, linewidth=0.6)
        left.set_ylabel("Mean Fisher z")
        right.set(xlabel="Distance (mm)", xlim=(0, reach))
        drawn = Figure(png(figure), f"{STAR} Right: the same pairs, in four ranges of distance.")
    columns = names("region") | {
        "n_pairs": ("Pairs", whole),
        "n_penetrations": ("Penetrations", whole),
        "z": ("z", three),
        **TESTS,
    }
    columns |= {"z_anywhere": ("z, units placed at random", three), "p_local": ("p against that", p_text)}
    text = (
        "Neighbours also correlate if a whole region shares a preference. The last two columns ask whether they are "
        "more alike than any two of its units."
    )
    return Section("Tuning among neighbours", text, [drawn, listed(table, columns)])
