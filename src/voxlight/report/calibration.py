"""The section on false positives and power."""

import pandas as pd
from matplotlib.ticker import PercentFormatter

from voxlight.report.canvas import ACCENT, INK, PAGE_WIDTH_IN, SOFT, canvas, png
from voxlight.report.page import Figure, Section, Table
from voxlight.report.wording import ALPHA, percent

_TESTS = {"p_fwe": "Corrected", "p_value": "Uncorrected"}


def rates_section(table: pd.DataFrame, place: str) -> Section:
    """Show how often the test was significant at each effect size."""
    has_many = table["test"].nunique() > 1
    text = (
        "The effect size d is the root mean square difference between two classes, over the features that hold the "
        "effect, in SDs of one sample's noise. At 0 the share is the false-positive rate, and elsewhere the power."
    )
    if has_many:
        text += (
            f" The effect is in one {place}, drawn at random. The uncorrected p is that {place}'s. The corrected p "
            "counts anywhere if there is no effect, and otherwise only where the effect is."
        )
    header = ["Effect size", "p", "Significant", "Share", "95% interval", "Mean accuracy"]
    rows = [
        [
            f"{row['effect_size']:g}",
            _TESTS[row["test"]],
            f"{row['n_significant']:,} of {row['n_sets']:,}",
            percent(row["rate"]) + ", too high" * row["too_high"],
            f"{percent(row['low'])} to {percent(row['high'])}",
            percent(row["accuracy"]),
        ]
        for row in table.to_dict("records")
    ]
    caption = (
        f"The share of simulated data sets with p ≤ {ALPHA}, with its 95% interval. The dotted line is {ALPHA:.0%}."
    )
    return Section("False positives and power", text, [Figure(_curves(table, has_many), caption), Table(header, rows)])


def _curves(table: pd.DataFrame, has_many: bool) -> bytes:
    with canvas(PAGE_WIDTH_IN, 3) as figure:
        figure.set_layout_engine("constrained")
        null, power = figure.subplots(1, 2, width_ratios=(1, 3))
        for number, (name, own) in enumerate(table.groupby("test", sort=False)):
            errors = (own[["low", "high"]].T - own["rate"]).abs().to_numpy()
            look = {"color": (ACCENT, INK)[number], "marker": "os"[number], "markersize": 4, "capsize": 3}
            null.errorbar([number], own["rate"].iloc[:1], errors[:, :1], **look)
            power.errorbar(own["effect_size"], own["rate"], errors, label=_TESTS[str(name)], clip_on=False, **look)
        names = [_TESTS[name] for name in table["test"].unique()] if has_many else ["No effect"]
        null.set(xticks=range(len(names)), xticklabels=names, xlim=(-0.6, len(names) - 0.4), ylabel="False positives")
        null.set_ylim(0, max(2 * ALPHA, null.get_ylim()[1]))
        power.set(ylim=(0, 1), xlabel="Effect size d", ylabel="Power")
        for axes in null, power:
            axes.axhline(ALPHA, color=SOFT, linestyle=":", linewidth=1)
            axes.yaxis.set_major_formatter(PercentFormatter(1))
        if has_many:
            power.legend(loc="upper left")
        return png(figure)
