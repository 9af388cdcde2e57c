"""What an electrode and a scanner measure of a sheet of neurons."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from math import prod
from typing import Any

import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter

from voxlight.data.errors import InputError, positive_number, whole_number
from voxlight.data.notes import Note
from voxlight.data.patterns import Patterns
from voxlight.data.space import Volume
from voxlight.design.sets import Sets
from voxlight.estimate.smoothing import FWHM_PER_SD
from voxlight.jit.vectors import Floats, Ints
from voxlight.recordings.units.assembly import aligned
from voxlight.recordings.units.records import Records
from voxlight.recordings.units.spikes import Spikes
from voxlight.simulate.noise import smooth_fields
from voxlight.simulate.sheet import Sheet, named_sheets, share

MAX_SPIKES = MAX_VOXEL_VALUES = 50_000_000
_LATENCY_S, _AROUND_S, _ADAPTATION_S = 0.05, 0.2, 4.0


@dataclass(frozen=True)
class _Firing:
    peak_hz: float
    baseline_hz: float
    duration_s: float
    adaptation: float

    @property
    def span_s(self) -> Floats:
        return np.array([-_AROUND_S, self.duration_s + _AROUND_S])

    def draw(self, responses: Floats, gains: Floats, rng: np.random.Generator) -> tuple[Ints, Floats]:
        """Draw each record's Poisson spikes: spontaneous ones, and driven ones thinned by adaptation."""
        records = np.arange(len(responses))
        idle = records.repeat(rng.poisson(gains * self.baseline_hz * np.ptp(self.span_s)))
        driven = records.repeat(rng.poisson(gains * responses * self.peak_hz * self.duration_s))
        since = rng.uniform(0, self.duration_s, len(driven))
        kept = rng.random(len(driven)) >= self.adaptation * (1 - np.exp(-since / _ADAPTATION_S))
        return np.append(idle, driven[kept]), np.append(
            rng.uniform(self.span_s[0], self.span_s[1], len(idle)), _LATENCY_S + since[kept]
        )


def simulate_spikes(
    sheets: Sheet | Mapping[str, Sheet],
    *,
    n_units: int | Mapping[str, int] = 100,
    n_trials: int | tuple[int, int] = 5,
    per_penetration: int = 6,
    shared_noise: float | None = None,
    peak_hz: float = 60.0,
    baseline_hz: float = 5.0,
    duration_s: float = 0.2,
    adaptation: float = 0.35,
    seed: int = 0,
) -> Spikes:
    """Lower an electrode through a sheet at random places, and record the nearest neurons.

    Each condition is shown for ``duration_s`` in a random order. Responses begin 0.05 s later, and Poisson spikes
    are recorded from 0.2 s before the stimulus to 0.2 s after it.

    Parameters
    ----------
    sheets : Sheet, or dict from areas to sheets
    n_units : int, or dict from areas
    n_trials : int, or the fewest and most
        Of each condition, in a session.
    per_penetration : int
        How many units a penetration finds.
    shared_noise : float, optional
        Record a penetration's units together, with a common gain that varies over trials by this standard deviation
        (of its logarithm). By default each unit has a session of its own.
    peak_hz, baseline_hz : float
        The most that a stimulus adds to the rate, and the rate without one.
    duration_s : float
    adaptation : float
        The share of the response that is lost in a long presentation, with a time constant of 4 s.
    seed : int
    """
    named, rng = named_sheets(sheets), np.random.default_rng([whole_number("seed", seed, 0), 6])
    firing = _Firing(
        positive_number("peak_hz", peak_hz),
        positive_number("baseline_hz", baseline_hz),
        positive_number("duration_s", duration_s),
        share("adaptation", adaptation),
    )
    low = whole_number("n_trials", n_trials[0] if isinstance(n_trials, tuple | list) else n_trials, 1)
    high = whole_number("n_trials", n_trials[-1], low) if isinstance(n_trials, tuple | list) else low
    counts = [
        whole_number("n_units", n_units.get(name) if isinstance(n_units, Mapping) else n_units, 1) for name in named
    ]
    conditions = next(iter(named.values())).conditions
    spread = 0 if shared_noise is None else share("shared_noise", shared_noise)
    if sum(counts) * high * len(conditions) * (1 + (peak_hz + baseline_hz) * np.ptp(firing.span_s)) > MAX_SPIKES:
        raise InputError(f"That could make over {MAX_SPIKES:,} spikes, which is the limit. Lower n_units or n_trials.")
    each = whole_number("per_penetration", per_penetration, 1)
    found = [_penetrate(name, own, n, each, rng) for (name, own), n in zip(named.items(), counts, strict=True)]
    units, responses = pd.concat([own for own, _ in found], ignore_index=True), np.vstack([own for _, own in found])
    units["session"] = units["unit" if shared_noise is None else "penetration"]
    sessions, names = pd.factorize(units["session"])
    orders = [rng.permutation(np.tile(range(len(conditions)), rng.integers(low, high + 1))) for _ in names]
    ends, shown = np.cumsum([0, *map(len, orders)]), np.concatenate(orders)
    trials = conditions.iloc[shown].reset_index(drop=True).assign(session=names.repeat(np.diff(ends)))
    records = Records(units, trials, Sets.of([np.arange(ends[s], ends[s + 1]) for s in sessions]))
    rows, gains = records.rows.indices, rng.lognormal(-(spread**2) / 2, spread, len(trials))
    spikes = aligned(records, *firing.draw(responses[records.owners, shown[rows]], gains[rows], rng), firing.span_s)
    text = f"The spikes of {len(units):,} units were simulated, from sheets of tuned neurons."
    return replace(spikes, notes=(Note("method", "input", text),))


def _penetrate(
    area: str, sheet: Sheet, n_units: int, each: int, rng: np.random.Generator
) -> tuple[pd.DataFrame, Floats]:
    """Find each unit as the nearest neuron to the electrode's tip that has not been recorded."""
    from scipy.spatial import KDTree

    if n_units > len(sheet.places_mm):
        raise InputError(f"n_units is {n_units:,}, but the sheet has {len(sheet.places_mm):,} neurons. Lower it.")
    tracks = np.arange(n_units) // each
    tips = np.column_stack([rng.random((tracks[-1] + 1, 2))[tracks], rng.random(n_units)]) * sheet.size_mm
    tree, taken = KDTree(sheet.places_mm, balanced_tree=False), dict[int, None]()
    for tip, neuron in zip(tips, tree.query(tips)[1], strict=True):
        count = 2
        while neuron in taken:
            near = tree.query(tip, count := min(2 * count, tree.n))[1]
            neuron = next((each for each in near if each not in taken), neuron)
        taken[neuron] = None
    neurons = list(taken)
    prefix = f"{area}-" * (area != "all")
    names = {
        "unit": [f"{prefix}u{n + 1}" for n in range(n_units)],
        "penetration": [f"{prefix}p{n + 1}" for n in tracks],
    }
    return pd.DataFrame(names | {"area": area, "depth_mm": tips[:, 2], "neuron": neurons}), sheet.responses[neurons]


def simulate_voxels(
    sheets: Sheet | Mapping[str, Sheet],
    *,
    n_runs: int = 8,
    voxel_size_mm: float = 1.0,
    blur_fwhm_mm: float = 1.5,
    noise: float | Mapping[str, float] = 0.3,
    margin_voxels: int = 0,
    seed: int = 0,
) -> Patterns:
    """Pool a sheet's neurons into voxels, blur them as blood vessels do, and add a scanner's noise.

    Parameters
    ----------
    sheets : Sheet, or dict from areas to sheets
        They are laid in a row along y.
    n_runs : int
        Each has one pattern for each condition, in a random order.
    voxel_size_mm, blur_fwhm_mm : float
        The blur may be 0.
    noise : float, or dict from areas
        The standard deviation of a pattern's noise, where the signal is 1 if all of a voxel's neurons fire their
        most. It is slightly smooth in space. Around the sheets it is the areas' mean.
    margin_voxels : int
        Voxels without neurons around each sheet, in its plane.
    seed : int

    Returns
    -------
    patterns : Patterns
        Their features have ``area``, and ``fsnr``: the mean response over the standard deviation of the residuals.
    """
    named, rng = named_sheets(sheets), np.random.default_rng([whole_number("seed", seed, 0), 7])
    size, margin = positive_number("voxel_size_mm", voxel_size_mm), whole_number("margin_voxels", margin_voxels, 0)
    sigma = positive_number("blur_fwhm_mm", blur_fwhm_mm) / FWHM_PER_SD / size if blur_fwhm_mm != 0 else 0
    levels = np.array(
        [positive_number("noise", noise.get(name) if isinstance(noise, Mapping) else noise) for name in named]
    )
    conditions, n_runs = next(iter(named.values())).conditions, whole_number("n_runs", n_runs, 2)
    shapes = np.ceil(np.array([own.size_mm for own in named.values()]) / size - 1e-9)
    starts = margin + np.cumsum([0, *(shapes[:, 1] + margin)])
    shape = int(shapes[:, 0].max() + 2 * margin), int(starts[-1]), int(shapes[:, 2].max())
    if prod(shape) * n_runs * len(conditions) > MAX_VOXEL_VALUES:
        raise InputError(
            f"Voxels × patterns would be over the limit of {MAX_VOXEL_VALUES:,}. Raise voxel_size_mm, or lower n_runs."
        )
    signal, areas = np.zeros((len(conditions), *shape)), np.full(shape, -1)
    for number, (sheet, (x, y, z), start) in enumerate(
        zip(named.values(), shapes.astype(int), starts.astype(int), strict=False)
    ):
        box = np.s_[margin : margin + x, start : start + y, :z]
        signal[:, *box], areas[box] = _pool(sheet, (x, y, z), size, sigma), number
    shown = np.concatenate([rng.permutation(len(conditions)) for _ in range(n_runs)])
    data = signal[shown] + np.append(levels, levels.mean())[areas] * smooth_fields(len(shown), shape, rng)
    data, space = data.reshape(len(shown), -1), Volume(np.ones(shape, bool), np.diag([size] * 3 + [1]))
    residuals = data - pd.DataFrame(data).groupby(shown).transform("mean").to_numpy()
    fsnr = np.abs(data.mean(axis=0)) / residuals.std(axis=0, ddof=len(conditions))
    features = space.describe().assign(area=np.array([*named, None], object)[areas.ravel()], fsnr=fsnr)
    samples = conditions.iloc[shown].assign(run=np.arange(len(shown)) // len(conditions) + 1)
    text = f"{n_runs} runs of {size:g} mm voxels were simulated, by pooling sheets of tuned neurons and adding noise."
    return Patterns(data, samples, features, space=space, notes=[Note("method", "input", text)])


def _pool(sheet: Sheet, shape: Any, voxel_size_mm: float, sigma: float) -> Floats:
    """Give the blurred mean response of each voxel's neurons, with the condition first."""
    voxels = np.ravel_multi_index((sheet.places_mm // voxel_size_mm).astype(int).T, shape, mode="clip")
    sums = np.array([np.bincount(voxels, own, np.prod(shape)) for own in (*sheet.responses.T, None)], float)
    radii = [min(int(4 * sigma + 0.5), side) for side in shape]
    sums = gaussian_filter(sums.reshape(-1, *shape), sigma, mode="constant", radius=radii, axes=(1, 2, 3))
    return sums[:-1] / np.maximum(sums[-1], 1e-12)
