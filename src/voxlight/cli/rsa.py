"""The commands for representational similarity and continuous targets."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

import voxlight as vx
from voxlight.cli.options import ANALYSIS, TEST, Labels, Names, Out, Permutations, Regions
from voxlight.cli.running import analyse, read_patterns
from voxlight.cli.spheres import Spheres
from voxlight.cli.spikes import Responses
from voxlight.data.errors import InputError
from voxlight.study import expressions

_Option, _Test = Parameter(group=ANALYSIS), Parameter(group=TEST)


@Parameter(name="*", group=ANALYSIS)
@dataclass(frozen=True, kw_only=True)
class Geometry(Labels):
    """The dissimilarities and their models.

    Parameters
    ----------
    models
        Files of square matrices that name the conditions, or columns of the samples.
    target
        The column of conditions.
    distance
        The first is the Mahalanobis distance, cross-validated between runs.
    noise
        Where its covariance comes from; the GLM's residuals for time series, and else repeats, unless given.
    folds
        The column of the parts between which it is cross-validated.
    comparison
        How a model is scored. A regression takes all models at once.
    """

    models: Names = None
    target: str = "condition"
    distance: Literal["crossnobis", "correlation", "euclidean"] = "crossnobis"
    noise: Literal["residuals", "repeats", "all_repeats", "none"] | None = None
    folds: str = "run"
    comparison: Literal["spearman", "pearson", "kendall", "whitened_cosine", "regression"] = "spearman"

    def read(self, inputs: Responses) -> dict[str, Any]:
        """Read the data, with the residuals of their GLM if it has one, and give the keywords for `rsa`."""
        options = {name: value for name, value in vars(self).items() if name != "merge"} | {"classes": self.chosen()}
        estimation = inputs.estimation
        has_glm = bool(inputs.bold or inputs.bids) and not (
            estimation.window_s or estimation.lags_s or estimation.volumes
        )
        if not has_glm:
            if self.noise == "residuals":
                raise InputError(
                    "--noise residuals needs time series, and their GLM. Give --bold or --bids, or remove it."
                )
            return options | {"data": read_patterns(inputs, self)}
        from voxlight.analyses.regions import check_mask

        if estimation.per is None and estimation.method is None and self.target == "condition":
            estimation = replace(estimation, per="condition")
        clean = estimation.clean(inputs.series())
        model = estimation.modelling(clean)
        patterns = check_mask(clean.estimate(**model), inputs.mask, "The mask")
        if self.distance == "crossnobis" and self.noise in (None, "residuals"):
            options["noise"] = clean.residuals(
                **{key: model[key] for key in ("hrf", "blocks", "baseline") if key in model}
            )
        return options | {"data": patterns if inputs.center is None else patterns.center(inputs.center)}


_INPUTS, _GEOMETRY, _LABELS = Responses(), Geometry(), Labels()
_REGIONS, _SPHERES, _TEST = Regions(), Spheres(), Permutations()


def rsa(
    *,
    inputs: Responses = _INPUTS,
    geometry: Geometry = _GEOMETRY,
    regions: Regions = _REGIONS,
    spheres: Spheres = _SPHERES,
    test: Permutations = _TEST,
    out: Out,
) -> None:
    """Measure the dissimilarities of conditions, and compare them with models.

    A size such as --radius-mm makes a searchlight. Time bins (--lags-s, --bin-s) are analysed one by one.
    """
    inputs.check()
    options = regions.keywords() | spheres.keywords() | test.on_cpu("rsa")
    analyse(vx.RSAResult, lambda: vx.rsa(**geometry.read(inputs), **options), out)


def split_half(
    *,
    inputs: Responses = _INPUTS,
    labels: Labels = _LABELS,
    target: Annotated[str, _Option] = "condition",
    halves: Annotated[str | None, _Option] = None,
    uncentered: Annotated[bool, _Option] = False,
    regions: Regions = _REGIONS,
    spheres: Spheres = _SPHERES,
    shuffle: Annotated[str | None, _Test] = None,
    test: Permutations = _TEST,
    out: Out,
) -> None:
    """Correlate the classes' patterns between odd and even runs, as Haxby et al. (2001) did.

    Parameters
    ----------
    target
        The column of labels.
    halves
        A column with two values, in place of odd and even runs.
    uncentered
        Keep each feature's mean over the classes.
    shuffle
        What the test shuffles: samples, classes, or the blocks of a column; by the design unless given.
    """
    inputs.check()
    options = regions.keywords() | spheres.keywords() | test.on_cpu("split-half")
    options |= {"classes": labels.chosen(), "halves": halves, "center": not uncentered, "shuffle": shuffle}
    analyse(vx.SplitHalfResult, lambda: vx.split_half(read_patterns(inputs, labels), target, **options), out)


def regress(
    target: str,
    /,
    *,
    inputs: Responses = _INPUTS,
    period: Annotated[float | None, _Option] = None,
    penalty: Annotated[float | None, _Option] = None,
    folds: Annotated[str, _Option] = "run",
    regions: Regions = _REGIONS,
    spheres: Spheres = _SPHERES,
    shuffle: Annotated[str | None, _Test] = None,
    test: Permutations = _TEST,
    out: Out,
) -> None:
    """Predict a number, such as a rating or an orientation, in held-out runs.

    Parameters
    ----------
    target
        The column of numbers.
    period
        Where the target wraps around: 180 for an orientation in degrees, 360 for a direction.
    penalty
        The ridge penalty; chosen inside each training fold unless given.
    folds
        The column whose values are held out in turn, or a scheme, as in "ConsecutiveFolds(5, gap=2)".
    shuffle
        What the test moves: samples, shifts of each run, or the blocks of a column; by the design unless given.
    """
    inputs.check()
    options = regions.keywords() | spheres.keywords() | test.on_cpu("regress") | {"period": period, "penalty": penalty}
    options |= {"folds": expressions.build(folds, "--folds", expressions.SCHEMES), "shuffle": shuffle}
    analyse(vx.RegressionResult, lambda: vx.regress(read_patterns(inputs, _LABELS), target, **options), out)


def compare_models(
    results: list[Path], /, *, n_permutations: int = 10_000, seed: int = 0, workers: int | None = None, out: Out
) -> None:
    """Test models across subjects, against chance and each other, beside the noise ceiling.

    Parameters
    ----------
    results
        Each subject's folder from the command rsa.
    n_permutations
        How many sign flips of subjects.
    seed
        The seed of all that is random.
    workers
        How many threads to run; all the cores available unless given.
    """
    options = {"n_permutations": n_permutations, "seed": seed, "workers": workers}
    analyse(vx.ModelComparison, lambda: vx.compare_models(results, **options), out)


COMMANDS: tuple[Callable[..., None], ...] = (rsa, split_half, regress, compare_models)
