"""The sentence that a report leads with. It claims no more than the test showed."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from voxlight.data.notes import Note
from voxlight.report.page import Answer, Verdict
from voxlight.report.wording import ALPHA, contrast, counted, p_text, percent, position, quoted

_UNTESTED = "Accuracy above chance is common in pure noise. Run permutations before drawing a conclusion."
_ABSENT = "This does not show that the information is absent: the data may be too few or too noisy."


def subject(classes: Sequence[str], settings: Mapping[str, Any]) -> str:
    """Name the information that was looked for."""
    across = settings.get("across")
    return contrast(classes, settings["target"]) + (f" that generalises across {quoted(across)}" if across else "")


def decoding_answer(what: str, accuracy: float, chance: float, p_value: float, settings: Mapping[str, Any]) -> Answer:
    """Say whether the classes in ``what`` could be decoded."""
    score = f"balanced accuracy was {percent(accuracy)}, where chance is {percent(chance)}"
    return score_answer(what, score, p_value, settings)


def score_answer(what: str, score: str, p_value: float, settings: Mapping[str, Any]) -> Answer:
    """Say whether there is information about ``what``, given a clause that states the score."""
    verdict, tested = verdict_of(p_value, settings.get("smallest_p", math.nan)), f"{score} (p = {p_text(p_value)})"
    sentence = {
        "significant": f"The patterns carry information about {what}: {tested}.",
        "not significant": f"There is no evidence of information about {what}: {tested}.",
        "inconclusive": f"This test could not reach significance for {what}: {tested}.",
        "not tested": f"For {what}, {score}; no permutations were run, so this is not tested.",
    }[verdict]
    return Answer(verdict, sentence, _detail(verdict, settings))


def searchlight_answer(what: str, summary: Mapping[str, Any], settings: Mapping[str, Any]) -> Answer:
    """Say where, if anywhere, the classes in ``what`` could be decoded."""
    peak = summary["peak"]
    place = f"at {position([peak['x_mm'], peak['y_mm'], peak['z_mm']])}"
    among = counted(summary["n_centers"], "searchlight centre")
    return series_answer(what, peak, place, summary["n_significant"], among, settings)


def regions_answer(what: str, summary: Mapping[str, Any], settings: Mapping[str, Any]) -> Answer:
    """Say in how many regions the classes in ``what`` could be decoded."""
    best, among = summary["best"], counted(summary["n_regions"], "region")
    return series_answer(
        what, best, f"in region {quoted(best['region'])}", summary["n_significant"], among, settings, "in"
    )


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


def judged(p: float, found: str, absent: str, settings: Mapping[str, Any]) -> Answer:
    """Give the sentence that a permutation test's p supports, for a finding that is not an accuracy."""
    verdict = verdict_of(p, settings.get("smallest_p", math.nan))
    if verdict == "not tested":
        return Answer(verdict, absent, "No permutations were run, so this is not tested.")
    return Answer(verdict, found if verdict == "significant" else absent, _detail(verdict, settings))


def series_answer(
    what: str,
    peak: Mapping[str, Any],
    place: str,
    n_found: int | None,
    among: str,
    settings: Mapping[str, Any],
    at: str = "at",
) -> Answer:
    """Say at how many centres, regions, times or sizes of a population the classes in ``what`` could be decoded."""
    verdict = verdict_of(peak["p_fwe"], settings.get("smallest_p", math.nan))
    best = f"balanced accuracy peaked at {percent(peak['accuracy'])} {place}"
    tested = f"{best}, with corrected p = {p_text(peak['p_fwe'])}"
    found = f"{n_found or 0:,} of {among}"
    sentence = {
        "significant": f"Information about {what} was found {at} {found} (FWE < {ALPHA}); {tested}.",
        "not significant": f"No evidence of information about {what} was found in {among} (FWE < {ALPHA}); {tested}.",
        "inconclusive": f"This test could not reach significance for {what} in {among}; {tested}.",
        "not tested": f"For {what}, {best} among {among}; no permutations were run, so this is not tested.",
    }[verdict]
    return Answer(verdict, sentence, _detail(verdict, settings))


def warning_count(notes: Sequence[Note]) -> str:
    """Give a sentence to follow an answer that is shown without its warnings, or nothing if it has none."""
    topics = [note.topic for note in notes if note.kind == "warning"]
    return f" Mind {counted(len(topics), 'warning')}: {', '.join(dict.fromkeys(topics))}." if topics else ""


def verdict_of(p: float, smallest_p: float) -> Verdict:
    """Judge a p-value, given the least that its test can give."""
    if math.isnan(p):
        return "not tested"
    if p < ALPHA:
        return "significant"
    return "not significant" if smallest_p < ALPHA else "inconclusive"


def _detail(verdict: Verdict, settings: Mapping[str, Any]) -> str:
    if verdict == "not tested":
        return _UNTESTED
    number = settings["n_labelings"]
    labelings = (
        f"every other labeling that the design allows ({number:,})"
        if settings["exact"]
        else counted(number, "random relabeling")
    )
    if settings.get("across") and settings.get("levels_in_turn", True):
        labelings += " for each level, which kept its true labels while the others were shuffled"
    test = f"The test used {labelings}, so p cannot be less than {p_text(settings['smallest_p'])}"
    if verdict == "inconclusive":
        fix = "more runs or samples" if settings["exact"] else "more permutations, or more runs"
        return f"{test}, and cannot fall below {ALPHA} however strong the effect. It needs {fix}."
    return f"{test}." if verdict == "significant" else f"{_ABSENT} {test}."
