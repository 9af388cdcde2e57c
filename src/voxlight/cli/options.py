"""The options that commands share. A field is a flag, and its docstring entry is the flag's help."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Group, Parameter

from voxlight.data.errors import InputError, whole_number
from voxlight.study import expressions

INPUT = Group.create_ordered("Input, such as --bids, --bold with --events, or --betas with --samples")
SERIES = Group.create_ordered("From time series to patterns")
SPIKES = Group.create_ordered("Single units in place of images, with --window-s")
POPULATION = Group.create_ordered("Pseudopopulation: of several sessions, or if any of these is given")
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


@Parameter(name="*", group=ANALYSIS)
@dataclass(frozen=True, kw_only=True)
class Regions:
    """The regions to decode apart.

    Parameters
    ----------
    rois
        Masks to decode apart, with a correction over them. Each is named after its file. For units, a column: area.
    atlas
        An image that numbers regions, or a surface atlas of each hemisphere, in place of --rois.
    """

    rois: Files = None
    atlas: Files = None

    def keywords(self) -> dict[str, Any]:
        """Give the keywords for decoding."""
        if self.rois and self.atlas:
            raise InputError("Both --rois and --atlas are given. Give one of them.")
        if len(self.atlas or ()) > 2:
            raise InputError("--atlas takes one file, or one for each hemisphere. Give masks to --rois.")
        if self.atlas and len(self.atlas) == 2:
            from voxlight.io.atlases import AtlasFiles

            return {"rois": AtlasFiles(self.atlas)}
        return {"rois": self.atlas[0] if self.atlas else self.rois}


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
    device
        cpu, or cuda for an NVIDIA GPU.
    """

    n_permutations: int = 1000
    seed: int = 0
    workers: int | None = None
    device: str = "cpu"

    def keywords(self) -> dict[str, Any]:
        """Give the keywords for an analysis, checked now so that no data are read in vain."""
        return {
            "n_permutations": whole_number("--n-permutations", self.n_permutations, 0),
            "seed": whole_number("--seed", self.seed, 0),
            "workers": None if self.workers is None else whole_number("--workers", self.workers, 1),
            "device": self.device,
        }

    def on_cpu(self, user: str) -> dict[str, Any]:
        """Give the keywords for an analysis that has no GPU path."""
        if self.device != "cpu":
            raise InputError(f"--device does not apply to {user}. Remove it.")
        return {name: value for name, value in self.keywords().items() if name != "device"}


@Parameter(name="*", group=ANALYSIS)
@dataclass(frozen=True, kw_only=True)
class Labels:
    """The classes.

    Parameters
    ----------
    classes
        The labels to tell apart. Without this or --merge, all but rest.
    merge
        Classes made of several labels, each as NAME=LABEL,LABEL. They join those of --classes.
    """

    classes: Names = None
    merge: Names = None

    def chosen(self) -> Any:
        """Give the classes as an analysis takes them."""
        return self._labels_by_class() if self.merge else self.classes and list(self.classes)

    def conditions(self) -> list[str]:
        """List the labels of events that were asked for by name."""
        return [label for labels in self._labels_by_class().values() for label in labels]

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


@Parameter(name="*", group=ANALYSIS)
@dataclass(frozen=True, kw_only=True)
class Analysis(Labels):
    """What to decode, and how.

    Parameters
    ----------
    target
        The column of labels. The labels of --events are in the column condition.
    model
        svm, ridge, lda, gnb, logistic or correlation; or an object, as in "SVM(C=10)" or "Tuned(ridge)".
    folds
        The column whose values are held out in turn, or a scheme, as in "ConsecutiveFolds(5, gap=2)".
    across
        A column. Test on each of its levels after training on the others.
    shuffle
        What the test shuffles: samples, classes, all_levels, or the blocks of a column; by the design unless given.
    pool_subjects
        Allow the samples of several subjects in one analysis.
    """

    target: str = "condition"
    model: str = "svm"
    folds: str = "run"
    across: str | None = None
    shuffle: str | None = None
    pool_subjects: bool = False

    def keywords(self) -> dict[str, Any]:
        """Give the keywords for an analysis."""
        options = {name: value for name, value in vars(self).items() if name != "merge"}
        model = expressions.build(self.model, "--model", expressions.MODELS_AND_WRAPPERS)
        return options | {
            "classes": self.chosen(),
            "model": model,
            "folds": expressions.build(self.folds, "--folds", expressions.SCHEMES),
        }

    def conditions(self) -> list[str]:
        return super().conditions() if self.target == "condition" else []
