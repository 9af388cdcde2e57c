"""The commands for the spatial scale of a signal."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

import voxlight as vx
from voxlight.cli import retinotopy
from voxlight.cli.estimation import Counts, Numbers
from voxlight.cli.inputs import Inputs
from voxlight.cli.options import ANALYSIS, Names, Out, Permutations
from voxlight.cli.running import analyse, read_patterns
from voxlight.cli.scale_options import (
    Areas,
    CurveAnalysis,
    Draws,
    Gratings,
    Maps,
    Rivalry,
    Trials,
    curve_arguments,
    read_field_map,
    recipe_series,
)
from voxlight.data.errors import InputError

_INPUTS, _ANALYSIS, _AREAS, _TRIALS, _MAPS = Inputs(), CurveAnalysis(), Areas(), Trials(), Maps()
_TEST, _GRATINGS = Permutations(), Gratings()
_VARIABLES = (
    "Names from --retinotopy or --maps; x_mm, y_mm, z_mm or position; radial; or preference, or preference:REGION, "
    "which each training fold learns."
)
Variables = Annotated[Names, Parameter(group=ANALYSIS, help=_VARIABLES)]
Widths = Annotated[Numbers, Parameter(group=ANALYSIS, help="The filters' widths; 13 from 2.2 to 25 unless given.")]
Thresholds = Annotated[Numbers, Parameter(group=ANALYSIS, help="The R² thresholds; 9 from 0.3 to 0.7 unless given.")]
Bins = Annotated[Counts, Parameter(group=ANALYSIS, help="The numbers of bins; 1, 2, 4 and so on to 1024 unless given.")]
Independent = Annotated[
    bool, Parameter(group=ANALYSIS, help="State that no label of the decoded runs went into any of the maps.")
]


def _given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def _variables(names: Any, dominance: Path | None, flag: str) -> list[Any]:
    if not (names or dominance):
        raise InputError(f"{flag} is missing. {_VARIABLES}")
    return [*(names or ()), *([read_field_map(dominance)] if dominance else [])]


def gratings(
    *,
    inputs: Inputs = _INPUTS,
    recipe: Gratings = _GRATINGS,
    areas: Areas = _AREAS,
    test: Permutations = _TEST,
    out: Out,
) -> None:
    """Decode orientation and eye of origin in each region, as Larsson et al. (2017) did."""
    inputs.check()
    options = recipe.keywords() | areas.keywords() | test.on_cpu("gratings")
    analyse(
        vx.GratingsResult,
        lambda: vx.decode_gratings(inputs.for_recipe() or read_patterns(inputs, _ANALYSIS), **options),
        out,
    )


def binning(
    *,
    inputs: Inputs = _INPUTS,
    by: Variables = None,
    n_bins: Bins = None,
    n_random: Draws = 100,
    independent_maps: Independent = False,
    analysis: CurveAnalysis = _ANALYSIS,
    areas: Areas = _AREAS,
    trials: Trials = _TRIALS,
    maps: Maps = _MAPS,
    dominance: Rivalry = None,
    test: Permutations = _TEST,
    out: Out,
) -> None:
    """Test whether a coarse map is sufficient for decoding, by averaging voxels in bins of it."""
    own = _given(by=_variables(by, dominance, "--by"), n_bins=n_bins, n_random=n_random)
    own["independent_maps"] = independent_maps
    shared = inputs, analysis, areas, trials, maps, test
    analyse(vx.CurvesResult, lambda: vx.binning_curves(**curve_arguments(*shared), **own), out)


def removal(
    *,
    inputs: Inputs = _INPUTS,
    remove: Variables = None,
    r2_thresholds: Thresholds = None,
    n_random: Draws = 100,
    independent_maps: Independent = False,
    analysis: CurveAnalysis = _ANALYSIS,
    areas: Areas = _AREAS,
    trials: Trials = _TRIALS,
    maps: Maps = _MAPS,
    dominance: Rivalry = None,
    test: Permutations = _TEST,
    out: Out,
) -> None:
    """Test whether a coarse map is necessary for decoding, by regressing it out of each pattern."""
    if areas.min_r2 is not None:
        raise InputError("--min-r2 does not apply to removal, which sweeps --r2-thresholds. Remove it.")
    own = _given(remove=_variables(remove, dominance, "--remove"), r2_thresholds=r2_thresholds, n_random=n_random)
    own["independent_maps"] = independent_maps
    shared = inputs, analysis, areas, trials, maps, test
    analyse(vx.CurvesResult, lambda: vx.removal_curves(**curve_arguments(*shared), **own), out)


def filtering(
    *,
    inputs: Inputs = _INPUTS,
    fwhm_mm: Widths = None,
    analysis: CurveAnalysis = _ANALYSIS,
    areas: Areas = _AREAS,
    trials: Trials = _TRIALS,
    maps: Maps = _MAPS,
    test: Permutations = _TEST,
    out: Out,
) -> None:
    """Decode after low-pass and high-pass spatial filters of each width."""
    shared = inputs, analysis, areas, trials, maps, test
    analyse(vx.CurvesResult, lambda: vx.filter_curves(**curve_arguments(*shared), **_given(fwhm_mm=fwhm_mm)), out)


def spatial_scale(
    *,
    inputs: Inputs = _INPUTS,
    recipe: Gratings = _GRATINGS,
    areas: Areas = _AREAS,
    source: Annotated[str | None, Parameter(group=ANALYSIS)] = None,
    r2_thresholds: Thresholds = None,
    fwhm_mm: Widths = None,
    n_random: Draws = 100,
    maps: Maps = _MAPS,
    dominance: Rivalry = None,
    test: Permutations = _TEST,
    out: Out,
) -> None:
    """Run every analysis of Larsson et al. (2017) on one subject.

    Parameters
    ----------
    source
        The region whose preferences the others may inherit; the first unless given.
    """
    inputs.check()
    if len(sources := maps.sources()) != 1:
        raise InputError(
            "spatial-scale needs one retinotopy. Give --retinotopy, or --maps with angle and eccentricity."
        )
    options = recipe.keywords() | areas.keywords() | test.on_cpu("spatial-scale") | sources[0][1]
    options |= _given(dominance=read_field_map(dominance), source=source, r2_thresholds=r2_thresholds, fwhm_mm=fwhm_mm)
    options |= {"maps": sources[0][0], "n_random": n_random}
    analyse(vx.SpatialScaleResult, lambda: vx.spatial_scale(recipe_series(inputs, "spatial-scale"), **options), out)


def scale_group(
    results: list[Path],
    /,
    *,
    pairs: Names = None,
    resample: Literal["subjects", "folds"] = "subjects",
    n_resamples: int = 10_000,
    seed: int = 0,
    out: Out,
) -> None:
    """Average subjects' analyses of spatial scale, with 95% intervals and resampling tests.

    Parameters
    ----------
    results
        Each subject's folder, all from one command. One that does not record its subject needs sub-<id> in its path.
    pairs
        More curves to test against each other, each in quotes, as in "angle_deg < eccentricity_deg".
    resample
        What is resampled. folds is the paper's procedure, whose p-values are too small.
    n_resamples
        How many resamples make a test.
    seed
        The seed of the resamples.
    """
    named = [[name.strip() for name in text.split("<")] for text in pairs or ()]
    if any(len(pair) != 2 for pair in named):
        raise InputError(
            'Write each of --pairs in quotes, lower threshold first, as in "angle_deg < eccentricity_deg".'
        )
    options = {"pairs": named, "resample": resample, "n_resamples": n_resamples, "seed": seed}
    analyse(type(vx.load_result(results[0])), lambda: vx.scale_group(results, **options), out)


COMMANDS: tuple[Callable[..., None], ...] = (
    *retinotopy.COMMANDS,
    gratings,
    binning,
    removal,
    filtering,
    spatial_scale,
    scale_group,
)
