"""Each model beside a plain version of it."""

import numpy as np
import pytest
from cases import by_hand, flat, problem, scaled, svc
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.covariance import ledoit_wolf_shrinkage
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer

import voxlight as vx
from voxlight.design.sets import Sets
from voxlight.models.base import predict

DESIGNS = [(4, 4), (7, 1), (2, 2, 2), (5, 2, 3, 1)]


class Plain(ClassifierMixin, BaseEstimator):
    """A classifier from a function of the training data, its class means and the test data."""

    def __init__(self, scores):
        self.scores = scores

    def fit(self, x, y):
        self.x_, self.y_, self.classes_ = x, y, np.unique(y)
        return self

    def decision_function(self, test):
        means = np.array([self.x_[self.y_ == c].mean(axis=0) for c in self.classes_])
        return self.scores(self.x_, self.y_, means, test)


def ridge(x, y, means, test):
    centre, (n, p) = x.mean(axis=0), x.shape
    weights = np.linalg.solve((x - centre).T @ (x - centre) + p * np.eye(p), (means - centre).T)
    return (test - means.mean(axis=0)) @ weights * (n if len(means) == 2 else 2 * n) / len(means)


def lda(x, y, means, test):
    weight, residuals = ledoit_wolf_shrinkage(x), x - means[y]
    covariance = (1 - weight) * residuals.T @ residuals / len(x) + weight * x.var(axis=0).mean() * np.eye(x.shape[1])
    weights = np.linalg.solve(covariance, means.T)
    return test @ weights - np.diag(means @ weights) / 2


def bayes(x, y, means, test):
    return GaussianNB(priors=np.full(len(means), 1 / len(means))).fit(x, y).predict_joint_log_proba(test)


def pooled_bayes(x, y, means, test):
    return -0.5 * (np.square(test[:, None] - means) / np.square(x - means[y]).mean(axis=0)).sum(axis=2)


def correlation(x, y, means, test):
    return np.corrcoef(test, means)[: len(test), len(test) :]


def logistic(C=1.0):
    return LogisticRegression(C=C, class_weight="balanced", tol=1e-9, max_iter=10_000)


def differences(scores):
    """Scores matter up to a constant for each sample."""
    return scores if scores.shape[1] == 1 else scores[:, 1:] - scores[:, :1]


def assert_agrees(model, estimator, patterns, n_labelings, atol=3e-3):
    data, sets, folds, targets = problem(patterns, n_labelings)
    decisions = model.decide(data, sets, folds, targets)
    ours, theirs = decisions.values[0, -6:], by_hand(estimator, data, folds, targets[-6:])
    assert decisions.n_unconverged == 0
    assert np.mean(predict(ours) == predict(theirs)) >= 0.995
    size = max(np.abs(differences(theirs)).mean(), 0.01)
    np.testing.assert_allclose(differences(ours), differences(theirs), atol=atol * size, rtol=atol)


@pytest.mark.parametrize("n_labelings", [2, 60])
@pytest.mark.parametrize("n_features", [5, 150])
@pytest.mark.parametrize("counts", DESIGNS, ids=str)
class TestAgreement:
    def test_ridge(self, counts, n_features, n_labelings):
        assert_agrees(vx.Ridge(), scaled(Plain(ridge)), flat(counts, 6, n_features), n_labelings)

    def test_lda(self, counts, n_features, n_labelings):
        assert_agrees(vx.LDA(), scaled(Plain(lda)), flat(counts, 6, n_features), n_labelings)

    def test_logistic(self, counts, n_features, n_labelings):
        assert_agrees(vx.Logistic(), scaled(logistic()), flat(counts, 6, n_features), n_labelings, atol=0.01)

    def test_naive_bayes(self, counts, n_features, n_labelings):
        estimator = scaled(Plain(bayes))
        assert_agrees(vx.GNB(), estimator, flat(counts, 6, n_features), n_labelings)

    def test_pooled_naive_bayes(self, counts, n_features, n_labelings):
        assert_agrees(vx.GNB(pooled=True), Plain(pooled_bayes), flat(counts, 6, n_features), n_labelings)

    def test_correlation(self, counts, n_features, n_labelings):
        assert_agrees(vx.Correlation(), scaled(Plain(correlation)), flat(counts, 6, n_features), n_labelings)


@pytest.mark.parametrize("counts", [(4, 4), (2, 2, 2)], ids=str)
@pytest.mark.parametrize(("penalty", "n_features"), [(None, 100), (0.01, 100), (0.01, 10), (1e4, 100)])
def test_balanced_ridge_has_scikit_learns_decision_values(counts, penalty, n_features):
    data, sets, folds, targets = problem(flat(counts, 6, n_features), 3)
    expected = by_hand(scaled(RidgeClassifier(alpha=penalty or n_features)), data, folds, targets)
    np.testing.assert_allclose(vx.Ridge(penalty).decide(data, sets, folds, targets).values[0], expected, atol=1e-3)


def test_barely_shrunk_lda_is_scikit_learns():
    estimator = LinearDiscriminantAnalysis(solver="lsqr")
    assert_agrees(vx.LDA(shrinkage=1e-6), estimator, flat((4, 4, 4), 6, 8), 3)


def test_lda_on_white_noise_where_shrinkage_is_total():
    patterns = flat((6, 2), 6, 200)
    white = vx.Patterns(np.random.default_rng(0).normal(size=(48, 200)), patterns.samples)
    for n_labelings in 2, 60:
        assert_agrees(vx.LDA(), scaled(Plain(lda)), white, n_labelings)
        nearest = Plain(lambda x, y, means, test: -np.square(test[:, None] - means).sum(axis=2) / 2)
        assert_agrees(vx.LDA(shrinkage=1), scaled(nearest), white, n_labelings)


def test_a_fully_shrunk_small_set_is_the_same_beside_a_large_one():
    data, _, folds, targets = problem(flat((5, 2), n_features=80))
    beside, alone = (
        vx.LDA(1).decide(data, Sets.of(sets), folds, targets) for sets in ([range(6), range(80)], [range(6)])
    )
    np.testing.assert_allclose(beside.values[0], alone.values[0], atol=1e-4)


@pytest.mark.parametrize(("C", "n_features"), [(0.001, 40), (100, 10), (100, 200)])
def test_logistic_at_extreme_c(C, n_features):
    assert_agrees(vx.Logistic(C), scaled(logistic(C)), flat((5, 3, 4), 6, n_features), 3, atol=0.02)


@pytest.mark.parametrize("scaling", ["none", "unit"])
@pytest.mark.parametrize(
    ("model", "estimator"),
    [
        (vx.SVM, svc(tol=1e-5)),
        (lambda scaling: vx.Ridge(2.0, scaling), RidgeClassifier(alpha=2.0)),
        (vx.LDA, Plain(lda)),
        (vx.Logistic, logistic()),
        (lambda scaling: vx.GNB(True, scaling), Plain(pooled_bayes)),
        (vx.Correlation, Plain(correlation)),
    ],
)
def test_scalings(model, estimator, scaling):
    plain = make_pipeline(Normalizer(), estimator) if scaling == "unit" else estimator
    assert_agrees(model(scaling=scaling), plain, flat((4, 4), 6, 60), 3, atol=0.03)


MODELS = [vx.SVM(), vx.Ridge(), vx.LDA(), vx.Logistic(), vx.GNB(), vx.Correlation(), vx.SVM(scaling="unit")]


@pytest.mark.parametrize("n_labelings", [1, 40])
@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_sets_fitted_together_are_as_if_alone(model, n_labelings):
    data, _, folds, targets = problem(flat((4, 3, 2), 5, 90), n_labelings)
    members = [np.random.default_rng(size).permutation(90)[:size] for size in (90, 3, 17, 40, 8, 36, 35, 70, 21)]
    together = model.decide(data, Sets.of(members), folds, targets).values
    for own, values in zip(members, together, strict=True):
        alone = model.decide(data[:, own], Sets.of([np.arange(len(own))]), folds, targets).values[0]
        assert np.isclose(values, alone, atol=2e-3, rtol=2e-3).mean() > 0.995  # a vote can flip at a near-tie


@pytest.mark.parametrize("model", [vx.SVM(), vx.Ridge(30.0), vx.Logistic(), vx.GNB()], ids=repr)
def test_a_feature_constant_in_training_has_no_weight(model):
    data, sets, folds, targets = problem(flat(), 1)
    extra = np.full(len(data), 0.1)
    extra[folds[0].test] = np.arange(8) * 1e3
    wider = model.decide(np.column_stack([data, extra]), Sets.of([np.arange(31)]), folds[:1], targets)
    np.testing.assert_allclose(wider.values, model.decide(data, sets, folds[:1], targets).values, atol=2e-3)


def test_naive_bayes_with_a_feature_constant_within_one_class():
    patterns = flat((3, 3), 6, 10)
    counts = np.round(patterns.data)
    counts[patterns.samples["condition"] == "c0", 0] = 0
    estimator = scaled(Plain(bayes))
    assert_agrees(vx.GNB(), estimator, vx.Patterns(counts, patterns.samples), 1)


@pytest.mark.parametrize(
    "make",
    [
        lambda: vx.SVM(C=0),
        lambda: vx.SVM(C=float("nan")),
        lambda: vx.SVM(scaling="z"),
        lambda: vx.Ridge(penalty=0),
        lambda: vx.LDA(shrinkage=2),
        lambda: vx.Logistic(C="1"),
    ],
)
def test_bad_options_are_refused(make):
    with pytest.raises(vx.InputError):
        make()
