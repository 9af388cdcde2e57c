"""Reading spikes in every format, and counting them."""

from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.io import savemat

import voxlight as vx

WINDOW = (0.1, 0.5)


@pytest.fixture(scope="module")
def session():
    """Three units on a clock, with 40 trials 2 s apart, and their counts in the window by brute force."""
    rng = np.random.default_rng(0)
    trials = pd.DataFrame({"onset": 5.0 + 2 * np.arange(40), "trial_type": rng.permutation(["a", "b"] * 20)})
    spikes = pd.DataFrame({"unit": rng.choice(["u1", "u2", "u3"], 3000), "ms": rng.integers(3000, 87_000, 3000)})
    spikes = spikes.sort_values("unit", kind="stable")
    lags = spikes["ms"].to_numpy()[:, None] - 1000 * trials["onset"].to_numpy()
    counts = pd.DataFrame((lags >= 100) & (lags < 500)).groupby(spikes["unit"].to_numpy()).sum().to_numpy().T
    return spikes, trials, counts


def counted(spikes, window=WINDOW):
    return (spikes.rates(window).patterns().data * np.ptp(window)).round(9)


@given(
    st.lists(st.integers(0, 3000), min_size=1, max_size=19),
    st.integers(1, 300),
    st.integers(1, 300),
    st.sampled_from([0, 12_345.678]),
)
def test_sliding_counts_equal_brute_force_even_on_the_edges(times_ms, width, step, clock):
    times_ms = np.array([*times_ms, 1000])
    spikes = vx.load_spikes(
        {"unit": ["u"] * len(times_ms), "time_s": clock + times_ms / 1000}, {"onset": [clock + 1, clock + 1.5]}
    )
    rates = spikes.rates((-0.2, 0.7), bin_s=width / 1000, step_s=step / 1000) if width >= step else None
    starts = np.arange(-200, 700 - width + 1, step)
    lags = (times_ms - np.array([[1000], [1500]]))[:, None]
    expected = ((lags >= starts[:, None]) & (lags < starts[:, None] + width)).sum(axis=2)
    np.testing.assert_array_equal(spikes.count(np.column_stack([starts, starts + width]) / 1000), expected)
    if rates:
        np.testing.assert_allclose(rates.values * width / 1000, expected)
        np.testing.assert_allclose(rates.times_s, (starts + width / 2) / 1000)


@pytest.mark.parametrize(
    ("name", "scale", "options"),
    [("time_s", 1e-3, {}), ("Time (ms)", 1, {}), ("spike_times", 1e-3, {}), ("t", 1, {"time_unit": "ms"})],
)
def test_the_unit_of_time_comes_from_the_name_or_the_option(session, name, scale, options):
    spikes, trials, counts = session
    made = vx.load_spikes({"Cluster ID": spikes["unit"], name: spikes["ms"] * scale}, trials, **options)
    np.testing.assert_array_equal(counted(made), counts)
    assert made.trials["condition"].tolist() == trials["trial_type"].tolist()


def test_milliseconds_against_seconds_are_refused_both_ways(session):
    spikes, trials, counts = session
    for name in "time", "time_s":
        with pytest.raises(vx.InputError, match=r"share a clock.*time_ms"):
            vx.load_spikes(spikes.rename(columns={"ms": name}), trials)
    in_seconds, late = spikes.assign(time=spikes["ms"] / 1000), trials.assign(onset=trials["onset"] * 1000)
    with pytest.raises(vx.InputError, match="onset_ms"):
        vx.load_spikes(in_seconds, late)
    made = vx.load_spikes(in_seconds, late.rename(columns={"onset": "onset_ms"}))
    np.testing.assert_array_equal(counted(made), counts)
    with pytest.raises(vx.InputError, match="in seconds, not ms"):
        made.rates((100, 500))


@pytest.mark.parametrize("from_onset", [True, False])
def test_spikes_that_name_their_trial(session, from_onset):
    spikes, trials, counts = session
    trial = (spikes["ms"] - 4000) // 2000
    spikes = spikes.assign(trial=trial + 1, ms=spikes["ms"] - from_onset * (5000 + 2000 * trial))[trial.between(0, 39)]
    trials = trials.assign(trial=np.arange(1, 41))
    np.testing.assert_array_equal(counted(vx.load_spikes(spikes.rename(columns={"ms": "time_ms"}), trials)), counts)
    with pytest.raises(vx.InputError, match="milliseconds"):
        vx.load_spikes(spikes.rename(columns={"ms": "time"}), trials)
    with pytest.raises(vx.InputError, match="trial '40', which is not in"):
        vx.load_spikes(spikes.rename(columns={"ms": "time_ms"}), trials[:-1])


def test_files_as_spreadsheets_save_them(session, tmp_path):
    spikes, trials, counts = session
    table = pd.DataFrame({"Unit": spikes["unit"], "Time (s)": spikes["ms"] / 1000})
    (tmp_path / "s.csv").write_text("Sorted spikes\n\n" + table.to_csv(sep=";", decimal=",", index=False))
    trials.rename(columns={"onset": "stim_time"}).to_excel(tmp_path / "t.xlsx", index=False)
    (tmp_path / "u.txt").write_text("UNIT\tBrain area\tDepth (µm)\nu1\tAM\t1200\nu2\tAM\t\nu3\tAL\t90\nu4\tAL\t5\n")
    files = tmp_path / "s.csv", tmp_path / "t.xlsx"
    made = vx.load_spikes(*files, units=tmp_path / "u.txt", columns={"onset": "stim_time"})
    np.testing.assert_array_equal(counted(made), np.column_stack([counts, np.zeros(40)]))
    np.testing.assert_allclose(made.units["depth_mm"], [1.2, np.nan, 0.09, 0.005])
    assert made.select(units={"area": "AL"}).units["unit"].tolist() == ["u3", "u4"]
    with pytest.raises(vx.InputError, match="no column 'onset'"):
        vx.load_spikes(*files)
    with pytest.raises(vx.InputError, match="no column 'regoin'"):
        vx.load_spikes(*files, columns={"onset": "stim_time", "area": "regoin"})


def test_sessions_keep_their_own_clocks_and_units(session):
    spikes, trials, counts = session
    one = spikes.rename(columns={"ms": "time_ms"})
    two, later = one.assign(time_ms=one["time_ms"] + 500_000), trials.assign(onset=trials["onset"] + 500)[:30]
    joined = [pd.concat([a.assign(session="x"), b.assign(session="y")]) for a, b in ((one, two), (trials, later))]
    for made, name in (vx.load_spikes(*joined), "y"), (vx.load_spikes([one, two], [trials, later]), 2):
        assert made.units["unit"].is_unique
        np.testing.assert_allclose(made.rates(WINDOW).patterns(name).data * 0.4, counts[:30])
        with pytest.raises(vx.InputError, match="2 sessions"):
            made.rates(WINDOW).patterns()
    with pytest.raises(vx.InputError, match="no column 'session'"):
        vx.load_spikes(joined[0], trials)


def test_trials_after_the_recording_ended_are_not_counted_as_silence(session):
    spikes, trials, counts = session
    rates = vx.load_spikes(spikes[spikes["ms"] < 44_000].rename(columns={"ms": "time_ms"}), trials).rates(WINDOW)
    np.testing.assert_allclose(rates.patterns().data * 0.4, counts[:20])
    assert any(note.kind == "warning" and "60 of 120" in note.text for note in rates.notes)


def test_aborted_trials_and_sessions_without_spikes_are_left_out(session):
    spikes, trials, counts = session
    trials = trials.assign(onset=trials["onset"].mask(trials.index == 3), session=["x"] * 30 + ["y"] * 10, depth="near")
    made = vx.load_spikes(spikes.rename(columns={"ms": "time_ms"}).assign(session="x"), trials)
    np.testing.assert_array_equal(counted(made), np.delete(counts[:30], 3, axis=0))
    assert [note.topic for note in made.notes if note.kind == "warning"] == ["Sessions", "Trials"]
    assert set(made.trials["depth"]) == {"near"}


def test_times_that_count_from_the_start_of_each_trial():
    trials = {"trial": [1, 2], "stim_on": [0.5, 0.7]}
    made = vx.load_spikes({"unit": ["u"] * 4, "trial": [1, 1, 2, 2], "time_s": [0.1, 0.65, 0.65, 1.3]}, trials)
    assert counted(made).ravel().tolist() == [1, 0]


def test_baselines_that_are_empty():
    times = {"unit": list("aaaabb"), "trial": [1, 1, 1, 2, 1, 2], "time_ms": [10, 20, 150, 150, 150, 160]}
    spikes = vx.load_spikes(times, {"trial": [1, 2]})
    rates = spikes.rates((0.1, 0.2), baseline_s=(0, 0.05))
    assert rates.table[["unit", "rate"]].to_numpy().tolist() == [["a", 50], ["a", 50]]
    assert any(note.kind == "warning" and "('b') never fired" in note.text for note in rates.notes)
    assert spikes.rates((0.1, 0.2), baseline_s=(0, 0.05), baseline_by_trial=True).values.ravel().tolist() == [25, 50]
    with pytest.raises(vx.InputError, match="No unit fired in the baseline"):
        spikes.rates((0.1, 0.2), baseline_s=(0.05, 0.1))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"window_s": (0.5, 0.1)}, "a later stop"),
        ({"window_s": (0, 1), "step_s": 0.1}, "needs bin_s"),
        ({"window_s": (0, 1), "bin_s": 50}, "in seconds"),
        ({"window_s": (0, 1), "bin_s": 1e-7}, "over the limit"),
        ({"window_s": (0, 1), "baseline_by_trial": True}, "needs baseline_s"),
    ],
)
def test_windows_that_cannot_be_meant(session, options, message):
    with pytest.raises(vx.InputError, match=message):
        vx.load_spikes(session[0].rename(columns={"ms": "time_ms"}), session[1]).rates(**options)


def write_nwb(path, spikes, trials):
    pynwb = pytest.importorskip("pynwb")
    file = pynwb.NWBFile("simulated", path.stem, datetime(2020, 1, 1, tzinfo=UTC))
    group = file.create_electrode_group("shank", "", "unknown", file.create_device("probe"))
    file.add_trial_column("object", "")
    file.add_trial_column("stim_on", "")
    for onset, label in zip(trials["onset"], trials["trial_type"], strict=True):
        file.add_trial(onset - 0.5, onset + 1, object=label, stim_on=onset)
    for number, (_, own) in enumerate(spikes.groupby("unit")):
        file.add_electrode(group=group, location=["AL", "AM", "AM"][number], rel_y=100.0 * number)
        seen = [[0.0, 20.0], [20.0, 44.0]] if number == 2 else [[0.0, 90.0]]
        file.add_unit(spike_times=own["ms"].to_numpy() / 1000, electrodes=[number], obs_intervals=seen)
    with pynwb.NWBHDF5IO(str(path), "w") as stream:
        stream.write(file)
    return path


def test_nwb_gives_units_trials_places_and_observed_stretches(session, tmp_path):
    spikes, trials, counts = session
    paths = [write_nwb(tmp_path / f"{name}.nwb", spikes, trials) for name in ("monday", "tuesday")]
    made = vx.load_spikes(paths[0], columns={"condition": "object"})
    assert made.units[["area", "penetration", "depth_mm"]].to_numpy().tolist() == [
        [area, "monday/shank", depth] for area, depth in (("AL", 0), ("AM", 0.1), ("AM", 0.2))
    ]
    assert made.trials["condition"].tolist() == trials["trial_type"].tolist()
    np.testing.assert_array_equal(counted(made.select(units=[0, 1])), counts[:, :2])
    np.testing.assert_array_equal(counted(made), counts[:20])
    np.testing.assert_array_equal(
        counted(vx.load_spikes(paths[0], columns={"onset": "start_time"}), (0.6, 1)), counts[:20]
    )
    both = vx.Pseudopopulation(vx.load_spikes(tmp_path).rates(WINDOW), "object", n_trials=15)
    assert both.units["kept"].tolist() == [True, True, False] * 2
    assert 0 < vx.decode(both, "object", n_permutations=5, model="gnb", workers=1).p_value <= 1


def test_a_real_nwb_file_without_trials(shared_data):
    pynwb, path = pytest.importorskip("pynwb"), shared_data / "formats/nwb/A8604-211122.nwb"
    with pytest.raises(vx.InputError, match=r"no table of trials.*'epochs'"):
        vx.load_spikes(path)
    with pynwb.NWBHDF5IO(str(path)) as file:
        expected = [np.histogram(times, np.arange(10, 1001))[0] for times in file.read().units["spike_times"][:]]
    np.testing.assert_array_equal(counted(vx.load_spikes(path, {"onset": np.arange(10, 1000)}), (0, 1)).T, expected)


def test_the_three_raster_formats_equal_the_plain_tables(shared_data):
    pytest.importorskip("rdata")
    folder = shared_data / "it_units"
    times, trials = np.load(folder / "spikes.npz"), pd.read_csv(folder / "trials.tsv.gz", sep="\t", nrows=1680)
    expected = np.histogram2d(times["trial_row"], times["time_ms"], [range(1682), range(-500, 501, 50)])[0][:-1]
    for pattern in "*.mat", "*.rda", "*.csv", "":
        made = vx.load_spikes(sorted((folder / "rasters").glob(pattern)) if pattern else folder / "rasters")
        table = made.rates((-0.5, 0.5), bin_s=0.05).table
        np.testing.assert_allclose(table["rate"] * 0.05, expected.ravel()[: len(table)])
        assert table["stimulus_ID"][::20].tolist() == trials["stimulus_ID"][: len(table) // 20].tolist()
        assert made.units["session"].unique().tolist() == ["1001"]
    with pytest.raises(vx.InputError, match=r"recorded only from -0\.5 to 0\.5 s"):
        made.rates((100, 500))
    with pytest.raises(vx.InputError, match="each unit once"):
        vx.load_spikes(sorted((folder / "rasters").glob("*01A*")))


def write_raster(path, labels, session=1, value=1):
    data = np.zeros((len(labels), 10))
    data[:, 6] = value
    site = {"session_ID": session, "alignment_event_time": 5, "depth_mm": 1.5}
    savemat(path, {"raster_data": data, "raster_labels": {"id": np.array(labels, object)}, "raster_site_info": site})


def test_rasters_were_recorded_together_if_their_session_and_trials_agree(tmp_path):
    for name, labels, day in ("a", "xyxy", 1), ("b", "xyx", 1), ("c", "yxxy", 1), ("d", "xyxy", 2):
        write_raster(tmp_path / f"{name}.mat", list(labels), day, 2)
    made = vx.load_spikes(tmp_path)
    assert made.units["session"].tolist() == ["1", "1", "1 (2)", "2"]
    assert made.units["penetration"].tolist() == ["1", "1", "1", "2"]
    assert set(made.rates((0.002, 0.003)).values.ravel().round()) == {2000}


def test_files_that_are_not_what_they_seem(tmp_path):
    write_raster(tmp_path / "field.mat", ["x", "y"], value=0.5)
    savemat(tmp_path / "other.mat", {"x": [1]})
    for name in "bad.nwb", "bad.rda":
        (tmp_path / name).write_text("hello")
    (tmp_path / "s.csv").write_text("unit,time_s\na,0.5\na,soon\n")
    faults = {
        "field.mat": "whole counts",
        "other.mat": "not a raster",
        "bad.nwb": "NWB|pynwb",
        "bad.rda": "R data|rdata",
    }
    for name, message in (faults | {"s.csv": "needs a table of trials", "": "bad|mix"}).items():
        with pytest.raises(vx.InputError, match=message):
            vx.load_spikes(tmp_path / name)
    with pytest.raises(vx.InputError, match="time of row 2 is 'soon'"):
        vx.load_spikes(tmp_path / "s.csv", {"onset": [0]})
