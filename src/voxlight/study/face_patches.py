"""The face-patch demo: the analyses of Dubois et al. (2015), on three simulated patches."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import voxlight as vx
from voxlight.data.patterns import Patterns
from voxlight.io.output import write_folder
from voxlight.recordings.units.spikes import Spikes
from voxlight.report.page import Page, Section
from voxlight.report.wording import ALPHA
from voxlight.results.saving import check_destination, save_result
from voxlight.results.units.forward import ForwardResult
from voxlight.simulate.sheet import Code, Sheet, simulate_sheet
from voxlight.simulate.unit_files import data_files
from voxlight.study.forward import side_by_side
from voxlight.study.saving import save_demo

N_PERMUTATIONS = 99
VIEWS, IDENTITIES = ("L90", "L45", "F", "R45", "R90"), ("ID1", "ID2", "ID3", "ID4", "ID5")
FACTORS = {"view": "identity", "identity": "view"}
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
_N_DRAWS, _WINDOW_S, _BASELINE_S = 5, (0.05, 0.2), (0, 0.05)
_SHORTCUTS = (
    f"To be quick, the demo takes {_N_DRAWS} draws where the paper took 20 and repeated each 10 times, and "
    "{n_permutations} permutations for each held-out level where it took 1,000 in all. The voxels have 3 folds of "
    "whole runs. The searchlight covers a small slab and uses ridge regression in place of the SVM; time courses and "
    "numbers of units use naive Bayes."
)


@dataclass(frozen=True, eq=False)
class Outcome:
    """What the demo made. ``parts`` holds each analysis, by the name of its folder."""

    spikes: Spikes
    voxels: Patterns
    parts: dict[str, Any]
    result: ForwardResult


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


def analyse(*, n_permutations: int, seed: int, workers: int | None) -> Outcome:
    """Record from the patches and scan them, and then decode and describe both."""
    sheets = {
        name: simulate_sheet(dict(zip(FACTORS, codes, strict=True)), seed=len(PATCHES) * seed + number)
        for number, (name, codes) in enumerate(PATCHES.items())
    }
    spikes = vx.simulate_spikes(sheets, n_units=N_UNITS, n_trials=(3, 10), seed=seed)
    voxels = vx.simulate_voxels(sheets, margin_voxels=4, seed=seed, **_SCANNER)
    test = {"n_permutations": n_permutations, "seed": seed, "workers": workers}
    parts = _decode(spikes, voxels, test) | _describe(spikes, voxels, test) | _over_time(spikes, sheets["AM"], test)
    settings = {"n_units": N_UNITS, "n_trials": 3, "voxel_mm": 1.0, **_SCANNER}
    return Outcome(
        spikes, voxels, parts, side_by_side(sheets, parts["units"].results, [parts["voxels"].results], settings)
    )


def _pool(rates: Any) -> Any:
    return vx.Pseudopopulation(rates, list(FACTORS), n_trials=3, n_draws=_N_DRAWS)


def _decode(spikes: Spikes, voxels: Patterns, test: dict[str, Any]) -> dict[str, Any]:
    units, folds = _pool(spikes.rates(_WINDOW_S, baseline_s=_BASELINE_S)), vx.RunFolds(3)
    parts = {
        "units": vx.decode_invariant(units, FACTORS.keys(), rois="area", **test),
        "voxels": vx.decode_invariant(voxels, FACTORS.keys(), rois="area", folds=folds, **test),
    }
    if len(FACTORS) * len(PATCHES) / (len(VIEWS) * test["n_permutations"] + 1) < ALPHA:
        parts["agreement"] = vx.agreement(parts["units"], parts["voxels"], seed=test["seed"])
    for own, other in FACTORS.items():
        parts[f"searchlight-{own}"] = vx.searchlight(
            voxels, own, across=other, cube=5, model="ridge", folds=folds, **test
        )
    return parts | {
        "over-units": vx.decode_over_units(
            units, "identity", sizes=[5, 10, 20, 40, 60], rois="area", model="gnb", **test
        )
    }


def _describe(spikes: Spikes, voxels: Patterns, test: dict[str, Any]) -> dict[str, Any]:
    rates, many = spikes.rates(_WINDOW_S), test | {"n_permutations": 10 * test["n_permutations"]}
    parts: dict[str, Any] = {}
    for own, other in FACTORS.items():
        options = {"within": other, "rois": "area"}
        parts[f"tuning-units-{own}"] = vx.tuning(rates, own, **options, **many)
        parts[f"tuning-voxels-{own}"] = vx.tuning(voxels, own, **options, **many)
        parts[f"sparseness-{own}"] = vx.sparseness(rates, own, **options)
        parts[f"clustering-{own}"] = vx.clustering(
            rates, own, n_permutations=many["n_permutations"], seed=test["seed"], **options
        )
    for name in "tuning-units", "sparseness", "clustering":
        parts[f"compare-{name}"] = vx.compare_areas([parts[f"{name}-{own}"] for own in FACTORS])
    return parts | {"compare-fsnr": vx.compare_areas(voxels, rois="area")}


def _over_time(spikes: Spikes, anterior: Sheet, test: dict[str, Any]) -> dict[str, Any]:
    am = spikes.select(units={"area": "AM"})
    long = vx.simulate_spikes(anterior, n_units=12, duration_s=24, seed=test["seed"]).select({"view": "F"})
    return {
        "psth": vx.psth(am, "identity", window_s=(-0.1, 0.4), bin_s=0.025),
        "over-time": vx.decode_over_time(
            _pool(am.rates((-0.1, 0.4), bin_s=0.05)), "identity", generalize=True, model="gnb", **test
        ),
        "adaptation": vx.adaptation(long, "identity"),
    }


def compare(outcome: Outcome) -> Recovery:
    """List which sources gave which factor, anywhere."""
    found = outcome.result.table.groupby(["source", "factor"])["power"].max() > 0
    maps = [bool(outcome.parts[f"searchlight-{own}"].significant.any()) for own in FACTORS]
    units, voxels = ([bool(found[source, own]) for own in FACTORS] for source in ("units", "voxels"))
    return Recovery(units[0], units[1], voxels[0], maps[0], voxels[1], maps[1])


def check(out: Path) -> None:
    """Refuse a folder that the result could not be saved in."""
    check_destination(ForwardResult, out)


def save(outcome: Outcome, out: Path) -> Recovery:
    """Save the data, for trying the commands, and each analysis; and then one report of them all."""
    write_folder(out / "data", data_files(outcome.spikes, outcome.voxels))
    inside, pages = outcome.voxels.features["area"].notna().to_numpy(), {}
    for name, part in outcome.parts.items():
        pages[name] = part.page(outline=inside) if name.startswith("searchlight") else part.page()
        save_result(part, out / name, page=pages[name])
    recovery, page = compare(outcome), outcome.result.page()
    text = (
        "Three patches were simulated: ML is view-specific, AL mirror-symmetric, and AM nearly view-invariant. In all, "
        f"neighbours share their tuning to view, but hardly that to identity. {recovery.sentence} "
        f"{_SHORTCUTS.format_map(outcome.result.settings)} The maps outline ML, AL and AM from the back to the front. "
        "Each analysis has a folder beside this report."
    )
    page = replace(page, sections=[*page.sections, *_excerpts(pages)])
    extra = {"planted_dissociation": asdict(recovery) | {"recovered": recovery.recovered}}
    save_demo(outcome.result, out, Section("The planted dissociation", text), extra, page)
    return recovery


def _excerpts(pages: dict[str, Page]) -> list[Section]:
    """Take the main sections of each analysis's page, headed by its folder and its finding."""
    wanted = {"units": (1, 2), "voxels": (1, 2), "searchlight": (2,), "tuning": (1,)}
    sections = []
    for name, page in pages.items():
        first, *others = (page.sections[at] for at in wanted.get(name.split("-")[0], range(len(page.sections))))
        own = [replace(first, text=f"{page.answer.sentence} {first.text}"), *others]
        sections += [replace(section, title=f"{section.title} ({name})") for section in own]
    return sections
