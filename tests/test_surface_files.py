"""Surface data, labels and meshes, against what nibabel and nilearn read."""

from pathlib import Path

import nibabel as nib
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from meshes import cifti, gifti, gifti_mesh, grayordinates, hemisphere, mesh_files, mgh, saved, sphere
from nilearn import datasets, image, surface

import voxlight as vx
from voxlight.data.space import Volume
from voxlight.io.atlases import is_surface_atlas, read_surface_atlas
from voxlight.io.hemispheres import pair_hemispheres
from voxlight.io.images import open_image, open_images, read_mask
from voxlight.io.meshes import whole_meshes

VALUES = np.random.default_rng(0).normal(size=(2, 6, 300)).astype(np.float32)  # side, sample, vertex
SAMPLES = {"run": [1, 1, 1, 2, 2, 2]}
PAIR = {"left": gifti(VALUES[0]), "right": gifti(VALUES[1])}


def label_file(path, vertices, subject="s01"):
    rows = "".join(f"{vertex} 0.0 0.0 0.0 0.0\n" for vertex in vertices)
    path.write_text(f"#!ascii label  , from subject {subject} vox2ras=TkReg\n{len(vertices)}\n{rows}")
    return path


@pytest.fixture(scope="module")
def template():
    return whole_meshes(vx.load_mesh("fsaverage5"))


@pytest.mark.parametrize(
    ("write", "pattern"),
    [(gifti, "run-{run}_hemi-{S}_bold.func.gii"), (gifti, "run{run}.{S}.func.gii"), (mgh, "{s}h.run{run}.mgz")],
)
def test_hemispheres_are_paired_by_name_and_maps_come_back_in_their_form(tmp_path, write, pattern):
    files = [
        saved(write(VALUES[i, 3 * run : 3 * run + 3]), tmp_path / pattern.format(run=run, S="LR"[i], s="lr"[i]))
        for i, run in [(1, 0), (0, 1), (0, 0), (1, 1)]
    ]
    patterns = vx.load_patterns(files, SAMPLES, mesh=mesh_files(tmp_path)[::-1])
    np.testing.assert_array_equal(patterns.data, np.hstack(VALUES))
    np.testing.assert_array_equal(patterns.space.coordinates_mm[300:], hemisphere("right")[0])
    assert patterns.features.loc[301, ["structure", "vertex"]].tolist() == ["cortex_right", 1]
    images = patterns.space.to_image(patterns.data.T)
    assert type(images["left"]) is type(write(VALUES[0]))
    np.testing.assert_array_equal(vx.load_patterns(images, SAMPLES).data, patterns.data)


@given(st.permutations(range(12)))
def test_pairing_does_not_depend_on_the_order(order):
    paths = [Path(f"ses-{i // 6}/run-{i // 2 % 3}_hemi-{'LR'[i % 2]}_bold.func.gii") for i in order]
    assert sorted((order[a], order[b]) for a, b in pair_hemispheres(paths)) == [(i, i + 1) for i in range(0, 12, 2)]


def test_freesurfer_folds_a_large_mesh_into_a_nifti_grid(tmp_path):
    values = np.random.default_rng(0).normal(size=(163842, 2)).astype(np.float32)
    path = saved(nib.Nifti1Image(values.reshape((27307, 1, 6, 2), order="F"), np.eye(4)), tmp_path / "f.lh.nii")
    np.testing.assert_array_equal(vx.load_patterns(path, {"run": [1, 2]}).data, values.T)


def test_the_time_step_is_in_seconds():
    series = nib.cifti2.SeriesAxis(0, 0.72, 2)
    free = mgh(VALUES[0])
    free.header["tr"] = 720
    images = [gifti(VALUES[0], TimeStep=text) for text in ("720.000000", "0.72")]
    for each in (*images, free, cifti(np.ones((2, 626)), grayordinates(), series)):
        assert open_image(each, "bold").image.header.get_zooms()[3] == pytest.approx(0.72)


def test_cifti_keeps_its_columns_and_takes_a_mask_of_other_grayordinates(tmp_path):
    models = grayordinates()
    values = np.random.default_rng(0).normal(size=(6, len(models))).astype(np.float32)
    chosen = np.random.default_rng(1).random(len(models)) < 0.5
    mask = cifti(chosen[::-1], models[::-1])
    patterns = vx.load_patterns(saved(cifti(values, models), tmp_path / "a.dscalar.nii"), SAMPLES, mask=mask)
    np.testing.assert_array_equal(patterns.data, values[:, chosen])
    np.testing.assert_array_equal(patterns.features["vertex"], models.vertex[chosen])
    voxels = models.volume_mask[chosen]
    places = nib.affines.apply_affine(models.affine, models.voxel[chosen][voxels])
    np.testing.assert_allclose(patterns.space.coordinates_mm[voxels], places)
    back = nib.load(saved(patterns.space.to_image(patterns.data.T), tmp_path / "b.dscalar.nii"))
    assert back.header.get_axis(1) == models
    assert back.nifti_header["intent_code"] == 3006
    np.testing.assert_array_equal(back.get_fdata(), np.where(chosen, values, np.nan))


def test_labels_select_vertices(tmp_path):
    left, right = label_file(tmp_path / "lh.V1.label", [9, 2, 5]), label_file(tmp_path / "rh.V1.label", [7])
    both = vx.load_patterns(PAIR, SAMPLES, mask=[right, left])
    np.testing.assert_array_equal(both.data, np.hstack(VALUES)[:, [2, 5, 9, 307]])
    one = vx.load_patterns(PAIR, SAMPLES, mask=right, mesh=mesh_files(tmp_path)[1])
    np.testing.assert_array_equal(one.data, VALUES[1][:, [7]])
    nib.freesurfer.write_morph_data(tmp_path / "lh.thickness", np.arange(300) % 2)
    assert np.flatnonzero(read_mask(tmp_path / "lh.thickness", both.space)).tolist() == list(range(1, 300, 2))


def test_real_series(shared_data):
    path = shared_data / "formats/gifti/task.func.gii"
    expected = surface.load_surf_data(path).T
    np.testing.assert_array_equal(vx.load_patterns(path, {"run": range(10)}).data, expected[:, np.ptp(expected, 0) > 0])
    path = shared_data / "formats/cifti/Conte69.MyelinAndCorrThickness.32k_fs_LR.dtseries.nii"
    patterns = vx.load_patterns(path, {"run": [1, 2]})
    np.testing.assert_array_equal(patterns.data, nib.load(path).get_fdata())
    atlas = nib.load(shared_data / "formats/cifti/Conte69.parcellations_VGD11b.32k_fs_LR.dlabel.nii")
    with pytest.raises(vx.InputError, match="has 3 maps"):
        read_surface_atlas(atlas, patterns.space)
    labels, models = atlas.get_fdata()[0], atlas.header.get_axis(1)
    regions = read_surface_atlas(cifti(labels, models, atlas.header.get_axis(0)[:1]), patterns.space)
    right = patterns.features.iloc[regions["rh.BA2_FRB08"]]
    assert right["vertex"].tolist() == np.flatnonzero(labels[32492:] == 2).tolist()
    assert not any("WALL" in name for name in regions)


def test_real_atlases_keep_their_names(shared_data, template):
    path = shared_data / "formats/freesurfer/test.annot"
    labels, _, names = nib.freesurfer.read_annot(path)
    regions = read_surface_atlas({"left": path, "right": path}, template)
    expected = {names[n].decode(): np.flatnonzero(labels == n).tolist() for n in np.unique(labels[labels > 0])}
    assert {name: own.tolist() for name, own in regions.items() if own[0] < 10242} == {
        f"lh.{name}": own for name, own in expected.items()
    }
    assert (regions["rh.fusiform"] - 10242).tolist() == expected["fusiform"]
    path = shared_data / "formats/gifti/rh.aparc.annot.gii"
    regions = read_surface_atlas(path, open_image(path, "atlas").grid)
    assert regions["bankssts"].tolist() == np.flatnonzero(nib.load(path).agg_data() == 2647065).tolist()
    assert is_surface_atlas([path])
    areas = [shared_data / f"retinotopy_template/{side}h.benson14_varea.v4_0.mgz" for side in "lr"]
    v1 = read_surface_atlas(areas, open_image(areas, "atlas").grid)["rh.1"]
    assert (v1 - 163842).tolist() == np.flatnonzero(nib.load(areas[1]).get_fdata() == 1).tolist()
    assert not is_surface_atlas(areas)


def test_nilearns_meshes_and_the_mean_of_white_and_pial(template):
    meshes = datasets.load_fsaverage("fsaverage5")
    white, pial = (vx.load_mesh(meshes[name])[1].vertices_mm for name in ("white_matter", "pial"))
    np.testing.assert_allclose(template.coordinates_mm[10242:], (white + pial) / 2, atol=1e-4)
    for name in ("inflated", "sphere", "flat"):
        part = meshes[name].parts["left"]
        with pytest.raises(vx.InputError, match="not a folded cortex"):  # by its shape alone
            vx.load_mesh(gifti_mesh(part.coordinates, part.faces))
        assert len(vx.load_mesh(part, folded=False)[0].vertices_mm) == 10242


def test_freesurfer_meshes_are_moved_to_the_scanner(tmp_path):
    turn = nib.eulerangles.euler2mat(0.2, 0.1, -0.3) @ np.array([[-1, 0, 0], [0, 0, 1], [0, -1, 0]])
    header = nib.MGHImage(np.zeros((8, 8, 8), np.uint8), nib.affines.from_matvec(turn, [5, -20, 9])).header
    axes = dict(zip(("xras", "yras", "zras"), header["Mdc"], strict=True))
    info = {"head": [2, 0, 20], "valid": "1  # volume info valid", "filename": "orig.mgz", "volume": [8, 8, 8]}
    points, faces = hemisphere("left")
    info |= {"voxelsize": [1, 1, 1], **axes, "cras": header["Pxyz_c"]}
    nib.freesurfer.write_geometry(tmp_path / "lh.white", points, faces, volume_info=info)
    expected = nib.affines.apply_affine(header.get_vox2ras() @ np.linalg.inv(header.get_vox2ras_tkr()), points)
    np.testing.assert_allclose(vx.load_mesh(tmp_path / "lh.white")[0].vertices_mm, expected, atol=1e-3)


@pytest.mark.parametrize("ribbon", [False, True])
def test_sampling_matches_nilearn(ribbon):
    affine = nib.affines.from_matvec(3 * nib.eulerangles.euler2mat(0.1, 0, 0), [-70, -50, -40])
    volumes = nib.Nifti1Image(np.random.default_rng(0).normal(size=(40, 34, 28, 6)), affine)
    inner, faces = hemisphere("left")
    outer = inner + (inner - inner.mean(axis=0)) * 0.12 * ribbon
    mesh = [gifti_mesh(points, faces, "left") for points in (inner, outer)[: 1 + ribbon]]
    patterns = vx.load_patterns(volumes, SAMPLES, mesh=mesh)
    options = {"kind": "depth", "inner_mesh": (inner, faces), "depth": [0.1, 0.3, 0.5, 0.7, 0.9]}
    expected = surface.vol_to_surf(volumes, (outer, faces), interpolation="linear", **options)
    np.testing.assert_allclose(patterns.data, expected.T, atol=1e-4)
    some = vx.load_patterns(volumes, SAMPLES, mesh=mesh, mask=gifti(np.arange(300) % 7 == 0, "left"))
    np.testing.assert_allclose(some.data, expected.T[:, ::7], atol=1e-4)


def test_sampling_draws_only_on_the_mask_and_warns_of_what_it_misses():
    affine = nib.affines.from_matvec(3 * np.eye(3), [-66, -36, -36])
    mask = np.indices((25, 25, 25))[2] >= 12  # z ≥ 0 mm
    volumes = nib.Nifti1Image(np.where(mask[..., None], np.arange(6.0), 1e6), affine)
    points, faces = hemisphere("left")
    mesh = gifti_mesh(points, faces, VolGeomC_R="4", VolGeomC_A="0", VolGeomC_S="0")
    patterns = vx.load_patterns(volumes, SAMPLES, mask=nib.Nifti1Image(np.uint8(mask), affine), mesh=mesh)
    assert patterns.features["vertex"].tolist() == np.flatnonzero(points[:, 2] >= -1.5).tolist()
    np.testing.assert_allclose(patterns.data.T, np.tile(np.arange(6), (patterns.data.shape[1], 1)), atol=1e-6)
    first, second = (note.text for note in patterns.notes if note.kind == "warning")
    assert "lie outside" in first
    assert "offset of [4.0, 0.0, 0.0]" in second
    with pytest.raises(vx.InputError, match="No vertex"):
        vx.load_patterns(
            volumes, SAMPLES, mask=nib.Nifti1Image(np.uint8(mask), affine), mesh=gifti_mesh(points + 99, faces)
        )


@given(st.integers(0, 999))
def test_a_resampled_mask_is_nilearns(seed):
    rng = np.random.default_rng(seed)
    inside = np.pad(rng.random((10, 10, 10)) < 0.5, 1)
    turn = nib.eulerangles.euler2mat(*rng.uniform(-0.3, 0.3, 3)) * rng.uniform(1, 3, 3)
    mask = nib.Nifti1Image(np.uint8(inside), nib.affines.from_matvec(turn, rng.uniform(-3, 0, 3)))
    like = Volume(np.ones((6, 7, 8), bool), np.diag([2.0, 2, 2, 1]))
    expected = image.resample_img(mask, like.affine, (6, 7, 8), "nearest").get_fdata() > 0
    assert np.count_nonzero(read_mask(mask, like, resample=True) != expected) <= 1  # a tie


def test_resampling_is_explicit_and_noted():
    volumes = nib.Nifti1Image(np.random.default_rng(0).normal(size=(4, 4, 4, 6)), np.diag([2, 2, 2, 1]))
    mask = nib.Nifti1Image(np.ones((4, 8, 8), np.uint8), np.eye(4))
    with pytest.raises(vx.InputError, match="resample_mask=True"):
        vx.load_patterns(volumes, SAMPLES, mask=mask)
    patterns = vx.load_patterns(volumes, SAMPLES, mask=mask, resample_mask=True)
    assert patterns.data.shape == (6, 32)
    assert any("nearest neighbour" in note.text for note in patterns.notes)


LEFT, RIGHT = gifti_mesh(*hemisphere("left"), "left"), gifti_mesh(*hemisphere("right"), "right")
VOLUME = nib.Nifti1Image(np.ones((3, 3, 3), np.uint8), np.eye(4))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"mesh": [gifti_mesh(*hemisphere("left", 400), "left"), RIGHT]}, "400 vertices.*mesh of 300"),
        ({"mesh": {"left": RIGHT, "right": LEFT}}, "given as left, but its metadata say right"),
        ({"mesh": {"left": gifti_mesh(*hemisphere("right")), "right": gifti_mesh(*hemisphere("left"))}}, "Swap them"),
        ({"mesh": LEFT}, "holds cortex_right, but mesh has"),
        ({"mesh": [LEFT, LEFT]}, "not its white and pial"),
        ({"mesh": [gifti_mesh(*hemisphere("left")), RIGHT]}, "does not say which hemisphere"),
        ({"mesh": gifti_mesh(*hemisphere("left"), GeometricType="VeryInflated")}, "GeometricType is VeryInflated"),
        ({"mesh": gifti_mesh(sphere().vertices_mm, sphere().faces, GeometricType="Anatomical")}, "radius 20 mm"),
        ({"mesh": gifti_mesh(hemisphere("left")[0] / 1000, sphere().faces)}, "not metres"),
        ({"mesh": gifti_mesh(hemisphere("left")[0], sphere().faces + 1)}, "counted from 0"),
        ({"mesh": PAIR["left"]}, "is not a mesh"),
        ({"images": LEFT}, "is a mesh"),
        ({"images": {"lh": PAIR["left"]}}, "no hemisphere 'lh'"),
        ({"images": PAIR | {"right": gifti(VALUES[1, :5])}}, "6 volumes, but .* has 5"),
        ({"images": [gifti(VALUES[0], "left"), gifti(VALUES[0], "left"), gifti(VALUES[1], "right")]}, "be paired"),
        ({"images": [gifti(VALUES[0, :3]), gifti(VALUES[0, 3:, :200])]}, "200 vertices, against 300"),
        ({"images": {"left": PAIR["left"]}, "mask": gifti(np.ones(300), "right")}, "covers 'cortex_right', but"),
        ({"mask": gifti(np.ones(300))}, "does not say which hemisphere"),
        ({"mask": gifti(np.ones(200), "left")}, "mesh of 200 vertices"),
        ({"mask": gifti(np.zeros(300), "left")}, "is empty"),
        ({"mask": VOLUME}, "a volume, against a surface"),
        ({"mask": gifti(np.ones(300), "left"), "resample_mask": True}, "applies to volumes"),
        ({"resample_mask": True}, "without a mask"),
    ],
)
def test_bad_input(change, message):
    with pytest.raises(vx.InputError, match=message):
        vx.load_patterns(**{"images": PAIR, "samples": SAMPLES} | change)


def test_bad_files_are_named(tmp_path):
    swapped = saved(gifti(VALUES[0], "left"), tmp_path / "hemi-R_bold.func.gii")
    with pytest.raises(vx.InputError, match=r"hemi-R_bold.*metadata say left, but its name says right"):
        open_images(swapped, "bold")
    for path in (label_file(tmp_path / "lh.a.label", [300]), label_file(tmp_path / "lh.b.label", [1], "fsaverage")):
        with pytest.raises(vx.InputError, match=rf"{path.name} is for a mesh of (at least 301|163,842)"):
            vx.load_patterns(PAIR, SAMPLES, mask=path)
    nib.freesurfer.write_geometry(tmp_path / "lh.white", *hemisphere("left"))
    nib.freesurfer.write_annot(tmp_path / "lh.a.annot", np.zeros(300, int), np.array([[1, 2, 3, 0]]), ["a"])
    whole = [
        ("images", saved(gifti(VALUES[0]), tmp_path / "lh.a.gii")),
        ("images", saved(mgh(VALUES[0]), tmp_path / "lh.a.mgz")),
        ("images", saved(cifti(np.eye(6, 626), grayordinates()), tmp_path / "a.dscalar.nii")),
        ("mask", label_file(tmp_path / "lh.c.label", range(50))),
        ("mask", tmp_path / "lh.a.annot"),
        ("mesh", tmp_path / "lh.white"),
        ("mesh", saved(LEFT, tmp_path / "lh.mid.gii")),
    ]
    for option, path in whole:
        path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
        with pytest.raises(vx.InputError, match=rf"{path.name}.*truncated"):
            vx.load_patterns(**{"images": PAIR, "samples": SAMPLES, option: path})
