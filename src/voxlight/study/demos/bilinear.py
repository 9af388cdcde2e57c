"""The bilinear demo: of two simulated subjects, only one has an initial dip."""

from pathlib import Path

import voxlight as vx
from voxlight.io.output_formats import map_files
from voxlight.report.page import Section, Table
from voxlight.report.wording import p_text
from voxlight.results.bilinear import BilinearResult
from voxlight.study.demos.running import Demo, Results, files_of
from voxlight.study.demos.saving import save_demo

_DIPS = {"with-dip": 0.6, "without-dip": 0.0}


def simulate(seed: int) -> dict[str, bytes]:
    """Give each subject's task and localiser runs."""
    files: dict[str, bytes] = {}
    for number, (name, dip) in enumerate(_DIPS.items()):
        simulated = vx.simulate_dip(dip=dip, seed=2 * seed + number)
        files |= files_of(simulated.task, f"{name}/task") | files_of(simulated.localizer, f"{name}/localizer")
    return files | map_files("mask", simulated.task.mask)


def conclude(results: Results, out: Path, seed: int) -> tuple[BilinearResult, str]:
    """Save each subject's result, and at the top that of the subject with a dip, beside the other's time courses."""
    from voxlight.report.bilinear import time_figure

    subjects, rows = results["bilinear"], []
    for name, result in subjects.items():
        result.save(out / "subjects" / name)
        rows.append([name, f"{result.auc:.3f}", f"{result.spatial_auc:.3f}", p_text(result.dip["p_value"])])
    recovered = all(result.has_dip == bool(_DIPS[name]) for name, result in subjects.items())
    sentence = (
        f"The subjects were {'' if recovered else 'not '}told apart: the p of a dip is {rows[0][-1]} in the one who "
        f"has a dip, and {rows[1][-1]} in the one who has none."
    )
    text = (
        f"These data are simulated, so the answer is known. {sentence} The later sections are on the subject "
        "with a dip, and both reports are in the folder subjects."
    )
    table = Table(["Subject", "AUC", "Spatial-only AUC", "p of a dip"], rows)
    other = time_figure(subjects["without-dip"].time_course, "The subject without a dip. ")
    extra = {name: result.dip for name, result in subjects.items()} | {"recovered": recovered}
    save_demo(subjects["with-dip"], out, Section("The planted dip", text, [table, other]), {"planted_dip": extra})
    return subjects["with-dip"], sentence


DEMO = Demo(BilinearResult, 1000, "The data were simulated, with a separate localiser run.", simulate, conclude)
