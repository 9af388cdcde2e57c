"""Whatever stops a searchlight, the result is that of an uninterrupted run on one thread."""

import errno
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest
from distributed import Client, LocalCluster
from studies import COMMAND, DATA, result, write_bids, write_study

import voxlight as vx
from voxlight.cli import main
from voxlight.engine.tiles import TileFile

pytestmark = pytest.mark.slow
SEARCHLIGHT = '[analyses.map]\ncall = "searchlight"\nradius_mm = 7\nn_permutations = 300\n'


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    """The data's folder, and the result."""
    root = tmp_path_factory.mktemp("whole") / "bids"
    write_bids(root, 1, shape=(18, 18, 16))
    patterns = vx.load_bids(root, mask=root / "mask.nii.gz").clean().estimate()
    return root, vx.searchlight(patterns, radius_mm=7, n_permutations=300, workers=1)


@pytest.fixture
def study(whole, tmp_path):
    shutil.copytree(whole[0], tmp_path / "bids")
    return write_study(tmp_path, DATA, SEARCHLIGHT)


def assert_identical(study, whole):
    own = result(study.parent, "01", "map")
    for name in ("accuracy", "p_value", "p_fwe", "chance"):
        np.testing.assert_array_equal(getattr(own, name), getattr(whole[1], name))


def tiles(study):
    return set((study.parent / "out/.voxlight").glob("*/*/*.npz"))


def wait_for(condition):
    deadline = time.monotonic() + 180
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.002)


def finish(study, monkeypatch):
    """Run to the end, and give the tiles that it took."""
    written, write = set(), TileFile.write
    monkeypatch.setattr(TileFile, "write", lambda self, content: (written.add(self.path), write(self, content)))
    assert vx.run_study(study, workers=2).failed == {}
    return written


def test_after_kills_and_a_truncated_tile(study, whole, monkeypatch):
    for n_tiles in (1, 3):
        with subprocess.Popen([*COMMAND, "run", str(study), "--workers", "1"]) as run:
            wait_for(lambda n=n_tiles: len(tiles(study)) >= n or run.poll() is not None)
            run.kill()
        assert run.returncode == -signal.SIGKILL
    damaged, *kept = sorted(tiles(study))
    damaged.write_bytes(damaged.read_bytes()[:-100])
    redone = finish(study, monkeypatch)
    assert damaged in redone
    assert kept
    assert not redone.intersection(kept)
    assert_identical(study, whole)
    assert not tiles(study)


def test_after_kills_while_the_result_and_the_pages_are_saved(study, whole):
    """Each run kills itself at a later rename of a file in the subject's folder: of the result, and of its page."""
    code = (
        "import os, sys, voxlight as vx\n"
        "replace = os.replace\n"
        "os.replace = lambda a, b: os.kill(os.getpid(), 9) if str(b).endswith(sys.argv[2]) else replace(a, b)\n"
        "vx.run_study(sys.argv[1])"
    )
    for target in ("sub-01_desc-map/summary.json", "sub-01/report.html"):
        assert subprocess.call([sys.executable, "-c", code, study, target]) == -signal.SIGKILL
    run = vx.run_study(study)
    assert (run.done, run.failed) == ([], {})
    assert "map" in (study.parent / "out/sub-01/report.html").read_text()
    assert_identical(study, whole)


def test_after_a_full_disk(study, whole, monkeypatch):
    write = Path.write_bytes

    def fill(path, content):
        if path.suffix == ".part" and len(tiles(study)) == 2:
            write(path, content[:50])
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return write(path, content)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_bytes", fill)
        assert "No space left" in vx.run_study(study, workers=1).failed["sub-01 map"]
    kept = tiles(study)
    assert len(kept) == 2
    assert not finish(study, monkeypatch) & kept
    assert_identical(study, whole)


def test_after_a_dask_worker_is_killed(study, whole):
    options = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster, Client(cluster) as client:
        before = set(client.run(os.getpid).values())

        def kill():
            wait_for(lambda: tiles(study))
            os.kill(min(before), signal.SIGKILL)

        killer = threading.Thread(target=kill)
        killer.start()
        main(["run", str(study), "--scheduler", cluster.scheduler_address])
        killer.join()
        client.wait_for_workers(2)
        assert len(before - set(client.run(os.getpid).values())) == 1
    assert_identical(study, whole)
