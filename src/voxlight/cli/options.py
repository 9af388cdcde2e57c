"""The options that commands share. A field is a flag, and its docstring entry is the flag's help."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Group, Parameter

import voxlight as vx
from voxlight.cli import expressions
from voxlight.data.errors import InputError, positive_number, whole_number

if TYPE_CHECKING:
    from voxlight.data.patterns import Patterns

INPUT = Group.create_ordered("Input: --bold with --events, or --betas with --samples")
SERIES = Group.create_ordered("From --bold to patterns")
ANALYSIS = Group.create_ordered("Analysis")
SEARCHLIGHT = Group.create_ordered("Searchlight")
TEST = Group.create_ordered("Permutation test")
OUTPUT = Group.create_ordered("Output")

_SEVERAL = Parameter(consume_multiple=(1, None), json_list=False)
Files = Annotated[tuple[Path, ...] | None, _SEVERAL]
Names = Annotated[tuple[str, ...] | None, _SEVERAL]
Out = Annotated[
    Path,
    Parameter(group=OUTPUT, help="The folder for the result. Only files that voxlight wrote are ever replaced."),
]

_WORDS = {"none": None, "true": True, "false": False}


@Parameter(name="*", group=SERIES)
@dataclass(frozen=True, kw_only=True)
class Estimation:
    """How time series become patterns. What is not given is left to `load_series`, `clean` and `estimate`.

    Parameters
    ----------
    tr
        The repetition time in seconds, in place of the files' own.
    label
        The column of --events that holds the labels; trial_type unless given.
    detrend
        The order of the polynomial to remove from each run; 2 unless given.
    scale
        How to scale each voxel in each run; percent signal change unless the data are centred.
    blocks
        Whether to merge neighbouring events with one label: true, false, or a column that numbers blocks.
    method
        One GLM for each run, or least-squares-separate; by the timing unless given.
    reference
        Measure responses from the time between events, or from the run's mean response.
    baseline
        The labels that get no estimate, or none; rest unless given or named as a class.
    unlabelled
        Whether events without a label are modelled.
    max_vif
        The variance inflation above which an estimate is refused.
    """

    tr: float | None = None
    label: str | None = None
    detrend: int | None = None
    scale: Literal["percent", "zscore", "none"] | None = None
    blocks: str | None = None
    method: Literal["glm", "lss"] | None = None
    reference: Literal["baseline", "run"] | None = None
    baseline: Names = None
    unlabelled: Literal["model", "ignore"] | None = None
    max_vif: float | None = None

    def keywords(self) -> dict[str, Any]:
        """Give the options that were set, as the library takes them."""
        given = {name: value for name, value in vars(self).items() if value is not None}
        for name, word in (("scale", self.scale), ("blocks", self.blocks)):
            if word is not None:
                given[name] = _WORDS.get(word.lower(), word)
        return given | ({"baseline": None} if self.baseline == ("none",) else {})


@Parameter(name="*", group=INPUT)
@dataclass(frozen=True, kw_only=True)
class Inputs:
    """The data.

    Parameters
    ----------
    bold
        A 4-D image for each run.
    events
        A table for each run, in the same order, with the columns onset, duration and trial_type.
    betas
        A 4-D image, or several images, with one pattern in each volume.
    samples
        A table with a row for each volume of --betas, and the columns condition and run.
    mask
        The voxels to use. Without it, a brain mask is computed.
    center
        A column, usually run. Subtract each voxel's mean pattern value within each of its values.
    """

    bold: Files = None
    events: Files = None
    betas: Files = None
    samples: Path | None = None
    mask: Path | None = None
    center: str | None = None
    estimation: Annotated[Estimation, Parameter(name="*", group=SERIES)] = Estimation()

    def check(self) -> None:
        """Refuse a mix of the two kinds of input, or half of one."""
        if bool(self.bold) == bool(self.betas):
            raise InputError("Give one kind of input: --bold with --events, or --betas with --samples.")
        kind, partner, other = ("bold", "events", "samples") if self.bold else ("betas", "samples", "events")
        needless = [other] if getattr(self, other) else []
        if self.betas:
            needless += self.estimation.keywords()
        if needless:
            flag = needless[0].replace("_", "-")
            raise InputError(f"--{flag} does not apply to --{kind}, which goes with --{partner}. Remove it.")
        if getattr(self, partner) is None:
            raise InputError(f"--{kind} needs --{partner}, which gives the labels. Add it.")

    def patterns(self, conditions: Collection[str]) -> "Patterns":
        """Read the files. Time series get an estimate for each trial, and for rest if it is in conditions."""
        patterns = self._read(conditions)
        return patterns if self.center is None else patterns.center(self.center)

    def _read(self, conditions: Collection[str]) -> "Patterns":
        from voxlight.data.tables import BASELINE

        if self.betas:
            return vx.load_patterns(self.betas, self.samples, mask=self.mask)
        options = ({"baseline": None} if BASELINE in conditions else {}) | self.estimation.keywords()
        loading = {name: options.pop(name) for name in ("tr", "label") if name in options}
        cleaning = {name: options.pop(name) for name in ("detrend", "scale") if name in options}
        series = vx.load_series(self.bold, self.events, mask=self.mask, **loading)
        return series.clean(**cleaning).estimate(**options)


@Parameter(name="*", group=SEARCHLIGHT)
@dataclass(frozen=True, kw_only=True)
class Spheres:
    """The size and places of the searchlight.

    Parameters
    ----------
    radius_mm
        The radius of each sphere; 9 unless a size is given.
    radius_voxels
        The radius in voxels, in place of --radius-mm.
    cube
        The side of a cube in voxels, in place of a sphere.
    centers
        A mask of the centres to compute. Spheres still draw on the whole of --mask.
    correction
        What the corrected p tests: each centre's accuracy, its TFCE, or the mass of its cluster.
    cluster_p
        With --correction cluster, the uncorrected p that forms clusters; 0.01 unless given.
    """

    radius_mm: float | None = None
    radius_voxels: float | None = None
    cube: int | None = None
    centers: Path | None = None
    correction: Literal["max", "tfce", "cluster"] = "max"
    cluster_p: float | None = None

    def keywords(self) -> dict[str, Any]:
        """Give the keywords for a searchlight."""
        if self.radius_mm is not None:
            positive_number("--radius-mm", self.radius_mm)
        return dict(vars(self))


@Parameter(name="*", group=ANALYSIS)
@dataclass(frozen=True, kw_only=True)
class Regions:
    """The regions to decode apart.

    Parameters
    ----------
    rois
        Masks to decode apart, with a correction over them. Each is named after its file.
    atlas
        An image that numbers regions, to decode apart in place of --rois.
    """

    rois: Files = None
    atlas: Path | None = None

    def keywords(self) -> dict[str, Any]:
        """Give the keywords for decoding."""
        if self.rois and self.atlas:
            raise InputError("Both --rois and --atlas are given. Give one of them.")
        return {"rois": self.rois or self.atlas}


@Parameter(name="*", group=TEST)
@dataclass(frozen=True, kw_only=True)
class Permutations:
    """The permutation test.

    Parameters
    ----------
    n_permutations
        How many times to shuffle the labels; 0 for no test.
    seed
        The seed of all that is random. The same seed gives the same result.
    workers
        How many threads to run; all the cores available unless given.
    """

    n_permutations: int = 1000
    seed: int = 0
    workers: int | None = None

    def keywords(self) -> dict[str, Any]:
        """Give the keywords for an analysis, checked now so that no data are read in vain."""
        return {
            "n_permutations": whole_number("--n-permutations", self.n_permutations, 0),
            "seed": whole_number("--seed", self.seed, 0),
            "workers": None if self.workers is None else whole_number("--workers", self.workers, 1),
        }


@Parameter(name="*", group=TEST)
@dataclass(frozen=True, kw_only=True)
class DemoPermutations(Permutations):
    """Enough permutations to test at 0.05, and few enough for a first run that also has to compile."""

    n_permutations: int = 200


@Parameter(name="*", group=ANALYSIS)
@dataclass(frozen=True, kw_only=True)
class Analysis:
    """What to decode, and how.

    Parameters
    ----------
    target
        The column of labels. The labels of --events are in the column condition.
    classes
        The labels to tell apart. Without this or --merge, all but rest.
    merge
        Classes made of several labels, each as NAME=LABEL,LABEL. They join those of --classes.
    model
        svm, ridge, lda, gnb, logistic or correlation; or an object, as in "SVM(C=10)" or "Tuned(ridge)".
    folds
        The column whose values are held out in turn, or a scheme, as in "ConsecutiveFolds(5, gap=2)".
    across
        A column. Test on each of its levels after training on the others.
    shuffle
        What the test shuffles: samples, classes, or the blocks of a column; by the design unless given.
    pool_subjects
        Allow the samples of several subjects in one analysis.
    """

    target: str = "condition"
    classes: Names = None
    merge: Names = None
    model: str = "svm"
    folds: str = "run"
    across: str | None = None
    shuffle: str | None = None
    pool_subjects: bool = False

    def keywords(self) -> dict[str, Any]:
        """Give the keywords for an analysis."""
        options = {name: value for name, value in vars(self).items() if name != "merge"}
        classes = self._labels_by_class() if self.merge else self.classes and list(self.classes)
        model = expressions.build(self.model, "--model", expressions.MODELS_AND_WRAPPERS)
        return options | {
            "classes": classes,
            "model": model,
            "folds": expressions.build(self.folds, "--folds", expressions.SCHEMES),
        }

    def conditions(self) -> list[str]:
        """List the labels of events that were asked for by name."""
        named = [label for labels in self._labels_by_class().values() for label in labels]
        return named if self.target == "condition" else []

    def _labels_by_class(self) -> dict[str, list[str]]:
        merged: dict[str, list[str]] = {}
        for text in self.merge or ():
            name, _, listed = text.partition("=")
            labels = listed.split(",")
            if not name or not all(labels):
                raise InputError(f"--merge is {text!r}. Write NAME=LABEL,LABEL, as in animate=face,cat.")
            if name in merged:
                raise InputError(f"--merge defines {name!r} twice. List all of its labels once.")
            merged[name] = labels
        return {name: [name] for name in self.classes or ()} | merged
