"""The SVM on a device: which solver gets which problems, and the vote."""

import numpy as np
import torch
from torch import Tensor

from voxlight.models.base import Targets
from voxlight.models.gpu import admm, leftovers
from voxlight.models.gpu.device import Device
from voxlight.models.svm.problems import pose
from voxlight.models.svm.twins import merge_twins

_PILOTS = 8


class Machines:
    """One fold's two-class problems, for each pair and then each labeling, ready for any Gram matrices."""

    def __init__(self, C: float, labels: Targets, n_classes: int, device: Device) -> None:
        self._C, self._device, self._twins = C, device, None
        if n_classes == 2:
            labels, twins = merge_twins(labels)
            self._twins = torch.as_tensor(twins, device=device.name)
        problems = pose(labels, n_classes, C)
        signs = np.eye(n_classes)[problems.pairs[:, 1]] - np.eye(n_classes)[problems.pairs[:, 0]]
        self._signs = torch.as_tensor(signs, device=device.name)  # (n_pairs, k): each class's y
        codes = torch.as_tensor(labels, device=device.name).long()
        weights = torch.as_tensor(problems.caps, device=device.name).gather(1, codes)
        self._caps = (self._signs.float()[:, codes] * weights).flatten(0, 1)
        self._n_values = len(self._caps) if self._twins is None else len(self._twins)
        self._slots, self._fused = None, False
        if device.fused:
            from voxlight.models.gpu import pairs, panel

            if n_classes > 2 and np.diff(problems.starts).max() <= pairs.MAX_CLASS_SIZE:
                self._slots = pairs.fill_slots(problems, device.name)
            self._fused = self._slots is not None or panel.fits(labels.shape[1], device.shared_bytes)

    def bytes_per_set(self, n_test: int) -> int:
        """Bound the memory that a set's scores take."""
        return self._n_values * (n_test + 1) * (64 if self._twins is not None else 48)

    def decide(self, grams: Tensor, sizes: Tensor) -> tuple[Tensor, int]:
        """Give scores of shape (n_sets, n_test, n_scores, n_labelings), and the number of fits that failed."""
        values = self._solve_shared(grams) if self._slots is None else self._solve_gathered(grams)
        failures = leftovers.finish(values, grams, self._caps, self._C, self._device)
        if self._twins is None:
            return self._vote(values.unflatten(2, (len(self._signs), -1))), failures
        mirrored = self._twins < 0
        return (values[:, :, None, torch.where(mirrored, ~self._twins, self._twins)] * (1 - 2 * mirrored)), failures

    def _solve_shared(self, grams: Tensor) -> Tensor:
        (n_sets, n_all, n), caps = grams.shape, self._caps
        rho, matrix = admm.choose_rho(grams[:, :n], caps[:: -(-len(caps) // _PILOTS)], self._C)
        if self._fused:
            from voxlight.models.gpu import panel

            return panel.solve(grams, matrix, rho, caps, self._C)
        values = torch.empty(n_sets, n_all - n, len(caps), dtype=torch.float32, device=grams.device)
        for rows in self._device.batches(len(caps), admm.BYTES * n_all):
            for sets in self._device.batches(n_sets, admm.BYTES * n_all * len(caps[rows])):
                values[sets, :, rows] = admm.solve(grams[sets], matrix[sets].float(), rho[sets], caps[rows], self._C)
        return values

    def _solve_gathered(self, grams: Tensor) -> Tensor:
        """The problems of one set are alike enough to take their ρ from the last."""
        from voxlight.models.gpu import pairs

        assert self._slots is not None
        members = self._caps[-1].nonzero()[:, 0]
        rho, _ = admm.choose_rho(grams[:, members[:, None], members], self._caps[-1:, members], self._C)
        return pairs.solve(grams, rho, self._slots)

    def _vote(self, values: Tensor) -> Tensor:
        """Give scikit-learn's scores: the votes, and under a third of a vote for confidence."""
        signs = self._signs.T
        votes = signs.float() @ (values > 0).float() + (signs < 0).sum(1, keepdim=True)
        lean = (signs @ values.double()).float()
        return votes + lean / (3 * (1 + lean.abs()))
