"""The bilinear demo: of two simulated subjects, only one has an initial dip."""

from dataclasses import dataclass, replace
from pathlib import Path

import voxlight as vx
from voxlight.data.notes import Note
from voxlight.report.page import Section, Table
from voxlight.report.wording import p_text
from voxlight.results.bilinear import BilinearResult
from voxlight.results.saving import check_destination
from voxlight.simulate.dip import CLASSES
from voxlight.study.saving import save_demo

N_PERMUTATIONS = 1000
_DIPS = {"with-dip": 0.6, "without-dip": 0.0}
_ORIGIN = Note("method", "input", "The data were simulated, with a separate localiser run.")


@dataclass(frozen=True, eq=False)
class Outcome:
    """Each subject's result."""

    subjects: dict[str, BilinearResult]

    @property
    def result(self) -> BilinearResult:
        """That of the subject with a dip."""
        return self.subjects["with-dip"]

    @property
    def recovered(self) -> bool:
        """Whether a dip was found in just the subject who has one."""
        return all(result.has_dip == bool(_DIPS[name]) for name, result in self.subjects.items())

    @property
    def sentence(self) -> str:
        """The comparison in words."""
        with_dip, without = (p_text(result.dip["p_value"]) for result in self.subjects.values())
        return (
            f"The subjects were {'' if self.recovered else 'not '}told apart: the p of a dip is {with_dip} in the one "
            f"who has a dip, and {without} in the one who has none."
        )


def check(out: Path) -> None:
    """Refuse a folder that the result could not be saved in."""
    check_destination(BilinearResult, out)


def analyse(*, n_permutations: int, seed: int, workers: int | None) -> Outcome:
    """Find each subject's region in its localiser run, and fit the trials there."""
    subjects = {}
    for number, (name, dip) in enumerate(_DIPS.items()):
        simulated = vx.simulate_dip(dip=dip, seed=2 * seed + number)
        task, localizer = (vx.load_series(runs.bold, runs.events, mask=runs.mask) for runs in vars(simulated).values())
        options = {"n_permutations": n_permutations, "seed": seed, "workers": workers}
        result = vx.bilinear(task, classes=CLASSES, localizer=localizer, **options)
        subjects[name] = replace(result, notes=(_ORIGIN, *result.notes))
    return Outcome(subjects)


def save(outcome: Outcome, out: Path) -> Outcome:
    """Save each subject's result, and at the top that of the subject with a dip, beside the other's time courses."""
    from voxlight.report.bilinear import time_figure

    rows = []
    for name, result in outcome.subjects.items():
        result.save(out / "subjects" / name)
        rows.append([name, f"{result.auc:.3f}", f"{result.spatial_auc:.3f}", p_text(result.dip["p_value"])])
    text = (
        f"These data are simulated, so the answer is known. {outcome.sentence} The later sections are on the subject "
        "with a dip, and both reports are in the folder subjects."
    )
    table = Table(["Subject", "AUC", "Spatial-only AUC", "p of a dip"], rows)
    other = time_figure(outcome.subjects["without-dip"].time_course, "The subject without a dip. ")
    extra = {name: result.dip for name, result in outcome.subjects.items()} | {"recovered": outcome.recovered}
    save_demo(outcome.result, out, Section("The planted dip", text, [table, other]), {"planted_dip": extra})
    return outcome
