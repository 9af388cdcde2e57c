"""What the results of RSA, split-half correlation and regression have in common."""

from abc import abstractmethod
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from voxlight.data.errors import InputError, unknown
from voxlight.data.notes import Note
from voxlight.data.tables import as_text
from voxlight.report.answers import places_answer
from voxlight.report.page import Answer, Page, Section
from voxlight.report.wording import ALPHA, capital, counted, p_text, position, quoted
from voxlight.results.peaks import list_peaks
from voxlight.results.saving import Result
from voxlight.results.versions import software_versions
from voxlight.stats.permutation import adjust_fdr

Values = NDArray[np.floating]
COMMON_MAPS = ("score", "chance", "p_value", "p_fwe", "p_fdr", "statistic", "size")


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class ScoreResult(Result):
    """A tested score in each place: a row of ``places``, or for a searchlight each feature of ``space``.

    An array has a value for each place, and NaN where there is none. With several ``names``, such as models, it has
    a row for each, and ``result[name]`` is the result for one.

    Attributes
    ----------
    score, chance : array
        ``settings["score"]`` says what it is. Chance is the mean of the null, or its expected value without one.
    p_value, p_fwe, p_fdr : array
        One-sided: alone, and corrected over all places and names. NaN without permutations.
    statistic : array or None
        The TFCE value or cluster mass that ``p_fwe`` tests, where it does not test the score itself.
    size : array of shape (n_places,)
        The number of features.
    null : array
        The scores under permuted labelings, on a first axis. A searchlight keeps 100, at the computed centres.
    null_max : array of shape (n_labelings,)
        Each permuted labeling's highest score.
    table : DataFrame or None
        For regions and time bins, all of the above with a row for each place and name.
    peaks : DataFrame or None
        For a searchlight, up to 3 local maxima in each cluster of significant centres, or else the 5 highest.
    """

    score: Values
    chance: Values
    p_value: Values
    p_fwe: Values
    statistic: Values | None
    size: Values
    null: Values
    null_max: Values
    names: tuple[str, ...]
    places: pd.DataFrame | None
    space: Any
    notes: tuple[Note, ...]
    settings: dict[str, Any]
    versions: dict[str, str] = field(default_factory=software_versions)

    TITLE: ClassVar[str]
    NAMED: ClassVar[str] = "target"

    @abstractmethod
    def subject(self, name: str) -> str:
        """Name the information that was looked for."""

    @abstractmethod
    def sections(self, place: int) -> list[Section]:
        """List the sections that only this measure has, given the best place."""

    @cached_property
    def p_fdr(self) -> Values:
        """``p_value`` adjusted for the false discovery rate."""
        return adjust_fdr(self.p_value.ravel()).reshape(self.p_value.shape)

    @property
    def significant(self) -> NDArray[np.bool_]:
        """True where ``p_fwe`` is below 0.05."""
        return self.p_fwe < ALPHA

    @property
    def table(self) -> pd.DataFrame | None:
        """A row for each region or time bin, and name."""
        if self.places is None:
            return None
        table = pd.DataFrame({self.NAMED: self.names}).merge(self.places, "cross").assign(**self._columns())
        null = self.null.reshape(len(self.null), len(table))
        low, high = np.quantile(null, [0.025, 0.975], axis=0) if len(null) else (np.nan, np.nan)
        return table.assign(null_low=low, null_high=high)

    @cached_property
    def peaks(self) -> pd.DataFrame | None:
        """The local maxima of each name's map."""
        if self.places is not None:
            return None
        rows, columns, where = [], self._columns(), self.space.describe()
        for number, name in enumerate(self.names):
            score, found = np.atleast_2d(self.score)[number], np.atleast_2d(self.significant)[number]
            features, _, sizes = list_peaks(self.space, score, np.zeros(len(score)), found)
            own = {key: values[number * len(score) + features] for key, values in columns.items()}
            own |= {"feature": features, "cluster_size": sizes, "significant": found.any()}
            rows.append(where.iloc[features].assign(**{self.NAMED: name}, **own))
        return pd.concat(rows, ignore_index=True)

    @property
    def answer(self) -> Answer:
        """The finding in a sentence."""
        summary = self.summary()
        best, noun = (
            summary["best"],
            "centre" if self.places is None else "time bin" if "time_s" in self.places else "region",
        )
        where = [f"at {position([best[f'{axis}_mm'] for axis in 'xyz'])}"] if self.places is None else []
        where += [f"at {best['time_s']:g} s"] if "time_s" in best else []
        if self.places is not None and self.places["region"].nunique() > 1:
            where.append(f"in region {quoted(best['region'])}")
        among = counted(summary["n_places"], noun) + f" × {counted(len(self.names), self.NAMED)}" * (
            len(self.names) > 1
        )
        several = (among, summary["n_significant"]) if summary["n_places"] * len(self.names) > 1 else None
        return places_answer(self.subject(best[self.NAMED]), best, " ".join(where), several, self.settings)

    def summary(self) -> dict[str, Any]:
        """Give the key numbers, which head ``summary.json``. ``n_significant`` is None without a test."""
        (name, place), tested = self._best(), np.isfinite(self.p_fwe).any()
        where = (self.space.describe() if self.places is None else self.places).iloc[[place]].to_dict("records")[0]
        values = {key: float(own[name * len(self.size) + place]) for key, own in self._columns().items()}
        return {
            "n_places": int(np.isfinite(np.atleast_2d(self.score)).any(axis=0).sum()),
            "n_significant": int(self.significant.sum()) if tested else None,
            "best": {self.NAMED: self.names[name], **where, **values},
        }

    def page(self) -> Page:
        """List what the report shows."""
        from voxlight.report import places as parts

        summary, score = self.summary(), self.settings["score"]
        best, found = summary["best"], summary["n_significant"]
        several = summary["n_places"] * len(self.names) > 1
        facts = {f"Highest {score}" if several else capital(score): f"{best['score']:.3g}"}
        facts |= {
            "Chance": f"{round(best['chance'], 3) + 0.0:g}",
            "Corrected p" if several else "p": p_text(best["p_fwe"]),
        }
        if several and found is not None:
            facts[f"Tests with FWE < {ALPHA}"] = f"{found:,} of {np.isfinite(self.score).sum():,}"
        if (table := self.table) is not None:
            body = [parts.table_section(table, self.NAMED, score)]
        else:
            maps = zip(
                self.names, np.atleast_2d(self.score - self.chance), np.atleast_2d(self.significant), strict=True
            )
            body = parts.map_sections(self.space, list(maps), self.peaks, self.NAMED, score)
        if self.null_max.size and self.statistic is None:
            body.append(parts.null_section(self.null_max, float(np.nanmax(self.score)), score, several))
        return Page(self.TITLE, self.answer, facts, [*body, *self.sections(self._best()[1])])

    def __getitem__(self, name: object) -> Self:
        if as_text(name) not in self.names:
            raise unknown(self.NAMED, name, self.names)
        if len(self.names) == 1:
            return self
        number = self.names.index(as_text(name))
        arrays = {key: getattr(self, key) for key in self.MAPS if key not in ("p_fdr", "size")}
        own = {key: values[number] for key, values in arrays.items() if values is not None}
        return replace(self, **own, null=self.null[:, number], names=(as_text(name),))

    def of_one_name(self) -> Self:
        """Give the result if it has one name, as a map for a group test must."""
        if len(self.names) > 1:
            raise InputError(
                f"These maps are of {counted(len(self.names), self.NAMED)}, and a group test takes one. Give "
                f"result[{self.names[0]!r}] for each subject (voxlight group --model)."
            )
        return self

    def _columns(self) -> dict[str, Values]:
        """Give each array with the places of one name after those of another."""
        arrays = {name: getattr(self, name) for name in self.MAPS}
        return {name: np.broadcast_to(own, self.score.shape).ravel() for name, own in arrays.items() if own is not None}

    def _best(self) -> tuple[int, int]:
        """Give the name and place of the highest score, among the significant ones if there are any."""
        scores = np.where(self.significant | ~self.significant.any(), self.score, np.nan)
        return divmod(int(np.nanargmax(scores)), len(self.size))
