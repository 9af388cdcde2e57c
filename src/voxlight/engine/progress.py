"""Time estimates and progress of long work, on standard error."""

import logging
import sys
from threading import current_thread
from time import monotonic

WORKER = "voxlight"
"""The name of the engine's threads."""
_LONG_S = 3.0
_LOG_EVERY_S = 10.0


def spell_time(seconds: float) -> str:
    """Spell a duration roughly.

    >>> spell_time(4.4), spell_time(200), spell_time(9000)
    ('4 s', '3 min', '2.5 h')
    """
    if seconds < 100:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"


class Progress:
    """Reports on work of many equal steps, if it is expected to be long or proves so.

    It is silent when the level of the "voxlight" logger is set above INFO.
    """

    def __init__(self, title: str, n_steps: int, guess_s: float) -> None:
        self._title, self._n_steps, self._guess_s = title, n_steps, guess_s
        self._silent = logging.getLogger("voxlight").level > logging.INFO or sys.stderr is None
        self._silent |= current_thread().name.startswith(WORKER)  # work within work that is already reported
        self._redraws = not self._silent and (sys.stderr.isatty() or "ipykernel" in sys.modules)
        self._done, self._announced, self._drawn = 0, False, False
        self._start = self._first_done = monotonic()
        self._due = self._start + (1.0 if guess_s >= _LONG_S else _LONG_S)

    def __enter__(self) -> "Progress":
        if self._guess_s >= _LONG_S:
            self._announce(f"estimated time about {spell_time(self._guess_s)}")
        return self

    def __exit__(self, error: object, *_: object) -> None:
        if self._announced and self._done == self._n_steps:
            self._write(f"100% done in {spell_time(monotonic() - self._start)}")
        if self._drawn:
            print(file=sys.stderr)

    def advance(self) -> None:
        """Count a finished step."""
        self._done += 1
        if self._done == 1:
            self._first_done = monotonic()
        self.show()

    def show(self) -> None:
        """Report, if it is time to."""
        now = monotonic()
        if now < self._due or self._done == self._n_steps:
            return
        # The first step may include compilation, so the pace is taken from those after it.
        if self._done > 1 and now > self._first_done + 0.5:
            left = spell_time((now - self._first_done) / (self._done - 1) * (self._n_steps - self._done))
            if not self._announced:
                self._announce(f"estimated time about {left} more")
            self._write(f"{100 * self._done // self._n_steps}% done, about {left} left")
            self._due = now + (0.25 if self._redraws else max(_LOG_EVERY_S, (now - self._start) / 10))
        elif not self._announced:
            self._announce(
                f"estimated time about {spell_time(self._guess_s)}, after up to a minute of compiling on first use"
            )

    def _announce(self, text: str) -> None:
        self._announced = True
        if not self._silent:
            print(f"{self._title}: {text}.", file=sys.stderr, flush=True)

    def _write(self, text: str) -> None:
        if not self._silent:
            self._drawn = self._redraws
            line, end = (f"\r  {text:<40}", "") if self._redraws else (f"  {text}", "\n")
            print(line, end=end, file=sys.stderr, flush=True)
