"""Bilinear logistic regression as a scikit-learn classifier."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from voxlight.data.errors import InputError, whole_number
from voxlight.design.folds import Fold
from voxlight.jit.vectors import Floats
from voxlight.models.bilinear.fitting import N_INNER, Training, tidy_factors
from voxlight.models.bilinear.model import Bilinear


class BilinearClassifier(ClassifierMixin, BaseEstimator):
    """Logistic regression on matrices, such as voxels × lags or channels × times, with a filter of low rank.

    Parameters
    ----------
    rank : int
        The number of pairs of a spatial and a temporal filter.
    penalty : float, optional
        The strength of the Laplace prior. By default it is chosen by cross-validation within `fit`.
    n_lags : int, optional
        For X of two dimensions, whose rows are flattened matrices with the lag varying fastest; 1 unless given.
        X of shape (n_samples, n_features, n_lags) needs none.

    Attributes
    ----------
    coef_ : array of shape (n_features, n_lags)
        The filter, in the data's units. Positive scores favour ``classes_[1]``.
    intercept_, penalty_ : float
    spatial_, temporal_ : arrays of shape (rank, n_features) and (rank, n_lags)
        ``coef_`` is ``spatial_.T @ temporal_``. Each temporal filter's largest value is 1.

    Examples
    --------
    >>> X, y = np.random.default_rng(0).normal(size=(60, 4, 5)), np.arange(60) % 2
    >>> X[:, 1, 3] += 5 * y
    >>> int(BilinearClassifier().fit(X, y).temporal_.argmax())
    3
    """

    def __init__(self, rank: int = 1, penalty: float | None = None, n_lags: int | None = None) -> None:
        self.rank, self.penalty, self.n_lags = rank, penalty, n_lags

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> "BilinearClassifier":
        """Fit two classes. The penalty is chosen across ``groups``, such as runs, or else stretches of each class."""
        values, labels = validate_data(self, X, y, allow_nd=True, dtype=[np.float64, np.float32])
        check_classification_targets(labels)
        self.classes_, codes = np.unique(labels, return_inverse=True)
        if len(self.classes_) != 2:
            raise InputError(f"Only binary classification is supported, but y has {len(self.classes_)} classes.")
        matrices, rows = self._as_matrices(values), np.arange(len(codes))
        model = Bilinear(matrices.shape[2], self.rank, self.penalty)
        training = Training.of(matrices, Fold(rows, rows[:0], _inner_groups(codes, groups)))
        fits, penalties, failures = training.fit(codes[None].astype(np.int16), model.rank, model.penalty)
        if failures:
            warnings.warn("The solver did not converge. Raise the penalty.", ConvergenceWarning, stacklevel=2)
        self.spatial_, self.temporal_ = tidy_factors(fits.spatial[0] / training.spreads.T, fits.temporal[0])
        self.coef_, self.penalty_ = self.spatial_.T @ self.temporal_, float(penalties[0])
        self.intercept_ = float(fits.bias[0] - (self.coef_ * training.means).sum())
        if not self.coef_.any():
            warnings.warn(f"With penalty={self.penalty} every weight is 0. Lower it.", UserWarning, stacklevel=2)
        return self

    def decision_function(self, X: ArrayLike) -> Floats:
        """Give the log odds of the second class."""
        check_is_fitted(self)
        matrices = self._as_matrices(validate_data(self, X, allow_nd=True, reset=False))
        if matrices.shape[1:] != self.coef_.shape:
            raise InputError(f"X holds matrices of shape {matrices.shape[1:]}. Give {self.coef_.shape}, as to fit.")
        return np.tensordot(matrices, self.coef_) + self.intercept_

    def predict_proba(self, X: ArrayLike) -> Floats:
        """Give each class's probability, if both were equally common."""
        return expit(np.outer(self.decision_function(X), [-1, 1]))

    def predict(self, X: ArrayLike) -> Any:
        """Give the likelier class."""
        is_second = self.decision_function(X) > 0
        return self.classes_[is_second.astype(int)]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class, tags.input_tags.three_d_array = False, True
        return tags

    def _as_matrices(self, values: Floats) -> Floats:
        n_lags = values.shape[-1] if values.ndim == 3 else 1
        n_lags = n_lags if self.n_lags is None else whole_number("n_lags", self.n_lags, 1)
        if values.ndim > 3 or values.shape[-1] % n_lags or (values.ndim == 3 and values.shape[2] != n_lags):
            raise InputError(f"X has shape {values.shape}. Give samples × features × {n_lags} lags, flattened or not.")
        return values.reshape(len(values), -1, n_lags)


def _inner_groups(codes: Any, groups: ArrayLike | None) -> Any:
    if groups is None:
        places = np.where(codes, np.cumsum(codes), np.cumsum(1 - codes)) - 1
        return places * N_INNER // np.bincount(codes)[codes]
    if np.shape(groups) != codes.shape:
        raise InputError(f"groups has shape {np.shape(groups)}. Give one value for each of the {len(codes)} samples.")
    return np.unique(groups, return_inverse=True)[1]
