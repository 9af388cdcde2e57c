"""Could fMRI have seen this code? The same simulated neurons, decoded from an electrode and from voxels."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from voxlight.analyses.decoding import decode
from voxlight.data.errors import InputError, whole_number
from voxlight.data.notes import Note
from voxlight.recordings.units.population import Pseudopopulation
from voxlight.report.wording import ALPHA
from voxlight.results.regions import RegionsResult
from voxlight.results.units.forward import ForwardResult
from voxlight.simulate.instruments import simulate_spikes, simulate_voxels
from voxlight.simulate.sheet import Sheet, named_sheets

WINDOW_S = (0.05, 0.25)
_N_DRAWS = 5


def forward_model(
    sheets: Sheet | Mapping[str, Sheet],
    *,
    n_units: int | Mapping[str, int] = 100,
    n_trials: int = 5,
    n_runs: int = 8,
    voxel_size_mm: float = 1.0,
    blur_fwhm_mm: float = 1.5,
    noise: float | Mapping[str, float] = 0.3,
    n_scans: int = 10,
    invariant: bool = False,
    model: Any = "ridge",
    n_permutations: int = 199,
    seed: int = 0,
    workers: int | None = None,
) -> ForwardResult:
    """Record from simulated neurons once, scan them many times, and count the scans that find each factor.

    Parameters
    ----------
    sheets : Sheet, or dict from areas to sheets
        From `simulate_sheet`.
    n_units, n_trials
        As for `simulate_spikes`.
    n_runs, voxel_size_mm, blur_fwhm_mm, noise
        As for `simulate_voxels`.
    n_scans : int
        How many fMRI experiments are simulated, each with new noise.
    invariant : bool
        With two factors, decode each across the levels of the other.
    model, n_permutations, seed, workers
        As for `decode`.

    Returns
    -------
    result : ForwardResult
    """
    named, n_scans = named_sheets(sheets), whole_number("n_scans", n_scans, 1, 1000)
    factors, seed = list(next(iter(named.values())).codes), whole_number("seed", seed, 0)
    if invariant and len(factors) != 2:
        raise InputError(f"invariant takes two factors, and the sheets have {len(factors)}. Remove it.")
    whole_number("n_permutations", n_permutations, int(1 / ALPHA))

    def decode_all(data: Any, seed: int) -> dict[str, RegionsResult]:
        options = {"rois": "area", "model": model, "n_permutations": n_permutations, "seed": seed, "workers": workers}
        pairs = zip(factors, reversed(factors), strict=True)
        return {own: decode(data, own, across=other if invariant else None, **options) for own, other in pairs}

    scanner: dict[str, Any] = {"n_runs": n_runs, "blur_fwhm_mm": blur_fwhm_mm, "noise": noise}
    seeds = range(seed * n_scans, (seed + 1) * n_scans)
    scans = (simulate_voxels(named, voxel_size_mm=voxel_size_mm, seed=own, **scanner) for own in seeds)
    rates = simulate_spikes(named, n_units=n_units, n_trials=n_trials, seed=seed).rates(WINDOW_S)
    voxels = [decode_all(patterns, seed + number) for number, patterns in enumerate(scans)]
    units = decode_all(Pseudopopulation(rates, factors, n_trials=n_trials, n_draws=_N_DRAWS), seed)
    settings = {"n_units": n_units, "n_trials": n_trials, "voxel_mm": voxel_size_mm, **scanner}  # as results are saved
    return side_by_side(named, units, voxels, settings)


def side_by_side(
    sheets: Mapping[str, Sheet],
    units: Mapping[str, RegionsResult],
    scans: Sequence[Mapping[str, RegionsResult]],
    settings: dict[str, Any],
) -> ForwardResult:
    """Make the result from each factor's decoding of the units, and of each scan."""
    runs = [("units", 1, units), *(("voxels", number, own) for number, own in enumerate(scans, 1))]
    tables = {(factor, source, number): each.table for source, number, own in runs for factor, each in own.items()}
    experiments = (
        pd.concat(tables, names=["factor", "source", "experiment"]).reset_index().drop(columns=["auc", "p_fdr"])
    )
    rows = [
        {"region": area, "factor": factor, **vars(code), "levels": len(code.names)}
        for area, sheet in sheets.items()
        for factor, code in sheet.codes.items()
    ]
    first, scanned = next(iter(units.values())), next(iter(scans[0].values()))
    told = [note for own in (first, scanned) for note in own.notes if note.kind != "choice"]
    text = (
        f"This was done for each factor, and in {len(scans)} simulated scans."
        if len(scans) > 1
        else "This was done for each factor."
    )
    shared = {name: first.settings[name] for name in ("model", "seed", "n_permutations")}
    return ForwardResult(
        experiments=experiments,
        codes=pd.DataFrame(rows),
        notes=(*told, Note("method", "Factors", text)),
        settings=settings | shared | {"n_scans": len(scans), "invariant": first.settings["across"] is not None},
    )
