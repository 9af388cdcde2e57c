"""What has been done: each result's folder, and the hash of the inputs, settings and version that it came from."""

import hashlib
import json
import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from voxlight import __version__
from voxlight.data.errors import InputError
from voxlight.io.output import is_whole
from voxlight.study.file import GROUP, Step, Study
from voxlight.study.inputs import files_of

PROVENANCE, WORK = "provenance.json", ".voxlight"


@dataclass(frozen=True)
class Job:
    """A step for one subject, or a group step."""

    name: str
    subject: str | None

    def __str__(self) -> str:
        return f"{'group' if self.subject is None else f'sub-{self.subject}'} {self.name.removeprefix(GROUP)}"

    @property
    def folder(self) -> Path:
        """Where its result lies, within the study's output."""
        owner = "group" if self.subject is None else f"sub-{self.subject}"
        return Path(owner, f"{owner}_desc-{self.name.removeprefix(GROUP)}")


class Ledger:
    """Hashes jobs. A file's content is hashed again only when its size or times have changed."""

    def __init__(self, study: Study, subjects: tuple[str, ...]) -> None:
        self.study, self.subjects = study, subjects
        self._records: dict[Job, dict[str, Any]] = {}
        self._known: dict[str, list[Any]] = {}
        self._has_news = False
        with suppress(OSError, ValueError, TypeError):
            self._known = dict(json.loads(self._cache.read_bytes()))

    @property
    def _cache(self) -> Path:
        return self.study.out / WORK / "hashes.json"

    def step(self, job: Job) -> Step:
        """Give what a job does."""
        return self.study.steps[job.name]

    def needs(self, job: Job) -> list[Job]:
        """List the jobs that it refers to. A group step refers to those of all its subjects."""
        return [each for name in self.step(job).needs for each in self.jobs(name, job)]

    def jobs(self, name: str, user: Job) -> list[Job]:
        """List the jobs that a step's name stands for, to another job."""
        if name.startswith(GROUP) or user.subject is not None:
            return [Job(name, None if name.startswith(GROUP) else user.subject)]
        return [Job(name, subject) for subject in self.step(user).subjects or self.subjects]

    def key(self, job: Job) -> str:
        """Hash all that a job's result depends on."""
        return str(self._record(job)["hash"])

    def provenance(self, job: Job) -> dict[str, Any]:
        """Describe a job, and each unsaved step behind it. A saved one is named by its folder and hash."""
        steps: dict[str, Any] = {}
        waiting = [job]
        while waiting:
            each = waiting.pop()
            if each != job and self.step(each).is_saved:
                steps[str(each)] = {"folder": each.folder.as_posix(), "hash": self.key(each)}
            elif str(each) not in steps:
                steps[str(each)] = self._record(each)
                waiting += self.needs(each)
        return {"hash": self.key(job), "voxlight": __version__, "study_file": self.study.path.name, "steps": steps}

    def is_done(self, job: Job) -> bool:
        """Tell whether a job's folder holds its whole result, for today's inputs and settings."""
        folder, key = self.study.out / job.folder, self.key(job)
        try:
            return json.loads((folder / PROVENANCE).read_bytes())["hash"] == key and is_whole(folder)
        except (OSError, ValueError, KeyError, TypeError):
            return False

    def remember(self) -> None:
        """Keep the files' hashes for the next run. Losing them costs only time."""
        if self._has_news:
            with suppress(OSError):
                draft = self._cache.with_suffix(f".{os.urandom(6).hex()}")
                draft.write_text(json.dumps(self._known))
                os.replace(draft, self._cache)
                self._has_news = False

    def _record(self, job: Job) -> dict[str, Any]:
        if job not in self._records:
            step = self.step(job)
            record = {
                "call": step.call,
                "of": step.of,
                "options": step.options,
                "files": dict(map(self._hash_file, files_of(self.study, step, job.subject))),
                "needs": {str(each): self.key(each) for each in self.needs(job)},
            }
            # The order of a table's keys can matter, as for the classes of a difference. That of the options cannot.
            text = json.dumps(
                [__version__, job.subject, record | {"options": sorted(step.options.items())}], default=str
            )
            self._records[job] = record | {"hash": hashlib.sha256(text.encode()).hexdigest()}
        return self._records[job]

    def _hash_file(self, path: Path) -> tuple[str, str]:
        name = os.path.relpath(path, self.study.path.parent).replace(os.sep, "/")
        try:
            status = path.stat()
            stamp = [status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino]
            if self._known.get(name, [])[:-1] != stamp:
                with path.open("rb") as file:
                    self._known[name], self._has_news = [*stamp, hashlib.file_digest(file, "sha256").hexdigest()], True
        except OSError as error:
            raise InputError(f"Cannot read {path}: {error.strerror}. Restore it, or in DataLad get it.") from error
        return name, self._known[name][-1]
