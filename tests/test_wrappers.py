"""Models that wrap models, beside the same steps in scikit-learn or NumPy."""

import numpy as np
import pytest
from cases import by_hand, flat, problem, scaled, svc
from scipy.optimize import minimize
from scipy.special import expit, softmax
from sklearn.decomposition import PCA
from sklearn.feature_selection import SelectFpr, SelectKBest, f_classif
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import voxlight as vx
from voxlight.design.sets import Sets
from voxlight.models.base import predict
from voxlight.models.choice import choose_model
from voxlight.models.weights import explain
from voxlight.models.wrappers.platt import couple


def ready(model, patterns):
    return choose_model(model, patterns.samples, 0)


@pytest.mark.parametrize("counts", [(4, 4), (4, 2, 3)], ids=str)
@pytest.mark.parametrize(
    ("model", "estimator"),
    [
        (vx.SelectANOVA(k=12), scaled(SelectKBest(k=12), svc())),
        (vx.SelectANOVA(p=0.3), scaled(SelectFpr(alpha=0.3), svc())),
        (vx.SelectANOVA(scaled(svc()), k=12), scaled(SelectKBest(k=12), svc())),
        (vx.PCA(n_components=9), scaled(PCA(9), svc())),
        (vx.PCA(n_components=0.8), scaled(PCA(0.8), svc())),
        (vx.SelectANOVA(vx.PCA(n_components=6), k=20), scaled(SelectKBest(k=20), PCA(6), svc())),
    ],
    ids=["top k", "p", "estimator", "components", "variance", "both"],
)
def test_selection_and_pca_are_redone_under_each_labeling(model, estimator, counts):
    patterns = flat(counts, 5, 70)
    data, _, folds, targets = problem(patterns, 6)
    members = [np.arange(70), np.arange(10, 45)]
    values = ready(model, patterns).decide(data, Sets.of(members), folds, targets).values
    for own, ours in zip(members, values, strict=True):
        theirs = by_hand(estimator, data[:, own], folds, targets)
        assert np.mean(predict(ours) == predict(theirs)) >= 0.995
        assert np.quantile(np.abs(ours - theirs), 0.98) < 0.02


def test_selection_reports_its_counts_and_keeps_the_best_if_none_passes():
    patterns = flat(n_features=50)
    data, _, folds, (labels,) = problem(patterns)
    expected = [np.sum(f_classif(data[fold.train], labels[fold.train])[1] < 0.05) for fold in folds]
    assert vx.decode(patterns, model=vx.SelectANOVA(p=0.05), n_permutations=0).chosen["n_features"].tolist() == expected
    strict = vx.decode(patterns, model=vx.SelectANOVA(p=1e-30), n_permutations=0)
    assert strict.accuracy == vx.decode(patterns, model=vx.SelectANOVA(k=1), n_permutations=0).accuracy


def test_confounds_are_regressed_out_on_the_training_fold():
    patterns, rng = flat(effect=0), np.random.default_rng(0)
    speed = (patterns.samples["condition"] == "c1") + rng.normal(0, 0.3, 48)
    samples = patterns.samples.assign(speed=speed, hand=rng.choice(["left", "right"], 48))
    patterns = vx.Patterns(patterns.data + np.outer(speed, rng.normal(0, 5, 30)), samples)
    data, sets, folds, targets = problem(patterns, 3)
    model, regressors = (
        vx.RegressConfounds(columns=["speed", "hand"]),
        np.c_[speed, samples["hand"] == "left"],
    )
    expected = []
    for fold in folds:
        left = data - LinearRegression().fit(regressors[fold.train], data[fold.train]).predict(regressors)
        expected.append(by_hand(scaled(svc()), left, [fold], targets))
    ours = ready(model, patterns).decide(data, sets, folds, targets).values[0]
    np.testing.assert_allclose(ours, np.concatenate(expected, axis=2), atol=0.02)
    assert vx.decode(patterns, n_permutations=0).accuracy > 0.8
    assert vx.decode(patterns, model=model, n_permutations=0).accuracy < 0.65


@pytest.mark.parametrize(
    ("name", "make", "grid", "strongest"),
    [
        ("ridge", lambda value: scaled(RidgeClassifier(alpha=value)), [1, 100, 1e4], max),
        ("svm", lambda value: scaled(svc(value)), [0.003, 0.03, 0.3], min),
    ],
)
def test_nested_search_matches_a_plain_one(name, make, grid, strongest):
    patterns = flat((3, 3), 4, 25)
    data, _, folds, targets = problem(patterns, 3)
    members = [np.arange(25), np.arange(12)]
    decisions = ready(vx.Tuned(name, grid, n_fine=2), patterns).decide(data, Sets.of(members), folds, targets)

    def search(x, y, runs):
        def best(values):
            hits = {
                v: np.sum(cross_val_predict(make(v), x, y, groups=runs, cv=LeaveOneGroupOut()) == y) for v in values
            }
            return strongest(v for v in values if hits[v] == max(hits.values()))

        at = grid.index(best(grid))
        return best([grid[at], *np.geomspace(grid[max(at - 1, 0)], grid[min(at + 1, 2)], 4)[1:-1]])

    for s, own in enumerate(members):
        for number, labels in enumerate(targets):
            values = [search(data[f.train][:, own], labels[f.train], f.groups) for f in folds]
            expected = [by_hand(make(v), data[:, own], [f], [labels]) for v, f in zip(values, folds, strict=True)]
            np.testing.assert_allclose(decisions.values[s, number], np.concatenate(expected, axis=2)[0], atol=0.01)
            if number == 0:
                np.testing.assert_allclose(next(iter(decisions.chosen.values()))[s], values)


def sigmoid_by_scipy(scores, positive):
    soft = 1 / (len(scores) / 2 + 2)
    target, weight = (
        np.where(positive, 1 - soft, soft),
        1 / np.where(positive, positive.sum(), (~positive).sum()),
    )

    def loss(ab):
        odds = ab[0] * scores + ab[1]
        return np.sum(weight * (np.logaddexp(0, odds) - target * odds))

    return minimize(loss, [0, 0], tol=1e-10).x


def couple_by_scipy(wins):
    def loss(p):
        return np.square(wins.T * p[:, None] - wins * p).sum()

    k = len(wins)
    return minimize(loss, np.full(k, 1 / k), constraints={"type": "eq", "fun": lambda p: p.sum() - 1}, tol=1e-14).x


@pytest.mark.parametrize("counts", [(5, 2), (3, 2, 2)], ids=str)
def test_platt_scaling_matches_a_plain_one(counts):
    patterns, k = flat(counts, 5, 40), len(counts)
    data, sets, folds, targets = problem(patterns, 2)
    values = ready(vx.Platt(), patterns).decide(data, sets, folds[:1], targets).values[0]
    estimator, fold = scaled(svc().set_params(break_ties=False, decision_function_shape="ovo")), folds[0]
    for ours, labels in zip(values, targets[:, fold.train], strict=True):
        x, sign = data[fold.train], 1 if k == 2 else -1
        inner = np.zeros((len(x), k * (k - 1) // 2))
        for train, test in LeaveOneGroupOut().split(x, groups=fold.groups):
            inner[test] = sign * estimator.fit(x[train], labels[train]).decision_function(x[test]).reshape(
                len(test), -1
            )
        outer = sign * estimator.fit(x, labels).decision_function(data[fold.test]).reshape(len(fold.test), -1)
        wins = np.zeros((len(outer), k, k))
        for pair, (a, b) in enumerate(zip(*np.triu_indices(k, 1), strict=True)):
            rows = np.isin(labels, [a, b])
            slope, intercept = sigmoid_by_scipy(inner[rows, pair], labels[rows] == b)
            wins[:, b, a] = expit(slope * outer[:, pair] + intercept)
            wins[:, a, b] = 1 - wins[:, b, a]
        probabilities = softmax(ours if k > 2 else np.vstack([0 * ours, ours]), axis=0)
        np.testing.assert_allclose(probabilities.T, [couple_by_scipy(each) for each in wins], atol=5e-3)


def test_coupling_recovers_consistent_probabilities():
    p = np.random.default_rng(0).dirichlet(np.ones(5), 7).T
    first, second = np.triu_indices(5, 1)
    np.testing.assert_allclose(couple(np.log(p[second] / p[first]), 5), p, atol=1e-9)


@pytest.mark.parametrize(
    "model",
    [vx.SelectANOVA(k=10), vx.Tuned("ridge", n_fine=2), vx.Tuned(vx.SelectANOVA("svm", k=10), [0.01, 1], 0)],
    ids=repr,
)
def test_selection_and_tuning_score_at_chance_on_noise(model):
    """Selecting 10 of 500 features on all samples would score about 0.85."""
    scores = [vx.decode(flat((4, 4), 5, 500, 0, seed), model=model, n_permutations=0).accuracy for seed in range(30)]
    assert np.mean(scores) == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize(
    "model",
    [
        vx.Platt(vx.Tuned(vx.SelectANOVA(k=15), [0.01, 1], 1)),
        vx.RegressConfounds(vx.SelectANOVA(vx.Tuned(vx.Platt("logistic"), [0.01, 1], 0), k=15), columns="run"),
        vx.PCA(vx.Platt("gnb"), n_components=8),
        vx.PCA(vx.Platt(vx.SelectANOVA(k=5)), n_components=8),
    ],
    ids=repr,
)
def test_wrappers_compose(model):
    result = vx.decode(flat((2, 2, 2), 6, 30, 1.0), model=model, n_permutations=20)
    assert result.accuracy > 0.85
    assert result.chance < 0.45
    np.testing.assert_allclose(result.probabilities.sum(axis=1), 1)


@pytest.mark.parametrize("n_features", [12, 200])
@pytest.mark.parametrize(
    ("model", "estimator"),
    [
        ("svm", svc(tol=1e-5)),
        (vx.Ridge(20.0), RidgeClassifier(alpha=20)),
        ("logistic", LogisticRegression(tol=1e-9, max_iter=5000)),
    ],
)
def test_weights_and_activation_patterns(model, estimator, n_features):
    patterns = flat((4, 4), 6, n_features)
    data, _, _, targets = problem(patterns)
    fitted = make_pipeline(StandardScaler(), estimator).fit(data, targets[0])
    weights, pattern = explain(ready(model, patterns), data, patterns.samples["run"].to_numpy(), targets)
    np.testing.assert_allclose(weights[0], estimator.coef_.ravel(), atol=0.005 * np.abs(weights).max())
    slopes = LinearRegression().fit(fitted.decision_function(data)[:, None], data).coef_[:, 0]
    np.testing.assert_allclose(pattern[0], slopes, atol=0.005 * np.abs(slopes).max())


def test_weights_of_several_classes_and_selected_features():
    patterns = flat((3, 3, 3), 5, 40)
    data, _, _, targets = problem(patterns)
    _, selector, fitted = scaled(SelectKBest(k=10), svc(tol=1e-5)).fit(data, targets[0]).named_steps.values()
    ab, ac, bc = selector.inverse_transform(fitted.coef_)
    weights, _ = explain(ready(vx.SelectANOVA(k=10), patterns), data, patterns.samples["run"].to_numpy(), targets)
    np.testing.assert_allclose(weights, np.array([ab + ac, bc - ab, -ac - bc]) / 2, atol=0.01)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: vx.SelectANOVA(), "Give one of them"),
        (lambda: vx.SelectANOVA(k=5, p=0.1), "Give one of them"),
        (lambda: vx.PCA(n_components=2.5), "whole number"),
        (lambda: vx.Tuned("gnb"), "lacks"),
        (lambda: vx.Tuned(vx.SVM(C=5)), "would override"),
        (lambda: vx.Tuned(grid=[0, 1]), "above 0"),
        (lambda: vx.Platt(vx.RegressConfounds(columns="run")), "outermost"),
        (lambda: vx.Platt(vx.Platt()), "twice"),
        (lambda: vx.RegressConfounds(columns="ru"), "Did you mean 'run'"),
        (lambda: vx.Tuned(), "at least 3 runs"),
    ],
)
def test_a_wrapper_that_cannot_apply_is_an_error(make, message):
    samples = {"condition": list("abababaaaa"), "run": [1, 1, 1, 2, 2, 2, 3, 3, 3, 3]}
    with pytest.raises(vx.InputError, match=message):
        vx.decode(
            vx.Patterns(np.random.default_rng(0).normal(size=(10, 4)), samples),
            model=make(),
            n_permutations=0,
        )
