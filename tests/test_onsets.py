import numpy as np
import pandas as pd
import pytest
from foreign import MASK, bold, said, save_mat, write
from hypothesis import given, settings
from hypothesis import strategies as st

import voxlight as vx
from voxlight.cli import main

DESIGNS = st.lists(
    st.lists(st.tuples(st.integers(0, 300), st.integers(0, 20), st.sampled_from(["a", "b_c"])), min_size=1, max_size=5),
    min_size=1,
    max_size=3,
)


def rows(tables):
    return [sorted(table[["onset", "duration", "trial_type"]].itertuples(index=False, name=None)) for table in tables]


def write_fsl(folder, runs):
    files = []
    for number, run in enumerate(runs, 9):
        for label in {label for *_, label in run}:
            lines = "".join(f"{onset}\t{duration}\t1\n" for onset, duration, own in run if own == label)
            files.append(write(folder / f"{label}_run{number}.txt", lines))
    return sorted(files)


def write_afni(folder, runs):
    files = []
    for label in ("a", "b_c"):
        lines = [" ".join([*(f"{on}:{length}" for on, length, own in run if own == label), "*"]) for run in runs]
        files.append(write(folder / f"{label}.1D", "\n".join(lines)))
    return files


def write_spm(folder, runs, version="5", step=1):
    files = []
    for number, run in enumerate(runs):
        names = sorted({label for *_, label in run})
        onsets, durations = ([np.array([e[i] / step for e in run if e[2] == name]) for name in names] for i in (0, 1))
        variables = {"names": names, "onsets": onsets, "durations": durations}
        files.append(save_mat(folder / f"{number}.mat", variables, version))
    return files


@settings(max_examples=20)
@given(design=DESIGNS, version=st.sampled_from(["5", "7.3"]))
def test_every_format_gives_back_the_design(tmp_path_factory, design, version):
    folder = tmp_path_factory.mktemp("timing")
    runs = [sorted((onset / 4, duration / 4, label) for onset, duration, label in run) for run in design]
    assert rows(vx.fsl_events(write_fsl(folder, runs))) == runs
    assert rows(vx.afni_events(write_afni(folder, runs))) == runs
    assert rows(vx.spm_events(write_spm(folder, runs, version, step=2), units="scans", tr=2)) == runs


def test_one_experiment_as_fsl_and_afni_have_it(shared_data):
    fsl, afni = shared_data / "formats/fsl/custom_timing_files", shared_data / "formats/afni/stimuli"
    ours = vx.fsl_events({"tone": fsl / "ev1.txt", "probe": fsl / "ev2.txt"})
    files = {"tone": afni / "tone_counting_onset_times.txt", "probe": afni / "tone_counting_probe_duration.txt"}
    assert rows(ours) == rows(vx.afni_events(files, duration_s=4))
    np.testing.assert_array_equal(ours[0].query("trial_type == 'probe'").onset, np.loadtxt(fsl / "ev2.txt")[:, 0])


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("# face\n30*5,3:12 50:2\n*\n", {}, [[(30, 12), (50, 2)], []]),
        ("4 *\n\n-1 8.5e0\n", {"duration_s": 0}, [[(4, 0)], [(8.5, 0)]]),
        ("4\n8\n", {"duration_s": {"a": 1}, "times": "local"}, [[(4, 1)], [(8, 1)]]),
        ("4*2 9x3\n", {"duration_s": "married"}, [[(4, 2), (9, 3)]]),
        ("4:1\n20:1\n31:1\n", {"times": "global", "run_lengths_s": [20, 20]}, [[(4, 1)], [(0, 1), (11, 1)]]),
        ("0\n1\n0\n0\n0\n1\n", {"times": "volumes", "run_lengths_s": [6, 6]}, [[(2, 2)], [(4, 2)]]),
    ],
)
def test_afnis_forms(tmp_path, text, options, expected):
    tables = vx.afni_events(write(tmp_path / "a.1D", text), **options)
    assert [[event[:2] for event in run] for run in rows(tables)] == expected


def test_empty_conditions_and_weights(tmp_path):
    texts = {"a": "4 2 1\n30 2 0.5\n50 2 0\n", "b": "0 0 0\n", "c": ""}
    tables = vx.fsl_events([write(tmp_path / f"{label}.txt", text) for label, text in texts.items()])
    assert tables[0].weight.tolist() == [1, 0.5]
    assert "height of 1" in said(vx.load_series(bold(), tables, mask=MASK), "warning")
    variables = {"names": [*"abc"], "onsets": [np.array([4.0, 9]), np.array([]), np.nan], "durations": [0.0] * 3}
    for version in ("5", "7.3"):
        path = save_mat(tmp_path / f"{version}.mat", variables, version)
        assert rows(vx.spm_events(path, units="secs")) == [[(4, 0, "a"), (9, 0, "a")]]


def test_runs_are_paired_by_name_or_a_shells_order_is_refused(tmp_path):
    runs = [[(10.0 + i, 2.0, "a"), (50.0, 2.0, "b_c")] for i in range(2)]
    named, plain = ([write(tmp_path / f"{stem}{n}.nii", bold(n)) for n in (10, 9)] for stem in ("run-", "scan"))
    fsl, afni = vx.fsl_events(write_fsl(tmp_path, runs)), vx.afni_events(write_afni(tmp_path, runs))
    series = vx.load_series(named, fsl, mask=MASK)
    assert [(run.key["run"], run.events.onset[0]) for run in series.runs] == [(9, 10), (10, 11)]
    for images, tables in ((plain, fsl), (named, afni)):
        with pytest.raises(vx.InputError, match="as a shell sorts them"):
            vx.load_series(images, tables, mask=MASK)


def test_faults(tmp_path):
    def afni(*texts, **options):
        return lambda: vx.afni_events([write(tmp_path / f"c{i}.1D", text) for i, text in enumerate(texts)], **options)

    uneven = {"names": ["a"], "onsets": [np.arange(3.0)], "durations": [np.ones(2)]}
    mat, one = save_mat(tmp_path / "c.mat", uneven, "5"), write(tmp_path / "one.txt", "0\n1\n")
    for read, message in [
        (afni("4\n8\n", duration_s=1), "single column.*times="),
        (afni("*\n*\n"), "hold no events"),
        (afni("4 8\n", duration_s={"c0": 1, "x": 2}), "no label 'x'"),
        (afni("4 8\n"), "without a duration"),
        (afni("4:1 8:1\n", duration_s=2), "does not apply"),
        (afni("4,5 8\n", duration_s=1), "Line 1.*'4,5'"),
        (afni("4:1 *\n", "4:1 *\n5:1 *\n"), "2 rows.*has 1"),
        (afni("4:1\n80:1\n", times="global", run_lengths_s=[30, 30]), "80 s.*60 s"),
        (lambda: vx.fsl_events(one), "not a three-column file"),
        (lambda: vx.fsl_events({"a": [one, mat], "b": tmp_path / "b.txt"}), "2 for 'a', 1 for 'b'"),
        (lambda: vx.spm_events(mat), "do not record"),
        (lambda: vx.spm_events(mat, units="scans"), "tr="),
        (lambda: vx.spm_events(mat, units="secs"), "3 onsets and 2 durations"),
        (lambda: vx.spm_events(one, units="secs"), "not a MATLAB file"),
    ]:
        with pytest.raises(vx.InputError, match=message):
            read()


def test_all_formats_give_one_result_from_the_command_line(tmp_path):
    runs = [[(6.0 + 16 * k + i, 2.0, ["a", "b_c"][(k + i) % 2]) for k in range(4)] for i in range(2)]
    images = [write(tmp_path / f"scan{i}.nii", bold(i)) for i in range(2)]
    tables = [pd.DataFrame(run, columns=["onset", "duration", "trial_type"]) for run in runs]
    expected = vx.decode(vx.load_series(images, tables).clean().estimate(), model="ridge", n_permutations=0)
    across = {own: [on + 80 * i for i, run in enumerate(runs) for on, _, x in run if x == own] for own in ("a", "b_c")}
    columns = [f"{own}={write(tmp_path / f'{own}.txt', chr(10).join(map(str, on)))}" for own, on in across.items()]
    for flags in (
        ["--fsl-events", *write_fsl(tmp_path, runs)],
        ["--afni-events", *columns, "--afni-times", "global", "--duration-s", "2"],
        ["--spm-events", *write_spm(tmp_path, runs), "--spm-units", "secs"],
    ):
        options = ["--model", "ridge", "--n-permutations", 0, "--out", tmp_path / "out"]
        main(list(map(str, ["decode", "--bold", *images, *flags, *options])))
        pd.testing.assert_frame_equal(vx.load_result(tmp_path / "out").predictions, expected.predictions)
