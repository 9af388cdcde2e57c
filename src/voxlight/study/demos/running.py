"""Writing a demo's data and study file, and evaluating that in memory, without a report for every step."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from importlib import import_module, resources
from itertools import groupby
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import Any

from voxlight.data.errors import InputError, unknown
from voxlight.data.notes import Note
from voxlight.engine.threads import map_in_threads
from voxlight.engine.workers import count_workers
from voxlight.io.output import write_folder
from voxlight.results.saving import Result, check_destination
from voxlight.study.catalogue import ANALYSES, GROUPS, QUALITY
from voxlight.study.evaluation import Evaluator
from voxlight.study.file import read_study
from voxlight.study.ledger import Job, Ledger
from voxlight.study.running import list_jobs, study_subjects
from voxlight.study.validation import parameters_of

NAMES = ("planted", "symptoms", "whole-brain", "bilinear", "face-patches", "spatial-scale")
STUDY = "study.toml"
Results = dict[str, dict[Any, Any]]
"""By the name of the step, and then by subject. A group step's subject is None."""


@dataclass(frozen=True)
class Demo:
    """What a demo adds to its study file."""

    kind: type[Result]
    n_permutations: int
    """The number in the study file that ``--n-permutations`` replaces."""
    origin: str
    """A sentence for the methods of every result."""
    simulate: Callable[[int], dict[str, bytes]]
    """Makes the files of the folder data from a seed."""
    conclude: Callable[[Results, Path, int], tuple[Result, str]]
    """Saves the results in a folder, and gives the main one and how it compares with the truth of a seed."""
    fewest: Mapping[str, int] = field(default_factory=dict)
    """Tables of the study file that are left out with fewer permutations than these."""


def find_demo(name: str) -> Demo:
    """Give a demo by its name."""
    if name not in NAMES:
        raise unknown("demo", name, NAMES)
    return import_module(f"{__package__}.{name.replace('-', '_')}").DEMO


def write_demo(name: str, out: Path, *, n_permutations: int | None = None, seed: int = 0, device: str = "cpu") -> Path:
    """Write the simulated data and the study file, and give that file."""
    demo = find_demo(name)
    if device != "cpu" and name != NAMES[0]:
        raise InputError(f"This demo runs only on the CPU, and --device is {device!r}. Remove it.")
    check_destination(demo.kind, out)
    text = resources.files(__package__).joinpath(f"{name}.toml").read_text(encoding="utf-8")
    if n_permutations is not None:
        text = text.replace(f"permutations = {demo.n_permutations}\n", f"permutations = {n_permutations}\n")
        for table in (table for table, fewest in demo.fewest.items() if n_permutations < fewest):
            text = re.sub(rf"(?ms)^\[{re.escape(table)}\]$.*?\n\n", "", text)
    write_folder(out, {STUDY: _with_options(text, seed=seed, device=device).encode()}, manifest=".voxlight-study.json")
    folders: dict[PurePosixPath, dict[str, bytes]] = {}
    for path, content in demo.simulate(seed).items():
        folders.setdefault(PurePosixPath(path).parent, {})[PurePosixPath(path).name] = content
    for folder, files in folders.items():
        write_folder(out / "data" / folder, files, manifest=".voxlight-data.json")
    return out / STUDY


def _with_options(text: str, **options: Any) -> str:
    """Add options to each analysis that takes them, and has another default."""
    for call in (*ANALYSES, *GROUPS):
        if (line := f'call = "{call}"\n') in text:
            taken = parameters_of(call)
            changed = [name for name in options if name in taken and options[name] != taken[name].default]
            text = text.replace(line, line + "".join(f"{name} = {options[name]!r}\n" for name in changed))
    return text


def evaluate_demo(name: str, path: Path, workers: int | None = None) -> Results:
    """Give the result of each analysis and group step. Where there are enough subjects, each thread takes its own."""
    study, count, done = read_study(path), count_workers(workers), dict[Job, Any]()
    ledger, origin = Ledger(study, study_subjects(study)), Note("method", "input", find_demo(name).origin)

    def do(jobs: list[Job], workers: int) -> None:
        evaluator = Evaluator(ledger, workers, done.__getitem__)
        for job in jobs:
            result = evaluator.compute(job, workers)
            done[job] = replace(result, notes=(origin, *result.notes))

    jobs = [job for job in list_jobs(ledger, list(ledger.subjects), with_groups=True) if job.name != QUALITY]
    for is_group, own in groupby(jobs, lambda job: job.subject is None):
        by_subject = [list(each) for _, each in groupby(own, lambda job: job.subject)]
        if is_group or len(by_subject) < 3 * count:
            do([job for each in by_subject for job in each], count)
            continue
        tasks, n = (partial(do, each, 1) for each in by_subject), len(by_subject)
        with map_in_threads(tasks, n, count, f"Analysing {n} simulated subjects", 6.0 * n) as finished:
            list(finished)
    results: Results = {}
    for job in jobs:
        results.setdefault(job.name, {})[job.subject] = done[job]
    return results


def files_of(simulated: Any, folder: str = ".") -> dict[str, bytes]:
    """Give the files that a simulated data set writes, as they would be named in a folder, and for its subject."""
    subject = folder.partition("/")[0] if folder.startswith("sub-") else "sub-sim"
    with TemporaryDirectory() as scratch:
        simulated.write(scratch)
        paths = sorted(Path(scratch).glob("[!.]*"))
        return {f"{folder}/{path.name.replace('sub-sim', subject)}": path.read_bytes() for path in paths}
