"""How few of the units carry the response to each class?"""

from typing import Any

import numpy as np
import pandas as pd

from voxlight.analyses.units.responses import Responding, Responses, check_subject, gather_responses
from voxlight.data.errors import InputError
from voxlight.data.notes import Note
from voxlight.design.classes import ClassChoice
from voxlight.jit.vectors import Floats
from voxlight.results.units.sparseness import SparsenessResult
from voxlight.stats.sparseness import gini, gini_parts, lorenz

_SHARES = np.linspace(0, 1, 101)


def sparseness(
    responses: Responding,
    target: str = "condition",
    *,
    within: Any = None,
    classes: ClassChoice = None,
    rois: Any = None,
    pool_subjects: bool = False,
) -> SparsenessResult:
    """Give the Gini index and Lorenz curve, over units, of the response to each class.

    Each unit's mean responses are first divided by its largest, so that units of all firing rates count alike.

    Parameters
    ----------
    responses : Rates, or Patterns whose means are not negative
    target : str
    within : column or columns, optional
        Other factors of the design. Their levels count equally, and the largest is that of any combination.
    classes, rois, pool_subjects
        As for `decode`.

    Returns
    -------
    result : SparsenessResult
    """
    data = gather_responses(responses, target, classes, within, rois)
    subject, relative = check_subject(data.trials, data.classes, pool_subjects), _relative_responses(data)
    by_class, curves, features = [], [], []
    for name, own in data.regions.items():
        if len(own) < 2:
            raise InputError(f"Region {name!r} has one usable {data.noun}, and sparseness needs several. Leave it out.")
        active = relative[own].sum(axis=0) > 0
        values, names, indices = relative[own][:, active], np.array(data.classes.text), np.full(len(active), np.nan)
        indices[active] = gini(values)
        by_class.append(pd.DataFrame({"region": name, "class": names, "gini": indices}))
        axes = {"region": name, "class": names[active].repeat(len(_SHARES)), "share": np.tile(_SHARES, active.sum())}
        curves.append(pd.DataFrame(axes | {"response": lorenz(values, _SHARES).T.ravel()}))
        features.append(data.describe(name).assign(gini_part=gini_parts(values).mean(axis=1)))
    text = (
        f"Each {data.noun}'s mean response to each class was divided by its largest mean response to any condition. "
        f"Sparseness was the Gini index of those over the {data.noun}s (Hurley and Rickard 2009), for each class."
    )
    tables = (pd.concat(each, ignore_index=True) for each in (by_class, curves, features))
    return SparsenessResult(
        **dict(zip(("by_class", "lorenz", "features"), tables, strict=True)),
        notes=(*data.notes, Note("method", "Sparseness", text)),
        settings=data.settings(subject=subject, within=within),
    )


def _relative_responses(data: Responses) -> Floats:
    owners, means = data.level_means()
    if (lowest := np.nanmin(means)) < 0:
        raise InputError(
            f"Some mean responses are negative ({lowest:.3g}), and the Gini index divides up a total. Give "
            "firing rates or percentages of baseline, from which nothing has been subtracted."
        )
    by_feature, relative = pd.DataFrame(means).groupby(owners), np.zeros((len(data.features), means.shape[1]))
    largest = by_feature.max().to_numpy().max(axis=1, keepdims=True)
    relative[data.usable] = by_feature.mean() / np.where(largest > 0, largest, 1)
    return relative
