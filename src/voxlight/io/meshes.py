"""Meshes: reading them, checking that their distances are the cortex's, and matching them to data."""

import os
import re
import warnings
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any, TypeAlias

import nibabel as nib
import numpy as np
from nibabel.gifti import GiftiImage
from numpy.typing import NDArray

from voxlight.data.errors import InputError, listing
from voxlight.data.surface import CORTEX, Mesh, Structure, Surface
from voxlight.io.files import existing_file, is_path
from voxlight.io.hemispheres import SIDES, by_side, settle_side, side_in_metadata
from voxlight.io.surface_files import POINTSET, TRIANGLE, reading

MeshSource: TypeAlias = Any
"""What `load_mesh` takes, or what it returns."""

_DISTORTED = re.compile(r"(?i)(?<![a-z])(very_?|semi)?(infl(ated)?|q?spher(e|ical)|flat|ellipsoid|hull)(?![a-z])")
# Area over that of the convex hull: 1.6 for fsaverage5's white and pial surfaces, and 1.0 once inflated.
_LEAST_FOLDING = 1.08
_THICKEST_MM = 6.0
_FREESURFER_MAGIC = b"\xff\xff\xfe"
_SURFACE_AXES = np.array([[-1, 0, 0], [0, 0, 1], [0, -1, 0]])  # of FreeSurfer's "tkregister" coordinates
_SCANNER = 1


def load_mesh(source: MeshSource, *, folded: bool = True) -> tuple[Mesh, ...]:
    """Read the shape of one or both hemispheres.

    Parameters
    ----------
    source : path, image, mesh, list of them, or dict of those with the keys "left" and "right"
        GIFTI or FreeSurfer surfaces, or nilearn meshes. Give a hemisphere's midthickness surface, or both its
        white and its pial one, which are averaged. "fsaverage5" names the template that comes with nilearn.
    folded : bool
        Refuse inflated, spherical and flat meshes. Give False for a brain that is smooth, or a simulation.

    Returns
    -------
    meshes : tuple of Mesh
        Left before right. FreeSurfer's own files are moved to the scanner's coordinates.

    Examples
    --------
    >>> load_mesh("fsaverage5")[0]
    Mesh(white_left.gii.gz and pial_left.gii.gz: 10,242 vertices, left hemisphere)
    """
    found: dict[str, list[Mesh]] = {}
    for side, given in by_side(getattr(source, "parts", source) if not is_path(source) else source, "mesh"):
        for item in _template(side) if str(given) == "fsaverage5" and not os.path.isfile(given) else [given]:
            mesh = _read(item, side, folded)
            found.setdefault(mesh.side, []).append(mesh)
    if "" in found and sum(map(len, found.values())) > 1:
        raise InputError(
            f"{found[''][0].name} does not say which hemisphere it is. Put lh or rh in its name, "
            'or give mesh={"left": file, "right": file}.'
        )
    meshes = tuple(_midway(found[side]) for side in sorted(found))
    if len(meshes) == 2 and (middles := [mesh.vertices_mm[:, 0].mean() for mesh in meshes])[0] > middles[1] + 1:
        raise InputError(
            f"The left mesh, {meshes[0].name}, lies to the right (x = {middles[0]:.0f} mm) of the right one, "
            f"{meshes[1].name} (x = {middles[1]:.0f} mm). Swap them."
        )
    return meshes


def whole_meshes(meshes: tuple[Mesh, ...]) -> Surface:
    """Make the space of every vertex of some meshes."""
    sizes = [len(mesh.vertices_mm) for mesh in meshes]
    return Surface.of(tuple(Structure(CORTEX[m.side], np.arange(n), n, m) for m, n in zip(meshes, sizes, strict=True)))


def attach_meshes(space: Surface, meshes: tuple[Mesh, ...], name: str) -> Surface:
    """Give each hemisphere of the data called ``name`` its mesh. One that has features must have one."""
    sheets = [each for each in space.structures if each.is_sheet]
    if not sheets:
        raise InputError(f"{name} holds only voxels, so a mesh cannot apply. Remove mesh= (--mesh).")
    used, structures = {each.name for each, _, _ in space.parts()}, []
    for each in space.structures:
        alone = len(sheets) == len(meshes) == 1 and not (each.side and meshes[0].side)
        mesh = next((m for m in meshes if each.is_sheet and (alone or each.name == CORTEX[m.side])), None)
        if mesh is None and each.is_sheet and each.name in used:
            raise InputError(
                f"{name} holds {each.name if each.side else 'a hemisphere that it does not name'}, but mesh has "
                f"{listing(f'{m.name} ({m.side or CORTEX[m.side]})' for m in meshes)}. Give the mesh of each "
                "hemisphere of the data, with lh or rh in the names of the files."
            )
        if mesh is not None and len(mesh.vertices_mm) != each.n_vertices:
            raise InputError(
                f"{mesh.name} has {len(mesh.vertices_mm):,} vertices, but {name} is on a mesh of {each.n_vertices:,} "
                f"({each.name}). Give the mesh that the data were sampled onto."
            )
        structures.append(each if mesh is None else replace(each, name=CORTEX[each.side or mesh.side], mesh=mesh))
    return replace(space, structures=tuple(structures))


def _template(only: str) -> list[Path]:
    spec = find_spec("nilearn")  # importing it would take over a second
    assert spec is not None
    folder = Path(str(spec.origin)).parent / "datasets" / "data" / "fsaverage5"
    return [folder / f"{kind}_{side}.gii.gz" for side in ([only] if only else SIDES) for kind in ("white", "pial")]


def _read(source: Any, side: str, folded: bool) -> Mesh:
    if isinstance(source, Mesh):
        return replace(source, side=settle_side(source.name, None, source.side, side))
    filename = source.get_filename() if isinstance(source, GiftiImage) else getattr(source, "file_path", None)
    path = existing_file(source, "mesh") if is_path(source) else Path(filename) if filename else None
    name, kind, stated, origin = str(path or f"the {side} mesh".replace("  ", " ")), "", "", (0.0, 0.0, 0.0)
    with reading(name):
        if path and is_path(source) and ".gii" in path.suffixes:
            source = nib.load(path)
        if isinstance(source, GiftiImage):
            vertices, faces, kind, origin = _gifti(source, name)
            stated = side_in_metadata(source)
        elif path and is_path(source):
            vertices, faces = _freesurfer(path)
        elif hasattr(source, "coordinates") and hasattr(source, "faces"):
            vertices, faces = np.asarray(source.coordinates), np.asarray(source.faces)
        else:
            raise InputError(f"mesh has a {type(source).__name__}. Give GIFTI or FreeSurfer surfaces, or their paths.")
    _check_triangles(vertices, faces, name)
    side = settle_side(name, path, stated, side, by_word=True)
    mesh = Mesh(vertices.astype(np.float32), faces.astype(np.int32), side, path.name if path else name, None, origin)
    if folded and (reason := _distortion(mesh, kind)):
        raise InputError(
            f"{name} is not a folded cortex: {reason}. Distances on it are not those in the brain. Give the "
            "midthickness surface, or the white and pial ones. If this is the true shape, give "
            "mesh=vx.load_mesh(files, folded=False)."
        )
    return mesh


def _gifti(image: GiftiImage, name: str) -> tuple[NDArray[Any], NDArray[Any], str, tuple[float, float, float]]:
    points, triangles = ([array for array in image.darrays if array.intent == code] for code in (POINTSET, TRIANGLE))
    if len(points) != 1 or len(triangles) != 1:
        raise InputError(
            f"{name} is not a mesh: it has {len(points)} arrays of coordinates and {len(triangles)} of triangles. "
            "Give a surface such as *_midthickness.surf.gii."
        )
    meta, in_scanner = points[0].meta, getattr(points[0].coordsys, "dataspace", 0) == _SCANNER
    x, y, z = (0.0 if in_scanner else float(meta.get(f"VolGeomC_{axis}", 0)) for axis in "RAS")
    return np.asarray(points[0].data), np.asarray(triangles[0].data), meta.get("GeometricType", ""), (x, y, z)


def _freesurfer(path: Path) -> tuple[NDArray[Any], NDArray[Any]]:
    with path.open("rb") as file:
        if file.read(3) != _FREESURFER_MAGIC:
            raise InputError(f"{path} is not a mesh. Give a GIFTI surface, or a FreeSurfer one such as lh.white.")
    with warnings.catch_warnings(action="ignore"):  # of a file without the volume's geometry
        vertices, faces, volume = nib.freesurfer.read_geometry(path, read_metadata=True)
    # nibabel gives no geometry for a file that is flagged as being in the scanner's coordinates already.
    if str(volume.get("valid", "")).startswith("1"):
        # Scanner = Norig · inv(Torig) · surface, in FreeSurfer's "CoordinateSystems".
        axes = np.column_stack([volume[key] for key in ("xras", "yras", "zras")])
        vertices = vertices @ (axes @ _SURFACE_AXES.T).T + volume["cras"]
    return vertices, faces


def _check_triangles(vertices: NDArray[Any], faces: NDArray[Any], name: str) -> None:
    shaped = vertices.shape[1:] == faces.shape[1:] == (3,) and faces.size and faces.dtype.kind in "iu"
    if not (shaped and np.isfinite(vertices).all() and 0 <= faces.min() <= faces.max() < len(vertices)):
        raise InputError(
            f"{name} has coordinates of shape {vertices.shape} and triangles of shape {faces.shape}, which do not "
            "make a mesh. Give finite coordinates, and three vertex numbers, counted from 0, for each triangle."
        )
    if (size := np.ptp(vertices, axis=0).max()) < 1:
        raise InputError(f"{name} is {size:.3g} mm across. Give its coordinates in millimetres, not metres.")


def _distortion(mesh: Mesh, kind: str) -> str:
    """Say what shows that a mesh was inflated or flattened, or give ""."""
    from scipy.spatial import ConvexHull

    if _DISTORTED.search(kind):
        return f"its GeometricType is {kind}"
    if word := _DISTORTED.search(mesh.name):
        return f"its name says {word[0]!r}"
    points = mesh.vertices_mm.astype(np.float64)
    radii = np.linalg.norm(points - points.mean(axis=0), axis=1)
    if radii.std() < 0.02 * radii.mean():
        return f"it is a sphere of radius {radii.mean():.0f} mm"
    if kind == "Anatomical":
        return ""
    folding = mesh.areas_mm2.sum() / ConvexHull(points[:: len(points) // 10_000 + 1], qhull_options="QJ").area
    return f"its area is {folding:.2f} times that of its convex hull" if folding < _LEAST_FOLDING else ""


def _midway(meshes: list[Mesh]) -> Mesh:
    """Take a hemisphere's only mesh, or the mean of its white and pial ones."""
    first, last = meshes[0], meshes[-1]
    if len(meshes) == 1:
        return first
    if len(meshes) == 2 and first.vertices_mm.shape == last.vertices_mm.shape:
        depth = last.vertices_mm - first.vertices_mm
        if np.array_equal(first.faces, last.faces) and 0 < np.median(np.linalg.norm(depth, axis=1)) < _THICKEST_MM:
            name = f"{first.name} and {last.name}"
            return replace(first, vertices_mm=first.vertices_mm + depth / 2, name=name, depth_mm=depth)
    raise InputError(
        f"{listing(mesh.name for mesh in meshes)} are all of the {first.side} hemisphere, and are not its white and "
        "pial surfaces. Give one mesh for each hemisphere, or those two."
    )
