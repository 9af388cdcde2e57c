"""The sentence that leads a report on any score."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from voxlight.report.answers import score_answer
from voxlight.report.page import Answer
from voxlight.report.wording import ALPHA


def places_answer(
    what: str, best: Mapping[str, Any], where: str, several: tuple[str, int | None] | None, settings: Mapping[str, Any]
) -> Answer:
    """Say what a score showed. With several tests, ``several`` counts them in words, and the significant ones."""
    score = f"the {settings['score']}" if settings["score"].islower() else settings["score"]
    chance = f"where chance is {round(best['chance'], 3) + 0.0:g}"
    stated = f"{score} {'peaked at' if several else 'was'} {best['score']:.3g}{f' {where}' * bool(where)}"
    answer = score_answer(what, stated + f", {chance}" * (settings["shuffle"] is not None), best["p_fwe"], settings)
    if several is None or several[1] is None:
        return answer
    count = f"Of {several[0]}, {several[1]:,} had FWE < {ALPHA}, and p is corrected over all."
    return replace(answer, detail=f"{count} The highest score is inflated by having been selected. {answer.detail}")
