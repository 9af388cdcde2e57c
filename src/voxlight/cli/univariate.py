"""The work of the commands that write patterns, contrasts and time courses."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cyclopts import Parameter

import voxlight as vx
from voxlight.cli.inputs import Inputs
from voxlight.cli.options import ANALYSIS
from voxlight.data.errors import InputError

if TYPE_CHECKING:
    from voxlight.analyses.contrast import Contrast
    from voxlight.data.patterns import Patterns
    from voxlight.recordings.deconvolution import Responses
    from voxlight.recordings.series import Series


def read_series(inputs: Inputs, allowed: tuple[str, ...], command: str) -> tuple["Series", dict[str, Any]]:
    """Load and clean time series, and give those of the allowed estimation options that were set."""
    if not (inputs.bold or inputs.bids) or inputs.center is not None:
        raise InputError(f"{command} works on time series. Give --bold or --bids, and no --center.")
    inputs.estimation.refuse_others(allowed, command)
    series = inputs.estimation.clean(inputs.series())
    return series, inputs.estimation.modelling(series)


def make_contrast(inputs: Inputs, weights: str, target: str) -> "Contrast":
    """Test a contrast in time series or in patterns."""
    from voxlight.analyses.contrast import read_weights

    inputs.check()
    read_weights(weights)
    if not (inputs.bold or inputs.bids):
        return vx.contrast(inputs.patterns(()), weights, target=target)
    series, options = read_series(inputs, ("hrf", "hrf_region", "blocks"), "a contrast")
    return vx.contrast(series, weights, target=target, **options)


@Parameter(name="*", group=ANALYSIS)
@dataclass(frozen=True, kw_only=True)
class Deconvolution:
    """The time courses to estimate, over --window-s (0 to 24 unless given).

    Parameters
    ----------
    by
        The column of the events whose values each get a time course, or none for one common to all.
    step_s
        The width of a bin; the repetition time unless given.
    region
        A mask whose mean is deconvolved, in place of each voxel.
    """

    by: str = "condition"
    step_s: float | None = None
    region: Path | None = None

    def run(self, inputs: Inputs) -> "Responses":
        """Load, clean and deconvolve."""
        inputs.check()
        series, options = read_series(inputs, ("window_s", "blocks", "baseline"), "deconvolve")
        region = self.region and vx.Region.from_mask(series, self.region)
        return series.deconvolve(
            step_s=self.step_s, by=None if self.by == "none" else self.by, region=region, **options
        )


def response_files(responses: "Responses") -> dict[str, bytes]:
    """Give a region's table, or images with a volume for each row of a table of conditions and lags."""
    from voxlight.io.output_formats import map_files, tsv_bytes

    if responses.space is None:
        return {"responses.tsv": tsv_bytes(responses.to_table().drop(columns="feature"))} | _summary(responses)
    first = replace(responses, estimate=responses.estimate[..., :1], standard_error=responses.estimate[..., :1])
    files = {"responses.tsv": tsv_bytes(first.to_table()[["condition", "lag_s", "dof"]])}
    for name in ("estimate", "standard_error"):
        files |= map_files(name, responses.space.to_image(getattr(responses, name).reshape(responses.dof.size, -1).T))
    return files | _summary(responses)


def pattern_files(patterns: "Patterns") -> dict[str, bytes]:
    """Give files that --betas or --array read back with --samples, and maps of the features' quality."""
    import io

    import numpy as np

    from voxlight.analyses.region_choices import LABEL_FREE
    from voxlight.io.output_formats import map_files, tsv_bytes

    files = {"samples.tsv": tsv_bytes(patterns.samples), "features.tsv": tsv_bytes(patterns.features)}
    if patterns.space is None:
        np.save(buffer := io.BytesIO(), patterns.data)
        return files | {"patterns.npy": buffer.getvalue()} | _summary(patterns)
    maps = {name: patterns.features[name] for name in LABEL_FREE if name in patterns.features}
    for name, values in (maps | {"patterns": patterns.data.T}).items():
        files |= map_files(name, patterns.space.to_image(values))
    return files | _summary(patterns)


def _summary(made: Any) -> dict[str, bytes]:
    from voxlight.io.output_formats import json_bytes
    from voxlight.results.versions import software_versions

    return {"summary.json": json_bytes({"notes": list(map(asdict, made.notes)), "versions": software_versions()})}
