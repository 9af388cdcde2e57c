"""The rules that choose a region's features. Each gives a flag for each feature, and says what it chose."""

import heapq
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import reduce
from numbers import Real
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy.special import stdtrit

from voxlight.analyses.contrast import Contrast
from voxlight.data.errors import InputError, listing, positive_number, unknown, whole_number
from voxlight.data.origins import Selection, probes
from voxlight.data.patterns import Patterns
from voxlight.data.space import Volume
from voxlight.data.subsets import is_image
from voxlight.data.surface import Space, Surface
from voxlight.data.tables import as_text
from voxlight.design.neighborhoods import SurfaceNeighborhoods, touching
from voxlight.io.images import open_image, read_mask, read_values
from voxlight.jit.vectors import Floats
from voxlight.stats.clusters import label_clusters

Choice = tuple[NDArray[np.bool_], str]

CLUSTER_P = 0.001
LABEL_FREE = ("r2", "fsnr", "tsnr")
_TOLERANCE = 1e-4  # of the radius, as for a searchlight


def space_of(like: Any) -> Space:
    """Give the space of some data, or that of a mask image."""
    if isinstance(like, Volume | Surface):
        return like
    if getattr(like, "space", None) is not None:
        return like.space
    if hasattr(like, "space") or not is_image(like):
        raise InputError(
            f"A region needs a voxel grid or a surface, which this {type(like).__name__} lacks. "
            "Give a Series, Patterns that were read from images, or a mask image."
        )
    scan = open_image(like, "mask")
    return replace(scan.grid, mask=read_mask(scan, scan.grid))


def sphere(space: Space, centers_mm: Any, radius_mm: float) -> Choice:
    """Choose what is within a radius of some points, or on a surface of the vertices nearest to them."""
    points, radius = _points("center_mm", centers_mm), positive_number("radius_mm", radius_mm)
    flags = np.zeros(space.n_features, bool)
    for point, distances in zip(points, _distances(space, points), strict=True):
        if distances.min() > radius * (1 + _TOLERANCE):
            raise _outside(point, distances)
        flags |= _ball(space, distances, radius)
    shape = "a sphere" if isinstance(space, Volume) else "a geodesic disc"
    return flags, f"{shape} of radius {radius:g} mm around {_spell(points)}"


def cube(space: Space, centers_mm: Any, side: int) -> Choice:
    """Choose cubes around the voxels that hold some points."""
    if not isinstance(space, Volume):
        raise InputError("A cube needs a voxel grid, but the data are on a surface. Use a sphere.")
    if whole_number("side_voxels", side, 1) % 2 == 0:
        raise InputError(f"side_voxels is {side}, so the cube has no middle voxel. Give an odd number.")
    points, flags = _points("center_mm", centers_mm), np.zeros(space.n_features, bool)
    for point in points:
        middle = np.floor(np.linalg.solve(space.affine, [*point, 1])[:3].round(4) + 0.5)
        own = (np.abs(space.voxels - middle) <= side // 2).all(axis=1)
        if not own.any():
            raise _outside(point, *_distances(space, [point]))
        flags |= own
    return flags, f"a cube of {side} × {side} × {side} voxels around {_spell(points)}"


def dilated(space: Space, selected: NDArray[np.bool_], steps: int) -> NDArray[np.bool_]:
    """Flag the features that lie within some steps, through the mask, of those selected."""
    if isinstance(space, Volume):
        from scipy.ndimage import binary_dilation, find_objects

        (tight,) = find_objects(selected.view(np.uint8))
        box = tuple(slice(max(own.start - steps, 0), own.stop + steps) for own in tight)
        grown = selected.copy()
        grown[box] = binary_dilation(selected[box], np.ones((3, 3, 3)), steps, space.mask[box])
        return grown[space.mask]
    flags, graph = selected[space.mask], touching(space, np.arange(space.n_features))
    for _ in range(steps):
        flags[graph.indices[np.repeat(flags, graph.sizes)]] = True
    return flags


def read_atlas(space: Space, atlas: Any, resample: bool = False) -> tuple[Floats, dict[int, str]]:
    """Give the atlas's value at each feature, and the names in its label table, if it has one."""
    scan = open_image(atlas, "atlas")
    values = read_values(scan, space, "atlas", resample=resample)[space.mask]
    # Two hemispheres may use one number, which then stands for both parcels.
    tables = [file.labels or {} for file in scan.image.files] if scan.is_surface else []
    names = {n: "+".join(dict.fromkeys(own[n] for own in tables if n in own)) for table in tables for n in table}
    return np.nan_to_num(values.astype(float)), names


def parcels(space: Space, atlas: Any, chosen: Any, resample: bool) -> Choice:
    """Choose some parcels of an atlas."""
    scan = open_image(atlas, "atlas")
    values, names = read_atlas(space, scan, resample)
    if np.abs(values - values.round()).max() > 1e-3:
        raise InputError(f"The atlas holds {listing(np.unique(values), 6)}. Give one of whole numbers.")
    present = [int(number) for number in np.unique(values.round()) if number]
    known = {names[n]: n for n in present if n in names} | {str(number): number for number in present}
    wanted = [as_text(label) for label in np.atleast_1d(chosen)]
    for label in wanted:
        if label not in known:
            raise unknown("parcel", label, known, "the atlas, within the mask")
    how = ", resampled by nearest neighbour" if resample else ""
    flags = np.isin(values.round(), [known[label] for label in wanted])
    return flags, f"parcels {listing(wanted)} of {scan.path.name if scan.path else 'an atlas'}{how}"


@dataclass(frozen=True, eq=False)
class Heights:
    """A value for each feature of a space, NaN where there is none, and the contrast if they are its t."""

    space: Space
    values: Floats
    name: str
    contrast: Contrast | None = None

    def selections(self, flags: NDArray[np.bool_]) -> list[Selection]:
        """Record the data whose labels chose some features."""
        if self.contrast is None:
            return []
        contrast, usable = self.contrast, np.flatnonzero(np.isfinite(self.contrast.t))
        # Probes outside the region recognise the data after set operations have removed those inside.
        features = np.union1d(probes(np.flatnonzero(flags)), probes(usable))
        marks = contrast.sources.marks[np.ix_(np.unique(contrast.sources.rows), features)]
        weights = {label: weight / contrast.counts[label] for label, weight in contrast.weights.items()}
        places, values = np.flatnonzero(self.space.mask)[features], np.nan_to_num(marks, posinf=0, neginf=0)
        return [Selection(f"the contrast {contrast.name}", contrast.target, weights, places.tolist(), values.tolist())]


def read_heights(source: Any, by: Any, independent: bool) -> Heights:
    """Give the values to choose by: a contrast's t, a measure that uses no labels, or a map that is vouched for."""
    space = space_of(source)
    known = by is None or (isinstance(source, Patterns) and isinstance(by, str) and by in LABEL_FREE)
    if isinstance(source, Contrast) != (by is None):
        raise InputError("Give a contrast alone, or other data with by=: a map, or 'r2', 'fsnr' or 'tsnr' of patterns.")
    if known and independent:
        raise InputError("independent=True is for a map of your own. Remove it: voxlight checks this one itself.")
    if isinstance(source, Contrast):
        return Heights(space, source.t, f"t for {source.name}", source)
    if not known and independent is not True:
        raise InputError(
            "voxlight cannot tell where this map came from. If labels of the samples to be decoded went into it, "
            "the analysis is circular. If not, give independent=True (--independent); or give a vx.contrast."
        )
    if isinstance(source, Patterns) and isinstance(by, str) and (known or by in source.features):
        if by not in source.features:
            raise InputError(f"The patterns have no {by}, as they were not estimated from a series. Give a map.")
        values, name = source.features[by], by if known else f"{by} (stated to be independent)"
    else:
        values = read_values(open_image(by, "map"), space, "map")[space.mask] if is_image(by) else by
        name = "a map that was stated to be independent"
    if np.shape(values) != (space.n_features,) or np.asarray(values).dtype.kind not in "iuf":
        raise InputError(f"by has shape {np.shape(values)}. Give an image, or {space.n_features} numbers.")
    return Heights(space, np.where(np.isfinite(values), values, np.nan), name)


def top(heights: Heights, k: int, contiguous: bool) -> Choice:
    """Choose the k highest features, or grow a cluster of k from the highest."""
    usable = np.flatnonzero(np.isfinite(heights.values))
    k = whole_number("k", k, 1, len(usable))
    if not contiguous:
        usable = usable[heights.values[usable] >= np.partition(heights.values[usable], -k)[-k]]
    order = usable[np.argsort(-heights.values[usable], kind="stable")]
    ranks = _grow(heights.space, order, k) if contiguous else list(range(k))
    what = "contiguous features grown from the peak of" if contiguous else "features with the highest"
    return np.isin(np.arange(len(heights.values)), order[ranks]), f"the {k:,} {what} {heights.name}"


def square(heights: Heights, side_voxels: int, n_slices: int) -> Choice:
    """Choose the square, in the planes of the grid's last axis, with the highest sum of values."""
    space = heights.space
    if not isinstance(space, Volume):
        raise InputError("A square needs a voxel grid, but the data are on a surface. Use Region.top or a sphere.")
    side = whole_number("side_voxels", side_voxels, 1, min(space.mask.shape[:2]))
    sums = np.zeros(space.mask.shape)
    sums[space.mask] = np.nan_to_num(heights.values)
    box = side, side, whole_number("n_slices", n_slices, 1, np.size(sums, 2))
    for axis, length in enumerate(box):
        sums = reduce(np.add, np.moveaxis(sliding_window_view(sums, length, axis), -1, 0))
    if not sums.max() > 0:
        raise InputError(f"No square has a positive mean of {heights.name}. Check the order of the conditions.")
    inside, corner = np.zeros(space.mask.shape, bool), np.unravel_index(sums.argmax(), sums.shape)
    inside[tuple(slice(start, start + length) for start, length in zip(corner, box, strict=True))] = True
    flags = inside[space.mask] & np.isfinite(heights.values)
    where = _spell([space.subset(flags).coordinates_mm.mean(axis=0)])
    return flags, "the {} × {} × {} voxels".format(*box) + f" with the highest sum of {heights.name}, around {where}"


def cluster(heights: Heights, p: Any, threshold: Any, near_mm: Any, radius_mm: float | None) -> Choice:
    """Choose the cluster with the highest peak or nearest to a point, and cut it by a sphere at its peak."""
    level, rule = _level(heights, p, threshold)
    above = np.flatnonzero(heights.values > level)
    if not len(above):
        best = np.max(heights.values, initial=-np.inf, where=np.isfinite(heights.values))
        raise InputError(
            f"No feature passes {rule} in {heights.name}: the highest value is {best:.3g}, against {level:.3g}. "
            "Use a more lenient threshold, or Region.top."
        )
    labels = label_clusters(heights.values[above] - level, touching(heights.space, above))
    number, which = 1, "the cluster with the highest peak"
    if near_mm is not None:
        point = _points("near_mm", near_mm, several=False)
        distances = next(_distances(heights.space, point))[above]
        number, which = labels[distances.argmin()], f"the cluster nearest to {_spell(point)} ({distances.min():.0f} mm)"
    members = above[labels == number]
    highest = members[heights.values[members].argmax()]
    (peak,) = heights.space.subset(np.arange(len(heights.values)) == highest).coordinates_mm
    flags, text = np.isin(np.arange(len(heights.values)), members), f"{which} in {heights.name} at {rule}"
    if radius_mm is None:
        return flags, f"{text}, with its peak at {_spell([peak])}"
    flags &= _ball(heights.space, next(_distances(heights.space, [peak])), positive_number("radius_mm", radius_mm))
    return flags, f"{text}, within {radius_mm:g} mm of its peak at {_spell([peak])}"


def _level(heights: Heights, p: Any, threshold: Any) -> tuple[float, str]:
    if threshold is not None:
        if p is not None or not isinstance(threshold, Real) or not np.isfinite(float(threshold)):
            raise InputError(f"threshold is {threshold!r}, and p is {p!r}. Give one number, for one of them.")
        return float(threshold), f"a threshold of {threshold:g}"
    if heights.contrast is None:
        raise InputError("Only a contrast has p-values. Give threshold=, the value to exceed.")
    p = CLUSTER_P if p is None else positive_number("p", p)
    if p > 0.5:
        raise InputError(f"p is {p:g}. Give a one-sided p-value of at most 0.5.")
    return -float(stdtrit(heights.contrast.dof, p)), f"p < {p:g} uncorrected"


def _grow(space: Space, order: NDArray[np.intp], k: int) -> list[int]:
    """List the ranks of a cluster that starts at the best feature and always adds its best neighbour."""
    graph, edge, seen, taken = touching(space, order), [0], {0}, list[int]()
    while edge and len(taken) < k:
        taken.append(heapq.heappop(edge))
        for rank in set(graph[taken[-1]].tolist()) - seen:
            heapq.heappush(edge, rank)
            seen.add(rank)
    if len(taken) < k:
        raise InputError(f"k is {k}, but only {len(taken)} features are connected to the peak. Lower k.")
    return taken


def _ball(space: Space, distances: Floats, radius_mm: float) -> NDArray[np.bool_]:
    features = np.arange(space.n_features)
    if isinstance(space, Volume):
        return distances <= radius_mm * (1 + _TOLERANCE)
    return np.isin(
        features, SurfaceNeighborhoods.discs(space, radius_mm, features).around(np.array([distances.argmin()]))[0]
    )


def _distances(space: Space, points: Any) -> Iterator[Floats]:
    if isinstance(space, Surface) and not space.has_meshes:
        raise InputError("The vertices have no coordinates. Load the data with mesh= (--mesh).")
    axes = np.ascontiguousarray(space.coordinates_mm.T)
    return (np.sqrt(sum((axis - at) ** 2 for axis, at in zip(axes, point, strict=True))) for point in points)


def _points(name: str, value: Any, *, several: bool = True) -> Floats:
    try:
        points = np.atleast_2d(np.asarray(value, dtype=float))
    except (TypeError, ValueError):
        points = np.empty(0)
    if points.shape[1:] != (3,) or not np.isfinite(points).all() or not (len(points) == 1 or several):
        raise InputError(f"{name} is {value!r}. Give (x, y, z) in millimetres{', or a list of them' * several}.")
    return points


def _outside(point: Floats, distances: Floats) -> InputError:
    return InputError(
        f"The region around {_spell([point])} misses the mask, whose nearest feature is {distances.min():.1f} mm "
        "away. Give coordinates in the millimetres of the data's own space."
    )


def _spell(points: Any) -> str:
    return " and ".join("({:g}, {:g}, {:g}) mm".format(*np.round(point, 1)) for point in points)
