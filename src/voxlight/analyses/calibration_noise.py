"""Data sets with a study's own labels, timing and noise, and no effect."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import orth

from voxlight.data.errors import InputError
from voxlight.data.notes import Note, warn
from voxlight.design.groups import Groups, crossed, is_nested, members
from voxlight.design.layout import Layout
from voxlight.design.plan import Design
from voxlight.jit.vectors import Floats, Ints
from voxlight.stats.noise import Noise, spectral_bands

MAX_SAMPLES = 2000
_MIN_DOF = 8
_PAUSE = 2.5  # a gap of more than this many usual ones is a pause, and not jitter
_DRIFT, _CURVE, _PLACE = "a drift that runs share", "a slow curve that runs share", "an effect of each place in a run"
_BLOCK, _TREND, _WANDER = "an offset for each block", "a trend over runs", "a slow change over runs"


@dataclass(frozen=True, eq=False)
class NullData:
    """The means that do not depend on the class, and noise to add to them. Both are samples × features."""

    means: Floats
    basis: Floats
    """Of the runs and levels whose means those are."""
    noise: Noise

    @classmethod
    def of(cls, columns: Floats, design: Design) -> "NullData":
        """Fit the features, which are the rows of ``columns``. Each class has its own mean in each level."""
        layout, data, k = design.layout, columns.T.astype(float), len(design.classes.names)
        levels, cells, runs = map(_indicators, (design.levels, design.levels * k + layout.codes, layout.runs))
        rank = np.linalg.matrix_rank
        # Where classes cannot be compared within runs, the runs' means are noise, and are drawn anew.
        within = rank(np.hstack([runs, cells])) - rank(np.hstack([runs, levels])) == cells.shape[1] - levels.shape[1]
        kept = np.hstack([levels, runs]) if within else levels
        matrix = np.hstack([cells, kept])
        if (dof := len(data) - rank(matrix)) < _MIN_DOF:
            raise InputError(
                f"The means of classes and runs leave {dof} degrees of freedom in {len(data)} samples, and a model of "
                f"the noise needs {_MIN_DOF}. Give more runs, or one pattern for each trial or block."
            )
        by_class = np.linalg.lstsq(matrix, data)[0][: cells.shape[1]].reshape(levels.shape[1], k, -1)
        data -= (by_class - by_class.mean(axis=1, keepdims=True))[design.levels, layout.codes]
        basis, residuals = orth(kept), data - matrix @ np.linalg.lstsq(matrix, data)[0]
        if (residuals.std(axis=0) <= 1e-6 * columns.std(axis=1)).all():
            raise InputError("The patterns have no noise: class and run explain all of them. Give recorded data.")
        return cls(basis @ (basis.T @ data), basis, Noise.fit(residuals, matrix, *_kernels(layout, within)))

    def draw(self, rng: np.random.Generator) -> Floats:
        """Make one data set."""
        noise = self.noise.draw(rng)
        return self.means + noise - self.basis @ (self.basis.T @ noise)

    def notes(self) -> list[Note]:
        """Say what the noise was, and warn of what the design hides."""
        found = f" The data also showed {', '.join(self.noise.found)}." * bool(self.noise.found)
        text = (
            "Simulated data sets kept the samples, their labels and their timing. Their noise had the covariance of "
            "the data's residuals over features, and over samples a covariance fitted by restricted maximum "
            f"likelihood, with any smooth spectrum within runs.{found}"
        )
        notes = [Note("method", "Noise", text)]
        if hidden := [name for name in self.noise.hidden if name in (_DRIFT, _TREND)]:
            text = (
                f"In this design, {' or '.join(hidden)} cannot be told from the classes. The simulated data have none, "
                "so this check cannot show the false positives that it would cause."
            )
            notes.append(warn("Noise", text))
        return notes


def _indicators(groups: Groups) -> Floats:
    return np.eye(groups.max() + 1)[groups]


def _same(groups: Ints) -> Floats:
    return (groups[:, None] == groups).astype(np.float32)


def _places(layout: Layout) -> Ints:
    """Count each sample's place in its run. A pause between onsets counts as the samples that would fill it."""
    times, places = layout.times_s, np.zeros(len(layout.codes), np.intp)
    each = [layout.order[own] for own in members(crossed(layout.runs[layout.order]))]
    gaps = np.concatenate([np.diff(times[own]) for own in each])
    usual = np.median(gaps[gaps > 0]) if gaps.any() else np.inf
    for own in each:
        steps = np.diff(times[own]) / usual
        places[own[1:]] = np.where(steps > _PAUSE, np.minimum(steps.round(), 64), 1).cumsum()
    return places


def _kernels(layout: Layout, runs_are_kept: bool) -> tuple[list[Floats], dict[str, Floats]]:
    """List the covariances over samples that noise has, and by name those that it may have."""
    places, in_run = _places(layout), _same(layout.runs)
    lags = np.abs(places[:, None] - places)
    kernels = [band.astype(np.float32)[lags] * in_run for band in spectral_bands(places.max() + 1)]
    optional = {}
    if layout.runs.max() and places.any():
        share = places / places.max() - 0.5
        optional[_DRIFT] = np.outer(share, share)
        optional[_CURVE] = np.exp(-8 * np.square(share[:, None] - share))
        optional[_PLACE] = _same(places)
    if layout.blocks.max() + 1 < len(places) and not is_nested(layout.runs, layout.blocks):
        optional[_BLOCK] = _same(layout.blocks)
    if not runs_are_kept:
        kernels += [in_run, _same(layout.sessions), _same(layout.subjects)]
        order = layout.runs - layout.runs.mean()
        optional[_TREND] = np.outer(order, order)
        optional[_WANDER] = np.exp(-np.abs(order[:, None] - order) / 2)
    return kernels, optional
