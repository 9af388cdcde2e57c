"""The flags that name the data."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

import voxlight as vx
from voxlight.cli.estimation import Estimation
from voxlight.cli.options import INPUT, SERIES, Files
from voxlight.data.errors import InputError

if TYPE_CHECKING:
    from voxlight.data.patterns import Patterns

_ESTIMATION = Estimation()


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
    estimation: Annotated[Estimation, Parameter(name="*", group=SERIES)] = _ESTIMATION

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
