"""The command for bilinear logistic regression."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from cyclopts import Parameter

import voxlight as vx
from voxlight.cli.formats import Estimates
from voxlight.cli.inputs import Inputs
from voxlight.cli.options import ANALYSIS, Files, Labels, Out, Permutations
from voxlight.cli.running import analyse
from voxlight.data.errors import InputError
from voxlight.study import expressions


@Parameter(name="*", group=ANALYSIS)
@dataclass(frozen=True, kw_only=True)
class Recipe:
    """The model and its data.

    Parameters
    ----------
    target
        The column of labels.
    region
        The mask of the voxels to use, within --mask.
    localizer_bold
        In place of --region, the runs of a separate localiser. Needs --localizer-events and --classes.
    localizer_events
        A table for each of those runs.
    side_voxels
        The side of the square that the localiser gives; 10 unless given.
    epochs
        In place of images, trials × channels × times in a .npy, .npz or .mat file. Needs --samples and --epoch-s.
    epoch_s
        The times of an epoch's first and last value.
    rank
        The number of pairs of a spatial and a temporal filter.
    penalty
        The strength of the Laplace prior; chosen inside each training fold unless given.
    folds
        A column, a scheme, or consecutive for 10 folds with a gap; runs if there are several, unless given.
    dip_s
        The first and last lag at which to look for an initial dip.
    shuffle
        What the tests shuffle: samples, classes, or the blocks of a column; by the design unless given.
    """

    target: str = "condition"
    region: Path | None = None
    localizer_bold: Files = None
    localizer_events: Files = None
    side_voxels: int | None = None
    epochs: Path | None = None
    epoch_s: tuple[float, float] | None = None
    rank: int = 1
    penalty: float | None = None
    folds: str | None = None
    dip_s: tuple[float, float] = (1, 3)
    shuffle: str | None = None

    def keywords(self) -> dict[str, Any]:
        """Give the keywords for `bilinear` that need no file read."""
        if (self.localizer_bold is None) != (self.localizer_events is None):
            raise InputError("--localizer-bold and --localizer-events go together. Give both, or neither.")
        if (self.epochs is None) != (self.epoch_s is None):
            raise InputError("--epochs and --epoch-s go together. Give both, or neither.")
        options = {name: value for name, value in vars(self).items() if not name.startswith(("localizer", "epoch"))}
        return options | {"folds": self.folds and expressions.build(self.folds, "--folds", expressions.SCHEMES)}

    def read(self, inputs: Inputs) -> dict[str, Any]:
        """Read the data, and give the keywords that describe them."""
        if self.epochs is not None and self.epoch_s is not None:
            return _read_epochs(self.epochs, self.epoch_s, inputs)
        inputs.check()
        estimation = inputs.estimation
        if not (inputs.bold or inputs.bids) or inputs.center is not None:
            raise InputError("bilinear takes time series (--bold or --bids) or --epochs, and no --center. Give those.")
        estimation.refuse_others(["lags_s"], "bilinear")
        series = replace(inputs, estimation=replace(estimation, lags_s=None)).series()
        found: dict[str, Any] = {"lags_s": estimation.lags_s, "data": series}
        if self.localizer_bold:
            options = {"mask": series.space.to_image(1), **estimation.loading()}
            found["localizer"] = vx.load_series(self.localizer_bold, self.localizer_events, **options)
        if estimation.cleans:
            from voxlight.analyses.bilinear.windows import DETREND

            order = DETREND if estimation.detrend is None else estimation.detrend
            found["data"] = replace(estimation, detrend=order).clean(series)
        return found


def _read_epochs(file: Path, span_s: tuple[float, float], inputs: Inputs) -> dict[str, Any]:
    import numpy as np

    from voxlight.io.arrays import read_epochs

    variable = inputs.estimates.variable
    if inputs.samples is None or inputs != Inputs(samples=inputs.samples, estimates=Estimates(variable=variable)):
        raise InputError("--epochs takes --samples, which it needs, and --variable, and no other flag of the input.")
    data = read_epochs(file, variable)
    return {"data": data, "samples": inputs.samples, "lags_s": np.linspace(*span_s, data.shape[2])}


_INPUTS, _LABELS, _RECIPE, _TEST = Inputs(), Labels(), Recipe(), Permutations()


def bilinear(
    *,
    inputs: Inputs = _INPUTS,
    labels: Labels = _LABELS,
    recipe: Recipe = _RECIPE,
    test: Permutations = _TEST,
    out: Out,
) -> None:
    """Learn where and when two classes of event differ, and test for an initial dip.

    Time series are detrended with order 4, and read at --lags-s, which are 0 to 12 s unless given.
    """
    options = recipe.keywords() | test.on_cpu("bilinear") | {"classes": labels.chosen()}
    analyse(vx.BilinearResult, lambda: vx.bilinear(**recipe.read(inputs), **options), out)
