"""Running a study: only what is not done, with nothing lost when it is killed."""

import logging
import os
import shutil
import sys
import traceback
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

import voxlight as vx
from voxlight.data.errors import InputError, unknown
from voxlight.io.output import check_folder, clear_leftovers
from voxlight.report.wording import counted, printable
from voxlight.study import publishing
from voxlight.study.file import Study, label, read_study
from voxlight.study.inputs import find_subjects
from voxlight.study.ledger import WORK, Job, Ledger


@dataclass
class StudyRun:
    """What a run did. Jobs are named as in "sub-01 faces" and "group faces".

    Attributes
    ----------
    done, skipped : list of str
        The jobs that were computed, and those that already had been.
    failed : dict
        The fault of each job that failed, or that waits for one that did.
    report : Path or None
        The study's report. A run of some subjects writes only their pages.
    """

    done: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    failed: dict[str, str] = field(default_factory=dict)
    report: Path | None = None

    def __repr__(self) -> str:
        return f"StudyRun({len(self.done)} done, {len(self.skipped)} skipped, {len(self.failed)} failed)"


def run_study(path: str | os.PathLike[str], *, subjects: Iterable[Any] | None = None, workers: Any = None) -> StudyRun:
    """Do what a study file asks for and is not yet done, and write its report.

    Parameters
    ----------
    path : path
        The study file.
    subjects : list, optional
        Do only these subjects' analyses, and no group steps, as one task of a job array does.
    workers : int or dask.distributed.Client, optional

    Returns
    -------
    run : StudyRun
        One subject's fault stops no other, and is listed in ``failed``.
    """
    study = read_study(path)
    everyone = study_subjects(study)
    chosen = choose_subjects(subjects, everyone)
    runner = _Runner(Ledger(study, everyone), workers)
    jobs = list_jobs(runner.ledger, chosen, with_groups=subjects is None)
    if not all(map(runner.is_done, jobs)):
        runner.prepare()
    publishing.describe_dataset(study)
    # What another run is busy with is left for last.
    for job in [job for job in jobs if not runner.attempt(job, wait=False)]:
        runner.attempt(job, wait=True)
    runner.ledger.remember()
    with FileLock(study.out / WORK / "report.lock"):
        runner.run.report = publishing.write_pages(runner.ledger, jobs, runner.faults, with_groups=subjects is None)
    runner.run.failed = {str(job): fault for job, fault in runner.faults.items()}
    return runner.run


def study_subjects(study: Study) -> tuple[str, ...]:
    """Find the subjects, and check those that group steps name."""
    try:
        everyone = find_subjects(study)
    except InputError:
        from voxlight.study.validation import validate

        validate(study)  # a mistyped key explains more than what follows from it
        raise
    for step in study.steps.values():
        choose_subjects(step.subjects, everyone)
    return everyone


def choose_subjects(wanted: Iterable[Any] | None, everyone: tuple[str, ...]) -> list[str]:
    """Spell some subjects as the study does. A number from a job array needs no zeros in front."""
    if wanted is None:
        return list(everyone)
    chosen = []
    for text in map(label, [wanted] if isinstance(wanted, str | int) else wanted):
        alike = [own for own in everyone if own.isdecimal() and text.isdecimal() and int(own) == int(text)]
        if text not in everyone and len(alike) != 1:
            raise unknown("subject", text, everyone, "the study")
        chosen.append(text if text in everyone else alike[0])
    return list(dict.fromkeys(chosen))


def list_jobs(ledger: Ledger, subjects: list[str], *, with_groups: bool) -> list[Job]:
    """List the saved steps subject by subject. Those that need a group step come in a round after it."""
    steps, rounds = ledger.study.steps, dict[str, int]()
    for name, step in steps.items():
        rounds[name] = max((rounds[other] + steps[other].is_group for other in step.needs), default=0)
    jobs = []
    for number in range(max(rounds.values(), default=0) + 1):
        own = [step for name, step in steps.items() if step.is_saved and rounds[name] == number]
        jobs += [Job(step.name, subject) for subject in subjects for step in own if not step.is_group]
        jobs += [Job(step.name, None) for step in own if step.is_group and with_groups]
    return jobs


class _Runner:
    def __init__(self, ledger: Ledger, workers: Any) -> None:
        self.ledger, self._given, self.run = ledger, workers, StudyRun()
        self.faults: dict[Job, str] = {}
        self._busy: set[Job] = set()

    def prepare(self) -> None:
        """Check the options. That imports the analyses, so it waits until there is something to do."""
        from voxlight.engine.workers import count_workers
        from voxlight.study.validation import validate

        validate(self.ledger.study)
        self._given = count_workers(self._given)

    @cached_property
    def _evaluator(self) -> Any:
        from voxlight.study.evaluation import Evaluator

        self.prepare()
        return Evaluator(self.ledger, self._given, lambda job: vx.load_result(self.ledger.study.out / job.folder))

    def is_done(self, job: Job) -> bool:
        try:
            return self.ledger.is_done(job)
        except InputError:
            return False

    def attempt(self, job: Job, *, wait: bool) -> bool:
        """Do a job unless it is done, and tell whether that is settled. It is not if another run has it."""
        if self.is_done(job):
            self.run.skipped.append(str(job))
            return True
        before = self._saved_needs(job)
        if not wait and self._busy.intersection(before):
            self._busy.add(job)
            return False
        try:
            if lacking := [each for each in before if not self.is_done(each)]:
                raise InputError(_waits_for(lacking, self.faults))
            with FileLock(self._work(job, ".lock"), timeout=-1 if wait else 0):
                if self.ledger.is_done(job):
                    self.run.skipped.append(str(job))
                else:
                    self._do(job)
        except Timeout:
            self._busy.add(job)
            return False
        except Exception as error:
            self._fail(job, error)
        return True

    def _do(self, job: Job) -> None:
        from voxlight.engine.tiles import TileStore
        from voxlight.engine.workers import Workers

        evaluator, folder, tiles = self._evaluator, self.ledger.study.out / job.folder, self._work(job, "")
        self.ledger.remember()
        _say(f"{job} ...")
        check_folder(folder, publishing.COMMON_FILES)
        store = TileStore(tiles / self.ledger.key(job)[:20])
        for stale in set(tiles.glob("*")) - {store.folder}:
            shutil.rmtree(stale, ignore_errors=True)
        result = evaluator.compute(job, Workers(self._given, self._given.client, store))
        publishing.save_job(result, folder, self.ledger.provenance(job))
        clear_leftovers(folder)
        shutil.rmtree(tiles, ignore_errors=True)
        self.run.done.append(str(job))

    def _fail(self, job: Job, error: Exception) -> None:
        fault = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
        if not isinstance(error, InputError | OSError | MemoryError):
            traceback.print_exception(error)
        if fault not in [own for other, own in self.faults.items() if other.subject == job.subject]:
            _say(f"{job} failed: {fault}")
        self.faults[job] = fault

    def _saved_needs(self, job: Job) -> list[Job]:
        each = ([own] if self.ledger.step(own).is_saved else self._saved_needs(own) for own in self.ledger.needs(job))
        return list(dict.fromkeys(own for needs in each for own in needs))

    def _work(self, job: Job, ending: str) -> Path:
        return self.ledger.study.out / WORK / f"{job.folder.name}{ending}"


def _waits_for(lacking: list[Job], faults: dict[Job, str]) -> str:
    more = f" and {counted(len(lacking) - 1, 'other')}" * (len(lacking) > 1)
    if lacking[0] not in faults:
        return f"It needs {lacking[0]}{more}. Run the study without --subject first."
    return f"It needs {lacking[0]}{more}, which failed. Mend that, or leave the subject out of subjects."


def _say(text: str) -> None:
    if logging.getLogger("voxlight").level <= logging.INFO:
        print(printable(text), file=sys.stderr, flush=True)
