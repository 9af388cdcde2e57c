"""Checking a study before it runs: every subject's faults, its design, and what it will cost."""

import logging
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

import voxlight as vx
from voxlight.data.errors import InputError
from voxlight.engine.progress import spell_time
from voxlight.engine.workers import Rehearsed, Workers, count_workers
from voxlight.io.bids import entities
from voxlight.io.datasets import KEYWORDS, find_runs, open_dataset
from voxlight.io.output import check_folder
from voxlight.report.wording import counted, p_text
from voxlight.study.catalogue import ESTIMATE
from voxlight.study.evaluation import Evaluator, is_used
from voxlight.study.file import read_study
from voxlight.study.inputs import files_of, resolve
from voxlight.study.ledger import Job, Ledger
from voxlight.study.publishing import COMMON_FILES
from voxlight.study.running import choose_subjects, list_jobs, study_subjects
from voxlight.study.validation import checked_options, function_of, validate

_BASE_BYTES, _THREAD_BYTES, _FOLDER_BYTES, _REPORT_S = 4e8, 5e7, 1.5e6, 4.0
_SEVERAL_SWEEPS = ("bilinear", "markers", "decode_invariant", "decode_gratings", "spatial_scale", "binning_curves")


@dataclass
class StudyCheck:
    """What a study would do. Printing it gives the whole account.

    Attributes
    ----------
    faults, warnings : list of str
    designs : dict
        For each job that has one, as in "sub-01 faces": its ``counts`` of class × run, and its ``settings``.
    n_jobs, n_done : int
    seconds, memory_bytes, disk_bytes : float
        Rough guesses for the jobs that are not done: the time on these workers, the peak memory, and the output with
        the most tiles that are kept at a time.
    """

    faults: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    designs: dict[str, dict[str, Any]] = field(default_factory=dict)
    n_jobs: int = 0
    n_done: int = 0
    seconds: float = 0
    memory_bytes: float = _BASE_BYTES
    disk_bytes: float = 0
    is_partial: bool = False
    """Whether some jobs could be costed only in part."""

    def lines(self) -> Iterator[str]:
        """Yield the account. Subjects with one design are shown together."""
        alike: dict[tuple[str, ...], list[str]] = {}
        for job, design in self.designs.items():
            owner, name = job.split(" ", 1)
            alike.setdefault((name, *_describe(design)), []).append(owner)
        for (name, *lines), owners in alike.items():
            yield from (f"{name}: {', '.join(owners)}", *(f"  {line}" for line in lines), "")
        yield from (f"Warning: {text}" for text in self.warnings)
        yield from (f"Fault: {text}" for text in self.faults)
        room = f"{self.memory_bytes / 1e9:.1f} GB of memory and {self.disk_bytes / 1e6:,.0f} MB of disk"
        cost = f"{spell_time(self.seconds)}, {room}"
        rest = f" The rest take {'at least' if self.is_partial else 'roughly'} {cost}." * (self.n_done < self.n_jobs)
        yield f"{counted(len(self.faults), 'fault')}. {self.n_done:,} of {counted(self.n_jobs, 'job')} are done.{rest}"

    def __repr__(self) -> str:
        return "\n".join(self.lines())


def check_study(
    path: str | os.PathLike[str], *, subjects: Iterable[Any] | None = None, workers: Any = None
) -> StudyCheck:
    """Read and check all of a study's input, and plan each analysis up to where its work begins. Nothing is written.

    The parameters are those of `run_study`. Faults of the file itself are raised, all at once.
    """
    study = read_study(path)
    validate(study)
    everyone = study_subjects(study)
    chosen, ledger = choose_subjects(subjects, everyone), Ledger(study, everyone)
    checker = _Checker(ledger, count_workers(workers))
    for subject in chosen:
        checker.check_subject(subject)
    if subjects is None:
        checker.check_groups()
    checker.found.n_jobs = len(list_jobs(ledger, chosen, with_groups=subjects is None))
    checker.found.disk_bytes += checker.most_tiles
    return checker.found


class _Waits(Exception):
    """A step needs a result that is not there yet."""


class _Checker:
    def __init__(self, ledger: Ledger, workers: Workers) -> None:
        self._ledger, self._workers, self.found, self.most_tiles = ledger, workers, StudyCheck(), 0.0
        self._evaluator = Evaluator(ledger, workers, self._stored)
        self._said: set[tuple[str | None, str]] = set()

    def check_subject(self, subject: str) -> None:
        n_bytes = 0
        for name, step in self._ledger.study.steps.items():
            if step.is_group or (not step.is_saved and not is_used(self._ledger, name)):
                continue
            with self._noting(job := Job(name, subject)):
                files_of(self._ledger.study, step, subject)
                if step.is_saved:
                    self._rehearse(job)
                else:
                    n_bytes += self._load(job)
        self.found.seconds += n_bytes / 3e7
        self.found.memory_bytes = max(
            self.found.memory_bytes, _BASE_BYTES + _THREAD_BYTES * self._workers + 2 * n_bytes
        )

    def check_groups(self) -> None:
        for name, step in self._ledger.study.steps.items():
            if not step.is_group:
                continue
            with self._noting(job := Job(name, None)):
                subjects = step.subjects or self._ledger.subjects
                options = resolve(self._ledger.study, step, checked_options(step), None, lambda *_: None)
                if len(subjects) < 2:
                    raise InputError(f"{step.place} needs at least 2 subjects, and has {len(subjects)}. Remove it.")
                if step.call in ("compare_groups", "correlate"):  # made-up values show the faults of the table
                    values = dict(zip(subjects, np.random.default_rng(0).random(len(subjects)).tolist(), strict=True))
                    function_of(step.call)(values, **options | {"correction": "max", "cluster_p": None})
                self._count(job)

    def _load(self, job: Job) -> int:
        """Make an unsaved step, and give the size of its data, unless it only passes them on."""
        try:
            value = self._evaluator.value(job)
        except InputError:
            if self._ledger.step(job).call in ("load_series", "load_bids"):
                self._load_each_run(job)
            raise
        step = self._ledger.step(job)
        if isinstance(value, vx.Series):
            return sum(run.data.nbytes for run in value.runs) * (step.call is not None)
        return value.data.nbytes if isinstance(value, vx.Patterns) and (step.call or job.name == ESTIMATE) else 0

    def _load_each_run(self, job: Job) -> None:
        """Loading stops at its first fault, so each run is tried alone."""
        call, options = self._ledger.step(job).call, self._evaluator.arguments(job)[1]
        if call == "load_bids":
            wanted = {key: options[word] for key, word in KEYWORDS.items() if word in options} | options.get(
                "select", {}
            )
            files = find_runs(open_dataset(options["folder"], options.get("derivatives")), wanted)[0]
            runs = [
                {KEYWORDS[key]: own for key, own in entities(file).items() if key in ("ses", "run")} for file in files
            ]
        else:
            n = len(options["bold"]) if isinstance(options["bold"], list) else 0
            lists = {
                key: own
                for key in ("bold", "events", "confounds", "censor")
                if isinstance(own := options.get(key), list)
            }
            whole = (
                "samples" in options
                or {len(own) for own in lists.values()} != {n}
                or not isinstance(options.get("events"), list)
            )
            runs = [] if whole else [{key: own[i] for key, own in lists.items()} for i in range(n)]
        for run in runs if len(runs) > 1 else ():
            with self._noting(job):
                function_of(str(call))(**options | run)

    def _rehearse(self, job: Job) -> None:
        facts: dict[str, Any] = {}
        try:
            self._evaluator.compute(job, Workers(self._workers, None, None, facts))
        except Rehearsed:
            self.found.is_partial |= self._ledger.step(job).call in _SEVERAL_SWEEPS
        except _Waits:
            self.found.is_partial = True
        if "settings" in facts:
            self.found.designs[str(job)] = {name: facts.get(name) for name in ("counts", "settings")}
        if self._count(job):
            n_sets, n_labelings = facts.get("n_sets", 1), facts.get("settings", {}).get("n_labelings", 0)
            self.found.seconds += facts.get("seconds", 0) / self._workers
            self.found.disk_bytes += n_sets * (4 * min(n_labelings, 100) + 100)
            is_accuracy = self._ledger.step(job).call not in ("rsa", "regress", "split_half")
            self.most_tiles = max(self.most_tiles, n_sets * (n_labelings + 1) * (2 if is_accuracy else 8))

    def _count(self, job: Job) -> bool:
        """Check a job's folder, and count it as done or as to do. Tell whether it is to do."""
        check_folder(self._ledger.study.out / job.folder, COMMON_FILES)
        try:
            is_done = self._ledger.is_done(job)
        except InputError:  # a subject's missing file, which has been reported
            is_done = False
        self.found.n_done += is_done
        self.found.seconds += _REPORT_S * (not is_done)
        self.found.disk_bytes += _FOLDER_BYTES * (not is_done)
        return not is_done

    def _stored(self, job: Job) -> Any:
        if not self._ledger.is_done(job):
            raise _Waits
        return vx.load_result(self._ledger.study.out / job.folder)

    @contextmanager
    def _noting(self, job: Job) -> Iterator[None]:
        """Note the faults and warnings of some work, once for each subject."""
        logger = logging.getLogger("voxlight")

        def note(text: str, into: list[str]) -> None:
            key = job.subject, re.sub(r"\[\d+\]", "", text)  # a run is "bold[2]" among others, and "bold" alone
            if key not in self._said:
                self._said.add(key)
                into.append(f"{job}: {text}")

        def catch(record: logging.LogRecord) -> bool:
            note(record.getMessage(), self.found.warnings)
            return False

        logger.addFilter(catch)
        try:
            yield
        except InputError as fault:
            note(str(fault), self.found.faults)
        except _Waits:
            self.found.is_partial = True
        finally:
            logger.removeFilter(catch)


def _describe(design: dict[str, Any]) -> list[str]:
    counts, settings = design["counts"], design["settings"]
    lines = (
        []
        if counts is None
        else pd.DataFrame(counts).sort_index().rename_axis(columns="class × run").to_string().splitlines()
    )
    if "n_folds" in settings:
        lines.append(f"Folds: {settings['n_folds']} ({settings['folds']}).")
    if settings["shuffle"] is None:
        return [*lines, "No permutations."]
    kind = "labelings, which is all that there are" if settings["exact"] else "random labelings"
    return [
        *lines,
        f"Shuffle: {settings['shuffle']}; {settings['n_labelings']:,} {kind}.",
        f"Smallest p: {p_text(settings['smallest_p'])}.",
    ]
