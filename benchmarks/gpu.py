"""Time whole-brain permutation searchlights on a GPU, and compare their predictions with the CPU's.

python benchmarks/gpu.py [--centers 50000] [--permutations 1000] [CASE ...]
"""

import argparse
import logging
import os

import numpy as np
import torch
from scipy.spatial import KDTree
from workloads import VOXEL_MM, middle, simulated, timed

import voxlight as vx
from voxlight.design.plan import Question, plan
from voxlight.design.sets import Sets
from voxlight.engine.gpu import find_gpu
from voxlight.engine.sources import regions
from voxlight.models.base import predict
from voxlight.models.gpu import scoring
from voxlight.models.gpu.device import open_device

RADIUS_MM = 3 * VOXEL_MM
CASES = {
    "2x1": ("svm", (1, 1)),
    "2x4": ("svm", (4, 4)),
    "8x1": ("svm", (1,) * 8),
    "2x9": ("svm", (9, 9)),
    "3x3": ("svm", (3, 3, 3)),
    "ridge-2x4": ("ridge", (4, 4)),
    "lda-2x4": ("lda", (4, 4)),
    "lda-8x1": ("lda", (1,) * 8),
}


def whole_spheres(counts, n_centers):
    """Give simulated patterns in a ball so large that the centres in its middle all have whole spheres."""
    radius = (3 * n_centers / 4 / np.pi) ** (1 / 3) + RADIUS_MM / VOXEL_MM + 0.5
    return simulated(counts, int(4 / 3 * np.pi * radius**3))


def arguments(patterns, n_spheres, n_permutations):
    """Give the arguments of ``Model.decide`` for spheres from all over the mask, its edge included."""
    question = Question("condition", None, "run", None, None, n_permutations, 0, False)
    design, voxels = plan(patterns.samples, question), patterns.space.voxels
    centers = np.random.default_rng(0).choice(voxels, n_spheres, replace=False)
    sets = Sets.of(KDTree(voxels).query_ball_point(centers, RADIUS_MM / VOXEL_MM + 1e-6))
    return *regions(np.ascontiguousarray(patterns.data.T), sets).take(0, n_spheres), design.folds, design.labelings


def agreement(patterns, name, n_permutations):
    """Give the share of predictions, under all labelings, that equal the CPU's."""
    model = {"svm": vx.SVM, "ridge": vx.Ridge, "lda": vx.LDA}[name]()
    data, sets, folds, targets = arguments(patterns, 16, n_permutations)
    same = []
    for fold, batch, scores, _ in scoring.decide(model, data, sets, folds[:3], targets, open_device(find_gpu(), 1)):
        theirs = model.decide(data, sets, [folds[fold]], targets).values[batch]
        same.append((predict(scores.permute(0, 3, 2, 1).cpu().numpy()) == predict(theirs)).ravel())
    return np.concatenate(same).mean()


def measure(case, n_centers, n_permutations):
    model, counts = CASES[case]
    patterns, results = whole_spheres(counts, n_centers), []

    def seconds(count, device):
        options = {"centers": middle(patterns, count), "n_permutations": n_permutations, "device": device}
        return timed(lambda: results.append(vx.searchlight(patterns, model=model, radius_mm=RADIUS_MM, **options)))

    first, _ = seconds(64, "cuda"), seconds(2, "cpu")
    few = min(n_centers, 64)
    few = min(int(few * max(2 / seconds(few, "cpu"), 1)), n_centers)
    cpu = seconds(few, "cpu") * n_centers / few
    torch.cuda.reset_peak_memory_stats()
    gpu, maps = seconds(n_centers, "cuda"), results[-1]
    cells = (
        f"{model}, {len(counts)} × {counts[0]} × 12",
        f"{np.nanmean(maps.size):.0f}",
        f"{len(maps.null_max)}",
        f"{gpu:.1f}",
        f"{first:.1f}",
        f"{cpu:.0f} (from {few:,})",
        f"{100 * agreement(patterns, model, n_permutations):.3f}",
        f"{maps.settings['n_unconverged']}",
        f"{torch.cuda.max_memory_allocated() / 2**30:.1f}",
    )
    print("|", " | ".join(cells), "|", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(CASES), help=", ".join(CASES))
    parser.add_argument("--centers", type=int, default=50_000)
    parser.add_argument("--permutations", type=int, default=1000)
    options = parser.parse_args()
    try:
        find_gpu()
    except vx.InputError as error:
        parser.exit(1, f"{error}\n")
    logging.getLogger("voxlight").setLevel(logging.WARNING)
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}, {os.cpu_count()} CPU cores")
    print("| Case | Voxels | Permutations | GPU, s | First call, s | CPU, s (centres) | Equal, % | Unconverged | GiB |")
    for case in options.cases:
        measure(case, options.centers, options.permutations)


if __name__ == "__main__":
    main()
