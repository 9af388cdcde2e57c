"""Simulated BOLD runs with planted patterns."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from math import ceil, prod
from numbers import Real
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd
from nibabel.nifti1 import Nifti1Image
from numpy.typing import NDArray

from voxlight.data.errors import InputError, listing, positive_number, unknown, whole_number
from voxlight.data.limits import check_memory
from voxlight.estimate.hrf import event_responses
from voxlight.simulate.anatomy import brain_mask, planted_region
from voxlight.simulate.noise import bold_noise

Signal = Callable[[pd.DataFrame, NDArray[np.floating]], NDArray[np.floating]]

_BRAIN_INTENSITY, _BACKGROUND_INTENSITY = 1000.0, 20.0
_COMMON_RESPONSE_PERCENT = 0.5
MAX_RUNS, MAX_EVENTS, MAX_SUBJECTS = 1000, 5000, 1000
_LEAD_IN_S, _LEAD_OUT_S = 10.0, 16.0


@dataclass(frozen=True)
class Timing:
    """How long events last, the times from one onset to the next, and the events of each class in a run."""

    duration_s: float
    spacings_s: tuple[float, ...]
    n_repeats: int


_DESIGNS = {
    "blocks": Timing(16.0, (28.0,), 2),
    "slow": Timing(2.0, (14.0, 16.0, 18.0), 4),
    "rapid": Timing(1.0, (2.0, 3.0, 4.0, 5.0), 16),
}


@dataclass(frozen=True)
class SimulatedFiles:
    """Where a simulated data set was written."""

    bold: list[Path]
    events: list[Path]
    mask: Path
    planted: Path


@dataclass(frozen=True, eq=False, repr=False)
class SimulatedBold:
    """A simulated data set: an image and a table of events for each run, the brain, and the truth.

    ``planted`` is 1 in the voxels whose response depends on the class.
    """

    bold: list[Nifti1Image]
    events: list[pd.DataFrame]
    mask: Nifti1Image
    planted: Nifti1Image

    def __repr__(self) -> str:
        return f"SimulatedBold({len(self.bold)} runs of shape {self.bold[0].shape})"

    def with_signal(self, region: NDArray[np.bool_], signal: Signal) -> "SimulatedBold":
        """Add to a region the percent change, as volumes × voxels, that ``signal`` makes of events and times."""
        images = []
        for image, events in zip(self.bold, self.events, strict=True):
            values = np.array(image.dataobj)
            percent = signal(events, float(image.header["pixdim"][4]) * np.arange(values.shape[3]))
            values[region] = (values[region] * (1 + percent.T / 100)).round()
            images.append(Nifti1Image(values, image.affine, image.header))
        return replace(self, bold=images)

    def write(self, folder: str | os.PathLike[str]) -> SimulatedFiles:
        """Write NIfTI and TSV files with BIDS names into a folder, which is made if need be."""
        root = Path(folder)
        root.mkdir(parents=True, exist_ok=True)
        stems = [f"sub-sim_task-simulated_run-{run:02d}" for run in range(1, len(self.bold) + 1)]
        files = SimulatedFiles(
            bold=[root / f"{stem}_bold.nii.gz" for stem in stems],
            events=[root / f"{stem}_events.tsv" for stem in stems],
            mask=root / "sub-sim_desc-brain_mask.nii.gz",
            planted=root / "sub-sim_desc-planted_mask.nii.gz",
        )
        images = [*self.bold, self.mask, self.planted]
        for image, path in zip(images, [*files.bold, files.mask, files.planted], strict=True):
            # nibabel would otherwise tie our image to the file.
            Nifti1Image(image.dataobj, image.affine, image.header).to_filename(path)
        for table, path in zip(self.events, files.events, strict=True):
            table.to_csv(path, sep="\t", index=False)
        return files


def simulate_bold(
    *,
    design: Literal["blocks", "slow", "rapid"] | Timing = "blocks",
    classes: int | Sequence[str] = ("face", "house"),
    n_runs: int = 12,
    n_repeats: int | None = None,
    shape: tuple[int, int, int] = (24, 29, 22),
    voxel_size_mm: float = 3.5,
    tr: float = 2.0,
    effect: float = 0.35,
    seed: int = 0,
) -> SimulatedBold:
    """Simulate the runs of one subject, with a region whose pattern depends on the class.

    The noise has a standard deviation of 1% of the signal, is autocorrelated in time and smooth in
    space, and has a slow drift added. The order of the classes is drawn anew for each run.

    Parameters
    ----------
    design : {"blocks", "slow", "rapid"}
        Blocks of 16 s with 12 s between them; trials of 2 s every 14 to 18 s; or trials of 1 s every
        2 to 5 s.
    classes : int or list of str
        The names of the classes, or their number.
    n_runs : int
    n_repeats : int, optional
        Blocks or trials of each class in a run. The default is 2 blocks, 4 slow or 16 rapid trials.
    shape : tuple of 3 int
        The grid. The brain fills about a third of it.
    voxel_size_mm : float
    tr : float
        The repetition time in seconds.
    effect : float
        The standard deviation of each class's pattern over the planted voxels, in percent signal change
        at the peak of an event's response. With 0 there is no response at all, only noise.
    seed : int

    Returns
    -------
    simulated : SimulatedBold

    Examples
    --------
    >>> simulate_bold(n_runs=2, shape=(8, 8, 8))
    SimulatedBold(2 runs of shape (8, 8, 8, 63))
    """
    if not isinstance(design, Timing) and design not in _DESIGNS:
        raise unknown("design", design, _DESIGNS)
    timing = design if isinstance(design, Timing) else _DESIGNS[design]
    names, tr = _class_names(classes), positive_number("tr", tr)
    repeats = timing.n_repeats if n_repeats is None else whole_number("n_repeats", n_repeats, 1)
    sizes, n_runs = _sizes(shape), whole_number("n_runs", n_runs, 1, MAX_RUNS)
    _check_size(sizes, n_runs, len(names) * repeats, timing, tr)
    labels = np.repeat(names, repeats)
    if not isinstance(effect, Real) or not 0 <= effect < np.inf:
        raise InputError(f"effect is {effect!r}. Give a percent signal change of 0 or more.")
    brain, affine = _grid(sizes, positive_number("voxel_size_mm", voxel_size_mm))
    planted = planted_region(brain)
    rng = np.random.default_rng(whole_number("seed", seed, 0))
    patterns = effect * rng.standard_normal((len(names), planted.sum())) + _COMMON_RESPONSE_PERCENT * (effect > 0)
    intensity = np.where(brain, _BRAIN_INTENSITY * rng.uniform(0.8, 1.2, brain.shape), _BACKGROUND_INTENSITY)
    events = [_draw_events(labels, timing, rng) for _ in range(n_runs)]
    n_volumes = ceil((max(table.onset.max() for table in events) + timing.duration_s + _LEAD_OUT_S) / tr)
    bold = []
    for table in events:
        percent = bold_noise(brain.shape, n_volumes, tr, rng)
        amplitudes = patterns[[names.index(label) for label in table.trial_type]]
        percent[:, planted] += unit_responses(table, tr * np.arange(n_volumes)) @ amplitudes
        values = intensity + np.where(brain, intensity / 100, _BACKGROUND_INTENSITY / 5) * percent
        bold.append(_image(np.moveaxis(values.round().clip(0, 32767).astype(np.int16), 0, -1), affine, tr))
    return SimulatedBold(bold, events, *(_image(mask.astype(np.uint8), affine) for mask in (brain, planted)))


def _class_names(classes: int | Sequence[str]) -> list[str]:
    if isinstance(classes, str) or not hasattr(classes, "__iter__"):
        return [f"class{i + 1}" for i in range(whole_number("classes", classes, 2, MAX_EVENTS))]
    names = [str(name) for name in classes]
    if len(names) < 2 or len(set(names)) < len(names):
        raise InputError(f"classes is [{listing(names)}]. Give at least 2 different names.")
    return names


def _sizes(shape: Sequence[int]) -> list[int]:
    if np.shape(shape) != (3,):
        raise InputError(f"shape is {shape!r}. Give the number of voxels along each of 3 axes.")
    return [whole_number("Each length in shape", size, 3) for size in shape]


def _check_size(sizes: list[int], n_runs: int, n_events: int, timing: Timing, tr: float) -> None:
    if n_events > MAX_EVENTS:
        raise InputError(f"A run would have {n_events:,} events, and the limit is {MAX_EVENTS:,}. Lower n_repeats.")
    n_volumes = (_LEAD_IN_S + n_events * np.mean(timing.spacings_s) + _LEAD_OUT_S) / tr
    # Finished runs have 2 bytes a value, and the one that is being made has about 32.
    n_bytes = n_volumes * (prod(sizes) * (2 * n_runs + 32) + 24 * n_events)
    what = f"{n_runs:,} runs of {n_volumes:,.0f} volumes of {prod(sizes):,} voxels"
    check_memory(n_bytes, what, "Lower shape, n_runs or n_repeats.")


def _grid(sizes: list[int], voxel_size_mm: float) -> tuple[NDArray[np.bool_], NDArray[np.float64]]:
    affine = np.diag([voxel_size_mm] * 3 + [1.0])
    affine[:3, 3] = -voxel_size_mm * (np.array(sizes) - 1) / 2
    return brain_mask(sizes), affine


def _draw_events(labels: NDArray[np.str_], timing: Timing, rng: np.random.Generator) -> pd.DataFrame:
    onsets = _LEAD_IN_S + np.cumsum([0, *rng.choice(timing.spacings_s, len(labels) - 1)])
    return pd.DataFrame({"onset": onsets, "duration": timing.duration_s, "trial_type": rng.permutation(labels)})


def unit_responses(events: pd.DataFrame, times_s: NDArray[np.floating]) -> NDArray[np.float64]:
    """Give the response to each event, with a peak of 1."""
    peak = event_responses([0], events.duration[:1], np.arange(0, 32, 0.1)).max()
    return event_responses(events.onset, events.duration, times_s) / peak


def _image(values: NDArray[np.integer], affine: NDArray[np.float64], tr: float | None = None) -> Nifti1Image:
    image = Nifti1Image(values, affine)
    image.header.set_xyzt_units("mm", "sec")
    image.header["descrip"] = b"Simulated by voxlight"
    if tr is not None:
        image.header["pixdim"][4] = tr
    return image
