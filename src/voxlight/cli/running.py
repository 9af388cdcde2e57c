"""The steps of every command: read, work, write, and say what was found."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from voxlight.cli.inputs import Inputs
from voxlight.cli.options import Labels
from voxlight.cli.terminal import interruptibly, say


def read_patterns(inputs: Inputs, analysis: Labels) -> Any:
    """Read the patterns, unless they chose their own mask."""
    from voxlight.analyses.regions import check_mask

    return check_mask(inputs.patterns(analysis.conditions()), inputs.mask, "The mask")


def write_files(work: Callable[[], Any], files: Callable[[Any], dict[str, bytes]], out: Path) -> Any:
    """Make something that is not a result, and write its files."""
    from voxlight.io.output import check_folder, write_folder

    check_folder(out, ["summary.json"])
    made = interruptibly(work)
    write_folder(out, files(made))
    return made


def analyse(kind: type, work: Callable[[], Any], out: Path) -> None:
    """Check the folder, run an analysis, save its result and print the finding."""
    from voxlight.results.saving import check_destination

    check_destination(kind, out)
    result = interruptibly(work)
    conclude(result, result.save(out))


def conclude(result: Any, folder: Path, *more: str) -> None:
    """Print the finding, and where its report is."""
    from voxlight.report.answers import warning_count
    from voxlight.results.saving import REPORT

    answer = result.answer
    for line in (answer.sentence, answer.detail + warning_count(result.notes), *more):
        say(line)
    say(f"Report: {folder / REPORT}")
