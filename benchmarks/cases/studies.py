"""Whole studies, and the check of a design. The data are simulated."""

import shutil
from functools import partial

import numpy as np
from sklearn.model_selection import LeaveOneGroupOut, cross_val_score
from workloads import PEERS

import voxlight as vx
from cases import Work, analysis, step
from cases.analyses import columns, simulate, write
from cases.loading import TR, count, save_runs

STUDY = """
[data]
call = "load_series"
bold = "sub-{subject}/*_bold.nii.gz"
events = "sub-{subject}/*_events.tsv"
mask = "sub-{subject}/mask.nii.gz"
[analyses.objects]
call = "decode"
n_permutations = 99
"""


def write_study(size, folder):
    files = save_runs(folder / "sub-000", 4, spacing_s=17)
    for number in range(1, n := count(3, size)):
        shutil.copytree(folder / "sub-000", folder / f"sub-{number:03}")
    (folder / "study.toml").write_text(STUDY)
    return n, files


@step
def check(size, folder):
    n, _ = write_study(size, folder)
    return Work(f"{n} subjects of 4 runs", partial(vx.check_study, folder / "study.toml"), command=["check"])


@analysis
def run(size, folder):
    """The peer writes nothing, and its time for one labeling is scaled to 100. The command finds nothing to do."""
    n, (bold, events, _, mask) = write_study(size, folder)

    def ours():
        shutil.rmtree(folder / "derivatives", ignore_errors=True)
        assert not vx.run_study(folder / "study.toml").failed

    patterns = vx.load_series(bold, events, mask=mask, tr=TR).estimate()
    labels, runs = np.random.default_rng(0).permutation(patterns.samples["condition"]), patterns.samples["run"]
    peer = partial(cross_val_score, PEERS["svm"], patterns.data, labels, groups=runs, cv=LeaveOneGroupOut())
    return Work(f"{n} subjects, 99 permutations, with reports", ours, peer, 1 / 100 / n, ["run"])


@analysis
def calibrate(size, folder):
    """The peer decodes one labeling of one data set."""
    patterns, n = simulate(2, 3, 130), count(200, size)
    y, runs = columns(patterns)
    peer = partial(cross_val_score, PEERS["svm"], patterns.data, y, groups=runs, cv=LeaveOneGroupOut())
    ours = partial(vx.calibrate, patterns, n_sets=n, effect_sizes=[0.3])
    command = ["calibrate", *write(patterns, folder), "--n-sets", n, "--effect-sizes", 0.3]
    return Work(f"{n:,} data sets of 42 × 130", ours, peer, 1 / 100 / n, command)
