"""Print the false-positive rates of t contrasts on simulated noise, as in docs/regions.md.

Run it with `python benchmarks/contrast_size.py`. Both tails of 12,000 voxels are counted.
"""

import sys
from itertools import product
from pathlib import Path

import numpy as np

import voxlight as vx

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
from small_series import blocks, noise, series, trials

NOISES = {"white": (0, 0), "AR(1), 0.4": (0.4, 0), "AR(1), 0.7": (0.7, 0), "half AR(1), 0.8, and half white": (0.8, 1)}


def rates(n_runs, design, ar, white):
    data = [noise(i, 12_000, ar=ar, white=white) for i in range(n_runs)]
    p = vx.contrast(series(data, [design(i) for i in range(n_runs)]), "a > b").p_value
    both = np.append(p, 1 - p)
    return f"{np.mean(both < 0.05):.3f}, {np.mean(both < 0.001):.4f}"


if __name__ == "__main__":
    print("| Noise | 1 run of 8 blocks | 1 run of 24 trials | 4 runs of blocks | 4 runs of trials |")
    print("| --- | --- | --- | --- | --- |")
    for name, kind in NOISES.items():
        print(f"| {name} | {' | '.join(rates(n, design, *kind) for n, design in product((1, 4), (blocks, trials)))} |")
