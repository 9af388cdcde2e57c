"""A study's output: BIDS-style derivatives, and the pages that gather them.

Each result is saved with its figures as files, and with its page as JSON. The pages are put together from those.
"""

import hashlib
import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from voxlight import __version__
from voxlight.io.output import check_folder, is_whole, write_folder
from voxlight.report.page import Figure, describe_methods
from voxlight.study.file import Study
from voxlight.study.ledger import PROVENANCE, WORK, Job, Ledger

PAGE, REPORT = "page.json", "report.html"
COMMON_FILES = (PAGE, PROVENANCE, REPORT, "summary.json", "result.npz")
_DESCRIPTION, _PAGES, _STAMP = ".voxlight-dataset.json", ".voxlight-pages.json", ".voxlight-shown.txt"


def describe_dataset(study: Study) -> None:
    """Mark the output folder as a BIDS derivative. A folder that holds another data set is refused."""
    generator = {"Name": "voxlight", "Version": __version__, "Description": f"voxlight run {study.path.name}"}
    description = {"Name": study.name, "BIDSVersion": "1.9.0", "DatasetType": "derivative", "GeneratedBy": [generator]}
    name, content = "dataset_description.json", (json.dumps(description, indent=2) + "\n").encode()
    with suppress(OSError):
        if (study.out / name).read_bytes() == content and (study.out / WORK).is_dir():
            return
    check_folder(study.out, [REPORT], manifest=_PAGES)
    write_folder(
        study.out, {".bidsignore": b"*_desc-*/\ngroup/\n*.html\nquality.tsv\n", name: content}, manifest=_DESCRIPTION
    )
    (study.out / WORK).mkdir(exist_ok=True)


def save_job(result: Any, folder: Path, provenance: Mapping[str, Any]) -> None:
    """Save a result with its provenance, each figure as SVG and TSV, and a viewer for its main map."""
    from voxlight.io.output_formats import json_bytes, tsv_bytes
    from voxlight.report.canvas import exporting
    from voxlight.report.viewer import view_result
    from voxlight.results.saving import save_result

    with exporting():
        page = result.page()
    files: dict[str, bytes] = {}

    def export(block: Any) -> dict[str, Any]:
        if isinstance(block, Figure):
            drawing: Any = block.png
            block = replace(block, png=b"", stem=f"figure-{len(files) // 2 + 1}")
            files.update({f"{block.stem}.svg": drawing.svg, f"{block.stem}.tsv": tsv_bytes(drawing.table)})
            return {"kind": "Figure", **asdict(block), "png": ""}
        return {"kind": type(block).__name__, **asdict(block)}

    sections = [{"title": own.title, "text": own.text, "blocks": [*map(export, own.blocks)]} for own in page.sections]
    shown, viewer = view_result(result)
    described = asdict(replace(page, sections=[])) | {"sections": sections, "viewer": shown}
    described |= {"methods": describe_methods(result.notes, result.versions)}
    files |= {"viewer.html": viewer} if viewer else {}
    save_result(
        result, folder, page=page, more=files | {PAGE: json_bytes(described), PROVENANCE: json_bytes(provenance)}
    )


def write_pages(ledger: Ledger, jobs: Sequence[Job], faults: Mapping[Job, str], *, with_groups: bool) -> Path | None:
    """Write each subject's page and, with the groups, the study's report, where they would differ from the last."""
    out, name = ledger.study.out, ledger.study.name
    for subject in dict.fromkeys(job.subject for job in jobs if job.subject is not None):
        own = [job for job in jobs if job.subject == subject]
        if stamp := _stale(out / f"sub-{subject}", ledger, own, faults):
            from voxlight.study.pages import subject_page

            files = {REPORT: subject_page(out, name, own, faults), _STAMP: stamp}
            write_folder(out / f"sub-{subject}", files, manifest=_PAGES)
    if with_groups and (stamp := _stale(out, ledger, jobs, faults)):
        from voxlight.study.pages import study_files

        write_folder(out, study_files(out, name, jobs, faults) | {_STAMP: stamp}, manifest=_PAGES)
    return out / REPORT if with_groups else None


def _stale(folder: Path, ledger: Ledger, jobs: Sequence[Job], faults: Mapping[Job, str]) -> bytes | None:
    """Give the hash of what a page should show, unless it already does."""
    shown = [ledger.study.name, *((str(job), faults.get(job) or ledger.key(job)) for job in jobs)]
    stamp = hashlib.sha256(json.dumps(shown).encode()).hexdigest().encode()
    with suppress(OSError):
        if (folder / _STAMP).read_bytes() == stamp and is_whole(folder, _PAGES):
            return None
    return stamp
