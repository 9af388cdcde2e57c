import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from studies import COMMAND, DATA, DECODE, result, write_bids, write_study

import voxlight as vx
from voxlight.cli import main
from voxlight.study import catalogue
from voxlight.study.validation import function_of

GROUP = '[groups.faces]\ncall = "group"\n'
SECOND = '[analyses.other]\ncall = "decode"\nmodel = "gnb"\nn_permutations = 0\n'


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished")
    write_bids(folder / "bids")
    run = vx.run_study(write_study(folder, DATA, DECODE, SECOND, GROUP), workers=1)
    assert (run.failed, len(run.done)) == ({}, 10)
    return folder


@pytest.fixture
def copy(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "moved")


@pytest.fixture
def fresh(finished, tmp_path):
    shutil.copytree(finished / "bids", tmp_path / "bids")
    return tmp_path


def test_a_study_gives_what_the_api_does(finished):
    own = {}
    for subject in ("01", "02", "03"):
        series = vx.load_bids(finished / "bids", subject=subject, mask=finished / "bids/mask.nii.gz")
        own[subject] = vx.decode(series.clean().estimate(), model="ridge", n_permutations=19)
        np.testing.assert_array_equal(result(finished, subject, "faces").null, own[subject].null)
        pd.testing.assert_frame_equal(result(finished, subject, "faces").decisions, own[subject].decisions)
    assert result(finished, None, "faces").answer == vx.group(own).answer


def test_each_figure_has_its_table(finished):
    figures = list((finished / "out").rglob("*.svg"))
    assert len(figures) >= 7
    assert all(len(pd.read_csv(figure.with_suffix(".tsv"), sep="\t")) for figure in figures)


def test_only_what_depends_on_a_change_is_redone(copy):
    study = copy / "study.toml"
    assert vx.run_study(study).done == []
    study.write_text(study.read_text().replace('"gnb"', '"lda"'))
    assert vx.run_study(study).done == ["sub-01 other", "sub-02 other", "sub-03 other"]
    events = copy / "bids/sub-02/func/sub-02_task-x_run-1_events.tsv"
    table = pd.read_csv(events, sep="\t")
    table.assign(onset=table.onset + 0.5).to_csv(events, sep="\t", index=False)
    assert set(vx.run_study(study).done) == {"sub-02 faces", "sub-02 other", "sub-02 quality", "group faces"}
    (copy / "out/sub-03/sub-03_desc-other/result.npz").unlink()
    assert vx.run_study(study).done == ["sub-03 other"]


def test_one_subjects_fault_stops_no_other_and_shows_in_the_status(copy, capsys):
    (copy / "bids/sub-01/func/sub-01_task-x_run-2_events.tsv").write_text(
        "onset\tduration\ttrial_type\nsoon\t1\tface\n"
    )
    shutil.rmtree(copy / "out/sub-03")
    with pytest.raises(SystemExit) as stopped:
        main(["run", str(copy / "study.toml")])
    assert stopped.value.code == 1
    assert "sub-01 faces" in capsys.readouterr().err
    assert result(copy, "03", "faces").accuracy > 0.5
    assert "run-2_events.tsv" in (copy / "out/report.html").read_text()


def test_check_finds_all_faults_and_writes_nothing(fresh):
    (fresh / "bids/sub-01/func/sub-01_task-x_run-2_events.tsv").unlink()
    (fresh / "bids/sub-03/func/sub-03_task-x_run-1_bold.nii").write_bytes(b"not an image")
    found = vx.check_study(write_study(fresh, DATA, DECODE))
    assert len(found.faults) == 2
    assert "sub-01" in found.faults[0]
    assert "sub-03" in found.faults[1]
    assert found.designs["sub-02 faces"]["counts"].shape == (2, 4)
    assert not (fresh / "out").exists()


@pytest.mark.slow
def test_two_runs_on_one_folder_share_the_work(fresh, finished):
    study = write_study(fresh, DATA, DECODE)
    command = [*COMMAND, "run", str(study), "--subject", "1", "2", "--workers", "1"]
    runs = [subprocess.Popen(command, stdout=subprocess.PIPE, text=True) for _ in range(2)]
    assert sum(int(run.communicate()[0].split()[0]) for run in runs) == 4
    assert [run.returncode for run in runs] == [0, 0]
    assert not (fresh / "out/sub-03").exists()
    for subject in ("01", "02"):
        np.testing.assert_array_equal(result(fresh, subject, "faces").null, result(finished, subject, "faces").null)


def test_files_by_pattern_give_the_result_of_bids(fresh, finished):
    stem = "bids/sub-{subject}/func/*"
    data = f'[data]\ncall = "load_series"\nbold = "{stem}.nii"\nevents = "{stem}.tsv"\nmask = "bids/mask.nii.gz"\n'
    assert vx.run_study(write_study(fresh, data, DECODE), subjects=[2]).failed == {}
    np.testing.assert_array_equal(result(fresh, "02", "faces").null, result(finished, "02", "faces").null)


def test_init_writes_a_study_that_checks_and_replaces_none(fresh, monkeypatch):
    monkeypatch.chdir(fresh)
    main(["init", "bids"])
    found = vx.check_study("study.toml", subjects=[1])
    assert found.faults == []
    assert sorted(found.designs["sub-01 searchlight"]["counts"].index) == ["face", "house"]
    (fresh / "study.toml").write_text("mine")
    with pytest.raises(SystemExit):
        main(["init", "bids"])
    assert (fresh / "study.toml").read_text() == "mine"


@pytest.mark.parametrize(
    ("table", "hint"),
    [
        (DECODE + "n_permutatoins = 5", "'n_permutations'"),
        (DECODE.replace("analyses", "analysis"), "'analyses'"),
        (DECODE.replace('"decode"', '"decod"'), "'decode'"),
        (DECODE + 'of = "@estimat"', "'@estimate'"),
    ],
)
def test_a_mistyped_key_names_the_nearest(fresh, table, hint):
    with pytest.raises(vx.InputError, match=f"mean {hint}"):
        vx.run_study(write_study(fresh, DATA, table))


@pytest.mark.parametrize("options", ['call = "load_result"', "call = \"decode\"\nmodel = \"open('made', 'w')\""])
def test_a_study_file_is_not_executed(fresh, monkeypatch, options):
    monkeypatch.chdir(fresh)
    with pytest.raises(vx.InputError, match=r"\[analyses.x\]"):
        vx.run_study(write_study(fresh, DATA, f"[analyses.x]\n{options}"))
    assert not (fresh / "made").exists()


def test_every_call_is_in_the_api():
    assert all(callable(function_of(call)) for call in {**catalogue.STEPS, **catalogue.ANALYSES, **catalogue.GROUPS})


def test_a_result_shows_its_answer_and_a_figure_in_a_notebook(finished):
    shown = result(finished, "01", "faces")._repr_html_()
    assert shown.count("<img") == 1
    assert "<script" not in shown
