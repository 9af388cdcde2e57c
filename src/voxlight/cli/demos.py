"""The command that runs the demos."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from voxlight.cli.options import TEST, Out
from voxlight.cli.running import conclude
from voxlight.cli.terminal import interruptibly, say
from voxlight.data.errors import whole_number


def demo(
    study: str = "planted",
    /,
    *,
    n_permutations: Annotated[int | None, Parameter(group=TEST)] = None,
    seed: Annotated[int, Parameter(group=TEST)] = 0,
    workers: Annotated[int | None, Parameter(group=TEST)] = None,
    device: Annotated[str, Parameter(group=TEST)] = "cpu",
    no_run: bool = False,
    out: Out = Path("demo-output"),
) -> None:
    """Simulate an experiment with a known answer, write a study file for it, and analyse it.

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
    no_run
        Only write the data and the study file.
    """
    from voxlight.engine.workers import count_workers
    from voxlight.study.demos.running import evaluate_demo, find_demo, write_demo

    count, seed = count_workers(workers), whole_number("seed", seed, 0)
    whole_number("n_permutations", n_permutations or 0, 0)
    path = write_demo(study, out, n_permutations=n_permutations, seed=seed, device=device)
    say(f"Wrote simulated data to {out / 'data'}, and a study file to copy: {path}", error=True)
    if not no_run:
        results = interruptibly(lambda: evaluate_demo(study, path, count))
        result, sentence = find_demo(study).conclude(results, out, seed)
        conclude(result, out, sentence)
