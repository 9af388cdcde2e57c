"""The symptoms demo: a simulated cohort, from its time series to the group's report."""

from dataclasses import asdict, dataclass
from pathlib import Path

import voxlight as vx
from voxlight.io.output import write_folder
from voxlight.io.output_formats import map_files, tsv_bytes
from voxlight.report.page import Section
from voxlight.report.wording import ALPHA
from voxlight.results.symptoms import SymptomsResult
from voxlight.study.demos.running import Demo, Results, files_of
from voxlight.study.demos.saving import save_demo

FACE_AREA, CONTROL_AREA = "face area", "control area"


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


def simulate(seed: int) -> dict[str, bytes]:
    """Give each subject's task and localiser runs, and what the subjects share."""
    cohort = vx.simulate_cohort(seed=seed)
    files = {"participants.tsv": tsv_bytes(cohort.participants)}
    for name, runs in cohort.tasks.items():
        files |= files_of(runs, f"{name}/task") | files_of(cohort.localizers[name], f"{name}/localizer")
    for name, image in {"mask": runs.mask, "control_area": cohort.control_area, "anatomy": cohort.anatomy}.items():
        files |= map_files(name, image)
    return files


def compare(result: SymptomsResult) -> Recovery:
    """Compare the significant correlations with the planted one."""
    found = (
        result.table[result.table["score"] == "severity"].set_index("region")[["accuracy_p_fwe", "univariate_p_fwe"]]
        < ALPHA
    )
    accuracy, univariate = map(bool, found.loc[FACE_AREA])
    return Recovery(accuracy, univariate, bool(found.loc[CONTROL_AREA].any()))


def conclude(results: Results, out: Path, seed: int) -> tuple[SymptomsResult, str]:
    """Save each subject's markers and the participants, for trying the group commands, and then the result."""
    write_folder(out / "subjects", {"participants.tsv": (out / "data" / "participants.tsv").read_bytes()})
    for subject, markers in results["markers"].items():
        markers.save(out / "subjects" / f"sub-{subject}")
    result = results["groups.symptoms"][None]
    recovery = compare(result)
    text = f"The simulated patterns in the face area grow less reliable with severity. {recovery.sentence}"
    extra = {"planted_link": asdict(recovery) | {"recovered": recovery.recovered}}
    save_demo(result, out, Section("The planted link", text), extra)
    return result, recovery.sentence


_ORIGIN = (
    "The data were simulated. The face area and the area of hypoactivation came from separate localiser runs, by the "
    "contrast of faces with houses in controls and between the groups, with clusters formed at p < 0.01 and their "
    "size tested by 1,000 permutations."
)
DEMO = Demo(SymptomsResult, 200, _ORIGIN, simulate, conclude)
