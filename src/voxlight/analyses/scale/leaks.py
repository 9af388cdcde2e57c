"""Keeping the labels of the decoded samples out of the maps that their features are binned by."""

import json
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from voxlight.analyses.contrast import LABELS_FILE, Contrast
from voxlight.data.errors import InputError
from voxlight.data.origins import Selection, check_independence
from voxlight.data.patterns import Patterns
from voxlight.design.bins import residuals
from voxlight.design.groups import crossed, members
from voxlight.design.layout import Layout
from voxlight.io.files import is_path
from voxlight.jit.vectors import Floats
from voxlight.results.scale.fields import FieldMap
from voxlight.stats.correlations import correlation_p, pearson

_CIRCULAR_P, _CLOSE_R, _FOLLOWS_P = 1e-5, 0.8, 1e-4
_MOST_CHECKED = 1000  # features, or samples
_LEARNED_IN_FOLDS = (
    "A map made from the labels of the test runs finds information even in noise. Give 'preference', or "
    "'preference:REGION' for another region's, which is learned on each training fold; or a map from other runs."
)


def labels_used(source: Any) -> list[dict[str, Any]]:
    """Record which runs' labels went into a map, as far as it says."""
    if isinstance(source, Contrast) and source.space is not None:
        return source.labels_used()
    first = source[0] if isinstance(source, list | tuple) and source else source
    if is_path(first) and (record := Path(first).with_name(LABELS_FILE)).is_file():
        with suppress(ValueError, TypeError, KeyError):  # not ours
            return [asdict(Selection(**each)) for each in json.loads(record.read_bytes())["selections"]]
    return source.selections if isinstance(source, FieldMap) else []


def refuse_own_labels(patterns: Patterns, source: Any, name: str) -> None:
    """Refuse a contrast, or a map of one, that came from the patterns' own runs."""
    if patterns.space is None:
        return
    selections = [Selection(**each) for each in labels_used(source)]
    try:
        check_independence(selections, patterns.sources, patterns.samples, patterns.space.mask, name)
    except InputError:
        raise InputError(f"{name} is {selections[0].text} in these very runs. {_LEARNED_IN_FOLDS}") from None


def refuse_unvouched(name: str, columns: Floats, values: Floats, layout: Layout) -> None:
    """Refuse a map of unknown origin that follows some class's response more than an arbitrary one would.

    The data cannot tell a true map from one that other software made of these samples, as both follow it.
    """
    if len(columns) < 3:
        return
    classes = members(layout.codes)
    means = np.column_stack([columns[:, own].mean(axis=1) for own in classes])
    noise = np.sqrt(sum(columns[:, own].var(axis=1) for own in classes))
    ranks = pd.DataFrame((means - means.mean(axis=1, keepdims=True)) / np.maximum(noise, 1e-300)[:, None]).rank()
    rho = max(np.abs(pearson(ranks.to_numpy(), own)).max() for own in pd.DataFrame(values).rank().to_numpy().T)
    if correlation_p(np.array(rho), len(columns) - 2) < _FOLLOWS_P:
        raise InputError(
            f"The variable {name!r} follows the difference between the classes in these samples (ρ = {rho:.2f}), and "
            "it cannot be told which runs it was made from. If no label of these samples went into it, say so with "
            f"independent_maps=True (--independent-maps). {_LEARNED_IN_FOLDS}"
        )


def refuse_circular(name: str, columns: Floats, values: Floats, layout: Layout) -> None:
    """Refuse a map that follows the noise of these samples' class difference, whatever file it came from.

    A map from other data can explain the true difference, but must leave its noise, which shows between runs.
    """
    cells, step = crossed(layout.runs, layout.codes), len(columns) // _MOST_CHECKED + 1
    runs = [own for own in members(layout.runs) if len(set(layout.codes[own])) == 2]
    if layout.codes.max() != 1 or len(runs) < 3 or values.shape[1] != 1 or len(columns) < 10:
        return
    columns, values = columns[::step].astype(np.float64), values[::step]
    signs = [
        np.where(layout.codes[own], 1 / layout.codes[own].sum(), -1 / (1 - layout.codes[own]).sum()) for own in runs
    ]
    differences = np.column_stack([columns[:, own] @ each for own, each in zip(runs, signs, strict=True)])
    groups = members(cells if len(cells) >= 2 * (cells.max() + 1) else layout.codes)
    noise = np.hstack([columns[:, own] - columns[:, own].mean(axis=1, keepdims=True) for own in groups])
    spreads = (np.maximum(each.std(axis=1, keepdims=True), 1e-300) for each in (noise, differences))
    scales: list[Any] = [1.0, *spreads]  # for an effect, and for t over trials or over runs
    close = [scale for scale in scales if abs(pearson(values, (differences / scale).mean(axis=1))[0]) > _CLOSE_R]
    if any(_follows_noise(differences / scale, noise[:, :_MOST_CHECKED] / scale, values) for scale in close):
        raise InputError(
            f"The variable {name!r} follows the difference between the classes in these samples "
            f"more closely than their noise allows, so it was made from them. {_LEARNED_IN_FOLDS}"
        )


def _follows_noise(differences: Floats, noise: Floats, values: Floats) -> bool:
    """Tell whether a map leaves far less of the runs' mean difference than their scatter implies."""
    from scipy.special import fdtr

    left, n_runs = residuals(differences, values), differences.shape[1]
    unexplained = np.square(left.mean(axis=1)).sum()
    scatter, expected = residuals(noise, values), left.var(axis=1, ddof=1).sum() / n_runs
    gram = scatter.T @ scatter
    if not (expected > 0 and gram.any()):
        return False
    # The number of independent features, less what the few samples add to the spread of the eigenvalues.
    inverse = np.square(gram).sum() / np.trace(gram) ** 2 - 1 / np.linalg.matrix_rank(gram, hermitian=True)
    dof = 1 / max(inverse, 1 / len(left))
    return bool(fdtr(dof, dof * (n_runs - 1), unexplained / expected) < _CIRCULAR_P)
