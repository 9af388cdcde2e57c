"""The command that runs the demos."""

from importlib import import_module
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from voxlight.cli.options import TEST, Out, Permutations
from voxlight.cli.running import conclude
from voxlight.cli.terminal import interruptibly, say
from voxlight.data.errors import unknown

# Each is a module of voxlight.study with N_PERMUTATIONS, and but for the first with check, analyse and save.
_MODULES = {
    "planted": "demo",
    "symptoms": "symptoms",
    "whole-brain": "whole_brain",
    "bilinear": "bilinear",
    "face-patches": "face_patches",
    "spatial-scale": "spatial_scale",
}


def demo(
    study: str = "planted",
    /,
    *,
    n_permutations: Annotated[int | None, Parameter(group=TEST)] = None,
    seed: Annotated[int, Parameter(group=TEST)] = 0,
    workers: Annotated[int | None, Parameter(group=TEST)] = None,
    device: Annotated[str, Parameter(group=TEST)] = "cpu",
    out: Out = Path("demo-output"),
) -> None:
    """Simulate an experiment with a known answer, and analyse it.

    Parameters
    ----------
    study
        planted, symptoms, whole-brain, bilinear, face-patches or spatial-scale.
    n_permutations
        How many times to shuffle the labels; 0 for no test. Each demo has its own default.
    seed
        The seed of the simulation and the tests.
    workers
        How many threads to run; all the cores available unless given.
    device
        cpu, or for planted cuda.
    """
    if study not in _MODULES:
        raise unknown("demo", study, _MODULES)
    steps = import_module(f"voxlight.study.{_MODULES[study]}")
    count = steps.N_PERMUTATIONS if n_permutations is None else n_permutations
    test = Permutations(n_permutations=count, seed=seed, workers=workers, device=device)
    if study == "planted":
        options = test.keywords()
        files = steps.prepare(out, seed=seed)
        say(f"Wrote {len(files.bold)} simulated runs to {files.mask.parent}, and now analysing them.", error=True)
        result = interruptibly(lambda: steps.analyse(files, **options))
        return conclude(result, out, steps.save(result, files, out).sentence)
    options = test.on_cpu("this demo")
    steps.check(out)
    outcome = interruptibly(lambda: steps.analyse(**options))
    conclude(outcome.result, out, steps.save(outcome, out).sentence)
