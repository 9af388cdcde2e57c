"""The study's report and each subject's page, from what was saved with the results."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from voxlight import __version__
from voxlight.data.notes import Note
from voxlight.io.output_formats import tsv_bytes
from voxlight.report.page import Answer, Confusion, Figure, Page, Section, Table, fill
from voxlight.report.references import cited_in
from voxlight.study.catalogue import QUALITY
from voxlight.study.file import GROUP
from voxlight.study.ledger import Job
from voxlight.study.publishing import PAGE, REPORT

_BLOCKS = {kind.__name__: kind for kind in (Figure, Table, Confusion)}
_QUALITY = {
    "mean_fd_mm": "Mean motion (mm)",
    "max_fd_mm": "Most (mm)",
    "tsnr": "tSNR",
    "fsnr": "fSNR",
    "n_censored": "Censored volumes",
    "n_features": "Features",
    "n_dropped_features": "Dropped features",
    "n_trials": "Trials",
    "n_dropped_trials": "Dropped trials",
}


@dataclass(frozen=True)
class _Entry:
    name: str
    folder: str
    page: Page
    warnings: list[Note]
    viewer: str
    methods: str
    summary: dict[str, Any]


def subject_page(out: Path, study: str, jobs: Sequence[Job], faults: Mapping[Job, str]) -> bytes:
    """Show all of one subject's results, with the quality check last."""
    done = sorted((job for job in jobs if job not in faults), key=lambda job: job.name == QUALITY)
    entries = [_read(out, job, job.folder.name) for job in done]
    return _fill(f"Subject {jobs[0].subject}", study, entries, {job: faults[job] for job in jobs if job in faults})


def study_files(out: Path, study: str, jobs: Sequence[Job], faults: Mapping[Job, str]) -> dict[str, bytes]:
    """Make the report, with the groups' results first, and the table of quality."""
    entries = {job: _read(out, job, job.folder.as_posix()) for job in jobs if job not in faults}
    subjects = list(dict.fromkeys(job.subject for job in jobs if job.subject is not None))
    names = list(dict.fromkeys(job.name for job in jobs if job.subject is not None and job.name != QUALITY))
    links = [f"sub-{subject}/{REPORT}" for subject in subjects]
    rows = [[f"sub-{subject}", *(_cell(entries.get(Job(name, subject))) for name in names)] for subject in subjects]
    text = "Each subject's own test, which is not corrected over subjects. A name leads to the subject's page."
    tables = [(Section("Each subject", text, [Table(["Subject", *names], rows)]), links)]
    checked = (getattr(entries.get(Job(QUALITY, subject)), "summary", {}) for subject in subjects)
    quality = pd.DataFrame(checked, pd.Index([row[0] for row in rows], name="participant_id")).filter(_QUALITY)
    if len(shown := quality.dropna(axis="columns", how="all").astype(float).T):
        rows = [
            [name, *("" if pd.isna(x) else f"{x:,.0f}" if x >= 100 else f"{x:.3g}" for x in own)]
            for name, own in shown.items()
        ]
        text = "Motion is framewise displacement, where the confounds tell it. The numbers are in quality.tsv."
        tables.append(
            (Section("Quality", text, [Table(["Subject", *map(_QUALITY.__getitem__, shown.index)], rows)]), links)
        )
    firsts = {job.name: job for job in reversed(entries) if job.name != QUALITY}
    methods = [(str(job), entry.methods) for job, entry in entries.items() if firsts.get(job.name) == job]
    lone = subjects[0] if len(subjects) == 1 else None  # who then stands in for the group
    groups = [entry for job, entry in entries.items() if job.subject in (None, lone) and job.name != QUALITY]
    return {"quality.tsv": tsv_bytes(quality), REPORT: _fill(study, "", groups, faults, tables, methods)}


def _fill(title: str, up: str, entries: Any, faults: Mapping[Job, str], tables: Any = (), methods: Any = ()) -> bytes:
    by_fault: dict[tuple[Any, str], list[str]] = {}
    for job, fault in faults.items():
        by_fault.setdefault((job.subject, fault), []).append(str(job))
    return fill(
        "study.html",
        title=title,
        up=up,
        entries=entries,
        faults=[f"{', '.join(names)}: {fault}" for (_, fault), names in by_fault.items()],
        tables=tables,
        methods=methods,
        references=cited_in(text for _, text in methods),
        version=__version__,
    ).encode()


def _read(out: Path, job: Job, link: str) -> _Entry:
    saved, summary = (json.loads((out / job.folder / name).read_bytes()) for name in (PAGE, "summary.json"))
    sections = [
        Section(own["title"], own["text"], [_BLOCKS[block.pop("kind")](**block) for block in own["blocks"]])
        for own in saved["sections"]
    ]
    page = Page(saved["title"], Answer(**saved["answer"]), saved["facts"], sections)
    warnings = [Note(**note) for note in summary["notes"] if note["kind"] == "warning"]
    return _Entry(job.name.removeprefix(GROUP), link, page, warnings, saved["viewer"], saved["methods"], summary)


def _cell(entry: _Entry | None) -> str:
    if entry is None:
        return "not done"
    first = "".join(f"{name}: {value}; " for name, value in list(entry.page.facts.items())[:1])
    return f"{first}{entry.page.answer.verdict}{'; has warnings' * bool(entry.warnings)}"
