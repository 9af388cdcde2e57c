"""Ridge and LDA from class means: the equations of `voxlight.models.means`, in the dual and in float64."""

import torch
from torch import Tensor

from voxlight.models.base import Targets
from voxlight.models.gpu.device import Device
from voxlight.models.gpu.grams import invert
from voxlight.models.means import AUTOMATIC, MAX_SHRINKAGE
from voxlight.models.ridge import LDA, Ridge


class Means:
    """One fold's labelings, ready to be fitted to any Gram matrices."""

    def __init__(self, model: Ridge | LDA, labels: Targets, n_classes: int, device: Device) -> None:
        self._model, self._device = model, device
        classes = torch.arange(n_classes, device=device.name)
        member = (classes[:, None, None] == torch.as_tensor(labels, device=device.name).T).double()
        self._counts = member.sum(1)  # (k, n_labelings)
        self._probes = member / self._counts[:, None] - 1 / labels.shape[1]  # centred, as K has no other direction

    def bytes_per_set(self, n_test: int) -> int:
        """Bound the memory that a set's scores take."""
        k, n, n_labelings = self._probes.shape
        return 8 * n_labelings * k * (2 * n + 5 * (2 * k + n_test))

    def decide(self, grams: Tensor, sizes: Tensor) -> tuple[Tensor, int]:
        """Give scores of shape (n_sets, n_test, n_scores, n_labelings), and the number of fits that failed."""
        (k, n, n_labelings), model = self._probes.shape, self._model
        if isinstance(model, LDA):
            ridge, gain = _shrink(grams[:, :n], sizes, model.shrinkage)
        else:
            ridge = sizes if model.fixed_penalty() == AUTOMATIC else torch.full_like(sizes, model.fixed_penalty())
            gain = torch.full_like(sizes, 2 * n / k)
        hat, gain = grams @ invert(grams[:, :n], ridge), gain[:, None, None, None]
        probes = self._probes.transpose(0, 1).reshape(n, -1)
        tests = (hat[:, n:] @ probes).unflatten(2, (k, -1))
        if isinstance(model, LDA):
            fitted = (hat[:, :n] @ probes).unflatten(2, (k, -1))
            gamma = torch.stack([(fitted * own[:, None]).sum(1) for own in self._probes], dim=1)
            scores = gain * _remove_scatter(tests, gamma, self._counts)
        else:
            middle = (hat[:, :n] @ self._probes.mean(0))[:, None]
            scores = gain * (tests - (middle * self._probes).sum(2)[:, None]) - (1 - 2 / k)
        if k == 2:
            scores = (scores[:, :, 1:] - scores[:, :, :1]) / (1 if isinstance(model, LDA) else 2)
        return scores.float(), n_labelings * int(hat[:, 0, 0].isnan().sum())


def _shrink(gram: Tensor, sizes: Tensor, shrinkage: float | None) -> tuple[Tensor, Tensor]:
    """Give λ and the gain such that the shrunk total covariance is (XᵀX + λI)/gain (Ledoit and Wolf 2004)."""
    n, norms = gram.shape[-1], gram.diagonal(dim1=1, dim2=2)
    trace, squares = norms.sum(1), gram.square().sum((1, 2))
    if shrinkage is None:
        distance = squares - trace * trace / sizes
        weight = torch.where(distance > 1e-6 * squares, (norms.square().sum(1) - squares / n) / distance, 0.0)
    else:
        weight = torch.full_like(trace, shrinkage)
    weight = weight.clamp(1e-6, MAX_SHRINKAGE)
    return torch.where(trace > 0, weight / (1 - weight) * trace / sizes, 1.0), n / (1 - weight)


def _remove_scatter(tests: Tensor, gamma: Tensor, counts: Tensor) -> Tensor:
    """Give S - diag(Γ)/2 after multiplying both by (I - ΓN)⁻¹, by Gauss-Jordan elimination along axis 2."""
    k = len(counts)
    identity = torch.eye(k, device=counts.device)[:, :, None]
    system = torch.cat([identity - gamma * counts[:, None], gamma, tests], dim=1)
    for c in range(k):
        pivot = system[:, :, c : c + 1] / system[:, c : c + 1, c : c + 1]
        system = torch.addcmul(system, system[:, c : c + 1] - identity[c], pivot, value=-1)
    return system[:, 2 * k :] - system[:, k : 2 * k].diagonal(dim1=1, dim2=2).mT[:, None] / 2
