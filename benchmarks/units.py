"""Time the analyses of single units beside the same loops in scikit-learn and NumPy, each on one core.

    python benchmarks/units.py [WORD]

The data are simulated, at the size of Dubois et al.'s patch AM: 167 units with 3 to 10 trials of 25 images. A peer
runs a few labelings, and its time is scaled up to voxlight's, which includes all that `decode` and the others do.
WORD picks the rows that have it.
"""

import logging
import sys
from functools import partial
from itertools import combinations

import numpy as np
from printing import MISSED, header, ratio, row, spell
from sklearn import config_context
from sklearn.calibration import CalibratedClassifierCV
from sklearn.metrics import mutual_info_score
from sklearn.model_selection import PredefinedSplit
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits
from workloads import svc, timed

import voxlight as vx

N_UNITS, K, N_DRAWS, WINDOW_S = 167, 5, 20, (0.05, 0.2)
RNG = np.random.default_rng(0)


def by_unit(rates):
    """List each unit's responses, and the image of each: view × 5 + identity."""
    images = rates.trials["view"].cat.codes.to_numpy() * K + rates.trials["identity"].cat.codes.to_numpy()
    return [(rates.matrix(np.array([u])), images[rates.records.rows[u]]) for u in range(len(rates.units))]


def draws(units, n_draws):
    """Yield (75, n_units, n_bins) pseudo-trials, each unit's trials having been sorted by image once."""
    cubes = [values[np.argsort(images, kind="stable")].reshape(K * K, -1, values.shape[1]) for values, images in units]
    for _ in range(n_draws):
        yield np.stack([RNG.permuted(cube, axis=1)[:, :3].reshape(3 * K * K, -1) for cube in cubes], axis=1)


IMAGE, REPEAT = np.divmod(np.arange(3 * K * K), 3)
VIEW, IDENTITY = np.divmod(IMAGE, K)


def peer_invariant(units, n_draws, probabilities):
    for data in draws(units, n_draws):
        for fold, level in np.ndindex(3, K):
            train, test = (fold != REPEAT) & (level != VIEW), (fold == REPEAT) & (level == VIEW)
            scaler, model = StandardScaler().fit(data[train, :, 0]), svc()
            if probabilities:
                model = CalibratedClassifierCV(model, cv=PredefinedSplit(REPEAT[train]), ensemble=False)
            model.fit(scaler.transform(data[train, :, 0]), IDENTITY[train]).predict(scaler.transform(data[test, :, 0]))


def peer_matrix(units, n_draws):
    for data in draws(units, n_draws):
        for fold, time in np.ndindex(3, data.shape[2]):
            scaler = StandardScaler().fit(data[fold != REPEAT, :, time])
            model = svc().fit(scaler.transform(data[fold != REPEAT, :, time]), IDENTITY[fold != REPEAT])
            model.predict(scaler.transform(data[fold == REPEAT].swapaxes(1, 2).reshape(-1, N_UNITS)))


def peer_tuning(units):
    for values, images in units:
        z, labels = (values[:, 0] - values.mean()) / values.std(), RNG.permutation(images % K)
        mutual_info_score(labels, np.digitize(z, [-1, 0, 1, 2]))
        cells = labels * 3 + np.arange(len(z)) % 3
        sums, counts = (np.bincount(cells, weights, 3 * K).reshape(K, 3) for weights in (z, None))
        ((sums.sum(axis=1, keepdims=True) - sums) / (counts.sum(axis=1, keepdims=True) - counts)).argmax(axis=0)


def peer_clustering(curves, pairs, n_permutations):
    for _ in range(n_permutations):
        np.arctanh(np.corrcoef(RNG.permuted(curves, axis=1))[pairs].clip(-0.9999, 0.9999)).mean()


def peer_counts(trains, onsets, edges):
    return [np.diff(times.searchsorted(onsets[:, None] + edges)) for times in trains]


def cases(spikes):
    """Yield a name, voxlight's call, the peer's, how many of those make one of voxlight's, and the target."""
    rates, binned = spikes.rates(WINDOW_S), spikes.rates((-0.1, 0.4), bin_s=0.05)
    units, pool = by_unit(rates), partial(vx.Pseudopopulation, conditions="view", n_trials=3, n_draws=N_DRAWS)
    for name, model, n, target in ("svm", "svm", 200, 30), ("svm with probabilities", vx.Platt(), 30, 30):
        ours = partial(vx.decode, pool(rates), "identity", across="view", model=model, n_permutations=n, workers=1)
        peer = partial(peer_invariant, units, N_DRAWS, model != "svm")
        yield f"Paper's analysis, {name}, 5 × {n} permutations", ours, peer, 1 + K * n, target
    ours = partial(vx.decode_over_time, pool(binned), "identity", generalize=True, n_permutations=50, workers=1)
    yield "10 × 10 times, 50 permutations", ours, partial(peer_matrix, by_unit(binned), N_DRAWS), 51, 2
    ours = partial(vx.tuning, rates, "identity", n_permutations=1000, workers=1)
    yield "Tuning and information, 1,000 permutations", ours, partial(peer_tuning, units), 1001, 2
    curves = rates.table.groupby(["unit", "identity"], sort=False)["rate"].mean().unstack().to_numpy()
    tracks, depths = rates.units["penetration"].to_numpy(), rates.units["depth_mm"].to_numpy()
    near = [
        (a, b) for a, b in combinations(range(N_UNITS), 2) if tracks[a] == tracks[b] and abs(depths[a] - depths[b]) <= 1
    ]
    ours = partial(vx.clustering, rates, "identity", n_permutations=10_000)
    yield (
        "Clustering, 10,000 permutations",
        ours,
        partial(peer_clustering, curves, tuple(np.transpose(near)), 2000),
        5,
        2,
    )
    trains, onsets = np.sort(RNG.uniform(0, 3600, (200, 30_000))), np.arange(2.0, 3598, 2)
    times = {"unit": np.arange(200).repeat(30_000), "time_s": trains.ravel()}
    ours = partial(vx.load_spikes(times, {"onset": onsets}).rates, (-0.5, 1), bin_s=0.025)
    yield (
        "Rates of 200 units × 1,798 trials × 60 bins",
        ours,
        partial(peer_counts, trains, onsets, np.linspace(-0.5, 1, 61)),
        1,
        2,
    )


if __name__ == "__main__":
    logging.getLogger("voxlight").setLevel(logging.ERROR)
    sheet = vx.simulate_sheet({"view": vx.Code(K, strength=0.5), "identity": vx.Code(K, strength=0.4)})
    header("Case", "Peer", "voxlight", "Ratio (target)")
    with threadpool_limits(1), config_context(assume_finite=True, skip_parameter_validation=True):
        for name, ours, peer, count, target in cases(vx.simulate_spikes(sheet, n_units=N_UNITS, n_trials=(3, 10))):
            if "".join(sys.argv[1:]) in name:
                ours(**{"n_permutations": 4} if "n_permutations" in ours.keywords else {})
                theirs, seconds = count * min(timed(peer), timed(peer)), timed(ours)
                row(name, spell(theirs), spell(seconds), ratio(name, theirs / seconds, target))
    sys.exit(f"Missed: {'; '.join(MISSED)}" if MISSED else 0)
