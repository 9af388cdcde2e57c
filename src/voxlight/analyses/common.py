"""The steps that decoding of regions and of searchlights have in common."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pandas as pd

from voxlight.analyses.features import Usable
from voxlight.data.errors import InputError, unknown
from voxlight.data.notes import Note, warn
from voxlight.data.patterns import Patterns
from voxlight.design.folds import tested
from voxlight.design.groups import tabulate
from voxlight.design.plan import Design, Question, plan
from voxlight.engine import gpu
from voxlight.engine.decoding import Decoding
from voxlight.engine.sources import Source
from voxlight.engine.sweep import Tile, sweep
from voxlight.engine.workers import Workers, count_workers, rehearse
from voxlight.jit.vectors import Floats, Ints
from voxlight.models.base import Model, predict
from voxlight.models.choice import choose_model
from voxlight.report.wording import counted
from voxlight.stats.metrics import balanced_accuracy

DEVICES = ("cpu", "cuda")


@dataclass(frozen=True, eq=False)
class Analysis:
    """A checked request to decode some patterns."""

    patterns: Patterns
    design: Design
    model: Model
    model_name: str
    workers: Workers
    gpu: str | None = None
    """PyTorch's name for the device, if the classifiers are fitted on one."""

    def __post_init__(self) -> None:
        if self.workers.rehearsal is not None:
            rehearse(self.workers, counts=self.design.counts, settings=self.design.settings)

    @property
    def rows(self) -> Ints:
        """The rows of the patterns that are decoded."""
        return self.design.layout.samples.index.to_numpy()

    @property
    def n_classes(self) -> int:
        """The number of classes."""
        return len(self.design.classes.names)

    def sweep(self, source: Source, noun: str) -> Iterator[Tile]:
        """Decode a source's sets under every labeling."""
        design = self.design
        n_labelings = sum(map(len, design.nulls))
        test = f" with {n_labelings:,} permutations" if n_labelings else ""
        place = "the GPU" if self.gpu else counted(self.workers, "worker")
        title = f"Decoding {counted(source.n_sets, noun)}{test} on {place}"
        if self.gpu:
            threads = min(self.workers, gpu.MAX_THREADS)
            measure = gpu.GpuDecoding(self.model, design.rounds, design.labelings, self.gpu, threads)
            own = Workers(threads, None, self.workers.store, self.workers.rehearsal)
            return sweep(measure, source, workers=own, title=title)
        return sweep(Decoding(self.model, design.rounds, design.labelings), source, workers=self.workers, title=title)

    def accuracy_by_level(self, decisions: Floats) -> dict[str, Floats]:
        """Give the accuracy on each level of ``across`` that was tested, for one set or several."""
        design, tests = self.design, tested(self.design.folds)
        each = ((name, design.levels[tests] == level) for level, name in enumerate(design.level_names))
        true = design.layout.codes[tests]
        return {name: balanced_accuracy(true[own], predict(decisions[..., own])) for name, own in each if own.any()}

    @staticmethod
    def chosen(details: dict[str, Floats]) -> dict[str, Floats]:
        """Pick out what the model chose in each fold."""
        return {name: values for name, values in details.items() if name not in ("decisions", "size")}

    def confusion(self, decisions: Floats) -> pd.DataFrame:
        """Count one set's predictions, with a row for each true class."""
        true, names = self.design.layout.codes[tested(self.design.folds)], self.design.classes.text
        return pd.DataFrame(tabulate(true, predict(decisions), (len(names), len(names))), names, names)

    def record(self, usable: Usable, n_unconverged: int, notes: list[Note], **settings: Any) -> dict[str, Any]:
        """Give the fields that every result has."""
        design = self.design
        names = ", ".join(design.classes.text)
        text = f"{len(self.rows):,} patterns ({names}) were classified with {self.model.describe()}."
        own = [*usable.notes, Note("method", "Model", text)]
        if self.model_name == "svm":
            own.append(Note("choice", "Model", f"The classifier is {self.model.describe()}. Change it with model=."))
        if n_unconverged:
            text = (
                f"The solver did not converge in {n_unconverged:,} fits, so their predictions may not be the "
                "model's. Use stronger regularisation (a smaller C), or scale the features."
            )
            own.append(warn("Model", text))
        counts = {"n_features": len(usable.features), "n_excluded_features": usable.n_excluded}
        return {
            "classes": tuple(design.classes.text),
            "counts": design.counts,
            "notes": (*self.patterns.notes, *own, *design.notes, *notes),
            "settings": design.settings
            | counts
            | settings
            | {"model": self.model_name, "device": "cuda" if self.gpu else "cpu", "n_unconverged": n_unconverged},
        }


def prepare(patterns: Patterns, question: Question, model: Any, workers: int | None, device: str) -> Analysis:
    """Check a request and work out its design."""
    if not isinstance(device, str) or device not in DEVICES:
        raise unknown("device", device, DEVICES)
    if not isinstance(patterns, Patterns):
        raise InputError(
            f"patterns is a {type(patterns).__name__}. Give Patterns: from series.clean().estimate(), "
            "vx.load_patterns(images, samples) or vx.Patterns(data, samples)."
        )
    count = count_workers(workers)
    design = plan(patterns.samples, question)
    chosen = choose_model(model, design.layout.samples, design.settings["seed"])
    name = model if isinstance(model, str) else " ".join(repr(model).split())
    if device == "cpu":
        return Analysis(patterns, design, chosen, name, count)
    if count.client is not None:
        raise InputError("device='cuda' uses this machine's GPU, and cannot go with a Dask client. Remove one.")
    gpu.check_model(chosen)
    return Analysis(patterns, design, chosen, name, count, gpu.find_gpu())
