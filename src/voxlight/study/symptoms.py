"""The symptoms demo: a simulated cohort, from its time series to the group's report."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import voxlight as vx
from voxlight.data.errors import InputError
from voxlight.data.notes import Note
from voxlight.engine.threads import map_in_threads
from voxlight.engine.workers import count_workers
from voxlight.io.output import write_folder
from voxlight.io.output_formats import tsv_bytes
from voxlight.report.page import Section
from voxlight.report.wording import ALPHA
from voxlight.results.markers import Markers
from voxlight.results.saving import check_destination
from voxlight.results.symptoms import SymptomsResult
from voxlight.simulate.bold import SimulatedBold
from voxlight.simulate.cohort import FACE_TASKS, SimulatedCohort, simulate_cohort
from voxlight.study.saving import save_demo

N_PERMUTATIONS = 200
FACE_AREA, CONTROL_AREA = "face area", "control area"


@dataclass(frozen=True, eq=False)
class Outcome:
    """What the demo made."""

    cohort: SimulatedCohort
    markers: dict[str, Markers]
    result: SymptomsResult


@dataclass(frozen=True)
class Recovery:
    """Which correlations with severity were significant. Only the first was planted."""

    accuracy_in_face_area: bool
    univariate_in_face_area: bool
    anything_in_control_area: bool

    @property
    def recovered(self) -> bool:
        """Whether the planted one was found, and no other."""
        return self.accuracy_in_face_area and not (self.univariate_in_face_area or self.anything_in_control_area)

    @property
    def sentence(self) -> str:
        """The comparison in words."""
        found = ["was found" if flag else "was not found" for flag in vars(self).values()]
        return (
            f"The planted link was {'' if self.recovered else 'not '}recovered at FWE < {ALPHA}: a correlation with "
            f"severity {found[0]} for accuracy in the face area, {found[1]} for its mean activation, and {found[2]} "
            "in the control area."
        )


def analyse(*, n_permutations: int, seed: int, workers: int | None) -> Outcome:
    """Find regions in the localiser runs, measure them in the task runs, and relate the measures to the scores."""
    cohort, count = simulate_cohort(seed=seed), count_workers(workers)
    rois = _find_regions(cohort, {"correction": "size", "n_permutations": 1000, "seed": seed, "workers": count})
    options = {"rois": rois, "radii_voxels": (2, 3, 4), "n_permutations": n_permutations, "seed": seed, "workers": 1}
    classes = {"face": list(FACE_TASKS), "house": ["house"]}
    tasks = (lambda runs=runs: vx.markers(_load(runs), classes=classes, **options) for runs in cohort.tasks.values())
    title = f"Measuring {len(cohort.tasks)} simulated subjects"
    with map_in_threads(tasks, len(cohort.tasks), count, title, 4.0 * len(cohort.tasks)) as measured:
        markers = dict(zip(cohort.tasks, measured, strict=True))
    result = vx.symptoms(
        markers,
        cohort.participants,
        ["severity", "social"],
        nuisance=["motion", "age", "iq", "snr"],
        by="group",
        among="patient",
        anatomy=cohort.anatomy,
        correction="cluster",
        seed=seed,
        workers=count,
    )
    text = (
        "The data were simulated. The face area and the area of hypoactivation came from separate localiser runs, by "
        "the contrast of faces with houses in controls and between the groups, with clusters formed at p < 0.01 and "
        "their size tested by 1,000 permutations."
    )
    return Outcome(cohort, markers, replace(result, notes=(Note("method", "input", text), *result.notes)))


def _load(runs: SimulatedBold) -> Any:
    return vx.load_series(runs.bold, runs.events, mask=runs.mask)


def _find_regions(cohort: SimulatedCohort, options: dict[str, Any]) -> dict[str, Any]:
    people = cohort.participants
    maps = {
        name: vx.mean_difference(_load(runs).clean().estimate(), classes=["face", "house"])
        for name, runs in cohort.localizers.items()
    }
    controls = {name: maps[name] for name in people["participant_id"][people["group"] == "control"]}
    tests = {FACE_AREA: vx.group(controls, **options), "hypoactivation": vx.compare_groups(maps, people, **options)}
    rois = {name: next(iter(found.values())) for name, test in tests.items() if (found := test.regions(sign=1))}
    if FACE_AREA not in rois:
        raise InputError("With this seed the localiser found no face area. Try another --seed.")
    return rois | {CONTROL_AREA: cohort.control_area}


def compare(result: SymptomsResult) -> Recovery:
    """Compare the significant correlations with the planted one."""
    found = (
        result.table[result.table["score"] == "severity"].set_index("region")[["accuracy_p_fwe", "univariate_p_fwe"]]
        < ALPHA
    )
    accuracy, univariate = map(bool, found.loc[FACE_AREA])
    return Recovery(accuracy, univariate, bool(found.loc[CONTROL_AREA].any()))


def check(out: Path) -> None:
    """Refuse a folder that the result could not be saved in."""
    check_destination(SymptomsResult, out)


def save(outcome: Outcome, out: Path) -> Recovery:
    """Save each subject's markers and the participants, for trying the group commands, and then the result."""
    write_folder(out / "subjects", {"participants.tsv": tsv_bytes(outcome.cohort.participants)})
    for name, markers in outcome.markers.items():
        markers.save(out / "subjects" / name)
    recovery = compare(outcome.result)
    text = f"The simulated patterns in the face area grow less reliable with severity. {recovery.sentence}"
    extra = {"planted_link": asdict(recovery) | {"recovered": recovery.recovered}}
    save_demo(outcome.result, out, Section("The planted link", text), extra)
    return recovery
