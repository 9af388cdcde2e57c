"""Decoding against bins, R² thresholds or filter widths."""

from dataclasses import dataclass, field
from typing import Any, ClassVar

import pandas as pd

from voxlight.data.notes import Note
from voxlight.report.page import Answer, Page, Section
from voxlight.report.wording import percent
from voxlight.results.saving import Result
from voxlight.results.scale.tested import answer_tests, count_facts, count_tests
from voxlight.results.versions import software_versions

BINNING, REMOVAL, FILTERING = "binning", "removal", "filtering"
RANDOM, INTACT, LOW_PASS, HIGH_PASS = "random", "intact", "low-pass", "high-pass"

# The title, the finding, the axis of levels, and how to read the curves.
_WORDS = {
    BINNING: (
        "Binning: is a coarse map sufficient?",
        "Decoding survived with fewer bins of a variable than of its control",
        "Number of bins",
        "Averaging features in bins cancels their preferences, unless those follow the variable. So a curve that "
        "rises sooner than random bins do shows a map that is sufficient. Any smooth variable helps a little if "
        "neighbouring features are alike.",
    ),
    REMOVAL: (
        "Removal: is a coarse map necessary?",
        "Decoding failed sooner without a map than without a shuffled one",
        "R² threshold",
        "A higher R² threshold leaves fewer features. A curve that falls sooner when a map is regressed out of each "
        "pattern than when a shuffled map is shows that decoding needs it.",
    ),
    FILTERING: (
        "Filtering: which scales carry the information?",
        "Accuracy fell with stronger filtering",
        "Filter width (FWHM, mm)",
        "Coarse information survives wide low-pass filters, and is lost to narrow high-pass ones; fine information "
        "does the reverse. A classifier can partly undo any filter, so compare the curves' shapes.",
    ),
}


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class CurvesResult(Result):
    """Curves from `binning_curves`, `removal_curves` or `filter_curves`, or their mean from `scale_group`.

    Every table has the columns ``question`` and ``region``. An interval (``_low``, ``_high``) is a group's 95%
    interval; for one subject it is the middle 95% of a control's random draws, and NaN for other curves.

    Attributes
    ----------
    unaltered : DataFrame
        The ``accuracy``, ``chance``, ``tau`` and permutation ``p_value`` of the patterns as they are.
    curves : DataFrame
        A row for each ``curve`` and ``level``: ``n_features``, ``accuracy`` and Klecka's ``tau``.
    fits : DataFrame, or None for filters
        Each curve's ``tau_max``, ``threshold`` (in bins, or R²), ``slope``, the ``f`` and ``p_value`` of its F test,
        and its ``outcome``. The threshold is NaN unless that is "fitted".
    tests : DataFrame
        A ``curve`` ``against`` another: the ``difference`` by which its threshold is lower (in doublings of bins, or
        R²), its mean ``tau_difference``, ``p_value`` and ``p_fdr``. For filters: Spearman's ``rho`` with width, and
        ``p_nominal``, the usual p, which is too small.
    folds : DataFrame
        ``tau`` in each fold.
    notes, settings, versions
        As in `DecodingResult`.
    """

    unaltered: pd.DataFrame
    curves: pd.DataFrame
    fits: pd.DataFrame | None
    tests: pd.DataFrame
    folds: pd.DataFrame
    notes: tuple[Note, ...]
    settings: dict[str, Any]
    versions: dict[str, str] = field(default_factory=software_versions)

    MAPS: ClassVar[tuple[str, ...]] = ()
    TABLES: ClassVar[tuple[str, ...]] = ("unaltered", "curves", "fits", "tests", "folds")

    @property
    def answer(self) -> Answer:
        """The finding in a sentence."""
        low, high = map(percent, self.unaltered["accuracy"].agg(["min", "max"]))
        detail = (
            f"The unaltered patterns were decoded with a balanced accuracy of {low}{f' to {high}' * (low != high)}."
        )
        return answer_tests(self.tests, _WORDS[self.settings["kind"]][1], detail)

    def summary(self) -> dict[str, Any]:
        """Give the key numbers, which head ``summary.json``."""
        tables = {name: getattr(self, name) for name in ("unaltered", "fits", "tests")}
        return count_tests(self.tests) | {
            name: own.to_dict("records") for name, own in tables.items() if own is not None
        }

    def page(self) -> Page:
        """List what the report shows."""
        from voxlight.report.scale.curves import curve_colors, draw_bars, draw_curves
        from voxlight.report.scale.tables import curve_tables

        kind, is_group = self.settings["kind"], "subjects" in self.settings
        title, _, axis, text = _WORDS[kind]
        names = self.curves["curve"].unique()
        colors = curve_colors(names, [name for name in names if name in (RANDOM, INTACT) or name.endswith("shuffled")])
        bands = "95% intervals" if is_group else "the middle 95% of the random draws"
        caption = "τ is 0 at chance and 1 without errors; the dotted line is that of the unaltered patterns."
        caption += f" Bands or vertical lines are {bands}." * (is_group or kind != FILTERING)
        caption += " Solid lines are logistic fits; a dashed curve has none." * (kind != FILTERING)
        blocks: list[Any] = [
            draw_curves(self.curves, self.unaltered, self.fits, colors, axis, kind == BINNING, caption)
        ]
        if self.fits is not None and self.fits["threshold"].notna().any():
            caption = f"Where each fit passes half of the unaltered τ. Lines are {bands}. A cross has no threshold."
            style = {"colors": colors, "logarithmic": kind == BINNING, "split": "question"}
            blocks.append(
                draw_bars(self.fits, ("region", "curve"), "threshold", f"{axis} at half of τ", caption, **style)
            )
        section = Section(title, text, blocks + curve_tables(self.fits, self.tests, kind == BINNING))
        return Page(kind.capitalize(), self.answer, count_facts(self.tests, self.settings), [section])
