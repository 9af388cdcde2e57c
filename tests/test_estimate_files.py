import shutil

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
import scipy.io
from foreign import MASK, SHAPE, image, said, save_brik, save_mat, write
from hypothesis import given, settings
from hypothesis import strategies as st

import voxlight as vx
from voxlight.cli import main

VALUES = np.random.default_rng(0).normal(size=(*SHAPE, 30)).astype(np.float32)
ROWS = VALUES.reshape(24, -1).T
INSIDE = np.arange(24) > 1


def write_betas(folder, descriptions):
    for i, description in enumerate(descriptions):
        beta = image(np.where(INSIDE.reshape(SHAPE), VALUES[..., i], np.nan))
        beta.header["descrip"] = description[:79].encode()
        write(folder / f"beta_{i + 1:04}.nii", beta)
    write(folder / "mask.nii", image(INSIDE.reshape(SHAPE)))


def write_spm(folder, sessions, version="5", scans="run"):
    """Each session maps conditions to onsets. All have a derivative, and the first has a modulator."""
    names = []
    for s, session in enumerate(sessions, 1):
        first, *others = session
        names += [f"Sn({s}) {name}*bf({k})" for name in (first, f"{first}xrt^1", *others) for k in (1, 2)]
        names.append(f"Sn({s}) R1")
    names += [f"Sn({s + 1}) constant" for s in range(len(sessions))]
    design = np.random.default_rng(0).normal(size=(40 * len(sessions), len(names)))
    design[:, ["absent" in name for name in names]] = 0
    inputs = [tuple({"name": [name], "ons": np.array(on, float)} for name, on in own.items()) for own in sessions]
    spm = {
        "xY": {"RT": 2.0, "P": np.array([f"/{scans}{s}.nii,{i + 1}" for s in range(len(sessions)) for i in range(40)])},
        "nscan": np.full(len(sessions), 40.0),
        "xBF": {"name": "hrf (with time derivative)", "UNITS": "scans"},
        "Sess": tuple({"U": own, "row": np.arange(40.0)} for own in inputs),
        "xX": {"X": design, "name": names},
        "Vbeta": tuple({"fname": f"beta_{i + 1:04}.nii"} for i in range(len(names))),
        "VM": {"fname": "mask.nii"},
    }
    write_betas(folder, [f"spm_spm:beta ({i:04}) - {name}" for i, name in enumerate(names, 1)])
    return save_mat(folder / "SPM.mat", {"SPM": spm}, version)


def write_feat(folder, run, home="."):
    head = "".join(f"/ContrastName{i}\t{name} \n" for i, name in enumerate(["face", "face>house", "house"], 1))
    write(folder / "design.con", f"{head}/NumWaves\t4\n\n/Matrix\n1 0 0 0 \n1 0 -1 0 \n0 0 1.0e+00 0 \n")
    write(folder / "design.fsf", f'set fmri(level) 1\nset fmri(mc) 1\nset feat_files(1) "/data/run{run}"\n')
    inside = (np.arange(24) != run).reshape(SHAPE)
    write(folder / home / "mask.nii.gz", image(inside))
    for i in range(3):
        write(folder / home / f"stats/cope{i + 1}.nii.gz", image(VALUES[..., 3 * run + i] * inside))
    return folder


def labels(patterns, *columns):
    return list(patterns.samples[list(columns or ("condition", "run"))].itertuples(index=False, name=None))


@pytest.mark.parametrize("specimen", ["spm_default", "spm_temporal_derivative", "spm_hrf_fir"])
def test_spms_own_designs(shared_data, tmp_path, specimen):
    path = shutil.copy(shared_data / "formats/spm" / specimen / "SPM.mat", tmp_path)
    spm = scipy.io.loadmat(path, squeeze_me=True, struct_as_record=False)["SPM"]
    write_betas(tmp_path, [beta.descrip for beta in spm.Vbeta])
    basis = 3 if specimen == "spm_hrf_fir" else None
    patterns = vx.load_spm(tmp_path, basis=basis)
    columns = [np.atleast_1d(contrast.i)[(basis or 1) - 1] - 1 for contrast in spm.Sess.Fc]
    assert labels(patterns) == [("to", 1), ("task001 co", 1)]
    np.testing.assert_array_equal(patterns.data, ROWS[columns][:, INSIDE])
    if basis:
        with pytest.raises(vx.InputError, match=r"10 betas.*Finite Impulse Response.*basis="):
            vx.load_spm(tmp_path)


@pytest.mark.parametrize("version", ["5", "7.3"])
def test_spm_sessions_derivatives_modulators_and_nan(tmp_path, version):
    sessions = [{"box": [1, 9], "car": [5, 13]}, {"car": [2, 8], "absent": [99], "box": [4, 11]}, {"box": [3, 7]}]
    path = write_spm(tmp_path, sessions, version)
    patterns = vx.load_spm(path, mask=MASK)
    assert labels(patterns) == [("box", 1), ("car", 1), ("car", 2), ("box", 2), ("box", 3)]
    np.testing.assert_array_equal(patterns.data, np.where(INSIDE, ROWS[[0, 4, 7, 13, 16]], np.nan))
    assert "'Sn(2) absent*bf(1)'" in said(patterns, "warning")
    np.testing.assert_array_equal(vx.load_spm(path, basis=2).data, ROWS[[1, 5, 8, 14, 17]][:, INSIDE])


@pytest.mark.parametrize("version", ["5", "7.3"])
def test_spm_single_trials_come_in_time_order(tmp_path, version):
    path = write_spm(tmp_path, [{"a_1": [2], "a_2": [20], "b_1": [10], "button": [3, 11]}], version)
    patterns = vx.load_spm(path, name_regex=r"(?P<condition>\w)_\d+")
    assert labels(patterns, "condition", "name", "onset") == [("a", "a_1", 4), ("b", "b_1", 20), ("a", "a_2", 40)]
    np.testing.assert_array_equal(patterns.data, ROWS[[0, 6, 4]][:, INSIDE])


def test_models_of_one_runs_scans_share_its_number(tmp_path):
    models = [
        write_spm(tmp_path / str(i), [{"a": [1], "others": [5, 9]}], scans=scans) for i, scans in enumerate("ppq")
    ]
    assert vx.load_spm(models, name_regex="a").samples.run.tolist() == [1, 1, 2]


def test_spm_faults(tmp_path):
    path = write_spm(tmp_path, [{"a": [1, 4], "b": [2, 7]}])
    with pytest.raises(vx.InputError, match=r"3 rows.*2 estimates"):
        vx.load_spm(path, samples={"run": [1, 2, 3]})
    with pytest.raises(vx.InputError, match="given twice"):
        vx.load_spm([path, tmp_path])
    shutil.copy(tmp_path / "beta_0001.nii", tmp_path / "beta_0005.nii")
    with pytest.raises(vx.InputError, match=r"beta_0005.*calls it 'Sn\(1\) b"):
        vx.load_spm(path)
    with pytest.raises(vx.InputError, match="has not been estimated"):
        vx.load_spm(save_mat(path, {"SPM": {"Sess": {"row": 1.0}}}, "5"))


def test_feat_reads_single_conditions_of_aligned_runs(tmp_path):
    folders = [write_feat(tmp_path / f"sub-7_run-{n}.feat", i) for i, n in enumerate((10, 2))]
    with pytest.raises(vx.InputError, match="featregapply"):
        vx.load_feat(folders)
    patterns = vx.load_feat(folders, space="native")
    assert labels(patterns, "subject", "condition", "run") == [("7", c, n) for n in (10, 2) for c in ("face", "house")]
    np.testing.assert_array_equal(patterns.data, ROWS[[0, 2, 3, 5]][:, INSIDE])
    for i, folder in enumerate(folders):
        write_feat(folder, i + 2, "reg_standard")
    patterns = vx.load_feat(folders, name_regex=".*>.*", mask=MASK)
    np.testing.assert_array_equal(patterns.data, np.where(np.eye(24)[2:4], np.nan, ROWS[[7, 10]]))


def test_fsls_own_contrast_file(shared_data, tmp_path):
    shutil.copy(shared_data / "formats/fsl/design.con", tmp_path)
    write(tmp_path / "stats/cope1.nii", image(VALUES[..., 0]))
    assert labels(vx.load_feat(tmp_path, mask=MASK)) == [("tone counting vs baseline", 1)]


BUCKET = ["Full_Fstat", "Run#1Pol#0_Coef", "a#0_Coef", "a#0_Tstat", "b#0_Coef", "a-b_GLT#0_Coef", "roll#0_Coef"]


def test_afni_buckets_as_brik_and_as_nifti(tmp_path):
    save_brik(tmp_path / "r1+tlrc.HEAD", VALUES[..., :7] * np.arange(1, 8), BUCKET)
    nifti, text = image(VALUES[..., None, 7:14]), "~".join(BUCKET)
    xml = (
        f'<AFNI_atr ni_type="String" ni_dimen="2" atr_name="BRICK_LABS" >\n "{text[:30]}"\n "{text[30:]}"\n</AFNI_atr>'
    )
    nifti.header.extensions.append(nib.nifti1.Nifti1Extension("afni", xml.encode()))
    patterns = vx.load_afni([tmp_path / "r1+tlrc", write(tmp_path / "r2.nii.gz", nifti)], mask=MASK)
    assert labels(patterns) == [("a", 1), ("b", 1), ("a", 2), ("b", 2)]
    np.testing.assert_allclose(patterns.data, ROWS[[2, 4, 9, 11]] * [[3], [5], [1], [1]], atol=1e-3)


def test_afni_trials_are_placed_by_their_timing_files(tmp_path):
    path = save_brik(tmp_path / "im+orig.HEAD", VALUES[..., :5], ["a#0", "a#1", "a#2", "b#0", "b#1"])
    timing = [write(tmp_path / "a.1D", "30 10\n5 *\n"), write(tmp_path / "b.1D", "20\n2\n")]
    patterns = vx.load_afni(path, timing=timing, mask=MASK)
    expected = [("a", 1, 10), ("b", 1, 20), ("a", 1, 30), ("b", 2, 2), ("a", 2, 5)]
    assert labels(patterns, "condition", "run", "onset") == expected
    np.testing.assert_allclose(patterns.data, ROWS[[1, 3, 0, 4, 2]], atol=1e-3)
    np.testing.assert_allclose(vx.load_afni(path, basis=1, mask=MASK).data, ROWS[[1, 4]], atol=1e-3)
    for options, message in [
        ({}, "3 coefficients for 'a'.*single_trials.*basis="),
        ({"timing": {"a": timing[1]}}, "2 events.*3 coefficients"),
        ({"timing": {"a": write(tmp_path / "global.1D", "10\n30\n85\n")}}, "global"),
    ]:
        with pytest.raises(vx.InputError, match=message):
            vx.load_afni(path, **options)


def test_afnis_own_files(shared_data):
    path = shared_data / "formats/afni/example4d+orig.HEAD"
    patterns = vx.load_patterns(path, {"condition": [*"abc"]})
    np.testing.assert_array_equal(patterns.data, nib.load(path).get_fdata()[patterns.space.mask].T)
    with pytest.raises(vx.InputError, match=r"'#0', '#1', '#2'.*load_patterns"):
        vx.load_afni(path)


@settings(max_examples=20)
@given(st.sampled_from(["5", "7.3", "npy", "npz", "txt", "csv"]), st.integers(2, 6), st.integers(2, 6), st.booleans())
def test_arrays_come_back_from_every_format(tmp_path_factory, form, n_samples, n_features, transpose):
    path, data = tmp_path_factory.mktemp("array") / f"x.{form}", ROWS[:n_samples, :n_features].astype(float)
    stored = data.T if transpose else data
    if form in ("5", "7.3"):
        path = save_mat(path.with_name("x.mat"), {"study": {"betas": stored, "tr": 2.0}}, form)
    elif form in ("npy", "npz"):
        (np.save if form == "npy" else np.savez)(path, stored)
    else:
        np.savetxt(path, stored, delimiter="," if form == "csv" else " ")
    np.testing.assert_array_equal(vx.load_array(path, {"run": range(n_samples)}, transpose=transpose).data, data)


def test_an_array_with_its_own_labels_and_matlabs_voxel_order(tmp_path):
    mask = np.random.default_rng(1).random(SHAPE) < 0.6
    stored = np.array([VALUES[..., i].ravel("F")[mask.ravel("F")] for i in range(4)])
    variables = {"X": stored, "condition": ["face", "cat"] * 2, "chunks": np.array([1.0, 1, 2, 2])}
    path = save_mat(tmp_path / "x.mat", variables, "7.3")
    patterns = vx.load_array(path, columns={"run": "chunks"}, mask=image(mask), order="F")
    assert labels(patterns) == [("face", 1), ("cat", 1), ("face", 2), ("cat", 2)]
    np.testing.assert_array_equal(patterns.data, VALUES[mask].T[:4])
    table = write(tmp_path / "x.tsv", pd.DataFrame({"Run": [1, 2], "kind": [*"ab"], "v1": [0.5, 1], "v2": [2, 3]}))
    assert vx.load_array(table, columns={"condition": "kind"}).data.tolist() == [[0.5, 2], [1, 3]]
    np.save(tmp_path / "objects.npy", np.array([{}], dtype=object))
    for source, options, message in [
        (path, {"mask": MASK}, "order="),
        (path, {"mask": MASK, "order": "C"}, "24 voxels"),
        (path, {"transpose": True}, "remove transpose"),
        (path, {"variable": "x"}, "Did you mean 'X'"),
        (table, {}, "'kind'.*'a' in row 1"),
        (tmp_path / "objects.npy", {}, "not objects"),
    ]:
        with pytest.raises(vx.InputError, match=message):
            vx.load_array(source, **options)


def test_a_published_cell_array(shared_data):
    path = shared_data / "fingers/data_recipe_finger7T.mat"
    patterns = vx.load_array(path, variable="Y.2", columns={"condition": "condVec.2", "run": "partVec.2"})
    expected = scipy.io.loadmat(path, squeeze_me=True)
    np.testing.assert_array_equal(patterns.data, expected["Y"][1])
    np.testing.assert_array_equal(patterns.samples.run, expected["partVec"][1])


def test_each_reader_is_a_flag(tmp_path):
    spm = write_spm(tmp_path / "spm", [{"a": [1, 4], "b": [2, 7]}] * 2)
    feats = [write_feat(tmp_path / f"{i}.feat", i) for i in range(2)]
    buckets = [save_brik(tmp_path / f"r{i}+tlrc.HEAD", VALUES[..., 7 * i :][..., :7], BUCKET) for i in range(2)]
    np.savez(array := tmp_path / "x.npz", X=ROWS[:4].T, y=[*"abab"], run=[1, 1, 2, 2])
    for flags, patterns in [
        (["--spm", spm, "--basis", 2], vx.load_spm(spm, basis=2)),
        (["--feat", *feats, "--space", "native"], vx.load_feat(feats, space="native")),
        (["--afni", *buckets, "--name-regex", "[ab]"], vx.load_afni(buckets, name_regex="[ab]")),
        (
            ["--array", array, "--columns", "condition=y", "--transpose"],
            vx.load_array(array, columns={"condition": "y"}, transpose=True),
        ),
    ]:
        main(list(map(str, ["decode", *flags, "--model", "ridge", "--n-permutations", 0, "--out", tmp_path / "out"])))
        assert vx.load_result(tmp_path / "out") == vx.decode(patterns, model="ridge", n_permutations=0)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--spm a --feat b", "one kind of input"),
        ("--spm a --confounds b", "--confounds does not apply to --spm"),
        ("--feat a --basis 1", "--basis does not apply to --feat"),
        ("--afni a --basis 0 --variable x", "--variable does not apply"),
        ("--bids a --events b", "--events does not apply to --bids"),
        ("--bold a --events b --subject 1", "--subject does not apply"),
        ("--bold a --events b --spm-units secs", "without --spm-events"),
        ("--bold a --fsl-events b --afni-events c", "beside --fsl-events"),
        ("--bids a --select res", "KEY=LABEL"),
    ],
)
def test_a_flag_that_cannot_apply_is_an_error(tmp_path, capsys, flags, message):
    with pytest.raises(SystemExit):
        main(["decode", *flags.split(), "--out", str(tmp_path / "out")])
    assert message in capsys.readouterr().err
