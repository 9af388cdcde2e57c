"""Time every public function and command on a small, a usual and a large input, beside the obvious script.

    python benchmarks/paths.py [WORD ...]           the cases whose names have one of the words, or all
    python benchmarks/paths.py --try [WORD ...]     only run each once on its small input
    python benchmarks/paths.py --profile NAME SIZE  where one case spends its time

Each case has a new process, so its cold call imports and loads the compiled kernels. Memory is the rise of the peak
during the large call. The exit status is 1 if a ratio is under its target, or time grows 1.5 times faster than the job.
"""

import cProfile
import logging
import pkgutil
import pstats
import subprocess
import sys
import tempfile
import warnings
from importlib import import_module
from pathlib import Path
from time import perf_counter

import cases
from printing import MISSED, header, held, ratio, row, spell


def timed(work):
    start = perf_counter()
    work()
    return perf_counter() - start


def best(work):
    """Time quick work again, as the machine's noise is then a large share."""
    first = timed(work)
    return first if first > 0.5 else min(first, timed(work), timed(work))


def megabytes(field):
    status = dict(line.split(":") for line in Path("/proc/self/status").read_text().splitlines())
    return int(status[field].split()[0]) / 1024


def run_command(work, folder):
    words = [sys.executable, "-m", "voxlight", *map(str, work.command)]
    done = subprocess.run(words, cwd=folder, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr


def measure(name, folder):
    make, target, growth = cases.CASES[name]
    seconds, cells = {}, []
    for size in 0.1, 1, 10:
        (place := folder / str(size)).mkdir()
        work = make(size, place)
        cells += [spell(timed(work.ours))] if size == 0.1 else []
        Path("/proc/self/clear_refs").write_text("5")
        before = megabytes("VmRSS")
        seconds[size] = best(work.ours)
        memory = megabytes("VmHWM") - before
        if size == 1:
            continue
        if size == 0.1 and work.peer:
            work.peer()
        versus = f", {ratio(name, best(work.peer) / work.peer_share / seconds[size], target)}" if work.peer else ""
        command = spell(timed(lambda: run_command(work, place))) if work.command else ""  # noqa: B023
        cells += [spell(seconds[size]) + versus, command]
    grown = seconds[10] / seconds[1]
    row(name, work.shape, *cells, held(name, f"{grown:.1f} ({growth})", grown <= 1.5 * growth), f"{memory:,.0f} MB")


def try_once(name, folder):
    work = cases.CASES[name][0](0.1, folder)
    for each in filter(None, (work.ours, work.peer)):
        each()
    if work.command:
        run_command(work, folder)
    print(name, "runs", flush=True)


def profile(name, size, folder):
    make = cases.CASES[name][0]
    (folder / "warm").mkdir()
    make(0.1, folder / "warm").ours()
    work = make(float(size), folder)
    with cProfile.Profile() as profiler:
        work.ours()
    pstats.Stats(profiler).sort_stats("cumulative").print_stats(30)


def main(words):
    logging.getLogger("voxlight").setLevel(logging.ERROR)
    warnings.simplefilter("ignore")
    mode = words.pop(0) if words and words[0].startswith("--") else None
    modules = [each.name for each in pkgutil.iter_modules(cases.__path__)]
    for module in [words[0].partition(".")[0]] if mode in ("--one", "--profile") else modules:
        import_module(f"cases.{module}")
    names = [name for name in cases.CASES if not words or any(word in name for word in words)]
    if mode is None:
        header("Case", "Large input", "Cold", "Small, ratio", "Command", "Large, ratio", "Command", "Growth", "Memory")
        MISSED.extend(name for name in names if subprocess.call([sys.executable, __file__, "--one", name]))
        return f"Missed: {', '.join(MISSED)}" if MISSED else 0
    for name in names if mode == "--try" else words[:1]:
        with tempfile.TemporaryDirectory() as folder:
            {"--one": measure, "--try": try_once, "--profile": profile}[mode](
                name, *words[1:2] * (mode == "--profile"), Path(folder)
            )
    return int(bool(MISSED))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
