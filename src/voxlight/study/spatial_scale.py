"""The spatial-scale demo: five simulated subjects with coarse biases, and five with fine random preferences."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

import voxlight as vx
from voxlight.data.notes import Note
from voxlight.engine.threads import map_in_threads
from voxlight.engine.workers import count_workers
from voxlight.report.page import Figure, Page, Section
from voxlight.results.saving import check_destination, save_result
from voxlight.results.scale.study import SpatialScaleResult
from voxlight.simulate.gratings import SimulatedGratings

N_PERMUTATIONS = 100
N_SUBJECTS, N_RANDOM = 5, 20
_STUDIES = {"coarse": "radial and nasotemporal biases", "fine": "only fine-grained random preferences"}
_COMPARED = {"Biases": "The indices", "Binning": "The binning", "Filtering": "The filters"}


@dataclass(frozen=True, eq=False)
class Outcome:
    """Each study's group result, and the first subject's raw data."""

    studies: dict[str, SpatialScaleResult]
    example: SimulatedGratings

    @property
    def result(self) -> SpatialScaleResult:
        """The study with biases."""
        return self.studies["coarse"]


@dataclass(frozen=True)
class Recovery:
    """Whether both studies were decoded, and which evidence told them apart for both features."""

    both_decoded: bool
    by_indices: bool
    by_binning: bool
    by_filtering: bool

    @property
    def recovered(self) -> bool:
        """Whether all of that holds."""
        return all(vars(self).values())

    @property
    def sentence(self) -> str:
        """The comparison in words."""
        flags = {"the indices": self.by_indices, "the binning": self.by_binning, "the filtering": self.by_filtering}
        told, untold = ([name for name, flag in flags.items() if flag == wanted] for wanted in (True, False))
        how = " and ".join(filter(None, [", ".join(told[:-1]), *told[-1:]])) or "nothing"
        return (
            f"{'Both' if self.both_decoded else 'Not both'} studies were decoded. Coarse biases were told from fine "
            f"random preferences by {how}{', but not by ' + ' or '.join(untold) if untold else ''}."
        )


def analyse(*, n_permutations: int, seed: int, workers: int | None) -> Outcome:
    """Take each subject from raw runs through every analysis, and then average each study."""
    names = [(study, number) for study in _STUDIES for number in range(N_SUBJECTS)]
    tasks = (partial(_subject, study, len(names) * seed + i, n_permutations) for i, (study, _) in enumerate(names))
    title = f"Analysing {len(names)} simulated subjects"
    with map_in_threads(tasks, len(names), count_workers(workers), title, 12.0 * len(names)) as done:
        results = dict(zip(names, done, strict=True))
    studies = {}
    for study, text in _STUDIES.items():
        group = vx.scale_group({number + 1: results[study, number] for number in range(N_SUBJECTS)}, seed=seed)
        studies[study] = replace(
            group, notes=(Note("method", "input", f"The data were simulated, with {text}."), *group.notes)
        )
    return Outcome(studies, vx.simulate_gratings(preferences="coarse", seed=len(names) * seed))


def _subject(study: str, seed: int, n_permutations: int) -> SpatialScaleResult:
    data = vx.simulate_gratings(preferences=study, seed=seed)
    maps, series = vx.retinotopy(**data.mapping, mesh=data.mesh), vx.load_series(data.bold, data.events, mesh=data.mesh)
    options = {"n_random": N_RANDOM, "n_permutations": n_permutations, "seed": seed, "workers": 1}
    return vx.spatial_scale(series, data.rois, maps, dominance=data.rivalry, **options)


def compare(studies: dict[str, SpatialScaleResult]) -> Recovery:
    """Compare the evidence with what was planted.

    The filters tell the studies apart if smoothing leaves over twice as much of the coarse one, and only that one
    loses by a high-pass filter.
    """
    coarse, fine = (studies[name].evidence for name in _STUDIES)

    def mostly_in_coarse(found: str, tested: str) -> bool:
        return bool((2 * coarse[found] > coarse[tested]).all() and (2 * fine[found] <= fine[tested]).all())

    low, high = "low_pass_kept", "high_pass_kept"
    return Recovery(
        bool(coarse["decoded"].all() and fine["decoded"].all()),
        mostly_in_coarse("n_biased", "n_indices"),
        mostly_in_coarse("n_binned", "n_binnings"),
        bool(((coarse[low] > 2 * fine[low]) & (coarse[high] < 1) & (fine[high] > 1)).all()),
    )


def check(out: Path) -> None:
    """Refuse a folder that the results could not be saved in."""
    for folder in (out, *(out / study for study in _STUDIES)):
        check_destination(SpatialScaleResult, folder)


def save(outcome: Outcome, out: Path) -> Recovery:
    """Save one subject's raw data for trying the commands, each study's report, and a page that compares them."""
    outcome.example.write(out / "data")
    recovery, pages = compare(outcome.studies), {name: result.page() for name, result in outcome.studies.items()}
    for name, result in outcome.studies.items():
        title = f"Demo on simulated data, with {_STUDIES[name]}. {pages[name].title}"
        save_result(result, out / name, page=replace(pages[name], title=title))
    extra = {
        "told_apart": vars(recovery) | {"recovered": recovery.recovered},
        "fine": outcome.studies["fine"].summary(),
    }
    save_result(outcome.result, out, page=_comparison(outcome, pages, recovery), extra=extra)
    return recovery


def _comparison(outcome: Outcome, pages: dict[str, Page], recovery: Recovery) -> Page:
    from voxlight.report.scale.tables import evidence_table

    evidence = {name: result.evidence for name, result in outcome.studies.items()}
    table = pd.concat([own.assign(feature=f"{name}: " + own["feature"]) for name, own in evidence.items()])
    text = (
        f"Two studies of {N_SUBJECTS} subjects were simulated on a retinotopic V1 to V3: “coarse” with "
        f"{_STUDIES['coarse']}, and “fine” with {_STUDIES['fine']}. The folders coarse and fine hold the full reports."
    )
    sections = [Section("Overview", text, [evidence_table(table, "Study")])]
    for start, title in _COMPARED.items():
        own = {
            name: next(each for each in page.sections if each.title.startswith(start)) for name, page in pages.items()
        }
        figures: list[Any] = [section.blocks[0] for section in own.values()]
        named: list[Figure] = [
            replace(figure, caption=f"With {_STUDIES[name]}. {figure.caption}")
            for name, figure in zip(own, figures, strict=True)
        ]
        sections.append(Section(title, own["coarse"].text, named))
    facts = {f"{row['feature'].capitalize()}": f"{row['accuracy']:.1%}" for row in table.to_dict("records")}
    answer = replace(
        outcome.result.answer,
        sentence=recovery.sentence,
        detail="Below are the mean balanced accuracies. The tables saved beside this page are the coarse study's.",
    )
    return Page("Demo on simulated data. Spatial scale", answer, facts, sections)
