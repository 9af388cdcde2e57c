"""Decoding whose arithmetic runs on a GPU. PyTorch is imported only once one is asked for."""

from collections.abc import Iterator, Sequence
from math import ceil, comb

import numpy as np

from voxlight.data.errors import InputError
from voxlight.design.folds import Fold, Round
from voxlight.design.sets import Sets
from voxlight.engine.decoding import Decoding
from voxlight.engine.sources import Source
from voxlight.engine.sweep import Schedule
from voxlight.jit.vectors import Floats
from voxlight.models.base import Cost, Decisions, Model, Size, Targets, count_classes
from voxlight.models.ridge import LDA, Ridge
from voxlight.models.svm.model import SVM

MAX_THREADS = 3
"""While one thread waits for the GPU, the others prepare its next work."""

_STEP_S = (0.25, 0.5)
_STEP_DECISIONS = 1 << 31  # they stay on the device, a batch at a time
_STEP_MEMBERS = 1 << 23  # pairs × labelings × samples, which no batch of sets can make fewer
_BATCH_S = 0.1  # a batch takes milliseconds to launch, whatever its size
_MAX_BATCH = 2048


def check_model(model: Model) -> None:
    """Refuse a model that has no GPU solver."""
    if type(model) not in (SVM, Ridge, LDA):
        raise InputError(
            f"device='cuda' covers the models 'svm', 'ridge' and 'lda' without wrappers, but the model is "
            f"{model.describe()}. Choose one of those, or use device='cpu'."
        )


def find_gpu() -> str:
    """Give PyTorch's name for the GPU, or say why there is none."""
    try:
        import torch
    except (ImportError, OSError) as error:
        raise InputError(
            f"device='cuda' needs PyTorch, which could not be imported ({error}). Install voxlight's extra 'gpu', "
            "with pip install \".[gpu]\" in its folder, or use device='cpu'."
        ) from None
    if not torch.cuda.is_available():
        reason = "finds no GPU. Check nvidia-smi and CUDA_VISIBLE_DEVICES"
        if not torch.backends.cuda.is_built():
            reason = "was built without CUDA. Install a CUDA build"
        raise InputError(f"device='cuda' was asked for, but PyTorch {torch.__version__} {reason}, or use device='cpu'.")
    return "cuda"


class GpuDecoding(Decoding):
    """`Decoding` in which only the sums of each labeling, and the true labeling's decisions, leave the device."""

    def __init__(self, model: Model, rounds: Sequence[Round], labelings: Targets, device: str, n_threads: int) -> None:
        from voxlight.models.gpu.device import open_device

        super().__init__(model, rounds, labelings)
        self._device, self._n_threads = open_device(device, n_threads), n_threads

    def schedule(self, source: Source) -> Schedule:
        schedule = super().schedule(source)
        steps = [part for step in schedule.steps for part in self._bound(step)]
        # The engine divides the time among its threads, but they share one GPU.
        return Schedule(schedule.tile_size, steps, schedule.seconds * self._n_threads)

    def _bound(self, step: Round) -> Iterator[Round]:
        members = comb(count_classes(self._labelings), 2) * len(step.labelings) * self._labelings.shape[1]
        for labelings in np.array_split(step.labelings, min(ceil(members / _STEP_MEMBERS), len(step.labelings))):
            yield Round(step.folds, labelings)

    def _step_limits(self) -> tuple[tuple[float, float], int]:
        return _STEP_S, _STEP_DECISIONS

    def _cost(self, size: Size) -> Cost:
        """Guess an H100's time from operation counts. Tiles follow from it, so it does not look at the card."""
        n, k = size.n_train, size.n_classes
        shared = 5e-7 + 1e-13 * n * (n + size.n_test) * (size.n_features + 50 * n)
        if not isinstance(self._model, SVM):
            each = 1e-11 * k * (n + size.n_test) * (k if isinstance(self._model, LDA) else 1)
        elif k > 2 and n <= 14 * k:
            each = k * (k - 1) / 2 * 5e-12 * (2 * n / k) ** 2
        else:
            iterations = 20 + min(25 * n / size.n_features, 150)
            each = k * (k - 1) / 2 * iterations * n * (5e-12 if n <= 128 else 1e-11 if n <= 256 else 2e-11 + 4e-14 * n)
        batch = int(_BATCH_S / (shared + each * size.n_labelings))
        return Cost(shared, each, max(min(batch, _MAX_BATCH), 1))

    def _sum(
        self, data: Floats, sets: Sets, folds: Sequence[Fold], targets: Targets, weights: Floats
    ) -> tuple[Floats, Decisions]:
        from voxlight.models.gpu.scoring import score

        assert isinstance(self._model, SVM | Ridge | LDA)
        return score(self._model, data, sets, folds, targets, weights, self._device)
