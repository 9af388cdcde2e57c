"""From the options ``distance``, ``noise`` and ``folds`` to a distance that the design can support."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from voxlight.data.errors import InputError, listing, unknown
from voxlight.data.notes import Note, warn
from voxlight.design.groups import tabulate
from voxlight.design.layout import Layout
from voxlight.jit.vectors import Floats
from voxlight.models.rsa.distances import CrossValidatedDistance, Distance, MeanDistance, count_shared_runs
from voxlight.recordings.residuals import Residuals

DISTANCES = {
    "crossnobis": "the cross-validated squared Mahalanobis distance per feature (Walther et al. 2016)",
    "correlation": "one less the correlation of the conditions' mean patterns",
    "euclidean": "the squared Euclidean distance per feature between the conditions' mean patterns",
}
_SHRUNK = "The noise covariance was shrunk towards its diagonal (Schäfer and Strimmer 2005), and came from"
_NOISES = {
    "repeats": f"{_SHRUNK} the repeats of each condition, leaving out each run when its products were taken.",
    "all_repeats": f"{_SHRUNK} the repeats of each condition in all runs.",
    "none": "The noise was not normalised.",
}
MAX_REPEATS = 100_000_000
"""Of parts × samples × (parts + conditions): the models of what is not noise."""
MAX_PAIRS = 100_000_000
"""Of parts × their different sets of conditions × pairs of conditions."""
_UNEQUAL_COUNTS = 1.1


@dataclass(frozen=True, eq=False)
class Chosen:
    """A distance, the residuals that it needs after the samples, and what to record."""

    distance: Distance
    residuals: Floats | None
    settings: dict[str, Any]
    notes: list[Note]


def choose_distance(
    kind: str, noise: Any, folds: str, layout: Layout, names: list[str], n_features: int, is_searchlight: bool
) -> Chosen:
    """Check the options against the design. A searchlight's covariances are in single precision, for speed."""
    if not isinstance(kind, str) or kind not in DISTANCES:
        raise unknown("distance", kind, DISTANCES)
    text = f"The dissimilarity of each pair of {len(names)} conditions was {DISTANCES[kind]}."
    notes, settings = [Note("method", "Distance", text)], {"distance": kind, "noise": None, "folds": None}
    if kind != "crossnobis":
        if noise is not None or folds != "run":
            raise InputError(f"noise= and folds= apply to distance='crossnobis', not {kind!r}. Remove them.")
        return Chosen(MeanDistance(layout.codes, kind == "correlation"), None, settings, notes + _check_counts(layout))
    runs, settings["folds"] = _partition(folds, layout, names), folds
    make = partial(CrossValidatedDistance, layout.codes, runs, dtype=np.float32 if is_searchlight else np.float64)
    if noise is not None and not isinstance(noise, str):
        own = _read_residuals(noise, n_features)
        distance = make("residuals", n_residuals=len(own.data), dof=own.dof)
        notes.append(Note("method", "Noise", f"{_SHRUNK} {len(own.data):,} residuals."))
        return Chosen(distance, own.data, settings | {"noise": "residuals"}, notes)
    if noise not in (None, *_NOISES):
        raise unknown("noise", noise, _NOISES)
    name = noise or "repeats"
    if name == "repeats" and (size := (runs.max() + 1) * len(runs) * (runs.max() + 1 + len(names))) > MAX_REPEATS:
        raise InputError(
            f"Noise from the repeats of {len(names)} conditions in {runs.max() + 1:,} parts takes {size:,} values, and "
            f"the limit is {MAX_REPEATS:,}. Give folds= a column of fewer parts, or give residuals."
        )
    distance = make(name)  # type: ignore[arg-type]
    if not distance.has_enough_repeats:
        text = "There are too few repeats to estimate the noise. Give noise=series.residuals(), or load more runs."
        if noise is not None:
            raise InputError(text)
        name, distance = "none", make("none")
        notes.append(warn("Noise", f"{text} It was not normalised, so noisy features count most."))
    elif noise is None:
        text = "The noise comes from repeats. For GLM residuals, give the series or noise=series.residuals()."
        notes.append(Note("choice", "Noise", text))
    if name == "all_repeats":
        text = "With noise from all runs, distances are positive in pure noise. Do not test them against 0."
        notes.append(warn("Noise", text))
    return Chosen(distance, None, settings | {"noise": name}, [*notes, Note("method", "Noise", _NOISES[name])])


def _partition(folds: str, layout: Layout, names: list[str]) -> Any:
    if not isinstance(folds, str) or (folds == "run" and "run" not in layout.samples):
        raise InputError(
            f"Distances are cross-validated between runs, but the samples have only {listing(layout.samples)}. Add a "
            "column 'run', or give folds= the name of a column of independent parts."
        )
    runs = layout.levels(folds)[0]
    present = tabulate(runs, layout.codes, (runs.max() + 1, len(names))) > 0
    if (size := len(present) * len(np.unique(present, axis=0)) * len(names) ** 2 // 2) > MAX_PAIRS:
        raise InputError(
            f"{len(names)} conditions, spread over {len(present):,} values of {folds!r}, make {size:,} products, and "
            f"the limit is {MAX_PAIRS:,}. Give folds= a column that joins them into fewer parts."
        )
    counts = count_shared_runs(layout.codes, runs)
    np.fill_diagonal(counts, 2)
    if counts.min() < 2:
        pair = listing(names[code] for code in np.unravel_index(counts.argmin(), counts.shape))
        raise InputError(
            f"Conditions {pair} occur together in {counts.min()} values of {folds!r}, and a cross-validated distance "
            "needs 2. Give folds= a column that joins runs into parts with both, or leave one out with classes=."
        )
    return runs


def _read_residuals(noise: Any, n_features: int) -> Residuals:
    if not isinstance(noise, Residuals):
        try:
            values = np.asarray(getattr(noise, "data", noise) if hasattr(noise, "samples") else noise, float)
        except (TypeError, ValueError) as error:
            raise InputError(f"noise is not an array of residuals ({error}). Give one, or a name.") from error
        noise = Residuals(values - values.mean(axis=0) if values.ndim else values, values.size // n_features - 1)
    if noise.data.shape[1:] != (n_features,) or noise.dof < 2:
        raise InputError(
            f"noise has shape {noise.data.shape}. Give residuals with 3 or more rows, and a column for each of the "
            f"patterns' {n_features:,} features."
        )
    return noise


def _check_counts(layout: Layout) -> list[Note]:
    counts = np.bincount(layout.codes)
    if counts.max() <= _UNEQUAL_COUNTS * counts.min():
        return []
    text = (
        f"Conditions have from {counts.min()} to {counts.max()} samples. The rarer ones are noisier, and so seem "
        "farther from all others under this distance. distance='crossnobis' has no such bias."
    )
    return [warn("Distance", text)]
