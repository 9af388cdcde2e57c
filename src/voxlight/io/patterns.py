"""Patterns from images that are already estimates or labelled volumes."""

from collections.abc import Sequence

from voxlight.data.errors import InputError
from voxlight.data.notes import Note, warn
from voxlight.data.patterns import Patterns
from voxlight.io.files import is_path, shell_order
from voxlight.io.images import ImageSource, Scan, open_images
from voxlight.io.masking import MaskSource, choose_space
from voxlight.io.meshes import MeshSource
from voxlight.io.tables import TableSource, read_samples, review_labels
from voxlight.io.voxels import read_stacked


def load_patterns(
    images: ImageSource | Sequence[ImageSource],
    samples: TableSource,
    *,
    mask: MaskSource = None,
    resample_mask: bool = False,
    mesh: MeshSource = None,
) -> Patterns:
    """Read one pattern from each volume of some images.

    Parameters
    ----------
    images : path, nibabel image, or list of them
        A 4-D image, or several 3-D or 4-D images on one grid. Volumes are taken in the order given.
        GIFTI, CIFTI and FreeSurfer files are read too, and left and right ones are paired by name.
    samples : path, DataFrame or dict of columns
        A row for each volume, usually with the columns ``condition`` and ``run``.
    mask : path or nibabel image, optional
        The voxels or vertices to read. Without it, a mask is computed and the notes say how.
    resample_mask : bool
        Accept a mask on another grid, and resample it to the data by nearest neighbour.
    mesh : paths, or what `load_mesh` gives, optional
        The shape of surface data, which a searchlight needs. Volumes are sampled onto it.

    Returns
    -------
    patterns : Patterns
        It has a column for every voxel of the mask, in the order of ``image[mask]``.
    """
    scans = open_images(images, "images")
    table = read_samples(samples)
    n_volumes = sum(scan.n_volumes for scan in scans)
    name = str(samples) if is_path(samples) else "The table of samples"
    if len(table) != n_volumes:
        held = f"{scans[0].name} has" if len(scans) == 1 else f"the {len(scans)} images have"
        raise InputError(
            f"{name} has {len(table)} rows, but {held} "
            f"{n_volumes} volumes. Give a header, and then one row for each volume, in the same order."
        )
    notes = _check_order(scans) + (review_labels(table.condition) if "condition" in table else [])
    space, mask_notes = choose_space(scans, mask, resample=resample_mask, mesh=mesh)
    method = Note("method", "input", f"Each of {n_volumes:,} images was taken as one pattern.")
    return Patterns(read_stacked(scans, space), table, space=space, notes=[method, *mask_notes, *notes])


def _check_order(scans: Sequence[Scan]) -> list[Note]:
    """Warn of beta_1, beta_10, beta_2, which is how a shell sorts them and rarely how a table does."""
    if not (early := shell_order([scan.path for scan in scans])):
        return []
    text = (
        f"The images are in alphabetical order, not in the order of their numbers "
        f"({early[0]} is before {early[1]}), and were matched to the table's rows in that order. "
        "If the rows follow the numbers, give the files in that order."
    )
    return [warn("input", text)]
