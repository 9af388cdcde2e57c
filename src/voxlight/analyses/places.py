"""Where a measure is taken: in all features, in regions, in time bins, or around each voxel or vertex."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from voxlight.analyses.correction import Correction, choose_correction
from voxlight.analyses.features import Usable, find_usable
from voxlight.analyses.regions import check_mask, keep_usable
from voxlight.analyses.shapes import choose_shape
from voxlight.analyses.units.bins import has_bins, time_source
from voxlight.analyses.units.populations import list_regions
from voxlight.analyses.units.scanning import grids
from voxlight.data.errors import InputError
from voxlight.data.notes import Note
from voxlight.data.patterns import Patterns
from voxlight.design.neighborhoods import nearby_first, touching
from voxlight.design.sets import Sets
from voxlight.engine.sources import Source, regions, spheres
from voxlight.io.images import read_mask
from voxlight.jit.vectors import Floats, Ints


@dataclass(frozen=True)
class Where:
    """The options that choose feature sets, and the correction over them."""

    rois: Any = None
    radius_mm: float | None = None
    radius_voxels: float | None = None
    cube: int | None = None
    centers: Any = None
    correction: str = "max"
    cluster_p: float | None = None

    @property
    def is_searchlight(self) -> bool:
        """Whether a size or centres are given."""
        return any(each is not None for each in (self.radius_mm, self.radius_voxels, self.cube, self.centers))


@dataclass(frozen=True, eq=False)
class Places:
    """Feature sets. Regions and time bins are the rows of ``table``, and spheres lie around ``centers``."""

    source: Source
    usable: Usable
    """Its features are those of the source's columns."""
    noun: str
    correction: Correction
    graph: Callable[[], Sets]
    own_notes: Sequence[Note]
    own_settings: dict[str, Any] = field(default_factory=dict)
    table: pd.DataFrame | None = None
    space: Any = None
    centers: Any = None

    @property
    def settings(self) -> dict[str, Any]:
        """What a result records of them."""
        return self.own_settings | {"correction": self.correction.kind, "cluster_p": self.correction.cluster_p}

    def notes(self, score: str) -> list[Note]:
        """Say what the sets were, and how a score was corrected over them."""
        noun = "centre" if self.table is None else self.noun
        said = self.correction.notes(score, noun, has_neighbours=noun != "region")
        return [*self.own_notes, *said * (self.source.n_sets > 1 or self.table is None)]

    def spread(self, values: Any) -> Floats:
        """Turn a last axis over spheres into one over all features, with NaN where there is no centre."""
        if self.table is not None:
            return values
        out = np.full((*np.shape(values)[:-1], self.space.n_features), np.nan)
        out[..., self.centers] = values
        return out


def check_centers(patterns: Any, centers: Any) -> Any:
    """Refuse centres that these samples chose."""
    if centers is None or not isinstance(patterns, Patterns):
        return patterns
    return check_mask(patterns, centers, "The region of the centres")


def find_places(patterns: Patterns, rows: Ints, where: Where, nulls: Sequence[Ints]) -> Places:
    """Make spheres if a size is given, and else regions, in each time bin if the features have those."""
    if where.is_searchlight:
        if where.rois is not None:
            raise InputError("Both rois and a searchlight's size or centres are given. Give one of them.")
        return find_spheres(patterns, rows, where, nulls)
    method, wanted = choose_correction(where.correction, where.cluster_p, nulls), list_regions(where.rois, patterns)
    if has_bins(patterns.features):
        return _in_time_bins(patterns, rows, wanted, method)
    if method.kind != "max":
        raise InputError(
            f"correction={method.kind!r} needs neighbours, which regions lack. Remove it, or give a radius."
        )
    usable = find_usable(patterns.data, rows, np.flatnonzero(np.bincount(np.concatenate([*wanted.values()]))))
    members, notes = keep_usable(wanted, usable.features)
    if len(members) > 1:
        notes.append(Note("method", "Regions", f"This was done in each of {len(members):,} regions."))
    source, table = regions(usable.columns, Sets.of([*members.values()])), pd.DataFrame({"region": list(members)})
    return Places(source, usable, "region", method, partial(grids, len(table)), notes, table=table)


def find_spheres(patterns: Patterns, rows: Ints, where: Where, nulls: Sequence[Ints]) -> Places:
    """Make a sphere, or a disc, of the usable features around each centre."""
    if (space := patterns.space) is None:
        raise InputError("A searchlight needs to know where the features lie. Load the patterns from images.")
    shape = choose_shape(space, where.radius_mm, where.radius_voxels, where.cube)
    method = choose_correction(where.correction, where.cluster_p, nulls, on_surface=shape.noun == "disc")
    wanted: Ints = np.arange(space.n_features)
    reached = wanted
    if where.centers is not None:
        wanted = np.flatnonzero(read_mask(where.centers, space, "centers")[space.mask])
        if not len(wanted):
            raise InputError("No voxel or vertex of centers lies within the patterns' mask. Give centres inside it.")
        reached = shape.among(reached).reached(wanted)
    usable = find_usable(patterns.data, rows, reached)
    wanted = wanted[np.isin(wanted, usable.features, kind="table")]
    if not len(wanted):
        raise InputError("Every voxel or vertex of centers is constant or not finite in the data. Give other centres.")
    centers = nearby_first(space, wanted)
    source, graph = spheres(usable.columns, shape.among(usable.features), centers), partial(touching, space, centers)
    return Places(source, usable, shape.noun, method, graph, shape.notes, shape.settings, None, space, centers)


def _in_time_bins(patterns: Patterns, rows: Ints, wanted: dict[str, Ints], method: Correction) -> Places:
    bins, source = time_source(patterns, rows)
    owners: dict[str, Ints] = {
        name: np.flatnonzero(np.isin(bins.features, own).any(axis=0)) for name, own in wanted.items()
    }
    members, notes = keep_usable(owners, np.arange(bins.features.shape[1]))
    if not members:
        raise InputError("No region has a usable unit or voxel. Check rois.")
    numbers, n_bins = bins.sets.indices.reshape(bins.features.shape), len(bins.times_s)
    sets = Sets.of([each for own in members.values() for each in numbers[:, own]])
    table = pd.MultiIndex.from_product([list(members), bins.times_s], names=["region", "time_s"]).to_frame(index=False)
    usable = Usable(bins.features.ravel(), source.columns, patterns.data.shape[1] - bins.features.size, bins.notes)
    text = f"This was done in each of {n_bins} time bins{f' of {len(members)} regions' * (len(members) > 1)}."
    notes.append(Note("method", "Time", text))
    graph = partial(grids, len(members), n_bins)
    return Places(regions(source.columns, sets), usable, "time bin", method, graph, notes, table=table)
