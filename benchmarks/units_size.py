"""Measure the false-positive rates of the tests on units, over many simulated data sets with no effect.

    python benchmarks/units_size.py [N_SETS] [WORD]

There are 1,000 sets unless given. WORD picks the rows that have it. The exit status is 1 if a default's rate is
further above 0.05 than sampling allows.
"""

import logging
import sys
from pathlib import Path

import numpy as np
from printing import MISSED, header, held, row
from scipy.stats import binom

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from recorded import NULLS

if __name__ == "__main__":
    logging.getLogger("voxlight").setLevel(logging.ERROR)
    n_sets, word = int(sys.argv[1]) if sys.argv[1:] else 1000, "".join(sys.argv[2:])
    header("Null data and test", "p ≤ 0.05")
    for names, p_values in NULLS.items():
        if word in " ".join(names):
            counts = (np.array([list(p_values(seed)) for seed in range(n_sets)]) <= 0.05).sum(axis=0)
            for name, count in zip(names, counts, strict=True):
                met = "published" in name or count <= binom.ppf(0.999, n_sets, 0.05)
                row(name, held(name, f"{count / n_sets:.3f}", met))
    sys.exit(f"Missed: {'; '.join(MISSED)}" if MISSED else 0)
