"""The maps of a searchlight."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from voxlight.data.notes import Note
from voxlight.data.space import Volume
from voxlight.results.versions import software_versions

if TYPE_CHECKING:
    from nibabel.nifti1 import Nifti1Image


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class SearchlightResult:
    """How well a classifier told the classes apart in a sphere around each voxel."""

    accuracy: NDArray[np.floating]
    chance: NDArray[np.floating]
    p_value: NDArray[np.floating]
    p_fwe: NDArray[np.floating]
    margin: NDArray[np.floating]
    size: NDArray[np.floating]
    null_max: NDArray[np.floating]
    null_maps: NDArray[np.float32]
    confusion: pd.DataFrame
    space: Volume
    classes: tuple[str, ...]
    counts: pd.DataFrame
    notes: tuple[Note, ...]
    settings: dict[str, Any]
    versions: dict[str, str] = field(default_factory=software_versions)

    def to_image(self, name: str = "accuracy") -> "Nifti1Image":
        """Make an image of one map, with NaN outside the mask."""
        return self.space.to_image(getattr(self, name))
