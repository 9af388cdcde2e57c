"""Every way from a series to patterns or time courses, besides the default GLM."""

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from nilearn.glm.first_level import compute_regressor, make_first_level_design_matrix, run_glm
from scipy import stats
from scipy.io import loadmat
from scipy.linalg import block_diag
from small_series import N_VOLUMES, TIMES, TR, blocks, events, noise, response, said, series, trials

import voxlight as vx
from voxlight.estimate.hrf import NAMED, choose_hrf, event_responses
from voxlight.estimate.inference import Pooled

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

SLICES = np.array([0, 1, 0.3, 1.3, 0.6, 1.6])
RAW = {"detrend": 0, "scale": None}
TIMINGS = st.tuples(st.sampled_from([0.0, 1.0, 7.3]), st.booleans())


def timed(table, timing, data=None):
    """Give a clean series with a start and perhaps slice times, and the time of each of its values."""
    start_s, sliced = timing
    fields = {"start_s": start_s, "slice_times_s": SLICES if sliced else None}
    times = start_s + TIMES[:, None] + SLICES * sliced
    return series([noise() if data is None else data(times)], [table], **fields).clean(**RAW), times


def accuracy(patterns, classes=None, **options):
    return vx.decode(patterns, classes=classes, n_permutations=0, workers=1, **options).accuracy


@given(onset=st.floats(0, 60), duration=st.floats(0.5, 30))
def test_glover_s_response_equals_nilearn_s(onset, duration):
    theirs = compute_regressor(np.array([[onset], [duration], [1]]), "glover", TIMES[:60], oversampling=200)[0]
    np.testing.assert_allclose(event_responses([onset], [duration], TIMES[:60], NAMED["glover"]), theirs, atol=0.012)


def test_mion_is_the_published_sum_of_exponentials_and_a_fall_in_signal_is_positive():
    lags = np.arange(0, 90, 0.01)
    kernel = (
        -0.184 / 1.5 * np.exp(-lags / 1.5) + 0.330 / 4.5 * np.exp(-lags / 4.5) + 0.670 / 13.5 * np.exp(-lags / 13.5)
    )
    table = events(20 + 48 * np.arange(5), 24, "ababa")
    boxcar = np.any([(np.arange(26000) - 100 * onset) % 26000 < 2400 for onset in table.onset], axis=0)
    data = 500 - 7 * np.convolve(boxcar, kernel / kernel.sum())[:26000:200, None] + noise() / 1e5
    np.testing.assert_allclose(series([data], [table]).clean(scale=None).estimate(hrf="mion").data, 7, atol=0.02)


def test_the_user_s_function_or_samples_give_what_the_closed_form_does():
    def spm(lags):
        return 3 * (stats.gamma.pdf(lags, 6) - stats.gamma.pdf(lags, 16) / 6)

    expected, lags = event_responses([3, 20], [0, 15], TIMES), np.arange(0, 32.1, 0.1)
    for hrf in (spm, (lags, spm(lags))):
        np.testing.assert_allclose(event_responses([3, 20], [0, 15], TIMES, choose_hrf(hrf)), expected, atol=1e-3)


def test_condition_betas_equal_nilearn_s_glm_and_a_missing_condition_has_none():
    tables = [trials(0, labels="abc"), trials(1, labels="ab")]
    patterns = series([noise(0), noise(1)], tables).clean(scale=None).estimate(per="condition")
    assert patterns.samples.n_events.tolist() == [8, 8, 8, 12, 12]
    for i, table in enumerate(tables):
        named = table.rename(columns={"condition": "trial_type"})
        design = make_first_level_design_matrix(TIMES, named, "spm", "polynomial", drift_order=2, oversampling=200)
        ours = patterns.select({"run": i + 1})
        theirs = run_glm(noise(i), design.to_numpy(), "ols")[1][0.0].theta[
            design.columns.get_indexer(ours.samples.condition)
        ]
        assert np.abs(ours.data - theirs).max() < 0.02 * theirs.std()


@pytest.mark.parametrize("method", ["glm", "lss"])
def test_each_slice_is_modelled_at_its_own_time(method):
    table = trials(n=12).assign(condition="a")
    clean, _ = timed(table, (1.0, True), lambda times: np.array([3 * response(table, "a", own) for own in times.T]).T)
    np.testing.assert_allclose(clean.estimate(method=method, blocks=False).data, 3, atol=1e-6)


@given(timing=TIMINGS, start=st.floats(-2, 8), width=st.floats(2, 10))
def test_window_means_equal_a_loop(timing, start, width):
    clean, times = timed(trials(n=8), timing)
    start, stop, data = round(start, 1), round(start + width, 1) + 0.1, clean.runs[0].data
    inside = [(times >= onset + start) & (times < onset + stop) for onset in trials(n=8).onset]
    expected = [data.mean(axis=0, where=own) for own in inside]
    np.testing.assert_allclose(clean.window_means((start, stop), blocks=False).data, expected, atol=1e-9)


@given(timing=TIMINGS)
def test_lag_matrices_equal_numpy_s_interpolation(timing):
    (clean, times), lags = timed(trials(n=8), timing), np.array([0, 1.5, 4, 9])
    patterns, data = clean.lags(lags, blocks=False), clean.runs[0].data
    expected = [[np.interp(onset + lags, times[:, v], data[:, v]) for v in range(6)] for onset in trials(n=8).onset]
    np.testing.assert_allclose(patterns.as_matrices(), expected, atol=1e-3)
    np.testing.assert_array_equal(patterns.select(features={"lag_s": 4}).data, patterns.as_matrices()[:, :, 2])


def test_events_without_their_volumes_are_left_out_and_censored_volumes_are_never_used():
    clean = series([noise()], [events([10, 50, 90, 250], 1, "abab")]).clean(censor=[[7, 27, 28]])
    means = clean.window_means((4, 8))
    assert means.samples.onset.tolist() == [10, 90, 250]
    np.testing.assert_allclose(means.data[0], clean.runs[0].data[8])
    assert clean.window_means((8, 12)).samples.onset.tolist() == [10, 50, 90]
    assert clean.lags([0, 3]).samples.onset.tolist() == [90, 250]
    assert "50 s" in said(means, "warning")
    assert not {7, 27, 28} & set(clean.volumes(shift_s=4).samples.volume)


@given(timing=TIMINGS, shift=st.sampled_from([0, 4, 5.5]), trim=st.tuples(st.integers(0, 2), st.integers(0, 2)))
def test_volumes_are_those_of_each_block_shifted_and_trimmed(timing, shift, trim):
    clean, times = timed(blocks(), timing)
    middle = times.mean(axis=1).round(6)
    each = [np.flatnonzero((middle >= onset + shift) & (middle < onset + shift + 16)) for onset in blocks().onset]
    each = [own[trim[0] : len(own) - trim[1]] for own in each]
    patterns = clean.volumes(shift_s=shift, trim=trim)
    np.testing.assert_array_equal(patterns.data, clean.runs[0].data[np.concatenate(each)])
    assert patterns.samples.block.tolist() == [number for number, own in enumerate(each) for _ in own]
    assert patterns.samples.condition.tolist() == blocks().condition[patterns.samples.block].tolist()
    means = clean.volumes(shift_s=shift, trim=trim, average=True).data
    np.testing.assert_allclose(means, [clean.runs[0].data[own].mean(axis=0) for own in each])


def test_volumes_by_threshold_are_where_nilearn_s_regressor_passes_it():
    table = blocks()
    design = compute_regressor(np.array([table.onset, table.duration, np.ones(8)]), "spm", TIMES)[0].ravel()
    patterns = series([noise()], [table]).volumes(threshold=0.75)
    np.testing.assert_array_equal(patterns.samples.volume, np.flatnonzero(design >= 0.75 * design.max()))


def test_unmerged_stimuli_still_move_as_blocks():
    stimuli = [blocks(i, "abcd").loc[np.repeat(range(4), 8)].assign(duration=1.0) for i in range(3)]
    tables = [table.assign(onset=table.onset + np.tile(2.0 * np.arange(8), 4)) for table in stimuli]
    samples = series([noise(i) for i in range(3)], tables).volumes(blocks=False).samples
    assert samples.groupby(["run", "block"]).size().tolist() == [8] * 12


def test_permutations_of_volumes_hold_their_size_on_autocorrelated_noise():
    p = []
    for seed in range(0, 240, 4):
        loaded = series([noise(seed + i, ar=0.8) for i in range(4)], [blocks(seed + i) for i in range(4)])
        p.append(vx.decode(loaded.volumes(), model="gnb", n_permutations=19, seed=seed, workers=1).p_value)
    assert np.mean(np.array(p) <= 0.1) <= 0.2
    assert 0.42 < np.mean(p) < 0.63


@pytest.mark.filterwarnings("ignore:The following conditions contain events with null duration")
def test_deconvolution_equals_nilearn_s_fir():
    table = trials(n=40, spacing=(3, 8)).assign(onset=lambda t: TR * (t.onset // TR), duration=0.0)
    named = table.rename(columns={"condition": "trial_type"})
    design = make_first_level_design_matrix(TIMES, named, "fir", "polynomial", drift_order=2, fir_delays=range(6))
    fit = run_glm(noise(n_voxels=300), design.assign(**(design.filter(like="delay") > 0) * 1.0).to_numpy(), "ols")[1][
        0.0
    ]
    ours = series([noise(n_voxels=300)], [table]).clean(scale=None).deconvolve((0, 12), blocks=False)
    rows = design.columns.get_indexer([f"{name}_delay_{lag}" for name in ours.conditions for lag in range(6)])
    np.testing.assert_allclose(ours.lags_s, TR * np.arange(6))
    np.testing.assert_allclose(ours.estimate.reshape(12, -1), fit.theta[rows], atol=1e-6)
    classical = np.sqrt(np.outer(np.diag(fit.cov)[rows], fit.dispersion))
    assert np.mean(ours.standard_error.reshape(12, -1) / classical) == pytest.approx(1, abs=0.03)


@given(timing=TIMINGS)
def test_deconvolution_recovers_a_planted_response_at_its_true_lags(timing):
    table = trials(n=40, spacing=(3, 8)).assign(onset=lambda t: TR * (t.onset // TR))

    def bump(lags):
        return np.where((lags > 0) & (lags < 14), np.sin(lags * np.pi / 14), 0)

    clean, times = timed(table, timing, lambda times: sum(bump(times - onset) for onset in table.onset))
    responses, lags = clean.deconvolve((0, 16), by=None, blocks=False), times[0] % TR + TR * np.arange(8)[:, None]
    np.testing.assert_allclose(responses.estimate[0], bump(lags), atol=1e-6)
    if not timing[1] or timing[0] == 0:
        np.testing.assert_allclose(responses.lags_s, lags.mean(axis=1), atol=1e-5)


@pytest.mark.parametrize(("ar", "white"), [(0, 0), (0.6, 0), (0.8, 1)])
def test_standard_errors_of_time_courses_hold_their_size(ar, white):
    data = [noise(i, 1500, ar=ar, white=white) for i in range(3)]
    responses = series(data, [trials(i) for i in range(3)]).deconvolve((0, 16))
    p = 2 * stats.t.sf(np.abs(responses.estimate / responses.standard_error), responses.dof[..., None])
    assert 0.04 < np.mean(p < 0.05) < 0.06


def test_a_region_s_own_response_recovers_amplitudes_that_the_canonical_one_misses():
    rng, late, tables, data, planted = np.random.default_rng(0), choose_hrf(([0, 7, 10, 14], [0, 0, 1, 0])), [], [], []
    for i in range(4):
        tables.append(trials(i, 14, (12, 20)))
        planted.append(rng.normal(60, 20, (14, 6)) * [1, 1, 1, 1, 0, 0])
        data.append(noise(i) / 10 + event_responses(tables[i].onset, 1, TIMES, late) @ planted[i])
    clean = series(data, tables).clean(scale=None)
    own, canonical = (clean.estimate(hrf=hrf).data[:, :4] for hrf in (clean.own_hrf([0, 1, 2, 3]), "spm"))
    assert np.corrcoef(own.ravel(), np.vstack(planted)[:, :4].ravel())[0, 1] > 0.95
    assert np.corrcoef(canonical.ravel(), np.vstack(planted)[:, :4].ravel())[0, 1] < 0.6
    relabelled = series(data, [table.assign(condition=table.condition.to_numpy()[::-1]) for table in tables])
    np.testing.assert_allclose(relabelled.clean(scale=None).estimate(hrf="own").data, clean.estimate(hrf="own").data)


def test_r2_and_snr_follow_their_definitions():
    table = blocks()
    each, drift = event_responses(table.onset, table.duration, TIMES), np.vander(np.linspace(-1, 1, N_VOLUMES), 3)
    data = noise() + np.outer(each.sum(axis=1), np.arange(6) * 4.0)
    features = series([data], [table]).estimate(method="glm").features
    total, left = (np.linalg.lstsq(design, data)[1] for design in (drift, np.hstack([each, drift])))
    common = np.linalg.lstsq(np.column_stack([each.sum(axis=1), drift]), data)[0][0] * np.median(each.max(axis=0))
    np.testing.assert_allclose(features.r2, 1 - left / total)
    np.testing.assert_allclose(features.tsnr, data.mean(axis=0) / np.sqrt(total / (N_VOLUMES - 3)))
    np.testing.assert_allclose(features.fsnr, np.abs(common) / np.sqrt(left / (N_VOLUMES - 11)))


def test_conditions_with_unequal_numbers_of_events_are_warned_about():
    even, uneven = (series([noise()], [trials(labels=labels)]).estimate(per="condition") for labels in ("ab", "aab"))
    assert not said(even, "warning")
    assert "differ in noise" in said(uneven, "warning")


@pytest.mark.parametrize(
    "make",
    [
        lambda s: s.estimate(per="condition"),
        lambda s: s.window_means((4, 12)),
        lambda s: s.lags([4, 8]),
        lambda s: s.volumes(threshold=0.5),
        lambda s: s.volumes(average=True),
        lambda s: s.deconvolve((0, 10)),
        lambda s: vx.contrast(s, "a > b"),
    ],
)
def test_a_run_of_rest_a_shorter_run_and_bad_voxels_disturb_nothing(make):
    data, tables = [noise(0), noise(1), noise(2)[:100]], [blocks(), events([0], 260, ["rest"]), blocks(1, "aabb")]
    spoiled = [np.column_stack([own, np.full(len(own), 7.0), np.full(len(own), np.nan)]) for own in data]
    plain, ours = (make(series(own, tables)) for own in (data, spoiled))
    for name in {"data", "estimate", "standard_error"} & set(vars(plain)):
        expected = getattr(plain, name)
        np.testing.assert_allclose(getattr(ours, name)[..., : expected.shape[-1]], expected, atol=1e-9)
        assert np.isnan(getattr(ours, name)[..., -1]).all()


def test_r2_of_condition_estimates_uses_no_labels():
    first, second = (series([noise()], [blocks(seed)]).estimate(per="condition").features for seed in (0, 1))
    pd.testing.assert_frame_equal(first, second)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda s: s.window_means((4, 5)), "shorter than the repetition time"),
        (lambda s: s.window_means((8, 4)), "later stop"),
        (lambda s: s.lags([500]), "No event can be estimated"),
        (lambda s: s.volumes(shift_s=4, threshold=0.5), "Both"),
        (lambda s: s.volumes(hrf="mion"), "only with a threshold"),
        (lambda s: s.volumes(trim=1), "trim"),
        (lambda s: s.volumes(trim=(4, 4)), "no volume is left"),
        (lambda s: s.estimate(per="condition", method="lss"), "cannot go with"),
        (lambda s: s.estimate(hrf="glovr"), "Did you mean 'glover'"),
        (lambda s: s.estimate(hrf=[0, 1, 0.5]), "times_s, values"),
        (lambda s: s.deconvolve(step_s=0.5, window_s=(0, 10)), "cannot be estimated"),
        (lambda s: s.deconvolve(by="hand"), "no column 'hand'"),
        (lambda s: s.estimate().as_matrices(), "voxels × lags"),
    ],
)
def test_bad_options_are_refused(call, message):
    with pytest.raises(vx.InputError, match=message):
        call(series([noise()], [blocks()]))


def test_haxby_volumes_and_block_means_reproduce_the_reference(shared_data):
    extra = shared_data / "haxby" / "derivatives" / "extra"
    labels = pd.read_csv(extra / "volume_labels.tsv", sep="\t").rename(columns={"condition": "trial_type"})
    tables = [
        own.drop(columns="run").assign(onset=2.5 * np.arange(121), duration=2.5) for _, own in labels.groupby("run")
    ]
    bold = sorted((shared_data / "haxby" / "sub-1" / "func").glob("*_bold.nii.gz"))
    clean = vx.load_series(bold, tables, mask=extra / "slice_mask.nii.gz").clean(scale="zscore")
    volumes, means = clean.volumes(shift_s=0), clean.volumes(shift_s=0, average=True)
    assert volumes.samples.groupby(["run", "block"]).size().tolist() == [9] * 96
    for patterns, expected in ((volumes, [0.972, 0.613]), (means, [1.0, 0.771])):
        assert [accuracy(patterns, ["face", "house"]), accuracy(patterns)] == pytest.approx(expected, abs=0.02)


def test_attention_window_means_reproduce_the_reference(shared_data):
    def matrix(name):
        return next(value for key, value in loadmat(shared_data / "attention_v1" / name).items() if key[0] != "_")

    data, design = np.vstack([matrix("lv1_tseries.mat"), matrix("rv1_tseries.mat")]), matrix("design.mat")
    table = {"onset": 0.5 * (design[:, 1] - 1.0), "duration": 0, "trial_type": design[:, 0]}
    loaded = vx.load_series(nib.Nifti1Image(data[:, None, None], np.eye(4)), table, tr=0.5).clean(**RAW)
    means = loaded.window_means((6, 10))
    assert accuracy(means, [1, 2], folds=vx.ConsecutiveFolds(5)) == pytest.approx(0.948, abs=0.02)


def test_expected_lag_products_equal_their_definition():
    rng, lengths, order = np.random.default_rng(0), (31, 50), 2
    removed = [np.linalg.qr(rng.normal(size=(n, 3)))[0] for n in lengths]
    model = Pooled.of([rng.normal(size=(n, 2)) for n in lengths], removed, np.eye(2))
    basis = np.column_stack([model.basis, block_diag(*removed)])
    left = np.eye(len(basis)) - basis @ basis.T
    shifts = [block_diag(*(np.eye(n, k=k) for n in lengths)) for k in range(10 * order + 1)]
    both = [shifts[0], *(shift + shift.T for shift in shifts[1:])]
    expected = [[np.trace(left @ shift @ left @ each) for each in both] for shift in shifts[: order + 1]]
    np.testing.assert_allclose(model.expectations(order), expected, atol=1e-9)
