"""The commands for single units, beside voxels."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

import voxlight as vx
from voxlight.cli.estimation import Counts, flag
from voxlight.cli.formats import given
from voxlight.cli.forward import forward_model
from voxlight.cli.options import ANALYSIS, SPIKES, Analysis, Labels, Names, Out, Permutations, Regions
from voxlight.cli.running import analyse, read_patterns
from voxlight.cli.spikes import Decodable, Responses, SpikeFiles
from voxlight.data.errors import InputError
from voxlight.study import expressions


@Parameter(name="*", group=ANALYSIS)
@dataclass(frozen=True, kw_only=True)
class Target(Labels):
    """What the responses are sorted by.

    Parameters
    ----------
    target
        The column of labels.
    """

    target: str = "condition"

    def keywords(self) -> dict[str, Any]:
        """Give the keywords for an analysis."""
        return {name: value for name, value in vars(self).items() if name != "merge"} | {"classes": self.chosen()}

    def conditions(self) -> list[str]:
        return super().conditions() if self.target == "condition" else []


@Parameter(name="*", group=ANALYSIS)
@dataclass(frozen=True, kw_only=True)
class Factor(Target):
    """One factor of a design.

    Parameters
    ----------
    within
        The columns of the design's other factors.
    pool_subjects
        Allow the units or samples of several subjects in one analysis.
    """

    within: Names = None
    pool_subjects: bool = False


DECODABLE, _RESPONSES, _FILES = Decodable(), Responses(), SpikeFiles()
_ANALYSIS, _REGIONS, _TEST, _TARGET, _FACTOR = Analysis(), Regions(), Permutations(), Target(), Factor()
_Option = Parameter(group=ANALYSIS)
Columns = Annotated[Names, Parameter(group=SPIKES, help="Columns that are not recognised, as in onset=stim_on_time.")]


def over_time(
    *,
    inputs: Decodable = DECODABLE,
    analysis: Analysis = _ANALYSIS,
    regions: Regions = _REGIONS,
    generalize: Annotated[bool, _Option] = False,
    correction: Annotated[Literal["max", "tfce", "cluster"], _Option] = "max",
    cluster_p: Annotated[float | None, _Option] = None,
    test: Permutations = _TEST,
    out: Out,
) -> None:
    """Decode each time bin of spikes (--bin-s) or each fMRI lag (--lags-s), corrected over time.

    Parameters
    ----------
    generalize
        Also test each time's classifier at every other time.
    correction
        Judge each bin alone, or favour lasting effects.
    cluster_p
        With --correction cluster, the uncorrected p that forms clusters; 0.01 unless given.
    """
    inputs.check()
    options = analysis.keywords() | test.on_cpu("over-time") | regions.keywords()
    options |= {"generalize": generalize, "correction": correction, "cluster_p": cluster_p}
    analyse(vx.TimeResult, lambda: vx.decode_over_time(read_patterns(inputs, analysis), **options), out)


def over_units(
    *,
    inputs: Decodable = DECODABLE,
    analysis: Analysis = _ANALYSIS,
    regions: Regions = _REGIONS,
    sizes: Annotated[Counts, _Option] = None,
    test: Permutations = _TEST,
    out: Out,
) -> None:
    """Decode pseudopopulations of several sizes.

    Parameters
    ----------
    sizes
        The numbers of units; 1, 2, 4, ... and all unless given.
    """
    inputs.check()
    options = analysis.keywords() | test.on_cpu("over-units") | regions.keywords() | {"sizes": sizes}
    if options.pop("folds") != "run" or not inputs.files.spikes:
        raise InputError("over-units takes --spikes, whose folds are set by --n-folds and not by --folds.")
    analyse(vx.CurveResult, lambda: vx.decode_over_units(read_patterns(inputs, analysis), **options), out)


def invariant(
    first: str,
    second: str,
    /,
    *,
    inputs: Decodable = DECODABLE,
    regions: Regions = _REGIONS,
    model: Annotated[str | None, _Option] = None,
    folds: Annotated[str, _Option] = "run",
    shuffle: Annotated[str | None, _Option] = None,
    pool_subjects: Annotated[bool, _Option] = False,
    test: Permutations = _TEST,
    out: Out,
) -> None:
    """Decode each of two factors across the levels of the other, in units or voxels.

    Parameters
    ----------
    first
        A column, or COLUMN=LEVEL,LEVEL to use those levels and show them in that order.
    second
        The other.
    model
        As for decode; "Platt(svm)", which gives probabilities, unless given.
    folds
        As for decode.
    shuffle
        As for decode.
    pool_subjects
        Allow the units or samples of several subjects in one analysis.
    """
    inputs.check()
    factors = {
        name: levels.split(",") if levels else None
        for name, _, levels in (own.partition("=") for own in (first, second))
    }
    options = test.on_cpu("invariant") | regions.keywords() | {"shuffle": shuffle, "pool_subjects": pool_subjects}
    options["model"] = model and expressions.build(model, "--model", expressions.MODELS_AND_WRAPPERS)
    options["folds"] = expressions.build(folds, "--folds", expressions.SCHEMES)
    analyse(vx.InvariantResult, lambda: vx.decode_invariant(read_patterns(inputs, Labels()), factors, **options), out)


def agreement(
    *,
    first: Annotated[list[Path], Parameter(consume_multiple=True)],
    second: Annotated[list[Path], Parameter(consume_multiple=True)],
    n_pairs: int = 1000,
    seed: int = 0,
    out: Out,
) -> None:
    """Correlate the probability matrices of two results, such as those of units and of fMRI.

    Parameters
    ----------
    first
        The folder of a result of decode or invariant, or several to average.
    second
        The other.
    n_pairs
        How many pairs of surrogates to draw.
    seed
        The seed of those draws.
    """
    analyse(vx.AgreementResult, lambda: vx.agreement(first, second, n_pairs=n_pairs, seed=seed), out)


def tuning(
    *,
    inputs: Responses = _RESPONSES,
    factor: Factor = _FACTOR,
    regions: Regions = _REGIONS,
    folds: Annotated[str | None, _Option] = None,
    remove_mean: Annotated[bool | None, Parameter(group=ANALYSIS, negative="--keep-mean")] = None,
    n_bins: Annotated[int, _Option] = 5,
    edges: Annotated[Literal["range", "quantile"], _Option] = "range",
    information_p: Annotated[float, _Option] = 0.025,
    shuffle: Annotated[str | None, _Option] = None,
    test: Permutations = _TEST,
    out: Out,
) -> None:
    """Give the preferred classes, tuning curves and mutual information of single units or voxels.

    Parameters
    ----------
    folds
        A column, or a number of consecutive parts of each class's trials; runs, or else 3, unless given.
    remove_mean
        Subtract each trial's mean over the region; for voxels and not for units, unless given.
    n_bins
        Into how many bins responses go, for mutual information.
    edges
        Bins of equal width over the region's range, or each feature's own quantiles.
    information_p
        The p at which a feature counts as informative.
    shuffle
        As for decode.
    """
    inputs.check()
    options = (
        factor.keywords() | test.on_cpu("tuning") | regions.keywords() | {"remove_mean": remove_mean, "edges": edges}
    )
    options |= {"folds": int(folds) if folds and folds.isdecimal() else folds, "shuffle": shuffle}
    options |= {"n_bins": n_bins, "information_p": information_p}
    analyse(vx.TuningResult, lambda: vx.tuning(read_patterns(inputs, factor), **options), out)


def sparseness(
    *, inputs: Responses = _RESPONSES, factor: Factor = _FACTOR, regions: Regions = _REGIONS, out: Out
) -> None:
    """Give the Gini index and Lorenz curves of the responses to each class."""
    inputs.check()
    options = factor.keywords() | regions.keywords()
    analyse(vx.SparsenessResult, lambda: vx.sparseness(read_patterns(inputs, factor), **options), out)


def clustering(
    *,
    inputs: Responses = _RESPONSES,
    factor: Factor = _FACTOR,
    regions: Regions = _REGIONS,
    distance_mm: Annotated[float, _Option] = 1.0,
    test: Permutations = _TEST,
    out: Out,
) -> None:
    """Test whether neighbouring units are tuned alike.

    Parameters
    ----------
    distance_mm
        The greatest difference in depth between neighbours on one penetration.
    """
    inputs.check()
    options = factor.keywords() | test.on_cpu("clustering") | regions.keywords() | {"distance_mm": distance_mm}
    del options["workers"]
    analyse(vx.ClusteringResult, lambda: vx.clustering(read_patterns(inputs, factor), **options), out)


def compare_areas(
    *results: Path,
    inputs: Responses = _RESPONSES,
    regions: Regions = _REGIONS,
    measure: Annotated[str | None, _Option] = None,
    as_published: Annotated[bool, _Option] = False,
    out: Out,
) -> None:
    """Compare tuning, sparseness, clustering or functional SNR between areas and factors.

    Parameters
    ----------
    results
        Folders from tuning, sparseness or clustering, or a table of region and value. For SNR, give images instead.
    measure
        Of tuning: selectivity, information_bits or tuning_factor. Of images: fsnr, tsnr or r2.
    as_published
        Count every class, pair or voxel as independent, as the paper did. Those p-values can be too small.
    """
    options = {"measure": measure, "as_published": as_published}
    if results and (inputs != _RESPONSES or given(regions)):
        name = flag(next(iter(given(regions)), "bold"))
        raise InputError(f"Results have their own data and regions, so flags such as {name} do not apply. Remove them.")
    if not results:
        inputs.check()
        options |= regions.keywords()
    analyse(
        vx.ComparisonResult, lambda: vx.compare_areas(list(results) or read_patterns(inputs, Labels()), **options), out
    )


def psth(
    *,
    files: SpikeFiles = _FILES,
    columns: Columns = None,
    target: Target = _TARGET,
    window_s: Annotated[tuple[float, float], _Option],
    bin_s: Annotated[float | None, _Option] = None,
    step_s: Annotated[float | None, _Option] = None,
    show: Annotated[Names, _Option] = None,
    out: Out,
) -> None:
    """Draw rasters and peri-stimulus time histograms.

    Parameters
    ----------
    window_s
        The start and stop, in seconds from the onset.
    bin_s
        The width of a bin; about a twentieth of the window unless given.
    step_s
        From one bin to the next; their width unless given.
    show
        The units whose rasters are drawn; the 3 that fire most unless given.
    """
    options = target.keywords() | {"window_s": window_s, "bin_s": bin_s, "step_s": step_s, "show": show}
    analyse(vx.PSTHResult, lambda: vx.psth(files.load(columns), **options), out)


def adaptation(
    *,
    files: SpikeFiles = _FILES,
    columns: Columns = None,
    target: Target = _TARGET,
    early_s: Annotated[tuple[float, float], _Option] = (0, 1),
    late_s: Annotated[tuple[float, float], _Option] = (23, 24),
    bin_s: Annotated[float | None, _Option] = None,
    cross_validate: Annotated[bool, Parameter(group=ANALYSIS, negative="--same-trials")] = True,
    pool_subjects: Annotated[bool, _Option] = False,
    out: Out,
) -> None:
    """Test whether the tuning of units lasts through a long presentation.

    Parameters
    ----------
    early_s
        The start and stop of the window that ranks the classes.
    late_s
        Those of the window in which the best and second best are compared.
    bin_s
        Of the time course; the width of the early window unless given.
    cross_validate
        Rank on half of the trials and measure on the others, or use the same trials for both as the paper did.
    pool_subjects
        Allow the units of several subjects in one analysis.
    """
    options = target.keywords() | {"early_s": early_s, "late_s": late_s, "bin_s": bin_s}
    options |= {"cross_validate": cross_validate, "pool_subjects": pool_subjects}
    analyse(vx.AdaptationResult, lambda: vx.adaptation(files.load(columns), **options), out)


COMMANDS: tuple[Callable[..., None], ...] = (
    *(over_time, over_units, invariant, agreement, tuning, sparseness, clustering),
    *(compare_areas, psth, adaptation, forward_model),
)
