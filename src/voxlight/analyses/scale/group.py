"""Subjects' analyses of scale together: intervals, and resampling tests."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from voxlight.analyses.groups.cohort import by_subject
from voxlight.analyses.scale.filtering import DIRECTIONS
from voxlight.analyses.scale.resampling import GroupResampling
from voxlight.analyses.scale.tables import (
    ONE_SUBJECT,
    THRESHOLD_TESTS,
    Axis,
    decodes,
    describe_fits,
    warn_of_no_decoding,
    with_fdr,
)
from voxlight.data.errors import InputError, listing, unknown, whole_number
from voxlight.data.notes import Note
from voxlight.design.plan import MAX_PERMUTATIONS
from voxlight.jit.vectors import Floats
from voxlight.report.wording import ALPHA
from voxlight.results.scale.curves import BINNING, FILTERING, CurvesResult
from voxlight.results.scale.gratings import GratingsResult
from voxlight.results.scale.maps import MapTestsResult
from voxlight.results.scale.study import PARTS, SpatialScaleResult
from voxlight.stats.correlations import correlation_p
from voxlight.stats.curves import FITTED, MIN_LEVELS, spearman_trend
from voxlight.stats.resampling import combine_p

_UNITS = ("subjects", "folds")
_FITS_TOGETHER = 4096
_PLACE = ["question", "region"]
_LIMITS = {"accuracy": (0, 1), "difference": (-1, 1), "rho": (-1, 1), "index": (-np.inf, np.inf)}
_ALIKE = ("kind", "levels", "model", "min_r2", "test")


def scale_group(
    results: Any,
    *,
    pairs: Sequence[tuple[str, str]] = (),
    resample: str = "subjects",
    n_resamples: int = 10_000,
    seed: int = 0,
) -> Any:
    """Average subjects' results, with 95% intervals and resampling tests.

    Parameters
    ----------
    results : dict from subject to result, or list of results or their folders
        All of one kind: from `spatial_scale`, `decode_gratings`, a bias index, `correlate_maps`, or a set of curves.
    pairs : list of two names, optional
        More curves to test against each other, as in ``[("angle_deg", "eccentricity_deg")]``. The test is one-sided,
        for a lower threshold of the first.
    resample : {"subjects", "folds"}
        "folds" is the procedure of Larsson et al.: every fold of every subject counts as independent,
        and resamples whose fit fails are left out. Folds share training data, so its p-values are too small.
    n_resamples : int
        For the tests, and for the bootstrap intervals of folds. Few subjects have fewer swaps, which are then all made.
    seed : int

    Returns
    -------
    result
        Of the subjects' kind, with intervals, and with tests between regions and features for their accuracies.
    """
    if not isinstance(resample, str) or resample not in _UNITS:
        raise unknown("unit to resample", resample, _UNITS)
    if np.shape(pairs)[1:] != (2,) and len(pairs):
        raise InputError(f"pairs is {pairs!r}. Give a list of pairs of curves, as in [('angle_deg', 'hemifield')].")
    count = whole_number("n_resamples", n_resamples, 20, MAX_PERMUTATIONS)
    how = GroupResampling(resample == "folds", count, whole_number("seed", seed, 0), [(a, b) for a, b in pairs])
    each = by_subject(results)
    first = next(iter(each.values()))
    parts: list[Any] = [getattr(first, name, None) for name in ("binning", "removal")] + [first]
    known = {name for own in parts if getattr(own, "fits", None) is not None for name in own.fits["curve"]}
    if lacking := [name for pair in how.pairs for name in pair if name not in known]:
        raise unknown("curve with a threshold", lacking[0], sorted(known))
    if how.by_fold and isinstance(first, MapTestsResult):
        raise InputError("resample='folds' applies only to accuracies and curves. Remove it.")
    made = _combine(each, how)
    return replace(made, notes=(*made.notes, *how.notes(len(each))))


def _combine(each: Mapping[str, Any], how: GroupResampling) -> Any:
    first = next(iter(each.values()))
    for subject, result in each.items():
        if type(result) is not type(first) or type(result) not in (SpatialScaleResult, *_COMBINE):
            raise InputError(
                f"Subject {subject} has a {type(result).__name__}. Give all one kind of analysis of scale."
            )
        if "subjects" in result.settings:
            raise InputError(f"The result given for subject {subject} is already a group's. Give each subject's own.")
        if odd := [key for key in _ALIKE if result.settings.get(key) != first.settings.get(key)]:
            raise InputError(
                f"Subject {subject} has {odd[0]} {result.settings.get(odd[0])}, and the first "
                f"{first.settings.get(odd[0])}. Analyse all subjects alike."
            )
    settings = {
        key: value for key, value in first.settings.items() if all(r.settings.get(key) == value for r in each.values())
    }
    settings |= {
        "subjects": list(each),
        "resample": _UNITS[how.by_fold],
        "n_resamples": how.n_resamples,
        "group_seed": how.seed,
    }
    if isinstance(first, SpatialScaleResult):
        parts = {name: {key: part for key, own in each.items() if (part := getattr(own, name))} for name in PARTS}
        made = {
            name: _combine(own, how) if len(own) > 1 and name != "dominance" else None for name, own in parts.items()
        }
        return SpatialScaleResult.of(made, [], settings)
    tables, notes = _COMBINE[type(first)](each, how)
    lasting = [note for note in first.notes if note.kind != "warning" and note.topic not in (ONE_SUBJECT, "Fits")]
    shared = [note for note in lasting if all(note in result.notes for result in each.values())]
    warnings = [
        replace(n, text=f"Subject {key}: {n.text}") for key, r in each.items() for n in r.notes if n.kind == "warning"
    ]
    return replace(first, **tables, notes=(*shared, *warnings, *notes), settings=settings)


def _stack(each: Mapping[str, Any], name: str) -> pd.DataFrame:
    tables = {subject: getattr(result, name) for subject, result in each.items()}
    return pd.concat(tables, names=["subject"]).reset_index("subject").reset_index(drop=True)


def _rows(table: pd.DataFrame, keys: list[str], describe: Callable[[pd.DataFrame], dict[str, Any]]) -> pd.DataFrame:
    groups = table.groupby(keys, sort=False)
    rows = [
        dict(zip(keys, key, strict=True)) | {"n_subjects": own["subject"].nunique()} | describe(own)
        for key, own in groups
    ]
    return pd.DataFrame(rows)


def _mean(own: pd.DataFrame, name: str, how: GroupResampling) -> dict[str, Any]:
    low, high = how.interval(own[[name]].to_numpy(float)).ravel().clip(*_LIMITS[name])
    return {name: own[name].mean(), f"{name}_low": low, f"{name}_high": high}


def _gratings(each: Mapping[str, GratingsResult], how: GroupResampling) -> tuple[dict[str, Any], list[Note]]:
    """Test accuracies against chance, between regions for each question, and between features in each region."""
    subjects, folds = _stack(each, "table"), _stack(each, "folds")
    units = folds.merge(subjects[["subject", *_PLACE, "n_features"]]) if how.by_fold else subjects.assign(fold=0)

    def describe(own: pd.DataFrame) -> dict[str, Any]:
        test = {"chance": own["chance"].mean(), "p_value": how.against(own["accuracy"], own["chance"])}
        return {"n_features": own["n_features"].mean(), **_mean(own, "accuracy", how), **test}

    rows = [*_contrasts(units, "region", ["question"], how), *_contrasts(units, "feature", ["region", "pair"], how)]
    responses = None
    if all(result.responses is not None for result in each.values()):
        by_lag = _stack(each, "responses").groupby(["region", "lag_s"], sort=False)["estimate"]
        responses = by_lag.agg(estimate="mean", standard_error="sem").reset_index()
    table = with_fdr(_rows(units, ["question", "feature", "pair", "region"], describe))
    comparisons = with_fdr(pd.DataFrame(rows)) if rows else None
    tables = {"comparisons": comparisons, "subjects": subjects, "folds": folds, "responses": responses}
    return tables | {"table": table}, []


def _contrasts(units: pd.DataFrame, between: str, within: list[str], how: GroupResampling) -> Iterator[dict[str, Any]]:
    """Compare the accuracy above chance between each two values of a column."""
    for key, own in units.assign(above=units["accuracy"] - units["chance"]).groupby(within, sort=False):
        wide = own.pivot(index=["subject", "fold"], columns=between, values="above")
        for a, b in combinations(own[between].unique(), 2):
            if len(both := wide[[a, b]].dropna()):
                names = {"within": ", ".join(map(str, key)), "first": a, "second": b}
                difference = _mean((both[a] - both[b]).to_frame("difference"), "difference", how)
                p_value = how.test(both[[a]].to_numpy(), both[[b]].to_numpy(), np.ravel, two_sided=True)
                yield names | {"n_subjects": len(both.index.unique("subject")), **difference, "p_value": p_value}


def _map_tests(each: Mapping[str, MapTestsResult], how: GroupResampling) -> tuple[dict[str, Any], list[Note]]:
    """Count the subjects in whom each test is significant, and test the mean index for being above 0."""
    subjects = with_fdr(_stack(each, "table"))

    def describe(own: pd.DataFrame) -> dict[str, Any]:
        found = int(((own["p_fdr"] < ALPHA) & (own["index"] > 0)).sum())
        return _mean(own, "index", how) | {"n_significant": found, "p_value": how.against(own["index"], 0)}

    table = with_fdr(_rows(subjects.dropna(subset="index"), ["name", "region"], describe))
    return {"table": table, "subjects": subjects, "points": _stack(each, "points")}, []


def _curves(each: Mapping[str, CurvesResult], how: GroupResampling) -> tuple[dict[str, Any], list[Note]]:
    settings, whole = next(iter(each.values())).settings, _stack(each, "unaltered")
    if len(asked := {tuple(own.unique()) for _, own in whole.groupby("subject")["question"]}) > 1:
        questions = listing(sorted(", ".join(own) for own in asked))
        raise InputError(
            f"The subjects' curves answer different questions: {questions}. Decode the same classes in all."
        )
    points, folds, tests = (_stack(each, name) for name in ("curves", "folds", "tests"))

    def describe(own: pd.DataFrame) -> dict[str, Any]:
        means = own[["n_features", "accuracy", "chance", "tau"]].mean().to_dict()
        return means | {"p_value": combine_p(own["p_value"].to_numpy())}

    unaltered, units = _rows(whole, _PLACE, describe), ["subject", "fold"] if how.by_fold else ["subject"]
    curves, fits, rows = [], [], []
    by_place = [dict(list(table.groupby(_PLACE))) for table in (whole, folds if how.by_fold else points, points, tests)]
    for top in unaltered.to_dict("records"):
        place = {key: top[key] for key in _PLACE}
        tops, values, means, tested = (own[top["question"], top["region"]] for own in by_place)
        groups = values.groupby("curve", sort=False)
        taus = {name: own.pivot(index=units, columns="level", values="tau") for name, own in groups}
        curves += [_mean_curve(means, name, tau, how).assign(**place) for name, tau in taus.items()]
        if settings["kind"] == FILTERING:
            rows += [place | {"curve": name} | _trend(tau, name, how) for name, tau in taus.items()]
        else:
            axis = Axis(np.array(settings["levels"]), settings["kind"] == BINNING, tops["n_features"].max())
            own_fits, own_rows = _thresholds(axis, taus, tops, tested, decodes(top["tau"], top["p_value"]), how)
            fits += [place | row for row in own_fits]
            rows += [place | row for row in own_rows]
    tables = {
        "unaltered": unaltered,
        "curves": pd.concat(curves, ignore_index=True)[points.columns[1:]],
        "fits": pd.DataFrame(fits) if fits else None,
        "tests": with_fdr(pd.DataFrame(rows, columns=THRESHOLD_TESTS if fits else None)),
        "folds": folds,
    }
    text = "Thresholds were those of the mean curves." if fits else "Trends were each subject's Spearman correlation."
    return tables, [Note("method", "Group", text), *warn_of_no_decoding(unaltered), *describe_fits(tables["fits"])]


def _mean_curve(points: pd.DataFrame, name: str, taus: pd.DataFrame, how: GroupResampling) -> pd.DataFrame:
    by_level = points[points["curve"] == name].groupby("level", as_index=False)
    low, high = how.interval(taus.to_numpy()).clip(-1, 1)
    return by_level[["n_features", "accuracy", "tau"]].mean().assign(curve=name, tau_low=low, tau_high=high)


def _thresholds(
    axis: Axis,
    taus: dict[Any, pd.DataFrame],
    tops: pd.DataFrame,
    tested: pd.DataFrame,
    found: bool,
    how: GroupResampling,
) -> tuple[list[dict[str, Any]], list[dict[str, Any]]]:
    """Fit the mean curves of one question and region, and make the subjects' tests and those asked for."""
    tau_max = tops.set_index("subject")["tau"]
    taus = {name: tau.assign(top=tau_max[tau.index.get_level_values(0)].to_numpy()) for name, tau in taus.items()}
    pairs = dict.fromkeys([*zip(tested["curve"], tested["against"], strict=True), *how.pairs])
    fits = [{"curve": name} | _fit(axis, tau.to_numpy(), found, how) for name, tau in taus.items()]
    known = [(a, b) for a, b in pairs if a in taus and b in taus]
    return fits, [{"curve": a, "against": b} | _compare(axis, taus[a], taus[b], found, how) for a, b in known]


def _fitted(axis: Axis, field: str, only_fitted: bool, means: Floats) -> Floats:
    """Fit rows of τ that end with τmax."""
    fits = (axis.fit(own[:, :-1], own[:, -1]) for own in np.array_split(means, len(means) // _FITS_TOGETHER + 1))
    return np.hstack([np.where(only_fitted & (fit.outcome != FITTED), np.nan, getattr(fit, field)) for fit in fits])


def _fit(axis: Axis, taus: Floats, found: bool, how: GroupResampling) -> dict[str, Any]:
    mean = taus.mean(axis=0)
    interval = how.interval(taus, partial(_fitted, axis, "threshold", False)).clip(*axis.places[[0, -1]])
    return axis.describe(axis.fit(mean[None, :-1], mean[-1]), mean[-1], found, interval)


def _compare(
    axis: Axis, first: pd.DataFrame, second: pd.DataFrame, found: bool, how: GroupResampling
) -> dict[str, Any]:
    a, b = (own.to_numpy() for own in first.align(second, join="inner"))
    test = {"tau_difference": (a - b)[:, :-1].mean()}
    if found:
        test["difference"] = np.diff(_fitted(axis, "threshold", False, np.array([a.mean(axis=0), b.mean(axis=0)])))[0]
        test["p_value"] = how.test(a, b, partial(_fitted, axis, "rank", how.by_fold))
    return test


def _trend(taus: pd.DataFrame, name: str, how: GroupResampling) -> dict[str, Any]:
    """Give the mean of the units' own correlations with width, and the usual p of the mean curve's."""
    if taus.shape[1] < MIN_LEVELS:
        return dict.fromkeys(["rho", "rho_low", "rho_high", "p_value", "p_nominal"], np.nan)
    rho, of_mean = spearman_trend(taus.to_numpy().T), spearman_trend(taus.mean().to_numpy()[:, None])[0]
    tests = {
        "p_value": how.against(DIRECTIONS[name] * rho, 0),
        "p_nominal": float(correlation_p(of_mean, taus.shape[1] - 2)),
    }
    return _mean(pd.DataFrame({"rho": rho}), "rho", how) | tests


_COMBINE: dict[type, Any] = {GratingsResult: _gratings, MapTestsResult: _map_tests, CurvesResult: _curves}
