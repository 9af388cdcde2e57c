"""The sections of a report on recursive elimination."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.colors import LinearSegmentedColormap, to_rgb
from matplotlib.ticker import NullLocator, PercentFormatter, StrMethodFormatter
from numpy.typing import NDArray

from voxlight.data.surface import Space
from voxlight.report.canvas import ACCENT, GREY, INK, PAGE_WIDTH_IN, SOFT, canvas, png
from voxlight.report.group_figures import COLORS
from voxlight.report.map_sections import draw_map, orientation
from voxlight.report.page import Figure, Section, Table
from voxlight.report.slices import DIVERGING, Overlay
from voxlight.report.wording import ALPHA, counted, label, p_text, percent, quoted

Values = NDArray[np.floating]
_CLASS_COLORS = (COLORS[1], COLORS[0], *COLORS[2:])
_MOST_AREAS, _MOST_CLASSES, _MOST_NAMED = 12, 12, 10
_OPTIMISTIC = "The lowest point of a curve is the best of many test scores, so it is too low, also on noise."


def curve_section(curve: pd.DataFrame, chosen: pd.Series, nested_error: float, chance_error: float) -> Section:
    """Show one subject's error at each size, with the sizes that the folds chose."""
    with canvas(PAGE_WIDTH_IN, 3.2) as figure:
        axes = figure.add_subplot()
        axes.plot(curve["n_features"], curve["error"], color=INK, linewidth=1.4, label="Held-out error")
        axes.axhline(nested_error, color=ACCENT, linewidth=1.4, label=f"Nested error, {percent(nested_error)}")
        along = axes.get_xaxis_transform()
        axes.plot(chosen, [0.97] * len(chosen), "v", color=ACCENT, alpha=0.5, transform=along, label="A fold's choice")
        _finish_curves(axes, chance_error, 4)
        drawn = Figure(
            png(figure), "Error is one less balanced accuracy, pooled over folds. Elimination runs rightward."
        )
    return Section("Error as features are dropped", f"{_OPTIMISTIC} Report the nested estimate.", [drawn])


def subjects_section(curves: pd.DataFrame, minima: pd.DataFrame) -> Section:
    """Show each subject's curve, and the table of their minima beside the nested errors."""
    with canvas(PAGE_WIDTH_IN, 3.6) as figure:
        axes, named = figure.add_subplot(), len(minima) <= _MOST_NAMED
        for name, own in curves.groupby("subject", sort=False):
            style: dict[str, Any] = {"label": f"sub-{label(name, 12)}"} if named else {"color": SOFT, "alpha": 0.5}
            axes.plot(own["n_features"], own["error"], linewidth=1.1, **style)
        _finish_curves(axes, minima["chance_error"].mean(), 7)
        drawn = Figure(png(figure), "A line for each subject. Error is one less balanced accuracy in held-out data.")
    header = ["Subject", "Nested error", "Its features, median", "p", "Lowest error (optimistic)", "Its features"]
    rows = [
        [
            str(row.Index),
            percent(row.nested_error),
            f"{row.nested_n_features:,.0f}",
            p_text(row.p_value),
            percent(row.optimistic_error),
            f"{row.optimistic_n_features:,}",
        ]
        for row in minima.itertuples()
    ]
    return Section(
        "Error as features are dropped", f"{_OPTIMISTIC} Report the nested errors.", [drawn, Table(header, rows)]
    )


def _finish_curves(axes: Any, chance_error: float, n_columns: int) -> None:
    axes.axhline(chance_error, color=GREY, linestyle="--", linewidth=1, label="Chance")
    axes.set(xscale="log", xlabel="Features left", ylabel="Error", ylim=(-0.01, 1.1 * axes.get_ylim()[1]))
    axes.invert_xaxis()
    axes.xaxis.set(major_formatter=StrMethodFormatter("{x:,.0f}"), minor_locator=NullLocator())
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=n_columns, borderaxespad=0.2)
    axes.figure.set_layout_engine("constrained")


def diagnosticity_section(space: Space, diagnostic: Values, classes: Sequence[str], quantile: float) -> Section:
    """Show each class's diagnostic features, on the same slices."""
    text = (
        f"The top {100 * (1 - quantile):.3g}% of each class's support vectors, among the features that the folds kept. "
        f"The cut is not a test: noise has a top too. {orientation(space)}"
    )
    high = float(np.max(diagnostic, initial=1e-9, where=np.isfinite(diagnostic)))
    return Section("Diagnosticity", text, _class_maps(space, diagnostic, classes, "Diagnosticity", high))


def agreement_section(space: Space, counts: Values, classes: Sequence[str], n_subjects: int) -> Section:
    """Show in how many subjects each voxel is diagnostic."""
    text = (
        "Voxels that are diagnostic in at least 2 subjects. This has a meaning only if the subjects were registered to "
        f"one space. {orientation(space)}"
    )
    figures = _class_maps(space, np.where(counts >= 2, counts, np.nan), classes, "Subjects", n_subjects)
    return Section("Voxels that subjects share", text, figures)


def _class_maps(space: Space, maps: Values, classes: Sequence[str], axis: str, high: float) -> list[Figure]:
    """Draw the classes in the order of their names, so that a class has one colour in every subject."""
    shown, figures = np.isfinite(maps), []
    if not shown.any():
        return []
    peaks = np.array([np.nanargmax(own) for own in maps if np.isfinite(own).any()])
    strongest = (maps >= np.nanquantile(maps, 0.8)).sum(axis=0) > 0
    strongest[peaks] = True
    for number, (name, code) in enumerate(sorted(zip(classes, range(len(classes)), strict=True))[:_MOST_CLASSES]):
        color = np.array(to_rgb(_CLASS_COLORS[number % len(_CLASS_COLORS)]))
        colors = LinearSegmentedColormap.from_list("", [0.6 + 0.4 * color, color, 0.5 * color])
        caption = f"{quoted(name)}: {counted(int(shown[code].sum()), 'feature')}."
        figures += draw_map(space, Overlay(maps[code], axis, (0, high), colors), caption, peaks, 6, strongest)
    return figures


def activation_section(space: Space, activation: Values, p_fwe: Values, classes: Sequence[str]) -> Section:
    """Show the full model's activation pattern, with its significant features outlined."""
    found, signed = np.atleast_2d(p_fwe < ALPHA).sum(axis=0) > 0, activation.ndim == 1
    values = activation if signed else np.sqrt(np.square(activation).mean(axis=0))
    limit, axis = float(np.nanmax(np.abs(values))) or 1.0, "Activation (data units per unit of score)"
    colors: dict[str, Any] = {"colors": DIVERGING} if signed else {}
    overlay = Overlay(values, axis, (-limit * signed, limit), outline=found, **colors)
    meaning = f"Red favours {quoted(classes[-1])}, and blue {quoted(classes[0])}."
    tested = f"The {counted(int(found.sum()), 'outlined feature')} have FWE < {ALPHA}."
    caption = f"{meaning if signed else 'The root mean square over classes.'} "
    caption += tested if np.isfinite(p_fwe).any() else "It was not tested."
    peak = np.nanargmax(np.abs(values), keepdims=True)
    text = "Diagnosticity says what the decoder uses. The pattern of the full model says where the classes differ."
    return Section(
        "Activation pattern", text, draw_map(space, overlay, caption, peak, 6, found if found.any() else None)
    )


def survival_section(space: Space, survival: Values) -> Section:
    """Show how often each feature was kept."""
    overlay = Overlay(np.where(survival > 0, 100 * survival, np.nan), "Folds that kept the feature (%)", (0, 100))
    often = survival >= min(0.5, float(np.nanmax(survival)))
    caption = f"{counted(int((survival == 1).sum()), 'feature')} survived in every fold."
    text = "At the size that each fold chose. Folds share most of their training samples, so they agree on noise too."
    return Section("Survival", text, draw_map(space, overlay, caption, np.nanargmax(survival, keepdims=True), 6, often))


def areas_section(areas: pd.DataFrame) -> Section:
    """Show the share of each class's diagnostic features in each area."""
    figure, shown = _area_bars(areas)
    rows = [
        [str(area), str(name), f"{count:,}", percent(share), f"{enrichment:.1f}"]
        for name, area, count, share, enrichment in shown[
            ["class", "area", "n_diagnostic", "share", "enrichment"]
        ].itertuples(index=False)
        if count
    ]
    caption = "Enrichment is the share over the area's share of all features. All areas are in areas.tsv."
    table = Table(["Area", "Class", "Diagnostic features", "Share", "Enrichment"], rows, caption)
    return Section("Areas", "Where each class's diagnostic features lie.", [figure, table])


def shared_section(
    areas: pd.DataFrame, found: Mapping[str, Sequence[str]], classes: Sequence[str], n_subjects: int
) -> Section:
    """Show the areas that subjects share, and for which classes."""
    counts = areas.set_index(["area", "class"])["n_subjects"]
    rows = [
        [area, _kind(own, len(classes)), *(f"{counts[area, name]} of {n_subjects}" for name in classes)]
        for area, own in found.items()
    ]
    caption = "The subjects in whom each area counts, for each class." if rows else "No area is shared by the subjects."
    text = (
        "This describes the classifiers, and is not a test. An area distinct to one class passed the cut for it "
        "and not for the others, which does not show that they differ there."
    )
    return Section("Areas", text, [_area_bars(areas)[0], Table(["Area", "Diagnostic of", *classes], rows, caption)])


def _kind(own: Sequence[str], n_classes: int) -> str:
    return "every class" if len(own) == n_classes else f"only {', '.join(map(quoted, own))}"


def _area_bars(areas: pd.DataFrame) -> tuple[Figure, pd.DataFrame]:
    """Draw a panel for each class. Areas that subjects do not share are pale."""
    names = areas.groupby("area")["share"].max().nlargest(_MOST_AREAS).index
    shown = areas.set_index("area").loc[names].reset_index()
    classes = sorted(shown["class"].unique())[:_MOST_CLASSES]
    n_columns = min(len(classes), 4)
    n_rows = -(-len(classes) // n_columns)
    with canvas(PAGE_WIDTH_IN, n_rows * (0.9 + 0.22 * len(names))) as figure:
        grid = figure.subplots(n_rows, n_columns, sharex=True, sharey=True, squeeze=False).ravel()
        for number, (axes, name) in enumerate(zip(grid, classes, strict=False)):
            own, color = shown[shown["class"] == name], _CLASS_COLORS[number % len(_CLASS_COLORS)]
            colors = [color if shared else GREY for shared in own.get("shared", [True] * len(own))]
            axes.barh(names.get_indexer(own["area"]), own["share"].fillna(0), 0.7, color=colors)
            axes.set_yticks(range(len(names)), [label(area) for area in names])
            axes.set(title=label(name), xlabel="Share of diagnostic features", ylim=(len(names) - 0.5, -0.5))
            axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        for axes in grid[len(classes) :]:
            axes.set_visible(False)
        figure.set_layout_engine("constrained")
        caption = (
            "Means over subjects. Grey areas are not shared by them." if "shared" in areas else "The largest shares."
        )
        return Figure(png(figure), caption), shown


def overlap_section(overlap: pd.DataFrame) -> Section:
    """Show what each class's diagnostic features share with each localiser."""
    rows = [
        [str(mask), str(name), f"{count:,} of {size:,}", *("n/a" if np.isnan(x) else percent(x) for x in shares)]
        for mask, name, count, size, *shares in overlap[
            ["localizer", "class", "n_diagnostic", "size", "share_of_localizer", "share", "dice"]
        ].itertuples(index=False)
    ]
    header = ["Localiser", "Class", "Diagnostic features", "Of the localiser", "Of the class's", "Dice"]
    return Section("Localisers", "Only the localisers' usable features count.", [Table(header, rows)])
