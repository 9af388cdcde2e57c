"""Finishing the problems that float32 left: many by ADMM in float64, and the last by the CPU's SMO."""

import numpy as np
import torch
from torch import Tensor

from voxlight.jit.vectors import Floats
from voxlight.models.gpu import admm
from voxlight.models.gpu.device import Device
from voxlight.models.svm.problems import Problems, Solutions
from voxlight.models.svm.smo import solve_by_smo

_FEW = 1 << 15  # samples, summed over problems: SMO finishes as many before the device has been through its loop


def finish(values: Tensor, grams: Tensor, caps: Tensor, C: float, device: Device) -> int:
    """Replace the values that are not finite, and return the number of problems that did not converge."""
    unsolved = ~values.sum(1).isfinite()
    count = int(unsolved.sum())
    if count * grams.shape[2] > _FEW:
        _retry(values, unsolved, grams, caps, C, device)
        unsolved = ~values.sum(1).isfinite()
    failures = 0
    for part in device.batches(count, 64 * grams.shape[1]):
        sets, rows = unsolved.nonzero()[part].T
        if len(sets):
            distinct, counts = sets.unique_consecutive(return_counts=True)
            each = np.split(caps[rows].cpu().numpy(), counts.cumsum(0)[:-1].tolist())
            done = [_by_smo(*own) for own in zip(grams[distinct].float().cpu().numpy(), each, strict=True)]
            values[sets, :, rows] = torch.as_tensor(np.vstack([own for own, _ in done]), device=values.device)
            failures += sum(failed for _, failed in done)
    return failures


def _retry(values: Tensor, unsolved: Tensor, grams: Tensor, caps: Tensor, C: float, device: Device) -> None:
    n, counts = grams.shape[2], unsolved.sum(1)
    sets, most = counts.nonzero()[:, 0], int(counts.max())
    rows = (~unsolved[sets]).byte().argsort(dim=1, stable=True)[:, :most]
    rows = torch.where(unsolved[sets[:, None], rows], rows, rows[:, :1])  # a set with fewer repeats its first
    rho, matrix = admm.choose_rho(grams[sets, :n], caps[rows[:, :1]], C)
    own = grams[sets]
    for part in device.batches(most, len(sets) * admm.BYTES * grams.shape[1]):
        values[sets[:, None], :, rows[:, part]] = admm.solve(own, matrix, rho, caps[rows[:, part]], C).mT


def _by_smo(gram: Floats, caps: Floats) -> tuple[Floats, int]:
    """Solve rows of y·cap for one set. The samples outside a problem make a third class, which is in no pair."""
    count, n = caps.shape
    classes = np.where(caps == 0, 2, caps > 0)
    starts = np.stack([np.count_nonzero(classes < c, axis=1) for c in range(4)], axis=1).astype(np.int64)
    bounds = np.stack([-caps.min(axis=1), caps.max(axis=1)], axis=1)
    order = classes.argsort(axis=1, kind="stable").astype(np.uint32)
    solutions = Solutions(np.zeros((1, count, 1, n), np.float32), np.full((1, count, 1), np.nan, np.float32))
    problems = Problems(order, starts, bounds, np.array([[0, 1]]), int(starts[:, 2].max()))
    failures = solve_by_smo(np.ascontiguousarray(gram[None, :n]), problems, solutions)
    return solutions.beta[0, :, 0] @ gram[n:].T + solutions.bias[0], failures
