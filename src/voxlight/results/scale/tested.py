"""What results with a table of tests say of it."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from voxlight.report.page import Answer
from voxlight.report.wording import ALPHA


def count_tests(tests: pd.DataFrame) -> dict[str, int]:
    """Count the tests, those that are significant, and those that still are after the FDR."""
    counts = {"n_tests": tests["p_value"].notna(), "n_significant": tests["p_value"] < ALPHA}
    return {name: int(flags.sum()) for name, flags in (counts | {"n_significant_fdr": tests["p_fdr"] < ALPHA}).items()}


def count_facts(tests: pd.DataFrame, settings: Mapping[str, Any]) -> dict[str, str]:
    """Give those counts as a page's key figures."""
    n, plain, adjusted = count_tests(tests).values()
    facts = {f"p < {ALPHA}": f"{plain} of {n} tests", f"FDR < {ALPHA}": f"{adjusted} of {n} tests"}
    return facts | {"Subjects": str(len(settings.get("subjects", [None])))}


def answer_tests(tests: pd.DataFrame, finding: str, detail: str) -> Answer:
    """Say in how many tests something was found."""
    n, plain, adjusted = count_tests(tests).values()
    if not n:
        return Answer("not tested", f"It was not tested whether {finding[0].lower()}{finding[1:]}.", detail)
    sentence = f"{finding} in {adjusted} of {n} tests (FDR < {ALPHA})."
    detail += f" Without that adjustment, {plain} have p < {ALPHA}." * (plain != adjusted)
    return Answer("significant" if adjusted else "not significant", sentence, detail)
