"""The commands for retinotopy, preferences and maps of the visual field."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

import voxlight as vx
from voxlight.cli.formats import given
from voxlight.cli.inputs import Inputs
from voxlight.cli.options import ANALYSIS, Files, Out
from voxlight.cli.running import analyse, write_files
from voxlight.cli.scale_options import FILES, Areas, Grid, Maps, Rivalry, Unit, read_field_map
from voxlight.cli.terminal import say
from voxlight.cli.univariate import read_series
from voxlight.data.errors import InputError

_INPUTS, _GRID, _MAPS, _AREAS = Inputs(), Grid(), Maps(), Areas()


@Parameter(name="*", group=FILES)
@dataclass(frozen=True, kw_only=True)
class MappingRuns:
    """The runs of wedges and rings, by their direction as the subject saw it.

    Parameters
    ----------
    counterclockwise
        The runs of a wedge that turned counterclockwise.
    clockwise
        The runs of one that turned clockwise.
    expanding
        The runs of an expanding ring.
    contracting
        The runs of a contracting ring.
    tr
        The repetition time in seconds, in place of the files' own.
    confounds
        A table for each run, in the order of the four flags above, to remove beside the drift.
    """

    counterclockwise: Files = None
    clockwise: Files = None
    expanding: Files = None
    contracting: Files = None
    tr: float | None = None
    confounds: Files = None


@Parameter(name="*", group=ANALYSIS)
@dataclass(frozen=True, kw_only=True)
class Stimulus:
    """The timing and geometry of the wedges and rings.

    Parameters
    ----------
    period_s
        The time of one cycle.
    start_s
        When the stimulus began, from each run's first volume.
    n_cycles
        How many cycles it ran; all that fit unless given. Give it if the runs end on a blank.
    wedge_start_deg
        Where the wedge's centre began, counterclockwise from the right: 90 is up.
    ring_range_deg
        The eccentricities at which a cycle of the expanding ring begins and ends.
    ring_scale
        Whether the ring moved at a steady speed, or at one in proportion to its eccentricity.
    delay_s
        The haemodynamic delay; measured from the two directions unless given.
    min_coherence
        Leave out the angle and eccentricity where their coherence is lower.
    """

    period_s: float
    start_s: float = 0.0
    n_cycles: int | None = None
    wedge_start_deg: float | None = None
    ring_range_deg: tuple[float, float] | None = None
    ring_scale: Literal["linear", "log"] = "linear"
    delay_s: float | None = None
    min_coherence: float = 0.0


_RUNS = MappingRuns()


def retinotopy(*, runs: MappingRuns = _RUNS, grid: Grid = _GRID, stimulus: Stimulus, out: Out) -> None:
    """Map polar angle and eccentricity from wedges and rings that ran in both directions."""
    analyse(vx.RetinotopyResult, lambda: vx.retinotopy(**given(runs), **vars(stimulus), **grid.keywords()), out)


def preference(weights: str, /, *, inputs: Inputs = _INPUTS, target: str = "condition", out: Out) -> None:
    """Map a t contrast between conditions whose responses are deconvolved, over --window-s (0 to 18 unless given).

    Parameters
    ----------
    weights
        The contrast, in quotes: "0 > 90" or "right > left".
    target
        The column of the events that holds those labels.
    """

    def work() -> object:
        series, options = read_series(inputs, ("window_s", "blocks"), "preference")
        return vx.preference(series, weights, target=target, **options)

    inputs.check()
    made = write_files(work, lambda made: made.files(), out)
    say(f"{made.name}: t for {len(made.t):,} features ({made.dof:.0f} degrees of freedom). Maps: {out}")


def bias(
    preference: list[Path],
    /,
    *,
    radial: Annotated[float | None, Parameter(group=ANALYSIS)] = None,
    nasotemporal: Annotated[bool, Parameter(group=ANALYSIS)] = False,
    against: Annotated[str | None, Parameter(group=ANALYSIS)] = None,
    areas: Areas = _AREAS,
    grid: Grid = _GRID,
    maps: Maps = _MAPS,
    dominance: Rivalry = None,
    out: Out,
) -> None:
    """Test whether a map of preferences has a radial or a nasotemporal bias, or follows another map.

    Parameters
    ----------
    preference
        A t map, or on a surface one for each hemisphere.
    radial
        The radial bias index. Give the orientation, in degrees, for which the map is positive.
    nasotemporal
        The nasotemporal index. The map must be positive for the right eye.
    against
        The name of a map from --retinotopy or --maps, to correlate with. --dominance is another choice.
    """
    if sum([radial is not None, nasotemporal, against is not None, dominance is not None]) != 1:
        raise InputError("Give one of --radial DEGREES, --nasotemporal, --against NAME and --dominance.")

    def work() -> object:
        data, options = grid.read(tuple(preference), maps), areas.keywords()
        if radial is not None:
            return vx.radial_bias(*data, orientation_deg=radial, **options)
        if nasotemporal:
            return vx.nasotemporal_bias(*data, **options)
        return vx.map_bias(*data, against=against or read_field_map(dominance), **options)

    analyse(vx.MapTestsResult, work, out)


def field_map(
    values: list[Path],
    /,
    *,
    region: Annotated[str | None, Parameter(group=ANALYSIS)] = None,
    areas: Areas = _AREAS,
    grid: Grid = _GRID,
    maps: Maps = _MAPS,
    out: Out,
) -> None:
    """Put one region's values at their places in the visual field, for correlate-maps.

    Parameters
    ----------
    values
        A map, such as a t map, or on a surface one for each hemisphere.
    region
        The name or number of the region to take, where --rois or --atlas has several.
    """
    analyse(vx.FieldMap, lambda: vx.field_map(*grid.read(tuple(values), maps), region=region, **areas.keywords()), out)


def eye_dominance(
    trials: Path, /, *, angle_convention: str = "counterclockwise-from-right", angle_unit: Unit = "degrees", out: Out
) -> None:
    """Map perceptual eye dominance from trials of binocular rivalry.

    Parameters
    ----------
    trials
        A table with a row for each trial: angle_deg, eccentricity_deg, and the seconds seen by each eye alone, left_s
        and right_s.
    angle_convention
        Or clockwise-from-right, clockwise-from-top or counterclockwise-from-top.
    angle_unit
        The unit of the angles.
    """
    analyse(
        vx.FieldMap, lambda: vx.eye_dominance(trials, angle_convention=angle_convention, angle_unit=angle_unit), out
    )


def correlate_maps(
    first: Path, second: Path, /, *, test: Literal["surrogates", "torus"] = "surrogates", n_cells: int = 50, out: Out
) -> None:
    """Correlate two maps of the visual field, with a test that allows for their smoothness.

    Parameters
    ----------
    first
        A folder from field-map or eye-dominance, or a table of angle_deg, eccentricity_deg and value. It is
        interpolated at the places of the second.
    second
        Another such map.
    test
        Against random maps of matched smoothness, or the paper's circular shifts, which reject too often.
    n_cells
        The side of the torus test's grid.
    """
    analyse(vx.MapTestsResult, lambda: vx.correlate_maps(first, second, test=test, n_cells=n_cells), out)


COMMANDS = (retinotopy, preference, bias, field_map, eye_dominance, correlate_maps)
