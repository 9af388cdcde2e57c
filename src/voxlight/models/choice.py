"""From the user's ``model=`` to a model."""

from dataclasses import replace
from typing import Any

import pandas as pd

from voxlight.data.errors import InputError, unknown
from voxlight.models.base import Model
from voxlight.models.bayes import GNB
from voxlight.models.correlation import Correlation
from voxlight.models.estimator import adopt
from voxlight.models.logistic import Logistic
from voxlight.models.ridge import LDA, Ridge
from voxlight.models.svm.model import SVM
from voxlight.models.wrappers.chain import core, links
from voxlight.models.wrappers.confounds import RegressConfounds
from voxlight.models.wrappers.tuning import Tuned

NAMED = {"svm": SVM, "ridge": Ridge, "lda": LDA, "gnb": GNB, "logistic": Logistic, "correlation": Correlation}


def choose_model(model: Any, samples: pd.DataFrame, seed: int) -> Model:
    """Give the model for a name, a model object or a scikit-learn classifier, ready for the decoded samples."""
    chosen = _resolve(model, seed)
    kinds = [type(link) for link in links(chosen)]
    if len(set(kinds)) < len(kinds):
        raise InputError(f"{model!r} uses one kind of wrapper twice. Use each once.")
    if RegressConfounds in kinds[1:]:
        raise InputError(f"In {model!r}, confounds must be removed first. Make RegressConfounds the outermost.")
    if Tuned in kinds:
        _check_tunable(core(chosen))
    return chosen.bind(samples) if isinstance(chosen, RegressConfounds) else chosen


def _resolve(model: Any, seed: int) -> Any:
    if isinstance(model, str):
        if model not in NAMED:
            raise unknown("model", model, NAMED)
        return NAMED[model]()
    if isinstance(model, type) or not isinstance(model, Model):
        return adopt(model, seed)
    return replace(model, model=_resolve(model.model, seed)) if hasattr(model, "model") else model  # type: ignore[type-var]


def _check_tunable(model: Any) -> None:
    if not hasattr(model, "TUNES"):
        raise InputError(f"Tuned searches C or the penalty, which {model!r} lacks. Give it an SVM, Ridge or Logistic.")
    name = model.TUNES[0]
    if getattr(model, name) != getattr(type(model)(), name):
        raise InputError(f"Tuned would override the {name} of {model!r}. Leave it out, and give Tuned a grid.")


def gives_probabilities(model: Model) -> bool:
    """Tell whether a model's scores are log-probabilities, up to a constant for each sample."""
    return any(getattr(link, "PROBABILISTIC", False) for link in links(model))
