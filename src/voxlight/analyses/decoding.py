"""Does a region carry information about the classes?"""

from typing import Any

import numpy as np
import pandas as pd

from voxlight.analyses.common import prepare
from voxlight.analyses.features import find_usable
from voxlight.data.patterns import Patterns
from voxlight.design.classes import ClassChoice
from voxlight.design.folds import tested
from voxlight.design.plan import Question
from voxlight.design.schemes import FoldChoice
from voxlight.design.sets import Sets
from voxlight.engine.decoding import predict
from voxlight.engine.sources import regions
from voxlight.engine.sweep import sweep
from voxlight.results.decoding import DecodingResult
from voxlight.stats.permutation import Tally


def decode(
    patterns: Patterns,
    target: str = "condition",
    *,
    classes: ClassChoice = None,
    model: Any = "svm",
    folds: FoldChoice = "run",
    across: str | None = None,
    n_permutations: int = 1000,
    shuffle: str | None = None,
    seed: int = 0,
    workers: int | None = None,
    pool_subjects: bool = False,
) -> DecodingResult:
    """Decode."""
    question = Question(
        target=target,
        classes=classes,
        folds=folds,
        across=across,
        shuffle=shuffle,
        n_permutations=n_permutations,
        seed=seed,
        pool_subjects=pool_subjects,
    )
    analysis = prepare(patterns, question, model, workers)
    design = analysis.design
    usable = find_usable(patterns.data, analysis.rows, np.arange(patterns.data.shape[1]))
    source = regions(usable.columns, Sets.of([np.arange(len(usable.features))]))
    (tile,) = sweep(analysis.measure(), source, workers=analysis.workers, title=analysis.title("1 region"))
    tally = Tally(1, design.nulls, 0, 1 / analysis.n_classes)
    tally.add(tile.place, tile.scores.values, tile.scores.margins)
    tests, decisions = tested(design.folds), tile.scores.details["decisions"][0]
    names = design.classes.names
    predictions = pd.DataFrame(
        {
            "sample": analysis.rows[tests],
            "fold": np.repeat(np.arange(len(design.folds)), [len(f.test) for f in design.folds]),
            "true": names[design.layout.codes[tests]],
            "predicted": names[predict(decisions)],
        }
    )
    return DecodingResult(
        accuracy=float(tally.observed[0]),
        chance=float(tally.chance[0]),
        p_value=float(tally.p_value[0]),
        null=tile.scores.values[0, design.nulls[tally.hypothesis[0]]],
        predictions=predictions,
        confusion=analysis.confusion(decisions),
        **analysis.record(usable, tile.scores.n_unconverged, []),
    )
