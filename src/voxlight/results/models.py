"""The comparison of models across subjects."""

from dataclasses import dataclass, field
from typing import Any, ClassVar

import pandas as pd

from voxlight.data.notes import Note
from voxlight.data.rdms import RDMs
from voxlight.report.answers import score_answer
from voxlight.report.page import Answer, Page
from voxlight.report.wording import ALPHA, counted, p_text, quoted
from voxlight.results.saving import Result
from voxlight.results.versions import software_versions


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class ModelComparison(Result):
    """How well some models fitted a group's dissimilarities. A time bin counts as a region.

    Attributes
    ----------
    table : DataFrame
        For each ``model`` and ``region``: the mean ``score``; its ``effect`` above the subjects' own chance, with a 95%
        interval from ``low`` to ``high``; ``p_value`` and ``p_fwe``; and ``ceiling_low`` and ``ceiling_high``, which a
        regression lacks.
    pairs : DataFrame or None
        The same tests of the ``first`` model's score less the ``second``'s.
    scores : DataFrame
        Each subject's.
    rdms, models : RDMs
        The mean matrix of each region, and the first subject's models.
    """

    table: pd.DataFrame
    pairs: pd.DataFrame | None
    scores: pd.DataFrame
    rdms: RDMs
    models: RDMs | None
    notes: tuple[Note, ...]
    settings: dict[str, Any]
    versions: dict[str, str] = field(default_factory=software_versions)

    MAPS: ClassVar[tuple[str, ...]] = ()
    TABLES: ClassVar[tuple[str, ...]] = ("table", "pairs", "scores")

    @property
    def answer(self) -> Answer:
        """The finding in a sentence."""
        summary = self.summary()
        best, n_differing = summary["best"], summary["n_differing"]
        where = f" in {quoted(best['region'])}" * (len(self.rdms) > 1)
        score = (
            f"across {summary['n_subjects']} subjects, the mean {self.settings['score']}{where} was {best['score']:.3g}"
        )
        answer = score_answer(f"the structure in model {quoted(best['model'])}", score, best["p_fwe"], self.settings)
        detail = f"Of {counted(len(self.table), 'test')} of a model, {summary['n_significant']} had FWE < {ALPHA}."
        if self.pairs is not None:
            detail += f" Of {counted(len(self.pairs), 'difference')} between two models, {n_differing} did."
        return Answer(answer.verdict, answer.sentence, detail)

    def summary(self) -> dict[str, Any]:
        """Give the key numbers, which head ``summary.json``."""
        found = self.table["p_fwe"] < ALPHA
        among = self.table[found] if found.any() else self.table
        return {
            "n_subjects": self.scores["subject"].nunique(),
            "n_significant": int(found.sum()),
            "n_differing": None if self.pairs is None else int((self.pairs["p_fwe"] < ALPHA).sum()),
            "best": among.nlargest(1, "score").to_dict("records")[0],
        }

    def page(self) -> Page:
        """List what the report shows."""
        from voxlight.report.rsa import geometry_section, models_section

        summary = self.summary()
        best = summary["best"]
        facts = {"Subjects": str(summary["n_subjects"]), "Best mean score": f"{best['score']:.3f}"}
        if pd.notna(best["ceiling_low"]):
            facts["Noise ceiling there"] = "{ceiling_low:.2f} to {ceiling_high:.2f}".format_map(best)
        lead = "The subjects' mean" + f", in {quoted(best['region'])}" * (len(self.rdms) > 1) + "."
        body = [
            models_section(self.table, self.scores, self.pairs, self.settings["score"]),
            geometry_section(self.rdms, self.rdms.names.index(best["region"]), self.models, False, lead),
        ]
        return Page("Models across subjects", self.answer, facts | {"Corrected p": p_text(best["p_fwe"])}, body)
