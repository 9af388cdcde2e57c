import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scale_cases import QUICK, sheet

import voxlight as vx
from voxlight.data.space import Volume
from voxlight.design.visual_field import CONVENTIONS, STANDARD, TEMPLATE, standard_angles
from voxlight.estimate.hrf import event_responses
from voxlight.io.meshes import whole_meshes

N, TR = 72, 1.5
CYCLES = (np.arange(N) + 0.5) / N
MASK = nib.Nifti1Image(np.ones((N, 2, 1), np.uint8), np.eye(4))
TIMING = {"period_s": 24, "start_s": 24, "n_cycles": 6, "tr": TR, "mask": MASK}


def travelling(sign, lag_s, noise=0.02, seed=0, period=24.0, n_cycles=6, tr=TR, after_s=24.0):
    """Record an aperture a sixteenth of a cycle wide, through SPM's HRF and so much more lag."""
    times, lags = np.arange(0, 24 + n_cycles * period + after_s, tr), np.broadcast_to(lag_s, N)
    starts = 24 + period * (np.arange(n_cycles)[:, None] + (sign * CYCLES) % 1 - 1 / 32)
    signal = np.array([event_responses(starts[:, i], period / 16, times - lags[i]).sum(axis=1) for i in range(N)])
    signal = np.stack([signal, 0 * signal], axis=1)  # beside each voxel is one that does not respond
    signal += noise * np.random.default_rng([seed, sign + 1]).normal(size=signal.shape) + times / 200
    return nib.Nifti1Image((100 + 3 * signal)[:, :, None].astype(np.float32), np.eye(4))


def wedges(lag_s=0.0, **options):
    return {"counterclockwise": travelling(1, lag_s, **options), "clockwise": travelling(-1, lag_s, **options)}


def errors_deg(result, start=0):
    return np.abs((result.angle_deg[::2] - start - 360 * CYCLES + 180) % 360 - 180)


@pytest.mark.parametrize("lag_s", [-5, -2.5, 0, 1.3, 3, 5.5, np.random.default_rng(0).uniform(-3.5, 3.5, N)])
def test_planted_angles_are_recovered_whatever_the_delay(lag_s):
    result = vx.retinotopy(**wedges(lag_s, noise=0.005), wedge_start_deg=90, **TIMING)
    assert errors_deg(result, 90).max() < 5
    assert result.settings["delay_s"] == pytest.approx(5.6 + np.mean(lag_s), abs=0.8)
    sides = np.where(np.sin(2 * np.pi * CYCLES) > 0, "left", "right")
    assert (result.features.hemifield[::2] == sides).mean() > 0.94
    assert result.wedge_coherence[::2].min() > 0.5 > result.wedge_coherence[1::2].max()


def test_a_delay_beyond_half_a_period_must_be_given():
    runs = wedges(9.0)
    assert errors_deg(vx.retinotopy(**runs, wedge_start_deg=0, **TIMING)).min() > 170
    assert errors_deg(vx.retinotopy(**runs, wedge_start_deg=0, delay_s=14, **TIMING)).max() < 5


def test_a_period_need_not_be_whole_volumes_nor_a_run_end_on_a_blank():
    runs = wedges(1.0, period=37.0, tr=2.0, after_s=0.0, noise=0.005)
    result = vx.retinotopy(**runs, period_s=37, start_s=24, wedge_start_deg=0, tr=2, mask=MASK)
    assert result.settings["n_cycles"] == 6
    assert errors_deg(result).max() < 5


def test_amplitude_phase_and_coherence_are_those_of_the_reversed_shifted_mean():
    runs = wedges(noise=0.1)
    result = vx.retinotopy(**runs, wedge_start_deg=0, delay_s=6, **TIMING)
    forward, reverse = (image.get_fdata().reshape(2 * N, -1)[:, 20:116] for image in runs.values())
    forward, reverse = (100 * own / own.mean(axis=1, keepdims=True) for own in (forward, reverse))
    steps = np.arange(96)
    waves = np.column_stack([np.cos(steps * np.pi / 8), np.sin(steps * np.pi / 8)])
    drift = np.column_stack([steps, np.cos(np.pi / 96 * np.outer(steps + 0.5, range(7)))])
    design = np.column_stack([waves, drift])
    forward, reverse = (own - (drift @ np.linalg.lstsq(design, own.T)[0][2:]).T for own in (forward, reverse))
    mean = (forward + reverse[:, -steps]) / 2
    cosine, sine = weights = np.linalg.lstsq(waves, mean.T)[0]
    np.testing.assert_allclose(result.wedge_amplitude, np.hypot(cosine, sine), atol=1e-4)
    np.testing.assert_allclose(np.radians(result.wedge_phase_deg), np.arctan2(sine, cosine) % (2 * np.pi), atol=0.01)
    correlations = [np.corrcoef(a, b)[0, 1] for a, b in zip(mean, (waves @ weights).T, strict=True)]
    np.testing.assert_allclose(result.wedge_coherence, correlations, atol=1e-4)


@pytest.mark.parametrize(("scale", "expected"), [("linear", 1 + 8 * CYCLES), ("log", 9**CYCLES)])
def test_rings_give_eccentricity(scale, expected):
    runs = {"expanding": [travelling(1, 1.0, seed=seed) for seed in (0, 1)], "contracting": travelling(-1, 1.0)}
    result = vx.retinotopy(**runs, ring_range_deg=(1, 9), ring_scale=scale, min_coherence=0.45, **TIMING)
    np.testing.assert_allclose(result.eccentricity_deg[::2][2:-2], expected[2:-2], rtol=0.06)
    assert np.isnan(result.eccentricity_deg[1::2]).all()
    assert result.angle_deg is None


def test_cleaned_series_give_the_same_map_unless_the_filter_removes_the_stimulus():
    event = {"onset": [24], "duration": [144], "trial_type": ["wedge"]}
    loaded = {name: vx.load_series(run, event, mask=MASK, tr=TR) for name, run in wedges().items()}
    options = {"period_s": 24, "start_s": 24, "n_cycles": 6, "wedge_start_deg": 0}
    cleaned = {name: series.clean(drop_volumes=3, high_pass_hz=0.01) for name, series in loaded.items()}
    assert errors_deg(vx.retinotopy(**cleaned, **options)).max() < 5
    with pytest.raises(vx.InputError, match="high-pass filter must stay"):
        vx.retinotopy(**{name: series.clean(high_pass_hz=0.06) for name, series in loaded.items()}, **options)


def test_volumes_that_are_censored_count_for_nothing():
    runs, censor = wedges(noise=0.005), np.arange(128) % 19 != 3
    spoilt = {name: nib.Nifti1Image(np.where(censor, run.get_fdata(), 900), run.affine) for name, run in runs.items()}
    first, second = (vx.retinotopy(**own, censor=[censor] * 2, wedge_start_deg=0, **TIMING) for own in (runs, spoilt))
    assert errors_deg(second).max() < 8
    np.testing.assert_allclose(first.wedge_amplitude, second.wedge_amplitude, atol=1e-4)
    np.testing.assert_allclose(first.wedge_coherence, second.wedge_coherence, atol=1e-3)


def test_a_wrong_start_is_noticed_from_the_hemispheres():
    data = vx.simulate_gratings(n_runs=1)
    right, wrong = (vx.retinotopy(**data.mapping | {"wedge_start_deg": start}) for start in (90, 270))
    assert np.median(np.abs(right.eccentricity_deg - data.truth.eccentricity_deg)) < 0.2
    assert [any("opposite their hemisphere" in note.text for note in r.notes) for r in (right, wrong)] == [False, True]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"clockwise": None}, "no clockwise runs"),
        ({"wedge_start_deg": None}, "need wedge_start_deg"),
        ({"wedge_start_deg": np.pi / 2}, "looks like radians"),
        ({"n_cycles": 8}, "does not hold 8 cycles"),
        ({"period_s": 24_000}, "does not hold"),
        ({"period_s": 3}, "under 4 volumes"),
        ({"min_coherence": 50}, "min_coherence"),
        ({"expanding": MASK, "contracting": MASK}, "ring_range_deg"),
        ({"clockwise": nib.Nifti1Image(np.ones((3, 3, 3, 128)), np.eye(4))}, "not on the grid"),
    ],
)
def test_faults_in_a_retinotopy_are_named(change, message):
    with pytest.raises(vx.InputError, match=message):
        vx.retinotopy(**wedges() | {"wedge_start_deg": 0} | TIMING | change)


def test_a_saved_retinotopy_is_attached_to_the_voxels_of_another_mask(tmp_path):
    result = vx.retinotopy(**wedges(), wedge_start_deg=0, **TIMING)
    assert vx.load_result(result.save(tmp_path)) == result
    assert nib.load(tmp_path / "angle_deg.nii.gz").shape == MASK.shape
    space = result.space.subset(np.arange(2 * N) % 4 == 2)
    patterns = vx.attach_maps(vx.Patterns(np.ones((1, N // 2)), {"run": [1]}, space=space), tmp_path)
    np.testing.assert_array_equal(patterns.features.angle_deg, result.angle_deg[2::4])
    assert {"hemifield", "wedge_coherence"} < set(patterns.features)
    with pytest.raises(vx.InputError, match="another grid"):
        vx.attach_maps(sheet(), result)


@given(st.floats(0, 359.9), st.sampled_from([name for name in CONVENTIONS if name != TEMPLATE]))
def test_every_convention_points_at_the_same_place(angle, convention):
    x, y = np.cos(np.radians(angle)), np.sin(np.radians(angle))
    stated = {
        STANDARD: np.arctan2(y, x),
        "clockwise-from-right": np.arctan2(-y, x),
        "clockwise-from-top": np.arctan2(x, y),
        "counterclockwise-from-top": np.arctan2(-x, y),
    }
    found = np.radians(standard_angles(np.degrees([stated[convention]]), convention, None, "angle"))
    np.testing.assert_allclose([np.cos(found[0]), np.sin(found[0])], [x, y], atol=1e-9)


def template(folder, name):
    return [folder / "retinotopy_template" / f"{side}.benson14_{name}.v4_0.mgz" for side in ("lh", "rh")]


def test_the_template_covers_both_hemifields_on_fsaverage5(shared_data, tmp_path):
    space = whole_meshes(vx.load_mesh("fsaverage5"))
    blank = vx.Patterns(np.zeros((1, space.n_features)), {"run": [1]}, space=space)
    maps = {
        new: template(shared_data, old) for new, old in (("angle", "angle"), ("eccen", "eccen"), ("region", "varea"))
    }
    table = vx.attach_maps(blank, maps, angle_convention="top-to-bottom").features
    raw = np.concatenate([nib.load(path).get_fdata().ravel()[:10242] for path in maps["angle"]])
    v1 = table[table.region == 1]
    assert 400 < len(v1) < 600
    assert table.angle_deg[table.region == 0].isna().all()
    assert ((v1.hemifield == "right") == (v1.structure == "cortex_left")).all()
    np.testing.assert_allclose(np.sin(np.radians(v1.angle_deg)), np.cos(np.radians(raw[v1.index])), atol=1e-5)
    assert (np.cos(np.radians(v1.angle_deg)) * np.where(v1.hemifield == "right", 1, -1) > -1e-5).all()
    # The upper field lies on the lower bank of the calcarine sulcus.
    central = v1[v1.eccentricity_deg.between(2, 10)]
    assert np.corrcoef(np.sin(np.radians(central.angle_deg)), central.z_mm)[0, 1] < -0.5
    with pytest.raises(vx.InputError, match="top-to-bottom"):
        vx.attach_maps(blank, maps, angle_convention=STANDARD)
    left = vx.attach_maps(blank, {"angle": maps["angle"][0]}, angle_convention="top-to-bottom").features
    assert left.angle_deg[10242:].isna().all()

    known = vx.attach_maps(blank, maps, angle_convention="top-to-bottom").select(features={"region": [1, 2, 3]})
    planted = np.cos(2 * np.radians(known.features.angle_deg)) + np.random.default_rng(0).normal(
        size=len(known.features)
    )
    result = vx.radial_bias(known, planted, orientation_deg=0)
    assert (result.table.p_fdr < 0.01).all()
    assert "flattened" in (result.save(tmp_path) / "report.html").read_text()


@pytest.mark.parametrize(
    ("angles", "options", "message"),
    [
        (np.linspace(0, 350, 48), {}, "needs its convention"),
        (np.linspace(-3, 3, 48), {"angle_convention": STANDARD}, "looks like radians"),
        (np.linspace(0, 350, 48), {"angle_convention": STANDARD, "angle_unit": "radians"}, "cannot be radians"),
        (np.linspace(0, 4000, 48), {"angle_convention": STANDARD}, "more than a full turn"),
        (np.linspace(0, 350, 48), {"angle_convention": TEMPLATE}, "from 0 to 180"),
        (np.linspace(0, 180, 48), {"angle_convention": TEMPLATE}, "hemisphere"),
        (np.linspace(0, 350, 48), {"angle_convention": "clockwise"}, "no angle convention"),
        (np.linspace(0, 350, 47), {"angle_convention": STANDARD}, "each of the 48 features"),
    ],
)
def test_angles_in_the_wrong_unit_or_convention_are_refused(angles, options, message):
    with pytest.raises(vx.InputError, match=message):
        vx.attach_maps(sheet(), {"angle": angles}, **options)


def test_radians_put_in_the_features_by_hand_are_refused_where_they_are_used():
    patterns = sheet()
    table = patterns.features.assign(angle_deg=np.radians(patterns.features.angle_deg))
    for by in ("angle_deg", "radial"):
        with pytest.raises(vx.InputError, match="looks like radians"):
            vx.binning_curves(vx.Patterns(patterns.data, patterns.samples, table), by=by, **QUICK)


def test_maps_come_from_images_and_from_tables_as_people_save_them(tmp_path):
    space = Volume(np.arange(8).reshape(2, 2, 2) > 3, np.eye(4))
    patterns, angles = vx.Patterns(np.ones((1, 4)), {"run": [1]}, space=space), np.array([0.5, 2, 3.5, 5])
    options = {"angle_convention": STANDARD, "angle_unit": "radians"}
    expected = vx.attach_maps(patterns, {"angle": space.to_image(angles), "eccentricity": [1, 2, 3, 4]}, **options)
    np.testing.assert_allclose(expected.features.angle_deg, np.degrees(angles))
    assert expected.features.hemifield.tolist() == ["right", "left", "left", "right"]
    (tmp_path / "maps.csv").write_text("My maps\n\nPolar Angle;ECCENTRICITY\n0,5;1\n2;2\n\n3,5;3\n5;4\n")
    pd.testing.assert_frame_equal(
        vx.attach_maps(patterns, tmp_path / "maps.csv", **options).features, expected.features
    )
