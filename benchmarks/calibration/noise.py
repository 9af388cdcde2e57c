"""Simulated designs and patterns that several cases share."""

from functools import cache

import numpy as np
from scipy.ndimage import gaussian_filter
from scipy.signal import lfilter

import voxlight as vx
from voxlight.data.space import Volume

SHAPE = (4, 3, 2)


@cache
def grid(shape=SHAPE):
    """Give a box of 3 mm voxels, and its table of features."""
    space = Volume(np.ones(shape, bool), np.diag([3.0, 3, 3, 1]))
    return space, space.describe()


def shuffled(rng, counts, block=1):
    """Make samples from each run's number of trials, or blocks, of each class. Their order is random."""
    each = [rng.permutation(np.repeat(np.arange(len(own)), own)).repeat(block) for own in counts]
    return {"condition": np.concatenate(each), "run": np.repeat(np.arange(len(each)), [*map(len, each)])}


def smooth_noise(rng, n, shape=SHAPE, ar=0.0):
    """Draw noise of unit variance that is smooth in space, and autocorrelated over samples."""
    values = gaussian_filter(rng.normal(size=(n + 20, *shape)), (0, 0.5, 0.5, 0.5)).reshape(n + 20, -1)
    return lfilter([(1 - ar**2) ** 0.5], [1, -ar], values / values.std(), axis=0)[20:]


def signal(rng, codes, n_features):
    """Give each class a random pattern, of unit variance, in the first half of the features."""
    return (rng.normal(size=(codes.max() + 1, n_features)) * (np.arange(n_features) < n_features / 2))[codes]


def patterns(rng, samples, effect, *, ar=0.0, offsets=0.3, shape=SHAPE, extra=0.0):
    """Make patterns of smooth noise, with an offset for each run and voxel, and the classes' patterns."""
    (space, features), runs = grid(shape), samples["run"]
    data = smooth_noise(rng, len(runs), shape, ar) + offsets * rng.normal(size=(runs.max() + 1, len(features)))[runs]
    data += np.reshape(effect, (-1, 1)) * signal(rng, samples["condition"], len(features)) + extra
    return vx.Patterns(data, samples, features, space=space)


def drifting(rng, effect, shape=SHAPE):
    """Make patterns whose class proportions and mean pattern both drift over 4 runs."""
    samples = shuffled(rng, [(7, 1), (5, 3), (3, 5), (1, 7)])
    drift = np.outer(samples["run"], 0.5 * rng.normal(size=np.prod(shape)))
    return patterns(rng, samples, effect, shape=shape, extra=drift)
