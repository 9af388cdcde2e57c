"""The result of decoding two factors, each across the other."""

from dataclasses import dataclass, field
from typing import Any, ClassVar

import pandas as pd

from voxlight.data.errors import unknown
from voxlight.data.notes import Note
from voxlight.report.answers import judged
from voxlight.report.page import Answer, Page, Section
from voxlight.report.wording import ALPHA, percent, quoted
from voxlight.results.decoding import DecodingResult
from voxlight.results.regions import RegionsResult
from voxlight.results.saving import Result
from voxlight.results.units.tables import where
from voxlight.results.versions import software_versions


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class InvariantResult(Result):
    """How well each factor was decoded at held-out levels of the other. ``result[factor]`` is `decode`'s result.

    Attributes
    ----------
    table : DataFrame
        A row for each ``factor`` and ``region``: ``accuracy``, ``chance``, ``null_low``, ``null_high``, ``p_value``,
        and ``p_fwe``, which is corrected over the regions of one factor.
    level_matrices : DataFrame
        A row for each ``factor``, ``region``, held-out ``level``, ``true`` and ``predicted`` class, with its
        ``count`` and any ``probability``.
    order : dict
        Each factor's levels, as they are shown.
    notes, settings, versions
    """

    results: dict[str, Any]
    order: dict[str, list[str]]
    notes: tuple[Note, ...]
    settings: dict[str, Any]
    versions: dict[str, str] = field(default_factory=software_versions)

    MAPS: ClassVar[tuple[str, ...]] = ()
    TABLES: ClassVar[tuple[str, ...]] = ("table", "level_matrices")

    @property
    def parts(self) -> dict[tuple[str, str], DecodingResult]:
        """The result of each factor and region."""
        return {
            (factor, region): part
            for factor, each in self.results.items()
            for region, part in (each.regions if isinstance(each, RegionsResult) else {"all": each}).items()
        }

    @property
    def table(self) -> pd.DataFrame:
        """A row for each factor and region."""
        rows = []
        for (factor, region), part in self.parts.items():
            p_fwe = getattr(self.results[factor], "p_fwe", {region: part.p_value})[region]
            rows.append(
                (
                    factor,
                    region,
                    len(part.features),
                    part.accuracy,
                    part.chance,
                    *part.null_interval,
                    part.p_value,
                    p_fwe,
                )
            )
        names = ["factor", "region", "n_features", "accuracy", "chance", "null_low", "null_high", "p_value", "p_fwe"]
        return pd.DataFrame(rows, columns=names)

    @property
    def level_matrices(self) -> pd.DataFrame | None:
        """The cells of every held-out level's matrices."""
        cells = {key: own for key, part in self.parts.items() if (own := part.level_matrices) is not None}
        return (
            pd.concat(cells, names=["factor", "region"]).reset_index([0, 1]).reset_index(drop=True) if cells else None
        )

    @property
    def answer(self) -> Answer:
        """The finding in a sentence."""
        table, clauses = self.table, []
        for factor, other in zip(self.order, reversed(self.order), strict=True):
            own = table[table["factor"] == factor]
            found, what = own["p_fwe"] < ALPHA, f"{quoted(factor)} across {quoted(other)}"
            score = (
                f"{'at best ' * (len(own) > 1)}{percent(own['accuracy'].max())}, chance {percent(own['chance'].mean())}"
            )
            verb = f"was decoded{where(own, found)}" if found.any() else "was not shown to be decodable"
            clauses.append(f"{what} {verb if own['p_fwe'].notna().any() else 'was not tested'} ({score})")
        sentence = f"{'; '.join(clauses)}."
        return judged(table["p_fwe"].min(), sentence, sentence, self.settings)

    def summary(self) -> dict[str, Any]:
        """Give the key numbers, which head ``summary.json``."""
        return {"factors": self.table.to_dict("records")}

    def matrices(self, factor: str) -> list[tuple[str, pd.DataFrame]]:
        """Give each region's probabilities, or else its confusions, with the classes in order."""
        return [
            (region, (part.confusion if part.probabilities is None else part.probabilities).loc[order, order])
            for (own, region), part in self.parts.items()
            if own == factor and (order := self.order[factor])
        ]

    def page(self) -> Page:
        """List what the report shows."""
        from voxlight.report.units import bars

        table = self.table
        facts = {
            f"Best for {factor}": percent(table["accuracy"][table["factor"] == factor].max()) for factor in self.order
        }
        body = [bars.accuracy_section(table.assign(source=""), True), *map(self._matrices_section, self.order)]
        return Page(
            "Invariant decoding", self.answer, facts, [*body, next(iter(self.parts.values())).samples_section()]
        )

    def _matrices_section(self, factor: str) -> Section:
        from voxlight.report.units.matrices import matrix_grid

        other, order, shown = next(name for name in self.order if name != factor), self.order[factor], []
        for region, pooled in self.matrices(factor):
            part, prefix = self.parts[factor, region], f"{region}, " * (region != "all")
            levels = part.level_probabilities or part.level_confusion or {}
            shown += [(f"{prefix}all", pooled)]
            shown += [(prefix + name, levels[name].loc[order, order]) for name in self.order[other] if name in levels]
        what = "share of tests labelled as" if part.probabilities is None else "mean probability given to"
        text = f"Over all levels of {other}, and for each one that was held out."
        return Section(f"Matrices for {factor}", text, [matrix_grid(shown, what, len(self.order[other]) + 1)])

    def __getitem__(self, factor: str) -> Any:
        if factor not in self.results:
            raise unknown("factor", factor, self.results)
        return self.results[factor]

    def __iter__(self) -> Any:
        return iter(self.results)
