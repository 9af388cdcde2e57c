"""The command line. Nothing slow is imported until a command runs."""

from voxlight.cli.app import main

__all__ = ["main"]
