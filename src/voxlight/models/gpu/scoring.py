"""From a tile's data to the sums by which each labeling is scored, all on the device."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor

from voxlight.design.folds import Fold
from voxlight.design.sets import Sets
from voxlight.jit.vectors import Floats
from voxlight.models.base import Data, Decisions, Targets, blank, count_classes
from voxlight.models.gpu import grams
from voxlight.models.gpu.device import Device
from voxlight.models.gpu.means import Means
from voxlight.models.gpu.svm import Machines
from voxlight.models.ridge import LDA, Ridge
from voxlight.models.svm.model import SVM

Covered = SVM | Ridge | LDA


def decide(
    model: Covered, data: Data, sets: Sets, folds: Sequence[Fold], targets: Targets, device: Device
) -> Iterator[tuple[int, slice, Tensor, int]]:
    """Yield a fold's number, a batch of sets, their scores and the number of fits that did not converge.

    Scores have shape (n_sets, n_test, n_scores, n_labelings).
    """
    columns, members = grams.upload(data, sets, device.name)
    sizes, k = torch.as_tensor(sets.sizes, device=device.name).double(), count_classes(targets)
    for number, fold in enumerate(folds):
        n, n_test, labels = len(fold.train), len(fold.test), targets.take(fold.train, axis=1)
        fits = (
            Machines(float(model.C), labels, k, device) if isinstance(model, SVM) else Means(model, labels, k, device)
        )
        scaled = grams.scale(columns, fold, model.scaling)
        matrices = 8 * (n + n_test) * (7 * n + 4 * min(members.shape[1], grams.TERMS))
        for batch in device.batches(len(sets), matrices + fits.bytes_per_set(n_test)):
            own = members[batch, : sets.sizes[batch].max()]
            yield number, batch, *fits.decide(grams.multiply(scaled, own, n, model.scaling), sizes[batch])


def score(
    model: Covered, data: Data, sets: Sets, folds: Sequence[Fold], targets: Targets, weights: Floats, device: Device
) -> tuple[Floats, Decisions]:
    """Give the sums of `voxlight.engine.decoding`, and the decisions under the first labeling."""
    first, places = blank(sets, folds, targets[:1])
    kept = torch.empty(first.values.shape, dtype=torch.float32, device=device.name)
    sums = torch.zeros(3, len(sets), len(targets), dtype=torch.float64, device=device.name)
    labels = torch.as_tensor(np.ascontiguousarray(targets.T), device=device.name).long()
    worth = torch.as_tensor(weights, device=device.name).T.gather(0, labels)
    tests = [torch.tensor(fold.test, device=device.name) for fold in folds]
    for number, batch, scores, failures in decide(model, data, sets, folds, targets, device):
        kept[batch, 0, :, places[number]] = scores[..., 0].mT
        for total, part in zip(sums, _sum(scores, labels[tests[number]], worth[tests[number]]), strict=True):
            total[batch] += part
        first.n_unconverged += failures
    first.values = kept.cpu().numpy()
    return sums.cpu().numpy(), first


def _sum(scores: Tensor, truth: Tensor, worth: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Sum the weighted hits, y·d and d² over the test samples."""
    k = scores.shape[2]
    if k == 1:
        d = scores[:, :, 0].double()
        return (((d > 0) == (truth > 0)) * worth).sum(1), (d * (2 * truth - 1)).sum(1), d.square().sum(1)
    centred = scores - scores.mean(2, keepdim=True, dtype=torch.float64)
    own = centred.gather(2, truth[:, None].expand(len(scores), -1, -1, -1))
    hits = ((scores.argmax(2) == truth) * worth).sum(1)
    return hits, own.sum((1, 2)) * (k / (k - 1)), centred.square_().sum((1, 2)) * (k / (k - 1))
