import signal
import subprocess
import sys
import time
from itertools import product
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
import tfce as tfce_package
from cases import by_hand, flat, problem, scaled, svc, volume
from hypothesis import given
from hypothesis import strategies as st
from nilearn.decoding import SearchLight
from scipy import ndimage
from scipy.sparse import csr_array
from scipy.sparse import random as sparse_random
from scipy.spatial.distance import cdist
from scipy.stats import false_discovery_control
from sklearn.model_selection import LeaveOneGroupOut

import voxlight as vx
from voxlight.data.space import Volume
from voxlight.design.neighborhoods import Neighborhoods, sphere_offsets, touching
from voxlight.design.sets import Sets
from voxlight.engine import decoding as measure
from voxlight.engine import spool
from voxlight.stats.clusters import cluster_mass, tfce


@pytest.mark.filterwarnings("ignore:Use a custom estimator")
def test_the_map_is_nilearns():
    patterns = volume(n_runs=4, shape=(4, 4, 3), effect=0.5)
    space, (labels, runs) = patterns.space, patterns.samples.to_numpy().T
    images = nib.Nifti1Image(np.nan_to_num(space.to_image(patterns.data.T).get_fdata()), space.affine)
    mask = nib.Nifti1Image(space.mask.astype(np.uint8), space.affine)
    peer = SearchLight(mask, radius=6.01, estimator=scaled(svc()), cv=LeaveOneGroupOut(), scoring="accuracy")
    expected = peer.fit(images, labels.astype(str), groups=runs.astype(int)).scores_
    maps = vx.searchlight(patterns, radius_mm=6, n_permutations=0)
    assert np.mean(np.isclose(maps.accuracy, expected[space.mask])) >= 0.98
    np.testing.assert_array_equal(maps.to_image().get_fdata()[space.mask], maps.accuracy.astype(np.float32))
    assert np.isnan(maps.to_image().get_fdata()[~space.mask]).all()


@given(st.integers(0, 999), st.floats(1, 12))
def test_spheres_are_the_voxels_within_the_radius_on_any_grid(seed, radius):
    rng = np.random.default_rng(seed)
    affine = np.eye(4)
    affine[:3, :3] = np.diag(rng.uniform(1.5, 4, 3) * rng.choice([-1, 1], 3)) + rng.normal(0, 0.3, (3, 3))
    space = Volume(rng.random((6, 5, 4)) < 0.7, affine)
    each = np.arange(len(space.voxels))
    sets = Neighborhoods.on(space, sphere_offsets(affine[:3, :3], radius, (6, 5, 4)), each).around(each)
    near = cdist(space.coordinates_mm, space.coordinates_mm) <= radius * 1.0001
    assert [sorted(sets[s]) for s in each] == [np.flatnonzero(row).tolist() for row in near]


@pytest.mark.parametrize(
    ("options", "size"),
    [({"radius_mm": 7.2}, 123), ({"radius_voxels": 2}, 33), ({"radius_voxels": 4}, 257), ({"cube": 5}, 125)],
)
def test_sizes(options, size):
    patterns = volume(n_runs=2, shape=(11, 11, 11), voxel_mm=np.float32(2.4))
    assert np.nanmax(vx.searchlight(patterns, model="gnb", n_permutations=0, **options).size) == size


@pytest.mark.parametrize("counts", [(1, 1), (1, 1, 1)], ids=str)
def test_p_values_are_those_of_a_plain_loop_over_labelings(counts):
    k, n_runs = len(counts), 5 if len(counts) == 2 else 3
    patterns = volume(counts, n_runs, shape=(3, 3, 3), effect=1.0, seed=1)
    wanted = np.arange(len(patterns.space.voxels)) % 9 == 0
    maps = vx.searchlight(patterns, radius_mm=4.5, centers=patterns.space.to_image(wanted))
    data, _, folds, true = problem(patterns)
    orders = [order for order in product(range(k), repeat=k) if len(set(order)) == k]
    # Renaming the classes changes nothing, so the first run can keep its labels.
    others = (np.concatenate([true[0, :k], *rest]) for rest in product(orders, repeat=n_runs - 1))
    targets = np.vstack([true, *(labels for labels in others if (labels != true).any())])
    accuracy, margin = [], []
    for row in cdist(patterns.space.coordinates_mm[wanted], patterns.space.coordinates_mm) <= 4.5:
        scores = by_hand(scaled(svc(tol=1e-6)), data[:, row], folds, targets)
        scores = (
            np.concatenate([-scores / 2, scores / 2], axis=1) if k == 2 else scores - scores.mean(axis=1, keepdims=True)
        )
        accuracy.append((scores.argmax(axis=1) == targets).mean(axis=1))
        own = np.take_along_axis(scores, targets[:, None], axis=1).sum(axis=(1, 2))
        margin.append(own / np.sqrt(len(data) * np.square(scores).sum(axis=(1, 2)) * (k - 1) / k))
    accuracy, ranked = np.array(accuracy), np.array(accuracy) + 1e-6 * np.array(margin)
    np.testing.assert_allclose(maps.margin[wanted], np.array(margin)[:, 0], atol=2e-3)
    np.testing.assert_allclose(maps.p_value[wanted], (accuracy >= accuracy[:, :1]).mean(axis=1))
    np.testing.assert_allclose(maps.p_fwe[wanted], (ranked.max(axis=0) >= ranked[:, :1]).mean(axis=1))
    assert np.isnan(maps.accuracy[~wanted]).all()


@pytest.mark.parametrize("correction", ["max", "tfce", "cluster"])
def test_a_planted_region_is_found_and_nothing_far_from_it(correction):
    patterns = volume((3, 3), 8, shape=(9, 8, 7), effect=1.0)
    maps = vx.searchlight(patterns, radius_mm=4.5, model="ridge", n_permutations=199, correction=correction)
    depth = patterns.space.voxels.max(axis=1)
    assert maps.significant[depth < 2].all()
    assert not maps.significant[depth > 4].any()
    np.testing.assert_allclose(maps.p_fdr, false_discovery_control(maps.p_value))
    (cluster,) = maps.clusters.itertuples()
    excess = np.nan_to_num(patterns.space.to_image((maps.accuracy - maps.chance) * maps.significant).get_fdata())
    assert cluster.size == maps.significant.sum()
    assert cluster.peak_accuracy == maps.accuracy.max()
    place = [cluster.center_x_mm, cluster.center_y_mm, cluster.center_z_mm]
    np.testing.assert_allclose(place, 3 * np.array(ndimage.center_of_mass(excess)), atol=1e-4)


def test_tfce_inference_matches_the_tfce_package_however_maps_are_spooled(monkeypatch):
    monkeypatch.setattr(spool, "_HELD", 1500)
    monkeypatch.setattr(measure, "_TILE_SCORES", 700)
    patterns = volume(effect=0.6)
    maps = vx.searchlight(patterns, radius_mm=4.5, model="gnb", n_permutations=60, correction="tfce")
    scores = np.vstack([maps.accuracy, maps.null_maps])
    grids = np.nan_to_num(patterns.space.to_image((scores - scores.mean(axis=0)).T).get_fdata())
    enhanced = tfce_package.tfce(grids, two_sided=False)[patterns.space.mask]
    np.testing.assert_allclose(maps.statistic, enhanced[:, 0], rtol=1e-3, atol=1e-9)
    np.testing.assert_allclose(maps.p_fwe, (enhanced.max(axis=0) >= enhanced[:, :1] * (1 - 1e-6)).mean(axis=1))


@given(st.integers(0, 999))
def test_tfce_on_any_graph(seed):
    rng = np.random.default_rng(seed)
    edges = sparse_random(60, 60, 0.03, rng=rng)
    edges, heights = csr_array(edges + edges.T), rng.normal(size=60).round(1)
    expected = tfce_package.tfce(heights, adjacency=edges, E=1, H=2, two_sided=False)
    ours = tfce(heights, Sets.sized(np.diff(edges.indptr), edges.indices), extent_power=1)
    np.testing.assert_allclose(ours, expected, rtol=1e-4, atol=1e-6)


@given(st.integers(0, 999))
def test_cluster_mass_matches_scipys_labels(seed):
    grid, space = (
        np.random.default_rng(seed).normal(-1.2, 1, (7, 6, 5)),
        Volume(np.ones((7, 6, 5), bool), np.eye(4)),
    )
    labels, n = ndimage.label(grid > 0, np.ones((3, 3, 3)))
    expected = np.append(0, ndimage.sum_labels(grid, labels, range(1, n + 1)))[labels]
    np.testing.assert_allclose(cluster_mass(grid.ravel(), touching(space, np.arange(210))), expected.ravel())


@pytest.mark.parametrize(
    "model", ["svm", "lda", "gnb", "correlation", vx.SelectANOVA("ridge", k=5), vx.Tuned(n_fine=0)], ids=str
)
def test_a_centre_is_its_sphere_decoded_alone_with_any_workers(model):
    patterns, options = volume(n_runs=4, shape=(4, 4, 3), effect=0.5), {"model": model, "n_permutations": 19}
    maps = vx.searchlight(patterns, radius_mm=4.5, workers=1, **options)
    assert vx.searchlight(patterns, radius_mm=4.5, workers=3, **options) == maps
    for center in 0, 21, 39:
        near = cdist(patterns.space.coordinates_mm[[center]], patterns.space.coordinates_mm)[0] <= 4.5
        alone = vx.decode(vx.Patterns(patterns.data[:, near], patterns.samples), **options)
        assert (maps.accuracy[center], maps.p_value[center]) == (alone.accuracy, alone.p_value)
        np.testing.assert_allclose(maps.null_maps[:, center], alone.null)
        for name, values in maps.chosen.items():
            assert values[center] == alone.chosen[name].median()


def test_across_gives_a_map_for_each_level():
    patterns = volume(effect=1.5)
    samples = patterns.samples.assign(task=patterns.samples.groupby(["run", "condition"]).cumcount())
    maps = vx.searchlight(
        vx.Patterns(patterns.data, samples, space=patterns.space),
        across="task",
        radius_mm=6,
        n_permutations=199,
        model="ridge",
    )
    np.testing.assert_allclose(maps.accuracy, (maps.level_accuracy["0"] + maps.level_accuracy["1"]) / 2)
    assert maps.p_value[0] < 0.05


def test_bad_voxels_are_nan_and_in_no_sphere():
    patterns = volume()
    data, good = patterns.data.copy(), ~np.isin(np.arange(202), [3, 50])
    data[:, 3], data[2, 50] = 1.0, np.nan
    maps = vx.searchlight(vx.Patterns(data, patterns.samples, space=patterns.space), n_permutations=9)
    space = Volume(np.nan_to_num(patterns.space.to_image(good).get_fdata()) > 0, patterns.space.affine)
    smaller = vx.searchlight(vx.Patterns(data[:, good], patterns.samples, space=space), n_permutations=9)
    np.testing.assert_array_equal(maps.accuracy[good], smaller.accuracy)
    assert np.isnan(maps.p_fwe[~good]).all()
    assert maps.settings["n_excluded_features"] == 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"radius_mm": 0}, "above 0"),
        ({"radius_mm": 6, "cube": 3}, "only one"),
        ({"cube": 4}, "odd"),
        ({"correction": "tcfe"}, "Did you mean 'tfce'"),
        ({"correction": "tfce", "n_permutations": 0}, "needs permutations"),
        ({"cluster_p": 0.01}, "applies only"),
        ({"correction": "cluster", "n_permutations": 20}, "raise n_permutations"),
        ({"workers": 0}, "workers is 0"),
        ({"centers": nib.Nifti1Image(np.ones((2, 2, 2)), np.eye(4))}, "another grid"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(vx.InputError, match=message):
        vx.searchlight(volume(), **options)


def test_patterns_without_a_grid_are_refused():
    with pytest.raises(vx.InputError, match="where the features lie"):
        vx.searchlight(flat())


def test_ctrl_c_reaches_a_script_at_once():
    script = (
        "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n"  # background jobs ignore it
        "import voxlight as vx, cases; patterns = cases.volume((9, 9), 12, (20, 20, 20))\n"
        "vx.searchlight(cases.volume(), n_permutations=20); vx.searchlight(cases.volume(), n_permutations=0)\n"
        "print('ready', flush=True); vx.searchlight(patterns)"
    )
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", script], cwd=Path(__file__).parent, **pipes) as process:
        assert process.stdout.readline() == "ready\n"
        time.sleep(1)
        process.send_signal(signal.SIGINT)
        try:  # the whole job would take an hour
            assert "KeyboardInterrupt" in process.communicate(timeout=30)[1]
        finally:
            process.kill()


def test_haxby_face_against_house(shared_data):
    runs = shared_data / "haxby" / "sub-1" / "func"
    mask = shared_data / "haxby" / "derivatives" / "extra" / "slice_mask.nii.gz"
    series = vx.load_series(sorted(runs.glob("*_bold.nii.gz")), sorted(runs.glob("*_events.tsv")), mask=mask)
    patterns = series.clean().estimate()
    result = vx.decode(patterns, "condition", classes=["face", "house"])
    assert result.accuracy >= 0.95
    assert result.p_value <= 0.005
    assert (
        pd.Series(
            vx.searchlight(patterns, "condition", classes=["face", "house"], n_permutations=199).p_fwe < 0.05
        ).sum()
        >= 5
    )
