"""What an electrode and a scanner found in the same simulated neurons."""

from dataclasses import dataclass, field
from typing import Any, ClassVar

import pandas as pd

from voxlight.data.notes import Note
from voxlight.report.page import Answer, Page
from voxlight.report.wording import ALPHA, counted, quoted
from voxlight.results.saving import Result
from voxlight.results.units.tables import where
from voxlight.results.versions import software_versions

_LIKELY = 0.5


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class ForwardResult(Result):
    """Whether simulated units, and simulated voxels, gave each factor.

    Attributes
    ----------
    table : DataFrame
        A row for each ``factor``, ``region`` and ``source`` (units or voxels): the mean ``accuracy``, ``chance`` and
        null interval, the median p-values, and ``power``, the share of experiments with ``p_fwe`` below 0.05.
    experiments : DataFrame
        The recording and each scan apart.
    codes : DataFrame
        What was simulated.
    notes, settings, versions
    """

    experiments: pd.DataFrame
    codes: pd.DataFrame
    notes: tuple[Note, ...]
    settings: dict[str, Any]
    versions: dict[str, str] = field(default_factory=software_versions)

    MAPS: ClassVar[tuple[str, ...]] = ()
    TABLES: ClassVar[tuple[str, ...]] = ("table", "experiments", "codes")

    @property
    def table(self) -> pd.DataFrame:
        """A row for each factor, region and source."""
        each = self.experiments.assign(power=self.experiments["p_fwe"] < ALPHA)
        how = dict.fromkeys(["accuracy", "chance", "null_low", "null_high", "power"], "mean")
        table = each.groupby(["factor", "region", "source"], sort=False).agg(
            how | {"p_value": "median", "p_fwe": "median"}
        )
        return table.reindex(each["factor"].unique(), level="factor").reset_index()

    @property
    def answer(self) -> Answer:
        """The finding in a sentence."""
        table, n = self.table, self.settings["n_scans"]
        if table["p_fwe"].isna().all():
            return Answer(
                "not tested", "The simulated units and voxels were decoded, but not tested.", "Run permutations."
            )
        sentence = "; ".join(_found(table[table["factor"] == name], name, n) for name in table["factor"].unique())
        detail = (
            f"A source gives a factor if FWE < {ALPHA} over the regions{' in most scans' * (n > 1)}. The answer holds "
            "for the simulated noise and map, and a real scan's may differ."
        )
        return Answer(
            "significant" if (table["power"] > _LIKELY).any() else "not significant",
            f"In simulation, {sentence}.",
            detail,
        )

    def summary(self) -> dict[str, Any]:
        """Give the key numbers, which head ``summary.json``."""
        return {"sources": self.table.to_dict("records")}

    def page(self) -> Page:
        """List what the report shows."""
        from voxlight.report.units import bars

        table = self.table if self.settings["n_scans"] > 1 else self.table.drop(columns="power")
        facts = {"Scans": f"{self.settings['n_scans']:,}", "Runs in a scan": f"{self.settings['n_runs']:,}"}
        body = [
            bars.accuracy_section(table, self.settings["invariant"], "Units and voxels"),
            bars.codes_section(self.codes),
        ]
        return Page(
            "Could fMRI have seen this code?",
            self.answer,
            facts | {"Voxels": f"{self.settings['voxel_mm']:g} mm"},
            body,
        )


def _found(table: pd.DataFrame, factor: str, n_scans: int) -> str:
    units, voxels = (table[table["source"] == source] for source in ("units", "voxels"))
    given = [own["power"] > _LIKELY for own in (units, voxels)]
    first = (
        f"units gave {quoted(factor)}{where(units, given[0])}"
        if given[0].any()
        else f"units did not give {quoted(factor)}"
    )
    second = f"voxels gave it{where(voxels, given[1])}" if given[1].any() else "voxels did not"
    count = f" ({'at best ' * (len(voxels) > 1)}{round(voxels['power'].max() * n_scans)} of {counted(n_scans, 'scan')})"
    return f"{first}, {'and' if given[0].any() == given[1].any() else 'but'} {second}{count * (n_scans > 1)}"
