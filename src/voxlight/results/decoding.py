"""The result of decoding one set of features."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from voxlight.data.notes import Note
from voxlight.results.versions import software_versions


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class DecodingResult:
    """How well a classifier told the classes apart in held-out data."""

    accuracy: float
    chance: float
    p_value: float
    null: NDArray[np.floating]
    predictions: pd.DataFrame
    confusion: pd.DataFrame
    classes: tuple[str, ...]
    counts: pd.DataFrame
    notes: tuple[Note, ...]
    settings: dict[str, Any]
    versions: dict[str, str] = field(default_factory=software_versions)
