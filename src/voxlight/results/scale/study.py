"""Every analysis of spatial scale together."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from voxlight.data.notes import Note
from voxlight.report.page import Answer, Page, Section
from voxlight.report.wording import ALPHA
from voxlight.results.saving import Result
from voxlight.results.scale.curves import HIGH_PASS, LOW_PASS, RANDOM, CurvesResult
from voxlight.results.scale.fields import FieldMap
from voxlight.results.scale.gratings import GratingsResult
from voxlight.results.scale.maps import MapTestsResult
from voxlight.results.versions import software_versions

PARTS = ("decoding", "biases", "binning", "removal", "filtering", "correlations", "dominance")
# The index and the variable of each feature's coarse map.
_COARSE = {"orientation": ("radial", "angle_deg"), "eye": ("nasotemporal", "hemifield")}
_EXPORTS = {
    "decoding": ("table", "responses", "comparisons"),
    "biases": ("table", "subjects"),
    "correlations": ("table", "subjects"),
    **dict.fromkeys(("binning", "removal", "filtering"), ("curves", "fits", "tests")),
}


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class SpatialScaleResult(Result):
    """What `spatial_scale` found in one subject, or `scale_group` in several.

    Attributes
    ----------
    decoding : GratingsResult
    biases : MapTestsResult
    binning, removal, filtering : CurvesResult
    correlations : MapTestsResult or None
        Of each region's preferences with the source region's, and with perceptual eye dominance.
    dominance : FieldMap or None
    notes, settings, versions
        As in `DecodingResult`.
    """

    decoding: GratingsResult
    biases: MapTestsResult
    binning: CurvesResult
    removal: CurvesResult
    filtering: CurvesResult
    correlations: MapTestsResult | None
    dominance: FieldMap | None
    notes: tuple[Note, ...]
    settings: dict[str, Any]
    versions: dict[str, str] = field(default_factory=software_versions)

    MAPS: ClassVar[tuple[str, ...]] = ()
    TABLES: ClassVar[tuple[str, ...]] = (
        "evidence",
        *(f"{part}_{name}" for part in _EXPORTS for name in _EXPORTS[part]),
    )

    @classmethod
    def of(cls, parts: Mapping[str, Any], notes: Sequence[Note], settings: dict[str, Any]) -> "SpatialScaleResult":
        """Gather the parts, and each of their notes once."""
        gathered = [note for part in parts.values() if part is not None for note in part.notes]
        return cls(**parts, notes=tuple(dict.fromkeys([*gathered, *notes])), settings=settings)

    def __getattr__(self, name: str) -> Any:
        """Give a part's table by the name of its file, such as ``binning_fits``."""
        if name not in self.TABLES[1:]:
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        part, _, table = name.partition("_")
        return getattr(getattr(self, part), table, None)

    @property
    def evidence(self) -> pd.DataFrame:
        """A row for each feature: what the indices, the binning and the filters say of a coarse map."""
        return pd.DataFrame([self._weigh(feature) for feature in self.decoding.table["feature"].unique()])

    def _weigh(self, feature: str) -> dict[str, Any]:
        def own(table: pd.DataFrame, key: str = "question", start: str = feature) -> pd.DataFrame:
            return table[table[key].str.startswith(start)]

        bias, variable = _COARSE[feature]
        indices = own(self.biases.table if self.biases.subjects is None else self.biases.subjects, "name", bias)
        tests, tau = own(self.binning.tests), own(self.filtering.unaltered)["tau"].mean()
        tests = tests[(tests["curve"] == variable) & (tests["against"] == RANDOM)]
        kept = own(self.filtering.curves).groupby(["curve", "level"])["tau"].mean() / (tau if tau > 0 else np.nan)
        n_biased = int(((indices["p_fdr"] < ALPHA) & (indices["index"] > 0)).sum())
        n_binned = int((tests["p_value"] < ALPHA).sum())
        return {
            "feature": feature,
            "accuracy": own(self.decoding.table)["accuracy"].mean(),
            "decoded": bool((own(self.decoding.table)["p_fdr"] < ALPHA).any()),
            "index": indices["index"].mean(),
            "n_biased": n_biased,
            "n_indices": len(indices),
            "bins_saved": 2 ** tests["difference"].mean(),
            "n_binned": n_binned,
            "n_binnings": len(tests),
            "low_pass_kept": kept[LOW_PASS].iloc[-1],
            "high_pass_kept": kept[HIGH_PASS].iloc[0],
            "coarse": 2 * n_biased > len(indices) and 2 * n_binned >= len(tests),
        }

    @property
    def answer(self) -> Answer:
        """The finding in a sentence."""
        rows, clauses, tested = self.evidence.to_dict("records"), [], self.decoding.table["p_value"].notna().any()
        otherwise = "was not shown to be decoded" if tested else "was decoded at {accuracy:.1%}, which was not tested"
        for row in rows:
            scale = "a coarse map is sufficient for it" if row["coarse"] else "no coarse map was shown to be sufficient"
            found = f"is decoded at {row['accuracy']:.1%}, and {scale}" if row["decoded"] else otherwise.format_map(row)
            clauses.append(f"{'Eye of origin' if row['feature'] == 'eye' else 'Orientation'} {found}.")
        detail = (
            "The coarse maps that were sought are a radial bias for orientation, and a nasotemporal one for the eye."
        )
        verdict: Any = (
            "significant" if any(row["decoded"] for row in rows) else "not significant" if tested else "not tested"
        )
        return Answer(verdict, " ".join(clauses), detail)

    def summary(self) -> dict[str, Any]:
        """Give the key numbers, which head ``summary.json``."""
        return {"evidence": self.evidence.to_dict("records")}

    def page(self) -> Page:
        """List what the report shows."""
        from voxlight.report.scale.tables import evidence_table

        evidence = self.evidence
        facts = {f"Accuracy for {row['feature']}": f"{row['accuracy']:.1%}" for row in evidence.to_dict("records")}
        facts["Subjects"] = str(len(self.settings.get("subjects", [None])))
        text = (
            "Three lines of evidence on whether decoding rests on a coarse map. The sections below give each in full."
        )
        sections = [section for name in PARTS if (part := getattr(self, name)) for section in part.page().sections]
        return Page(
            "Spatial scale", self.answer, facts, [Section("Overview", text, [evidence_table(evidence)]), *sections]
        )
