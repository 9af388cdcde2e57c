"""Plain text out, and a prompt Ctrl-C."""

import logging
import os
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from typing import NoReturn, TypeVar

from voxlight.report.wording import printable

T = TypeVar("T")


def say(text: str, *, error: bool = False) -> None:
    """Print a line as it is: no markup, no control characters, and in any encoding."""
    stream = sys.stderr if error else sys.stdout
    encoding = stream.encoding or "utf-8"
    print(printable(text).encode(encoding, "backslashreplace").decode(encoding), file=stream, flush=True)


class _WarningPrinter(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(f"{record.levelname.capitalize()}: {record.getMessage()}", error=True)


@contextmanager
def printed_warnings() -> Iterator[None]:
    """Print voxlight's warnings as they arise."""
    logger, printer = logging.getLogger("voxlight"), _WarningPrinter(logging.WARNING)
    # It complains about its font cache, which users need do nothing about.
    logging.getLogger("matplotlib").setLevel(logging.ERROR)
    logger.addHandler(printer)
    try:
        yield
    finally:
        logger.removeHandler(printer)


def interruptibly(work: Callable[[], T]) -> T:
    """Do work that writes no files on another thread.

    Python sees Ctrl-C only between the main thread's steps, and one step of compiling or of linear
    algebra can last seconds.
    """
    pool = ThreadPoolExecutor(1)
    future = pool.submit(work)
    pool.shutdown(wait=False)
    while not future.done():
        wait([future], timeout=0.1)
    return future.result()


def exit_interrupted() -> NoReturn:
    """End the process at once. A normal exit would wait for busy threads."""
    from rich.console import Console

    Console(stderr=True).show_cursor()
    say("", error=True)
    say("Interrupted.", error=True)
    os._exit(130)
