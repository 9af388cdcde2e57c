"""The sentence that a group's report leads with, and the claim that each test supports."""

from collections.abc import Mapping
from typing import Any

from voxlight.report.answers import verdict_of
from voxlight.report.page import Answer
from voxlight.report.wording import ALPHA, counted, p_text, percent, position, quoted

_SOME = "A significant result shows that some subjects in the population carry information, not that most do."
CLAIMS = {
    "signs": _SOME,
    "permutations": "A significant result shows that some of these subjects carry information, not that most do.",
    "prevalence": "A significant result shows that most subjects in the population carry information.",
    "between": "A significant result shows that the groups differ. Noise and head motion can make them differ too.",
    "paired": "A significant result shows that the two differ within subjects, on average.",
    "correlation": "A significant result shows an association across subjects, not a cause or a prediction.",
}


def spell_effect(value: float, settings: Mapping[str, Any]) -> str:
    """Write an effect as a correlation, as percentage points of accuracy, or in the data's units."""
    if settings["test"] == "correlation":
        return f"{value:.2f}"
    return f"{100 * value:.1f}" if settings["is_accuracy"] else f"{value:.3g}"


def name_effect(settings: Mapping[str, Any]) -> str:
    """Say what the effect is."""
    if settings["test"] == "correlation":
        return "partial r" if settings["covariates"] else "r"
    plain = "accuracy above chance" if settings["is_accuracy"] else "mean"
    pair = settings.get("groups") or settings.get("pair")
    name = " less ".join(map(quoted, pair)) if pair else plain
    return f"{name} (percentage points)" if settings["is_accuracy"] else name


def group_answer(summary: Mapping[str, Any], settings: Mapping[str, Any]) -> Answer:
    """Say what a group test found. Where it found nothing, bound the effect."""
    best, n_tested, noun = summary["best"], summary["n_tested"], "region" if "region" in summary["best"] else "voxel"
    verdict, what = verdict_of(best["p_fwe"], settings["smallest_p"]), _finding(settings)
    low, effect, high = (spell_effect(best[name], settings) for name in ("low", "effect", "high"))
    figures = f"{name_effect(settings)} was {effect} (95% interval {low} to {high}; p = {p_text(best['p_fwe'])})"
    if settings["test"] == "prevalence":
        figures = f"the mean {figures.replace('; p =', '; by the lowest subject, p =')}"
    scope = f"among {summary['n_subjects']} subjects"
    if n_tested > 1:
        place = _place(best)
        count = f"{summary['n_significant']:,} of " * (verdict == "significant") + counted(n_tested, noun)
        scope, figures = f"{scope}, in {count} (FWE < {ALPHA})", f"{place}, {figures}"
    lead = {"significant": "There is evidence", "not significant": "There is no evidence"}.get(
        verdict, "This test could not show"
    )
    detail = summary["claim"] if settings["is_accuracy"] or settings["test"] != "signs" else ""
    if verdict != "significant":
        each = f" in each {noun}" * (n_tested > 1)
        bound = spell_effect(summary["largest_bound"], settings)
        detail = f"With 95% confidence{each}, the size of the effect is below {bound}. {detail}"
    if best.get("prevalence", 0) > 0:
        detail += (
            f" With 95% confidence, more than {percent(best['prevalence'])} of the population carries information."
        )
    if n_tested > 1:
        detail += f" The best {noun}'s effect is inflated by having been selected."
    return Answer(verdict, f"{lead} that {what} {scope}: {figures}.", detail.strip())


def _place(best: Mapping[str, Any]) -> str:
    if "region" in best:
        return f"in region {quoted(best['region'])}"
    return f"at {position(best['position_mm'])}" if "position_mm" in best else f"at feature {best['feature']}"


def _finding(settings: Mapping[str, Any]) -> str:
    measure, test = "accuracy" if settings["is_accuracy"] else "the measure", settings["test"]
    if test == "between":
        return f"{measure} differs between {' and '.join(map(quoted, settings['groups']))}"
    if test == "paired":
        return f"{measure} differs between {' and '.join(map(quoted, settings['pair']))}"
    if test == "correlation":
        return f"{measure} correlates with {quoted(settings['score'])}"
    if test == "prevalence":
        return "most people carry information"
    return "accuracy is above chance" if settings["is_accuracy"] else "the mean is above 0"


def symptoms_answer(summary: Mapping[str, Any], settings: Mapping[str, Any]) -> Answer:
    """Say whether accuracy follows a score, and whether the univariate measure does."""
    best = summary["best"]
    verdict = verdict_of(best["accuracy_p_fwe"], 1 / (1 + settings["n_labelings"]))
    where = f"with {quoted(best['score'])} in region {quoted(best['region'])}"
    r = f"r = {best['accuracy_r']:.2f} in {best['n']} subjects, corrected p = {p_text(best['accuracy_p_fwe'])}"
    lead = (
        f"Accuracy correlates {where}"
        if verdict == "significant"
        else f"Accuracy is not shown to follow any score; it came closest {where}"
    )
    other = f"r = {best['univariate_r']:.2f} (corrected p = {p_text(best['univariate_p_fwe'])})"
    sentence = f"{lead} ({r}). For the univariate measure there, {other}."
    detail = (
        f"Williams's test of the difference between the two gives p = {p_text(best['williams_p'])}, uncorrected. "
        f"{CLAIMS['correlation']} The best r is inflated by having been selected."
    )
    return Answer(verdict, sentence, detail)
