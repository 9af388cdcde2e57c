"""Asking for a GPU that cannot be used. These tests need neither one nor PyTorch."""

import subprocess
import sys
from types import SimpleNamespace

import pytest
from cases import flat, svc, volume

import voxlight as vx


@pytest.mark.parametrize("model", ["gnb", "logistic", "correlation", vx.Tuned(vx.SVM()), svc()], ids=str)
def test_a_model_without_a_gpu_solver_is_refused(model):
    with pytest.raises(vx.InputError, match="covers the models 'svm', 'ridge' and 'lda'"):
        vx.decode(flat(), model=model, device="cuda")


def test_without_pytorch_the_error_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(vx.InputError, match=r"needs PyTorch.*\[gpu\]"):
        vx.searchlight(volume(), device="cuda")


@pytest.mark.parametrize(("built", "reason"), [(True, "finds no GPU"), (False, "built without CUDA")])
def test_without_a_gpu_the_error_says_why(built, reason, monkeypatch):
    cuda = SimpleNamespace(is_available=lambda: False, is_built=lambda: built)
    torch = SimpleNamespace(__version__="2.13.0", cuda=cuda, backends=SimpleNamespace(cuda=cuda))
    monkeypatch.setitem(sys.modules, "torch", torch)
    with pytest.raises(vx.InputError, match=reason):
        vx.decode(flat(), device="cuda")


@pytest.mark.parametrize("device", ["gpu", "cuda:1", None, ["cuda"]], ids=str)
def test_an_unknown_device_is_refused(device):
    with pytest.raises(vx.InputError, match="device"):
        vx.decode(flat(), device=device)


def test_the_cpu_path_imports_neither_pytorch_nor_triton():
    code = (
        "import sys, voxlight as vx\n"
        "samples = {'condition': ['a', 'b'] * 4, 'run': [0, 0, 1, 1, 2, 2, 3, 3]}\n"
        "vx.decode(vx.Patterns([[i % 3, i % 5] for i in range(8)], samples), model='ridge', n_permutations=0)\n"
        "assert not {'torch', 'triton'} & set(sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
