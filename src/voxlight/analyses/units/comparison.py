"""Does a measure of tuning, sparseness, clustering or signal differ between areas, or between factors?"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from voxlight.analyses.units.populations import list_regions
from voxlight.data.errors import InputError, listing, unknown
from voxlight.data.notes import Note, warn
from voxlight.data.patterns import Patterns
from voxlight.data.tables import as_text, column
from voxlight.io.files import is_path
from voxlight.io.tables import read_table
from voxlight.results.loading import load_result
from voxlight.results.units.clustering import ClusteringResult
from voxlight.results.units.comparison import ComparisonResult
from voxlight.results.units.sparseness import SparsenessResult
from voxlight.results.units.tuning import TuningResult
from voxlight.stats.variance import compare_factors, one_way, tukey, two_way

FEWEST_SESSIONS = 3
MAX_CELLS = 200
"""Of regions × factors."""
_CUBE = 4  # voxels on a side
_KEYS = ["region", "factor", "item"]
_TABLES = (".tsv", ".csv", ".txt", ".xlsx", ".gz")
_TUNING = ("selectivity", "information_bits", "tuning_factor")


def compare_areas(
    results: Any, measure: str | None = None, *, rois: Any = None, as_published: bool = False
) -> ComparisonResult:
    """Compare a measure between regions and between factors, by ANOVA, Tukey's test and paired t tests.

    Parameters
    ----------
    results : one or a list of them, or a dict that names them
        Results of `tuning`, `sparseness` or `clustering`, or their folders, each of which is one factor; or
        Patterns; or a table with the columns ``region`` and ``value``, and perhaps ``factor`` and ``item``.
    measure : str, optional
        For tuning, "selectivity" (the default), "information_bits" or "tuning_factor". For Patterns, a column of
        their features: "fsnr" unless given. For a table, its column of values.
    rois : optional
        The regions of Patterns, as for `decode`.
    as_published : bool
        Count every class, pair or voxel as an observation, with equal variances, as Dubois et al. (2015) did. They
        are not independent, so those p-values can be far too small. By default an observation is a session, a
        penetration, or a cube of 4 × 4 × 4 voxels, and variances may differ.

    Returns
    -------
    result : ComparisonResult
    """
    given = results if isinstance(results, Mapping) and "region" not in results else None
    sources = [*given.values()] if given else list(results) if isinstance(results, list | tuple) else [results]
    sources = [
        load_result(each) if is_path(each) and not str(each).lower().endswith(_TABLES) else each for each in sources
    ]
    if not sources or (rois is not None and not isinstance(sources[0], Patterns)):
        raise InputError(
            "Give at least one result, table or Patterns; and rois only with Patterns, as results have their own."
        )
    read = [_observe(each, measure, rois, as_published) for each in sources]
    if len(measures := dict.fromkeys(name for _, name, _ in read)) > 1:
        raise InputError(f"The results hold different measures ({listing(measures)}). Compare one at a time.")
    names = [*map(as_text, given)] if given else _name_factors(sources)
    parts = [own if name is None else own.assign(factor=name) for (own, *_), name in zip(read, names, strict=True)]
    table = pd.concat(parts).dropna(subset="value").groupby(_KEYS, sort=False, as_index=False)["value"].mean()
    nouns = " or ".join(dict.fromkeys(noun for *_, noun in read))
    _check_cells(table, nouns)
    anova = pd.concat([one_way(table, as_published), two_way(table, as_published)], ignore_index=True)
    paired = compare_factors(table, as_published)
    for tests in anova, paired:
        tests["p_fwe"] = np.minimum(tests["p_value"].astype(float) * (len(anova) + len(paired)), 1)
    inherited = dict.fromkeys(note for each in sources for note in getattr(each, "notes", ()) if note.kind != "choice")
    return ComparisonResult(
        observations=table,
        anova=anova,
        tukey=tukey(table, as_published),
        paired=paired,
        notes=(*inherited, *_notes(nouns, as_published)),
        settings={"measure": next(iter(measures)), "observations": nouns, "as_published": bool(as_published)},
    )


def _name_factors(sources: list[Any]) -> list[str | None]:
    """Name results after their targets, and after their kind where units and voxels are mixed."""
    settings = [getattr(each, "settings", None) for each in sources]
    mixed = len({own["kind"] for own in settings if own}) > 1
    return [own and own["target"] + f", {own['kind']}s" * mixed for own in settings]


def _observe(source: Any, measure: str | None, rois: Any, as_published: bool) -> tuple[pd.DataFrame, str, str]:
    """Give rows of region, factor, item and value; the measure's name; and what an item is."""
    if isinstance(source, TuningResult):
        name = measure or ("tuning_factor" if as_published else "selectivity")
        if name not in _TUNING:
            raise unknown("measure", name, _TUNING, "tuning")
        if name == "tuning_factor":
            return _rows(source.preferences, source.preferences["class"], name), name, "classes"
        return _by_feature(source.features, name, name, source.settings["subject"], as_published)
    if isinstance(source, SparsenessResult | ClusteringResult) and measure is not None:
        raise InputError(f"measure is {measure!r}, but sparseness and clustering have only one. Remove it.")
    if isinstance(source, SparsenessResult):
        if as_published:
            return (
                _rows(source.by_class, source.settings["target"] + source.by_class["class"], "gini"),
                "gini",
                "classes",
            )
        return _by_feature(source.features, "gini_part", "gini", source.settings["subject"], False)
    if isinstance(source, ClusteringResult):
        pairs = source.pairs
        items = pairs["first"] + " with " + pairs["second"] if as_published else pairs["penetration"]
        return _rows(pairs, items, "z"), "z", "pairs" if as_published else "penetrations"
    if isinstance(source, Patterns):
        name = str(column(source.features, measure or "fsnr", "the features").name)
        parts = [
            source.features.iloc[own].assign(region=key, feature=own) for key, own in list_regions(rois, source).items()
        ]
        subject = source.samples["subject"].iloc[0] if "subject" in source.samples else None
        return _by_feature(pd.concat(parts, ignore_index=True), name, name, subject, as_published)
    if not (is_path(source) or isinstance(source, pd.DataFrame | Mapping)):
        raise InputError(f"A {type(source).__name__} has no measure. Give results of tuning, sparseness or clustering.")
    table = read_table(source, "observations").rename(columns=str.casefold)
    table = table.assign(
        region=column(table, "region", "the table"), value=column(table, measure or "value", "the table")
    )
    return _rows(table, table.get("item", pd.Series(table.index)), "value"), measure or "value", "rows"


def _rows(table: pd.DataFrame, items: pd.Series, name: str) -> pd.DataFrame:
    values = pd.to_numeric(table[name], errors="coerce").astype(float)
    if (bad := ~np.isfinite(values) & table[name].notna()).any():
        raise InputError(f"Column {name!r} holds {listing(table[name][bad], 3)}. Give it finite numbers.")
    keys = {"region": table["region"], "factor": table.get("factor", "all"), "item": items}
    return pd.DataFrame(keys).map(as_text).assign(value=values)


def _by_feature(
    features: pd.DataFrame, name: str, measure: str, subject: Any, apart: bool
) -> tuple[pd.DataFrame, str, str]:
    items, noun = independent_items(features) if not apart else (features["feature"].astype(str), "single features")
    prefix = "" if subject is None else f"{as_text(subject)}/"
    return _rows(features, prefix + items, name), measure, noun


def independent_items(features: pd.DataFrame) -> tuple[pd.Series, str]:
    """Group features that share noise: the units of a session, and neighbouring voxels."""
    if "session" in features and features.groupby("region")["session"].nunique().min() >= FEWEST_SESSIONS:
        return features["session"].astype(str), "sessions"
    if {"i", "j", "k"} <= set(features):
        places = features[["i", "j", "k"]]
        cubes = ((places - places.groupby(features["region"]).transform("min")) // _CUBE).astype(str)
        return "cube " + cubes["i"] + "," + cubes["j"] + "," + cubes["k"], "cubes of voxels"
    return features["unit" if "unit" in features else "feature"].astype(str), "single features"


def _check_cells(table: pd.DataFrame, nouns: str) -> None:
    sizes = table.groupby(["region", "factor"], sort=False).size()
    if not 2 <= len(sizes) <= MAX_CELLS:
        raise InputError(
            f"There are {len(sizes)} combinations of region and factor, and a comparison takes from 2 to {MAX_CELLS}. "
            "Analyse regions apart with rois=, or give the results of several factors."
        )
    if sizes.min() < 2:
        region, factor = sizes.idxmin()
        raise InputError(
            f"The observations are {nouns}, and region {region!r} has only one for {factor!r}. Leave it out, or count "
            "each class, pair or voxel with as_published=True."
        )


def _notes(nouns: str, as_published: bool) -> list[Note]:
    tests = (
        "ANOVA, Tukey's honestly significant difference and Student's t"
        if as_published
        else "Welch's ANOVA and t, Games and Howell's form of Tukey's test, and robust (HC3) two-way ANOVA"
    )
    text = (
        f"Regions and factors were compared by {tests}, with {nouns} as observations, paired across factors where "
        "they were the same. The F and t tests were corrected together by Bonferroni's method."
    )
    notes = [Note("method", "Comparison", text)]
    if as_published or any(word in nouns for word in ("classes", "single")):
        text = (
            f"The observations are {nouns}. Those that share units, a session or a neighbourhood are not independent, "
            f"and the p-values may then be far too small. Independent ones take {FEWEST_SESSIONS} sessions in each "
            "region or a voxel grid, the default measure, and as_published=False."
        )
        notes.append(warn("Comparison", text))
    return notes
