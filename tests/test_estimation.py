import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from nilearn.glm.first_level import compute_regressor, make_first_level_design_matrix, run_glm
from sklearn.model_selection import LeaveOneGroupOut, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import voxlight as vx
from voxlight.estimate.blocks import find_blocks
from voxlight.estimate.hrf import event_responses

TR, N_VOLUMES, N_VOXELS = 2.0, 130, 6
TIMES = TR * np.arange(N_VOLUMES)
ORDERS = ["aabbabba", "babbaaab", "abababba"]

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def noise(seed=0):
    return np.random.default_rng(seed).normal(500, 5, (N_VOLUMES, N_VOXELS))


def load(tables, data=None):
    data = data or [noise(i) for i in range(len(tables))]
    images = [nib.Nifti1Image(values.T[:, None, None], np.eye(4)) for values in data]
    return vx.load_series(images, tables, mask=nib.Nifti1Image(np.ones((N_VOXELS, 1, 1)), np.eye(4)), tr=TR)


def events(onsets, duration, labels):
    return pd.DataFrame({"onset": onsets, "duration": duration, "trial_type": list(labels)})


def stimuli(order, gap_s):
    """Blocks of 8 stimuli, 2 s apart."""
    onsets = np.add.outer(10 + (16 + gap_s) * np.arange(len(order)), 2.0 * np.arange(8)).ravel()
    return events(onsets, 0.5, np.repeat(list(order), 8))


def nilearn_betas(data, table, names):
    matrix = make_first_level_design_matrix(
        TIMES, table, hrf_model="spm", drift_model="polynomial", drift_order=2, oversampling=200
    )
    _, fits = run_glm(100 * (data / data.mean(axis=0) - 1), matrix.to_numpy(), noise_model="ols")
    return fits[0.0].theta[matrix.columns.get_indexer(names)]


def assert_close(ours, theirs):
    assert np.abs(ours - theirs).max() < 0.02 * np.std(theirs)


def svm_accuracy(patterns, classes=None):
    samples = patterns.samples[patterns.samples.condition.isin(classes or patterns.samples.condition)]
    model = make_pipeline(StandardScaler(), SVC(kernel="linear", C=1, class_weight="balanced", break_ties=True))
    data, labels = patterns.data[samples.index], samples.condition.to_numpy()
    return cross_val_score(model, data, labels, groups=samples.run, cv=LeaveOneGroupOut()).mean()


def said(patterns, topic):
    return " ".join(note.text for note in patterns.notes if note.topic == topic)


@given(onset=st.floats(-10, 100), duration=st.floats(0.5, 40))
def test_response_equals_nilearn_s(onset, duration):
    theirs = compute_regressor(np.array([[onset], [duration], [1]]), "spm", TIMES[:80], oversampling=200)[0]
    np.testing.assert_allclose(event_responses([onset], [duration], TIMES[:80]), theirs, atol=0.006)


def test_an_impulse_is_the_limit_of_short_events():
    impulse, brief = event_responses([3.3, 3.3], [0, 1e-4], TIMES).T
    np.testing.assert_allclose(impulse, brief * 1e4, atol=1e-4)


def test_slow_trials_equal_nilearn_s_glm_with_unlabelled_events_modelled():
    table = events(8.3 + 15 * np.arange(15), 2.0, [*"abaab", "n/a", *"bbaba", "n/a", *"aab"])
    names = [label if label == "n/a" else f"t{i}" for i, label in enumerate(table.trial_type)]
    patterns = load([table]).clean().estimate()
    assert_close(
        patterns.data,
        nilearn_betas(noise(), table.assign(trial_type=names), [n for n in names if n != "n/a"]),
    )


def test_rapid_trials_equal_one_nilearn_glm_each():
    rng = np.random.default_rng(0)
    table = events(10 + np.cumsum(rng.uniform(2, 4, 24)), 1.0, rng.choice([*"abc"], 24))
    theirs = [
        nilearn_betas(noise(), table.assign(trial_type=np.where(table.index == i, "this", "others")), ["this"])[0]
        for i in table.index
    ]
    patterns = load([table]).clean().estimate()
    assert "least-squares-separate" in said(patterns, "estimation")
    assert_close(patterns.data, np.array(theirs))


@given(seed=st.integers(0, 10**6), spacing=st.sampled_from([2, 4, 6, 12]), share=st.sampled_from([0.5, 0.85]))
def test_estimates_of_randomly_ordered_trials_do_not_depend_on_labels(seed, spacing, share):
    onsets = np.arange(10.0, 230, spacing)
    labels = np.where(np.arange(len(onsets)) < share * len(onsets), "a", "b")
    rng = np.random.default_rng(seed)
    first, second = (load([events(onsets, 1, rng.permutation(labels)) for _ in "12"]).estimate() for _ in "12")
    assert len(first.data) == 2 * len(onsets)
    np.testing.assert_array_equal(first.data, second.data)


@pytest.mark.parametrize("n_runs", [1, 3, 12])
@pytest.mark.parametrize("counts", [(4, 4), (20, 20), (36, 4), (10, 10, 10)])
def test_chance_hardly_ever_makes_blocks(n_runs, counts):
    rng, labels = np.random.default_rng(0), np.repeat(range(len(counts)), counts)
    onsets, runs = np.tile(3.0 * np.arange(len(labels)), n_runs), np.repeat(range(n_runs), len(labels))
    orders = [rng.permuted(np.tile(labels, (n_runs, 1)), axis=1).ravel() for _ in range(500)]
    assert sum(find_blocks(onsets, order, runs) is not None for order in orders) <= 4


@pytest.mark.parametrize("gap_s", [0, 2, 12])
def test_blocks_are_the_same_however_they_are_written(gap_s):
    rows = [stimuli(order, gap_s) for order in ORDERS]
    long = [table[::8].assign(duration=14.5) for table in rows]
    expected = load(long).clean().estimate()
    assert "".join(expected.samples.condition) == "".join(ORDERS)
    pauses = events(24.5 + (16 + gap_s) * np.arange(8), gap_s + 1.5, ["rest"] * 8)
    for tables in (
        rows,
        [table.sample(frac=1, random_state=0) for table in rows],
        [table.assign(block=table.index // 8) for table in rows],
        [pd.concat([table, pauses]) for table in rows],
        [pd.concat([table, pauses.assign(trial_type="n/a")]) for table in long],
        [table.drop([3, 20, 45]) for table in rows],
    ):
        patterns = load(tables).estimate()
        pd.testing.assert_frame_equal(patterns.samples[list(expected.samples)], expected.samples, check_dtype=False)
        np.testing.assert_allclose(patterns.data, expected.data, atol=1e-5)


@pytest.mark.parametrize("kind", ["responses", "catch trials", "cues", "jitter", "no durations", "one label a run"])
def test_blocks_are_found_among_other_events(kind):
    orders = ["aaaaaaaa", "bbbbbbbb"] if kind == "one label a run" else ORDERS
    tables = []
    for table in (stimuli(order, 12) for order in orders):
        if kind == "responses":
            table = pd.concat([table, table.assign(onset=table.onset + 0.7, trial_type="press")])
        elif kind == "catch trials":
            table.loc[table.index % 8 == 4, "trial_type"] = "target"
        elif kind == "cues":
            table = pd.concat([table, table[::8].assign(onset=table.onset - 2, trial_type="cue")])
        elif kind == "jitter":
            table["onset"] += np.random.default_rng(0).uniform(-0.7, 0.7, len(table))
        tables.append(table.assign(duration=0) if kind == "no durations" else table)
    samples = load(tables).estimate().samples
    assert "".join(samples.condition[samples.condition != "cue"]) == "".join(orders)


def test_a_block_keeps_the_columns_on_which_its_events_agree():
    tables = [stimuli(order, 12).assign(hand="left", picture=range(64)) for order in ORDERS]
    samples = load(tables).estimate().samples
    assert set(samples.hand) == {"left"}
    assert samples.picture.isna().all()


def test_without_a_baseline_responses_are_relative_to_the_run():
    table = events(-20 + 20.0 * np.arange(14), 20, "abbaabababbaab")
    signs = np.where(table.trial_type == "a", 1.0, -1.0)
    data = 500 + 5 * event_responses(table.onset, table.duration, TIMES) @ (2 + signs)[:, None] + noise() / 500
    patterns = load([table], [data]).estimate()
    assert "no baseline" in said(patterns, "reference")
    np.testing.assert_array_equal(patterns.data[:, 0] > 0, patterns.samples.condition == "a")


def test_overrides():
    series = load([pd.concat([stimuli(order, 12), events([236], 6, ["rest"])]) for order in ORDERS])
    assert len(series.estimate(blocks=False).data) == 3 * 64
    assert (series.estimate(baseline=None).samples.condition == "rest").sum() == 3
    assert set(series.estimate(baseline=["rest", "a"]).samples.condition) == {"b"}
    plain, relative = (series.estimate(reference=name).data.reshape(3, 8, -1) for name in ("baseline", "run"))
    np.testing.assert_allclose(relative, plain - plain.mean(axis=1, keepdims=True), atol=1e-5)
    assert len(load([stimuli("ab", 12)[5:11]]).estimate(blocks=True).data) == 2
    with pytest.raises(vx.InputError, match=r"variance inflation.*blocks=True.*method='lss'"):
        series.estimate(blocks=False, method="glm", max_vif=10)
    for option in (
        {"method": "lsa"},
        {"reference": 1},
        {"blocks": "none"},
        {"unlabelled": 0},
        {"max_vif": 0},
    ):
        with pytest.raises(vx.InputError, match=str(*option.values())):
            series.estimate(**option)


def test_events_that_coincide_are_refused():
    with pytest.raises(vx.InputError, match=r"event at 20 s.*variance inflation"):
        load([events([20, 20], 2, "ab")]).estimate()


def test_an_event_whose_response_was_not_recorded_is_left_out():
    patterns = load([events([-3, 60, 120, 257], 1, "abab")]).estimate()
    assert patterns.samples.onset.tolist() == [-3, 60, 120]
    assert "257 s" in said(patterns, "events")


@given(order=st.integers(0, 5), scale=st.sampled_from(["percent", "zscore", None]))
def test_cleaning_equals_a_polynomial_fit(order, scale):
    data, time = noise(), np.linspace(-1, 1, N_VOLUMES)
    residual = data - np.vander(time, order + 1) @ np.polyfit(time, data, order)
    unit = {"percent": data.mean(axis=0) / 100, "zscore": residual.std(axis=0), None: 1}[scale]
    series = load([stimuli("abababab", 12)])
    np.testing.assert_allclose(series.clean(detrend=order, scale=scale).runs[0].data, residual / unit, atol=1e-4)
    np.testing.assert_allclose(series.runs[0].data, data, rtol=1e-6)


@pytest.mark.parametrize("scale", ["auto", "zscore", None])
def test_bad_voxels_neither_spread_nor_become_noise(scale):
    data, tables = noise(), [stimuli("abababab", 12)]
    data[:, 0], data[:, 1], data[5, 2], data[7, 3] = 0.1 + 0.7, 0, np.nan, np.inf
    estimates, clean = (load(tables, [values]).clean(scale=scale).estimate().data for values in (data, noise()))
    assert (np.nan_to_num(estimates[:, :2]) == 0).all()
    assert np.isnan(estimates[:, 2:4]).all()
    np.testing.assert_allclose(estimates[:, 4:], clean[:, 4:], atol=1e-5)


def test_centred_data_are_not_divided_by_their_mean():
    tables = [stimuli("abababab", 12)]
    series = load(tables, [noise() - noise().mean(axis=0)])
    np.testing.assert_allclose(series.estimate().data, load(tables).clean(scale=None).estimate().data, atol=1e-3)
    with pytest.raises(vx.InputError, match="no percent change"):
        series.clean(scale="percent")
    with pytest.raises(vx.InputError, match="already clean"):
        series.clean().clean()


def test_haxby_blocks_reproduce_the_reference(shared_data):
    runs = shared_data / "haxby" / "sub-1" / "func"
    mask = shared_data / "haxby" / "derivatives" / "extra" / "slice_mask.nii.gz"
    patterns = vx.load_series(runs.glob("*_bold.nii.gz"), runs.glob("*_events.tsv"), mask=mask).clean().estimate()
    assert patterns.data.shape == (96, 530)
    for classes, expected in ((["face", "house"], 1.0), (None, 0.594)):
        assert svm_accuracy(patterns, classes) == pytest.approx(expected, abs=0.02)
        assert vx.decode(patterns, classes=classes, n_permutations=0).accuracy == pytest.approx(expected, abs=0.02)


@pytest.mark.parametrize("design", ["blocks", "slow", "rapid"])
def test_a_planted_pattern_is_recovered_where_it_is_and_nowhere_else(design):
    simulated = vx.simulate_bold(design=design, n_runs=6, n_repeats=12, shape=(10, 10, 10), effect=1.5)
    patterns = vx.load_series(simulated.bold, simulated.events, mask=simulated.mask).estimate()
    planted = simulated.planted.get_fdata()[patterns.space.mask] > 0
    assert svm_accuracy(vx.Patterns(patterns.data[:, planted], patterns.samples)) > 0.8
    assert svm_accuracy(vx.Patterns(patterns.data[:, ~planted], patterns.samples)) < 0.63
