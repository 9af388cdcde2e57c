"""The steps that decoding of regions and of searchlights have in common."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from voxlight.analyses.features import Usable
from voxlight.data.errors import InputError
from voxlight.data.notes import Note, warn
from voxlight.data.patterns import Patterns
from voxlight.design.folds import tested
from voxlight.design.groups import tabulate
from voxlight.design.plan import Design, Question, plan
from voxlight.engine.decoding import Decoding, predict
from voxlight.engine.threads import count_workers
from voxlight.jit.vectors import Floats, Ints
from voxlight.models.base import Model
from voxlight.models.choice import choose_model


@dataclass(frozen=True, eq=False)
class Analysis:
    """A checked request to decode some patterns."""

    patterns: Patterns
    design: Design
    model: Model
    model_name: str
    workers: int

    @property
    def rows(self) -> Ints:
        """The rows of the patterns that are decoded."""
        return self.design.layout.samples.index.to_numpy()

    @property
    def n_classes(self) -> int:
        """The number of classes."""
        return len(self.design.classes.names)

    def measure(self) -> Decoding:
        """Make the measure for the engine."""
        return Decoding(self.model, self.design.rounds, self.design.labelings)

    def title(self, what: str) -> str:
        """Name the work, for progress reports."""
        return f"Decoding {what} × {len(self.design.labelings):,} labelings on {self.workers} of the cores"

    def confusion(self, decisions: Floats) -> pd.DataFrame:
        """Count one set's predictions, with a row for each true class."""
        true, names = self.design.layout.codes[tested(self.design.folds)], self.design.classes.text
        return pd.DataFrame(tabulate(true, predict(decisions), (len(names), len(names))), names, names)

    def record(
        self, usable: Usable, n_unconverged: int, notes: list[Note], **settings: Any
    ) -> dict[str, Any]:
        """Give the fields that every result has."""
        design = self.design
        text = f"{len(self.rows):,} patterns ({', '.join(design.classes.text)}) were classified with {self.model.describe()}."
        own = [*usable.notes, Note("method", "Model", text)]
        if self.model_name == "svm":
            own.append(
                Note("choice", "Model", f"The classifier is {self.model.describe()}. Change it with model=.")
            )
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
            | {"model": self.model_name, "n_unconverged": n_unconverged},
        }


def prepare(patterns: Patterns, question: Question, model: Any, workers: int | None) -> Analysis:
    """Check a request and work out its design."""
    if not isinstance(patterns, Patterns):
        raise InputError(
            f"patterns is a {type(patterns).__name__}. Give Patterns: from series.clean().estimate(), "
            "vx.load_patterns(images, samples) or vx.Patterns(data, samples)."
        )
    count = count_workers(workers)
    design = plan(patterns.samples, question)
    chosen = choose_model(model, design.settings["seed"])
    return Analysis(
        patterns, design, chosen, model if isinstance(model, str) else " ".join(repr(model).split()), count
    )
