"""Raster files of the Neural Decoding Toolbox (.mat) and of NeuroDecodeR (.rda, .csv): one unit in each."""

import re
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from voxlight.data.errors import InputError
from voxlight.data.tables import as_table
from voxlight.io.matlab import elements, read_mat
from voxlight.io.units.extras import require
from voxlight.jit.vectors import Floats, Ints

R_SUFFIXES = (".rda", ".rdata")
_BIN = re.compile(r"time\.(-?[\d.]+)(?:_(-?[\d.]+))?", re.IGNORECASE)
_MOST_IN_A_BIN = 10_000


@dataclass(frozen=True, eq=False)
class Raster:
    """One unit's trials. ``edges`` are those of the raster's bins, in the file's unit of time."""

    site: dict[str, Any]
    labels: pd.DataFrame
    spike_trials: Ints
    spike_bins: Ints
    edges: Floats
    aligned: bool = True
    """False if the file does not say when the stimulus began."""


def is_raster(table: pd.DataFrame) -> bool:
    """Tell a raster from a table of spike times."""
    return sum(bool(_BIN.fullmatch(name)) for name in table) > 1


def read_raster(path: Path) -> Raster:
    """Read a .mat or .rda file."""
    return from_table(_read_r(path), str(path)) if path.suffix.lower() in R_SUFFIXES else _read_matlab(path)


def from_table(table: pd.DataFrame, name: str) -> Raster:
    """Read the columns ``site_info.*``, ``labels.*`` and ``time.START_STOP``."""
    bins = {own: match for own in table if (match := _BIN.fullmatch(own))}
    try:
        starts = np.array([float(match[1]) for match in bins.values()])
        last = [*bins.values()][-1][2]
        edges = np.append(starts, float(last) if last else 2 * starts[-1] - starts[-2])
    except (ValueError, IndexError) as error:
        raise InputError(f"{name} is not a raster: it needs columns such as time.-500_-499. Rename them.") from error
    if (np.diff(edges) <= 0).any():
        raise InputError(f"The time columns of {name} are not in rising order. Put them in order.")
    rest = table.drop(columns=list(bins))
    site = {own[10:]: rest[own].iloc[0] for own in rest if own.lower().startswith("site_info.")}
    labels = rest[[own for own in rest if not own.lower().startswith("site_info.")]]
    labels = as_table(labels.rename(columns=lambda own: re.sub(r"(?i)^labels\.", "", own)), name)
    return Raster(site, labels, *_spikes(table[list(bins)], name), edges)


def _spikes(values: Any, name: str) -> tuple[Ints, Ints]:
    try:
        counts = np.asarray(values.toarray() if hasattr(values, "toarray") else values, float)
    except (TypeError, ValueError) as error:
        raise InputError(f"The raster of {name} is not all numbers ({error}). Give counts of spikes.") from error
    if counts.ndim != 2:
        raise InputError(f"The raster of {name} has shape {counts.shape}. Give trials × time bins.")
    trials, bins = np.nonzero(counts != 0)  # far quicker than among floats
    each = counts[trials, bins]
    if len(bad := np.flatnonzero(~((each > 0) & (each <= _MOST_IN_A_BIN) & (each == np.round(each))))):
        raise InputError(
            f"The raster of {name} holds {each[bad[0]]:g} in trial {trials[bad[0]] + 1}, bin {bins[bad[0]] + 1}. "
            "Give whole counts of spikes. For other signals, make vx.Patterns."
        )
    return trials.repeat(each.astype(int)), bins.repeat(each.astype(int))


def _read_matlab(path: Path) -> Raster:
    content = read_mat(path)
    if "raster_data" not in content or not isinstance(content.get("raster_labels"), dict):
        raise InputError(f"{path} is not a raster file. It needs the matrix raster_data and the struct raster_labels.")
    trials, bins = _spikes(content["raster_data"], str(path))
    n_trials, n_bins = np.shape(content["raster_data"])
    labels = {name: elements(values, n_trials) for name, values in content["raster_labels"].items()}
    for name, values in labels.items():
        if len(values) != n_trials:
            raise InputError(
                f"In {path}, raster_labels.{name} has {len(values)} values, but raster_data has {n_trials} trials. "
                "Give a label for each, as a cell array or numbers."
            )
        labels[name] = [value if np.isscalar(value) else None for value in values]
    site = content.get("raster_site_info")
    site = {name: value for name, value in site.items() if np.isscalar(value)} if isinstance(site, dict) else {}
    event = site.pop("alignment_event_time", None)  # the number, from 1, of the bin in which the stimulus began
    edges = np.arange(n_bins + 1.0) - (0 if event is None else float(event) - 1)
    return Raster(site, pd.DataFrame(labels), trials, bins, edges, event is not None)


def _read_r(path: Path) -> pd.DataFrame:
    rdata = require("rdata", path)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", UserWarning)  # that it knows no class raster_data, and gives a data frame
            content = rdata.read_rda(path)
    except Exception as error:  # its parsers raise many kinds
        raise InputError(f"{path} is not an R data file, or is damaged ({error!r}). Save it again.") from error
    tables = [value for value in content.values() if isinstance(value, pd.DataFrame)]
    if len(tables) != 1:
        raise InputError(f"{path} holds {len(tables)} data frames. Save the one raster_data in it.")
    return tables[0].rename(columns=str).reset_index(drop=True)
