"""Small series in memory, for the tests of cleaning, estimation, contrasts and regions."""

import numpy as np
import pandas as pd
from scipy.signal import lfilter

import voxlight as vx
from voxlight.data.space import Volume
from voxlight.estimate.hrf import event_responses
from voxlight.recordings.run import Run

TR, N_VOLUMES = 2.0, 130
TIMES = TR * np.arange(N_VOLUMES)


def events(onsets, duration, labels):
    return pd.DataFrame({"onset": np.asarray(onsets, float), "duration": float(duration), "condition": list(labels)})


def blocks(seed=0, labels="aaaabbbb"):
    return events(12 + 30 * np.arange(len(labels)), 16, np.random.default_rng(seed).permutation(list(labels)))


def trials(seed=0, n=24, spacing=(6, 12), labels="ab"):
    rng = np.random.default_rng(seed)
    return events(10 + np.cumsum(rng.uniform(*spacing, n)) - spacing[0], 1, rng.permutation(np.resize([*labels], n)))


def noise(seed=0, n_voxels=6, n_volumes=N_VOLUMES, ar=0.0, white=0.0):
    """AR(1) noise plus white noise, about a level of 500."""
    first, second = np.random.default_rng(seed).normal(size=(2, n_volumes + 50, n_voxels))
    return 500 + 5 * (lfilter([(1 - ar**2) ** 0.5], [1, -ar], first, axis=0) + white * second)[50:]


def response(table, label, times=TIMES):
    own = table[table.condition == label]
    return event_responses(own.onset, own.duration, times).sum(axis=1)


def series(data, tables, shape=None, affine=None, tr=TR, **fields):
    """Make a series of a list of arrays, whose other fields of Run are the same for all."""
    space = Volume(np.ones(shape or (data[0].shape[1], 1, 1), bool), np.eye(4) if affine is None else affine)
    pairs = enumerate(zip(data, tables, strict=True), 1)
    return vx.Series(tuple(Run(own, tr, table, {"run": i}, f"run {i}", **fields) for i, (own, table) in pairs), space)


def said(made, kind=None):
    return " ".join(note.text for note in made.notes if kind in (None, note.kind))
