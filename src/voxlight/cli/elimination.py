"""The commands for recursive elimination."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

import voxlight as vx
from voxlight.cli.inputs import Inputs
from voxlight.cli.options import ANALYSIS, TEST, Files, Labels, Out, Regions
from voxlight.cli.running import analyse, read_patterns
from voxlight.study import expressions


@Parameter(name="*", group=ANALYSIS)
@dataclass(frozen=True, kw_only=True)
class Recipe:
    """How to eliminate.

    Parameters
    ----------
    target
        The column of labels.
    folds
        The column whose values are held out in turn, or a scheme. The paper's is "BlockCombinations()".
    C
        The SVM's cost of a margin violation.
    scaling
        Whether to standardise on each training fold; not where time series are z-scored, unless given.
    share
        The share of voxels that a step drops.
    singly_from
        From this many voxels on, a step drops one.
    quantile
        Where each class's map is cut.
    n_features_mapped
        The size of the models behind the class maps; chosen in each fold unless given.
    localizers
        Masks to overlap the class maps with.
    atlas
        An image that numbers areas, or a surface atlas of each hemisphere.
    n_permutations
        For the test of the nested estimate. Each repeats the whole elimination.
    n_pattern_permutations
        For the test of the activation pattern.
    shuffle
        What the tests shuffle: samples, classes, or the blocks of a column; by the design unless given.
    seed
        The seed of all that is random.
    workers
        How many threads to run; all the cores available unless given.
    """

    target: str = "condition"
    folds: str = "run"
    C: Annotated[float, Parameter(name="--C")] = 1.0
    scaling: Literal["none", "zscore"] | None = None
    share: float = 0.13
    singly_from: int = 100
    quantile: float = 0.99
    n_features_mapped: int | None = None
    localizers: Files = None
    atlas: Files = None
    n_permutations: Annotated[int, Parameter(group=TEST)] = 0
    n_pattern_permutations: Annotated[int, Parameter(group=TEST)] = 1000
    shuffle: Annotated[str | None, Parameter(group=TEST)] = None
    seed: Annotated[int, Parameter(group=TEST)] = 0
    workers: Annotated[int | None, Parameter(group=TEST)] = None

    def keywords(self) -> dict[str, Any]:
        """Give the keywords for `eliminate`."""
        folds = expressions.build(self.folds, "--folds", expressions.SCHEMES)
        return vars(self) | {"folds": folds, "atlas": Regions(atlas=self.atlas).keywords()["rois"]}


_INPUTS, _LABELS, _RECIPE = Inputs(), Labels(), Recipe()


def eliminate(*, inputs: Inputs = _INPUTS, labels: Labels = _LABELS, recipe: Recipe = _RECIPE, out: Out) -> None:
    """Find the voxels that a whole-brain SVM needs, by dropping the others step by step.

    Time series are z-scored against rest, and give single volumes less the ends of blocks, unless flags say otherwise.
    """
    options = recipe.keywords() | {"classes": labels.chosen()}
    if inputs.bold or inputs.bids:
        from voxlight.analyses.elimination import TRIM

        given = inputs.estimation
        own = replace(given, scale=given.scale or "zscore", against=given.against or "rest")
        if given.volumes or not (given.window_s or given.lags_s or given.per or given.method):
            own = replace(own, volumes=True, trim=given.trim or TRIM)
            options["scaling"] = recipe.scaling or ("none" if own.scale == "zscore" else None)
        inputs = replace(inputs, estimation=own)
    inputs.check()
    analyse(vx.EliminationResult, lambda: vx.eliminate(read_patterns(inputs, labels), **options), out)


def shared_areas(
    results: list[Path],
    /,
    *,
    min_features: int = 3,
    min_enrichment: float = 2.0,
    min_subjects: int | None = None,
    seed: int = 0,
    out: Out,
) -> None:
    """Gather subjects' eliminations: their error curves, and the areas that they share for each class.

    Parameters
    ----------
    results
        Each subject's folder from the command eliminate.
    min_features
        The diagnostic voxels that an area must hold to count for a subject.
    min_enrichment
        How many times its share of the brain that must be.
    min_subjects
        In how many subjects it must count; in all unless given.
    seed
        The seed of the group test.
    """
    rule = {"min_features": min_features, "min_enrichment": min_enrichment, "min_subjects": min_subjects}
    analyse(vx.SharedAreas, lambda: vx.shared_areas(results, seed=seed, **rule), out)
