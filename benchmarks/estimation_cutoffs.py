"""Simulate the designs behind the cut-offs of trial estimation, and print the tables of docs/estimation.md.

Run it with `python benchmarks/estimation_cutoffs.py`. Accuracy is that of a nearest-centroid classifier on
standardised estimates, leaving one run out, with two classes in random order.
"""

from functools import partial

import numpy as np

from voxlight.estimate.cleaning import drift_basis
from voxlight.estimate.glm import Design, lacks_baseline, separate_glms, shared_glm
from voxlight.estimate.hrf import event_responses
from voxlight.simulate.noise import bold_noise

TR, N_RUNS, N_VOXELS, N_SUBJECTS = 2.0, 8, 50, 100


def draw_design(rng, n_events, duration_s, spacing_s, jitter=0.0, rest_s=(10, 16)):
    steps = spacing_s * rng.uniform(1 - jitter, 1 + jitter, n_events - 1)
    onsets = rest_s[0] + np.cumsum([0, *steps])
    times = np.arange(0, onsets[-1] + duration_s + rest_s[1], TR)
    events = event_responses(onsets, np.full(n_events, duration_s), times)
    return Design(events, np.empty((len(times), 0)), drift_basis(len(times), 2))


def accuracy(estimates, labels):
    """Score estimates of shape (runs, events, subjects, voxels) against labels of ±1."""
    hits = []
    for run in range(N_RUNS):
        train, signs = np.delete(estimates, run, axis=0), np.delete(labels, run, axis=0)
        mean, variance = train.mean(axis=(0, 1)), train.var(axis=(0, 1))
        direction = np.einsum("res,resv->sv", signs, train - mean) / variance
        hits.append(np.sign(((estimates[run] - mean) * direction).sum(axis=-1)) == labels[run])
    return np.mean(hits)


def compare(estimators, effect, variability=0.5, **timing):
    """Give each estimator's mean variance inflation and accuracy, and the share of runs without a baseline.

    Amplitudes are peak responses in units of the noise: `effect` is the standard deviation of the class
    pattern, and `variability` that of each voxel's response from one event to the next.
    """
    rng = np.random.default_rng(0)
    pattern = effect * rng.standard_normal((N_SUBJECTS, N_VOXELS))
    designs = [draw_design(rng, **timing) for _ in range(N_RUNS)]
    signs = np.resize([-1, 1], timing["n_events"])
    labels = rng.permuted(np.broadcast_to(signs[:, None], (N_RUNS, len(signs), N_SUBJECTS)), axis=1)
    data = []
    for design, sign in zip(designs, labels, strict=True):
        amplitudes = 1 + sign[..., None] * pattern + variability * rng.standard_normal((*sign.shape, N_VOXELS))
        noise = bold_noise((N_SUBJECTS * N_VOXELS,), len(design.events), TR, rng)
        data.append(design.events / design.events.max() @ amplitudes.reshape(len(sign), -1) + noise)
    cells = []
    for estimator in estimators:
        fits = [estimator(design) for design in designs]
        estimates = np.array([fit.weights @ values for fit, values in zip(fits, data, strict=True)])
        cells.append((np.mean([fit.vif for fit in fits]), accuracy(estimates.reshape(*labels.shape, -1), labels)))
    return cells, np.mean([lacks_baseline(design) for design in designs])


def overlap_table():
    print("| Trials of 1 s | Mean VIF of one GLM | GLM | LSS |\n| --- | --- | --- | --- |")
    rows = [(s, 0.0) for s in (16, 8, 6, 5, 4.5, 4, 3.5, 3, 2.5)] + [(s, 0.5) for s in (8, 6, 5, 4, 3)]
    for spacing, jitter in rows:
        timing = {"n_events": 40, "duration_s": 1, "spacing_s": spacing, "jitter": jitter}
        (shared, separate), _ = compare([shared_glm, separate_glms], 0.2, **timing)
        name = f"every {spacing:g} s" + (f" ± {jitter:.0%}" if jitter else "")
        print(f"| {name} | {shared[0]:,.1f} | {shared[1]:.3f} | {separate[1]:.3f} |")


def baseline_table():
    print("| Blocks of 16 s | Lacks a baseline | GLM | LSS | Relative GLM (mean VIF) | Relative LSS |")
    print("| --- " * 6 + "|")
    estimators = [partial(fit, relative=r) for r in (False, True) for fit in (shared_glm, separate_glms)]
    for gap, rest in [(12, 12), (4, 12), (2, 12), (0, 32), (0, 16), (0, 10), (0, 0)]:
        timing = {"n_events": 12, "duration_s": 16, "spacing_s": 16 + gap, "rest_s": (rest, rest)}
        (glm, lss, relative_glm, relative_lss), lacking = compare(estimators, 0.15, **timing)
        print(
            f"| {gap} s between, {rest} s at each end | {'yes' if lacking >= 0.5 else 'no'} | {glm[1]:.3f} "
            f"| {lss[1]:.3f} | {relative_glm[1]:.3f} ({relative_glm[0]:.1f}) | {relative_lss[1]:.3f} |"
        )


def inflation_table():
    print("| 12 blocks of 16 s, or 40 trials of 1 s | Mean VIF of one GLM | Accuracy |\n| --- | --- | --- |")
    designs = {f"blocks, {gap} s between": (12, 16, 16 + gap, (0, 0)) for gap in (12, 4, 2, 1, 0)}
    designs |= {f"trials every {spacing} s": (40, 1, spacing, (10, 16)) for spacing in (2, 1.5)}
    for name, (n_events, duration_s, spacing_s, rest_s) in designs.items():
        timing = {"n_events": n_events, "duration_s": duration_s, "spacing_s": spacing_s, "rest_s": rest_s}
        [(vif, score)], _ = compare([shared_glm], 0.15, **timing)
        print(f"| {name} | {vif:.3g} | {score:.3f} |")


if __name__ == "__main__":
    overlap_table()
    print()
    baseline_table()
    print()
    inflation_table()
