"""The flags that name spikes, and turn them into rates and pseudopopulations."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

import voxlight as vx
from voxlight.cli.estimation import flag
from voxlight.cli.formats import assignments, given
from voxlight.cli.inputs import Inputs
from voxlight.cli.options import INPUT, POPULATION, SPIKES, Files, Names
from voxlight.data.errors import InputError

if TYPE_CHECKING:
    from voxlight.recordings.units.spikes import Spikes

Window = tuple[float, float] | None


@Parameter(name="*", group=SPIKES)
@dataclass(frozen=True, kw_only=True)
class SpikeFiles:
    """The spikes.

    Parameters
    ----------
    spikes
        NWB files, raster files (.mat, .rda, .csv), a folder of either, or tables with a row for each spike.
    trials
        For each table of spikes, a table of the trials with their labels, and onset or trial.
    units
        A table with a row for each unit, and any of session, area, penetration and depth_mm.
    time_unit
        s, ms or us: of the spike times, where the name of their column does not say.
    span_s
        For a table whose times count from each onset, the start and stop of what was recorded.
    intervals
        In NWB files, the table to use in place of trials.
    keep_trials
        Keep only some trials, each choice as COLUMN=VALUE,VALUE.
    keep_units
        Keep only some units, as in area=AM.
    """

    spikes: Files = None
    trials: Files = None
    units: Path | None = None
    time_unit: str | None = None
    span_s: Window = None
    intervals: str | None = None
    keep_trials: Names = None
    keep_units: Names = None

    def load(self, columns: tuple[str, ...] | None) -> "Spikes":
        """Read the files."""
        if not self.spikes:
            raise InputError("Give the spikes with --spikes.")
        options = {name: value for name, value in given(self).items() if not name.startswith("keep")}
        trials, units = _choice(self.keep_trials, "--keep-trials"), _choice(self.keep_units, "--keep-units")
        spikes = vx.load_spikes(**options, columns=assignments(columns or (), "--columns", "COLUMN=NAME"))
        return spikes.select(trials, units=units)


def _choice(words: tuple[str, ...] | None, name: str) -> dict[str, list[str]]:
    return {key: text.split(",") for key, text in assignments(words or (), name, "COLUMN=VALUE,VALUE").items()}


@Parameter(name="*", group=SPIKES)
@dataclass(frozen=True, kw_only=True)
class Counting:
    """From spikes to rates.

    Parameters
    ----------
    bin_s
        Cut --window-s into bins of this width.
    step_s
        From one bin to the next; their width unless given.
    baseline_s
        Give rates as a percentage of the unit's mean rate from this start to this stop.
    baseline_by_trial
        Use each trial's own baseline, and the unit's mean where that is empty.
    """

    bin_s: float | None = None
    step_s: float | None = None
    baseline_s: Window = None
    baseline_by_trial: bool = False


@Parameter(name="*", group=POPULATION)
@dataclass(frozen=True, kw_only=True)
class Pooling:
    """From rates to a pseudopopulation.

    Parameters
    ----------
    conditions
        The columns whose combinations are the conditions, besides the target and --across.
    n_trials
        How many trials of each condition to draw. Units with fewer are left out.
    n_draws
        How many times to draw them; 20 unless given.
    n_folds
        Into how many folds each condition's trials go; --n-trials, or 5 if that is less, unless given.
    repeats
        How many times each draw is dealt into folds.
    n_units
        Use this many units of each region, chosen anew for each draw.
    independent
        Draw each unit's trials apart, even in one session.
    in_order
        Make one draw, of each condition's first trials.
    """

    conditions: Names = None
    n_trials: int | None = None
    n_draws: int | None = None
    n_folds: int | None = None
    repeats: int | None = None
    n_units: int | None = None
    independent: bool = False
    in_order: bool = False


_FILES, _COUNTING, _POOLING = SpikeFiles(), Counting(), Pooling()


@Parameter(name="*", group=INPUT)
@dataclass(frozen=True, kw_only=True)
class Responses(Inputs):
    """Voxels, or the rates of units."""

    files: Annotated[SpikeFiles, Parameter(name="*", group=SPIKES)] = _FILES
    counting: Annotated[Counting, Parameter(name="*", group=SPIKES)] = _COUNTING

    def check(self) -> None:
        """Refuse the flags of images beside spikes, and those of spikes beside images."""
        if not self.files.spikes:
            if needless := self._unit_flags():
                raise InputError(f"{flag(needless[0])} applies only with --spikes. Add that, or remove it.")
            return super().check()
        groups = self.runs, self.timing, self.estimates, self.preprocessing, self.estimation
        flags = [name for name, value in given(self).items() if not hasattr(value, "__dataclass_fields__")]
        flags += [name for group in groups for name in given(group) if name not in ("window_s", "columns")]
        if flags:
            raise InputError(f"{flag(flags[0])} does not apply to --spikes. Remove it.")
        if self.estimation.window_s is None:
            raise InputError(
                "--spikes needs --window-s, as in --window-s 0.05 0.2 for 50 to 200 ms after onset. Add it."
            )

    def _unit_flags(self) -> list[str]:
        return [*given(self.files), *given(self.counting)]

    def patterns(self, conditions: Collection[str]) -> Any:
        """Read the patterns of voxels, or the rates of units."""
        if not self.files.spikes:
            return super().patterns(conditions)
        return self.files.load(self.estimates.columns).rates(self.estimation.window_s, **given(self.counting))  # type: ignore[arg-type]


@Parameter(name="*", group=INPUT)
@dataclass(frozen=True, kw_only=True)
class Decodable(Responses):
    """Voxels, the rates of units, or a pseudopopulation."""

    pooling: Annotated[Pooling, Parameter(name="*", group=POPULATION)] = _POOLING

    def _unit_flags(self) -> list[str]:
        return [*super()._unit_flags(), *given(self.pooling)]

    def patterns(self, conditions: Collection[str]) -> Any:
        """Read what `decode` takes."""
        data = super().patterns(conditions)
        return vx.Pseudopopulation(data, **given(self.pooling)) if given(self.pooling) else data
