"""Simulated spikes and voxels as files."""

import numpy as np
import pandas as pd

from voxlight.data.patterns import Patterns
from voxlight.io.output_formats import map_files, tsv_bytes
from voxlight.recordings.units.spikes import Spikes


def data_files(spikes: Spikes, voxels: Patterns) -> dict[str, bytes]:
    """Give simulated spikes and voxels as the files that the commands read."""
    records, trains, space = spikes.records, spikes.trains, voxels.space
    assert space is not None
    trials = records.trials.assign(trial=records.trials.groupby("session").cumcount() + 1)
    own = np.repeat(np.arange(len(trains.first)), trains.stop - trains.first)
    times = {
        "unit": records.units["unit"].to_numpy()[records.owners[own]],
        "trial": trials["trial"].to_numpy()[records.rows.indices[own]],
    }
    files = {
        "spikes.tsv": pd.DataFrame(times | {"time_ms": (1000 * trains.times_s).round(2)})
        .to_csv(sep="\t", index=False)
        .encode(),
        "trials.tsv": trials.to_csv(sep="\t", index=False).encode(),
        "units.tsv": tsv_bytes(records.units),
        "samples.tsv": tsv_bytes(voxels.samples),
    }
    files |= map_files("betas", space.to_image(voxels.data.T))
    for name in voxels.features["area"].dropna().unique():
        files |= map_files(name, space.to_image(voxels.features["area"] == name))
    return files | map_files("mask", space.to_image(np.ones(space.n_features)))
