"""Subjects' results, lined up by identifier and by region or voxel."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache, reduce
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from voxlight.data.errors import InputError, listing
from voxlight.data.joining import same_grid
from voxlight.data.notes import Note, warn
from voxlight.data.tables import as_text
from voxlight.io.files import is_path
from voxlight.io.images import open_image, read_values
from voxlight.jit.vectors import Floats
from voxlight.results.bilinear import BilinearResult
from voxlight.results.decoding import DecodingResult
from voxlight.results.elimination import EliminationResult
from voxlight.results.group import GroupResult
from voxlight.results.loading import load_result
from voxlight.results.markers import Markers
from voxlight.results.regions import RegionsResult
from voxlight.results.saving import Result
from voxlight.results.scores import ScoreResult
from voxlight.results.searchlight import SearchlightResult

WHOLE = "all"
"""The name of the one region of a result that has no others."""
MAX_SUBJECTS, MAX_VALUES = 5000, 200_000_000
"""The second is of subjects × voxels or regions."""
_SAME_SHARES = 0.1


@dataclass(frozen=True, eq=False)
class Subject:
    """One subject's value for each region (``names``) or each feature of a ``space``."""

    values: Floats
    names: tuple[str, ...] | None = None
    space: Any = None
    chance: Floats | None = None
    null: Floats | None = None
    """Of shape (n_labelings, n_values)."""
    settings: Mapping[str, Any] = field(default_factory=dict)
    counts: pd.DataFrame | None = None

    @property
    def is_accuracy(self) -> bool:
        """Whether the values come from decoding. Other scores that have a chance name themselves in their settings."""
        return self.chance is not None and "score" not in self.settings

    @property
    def knows_chance(self) -> bool:
        """Whether chance was measured, or can be taken as 1/k because all runs have like class proportions."""
        if self.counts is None or self.null is None or len(self.null):
            return True
        counts = self.counts.to_numpy()
        return bool(np.ptp(counts / counts.sum(axis=0), axis=1).max() <= _SAME_SHARES)

    def take(self, places: Any) -> "Subject":
        """Keep some values."""
        chance, null = (None if each is None else each[..., places] for each in (self.chance, self.null))
        return replace(self, values=self.values[places], chance=chance, null=null)


@dataclass(frozen=True, eq=False)
class Cohort:
    """Subjects with values for the same regions, or for the voxels that they share, sorted by identifier."""

    subjects: dict[str, Subject]
    names: tuple[str, ...] | None
    space: Any
    notes: tuple[Note, ...] = ()

    @property
    def is_accuracy(self) -> bool:
        """Whether the values come from decoding."""
        return next(iter(self.subjects.values())).is_accuracy

    @property
    def measure(self) -> str:
        """The effects in words, to begin a sentence."""
        first = next(iter(self.subjects.values()))
        if first.chance is None:
            return "The measure"
        score = "Balanced accuracy" if first.is_accuracy else f"The score ({first.settings['score']})"
        return f"{score}, less each subject's own chance,"

    @property
    def effects(self) -> Floats:
        """Subjects × values. A score is taken less the subject's own chance."""
        if unknown := [name for name, each in self.subjects.items() if not each.knows_chance]:
            raise InputError(
                f"Subjects {listing(unknown)} were decoded without permutations, and their class proportions differ "
                "between runs, so their chance is not 1/k. Decode them with permutations (100 will do)."
            )
        return np.array([each.values - (0 if each.chance is None else each.chance) for each in self.subjects.values()])

    def keep(self, identifiers: Iterable[str]) -> "Cohort":
        """Keep some subjects."""
        return replace(self, subjects={name: self.subjects[name] for name in identifiers})


def identifier(value: object) -> str:
    """Spell an identifier without BIDS's prefix.

    >>> identifier("sub-01"), identifier(7.0)
    ('01', '7')
    """
    return as_text(value).strip().removeprefix("sub-")


def refuse_duplicates(identifiers: Iterable[str], where: str) -> None:
    """Refuse a subject that occurs twice."""
    if repeated := [name for name, count in Counter(identifiers).items() if count > 1]:
        raise InputError(f"Subjects {listing(repeated)} occur more than once in {where}. Give each subject once.")


def by_subject(
    results: Any, name: str = "results", take: Callable[[Any, str], Any] = lambda item, _: item
) -> dict[str, Any]:
    """Load what is saved, and key it by identifier: a dict's keys, or what each item of a list says of itself.

    ``take`` gives what to keep of an item, before the next is loaded.
    """
    keyed = isinstance(results, Mapping | pd.Series | pd.DataFrame)
    if not keyed and (not isinstance(results, Iterable) or isinstance(results, str | Result)):
        raise InputError(
            f"{name} is a {type(results).__name__}. Give a dict from subject to result, or a list of folders."
        )
    sources = list(
        results.iterrows() if isinstance(results, pd.DataFrame) else results.items() if keyed else enumerate(results)
    )
    if not 2 <= len(sources) <= MAX_SUBJECTS:
        raise InputError(
            f"{name} has {len(sources):,} subjects. A group needs at least 2, and at most {MAX_SUBJECTS:,}."
        )
    pairs = []
    for key, source in sources:
        item = _load(source)
        own = identifier(key if keyed else _own_identifier(source, item, f"{name}[{key}]"))
        pairs.append((own, take(item, own)))
        if isinstance(kept := pairs[-1][1], Subject):
            check_size(len(sources), len(kept.values))
    refuse_duplicates((key for key, _ in pairs), name)
    return dict(sorted(pairs, key=lambda pair: pair[0]))


def check_size(n_subjects: int, n_values: int) -> None:
    """Refuse a test of too many values."""
    if n_subjects * n_values > MAX_VALUES:
        raise InputError(
            f"{n_subjects:,} subjects × {n_values:,} values is over the limit of {MAX_VALUES:,}. "
            "Test fewer voxels or regions, and make maps NaN outside their mask."
        )


def _load(item: Any) -> Any:
    return load_result(item) if is_path(item) and not Path(item).is_file() else item


def _own_identifier(source: Any, result: Any, where: str) -> str:
    recorded = getattr(result, "settings", {}).get("subject")
    in_path = re.findall(r"(?:^|[/\\_])sub-([A-Za-z0-9]+)", str(source)) if is_path(source) else []
    if recorded is None and not in_path:
        raise InputError(
            f"{source if is_path(source) else where} does not say whose it is, and subjects are never matched by "
            "order. Give a dict from subject to result, or put sub-<identifier> in each path."
        )
    return in_path[-1] if recorded is None else recorded


def as_subject(item: Any, name: str) -> Subject:
    """Take the values from a result, an image, a number, or numbers by region."""
    item = item.decoding if isinstance(item, Markers) else item
    if isinstance(item, SearchlightResult):
        computed = np.isfinite(item.accuracy)
        own = Subject(item.accuracy[computed], None, item.space.subset(computed), item.chance[computed], item.null_maps)
        return replace(own, settings=item.settings, counts=item.counts)
    if isinstance(item, DecodingResult | EliminationResult | RegionsResult):
        each = item.regions if isinstance(item, RegionsResult) else {WHOLE: item}
        accuracy, chance = np.array([(one.accuracy, one.chance) for one in each.values()]).T
        n_null = min(len(one.null) for one in each.values())
        null = np.array([one.null[:n_null] for one in each.values()]).T
        return Subject(accuracy, tuple(each), None, chance, null, item.settings, item.counts)
    if isinstance(item, ScoreResult):
        return _of_scores(item)
    if isinstance(item, BilinearResult) and not item.is_empty:
        values, chance = np.array([[item.auc], [item.chance]])
        return Subject(values, (WHOLE,), None, chance, item.null[:, None], item.settings | {"score": "AUC"})
    if isinstance(item, Result) and not isinstance(item, GroupResult):
        raise InputError(f"Subject {name!r} has a {type(item).__name__} with no score to test. Give numbers or maps.")
    if isinstance(item, Mapping) and not all(isinstance(value, Real) for value in item.values()):
        item = list(item.values())  # the images of two hemispheres
    if isinstance(item, Real | Mapping | pd.Series):
        given: Any = {WHOLE: item} if isinstance(item, Real) else item
        keys, cells = (
            (given.index.tolist(), given.to_numpy()) if isinstance(given, pd.Series) else (given, [*given.values()])
        )
        numbers = np.asarray(pd.to_numeric(cells, errors="coerce"), float)
        if not np.isfinite(numbers).all():
            raise InputError(
                f"Subject {name!r} has the values {listing(numbers)}. Give finite numbers, or leave it out."
            )
        return Subject(numbers, _as_names(*keys))
    scan = open_image(item.to_image() if hasattr(item, "to_image") else item, f"the map of subject {name!r}")
    values = read_values(scan, scan.grid, "map")[scan.grid.mask]
    finite = np.isfinite(values)
    return Subject(values[finite].astype(float), None, scan.grid.subset(finite))


@lru_cache(1, typed=True)
def _as_names(*keys: Any) -> tuple[str, ...]:
    """Spell the regions, which are mostly those of the subject before."""
    return tuple(map(as_text, keys))


def _of_scores(result: ScoreResult) -> Subject:
    """Take the places that have a score. A region's name includes its time and model, where there are several."""
    if (table := result.table) is None:
        scored, swept = np.isfinite(result.of_one_name().score), np.isfinite(result.size)
        null, space = result.null[:, scored[swept]], result.space.subset(scored)
        return Subject(result.score[scored], None, space, result.chance[scored], null, result.settings)
    names = table["region"]
    names = names + table["time_s"].map(" at {:g} s".format) if "time_s" in table else names
    names = names + ": " + table[result.NAMED] if len(result.names) > 1 else names
    own = Subject(
        result.score.ravel(), None, None, result.chance.ravel(), result.null.reshape(len(result.null), len(table))
    )
    scored = np.isfinite(own.values)
    return replace(own.take(scored), names=tuple(names[scored]), settings=result.settings)


def gather(results: Any, name: str = "results", *, with_nulls: bool = False) -> Cohort:
    """Line up the subjects' results. Of their own permutations only one is kept, unless all are asked for."""

    def take(item: Any, key: str) -> Subject:
        own = as_subject(item, key)
        return own if with_nulls or own.null is None else replace(own, null=own.null[:1].copy())

    return align(by_subject(results, name, take))


def align(subjects: dict[str, Subject]) -> Cohort:
    """Reduce subjects to what they share, and refuse what cannot be compared."""
    (first_name, first), everyone = next(iter(subjects.items())), subjects.items()
    kinds = {name: (each.space is None, each.chance is None, each.settings.get("score")) for name, each in everyone}
    if odd := [name for name, kind in kinds.items() if kind != kinds[first_name]]:
        raise InputError(f"Subjects {listing(odd)} have another kind of result than {first_name!r}. Give one kind.")
    if first.names is not None:
        return _align_regions(subjects, first.names)
    if odd := [name for name, each in everyone if not same_grid(each.space, first.space)]:
        raise InputError(
            f"The maps of subjects {listing(odd)} are on another grid than that of {first_name!r}. "
            "Analyse every subject in one standard space, at one resolution."
        )
    masks = [each.space.mask for each in subjects.values()]
    shared, seen = reduce(np.logical_and, masks), reduce(np.logical_or, masks)
    if not shared.any():
        raise InputError(f"The maps of subjects {listing(subjects)} have no voxel in common. Check their masks.")
    text = f"The test covered the {shared.sum():,} voxels that all subjects share, of {seen.sum():,} that any has."
    notes = [Note("method", "Voxels", text), *([warn("Voxels", text)] if 2 * shared.sum() < seen.sum() else [])]
    kept = {name: each.take(shared[each.space.mask]) for name, each in everyone} if (shared != seen).any() else subjects
    space = first.space.subset(shared[first.space.mask])
    return Cohort({name: replace(each, space=space) for name, each in kept.items()}, None, space, tuple(notes))


def _align_regions(subjects: dict[str, Subject], names: tuple[str, ...]) -> Cohort:
    if all(each.names == names for each in subjects.values()):
        return Cohort(subjects, names, None)
    own = {name: {region: at for at, region in enumerate(each.names or ())} for name, each in subjects.items()}
    shared = tuple(region for region in names if all(region in regions for regions in own.values()))
    lost = sorted(set().union(*own.values()).difference(shared))
    if not shared:
        raise InputError(f"No region occurs in every subject; they have {listing(lost)}. Name the regions alike.")
    notes = (
        [warn("Regions", f"Regions {listing(lost)} are missing in some subjects, and were left out.")] if lost else []
    )
    kept = {name: each.take([own[name][region] for region in shared]) for name, each in subjects.items()}
    return Cohort({name: replace(each, names=shared) for name, each in kept.items()}, shared, None, tuple(notes))


def check_alike(cohort: Cohort) -> list[Note]:
    """Warn if subjects were analysed in different ways."""
    notes = []
    for option in "classes", "model", "distance", "across", "radius_mm", "radius_voxels", "cube":
        values = [each.settings.get(option) for each in cohort.subjects.values()]
        kinds = {str(sorted(value) if isinstance(value, list) else value) for value in values}
        if len(kinds) > 1:
            notes.append(warn("Subjects", f"The subjects' analyses differ in {option}: {listing(sorted(kinds))}."))
    return notes
