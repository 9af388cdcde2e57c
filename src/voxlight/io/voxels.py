"""Reading the values of voxels or vertices: a few volumes at a time, and several files at once."""

from collections.abc import Callable, Iterator, Sequence
from math import prod
from threading import Event
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from voxlight.data.limits import check_memory
from voxlight.data.surface import Space, Surface
from voxlight.data.threads import few_threads
from voxlight.design.sampling import sampling_weights
from voxlight.io.images import READ_ERRORS, Scan, damaged, open_bytes

T = TypeVar("T")
Chunks: TypeAlias = Iterator[NDArray[np.floating]]
Where: TypeAlias = Space | NDArray[np.bool_]
"""The space that `choose_space` gave. Its mask alone will do, except where volumes are sampled onto a mesh."""

_CHUNK_BYTES = 1 << 21
# float32 is used where its rounding is below this share of every voxel's standard deviation.
_ROUNDING_ALLOWED = 1e-4


def map_scans(task: Callable[[Scan, Chunks], T], scans: Sequence[Scan], where: Where) -> Iterator[T]:
    """Run a task on each scan, in threads, and yield the results in order.

    The task gets the scan's values within the mask, in chunks of shape (a few volumes, n_features).
    Volumes are sampled at the vertices of a `Surface`.
    """
    mask, weights = _mask(where), None
    if isinstance(where, Surface) and where.volume is not None and not scans[0].is_surface:
        mask, weights = where.volume.mask, sampling_weights(where, where.volume)[0]
    if mask.ndim == 1 and not scans[0].is_surface:
        raise TypeError("Sampling volumes onto a mesh takes the space itself, and not only its mask.")
    # Files store the first axis fastest, and features are in C order.
    places = np.ravel_multi_index(np.nonzero(mask), mask.shape, order="F")
    stop = Event()
    with few_threads() as pool:
        try:
            yield from pool.map(lambda scan: task(scan, _chunks(scan, places, weights, stop)), scans)
        finally:
            stop.set()


def read_each(scans: Sequence[Scan], where: Where) -> list[NDArray[np.floating]]:
    """Read each scan into its own array of shape (n_volumes, n_features)."""

    def read(scan: Scan, chunks: Chunks) -> NDArray[np.floating]:
        out = np.empty((scan.n_volumes, np.count_nonzero(_mask(where))), _exact_type(scan))
        _fill(out, chunks)
        return _narrow(out)

    _check_room(scans, where)
    return list(map_scans(read, scans, where))


def read_stacked(scans: Sequence[Scan], where: Where) -> NDArray[np.floating]:
    """Read all scans into one array of shape (n_volumes, n_features)."""
    _check_room(scans, where)
    ends = np.cumsum([scan.n_volumes for scan in scans])
    out = np.empty((ends[-1], np.count_nonzero(_mask(where))), np.result_type(*set(map(_exact_type, scans))))
    parts = dict(zip(scans, np.split(out, ends[:-1]), strict=True))
    list(map_scans(lambda scan, chunks: _fill(parts[scan], chunks), scans, where))
    return _narrow(out)


def _check_room(scans: Sequence[Scan], where: Where) -> None:
    """Refuse data that would not fit beside the one copy that cleaning or any analysis makes."""
    n_volumes, n_features = sum(scan.n_volumes for scan in scans), int(np.count_nonzero(_mask(where)))
    what = f"{n_volumes:,} volumes of {n_features:,} features, and one copy of them,"
    check_memory(2 * 4 * n_volumes * n_features, what, "Give a smaller mask, or fewer images at a time.")


def _fill(out: NDArray[np.floating], chunks: Chunks) -> None:
    start = 0
    for chunk in chunks:
        out[start : start + len(chunk)] = chunk
        start += len(chunk)


def _mask(where: Where) -> NDArray[np.bool_]:
    return where if isinstance(where, np.ndarray) else where.mask


def _scaling(stored: Any) -> tuple[float, float]:
    return float(getattr(stored, "slope", 1)), float(getattr(stored, "inter", 0))


def _exact_type(scan: Scan) -> np.dtype:
    stored = [file.values for file in scan.image.files] if scan.is_surface else [scan.image.dataobj]
    fits = all(np.can_cast(each.dtype, np.float32) and _scaling(each) == (1, 0) for each in stored)
    return np.dtype(np.float32 if fits else np.float64)


def _chunks(scan: Scan, places: NDArray[np.intp], weights: Any, stop: Event) -> Chunks:
    n_grid = prod(map(int, scan.image.shape[:3]))
    stored = _exact_type(scan) if scan.is_surface else scan.image.dataobj.dtype
    step = max(1, _CHUNK_BYTES // (n_grid * stored.itemsize))
    read = _from_surface if scan.is_surface else _from_file if scan.data_file else _from_array
    try:
        for chunk in read(scan, places, step):
            if stop.is_set():
                raise KeyboardInterrupt
            yield chunk if weights is None else (weights @ chunk.T).T
    except READ_ERRORS as error:
        raise damaged(scan, error) from error


def _from_surface(scan: Scan, places: NDArray[np.intp], step: int) -> Chunks:
    return scan.image.read(places, _exact_type(scan), step)


def _from_file(scan: Scan, places: NDArray[np.intp], step: int) -> Chunks:
    proxy, path, (slope, intercept) = scan.image.dataobj, scan.data_file, _scaling(scan.image.dataobj)
    assert path is not None
    n_grid = prod(map(int, proxy.shape[:3]))
    with open_bytes(path) as stream:
        stream.read(proxy.offset)
        for start in range(0, scan.n_volumes, step):
            size = min(step, scan.n_volumes - start) * n_grid * proxy.dtype.itemsize
            if len(raw := stream.read(size)) < size:
                raise EOFError(f"it ends near volume {start + 1} of {scan.n_volumes}")
            stored = np.frombuffer(raw, proxy.dtype).reshape(-1, n_grid).take(places, axis=1)
            values = stored.astype(_exact_type(scan), copy=False)
            yield values if (slope, intercept) == (1, 0) else values * slope + intercept
        # gzip compares its checksum only on reaching the end.
        stream.read()


def _from_array(scan: Scan, places: NDArray[np.intp], step: int) -> Chunks:
    shape = scan.image.shape[:3]
    volumes = np.asarray(scan.image.dataobj).reshape(*shape, -1)
    i, j, k = np.unravel_index(places, shape, order="F")
    for start in range(0, scan.n_volumes, step):
        yield volumes[i, j, k, start : start + step].T.astype(_exact_type(scan), copy=False)


def _narrow(data: NDArray[np.floating]) -> NDArray[np.floating]:
    """Convert to float32, unless a voxel's variation is too small beside its level, or its scale extreme."""
    if data.dtype == np.float32:
        return data
    step = max(1, _CHUNK_BYTES // data[:, 0].nbytes)
    with np.errstate(all="ignore"):
        narrow = data.astype(np.float32)
        for start in range(0, data.shape[1], step):
            exact, rounded = data[:, start : start + step], narrow[:, start : start + step]
            spread = (exact - exact[0]).std(axis=0)
            error = np.abs(exact - rounded).max(axis=0)
            varies = np.isfinite(exact).all(axis=0) & (exact != exact[0]).any(axis=0)
            safe = (error <= _ROUNDING_ALLOWED * spread) & (spread > 1e-15) & (spread < 1e15)
            if (varies & ~safe).any():
                return data
    return narrow
