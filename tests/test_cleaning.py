import tracemalloc

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from nilearn.glm.first_level import make_first_level_design_matrix
from nilearn.image import smooth_img
from small_series import N_VOLUMES, TIMES, TR, blocks, noise, response, said, series, trials

import voxlight as vx

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

MOTION = pd.DataFrame(
    np.random.default_rng(1).normal(size=(N_VOLUMES, 3)).cumsum(axis=0) * [1, 1e-5, 1e4], columns=[*"xyz"]
)


def residuals(data, regressors):
    regressors = regressors / np.linalg.norm(regressors, axis=0)
    return data - regressors @ np.linalg.lstsq(regressors, data)[0]


def cleaned(data, table=None, **options):
    return series([data], [blocks() if table is None else table]).clean(**options).runs[0].data


@given(
    order=st.integers(0, 4), hz=st.sampled_from([0.005, 0.0125, 0.03]), bad=st.sets(st.integers(0, 129), max_size=20)
)
def test_everything_is_removed_in_one_regression(order, hz, bad):
    data, kept = noise(), ~np.isin(range(N_VOLUMES), list(bad))
    slow = make_first_level_design_matrix(TIMES, drift_model="cosine", high_pass=hz)
    regressors = np.column_stack(
        [np.polynomial.chebyshev.chebvander(np.linspace(-1, 1, N_VOLUMES), order), slow, MOTION]
    )
    spoiled = np.where(kept[:, None], data, np.nan)
    loaded = series([spoiled], [blocks()], confounds=MOTION.assign(copy=MOTION.x, flat=3.0), outliers=~kept)
    ours = loaded.clean(detrend=order, high_pass_hz=hz).runs[0].data
    expected = 100 * residuals(data[kept], regressors[kept]) / data[kept].mean(axis=0)
    np.testing.assert_allclose(ours[kept], expected, atol=1e-4)
    assert not ours[~kept].any()


def test_betas_equal_a_glm_with_the_confounds_and_without_the_censored_volumes():
    table, data, kept = trials(n=12, spacing=(14, 20)), noise(), ~np.isin(range(N_VOLUMES), [0, 1, 2, 40, 90])
    events = table[["onset", "duration"]].assign(trial_type=[f"t{i:02}" for i in range(12)])
    options = {"drift_model": "cosine", "high_pass": 0.01, "add_regs": MOTION / MOTION.std(), "oversampling": 200}
    design = make_first_level_design_matrix(TIMES + 1, events, hrf_model="spm", **options).to_numpy()
    theirs = np.linalg.lstsq(design[kept], data[kept])[0][:12]
    loaded = series([data], [table], confounds=MOTION, start_s=1.0)
    ours = loaded.clean(detrend=0, high_pass_hz=0.01, censor=[np.flatnonzero(~kept)], scale=None).estimate(method="glm")
    assert np.abs(ours.data - theirs).max() < 0.02 * theirs.std()
    assert "confounds=False" in said(ours, "choice")


def test_confounds_and_outliers_can_be_chosen():
    loaded = series([noise()], [blocks()], confounds=MOTION, outliers=np.arange(N_VOLUMES) == 5)
    np.testing.assert_array_equal(loaded.clean(confounds=False, censor=False).runs[0].data, cleaned(noise()))
    assert loaded.clean(confounds=["x"]).runs[0].removed.shape[1] == 3 + 1 + 1
    censored = loaded.clean(censor={"x": 8}).runs[0].censored
    np.testing.assert_array_equal(censored, (MOTION.x.abs() > 8) | (MOTION.index == 5))


def test_dropping_volumes_keeps_the_time_origin():
    table, data = blocks(), noise()
    data[:4] *= 3
    loaded = series([data, data[::-1]], [table, table], confounds=MOTION)
    dropped, censored = loaded.clean(drop_volumes=[4, 0]), loaded.clean(censor=[range(4), []])
    assert dropped.runs[0].times_s[0] == 4 * TR
    np.testing.assert_allclose(dropped.estimate().data, censored.estimate().data, atol=1e-8)
    pd.testing.assert_frame_equal(dropped.volumes().samples, censored.volumes().samples)


def test_despiking_tames_spikes_and_spares_the_rest():
    data = noise(n_voxels=50) + np.linspace(0, 60, N_VOLUMES)[:, None]
    spiked = data.copy()
    spiked[[20, 77], :] += [[400], [-300]]
    ours, plain = cleaned(spiked, despike=True, scale=None), cleaned(data, scale=None)
    assert np.abs(ours).max() < 7 * 5
    assert np.median(np.abs(ours - plain)) < 0.5


def test_smoothing_equals_nilearn_s_inside_and_lets_nothing_in_from_outside():
    shape, affine = (15, 13, 11), np.diag([2, 2.5, 3, 1])
    data = noise(n_voxels=np.prod(shape), n_volumes=8)
    ours = series([data], [blocks()[:1]], shape, affine).clean(smooth_fwhm_mm=6, detrend=0, scale=None).runs[0].data
    theirs = smooth_img(nib.Nifti1Image(data.T.reshape(*shape, -1), affine), 6).get_fdata()[5:-5, 4:-4, 4:-4]
    inner = ours.T.reshape(*shape, -1)[5:-5, 4:-4, 4:-4]
    np.testing.assert_allclose(inner, theirs - theirs.mean(axis=3, keepdims=True), atol=2e-3)
    common = np.tile(data[:, :1], data.shape[1])
    common[3, 100] = np.nan
    part = series([common], [blocks()[:1]], shape, affine).select(features=np.arange(0, data.shape[1], 2))
    smoothed, plain = (part.clean(smooth_fwhm_mm=width, scale=None).runs[0].data for width in (8, None))
    np.testing.assert_allclose(smoothed, plain, atol=1e-9)


@pytest.mark.parametrize("scale", ["zscore", "percent"])
def test_scaling_against_rest(scale):
    table = blocks()
    data = noise() + 30 * (response(table, "a") + response(table, "b"))[:, None]
    rest = np.all([(onset > TIMES) | (onset + 22 <= TIMES) for onset in table.onset], axis=0)
    unit = data[rest].std(axis=0) if scale == "zscore" else data[rest].mean(axis=0) / 100
    ours = cleaned(data, table, detrend=0, scale=scale, against="rest")
    np.testing.assert_allclose(ours, (data - data[rest].mean(axis=0)) / unit, atol=1e-9)


def test_a_mean_of_100_is_capped_at_200():
    data = noise()
    data[9, 0] = 5000
    np.testing.assert_allclose(cleaned(data, detrend=0, scale="mean100"), np.minimum(100 * data / data.mean(0), 200))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"high_pass_hz": 128}, "128 s is 0.00781 Hz"),
        ({"high_pass_hz": 0.249}, "Nothing would be left"),
        ({"drop_volumes": 128}, "drop_volumes is 128"),
        ({"drop_volumes": [1, 2]}, "each of the 1 runs"),
        ({"confounds": ["x"]}, "none were loaded"),
        ({"censor": [[130]]}, "from 0 to 129"),
        ({"censor": [np.ones(N_VOLUMES, int)]}, "AFNI"),
        ({"censor": {"dvars": 2}}, "no column 'dvars'"),
        ({"against": "fixation"}, "no baseline 'fixation'"),
        ({"against": "rest", "settle_s": 40, "drop_volumes": 4}, "volumes of rest"),
        ({"settle_s": 4}, "no use"),
        ({"smooth_fwhm_mm": -1}, "smooth_fwhm_mm"),
        ({"despike": "yes"}, "despike"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(vx.InputError, match=message):
        cleaned(noise(), **options)


def test_cleaning_and_estimation_hold_one_copy_of_the_data():
    data = [noise(i, 8000).astype(np.float32) for i in range(6)]
    loaded = series(data, [trials(i, 12) for i in range(6)], (20, 20, 20))
    tracemalloc.start()
    loaded.clean(high_pass_hz=0.01).estimate(method="lss")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.5 * sum(run.nbytes for run in data)
