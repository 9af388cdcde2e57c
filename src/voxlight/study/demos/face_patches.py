"""The face-patch demo: the analyses of Dubois et al. (2015), on three simulated patches."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from nibabel.nifti1 import load

import voxlight as vx
from voxlight.io.output_formats import map_files
from voxlight.report.page import Page, Section
from voxlight.report.wording import ALPHA
from voxlight.results.saving import save_result
from voxlight.results.units.forward import ForwardResult
from voxlight.simulate.sheet import Code, Sheet, simulate_sheet
from voxlight.simulate.unit_files import data_files
from voxlight.study.demos.running import Demo, Results
from voxlight.study.demos.saving import save_demo
from voxlight.study.forward import side_by_side

VIEWS, IDENTITIES = ("L90", "L45", "F", "R45", "R90"), ("ID1", "ID2", "ID3", "ID4", "ID5")
FACTORS = ("view", "identity")
N_UNITS = {"ML": 66, "AL": 102, "AM": 167}
PATCHES = {
    "ML": (
        Code(VIEWS, clustering=0.8, sparseness=0.3, width=0.9),
        Code(IDENTITIES, clustering=0, sparseness=0.4, strength=0.22),
    ),
    "AL": (
        Code(VIEWS, clustering=0.7, sparseness=0.5, width=0.4, mirror=1),
        Code(IDENTITIES, clustering=0.005, sparseness=0.55, strength=0.6),
    ),
    "AM": (
        Code(VIEWS, clustering=0.6, sparseness=0.5, mirror=1, strength=0.55),
        Code(IDENTITIES, clustering=0.005, sparseness=0.75, strength=0.85),
    ),
}
_SCANNER: dict[str, Any] = {"n_runs": 6, "noise": {"ML": 0.25, "AL": 0.16, "AM": 0.16}}
_SHORTCUTS = (
    "To be quick, the demo takes 5 draws where the paper took 20 and repeated each 10 times, and "
    "{n_permutations} permutations for each held-out level where it took 1,000 in all. The voxels have 3 folds of "
    "whole runs. The searchlight covers a small slab and uses ridge regression in place of the SVM; time courses and "
    "numbers of units use naive Bayes."
)


@dataclass(frozen=True)
class Recovery:
    """What was significant. All but the last two were planted."""

    units_give_view: bool
    units_give_identity: bool
    voxels_give_view: bool
    searchlight_gives_view: bool
    voxels_give_identity: bool
    searchlight_gives_identity: bool

    @property
    def recovered(self) -> bool:
        """Whether the paper's dissociation came out."""
        return list(vars(self).values()) == [True] * 4 + [False] * 2

    @property
    def sentence(self) -> str:
        """The comparison in words."""
        did = ["gave" if flag else "did not give" for flag in vars(self).values()]
        return (
            f"The planted dissociation was {'' if self.recovered else 'not '}recovered at FWE < {ALPHA}: units "
            f"{did[0]} view and {did[1]} identity; voxels {did[2]} view and {did[4]} the weakly clustered identity; "
            f"the 5 × 5 × 5 searchlight {did[3]} view and {did[5]} identity."
        )


def _sheets(seed: int) -> dict[str, Sheet]:
    return {
        name: simulate_sheet(dict(zip(FACTORS, codes, strict=True)), seed=len(PATCHES) * seed + number)
        for number, (name, codes) in enumerate(PATCHES.items())
    }


def simulate(seed: int) -> dict[str, bytes]:
    """Record from the patches and scan them. A few units of the last also get trials as long as a block."""
    sheets = _sheets(seed)
    spikes = vx.simulate_spikes(sheets, n_units=N_UNITS, n_trials=(3, 10), seed=seed)
    voxels = vx.simulate_voxels(sheets, margin_voxels=4, seed=seed, **_SCANNER)
    long = vx.simulate_spikes(sheets["AM"], n_units=12, duration_s=24, seed=seed)
    more, names = data_files(long, voxels), ("spikes.tsv", "trials.tsv", "units.tsv")
    files = data_files(spikes, voxels) | map_files("fsnr", voxels.space.to_image(voxels.features["fsnr"]))
    return files | {f"long/{name}": more[name] for name in names}


def compare(result: ForwardResult, parts: dict[str, Any]) -> Recovery:
    """List which sources gave which factor, anywhere."""
    found = result.table.groupby(["source", "factor"])["power"].max() > 0
    maps = [bool(parts[f"searchlight-{own}"].significant.any()) for own in FACTORS]
    units, voxels = ([bool(found[source, own]) for own in FACTORS] for source in ("units", "voxels"))
    return Recovery(units[0], units[1], voxels[0], maps[0], voxels[1], maps[1])


def conclude(results: Results, out: Path, seed: int) -> tuple[ForwardResult, str]:
    """Save each analysis, and then one report of them all."""
    parts, pages = {name: own["01"] for name, own in results.items()}, {}
    settings = {"n_units": N_UNITS, "n_trials": 3, "voxel_mm": 1.0, **_SCANNER}
    result = side_by_side(_sheets(seed), parts["units"].results, [parts["voxels"].results], settings)
    inside = np.any([load(out / "data" / f"{name}.nii.gz").get_fdata() > 0 for name in PATCHES], axis=0)
    for name, part in parts.items():
        pages[name] = part.page(outline=inside[part.space.mask]) if name.startswith("searchlight") else part.page()
        save_result(part, out / name, page=pages[name])
    recovery, page = compare(result, parts), result.page()
    text = (
        "Three patches were simulated: ML is view-specific, AL mirror-symmetric, and AM nearly view-invariant. In all, "
        f"neighbours share their tuning to view, but hardly that to identity. {recovery.sentence} "
        f"{_SHORTCUTS.format_map(result.settings)} The maps outline ML, AL and AM from the back to the front. "
        "Each analysis has a folder beside this report."
    )
    page = replace(page, sections=[*page.sections, *_excerpts(pages)])
    extra = {"planted_dissociation": asdict(recovery) | {"recovered": recovery.recovered}}
    save_demo(result, out, Section("The planted dissociation", text), extra, page)
    return result, recovery.sentence


def _excerpts(pages: dict[str, Page]) -> list[Section]:
    """Take the main sections of each analysis's page, headed by its folder and its finding."""
    wanted = {"units": (1, 2), "voxels": (1, 2), "searchlight": (2,), "tuning": (1,)}
    sections = []
    for name, page in pages.items():
        first, *others = (page.sections[at] for at in wanted.get(name.split("-")[0], range(len(page.sections))))
        own = [replace(first, text=f"{page.answer.sentence} {first.text}"), *others]
        sections += [replace(section, title=f"{section.title} ({name})") for section in own]
    return sections


# Agreement needs decodings that can be significant, after a correction for 6 tests.
DEMO = Demo(ForwardResult, 99, "The data were simulated.", simulate, conclude, {"analyses.agreement": 24})
