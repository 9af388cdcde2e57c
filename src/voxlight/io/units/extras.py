"""The libraries that only spike files need."""

from importlib import import_module
from pathlib import Path
from typing import Any

from voxlight.data.errors import InputError


def require(library: str, path: Path) -> Any:
    """Import a library of the extra "ephys", or say how to get it."""
    try:
        return import_module(library)
    except ImportError as error:
        raise InputError(f"Reading {path} needs {library}. Install it with: pip install 'voxlight[ephys]'") from error
