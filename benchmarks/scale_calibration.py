"""Measure how often the tests of spatial scale reject a true null hypothesis at 0.05.

    python benchmarks/scale_calibration.py [maps] [indices] [curves] [groups]

Each rate is of 1,000 simulated data sets, so a true 0.05 gives 0.036 to 0.064. It takes about 10 minutes.
"""

import logging
import sys
from pathlib import Path

import numpy as np
from printing import header, row
from threadpoolctl import threadpool_limits

import voxlight as vx
from voxlight.analyses.scale.tables import Axis
from voxlight.stats.correlations import correlation_p
from voxlight.stats.resampling import bootstrap_interval, pooled_test, swap_test
from voxlight.stats.spatial import Surrogates

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from scale_cases import ANNULUS, sheet, smooth_map

N_SETS = 1000


def rates(name, p_values):
    row(name, *(f"{rate:.3f}" for rate in np.mean(np.reshape(p_values, (len(p_values), -1)) < 0.05, axis=0)))


def maps():
    header("Unrelated maps of 50 × 50 cells", "Default", "Torus", "Usual p")
    rng = np.random.default_rng(0)
    for name, valid in ("square", None), ("annulus", ANNULUS):
        for sd, noise in (0, 0), (2, 0), (5, 0), (10, 0), (10, 1):
            found = []
            for _ in range(N_SETS):
                pair = [smooth_map(rng, sd, valid, noise) for _ in range(2)]
                table = vx.correlate_maps(*pair).table
                found.append([table.p_value[0], vx.correlate_maps(*pair, test="torus").p_value, table.p_nominal[0]])
            rates(f"{name}, σ = {sd}{', with as much noise' * noise}", found)


def indices():
    header("Random preferences of 200 voxels", "Radial", "Its usual p", "Nasotemporal", "Its usual p")
    table, rng = sheet(shape=(20, 10)).features, np.random.default_rng(0)
    angle = np.radians(table["angle_deg"].to_numpy())
    places = np.column_stack([np.cos(angle), np.sin(angle)]) * table[["eccentricity_deg"]].to_numpy()
    surrogates = Surrogates.over([table[["x_mm", "y_mm"]].to_numpy(), places])
    for sd, noise in (0, 0), (1, 0), (3, 0), (3, 1):
        found = []
        for _ in range(N_SETS):
            values, own = smooth_map(rng, sd, noise=noise)[:20, :10].ravel(), []
            for fixed in np.cos(2 * angle), np.sign(np.cos(angle)):
                own += [surrogates.p_value(values, fixed), correlation_p(np.corrcoef(values, fixed)[0, 1], 198)]
            found.append(own)
        rates(f"σ = {sd} voxels{', with as much noise' * noise}", found)


def curves():
    header("One subject", "Binning", "Removal", "Low-pass", "High-pass", "Usual p of low-pass")
    for kind in "none", "fine":
        found = []
        for seed in range(N_SETS):
            patterns, options = sheet(kind, seed, strength=0.3), {"seed": seed, "workers": 1, "n_permutations": 100}
            unrelated = np.random.default_rng(seed).normal(size=48)
            own = [
                vx.binning_curves(patterns, by=unrelated, n_random=40, **options).tests.p_value[0],
                vx.removal_curves(patterns, remove=unrelated, n_random=40, **options).tests.p_value[0],
            ]
            trends = vx.filter_curves(patterns, **options).tests if kind == "none" else None
            found.append(own if trends is None else [*own, *trends.p_value, trends.p_nominal[0]])
        rates({"none": "Noise", "fine": "Decodable, by an unrelated map"}[kind], found)


def groups():
    header("Five subjects with equal curves", "Subjects", "Folds", "Interval misses")
    rng, axis, found = np.random.default_rng(0), Axis(2.0 ** np.arange(11), True, 1024), []
    x = np.arange(11)

    def draw(n):
        """Give each subject a threshold of their own for each curve, and each fold some noise."""
        middles = rng.normal(4, 1, (2, n, 1, 1))
        return 0.5 / (1 + np.exp(middles - x)) + rng.normal(0, 0.1, (2, n, 5, 11))

    def field(name):
        return lambda means: getattr(axis.fit(means, 0.5), name)

    truth = field("threshold")(draw(20_000)[0].mean(axis=(0, 1))[None])[0]
    for seed in range(N_SETS):
        taus = draw(5)
        low, high = bootstrap_interval(taus[0].mean(axis=1), field("threshold"), 2000, seed)
        by_fold = pooled_test(*taus.reshape(2, -1, 11), field("rank"), 199, seed)
        found.append([swap_test(*taus.mean(axis=2), field("rank"), 1000, seed), by_fold, low <= truth <= high])
    rates("Thresholds", found)


if __name__ == "__main__":
    logging.getLogger("voxlight").setLevel(logging.ERROR)
    with threadpool_limits(1):
        for part in (maps, indices, groups, curves):
            if part.__name__ in (sys.argv[1:] or [part.__name__]):
                part()
