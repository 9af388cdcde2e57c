"""The flags that name the data."""

from collections.abc import Collection
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

import voxlight as vx
from voxlight.cli.estimation import Estimation, flag
from voxlight.cli.formats import Estimates, Preprocessing, Runs, Timing, given, labelled
from voxlight.cli.options import INPUT, SERIES, Files, Names
from voxlight.data.errors import InputError

if TYPE_CHECKING:
    from voxlight.data.patterns import Patterns
    from voxlight.recordings.series import Series

_RUNS, _TIMING, _ESTIMATES, _PREPROCESSING, _ESTIMATION = Runs(), Timing(), Estimates(), Preprocessing(), Estimation()

_IMAGES = ("mask", "resample_mask", "mesh")
_LABELS = ("events", "fsl_events", "afni_events", "spm_events", "samples")
_FITS = (*_IMAGES, "samples", "name_regex")
# The flags that each kind of input takes, besides those of time series.
_TAKES = {
    "bold": (*_IMAGES, "events", "samples", *(field.name for field in fields(Timing))),
    "bids": (*_IMAGES, *(field.name for field in fields(Runs))),
    "betas": (*_IMAGES, "samples"),
    "spm": (*_FITS, "basis"),
    "feat": (*_FITS, "space"),
    "afni": (*_FITS, "basis", "single_trials", "afni_events"),
    "array": ("mask", "samples", "variable", "columns", "transpose", "voxel_order"),
}
_NEEDS = {"afni_times": "afni_events", "duration_s": "afni_events", "spm_units": "spm_events"}


@Parameter(name="*", group=INPUT)
@dataclass(frozen=True, kw_only=True)
class Inputs:
    """The data.

    Parameters
    ----------
    bold
        A 4-D image for each run, or surface series.
    events
        A table for each run, in the same order, with the columns onset, duration and trial_type.
    bids
        A BIDS folder. fMRIPrep's images, masks and confounds are used where it has them.
    betas
        A 4-D image, or several images, with one pattern in each volume.
    spm
        SPM.mat, or its folder, of estimated first-level models.
    feat
        The first-level .feat folder of each run.
    afni
        Buckets from 3dDeconvolve or 3dREMLfit.
    array
        A matrix of samples × features in a .mat, .npy, .npz, text or xlsx file.
    samples
        A table with a row for each volume or pattern, and the columns condition and run.
    mask
        The voxels to use, or on a surface a file for each hemisphere. Without it, a brain mask is found or computed.
    resample_mask
        Resample a mask on another grid to the data, by nearest neighbour.
    mesh
        The surfaces that the data lie on, or fsaverage5. Volumes are sampled onto them.
    center
        A column, usually run. Subtract each voxel's mean pattern value within each of its values.
    """

    bold: Files = None
    events: Files = None
    bids: Path | None = None
    betas: Files = None
    spm: Files = None
    feat: Files = None
    afni: Files = None
    array: Path | None = None
    samples: Path | None = None
    mask: Files = None
    resample_mask: bool = False
    mesh: Names = None
    center: str | None = None
    runs: Annotated[Runs, Parameter(name="*", group=INPUT)] = _RUNS
    timing: Annotated[Timing, Parameter(name="*", group=INPUT)] = _TIMING
    estimates: Annotated[Estimates, Parameter(name="*", group=INPUT)] = _ESTIMATES
    preprocessing: Annotated[Preprocessing, Parameter(name="*", group=SERIES)] = _PREPROCESSING
    estimation: Annotated[Estimation, Parameter(name="*", group=SERIES)] = _ESTIMATION

    def check(self) -> None:
        """Refuse a mix of kinds of input, half of one, or a flag that does not apply to it."""
        kind = self._kind()
        flags = [*self._own("events", "samples", *_IMAGES), *given(self.runs), *given(self.timing)]
        flags += given(self.estimates)
        if kind not in ("bold", "bids"):
            flags += [*given(self.preprocessing), *self.estimation.keywords()]
        if needless := [name for name in flags if name not in _TAKES[kind]]:
            raise InputError(f"{flag(needless[0])} does not apply to --{kind}. Remove it.")
        labels = [name for name in _LABELS if name in flags]
        if kind == "bold" and len(labels) > 1:
            raise InputError(f"{flag(labels[1])} does not apply beside {flag(labels[0])}. Give one of them.")
        if kind == "bold" and not labels:
            others = ", ".join(map(flag, _LABELS[1:]))
            raise InputError(f"--bold needs --events, which gives the labels. Add it, or one of {others}.")
        if kind == "betas" and not labels:
            raise InputError("--betas needs --samples, which gives the labels. Add it.")
        for name, partner in _NEEDS.items():
            if name in flags and partner not in flags:
                raise InputError(f"{flag(name)} does not apply without {flag(partner)}. Remove it.")

    def patterns(self, conditions: Collection[str]) -> "Patterns":
        """Read the files. Time series get an estimate for each trial, and for rest if it is in conditions."""
        patterns = self.estimation.apply(self.series(), conditions) if self.bold or self.bids else self._estimates()
        return patterns if self.center is None else patterns.center(self.center)

    def series(self) -> "Series":
        """Read the time series of --bold or --bids, with no cleaning."""
        options = self._options() | given(self.preprocessing) | self.estimation.loading()
        if given(self.timing):
            options["events"] = self.timing.tables(self.bold, options.get("tr"))
        return vx.load_bids(self.bids, **options) if self.bids else vx.load_series(self.bold, **options)

    def for_recipe(self) -> "Series | None":
        """Give the series for a recipe that makes its own patterns, or None if the flags say how to make them."""
        if not (self.bold or self.bids) or self.center is not None or self.estimation.makes_patterns:
            return None
        return self.estimation.clean(self.series()) if self.estimation.cleans else self.series()

    def _kind(self) -> str:
        if len(kinds := list(self._own(*_TAKES))) != 1:
            raise InputError(
                "Give one kind of input: --bold with --events, --bids, --betas with --samples, "
                "--spm, --feat, --afni or --array."
            )
        return kinds[0]

    def _own(self, *names: str) -> dict[str, Any]:
        return {name: value for name, value in given(self).items() if name in names}

    def _options(self) -> dict[str, Any]:
        options = self._own("events", "samples", *_IMAGES) | self.runs.keywords() | self.estimates.keywords()
        return options | ({"mask": self.mask[0]} if self.mask and len(self.mask) == 1 else {})

    def _estimates(self) -> "Patterns":
        kind, options = self._kind(), self._options()
        if self.timing.afni_events:
            options["timing"] = labelled(self.timing.afni_events)
        return getattr(vx, "load_patterns" if kind == "betas" else f"load_{kind}")(getattr(self, kind), **options)
