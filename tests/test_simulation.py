import numpy as np
import pytest

import voxlight as vx

SMALL = {"n_runs": 2, "shape": (12, 12, 12)}


def test_the_seed_decides_the_data():
    first, again, other = (vx.simulate_bold(**SMALL, seed=seed).bold[1].get_fdata() for seed in (0, 0, 1))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_the_effect_changes_only_the_planted_voxels():
    null, planted = (vx.simulate_bold(**SMALL, effect=effect) for effect in (0, 2))
    changed = (null.bold[0].get_fdata() != planted.bold[0].get_fdata()).any(axis=-1)
    np.testing.assert_array_equal(changed, planted.planted.get_fdata() > 0)
    assert planted.mask.get_fdata()[changed].all()


def test_noise_is_autocorrelated_smooth_and_drifting():
    simulated = vx.simulate_bold(**SMALL, effect=0, n_repeats=10)
    series = vx.load_series(simulated.bold, simulated.events, mask=simulated.mask)
    noise, drifting = (series.clean(detrend=order).runs[0].data for order in (2, 0))
    neighbours = (np.diff(series.space.voxels, axis=0) == [0, 0, 1]).all(axis=1)
    assert noise.std() == pytest.approx(1, abs=0.05)
    assert (noise[1:] * noise[:-1]).mean() == pytest.approx(np.exp(-1), abs=0.05)
    assert (noise[:, 1:] * noise[:, :-1])[:, neighbours].mean() > 0.3
    assert drifting.std() > 1.1


def test_written_files_give_the_same_patterns_and_their_mask_can_be_computed(tmp_path):
    simulated = vx.simulate_bold(**SMALL, classes=3, design="slow", tr=1.5)
    files = simulated.write(tmp_path / "data")
    from_files = vx.load_series(files.bold, files.events).estimate()
    in_memory = vx.load_series(simulated.bold, simulated.events, mask=files.mask).estimate()
    np.testing.assert_array_equal(from_files.data, in_memory.data)
    assert from_files.samples.groupby(["run", "condition"]).size().tolist() == [4] * 6


@pytest.mark.parametrize(
    "option",
    [{"design": "block"}, {"classes": 1}, {"classes": ["a", "a"]}, {"effect": -1}, {"shape": (8, 8)}],
)
def test_bad_options(option):
    with pytest.raises(vx.InputError, match=next(iter(option))):
        vx.simulate_bold(**option)
