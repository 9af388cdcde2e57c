"""Slices face the right way, peaks are peaks, and histograms lose nothing."""

import io
from itertools import permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.image import imread
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist
from scipy.spatial.transform import Rotation

from voxlight.data.space import Volume
from voxlight.report.histograms import bin_edges
from voxlight.report.planes import upright
from voxlight.report.slices import HEAT, Overlay, draw_slices
from voxlight.stats.peaks import best_first, find_peaks

seeds = st.integers(0, 2**16)


def stored_as(order=(0, 1, 2), signs=(1, 1, 1), tilt_deg=0):
    affine = np.eye(4)
    turn = Rotation.from_euler("x", tilt_deg, degrees=True).as_matrix()
    affine[:3, :3] = turn @ np.eye(3)[:, order] * signs * [2, 3, 4]
    affine[:3, 3] = [10, -20, 5]
    return affine


@given(
    st.sampled_from(list(permutations(range(3)))),
    st.tuples(*[st.sampled_from([-1, 1])] * 3),
    st.sampled_from([0, 25]),
)
def test_coordinates_grow_rightwards_and_upwards_however_the_image_is_stored(order, signs, tilt_deg):
    space = Volume(np.pad(np.ones((4, 5, 6), bool), ((1, 0), (0, 3), (2, 1))), stored_as(order, signs, tilt_deg))
    for axis, plane in enumerate(upright(space).through(17)):
        places = space.coordinates_mm[plane.features]
        across, up = np.delete([0, 1, 2], axis)
        assert 17 in plane.features
        assert (np.diff(places[..., across], axis=1) > 0).all()
        assert (np.diff(places[..., up], axis=0) > 0).all()
        assert np.linalg.norm(places[0, 1] - places[0, 0]) == pytest.approx(plane.pixel_mm[0])
        assert float(plane.title.split()[-1]) == pytest.approx(places[..., axis].mean(), abs=0.051)
        assert plane.sides == (("P", "A") if axis == 0 else ("L", "R"))


@pytest.mark.parametrize("sign", [1, -1])
def test_a_left_anterior_blob_is_drawn_at_the_top_left(sign):
    space = Volume(np.ones((12, 8, 1), bool), stored_as(signs=(sign, sign, 1)))
    x, y, _ = (space.coordinates_mm - space.coordinates_mm.mean(axis=0)).T
    values = np.where((x < -6) & (y > 6), 0.0, np.nan)
    planes = upright(space).montage(np.isfinite(values), np.array([], int))
    pixels = imread(io.BytesIO(draw_slices(planes, Overlay(values, "value", (0, 1)), "").png))
    rows, columns = np.nonzero(np.abs(pixels - HEAT(0.0)).max(axis=-1) < 0.01)
    assert np.median(columns) < 0.3 * pixels.shape[1]
    assert np.median(rows) < 0.3 * pixels.shape[0]


@pytest.mark.parametrize("shape", [(1, 9, 7), (9, 1, 7), (9, 7, 1)])
def test_a_single_slice_is_shown_whole(shape):
    space = Volume(np.ones(shape, bool), stored_as(tilt_deg=20))
    (plane,) = upright(space).montage(np.ones(63, bool), np.array([5]))
    assert sorted(plane.features.flat) == list(range(63))


def test_sides_are_not_named_when_the_header_has_no_orientation():
    space = Volume(np.ones((4, 4, 4), bool), np.eye(4), code=0)
    assert {plane.sides for plane in upright(space).through(0)} == {("", "")}


@given(seeds, st.integers(4, 40))
def test_a_montage_passes_through_the_peaks(seed, n_slices):
    space = Volume(np.ones((4, 4, n_slices), bool), np.eye(4))
    peaks = np.random.default_rng(seed).choice(16 * n_slices, 6)
    planes = upright(space).montage(np.ones(16 * n_slices, bool), peaks)
    assert len(planes) <= 12
    assert np.isin(peaks, [plane.features for plane in planes]).all()


@given(seeds, st.floats(0.02, 0.5))
def test_peaks_agree_with_a_search_of_all_pairs(seed, density):
    rng = np.random.default_rng(seed)
    space = Volume(rng.random((7, 6, 5)) < 0.8, stored_as())
    score = np.where(rng.random(len(space.voxels)) < density, rng.integers(0, 4, len(space.voxels)), np.nan)
    tie_break = rng.random(score.size)
    order = best_first(score, tie_break)
    assert order.tolist() == sorted(np.flatnonzero(score >= 0), key=lambda i: (-score[i], -tie_break[i]))
    touching = cdist(space.voxels[order], space.voxels[order], "chebyshev") <= 1
    maxima = order[~np.tril(touching, -1).any(axis=1)]
    component = dict(zip(order, connected_components(touching)[1], strict=True))

    labels = connected_components(touching)[1] + 1
    features, cluster, size = find_peaks(order, labels, space, separation_mm=0, per_cluster=1000)
    assert sorted(features) == sorted(maxima)
    assert cluster.tolist() == [component[feature] + 1 for feature in features]
    assert size.tolist() == [list(component.values()).count(component[feature]) for feature in features]

    features, cluster, _ = find_peaks(order, labels, space, separation_mm=9, per_cluster=2)
    for number in set(cluster):
        places = space.coordinates_mm[features[cluster == number]]
        assert len(places) == 1 or (len(places) == 2 and np.linalg.norm(places[0] - places[1]) > 9)


@given(seeds, st.integers(2, 2000), st.integers(1, 500), st.sampled_from([np.float32, np.float64]))
def test_bins_hold_every_score(seed, n_samples, n_scores, dtype):
    scores = (np.random.default_rng(seed).binomial(n_samples, 0.5, n_scores) / n_samples).astype(dtype)
    edges = bin_edges(scores)
    assert np.histogram(scores, edges)[0].sum() == n_scores
    assert len(edges) <= 52
