"""The whole-brain demo: elimination in simulated subjects finds the areas planted for both classes, and for one."""

from pathlib import Path

import voxlight as vx
from voxlight.io.output_formats import map_files
from voxlight.report.page import Section, Table
from voxlight.results.areas import SharedAreas
from voxlight.study.demos.running import Demo, Results, files_of
from voxlight.study.demos.saving import save_demo


def simulate(seed: int) -> dict[str, bytes]:
    """Give each subject's runs, and the masks of the brain and the areas."""
    simulated, files = vx.simulate_areas(seed=seed), dict[str, bytes]()
    for name, runs in simulated.subjects.items():
        files |= files_of(runs, name)
    for name, image in simulated.areas.items():
        files |= map_files(f"areas/{name.replace(' ', '_')}", image)
    return files | map_files("mask", runs.mask)


def conclude(results: Results, out: Path, seed: int) -> tuple[SharedAreas, str]:
    """Save each subject's result, and then the group's."""
    for subject, own in results["elimination"].items():
        own.save(out / "subjects" / f"sub-{subject}")
    result, truth = results["groups.areas"][None], vx.simulate_areas(n_subjects=1, n_runs=2, seed=seed).truth
    found = {area: tuple(sorted(result.classes_by_area.get(area, ()))) for area in truth}
    n_right = sum(found[area] == classes for area, classes in truth.items())
    sentence = (
        f"The planted areas were {'' if found == truth else 'not '}recovered: {n_right} of {len(truth)} areas were "
        "found for just the classes that they were planted for."
    )
    rows = [[area, *(", ".join(own) or "neither" for own in (true, found[area]))] for area, true in truth.items()]
    text = (
        f"These data are simulated, so the answer is known. {sentence} The early visual area responds most, "
        "but to both classes alike. Each subject's own report is in the folder subjects."
    )
    section = Section("The planted areas", text, [Table(["Area", "Planted for", "Found for"], rows)])
    save_demo(result, out, section, {"planted_areas": {"planted": truth, "found": found, "recovered": found == truth}})
    return result, sentence


_ORIGIN = "The data were simulated, with areas for both classes, for one, and for neither."
DEMO = Demo(SharedAreas, 1000, _ORIGIN, simulate, conclude)
