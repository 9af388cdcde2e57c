"""The analyses of single units, and the forward model. Most grow with the number of units."""

from functools import partial
from itertools import combinations

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.calibration import CalibratedClassifierCV
from sklearn.metrics import mutual_info_score
from sklearn.model_selection import PredefinedSplit
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import voxlight as vx
from cases import Work, analysis, step
from voxlight.simulate.unit_files import data_files

N_VIEWS, N_FACES, N_TRIALS, N_DRAWS, WINDOW_S = 3, 7, 4, 5, (0.05, 0.25)
CODES = {"view": vx.Code(N_VIEWS, strength=0.5), "face": vx.Code(N_FACES, strength=0.4)}
IMAGE, REPEAT = np.divmod(np.arange(N_VIEWS * N_FACES * N_TRIALS), N_TRIALS)
VIEW, FACE = np.divmod(IMAGE, N_FACES)
FILES = ["--spikes", "spikes.tsv", "--trials", "trials.tsv", "--units", "units.tsv"]
RATES = [*FILES, "--window-s", *WINDOW_S]
POOL = ["--n-trials", N_TRIALS, "--n-draws", N_DRAWS]
RNG = np.random.default_rng(0)


def sheets(n_areas):
    return {f"A{n}": vx.simulate_sheet(CODES, size_mm=(5, 4, 2), neurons_per_mm3=60, seed=n) for n in range(n_areas)}


def record(size, folder, n_areas=1, **options):
    """Simulate about 130 units at the usual size, and write their files."""
    areas = sheets(n_areas)
    spikes = vx.simulate_spikes(areas, n_units=max(round(130 * size / n_areas), 9), n_trials=(4, 6), **options)
    for name, content in data_files(spikes, vx.simulate_voxels(areas, n_runs=2, voxel_size_mm=2)).items():
        (folder / name).write_bytes(content)
    return spikes


def pooled(rates):
    return vx.Pseudopopulation(rates, ["view", "face"], n_trials=N_TRIALS, n_draws=N_DRAWS)


def by_image(rates):
    """List each unit's responses as images × trials × bins."""
    images = rates.trials["view"].cat.codes.to_numpy() * N_FACES + rates.trials["face"].cat.codes.to_numpy()
    orders = (np.argsort(images[rates.records.rows[unit]], kind="stable") for unit in range(len(rates.units)))
    values = (rates.matrix(np.array([unit]))[order] for unit, order in enumerate(orders))
    return [own.reshape(N_VIEWS * N_FACES, -1, own.shape[1]) for own in values]


def draw(units):
    """Make pseudo-trials × units × bins."""
    return np.stack([RNG.permuted(own, axis=1)[:, :N_TRIALS].reshape(len(IMAGE), -1) for own in units], axis=1)


def fit_and_test(train, labels, test, model=None):
    scaler = StandardScaler().fit(train)
    return (model or SVC(kernel="linear")).fit(scaler.transform(train), labels).predict(scaler.transform(test))


@analysis
def over_time(size, folder):
    rates = record(size, folder).rates((-0.1, 0.35), bin_s=0.05)
    units = by_image(rates)

    def peer():
        data = draw(units)
        for fold, time in np.ndindex(N_TRIALS, data.shape[2]):
            train, tests = fold != REPEAT, data[fold == REPEAT].swapaxes(1, 2).reshape(-1, len(units))
            fit_and_test(data[train, :, time], FACE[train], tests)

    ours = partial(vx.decode_over_time, pooled(rates), "face", generalize=True, n_permutations=5)
    words = [*FILES, "--window-s", -0.1, 0.35, "--bin-s", 0.05, "--target", "face", "--conditions", "view", *POOL]
    command = ["over-time", *words, "--generalize", "--n-permutations", 5, "--out", "out"]
    return Work(f"{len(units):,} units, 9 × 9 times, 5 permutations", ours, peer, 1 / (6 * N_DRAWS), command)


@analysis
def over_lags(size, folder):
    n, runs, labels = round(450 * size), np.arange(66) // 11, np.arange(66) % 3
    cube = RNG.normal(size=(66, n, 13)) + 0.1 * RNG.normal(size=(3, n, 1))[labels]
    features = {"voxel": np.arange(n).repeat(13), "lag_s": np.tile(np.arange(13), n)}
    patterns = vx.Patterns(cube.reshape(66, -1), {"condition": labels, "run": runs}, features)

    def peer():
        for run, lag in np.ndindex(6, 13):
            fit_and_test(cube[runs != run, :, lag], labels[runs != run], cube[runs == run, :, lag])

    ours = partial(vx.decode_over_time, patterns, correction="tfce", n_permutations=99)
    return Work(f"{n:,} voxels, 13 lags, 99 permutations, TFCE", ours, peer, 1 / 100)


@analysis
def over_units(size, folder):
    rates = record(size, folder).rates(WINDOW_S)
    units, n = by_image(rates), len(rates.units)

    def peer():
        data = RNG.permutation(draw(units)[..., 0], axis=1)
        for count in sorted({n, *2 ** np.arange(n.bit_length())}):
            for train in (fold != REPEAT for fold in range(N_TRIALS)):
                fit_and_test(data[train, :count], FACE[train], data[~train, :count])

    ours = partial(vx.decode_over_units, pooled(rates), "face", n_permutations=19)
    words = [*RATES, "--target", "face", "--conditions", "view", *POOL, "--n-permutations", 19]
    return Work(f"{n:,} units, 19 permutations", ours, peer, 1 / (20 * N_DRAWS), ["over-units", *words, "--out", "out"])


@analysis
def invariant(size, folder):
    rates = record(size, folder).rates(WINDOW_S)
    units = by_image(rates)

    def peer():
        """One fold of one draw, for each held-out view and face."""
        data = draw(units)[..., 0]
        for labels, others in (FACE, VIEW), (VIEW, FACE):
            for level in range(others.max() + 1):
                train, test = (REPEAT > 0) & (others != level), (REPEAT == 0) & (others == level)
                model = CalibratedClassifierCV(SVC(kernel="linear"), cv=PredefinedSplit(REPEAT[train]), ensemble=False)
                fit_and_test(data[train], labels[train], data[test], model)

    ours = partial(vx.decode_invariant, pooled(rates), ["view", "face"], n_permutations=2)
    command = ["invariant", "view", "face", *RATES, *POOL, "--n-permutations", 2, "--out", "out"]
    # Each level is a hypothesis with permutations of its own, so the factor with fewer has 1 + 2 × 3 labelings.
    return Work(f"{len(units):,} units, 2 permutations a level", ours, peer, 1 / (7 * N_TRIALS * N_DRAWS), command)


@analysis
def agreement(size, folder):
    areas, n = sheets(round(size) or 1), 199 if size >= 1 else 19
    results = [
        vx.decode(scan, "face", across="view", rois="area", model="gnb", n_permutations=n // N_VIEWS + 1)
        for scan in (vx.simulate_voxels(areas, n_runs=4, seed=seed) for seed in (0, 1))
    ]
    for name, result in zip(("first", "second"), results, strict=True):
        result.save(folder / name)

    def peer():
        """A tenth of the 1,000 pairs, with the diagonals and without, and none of the other tests."""
        for area in areas:
            first, second = (result[area].surrogates for result in results)
            for cells in np.ones((N_FACES, N_FACES), bool), ~np.eye(N_FACES, dtype=bool):
                for a, b in RNG.integers(len(first), size=(100, 2)):
                    stats.spearmanr(first[a][:, cells].ravel(), second[b][:, cells].ravel())

    command = ["agreement", "--first", "first", "--second", "second", "--out", "out"]
    return Work(f"{len(areas)} regions, 200 surrogates", partial(vx.agreement, *results), peer, 0.1, command)


@analysis
def tuning(size, folder):
    rates = record(size, folder).rates(WINDOW_S)
    units = [own[:, :, 0] for own in by_image(rates)]

    def peer():
        for own in units[:100]:
            z, folds = stats.zscore(own.ravel()), np.arange(own.size) % 3
            labels = RNG.permutation(np.arange(len(own)).repeat(own.shape[1]) % N_FACES)
            mutual_info_score(labels, np.digitize(z, [-1, 0, 1, 2]))
            sums, counts = (np.bincount(labels * 3 + folds, each, 3 * N_FACES).reshape(-1, 3) for each in (z, None))
            ((sums.sum(axis=1, keepdims=True) - sums) / (counts.sum(axis=1, keepdims=True) - counts)).argmax(axis=0)

    ours = partial(vx.tuning, rates, "face", within="view", n_permutations=199)
    command = ["tuning", *RATES, "--target", "face", "--within", "view", "--n-permutations", 199, "--out", "out"]
    return Work(f"{len(units):,} units, 199 permutations", ours, peer, len(units[:100]) / len(units) / 200, command)


@analysis
def sparseness(size, folder):
    rates = record(size, folder, 2).rates(WINDOW_S)
    table = rates.table.merge(rates.units[["unit", "area"]])

    def peer():
        means = table.groupby(["area", "unit", "face", "view"], observed=True)["rate"].mean()
        relative = (means / means.groupby("unit").transform("max")).groupby(["area", "unit", "face"]).mean()
        for _, own in relative.groupby(["area", "face"]):
            lorenz = np.append(0, np.sort(own).cumsum() / own.sum())
            np.trapezoid(lorenz, dx=1 / len(own))

    ours = partial(vx.sparseness, rates, "face", within="view", rois="area")
    command = ["sparseness", *RATES, "--target", "face", "--within", "view", "--rois", "area", "--out", "out"]
    return Work(f"{len(rates.units):,} units in 2 areas", ours, peer, command=command)


@analysis
def clustering(size, folder):
    rates = record(size, folder, per_penetration=11).rates(WINDOW_S)
    curves = np.array([own.mean(axis=1).reshape(N_VIEWS, N_FACES).mean(axis=0) for own in by_image(rates)])
    depths, tracks = rates.units["depth_mm"].to_numpy(), rates.units.groupby("penetration").indices.values()
    a, b = np.transpose([pair for own in tracks for pair in combinations(own, 2) if np.ptp(depths[list(pair)]) <= 1])

    def peer():
        for _ in range(100):
            z = stats.zscore(RNG.permuted(curves, axis=1), axis=1)
            np.arctanh((z[a] * z[b]).mean(axis=1).clip(-0.9999, 0.9999)).mean()

    ours = partial(vx.clustering, rates, "face", within="view")
    command = ["clustering", *RATES, "--target", "face", "--within", "view", "--out", "out"]
    return Work(f"{len(curves):,} units, {len(a):,} pairs, 1,000 permutations", ours, peer, 0.1, command)


@analysis
def compare_areas(size, folder):
    keys = [[f"A{n}" for n in range(5)], ["view", "face"], range(max(round(40 * size), 4))]
    table = pd.MultiIndex.from_product(keys, names=["region", "factor", "item"]).to_frame(index=False)
    table["value"] = RNG.normal(size=len(table))
    table.to_csv(folder / "values.tsv", sep="\t", index=False)

    def peer():
        from statsmodels.formula.api import ols
        from statsmodels.stats.anova import anova_lm

        anova_lm(ols("value ~ C(region, Sum) * C(factor, Sum)", table).fit(), typ=3, robust="hc3")
        for _, own in table.groupby("factor"):
            groups = [values for _, values in own.groupby("region")["value"]]
            stats.f_oneway(*groups, equal_var=False)
            stats.tukey_hsd(*groups, equal_var=False).pvalue  # noqa: B018
        for _, own in table.groupby("region"):
            stats.ttest_rel(*(values for _, values in own.groupby("factor")["value"]))

    command = ["compare-areas", "values.tsv", "--out", "out"]
    return Work(f"5 areas × 2 factors × {len(keys[2])} sessions", partial(vx.compare_areas, table), peer, 1, command)


def spike_table(folder):
    trials = pd.read_csv(folder / "trials.tsv", sep="\t").rename(columns={"session": "unit"})
    return pd.read_csv(folder / "spikes.tsv", sep="\t"), trials


def binned_counts(spikes, trials, edges_ms):
    """Count spikes with pandas: a row for each trial of each unit, and a column for each bin."""
    counts = spikes.groupby(["unit", "trial", pd.cut(spikes["time_ms"], edges_ms, labels=False)]).size().unstack()
    return counts.reindex(pd.MultiIndex.from_frame(trials[["unit", "trial"]])).fillna(0).reset_index(drop=True)


@analysis
def psth(size, folder):
    spikes, (times, trials) = record(size, folder), spike_table(folder)

    def peer():
        counts = binned_counts(times, trials, np.arange(-100, 351, 15))
        (counts / 0.015).groupby([trials["unit"], trials["face"]]).agg(["mean", "sem", "count"]).stack(0)

    ours = partial(vx.psth, spikes, "face", window_s=(-0.1, 0.35), bin_s=0.015)
    command = ["psth", *FILES, "--target", "face", "--window-s", -0.1, 0.35, "--bin-s", 0.015, "--out", "out"]
    return Work(f"{len(spikes.units):,} units, 30 bins", ours, peer, command=command)


@analysis
def adaptation(size, folder):
    spikes, (times, trials) = record(size, folder, duration_s=0.6, peak_hz=20), spike_table(folder)

    def peer():
        counts, half = binned_counts(times, trials, np.arange(0, 601, 100)), trials.groupby(["unit", "face"]).cumcount()
        means = counts.groupby([half % 2, trials["unit"], trials["face"]]).mean().to_numpy().reshape(2, -1, N_FACES, 6)
        ranked = np.take_along_axis(means[::-1], np.argsort(-means[..., :1], axis=2), axis=2).mean(axis=0)
        stats.ttest_rel(ranked[:, 0, -1], ranked[:, 1, -1])

    ours = partial(vx.adaptation, spikes, "face", early_s=(0, 0.1), late_s=(0.5, 0.6))
    command = ["adaptation", *FILES, "--target", "face", "--early-s", 0, 0.1, "--late-s", 0.5, 0.6, "--out", "out"]
    return Work(f"{len(spikes.units):,} units", ours, peer, command=command)


@step
def simulation(size, folder):
    length = 5.5 * size

    def ours():
        sheet = vx.simulate_sheet(CODES, size_mm=(length, 6.5, 2))
        return vx.simulate_spikes(sheet, n_units=round(130 * size)), vx.simulate_voxels(sheet, voxel_size_mm=0.8)

    return Work(f"{round(length * 6500):,} neurons, {round(130 * size):,} recorded", ours)


@analysis
def forward_model(size, folder):
    n_scans, sheet = max(round(3 * size), 1), sheets(1)["A0"]
    ours = partial(vx.forward_model, sheet, n_units=30, n_scans=n_scans, n_permutations=39)

    def peer():
        """One labeling of one scan, without the recording of units."""
        from sklearn.linear_model import RidgeClassifier

        runs = scan.samples["run"].to_numpy()
        for labels in (scan.samples[factor].cat.codes.to_numpy() for factor in CODES):
            for train in (runs != run for run in np.unique(runs)):
                fit_and_test(scan.data[train], labels[train], scan.data[~train], RidgeClassifier(scan.data.shape[1]))

    scan, codes = vx.simulate_voxels(sheet), ["view=Code(3, strength=0.5)", "face=Code(7, strength=0.4)"]
    words = ["--size-mm", 5, 4, 2, "--neurons-per-mm3", 60, "--n-units", 30, "--n-scans", n_scans]
    command = ["forward-model", *codes, *words, "--n-permutations", 39, "--out", "out"]
    return Work(f"{n_scans} scans, 39 permutations", ours, peer, 1 / (40 * n_scans), command)
