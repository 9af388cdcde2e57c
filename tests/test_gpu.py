"""The GPU's arithmetic. Without a GPU it runs on PyTorch's CPU device, and its kernels in Triton's interpreter."""

import os
from dataclasses import replace
from importlib.util import find_spec

import numpy as np
import pytest
from cases import by_hand, flat, problem, scaled, svc, volume
from sklearn.linear_model import RidgeClassifier

import voxlight as vx
from voxlight.design.sets import Sets
from voxlight.engine import gpu
from voxlight.models.base import blank, predict
from voxlight.models.svm import smo

torch = pytest.importorskip("torch", reason="PyTorch is not installed: it is the extra 'gpu'")
NAME = "cuda" if torch.cuda.is_available() else "cpu"
if NAME == "cpu":
    os.environ["TRITON_INTERPRET"] = "1"
    torch.set_num_threads(1)

from voxlight.models.gpu import admm, leftovers, scoring  # noqa: E402
from voxlight.models.gpu.device import Device, open_device  # noqa: E402

pytestmark = pytest.mark.gpu
PLAIN = Device(NAME, 1 << 28, fused=False)
FUSED = open_device(NAME, 8) if NAME == "cuda" else replace(PLAIN, fused=True, shared_bytes=1 << 18)
SOLVERS = [PLAIN, FUSED] if NAME == "cuda" else [PLAIN]
on_each_solver = pytest.mark.parametrize("device", SOLVERS, ids=lambda device: "fused" if device.fused else "plain")


@pytest.fixture
def as_cuda(monkeypatch):
    monkeypatch.setattr(gpu, "find_gpu", lambda: NAME)


@pytest.fixture
def no_leftovers(monkeypatch):
    """Leave unsolved problems as they are, so that a later solver cannot cover for a broken one."""
    monkeypatch.setattr(leftovers, "finish", lambda *_: 0)


def decide(model, device, data, sets, folds, targets):
    decisions, places = blank(sets, folds, targets)
    decisions.values[:] = np.nan
    for fold, batch, scores, failures in scoring.decide(model, data, sets, folds, targets, device):
        assert failures == 0
        decisions.values[batch, :, :, places[fold]] = scores.permute(0, 3, 2, 1).cpu().numpy()
    return decisions.values


def assert_alike(ours, theirs):
    assert np.isfinite(ours).all()
    assert np.mean(predict(ours) == predict(theirs)) >= 0.995
    # A vote flips where a pair's value is within the tolerance of 0, so a few scores differ by 1.
    assert np.quantile(np.abs(ours - theirs), 0.98) < 0.02


def assert_like_libsvm(device, patterns, n_labelings=8, C=1.0, n_folds=3):
    data, sets, folds, targets = problem(patterns, n_labelings)
    ours = decide(vx.SVM(C), device, data, sets, folds[:n_folds], targets)[0]
    assert_alike(ours, by_hand(scaled(svc(C, tol=1e-5)), data, folds[:n_folds], targets))


@on_each_solver
@pytest.mark.parametrize("n_features", [8, 150])
@pytest.mark.parametrize("counts", [(1, 1), (7, 7), (9, 2), (2, 2, 2), (5, 2, 3, 1)], ids=str)
def test_svm_matches_scikit_learn_under_true_and_permuted_labels(counts, n_features, device):
    assert_like_libsvm(device, flat(counts, n_runs=7, n_features=n_features))


@on_each_solver
@pytest.mark.parametrize(("C", "counts"), [(0.01, (5, 5)), (100, (5, 5)), (0.01, (2, 2, 2)), (100, (2, 2, 2))], ids=str)
def test_svm_matches_at_extreme_c(C, counts, device):
    assert_like_libsvm(device, flat(counts, n_features=30), C=C)


@on_each_solver
def test_svm_matches_with_more_samples_than_a_kernel_holds(device):
    assert_like_libsvm(device, flat((40, 30), n_runs=5, n_features=200), n_labelings=3, n_folds=1)


@pytest.mark.parametrize("counts", [(4, 4), (3, 2, 1)], ids=str)
def test_plain_admm_needs_no_help_on_easy_problems(counts, no_leftovers):
    assert_like_libsvm(PLAIN, flat(counts, n_features=100))


@pytest.mark.skipif(find_spec("triton") is None, reason="Triton is not installed")
@pytest.mark.filterwarnings("ignore::RuntimeWarning", "ignore::DeprecationWarning")  # of the interpreter
@pytest.mark.parametrize(
    ("counts", "n_runs", "C"),
    [
        pytest.param((9, 8), 3, 1.0, id="panel"),
        pytest.param((40, 30), 3, 0.01, id="large panel"),
        pytest.param((3, 2), 4, 0.01, id="panel at bounds"),
        pytest.param((8, 3, 2), 3, 1.0, id="panel of three classes"),
        pytest.param((1, 1, 1), 4, 1.0, id="pairs"),
        pytest.param((2, 1, 1), 3, 0.01, id="padded pairs at bounds"),
    ],
)
def test_kernels_need_no_help_on_easy_problems(counts, n_runs, C, no_leftovers):
    assert_like_libsvm(FUSED, flat(counts, n_runs, n_features=100), C=C, n_folds=1)


@pytest.mark.parametrize("few", [0, 1 << 30], ids=["float64", "smo"])
@pytest.mark.parametrize("counts", [(5, 3), (3, 2, 2)], ids=str)
def test_what_float32_leaves_is_finished(counts, few, monkeypatch):
    iterate = admm._iterate

    def spoil(matrix, *boxes):
        x = iterate(matrix, *boxes)
        if x.dtype == torch.float32:
            x[0, ::2] *= 1.05
            x[1:, 1::5] *= 1.05
        return x

    monkeypatch.setattr(admm, "_iterate", spoil)
    monkeypatch.setattr(leftovers, "_FEW", few)
    if not few:
        monkeypatch.delattr(leftovers, "_by_smo")
    data, _, folds, targets = problem(flat(counts, n_features=100), 10)
    arguments = data, Sets.of([np.arange(70), np.arange(20, 100)]), folds[:2], targets
    assert_alike(decide(vx.SVM(), PLAIN, *arguments), vx.SVM().decide(*arguments).values)


def test_a_solver_that_stops_short_says_so(as_cuda, monkeypatch):
    monkeypatch.setattr(admm, "MAX_ITERATIONS", 1)
    monkeypatch.setattr(smo, "MAX_ITERATIONS", 3)
    result = vx.decode(flat(), n_permutations=0, device="cuda")
    assert result.settings["n_unconverged"] == 6
    assert any(note.kind == "warning" and "did not converge" in note.text for note in result.notes)


@pytest.mark.parametrize("counts", [(4, 4), (2, 2, 2)], ids=str)
def test_ridge_matches_scikit_learn(counts):
    data, sets, folds, targets = problem(flat(counts), 3)
    theirs = by_hand(scaled(RidgeClassifier(alpha=30)), data, folds, targets)
    np.testing.assert_allclose(decide(vx.Ridge(), PLAIN, data, sets, folds, targets)[0], theirs, atol=1e-5)


MODELS = [vx.Ridge(), vx.Ridge(3.0, "none"), vx.Ridge(scaling="unit"), vx.LDA(), vx.LDA(0.3, "unit")]


@pytest.mark.parametrize("model", [*MODELS, vx.SVM(), vx.SVM(10, "unit"), vx.SVM(0.1, "none")], ids=repr)
@pytest.mark.parametrize("counts", [(5, 2), (2, 1, 2)], ids=str)
def test_sets_of_all_sizes_match_the_cpu_in_any_memory(model, counts, monkeypatch):
    monkeypatch.setattr(scoring.grams, "TERMS", 32)
    data, _, folds, targets = problem(flat(counts, n_features=80), 12)
    data = data.copy()
    data[folds[0].train, 7] = 0.1  # constant in training alone
    sets = Sets.of([np.random.default_rng(size).permutation(80)[:size] for size in (9, 80, 14, 45)])
    theirs = model.decide(data, sets, folds[:2], targets).values
    for device in SOLVERS[-1], replace(SOLVERS[-1], room=40_000):
        ours = decide(model, device, data, sets, folds[:2], targets)
        if isinstance(model, vx.SVM):
            assert_alike(ours, theirs)
        else:
            np.testing.assert_allclose(ours, theirs, atol=2e-3, rtol=1e-3)


@pytest.mark.parametrize(("model", "counts"), [("svm", (2, 2)), ("svm", (1, 1, 1)), ("lda", (3, 1, 2))], ids=str)
def test_a_searchlight_gives_the_maps_of_the_cpu(model, counts, as_cuda):
    patterns = volume(counts, n_runs=5, shape=(5, 4, 4), effect=1.0)
    options = {"radius_mm": 6, "model": model, "n_permutations": 30}
    ours, theirs = vx.searchlight(patterns, device="cuda", **options), vx.searchlight(patterns, **options)
    assert (ours.settings["device"], theirs.settings["device"]) == ("cuda", "cpu")
    assert np.mean(ours.accuracy == theirs.accuracy) > 0.97
    assert np.mean(ours.null_maps == theirs.null_maps) > 0.97
    assert np.quantile(np.abs(ours.margin - theirs.margin), 0.9) < 2e-3
    assert ours.accuracy[0] > 0.8


@pytest.mark.parametrize("options", [{}, {"folds": vx.BlockFolds(3)}], ids=["runs", "folds that follow the labels"])
def test_decode_gives_the_result_of_the_cpu(options, as_cuda):
    patterns, options = flat((4, 2)), options | {"model": "ridge", "n_permutations": 20}
    ours, theirs = vx.decode(patterns, device="cuda", **options), vx.decode(patterns, **options)
    assert ours.predictions.equals(theirs.predictions)
    np.testing.assert_array_equal(ours.null, theirs.null)
    np.testing.assert_allclose(ours.decisions, theirs.decisions, atol=1e-4)


def test_cutting_the_labelings_changes_no_score(as_cuda, monkeypatch):
    patterns, options = flat((2, 2, 1)), {"model": "lda", "n_permutations": 20, "device": "cuda"}
    whole, counts, score = vx.decode(patterns, **options), [], scoring.score
    monkeypatch.setattr(gpu, "_STEP_MEMBERS", 500)
    monkeypatch.setattr(scoring, "score", lambda *given: counts.append(len(given[4])) or score(*given))
    cut = vx.decode(patterns, **options)
    assert 1 < max(counts) <= 6
    assert cut.predictions.equals(whole.predictions)
    np.testing.assert_array_equal(cut.null, whole.null)
