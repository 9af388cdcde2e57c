"""Contrasts, regions, the guard against circular analysis, and subsets of patterns."""

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from nilearn.glm import compute_contrast
from nilearn.glm.first_level import make_first_level_design_matrix, run_glm
from scipy import ndimage, stats
from small_series import TIMES, blocks, noise, response, said, series, trials

import voxlight as vx
from voxlight.data.space import Volume
from voxlight.data.surface import Mesh, Structure, Surface

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

SHAPE, AFFINE = (8, 7, 6), np.array([[-2, 0, 0, 7], [0, 2, 0, -6], [0, 0, 3, 0], [0, 0, 0, 1.0]])
SPACE = Volume(np.ones(SHAPE, bool), AFFINE)
STRONG, WEAK = np.zeros((2, *SHAPE), bool)
STRONG[:3, :3, :2], WEAK[5:, 5:, 4:] = True, True
QUICK = {"model": "gnb", "n_permutations": 0, "workers": 1}
SEEDS = st.integers(0, 1000)


@pytest.fixture(scope="module")
def localiser():
    tables, effect = [blocks(i, "aaabbbcd") for i in range(6)], (16 * STRONG + 8 * WEAK).ravel()
    data = [noise(i, STRONG.size, ar=0.3) + np.outer(response(table, "a"), effect) for i, table in enumerate(tables)]
    return series(data, tables, SHAPE, AFFINE)


def image(values, affine=AFFINE):
    return nib.Nifti1Image(values.astype(np.float32), affine)


def scattered(seed, share=0.2):
    return np.random.default_rng(seed).random(SHAPE) < share


def test_a_contrast_equals_nilearn_s():
    table, data = trials(labels="abc"), noise(n_voxels=400, ar=0.3)
    named = table.rename(columns={"condition": "trial_type"})
    design = make_first_level_design_matrix(TIMES, named, "spm", "polynomial", drift_order=2, oversampling=200)
    weights = np.array([1, -0.5, -0.5, 0, 0, 0])
    ols, ar1 = (compute_contrast(*run_glm(data, design.to_numpy(), model), weights) for model in ("ols", "ar1"))
    ours = vx.contrast(series([data], [table]).clean(scale=None), "a > b, c")
    assert np.abs(ours.effect - ols.effect_size()).max() < 0.02 * ours.effect.std()
    assert np.corrcoef(ours.t, ar1.stat())[0, 1] > 0.97


def test_a_contrast_of_patterns_is_a_t_test_over_runs(localiser):
    patterns = localiser.estimate()
    means = pd.DataFrame(patterns.data).groupby([patterns.samples.condition, patterns.samples.run]).mean()
    theirs, ours = (
        stats.ttest_rel(means.loc["a"], means.loc["b"], alternative="greater"),
        vx.contrast(patterns, "a > b"),
    )
    np.testing.assert_allclose([ours.t, ours.p_value], [theirs.statistic, theirs.pvalue], atol=1e-8)


@pytest.mark.parametrize(("ar", "white"), [(0, 0), (0.6, 0), (0.8, 1)])
@pytest.mark.parametrize("design", [blocks, trials])
def test_contrasts_hold_their_size(design, ar, white):
    clean = series([noise(i, 4000, ar=ar, white=white) for i in range(3)], [design(i) for i in range(3)]).clean()
    for data in (clean, clean.select(1), clean.estimate()):
        p = vx.contrast(data, "a > b").p_value
        both = np.append(p, 1 - p)
        assert 0.038 < np.mean(both < 0.05) < 0.062
        assert np.mean(both < 0.001) < 0.003


@given(center=st.tuples(st.floats(-7, 7), st.floats(-6, 6), st.floats(0, 15)), radius=st.floats(2.2, 9))
def test_spheres_and_cubes_equal_a_search_of_the_grid(center, radius):
    places = nib.affines.apply_affine(AFFINE, np.moveaxis(np.indices(SHAPE), 0, -1))
    distances = np.linalg.norm(places - center, axis=3)
    np.testing.assert_array_equal(vx.Region.sphere(SPACE, center, radius).selected, distances <= radius * 1.0001)
    if np.sum(distances < distances.min() + 1e-3) == 1:
        expected = ndimage.binary_dilation(distances == distances.min(), np.ones((3, 3, 3)))
        np.testing.assert_array_equal(vx.Region.cube(SPACE, center, 3).selected, expected)


@given(seed=SEEDS, steps=st.integers(1, 2))
def test_set_operations_equal_numpy_s_and_dilation_scipy_s(seed, steps):
    a, b, mask = scattered(seed, 0.3), scattered(seed + 1, 0.3), scattered(seed + 2, 0.8)
    first, second = (vx.Region.from_mask(image(mask), image(own)) for own in (a, b))
    a, b = a & mask, b & mask
    for ours, expected in ((first | second, a | b), (first & image(b), a & b), (first - second, a & ~b)):
        np.testing.assert_array_equal(ours.to_image().get_fdata(), expected)
    expected = ndimage.binary_dilation(a, np.ones((3, 3, 3)), steps, mask=mask)
    np.testing.assert_array_equal(first.dilate(steps).selected, expected)
    n = (a & b).sum()
    assert first.overlap(second) == pytest.approx((n, n / a.sum(), n / b.sum(), 2 * n / (a.sum() + b.sum())))


@given(seed=SEEDS)
def test_a_cluster_is_scipy_s_cut_by_a_sphere_at_its_peak(seed):
    values = np.random.default_rng(seed).normal(size=SHAPE).astype(np.float32)
    labels, peak = ndimage.label(values > 1, np.ones((3, 3, 3)))[0], values.argmax()
    near = np.linalg.norm(SPACE.coordinates_mm - SPACE.coordinates_mm[peak], axis=1).reshape(SHAPE) <= 5
    ours = vx.Region.cluster(SPACE, by=image(values), threshold=1, radius_mm=5, independent=True)
    np.testing.assert_array_equal(ours.selected, (labels == labels.flat[peak]) & near)
    best = vx.Region.top(SPACE, 9, by=values.ravel(), independent=True)
    np.testing.assert_array_equal(best.selected, values >= np.sort(values, axis=None)[-9])
    grown = vx.Region.top(SPACE, 9, by=values.ravel(), contiguous=True, independent=True)
    assert (grown.size, ndimage.label(grown.selected, np.ones((3, 3, 3)))[1], grown.selected.flat[peak]) == (9, 1, True)


def test_a_localiser_finds_the_planted_regions(localiser):
    found = vx.contrast(localiser, "a > b")
    np.testing.assert_array_equal(vx.Region.cluster(found, p=1e-5).selected, STRONG)
    np.testing.assert_array_equal(vx.Region.cluster(found, p=1e-4, near_mm=(-7, 6, 15)).selected, WEAK)
    np.testing.assert_array_equal(vx.Region.top(found, WEAK.sum(), within=image(~STRONG)).selected, WEAK)
    assert vx.Region.top(vx.contrast(localiser, "a", smooth_fwhm_mm=4), 5).overlap(image(STRONG)).share_of_this == 1
    np.testing.assert_array_equal(vx.Region.top(localiser.estimate(), STRONG.sum(), by="r2").selected, STRONG)


def test_an_atlas_is_resampled_only_on_request():
    atlas = np.random.default_rng(0).integers(0, 4, SHAPE)
    halved = AFFINE @ nib.affines.from_matvec(np.eye(3) / 2, [-0.25] * 3)
    fine = image(atlas.repeat(2, 0).repeat(2, 1).repeat(2, 2), halved)
    np.testing.assert_array_equal(
        vx.Region.from_atlas(SPACE, fine, parcels=[1, 3], resample=True).selected, atlas % 2 == 1
    )
    with pytest.raises(vx.InputError, match="another grid"):
        vx.Region.from_atlas(SPACE, fine, 1)


def test_a_region_works_wherever_a_mask_does(localiser):
    patterns, region = localiser.estimate(), vx.Region.sphere(localiser, (5, -4, 0), 4)
    result = vx.decode(patterns, rois={"sphere": region}, **QUICK)
    assert result.regions["sphere"].accuracy == vx.decode(patterns.select(features=region), **QUICK).accuracy
    assert "sphere of radius 4 mm around (5, -4, 0) mm" in said(result, "method")
    maps = vx.searchlight(patterns, centers=region, radius_mm=3, **QUICK)
    np.testing.assert_array_equal(np.isfinite(maps.accuracy), region.selected.ravel())
    loaded = vx.load_patterns(SPACE.to_image(patterns.data.T), patterns.samples, mask=region)
    np.testing.assert_array_equal(loaded.space.mask, region.selected)


def test_regions_on_a_surface(tmp_path):
    vertices = np.column_stack([*np.divmod(np.arange(36), 6), np.zeros(36)]).astype(np.float32)
    corners = np.array([6 * i + j for i in range(5) for j in range(5)])[:, None]
    faces = np.vstack([corners + np.array([0, 1, 7]), corners + np.array([0, 7, 6])]).astype(np.int32)
    space = Surface.of((Structure("cortex_left", np.arange(36), 36, Mesh(vertices, faces, "left", "flat")),))
    disc = vx.Region.sphere(space, (2, 2, 0), 1.2)
    assert np.flatnonzero(disc.selected).tolist() == [8, 13, 14, 15, 20]
    assert vx.Region.sphere(space, (2, 2, 0), 0.5).dilate().size == 7
    loaded = vx.Series(series([noise(i, 36) for i in range(3)], [blocks(i) for i in range(3)]).runs, space)
    saved = next(vx.Region.top(vx.contrast(loaded, "a > b"), 5).save(tmp_path).glob("*.gii"))
    with pytest.raises(vx.InputError, match="circular"):
        vx.decode(loaded.estimate(), rois=[saved], **QUICK)
    with pytest.raises(vx.InputError, match="voxel grid"):
        vx.Region.cube(space, (2, 2, 0), 3)


def test_decoding_the_runs_that_chose_a_region_is_refused_however_they_come(localiser, tmp_path):
    region = vx.Region.top(vx.contrast(localiser.select([1, 2]), "a > b", smooth_fwhm_mm=4), 20)
    path = region.save(tmp_path, "ffa") / "ffa.nii.gz"
    patterns, held_out = localiser.estimate(), localiser.select([3, 4, 5, 6])
    others = localiser.select(features=scattered(0, 0.7).ravel()).clean(drop_volumes=2, scale="zscore").volumes()
    joined = vx.Patterns.join([held_out.estimate(), localiser.select(1).estimate()]).center()
    for own in (patterns, others, joined):
        for rois in (region, {"wide": region.dilate() | image(WEAK)}, [path], path, [nib.load(path)]):
            with pytest.raises(vx.InputError, match=r"a > b.*circular"):
                vx.decode(own, rois=rois, **QUICK)
    for data in (patterns, localiser):
        for features in (region, path, str(path), nib.load(path)):
            with pytest.raises(vx.InputError, match="circular"):
                data.select(features=features)
    np.testing.assert_array_equal(*(held_out.deconvolve(region=each).estimate for each in (path, region)))
    for own in (held_out.estimate(), patterns.select({"run": [3, 4, 5, 6]})):
        assert "chosen" not in said(vx.decode(own, rois=[path], **QUICK), "warning")
    assert "one weight" in said(vx.decode(patterns.select({"condition": ["c", "d"]}), rois=region, **QUICK), "warning")
    assert "CIRCULAR" in said(vx.decode(patterns, rois=region.allow_circular(), **QUICK), "warning")


def test_patterns_from_an_array_are_recognised_too(localiser):
    made = localiser.estimate()
    patterns = vx.Patterns(made.data, made.samples, space=made.space)
    region = vx.Region.top(vx.contrast(patterns.select({"run": [1, 2, 3]}), "a > b"), 20)
    assert (
        vx.decode(patterns.select({"run": [4, 5, 6]}), classes=["a", "b"], rois=region, **QUICK).regions["1"].accuracy
        > 0.9
    )
    with pytest.raises(vx.InputError, match="24 of these samples"):
        patterns.center().select(features=region)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda s: vx.contrast(s, "a > e"), "no label 'e'"),
        (lambda s: vx.contrast(s, "a > a"), "each label once"),
        (lambda s: vx.contrast(s.select([1, 2]).estimate(), "a > b"), "needs 3"),
        (lambda s: vx.contrast(s.clean(), "a", smooth_fwhm_mm=8), "already clean"),
        (lambda s: vx.Region.sphere(s, (40, -55, -10), 5), "misses the mask"),
        (lambda s: vx.Region.cube(s, (0, 0, 0), 4), "odd"),
        (lambda s: vx.Region.top(s, 5, by=np.ones(STRONG.size)), "independent=True"),
        (lambda s: vx.Region.cluster(vx.contrast(s, "c > d"), p=1e-12), "No feature passes"),
        (lambda s: vx.Region.from_mask(s, image(STRONG)) & image(WEAK), "empty"),
        (lambda s: vx.Region.from_atlas(s, image(STRONG), 2), "no parcel '2'"),
        (
            lambda s: s.select(features=vx.Region.from_mask(image(WEAK, np.eye(4)), image(WEAK, np.eye(4)))),
            "another grid",
        ),
        (lambda s: s.select(7), "no value '7'"),
        (lambda s: vx.Patterns.join([s.estimate(), s.select(1).estimate()]), "also in part 0"),
        (lambda s: vx.Patterns.join([s.estimate(), s.estimate().select(features=[0])]), "other features"),
        (lambda s: vx.Patterns.join([s.estimate(), s.select(1).estimate()], along="features"), "other samples"),
    ],
)
def test_bad_requests_are_refused(localiser, call, message):
    with pytest.raises(vx.InputError, match=message):
        call(localiser)


@given(seed=SEEDS, cut=st.integers(1, 9))
def test_joining_undoes_selecting(seed, cut):
    data, flags = np.random.default_rng(seed).normal(size=(10, STRONG.size)), scattered(seed, 0.5).ravel()
    whole = vx.Patterns(data, {"run": np.arange(10) // 2, "condition": [*"ab"] * 5}, space=SPACE)
    part = whole.select({"condition": "b"}, features=flags)
    np.testing.assert_array_equal(
        part.space.to_image(part.data[0]).get_fdata().ravel()[flags], data[1, flags].astype("f")
    )
    by_sample = vx.Patterns.join([whole.select(slice(cut)), whole.select(np.arange(cut, 10))])
    by_feature = vx.Patterns.join([whole.select(features=flags), whole.select(features=~flags)], along="features")
    for joined in (by_sample, by_feature):
        np.testing.assert_array_equal(joined.data, data)
        pd.testing.assert_frame_equal(joined.samples, whole.samples)
        pd.testing.assert_frame_equal(joined.features[list(whole.features)], whole.features)
        assert joined.space.mask.all()


def test_runs_are_found_in_any_letter_case():
    data, labels = np.random.default_rng(0).normal(size=(6, 4)), [*"ababab"]
    lower, upper = (vx.Patterns(data, {"condition": labels, name: [1, 1, 2, 2, 3, 3]}) for name in ("run", "Run"))
    np.testing.assert_array_equal(upper.center().data, lower.center().data)
    np.testing.assert_array_equal(vx.contrast(upper, "a > b").t, vx.contrast(lower, "a > b").t)
