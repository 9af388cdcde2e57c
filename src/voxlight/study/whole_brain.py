"""The whole-brain demo: elimination in simulated subjects finds the areas planted for both classes, and for one."""

from dataclasses import dataclass, replace
from pathlib import Path

import voxlight as vx
from voxlight.data.notes import Note
from voxlight.report.page import Section, Table
from voxlight.results.areas import SharedAreas
from voxlight.results.elimination import EliminationResult
from voxlight.results.saving import check_destination
from voxlight.study.saving import save_demo

N_PERMUTATIONS = 1000  # of the activation patterns; the nested accuracies are tested across subjects
_LOCALIZERS = ("fusiform", "parahippocampal")
_ORIGIN = Note("method", "input", "The data were simulated, with areas for both classes, for one, and for neither.")


@dataclass(frozen=True, eq=False)
class Outcome:
    """What the demo made, and the classes for which each area was planted."""

    subjects: dict[str, EliminationResult]
    result: SharedAreas
    truth: dict[str, tuple[str, ...]]

    @property
    def found(self) -> dict[str, tuple[str, ...]]:
        """The classes for which the subjects share each area."""
        return {area: tuple(sorted(self.result.classes_by_area.get(area, ()))) for area in self.truth}

    @property
    def sentence(self) -> str:
        """The comparison in words."""
        n_right = sum(self.found[area] == classes for area, classes in self.truth.items())
        return (
            f"The planted areas were {'' if self.found == self.truth else 'not '}recovered: {n_right} of "
            f"{len(self.truth)} areas were found for just the classes that they were planted for."
        )


def check(out: Path) -> None:
    """Refuse a folder that the result could not be saved in."""
    check_destination(SharedAreas, out)


def analyse(*, n_permutations: int, seed: int, workers: int | None) -> Outcome:
    """Eliminate in each subject from the raw runs, and gather the subjects."""
    simulated, subjects = vx.simulate_areas(seed=seed), {}
    for name, runs in simulated.subjects.items():
        result = vx.eliminate(
            vx.load_series(runs.bold, runs.events, mask=runs.mask),
            atlas=simulated.areas,
            localizers={area: simulated.areas[area] for area in _LOCALIZERS},
            n_pattern_permutations=n_permutations,
            seed=seed,
            workers=workers,
        )
        subjects[name] = replace(result, notes=(_ORIGIN, *result.notes))
    return Outcome(subjects, vx.shared_areas(subjects, seed=seed), simulated.truth)


def save(outcome: Outcome, out: Path) -> Outcome:
    """Save each subject's result, and then the group's."""
    for name, result in outcome.subjects.items():
        result.save(out / "subjects" / name)
    found = outcome.found
    rows = [
        [area, *(", ".join(own) or "neither" for own in (true, found[area]))] for area, true in outcome.truth.items()
    ]
    text = (
        f"These data are simulated, so the answer is known. {outcome.sentence} The early visual area responds most, "
        "but to both classes alike. Each subject's own report is in the folder subjects."
    )
    truth = Section("The planted areas", text, [Table(["Area", "Planted for", "Found for"], rows)])
    extra = {"planted": outcome.truth, "found": found, "recovered": found == outcome.truth}
    save_demo(outcome.result, out, truth, {"planted_areas": extra})
    return outcome
