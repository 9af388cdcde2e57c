"""The commands."""

import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from cyclopts import App, Parameter

import voxlight as vx
from voxlight.cli.inputs import Inputs
from voxlight.cli.options import Analysis, DemoPermutations, Out, Permutations, Regions
from voxlight.cli.spheres import Spheres
from voxlight.cli.terminal import exit_interrupted, interruptibly, printed_warnings, say
from voxlight.data.errors import InputError

_INPUTS, _ANALYSIS, _SPHERES, _TEST = Inputs(), Analysis(), Spheres(), Permutations()
_REGIONS, _DEMO_TEST = Regions(), DemoPermutations()

app = App(
    name="voxlight",
    help=vx.__doc__,
    version=vx.__version__,
    default_parameter=Parameter(negative=()),
    help_format="plaintext",
    suppress_keyboard_interrupt=False,
    result_action="return_none",
)


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command. The exit status is 1 for a fault in the input, 2 for one of usage, 130 after Ctrl-C."""
    try:
        with printed_warnings():
            app(arguments)
    except InputError as error:
        say(f"Error: {error}", error=True)
        sys.exit(1)
    except KeyboardInterrupt:
        exit_interrupted()


@app.command
def decode(
    *,
    inputs: Inputs = _INPUTS,
    analysis: Analysis = _ANALYSIS,
    regions: Regions = _REGIONS,
    test: Permutations = _TEST,
    out: Out,
) -> None:
    """Test whether a region carries information about the classes."""
    inputs.check()
    options = analysis.keywords() | test.keywords() | regions.keywords()
    kind = vx.RegionsResult if options["rois"] else vx.DecodingResult
    _analyse(kind, lambda: vx.decode(inputs.patterns(analysis.conditions()), **options), out)


@app.command
def searchlight(
    *,
    inputs: Inputs = _INPUTS,
    analysis: Analysis = _ANALYSIS,
    spheres: Spheres = _SPHERES,
    test: Permutations = _TEST,
    out: Out,
) -> None:
    """Map where the brain carries information about the classes."""
    inputs.check()
    options = analysis.keywords() | test.keywords() | spheres.keywords()
    _analyse(vx.SearchlightResult, lambda: vx.searchlight(inputs.patterns(analysis.conditions()), **options), out)


@app.command
def demo(study: str = "planted", /, *, test: DemoPermutations = _DEMO_TEST, out: Out = Path("demo-output")) -> None:
    """Simulate an experiment with a planted signal, and find it with a searchlight.

    Parameters
    ----------
    study
        Which demo to run.
    """
    from voxlight.study import demo as steps

    options = test.keywords()
    files = steps.prepare(study, out, seed=test.seed)
    say(f"Wrote {len(files.bold)} simulated runs to {files.mask.parent}, and now analysing them.", error=True)
    result = interruptibly(lambda: steps.analyse(files, **options))
    _conclude(result, out, steps.save(result, files, out).sentence)


def _analyse(kind: type, work: Callable[[], Any], out: Path) -> None:
    from voxlight.results.saving import check_destination

    check_destination(kind, out)
    result = interruptibly(work)
    _conclude(result, result.save(out))


def _conclude(result: Any, folder: Path, *more: str) -> None:
    from voxlight.report.answers import warning_count
    from voxlight.results.saving import REPORT

    answer = result.answer
    for line in (answer.sentence, answer.detail + warning_count(result.notes), *more):
        say(line)
    say(f"Report: {folder / REPORT}")
