import gzip

import nibabel as nib
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import voxlight as vx
from voxlight.io import voxels

AFFINE = np.array([[-3, 0, 0, 40.1], [0, 2.4, 0.1, -60], [0, 0, 4, 7], [0, 0, 0, 1]])
SHAPE = (5, 6, 7)
VALUES = np.random.default_rng(0).normal(100, 5, (*SHAPE, 12)).astype(np.float32)
MASK = np.random.default_rng(1).random(SHAPE) < 0.5
SAMPLES = {"condition": ["a", "b"] * 6, "run": np.repeat([1, 2, 3], 4)}


def image(values, affine=AFFINE):
    return nib.Nifti1Image(values.astype(np.uint8) if values.dtype == bool else values, affine)


def written(path, values):
    image(values).to_filename(path)
    return path


@given(
    dtype=st.sampled_from(["u1", "<i2", ">i2", "<i4", "<f4", ">f4", "<f8"]),
    suffix=st.sampled_from([".nii", ".nii.gz", ".img"]),
    chunk_bytes=st.sampled_from([1, 4000, 1 << 21]),
)
def test_voxels_equal_nibabel_s(tmp_path_factory, dtype, suffix, chunk_bytes):
    path = tmp_path_factory.mktemp("image") / f"betas{suffix}"
    header = nib.Nifti1Header(endianness=">" if dtype[0] == ">" else "<")
    header.set_data_dtype(dtype)
    nib.save(nib.Nifti1Image(VALUES, AFFINE, header), path)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(voxels, "_CHUNK_BYTES", chunk_bytes)
        patterns = vx.load_patterns(path, SAMPLES, mask=image(MASK))
    assert patterns.data.dtype == np.float32
    np.testing.assert_allclose(patterns.data, nib.load(path).get_fdata()[MASK].T, rtol=1e-6)


def test_every_way_to_give_images_agrees(tmp_path):
    singles = [written(tmp_path / f"beta_{i}.nii", VALUES[..., i]) for i in range(12)]
    whole = written(tmp_path / "all.nii", VALUES).read_bytes()
    (tmp_path / "members.nii.gz").write_bytes(gzip.compress(whole[:999]) + gzip.compress(whole[999:]))
    nib.MGHImage(VALUES, AFFINE).to_filename(tmp_path / "all.mgz")
    mixed = [image(VALUES[..., :5]), nib.load(singles[5]), *map(str, singles[6:])]
    mask = image(np.where(MASK, 2.0, np.nan)[..., None], AFFINE + 1e-4 * (np.arange(4) < 3)[:, None])
    for images in (image(VALUES), singles, mixed, tmp_path / "members.nii.gz", tmp_path / "all.mgz"):
        patterns = vx.load_patterns(images, SAMPLES, mask=mask)
        np.testing.assert_array_equal(patterns.data, VALUES[MASK].T)
        np.testing.assert_allclose(patterns.space.affine, AFFINE, atol=1e-4)
        assert not [note for note in patterns.notes if note.kind != "method"]
    shell_order = vx.load_patterns(sorted(singles), SAMPLES, mask=mask)
    assert "beta_10" in next(note.text for note in shell_order.notes if note.kind == "warning")


@pytest.mark.parametrize(("scale", "offset"), [(1, 1e9), (1e-60, 0), (1e60, 0)])
def test_float64_is_kept_where_float32_would_lose_the_signal(scale, offset):
    values = VALUES.astype(np.float64) * scale + offset
    np.testing.assert_array_equal(vx.load_patterns(image(values), SAMPLES, mask=image(MASK)).data, values[MASK].T)


@pytest.mark.filterwarnings("error")
def test_bad_voxels_stay_as_columns():
    values = VALUES.astype(np.float64)
    values[0, 0, 0], values[0, 0, 1, 3], values[0, 0, 2, 3] = 0.1, np.nan, np.inf
    data = vx.load_patterns(image(values), SAMPLES, mask=image(np.ones(SHAPE))).data
    np.testing.assert_array_equal(data, values.reshape(-1, 12).T.astype(np.float32))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", ["raw", "stripped", "betas in NaN", "z-scores in 0", "strong activation"])
def test_computed_mask_is_the_brain(kind):
    rng = np.random.default_rng(2)
    noise, activation = rng.normal(size=VALUES.shape), 8 * (rng.random((*SHAPE, 1)) < 0.2)
    inside, outside = {
        "raw": (1000 + 10 * noise, 15 * np.abs(noise)),
        "stripped": (1000 + 10 * noise, 0),
        "betas in NaN": (noise, np.nan),
        "z-scores in 0": (noise - noise.mean(axis=-1, keepdims=True), 0),
        "strong activation": (noise + activation, 0),
    }[kind]
    patterns = vx.load_patterns(image(np.where(MASK[..., None], inside, outside)), SAMPLES)
    np.testing.assert_array_equal(patterns.space.mask, MASK)
    assert any(note.kind == "choice" and "mask=" in note.text for note in patterns.notes)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"mask": image(MASK[1:])}, r"another grid.*\(4, 6, 7\).*resample_mask=True"),
        ({"mask": image(MASK, AFFINE * [-1, 1, 1, 1])}, "another grid.*affine"),
        ({"mask": image(MASK & False)}, "mask is empty"),
        ({"mask": image(VALUES)}, "12 volumes"),
        ({"mask": MASK}, "ndarray, not a volume"),
        ({"images": "absent.nii"}, "absent.nii .* does not exist"),
        ({"images": []}, "empty list"),
        ({"images": image(VALUES[0, 0])}, r"shape \(7, 12\)"),
        ({"images": image(VALUES[..., :11])}, "12 rows.*11 volumes"),
        ({"images": [image(VALUES[..., :6])] * 2}, "given twice"),
        (
            {"images": [image(VALUES[..., :6]), image(VALUES[..., 6:], np.eye(4))]},
            r"images\[1\] is on another",
        ),
        ({"images": image(VALUES * 0), "mask": None}, "No voxel varies"),
        ({"samples": SAMPLES | {"run": ["1"] * 11 + ["#REF!"]}}, "'#REF!' in row 12"),
    ],
)
def test_bad_input(change, message):
    with pytest.raises(vx.InputError, match=message):
        vx.load_patterns(**{"images": image(VALUES), "samples": SAMPLES, "mask": image(MASK)} | change)


@pytest.mark.parametrize("name", ["cut.nii", "cut.nii.gz"])
@pytest.mark.parametrize("kept", [100, 5000, -9])
def test_truncation_is_found_before_voxels_are_read(tmp_path, monkeypatch, name, kept):
    path = written(tmp_path / name, VALUES)
    path.write_bytes(path.read_bytes()[:kept])
    monkeypatch.delattr(voxels, "_chunks")
    with pytest.raises(vx.InputError, match=f"{name}.*truncated"):
        vx.load_patterns(path, SAMPLES, mask=image(MASK))


def test_a_changed_byte_fails_the_checksum(tmp_path):
    content = bytearray(gzip.compress(image(np.tile(VALUES, 20)).to_bytes(), compresslevel=0))
    content[-100] ^= 1
    (tmp_path / "bad.nii.gz").write_bytes(content)
    with pytest.raises(vx.InputError, match=r"bad\.nii\.gz is truncated or damaged"):
        vx.load_patterns(tmp_path / "bad.nii.gz", {"run": range(240)}, mask=image(MASK))
