"""Time whole-brain permutation searchlights on a GPU, and compare their predictions with the CPU's.

python benchmarks/gpu.py [--centers 50000] [--permutations 1000] [CASE ...]

The share of peak counts only the SVM's useful operations: 2m² for each iteration of each pair of classes with m
samples, with as many iterations as the CPU's solver takes. The peak is a large float32 product on the same card.
The exit status is 1 if a target for 50,000 centres and 1,000 permutations is missed.
"""

import argparse
import logging
import os
import sys
from functools import partial
from math import comb
from unittest.mock import patch

import numpy as np
import torch
from printing import MISSED, header, held, row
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
from voxlight.models.svm import model as svm

RADIUS_MM = 3 * VOXEL_MM
TARGETS_S = {"2x1": 10, "2x4": 45, "8x1": 120}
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


def peak_rate(side=8192):
    """Give the operations in a second of a large float32 product."""
    square = torch.rand(side, side, device=find_gpu())
    return 2 * side**3 / min(timed(lambda: (square @ square)[0, 0].item()) for _ in range(4))


def operations(patterns, n_permutations):
    """Count the SVM's useful operations in one sphere. Every pair of classes is taken to need the first's."""
    solve, counts = svm.solve_in_panel, []

    def counted(grams, *rest):
        counts.append(2 * grams.n**2 * solve(grams, *rest))

    search = partial(vx.searchlight, patterns, radius_mm=RADIUS_MM, centers=middle(patterns, 4), classes=[0, 1])
    n_pairs = comb(patterns.samples["condition"].nunique(), 2)
    merge = svm.merge_twins if n_pairs == 1 else every_labeling
    with patch.object(svm, "solve_in_panel", counted), patch.object(svm, "merge_twins", merge):
        n_labelings = len(search(n_permutations=n_permutations).null_max) + 1
    return sum(counts) / 4 / n_labelings * (n_permutations + 1) * n_pairs


def every_labeling(labels):
    """Solve alike labelings apart, as is done with several classes."""
    return labels, np.arange(len(labels))


def measure(case, n_centers, n_permutations, peak):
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
    target = TARGETS_S.get(case) if (n_centers, n_permutations) == (50_000, 1000) else None
    row(
        f"{model}, {len(counts)} × {counts[0]} × 12",
        f"{np.nanmean(maps.size):.0f}",
        f"{len(maps.null_max)}",
        f"{gpu:.1f}" if target is None else held(case, f"{gpu:.1f} ({target})", gpu < target),
        f"{n_centers * operations(patterns, n_permutations) / gpu / peak:.1%}" if model == "svm" else "",
        f"{first:.1f}",
        f"{cpu:.0f} (from {few:,})",
        f"{100 * agreement(patterns, model, n_permutations):.3f}",
        f"{maps.settings['n_unconverged']}",
        f"{torch.cuda.max_memory_allocated() / 2**30:.1f}",
    )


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
    peak = peak_rate()
    print(
        f"{torch.cuda.get_device_name()}, {peak / 1e12:.1f} TFLOP/s, torch {torch.__version__}, {os.cpu_count()} cores"
    )
    timings = "GPU, s (target)", "Share of peak", "First call, s", "CPU, s (centres)"
    header("Case", "Voxels", "Permutations", *timings, "Equal, %", "Unconverged", "GiB")
    for case in options.cases:
        measure(case, options.centers, options.permutations, peak)
    sys.exit(f"Missed: {', '.join(MISSED)}" if MISSED else 0)


if __name__ == "__main__":
    main()
