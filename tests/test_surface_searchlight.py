"""Geodesic discs against exact distances, and searchlights on simulated surfaces."""

from dataclasses import replace

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
import tfce as tfce_package
from cases import cross_validate, design, scaled, svc
from hypothesis import given
from hypothesis import strategies as st
from meshes import cifti, gifti, grayordinates, hemisphere, mesh_files, mgh, plane, saved, sphere
from nibabel.cifti2 import BrainModelAxis, SeriesAxis
from scipy.sparse import coo_array
from scipy.sparse.csgraph import dijkstra
from scipy.spatial.distance import cdist
from scipy.stats import binom

import voxlight as vx
from voxlight.cli import main
from voxlight.design.geodesics import Geodesics
from voxlight.design.neighborhoods import SurfaceNeighborhoods, touching
from voxlight.io.atlases import read_surface_atlas
from voxlight.io.meshes import whole_meshes
from voxlight.report.surfaces import SurfaceViews

SAMPLES = design((3, 3), 6)


def distances(points, faces, centers, radius):
    sets, found = Geodesics.on(points, faces).discs(centers, radius, np.arange(len(points), dtype=np.int32))
    out = np.full((len(centers), len(points)), np.inf)
    out[np.repeat(np.arange(len(centers)), sets.sizes), sets.indices] = found
    return out


def adjacency(faces, n):
    ends = (faces[:, [0, 0, 1, 1, 2, 2]].ravel(), faces[:, [1, 2, 0, 2, 0, 1]].ravel())
    return coo_array((np.ones(len(ends[0])), ends), shape=(n, n)).toarray() > 0


def planted(flags, seed=0):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(len(SAMPLES), len(flags))) + 1.5 * np.outer(SAMPLES["condition"] == "c1", flags)


@given(st.integers(0, 999), st.floats(0.5, 8), st.booleans())
def test_distances_are_exact_on_a_plane_and_when_it_is_folded(seed, radius, fold):
    points, faces = plane(seed, jitter=0 if fold else 0.4)
    centers = np.random.default_rng(seed).choice(len(points), 10)
    exact = cdist(points[centers], points)
    if fold:  # into a narrow V along a row of edges, which brings its sides close in space
        across = points[:, 0] - 10
        points = np.column_stack([across * np.sin(0.1), points[:, 1], np.abs(across) * np.cos(0.1)])
    found, clear = distances(points, faces, centers, radius), np.abs(exact - radius) > 1e-3
    np.testing.assert_allclose(found[clear], np.where(exact <= radius, exact, np.inf)[clear], rtol=1e-4)


def test_distances_on_a_sphere_beat_paths_along_edges():
    mesh, centers = sphere(2000, 50), np.arange(0, 2000, 3)  # more than one buffer of discs
    points = mesh.vertices_mm.astype(float)
    exact = 100 * np.arcsin(np.minimum(cdist(points[centers], points) / 100, 1))
    found, near = distances(points, mesh.faces, centers, 30), (exact > 0) & (exact < 29.8)
    np.testing.assert_allclose(found[near], exact[near], rtol=0.003)
    assert np.isinf(found[exact > 30.2]).all()
    along_edges = dijkstra(adjacency(mesh.faces, 2000) * cdist(points, points), indices=centers, limit=45)
    assert np.mean(along_edges[near] / exact[near]) > 1.05


@given(st.integers(0, 999))
def test_neighborhoods_of_grayordinates_stay_in_their_structure(seed):
    rng, models, ball = np.random.default_rng(seed), grayordinates(), sphere()
    chosen = rng.random(len(models)) < 0.7
    data, mask = cifti(rng.normal(size=(2, len(models))), models), cifti(chosen, models)
    space = vx.load_patterns(data, {"run": [1, 2]}, mask=mask, mesh=[ball, replace(ball, side="right")]).space
    features = rng.permutation(space.n_features)[:200]
    own = models[np.flatnonzero(chosen)[features]]
    same, sheet = own.name[:, None] == own.name, own.surface_mask[:, None]
    far = distances(ball.vertices_mm, ball.faces, own.vertex % 300, 99)[:, own.vertex]
    within = same & (np.where(sheet, far, 2 * cdist(own.voxel, own.voxel)) <= 6 * (1 + 1e-4))
    edges = adjacency(ball.faces, 300)[own.vertex][:, own.vertex]
    adjacent = same & np.where(sheet, edges, cdist(own.voxel, own.voxel, "chebyshev") == 1)
    discs = SurfaceNeighborhoods.discs(space, 6, features)
    for sets, expected in ((discs.around(features), within), (touching(space, features), adjacent)):
        assert [sorted(sets[i]) for i in range(200)] == [np.flatnonzero(row).tolist() for row in expected]
    assert discs.reached(features[:9]).tolist() == np.flatnonzero(within[:9].any(axis=0)).tolist()


def test_the_map_is_scikit_learns_in_great_circle_discs():
    ball = sphere()
    patterns = vx.load_patterns(gifti(planted(np.arange(300) < 20)), SAMPLES, mesh=ball)
    centers = np.arange(300) % 30 == 7
    maps = vx.searchlight(patterns, radius_mm=8.1, centers=gifti(centers), n_permutations=0)
    arcs = 40 * np.arcsin(np.minimum(cdist(ball.vertices_mm[centers], ball.vertices_mm) / 40, 1))
    assert np.abs(arcs - 8.1).min() > 0.03
    columns = SAMPLES["condition"], SAMPLES["run"]
    expected = [cross_validate(scaled(svc()), patterns.data[:, disc], *columns) for disc in arcs < 8.1]
    np.testing.assert_allclose(maps.accuracy[centers], expected)
    np.testing.assert_array_equal(maps.size[centers], (arcs < 8.1).sum(axis=1))
    assert np.isnan(maps.accuracy[~centers]).all()


def test_tfce_on_the_mesh_matches_the_tfce_package():
    ball = sphere()
    patterns = vx.Patterns(planted(np.arange(300) < 20), SAMPLES, space=whole_meshes((ball,)))
    maps = vx.searchlight(patterns, radius_mm=6, model="gnb", n_permutations=40, correction="tfce")
    scores = np.vstack([maps.accuracy, maps.null_maps])
    edges = coo_array(adjacency(ball.faces, 300)).tocsr()
    expected = tfce_package.tfce(maps.accuracy - scores.mean(axis=0), adjacency=edges, E=1, H=2, two_sided=False)
    np.testing.assert_allclose(maps.statistic, expected, rtol=1e-3, atol=1e-7)
    assert any("E = 1, H = 2" in note.text for note in maps.notes)


@pytest.mark.parametrize("options", [{}, {"correction": "tfce"}, {"correction": "cluster", "cluster_p": 0.1}])
def test_the_family_wise_error_holds_on_smooth_noise(options):
    ball, n, smallest = sphere(60, 9), 60, []
    space, smoothing = whole_meshes((ball,)), np.eye(60) + 0.3 * adjacency(ball.faces, 60)
    for seed in range(n):
        noise = np.random.default_rng([seed, 3]).normal(size=(24, 60)) @ smoothing
        patterns = vx.Patterns(noise, design((3, 3), 4, seed), space=space)
        maps = vx.searchlight(patterns, radius_mm=6, model="gnb", n_permutations=39, seed=seed, workers=1, **options)
        smallest.append(maps.p_fwe.min())
    assert np.sum(np.array(smallest) <= 0.05) <= binom.ppf(0.998, n, 0.05)
    assert binom.ppf(0.001, n, 0.25) <= np.sum(np.array(smallest) <= 0.25) <= binom.ppf(0.999, n, 0.25)


def test_cifti_signals_are_found_saved_and_drawn(tmp_path):
    models = grayordinates()
    cortex = (models.name == "CIFTI_STRUCTURE_CORTEX_RIGHT") & (models.vertex < 25)
    thalamus = models.name == "CIFTI_STRUCTURE_THALAMUS_LEFT"
    patterns = vx.load_patterns(cifti(planted(cortex | thalamus), models), SAMPLES, mesh=mesh_files(tmp_path))
    maps = vx.searchlight(patterns, radius_mm=6, model="ridge", n_permutations=99, correction="cluster")
    assert maps.significant[thalamus].all()
    assert maps.significant[cortex].mean() > 0.8
    clusters = maps.clusters.set_index("structure")
    assert sorted(clusters.index) == ["cortex_right", "thalamus_left"]
    assert clusters.loc["thalamus_left", "volume_mm3"] == pytest.approx(48 * 8)
    points, faces = hemisphere("right")
    a, b, c = points[faces.T]
    shares = np.isin(faces, models.vertex[maps.significant & models.surface_mask]).mean(axis=1)
    area = shares @ np.linalg.norm(np.cross(b - a, c - a), axis=1) / 2
    assert clusters.loc["cortex_right", "area_mm2"] == pytest.approx(area, rel=1e-4)
    assert maps.peaks["vertex"].tolist() == models.vertex[maps.peaks["feature"]].tolist()
    folder = maps.save(tmp_path / "out")
    assert vx.load_result(folder) == maps
    np.testing.assert_allclose(nib.load(folder / "p_fwe.dscalar.nii").get_fdata()[0], maps.p_fwe, rtol=1e-6)
    assert "Subcortical structures" in (folder / "report.html").read_text()


@pytest.mark.parametrize(("write", "file"), [(gifti, "weights.R.func.gii"), (mgh, "rh.weights.mgz")])
def test_weights_are_written_in_the_datas_form_even_without_a_mesh(tmp_path, write, file):
    patterns = vx.load_patterns({"right": write(planted(np.arange(300) < 20))}, SAMPLES)
    result = vx.decode(patterns, n_permutations=0)
    image = nib.load(result.save(tmp_path) / file)
    values = image.agg_data() if write is gifti else image.get_fdata().ravel()
    np.testing.assert_allclose(values, result.weights, rtol=1e-6)
    assert vx.load_result(tmp_path) == result
    with pytest.raises(vx.InputError, match="cortex_right has no mesh"):
        vx.searchlight(patterns)
    with pytest.raises(vx.InputError, match="cube=3 counts voxels"):
        vx.searchlight(patterns, cube=3)


def test_regions_share_one_stored_mesh(tmp_path):
    patterns = vx.load_patterns(gifti(planted(np.arange(300) < 20)), SAMPLES, mesh=sphere())
    regions = read_surface_atlas(gifti(np.arange(300) // 100 + 1), patterns.space)
    result = vx.decode(patterns, rois=regions, n_permutations=0)
    assert result["2"].features.tolist() == list(range(100, 200))
    assert vx.load_result(result.save(tmp_path)) == result
    with np.load(tmp_path / "result.npz") as arrays:
        assert sum(name.endswith("faces") for name in arrays) == 1


def test_each_view_shows_the_side_it_names_unmirrored():
    space = whole_meshes((sphere(side="left"), sphere(side="right")))
    places, views = space.coordinates_mm, {view.title: view for row in SurfaceViews.of(space).rows for view in row}
    towards = {"Left, lateral": (-1, 0, 0), "Left, medial": (1, 0, 0), "Right, lateral": (1, 0, 0)}
    for title, direction in (towards | {"Right, dorsal": (0, 0, 1), "Left, ventral": (0, 0, -1)}).items():
        features = views[title].features
        assert (features[170, 225] >= 300) == title.startswith("Right")
        middle, right, up = places[[features[170, 225], features[170, 300], features[245, 225]]]
        assert middle @ direction > 19
        assert np.cross(right - middle, up - middle) @ direction > 0
        assert (right[1] > middle[1]) == views[title].anterior_right


def test_the_command_equals_the_library(tmp_path):
    values, meshes = planted(np.arange(600) < 20), mesh_files(tmp_path)
    files = [saved(gifti(values[:, i * 300 : i * 300 + 300]), tmp_path / f"b.{'LR'[i]}.func.gii") for i in (0, 1)]
    centers = [saved(gifti(np.arange(300) < 40), tmp_path / f"{side}h.centers.gii") for side in "lr"]
    SAMPLES.to_csv(tmp_path / "samples.tsv", sep="\t", index=False)
    inputs = ["--betas", *files, "--samples", tmp_path / "samples.tsv", "--mesh", *meshes, "--centers", *centers]
    main(list(map(str, ["searchlight", *inputs, "--n-permutations", 39, "--out", tmp_path / "out"])))
    maps = vx.searchlight(vx.load_patterns(files, SAMPLES, mesh=meshes), centers=centers, n_permutations=39)
    written = nib.load(tmp_path / "out" / "accuracy.R.func.gii")
    assert written.meta["AnatomicalStructurePrimary"] == "CortexRight"
    np.testing.assert_allclose(written.agg_data(), maps.accuracy[300:], rtol=1e-6)
    assert set(pd.read_csv(tmp_path / "out" / "clusters.tsv", sep="\t")["structure"]) == {"cortex_left"}


@pytest.mark.parametrize("form", ["gifti", "cifti", "volumes"])
def test_from_bold_runs_to_the_planted_patch(tmp_path, form):
    rng, meshes = np.random.default_rng(0), mesh_files(tmp_path)
    space, affine = whole_meshes(vx.load_mesh(meshes)), nib.affines.from_matvec(4 * np.eye(3), [-64, -32, -32])
    voxels = nib.affines.apply_affine(affine, np.indices((33, 17, 17)).reshape(3, -1).T)
    center, bold, events = space.coordinates_mm[450], [], []
    active = np.linalg.norm((voxels if form == "volumes" else space.coordinates_mm) - center, axis=1) < 10
    for run in range(5):
        labels = rng.permutation(["a", "b"] * 2)
        events.append({"onset": 4 + 24 * np.arange(4), "duration": [8] * 4, "trial_type": labels})
        response = np.roll(np.repeat(labels == "b", 12) & (np.arange(48) % 12 < 4), 4)
        values = np.float32(100 + rng.normal(size=(48, len(active))) + 3 * np.outer(response, active))
        if form == "gifti":
            for side, half in zip("LR", np.hsplit(values, 2), strict=True):
                bold.append(saved(gifti(half, TimeStep="2000.0"), tmp_path / f"run-{run}_hemi-{side}_bold.func.gii"))
        elif form == "cifti":
            left, right = (BrainModelAxis.from_surface(np.arange(300), 300, each.name) for each in space.structures)
            bold.append(cifti(values, left + right, SeriesAxis(0, 2, 48)))
        else:
            bold.append(nib.Nifti1Image(values.T.reshape(33, 17, 17, 48), affine))
            bold[-1].header.set_zooms((4, 4, 4, 2))
    patterns = vx.load_series(bold, events, mesh=meshes).clean().estimate()
    maps = vx.searchlight(patterns, radius_mm=8, model="ridge", n_permutations=99)
    away = np.linalg.norm(patterns.space.coordinates_mm - center, axis=1)
    assert maps.significant[away < 6].all()
    assert not maps.significant[away > 25].any()
