"""Time RSA and regression searchlights beside rsatoolbox and nilearn, each on one core.

    python benchmarks/similarity.py

The data are simulated: 8 conditions × 12 runs, in spheres of 123 voxels. The peers do fewer spheres, and all times are
for one. rsatoolbox is given its neighbourhoods ready made.
"""

import logging
import os
import sys
from functools import partial

os.environ["TQDM_DISABLE"] = "1"

import numpy as np
import pandas as pd
import rsatoolbox as rt
from printing import MISSED, header, ratio, row, spell
from rsatoolbox.util.searchlight import evaluate_models_searchlight, get_searchlight_RDMs
from scipy.spatial.distance import pdist, squareform
from sklearn.linear_model import Ridge
from threadpoolctl import threadpool_limits
from workloads import middle, nilearn_seconds, scaled, simulated, timed

import voxlight as vx
from voxlight.analyses.shapes import choose_shape


def per_sphere(analysis, patterns, count, **options):
    run = partial(analysis, radius_voxels=3, workers=1, **options)
    run(centers=middle(patterns, 2))
    return timed(partial(run, centers=middle(patterns, count))) / count


def main():
    patterns = simulated((1,) * 8, 30_000)
    labels, runs = (patterns.samples[key].to_numpy() for key in ("condition", "run"))
    names, data = np.unique(labels), patterns.data.astype(float)
    model = pd.DataFrame(squareform(pdist(np.arange(8)[:, None])), names, names)
    centers = np.flatnonzero(middle(patterns, 1000).get_fdata()[patterns.space.mask])
    sets = choose_shape(patterns.space, None, 3, None).among(np.arange(data.shape[1])).around(centers)
    spheres, ours = [sets[s] for s in range(len(sets))], partial(vx.rsa, patterns, model)

    def correlation():
        rdms = get_searchlight_RDMs(data, centers, spheres, labels, "correlation")
        fixed = rt.model.ModelFixed("line", model.to_numpy())
        evaluate_models_searchlight(rdms, fixed, rt.inference.eval_fixed, "spearman")

    def crossnobis(estimate):
        for own in spheres[:50]:
            dataset = rt.data.Dataset(data[:, own], obs_descriptors={"condition": labels, "run": runs})
            rt.rdm.calc_rdm(dataset, "crossnobis", "condition", estimate(dataset, own), "run")

    residuals = np.random.default_rng(0).normal(size=(1500, 1)) + np.random.default_rng(1).normal(
        size=(1500, data.shape[1])
    )
    header("Searchlight, one model", "rsatoolbox", "Lone map", "Ratio (target)", "With 1,000 permutations")
    for name, theirs, target, count, options in [
        ("correlation", timed(correlation) / len(centers), 50, 20_000, {"distance": "correlation"}),
        (
            "crossnobis, repeats",
            timed(partial(crossnobis, lambda each, _: rt.data.prec_from_unbalanced(each, "condition"))) / 50,
            20,
            2000,
            {},
        ),
        (
            "crossnobis, 1,500 residuals",
            timed(partial(crossnobis, lambda _, own: rt.data.prec_from_residuals(residuals[:, own]))) / 50,
            20,
            2000,
            {"noise": residuals},
        ),
        ("crossnobis, no covariance", timed(partial(crossnobis, lambda *_: None)) / 50, 20, 10_000, {"noise": "none"}),
    ]:
        lone, tested = (per_sphere(ours, patterns, count, n_permutations=n, **options) for n in (0, 1000))
        row(name, spell(theirs), spell(lone), ratio(name, theirs / lone, target), spell(tested))

    rated = vx.Patterns(
        patterns.data, patterns.samples.assign(condition=np.random.default_rng(0).normal(size=96)), space=patterns.space
    )
    theirs = nilearn_seconds(rated, scaled(Ridge()), scoring="r2")
    header("Regression searchlight", "nilearn, one penalty", "Lone map", "Ratio", "Per labeling", "Ratio (target)")
    for name, options in ("one penalty", {"penalty": 100}), ("nested penalty", {}):
        lone = per_sphere(partial(vx.regress, rated, "condition"), rated, 1000, n_permutations=0, **options)
        each = per_sphere(partial(vx.regress, rated, "condition"), rated, 300, **options) / 1000
        row(name, spell(theirs), spell(lone), f"{theirs / lone:.3g}×", spell(each), ratio(name, theirs / each, 2000))


if __name__ == "__main__":
    logging.getLogger("voxlight").setLevel(logging.ERROR)
    with threadpool_limits(1):
        main()
    sys.exit(f"Missed: {'; '.join(MISSED)}" if MISSED else 0)
