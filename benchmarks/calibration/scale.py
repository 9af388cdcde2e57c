"""Maps of the visual field, and the analyses of spatial scale."""

from functools import cache

import numpy as np
from scale_cases import ANNULUS, sheet, smooth_map

import voxlight as vx
from calibration import case, other, permuting, seed
from voxlight.analyses.scale.tables import Axis
from voxlight.stats.correlations import correlation_p
from voxlight.stats.resampling import pooled_test, swap_test
from voxlight.stats.spatial import Surrogates, torus_correlations, torus_p


def correlated(rng, effect, valid, smoothness):
    found = {}
    for name, (sd, noise) in smoothness.items():
        first, second = (smooth_map(rng, sd, valid, noise) for _ in range(2))
        second += effect * first
        table = vx.correlate_maps(first, second).table
        found[f"`correlate_maps`, {name}"] = table["p_value"][0]
        found[f"Larsson et al.: torus, {name}"] = other(torus_p(torus_correlations(first, second)))
        found[f"usual p, {name}"] = other(table["p_nominal"][0])
    return found


@case(0.7)
def square_maps(rng, effect):
    """Unrelated maps of 50 × 50 cells, smoothed by σ cells; a correlation of 0.57."""
    return correlated(rng, effect, None, {"σ = 0": (0, 0), "σ = 2": (2, 0), "σ = 10": (10, 0)})


@case(0.7)
def annular_maps(rng, effect):
    """The same on an annulus."""
    return correlated(rng, effect, ANNULUS, {"σ = 5": (5, 0), "σ = 10 with as much noise": (10, 1)})


@cache
def _field():
    """Give what the bias indices work out from the places alone, and their radial and nasotemporal maps."""
    table = sheet(shape=(20, 10)).features
    angle = np.radians(table["angle_deg"].to_numpy())
    places = np.column_stack([np.cos(angle), np.sin(angle)]) * table[["eccentricity_deg"]].to_numpy()
    maps = {"radial": np.cos(2 * angle), "nasotemporal": np.sign(np.cos(angle))}
    return Surrogates.over([table[["x_mm", "y_mm"]].to_numpy(), places]), maps


@case(0.7)
def biases(rng, effect):
    """Random preferences of 200 voxels, smoothed by σ voxels; a bias."""
    (surrogates, maps), found = _field(), {}
    for smoothness, (sd, noise) in {"σ = 1": (1, 0), "σ = 3": (3, 0), "σ = 3 with as much noise": (3, 1)}.items():
        random = smooth_map(rng, sd, noise=noise)[:20, :10].ravel()
        for name, fixed in maps.items():
            values = random + effect * fixed
            found[f"`{name}_bias`, {smoothness}"] = surrogates.p_value(values, fixed)
        found[f"its usual p, {smoothness}"] = other(correlation_p(np.corrcoef(values, fixed)[0, 1], 198))
    return found


@case(1)
def binning_and_removal(rng, effect):
    """Decodable patterns of 48 voxels, and an unrelated map; their own map."""
    data = sheet("coarse" if effect else "fine", seed(rng), strength=0.35, n_runs=3)
    angle = data.features["angle_deg"].to_numpy()
    values = np.cos(2 * np.radians(angle)) if effect else rng.normal(size=48)
    options = {"n_random": 19, "independent_maps": True, **permuting(rng, 0)}
    binned = vx.binning_curves(data, by=values, n_bins=(1, 2, 4, 8, 16), **options)
    removed = vx.removal_curves(data, remove=values, r2_thresholds=(0.3, 0.4, 0.5, 0.6), **options)
    return {"`binning_curves`": binned.tests["p_value"][0], "`removal_curves`": removed.tests["p_value"][0]}


@case(0.5)
def filtering(rng, effect):
    """Smooth noise in 48 voxels; a fine pattern, which only a low pass loses."""
    data = sheet("fine", seed(rng), strength=effect, n_runs=3)
    tests = vx.filter_curves(data, fwhm_mm=(2.2, 5, 9, 13, 17, 25), **permuting(rng, 19)).tests
    return {
        "`filter_curves`, low-pass": tests["p_value"][0],
        "high-pass": tests["p_value"][1],
        "Larsson et al.: usual p, low-pass": other(tests["p_nominal"][0]),
    }


@case(1, calls=0.01)
def logistic_fit(rng, effect):
    """Flat curves at half of τmax, with independent noise at 5 or 11 levels; they rise."""
    found = {}
    for n in 5, 11:
        taus = 0.5 / (1 + np.exp(-effect * np.linspace(-5, 5, n))) + rng.normal(0, 0.1, (100, n))
        found[f"F test of the fit, {n} levels"] = Axis(2.0 ** np.arange(n), True, 1024).fit(taus, 0.5).p_value
    return found


@case(2)
def thresholds(rng, effect):
    """5 subjects' simulated curves, each with a threshold of its own; one curve's are lower."""
    axis, middles = Axis(2.0 ** np.arange(11), True, 1024), rng.normal(4, 1, (2, 5, 1, 1))
    middles[0] -= effect
    taus = 0.5 / (1 + np.exp(middles - np.arange(11))) + rng.normal(0, 0.1, (2, 5, 5, 11))

    def rank(means):
        return axis.fit(means, 0.5).rank

    return {
        "`scale_group`": swap_test(*taus.mean(axis=2), rank, 1000, seed(rng)),
        "Larsson et al.: over folds": other(pooled_test(*taus.reshape(2, -1, 11), rank, 39, seed(rng))),
    }
