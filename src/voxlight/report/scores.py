"""The sentence that leads a report on any score."""

from collections.abc import Mapping
from typing import Any

from voxlight.report.answers import _detail, _verdict
from voxlight.report.page import Answer
from voxlight.report.wording import p_text


def score_answer(what: str, score: str, p_value: float, settings: Mapping[str, Any]) -> Answer:
    """Say whether there is information about ``what``, given a clause that states the score."""
    verdict, tested = _verdict(p_value, settings), f"{score} (p = {p_text(p_value)})"
    sentence = {
        "significant": f"The patterns carry information about {what}: {tested}.",
        "not significant": f"There is no evidence of information about {what}: {tested}.",
        "inconclusive": f"This test could not reach significance for {what}: {tested}.",
        "not tested": f"For {what}, {score}; no permutations were run, so this is not tested.",
    }[verdict]
    return Answer(verdict, sentence, _detail(verdict, settings))
