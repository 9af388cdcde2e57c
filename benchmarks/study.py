"""Time a study with nothing to do, and a searchlight on two Dask workers beside two threads.

    python benchmarks/study.py

The driver's cost is the processor time of this process, which holds the client and the scheduler, less what they
take when idle.
"""

import logging
import shutil
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from distributed import Client, LocalCluster
from printing import MISSED, header, row
from workloads import simulated

import voxlight as vx
from voxlight.engine.tiles import Scores

N_SUBJECTS, N_CENTERS = 30, 10_000
STUDY = """
[data]
call = "load_series"
bold = "sub-{subject}/*_bold.nii.gz"
events = "sub-{subject}/*_events.tsv"
[analyses.faces]
call = "decode"
n_permutations = 0
[groups.faces]
call = "group"
"""


def clocks(work):
    """Give the wall time and this process's processor time."""
    wall, own = time.perf_counter(), time.process_time()
    work()
    return time.perf_counter() - wall, time.process_time() - own


def nothing_to_do(folder):
    """Time the whole command, once the study is done."""
    vx.simulate_bold(shape=(10, 10, 8)).write(folder / "sub-01")
    for number in range(2, N_SUBJECTS + 1):
        shutil.copytree(folder / "sub-01", folder / f"sub-{number:02d}")
    (folder / "study.toml").write_text(STUDY)
    command = [sys.executable, "-m", "voxlight", "run"]
    run = partial(subprocess.run, command, cwd=folder, check=True, capture_output=True)
    run()
    seconds = min(clocks(run)[0] for _ in range(3))
    row(f"Nothing to do, {N_SUBJECTS} subjects of 12 runs", f"{seconds:.2f} s (under 2 s)")
    MISSED.extend(["nothing to do"] * (seconds >= 2))


def on_dask():
    """Time the same warm searchlight both ways."""
    search = partial(vx.searchlight, simulated((1, 1), N_CENTERS))
    warm = partial(vx.searchlight, simulated((1, 1), 1000))
    warm(workers=2)
    threads, _ = clocks(partial(search, workers=2))
    unpack, tiles = Scores.unpack, []
    Scores.unpack = lambda content: tiles.append(1) or unpack(content)
    with LocalCluster(n_workers=2, threads_per_worker=1, dashboard_address=None) as cluster, Client(cluster) as client:
        warm(workers=client)
        tiles.clear()
        dask, driver = clocks(partial(search, workers=client))
        idle, ticking = clocks(partial(time.sleep, 3))
    driver -= dask * ticking / idle
    row("Two threads; two Dask workers", f"{threads:.1f} s; {dask:.1f} s: {threads / dask:.0%} (85%)")
    row("A tile on the driver; on a worker", f"{1e3 * driver / len(tiles):.1f} ms; {2e3 * threads / len(tiles):.0f} ms")
    row("Workers that one driver can feed", f"{2 * threads / driver:.0f}")
    MISSED.extend(["Dask"] * (threads / dask < 0.85))


if __name__ == "__main__":
    logging.getLogger("voxlight").setLevel(logging.ERROR)
    header("Case", "Measured (target)")
    with tempfile.TemporaryDirectory() as place:
        nothing_to_do(Path(place))
    on_dask()
    sys.exit(f"Missed: {', '.join(MISSED)}" if MISSED else 0)
