"""Time a group's permutation test beside nilearn's ``permuted_ols``, each on one core.

    python benchmarks/groups.py [max] [tfce]

30 simulated subjects × 50,000 voxels × 10,000 permutations of a score. nilearn runs fewer permutations, twice, and
its time for one more is scaled up. voxlight's time includes its bootstrap intervals.
"""

import logging
import sys
from functools import partial

import nibabel as nib
import numpy as np
from nilearn.maskers import NiftiMasker
from nilearn.mass_univariate import permuted_ols
from printing import MISSED, header, ratio, row, spell
from threadpoolctl import threadpool_limits
from workloads import simulated, timed

import voxlight as vx

N_SUBJECTS, N_PERMUTATIONS = 30, 10_000

if __name__ == "__main__":
    logging.getLogger("voxlight").setLevel(logging.ERROR)
    patterns = simulated((2, 1), 50_000)
    data, space = patterns.data[:N_SUBJECTS].astype(float), patterns.space
    score = np.random.default_rng(0).normal(size=N_SUBJECTS)
    maps = {subject: space.to_image(values) for subject, values in enumerate(data)}
    ours = partial(vx.correlate, maps, {"subject": range(N_SUBJECTS), "score": score}, "score", workers=1)
    masker = NiftiMasker(nib.Nifti1Image(space.mask.astype(np.uint8), space.affine)).fit()
    header("Correction", "nilearn", "voxlight", "Ratio (target)")
    with threadpool_limits(1):
        for name, count, target in ("max", 3000, 5), ("tfce", 10, 10):
            if name not in (sys.argv[1:] or [name]):
                continue
            peer = partial(
                permuted_ols, score[:, None], data, masker=masker, tfce=name == "tfce", random_state=0, verbose=0
            )
            few, many = (timed(partial(peer, n_perm=n)) for n in (2, 2 + count))
            theirs = few + (many - few) / count * N_PERMUTATIONS
            ours(correction=name, n_permutations=20)
            seconds = timed(partial(ours, correction=name, n_permutations=N_PERMUTATIONS))
            row(name, spell(theirs), spell(seconds), ratio(name, theirs / seconds, target))
    sys.exit(f"Missed: {'; '.join(MISSED)}" if MISSED else 0)
