import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from meshes import cifti, grayordinates, hemisphere, plane
from scale_cases import ANNULUS, sheet, smooth_map
from scipy import stats
from scipy.interpolate import griddata
from scipy.spatial.distance import pdist

import voxlight as vx
from voxlight.data.surface import Mesh
from voxlight.design.flattening import flatten
from voxlight.design.geodesics import Geodesics
from voxlight.estimate.smoothing import smooth
from voxlight.io.meshes import whole_meshes
from voxlight.stats.spatial import torus_correlations

FWHM_PER_SD = np.sqrt(8 * np.log(2))


def smoothed(values, space, fwhm_mm):
    out = np.empty(values.shape)
    smooth(values, space, fwhm_mm, np.arange(len(values)), out)
    return out


def flat_mesh(n=20):
    points, faces = plane(n=n, jitter=0.3)
    return Mesh(np.float32(points), np.int32(faces), "left", "plane")


@pytest.fixture(scope="module")
def fsaverage5():
    return vx.load_mesh("fsaverage5")[0]


@pytest.mark.parametrize("fwhm_mm", [2.2, 3, 5, 7, 9, 15, 25])
def test_a_point_spreads_to_the_width_asked_for_on_fsaverage5(fsaverage5, fwhm_mm):
    centers = np.random.default_rng(0).choice(10242, 24, replace=False)
    spread = smoothed((centers[:, None] == np.arange(10242)) * 1.0, whole_meshes((fsaverage5,)), fwhm_mm)
    discs, distances = Geodesics.on(fsaverage5.vertices_mm, fsaverage5.faces).discs(centers, 50, np.arange(10242))
    widths = [
        FWHM_PER_SD * np.sqrt(np.average(own**2, weights=(spread[i] * fsaverage5.areas_mm2)[discs[i]]) / 2)
        for i, own in enumerate(np.split(distances, discs.indptr[1:-1]))
    ]
    assert np.mean(widths) == pytest.approx(fwhm_mm, rel=0.03)
    assert np.mean(np.abs(np.array(widths) / fwhm_mm - 1) < 0.1) >= (0.9 if fwhm_mm < 3 else 1)


@pytest.mark.parametrize("fwhm_mm", [3, 5, 7, 9, 15, 25])
def test_smoothed_noise_has_the_width_asked_for_on_fsaverage5(fsaverage5, fwhm_mm):
    """The estimate of Hagler et al. (2006), from the likeness of neighbours. It fails below the length of an edge."""
    noise = smoothed(np.random.default_rng(0).normal(size=(16, 10242)), whole_meshes((fsaverage5,)), fwhm_mm)
    a, b = fsaverage5.edges.nonzero()
    edge_mm = np.linalg.norm(fsaverage5.vertices_mm[a] - fsaverage5.vertices_mm[b], axis=1).mean()
    likeness = 1 - np.var(noise[:, a] - noise[:, b]) / 2 / noise.var()
    assert edge_mm * np.sqrt(-2 * np.log(2) / np.log(likeness)) == pytest.approx(fwhm_mm, rel=0.1)


@pytest.mark.parametrize("fwhm_mm", [2.2, 3, 5])
def test_the_covariance_of_smoothed_noise_spreads_as_asked_even_within_an_edge(fsaverage5, fwhm_mm):
    """Its variance is twice the kernel's, whatever the kernel's shape."""
    rng, areas = np.random.default_rng(0), fsaverage5.areas_mm2
    noise = smoothed(rng.normal(size=(128, 10242)) / np.sqrt(areas), whole_meshes((fsaverage5,)), fwhm_mm).T.copy()
    centers, geodesics = rng.choice(10242, 1000, replace=False), Geodesics.on(fsaverage5.vertices_mm, fsaverage5.faces)
    discs, distances = geodesics.discs(centers, 4 + 1.8 * fwhm_mm, np.arange(10242))
    weights = np.concatenate([areas[discs[i]] * (noise[discs[i]] @ noise[center]) for i, center in enumerate(centers)])
    width = FWHM_PER_SD * np.sqrt(np.average(distances**2, weights=weights) / 4)
    assert width == pytest.approx(fwhm_mm, rel=0.1)


def test_smoothing_on_a_plane_damps_a_wave_as_a_gaussian_does():
    mesh = flat_mesh(40)
    x, inside = mesh.vertices_mm[:, 0].astype(float), (np.abs(mesh.vertices_mm[:, :2] - 19.5) < 11).all(axis=1)
    found = smoothed(np.sin(0.4 * x)[None], whole_meshes((mesh,)), 6)[0]
    np.testing.assert_allclose(
        found[inside], np.exp(-((0.4 * 6 / FWHM_PER_SD) ** 2) / 2) * np.sin(0.4 * x[inside]), atol=0.05
    )


@given(st.floats(0.05, 12), st.integers(0, 99))
def test_smoothing_on_a_mesh_is_a_mean_of_the_usable_vertices_of_the_mask(fwhm_mm, seed):
    rng = np.random.default_rng(seed)
    space = whole_meshes((flat_mesh(8),)).subset(rng.random(64) < 0.7)
    values = np.vstack([np.full(space.n_features, 7.0), rng.normal(size=space.n_features)])
    values[1, 0] = np.nan
    found = smoothed(values, space, fwhm_mm)
    assert np.isnan(found[:, 0]).all()
    np.testing.assert_allclose(found[0, 1:], 7)
    assert values[1, 1:].min() - 1e-9 <= found[1, 1:].min() <= found[1, 1:].max() <= values[1, 1:].max() + 1e-9


def test_nothing_is_smoothed_from_one_structure_into_another():
    models = grayordinates()
    mesh = tuple(Mesh(*hemisphere(side), side, side) for side in ("left", "right"))
    levels = pd.factorize(models.name)[0] * 10.0 + 10
    values = levels + np.random.default_rng(0).normal(size=(2, len(levels)))
    patterns = vx.load_patterns(cifti(values, models), {"run": [1, 2]}, mesh=vx.load_mesh(mesh, folded=False))
    found = smoothed(patterns.data, patterns.space, 12)
    assert (pd.Series(found[0] - levels).groupby(levels).std() < 0.5).all()
    assert np.abs(found - levels).max() < 2


def test_a_series_on_a_mesh_is_smoothed_when_it_is_cleaned():
    data = vx.simulate_gratings(n_runs=1)
    series, plain = vx.load_series(data.bold, data.events, mesh=data.mesh), {"detrend": 0, "scale": None}
    expected = smoothed(series.clean(**plain).runs[0].data, series.space, 8)
    np.testing.assert_allclose(series.clean(smooth_fwhm_mm=8, **plain).runs[0].data, expected, atol=1e-3)
    with pytest.raises(vx.InputError, match="give mesh="):
        vx.load_series(data.bold, data.events).clean(smooth_fwhm_mm=8)
    with pytest.raises(vx.InputError, match="limit on a mesh"):
        series.clean(smooth_fwhm_mm=8000)


def test_a_rolled_sheet_is_flattened_to_its_own_distances():
    flat = flat_mesh()
    x, y, _ = flat.vertices_mm.T
    rolled = Mesh(np.column_stack([8 * np.sin(x / 8), 8 * np.cos(x / 8), y]), flat.faces, "left", "rolled")
    vertices, places, faces = flatten(rolled, np.arange(400))
    assert (len(vertices), len(faces)) == (400, len(flat.faces))
    np.testing.assert_allclose(pdist(places), pdist(flat.vertices_mm), atol=0.15)
    assert np.corrcoef(places[:, 1], y)[0, 1] > 0.999


@given(st.integers(4, 9), st.integers(4, 9), st.sampled_from([0, 0.3]), st.integers(0, 99))
def test_the_torus_test_equals_brute_force(n_rows, n_columns, missing, seed):
    rng = np.random.default_rng(seed)
    first, second = np.where(
        rng.random((2, n_rows, n_columns)) < missing, np.nan, rng.normal(5, 2, (2, n_rows, n_columns))
    )
    expected = np.full(first.shape, np.nan)
    for shift in np.ndindex(first.shape):
        rolled = np.roll(second, shift, (0, 1))
        if (both := np.isfinite(first + rolled)).sum() >= 3:
            expected[shift] = np.corrcoef(first[both], rolled[both])[0, 1]
    np.testing.assert_allclose(torus_correlations(first, second), expected, atol=1e-8)
    if np.isfinite(first + second).sum() >= 10:
        result = vx.correlate_maps(first, second, test="torus")
        assert result.index == pytest.approx(expected[0, 0])
        assert result.p_value == np.sum(expected >= expected[0, 0]) / np.isfinite(expected).sum()


@pytest.mark.parametrize("valid", [None, ANNULUS], ids=["square", "annulus"])
def test_the_default_test_holds_its_rate_on_smooth_maps_and_finds_a_shared_one(valid):
    rng, null, shared = np.random.default_rng(0), [], []
    for sd in [2, 5, 10, 10] * 25:
        first, second = (smooth_map(rng, sd, valid) for _ in range(2))
        null.append(vx.correlate_maps(first, second).table.loc[0, ["p_value", "p_nominal"]].to_numpy(float))
    for _ in range(10):
        first, second = (smooth_map(rng, 3, valid) for _ in range(2))
        shared.append(vx.correlate_maps(first, second - first).p_value)
    ours, usual = np.mean(np.array(null) < 0.05, axis=0)
    assert ours <= 0.07 < 0.5 < usual
    assert np.mean(np.array(shared) < 0.05) >= 0.8


def rivalry():
    places = [(0, 0), *((angle, radius) for radius in (1.5, 3, 6) for angle in range(0, 360, 45))]
    table = pd.DataFrame(places * 2, columns=["angle_deg", "eccentricity_deg"])
    left, right = np.random.default_rng(0).uniform(0.5, 3, (2, 50)).round(2)
    return table.assign(left_s=left, right_s=right)


def test_eye_dominance_is_the_mean_contrast_interpolated_linearly():
    trials = rivalry()
    dominance = vx.eye_dominance(trials)
    contrast = (
        ((trials.right_s - trials.left_s) / (trials.right_s + trials.left_s)).to_numpy().reshape(2, 25).mean(axis=0)
    )
    np.testing.assert_allclose(dominance.at(trials.angle_deg[:25], trials.eccentricity_deg[:25]), contrast)
    np.testing.assert_allclose(dominance.at([90], [4.5]), (contrast[11] + contrast[19]) / 2)
    assert np.isnan(dominance.at([90], [7])[0])
    assert dominance.at([90], [7], nearest=True)[0] == pytest.approx(contrast[19])
    assert dominance.grid(5)[4, 2] == pytest.approx(contrast[19])
    reshuffled = dominance.reshuffled(1)
    assert sorted(reshuffled.values) == sorted(dominance.values) != list(reshuffled.values)


def test_a_grid_is_scipys_interpolation_with_a_hole_at_fixation():
    patterns = sheet(shape=(24, 6))
    field = vx.field_map(patterns, "r2")
    x, y = np.meshgrid(*[np.linspace(-5, 5, 30)] * 2)
    expected = griddata(field.places, field.values, (x, y))
    expected[np.hypot(x, y) < patterns.features.eccentricity_deg.min()] = np.nan
    np.testing.assert_allclose(field.grid(30, 5), expected, atol=1e-7)


def test_rivalry_tables_are_read_as_people_save_them(tmp_path):
    trials, path = rivalry(), tmp_path / "rivalry.csv"
    messy = trials.set_axis(["Angle", "ECCENTRICITY", "Left s", "Right"], axis=1)
    messy["Angle"] = (90 - messy["Angle"]).where(messy["ECCENTRICITY"] > 0)
    path.write_text("Rivalry\n\n" + messy.to_csv(sep=";", decimal=",", index=False) + "0;3;0;0\n;;;\n")
    found = vx.eye_dominance(path, angle_convention="clockwise-from-top")
    pd.testing.assert_frame_equal(found.points, vx.eye_dominance(trials).points)
    assert any("1 of 51" in note.text for note in found.notes)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda table: table.drop(columns="left_s"), "no column 'left_s'"),
        (lambda table: table.assign(angle_deg=np.radians(table.angle_deg)), "looks like radians"),
        (lambda table: table.assign(left_s=-table.left_s), "negative duration"),
        (lambda table: table.assign(left_s=["long", *table.left_s[1:]]), "row 1 of the table is 'long'"),
        (lambda table: table.assign(angle_deg=table.angle_deg.where(table.index != 4)), "row 5"),
        (lambda table: table[table.angle_deg % 180 == 0], "not on one line"),
    ],
)
def test_faults_in_rivalry_trials_are_named(change, message):
    with pytest.raises(vx.InputError, match=message):
        vx.eye_dominance(change(rivalry()))


def test_two_areas_are_correlated_at_the_places_of_the_second():
    fields = []
    for patterns in (sheet(seed=seed, shape=(24, 6), strength=0.5) for seed in (0, 1)):
        fields.append(vx.field_map(patterns, vx.contrast(patterns, "a > b")))
    first, second = fields
    carried = griddata(first.places, first.values, second.places)
    both = np.isfinite(carried) & (second.points.eccentricity_deg >= first.points.eccentricity_deg.min())
    result = vx.correlate_maps(first, second)
    assert result.index == pytest.approx(np.corrcoef(carried[both], second.values[both])[0, 1])
    assert result.p_value < 0.01
    assert vx.correlate_maps(first, second, test="torus").p_value < 0.05
    assert vx.correlate_maps(first.reshuffled(), second).p_value > 0.05
    with pytest.raises(vx.InputError, match="share 0 places"):
        vx.correlate_maps(first, {"angle_deg": [0, 90, 200], "eccentricity_deg": [20] * 3, "value": [1, 2, 3]})


def test_the_indices_are_the_papers_with_the_period_mended():
    patterns = sheet(shape=(20, 10), strength=0.4)
    t, angle = vx.contrast(patterns, "a > b"), np.radians(patterns.features.angle_deg)
    radial = vx.radial_bias(patterns, t, orientation_deg=0)
    usual = stats.pearsonr(t.t, np.cos(2 * angle))
    assert (radial.index, radial.table.p_nominal[0]) == pytest.approx((usual.statistic, usual.pvalue))
    assert radial.p_value < 0.001
    assert vx.radial_bias(patterns, t, orientation_deg=90).index == pytest.approx(-radial.index)
    assert vx.radial_bias(patterns, t, orientation_deg=45).p_value > 0.05
    assert vx.map_bias(patterns, t, against=np.cos(2 * angle)).p_value == pytest.approx(radial.p_value)
    right = np.cos(angle) > 0
    eye = np.random.default_rng(0).normal(size=200) + right
    rois = {"near": patterns.features.eccentricity_deg < 6, "far": patterns.features.eccentricity_deg >= 6}
    table = vx.nasotemporal_bias(patterns, eye, rois=rois).table
    assert table["index"].tolist() == pytest.approx(
        [eye[own & right].mean() - eye[own & ~right].mean() for own in rois.values()]
    )
    np.testing.assert_allclose(table.p_fdr, stats.false_discovery_control(table.p_value))
    assert table.p_fdr.max() < 0.05
    with pytest.raises(vx.InputError, match="both hemifields"):
        vx.nasotemporal_bias(patterns, eye, rois={"left": ~right})
    with pytest.raises(vx.InputError, match="looks like radians"):
        vx.radial_bias(patterns, t, orientation_deg=np.pi / 4)


def test_the_indices_hold_their_rate_on_smooth_random_preferences():
    patterns, rng, tables = sheet(shape=(10, 6)), np.random.default_rng(0), []
    for _ in range(25):
        values = smooth_map(rng, 1.5, noise=0.3)[:10, :6].ravel()
        tables += [
            vx.radial_bias(patterns, values, orientation_deg=0).table,
            vx.nasotemporal_bias(patterns, values).table,
        ]
    ours, usual = (pd.concat(tables)[["p_value", "p_nominal"]] < 0.05).mean()
    assert ours <= 0.1 < 0.3 < usual
