"""The flags of the commands for spatial scale."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Group, Parameter

import voxlight as vx
from voxlight.cli.formats import assignments, given, labelled
from voxlight.cli.inputs import Inputs
from voxlight.cli.options import ANALYSIS, INPUT, Analysis, Files, Names, Permutations, Regions
from voxlight.cli.running import read_patterns
from voxlight.data.errors import InputError
from voxlight.study import expressions

if TYPE_CHECKING:
    from voxlight.data.patterns import Patterns
    from voxlight.recordings.series import Series

FILES = Group("Input", sort_key=INPUT.sort_key)
Unit = Literal["degrees", "radians"]


@Parameter(name="*", group=ANALYSIS)
@dataclass(frozen=True, kw_only=True)
class Maps:
    """Values for each voxel or vertex.

    Parameters
    ----------
    retinotopy
        A folder from the command retinotopy. It gives angle_deg, eccentricity_deg and hemifield.
    maps
        Images, each as NAME=FILE, as in angle=lh.angle.mgz angle=rh.angle.mgz; or a table with a row for each feature.
    angle_convention
        How the map called angle counts: counterclockwise-from-right, clockwise-from-right, clockwise-from-top,
        counterclockwise-from-top, or top-to-bottom (0 to 180 in both hemispheres, as in Benson's template).
    angle_unit
        The unit of the map called angle.
    """

    retinotopy: Path | None = None
    maps: Names = None
    angle_convention: str | None = None
    angle_unit: Unit = "degrees"

    def sources(self) -> list[tuple[Any, dict[str, Any]]]:
        """List what to attach, each with its options."""
        options = {"angle_convention": self.angle_convention, "angle_unit": self.angle_unit}
        if not self.maps and (self.angle_convention or self.angle_unit != "degrees"):
            raise InputError(
                "--angle-convention and --angle-unit describe --maps angle=FILE. Give that, or remove them."
            )
        files: Any = labelled(self.maps or ())
        if isinstance(files, list) and len(files) > 1:
            raise InputError("--maps takes one table, or images that are each named, as NAME=FILE.")
        if isinstance(files, dict):
            files = [{name: own[0] if len(own) == 1 else own for name, own in files.items()}]
        measured = [(vx.load_result(self.retinotopy), dict[str, Any]())] if self.retinotopy else []
        return measured + [(own, options) for own in files]

    def attach(self, patterns: "Patterns") -> "Patterns":
        """Add the maps to the features."""
        for source, options in self.sources():
            patterns = vx.attach_maps(patterns, source, **options)
        return patterns


@Parameter(name="*", group=ANALYSIS)
@dataclass(frozen=True, kw_only=True)
class Areas(Regions):
    """The regions to analyse apart.

    Parameters
    ----------
    rois
        Masks to analyse apart. Each is named after its file.
    atlas
        An image that numbers regions, or a surface atlas of each hemisphere, in place of --rois.
    min_r2
        Use only the voxels whose R² is higher.
    """

    min_r2: float | None = None

    def keywords(self) -> dict[str, Any]:
        return super().keywords() | ({} if self.min_r2 is None else {"min_r2": self.min_r2})


@Parameter(name="*", group=ANALYSIS)
@dataclass(frozen=True, kw_only=True)
class CurveAnalysis(Analysis):
    """What to decode, and how. Curves are of one subject, and of one level."""

    across: Annotated[str | None, Parameter(parse=False)] = None
    pool_subjects: Annotated[bool, Parameter(parse=False)] = False

    def keywords(self) -> dict[str, Any]:
        return {name: value for name, value in super().keywords().items() if name not in ("across", "pool_subjects")}


@Parameter(name="*", group=ANALYSIS)
@dataclass(frozen=True, kw_only=True)
class Trials:
    """Which trials to decode, and how to estimate them.

    Parameters
    ----------
    where
        Keep only the samples with these values, each as COLUMN=VALUE,VALUE, as in orientation=0,90.
    by_region
        Estimate trials as the command gratings does: a 0.03 Hz high-pass, and each region's own response.
    """

    where: Names = None
    by_region: bool = False


@Parameter(name="*", group=ANALYSIS)
@dataclass(frozen=True, kw_only=True)
class Gratings:
    """The experiment's columns, and the classifier.

    Parameters
    ----------
    orientation
        The column of orientations, in degrees counterclockwise from horizontal.
    eye
        The column that says left or right, or none.
    model
        As for decode; by default an SVM with C = 1 on trials scaled to unit length.
    """

    orientation: str = "orientation"
    eye: str = "eye"
    model: str | None = None

    def keywords(self) -> dict[str, Any]:
        """Give the keywords for the recipe."""
        model = (
            {"model": expressions.build(self.model, "--model", expressions.MODELS_AND_WRAPPERS)} if self.model else {}
        )
        return {"orientation": self.orientation, "eye": None if self.eye == "none" else self.eye} | model


@Parameter(name="*", group=FILES)
@dataclass(frozen=True, kw_only=True)
class Grid:
    """Where the maps lie.

    Parameters
    ----------
    mask
        The voxels to use, or on a surface a file for each hemisphere. Without it, a mask is computed.
    mesh
        The surfaces that the data lie on, or fsaverage5.
    """

    mask: Files = None
    mesh: Names = None

    def keywords(self) -> dict[str, Any]:
        """Give the loaders' options."""
        return given(self) | ({"mask": self.mask[0]} if self.mask and len(self.mask) == 1 else {})

    def read(self, files: tuple[Path, ...], maps: Maps) -> tuple["Patterns", Any]:
        """Read one map. Give its features, with the other maps attached, and its values."""
        options = self.keywords()
        if maps.retinotopy and not options:
            from voxlight.analyses.scale.features import as_patterns

            return maps.attach(as_patterns(vx.load_result(maps.retinotopy))), list(files)
        patterns = vx.load_patterns(list(files), {"run": [1]}, **{"mask": list(files)} | options)
        return maps.attach(patterns), patterns.data[0]


Rivalry = Annotated[
    Path | None, Parameter(group=ANALYSIS, help="A folder from eye-dominance, or the table that it takes.")
]
Draws = Annotated[int, Parameter(group=ANALYSIS, help="How many random binnings or shuffled maps are the control.")]


def read_field_map(path: Path | None) -> Any:
    """Read a saved map of the visual field, or make one of eye dominance from a table."""
    if path is None:
        return None
    made = vx.load_result(path) if path.is_dir() else vx.eye_dominance(path)
    if not isinstance(made, vx.FieldMap):
        raise InputError(f"{path} holds a {type(made).__name__}. Give a folder from eye-dominance or field-map.")
    return made


def recipe_series(inputs: Inputs, command: str) -> "Series":
    """Read time series for a recipe, and clean them if any flag says how."""
    if (series := inputs.for_recipe()) is None:
        raise InputError(f"{command} estimates the trials itself. Give --bold or --bids, and no flag that says how.")
    return series


def curve_arguments(
    inputs: Inputs, analysis: CurveAnalysis, areas: Areas, trials: Trials, maps: Maps, test: Permutations
) -> dict[str, Any]:
    """Check the flags that all curves share, read the patterns, and give the analysis's keywords."""
    inputs.check()
    options = analysis.keywords() | areas.keywords() | test.on_cpu("curves")
    wanted = assignments(trials.where or (), "--where", "COLUMN=VALUE,VALUE")
    maps.sources()
    if trials.by_region:
        patterns = vx.estimate_by_region(recipe_series(inputs, "--by-region"), options.pop("rois"))
    else:
        patterns = read_patterns(inputs, analysis)
    if wanted:
        patterns = patterns.select({name: values.split(",") for name, values in wanted.items()})
    return options | {"patterns": maps.attach(patterns)}
