"""Saving a demo's result, with how it compares with the truth."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from voxlight.report.page import Page, Section
from voxlight.results.saving import Result, save_result


def save_demo(result: Result, out: Path, truth: Section, extra: Mapping[str, Any], page: Page | None = None) -> None:
    """Save a result whose report opens with a section on what was planted, and whose summary has ``extra``."""
    page = page or result.page()
    page = replace(page, title=f"Demo on simulated data. {page.title}", sections=[truth, *page.sections])
    save_result(result, out, page=page, extra=extra)
