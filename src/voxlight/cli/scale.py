"""The commands for the spatial scale of a signal."""

from collections.abc import Callable

COMMANDS: tuple[Callable[..., None], ...] = ()
