"""The maps of a searchlight."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from voxlight.data.errors import unknown
from voxlight.data.notes import Note
from voxlight.data.space import Volume
from voxlight.io.output import Folder
from voxlight.report.answers import searchlight_answer, warning_count
from voxlight.report.page import Answer, Page
from voxlight.report.wording import ALPHA, contrast, p_text, percent
from voxlight.results.archive import same
from voxlight.results.saving import save_result
from voxlight.results.versions import software_versions
from voxlight.stats.peaks import best_first, find_peaks

if TYPE_CHECKING:
    from nibabel.nifti1 import Nifti1Image

_OPTIMISTIC = (
    "At the best centre. That centre was picked for its accuracy on these same predictions, so the matrix "
    "is optimistic: it shows which classes are confused, and does not estimate accuracy in new data."
)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class SearchlightResult:
    """How well a classifier told the classes apart in a sphere around each voxel.

    Maps have shape (n_features,), with voxels in C order as ``image[mask]``, and NaN where not computed.

    Attributes
    ----------
    accuracy : map
        Balanced accuracy: the mean over classes of recall, pooled over folds.
    chance : map
        The mean of the centre's null, or one over the number of classes without permutations.
    p_value, p_fwe : map
        Uncorrected, and corrected for the family-wise error over centres. NaN without permutations.
    margin : map
        The normalised margin of the decision values, which breaks ties in accuracy.
    size : map
        The number of voxels in the sphere.
    null_max : array of shape (n_labelings,)
        Each permuted labeling's highest accuracy over centres.
    null_maps : array of shape (at most 100, n_computed_centers)
        The accuracy maps of the first permuted labelings.
    confusion : DataFrame
        Counts of true (rows) by predicted classes at the best centre, and therefore optimistic.
    space : Volume
    classes : tuple of str
    counts : DataFrame
        The number of samples of each class (rows) in each run (columns).
    notes : tuple of Note
        Methods, choices made for the user, and warnings.
    settings, versions : dict
    """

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

    MAPS: ClassVar[tuple[str, ...]] = ("accuracy", "chance", "p_value", "p_fwe", "margin", "size")
    TABLES: ClassVar[tuple[str, ...]] = ("peaks", "confusion", "counts")

    @property
    def significant(self) -> NDArray[np.bool_]:
        """True where ``p_fwe`` is below 0.05."""
        return self.p_fwe < ALPHA

    @cached_property
    def peaks(self) -> pd.DataFrame:
        """Up to 3 local maxima, more than 8 mm apart, in each cluster of significant centres.

        If no centre is significant, it has the 5 best of the whole map, with no cluster.
        """
        order = best_first(self.accuracy, self.margin)
        found = bool(self.significant.any())
        features, cluster, cluster_size = find_peaks(
            order[self.significant[order]] if found else order,
            self.space,
            separation_mm=8,
            per_cluster=3 if found else 5,
        )
        if not found:
            features = order[np.isin(order, features)][:5]
        table = pd.DataFrame(
            {
                "cluster": cluster if found else np.nan,
                "cluster_size": cluster_size if found else np.nan,
                **self._describe(features),
            }
        )
        return table.assign(significant=found)

    @property
    def answer(self) -> Answer:
        """The finding in a sentence."""
        what = contrast(self.classes, self.settings["target"])
        return searchlight_answer(what, self.summary(), self.settings)

    def to_image(self, name: str = "accuracy") -> "Nifti1Image":
        """Make an image of one map.

        Parameters
        ----------
        name : {"accuracy", "chance", "p_value", "p_fwe", "margin", "size"}

        Returns
        -------
        image : nibabel.Nifti1Image
            On the grid of the data, with NaN outside the mask and where not computed.
        """
        if name not in self.MAPS:
            raise unknown("map", name, self.MAPS)
        return self.space.to_image(getattr(self, name))

    def summary(self) -> dict[str, Any]:
        """Give the key numbers, which head ``summary.json``. ``n_significant`` is None without a test."""
        order = best_first(self.accuracy, self.margin)
        return {
            "n_centers": order.size,
            "n_significant": int(self.significant.sum()) if np.isfinite(self.p_fwe).any() else None,
            "peak": {name: values.item() for name, values in self._describe(order[:1]).items()},
        }

    def page(self, *, outline: NDArray[np.bool_] | None = None) -> Page:
        """List what the report shows. ``outline`` flags the features of a region to draw on the maps."""
        from voxlight.report import map_sections, sections

        summary = self.summary()
        peak, found = summary["peak"], summary["n_significant"]
        facts = {
            f"Centres with FWE < {ALPHA}": "not tested"
            if found is None
            else f"{found:,} of {summary['n_centers']:,}",
            "Peak balanced accuracy": percent(peak["accuracy"]),
            "Chance at the peak": percent(peak["chance"]),
            "Corrected p at the peak": p_text(peak["p_fwe"]),
        }
        computed, peaks = self.accuracy[np.isfinite(self.accuracy)], self.peaks["feature"].to_numpy()
        body = [
            sections.map_null_section(computed, peak["chance"], self.null_max, self.null_maps),
            sections.confusion_section(self.confusion, _OPTIMISTIC),
            map_sections.maps_section(
                self.space, self.accuracy, self.chance, self.significant, peaks, outline=outline
            ),
            map_sections.peaks_section(self.peaks, self.space),
            sections.counts_section(self.counts),
        ]
        radius_mm = self.settings.get("radius_mm")
        title = f"Searchlight, radius {radius_mm:g} mm" if radius_mm else "Searchlight"
        return Page(title, self.answer, facts, body)

    def save(self, folder: Folder) -> Path:
        """Write ``report.html``, ``summary.json``, maps, tables, and an exact copy for `load_result`.

        Parameters
        ----------
        folder : path
            An earlier result there is replaced. Files that voxlight did not write never are.

        Returns
        -------
        folder : Path
        """
        return save_result(self, folder)

    def _describe(self, features: NDArray[np.intp]) -> dict[str, NDArray[Any]]:
        places = [*self.space.coordinates_mm[features].T, *self.space.voxels[features].T]
        return {
            **dict(zip(("x_mm", "y_mm", "z_mm", "i", "j", "k"), places, strict=True)),
            "feature": features,
            **{name: getattr(self, name)[features] for name in self.MAPS},
        }

    def __eq__(self, other: object) -> bool:
        return isinstance(other, SearchlightResult) and same(self, other)

    def __repr__(self) -> str:
        return f"SearchlightResult({self.answer.sentence}{warning_count(self.notes)})"
