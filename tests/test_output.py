"""Folders are written whole or not at all, and other people's files are left alone."""

import csv
import io
import json
import os
import stat

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from voxlight import InputError
from voxlight.io.output import MANIFEST, check_folder, checksum, write_folder
from voxlight.io.output_formats import tsv_bytes

OLD = {"map": b"old map", "stale": b"old only", "summary": b"old summary"}
NEW = {"map": b"new map", "fresh": b"new only", "summary": b"new summary"}


def contents(folder):
    return {str(p.relative_to(folder)): p.is_file() and p.read_bytes() for p in folder.rglob("*")}


def visible(folder):
    return {name: content for name, content in contents(folder).items() if name != MANIFEST}


def fail_at(monkeypatch, function, step, error, *, after=False):
    """Make one call of an os function raise, before or after it has had its effect."""
    real, calls = getattr(os, function), iter(range(1000))

    def faulty(*arguments):
        if next(calls) != step:
            return real(*arguments)
        if after:
            real(*arguments)
        raise error

    monkeypatch.setattr(os, function, faulty)


def test_a_second_write_leaves_nothing_stale_and_keeps_the_users_files(tmp_path):
    write_folder(tmp_path, OLD)
    (tmp_path / "notes.txt").write_bytes(b"mine")
    write_folder(tmp_path, NEW)
    assert visible(tmp_path) == NEW | {"notes.txt": b"mine"}


def test_sets_with_different_manifests_share_a_folder(tmp_path):
    write_folder(tmp_path, {"input": b"data"}, manifest=".other")
    write_folder(tmp_path, NEW)
    assert (tmp_path / "input").read_bytes() == b"data"


def test_an_edited_file_that_is_no_longer_written_is_kept(tmp_path):
    write_folder(tmp_path, OLD)
    (tmp_path / "stale").write_bytes(b"edited")
    write_folder(tmp_path, NEW)
    assert visible(tmp_path) == NEW | {"stale": b"edited"}


@pytest.mark.parametrize("write", [write_folder, check_folder])
@pytest.mark.parametrize("obstacle", ["own", "edited", "folder", "link", "manifest"])
def test_files_that_voxlight_did_not_write_are_never_replaced(tmp_path, write, obstacle):
    write_folder(tmp_path, OLD)
    name = {"edited": "map", "manifest": MANIFEST}.get(obstacle, "fresh")
    if obstacle == "folder":
        (tmp_path / name).mkdir()
    elif obstacle == "link":
        (tmp_path / name).symlink_to(tmp_path / "nowhere")
    else:
        (tmp_path / name).write_bytes(b"mine")
    before = contents(tmp_path)
    with pytest.raises(InputError, match=f"'{name}', which voxlight did not write"):
        write(tmp_path, NEW)
    assert contents(tmp_path) == before


def test_a_manifest_cannot_claim_files_outside_its_folder(tmp_path):
    (tmp_path / "thesis").write_bytes(b"mine")
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / MANIFEST).write_text(json.dumps({"sha256": {"../thesis": checksum(b"mine")}}))
    write_folder(tmp_path / "out", NEW)
    assert (tmp_path / "thesis").read_bytes() == b"mine"


@pytest.mark.parametrize("after", [False, True])
@pytest.mark.parametrize(("function", "step"), [("fsync", 0), ("fsync", 3), *(("replace", i) for i in range(8))])
def test_ctrl_c_at_any_step_keeps_the_earlier_files(tmp_path, monkeypatch, function, step, after):
    write_folder(tmp_path, OLD)
    before = contents(tmp_path)
    fail_at(monkeypatch, function, step, KeyboardInterrupt(), after=after)
    with pytest.raises(KeyboardInterrupt):
        write_folder(tmp_path, NEW)
    assert contents(tmp_path) == before


def test_a_full_disk_leaves_no_folder(tmp_path, monkeypatch):
    fail_at(monkeypatch, "fsync", 2, OSError(28, "No space left on device"))
    with pytest.raises(InputError, match="No space left"):
        write_folder(tmp_path / "a" / "b", NEW)
    assert contents(tmp_path) == {}


def test_the_last_file_is_only_ever_seen_with_its_whole_set(tmp_path, monkeypatch):
    write_folder(tmp_path, OLD)
    real, seen = os.replace, []

    def watched(source, target):
        real(source, target)
        seen.append({p.name: p.read_bytes() for p in tmp_path.iterdir() if not p.name.startswith(".")})

    monkeypatch.setattr(os, "replace", watched)
    write_folder(tmp_path, NEW)
    assert [state for state in seen if "summary" in state] == [NEW]


def test_checking_leaves_nothing_behind(tmp_path):
    check_folder(tmp_path / "a" / "b", NEW)
    assert contents(tmp_path) == {}


@pytest.mark.parametrize("folder", ["file", "file/below"])
def test_a_file_is_not_a_folder(tmp_path, folder):
    (tmp_path / "file").write_bytes(b"mine")
    with pytest.raises(InputError, match="Cannot write to"):
        check_folder(tmp_path / folder, NEW)


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions")
def test_files_get_the_usual_permissions(tmp_path):
    (tmp_path / "usual").touch()
    write_folder(tmp_path, NEW)
    assert stat.S_IMODE((tmp_path / "map").stat().st_mode) == stat.S_IMODE((tmp_path / "usual").stat().st_mode)


@given(st.lists(st.text("=+-@'\"\t\r\n a1é", min_size=1), min_size=1, max_size=4, unique=True))
def test_tsv_keeps_text_and_starts_no_formula(names):
    table = pd.DataFrame(dict.fromkeys(names, names), index=names)
    rows = list(csv.reader(io.StringIO(tsv_bytes(table).decode(), newline=""), delimiter="\t"))
    expected = [["class", *names], *([name] * (len(names) + 1) for name in names)]
    for row, texts in zip(rows, expected, strict=True):
        for cell, text in zip(row, texts, strict=True):
            assert cell in (text, f"'{text}")
            assert not cell.lstrip().startswith(("=", "+", "-", "@")) or cell[1:].isdigit()
