"""What voxlight tells the user about the data and the analysis."""

import logging
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Note:
    """One statement that travels with the data into the result and its report.

    A "method" is a past-tense sentence for a paper's methods paragraph. A "choice" is something
    decided for the user, with the way to override it. A "warning" bears on whether to trust the result.
    """

    kind: Literal["method", "choice", "warning"]
    topic: str
    text: str


def warn(topic: str, text: str) -> Note:
    """Log a warning now, and return it as a note for the result."""
    logging.getLogger("voxlight").warning("%s", text)
    return Note("warning", topic, text)
