"""The analyses across subjects, whose number grows with the size. The data are simulated."""

import shutil
from dataclasses import replace
from functools import partial

import nibabel as nib
import numpy as np
import pandas as pd

import voxlight as vx
from cases import Work, analysis
from cases.analyses import simulate
from voxlight.report.page import Page
from voxlight.results.saving import save_result

N_PERMUTATIONS, N_DIFFERENT = 10_000, 17


def people(size, folder):
    """Give a table of 17 subjects at the usual size, and at least 8."""
    rng, count = np.random.default_rng(0), max(round(17 * size), 8)
    table = pd.DataFrame(rng.normal(size=(count, 3)), columns=["score", "age", "motion"])
    table = table.assign(participant_id=[f"sub-{n:03d}" for n in range(count)], group=np.arange(count) % 2)
    table.to_csv(folder / "participants.tsv", sep="\t", index=False)
    return table


def saved(make, size, folder):
    """Save a result for each subject, without its figures. The later ones are copies."""
    folders = [folder / name for name in people(size, folder)["participant_id"]]
    for seed, own in enumerate(folders[:N_DIFFERENT]):
        result = make(seed)
        save_result(result, own, page=Page("", result.answer, {}, []))
    for number in range(N_DIFFERENT, len(folders)):
        shutil.copytree(folders[number % N_DIFFERENT], folders[number])
    return folders


def ols(tested, values, n_permutations=N_PERMUTATIONS, confounds=None):
    from nilearn.mass_univariate import permuted_ols

    permuted_ols(
        np.asarray(tested, float)[:, None], values, confounds, n_perm=n_permutations, random_state=0, verbose=0
    )


@analysis
def maps(size, folder):
    table, space = people(size, folder), simulate(2, 1, 21_000).space
    values = np.random.default_rng(1).normal(size=(len(table), space.n_features))
    files = [folder / f"{name}_map.nii.gz" for name in table["participant_id"]]
    for file, own in zip(files, values, strict=True):
        nib.save(space.to_image(own), file)
    peer, shape = partial(ols, np.ones(len(table)), values, 200), f"{len(table)} subjects × 21,000 voxels"
    return Work(shape, partial(vx.group, files), peer, 200 / N_PERMUTATIONS, ["group", *files, "--out", "out"])


@analysis
def comparisons(size, folder):
    """compare_groups, correlate and compare_paired, with covariates."""
    table = people(size, folder)
    first, second = np.random.default_rng(1).normal(size=(2, len(table), 110))
    one, other = (pd.DataFrame(each, table["participant_id"]) for each in (first, second))
    covariates = ["age", "motion"]

    def ours():
        vx.compare_groups(one, table, covariates=covariates)
        vx.correlate(one, table, "score", covariates=covariates)
        vx.compare_paired(one, other, participants=table, covariates=covariates)

    def peer():
        for tested, values in (table["group"], first), (table["score"], first), (np.ones(len(table)), first - second):
            ols(tested, values, 2500, table[covariates].to_numpy())

    return Work(f"{len(table)} subjects × 110 regions", ours, peer, 2500 / N_PERMUTATIONS)


@analysis
def prevalence(size, folder):
    """Both tests that draw on the subjects' own permutations."""
    one = vx.searchlight(simulate(2, 3, 1900), model="gnb", radius_mm=4, n_permutations=100)
    folders = saved(lambda seed: replace(one, accuracy=np.roll(one.accuracy, seed)), size, folder)
    pool = np.vstack([one.accuracy, one.null_maps])

    def ours():
        for method in "permutations", "prevalence":
            vx.group(folders, method=method)

    def peer():
        pools, subjects = np.array([pool] * len(folders)), np.arange(len(folders))
        for picks in np.random.default_rng(0).integers(len(pool), size=(1000, len(folders))):
            pools[subjects, picks].mean(axis=0).max(), pools[subjects, picks].min(axis=0).max()

    command = ["group", *folders, "--method", "prevalence", "--out", "out"]
    return Work(f"{len(folders)} subjects × 1,900 voxels", ours, peer, 1000 / N_PERMUTATIONS, command)


@analysis
def symptoms(size, folder):
    one = vx.markers(simulate(2, 5, 70), classes=["c0", "c1"], rois=np.arange(70) // 10 + 1, n_permutations=0)
    table, noise = people(size, folder), lambda seed: np.random.default_rng(seed).normal(0, 0.1, one.measures.shape)
    folders = saved(lambda seed: replace(one, measures=one.measures + noise(seed)), size, folder)

    def peer():
        from scipy import stats

        method = stats.PermutationMethod(N_PERMUTATIONS, rng=0)
        for x, y in (table["age"], table["score"]), (table["age"].rank(), table["score"].rank()):
            stats.pearsonr(x, y, method=method)

    ours = partial(vx.symptoms, folders, table, "score", nuisance="age")
    flags = ["--participants", "participants.tsv", "--scores", "score", "--nuisance", "age", "--out", "out"]
    return Work(f"{len(table)} subjects, 7 regions", ours, peer, 1 / (7 * 5 * 2), ["symptoms", *folders, *flags])


@analysis
def compare_models(size, folder):
    rng, names = np.random.default_rng(0), [f"c{code}" for code in range(11)]
    models = {
        name: pd.DataFrame(abs(x - x.T), names, names) for name, x in zip("abc", rng.random((3, 11, 1)), strict=True)
    }
    rsa = partial(vx.rsa, models=models, distance="correlation", rois=np.arange(170) // 10 + 1, n_permutations=0)
    folders = saved(lambda seed: rsa(simulate(11, 1, 170, seed)), size, folder)
    results = [vx.load_result(each) for each in folders]
    scores, rdms = np.array([each.score for each in results]), np.array([each.rdms.values for each in results])

    def peer():
        from scipy.stats import rankdata, spearmanr

        for values in scores, scores - np.roll(scores, 1, axis=1):
            ols(np.ones(len(scores)), values.reshape(len(scores), -1))
        for ranks in rankdata(rdms, axis=2).swapaxes(0, 1):
            total = ranks.sum(axis=0)
            [(spearmanr(own, total), spearmanr(own, total - own)) for own in ranks]

    ours, command = partial(vx.compare_models, folders), ["compare-models", *folders, "--out", "out"]
    return Work(f"{len(folders)} subjects, 3 models, 17 regions", ours, peer, command=command)


@analysis
def shared_areas(size, folder):
    one = vx.eliminate(simulate(2, 3, 9000), atlas=np.arange(9000) // 100 + 1, n_pattern_permutations=0)
    folders = saved(lambda seed: replace(one, accuracy=one.accuracy - seed / 1000), size, folder)
    ours, command = partial(vx.shared_areas, folders), ["shared-areas", *folders, "--out", "out"]
    return Work(f"{len(folders)} subjects, 90 areas", ours, command=command)
