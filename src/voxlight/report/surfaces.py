"""Maps drawn on the hemispheres, smoothed so that the sulci show, and on slices of subcortical structures."""

from dataclasses import dataclass, replace
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize, to_rgba
from numpy.typing import NDArray

from voxlight.data.surface import Mesh, Surface
from voxlight.jit.compiler import kernel
from voxlight.jit.vectors import Floats, Ints
from voxlight.report.canvas import PAGE_WIDTH_IN, canvas, png
from voxlight.report.page import Figure
from voxlight.report.planes import upright
from voxlight.report.slices import (
    BAR_IN,
    MASK_COLOR,
    OUTLINE_COLOR,
    TITLE_IN,
    Overlay,
    add_color_bar,
    add_picture,
    add_sheet,
    add_title,
    draw_slices,
    mark_peak,
)

_WIDTH, _HEIGHT = 450, 340  # of one view, in pixels
_OUTSIDE = (0.5, 0.52, 0.55, 1.0)
# The directions of the picture's right and up, in coordinates that go right, anterior and superior.
_FROM_LEFT, _FROM_RIGHT = ((0, -1, 0), (0, 0, 1)), ((0, 1, 0), (0, 0, 1))
_FROM_ABOVE, _FROM_BELOW = ((0, 1, 0), (-1, 0, 0)), ((0, 1, 0), (1, 0, 0))
_VIEWS = {
    "left": {"lateral": _FROM_LEFT, "medial": _FROM_RIGHT, "dorsal": _FROM_ABOVE, "ventral": _FROM_BELOW},
    "right": {"lateral": _FROM_RIGHT, "medial": _FROM_LEFT, "dorsal": _FROM_ABOVE, "ventral": _FROM_BELOW},
    "": {"from the left": _FROM_LEFT, "from the right": _FROM_RIGHT, "dorsal": _FROM_ABOVE, "ventral": _FROM_BELOW},
}


@dataclass(frozen=True, eq=False)
class View:
    """A hemisphere from one direction: each pixel's feature (-1 outside the mask) and light (NaN off the mesh)."""

    title: str
    anterior_right: bool
    features: Ints
    light: Floats


_SEEN: WeakKeyDictionary[Mesh, dict[str, list[View]]] = WeakKeyDictionary()
"""Smoothing a fine mesh takes seconds, and a page has several maps."""


@dataclass(frozen=True, eq=False)
class SurfaceViews:
    """The views of a surface, which any number of maps can be drawn on."""

    space: Surface
    rows: list[list[View]]

    @classmethod
    def of(cls, space: Surface) -> "SurfaceViews":
        """Look at each hemisphere that has features from four directions."""
        rows = []
        for structure, features, vertices in space.parts():
            if structure.mesh is not None:
                numbers = np.full(structure.n_vertices + 1, -1)  # the last is for pixels off the mesh
                numbers[vertices] = np.arange(features.start, features.stop)
                seen = _SEEN.setdefault(structure.mesh, {})
                views = seen[structure.side] = seen.get(structure.side) or _look(structure.mesh, structure.side)
                rows.append([replace(view, features=numbers[view.features]) for view in views])
        return cls(space, rows)

    @property
    def legend(self) -> str:
        """What the picture shows beside the map."""
        if not self.rows:
            return "Grey is the mask."
        return (
            "The surface is smoothed for display only, and A marks its anterior end. "
            "Light grey is the mask, shaded in the sulci; dark grey is outside it."
        )

    def draw(self, overlay: Overlay, caption: str) -> list[Figure]:
        """Draw a map on the hemispheres, and on slices where it has values at subcortical voxels."""
        return ([self._draw_hemispheres(overlay, caption)] if self.rows else []) + self._draw_voxels(overlay, caption)

    def _draw_hemispheres(self, overlay: Overlay, caption: str) -> Figure:
        cell = PAGE_WIDTH_IN / 4 * _HEIGHT / _WIDTH
        height = len(self.rows) * (cell + TITLE_IN) + BAR_IN
        scale = ScalarMappable(Normalize(*overlay.limits), overlay.colors)
        with canvas(PAGE_WIDTH_IN, height) as figure:
            axes, size = add_sheet(figure), np.array([PAGE_WIDTH_IN / 4, cell])
            for row, views in enumerate(self.rows, 1):
                for column, view in enumerate(views):
                    corner = np.array([column * size[0], height - row * (cell + TITLE_IN)])
                    _draw_view(axes, view, corner, size, overlay, scale)
            add_color_bar(figure, scale, overlay.label)
            return Figure(png(figure, overlay.values), caption)

    def _draw_voxels(self, overlay: Overlay, caption: str) -> list[Figure]:
        parts = [(features, places) for each, features, places in self.space.parts() if not each.is_sheet]
        if self.space.volume is None or not parts:
            return []
        grid = np.full(self.space.volume.mask.shape, -1)
        for stretch, voxels in parts:
            grid[tuple(voxels.T)] = np.arange(stretch.start, stretch.stop)
        features = grid[grid >= 0]
        if not (shown := np.isfinite(overlay.values[features])).any():
            return []
        places = np.full(self.space.n_features, self.space.n_features)  # a vertex's is on no slice
        places[features] = np.arange(len(features))
        peaks = places[list(overlay.peaks)]
        outline = None if overlay.outline is None else overlay.outline[features]
        own = replace(overlay, values=overlay.values[features], peaks=peaks.tolist(), outline=outline)
        planes = upright(replace(self.space.volume, mask=grid >= 0)).montage(shown, peaks[peaks < len(features)], 6)
        return [draw_slices(planes, own, f"Subcortical structures. {caption}")]


def _draw_view(axes: Any, view: View, corner: Floats, size: Floats, overlay: Overlay, scale: ScalarMappable) -> None:
    colors = scale.to_rgba(overlay.values)
    colors[np.isnan(overlay.values)] = MASK_COLOR
    inside, pixels = view.features >= 0, np.vstack([colors, _OUTSIDE]).astype(np.float32)[view.features]
    pixels[..., :3] *= view.light[..., None]
    pixels[np.isnan(view.light)] = 1.0
    if overlay.outline is not None:
        region = inside & overlay.outline[view.features]
        around = [np.roll(region, step, axis) for step in (-2, 2) for axis in (0, 1)]
        pixels[region & ~np.all(around, axis=0)] = to_rgba(OUTLINE_COLOR)
    add_picture(axes, pixels, corner, size)
    for number, feature in enumerate(overlay.peaks, 1):
        if len(found := np.argwhere(view.features == feature)):
            mark_peak(axes, number, corner + size * (found.mean(axis=0)[::-1] + 0.5) / (_WIDTH, _HEIGHT))
    axes.text(*(corner + size * (0.95 if view.anterior_right else 0.05, 0.9)), "A", ha="center")
    add_title(axes, view.title, corner[0] + size[0] / 2, corner[1] + size[1])


def _look(mesh: Mesh, side: str) -> list[View]:
    """Give views whose features are the mesh's vertices."""
    points = _smoothed(mesh)
    smooth = replace(mesh, vertices_mm=points.astype(np.float32))
    normals = np.column_stack(
        [np.bincount(mesh.faces.ravel(), np.repeat(axis, 3), len(points)) for axis in smooth.face_normals.T]
    )
    normals = normals / np.maximum(np.linalg.norm(normals, axis=1, keepdims=True), 1e-30)
    normals *= np.sign(np.sum(normals * (points - points.mean(axis=0)))) or 1  # outwards, whatever the winding
    # Smoothing lifts the sulci and lowers the gyri.
    sunken = np.sum((points - mesh.vertices_mm) * normals, axis=1)
    tone = np.where(sunken > np.median(sunken) + 0.1, 0.88, 1.0)
    low, high = points.min(axis=0), points.max(axis=0)
    room = np.maximum((high - low) / np.array([_HEIGHT, _WIDTH, _HEIGHT]), 1e-9).max() / 0.94
    views = []
    for name, (right, up) in _VIEWS[side].items():
        axes = np.array([right, up, np.cross(right, up)])
        screen = (points - (low + high) / 2) @ axes.T / room + (_WIDTH / 2, _HEIGHT / 2, 0)
        nearest, light = np.full((_HEIGHT, _WIDTH), -1, np.int32), np.full((_HEIGHT, _WIDTH), np.nan)
        lit = tone * (0.62 + 0.38 * np.abs(normals @ axes[2]))
        _rasterize(screen, mesh.faces, lit, np.full(light.shape, -np.inf), nearest, light)
        title = f"{side}, {name}".lstrip(", ").capitalize()
        views.append(View(title, right[1] > 0, nearest, light))
    return views


def _smoothed(mesh: Mesh) -> NDArray[np.float64]:
    """Move vertices towards their neighbours. A finer mesh needs more steps to open its sulci as far."""
    from scipy.sparse import csr_array, eye_array

    points, edges = mesh.vertices_mm.astype(np.float32), mesh.edges + eye_array(len(mesh.vertices_mm), dtype=bool)
    means = csr_array(edges.multiply(1 / edges.sum(axis=1)[:, None]), dtype=np.float32)
    for _ in range(min(len(points) // 250, 700)):
        points = means @ points
    return points.astype(np.float64)


@kernel
def _rasterize(screen: Floats, faces: Ints, lit: Floats, depth: Floats, nearest: Ints, light: Floats) -> None:
    """Give each pixel the nearest corner, and the blended light, of the triangle in front."""
    for face in range(len(faces)):
        a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
        ax, ay, bx, by, cx, cy = screen[a, 0], screen[a, 1], screen[b, 0], screen[b, 1], screen[c, 0], screen[c, 1]
        area = (bx - ax) * (cy - ay) - (cx - ax) * (by - ay)
        for y in range(max(int(min(ay, by, cy)), 0), min(int(max(ay, by, cy)) + 1, depth.shape[0])):
            for x in range(max(int(min(ax, bx, cx)), 0), min(int(max(ax, bx, cx)) + 1, depth.shape[1])):
                of_b = ((x - ax) * (cy - ay) - (cx - ax) * (y - ay)) / area
                of_c = ((bx - ax) * (y - ay) - (x - ax) * (by - ay)) / area
                of_a = 1 - of_b - of_c
                z = of_a * screen[a, 2] + of_b * screen[b, 2] + of_c * screen[c, 2]
                if of_a >= -1e-9 and of_b >= -1e-9 and of_c >= -1e-9 and z > depth[y, x]:
                    depth[y, x], light[y, x] = z, of_a * lit[a] + of_b * lit[b] + of_c * lit[c]
                    nearest[y, x] = a if of_a >= max(of_b, of_c) else b if of_b >= of_c else c
