"""The command that asks whether fMRI could have seen a code."""

from typing import Any

import voxlight as vx
from voxlight.cli.formats import assignments
from voxlight.cli.options import Out
from voxlight.cli.running import analyse
from voxlight.data.errors import InputError
from voxlight.study import expressions

_FORM = 'NAME=Code(...), as in "view=Code(5, clustering=0.8)"'


def forward_model(
    *codes: str,
    size_mm: tuple[float, float, float] = (7, 7, 3),
    neurons_per_mm3: float = 500,
    n_units: int = 100,
    n_trials: int = 5,
    n_runs: int = 8,
    voxel_size_mm: float = 1.0,
    blur_fwhm_mm: float = 1.5,
    noise: float = 0.3,
    n_scans: int = 10,
    invariant: bool = False,
    model: str = "ridge",
    n_permutations: int = 199,
    seed: int = 0,
    workers: int | None = None,
    out: Out,
) -> None:
    """Simulate a sheet of tuned neurons, and ask whether fMRI could have seen their code.

    Parameters
    ----------
    codes
        Each factor, in quotes, as in "view=Code(5, clustering=0.8, sparseness=0.5)". A Code also takes strength,
        column_mm, width and mirror.
    size_mm
        The sheet's length, width and thickness.
    neurons_per_mm3
        How densely it is filled.
    n_units
        How many units the electrode records.
    n_trials
        How many trials of each condition each gets.
    n_runs
        How many runs a scan has, each with one pattern for each condition.
    voxel_size_mm
        The side of a voxel.
    blur_fwhm_mm
        The blur of the blood vessels.
    noise
        The standard deviation of a pattern's noise, where all of a voxel's neurons at their most give 1.
    n_scans
        How many scans to simulate.
    invariant
        With two factors, decode each across the levels of the other.
    model
        As for decode.
    n_permutations
        How many times to shuffle the labels.
    seed
        The seed of the simulation and the tests.
    workers
        How many threads to run; all the cores available unless given.
    """
    factors = {
        name: expressions.build(text, name, ("Code",)) for name, text in assignments(codes, "A code", _FORM).items()
    }
    if not factors or any(isinstance(code, str) for code in factors.values()):
        raise InputError(f"Give each factor's code as {_FORM}.")
    options: dict[str, Any] = {
        "n_units": n_units,
        "n_trials": n_trials,
        "n_runs": n_runs,
        "voxel_size_mm": voxel_size_mm,
    }
    options |= {"blur_fwhm_mm": blur_fwhm_mm, "noise": noise, "n_scans": n_scans, "invariant": invariant}
    options |= {"n_permutations": n_permutations, "seed": seed, "workers": workers}
    options["model"] = expressions.build(model, "--model", expressions.MODELS_AND_WRAPPERS)
    sheet: dict[str, Any] = {"size_mm": size_mm, "neurons_per_mm3": neurons_per_mm3, "seed": seed}
    analyse(vx.ForwardResult, lambda: vx.forward_model(vx.simulate_sheet(factors, **sheet), **options), out)
