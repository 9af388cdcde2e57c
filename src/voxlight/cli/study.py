"""The commands for a study file."""

import sys
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import voxlight as vx
from voxlight.cli.options import Names
from voxlight.cli.terminal import interruptibly, say
from voxlight.data.errors import InputError

_FILE = Path("study.toml")


def init(bids: Path, /, *, file: Path = _FILE) -> None:
    """Write a study file for a BIDS folder, from what is found there.

    Parameters
    ----------
    bids
        The top folder of the data set.
    file
        The file to write. One that exists is never replaced.
    """
    from voxlight.study.starting import start_study

    for line in start_study(bids, file):
        say(line)


def check(study: Path = _FILE, /, *, subject: Names = None, workers: int | None = None) -> None:
    """Find every subject's faults, print the design, and estimate time, memory and disk.

    Parameters
    ----------
    study
        The study file.
    subject
        Check only these subjects.
    workers
        The number of threads to estimate for; all the cores available unless given.
    """
    found = interruptibly(lambda: vx.check_study(study, subjects=subject, workers=workers))
    for line in found.lines():
        say(line)
    if found.faults:
        sys.exit(1)


def run(
    study: Path = _FILE, /, *, subject: Names = None, workers: int | None = None, scheduler: str | None = None
) -> None:
    """Do what a study file asks for and is not yet done, and write one report.

    Parameters
    ----------
    study
        The study file.
    subject
        Do only these subjects, and no group steps, as a task of a job array does.
    workers
        How many threads to run; all the cores available unless given.
    scheduler
        The address of a Dask scheduler to compute on, in place of threads.
    """
    if scheduler is not None and workers is not None:
        raise InputError("Both --workers and --scheduler are given. Give one of them.")
    with ExitStack() as stack:
        own = workers if scheduler is None else stack.enter_context(_connect(scheduler))
        done = interruptibly(lambda: vx.run_study(study, subjects=subject, workers=own))
    say(f"{len(done.done):,} done, {len(done.skipped):,} already done, {len(done.failed):,} failed.")
    if done.report is not None:
        say(f"Report: {done.report}")
    if done.failed:
        raise InputError(f"These are not done: {', '.join(done.failed)}. Their faults are above, and in the report.")


def _connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError as error:
        raise InputError('--scheduler needs Dask. In voxlight\'s folder, run: pip install ".[cluster]"') from error
    try:
        return Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address!r} ({error}). Give it as tcp://HOST:PORT.") from error


COMMANDS: tuple[Callable[..., None], ...] = (init, check, run)
