"""The command that checks a test on the user's own design and noise."""

from dataclasses import dataclass
from typing import Annotated

from cyclopts import Parameter

import voxlight as vx
from voxlight.cli.inputs import Inputs
from voxlight.cli.options import TEST, Analysis, Out, Regions
from voxlight.cli.running import analyse, read_patterns
from voxlight.cli.spheres import Spheres


@Parameter(name="*", group=TEST)
@dataclass(frozen=True, kw_only=True)
class Simulations:
    """The simulated data sets.

    Parameters
    ----------
    effect_sizes
        Cohen's d for one voxel, at which to measure the power; three that suit the design unless given.
    n_sets
        How many data sets have no effect; 1,000 unless given, or 200 for a searchlight. Each effect gets a fifth.
    n_permutations
        How many times to shuffle the labels of each data set.
    seed
        The seed of all that is random. The same seed gives the same result.
    workers
        How many threads to run; all the cores available unless given.
    """

    effect_sizes: Annotated[tuple[float, ...] | None, Parameter(consume_multiple=(1, None), json_list=False)] = None
    n_sets: int | None = None
    n_permutations: int = 99
    seed: int = 0
    workers: int | None = None


_INPUTS, _ANALYSIS, _REGIONS, _SPHERES, _SIMULATIONS = Inputs(), Analysis(), Regions(), Spheres(), Simulations()


def calibrate(
    *,
    inputs: Inputs = _INPUTS,
    analysis: Analysis = _ANALYSIS,
    regions: Regions = _REGIONS,
    spheres: Spheres = _SPHERES,
    simulations: Simulations = _SIMULATIONS,
    out: Out,
) -> None:
    """Measure the false-positive rate and power of decode, or with a radius of searchlight, on your own design."""
    inputs.check()
    options = analysis.keywords() | regions.keywords() | spheres.keywords() | vars(simulations)
    analyse(vx.CalibrationResult, lambda: vx.calibrate(read_patterns(inputs, analysis), **options), out)
