"""The commands."""

import atexit
import gc
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from cyclopts import App, Group, Parameter

import voxlight as vx
from voxlight.cli import bilinear, calibration, elimination, rsa, scale, study, units
from voxlight.cli.demos import demo
from voxlight.cli.groups import GroupQuestion, GroupTest, MarkerRecipe, Scores
from voxlight.cli.inputs import Inputs
from voxlight.cli.options import Analysis, Labels, Out, Permutations, Regions
from voxlight.cli.regions import RegionRecipe
from voxlight.cli.running import analyse, read_patterns, write_files
from voxlight.cli.spheres import Spheres
from voxlight.cli.terminal import exit_interrupted, interruptibly, printed_warnings, say
from voxlight.cli.univariate import Deconvolution, make_contrast, pattern_files, response_files
from voxlight.data.errors import InputError

_INPUTS, _ANALYSIS, _SPHERES, _TEST = Inputs(), Analysis(), Spheres(), Permutations()
_REGIONS = Regions()
_RECIPE, _DECONVOLUTION = RegionRecipe(), Deconvolution()
_QUESTION, _GROUP_TEST, _LABELS, _MARKERS = GroupQuestion(), GroupTest(), Labels(), MarkerRecipe()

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
    if arguments is None:  # the process is ours. Searching the libraries for garbage, also on exit, takes half a second
        gc.set_threshold(50_000)
        atexit.register(gc.freeze)
    try:
        with printed_warnings():
            app(arguments)
    except InputError as error:
        say(f"Error: {error}", error=True)
        sys.exit(1)
    except KeyboardInterrupt:
        exit_interrupted()


def decode(
    *,
    inputs: units.Decodable = units.DECODABLE,
    analysis: Analysis = _ANALYSIS,
    regions: Regions = _REGIONS,
    test: Permutations = _TEST,
    out: Out,
) -> None:
    """Test whether a region carries information about the classes."""
    inputs.check()
    options = analysis.keywords() | test.keywords() | regions.keywords()
    kind = vx.RegionsResult if options["rois"] else vx.DecodingResult
    analyse(kind, lambda: vx.decode(read_patterns(inputs, analysis), **options), out)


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
    analyse(vx.SearchlightResult, lambda: vx.searchlight(read_patterns(inputs, analysis), **options), out)


def estimate(*, inputs: Inputs = _INPUTS, out: Out) -> None:
    """Write the patterns that decode and searchlight would use, with maps of R² and SNR."""
    inputs.check()
    patterns = write_files(lambda: inputs.patterns(()), pattern_files, out)
    say("Wrote {:,} patterns of {:,} features to {}.".format(*patterns.data.shape, out))


def deconvolve(*, inputs: Inputs = _INPUTS, deconvolution: Deconvolution = _DECONVOLUTION, out: Out) -> None:
    """Estimate the time course of each condition's response, with standard errors."""
    responses = write_files(lambda: deconvolution.run(inputs), response_files, out)
    say(f"Wrote {len(responses.conditions)} time courses of {len(responses.lags_s)} lags to {out}.")


def contrast(weights: str, /, *, inputs: Inputs = _INPUTS, target: str = "condition", out: Out) -> None:
    """Map a univariate t contrast.

    Parameters
    ----------
    weights
        The contrast, in quotes: "face > house", "face, body > house", or "face" against the baseline.
    target
        The column of labels.
    """
    made = write_files(lambda: make_contrast(inputs, weights, target), lambda made: made.files(), out)
    count = f"{(made.p_value < 0.001).sum():,} of {len(made.t):,} features have p < 0.001, uncorrected"
    say(f"{made.name}: {count} ({made.dof:.0f} degrees of freedom). Maps: {out}")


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


def overlap(first: Path, second: Path, /) -> None:
    """Measure what two masks share."""
    found = vx.Region.from_mask(first, first).overlap(second)
    shares = f"{found.share_of_this:.1%} of {first.name} and {found.share_of_other:.1%} of {second.name}"
    say(f"They share {found.n_shared:,} features: {shares} (Dice {found.dice:.3f}).")


def group(
    results: list[Path], /, *, question: GroupQuestion = _QUESTION, test: GroupTest = _GROUP_TEST, out: Out
) -> None:
    """Test subjects' results together: against chance, between groups, in pairs, or against a score.

    Parameters
    ----------
    results
        Each subject's result folder or map. One that does not record its subject needs sub-<id> in its path.
    """
    analyse(vx.GroupResult, lambda: question.run(tuple(results), test), out)


def markers(
    *,
    inputs: Inputs = _INPUTS,
    labels: Labels = _LABELS,
    regions: Regions = _REGIONS,
    recipe: MarkerRecipe = _MARKERS,
    test: Permutations = _TEST,
    out: Out,
) -> None:
    """Measure one subject's regions as Coutanche et al. (2011) did, for the command symptoms."""
    inputs.check()
    options = test.on_cpu("markers") | regions.keywords() | recipe.keywords() | {"classes": labels.chosen()}
    if options["rois"] is None:
        raise InputError("Markers are measured in regions. Give --rois or --atlas.")
    analyse(vx.Markers, lambda: vx.markers(inputs.for_recipe() or read_patterns(inputs, labels), **options), out)


def symptoms(results: list[Path], /, *, scores: Scores, test: GroupTest = _GROUP_TEST, out: Out) -> None:
    """Relate subjects' markers to clinical scores.

    Parameters
    ----------
    results
        Each subject's folder from the command markers.
    """
    analyse(vx.SymptomsResult, lambda: vx.symptoms(results, **vars(scores), **vars(test)), out)


_TOPICS: dict[str, Sequence[Callable[..., None]]] = {
    "Start here": (demo, decode, searchlight, group, calibration.calibrate),
    "Whole studies": study.COMMANDS,
    "Patterns and regions": (estimate, deconvolve, contrast, region, overlap),
    "Similarity and regression": rsa.COMMANDS,
    "Symptoms, elimination, space and time": (
        markers,
        symptoms,
        elimination.eliminate,
        elimination.shared_areas,
        bilinear.bilinear,
    ),
    "Single units, time courses and tuning": units.COMMANDS,
    "Retinotopy and spatial scale": scale.COMMANDS,
}
for title, commands in _TOPICS.items():
    topic = Group.create_ordered(title)
    for place, command in enumerate(commands):
        app.command(command, group=topic, sort_key=place)
