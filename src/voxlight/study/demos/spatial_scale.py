"""The spatial-scale demo: five simulated subjects with coarse biases, and five with fine random preferences."""

from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import Any

import pandas as pd

import voxlight as vx
from voxlight.report.page import Figure, Page, Section
from voxlight.results.saving import save_result
from voxlight.results.scale.study import SpatialScaleResult
from voxlight.study.demos.running import Demo, Results, files_of

N_SUBJECTS = 5
_STUDIES = {"coarse": "radial and nasotemporal biases", "fine": "only fine-grained random preferences"}
_COMPARED = {"Biases": "The indices", "Binning": "The binning", "Filtering": "The filters"}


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


def simulate(seed: int) -> dict[str, bytes]:
    """Give every subject's runs. Those of the first also lie at the top, for trying the commands."""
    names, files = list(product(_STUDIES, range(1, N_SUBJECTS + 1))), dict[str, bytes]()
    for index, (study, number) in enumerate(names):
        subject = vx.simulate_gratings(preferences=study, seed=len(names) * seed + index)
        files |= files_of(subject, f"sub-{study}{number}") | ({} if index else files_of(subject))
    return files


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


def conclude(results: Results, out: Path, seed: int) -> tuple[SpatialScaleResult, str]:
    """Save each study's report, and a page that compares them."""
    studies = {name: results[f"groups.{name}"][None] for name in _STUDIES}
    recovery, pages = compare(studies), {name: result.page() for name, result in studies.items()}
    for name, result in studies.items():
        title = f"Demo on simulated data, with {_STUDIES[name]}. {pages[name].title}"
        save_result(result, out / name, page=replace(pages[name], title=title))
    extra = {"told_apart": vars(recovery) | {"recovered": recovery.recovered}, "fine": studies["fine"].summary()}
    save_result(studies["coarse"], out, page=_comparison(studies, pages, recovery), extra=extra)
    return studies["coarse"], recovery.sentence


def _comparison(studies: dict[str, SpatialScaleResult], pages: dict[str, Page], recovery: Recovery) -> Page:
    from voxlight.report.scale.tables import evidence_table

    evidence = {name: result.evidence for name, result in studies.items()}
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
        studies["coarse"].answer,
        sentence=recovery.sentence,
        detail="Below are the mean balanced accuracies. The tables saved beside this page are the coarse study's.",
    )
    return Page("Demo on simulated data. Spatial scale", answer, facts, sections)


DEMO = Demo(SpatialScaleResult, 100, "The data were simulated.", simulate, conclude)
