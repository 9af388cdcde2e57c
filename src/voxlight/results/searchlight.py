"""The maps of a searchlight."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from voxlight.data.notes import Note
from voxlight.data.space import Volume
from voxlight.data.surface import Space
from voxlight.report.answers import searchlight_answer, subject
from voxlight.report.page import Answer, Page
from voxlight.report.wording import ALPHA, p_text, percent
from voxlight.results.peaks import clusters_of, list_peaks
from voxlight.results.saving import Result
from voxlight.results.versions import software_versions
from voxlight.stats.clusters import tabulate_clusters
from voxlight.stats.peaks import best_first
from voxlight.stats.permutation import adjust_fdr

_OPTIMISTIC = (
    "At the best centre. That centre was picked for its accuracy on these same predictions, so the matrix "
    "is optimistic: it shows which classes are confused, and does not estimate accuracy in new data."
)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class SearchlightResult(Result):
    """How well a classifier told the classes apart in a sphere around each voxel, or a disc around each vertex.

    Maps have shape (n_features,), with voxels in C order as ``image[mask]``, and NaN where not computed.
    On a surface, ``space.describe()`` gives each feature's structure and vertex.

    Attributes
    ----------
    accuracy : map
        Balanced accuracy: the mean over classes of recall, pooled over folds.
    chance : map
        The mean of the centre's null, or one over the number of classes without permutations.
    p_value, p_fwe : map
        Uncorrected, and corrected for the family-wise error over centres. NaN without permutations.
    p_fdr : map
        ``p_value`` adjusted for the false discovery rate.
    statistic : map or None
        The TFCE value or cluster mass that ``p_fwe`` tests, where it does not test accuracy itself.
    level_accuracy : dict of maps
        With ``across``, the accuracy on each level after training on the others.
    chosen : dict of maps
        The median over folds of the C, penalty, or number of features or components that was learned.
    margin : map
        The normalised margin of the decision values, which breaks ties in accuracy.
    size : map
        The number of features in the sphere or disc.
    null_max : array of shape (n_labelings,)
        Each permuted labeling's highest accuracy over centres.
    null_maps : array of shape (at most 100, n_computed_centers)
        The accuracy maps of the first permuted labelings.
    confusion : DataFrame
        Counts of true (rows) by predicted classes at the best centre, and therefore optimistic.
    space : Volume or Surface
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
    space: Space
    statistic: NDArray[np.floating] | None = None
    level_accuracy: dict[str, NDArray[np.floating]] = field(default_factory=dict)
    chosen: dict[str, NDArray[np.floating]] = field(default_factory=dict)
    classes: tuple[str, ...]
    counts: pd.DataFrame
    notes: tuple[Note, ...]
    settings: dict[str, Any]
    versions: dict[str, str] = field(default_factory=software_versions)

    MAPS: ClassVar[tuple[str, ...]] = (
        "accuracy",
        "chance",
        "p_value",
        "p_fwe",
        "p_fdr",
        "margin",
        "size",
        "statistic",
    )
    TABLES: ClassVar[tuple[str, ...]] = ("peaks", "clusters", "confusion", "counts")

    @property
    def significant(self) -> NDArray[np.bool_]:
        """True where ``p_fwe`` is below 0.05."""
        return self.p_fwe < ALPHA

    @cached_property
    def p_fdr(self) -> NDArray[np.floating]:
        """``p_value`` adjusted for the false discovery rate over the computed centres."""
        return adjust_fdr(self.p_value)

    @cached_property
    def clusters(self) -> pd.DataFrame:
        """A row for each cluster of significant centres, with its size, peak and centre of mass.

        Mass is accuracy above chance, and ``p_fwe`` is the smallest in the cluster.
        """
        order = best_first(np.where(self.significant, self.accuracy, np.nan), self.margin)
        labels = clusters_of(self.space, order)
        excess, places = (self.accuracy - self.chance)[order], self.space.coordinates_mm[order]
        peaks = order[np.unique(labels, return_index=True)[1]]
        table = tabulate_clusters(labels, excess, places, self.p_fwe[order])
        return table.assign(peak_accuracy=self.accuracy[peaks], **_extents(self.space, order, labels, peaks))

    @cached_property
    def peaks(self) -> pd.DataFrame:
        """Up to 3 local maxima, more than 8 mm apart, in each cluster of significant centres.

        If no centre is significant, it has the 5 best of the whole map, with no cluster.
        """
        features, cluster, size = list_peaks(self.space, self.accuracy, self.margin, self.significant)
        table = pd.DataFrame({"cluster": cluster, "cluster_size": size, **self._describe(features)})
        return table.assign(significant=bool(self.significant.any()))

    @property
    def answer(self) -> Answer:
        """The finding in a sentence."""
        what = subject(self.classes, self.settings)
        return searchlight_answer(what, self.summary(), self.settings)

    def to_image(self, name: str | NDArray[np.floating] = "accuracy") -> Any:
        """Make an image of one map.

        Parameters
        ----------
        name : {"accuracy", "chance", "p_value", "p_fwe", "p_fdr", "margin", "size", "statistic"}, or a map

        Returns
        -------
        image : nibabel image
            In the form of the data, with NaN outside the mask and where not computed. Two hemispheres in
            GIFTI or MGH form give a dict with the keys "left" and "right".
        """
        return super().to_image(name) if isinstance(name, str) else self.space.to_image(name)

    def summary(self) -> dict[str, Any]:
        """Give the key numbers, which head ``summary.json``. ``n_significant`` is None without a test."""
        among = np.where(self.significant | ~self.significant.any(), self.accuracy, np.nan)
        best = best_first(np.where(among == np.nanmax(among), among, np.nan), self.margin)[:1]
        return {
            "n_centers": int(np.isfinite(self.accuracy).sum()),
            "n_significant": int(self.significant.sum()) if np.isfinite(self.p_fwe).any() else None,
            "peak": {name: values.tolist()[0] for name, values in self._describe(best).items()},
        }

    def page(self, *, outline: NDArray[np.bool_] | None = None) -> Page:
        """List what the report shows. ``outline`` flags the features of a region to draw on the maps."""
        from voxlight.report import map_sections, sections

        summary = self.summary()
        peak, found = summary["peak"], summary["n_significant"]
        facts = {
            f"Centres with FWE < {ALPHA}": "not tested" if found is None else f"{found:,} of {summary['n_centers']:,}",
            "Peak balanced accuracy": percent(peak["accuracy"]),
            "Chance at the peak": percent(peak["chance"]),
            "Corrected p at the peak": p_text(peak["p_fwe"]),
        }
        computed, peaks = self.accuracy[np.isfinite(self.accuracy)], self.peaks["feature"].to_numpy()
        body = [
            sections.map_null_section(computed, peak["chance"], self.null_max, self.null_maps, self.statistic is None),
            sections.confusion_section(self.confusion, _OPTIMISTIC),
            map_sections.maps_section(
                self.space,
                self.accuracy,
                self.chance,
                self.significant,
                peaks,
                outline=outline,
                by_maximum=self.statistic is None,
            ),
            *([map_sections.clusters_section(self.clusters, self.settings)] if found else []),
            map_sections.peaks_section(self.peaks, self.space),
            sections.counts_section(self.counts),
        ]
        radius_mm = self.settings.get("radius_mm")
        title = f"Searchlight, radius {radius_mm:g} mm" if radius_mm else "Searchlight"
        return Page(title, self.answer, facts, body)

    def _describe(self, features: NDArray[np.intp]) -> dict[str, NDArray[Any]]:
        places = self.space.describe().iloc[features]
        return {
            **{name: places[name].to_numpy() for name in sorted(places, key=lambda name: not name.endswith("_mm"))},
            "feature": features,
            **{name: getattr(self, name)[features] for name in self.MAPS if getattr(self, name) is not None},
        }


def _extents(space: Space, features: NDArray[np.intp], labels: Any, peaks: NDArray[np.intp]) -> dict[str, Any]:
    """Give each cluster's volume. On a surface, give its structure and its area, or its volume if subcortical."""
    volume = space if isinstance(space, Volume) else space.volume
    volumes = np.bincount(labels)[1:] * (np.nan if volume is None else abs(np.linalg.det(volume.affine[:3, :3])))
    if isinstance(space, Volume):
        return {"volume_mm3": volumes}
    parts = [(each.mesh, places) for each, _, places in space.parts()]
    by_feature = np.concatenate([mesh.areas_mm2[own] if mesh else np.full(len(own), np.nan) for mesh, own in parts])
    areas = np.bincount(labels, by_feature[features])[1:]
    table = {"structure": space.describe()["structure"].to_numpy()[peaks], "area_mm2": areas}
    has_voxels = any(mesh is None for mesh, _ in parts)
    return table | ({"volume_mm3": np.where(np.isnan(areas), volumes, np.nan)} if has_voxels else {})
