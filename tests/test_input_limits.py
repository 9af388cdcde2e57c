"""Input past a limit is refused before its arrays are made, here with 4 GB of memory."""

import tracemalloc

import nibabel as nib
import numpy as np
import pytest
import small_series as small
from foreign import EVENTS, bold

import voxlight as vx
from voxlight.data import limits
from voxlight.data.space import Volume

LOADED = vx.load_series, vx.load_array, vx.load_spikes, vx.simulate_cohort  # so that no import is traced


def hollow(path, size):
    """Make a file of zeros that takes no room on the disk."""
    with path.open("ab") as file:
        file.truncate(size)
    return path


def hollow_image(folder, *shape):
    header = nib.Nifti1Header()
    header.set_data_shape(shape)
    header.set_data_dtype(np.uint8)
    header["vox_offset"], header["pixdim"][4] = 352, 2
    (folder / "big.nii").write_bytes(header.binaryblock)
    return hollow(folder / "big.nii", 352 + int(np.prod(shape)))


def long_run(n_volumes, onsets, n_voxels=2):
    table = small.events(onsets, 0, np.arange(len(onsets)) % 2)
    return small.series([small.noise(n_volumes=n_volumes, n_voxels=n_voxels)], [table])


def many_volumes(folder):
    image = hollow_image(folder, 50, 50, 50, 30_000)
    vx.load_series(image, EVENTS, mask=nib.Nifti1Image(np.ones((50, 50, 50), np.uint8), nib.load(image).affine))


def many_records(by_trial):
    numbers = np.arange(5000)
    spikes = {"unit": numbers, "time_s": numbers / 5000, **({"trial": numbers} if by_trial else {})}
    vx.load_spikes(spikes, {"trial" if by_trial else "onset": numbers})


TOO_LARGE = {
    "volumes": (many_volumes, "30,000 volumes of 125,000 features.*30.0 GB"),
    "grid": (lambda folder: vx.load_patterns(hollow_image(folder, 700, 700, 700), {"run": [1]}), "The grid"),
    "table": (lambda folder: vx.load_participants(hollow(folder / "a.tsv", 10**9)), "a.tsv.* 8.0 GB"),
    "workbook": (lambda folder: vx.load_participants(hollow(folder / "a.xlsx", 10**8)), "as text"),
    "npy": (lambda folder: vx.load_array(hollow(folder / "a.npy", 3 * 10**9)), "a.npy would take"),
    "mat": (lambda folder: vx.load_array(hollow(folder / "a.mat", 3 * 10**9)), "a.mat would take"),
    "image": (
        lambda _: Volume(np.ones((100,) * 3, bool), np.eye(4)).to_image(np.broadcast_to(0, (10**6, 600))),
        "4.8 GB",
    ),
    "onset": (lambda _: vx.load_series(bold(), EVENTS.assign(onset=[-1e9, 24, 40, 56])), "3,600 s outside"),
    "rest": (
        lambda _: vx.load_series(bold(), EVENTS.assign(duration=[2, 2, 2, 1e9], trial_type=[*"aba", "rest"])),
        "3,600 s outside",
    ),
    "events": (lambda _: long_run(130, np.linspace(0, 200, 5001)).estimate(), "5,001 regressors"),
    "events × volumes": (lambda _: long_run(30_000, 20 * np.arange(2000)).estimate(), "2,000 regressors of 30,000"),
    "cosines": (lambda _: long_run(30_000, [5, 50]).clean(high_pass_hz=0.1), "12,002 regressors"),
    "despiking": (lambda _: long_run(30_000, [5, 50]).clean(despike=True), "despike"),
    "lags": (lambda _: long_run(130, [5, 50], 500).lags(np.linspace(0, 9, 100_000)), "100,000 lags"),
    "bins": (lambda _: long_run(130, [5, 50]).deconvolve(step_s=1e-6), "2,000 regressors"),
    "records on a clock": (lambda _: many_records(False), "25,000,000, and the limit"),
    "records by trial": (lambda _: many_records(True), "25,000,000, and the limit"),
    "simulated grid": (lambda _: vx.simulate_bold(shape=(500, 500, 500)), "125,000,000 voxels"),
    "simulated events": (lambda _: vx.simulate_bold(n_repeats=10**9), "limit is 5,000"),
    "simulated volumes": (lambda _: vx.simulate_bold(tr=1e-4), "would take"),
    "simulated runs": (lambda _: vx.simulate_areas(n_subjects=500), "6,000 simulated runs"),
    "simulated subjects": (lambda _: vx.simulate_cohort(n_per_group=10**6), "2 to 250"),
}


@pytest.mark.parametrize("name", TOO_LARGE)
def test_too_large_an_input_is_refused_before_it_is_allocated(name, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "memory_bytes", lambda: 4e9)
    call, message = TOO_LARGE[name]
    tracemalloc.start()
    try:
        with pytest.raises(vx.InputError, match=message):
            call(tmp_path)
        assert tracemalloc.get_traced_memory()[1] < 50e6
    finally:
        tracemalloc.stop()


def test_the_process_s_own_limit_counts(monkeypatch):
    resource = pytest.importorskip("resource")
    monkeypatch.setattr(resource, "getrlimit", lambda _: (1000, 2000))
    assert limits.memory_bytes() == 1000
