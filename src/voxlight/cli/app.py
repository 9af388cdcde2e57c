"""The commands."""

import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from cyclopts import App, Parameter

import voxlight as vx
from voxlight.cli.inputs import Inputs
from voxlight.cli.options import Analysis, DemoPermutations, Out, Permutations, Regions
from voxlight.cli.regions import RegionRecipe
from voxlight.cli.spheres import Spheres
from voxlight.cli.terminal import exit_interrupted, interruptibly, printed_warnings, say
from voxlight.cli.univariate import Deconvolution, make_contrast, pattern_files, response_files
from voxlight.data.errors import InputError

_INPUTS, _ANALYSIS, _SPHERES, _TEST = Inputs(), Analysis(), Spheres(), Permutations()
_REGIONS, _DEMO_TEST = Regions(), DemoPermutations()
_RECIPE, _DECONVOLUTION = RegionRecipe(), Deconvolution()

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
    _analyse(kind, lambda: vx.decode(_patterns(inputs, analysis), **options), out)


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
    _analyse(
        vx.SearchlightResult, lambda: vx.searchlight(_patterns(inputs, analysis, options["centers"]), **options), out
    )


@app.command
def estimate(*, inputs: Inputs = _INPUTS, out: Out) -> None:
    """Write the patterns that decode and searchlight would use, with maps of R² and SNR."""
    inputs.check()
    patterns = _write(lambda: inputs.patterns(()), pattern_files, out)
    say("Wrote {:,} patterns of {:,} features to {}.".format(*patterns.data.shape, out))


@app.command
def deconvolve(*, inputs: Inputs = _INPUTS, deconvolution: Deconvolution = _DECONVOLUTION, out: Out) -> None:
    """Estimate the time course of each condition's response, with standard errors."""
    responses = _write(lambda: deconvolution.run(inputs), response_files, out)
    say(f"Wrote {len(responses.conditions)} time courses of {len(responses.lags_s)} lags to {out}.")


@app.command
def contrast(weights: str, /, *, inputs: Inputs = _INPUTS, target: str = "condition", out: Out) -> None:
    """Map a univariate t contrast.

    Parameters
    ----------
    weights
        The contrast, in quotes: "face > house", "face, body > house", or "face" against the baseline.
    target
        The column of labels.
    """
    made = _write(lambda: make_contrast(inputs, weights, target), lambda made: made.files(), out)
    count = f"{(made.p_value < 0.001).sum():,} of {len(made.t):,} features have p < 0.001, uncorrected"
    say(f"{made.name}: {count} ({made.dof:.0f} degrees of freedom). Maps: {out}")


@app.command
def region(*, inputs: Inputs = _INPUTS, recipe: RegionRecipe = _RECIPE, name: str = "region", out: Out) -> None:
    """Make a mask from coordinates, an atlas, a localiser or other masks.

    Parameters
    ----------
    name
        The name of its files. Regions of different names can share a folder.
    """
    from voxlight.analyses.region_files import check_region_folder

    check_region_folder(out, name)
    made = interruptibly(lambda: recipe.make(inputs))
    say(f"Wrote {name} to {made.save(out, name)}. Its {made.size:,} features are {made.origin}.")


@app.command
def overlap(first: Path, second: Path, /) -> None:
    """Measure what two masks share."""
    found = vx.Region.from_mask(first, first).overlap(second)
    shares = f"{found.share_of_this:.1%} of {first.name} and {found.share_of_other:.1%} of {second.name}"
    say(f"They share {found.n_shared:,} features: {shares} (Dice {found.dice:.3f}).")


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


def _patterns(inputs: Inputs, analysis: Analysis, centers: Any = None) -> Any:
    """Read the patterns, unless they chose their own mask or centres."""
    from voxlight.analyses.regions import check_mask

    patterns = inputs.patterns(analysis.conditions())
    for name, masks in (("The mask", inputs.mask), ("The region of the centres", centers)):
        for mask in masks if isinstance(masks, list | tuple) else [masks]:
            patterns = check_mask(patterns, mask, name)
    return patterns


def _write(work: Callable[[], Any], files: Callable[[Any], dict[str, bytes]], out: Path) -> Any:
    from voxlight.io.output import check_folder, write_folder

    check_folder(out, ["summary.json"])
    made = interruptibly(work)
    write_folder(out, files(made))
    return made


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
