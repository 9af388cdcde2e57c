"""The commands for single units, beside voxels."""

from collections.abc import Callable

COMMANDS: tuple[Callable[..., None], ...] = ()
