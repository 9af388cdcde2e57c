"""From curves to the tables of their points, fits and tests, for one subject or the mean of several."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from voxlight.analyses.scale.curves import Curve, Request
from voxlight.data.notes import Note, warn
from voxlight.jit.vectors import Floats
from voxlight.report.wording import ALPHA, contrast
from voxlight.results.scale.curves import CurvesResult
from voxlight.stats.curves import FITTED, NO_DECODING, LogisticFits, fit_logistic, klecka_tau
from voxlight.stats.permutation import adjust_fdr, p_against

ONE_SUBJECT = "Test of one subject"
"""The topic of notes that do not hold for a group."""
THRESHOLD_TESTS = ["question", "region", "curve", "against", "difference", "tau_difference", "p_value"]


@dataclass(frozen=True, eq=False)
class Axis:
    """The levels of a curve that gets a logistic fit: numbers of bins, or R² thresholds."""

    levels: Floats
    of_bins: bool
    n_features: int

    @property
    def places(self) -> Floats:
        """The levels on the fit's axis."""
        return np.log2(self.levels) if self.of_bins else self.levels

    def fit(self, tau: Floats, tau_max: Any) -> LogisticFits:
        """Fit rows of τ. Levels past the first with a bin for every feature only repeat it."""
        repeats = max(int(np.sum(self.levels >= self.n_features)) - 1, 0) if self.of_bins else 0
        return fit_logistic(self.places, tau, tau_max, rising=self.of_bins, n_repeats=repeats)

    def level(self, x: Any) -> Any:
        """Turn a place on the fit's axis into a level."""
        return 2.0**x if self.of_bins else x

    def describe(self, fit: LogisticFits, tau_max: float, decodes: bool, interval: Any) -> dict[str, Any]:
        """Give a row of the table of fits, for the first fit. Only one that succeeded has a threshold."""
        outcome = str(fit.outcome[0]) if decodes else NO_DECODING
        x = np.array([fit.threshold[0], *interval, fit.slope[0]]) * (1 if outcome == FITTED else np.nan)
        found = dict(zip(("threshold", "threshold_low", "threshold_high"), self.level(x[:3]), strict=True))
        test = {"f": fit.f[0], "p_value": fit.p_value[0]} if decodes else {"f": np.nan, "p_value": np.nan}
        return {"tau_max": tau_max, **found, "slope": x[3], **test, "outcome": outcome}


def decodes(tau: float, p_value: float) -> bool:
    """Tell whether there is performance to lose. Without a permutation test, any above chance counts."""
    return bool(tau > 0 and not p_value >= ALPHA)


def with_fdr(tests: pd.DataFrame) -> pd.DataFrame:
    """Adjust a table's p-values for the false discovery rate over all its rows."""
    return tests.assign(p_fdr=adjust_fdr(tests["p_value"].to_numpy(float)))


def fit_curves(made: Request, curves: Sequence[Curve], unaltered: pd.DataFrame, levels: Floats, of_bins: bool) -> Any:
    """Fit each curve's mean over its draws, and test each variable against the draws of its control."""
    fits, tests = [], []
    for region, n_features, top, p_value in unaltered[["region", "n_features", "tau", "p_value"]].to_numpy():
        axis, own = Axis(levels, of_bins, n_features), {each.name: each for each in curves if each.region == region}
        taus = {name: np.nan_to_num(klecka_tau(each.accuracy, made.analysis.n_classes)) for name, each in own.items()}
        fitted = {name: axis.fit(np.vstack([tau.mean(axis=0), tau]), top) for name, tau in taus.items()}
        for name, fit in fitted.items():
            spread = np.quantile(fit.threshold[1:], [0.025, 0.975]) if len(taus[name]) > 1 else [np.nan] * 2
            fits.append({"region": region, "curve": name, **axis.describe(fit, top, decodes(top, p_value), spread)})
            for against in own[name].against:
                test = {"tau_difference": taus[name].mean() - taus[against].mean()}
                if decodes(top, p_value):
                    test["difference"] = fitted[against].threshold[0] - fit.threshold[0]
                    test["p_value"] = float(p_against(fit.rank[0], fitted[against].rank[1:]))
                tests.append({"region": region, "curve": name, "against": against, **test})
    return pd.DataFrame(fits), pd.DataFrame(tests, columns=THRESHOLD_TESTS[1:])


def conclude(
    made: Request, curves: Sequence[Curve], levels: Floats, tables: dict[str, Any], kind: str, **settings: Any
) -> CurvesResult:
    """Make the result of one subject. ``tables`` has its ``unaltered``, ``fits`` and ``tests``."""
    design, k, points, folds = made.analysis.design, made.analysis.n_classes, [], []
    for curve in curves:
        tau = np.nan_to_num(klecka_tau(curve.accuracy, k))  # a level without features counts as chance
        low, high = np.quantile(tau, [0.025, 0.975], axis=0) if len(tau) > 1 else (np.nan, np.nan)
        names = {"region": curve.region, "curve": curve.name}
        values = {"accuracy": curve.accuracy.mean(axis=0), "tau": tau.mean(axis=0), "tau_low": low, "tau_high": high}
        points.append(pd.DataFrame({**names, "level": levels, "n_features": curve.n_features, **values}))
        places = {"level": np.repeat(levels, len(design.folds)), "fold": np.tile(range(len(design.folds)), len(levels))}
        folds.append(pd.DataFrame({**names, **places, "tau": np.nan_to_num(klecka_tau(curve.by_fold, k)).ravel()}))
    tables = tables | {"curves": pd.concat(points, ignore_index=True), "folds": pd.concat(folds, ignore_index=True)}
    tables["tests"] = with_fdr(tables["tests"])
    question = contrast(sorted(design.classes.text), design.settings["target"])
    for table in (each for each in tables.values() if each is not None):
        table.insert(0, "question", question)
    if tables["fits"] is not None:
        made.notes.append(Note("method", ONE_SUBJECT, "A threshold was tested by its rank among its control's."))
    made.notes += warn_of_no_decoding(tables["unaltered"]) + describe_fits(tables["fits"])
    return CurvesResult(**tables, **made.record(kind=kind, levels=levels.tolist(), **settings))


def warn_of_no_decoding(unaltered: pd.DataFrame) -> list[Note]:
    """Say which regions were not decoded at all."""
    silent = [row for row in unaltered.to_dict("records") if not decodes(row["tau"], row["p_value"])]
    where = "; ".join(f"{row['question']} in {row['region']}" for row in silent[:6])
    text = f"The unaltered patterns were not decoded above chance ({where}), so those curves say nothing of scale."
    return [warn("Curves", text)] if silent else []


def describe_fits(fits: pd.DataFrame | None) -> list[Note]:
    """Say how many fits gave no threshold, and why."""
    if fits is None or not len(failed := fits["outcome"][~fits["outcome"].isin([FITTED, NO_DECODING])].value_counts()):
        return []
    text = (
        f"Of {len(fits)} logistic fits, {failed.sum()} give no threshold "
        f"({', '.join(f'{count} {outcome}' for outcome, count in failed.items())}). Tests still use their "
        "best estimate within the range, and the mean τ where those tie. Other levels may give them a threshold."
    )
    return [Note("choice", "Fits", text)]
