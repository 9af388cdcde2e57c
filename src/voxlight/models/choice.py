"""From the user's ``model=`` to a model."""

from typing import Any

from voxlight.data.errors import unknown
from voxlight.models.base import Model
from voxlight.models.estimator import adopt
from voxlight.models.svm.model import SVM

NAMED = {"svm": SVM}


def choose_model(model: Any, seed: int) -> Model:
    """Give the model for a name, a model object or a scikit-learn classifier."""
    if isinstance(model, str):
        if model not in NAMED:
            raise unknown("model", model, NAMED)
        return NAMED[model]()
    return model if isinstance(model, Model) and not isinstance(model, type) else adopt(model, seed)
